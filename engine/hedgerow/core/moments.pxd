from hedgerow.core.layout cimport Kind, Model, Moments, Role


cdef inline bint informs(const Kind* kind) noexcept nogil:
    """Whether the advisers take a feature's values. A time never recurs, but its hour does."""
    return not kind.idle and kind.role != Role.TIME and kind.role < Role.RECORD


cdef inline double tamed(double value) noexcept nogil:
    """So that its square is finite."""
    return max(-1e150, min(1e150, value))


cdef inline double standard_score(const Moments* moments, double value) noexcept nogil:
    return (tamed(value) - moments.mean) * moments.scale


cdef int survey_moments(Model* model) except -1 nogil
