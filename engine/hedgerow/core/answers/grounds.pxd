from hedgerow.core.model.row cimport Row
from hedgerow.core.model.state cimport State


cdef enum:
    DONORS_MAX = 12


cdef int group_of(const State* state, const Row* row) noexcept nogil
cdef bint is_usual(const State* state, int feature) noexcept nogil
cdef bint is_strange_text(const State* state, const Row* row) noexcept nogil
cdef void note_unseen_share(State* state, const Row* row) noexcept nogil
cdef int find_donors(const State* state, int* slots) noexcept nogil
cdef int fill_gaps(const State* state, const Row* row, int donor, Row* filled) except -1 nogil
cdef list lacking(const State* state, const Row* row, bint always)
