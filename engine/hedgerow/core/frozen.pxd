from libcpp.vector cimport vector

from hedgerow.core.layout cimport State, Tree


cdef class Frozen:
    cdef State state
    cdef object _feature_names, _class_names
    cdef dict _categories

    cdef double _share(self, int label, int index) except -1
    cdef const Tree* _tree(self, int tree) except NULL
    cdef vector[int] _breadth_first(self, int tree) except *
    cdef vector[int] _live_slots(self) except *
