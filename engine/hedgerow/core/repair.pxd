from hedgerow.core.layout cimport Model, Occasion


cdef bint repair(Model* model, int tree, int slot, Occasion occasion) except -1 nogil
