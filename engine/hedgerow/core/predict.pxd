from hedgerow.core.layout cimport Model, Path, Prediction, Query, State, Values
from hedgerow.core.rows cimport Rows


cdef void trace_all(const State* state, Values values, Path* paths) noexcept nogil
cdef int predict_in_hand(Model* model) except -2 nogil
cdef int predict_rows(
    const State* state,
    Rows rows,
    const Query* query,
    Prediction* predictions,
    int* best,
    unsigned char* novel,
) except -1 nogil
