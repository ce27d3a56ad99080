from libc.stdint cimport uint64_t

from hedgerow.core.layout cimport Counsel, Counters, Prediction, State, Values


cdef void start_trust(Counters* counters) noexcept nogil
cdef void loosen_trust(Counters* counters) noexcept nogil
cdef int mix_voices(
    const State* state, Values values, const float* chances, Counsel* counsel, Prediction* its
) except -1 nogil
cdef void train_trust(
    State* state, const Prediction* served, const uint64_t* labels, Counsel* counsel
) noexcept nogil
