# What a model is made of. Read this first: most modules are functions over these structs.

from libc.stdint cimport int16_t, int64_t, uint8_t, uint16_t, uint64_t
from libcpp.string cimport string
from libcpp.unordered_map cimport unordered_map
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from hedgerow.core.answers.structs cimport ESTIMATES, Query, Timeline
from hedgerow.core.constants cimport CAUSE_COUNT, LEVELS, Tally
from hedgerow.core.inputs.structs cimport Range, Schema, Text
from hedgerow.core.model.options cimport Options
from hedgerow.core.model.row cimport Row
from hedgerow.core.support.pages cimport Pages
from hedgerow.core.trees.structs cimport HeldWords, RepairScratch, Tree, TreeIndex


cdef enum:
    UNSEEN_BINS = 32


cdef struct Arrival:
    int64_t serial  # the row's place in the stream
    uint64_t hash  # of its own values, by which a repeat of it is known
    int16_t best  # the best class of the answer that it was given, or NONE
    uint8_t group  # in which that answer was recorded
    uint8_t raised_alarm  # some tree has dropped rows on its account


cdef struct Window:  # labelled rows in slots, oldest first; a slot may be empty
    Pages[double] values
    Pages[uint64_t] labels
    Pages[Arrival] arrivals
    Pages[string] ids  # empty where a row has none
    Pages[vector[Text]] texts  # in the order of their features
    Pages[uint8_t] answers  # that rows with an id were given, by class, in case of a correction
    Pages[uint16_t] hashes  # a counting Bloom filter of the rows' hashes
    int hash_cells  # in that filter; a power of two
    Pages[uint64_t] alive  # a bit for each slot, and a word in each row
    int rows  # that are alive
    int row_limit
    int row_bytes  # but for its texts
    int end  # the next row's slot
    int oldest  # no row before this slot is alive
    int evictable  # no row before this slot may be evicted yet
    int64_t id_bytes
    int64_t text_bytes


cdef struct Moments:  # of a numeric feature, as they were last measured
    double mean
    double scale  # one over the deviation, or 0


cdef struct VoiceWeight:  # in the mixer
    double now
    double squares  # the fading sum of its squared gradients
    double before_run  # what it was before the latest run of one class


cdef struct Counters:
    int64_t learned
    int64_t forgotten
    uint64_t rows_hash  # the sum of the hashes of the window's rows
    int64_t run_class  # the latest row's class
    int64_t run_rows  # and how many rows before it had the same
    double autocorrelation  # the evidence that such runs come from the world, and not from a sort
    int64_t sorted_until  # before so many rows are learned, a sort may still be going on
    double estimate_weights[ESTIMATES]
    double thresholds[LEVELS]  # of conformal sets
    int64_t conformal_hits[LEVELS]
    int64_t conformal_sizes[LEVELS]
    int64_t level_answers  # the answers that the next three count
    int64_t level_with_yes[LEVELS]  # as in `Tally`, had each level been the model's alpha
    int64_t level_yes_marks[LEVELS]
    int64_t level_yes_right[LEVELS]
    double unseen_shares[UNSEEN_BINS]  # fading counts of texts, by their share of unseen terms
    double unrecorded  # how much of the window came sorted, and so is not in the record
    int64_t next_rescale  # the rows learned at which the moments are measured again
    int64_t withdrawn  # rows forgotten or corrected since the advisers last began anew
    int64_t numbering  # how often classes have been given other codes


cdef struct Class:
    int64_t learned
    int64_t rows  # in the window
    double weight
    int64_t best  # answers that had it as the best class
    int64_t best_right
    int64_t idle_attempts
    int64_t drift_alarms
    int64_t rebuilds[CAUSE_COUNT][3]  # count, sum of depths, and rows touched
    double thresholds[LEVELS]


cdef cppclass State:  # all that is stored, and that answers and explanations are made from
    Options options
    Schema schema
    Window window
    vector[Tree] trees  # class c's are from c * trees_per_class on
    bint mirrored  # up to two exclusive classes share the first one's trees
    vector[HeldWords] held_words
    int subset_words
    vector[Range] ranges
    vector[Class] classes
    Counters counters
    Tally totals
    Timeline timeline
    Pages[float] record  # of served answers, as `answers/record.pyx` lays it out
    vector[Moments] moments  # by feature
    vector[VoiceWeight] weights  # the trees', and then each adviser's; empty without advisers
    bint reads_text  # some adviser does
    # The `Learner` or `Frozen` that has this state owns the objects in these lists.
    vector[void*] advisers
    vector[void*] derivations
    vector[void*] components  # the two lists above, joined


cdef struct LastAnswer:  # An object is often classified and then learned, so its answer is kept.
    bint valid  # the model has not changed since
    vector[double] values  # as they were encoded
    vector[Text] texts
    vector[double] completed  # the same values, with the derived ones


cdef cppclass Model(State):  # adds what only learning needs, none of which is stored
    Query query  # the model's own, by which its answers are judged
    unordered_map[string, double] class_weights
    unordered_map[string, int] slots_by_id
    vector[vector[int]] category_rows  # in the window, by nominal feature and code
    vector[int] categories_in_use  # by feature: the named ones that have rows
    vector[pair[int, int]] emptied  # features and codes whose last rows have just gone
    vector[int] kinds_in_doubt  # features whose kinds are due to be judged again
    bint record_is_stale
    vector[TreeIndex] tree_indexes  # by tree
    vector[int] holes  # the window's empty slots, in rising order
    int64_t sequence  # these two are the moment that events are stamped with
    int64_t unix_ms
    Row row
    LastAnswer last
    RepairScratch scratch
