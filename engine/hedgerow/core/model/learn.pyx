"""One labelled row's way through a model: answer, judge, pass the gate, repair, evict."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from hedgerow.core.answers.events cimport begin_event, count_outcome, finish_event
from hedgerow.core.answers.grounds cimport note_unseen_share
from hedgerow.core.answers.predict cimport predict_in_hand, take_in_hand, trace_all
from hedgerow.core.answers.quality cimport count_answer, recount_answer, unrecord_answer
from hedgerow.core.answers.sets cimport init_thresholds, track_sets
from hedgerow.core.answers.structs cimport ANSWER_BYTES, BEFORE, KNOWN, Change
from hedgerow.core.constants cimport FEATURES_MAX, Cause, Outcome, Role
from hedgerow.core.features.derivation cimport (
    Derivation, derive_to_store, extend_derived, recall_derived
)
from hedgerow.core.inputs.categories cimport add_categories, erase_emptied
from hedgerow.core.inputs.doubts cimport check_kinds
from hedgerow.core.inputs.rows cimport Cell
from hedgerow.core.inputs.schema cimport (
    FAULT, MISFIT, NEW_CLASS, NEW_FEATURE, add_features_and_classes, class_count, encode,
    encode_labelled, encode_labels,
)
from hedgerow.core.inputs.structs cimport Range, Values
from hedgerow.core.inputs.texts cimport read_texts, same_texts
from hedgerow.core.model.component cimport Component
from hedgerow.core.model.runs cimport labels_are_autocorrelated, note_run, note_sort
from hedgerow.core.model.state cimport Arrival, Class, Moments, Window
from hedgerow.core.model.window cimport (
    append_row, compact_if_sparse, fill_slot, fit_hashes, is_alive, next_to_evict, recount,
    remove_row, serial_at, slot_of,
)
from hedgerow.core.support.bits cimport NONE, has, words_for
from hedgerow.core.trees.drift cimport restore_dropped, update_cusums
from hedgerow.core.trees.estimates cimport (
    fill_recent, level_recent, note_recent, train_estimate_weights
)
from hedgerow.core.trees.repair cimport regrow_idle_tests, repair
from hedgerow.core.trees.structs cimport COUNTED, Node, Occasion, Path, Tree, TreeIndex, nodes_on
from hedgerow.core.trees.tree cimport (
    add_empty_tree, add_mirrored_tree, bounds_depend_on_row, count_window, fit_columns, in_concept,
    promote_sibling, refresh_references, side, trace, unlist_row, widen_references,
)
from hedgerow.core.voices.mixer cimport train_weights
from hedgerow.core.voices.teach cimport teach_advisers, unlearn

cdef string NO_ID
cdef const int SETTLED_ROWS = 20  # after which a model has seen what its objects are like
cdef const double KEPT_SHARE = 0.9  # of the window's rows, when an object brings new features
cdef const size_t FIRST_FEATURES = 1024  # that unlabelled objects may bring
cdef const int FEW_FEATURES = 16  # that an object may bring in any case


cdef int learn_row(
    Model* model, Rows rows, int row, const vector[Prediction]* served, Notices* notices
) except -1 nogil:
    """Return the row's outcome. `served` is the answer that it was given earlier, or NULL."""
    cdef int room = room_for_features(model)
    cdef int found = encode_labelled(
        &model.schema, model.options.multilabel, room, rows, row, model.row.values.data()
    )
    if found & FAULT:
        return Outcome.REJECTED
    cdef const string* id = &NO_ID if rows.ids.empty() else &rows.ids[row]
    cdef bint has_new_names = found & ~MISFIT
    if has_new_names and slot_of(model, id[0]) != NONE:  # New columns may evict the id's row.
        _add_names(model, rows, row, found, notices)
        has_new_names = False
    cdef int slot = slot_of(model, id[0])
    if slot != NONE:
        notices.replaced += 1
        _read_labels(model, rows, row)
        model.last.valid = False
        take_in_hand(model, rows, row, &model.row)
        return _correct(model, slot, id[0])

    if served == NULL or _is_outdated(model, served):
        predict_in_hand(model, rows, row, found)  # This precedes a new class, which would show.
    else:
        _place(model, rows, row)
        model.row.predictions = served[0]
    model.last.valid = False
    if has_new_names and _add_names(model, rows, row, found, notices):
        _place(model, rows, row)
    if derive_to_store(model, &model.row):
        trace_all(model, &model.row)
    model.row.predictions.resize(model.classes.size())
    _read_labels(model, rows, row)
    _learn_from_answer(model)

    cdef void* derivation
    cdef int64_t alarms = model.totals.drift_alarms
    slot = _store(model, id[0])
    cdef int outcome = _count_in_trees(model, slot, Occasion.ARRIVAL)
    if not model.advisers.empty():
        teach_advisers(model, slot, model.totals.drift_alarms > alarms)
    if not model.schema.derived.empty():
        for derivation in model.derivations:
            (<Component>derivation).learn(model, &model.row, slot, model.window.rows)
    check_kinds(model)
    _evict_surplus(model)
    erase_emptied(model)
    fit_hashes(model)
    count_outcome(model, outcome)
    return outcome


cdef inline bint _is_outdated(const Model* model, const vector[Prediction]* served) noexcept nogil:
    """Whether classes were merged or dropped after the answer was given."""
    if served.empty() or not served.front().flags & KNOWN:
        return False
    return served.front().numbering != model.counters.numbering


cdef int _place(Model* model, Rows rows, int row) except -1 nogil:
    take_in_hand(model, rows, row, &model.row)
    return trace_all(model, &model.row)


cdef int observe_row(Model* model, Rows rows, int row) except -1 nogil:
    """Let a row that has an id count before its label comes, unless it has counted already."""
    cdef void* derivation
    if rows.ids.empty() or rows.ids[row].empty() or slot_of(model, rows.ids[row]) != NONE:
        return 0
    model.last.valid = False
    cdef int found = encode(&model.schema, rows, row, model.row.values.data())
    if found & FAULT:
        return 0
    if found & NEW_FEATURE and not model.counters.learned:
        _add_first_features(model, rows, row)
        found = encode(&model.schema, rows, row, model.row.values.data())
    read_texts(model, rows, row, found, model.row.values.data(), &model.row.texts)
    recall_derived(model, rows, row, &model.row)
    for derivation in model.derivations:
        (<Derivation>derivation).observe(model, &model.row, rows.ids[row])
    return 0


cdef int _add_first_features(Model* model, Rows rows, int row) except -1 nogil:
    """Until the first label, only unlabelled objects can show which times and numbers exist."""
    cdef size_t feature, known = model.schema.kinds.size()
    cdef vector[int64_t] label_starts
    cdef const Cell* cells
    cdef Cell cell
    cdef int count
    cells, count = rows.cells_of(row)
    for cell in cells[:count]:
        if not rows.names[cell.column].valid or known + count > FIRST_FEATURES:
            return 0
    label_starts.swap(rows.label_starts)  # A backtest's classes must not show before their time.
    add_features_and_classes(&model.schema, rows, row)
    label_starts.swap(rows.label_starts)
    for feature in range(known, model.schema.kinds.size()):
        model.schema.kinds[feature].undeclared = (
            model.reads_text and model.schema.kinds[feature].nominal
        )
    extend_derived(model)
    return fit_schema(model)


cdef bint forget_row(Model* model, const string& id) except -1 nogil:
    """Remove and erase the row with an id, and repair locally; say whether there was one."""
    cdef int feature, slot = slot_of(model, id)
    cdef void* derivation
    if slot == NONE:
        for derivation in model.derivations:
            model.last.valid &= not (<Derivation>derivation).forget(model, id)
        return False
    unrecord_answer(model, slot)
    _withdraw(model, slot)
    _narrow_ranges(model, slot)
    erase_emptied(model)
    model.window.ids.edit(slot).clear()
    for feature in range(model.window.values.width()):
        model.window.values.edit(slot)[feature] = NAN
    return True


cdef void _narrow_ranges(Model* model, int slot) noexcept nogil:
    """Where a departed row had a number's lowest or highest value, take those from the window."""
    cdef int feature, other
    cdef Range* about
    cdef double value
    for feature in range(model.window.values.width()):
        about, value = &model.ranges[feature], model.window.values.row(slot)[feature]
        if model.schema.kinds[feature].nominal or about.low != value != about.high:
            continue
        if not _window_has(&model.window, feature, value):
            about.low, about.high = INFINITY, -INFINITY
            for other in range(model.window.oldest, model.window.end):
                if is_alive(&model.window, other):
                    _widen(about, model.window.values.row(other)[feature])


cdef bint _window_has(const Window* window, int feature, double value) noexcept nogil:
    cdef int slot
    for slot in range(window.oldest, window.end):
        if window.values.row(slot)[feature] == value and is_alive(window, slot):
            return True
    return False


cdef inline void _widen(Range* about, double value) noexcept nogil:
    about.low = value if value < about.low else about.low
    about.high = value if value > about.high else about.high


cdef int _withdraw(Model* model, int slot) except -1 nogil:
    model.last.valid = False
    remove(model, slot, Cause.FORGET)
    _repair_due_trees(model, slot, Occasion.DEPARTURE)
    return 0


cdef int _correct(Model* model, int slot, const string& id) except -1 nogil:
    """Put the row in hand in the place of another. It keeps that one's age, and is no arrival."""
    cdef Values values = model.row.values.data()
    cdef const uint64_t* labels = model.row.labels.data()
    cdef void* component
    cdef int tree
    if _is_same_object(model, slot):
        if not memcmp(model.window.labels.row(slot), labels, 8 * model.row.labels.size()):
            return Outcome.COVERED
    recount_answer(model, slot, labels)
    _note_values(model, model.window.values.row(slot), -1)
    _note_values(model, values, 1)
    _withdraw(model, slot)
    for tree in range(<int>model.trees.size()):
        unlist_row(model, tree, slot)
    fill_slot(model, slot, values, &model.row.texts, labels, id)
    for component in model.components:
        (<Component>component).replace(model, &model.row, slot)
    trace_all(model, &model.row)
    cdef int outcome = _count_in_trees(model, slot, Occasion.CORRECTION)
    unlearn(model, 1)
    _evict_surplus(model)  # Its text may be longer.
    erase_emptied(model)
    return outcome


cdef bint _is_same_object(Model* model, int slot) noexcept nogil:
    """The row in hand also takes what its id and text said at first, before they knew its label."""
    cdef Values held = model.window.values.row(slot)
    cdef double* values = model.row.values.data()
    cdef bint same = same_texts(model.window.texts.row(slot), &model.row.texts)
    cdef size_t feature
    for feature in range(model.row.values.size()):
        if model.schema.kinds[feature].from_past:
            values[feature] = held[feature]
        elif model.schema.kinds[feature].role != Role.TEXT and held[feature] != values[feature]:
            same &= held[feature] != held[feature] and values[feature] != values[feature]
    return same


cdef inline void _read_labels(Model* model, Rows rows, int row) noexcept nogil:
    memset(model.row.labels.data(), 0, model.row.labels.size() * sizeof(uint64_t))
    encode_labels(&model.schema, rows, row, model.row.labels.data())


cdef inline int _learn_from_answer(Model* model) except -1 nogil:
    cdef const Prediction* served = model.row.predictions.data()
    cdef const uint64_t* labels = model.row.labels.data()
    note_run(model)
    note_sort(model)
    count_answer(model)
    note_unseen_share(model, &model.row)
    track_sets(model, served, labels)
    if labels_are_autocorrelated(&model.counters):
        train_estimate_weights(
            &model.counters, served, 1 if model.mirrored else model.classes.size(), labels
        )
    if not model.advisers.empty():
        train_weights(model, served, labels)
    return 0


cdef bint _add_names(
    Model* model, Rows rows, int row, int found, Notices* notices
) except -1 nogil:
    """Extend the model to a row's new features, classes and categories; say if there were any."""
    cdef bint changed = found & (NEW_FEATURE | NEW_CLASS)
    cdef size_t feature, known = model.schema.kinds.size()
    if changed:
        add_features_and_classes(&model.schema, rows, row)
    for feature in range(known, model.schema.kinds.size()):
        model.schema.kinds[feature].undeclared = (
            model.reads_text and model.schema.kinds[feature].nominal
        )
    cdef int row_limit = model.window.row_limit, hashed = _hashed_by_text(model)
    notices.found_text = False
    if not (add_categories(model, rows, row, notices) or changed):
        return False
    extend_derived(model)
    fit_schema(model)
    notices.window_shrank |= model.window.row_limit < row_limit and model.counters.learned > 0
    if _hashed_by_text(model) != hashed:
        recount(model)
    if notices.found_text:
        regrow_idle_tests(model)
    add_new_classes(model)
    return True


cdef int _hashed_by_text(const Model* model) noexcept nogil:
    """How many features enter a row's hash by their texts, and not by their codes."""
    cdef size_t feature
    cdef int count = 0
    for feature in range(model.schema.kinds.size()):
        count += model.schema.kinds[feature].worded or model.schema.kinds[feature].tracked
    return count


cdef int add_new_classes(Model* model) except -1 nogil:
    """Give counts and trees to the classes that the schema has gained."""
    while <int>model.classes.size() < class_count(&model.schema):
        add_class(model)
        _add_trees(model)
    model.row.predictions.resize(model.classes.size())
    model.last.valid = False
    return 0


cdef int room_for_features(const Model* model) noexcept nogil:
    """How many new features one object may bring, so that a stray one cannot empty the window."""
    if model.counters.learned < SETTLED_ROWS:
        return FEATURES_MAX
    cdef double rows = max(model.window.row_limit / 2.0, KEPT_SHARE * model.window.rows)
    cdef double spare = model.options.window_bytes / max(1.0, rows) - model.window.row_bytes
    return <int>max(<double>FEW_FEATURES, min(<double>FEATURES_MAX, spare / sizeof(double)))


cdef int fit_schema(Model* model) except -1 nogil:
    """Make room in the window and the trees for all that the schema has."""
    cdef int features = model.schema.kinds.size(), classes = class_count(&model.schema)
    cdef int feature, slot, known = model.window.values.width()
    cdef void* component
    model.window.row_bytes = row_bytes(features, trees_for(model, classes))
    cdef int64_t rows_in_bytes = model.options.window_bytes // model.window.row_bytes
    model.window.row_limit = max(1, min(model.options.window, rows_in_bytes))
    _evict_surplus(model)  # before columns come, so that memory stays within its bound meanwhile
    model.window.values.widen(features)
    for feature in range(known, features):
        if model.schema.kinds[feature].for_class:
            for slot in range(model.window.end):
                model.window.values.edit(slot)[feature] = 0  # Nothing spoke for the class.
    model.window.labels.widen(words_for(classes))
    model.window.answers.widen(ANSWER_BYTES * classes)
    model.ranges.resize(features, Range(INFINITY, -INFINITY, 0, 0))
    model.row.values.resize(features)
    model.row.labels.resize(words_for(classes))
    model.moments.resize(features, Moments(0, 0))
    for component in model.components:
        (<Component>component).fit(model)
    fit_columns(model)
    return fit_hashes(model)


cpdef int row_bytes(int features, int trees) noexcept nogil:
    """What a row counts for in `window_bytes`, but for its texts."""
    return 8 * (features + trees + 4)


cdef int trees_for(const Model* model, int classes) noexcept nogil:
    cdef bint shared = classes == 2 and not model.options.multilabel
    return model.options.trees_per_class * (1 if shared else classes)


cdef int add_class(Model* model) except -1 nogil:
    """Begin the counts of the schema's next class."""
    cdef const string* name = &model.schema.classes.row(0).texts[model.classes.size()]
    model.classes.resize(model.classes.size() + 1)
    cdef Class* about = &model.classes.back()
    about.weight = 1
    if model.class_weights.count(name[0]):
        about.weight = model.class_weights[name[0]]
    init_thresholds(about.thresholds)
    model.mirrored = not model.options.multilabel and model.classes.size() <= 2
    return 0


cdef int _add_trees(Model* model) except -1 nogil:
    """Give the newest class its trees, each with the whole window as its negatives."""
    cdef int tree
    cdef Node* leaf
    if model.classes.size() == 3 and not model.options.multilabel:
        for tree in range(model.options.trees_per_class):
            add_mirrored_tree(model, tree)
    while <int>model.trees.size() < trees_for(model, model.classes.size()):
        tree = add_empty_tree(model)
        leaf = &model.trees[tree].nodes[0]
        leaf.born, leaf.searched_rows, leaf.patience = model.counters.learned, model.window.rows, 1
        count_window(model, tree)
        fill_recent(leaf)
    return 0


cdef int _store(Model* model, const string& id) except -1 nogil:
    """Add the row in hand to the window, and return its slot."""
    cdef Values values = model.row.values.data()
    cdef int slot = append_row(
        model, model.counters.learned, values, &model.row.texts, model.row.labels.data(), id
    )
    cdef Arrival* arrival = model.window.arrivals.edit(slot)
    arrival.best, arrival.group = model.row.best, model.row.group
    _note_values(model, values, 1)
    model.counters.learned += 1
    if not id.empty() and not model.row.answer.empty():
        memcpy(model.window.answers.edit(slot), model.row.answer.data(), model.row.answer.size())
    return slot


cdef inline void _note_values(Model* model, Values values, int change) noexcept nogil:
    cdef Range* about
    cdef size_t feature
    for feature in range(model.ranges.size()):
        about = &model.ranges[feature]
        _widen(about, values[feature])
        about.present += change * (values[feature] == values[feature])


cdef int _count_in_trees(Model* model, int slot, Occasion occasion) except -1 nogil:
    """Count the row in hand along its paths. Only if it contradicts a tree may a test change."""
    cdef int tree, outcome = Outcome.COVERED
    for tree in range(<int>model.trees.size()):
        outcome = max(outcome, _count_in_tree(model, tree, slot, occasion == Occasion.ARRIVAL))
    if outcome == Outcome.EXCEPTION:
        return Outcome.REBUILT if _repair_due_trees(model, slot, occasion) else outcome
    if model.options.trees_per_class > 1:
        for tree in range(<int>model.trees.size()):  # the gate holds for the extra trees too
            model.tree_indexes[tree].due = False
    return outcome


cdef inline int _count_in_tree(Model* model, int tree, int slot, bint arriving) except -1 nogil:
    cdef Tree* its = &model.trees[tree]
    cdef TreeIndex* tree_index = &model.tree_indexes[tree]
    cdef const Path* path = &model.row.paths[tree]
    cdef int index, place = path.nodes[path.depth]
    cdef Node* node
    cdef Node* leaf = &its.nodes[place]
    cdef bint member = has(model.row.labels.data(), its.owner)
    cdef int old_side = side(leaf, model.mirrored)
    cdef bint wrong = old_side != (1 if member else -1)
    for index in nodes_on(path)[:path.depth + 1]:
        node = &its.nodes[index]
        node.rows += 1
        node.members += member
        node.contradictions += wrong
    if arriving:
        note_recent(its, path, member)
    if arriving and not model.options.exact:
        update_cusums(its, path, wrong, model.counters.learned - 1)
    if arriving or serial_at(&model.window, slot) >= leaf.born:
        leaf.fresh_rows += 1
        leaf.fresh_members += member
    tree_index.leaf_rows[place].push_back(2 * slot + member)
    tree_index.due = wrong
    if its.extra:
        return Outcome.COVERED
    if wrong:
        tree_index.flipped = side(leaf, model.mirrored) != old_side
        if tree_index.flipped:
            refresh_references(model, tree, place)
        return Outcome.EXCEPTION
    if (member or model.mirrored) and widen_references(model, tree, place, model.row.values.data()):
        return Outcome.WIDENED
    return Outcome.COVERED


cdef bint _repair_due_trees(Model* model, int slot, Occasion occasion) except -1 nogil:
    """Repair every tree that is due, and say whether a concept changed."""
    cdef bint changed, any_changed = False
    cdef TreeIndex* tree_index
    cdef int tree
    for tree in range(<int>model.trees.size()):
        tree_index = &model.tree_indexes[tree]
        if not tree_index.due:
            continue
        changed = repair(model, tree, slot, occasion)
        if tree_index.flipped:  # and no rebuild has reported it
            begin_event(model, tree, slot, model.scratch.path.depth, Cause.GROWTH)
            finish_event(model, tree, slot)
        any_changed |= (changed or tree_index.flipped) and not model.trees[tree].extra
        tree_index.due = tree_index.flipped = tree_index.restored = False
    return any_changed


cdef int _evict_surplus(Model* model) except -1 nogil:
    cdef const Window* window = &model.window
    while window.rows > window.row_limit or (
        window.rows > 1
        and <int64_t>window.rows * window.row_bytes + window.text_bytes > model.options.window_bytes
    ):
        remove(model, next_to_evict(model), Cause.EVICTION)
    return compact_if_sparse(model)


cdef int remove(Model* model, int slot, int cause) except -1 nogil:
    """Take a row out of the window and the trees and, if it is forgotten, mark repairs due."""
    cdef bint counted
    cdef void* component
    cdef int tree
    for component in model.components:
        (<Component>component).remove(model, slot, cause == Cause.FORGET)
    remove_row(model, slot)
    for tree in range(<int>model.trees.size()):
        counted = model.trees[tree].dropped.row(slot)[0] == COUNTED
        if counted:
            _subtract(model, tree, slot, cause)
        if cause == Cause.FORGET:
            model.tree_indexes[tree].restored = restore_dropped(model, tree, slot)
            model.tree_indexes[tree].due = counted or model.tree_indexes[tree].restored
    return 0


cdef inline int _subtract(Model* model, int tree, int slot, int cause) except -1 nogil:
    cdef Tree* its = &model.trees[tree]
    cdef Values values = model.window.values.row(slot)
    cdef int64_t serial = serial_at(&model.window, slot)
    cdef Path path
    cdef int index, place = trace(its, values, &path)
    cdef Node* node
    cdef Node* leaf = &its.nodes[place]
    cdef bint member = has(model.window.labels.row(slot), its.owner)
    cdef bint emptied = leaf.rows == 1 and path.depth > 0
    cdef int old_side = side(leaf, model.mirrored)
    for index in nodes_on(&path)[:path.depth + 1]:
        node = &its.nodes[index]
        node.rows -= 1
        node.members -= member
        if cause == Cause.FORGET:  # a forgotten row casts doubt on the tests that it helped choose
            node.contradictions += 1
            node.cusum = 0 if serial >= node.change_began else node.cusum
            level_recent(node)
    if serial >= leaf.born:
        leaf.fresh_rows -= 1
        leaf.fresh_members -= member
    if emptied or side(leaf, model.mirrored) != old_side:
        return _settle(model, tree, slot, &path, cause)
    if cause == Cause.FORGET and in_concept(model, its, place):
        if bounds_depend_on_row(model, tree, place, values):
            refresh_references(model, tree, place)
    return 0


cdef int _settle(Model* model, int tree, int slot, const Path* path, int cause) except -1 nogil:
    """Deal with a leaf that lost its last row, or changed sides, when a row left it."""
    cdef int leaf = path.nodes[path.depth]
    cdef bint emptied = model.trees[tree].nodes[leaf].rows == 0 and path.depth > 0
    cdef bint reported = not model.trees[tree].extra
    cdef Change* change
    if reported:
        change = begin_event(model, tree, slot, path.depth - emptied, cause)
        change.rows[<int>BEFORE] += 1
        change.members[<int>BEFORE] += has(model.window.labels.row(slot), change.owner)
        change.leaves[<int>BEFORE] += emptied
    if emptied:
        promote_sibling(model, tree, path.nodes[path.depth - 1], leaf)
    else:
        refresh_references(model, tree, leaf)
    return finish_event(model, tree, slot) if reported else 0
