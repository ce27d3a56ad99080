from libc.stdint cimport int64_t, uint8_t, uint16_t

from hedgerow.core.inputs.structs cimport Values

ctypedef const float* Floats


cdef extern from "simd.h" nogil:
    enum: LANES, BLOCK, DIFFERENCE_MAX, DISTANCE_MAX
    void count_at_most(
        const Values* rows, int count, int feature, const double* cuts, int used, int64_t* counts
    )
    bint any_outside(Values values, const double* lows, const double* highs, int width)
    void find_gap(const double* values, int count, double threshold, double* ends)
    void find_ranges(
        const Values* rows, int count, int first, int width, double* low, double* high, double* sum
    )
    void add_scaled_rows(const Floats* rows, const float* scales, int count, int width, float* sums)
    void prefetch "__builtin_prefetch" (const void* address)
    int measure_block(
        const uint8_t* block,
        const uint8_t* point,
        int numbers,
        int features,
        int wide,
        uint16_t* distances,
    )

    cdef cppclass Quad:
        Quad operator+(Quad)
        Quad operator+(float)
        Quad operator-(Quad)
        Quad operator-(float)
        Quad operator*(Quad)
        Quad operator*(float)
        Quad operator/(Quad)
        Quad operator/(float)
        float& operator[](int)

    Quad quad(float a, float b, float c, float d)
    Quad quad_ln(Quad x)
    Quad quad_at(const float* cells)
    void quad_put(float* cells, Quad x)
    Quad quad_max(Quad x, float least)
    Quad quad_min(Quad x, float most)
    Quad quad_above(Quad x, float least)
    Quad quad_sqrt(Quad x)
