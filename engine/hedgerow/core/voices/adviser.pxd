from libc.stdint cimport int64_t

from hedgerow.core.model.component cimport Component
from hedgerow.core.model.row cimport Row
from hedgerow.core.model.state cimport Model, State


cdef enum Reply:  # of `Adviser.predict`
    ANSWERED
    NOT_NEEDED  # the trees' chances stand in for its own
    NO_INPUTS  # the model has nothing that it could go by, so the voice before it stands in


cdef class Adviser(Component):
    cdef int place  # among the model's advisers
    cdef double start_weight  # in the mixer, beside the trees' 0.4
    cdef bint after_trees  # it is asked after the trees, and may pass when they are sure
    cdef bint reads_text  # it fills in `Row.text_chances`

    cdef int predict(self, const State* state, Row* row, float* chances) except -1 nogil
    cdef int rehearse(self, const Model* model, int rows, int64_t seed, int times) except -1 nogil
    cdef int rescale(self, const State* state) except -1 nogil
    cdef int drop_obsolete(self, const State* state) except -1 nogil


cdef int ask_advisers(const State* state, Row* row, bint after_trees) except -1 nogil
cdef void to_chances(const State* state, const float* logits, float* chances) noexcept nogil
cdef int draw_slot(const Model* model, int rows, int64_t seed, int turn) noexcept nogil
