from hedgerow.core.inputs.categories cimport Notices
from hedgerow.core.inputs.rows cimport Rows
from hedgerow.core.model.state cimport Model


cdef class Learner:
    cdef Model model
    cdef readonly tuple advisers, derivations
    cdef readonly tuple absent  # the features that the last object to be predicted should have had
    cdef Notices notices
    cdef Rows _one  # filled again for each call about one object
    cdef public object _view  # for a subclass to keep until the model next changes
    cdef bint _has_vectors
    cdef bint _changing

    cdef int configure(self, settings) except -1
    cdef int follow_up(self) except -1 nogil
    cdef int begin_change(self) except -1
    cdef void end_change(self) noexcept
    cdef int _check_free(self) except -1
    cdef int _hold(self, features, label, id) except -1
