// The arithmetic that gains most from vector instructions.
//
// The loops over rows are compiled for two kinds of processor, and the loader picks one. They only
// compare and count, so both give the same result.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__) && defined(__GLIBC__)
#define FOR_EACH_PROCESSOR __attribute__((target_clones("avx2", "default")))
#else
#define FOR_EACH_PROCESSOR
#endif

enum { LANES = 16 };

template <int WIDTH>
__attribute__((always_inline)) static inline void count_in_lanes(
    const double *const *rows, int count, int feature, const double *cuts, int64_t *counts) {
    int64_t totals[WIDTH] = {};
    for (int row = 0; row < count; row++) {
        double value = rows[row][feature];
#pragma omp simd
        for (int lane = 0; lane < WIDTH; lane++) totals[lane] += value <= cuts[lane];
    }
    for (int lane = 0; lane < WIDTH; lane++) counts[lane] = totals[lane];
}

// For the first `used` of LANES cuts, count the rows whose value of a feature is at most that cut.
// This needs no sorting and no bins, so an outlier or a timestamp costs no resolution.
FOR_EACH_PROCESSOR static inline void count_at_most(
    const double *const *rows, int count, int feature, const double *cuts, int used,
    int64_t *counts) {
    if (used <= 4) return count_in_lanes<4>(rows, count, feature, cuts, counts);
    if (used <= 8) return count_in_lanes<8>(rows, count, feature, cuts, counts);
    count_in_lanes<LANES>(rows, count, feature, cuts, counts);
}

// The greatest value at or below a threshold, and the least above it.
FOR_EACH_PROCESSOR static inline void find_gap(
    const double *values, int count, double threshold, double *ends) {
    double below = -INFINITY, above = INFINITY;
#pragma omp simd reduction(max : below) reduction(min : above)
    for (int row = 0; row < count; row++) {
        double low = values[row] <= threshold ? values[row] : -INFINITY;
        double high = values[row] > threshold ? values[row] : INFINITY;
        below = low > below ? low : below;
        above = high < above ? high : above;
    }
    ends[0] = below, ends[1] = above;
}

template <int WIDTH>
__attribute__((always_inline)) static inline void find_some_ranges(
    const double *const *rows, int count, int first, double *lows, double *highs, double *sums) {
    double low[WIDTH], high[WIDTH], sum[WIDTH];
    for (int lane = 0; lane < WIDTH; lane++)
        low[lane] = INFINITY, high[lane] = -INFINITY, sum[lane] = 0;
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
    for (int lane = 0; lane < WIDTH; lane++) {
        lows[first + lane] = low[lane];
        highs[first + lane] = high[lane];
        sums[first + lane] = sum[lane];
    }
}

// Of `width` features: the extremes, which pass over missing values, and the sum, which does not.
FOR_EACH_PROCESSOR static inline void find_ranges(
    const double *const *rows, int count, int from, int width, double *lows, double *highs,
    double *sums) {
    // The last block overlaps the one before it, so that nothing is read past a row's end.
    int block = width >= 8 ? 8 : width >= 4 ? 4 : 1;
    for (int start = 0; start < width; start += block) {
        int first = from + (start + block <= width ? start : width - block);
        if (block == 8) find_some_ranges<8>(rows, count, first, lows, highs, sums);
        if (block == 4) find_some_ranges<4>(rows, count, first, lows, highs, sums);
        if (block == 1) find_some_ranges<1>(rows, count, first, lows, highs, sums);
    }
}

// Whether any value is below its low or above its high. A missing one is neither.
FOR_EACH_PROCESSOR static inline bool any_outside(
    const double *values, const double *lows, const double *highs, int width) {
    int64_t outside = 0;
#pragma omp simd reduction(| : outside)
    for (int at = 0; at < width; at++)
        outside |= (values[at] < lows[at]) | (values[at] > highs[at]);
    return outside;
}

enum { BLOCK = 64, DIFFERENCE_MAX = 96, CATEGORY_DIFFERENCE = 48, DISTANCE_MAX = 65000 };

// The distances from a point to a block of others, and the least of them. The block has a run of
// bytes that are not 0 at its vacant places, and then a run for each feature, numbers first.
FOR_EACH_PROCESSOR static inline int measure_block(
    const uint8_t *block, const uint8_t *point, int numbers, int features, uint16_t *distances) {
    uint16_t sums[BLOCK], least = DISTANCE_MAX;
    for (int lane = 0; lane < BLOCK; lane++) sums[lane] = 0;
    for (int first = 0; first < features; first += 2) {  // two differences fit in a byte
        uint8_t pair[BLOCK] = {};
        for (int feature = first; feature < first + 2 && feature < features; feature++) {
            const uint8_t *run = block + (feature + 1) * BLOCK, value = point[feature];
            if (feature < numbers) {
#pragma omp simd
                for (int lane = 0; lane < BLOCK; lane++) {
                    uint8_t high = run[lane] > value ? run[lane] : value;
                    uint8_t low = run[lane] < value ? run[lane] : value, gap = high - low;
                    pair[lane] += gap < DIFFERENCE_MAX ? gap : uint8_t(DIFFERENCE_MAX);
                }
            } else {
#pragma omp simd
                for (int lane = 0; lane < BLOCK; lane++)
                    pair[lane] += run[lane] != value ? CATEGORY_DIFFERENCE : 0;
            }
        }
#pragma omp simd
        for (int lane = 0; lane < BLOCK; lane++) {
            uint16_t sum = sums[lane] + pair[lane];
            sums[lane] = sum < DISTANCE_MAX - 1 ? sum : uint16_t(DISTANCE_MAX - 1);
        }
    }
    for (int lane = 0; lane < BLOCK; lane++) sums[lane] = block[lane] ? DISTANCE_MAX : sums[lane];
    for (int lane = 0; lane < BLOCK; lane++) least = sums[lane] < least ? sums[lane] : least;
    std::memcpy(distances, sums, sizeof sums);
    return least;
}

// Four floats, with arithmetic lane by lane. IEEE 754 defines each step, so all processors agree.
typedef float Quad __attribute__((vector_size(16)));
typedef int32_t QuadBits __attribute__((vector_size(16)));

static inline Quad quad(float a, float b, float c, float d) { return Quad{a, b, c, d}; }

static inline Quad quad_at(const float *cells) {
    Quad loaded;
    std::memcpy(&loaded, cells, sizeof loaded);
    return loaded;
}

static inline void quad_put(float *cells, Quad x) { std::memcpy(cells, &x, sizeof x); }

static inline Quad quad_sqrt(Quad x) {
    for (int lane = 0; lane < 4; lane++) x[lane] = __builtin_sqrtf(x[lane]);
    return x;
}

// Of normal floats above 0: x = 2^k * m with m near 1, and ln m = 2 artanh((m - 1) / (m + 1)).
static inline Quad quad_ln(Quad x) {
    QuadBits k = ((QuadBits)x - 0x3F3504F3) >> 23;  // from the square root of a half
    Quad m = (Quad)((QuadBits)x - k * (1 << 23));
    Quad z = (m - 1) / (m + 1), z2 = z * z;
    Quad series = (2 + z2 * (2 / 3.0f)) + z2 * z2 * (2 / 5.0f + z2 * (2 / 7.0f));
    return __builtin_convertvector(k, Quad) * 0.69314718f + z * series;
}
