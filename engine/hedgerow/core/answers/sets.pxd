from libc.stdint cimport uint64_t

from hedgerow.core.answers.structs cimport Prediction, Query
from hedgerow.core.model.state cimport State


cdef Query read_query(double alpha, int strategy) except *
cdef int yes_levels(const Prediction* its) noexcept nogil
cdef void init_thresholds(double* thresholds) noexcept nogil
cdef void choose_set(const State* state, const Query* query, Prediction* predictions) noexcept nogil
cdef void track_sets(State* state, const Prediction* served, const uint64_t* labels) noexcept nogil
