"""Answer for one object, or for a batch."""

from libc.math cimport INFINITY
from libc.string cimport memcmp, memcpy, memset
from libcpp.vector cimport vector

from hedgerow.core.answers.grounds cimport (
    DONORS_MAX, fill_gaps, find_donors, group_of, is_strange_text
)
from hedgerow.core.answers.marks cimport mark
from hedgerow.core.answers.record cimport band_of, mark_by_record
from hedgerow.core.answers.sets cimport choose_set
from hedgerow.core.answers.structs cimport BEST, ESTIMATES, FOR, KNOWN, SORTED, TOP, ObjectGroup
from hedgerow.core.constants cimport Verdict
from hedgerow.core.features.derivation cimport derive, recall_derived
from hedgerow.core.inputs.schema cimport FAULT, MISFIT, NEW_FEATURE, encode
from hedgerow.core.inputs.structs cimport Range, Values
from hedgerow.core.inputs.texts cimport read_texts, same_texts
from hedgerow.core.model.row cimport Scratch
from hedgerow.core.model.runs cimport is_sorted
from hedgerow.core.model.state cimport LastAnswer
from hedgerow.core.support.bits cimport NONE
from hedgerow.core.trees.drift cimport is_suspect
from hedgerow.core.trees.estimates cimport score
from hedgerow.core.trees.structs cimport Node, Path, Tree
from hedgerow.core.trees.tree cimport child, trace
from hedgerow.core.voices.adviser cimport ask_advisers
from hedgerow.core.voices.mixer cimport mix_voices


cdef enum:
    BLOCK_ROWS = 64
    FEW_ROWS = 16
    TWINS = 1 << 12


cdef struct Block:  # of a batch's rows, which are answered together
    vector[Row] rows
    vector[Path] paths  # these two are lent to each row in turn
    vector[Scratch] scratch
    # With one tree a class, what the trees say depends only on the leaves, so rows can share it.
    vector[int] leaves  # by tree and row
    vector[vector[Prediction]] by_leaf  # by tree and node, once a row has reached it
    vector[int] twins  # by a hash of leaves, the latest row of the batch that reached them


cdef int trace_all(const State* state, Row* row) except -1 nogil:
    cdef size_t tree
    row.paths.resize(state.trees.size())
    for tree in range(state.trees.size()):
        trace(&state.trees[tree], row.values.data(), &row.paths[tree])
    return 0


cdef int complete(const State* state, Row* row) except -1 nogil:
    """Add to a row's own values and texts all that the trees need."""
    row.lacks_text, row.unseen_share = False, 0
    row.text_chances.clear()
    derive(state, row, False)
    if not state.advisers.empty():
        ask_advisers(state, row, False)
    derive(state, row, True)
    row.group = group_of(state, row)
    return 0


cdef int take_in_hand(const State* state, Rows rows, int index, Row* row) except -1 nogil:
    """Read and complete one row of a batch, and return what `encode` found."""
    row.values.resize(state.schema.kinds.size())
    cdef int found = encode(&state.schema, rows, index, row.values.data())
    read_texts(state, rows, index, found, row.values.data(), &row.texts)
    if state.schema.has_texts:
        recall_derived(state, rows, index, row)
    complete(state, row)
    return found


cdef int predict_in_hand(Model* model, Rows rows, int index, int found) except -2 nogil:
    """Answer for the row in which `encode` has just found this, and return its best class."""
    cdef Row* row = &model.row
    cdef LastAnswer* last = &model.last
    cdef size_t size = row.values.size() * sizeof(double)
    read_texts(model, rows, index, found, row.values.data(), &row.texts)
    if model.schema.has_texts:
        recall_derived(model, rows, index, row)
    if last.valid and (not size or not memcmp(row.values.data(), last.values.data(), size)):
        if same_texts(&row.texts, &last.texts):
            if not model.schema.derived.empty():
                row.values = last.completed
            return row.best
    last.values, last.texts = row.values, row.texts
    complete(model, row)
    if not model.schema.derived.empty():
        last.completed = row.values
    trace_all(model, row)
    _read_classes(model, row.paths.data(), &model.query, row.predictions.data())
    row.best = _conclude(model, &model.query, row, row.predictions.data())
    last.valid = True
    return row.best


cdef inline void _read_classes(
    const State* state, const Path* paths, const Query* query, Prediction* predictions
) noexcept nogil:
    cdef int label
    for label in range(<int>state.trees.size() // state.options.trees_per_class):
        _read_class(state, label, paths, query, &predictions[label])


cdef inline void _read_class(
    const State* state, int label, const Path* paths, const Query* query, Prediction* its
) noexcept nogil:
    cdef int tree = label * state.options.trees_per_class
    memset(its, 0, sizeof(Prediction))
    its.leaf, its.flags = paths[tree].nodes[paths[tree].depth], KNOWN
    its.numbering = state.counters.numbering
    if not state.options.served:
        mark(state, &state.trees[tree], &paths[tree], query.log_alpha, its)
    elif is_suspect(&state.trees[tree], &paths[tree]):
        its.verdict = Verdict.DRIFT_SUSPECTED
    else:
        its.verdict = Verdict.TOO_FEW_EXAMPLES
    score(state, label, paths, its)


cdef int _conclude(
    const State* state, const Query* query, Row* row, Prediction* predictions
) except -2 nogil:
    """Turn what the trees say into an answer, and return its best class."""
    if state.classes.empty():
        return NONE
    cdef int best = _score_and_mark(state, query, row, predictions)
    if state.options.served and row.group >= ObjectGroup.PARTIAL:
        _require_grounds(state, query, row, predictions)
    choose_set(state, query, predictions)
    return best


cdef int _score_and_mark(
    const State* state, const Query* query, Row* row, Prediction* predictions
) except -2 nogil:
    if state.mirrored and state.classes.size() == 2:
        _mirror(&predictions[0], &predictions[1])
    if not state.advisers.empty():
        mix_voices(state, row, predictions)
    _note_bands(state, row, predictions)
    cdef int label, best = _rank(state, predictions)
    for label in range(<int>state.classes.size()):
        if state.options.served:
            mark_by_record(state, query, label, &predictions[label])
        else:
            _settle_rules_mark(state, row, label, &predictions[label])
    return best


cdef inline void _mirror(const Prediction* first, Prediction* second) noexcept nogil:
    cdef int estimate
    second[0] = first[0]
    second.score = 1 - first.score
    for estimate in range(ESTIMATES):
        second.estimates[estimate] = -first.estimates[estimate]
    if first.verdict <= Verdict.NO:
        second.verdict = Verdict.NO if first.verdict == Verdict.YES else Verdict.YES


cdef inline void _note_bands(
    const State* state, const Row* row, Prediction* predictions
) noexcept nogil:
    """The record goes by the scores before class weights, so that it outlasts a change of them."""
    cdef int label, top = 0, classes = state.classes.size()
    cdef double total = 0
    cdef Prediction* its
    for label in range(classes):
        total += max(<double>predictions[label].score, 1e-12)
        top = label if predictions[label].score > predictions[top].score else top
    for label in range(classes):
        its = &predictions[label]
        its.band = band_of(its.score if state.options.multilabel else its.score / total)
        its.group = row.group
        its.flags |= TOP * (its.score > 0.5 if state.options.multilabel else label == top)
        its.flags |= SORTED * is_sorted(&state.counters)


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
    if not state.options.multilabel:
        for label in range(classes):
            predictions[label].score = predictions[label].score * (1 / total)
    predictions[best].flags |= BEST
    return best


cdef inline void _settle_rules_mark(
    const State* state, const Row* row, int label, Prediction* its
) noexcept nogil:
    """Withdraw a leaf's mark where the object lacks its text or, if honest, the score disagrees."""
    cdef int tree = 0 if state.mirrored else label * state.options.trees_per_class
    cdef const Node* leaf = &state.trees[tree].nodes[its.leaf]
    cdef int lead = (2 * leaf.members - leaf.rows) * (-1 if state.mirrored and label else 1)
    if row.lacks_text:
        its.verdict, its.log_p = Verdict.MISSING_VALUE, 0
    elif state.options.honest and (its.score < 0.5 if lead > 0 else its.flags & BEST != 0):
        its.verdict = Verdict.MIXED_EVIDENCE if its.verdict <= Verdict.NO else its.verdict
    elif lead > 0 and its.verdict != Verdict.DRIFT_SUSPECTED:
        its.flags |= FOR


cdef int _require_grounds(
    const State* state, const Query* query, const Row* row, Prediction* predictions
) except -1 nogil:
    """Leave a partial or strange object only the marks that hold however its gaps are filled."""
    cdef size_t label, classes = state.classes.size()
    cdef vector[Prediction] others = vector[Prediction](classes)
    cdef vector[double] log_ps = vector[double](classes, -INFINITY)
    cdef int donors[DONORS_MAX]
    cdef int donor, count = 0 if is_strange_text(state, row) else find_donors(state, donors)
    cdef Prediction* its
    cdef Row filled
    for donor in donors[:count]:
        fill_gaps(state, row, donor, &filled)
        complete(state, &filled)
        trace_all(state, &filled)
        _read_classes(state, filled.paths.data(), query, others.data())
        _score_and_mark(state, query, &filled, others.data())
        for label in range(classes):
            if (others[label].flags ^ predictions[label].flags) & TOP:
                others[label].log_p = 0
            log_ps[label] = max(log_ps[label], others[label].log_p)
    for label in range(classes):
        its = &predictions[label]
        if its.verdict == Verdict.DRIFT_SUSPECTED:
            continue
        if its.flags & FOR or not its.flags & (TOP | BEST):  # It could have a mark.
            its.log_p = log_ps[label] if count else 0
        if its.log_p <= query.log_alpha:
            its.verdict = Verdict.YES if its.flags & FOR else Verdict.NO
        elif row.group == ObjectGroup.PARTIAL:
            its.verdict = Verdict.MISSING_VALUE
        else:
            its.verdict = Verdict.UNFAMILIAR
    return 0


cdef int predict_rows(
    const State* state,
    Rows rows,
    const Query* query,
    Prediction* predictions,
    int* best,
    unsigned char* novel,
) except -1 nogil:
    """Fill in predictions by row and class, and each row's best class.

    `novel` says which rows have a value outside all that the model has seen. A row at fault gets no
    best class, and only unknown marks.
    """
    cdef size_t label, classes = state.classes.size()
    cdef int index, count, found, start = 0
    cdef Row* row
    cdef Block block
    _init_block(state, rows.count, &block)
    while start < rows.count:
        count = min(BLOCK_ROWS, rows.count - start)
        for index in range(start, start + count):
            row = &block.rows[index - start]
            row.scratch.swap(block.scratch)
            found = take_in_hand(state, rows, index, row)
            row.scratch.swap(block.scratch)
            best[index] = NONE if found & FAULT else 0
            novel[index] = not found & FAULT and (
                found & (NEW_FEATURE | MISFIT)
                or state.options.served and row.group >= ObjectGroup.PARTIAL
                or _is_outside(state, row.values.data())
            )
        _find_leaves(state, &block, count)
        for index in range(start, start + count):
            if best[index] != NONE:
                best[index] = _predict_in_block(state, query, &block, index, predictions, best)
                continue
            memset(predictions + index * classes, 0, classes * sizeof(Prediction))
            for label in range(classes):
                predictions[index * classes + label].verdict = Verdict.TOO_FEW_EXAMPLES
        start += count
    return 0


cdef int _init_block(const State* state, int rows, Block* block) except -1 nogil:
    cdef size_t tree, trees = state.trees.size()
    block.rows.resize(min(BLOCK_ROWS, rows))
    block.paths.resize(trees)
    if rows > FEW_ROWS and state.options.trees_per_class == 1 and trees:
        block.leaves.resize(BLOCK_ROWS * trees)
        block.twins.assign(TWINS, NONE)
        block.by_leaf.resize(trees)
        for tree in range(trees):
            block.by_leaf[tree].resize(state.trees[tree].nodes.size())
    return 0


cdef void _find_leaves(const State* state, Block* block, int count) noexcept nogil:
    """Find each row's leaves. Rows go down a level at a time, so that memory loads overlap."""
    cdef int tree, place, row, moving, still, trees = block.by_leaf.size()
    cdef int on_the_way[BLOCK_ROWS]
    cdef const Tree* its
    cdef int* leaves
    for tree in range(trees):
        its = &state.trees[tree]
        leaves = &block.leaves[tree * BLOCK_ROWS]
        for row in range(count):
            on_the_way[row], leaves[row] = row, 0
        moving = count if its.nodes[0].left != NONE else 0
        while moving:
            still = 0
            for place in range(moving):
                row = on_the_way[place]
                leaves[row] = child(its, leaves[row], block.rows[row].values.data())
                on_the_way[still] = row
                still += its.nodes[leaves[row]].left != NONE
            moving = still


cdef inline int _predict_in_block(
    const State* state, const Query* query, Block* block, int index, Prediction* table, int* best
) except -2 nogil:
    cdef size_t tree, classes = state.classes.size()
    cdef Prediction* predictions = table + index * classes
    cdef Row* row = &block.rows[index % BLOCK_ROWS]
    cdef Prediction* known
    cdef int label, twin
    if block.by_leaf.empty():
        for tree in range(state.trees.size()):
            trace(&state.trees[tree], row.values.data(), &block.paths[tree])
        _read_classes(state, block.paths.data(), query, predictions)
    elif state.advisers.empty():
        twin = _find_twin(block, index, table, classes)
        if twin != NONE and table[twin * classes].group == row.group <= ObjectGroup.REPEAT:
            memcpy(predictions, table + twin * classes, classes * sizeof(Prediction))
            return best[twin]
    for label in range(<int>block.by_leaf.size()):
        known = &block.by_leaf[label][block.leaves[label * BLOCK_ROWS + index % BLOCK_ROWS]]
        if not known.flags:
            trace(&state.trees[label], row.values.data(), &block.paths[label])
            _read_class(state, label, block.paths.data(), query, known)
        predictions[label] = known[0]
    row.scratch.swap(block.scratch)
    label = _conclude(state, query, row, predictions)
    row.scratch.swap(block.scratch)
    return label


cdef inline int _find_twin(
    Block* block, int row, const Prediction* table, size_t classes
) noexcept nogil:
    """An earlier row that reached the same leaves, or NONE."""
    cdef const int* leaves = &block.leaves[row % BLOCK_ROWS]
    cdef size_t tree, key = 0
    for tree in range(block.by_leaf.size()):
        key = key * 31 + leaves[tree * BLOCK_ROWS]
    cdef int twin = block.twins[key % TWINS]
    block.twins[key % TWINS] = row
    if twin == NONE:
        return NONE
    for tree in range(block.by_leaf.size()):
        if table[twin * classes + tree].leaf != leaves[tree * BLOCK_ROWS]:
            return NONE
    return twin


cdef inline bint _is_outside(const State* state, Values values) noexcept nogil:
    cdef bint outside = False
    cdef const Range* seen
    cdef size_t feature
    for feature in range(state.ranges.size()):
        seen = &state.ranges[feature]
        if values[feature] < seen.low or values[feature] > seen.high:
            outside |= can_be_novel(&state.schema.kinds[feature])
    return outside
