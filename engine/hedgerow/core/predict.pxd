from hedgerow.core.layout cimport Counsel, Kind, Model, Path, Prediction, Query, Role, State, Values
from hedgerow.core.rows cimport Rows


cdef inline bint can_be_novel(const Kind* kind) noexcept nogil:
    """A later time and another message are no news, and a banned feature is of no account."""
    return kind.role == Role.PLAIN and not kind.worded and not kind.banned


cdef void trace_all(const State* state, Values values, Path* paths) noexcept nogil
cdef int describe(
    const State* state, Rows rows, int row, double* values, Counsel* counsel
) except -1 nogil
cdef int predict_in_hand(Model* model, Rows rows, int row) except -2 nogil
cdef int predict_rows(
    const State* state,
    Rows rows,
    const Query* query,
    Prediction* predictions,
    int* best,
    unsigned char* novel,
) except -1 nogil
