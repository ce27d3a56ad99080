from libc.stdint cimport int64_t, uint8_t, uint64_t

from hedgerow.core.answers.structs cimport Prediction, Query
from hedgerow.core.model.state cimport State


cdef enum:
    BANDS = 74  # quarter steps of log-odds from -9 to 9, after one for an unknown score

cdef enum:  # where each table begins in a row of the record
    TOPS = 0  # answers in which the class was at the top
    WRONG = BANDS  # those of them that were wrong
    MEMBERS = 2 * BANDS  # answers to objects that had the class
    OTHERS = 3 * BANDS  # and to objects that did not
    SURE_RIGHT = 4 * BANDS  # the next four are worked out from those; see `_refresh`
    SURE_WRONG = 5 * BANDS
    SURE_KEPT = 6 * BANDS
    SURE_MISSED = 7 * BANDS
    NEW_TOPS = 8 * BANDS  # since that was last done
    NEW_MEMBERS
    WAIT  # for so many more of the two
    RECORD_WIDTH

cdef enum:  # in place of a class
    POOLED = -1
    LATEST = -2  # pooled too, but it fades fast


cdef inline size_t record_row(int label, int group) noexcept nogil:
    return 2 * (label + 2) + group


cdef int clear_record(State* state) except -1 nogil
cdef int band_of(double score) noexcept nogil
cdef void mark_by_record(
    const State* state, const Query* query, int label, Prediction* its
) noexcept nogil
cdef int record_answer(
    State* state, const uint8_t* answer, const uint64_t* labels, int group, float weight
) except -1 nogil
cdef float faded_weight(int64_t age) noexcept nogil
