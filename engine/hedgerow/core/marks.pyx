"""Marks, and the sets of classes that are made from marks or from scores.

A mark is the exact binomial test of Karalič and Pirnat, in logarithms against underflow.

A conformal set holds the classes whose score passes a threshold that is tracked online. A miss
lowers the threshold's logarithm by step·(1 − α) and a hit raises it by step·α. The logarithm stays
bounded, so in the long run at most α of the sets miss, however the stream drifts.
"""

from libc.math cimport INFINITY, M_LN2, fabs

from hedgerow.core.drift cimport is_suspect
from hedgerow.core.elementary cimport exp, ln, log1p, log_choose
from hedgerow.core.layout cimport (
    BEST, CHOSEN, LEVELS, NONE, Strategy, Verdict, first_member, next_member, nodes_on
)

from hedgerow.settings import CONFORMAL_ALPHAS

cdef const double TIE = 1e-11  # two logs this close, for their size, are one rounded two ways
cdef const double LOWEST_THRESHOLD = 1e-300

CONFORMAL_STEP = 0.1
CLASS_STEP = 0.3  # a class's own threshold sees few rows, so it must move faster
cdef double[LEVELS] ALPHAS = CONFORMAL_ALPHAS
cdef double[LEVELS][2] FACTORS = _factors(CONFORMAL_STEP)
cdef double[LEVELS][2] CLASS_FACTORS = _factors(CLASS_STEP)


cdef list _factors(double step):
    """By level, what a miss and a hit multiply a threshold by."""
    return [(exp(step * (alpha - 1)), exp(step * alpha)) for alpha in CONFORMAL_ALPHAS]


cpdef double log_tail(int k, int n) noexcept nogil:
    """ln T(k): the chance of at least k heads in n fair tosses."""
    if k <= 0 or k == n:
        return -M_LN2 * max(0, k)
    cdef bint upper = 2 * k > n
    cdef int heads, first = k if upper else n - k + 1  # the small tail is the one that converges
    cdef double total = 1, term = 1
    for heads in range(first, n):
        term *= <double>(n - heads) / (heads + 1)
        total += term
        if term < 1e-15:
            break
    cdef double log_small = log_choose(n, first) + (ln(total) - M_LN2 * n)
    return log_small if upper else log1p(-exp(log_small))


cdef double log_p_value(const Node* leaf, double log_paths, bint honest) noexcept nogil:
    """The evidence for the leaf's majority side.

    The rows that shaped a leaf make it look purer than it is. Honest evidence takes the better of
    two valid tests and pays a factor of 2 for the choice: one on fresh rows alone, and one on all
    rows that pays for every path which could have been chosen.
    """
    cdef bint positive = 2 * leaf.members > leaf.rows
    cdef double on_all = log_tail(leaf.members if positive else leaf.rows - leaf.members, leaf.rows)
    if not honest:
        return on_all
    cdef double best = min(on_all + log_paths, -M_LN2)
    cdef int agreeing = leaf.fresh_members if positive else leaf.fresh_rows - leaf.fresh_members
    # Unless even unanimous fresh rows would not do better.
    if -M_LN2 * leaf.fresh_rows < best and 2 * agreeing > leaf.fresh_rows:
        best = min(best, log_tail(agreeing, leaf.fresh_rows))
    return best + M_LN2


cdef void mark(
    const State* state, const Tree* tree, const Path* path, double log_alpha, Prediction* its
) noexcept nogil:
    """Fill in the leaf, the p-value and the verdict."""
    cdef bint honest = state.options.honest
    cdef double log_paths = 0
    cdef int index
    for index in nodes_on(path)[:path.depth]:
        log_paths += tree.nodes[index].log_choices
    its.leaf = path.nodes[path.depth]
    cdef const Node* leaf = &tree.nodes[its.leaf]
    its.log_p = log_p_value(leaf, log_paths, honest)
    if honest and is_suspect(tree, path):
        its.verdict = Verdict.DRIFT_SUSPECTED
    elif its.log_p < log_alpha * (1 + TIE) and 2 * leaf.members != leaf.rows:
        its.verdict = Verdict.YES if 2 * leaf.members > leaf.rows else Verdict.NO
    elif 0 < leaf.members < leaf.rows and _if_unanimous(leaf, log_paths, honest) < log_alpha:
        its.verdict = Verdict.MIXED_EVIDENCE
    else:
        its.verdict = Verdict.TOO_FEW_EXAMPLES


cdef inline double _if_unanimous(const Node* leaf, double log_paths, bint honest) noexcept nogil:
    if not honest:
        return -M_LN2 * leaf.rows
    return M_LN2 + min(-M_LN2 * leaf.rows + log_paths, -M_LN2 * leaf.fresh_rows)


cdef Query read_query(double alpha, int strategy) except *:
    cdef int level, nearest = 0
    for level in range(LEVELS):
        if fabs(ALPHAS[level] - alpha) < fabs(ALPHAS[nearest] - alpha):
            nearest = level
    return Query(ln(alpha), strategy, nearest)


cdef void start_thresholds(double* thresholds) noexcept nogil:
    cdef int level
    for level in range(LEVELS):
        thresholds[level] = ALPHAS[level]


cdef void choose_set(
    const State* state, const Query* query, Prediction* predictions
) noexcept nogil:
    """Flag the classes in the answer's set. The concept tree answers elsewhere; here ADT is B."""
    cdef int label, count = 0, classes = state.classes.size()
    cdef double least = 0
    cdef Prediction* its
    cdef bint chosen
    for label in range(classes if query.strategy == Strategy.STRATEGY_C else 0):
        if predictions[label].verdict == Verdict.YES:
            least = min(least, predictions[label].log_p)
    for label in range(classes):
        its = &predictions[label]
        _note_sets(state, label, its)
        chosen = its.verdict == Verdict.YES
        if query.strategy == Strategy.STRATEGY_A:
            chosen = its.verdict != Verdict.NO
        elif query.strategy == Strategy.STRATEGY_C:
            chosen &= its.log_p <= least * (1 - TIE)
        elif query.strategy == Strategy.CONFORMAL:
            chosen = its.level_sets >> query.level & 1
        elif query.strategy == Strategy.CONFORMAL_PER_CLASS:
            chosen = its.class_sets >> query.level & 1
        elif state.options.multilabel:  # each class is a question of its own, with its own guess
            chosen |= its.score > 0.5 and (
                its.verdict != Verdict.NO or state.classes[label].weight > 1
            )
        its.flags |= CHOSEN * chosen
        count += chosen
    if count or state.options.multilabel:
        return
    if not state.options.honest:
        _choose_least_tail(state, predictions)
        return
    for label in range(classes):
        predictions[label].flags |= CHOSEN * (predictions[label].flags & BEST != 0)


cdef inline void _note_sets(const State* state, int label, Prediction* its) noexcept nogil:
    """Note every level's set, so that whichever was served can be judged when the label comes."""
    cdef const double* own = &state.classes[label].thresholds[0]
    cdef int level, level_sets = 0, class_sets = 0
    for level in range(LEVELS):
        level_sets |= (its.score >= state.counters.thresholds[level]) << level
        class_sets |= (its.score >= own[level]) << level
    if its.flags & BEST and not state.options.multilabel:  # so that no set is empty
        level_sets = class_sets = (1 << LEVELS) - 1
    its.level_sets, its.class_sets = level_sets, class_sets


cdef void _choose_least_tail(const State* state, Prediction* predictions) noexcept nogil:
    """The paper's "most probable class": the least T(k), keeping ties."""
    cdef double least = INFINITY
    cdef int label, classes = state.classes.size()
    for label in range(classes):
        least = min(least, _tail_key(state, label, predictions[label].leaf))
    for label in range(classes):
        if _tail_key(state, label, predictions[label].leaf) <= least + TIE * fabs(least):
            predictions[label].flags |= CHOSEN


cdef double _tail_key(const State* state, int label, int index) noexcept nogil:
    """A key that orders T(k). Above ½ it ranks by 1 − T(k), since T(k) itself would round to 1."""
    cdef int tree = 0 if state.mirrored else label * state.options.trees_per_class
    cdef const Node* leaf = &state.trees[tree].nodes[index]
    cdef int members = leaf.rows - leaf.members if state.mirrored and label else leaf.members
    if 2 * members > leaf.rows:
        return log_tail(members, leaf.rows)
    return -log_tail(leaf.rows - members + 1, leaf.rows) if members else INFINITY


cdef void track_sets(State* state, const Prediction* served, const uint64_t* labels) noexcept nogil:
    """Move the thresholds by whether the conformal sets that were served held a row's classes."""
    cdef int words = state.window.labels.width(), label = first_member(labels, words)
    cdef int hits = (1 << LEVELS) - 1
    while label != NONE:
        hits &= served[label].level_sets
        _move(state.classes[label].thresholds, served[label].class_sets, CLASS_FACTORS)
        label = next_member(labels, words, label)
    _move(state.counters.thresholds, hits, FACTORS)


cdef inline void _move(double* thresholds, int hits, double[2]* factors) noexcept nogil:
    cdef double moved
    cdef int level
    for level in range(LEVELS):
        moved = thresholds[level] * factors[level][hits >> level & 1]
        moved = moved if moved > LOWEST_THRESHOLD else LOWEST_THRESHOLD
        thresholds[level] = moved if moved < 1 else 1
