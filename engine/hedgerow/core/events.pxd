from libc.stdint cimport int64_t

from hedgerow.core.layout cimport Change, Event, History, Model, Series, Tally


cdef int EVENTS_KEPT
cdef int PERIODS_KEPT

cdef int open_history(History* history) except -1 nogil
cdef Event* next_event(History* history) except NULL nogil
cdef int begin_period(Series* series, int64_t start, const Tally* totals) except -1 nogil

cdef int stamp(Model* model, int64_t sequence, int64_t unix_ms) except -1 nogil
cdef int count_outcome(Model* model, int outcome) except -1 nogil
cdef int subject(const Model* model, int tree, int slot) noexcept nogil
cdef Change* begin_event(Model* model, int tree, int slot, int depth, int cause) except NULL nogil
cdef int finish_event(Model* model, int tree, int slot) except -1 nogil
cdef void count_idle(Model* model, int owner, int rows) noexcept nogil
cdef int amend_periods(Model* model, int64_t serial, const Tally* before) except -1 nogil
cdef int strike_category(History* history, int feature, int code) except -1 nogil
cdef int renumber_events(History* history, int removed, int heir) except -1 nogil
