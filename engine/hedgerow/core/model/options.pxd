from libc.stdint cimport int64_t


cdef struct Options:  # the settings that shape learning
    int criterion
    int stop
    bint exact
    bint honest  # a leaf's test allows for how the leaf was chosen
    bint served  # marks come from the record of served answers
    bint mail  # the `words` setting
    bint local_hours
    bint multilabel
    int trees_per_class
    int window
    int64_t window_bytes
    int max_depth
    int max_leaves
    int min_rows
    double min_gain
    int listbb_p
    int seed
