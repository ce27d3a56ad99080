"""Change a live model: its settings, its classes, and the features that it may use.

Only what a change touches is grown again, from the rows of the window. Nothing here checks a
request: `hedgerow.updates` has done that.
"""

from cython.operator cimport dereference, preincrement
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy
from libcpp.string cimport string
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from hedgerow.core.answers.events cimport renumber_events, set_moment
from hedgerow.core.answers.record cimport clear_record
from hedgerow.core.answers.structs cimport ANSWER_BYTES, SETS_BYTE, ObjectGroup
from hedgerow.core.constants cimport Cause
from hedgerow.core.features.derivation cimport extend_derived
from hedgerow.core.inputs.categories cimport erase_emptied
from hedgerow.core.inputs.rows cimport to_bytes
from hedgerow.core.inputs.schema cimport note_change
from hedgerow.core.inputs.structs cimport Kind, Names
from hedgerow.core.model.component cimport Component
from hedgerow.core.model.learn cimport fit_schema, remove, trees_for
from hedgerow.core.model.learner cimport Learner
from hedgerow.core.model.state cimport Arrival, Model
from hedgerow.core.model.window cimport is_alive, recount
from hedgerow.core.support.bits cimport NONE, bit, has, words_for
from hedgerow.core.support.pages cimport Pages
from hedgerow.core.trees.repair cimport regrow, regrow_idle_tests
from hedgerow.core.trees.structs cimport Tree, TreeIndex
from hedgerow.core.trees.tree cimport add_empty_tree, clear_tree, count_window, refresh_references
from hedgerow.core.voices.teach cimport reteach_advisers


cdef struct Plan:  # what is left to do
    vector[char] stale  # by tree: it is to be grown from nothing
    bint reteach  # the advisers
    bint resuggest  # and what each row's text suggests


def apply_update(Learner learner not None, settings, steps, at):
    cdef Model* model = &learner.model
    cdef int trees_per_class = model.options.trees_per_class
    cdef Plan plan = Plan(vector[char](model.trees.size()), False, False)
    cdef vector[char] was_idle = [kind.idle for kind in model.schema.kinds]
    learner.begin_change()
    set_moment(model, at.sequence, at.unix_ms)
    model.last.valid = False
    for old, new in steps.renamed:
        _rename_class(model.schema.classes.edit(0), to_bytes(old), to_bytes(new))
    for old, heir in steps.removed:
        codes = _code(model, old), NONE if heir is None else _code(model, heir)
        _remove_class(model, codes[0], codes[1], &plan)
    for feature, banned in steps.banned:
        model.schema.kinds.at(feature).banned = banned
        plan.reteach = True
        plan.resuggest |= model.schema.kinds[feature].worded
    advisers = learner.advisers
    cdef bint read_text = model.reads_text
    learner.configure(settings)
    plan.reteach |= learner.advisers is not advisers
    plan.resuggest |= model.reads_text != read_text
    cdef bint reshaped = steps.reshaped
    with nogil:
        _resize_forests(model, trees_per_class, &plan)
        _apply_plan(model, was_idle, reshaped, &plan)
        recount(model)
        erase_emptied(model)
    learner.end_change()


cdef int _apply_plan(
    Model* model, const vector[char]& was_idle, bint reshaped, Plan* plan
) except -1 nogil:
    cdef size_t tree, feature
    cdef Kind kind
    extend_derived(model)
    cdef bint suggests = False
    for feature in range(model.schema.kinds.size()):
        kind = model.schema.kinds[feature]
        if kind.from_past and kind.source == NONE and not kind.idle:  # It comes from the advisers.
            suggests = plan.resuggest
        if feature < was_idle.size() and was_idle[feature] and not kind.idle:
            reshaped = True
    for tree in range(model.trees.size()):
        if plan.stale[tree]:  # so that its counts are right for the evictions that may follow
            _reset_tree(model, tree)
    fit_schema(model)
    if plan.reteach:
        reteach_advisers(model, suggests)
    for tree in range(model.trees.size()):
        if suggests:
            _reset_tree(model, tree)
        if plan.stale[tree] or reshaped or suggests:
            regrow(model, tree, 0, 0)
    return regrow_idle_tests(model)


cdef int _reset_tree(Model* model, int tree) except -1 nogil:
    clear_tree(model, tree)
    return count_window(model, tree)


cdef int _code(Model* model, str name) except -1:
    return model.schema.classes.edit(0).codes.at(to_bytes(name))


cdef int _rename_class(Names* names, const string& old, const string& new) except -1:
    """The old name stays among the codes, so that later labels with it reach the class."""
    cdef int code = names.codes.at(old)
    names.codes[new] = code
    names.texts[code].assign(new)
    note_change(names)
    return 0


cdef int _remove_class(Model* model, int code, int heir, Plan* plan) except -1:
    """Its rows go to its heir. With NONE they leave the window or, if multilabel, the class."""
    cdef int slot, classes = model.classes.size() - 1
    cdef int new_heir = heir - (heir > code)
    cdef void* component
    cdef size_t tree
    with nogil:
        for tree in range(model.trees.size()):
            if plan.stale[tree]:
                _reset_tree(model, tree)
        if heir == NONE and not model.options.multilabel:
            for slot in range(model.window.end):
                if is_alive(&model.window, slot) and has(model.window.labels.row(slot), code):
                    remove(model, slot, Cause.EVICTION)
        _relabel(model, code, new_heir, classes)
        _pass_on_features(model, code, heir, plan)
        _pass_on_trees(model, code, heir, plan)
        _renumber_names(model.schema.classes.edit(0), code, new_heir)
        renumber_events(&model.timeline, code, new_heir)
        for component in model.components:
            (<Component>component).renumber(code, new_heir)
    if heir != NONE:
        model.classes[heir].learned += model.classes[code].learned
        model.classes[heir].best += model.classes[code].best
        model.classes[heir].best_right += model.classes[code].best_right
    model.classes.erase(model.classes.begin() + code)
    model.row.predictions.resize(classes)
    model.row.labels.resize(words_for(classes))
    model.counters.numbering += 1
    clear_record(model)
    model.counters.run_class, model.counters.run_rows = NONE, 0
    plan.reteach = True
    recount(model)
    for tree in range(model.trees.size()):
        if not model.mirrored or plan.stale[tree]:
            continue
        for slot in range(<int>model.trees[tree].nodes.size()):
            if model.trees[tree].nodes[slot].left == NONE:  # both sides are now concepts
                refresh_references(model, tree, slot)
    return 0


cdef int _relabel(Model* model, int code, int heir, int classes) except -1 nogil:
    cdef Pages[uint64_t] labels = model.window.labels
    cdef Pages[uint8_t] answers = model.window.answers
    cdef const uint8_t* answer
    cdef uint8_t* merged
    cdef Arrival* arrival
    cdef int slot, old, new
    model.window.labels.reset(words_for(classes), 0, 8 << 10)
    model.window.answers.reset(ANSWER_BYTES * classes, 0, 8 << 10)
    for slot in range(model.window.end):
        if not is_alive(&model.window, slot):
            continue
        arrival = model.window.arrivals.edit(slot)
        arrival.best = heir if arrival.best == code else arrival.best - (arrival.best > code)
        arrival.group = ObjectGroup.PARTIAL  # The record will be made anew, without its answer.
        for old in range(classes + 1):
            new = heir if old == code else old - (old > code)
            if new == NONE:
                continue
            answer = answers.row(slot) + ANSWER_BYTES * old
            if has(labels.row(slot), old):
                model.window.labels.edit(slot)[new >> 6] |= bit(new)
            elif has(model.window.labels.row(slot), new):
                continue  # A correction must take back just what the row's own class was credited.
            if not model.window.ids.row(slot).empty():
                merged = model.window.answers.edit(slot) + ANSWER_BYTES * new
                if has(labels.row(slot), old) or answer[SETS_BYTE] >= merged[SETS_BYTE]:
                    memcpy(merged, answer, ANSWER_BYTES)
    return 0


cdef int _pass_on_features(Model* model, int code, int heir, Plan* plan) except -1 nogil:
    """Add what ids and text said for the class to what they said for its heir."""
    cdef Kind* kinds = model.schema.kinds.data()
    cdef int feature, other, slot
    cdef double* values
    for feature in model.schema.derived:
        if heir == NONE or kinds[feature].label != code or not kinds[feature].for_class:
            continue
        for other in model.schema.derived:
            if kinds[other].label != heir or kinds[other].source != kinds[feature].source:
                continue
            if kinds[other].traits != kinds[feature].traits:
                continue
            _mark_if_tested(model, other, plan)
            for slot in range(model.window.end):
                if model.window.values.row(slot)[feature] > 0:
                    values = model.window.values.edit(slot)
                    values[other] += values[feature]
    for feature in model.schema.derived:
        other = kinds[feature].label
        if kinds[feature].for_class:
            kinds[feature].label = NONE if other == code else other - (other > code)
    return 0


cdef void _mark_if_tested(const Model* model, int feature, Plan* plan) noexcept nogil:
    cdef size_t tree, index
    for tree in range(model.trees.size()):
        for index in range(model.trees[tree].nodes.size()):
            plan.stale[tree] |= model.trees[tree].nodes[index].feature == feature


cdef int _pass_on_trees(Model* model, int code, int heir, Plan* plan) except -1 nogil:
    """Every other class keeps its trees, unless it had been sharing them."""
    cdef int each = model.options.trees_per_class, classes = model.classes.size() - 1
    cdef vector[int] sources
    cdef int tree, old
    for tree in range(trees_for(model, classes)):
        old = tree // each + (tree // each >= code)
        sources.push_back(tree % each + (0 if model.mirrored else old * each))
        plan.stale[sources.back()] |= model.mirrored or old == heir
    _keep_trees(model, sources, plan)
    model.mirrored = not model.options.multilabel and classes <= 2
    return 0


cdef int _resize_forests(Model* model, int before, Plan* plan) except -1 nogil:
    """A tree that is added starts from its class's first, for the rows that drift has dropped."""
    cdef int tree, each = model.options.trees_per_class
    cdef vector[int] sources
    for tree in range(<int>model.trees.size() // before * each):
        sources.push_back(tree // each * before + (tree % each if tree % each < before else 0))
    _keep_trees(model, sources, plan)
    for tree in range(<int>sources.size()):
        plan.stale[tree] |= tree % each >= before
    return 0


cdef int _keep_trees(Model* model, const vector[int]& sources, Plan* plan) except -1 nogil:
    """Make the model's trees those with these numbers."""
    cdef vector[Tree] trees
    cdef vector[TreeIndex] tree_index
    cdef vector[char] stale
    cdef size_t tree
    trees.swap(model.trees)
    tree_index.swap(model.tree_indexes)
    stale.swap(plan.stale)
    for tree in range(sources.size()):
        add_empty_tree(model)
        model.trees[tree] = trees[sources[tree]]
        model.tree_indexes[tree] = tree_index[sources[tree]]
        model.trees[tree].owner = tree // model.options.trees_per_class
        model.trees[tree].extra = tree % model.options.trees_per_class > 0
        plan.stale.push_back(stale[sources[tree]])
    model.row.paths.resize(sources.size())
    return 0


cdef int _renumber_names(Names* names, int code, int heir) except -1 nogil:
    cdef unordered_map[string, int].iterator named = names.codes.begin()
    cdef int old
    while named != names.codes.end():
        old = dereference(named).second
        if old == code and heir == NONE:
            named = names.codes.erase(named)
            continue
        dereference(named).second = heir if old == code else old - (old > code)
        preincrement(named)
    names.texts.erase(names.texts.begin() + code)
    note_change(names)
    return 0
