from libc.stdint cimport uint64_t

from hedgerow.core.answers.structs cimport Prediction
from hedgerow.core.model.state cimport Counters, State
from hedgerow.core.trees.structs cimport Node, Path, Sample, Tree


cdef void note_recent(Tree* tree, const Path* path, bint member) noexcept nogil
cdef void replay_recent(Node* node, const Sample* others, const Sample* members) noexcept nogil
cdef void level_recent(Node* node) noexcept nogil
cdef void fill_recent(Node* node) noexcept nogil

cdef double smoothed_share(const Node* node, double parent) noexcept nogil
cdef void init_estimate_weights(Counters* counters) noexcept nogil
cdef void score(const State* state, int label, const Path* paths, Prediction* its) noexcept nogil
cdef void train_estimate_weights(
    Counters* counters, const Prediction* served, int classes, const uint64_t* labels
) noexcept nogil
