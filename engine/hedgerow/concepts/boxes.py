"""An l-complex's reference sets as numbers, in the form that the kernels of `geometry` read."""

import itertools
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

from hedgerow.concepts.geometry import Flags, Floats, Indexes, mark_covered

Interval: TypeAlias = tuple[float, float]
ReferenceSet: TypeAlias = tuple[Interval, ...]  # disjoint and rising; a category is (code, code)


class Box:
    """One reference set for each feature. Boxes compare by identity, so sets of them are fast."""

    def __init__(self, name: str, sets: Iterable[ReferenceSet]) -> None:
        self.name = name  # of its class
        self.sets = tuple(sets)
        self.starts, self.intervals = packed(self.sets)

    def covers(self, values: Floats) -> Flags:
        covered = np.empty(len(values), np.bool_)
        mark_covered(self.starts, self.intervals, values, covered)
        return covered


def packed(sets: Sequence[ReferenceSet]) -> tuple[Indexes, Floats]:
    starts = np.array([0, *itertools.accumulate(map(len, sets))], np.int64)
    return starts, np.array([pair for one in sets for pair in one], np.float64).reshape(-1, 2)


def points(values: Iterable[float]) -> ReferenceSet:
    return tuple((value, value) for value in sorted(set(values)))


def union(sets: Iterable[ReferenceSet]) -> ReferenceSet:
    merged: list[Interval] = []
    for low, high in sorted(itertools.chain.from_iterable(sets)):
        if not merged or low > merged[-1][1]:
            merged.append((low, high))
        elif high > merged[-1][1]:
            merged[-1] = (merged[-1][0], high)
    return tuple(merged)


def have_common_value(sets: Iterable[ReferenceSet]) -> bool:
    distinct = set(sets)
    intervals = list(itertools.chain.from_iterable(distinct))
    lows, highs = sorted(low for low, _ in intervals), sorted(high for _, high in intervals)
    # Each set's intervals are disjoint, so look for a point where one of each is open.
    return any(low <= high for low, high in zip(lows[len(distinct) - 1 :], highs, strict=False))
