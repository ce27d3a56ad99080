# A class's tree, and the scratch space in which a part of it is grown again.

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from hedgerow.core.constants cimport DEPTH_MAX
from hedgerow.core.inputs.structs cimport Kind, Values
from hedgerow.core.model.options cimport Options
from hedgerow.core.support.pages cimport Pages


cdef enum:
    PATH_NODES = DEPTH_MAX + 1
    COUNTED = -2  # in `Tree.dropped`


cdef enum Occasion:  # what calls for a repair
    ARRIVAL, CORRECTION, DEPARTURE


cdef struct Node:
    # A value goes left if it is in the node's subset (nominal) or at most the threshold. An
    # infinite threshold, with missing values going right, asks "is present" of any feature.
    double threshold
    int feature
    int left  # It is NONE at a leaf. The right child is the next node.
    uint8_t nominal
    uint8_t missing_left
    float log_choices  # ln of the number of tests that could have been chosen
    int rows
    int members  # the rows that have the tree's class
    float recent_rows  # These four counts fade as rows pass: "recent" slowly, and "latest" fast.
    float latest_rows
    float recent_members
    float latest_members
    float cusum  # the evidence, in nats, that errors have risen
    float cusum_relief  # the negative amount that a correctly placed row adds to it
    int64_t seen  # rows that have passed since the node was built
    int64_t errors  # those of them that their leaf got wrong
    int contradictions  # the errors since the last search for a better test
    int searched_rows  # rows at that search
    int64_t change_began  # the serial at which the CUSUM last left 0
    int64_t recheck  # the value of `seen` before which an alarm is not verified again
    int64_t born  # Rows from this serial on are fresh: they did not shape the node.
    int fresh_rows
    int fresh_members
    int patience  # contradictions that a leaf waits for before it tries to grow


cdef struct Tree:
    vector[Node] nodes  # The root is the first.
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


cdef struct TreeIndex:  # what only learning needs of a tree
    # By leaf, 2 * slot + 1 for each member and 2 * slot for each other row. Rows that have left
    # the window stay listed until it is next compacted.
    vector[vector[int]] leaf_rows
    bint due  # The row in hand calls for a repair.
    bint flipped  # That row changed its leaf's majority.
    bint restored  # Forgetting that row brought back rows that drift had dropped.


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
    double least_gain  # what a test must gain, in nats
    vector[double] lows  # These three are by class and feature, over the sample.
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


cdef struct DraftNote:  # what the grower knows of a drafted node
    double penalty
    double cost
    int depth
    int place  # the tree's node that it is compared with, or becomes
    bint open  # It may yet be split.


cdef struct Draft:  # a subtree that is being grown, with children after their parents
    const Options* options
    int features
    const Kind* kinds
    int owner  # the tree's class
    int rarer  # the rarer of two classes that share the tree, or NONE
    int choices  # the number of features that it may test
    int classes
    vector[Node] nodes
    Pages[uint64_t] subsets
    vector[DraftNote] notes
    vector[Sample] order  # within a node and class, oldest first
    vector[int] bounds  # by node, where each class starts in `order`, and where the last ends
    vector[Sample] spill
    vector[double] column  # one feature of the rows that are being divided
    Search search


cdef struct SortKey:  # a test that a draft must begin with: a value or a code is at most the cut
    int feature  # or NONE
    double cut


cdef struct NewRow:  # a row that came since a change may have begun
    Sample row
    bint inside  # It is in the node that raised the alarm.
    bint follows  # The row before it is a member.
    int weight  # the rows that it stands for
    double odds  # of being a member, by the long-run counts


cdef struct RepairScratch:
    Path path  # of the row that called for the repair
    Draft draft
    vector[int] subtree  # the nodes that the draft would replace
    vector[NewRow] new_rows
    vector[uint64_t] gathered  # slots, by word and then by membership; all zero between uses


cdef inline const int* nodes_on(const Path* path) noexcept nogil:
    return path.nodes
