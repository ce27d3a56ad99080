from libc.stdint cimport int64_t

from hedgerow.core.model.state cimport Model
from hedgerow.core.trees.structs cimport Node, Path, Tree


cdef void update_cusums(Tree* tree, const Path* path, bint wrong, int64_t serial) noexcept nogil
cdef bint is_alarmed(const Node* node) noexcept nogil
cdef bint is_suspect(const Tree* tree, const Path* path) noexcept nogil
cdef void carry_cusum(const Node* old, Node* new) noexcept nogil
cdef bint verify_alarm(Model* model, int tree, int depth) except -1 nogil
cdef int set_aside_obsolete(Model* model, int64_t began) except -1 nogil
cdef int drop_rows(Model* model, int tree, int alarm_slot, int depth, int dropped) except -1 nogil
cdef bint restore_dropped(Model* model, int tree, int alarm_slot) except -1 nogil
