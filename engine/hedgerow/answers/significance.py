"""Marks: the exact binomial test of Karalič and Pirnat, in logarithms against underflow."""

import math

from hedgerow.jit import inline, kernel
from hedgerow.layout import Floats, Record
from hedgerow.results import Verdict

TIE = 1e-11  # two logs this close, relative to their size, are one number rounded two ways
_LN_2 = math.log(2)


@kernel
def log_tail(log_factorials: Floats, k: int, n: int) -> float:
    """ln T(k): the chance of at least k heads in n fair tosses."""
    if k <= 0 or k == n:
        return -_LN_2 * max(0, k)
    upper = 2 * k > n
    first = k if upper else n - k + 1  # the small tail is the one that converges
    total, term = 1.0, 1.0
    for heads in range(first, n):
        term *= (n - heads) / (heads + 1)
        total += term
        if term < 1e-15:
            break
    log_small = log_factorials[n] - log_factorials[first] - log_factorials[n - first]
    log_small += math.log(total) - _LN_2 * n
    return float(log_small) if upper else math.log1p(-math.exp(log_small))


@inline
def log_p_value(log_factorials: Floats, leaf: Record, log_paths: float, honest: bool) -> float:
    """The evidence for the leaf's majority side.

    The rows that shaped a leaf make it look purer than it is. Honest evidence takes the better of
    two valid tests and pays a factor of 2 for the choice: one on fresh rows alone, and one on all
    rows that pays for every path which could have been chosen.
    """
    positive = 2 * leaf.members > leaf.rows
    agreeing = leaf.members if positive else leaf.rows - leaf.members
    on_all = log_tail(log_factorials, agreeing, leaf.rows)
    if not honest:
        return on_all
    best = min(on_all + log_paths, -_LN_2)
    if -_LN_2 * leaf.fresh_rows < best:  # or even unanimous fresh rows would not do better
        fresh = leaf.fresh_members if positive else leaf.fresh_rows - leaf.fresh_members
        if 2 * fresh > leaf.fresh_rows:
            best = min(best, log_tail(log_factorials, fresh, leaf.fresh_rows))
    return best + _LN_2


@inline
def verdict(leaf: Record, log_p: float, log_paths: float, log_alpha: float, honest: bool) -> int:
    if log_p < log_alpha * (1 + TIE) and 2 * leaf.members != leaf.rows:
        return Verdict.YES.value if 2 * leaf.members > leaf.rows else Verdict.NO.value
    if_unanimous = -_LN_2 * leaf.rows
    if honest:
        if_unanimous = _LN_2 + min(if_unanimous + log_paths, -_LN_2 * leaf.fresh_rows)
    if 0 < leaf.members < leaf.rows and if_unanimous < log_alpha:
        return Verdict.MIXED_EVIDENCE.value
    return Verdict.TOO_FEW_EXAMPLES.value
