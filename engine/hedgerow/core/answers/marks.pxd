from hedgerow.core.answers.structs cimport Prediction
from hedgerow.core.model.state cimport State
from hedgerow.core.trees.structs cimport Node, Path, Tree


cdef inline double tie() noexcept nogil:
    """Two logarithms this close, for their size, are one that was rounded in two ways."""
    return 1e-11


cpdef double log_tail(int k, int n) noexcept nogil
cdef double log_p_value(const Node* leaf, double log_paths, bint honest) noexcept nogil
cdef void mark(
    const State* state, const Tree* tree, const Path* path, double log_alpha, Prediction* its
) noexcept nogil
