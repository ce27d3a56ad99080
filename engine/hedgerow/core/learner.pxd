from hedgerow.core.layout cimport Model
from hedgerow.core.rows cimport Rows


cdef class Learner:
    cdef Model model
    cdef Rows _one  # filled again for each call about one object
    cdef public object _view  # for a subclass to keep until the model next changes
    cdef bint _changing

    cdef int begin_change(self) except -1
    cdef void end_change(self) noexcept
    cdef int _check_free(self) except -1
    cdef int _hold(self, features, label, id) except -1


cdef int configure(Model* model, settings) except -1
