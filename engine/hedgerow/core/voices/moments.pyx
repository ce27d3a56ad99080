"""The means and deviations by which the advisers put numbers on one scale."""

from libc.math cimport fabs, sqrt
from libcpp.vector cimport vector

from hedgerow.core.inputs.structs cimport Values
from hedgerow.core.model.window cimport slot_by_rank


cdef extern from "<algorithm>" nogil:
    void nth_element "std::nth_element" [Place](Place first, Place chosen, Place last)

cdef const long long SAMPLE_ROWS = 1024
cdef const double FARTHEST = 20  # interquartile ranges; a value past that is a code such as -999


cdef int measure_moments(Model* model) except -1 nogil:
    """Measure them on evenly spaced rows of the window."""
    cdef long long place, count = min(SAMPLE_ROWS, model.window.rows)
    cdef vector[Values] rows
    cdef vector[double] column
    cdef Values values
    cdef size_t feature
    cdef int slot
    for place in range(count):
        slot = slot_by_rank(model, place * model.window.rows // count)
        rows.push_back(model.window.values.row(slot))
    for feature in range(model.moments.size()):
        column.clear()
        if informs(&model.schema.kinds[feature]) and not model.schema.kinds[feature].nominal:
            for values in rows:
                if values[feature] == values[feature]:
                    column.push_back(clamped(values[feature]))
        model.moments[feature] = Moments(0, 0)
        if not column.empty():
            _measure(column, &model.moments[feature])
    return 0


cdef int _measure(const vector[double]& column, Moments* moments) except -1 nogil:
    cdef vector[double] ranked = column  # the sums keep the rows' order, which every library shares
    cdef double low = _ranked_at(&ranked, column.size() // 4)
    cdef double high = _ranked_at(&ranked, 3 * column.size() // 4)
    cdef double reach = FARTHEST * (high - low) if high > low else 1e300
    cdef double gap, count = 0, total = 0, squares = 0
    cdef size_t place
    for place in range(column.size()):
        gap = column[place] - (low + high) / 2
        if fabs(gap) <= reach:
            count, total, squares = count + 1, total + gap, squares + gap * gap
    cdef double variance = squares / count - (total / count) * (total / count)
    moments.mean = (low + high) / 2 + total / count
    moments.scale = 1 / sqrt(variance) if variance > 1e-280 else 0
    return 0


cdef inline double _ranked_at(vector[double]* values, size_t rank) noexcept nogil:
    nth_element(values.begin(), values.begin() + rank, values.end())
    return values[0][rank]
