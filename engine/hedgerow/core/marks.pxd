from libc.stdint cimport uint64_t

from hedgerow.core.layout cimport Node, Path, Prediction, Query, State, Tree


cpdef double log_tail(int k, int n) noexcept nogil
cdef double log_p_value(const Node* leaf, double log_paths, bint honest) noexcept nogil
cdef void mark(
    const State* state, const Tree* tree, const Path* path, double log_alpha, Prediction* its
) noexcept nogil

cdef Query read_query(double alpha, int strategy) except *
cdef void start_thresholds(double* thresholds) noexcept nogil
cdef void choose_set(const State* state, const Query* query, Prediction* predictions) noexcept nogil
cdef void track_sets(State* state, const Prediction* served, const uint64_t* labels) noexcept nogil
