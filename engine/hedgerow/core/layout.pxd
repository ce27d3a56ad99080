# What a model is made of. Read this first: the other modules are functions over these records.
#
# A value is a double: NaN if it is missing, and a category's code if its feature is nominal. A set
# is a run of 64-bit words.

from libc.stdint cimport int16_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libcpp.string cimport string
from libcpp.unordered_map cimport unordered_map
from libcpp.utility cimport pair
from libcpp.vector cimport vector

ctypedef const double* Values  # one row's, by feature


cdef extern from "pages.h" nogil:
    cdef cppclass Pages[T]:
        void reset(size_t width, const T& blank, size_t page_bytes) except +
        int width()
        bint is_blank()
        const T* row(size_t index)
        T* edit(size_t index) except +
        void copy_row(size_t source, size_t target) except +
        void insert_columns(size_t at, size_t count) except +
        void widen(size_t width) except +
        void keep(const vector[int]& rows) except +
        void read(const vector[int]& rows, T* cells)
        void write(const vector[int]& rows, const T* cells) except +
        size_t nbytes()


cdef extern from * nogil:
    int lowest_bit "__builtin_ctzll" (uint64_t word)


cdef enum:
    NONE = -1
    LEVELS = 5  # of significance, at which conformal sets are tracked
    ESTIMATES = 3  # of a class's share at a leaf: over the window, of late, and just now
    VOICES = 3  # in a score: the trees, the scorecard and the precedents
    PATH_NODES = 65  # one more than `limits.DEPTH_MAX`


# These follow the enums of the same names in `settings` and `results`.

cdef enum Criterion:
    ENTROPY, INFORMATION_GAIN, GAIN_RATIO, GINI, GINI_UNWEIGHTED, TWOING, CHI_SQUARE, MEE, DKM
    S1, S2, Z1, D, OMEGA, LISTBB, LISTD, LISTB

cdef enum Stop:
    PENALTY, PURITY, GAIN, MDL, PLUS_FIVE, RISK

cdef enum Strategy:
    STRATEGY_A, STRATEGY_B, STRATEGY_C, STRATEGY_ADT, CONFORMAL, CONFORMAL_PER_CLASS

cdef enum Outcome:
    COVERED, WIDENED, EXCEPTION, REBUILT, REJECTED

cdef enum Cause:
    GROWTH, REVIEW, DRIFT, EVICTION, FORGET, CAUSES

cdef enum Verdict:
    YES, NO, TOO_FEW_EXAMPLES, MIXED_EVIDENCE, DRIFT_SUSPECTED


cdef enum Occasion:  # for a repair
    ARRIVAL, CORRECTION, DEPARTURE


cdef struct Options:  # the settings that shape learning
    int criterion
    int stop
    bint exact
    bint honest
    bint multilabel
    int trees_per_class
    int window
    int64_t window_bytes
    int max_depth
    int max_leaves
    int min_rows
    int listbb_p
    int seed
    bint scorecard
    bint precedents
    bint advised  # by either


cdef struct Query:
    double log_alpha
    int strategy
    int level  # the conformal level nearest to alpha


# Names

cdef struct Names:  # of the features, of the classes, or of one feature's categories
    vector[string] texts  # by code
    unordered_map[string, int] codes
    unordered_map[string, int] tidied  # codes of the first release's untidy texts, by tidy form
    bint rounded  # the first release named some of them after rounded integers
    int64_t changes  # so that a code which was looked up is known to be current


cdef enum Role:
    PLAIN, TIME, TEXT  # users' own features
    HOUR, WEEKDAY, MONTH  # derived from a time
    RECORD, SUGGESTION  # what an id's past, or an object's text, says for one class


cdef struct Kind:
    uint8_t nominal
    uint8_t pooled  # it has learned the unnamed category
    uint8_t many  # it has more categories than a sample of rows could tell about
    uint8_t undeclared  # a nominal feature that may yet prove to be text
    uint8_t worded  # the scorecard reads its words
    uint8_t tracked  # its categories are ids with track records
    uint8_t banned
    uint8_t idle  # no test may use it
    uint8_t role
    int source  # the feature that a derived one comes from, or NONE
    int label  # the class of a RECORD or a SUGGESTION, or NONE


cdef struct Schema:
    Pages[Names] features  # these two have one row
    Pages[Names] classes
    Pages[Names] categories  # by feature
    vector[Kind] kinds
    vector[int] derived  # the features with a role from HOUR on
    bint has_texts  # some feature is worded or tracked


# The window

cdef struct Text:  # a row's message or id, which no code stands for
    int feature
    string text


cdef struct Arrival:
    int64_t serial  # the row's place in the stream
    bint raised_alarm  # some tree has dropped rows on its account
    int precedent  # its place among the precedents, or NONE


cdef struct Window:  # labelled rows in slots, oldest first; a slot may be empty
    Pages[double] values
    Pages[uint64_t] labels
    Pages[Arrival] arrivals
    Pages[string] ids  # empty where a row has none
    Pages[vector[Text]] texts  # in the order of their features
    Pages[uint8_t] answers  # that rows with an id were given, by class, in case of a correction
    Pages[uint64_t] alive  # a bit for each slot, and a word in each row
    int rows  # that are alive
    int row_limit
    int row_bytes  # but for its texts
    int end  # the next row's slot
    int oldest  # no row before this slot is alive
    int evictable  # no row before this slot may be evicted yet
    int64_t id_bytes
    int64_t text_bytes


# Trees

cdef struct Node:
    # A value goes left if it is in the node's subset (nominal) or at most the threshold. An
    # infinite threshold, with missing values going right, asks "is present" of any feature.
    double threshold
    int feature
    int left  # NONE at a leaf; the right child is the next node
    uint8_t nominal
    uint8_t missing_left
    float log_choices  # ln of the number of tests that could have been chosen
    int rows
    int members  # the rows that have the tree's class
    float recent_rows  # these four are counts that fade as rows pass, slowly and fast
    float latest_rows
    float recent_members
    float latest_members
    float cusum  # the evidence, in nats, that errors have risen
    float cusum_relief  # what a correctly placed row adds to it; below 0
    int64_t seen  # rows that have passed since the node was built
    int64_t errors  # those of them that their leaf got wrong
    int contradictions  # the same, since the last search for a better test
    int searched_rows  # rows at that search
    int64_t change_began  # the serial at which the CUSUM last left 0
    int64_t recheck  # the value of `seen` before which an alarm is not verified again
    int64_t born  # rows from this serial on did not shape the node: they are fresh
    int fresh_rows
    int fresh_members
    int patience  # contradictions that a leaf waits for before it tries to grow


cdef enum:
    COUNTED = -2  # in `Tree.dropped`


cdef struct Tree:
    vector[Node] nodes  # the root is the first
    vector[int] free_pairs  # of siblings, by the left one
    Pages[uint64_t] subsets  # by node
    # Reference sets, by leaf: the range of each feature, and the categories, that its rows hold.
    Pages[double] lows
    Pages[double] highs
    Pages[uint64_t] held
    Pages[int64_t] dropped  # by slot: COUNTED, or the serial of the row whose alarm dropped it
    int owner  # its class
    bint extra  # a randomised tree, which only helps the score


cdef struct HeldWords:  # where a nominal feature's categories lie in a row of `Tree.held`
    int feature
    int first
    int count


cdef struct Path:  # one object's way down one tree
    int depth  # of its leaf
    int nodes[PATH_NODES]


# Answers

cdef enum:
    KNOWN = 1  # the class existed when the answer was given
    CHOSEN = 2  # it is in the answer's set
    BEST = 4


cdef struct Prediction:  # what a model says of one class for one object
    double log_p
    float score
    float estimates[ESTIMATES]  # the mixer's inputs, as log-odds
    int leaf  # in the class's first tree
    uint8_t verdict
    uint8_t flags
    uint8_t level_sets  # a bit for each conformal level whose set holds the class
    uint8_t class_sets  # the same, by the class's own thresholds
    float voices[VOICES]  # as logarithms of chances or, if multilabel, of odds
    int numbering  # `Counters.numbering` at the time


# Advisers

cdef struct Moments:  # of a numeric feature, at the latest survey of the window
    double mean
    double scale  # one over the deviation, or 0


cdef struct Weights:  # an input has a run of cells in a row, one for each class
    Pages[float] weights
    Pages[float] squares  # the sums of squared gradients


cdef struct Scorecard:
    Weights tables[2]  # with a row for each input, and hashed
    bint crowded  # the first would be too large, so all inputs are hashed
    Pages[uint32_t] documents  # by hashed term, the rows that had it
    int64_t rows  # that had any text


cdef struct Precedents:  # some rows of the window: the newest, and a sample of the rest
    vector[int] slots  # by place; NONE where it is vacant
    Pages[uint8_t] points  # by block of places: vacancies, and then each feature's coarse values
    vector[int] features  # that distances are measured in
    vector[int] members  # by class
    int seated


cdef enum:
    RECORD_CLASSES = 3


cdef struct Record:  # of one id: fading counts of its rows, and of their commonest classes
    uint64_t key  # 0 if it is vacant
    int64_t run  # the serial at which the run of its latest rows began
    float rows
    float members[RECORD_CLASSES]
    int16_t labels[RECORD_CLASSES]
    int16_t run_label  # those latest rows are counted apart
    int run_rows


cdef struct Term:  # a word, two words or four letters
    uint64_t key
    int start  # these two are the bytes of its word or words
    int end


cdef struct Input:
    int table
    int row
    int column
    float value


cdef struct Counsel:  # the advisers' work on one object
    vector[Text] texts
    vector[Term] terms
    vector[Input] inputs  # those of the terms come first
    vector[int] sources  # the feature of each input, if `explaining`
    bint explaining
    vector[float] logits  # by class
    vector[float] text_logits
    vector[float] chances
    vector[float] votes
    vector[uint8_t] point
    vector[uint16_t] distances  # by place


# Counts and history

cdef struct Counters:
    int64_t learned
    int64_t forgotten
    uint64_t rows_hash  # the sum of the hashes of the window's rows
    int64_t run_class  # the latest row's class
    int64_t run_rows  # and how many rows before it had the same
    double flow  # the evidence that such runs come from the world, and not from a sort
    int64_t sorted_until  # before so many rows are learned, a sort may still be going on
    double mixer[ESTIMATES]
    double thresholds[LEVELS]  # of conformal sets
    int64_t conformal_hits[LEVELS]
    int64_t conformal_sizes[LEVELS]
    double trust[VOICES]  # the weights of the voices
    double trust_squares[VOICES]
    double trust_before[VOICES]  # the latest run of one class
    int64_t next_survey  # in rows learned
    int64_t withdrawn  # rows forgotten or corrected since the advisers last began anew
    int64_t numbering  # how often classes have been given other codes


cdef struct Range:  # of one feature, over all that was ever learned
    double low
    double high
    int64_t present  # objects that had a value


cdef struct Class:
    int64_t learned
    int64_t rows  # in the window
    double weight
    int64_t best  # answers that had it as the best class
    int64_t best_right
    int64_t idle_attempts
    int64_t drift_alarms
    int64_t rebuilds[<int>CAUSES][3]  # count, sum of depths, and rows touched
    double thresholds[LEVELS]


cdef struct Tally:  # as `reports.Tally`
    int64_t learned, covered, widened, exception, rebuilt
    int64_t growth, review, drift, eviction, forget, drift_alarms, idle_attempts, rows_touched
    int64_t right, with_yes, marks, yes_marks, yes_right, unknown_marks
    int64_t set_classes, set_hits, conformal_hits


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


cdef struct History:
    int64_t last_event
    Pages[Event] events  # the latest, in a ring
    Series series[2][2]  # BY_OBJECTS and BY_TIME, each in short and long periods


cdef cppclass State:  # all that answers, explanations and snapshots are made from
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
    History history
    vector[Moments] moments  # by feature
    Scorecard scorecard
    Precedents precedents
    Pages[Record] records


# Scratch space for growing a subtree. Nothing in it outlives one repair.

cdef struct Sample:  # a row of the window, as the grower handles it
    Values values
    int slot
    bint member  # of the tree's class


cdef struct Group:  # one class's part of the sample
    int start
    int size
    int stride  # the rows that each sampled one stands for
    int missing  # sampled rows that lack the feature in hand


cdef struct Candidate:  # one feature's best test
    double merit
    double cut  # a threshold, or how many of the ranked categories go left
    double log_subsets  # ln of the number of subsets that a nominal test was chosen from
    int feature
    bint missing_left


cdef struct Search:  # for one node's test
    vector[Values] sample  # class by class
    vector[Group] groups
    int largest  # the class with the most rows
    double least_gain  # in nats, for a test to be worth its price
    vector[double] lows  # these three are by class and feature, over the sample
    vector[double] highs
    vector[double] sums
    vector[double] cuts  # thresholds to try, or the costs of subsets
    vector[double] ratings  # by the side that missing values take, and by cut
    vector[int64_t] left  # by class and cut: sampled rows with a value that go left
    vector[int] histogram  # by category and class; all zero between uses
    vector[int] ranked  # the categories in the sample
    int named_rows  # the sampled rows that have one of them, other than the unnamed one
    vector[pair[double, int]] shares  # what they are ranked by
    vector[Candidate] candidates
    vector[int64_t] tables  # rows by candidate, side and class


cdef struct Note:  # what the grower knows of a drafted node
    double penalty
    double cost
    int depth
    int place  # of the node that it is compared with or becomes, in the tree
    bint open  # it may yet be split


cdef struct Draft:  # a subtree in the making; children come after their parents
    const Options* options
    int features
    const Kind* kinds
    int owner  # the tree's class
    int rarer  # of two classes that share the tree, or NONE
    int choices  # the features that it may test
    int classes
    vector[Node] nodes
    Pages[uint64_t] subsets
    vector[Note] notes
    vector[Sample] order  # within a node and class, oldest first
    vector[int] bounds  # by node, where each class starts in `order`, and where the last ends
    vector[Sample] spill
    vector[double] column  # one feature of the rows that are being divided
    Search search


cdef struct Parting:  # a test that a draft must begin with: a value or a code is at most the cut
    int feature  # or NONE
    double cut


cdef struct Witness:  # a row that came since a change may have begun
    Sample row
    bint inside  # the node that raised the alarm
    bint follows  # the row before it is a member
    int weight  # the rows that it stands for
    double odds  # of being a member, by the long-run counts


cdef struct Upkeep:  # what only learning needs of a tree
    # By leaf, 2 * slot + 1 for each member and 2 * slot for each other row. Rows that have left
    # the window stay listed until it is next compacted.
    vector[vector[int]] leaf_rows
    bint due  # the row in hand calls for a repair
    bint flipped  # it changed its leaf's side
    bint restored  # forgetting it brought back rows that drift had dropped


cdef cppclass Model(State):
    Query query  # the model's own, by which its answers are judged
    unordered_map[string, double] class_weights
    unordered_map[string, int] slots_by_id
    vector[vector[int]] category_rows  # in the window, by nominal feature and code
    vector[int] categories_in_use  # by feature: the named ones that have rows
    vector[Upkeep] upkeep  # by tree
    vector[int] holes  # the window's empty slots, in rising order
    int64_t sequence  # these two are the moment that events are stamped with
    int64_t unix_ms
    # The row in hand.
    vector[double] values
    vector[uint64_t] labels
    vector[Path] paths  # by tree
    vector[Prediction] predictions  # by class
    int best
    Counsel counsel
    vector[double] predicted  # the values and texts that those are for, while `is_predicted`
    vector[Text] predicted_texts
    vector[double] completed  # the same values, with the derived ones
    bint is_predicted
    vector[uint8_t] answer  # as in `Window.answers`
    # Scratch space.
    Draft draft
    Counsel rehearsal
    vector[int] subtree
    vector[Witness] witnesses
    vector[uint64_t] gathered  # slots, by word and then by membership; all zero between uses


cdef inline const int* nodes_on(const Path* path) noexcept nogil:
    return path.nodes


cdef inline int words_for(int members) noexcept nogil:
    return max(1, (members + 63) >> 6)


cdef inline uint64_t bit(int member) noexcept nogil:
    return <uint64_t>1 << (member & 63)


cdef inline bint has(const uint64_t* words, int member) noexcept nogil:
    return words[member >> 6] >> (member & 63) & 1


cdef inline int first_member(const uint64_t* words, int count) noexcept nogil:
    return next_member(words, count, -1)


cdef inline int next_member(const uint64_t* words, int count, int after) noexcept nogil:
    """NONE after the last."""
    cdef int word = (after + 1) >> 6
    cdef uint64_t remaining = words[word] & -bit(after + 1) if word < count else 0
    while not remaining and word + 1 < count:
        word += 1
        remaining = words[word]
    return 64 * word + lowest_bit(remaining) if remaining else NONE


cdef inline uint64_t mix(uint64_t state, uint64_t value) noexcept nogil:
    """Fold a value into a hash, with the finaliser of Steele, Lea and Flood's SplitMix64."""
    cdef uint64_t mixed = (state ^ value) + 0x9E3779B97F4A7C15ULL
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9ULL
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EBULL
    return mixed ^ (mixed >> 31)


cdef inline Kind new_kind(bint nominal, int role) noexcept nogil:
    cdef bint is_text = role == Role.TEXT
    return Kind(nominal, False, False, False, is_text, False, False, is_text, role, NONE, NONE)
