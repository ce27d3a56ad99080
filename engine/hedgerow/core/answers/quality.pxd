from libc.stdint cimport uint64_t

from hedgerow.core.model.state cimport Model


cdef int count_answer(Model* model) except -1 nogil
cdef int recount_answer(Model* model, int slot, const uint64_t* labels) except -1 nogil
cdef int unrecord_answer(Model* model, int slot) except -1 nogil
