from hedgerow.core.layout cimport Model


cdef int teach_advisers(Model* model, int slot) except -1 nogil
cdef int reteach_advisers(Model* model, bint suggesting) except -1 nogil
cdef int unlearn(Model* model, int rows) except -1 nogil
