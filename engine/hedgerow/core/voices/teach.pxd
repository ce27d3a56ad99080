from hedgerow.core.model.state cimport Model


cdef int teach_advisers(Model* model, int slot, bint drifted) except -1 nogil
cdef int reteach_advisers(Model* model, bint suggesting) except -1 nogil
cdef int unlearn(Model* model, int rows) except -1 nogil
