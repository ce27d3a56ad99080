from libc.stdint cimport uint64_t

from hedgerow.core.answers.structs cimport Prediction
from hedgerow.core.model.row cimport Row
from hedgerow.core.model.state cimport State


cdef int init_weights(State* state) except -1 nogil
cdef void relax_weights(State* state) noexcept nogil
cdef int mix_voices(const State* state, Row* row, Prediction* its) except -1 nogil
cdef int mix_logits(
    const State* state, Row* row, Prediction* its, float floor, float* logits
) except -1 nogil
cdef void train_weights(
    State* state, const Prediction* served, const uint64_t* labels
) noexcept nogil
