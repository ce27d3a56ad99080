"""Logarithms and exponentials that give the same bits on every processor.

The C library's differ in the last bit with and without fused multiply-add, and that is enough to
change a model. These use only +, −, × and ÷, which IEEE 754 defines exactly.
"""


def exponential(double x):
    return exp(x)


def logarithm(double x):
    return ln(x)


cdef double _slow_ln(double x) noexcept:
    """By the series of 2·artanh((x − 1) / (x + 1)), for x near 1."""
    cdef double z = (x - 1) / (x + 1), total = 0
    cdef int odd
    for odd in range(41, 0, -2):
        total = total * z * z + 1.0 / odd
    return 2 * z * total


cdef double _slow_exp(double x) noexcept:
    """By Taylor's series, for x from 0 to 1."""
    cdef double total = 1
    cdef int term
    for term in range(24, 0, -1):
        total = 1 + total * x / term
    return total


cdef void _fill_tables() noexcept:
    cdef double value, factorial = 1
    cdef int64_t bits
    cdef int step, n
    for step in range(STEPS):
        bits = 0x3FE8000000000000LL + (<int64_t>step << 45)  # from ¾ up
        memcpy(&value, &bits, 8)
        ANCHORS[step] = Anchor(value, 1 / value, _slow_ln(value))
        POWERS[step] = _slow_exp(M_LN2 * step / STEPS)
    for n in range(2, TABULATED):
        N_LOG_N[n] = n * ln(n)
        factorial *= n if n < 20 else 1
        LOG_FACTORIALS[n] = ln(factorial) if n < 20 else stirling(n)


_fill_tables()
