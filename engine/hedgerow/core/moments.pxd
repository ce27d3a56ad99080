# The means and deviations by which both advisers put numbers on one scale.

from libc.math cimport sqrt

from hedgerow.core.layout cimport Kind, Moments, Role, State, Values


cdef inline bint informs(const Kind* kind) noexcept nogil:
    """Whether the advisers take a feature's values. A time never recurs, but its hour does."""
    return not kind.idle and kind.role != Role.TIME and kind.role < Role.RECORD


cdef inline double tamed(double value) noexcept nogil:
    """So that its square is finite."""
    return max(-1e150, min(1e150, value))


cdef inline double standard_score(const Moments* moments, double value) noexcept nogil:
    return (tamed(value) - moments.mean) * moments.scale


cdef inline void note_moments(State* state, Values values, bint rescale) noexcept nogil:
    """By Welford's method, which fades the past once it has seen a window's worth of rows."""
    cdef double gap, share
    cdef Moments* its
    cdef size_t feature
    for feature in range(state.moments.size()):
        its = &state.moments[feature]
        if values[feature] == values[feature] and not state.schema.kinds[feature].nominal:
            its.rows = min(its.rows + 1, <double>state.options.window)
            gap, share = tamed(values[feature]) - its.mean, 1 / its.rows
            its.mean += gap * share
            its.variance = (1 - share) * (its.variance + share * gap * gap)
            if rescale or its.rows < 32:
                its.scale = 1 / sqrt(its.variance) if its.variance > 1e-280 else 0
