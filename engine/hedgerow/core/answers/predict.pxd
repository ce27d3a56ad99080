from hedgerow.core.answers.structs cimport Prediction, Query
from hedgerow.core.constants cimport Role
from hedgerow.core.inputs.rows cimport Rows
from hedgerow.core.inputs.structs cimport Kind
from hedgerow.core.model.row cimport Row
from hedgerow.core.model.state cimport Model, State


cdef inline bint can_be_novel(const Kind* kind) noexcept nogil:
    """A later time and another message are no news, and a banned feature is of no account."""
    return kind.role == Role.PLAIN and not kind.worded and not kind.banned


cdef int trace_all(const State* state, Row* row) except -1 nogil
cdef int complete(const State* state, Row* row) except -1 nogil
cdef int take_in_hand(const State* state, Rows rows, int index, Row* row) except -1 nogil
cdef int predict_in_hand(Model* model, Rows rows, int index, int found) except -2 nogil
cdef int predict_rows(
    const State* state,
    Rows rows,
    const Query* query,
    Prediction* predictions,
    int* best,
    unsigned char* novel,
) except -1 nogil
