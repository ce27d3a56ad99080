"""Reference sets as intervals: what they cover, how far a row lies, and how well they separate.

A reference set is a run of closed intervals in rising order, and a category is the interval of its
code alone. Set s of a table is `intervals[starts[s]:starts[s + 1]]`.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t, uint8_t
from libcpp.vector cimport vector

import numpy as np

ctypedef const double[:, ::1] Table
ctypedef const int64_t[::1] Indexes


cdef struct Run:  # of intervals, each a low and then a high end
    const double* ends
    int64_t count


cdef inline Run _run(Indexes starts, Table intervals, int64_t index) noexcept nogil:
    return Run(&intervals[0, 0] + 2 * starts[index], starts[index + 1] - starts[index])


def covered(Indexes starts, Table intervals, Table values):
    """Which rows one complex covers. A missing value fails no selector."""
    found = np.ones(len(values), np.bool_)
    cdef uint8_t[::1] flags = found.view(np.uint8)
    cdef Py_ssize_t row, feature
    cdef double value
    with nogil:
        for row in range(values.shape[0]):
            for feature in range(starts.shape[0] - 1):
                value = values[row, feature]
                if value == value and _gap(_run(starts, intervals, feature), value) > 0:
                    flags[row] = False
                    break
    return found


cdef class Complexes:
    """Complexes side by side: set `complex × features + feature` belongs to that pair."""

    cdef Indexes starts
    cdef Table intervals
    cdef const uint8_t[:, ::1] required  # by complex and feature: whether a value is needed
    cdef Indexes classes
    cdef const double[::1] ranges  # of each feature's numbers; 0 if it is nominal

    def __cinit__(self, starts, intervals, required, classes, ranges):
        self.starts, self.intervals, self.required = starts, intervals, required.view(np.uint8)
        self.classes, self.ranges = classes, ranges

    def find_nearest(
        self,
        Indexes live,
        Indexes features,
        double reach,
        Table values,
        Indexes rows,
        int[::1] answers,
    ):
        """Answer each row with the class of the first nearest complex that is within `reach`."""
        cdef Py_ssize_t row, one
        cdef double distance, least
        with nogil:
            for row in range(rows.shape[0]):
                least = reach
                for one in range(live.shape[0]):
                    distance = self._distance(live[one], features, &values[rows[row], 0], least)
                    if distance < least:
                        least, answers[rows[row]] = distance, self.classes[live[one]]
                    if least == 0:
                        break

    def are_apart(self, Indexes live, Indexes features):
        """Whether CL is 1: on `features`, no two complexes of different classes meet."""
        cdef Py_ssize_t one, other
        cdef bint apart = True
        with nogil:
            for one in range(live.shape[0]):
                for other in range(live.shape[0]):
                    if self.classes[live[one]] < self.classes[live[other]]:
                        apart &= not self._meet(live[one], live[other], features)
                if not apart:
                    break
        return apart

    cdef Run _set(self, int64_t one, int64_t feature) noexcept nogil:
        return _run(self.starts, self.intervals, one * self.ranges.shape[0] + feature)

    cdef double _distance(
        self, int64_t one, Indexes features, const double* row, double enough
    ) noexcept nogil:
        """Each failed selector adds its gap as a share of the feature's range, or else 1."""
        cdef double gap, distance = 0
        cdef Py_ssize_t place
        cdef int64_t feature
        for place in range(features.shape[0]):
            feature = features[place]
            if row[feature] != row[feature]:
                distance += self.required[one, feature]
            else:
                gap = _gap(self._set(one, feature), row[feature])
                if gap < INFINITY and self.ranges[feature] > 0:
                    distance += gap / self.ranges[feature]
                else:
                    distance += gap > 0
            if distance >= enough:
                break
        return distance

    cdef bint _meet(self, int64_t one, int64_t other, Indexes features) noexcept nogil:
        cdef Py_ssize_t place
        for place in range(features.shape[0]):
            if not _overlaps(self._set(one, features[place]), self._set(other, features[place])):
                return False
        return True


def separate(Indexes starts, Table intervals, bint nominal):
    """Return how many sets meet no other, and S, their mean separation. None may be empty."""
    cdef int64_t one, other, shared, sets = starts.shape[0] - 1
    cdef vector[int] alone = vector[int](sets, 1)
    cdef double total = 0
    cdef Run a, b
    with nogil:
        for one in range(sets):
            for other in range(one):
                a, b = _run(starts, intervals, one), _run(starts, intervals, other)
                shared = _overlaps(a, b)
                if shared:
                    alone[one] = alone[other] = 0
                if nominal:
                    total += 1 - <double>shared / (a.count + b.count - shared)
                else:
                    total += _separation(a, b)
    return sum(alone), 2 * total / (sets * (sets - 1))


cdef double _separation(Run a, Run b) noexcept nogil:
    cdef double shift, span, total = 0
    cdef int64_t one, other
    for one in range(0, 2 * a.count, 2):
        for other in range(0, 2 * b.count, 2):
            shift = fabs(a.ends[one] - b.ends[other]) + fabs(a.ends[one + 1] - b.ends[other + 1])
            span = max(a.ends[one + 1], b.ends[other + 1]) - min(a.ends[one], b.ends[other])
            total += shift / span if shift < span else <double>(span > 0)
    return total / (a.count * b.count)


cdef int64_t _overlaps(Run a, Run b) noexcept nogil:
    """Count the intervals that meet. For two sets of categories, these are the shared ones."""
    cdef int64_t one = 0, other = 0, count = 0
    while one < 2 * a.count and other < 2 * b.count:
        count += a.ends[one] <= b.ends[other + 1] and b.ends[other] <= a.ends[one + 1]
        if a.ends[one + 1] < b.ends[other + 1]:
            one += 2
        else:
            other += 2
    return count


cdef double _gap(Run run, double value) noexcept nogil:
    """How far a value lies from a set; infinitely far from an empty one."""
    cdef int64_t middle, start = 0, stop = run.count
    cdef double gap = INFINITY
    while start < stop:
        middle = (start + stop) >> 1
        if value < run.ends[2 * middle]:
            gap, stop = min(gap, run.ends[2 * middle] - value), middle
        elif value > run.ends[2 * middle + 1]:
            gap, start = min(gap, value - run.ends[2 * middle + 1]), middle + 1
        else:
            return 0
    return gap


cdef struct Star:  # its members' values in each discrete feature, and their range in the others
    const double* values
    const uint8_t* discrete
    int features
    vector[int64_t] members
    vector[double] lows
    vector[double] highs


def widen_star(Table values, discrete, members, Indexes candidates, int64_t[::1] foreign):
    """The members, and then each candidate that widens their star without taking a foreign row.

    `foreign` is reordered.
    """
    cdef const uint8_t[::1] flags = discrete.view(np.uint8)
    cdef Py_ssize_t candidate, place
    cdef Star star
    star.values, star.discrete, star.features = &values[0, 0], &flags[0], values.shape[1]
    star.members = members
    with nogil:
        _measure_bounds(&star)
        for candidate in range(candidates.shape[0]):
            if _covers(&star, candidates[candidate]):
                continue
            star.members.push_back(candidates[candidate])
            _measure_bounds(&star)
            for place in range(foreign.shape[0]):
                if _covers(&star, foreign[place]):
                    # A row that blocks one candidate tends to block others, so try it sooner.
                    foreign[place], foreign[place >> 3] = foreign[place >> 3], foreign[place]
                    star.members.pop_back()
                    _measure_bounds(&star)
                    break
    return np.array(star.members, np.int64)


cdef int _measure_bounds(Star* star) except -1 nogil:
    cdef int64_t member
    cdef int feature
    cdef double value
    star.lows.assign(star.features, INFINITY)
    star.highs.assign(star.features, -INFINITY)
    for member in star.members:
        for feature in range(star.features):
            value = star.values[member * star.features + feature]
            star.lows[feature] = value if value < star.lows[feature] else star.lows[feature]
            star.highs[feature] = value if value > star.highs[feature] else star.highs[feature]
    return 0


cdef bint _covers(Star* star, int64_t row) noexcept nogil:
    cdef const double* values = star.values + row * star.features
    cdef int64_t member
    cdef int feature
    for feature in range(star.features):
        if values[feature] < star.lows[feature] or values[feature] > star.highs[feature]:
            return False
    for feature in range(star.features):
        if star.discrete[feature] and star.lows[feature] < values[feature] < star.highs[feature]:
            for member in star.members:
                if star.values[member * star.features + feature] == values[feature]:
                    break
            else:
                return False
    return True
