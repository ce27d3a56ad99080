from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from hedgerow.core.inputs.structs cimport Text, Values
from hedgerow.core.inputs.words cimport Term
from hedgerow.core.model.state cimport State
from hedgerow.core.support.pages cimport Pages
from hedgerow.core.voices.adviser cimport Adviser


cdef enum:
    DOCUMENT_ROWS = 256
    OPENING_WORDS = 64
    OPENING_BYTES = 600  # of each text, within which those words start


cdef struct Weights:  # an input has a run of cells in a row, one for each class
    Pages[float] weights
    Pages[float] squares  # the sums of squared gradients


cdef struct Card:  # all that the scorecard has learned
    Weights tables[2]  # one with a row for each input, and one that inputs are hashed into
    bint crowded  # the first would be too large, so all inputs are hashed
    Pages[uint32_t] documents  # by hashed term, the rows that had it
    int64_t rows  # that had any text
    Pages[uint32_t] vocabulary  # by hashed word, more bits of the latest word that fell there
    # These two are not stored. They let a search for like texts pass over most rows unread.
    Pages[uint16_t] openings  # by slot, its first words' `short_key`s, and then zeros
    uint64_t columns_read  # a hash of the features that the openings come from


cdef struct Input:
    int table
    int row
    int column
    float value


cdef struct Sums:  # the scorecard's work on one object
    vector[Term] terms
    vector[Input] inputs  # those of the terms come first
    bint explaining  # then a term's repeats stay in the lists, with a value of 0
    vector[int] column_ends  # in `terms`
    vector[int] firsts  # a hash table of places in `terms`, to find repeats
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


cdef inline uint16_t short_key(const Term* term) noexcept nogil:
    return max(<uint64_t>1, term.key >> 48)


cdef int list_inputs(
    const Card* card, const State* state, Values values, const vector[Text]* texts, Sums* sums
) except -1 nogil
cdef int list_terms(
    const Card* card, const State* state, Values values, const vector[Text]* texts, size_t until,
    Sums* sums,
) except -1 nogil
