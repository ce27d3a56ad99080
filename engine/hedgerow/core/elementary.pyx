"""Logarithms and exponentials."""


def exponential(double x):
    return exp(x)


def logarithm(double x):
    return ln(x)


cdef int n
for n in range(2, TABULATED):
    N_LOG_N[n] = n * ln(n)
    LOG_FACTORIALS[n] = math.lgamma(n + 1.0)
