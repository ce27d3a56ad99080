"""Grow a star: a complex that takes in rows of its class while it covers no foreign one."""

import math

from hedgerow.concepts.geometry import Flags, Floats, Indexes
from hedgerow.jit import entry, kernel


@entry
def widen(
    values: Floats,
    discrete: Flags,
    candidates: Indexes,
    foreign: Indexes,
    members: Indexes,
    count: int,
    hull: Floats,
) -> int:
    """Append to `members[:count]` each candidate that widens the star safely; return the count.

    The star is its members' values in each discrete feature, and their range in the others.
    `hull[2, features]` is scratch space, and `foreign` is reordered.
    """
    _span(values, members, count, hull)
    for row in candidates:
        if _covers(values, discrete, members, count, hull, row):
            continue
        members[count] = row
        _span(values, members, count + 1, hull)
        safe = True
        for place in range(len(foreign)):
            if _covers(values, discrete, members, count + 1, hull, foreign[place]):
                # A row that blocks one candidate tends to block others, so try it sooner.
                foreign[place], foreign[place >> 3] = foreign[place >> 3], foreign[place]
                safe = False
                break
        if safe:
            count += 1
        else:
            _span(values, members, count, hull)
    return count


@kernel
def _span(values: Floats, members: Indexes, count: int, hull: Floats) -> None:
    for feature in range(values.shape[1]):
        low, high = math.inf, -math.inf
        for member in range(count):
            value = values[members[member], feature]
            low, high = value if value < low else low, value if value > high else high
        hull[0, feature], hull[1, feature] = low, high


@kernel
def _covers(
    values: Floats, discrete: Flags, members: Indexes, count: int, hull: Floats, row: int
) -> bool:
    for feature in range(values.shape[1]):
        if values[row, feature] < hull[0, feature] or values[row, feature] > hull[1, feature]:
            return False
    for feature in range(values.shape[1]):
        value = values[row, feature]
        if discrete[feature] and hull[0, feature] < value < hull[1, feature]:
            member = 0
            while member < count and values[members[member], feature] != value:
                member += 1
            if member == count:
                return False
    return True
