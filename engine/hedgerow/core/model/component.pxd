from libcpp.vector cimport vector

from hedgerow.core.model.row cimport Row
from hedgerow.core.model.state cimport Model, State


cdef class Component:
    cdef readonly str name  # under which it is stored

    cdef Component copy(self)
    cdef size_t nbytes(self) noexcept
    cdef dict dump(self, const State* state)
    cdef int load(self, const State* state, stored) except -1

    cdef int reset(self, const State* state) except -1 nogil
    cdef int fit(self, const State* state) except -1 nogil
    cdef int learn(self, const Model* model, Row* row, int slot, int rows) except -1 nogil
    cdef int remove(self, const State* state, int slot, bint withdrawn) except -1 nogil
    cdef int replace(self, const Model* model, Row* row, int slot) except -1 nogil
    cdef int compact(self, const vector[int]& kept, const vector[int]& moved) except -1 nogil
    cdef int renumber(self, int removed, int heir) except -1 nogil


cdef int attach(State* state, tuple advisers, tuple derivations) except -1
