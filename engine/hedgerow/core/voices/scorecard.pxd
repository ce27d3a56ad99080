from libc.stdint cimport int64_t, uint32_t
from libcpp.vector cimport vector

from hedgerow.core.inputs.structs cimport Text, Values
from hedgerow.core.inputs.words cimport Term
from hedgerow.core.model.state cimport State
from hedgerow.core.support.pages cimport Pages
from hedgerow.core.voices.adviser cimport Adviser


cdef enum:
    DOCUMENT_ROWS = 256


cdef struct Weights:  # an input has a run of cells in a row, one for each class
    Pages[float] weights
    Pages[float] squares  # the sums of squared gradients


cdef struct Card:  # all that the scorecard has learned
    Weights tables[2]  # one with a row for each input, and one that inputs are hashed into
    bint crowded  # the first would be too large, so all inputs are hashed
    Pages[uint32_t] documents  # by hashed term, the rows that had it
    int64_t rows  # that had any text


cdef struct Input:
    int table
    int row
    int column
    float value


cdef struct Sums:  # the scorecard's work on one object
    vector[Term] terms
    vector[Input] inputs  # those of the terms come first
    bint explaining
    vector[int] sources  # the feature of each input, if `explaining`
    vector[float] logits  # by class
    vector[float] chances


cdef class Scorecard(Adviser):
    cdef Card card
    cdef Sums rehearsal


cdef inline const float* weights_of(const Card* card, const Input* input) noexcept nogil:
    return card.tables[input.table].weights.row(input.row) + input.column


cdef inline uint32_t rows_with(const Card* card, const Input* term) noexcept nogil:
    return card.documents.row(term.row % DOCUMENT_ROWS)[term.column]


cdef int list_inputs(
    const Card* card, const State* state, Values values, const vector[Text]* texts, Sums* sums
) except -1 nogil
