from hedgerow.core.model.state cimport Model
from hedgerow.core.trees.structs cimport Occasion


cdef bint repair(Model* model, int tree, int slot, Occasion occasion) except -1 nogil
cdef int regrow(Model* model, int tree, int root, int depth) except -1 nogil
cdef int regrow_idle_tests(Model* model) except -1 nogil
