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
    FOR = 8  # its p-value is that of a yes
    TOP = 16  # it is the best before class weights or, if multilabel, it scores over ½
    SORTED = 32  # the answer was given while a sort seemed to be going on


cdef enum ObjectGroup:  # of objects that the record of served answers tells apart
    FRESH
    REPEAT  # the window has a row with the same values
    PARTIAL  # it lacks a value that nearly every row had
    STRANGE  # its text or a category is unlike nearly all that came before


cdef enum:  # the bytes that a row keeps of its answer, for each class
    SETS_BYTE  # a bit for each conformal level whose set held the class, and the next three
    BAND_BYTE  # the band of its score, and WAS_NO
    YES_BYTE  # a bit for each level at which it was a yes, and WAS_TOP and WAS_KNOWN
    ANSWER_BYTES

cdef enum:
    WAS_YES = 32
    WAS_CHOSEN = 64
    WAS_BEST = 128
    WAS_NO = 128
    WAS_TOP = 32
    WAS_KNOWN = 64


cdef struct Query:
    double alpha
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
    uint8_t band  # of its score before class weights; 0 if that is not known
    uint8_t group  # of the object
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
    uint8_t erased  # its rules were of features that an update has replaced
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
