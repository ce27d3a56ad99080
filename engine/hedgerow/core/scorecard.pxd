from libc.stdint cimport int64_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from hedgerow.core.layout cimport Counsel, Input, Model, State, Text, Values


cdef enum:
    DOCUMENT_ROWS = 256


cdef inline int padded(int classes) noexcept nogil:
    """Classes are worked on in fours."""
    return (classes + 3) & ~3


cdef inline const float* weights_of(const State* state, const Input* input) noexcept nogil:
    return state.scorecard.tables[input.table].weights.row(input.row) + input.column


cdef inline uint32_t rows_with(const State* state, const Input* term) noexcept nogil:
    return state.scorecard.documents.row(term.row % DOCUMENT_ROWS)[term.column]


cdef int clear_scorecard(State* state) except -1 nogil
cdef int fit_scorecard(State* state) except -1 nogil
cdef int table_rows(const State* state, int table) noexcept nogil
cdef int list_inputs(
    const State* state, Values values, const vector[Text]* texts, Counsel* counsel
) except -1 nogil
cdef int consult_scorecard(
    const State* state, Values values, const vector[Text]* texts, Counsel* counsel
) except -1 nogil
cdef void to_chances(const State* state, const float* logits, float* chances) noexcept nogil
cdef int count_terms(State* state, const Counsel* counsel) except -1 nogil
cdef int descend(State* state, Counsel* counsel, const uint64_t* labels) except -1 nogil
cdef int rehearse(Model* model, int rows, int64_t serial, int times) except -1 nogil
