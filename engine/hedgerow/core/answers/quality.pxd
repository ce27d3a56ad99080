from libc.stdint cimport uint64_t

from hedgerow.core.answers.structs cimport Prediction
from hedgerow.core.model.state cimport Model


cdef void count_answer(
    Model* model, const Prediction* served, const uint64_t* labels
) noexcept nogil
cdef int recount_answer(Model* model, int slot, const uint64_t* labels) except -1 nogil
