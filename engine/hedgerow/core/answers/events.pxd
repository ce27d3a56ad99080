from libc.stdint cimport int64_t

from hedgerow.core.answers.structs cimport Change, Event, Series, Timeline
from hedgerow.core.constants cimport Tally
from hedgerow.core.model.state cimport Model

cdef int PERIODS_KEPT

cdef int init_timeline(Timeline* timeline) except -1 nogil
cdef Event* next_event(Timeline* timeline) except NULL nogil
cdef int begin_period(Series* series, int64_t start, const Tally* totals) except -1 nogil

cdef int set_moment(Model* model, int64_t sequence, int64_t unix_ms) except -1 nogil
cdef int count_outcome(Model* model, int outcome) except -1 nogil
cdef int reported_class(const Model* model, int tree, int slot) noexcept nogil
cdef Change* begin_event(Model* model, int tree, int slot, int depth, int cause) except NULL nogil
cdef int finish_event(Model* model, int tree, int slot) except -1 nogil
cdef void count_idle(Model* model, int owner, int rows) noexcept nogil
cdef int amend_periods(Model* model, int64_t serial, const Tally* before) except -1 nogil
cdef int remove_from_events(Timeline* timeline, int feature, int code) except -1 nogil
cdef int renumber_events(Timeline* timeline, int removed, int heir) except -1 nogil
cdef int erase_rules(Timeline* timeline) except -1 nogil
