// The loops over many rows that gain most from vector instructions.
//
// Each is compiled for several kinds of processor, and the loader picks one. They only compare and
// count, so all give the same result.
#pragma once

#include <cmath>
#include <cstdint>

#if defined(__x86_64__) && defined(__GLIBC__)
#define FOR_EACH_PROCESSOR __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define FOR_EACH_PROCESSOR
#endif

enum { LANES = 16 };

// For each of LANES cuts, count the rows whose value of a feature is at most that cut. This needs
// no sorting and no bins, so an outlier or a timestamp costs no resolution.
FOR_EACH_PROCESSOR static inline void count_at_most(
    const double *const *rows, int count, int feature, const double *cuts, int64_t *counts) {
    int64_t totals[LANES] = {};
    for (int row = 0; row < count; row++) {
        double value = rows[row][feature];
#pragma omp simd
        for (int lane = 0; lane < LANES; lane++) totals[lane] += value <= cuts[lane];
    }
    for (int lane = 0; lane < LANES; lane++) counts[lane] = totals[lane];
}

template <int WIDTH>
__attribute__((always_inline)) static inline void find_some_ranges(
    const double *const *rows, int count, int first, double *lows, double *highs, double *sums) {
    double low[WIDTH], high[WIDTH], sum[WIDTH];
    for (int lane = 0; lane < WIDTH; lane++) low[lane] = INFINITY, high[lane] = -INFINITY, sum[lane] = 0;
    for (int row = 0; row < count; row++) {
        const double *values = rows[row] + first;
#pragma omp simd
        for (int lane = 0; lane < WIDTH; lane++) {
            double value = values[lane];
            low[lane] = value < low[lane] ? value : low[lane];
            high[lane] = value > high[lane] ? value : high[lane];
            sum[lane] += value;
        }
    }
    for (int lane = 0; lane < WIDTH; lane++)
        lows[first + lane] = low[lane], highs[first + lane] = high[lane], sums[first + lane] = sum[lane];
}

// Each feature's extremes, which pass over missing values, and its sum, which is NaN with any.
FOR_EACH_PROCESSOR static inline void find_ranges(
    const double *const *rows, int count, int width, double *lows, double *highs, double *sums) {
    // The last block overlaps the one before it, so that nothing is read past a row's end.
    int block = width >= 8 ? 8 : width >= 4 ? 4 : 1;
    for (int start = 0; start < width; start += block) {
        int first = start + block <= width ? start : width - block;
        if (block == 8) find_some_ranges<8>(rows, count, first, lows, highs, sums);
        if (block == 4) find_some_ranges<4>(rows, count, first, lows, highs, sums);
        if (block == 1) find_some_ranges<1>(rows, count, first, lows, highs, sums);
    }
}
