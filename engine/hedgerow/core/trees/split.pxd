from libc.stdint cimport uint64_t

from hedgerow.core.inputs.structs cimport Kind
from hedgerow.core.support.bits cimport NONE
from hedgerow.core.trees.structs cimport Draft


cdef inline bint may_test(const Kind* kind, int owner, int rarer) noexcept nogil:
    """What an id or a text says for a class is for that class's tree alone.

    Of two classes' shares of an id, the rarer one's is enough. Ids that are too many to have a
    code each count by their records alone, since a list of them would soon be stale.
    """
    if not kind.for_class or kind.idle:
        return not kind.idle and not (kind.tracked and kind.pooled)
    return kind.label == (owner if rarer == NONE else rarer) or rarer != NONE and kind.both_classes


cdef inline int* bounds_of(Draft* draft, int node) noexcept nogil:
    return &draft.bounds[node * (draft.classes + 1)]


cdef int prepare_search(Draft* draft) except -1 nogil
cdef int draw_sample(Draft* draft, int node, int most) except -1 nogil
cdef int best_candidate(Draft* draft, int node, double share, uint64_t seed) except -2 nogil
cdef double subset_cost(double log_subsets) noexcept nogil
cdef int write_subset(Draft* draft, int winner, int node) except -1 nogil
