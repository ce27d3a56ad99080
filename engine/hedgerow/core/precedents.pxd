from hedgerow.core.layout cimport Counsel, State, Values


cdef enum:
    DEVIATION_STEPS = 32  # of a value's byte


cdef int clear_precedents(State* state) except -1 nogil
cdef int survey(State* state) except -1 nogil
cdef int plot_all(State* state) except -1 nogil
cdef int appoint(State* state, int slot, int rows) except -1 nogil
cdef int seat(State* state, int slot, int place) except -1 nogil
cdef int dismiss(State* state, int slot) except -1 nogil
cdef int dismiss_obsolete(State* state) except -1 nogil
cdef int measure(const State* state, Values values, Counsel* counsel) except -1 nogil
cdef bint consult_precedents(const State* state, Values values, Counsel* counsel) except -1 nogil
