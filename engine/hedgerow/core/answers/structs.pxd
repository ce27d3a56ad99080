# Answers, and the record of what a model has answered and changed.

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libcpp.vector cimport vector

from hedgerow.core.constants cimport VOICES_MAX, Tally
from hedgerow.core.support.pages cimport Pages


cdef enum:
    ESTIMATES = 3  # of a class's share at a leaf: over the window, of late, and just now

cdef enum:  # the flags of a prediction
    KNOWN = 1  # the class existed when the answer was given
    CHOSEN = 2  # it is in the answer's set
    BEST = 4


cdef struct Query:
    double log_alpha
    int strategy
    int level  # the conformal level nearest to alpha


cdef struct Prediction:  # what a model says of one class for one object
    double log_p
    float score
    float estimates[ESTIMATES]  # the trees', as log-odds
    float voices[VOICES_MAX]  # as logarithms of chances or, if multilabel, of odds
    int leaf  # in the class's first tree
    int numbering  # `Counters.numbering` at the time
    uint8_t voice_count  # with the trees, which come first; 0 if they were alone
    uint8_t verdict
    uint8_t flags
    uint8_t level_sets  # a bit for each conformal level whose set holds the class
    uint8_t class_sets  # the same, by the class's own thresholds


cdef struct Period:
    int64_t start
    Tally totals  # at its start


cdef struct Series:  # the latest periods of one length, in a ring
    int64_t step  # objects, or milliseconds
    int64_t count  # ever begun
    int64_t due  # when the next begins
    Pages[Period] periods


cdef enum:
    BEFORE, AFTER


cdef struct Change:  # as `reports.Event`; each pair is for BEFORE and AFTER
    int64_t sequence
    int64_t unix_ms
    int64_t learned
    int64_t began
    int owner  # NONE if the class has been dropped
    uint8_t cause
    uint8_t changed
    int depth
    int rows_touched
    int rows_dropped
    int leaves[2]
    int steps[2]  # the length of the object's path
    int rows[2]  # in its leaf
    int members[2]


cdef struct Step:  # a node's test, and the side that an object took
    double threshold
    int feature
    uint8_t nominal
    uint8_t missing_left
    uint8_t went_left
    uint8_t had_more  # its subset had a category whose code has since gone to another


cdef struct Event:
    Change change
    vector[Step] steps  # of the path before, and then of the path after
    vector[uint64_t] subsets  # of the nominal steps
    int subset_words


cdef enum:
    BY_OBJECTS, BY_TIME


cdef struct Timeline:
    int64_t last_event
    Pages[Event] events  # the latest, in a ring
    Series series[2][2]  # BY_OBJECTS and BY_TIME, each in short and long periods
