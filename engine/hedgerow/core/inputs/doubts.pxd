from hedgerow.core.model.state cimport Model


cdef int doubt_kind(Model* model, int feature) except -1 nogil
cdef int check_kinds(Model* model) except -1 nogil
