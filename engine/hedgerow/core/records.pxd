cdef object KIND, RECORD
cdef object NODE, PREDICTION, COUNTERS, RANGE, CLASS, TALLY, CHANGE, STEP

cdef void* address(array) except? NULL
cdef object as_array(const void* items, size_t count, dtype)
cdef int copy_from(array, void* items, size_t count, dtype) except -1
