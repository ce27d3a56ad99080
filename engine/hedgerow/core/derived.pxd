from hedgerow.core.layout cimport Counsel, Schema, State, Values


cdef int add_derived(Schema* schema, int role, int source, int label) except -1 nogil
cdef int extend_derived(State* state) except -1 nogil
cdef int settle_kinds(State* state) except -1 nogil
cdef int complete(const State* state, double* values, Counsel* counsel) except -1 nogil
cdef void suggest(const State* state, double* values, Counsel* counsel) noexcept nogil
cdef bint lacks_usual_text(const State* state, Values values) noexcept nogil
