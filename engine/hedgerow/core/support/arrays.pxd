cdef void* address(array) except? NULL
cdef object as_array(const void* items, size_t count, dtype)
cdef int copy_from(array, void* items, size_t count, dtype) except -1
