"""Answer for one object, or for a batch."""

from libc.string cimport memcmp, memcpy, memset
from libcpp.vector cimport vector

from hedgerow.core.derived cimport complete, lacks_usual_text
from hedgerow.core.layout cimport BEST, ESTIMATES, KNOWN, NONE, Range, Tree, Verdict
from hedgerow.core.marks cimport choose_set, mark
from hedgerow.core.mixer cimport mix_voices
from hedgerow.core.schema cimport FAULT, NEW_FEATURE, encode
from hedgerow.core.score cimport score
from hedgerow.core.texts cimport read_texts, same_texts
from hedgerow.core.tree cimport child, trace

cdef enum:
    BLOCK_ROWS = 64
    FEW_ROWS = 16
    TWINS = 1 << 12


cdef struct Block:  # of a batch's rows, which are answered together
    vector[double] values  # by row and feature
    vector[Path] paths
    vector[float] chances  # the scorecard's, by row and class
    Counsel counsel
    # With one tree a class, what the trees say depends only on the leaves, so rows can share it.
    vector[int] leaves  # by tree and row
    vector[vector[Prediction]] by_leaf  # by tree and node, once a row has reached it
    vector[int] twins  # by a hash of leaves, the latest row of the batch that reached them


cdef void trace_all(const State* state, Values values, Path* paths) noexcept nogil:
    cdef size_t tree
    for tree in range(state.trees.size()):
        trace(&state.trees[tree], values, &paths[tree])


cdef int describe(
    const State* state, Rows rows, int row, double* values, Counsel* counsel
) except -1 nogil:
    """Add to a row's encoded values all else that its answer rests on."""
    read_texts(state, rows, row, values, &counsel.texts)
    return complete(state, values, counsel)


cdef int predict_in_hand(Model* model, Rows rows, int row) except -2 nogil:
    """Complete the row that was just encoded, fill in its predictions, and return its best class.

    An object is often classified and then learned, so the latest answer is kept until a change.
    """
    cdef Counsel* counsel = &model.counsel
    cdef double* values = model.values.data()
    cdef size_t size = model.values.size() * sizeof(double)
    read_texts(model, rows, row, values, &counsel.texts)
    if model.is_predicted and (not size or not memcmp(values, &model.predicted[0], size)):
        if same_texts(&counsel.texts, &model.predicted_texts):
            if not model.schema.derived.empty():
                memcpy(values, model.completed.data(), size)
            return model.best
    model.predicted, model.predicted_texts = model.values, counsel.texts
    complete(model, values, counsel)
    if not model.schema.derived.empty():
        model.completed = model.values
    trace_all(model, values, model.paths.data())
    _read_classes(model, model.paths.data(), &model.query, model.predictions.data())
    model.best = _conclude(
        model, &model.query, values, counsel.chances.data(), counsel, model.predictions.data()
    )
    model.is_predicted = True
    return model.best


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
    mark(state, &state.trees[tree], &paths[tree], query.log_alpha, its)
    score(state, label, paths, its)
    its.flags, its.numbering = KNOWN, state.counters.numbering
    memset(its.voices, 0, sizeof(its.voices))


cdef int _conclude(
    const State* state,
    const Query* query,
    Values values,
    const float* chances,
    Counsel* counsel,
    Prediction* predictions,
) except -2 nogil:
    if state.classes.empty():
        return NONE
    if state.mirrored and state.classes.size() == 2:
        _mirror(&predictions[0], &predictions[1])
    cdef size_t label
    if state.scorecard.rows and lacks_usual_text(state, values):
        for label in range(state.classes.size()):
            predictions[label].verdict, predictions[label].log_p = Verdict.TOO_FEW_EXAMPLES, 0
    if state.options.advised:
        mix_voices(state, values, chances, counsel, predictions)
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
    """Fill in predictions by row and class, and each row's best class.

    `novel` says which rows have a value outside all that the model has seen. A row at fault gets no
    best class, and only unknown marks.
    """
    cdef size_t label, features = state.ranges.size(), classes = state.classes.size()
    cdef int row, count, found, start = 0
    cdef double* values
    cdef Block block
    _open_block(state, rows.count, &block)
    while start < rows.count:
        count = min(BLOCK_ROWS, rows.count - start)
        for row in range(start, start + count):
            values = block.values.data() + (row - start) * features
            found = encode(&state.schema, rows, row, values)
            best[row] = NONE if found & FAULT else 0
            novel[row] = not found & FAULT and (found & NEW_FEATURE or _is_outside(state, values))
            describe(state, rows, row, values, &block.counsel)
            for label in range(classes if state.options.scorecard else 0):
                block.chances[(row - start) * classes + label] = block.counsel.chances[label]
        _descend(state, &block, count)
        for row in range(start, start + count):
            if best[row] != NONE:
                best[row] = _predict_in_block(state, query, &block, row, predictions, best)
                continue
            memset(predictions + row * classes, 0, classes * sizeof(Prediction))
            for label in range(classes):
                predictions[row * classes + label].verdict = Verdict.TOO_FEW_EXAMPLES
        start += count
    return 0


cdef int _open_block(const State* state, int rows, Block* block) except -1 nogil:
    cdef size_t tree, trees = state.trees.size()
    block.values.resize(min(BLOCK_ROWS, rows) * state.ranges.size())
    block.paths.resize(trees)
    block.chances.resize(min(BLOCK_ROWS, rows) * state.classes.size() * state.options.scorecard)
    block.counsel.explaining = False
    if rows > FEW_ROWS and state.options.trees_per_class == 1 and trees:
        block.leaves.resize(BLOCK_ROWS * trees)
        block.twins.assign(TWINS, NONE)
        block.by_leaf.resize(trees)
        for tree in range(trees):
            block.by_leaf[tree].resize(state.trees[tree].nodes.size())
    return 0


cdef void _descend(const State* state, Block* block, int count) noexcept nogil:
    """Find each row's leaves. Rows go down a level at a time, so no turn waits for the last."""
    cdef int tree, place, row, moving, still, trees = block.by_leaf.size()
    cdef int features = state.ranges.size()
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
                leaves[row] = child(its, leaves[row], block.values.data() + row * features)
                on_the_way[still] = row
                still += its.nodes[leaves[row]].left != NONE
            moving = still


cdef inline int _predict_in_block(
    const State* state, const Query* query, Block* block, int row, Prediction* table, int* best
) except -2 nogil:
    cdef size_t classes = state.classes.size()
    cdef Prediction* predictions = table + row * classes
    cdef Values values = block.values.data() + row % BLOCK_ROWS * state.ranges.size()
    cdef Prediction* known
    cdef int label, twin
    if block.by_leaf.empty():
        trace_all(state, values, block.paths.data())
        _read_classes(state, block.paths.data(), query, predictions)
    elif not state.options.advised:
        twin = _find_twin(block, row, table, classes)
        if twin != NONE:
            memcpy(predictions, table + twin * classes, classes * sizeof(Prediction))
            return best[twin]
    for label in range(<int>block.by_leaf.size()):
        known = &block.by_leaf[label][block.leaves[label * BLOCK_ROWS + row % BLOCK_ROWS]]
        if not known.flags:
            trace(&state.trees[label], values, &block.paths[label])
            _read_class(state, label, block.paths.data(), query, known)
        predictions[label] = known[0]
    cdef const float* chances = block.chances.data()
    chances += row % BLOCK_ROWS * classes * state.options.scorecard
    return _conclude(state, query, values, chances, &block.counsel, predictions)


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
    for tree in range(block.by_leaf.size() if twin != NONE else 0):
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
