from libcpp.string cimport string
from libcpp.vector cimport vector

from hedgerow.core.constants cimport Role
from hedgerow.core.inputs.rows cimport Rows
from hedgerow.core.inputs.structs cimport Kind, Schema
from hedgerow.core.model.component cimport Component
from hedgerow.core.model.row cimport Row
from hedgerow.core.model.state cimport State


cdef class Derivation(Component):
    cdef bint after_advisers  # it needs what the advisers that come before the trees have said
    cdef readonly tuple traits
    cdef vector[Kind] kinds  # by part, as a new feature has them
    cdef vector[vector[string]] categories  # by part

    cdef int configure(self, settings) except -1
    cdef int extend(self, State* state) except -1 nogil
    cdef bint is_active(self, const State* state) noexcept nogil
    cdef int recall(self, const State* state, Row* row, const string& id) except -1 nogil
    cdef int observe(self, const State* state, const Row* row, const string& id) except -1 nogil
    cdef bint forget(self, const State* state, const string& id) except -1 nogil
    cdef int fill(self, const State* state, Row* row) except -1 nogil
    cdef bint refill_to_store(self, const State* state, Row* row) except -1 nogil

    cdef int add(self, Schema* schema, int part, int source, int label) except -1 nogil
    cdef int provide(self, Schema* schema, int part, int source, int classes) except -1 nogil
    cdef Derivation blank(self)


cdef inline bint owns(const vector[Kind]& kinds, const Kind* kind) noexcept nogil:
    """Whether a derived feature belongs to the derivation with these `kinds`."""
    return kind.traits - kind.part == kinds[0].traits


cdef inline bint is_entity(const Kind* kind) noexcept nogil:
    """Each row keeps an entity's id as a text, which is not read as words."""
    return kind.role == Role.TEXT and not kind.worded


cdef int recall_derived(const State* state, Rows rows, int index, Row* row) except -1 nogil
cdef int extend_derived(State* state) except -1 nogil
cdef int settle_kinds(State* state) except -1 nogil
cdef int derive(const State* state, Row* row, bint after_advisers) except -1 nogil
cdef bint derive_to_store(const State* state, Row* row) except -1 nogil
