from hedgerow.core.layout cimport Model


cdef bint repair(Model* model, int tree, int slot, bint forgetting) except -1 nogil
