"""Splitting criteria, each a function of one count table.

A test sends `left[i]` rows of class i to one side and `right[i]` to the other; neither side is
empty. Names and formulas follow Donskoy, "Binary decision tree synthesis: splitting criteria and
the algorithm LISTBB". Logarithms are base 2.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from hedgerow.jit import kernel
from hedgerow.settings import Criterion

Counts: TypeAlias = NDArray[np.int64]


@kernel
def merit(criterion: int, left: Counts, right: Counts) -> float:
    """Rate a test; higher is better.

    LISTBB and LISTB are procedures: they `choose` among the features, each of which offers its cut
    of least entropy. Offered every cut, LISTBB would peel off one pure end after another.
    """
    if criterion == Criterion.INFORMATION_GAIN:
        return information_gain(left, right)
    if criterion == Criterion.GAIN_RATIO:
        return gain_ratio(left, right)
    if criterion == Criterion.GINI:
        return -gini(left, right)
    if criterion == Criterion.GINI_UNWEIGHTED:
        return -gini_unweighted(left, right)
    if criterion == Criterion.TWOING:
        return twoing(left, right)
    if criterion == Criterion.CHI_SQUARE:
        return chi_square(left, right)
    if criterion == Criterion.MEE:
        return -mee(left, right)
    if criterion == Criterion.DKM:
        return dkm(left, right)
    if criterion == Criterion.S1:
        return float(s1(left, right))
    if criterion == Criterion.S2:
        return float(s2(left, right))
    if criterion == Criterion.Z1:
        return float(z1(left, right))
    if criterion in (Criterion.D, Criterion.LISTD):
        return float(d(left, right))
    if criterion == Criterion.OMEGA:
        return -float(omega(left, right))
    return -entropy(left, right)


@kernel
def choose(criterion: int, tables: Counts, classes: int, listbb_p: int, draw: int) -> int:
    """Pick among `tables[test, side, class]` by LISTBB(p), or for LISTB by `draw`."""
    if criterion == Criterion.LISTB:
        return draw % len(tables)
    least, by_d, most_d, by_z1, most_z1 = 2 * tables.shape[2] + 1, 0, 0, 0, 0
    for test in range(len(tables)):
        left, right = tables[test, 0], tables[test, 1]
        spread = omega(left, right)
        if spread < least:
            least, most_d, most_z1 = spread, -1, -1
        if spread == least and d(left, right) > most_d:
            by_d, most_d = test, d(left, right)
        if spread == least and z1(left, right) > most_z1:
            by_z1, most_z1 = test, z1(left, right)
    return by_z1 if least != classes and most_z1 > listbb_p else by_d


@kernel
def s2(left: Counts, right: Counts) -> int:
    """1 if both sides are pure and differ in class."""
    return int(omega(left, right) == 2 and d(left, right) > 0)


@kernel
def s1(left: Counts, right: Counts) -> int:
    """1 if either side is pure."""
    return int(z1(left, right) > 0)


@kernel
def z1(left: Counts, right: Counts) -> int:
    """The size of the largest pure side, or 0."""
    return max(_rows(left) * (_classes(left) == 1), _rows(right) * (_classes(right) == 1))


@kernel
def d(left: Counts, right: Counts) -> int:
    """The pairs of rows of different classes that the test separates."""
    pairs = _rows(left) * _rows(right)
    for label in range(len(left)):
        pairs -= left[label] * right[label]
    return pairs


@kernel
def dkm(left: Counts, right: Counts) -> float:
    """Dietterich, Kearns and Mansour's criterion; of many classes, the best against the rest."""
    on_left, on_right, pairs = _rows(left), _rows(right), 0
    for label in range(len(left)):
        a, b = left[label], right[label]
        pairs = max(pairs, max(a * (on_right - b), b * (on_left - a)))
    return 2 * math.sqrt(pairs) / (on_left + on_right)


@kernel
def twoing(left: Counts, right: Counts) -> float:
    on_left, on_right, distance = _rows(left), _rows(right), 0.0
    for label in range(len(left)):
        distance += abs(left[label] / on_left - right[label] / on_right)
    rows = on_left + on_right
    return on_left / rows * on_right / rows * distance * distance


@kernel
def omega(left: Counts, right: Counts) -> int:
    """The classes on one side plus those on the other. Lower is better."""
    return _classes(left) + _classes(right)


@kernel
def entropy(left: Counts, right: Counts) -> float:
    """The bits a row that are left after the test. Lower is better."""
    bits = _n_log_n(_rows(left)) + _n_log_n(_rows(right))
    for label in range(len(left)):
        bits -= _n_log_n(left[label]) + _n_log_n(right[label])
    return bits / (_rows(left) + _rows(right))


@kernel
def information_gain(left: Counts, right: Counts) -> float:
    rows = _rows(left) + _rows(right)
    bits = _n_log_n(rows)
    for label in range(len(left)):
        bits -= _n_log_n(left[label] + right[label])
    return bits / rows - entropy(left, right)


@kernel
def gain_ratio(left: Counts, right: Counts) -> float:
    on_left, rows = _rows(left), _rows(left) + _rows(right)
    return information_gain(left, right) / _entropy_of_parts(on_left, rows - on_left, rows)


@kernel
def mee(left: Counts, right: Counts) -> float:
    """Minimum entropy of error; of many classes, the best against the rest. Lower is better."""
    on_left, on_right, least = _rows(left), _rows(right), math.inf
    rows = on_left + on_right
    for label in range(len(left)):
        a, b = left[label], right[label]
        errors = on_left - a + b  # if the left side answers with the class
        if a + b and 2 * errors <= rows:
            least = min(least, _entropy_of_parts(on_left - a, b, rows))
        if a + b and 2 * errors >= rows:
            least = min(least, _entropy_of_parts(a, on_right - b, rows))
    return least


@kernel
def gini(left: Counts, right: Counts) -> float:
    """CART's index, which weighs each side by its rows. Lower is better."""
    on_left, on_right = _rows(left), _rows(right)
    return (on_left * _impurity(left) + on_right * _impurity(right)) / (on_left + on_right)


@kernel
def gini_unweighted(left: Counts, right: Counts) -> float:
    """Donskoy's G. Lower is better."""
    return _impurity(left) + _impurity(right)


@kernel
def chi_square(left: Counts, right: Counts) -> float:
    on_left, on_right, total = float(_rows(left)), float(_rows(right)), 0.0
    for label in range(len(left)):
        a, b = left[label], right[label]
        if a + b:
            gap = a * on_right - b * on_left
            total += gap * gap / (a + b)
    return total / (on_left * on_right)


@kernel
def _rows(side: Counts) -> int:
    rows = 0
    for label in range(len(side)):
        rows += side[label]
    return rows


@kernel
def _classes(side: Counts) -> int:
    present = 0
    for label in range(len(side)):
        present += side[label] > 0
    return present


@kernel
def _impurity(side: Counts) -> float:
    rows, squares = _rows(side), 0
    for label in range(len(side)):
        squares += side[label] * side[label]
    return 1 - squares / (rows * rows)


@kernel
def _n_log_n(count: int) -> float:
    return count * math.log2(count) if count else 0.0


@kernel
def _entropy_of_parts(first: int, second: int, rows: int) -> float:
    """Of `rows` divided into `first`, `second` and the rest."""
    parts = _n_log_n(first) + _n_log_n(second) + _n_log_n(rows - first - second)
    return (_n_log_n(rows) - parts) / rows
