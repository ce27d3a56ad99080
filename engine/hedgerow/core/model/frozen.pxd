from libcpp.vector cimport vector

from hedgerow.core.model.state cimport State
from hedgerow.core.trees.structs cimport Tree


cdef class Frozen:
    cdef State state
    cdef readonly tuple advisers, derivations
    cdef object _feature_names, _class_names
    cdef dict _categories

    cdef double _share(self, int label, int index) except -1
    cdef const Tree* _tree(self, int tree) except NULL
    cdef vector[int] _breadth_first(self, int tree) except *
    cdef vector[int] _live_slots(self) except *
