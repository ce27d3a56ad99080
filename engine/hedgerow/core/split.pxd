from libc.stdint cimport uint64_t

from hedgerow.core.layout cimport NONE, Draft, Kind


cdef inline bint may_test(const Kind* kind, int owner, bint shared) noexcept nogil:
    """What an id or a text says for a class is for that class's tree alone."""
    return not kind.idle and (kind.label == NONE or kind.label == owner or shared)


cdef inline int* bounds_of(Draft* draft, int node) noexcept nogil:
    return &draft.bounds[node * (draft.classes + 1)]


cdef int prepare_search(Draft* draft) except -1 nogil
cdef int draw_sample(Draft* draft, int node, int most) except -1 nogil
cdef int best_candidate(Draft* draft, int node, double share, uint64_t seed) except -2 nogil
cdef double subset_cost(double log_subsets) noexcept nogil
cdef int write_subset(Draft* draft, int winner, int node) except -1 nogil
