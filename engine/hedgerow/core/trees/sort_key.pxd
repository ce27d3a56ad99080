from libc.stdint cimport int64_t

from hedgerow.core.model.state cimport Model
from hedgerow.core.trees.structs cimport SortKey


cdef SortKey find_sort_key(Model* model, int64_t began) noexcept nogil
