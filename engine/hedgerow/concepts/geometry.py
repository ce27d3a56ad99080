"""Kernels over reference sets: what they cover, how far a row lies, and how well they separate.

A reference set is a run of closed intervals in rising order, and a category is the interval of its
code alone. Set s of a table is `intervals[starts[s]:starts[s + 1]]`.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hedgerow.jit import entry, kernel

Floats: TypeAlias = NDArray[np.float64]
Indexes: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]


class Table(NamedTuple):
    """Complexes side by side: set `complex × features + feature` belongs to that pair."""

    starts: Indexes
    intervals: Floats  # [interval, 0 for low or 1 for high]
    required: Flags  # [complex, feature]: its rule turns a missing value away
    classes: Indexes  # [complex]
    ranges: Floats  # [feature]: of the numbers learned; 0 if nominal


@entry
def mark_covered(starts: Indexes, intervals: Floats, values: Floats, covered: Flags) -> None:
    """Say which rows one complex covers. A missing value fails no selector."""
    for row in range(len(values)):
        covered[row] = True
        for feature in range(len(starts) - 1):
            value = values[row, feature]
            if value == value and _gap(intervals, starts[feature], starts[feature + 1], value) > 0:
                covered[row] = False
                break


@entry
def find_nearest(
    table: Table,
    live: Indexes,
    features: Indexes,
    reach: float,
    values: Floats,
    rows: Indexes,
    answers: NDArray[np.int32],
) -> None:
    """Answer each row with the class of the first nearest complex, if that is under `reach` away.

    Each failed selector adds its gap as a share of the feature's range, or 1 if there is none.
    """
    for row in rows:
        least = reach
        for one in live:
            distance = 0.0
            for feature in features:
                value, at = values[row, feature], one * len(table.ranges) + feature
                if value != value:
                    distance += table.required[one, feature]
                else:
                    gap = _gap(table.intervals, table.starts[at], table.starts[at + 1], value)
                    scaled = gap < math.inf and table.ranges[feature] > 0
                    distance += gap / table.ranges[feature] if scaled else 1.0 * (gap > 0)
                if distance >= least:
                    break
            if distance < least:
                least, answers[row] = distance, table.classes[one]
            if least == 0:
                break


@entry
def classes_apart(table: Table, live: Indexes, features: Indexes) -> bool:
    """Whether CL is 1: on `features`, no two complexes of different classes meet."""
    width, starts = len(table.ranges), table.starts
    for one in live:
        for other in live:
            if table.classes[one] >= table.classes[other]:
                continue
            apart = False
            for feature in features:
                a, b = one * width + feature, other * width + feature
                if not _meetings(
                    table.intervals, starts[a], starts[a + 1], starts[b], starts[b + 1]
                ):
                    apart = True
                    break
            if not apart:
                return False
    return True


@entry
def separate(starts: Indexes, intervals: Floats, nominal: bool, meets: Flags) -> float:
    """Return S, the mean separation of the sets' pairs, and mark each set that meets another.

    There are at least two sets, and none is empty.
    """
    sets, total = len(starts) - 1, 0.0
    for one in range(sets):
        for other in range(one):
            a, a_stop, b, b_stop = starts[one], starts[one + 1], starts[other], starts[other + 1]
            shared = _meetings(intervals, a, a_stop, b, b_stop)
            if shared:
                meets[one] = meets[other] = True
            if nominal:
                total += 1 - shared / (a_stop - a + b_stop - b - shared)
            else:
                total += _interval_separation(intervals, a, a_stop, b, b_stop)
    return 2 * total / (sets * (sets - 1))


@kernel
def _interval_separation(intervals: Floats, a: int, a_stop: int, b: int, b_stop: int) -> float:
    total = 0.0
    for one in range(a, a_stop):
        for other in range(b, b_stop):
            low, high = intervals[one, 0], intervals[one, 1]
            its_low, its_high = intervals[other, 0], intervals[other, 1]
            shift = abs(low - its_low) + abs(high - its_high)
            span = max(high, its_high) - min(low, its_low)
            total += shift / span if shift < span else 1.0 * (span > 0)
    return total / ((a_stop - a) * (b_stop - b))


@kernel
def _meetings(intervals: Floats, a: int, a_stop: int, b: int, b_stop: int) -> int:
    """Count the overlaps of two sets; of categories, those that they share."""
    count = 0
    while a < a_stop and b < b_stop:
        count += intervals[a, 0] <= intervals[b, 1] and intervals[b, 0] <= intervals[a, 1]
        if intervals[a, 1] < intervals[b, 1]:
            a += 1
        else:
            b += 1
    return count


@kernel
def _gap(intervals: Floats, start: int, stop: int, value: float) -> float:
    """How far a value lies from a set; infinitely far from an empty one."""
    gap = math.inf
    while start < stop:
        middle = (start + stop) >> 1
        if value < intervals[middle, 0]:
            gap, stop = min(gap, intervals[middle, 0] - value), middle
        elif value > intervals[middle, 1]:
            gap, start = min(gap, value - intervals[middle, 1]), middle + 1
        else:
            return 0.0
    return gap
