"""Tables of logarithms, shared by all models.

A kernel fills them because numpy's own `log` rounds differently from one processor to the next.
"""

import functools
import math

import numpy as np

from hedgerow.jit import entry
from hedgerow.layout import Floats


def tables(largest: int) -> tuple[Floats, Floats]:
    """n·ln n and ln n!, from 0 to at least `largest`."""
    return _tables(1 << max(11, largest.bit_length()))


@functools.cache
def _tables(size: int) -> tuple[Floats, Floats]:
    n_log_n, log_factorials = np.zeros(size), np.zeros(size)
    _fill(n_log_n, log_factorials)
    return n_log_n, log_factorials


@entry
def _fill(n_log_n: Floats, log_factorials: Floats) -> None:
    for n in range(2, len(n_log_n)):
        n_log_n[n] = n * math.log(n)
        log_factorials[n] = math.lgamma(n + 1.0)
