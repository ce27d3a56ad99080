from libc.stdint cimport uint64_t

from hedgerow.core.layout cimport Model, Prediction


cdef void judge(Model* model, const Prediction* served, const uint64_t* labels) noexcept nogil
cdef int amend(Model* model, int slot, const uint64_t* labels) except -1 nogil
