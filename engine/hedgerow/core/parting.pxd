from libc.stdint cimport int64_t

from hedgerow.core.layout cimport Model, Parting


cdef Parting find_parting(Model* model, int64_t began) noexcept nogil
