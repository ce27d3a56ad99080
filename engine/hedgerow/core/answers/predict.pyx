"""Answer for one object, or for a batch."""

from libc.string cimport memcmp, memcpy, memset
from libcpp.vector cimport vector

from hedgerow.core.answers.marks cimport mark
from hedgerow.core.answers.sets cimport choose_set
from hedgerow.core.answers.structs cimport BEST, ESTIMATES, KNOWN
from hedgerow.core.constants cimport Verdict
from hedgerow.core.features.derivation cimport derive
from hedgerow.core.inputs.schema cimport FAULT, NEW_FEATURE, encode
from hedgerow.core.inputs.structs cimport Range, Values
from hedgerow.core.inputs.texts cimport read_texts, same_texts
from hedgerow.core.model.row cimport Scratch
from hedgerow.core.model.state cimport LastAnswer
from hedgerow.core.support.bits cimport NONE
from hedgerow.core.trees.estimates cimport score
from hedgerow.core.trees.structs cimport Path, Tree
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
    return derive(state, row, True)


cdef int take_in_hand(const State* state, Rows rows, int index, Row* row) except -1 nogil:
    """Read and complete one row of a batch, and return what `encode` found."""
    row.values.resize(state.schema.kinds.size())
    cdef int found = encode(&state.schema, rows, index, row.values.data())
    read_texts(state, rows, index, row.values.data(), &row.texts)
    complete(state, row)
    return found


cdef int predict_in_hand(Model* model, Rows rows, int index) except -2 nogil:
    """Answer for the row that was just encoded, and return its best class."""
    cdef Row* row = &model.row
    cdef LastAnswer* last = &model.last
    cdef size_t size = row.values.size() * sizeof(double)
    read_texts(model, rows, index, row.values.data(), &row.texts)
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
    mark(state, &state.trees[tree], &paths[tree], query.log_alpha, its)
    score(state, label, paths, its)
    its.flags, its.numbering = KNOWN, state.counters.numbering
    its.voice_count = 0
    memset(its.voices, 0, sizeof(its.voices))


cdef int _conclude(
    const State* state, const Query* query, Row* row, Prediction* predictions
) except -2 nogil:
    if state.classes.empty():
        return NONE
    if state.mirrored and state.classes.size() == 2:
        _mirror(&predictions[0], &predictions[1])
    cdef size_t label
    if row.lacks_text:
        for label in range(state.classes.size()):
            predictions[label].verdict, predictions[label].log_p = Verdict.TOO_FEW_EXAMPLES, 0
    if not state.advisers.empty():
        mix_voices(state, row, predictions)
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
    if not state.options.multilabel:
        for label in range(classes):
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
                found & NEW_FEATURE or _is_outside(state, row.values.data())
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
        if twin != NONE:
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
