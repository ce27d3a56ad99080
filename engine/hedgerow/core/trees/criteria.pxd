from libc.stdint cimport int64_t


cdef struct Table:  # A test sends left[c] rows of class c one way, and right[c] the other.
    const int64_t* left
    const int64_t* right
    int classes


cdef inline Table table_at(const int64_t* tables, int test, int classes) noexcept nogil:
    """One test's table, from counts that are laid out by test, side and class."""
    return Table(tables + 2 * test * classes, tables + (2 * test + 1) * classes, classes)


cdef double merit(int criterion, Table table) noexcept nogil
cdef double table_gain(Table table) noexcept nogil
cdef int choose_by_listbb(const int64_t* tables, int tests, int classes, int p) noexcept nogil

cpdef int64_t code_length(int features, int leaves) noexcept nogil
cpdef double hypothesis_bits(int features, int leaves, int classes) noexcept nogil
cpdef double size_cost(int stop, double bits, int errors, int rows, int classes) noexcept nogil
