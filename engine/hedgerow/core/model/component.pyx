"""A part of a model that keeps a state of its own, and follows the window's rows.

An adviser and a derivation are each a component. They override the methods that they need.
"""


cdef class Component:
    def __init__(self, str name):
        self.name = name

    cdef Component copy(self):
        """One that stays as this one is now, for a view. Without a state, it can be shared."""
        return self

    cdef size_t nbytes(self) noexcept:
        return 0

    cdef dict dump(self, const State* state):
        """Its state, as plain data that msgpack takes. `hedgerow.packing` packs arrays."""
        return {}

    cdef int load(self, const State* state, stored) except -1:
        """Take back what `dump` gave, once the window is filled. It must check all that it uses."""
        return 0

    cdef int reset(self, const State* state) except -1 nogil:
        """Forget all that it has learned."""
        return 0

    cdef int fit(self, const State* state) except -1 nogil:
        """Make room for the features and classes that the schema now has."""
        return 0

    cdef int learn(self, const Model* model, Row* row, int slot, int rows) except -1 nogil:
        """Learn the row in hand. It has a slot, as the newest of the window's first `rows`."""
        return 0

    cdef int remove(self, const State* state, int slot, bint withdrawn) except -1 nogil:
        """A row is about to leave the window: by age, or `withdrawn` by a user."""
        return 0

    cdef int replace(self, const Model* model, Row* row, int slot) except -1 nogil:
        """The row in hand has taken the slot of the row that was last removed, to correct it."""
        return 0

    cdef int compact(self, const vector[int]& kept, const vector[int]& moved) except -1 nogil:
        """The rows have moved. `kept` gives each new slot's old one, and `moved` the reverse."""
        return 0

    cdef int renumber(self, int removed, int heir) except -1 nogil:
        """A class goes, and those above it move down. Its heir has its new code, or is NONE."""
        return 0


cdef int attach(State* state, tuple advisers, tuple derivations) except -1:
    """The caller must keep both tuples for as long as it keeps the state."""
    state.advisers.clear()
    state.derivations.clear()
    state.components.clear()
    for component in advisers:
        state.advisers.push_back(<void*>component)
    for component in derivations:
        state.derivations.push_back(<void*>component)
    for component in advisers + derivations:
        state.components.push_back(<void*>component)
    return 0
