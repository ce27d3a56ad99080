"""The sets of classes that are made from marks or from scores.

A conformal set holds the classes whose score passes a threshold that is tracked online. A miss
lowers the threshold's logarithm by step·(1 − α) and a hit raises it by step·α. The logarithm stays
bounded, so in the long run at most α of the sets miss, however the stream drifts.
"""

from libc.math cimport INFINITY, fabs

from hedgerow.core.answers.marks cimport log_tail, tie
from hedgerow.core.answers.structs cimport BEST, CHOSEN, FOR
from hedgerow.core.constants cimport LEVELS, Strategy, Verdict
from hedgerow.core.support.bits cimport NONE, first_member, next_member
from hedgerow.core.support.elementary cimport exp, ln
from hedgerow.core.trees.structs cimport Node

from hedgerow.settings import CONFORMAL_ALPHAS

cdef const double LOWEST_THRESHOLD = 1e-300

CONFORMAL_STEP = 0.1
CLASS_STEP = 0.3  # a class's own threshold sees few rows, so it must move faster
cdef double[LEVELS] ALPHAS = CONFORMAL_ALPHAS
cdef double[LEVELS] LOG_ALPHAS = [ln(alpha) for alpha in CONFORMAL_ALPHAS]
cdef double[LEVELS][2] FACTORS = _factors(CONFORMAL_STEP)
cdef double[LEVELS][2] CLASS_FACTORS = _factors(CLASS_STEP)


cdef list _factors(double step):
    """By level, what a miss and a hit multiply a threshold by."""
    return [(exp(step * (alpha - 1)), exp(step * alpha)) for alpha in CONFORMAL_ALPHAS]


cdef Query read_query(double alpha, int strategy) except *:
    cdef int level, nearest = 0
    for level in range(LEVELS):
        if fabs(ALPHAS[level] - alpha) < fabs(ALPHAS[nearest] - alpha):
            nearest = level
    return Query(alpha, ln(alpha), strategy, nearest)


cdef int yes_levels(const Prediction* its) noexcept nogil:
    """A bit for each level at which a class would have been a yes."""
    cdef int level, levels = 0
    if its.flags & FOR:
        for level in range(LEVELS):
            levels |= (its.log_p <= LOG_ALPHAS[level]) << level
    return levels


cdef void init_thresholds(double* thresholds) noexcept nogil:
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
    for label in range(classes if query.strategy == Strategy.C else 0):
        if predictions[label].verdict == Verdict.YES:
            least = min(least, predictions[label].log_p)
    for label in range(classes):
        its = &predictions[label]
        _note_sets(state, label, its)
        chosen = its.verdict == Verdict.YES
        if query.strategy == Strategy.A:
            chosen = its.verdict != Verdict.NO
        elif query.strategy == Strategy.C:
            chosen &= its.log_p <= least * (1 - tie())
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
        if _tail_key(state, label, predictions[label].leaf) <= least + tie() * fabs(least):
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
