from hedgerow.core.inputs.structs cimport Kind
from hedgerow.core.model.state cimport Model, Moments


cdef inline bint informs(const Kind* kind) noexcept nogil:
    """Whether the advisers take a feature's values."""
    return kind.informs and not kind.idle


cdef inline double clamped(double value) noexcept nogil:
    """Limit a value, so that its square is finite."""
    return max(-1e150, min(1e150, value))


cdef inline double standard_score(const Moments* moments, double value) noexcept nogil:
    return (clamped(value) - moments.mean) * moments.scale


cdef int measure_moments(Model* model) except -1 nogil
