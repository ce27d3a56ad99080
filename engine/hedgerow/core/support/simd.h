// The arithmetic that gains most from vector instructions.
//
// The loops over rows are compiled for two kinds of processor, and the loader picks one. No sum
// changes its order, so both give the same result.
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
// After those come two runs for each of `wide` features, whose categories do not fit in a byte.
FOR_EACH_PROCESSOR static inline int measure_block(
    const uint8_t *block, const uint8_t *point, int numbers, int features, int wide,
    uint16_t *distances) {
    typedef uint8_t Bytes __attribute__((vector_size(32)));
    typedef uint16_t Sums __attribute__((vector_size(32)));
    const Bytes none = {}, most = none + uint8_t(DIFFERENCE_MAX);
    const Sums farthest = Sums{} + uint16_t(DISTANCE_MAX - 1);
    for (int start = 0; start < BLOCK; start += 32) {
        Sums even = {}, odd = {};  // of the places, as a little-endian processor widens them
        for (int first = 0; first < features; first += 2) {  // two differences fit in a byte
            Bytes pair = {}, run;
            for (int feature = first; feature < first + 2 && feature < features; feature++) {
                std::memcpy(&run, block + (feature + 1) * BLOCK + start, sizeof run);
                Bytes value = none + point[feature];
                if (feature < numbers) {
                    Bytes gap = (run > value ? run : value) - (run < value ? run : value);
                    pair += gap < most ? gap : most;
                } else {
                    pair += (Bytes)(run != value) & uint8_t(CATEGORY_DIFFERENCE);
                }
            }
            even += (Sums)pair & 0xFF, odd += (Sums)pair >> 8;
            even = even < farthest ? even : farthest, odd = odd < farthest ? odd : farthest;
        }
        for (int first = features; first < features + 2 * wide; first += 2) {
            Bytes low, high;
            std::memcpy(&low, block + (first + 1) * BLOCK + start, sizeof low);
            std::memcpy(&high, block + (first + 2) * BLOCK + start, sizeof high);
            Bytes differs = (Bytes)(low != none + point[first]);
            differs |= (Bytes)(high != none + point[first + 1]);
            differs &= uint8_t(CATEGORY_DIFFERENCE);
            even += (Sums)differs & 0xFF, odd += (Sums)differs >> 8;
            even = even < farthest ? even : farthest, odd = odd < farthest ? odd : farthest;
        }
        for (int lane = 0; lane < 16; lane++)
            distances[start + 2 * lane] = even[lane], distances[start + 2 * lane + 1] = odd[lane];
    }
    uint16_t least = DISTANCE_MAX;
#pragma omp simd reduction(min : least)
    for (int lane = 0; lane < BLOCK; lane++) {
        distances[lane] |= uint16_t(-(block[lane] != 0));
        least = distances[lane] < least ? distances[lane] : least;
    }
    return least;
}

template <int WIDTH>
__attribute__((always_inline)) static inline void add_scaled(
    const float *const *rows, const float *scales, int count, int first, float *sums) {
    float totals[WIDTH];
    std::memcpy(totals, sums + first, sizeof totals);
    for (int row = 0; row < count; row++) {
#pragma omp simd
        for (int lane = 0; lane < WIDTH; lane++)
            totals[lane] += rows[row][first + lane] * scales[row];
    }
    std::memcpy(sums + first, totals, sizeof totals);
}

// Each sum is taken in the order of the rows, whatever the width of the processor's vectors.
FOR_EACH_PROCESSOR static inline void add_scaled_rows(
    const float *const *rows, const float *scales, int count, int width, float *sums) {
    for (int row = 0; row < count; row++)  // they lie far apart, so ask for all at once
        for (int cell = 0; cell < width; cell += 16) __builtin_prefetch(rows[row] + cell);
    int first = 0;
    for (; first + 32 <= width; first += 32) add_scaled<32>(rows, scales, count, first, sums);
    for (; first + 8 <= width; first += 8) add_scaled<8>(rows, scales, count, first, sums);
    if (first < width) add_scaled<4>(rows, scales, count, first, sums);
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

static inline Quad quad_max(Quad x, float least) { return x > least ? x : least; }

static inline Quad quad_min(Quad x, float most) { return x < most ? x : most; }

// Cells that are no more than `least` become 0.
static inline Quad quad_above(Quad x, float least) { return x > least ? x : 0.0f; }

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
