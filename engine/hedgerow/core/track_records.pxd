from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from hedgerow.core.layout cimport State, Text, Values


cdef enum:
    RECORD_SETS = 1 << 15
    RECORD_WAYS = 4  # ids that share a set


cdef int clear_records(State* state) except -1 nogil
cdef bint recall(
    const State* state, double* values, const vector[Text]* texts, bint before_run
) noexcept nogil
cdef int enter_row(State* state, int slot) except -1 nogil
cdef int amend_row(State* state, int slot, int change) except -1 nogil
cdef int renumber_records(State* state, int removed, int heir) except -1 nogil
