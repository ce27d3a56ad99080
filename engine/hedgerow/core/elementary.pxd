from libc cimport math
from libc.stdint cimport int64_t

cdef enum:
    TABULATED = 1 << 16

cdef double N_LOG_N[TABULATED]
cdef double LOG_FACTORIALS[TABULATED]


cdef inline double ln(double x) noexcept nogil:
    return math.log(x)


cdef inline double exp(double x) noexcept nogil:
    return math.exp(x)


cdef inline double log2(double x) noexcept nogil:
    return math.log2(x)


cdef inline double log1p(double x) noexcept nogil:
    return math.log1p(x)


cdef inline double n_log_n(int64_t n) noexcept nogil:
    return N_LOG_N[n] if n < TABULATED else n * ln(n)


cdef inline double log_factorial(int64_t n) noexcept nogil:
    return LOG_FACTORIALS[n] if n < TABULATED else math.lgamma(n + 1.0)


cdef inline double log_choose(int64_t n, int64_t k) noexcept nogil:
    return log_factorial(n) - log_factorial(k) - log_factorial(n - k)
