from libc.math cimport M_LN2, ldexp
from libc.stdint cimport int64_t
from libc.string cimport memcpy


cdef enum:
    STEPS = 128  # to a factor of two, in the tables behind `ln` and `exp`
    TABULATED = 1 << 16


cdef struct Anchor:  # a number from ¾ to 1½ whose logarithm is known
    double value
    double inverse
    double log


cdef Anchor ANCHORS[STEPS]
cdef double POWERS[STEPS]  # of two, from 1 up to 2
cdef double N_LOG_N[TABULATED]
cdef double LOG_FACTORIALS[TABULATED]


cdef inline double ln(double x) noexcept nogil:
    """Of a finite x above 0: x = 2^k · anchor · (1 + r), and a series does the rest."""
    cdef int64_t bits, subnormal = x < 1e-300
    x *= 4503599627370496.0 if subnormal else 1.0  # 2^52
    memcpy(&bits, &x, 8)
    cdef int64_t above = bits - 0x3FE7F00000000000LL  # from half a step below ¾
    cdef int64_t k = above >> 52
    cdef const Anchor* anchor = &ANCHORS[above >> 45 & (STEPS - 1)]
    bits -= k * 0x10000000000000LL
    memcpy(&x, &bits, 8)
    cdef double r = (x - anchor.value) * anchor.inverse
    cdef double r2 = r * r
    cdef double rest = (r * 0.2 - 0.25) + r2 * (r * (1 / 7.0) - 1 / 6.0)
    rest = (r * (1 / 3.0) - 0.5) + r2 * rest
    return ((k - 52 * subnormal) * M_LN2 + anchor.log) + (r + r2 * rest)


cdef inline double exp(double x) noexcept nogil:
    """Of an x up to 700: e^x = 2^(k / STEPS) · e^r, and a series does the rest."""
    if x < -750:
        return 0
    cdef int64_t k = <int64_t>(x * (STEPS / M_LN2) + (0.5 if x > 0 else -0.5))
    # ln 2 comes in two parts, so that k times the first is exact.
    cdef double r = x - k * (0.6931471803691238 / STEPS) - k * (1.9082149292705877e-10 / STEPS)
    cdef double r2 = r * r, power = POWERS[k & (STEPS - 1)], scale
    power += power * (r + r2 * ((0.5 + r * (1 / 6.0)) + r2 * (1 / 24.0 + r * (1 / 120.0))))
    if x < -700:
        return ldexp(power, k >> 7)
    cdef int64_t bits = ((k >> 7) + 1023) << 52
    memcpy(&scale, &bits, 8)
    return power * scale


cdef inline double log2(double x) noexcept nogil:
    return ln(x) / M_LN2


cdef inline double log1p(double x) noexcept nogil:
    """ln(1 + x), with the error of rounding that sum divided out."""
    cdef double rounded = 1 + x
    return x if rounded == 1 else ln(rounded) * (x / (rounded - 1))


cdef inline double n_log_n(int64_t n) noexcept nogil:
    return N_LOG_N[n] if n < TABULATED else n * ln(n)


cdef inline double stirling(double n) noexcept nogil:
    """ln n!, to the last digit from n = 20 on."""
    cdef double inverse = 1 / (n * n)
    cdef double rest = 1 / 12.0 - inverse * (1 / 360.0 - inverse * (1 / 1260.0 - inverse / 1680.0))
    return (n + 0.5) * ln(n) - n + (0.9189385332046728 + rest / n)  # ½ ln 2π


cdef inline double log_factorial(int64_t n) noexcept nogil:
    return LOG_FACTORIALS[n] if n < TABULATED else stirling(n)


cdef inline double log_choose(int64_t n, int64_t k) noexcept nogil:
    return log_factorial(n) - log_factorial(k) - log_factorial(n - k)
