"""The trees' voice in the score.

Each tree estimates a class's share three times: on all of a node's rows, and on counts that fade
slowly and fast. A small logistic mixer learns how far to trust each. It learns from the answers
that were served, so when labels come late it finds out by itself that quick estimates are stale.
Unless neighbouring labels are alike, as `runs` decides, the first estimate alone is the score.
"""

from hedgerow.core.answers.structs cimport ESTIMATES
from hedgerow.core.model.runs cimport labels_are_autocorrelated
from hedgerow.core.support.bits cimport has
from hedgerow.core.support.elementary cimport exp
from hedgerow.core.support.simd cimport Quad, quad, quad_ln
from hedgerow.core.trees.structs cimport nodes_on

cdef const double RECENT_DECAY = 0.9
cdef const double LATEST_DECAY = 0.5
cdef const int REPLAYED_ROWS = 32  # Older rows have faded to about 3%.
cdef const float PARENT_ROWS = 3.0  # In a node's estimate, its parent's counts as so many rows.
cdef const float FLOOR = 1e-4  # This keeps log-odds finite.
cdef const double RATE = 0.02
cdef double[3] WEIGHTS_START = [0.6, 0.4, 0.0]


cdef void note_recent(Tree* tree, const Path* path, bint member) noexcept nogil:
    cdef Quad decays = quad(RECENT_DECAY, LATEST_DECAY, RECENT_DECAY, LATEST_DECAY)
    # Adding 1 more and removing it rounds a vanishing count to 0, before it is a slow subnormal.
    cdef Quad counts, added = quad(2, 2, member + 1, member + 1)
    cdef Node* node
    cdef int index
    for index in nodes_on(path)[:path.depth + 1]:
        node = &tree.nodes[index]
        counts = quad(node.recent_rows, node.latest_rows, node.recent_members, node.latest_members)
        counts = counts * decays + added - <float>1
        node.recent_rows, node.latest_rows = counts[0], counts[1]
        node.recent_members, node.latest_members = counts[2], counts[3]


cdef void replay_recent(Node* node, const Sample* others, const Sample* members) noexcept nogil:
    """Set a new node's fading counts from the rows of its two classes, each oldest first."""
    cdef int newest, other = node.rows - node.members - 1, member = node.members - 1
    cdef double recent_weight = 1, latest_weight = 1, recent = 0, latest = 0
    cdef bint is_member
    for _ in range(min(REPLAYED_ROWS, node.rows)):
        newest = others[other].slot if other >= 0 else -1
        is_member = (members[member].slot if member >= 0 else -1) > newest
        member -= is_member
        other -= 1 - is_member
        recent += recent_weight * is_member
        latest += latest_weight * is_member
        recent_weight *= RECENT_DECAY
        latest_weight *= LATEST_DECAY
    node.recent_members, node.recent_rows = recent, (1 - recent_weight) / (1 - RECENT_DECAY)
    node.latest_members, node.latest_rows = latest, (1 - latest_weight) / (1 - LATEST_DECAY)


cdef void level_recent(Node* node) noexcept nogil:
    """Set the fading shares to the window's share, which leaves no trace of any one row."""
    cdef double share = <double>node.members / max(1, node.rows)
    node.recent_members, node.latest_members = share * node.recent_rows, share * node.latest_rows


cdef void fill_recent(Node* node) noexcept nogil:
    """Set the fading counts of a node that has no members, without going through its rows."""
    node.recent_rows = min(node.rows, 1 / (1 - RECENT_DECAY))
    node.latest_rows = min(node.rows, 1 / (1 - LATEST_DECAY))


cdef double smoothed_share(const Node* node, double parent) noexcept nogil:
    """A node's long-run estimate of its class's share, given its parent's."""
    return (node.members + PARENT_ROWS * parent) / (node.rows + PARENT_ROWS)


cdef void init_estimate_weights(Counters* counters) noexcept nogil:
    counters.estimate_weights = WEIGHTS_START


cdef void score(const State* state, int label, const Path* paths, Prediction* its) noexcept nogil:
    """Fill in the estimates, as means over the class's trees, and their mix."""
    cdef int tree, index, estimate, trees = state.options.trees_per_class
    cdef Quad shares, rows, members, ones = quad(1, 1, 1, 1), total = quad(0, 0, 0, 0)
    cdef const Node* node
    for tree in range(label * trees, (label + 1) * trees):
        shares = ones * <float>0.5
        for index in nodes_on(&paths[tree])[:paths[tree].depth + 1]:
            node = &state.trees[tree].nodes[index]
            rows = quad(node.rows, node.recent_rows, node.latest_rows, 0)
            members = quad(node.members, node.recent_members, node.latest_members, 0)
            shares = (members + shares * PARENT_ROWS) * (ones / (rows + PARENT_ROWS))
        total = total + shares
    cdef Quad rest = ones * <float>trees - total
    cdef Quad log_odds = quad_ln(total + FLOOR * trees) - quad_ln(rest + FLOOR * trees)
    for estimate in range(ESTIMATES):
        its.estimates[estimate] = log_odds[estimate]
    if labels_are_autocorrelated(&state.counters):
        its.score = _mixed(&state.counters, its)
    else:
        its.score = (total[0] + FLOOR * trees) / (trees + 2 * FLOOR * trees)


cdef inline double _mixed(const Counters* counters, const Prediction* prediction) noexcept nogil:
    cdef double total = 0
    cdef int estimate
    for estimate in range(ESTIMATES):
        total += counters.estimate_weights[estimate] * prediction.estimates[estimate]
    return 1 / (1 + exp(-min(30.0, max(-30.0, total))))


cdef void train_estimate_weights(
    Counters* counters, const Prediction* served, int classes, const uint64_t* labels
) noexcept nogil:
    """One step of gradient descent on the log-loss of the first `classes` predictions."""
    cdef double[ESTIMATES] steps = [0, 0, 0]
    cdef double error
    cdef int label, estimate
    for label in range(classes):
        error = has(labels, label) - _mixed(counters, &served[label])
        for estimate in range(ESTIMATES):  # They are all 0 for a class that was not known.
            steps[estimate] += error * served[label].estimates[estimate]
    for estimate in range(ESTIMATES):
        steps[estimate] = counters.estimate_weights[estimate] + RATE * steps[estimate]
        counters.estimate_weights[estimate] = max(0.0, steps[estimate])
