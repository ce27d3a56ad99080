from libc.stdint cimport int64_t

from hedgerow.core.layout cimport Values


cdef extern from "lanes.h" nogil:
    enum: LANES
    void count_at_most(
        const Values* rows, int count, int feature, const double* cuts, int64_t* counts
    )
    void find_ranges(
        const Values* rows, int count, int width, double* lows, double* highs, double* sums
    )
