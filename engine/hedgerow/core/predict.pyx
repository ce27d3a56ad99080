"""Answer for an object, and later hold that answer against the label that came."""

from libc.string cimport memset
from libcpp.vector cimport vector

from hedgerow.core.layout cimport (
    BEST, CHOSEN, ESTIMATES, KNOWN, NONE, Tally, Verdict, has, lowest_bit, words_for
)
from hedgerow.core.marks cimport choose_set, mark, track_sets
from hedgerow.core.schema cimport FAULT, NEW_FEATURE, encode
from hedgerow.core.score cimport mixer_rests, score, train_mixer
from hedgerow.core.tree cimport trace


cdef void trace_all(const State* state, Values values, Path* paths) noexcept nogil:
    cdef size_t tree
    for tree in range(state.trees.size()):
        trace(&state.trees[tree], values, &paths[tree])


cdef int predict(
    const State* state, const Path* paths, const Query* query, Prediction* predictions
) noexcept nogil:
    """Fill in a prediction for each class from an object's paths; return the best class."""
    cdef int label
    for label in range(_classes_with_trees(state)):
        _read_class(state, label, paths, query, &predictions[label])
    return _conclude(state, query, predictions)


cdef inline int _classes_with_trees(const State* state) noexcept nogil:
    return min(1, <int>state.classes.size()) if state.mirrored else state.classes.size()


cdef inline void _read_class(
    const State* state, int label, const Path* paths, const Query* query, Prediction* its
) noexcept nogil:
    cdef int tree = label * state.options.trees_per_class
    mark(state, &state.trees[tree], &paths[tree], query.log_alpha, its)
    score(state, label, paths, its)
    its.flags = KNOWN


cdef int _conclude(const State* state, const Query* query, Prediction* predictions) noexcept nogil:
    if state.classes.empty():
        return NONE
    if state.mirrored and state.classes.size() == 2:
        _mirror(&predictions[0], &predictions[1])
    cdef int best = _rank(state, predictions)
    choose_set(state, query, predictions)
    return best


cdef inline void _mirror(const Prediction* first, Prediction* second) noexcept nogil:
    cdef int estimate
    second[0] = first[0]
    second.score = 1 - first.score
    for estimate in range(ESTIMATES):
        second.estimates[estimate] = -first.estimates[estimate]
    if first.verdict <= Verdict.NO:
        second.verdict = Verdict.NO if first.verdict == Verdict.YES else Verdict.YES


cdef inline int _rank(const State* state, Prediction* predictions) noexcept nogil:
    """Apply the class weights, make exclusive classes' scores sum to 1, and flag the best."""
    cdef int label, best = 0, classes = state.classes.size()
    cdef double weighted, total = 0
    cdef Prediction* its
    for label in range(classes):
        its = &predictions[label]
        weighted = max(<double>its.score, 1e-12) * state.classes[label].weight
        its.score = weighted / (weighted + 1 - its.score) if state.options.multilabel else weighted
        total += its.score
        if its.score > predictions[best].score:
            best = label
    for label in range(0 if state.options.multilabel else classes):
        predictions[label].score = predictions[label].score * (1 / total)
    predictions[best].flags |= BEST
    return best


cdef int predict_rows(
    const State* state,
    Rows rows,
    const Query* query,
    Prediction* predictions,
    int* best,
    unsigned char* novel,
) except -1 nogil:
    """`predict` for each row. A row at fault gets no best class, and only unknown marks.

    `novel` says which rows have a value outside all that the model has seen.
    """
    cdef size_t features = state.ranges.size(), classes = state.classes.size()
    cdef vector[double] values = vector[double](features)
    cdef vector[Path] paths = vector[Path](state.trees.size())
    cdef int row, found
    cdef size_t label
    cdef Prediction* its
    for row in range(rows.count):
        its = predictions + row * classes
        found = encode(&state.schema, rows, row, values.data())
        if found & FAULT:
            memset(its, 0, classes * sizeof(Prediction))
            for label in range(classes):
                its[label].verdict = Verdict.TOO_FEW_EXAMPLES
            best[row], novel[row] = NONE, False
            continue
        novel[row] = found & NEW_FEATURE or _is_outside(state, values.data())
        trace_all(state, values.data(), paths.data())
        best[row] = predict(state, paths.data(), query, its)
    return 0


cdef inline bint _is_outside(const State* state, Values values) noexcept nogil:
    cdef bint outside = False
    cdef size_t feature
    for feature in range(state.ranges.size()):
        outside |= values[feature] < state.ranges[feature].low
        outside |= values[feature] > state.ranges[feature].high
    return outside


cdef void judge(Model* model, const Prediction* served, const uint64_t* labels) noexcept nogil:
    """Count how good the answer was, and let the mixer and the conformal thresholds learn."""
    cdef Tally* totals = &model.totals
    cdef bint member, chosen, yes, any_yes = False, all_held = True
    cdef bint resting = mixer_rests(&model.counters, _first_class(labels, model.classes.size()))
    cdef const Prediction* its
    cdef int label
    for label in range(<int>model.classes.size()):
        its, member = &served[label], has(labels, label)
        chosen, yes = its.flags & CHOSEN != 0, its.verdict == Verdict.YES
        all_held &= chosen or not member
        if not its.flags & KNOWN:
            continue
        any_yes |= yes
        totals.marks += 1
        totals.yes_marks += yes
        totals.yes_right += yes and member
        totals.unknown_marks += its.verdict > Verdict.NO
        totals.set_classes += chosen
        if its.flags & BEST:
            totals.right += member
            model.classes[label].best += 1
            model.classes[label].best_right += member
        if (label == 0 or not model.mirrored) and not resting:
            train_mixer(&model.counters, its, member)
    totals.with_yes += any_yes
    totals.set_hits += all_held
    totals.conformal_hits += track_sets(model, served, labels) >> model.query.level & 1


cdef inline int _first_class(const uint64_t* labels, int classes) noexcept nogil:
    cdef int word
    for word in range(words_for(classes)):
        if labels[word]:
            return 64 * word + lowest_bit(labels[word])
    return NONE
