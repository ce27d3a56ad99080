from hedgerow.core.model.state cimport Counters, Model


cdef enum:
    LONG_RUN_ROWS = 60


cdef inline bint labels_are_autocorrelated(const Counters* counters) noexcept nogil:
    return counters.autocorrelation >= 0 and counters.run_rows < LONG_RUN_ROWS


cdef inline bint is_sorted(const Counters* counters) noexcept nogil:
    return counters.learned < counters.sorted_until


cdef void note_run(Model* model) noexcept nogil
cdef void note_sort(Model* model) noexcept nogil
