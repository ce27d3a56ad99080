"""The hour, weekday and month of each time, as the clocks showed it where it happened."""

from libc.math cimport NAN, fabs, floor
from libc.stdint cimport int64_t

from hedgerow.core.constants cimport Role
from hedgerow.core.features.derivation cimport Derivation, owns
from hedgerow.core.inputs.structs cimport Kind
from hedgerow.core.inputs.texts cimport offset_in
from hedgerow.core.model.row cimport Row
from hedgerow.core.model.state cimport State

WEEKDAYS = tuple("Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split())
MONTHS = tuple(
    "January February March April May June July August September October November December".split()
)

cdef enum:
    HOUR, WEEKDAY, MONTH, PARTS

cdef const double LAST_SECOND = 100000000000000.0  # of any calendar worth reading


cdef class TimeParts(Derivation):
    @staticmethod
    def most_features(extent):
        return PARTS * extent.times

    cdef int extend(self, State* state) except -1 nogil:
        cdef int feature, part
        for feature in range(<int>state.schema.kinds.size()):
            if state.schema.kinds[feature].role == Role.TIME:
                for part in range(<int>PARTS):
                    self.provide(&state.schema, part, feature, 0)
        return 0

    cdef int fill(self, const State* state, Row* row) except -1 nogil:
        cdef const Kind* kind
        cdef double local
        cdef int feature
        for feature in state.schema.derived.const_data()[:state.schema.derived.size()]:
            kind = &state.schema.kinds[feature]
            if owns(self.kinds, kind):
                local = row.values[kind.source]
                if local == local:
                    local += offset_in(state, row.values.data(), &row.texts, kind.source)
                row.values[feature] = _part_of(local, kind.part)
        return 0


cdef double _part_of(double seconds, int part) noexcept nogil:
    """The month is found as in Hinnant, "chrono-compatible low-level date algorithms"."""
    if not fabs(seconds) < LAST_SECOND:
        return NAN
    cdef int64_t day = <int64_t>floor(seconds / 86400)
    if part == HOUR:
        return min(23.0, floor((seconds - 86400.0 * day) / 3600))
    if part == WEEKDAY:
        return (day % 7 + 10) % 7  # the first day of 1970 was a Thursday
    day = ((day + 719468) % 146097 + 146097) % 146097  # of 400 years from a first of March
    cdef int64_t year = (day - day // 1460 + day // 36524 - day // 146096) // 365
    return ((5 * (day - 365 * year - year // 4 + year // 100) + 2) // 153 + 2) % 12
