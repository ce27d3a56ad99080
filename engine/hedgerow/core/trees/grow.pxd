from libc.stdint cimport uint64_t

from hedgerow.core.constants cimport Stop
from hedgerow.core.model.options cimport Options
from hedgerow.core.model.state cimport Model, State
from hedgerow.core.trees.structs cimport Draft, SortKey


cdef enum:
    NO_BETTER_TEST = 0  # `grow` returns this if no test beat the standing one.


cdef struct Task:  # the place in a tree that a draft is grown for
    int depth
    bint extra  # in a randomised tree
    uint64_t seed
    double gain_to_beat  # The first split must gain more than this, in nats.
    int other_leaves  # These three describe the rest of the tree.
    int other_errors
    int other_rows
    SortKey sort_key
    double least_gain  # Under `min_gain`, its splits must each gain so many nats, on average.


cdef inline bint sizes_matter(const Options* options) noexcept nogil:
    """Whether the whole tree's size is limited, so that the worst leaf must be split first."""
    return options.max_leaves > 0 or options.stop >= Stop.MDL


cdef Options read_options(settings) except *
cdef double penalty(const Options* options, int features, int rows) noexcept nogil
cdef int count_choices(const State* state, int tree) noexcept nogil
cdef int init_draft(Model* model, int tree) except -1 nogil
cdef int gather_rows(Model* model, int tree, int root) except -1 nogil
cdef int grow(Draft* draft, const Task* task) except -1 nogil
