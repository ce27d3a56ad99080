"""Sets packed into rows of 64-bit words, and a hash that stands in for randomness."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hedgerow.jit import inline
from hedgerow.layout import Bits


@inline
def bit(member: int) -> np.uint64:
    return np.uint64(1) << np.uint64(member & 63)


@inline
def has(sets: Bits, row: int, member: int) -> bool:
    return bool(sets[row, member >> 6] & bit(member))


@inline
def lowest(word: np.uint64) -> int:
    return int(np.int64(trailing_zeros(word)))


@inline
def copy_set(source: Bits, source_row: int, target: Bits, target_row: int) -> None:
    for word in range(source.shape[1]):
        target[target_row, word] = source[source_row, word]


@inline
def mix(state: np.uint64, value: int | np.uint64) -> np.uint64:
    """Fold a value into a hash, with the finaliser of Steele, Lea and Flood's SplitMix64."""
    mixed = (state ^ np.uint64(value)) + np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))
