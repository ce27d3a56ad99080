from libc.stdint cimport uint32_t

from hedgerow.core.support.pages cimport Pages

ctypedef fused Number:
    float
    uint32_t


cdef dict dump_cells(const Pages[Number]* table, int rows)
cdef int load_cells(Pages[Number]* table, int rows, stored, double low, double high) except -1
