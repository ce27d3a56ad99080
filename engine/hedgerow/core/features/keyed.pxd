from libc.stdint cimport uint64_t

from hedgerow.core.support.pages cimport Pages


cdef enum:
    KEYED_ROWS_MAX = 1 << 20
    KEYED_BYTES_MAX = 128 << 20
    BYTES_AROUND_CELLS = 40  # a row's head, and its share of the index


cdef struct Head:
    uint64_t key
    uint64_t owner  # a key in another table, or 0
    double time


cdef struct Keyed:
    Pages[Head] heads
    Pages[float] cells
    Pages[int] index  # the rows, by open addressing; it is not stored
    int rows
    int slots  # of the index: a power of two


cdef int clear_keyed(Keyed* table, int width, float blank) except -1 nogil
cdef int find_key(const Keyed* table, uint64_t key) noexcept nogil
cdef int add_key(Keyed* table, Head head) except -1 nogil
cdef int drop_key(Keyed* table, int row) except -1 nogil
cdef size_t keyed_bytes(const Keyed* table) noexcept nogil
cdef dict dump_keyed(const Keyed* table)
cdef int load_keyed(Keyed* table, stored) except -1
