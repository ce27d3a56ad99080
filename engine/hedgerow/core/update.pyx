"""Change a live model: its settings, its classes, and the features that it may use.

Only what a change touches is grown again, from the rows of the window. Nothing here checks a
request: `hedgerow.updates` has done that.
"""

from cython.operator cimport dereference, preincrement
from libc.stdint cimport uint8_t, uint64_t
from libcpp.string cimport string
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from hedgerow.core.advisers cimport reteach_advisers
from hedgerow.core.derived cimport extend_derived
from hedgerow.core.events cimport renumber_events, stamp
from hedgerow.core.layout cimport (
    NONE, Cause, Kind, Model, Names, Options, Pages, Role, Tree, Upkeep, bit, has, words_for
)
from hedgerow.core.learn cimport fit_schema, remove, trees_for
from hedgerow.core.learner cimport Learner, configure
from hedgerow.core.mixer cimport start_trust
from hedgerow.core.repair cimport regrow, regrow_idle_tests
from hedgerow.core.rows cimport to_bytes
from hedgerow.core.track_records cimport clear_records, renumber_records
from hedgerow.core.tree cimport enrol_window, plant, refresh_references, uproot
from hedgerow.core.window cimport is_alive, recount


cdef struct Plan:  # what is left to do
    vector[char] stale  # by tree: it is to be grown from nothing
    bint reteach  # the advisers
    bint resuggest  # and what each row's text suggests


def apply_update(Learner learner not None, settings, steps, at):
    cdef Model* model = &learner.model
    cdef Options before = model.options
    cdef Plan plan = Plan(vector[char](model.trees.size()), False, False)
    cdef vector[char] was_idle = [kind.idle for kind in model.schema.kinds]
    learner.begin_change()
    stamp(model, at.sequence, at.unix_ms)
    model.is_predicted = False
    for old, new in steps.renamed:
        _rename_class(model.schema.classes.edit(0), to_bytes(old), to_bytes(new))
    for old, heir in steps.removed:
        codes = _code(model, old), NONE if heir is None else _code(model, heir)
        _remove_class(model, codes[0], codes[1], &plan)
    for feature, banned in steps.banned:
        model.schema.kinds.at(feature).banned = banned
        plan.reteach = True
        plan.resuggest |= model.schema.kinds[feature].worded
    configure(model, settings)
    cdef bint reshaped = steps.reshaped
    with nogil:
        _resize_forests(model, before.trees_per_class, &plan)
        _carry_out(model, &before, was_idle, reshaped, &plan)
    learner.end_change()


cdef int _carry_out(
    Model* model, const Options* before, const vector[char]& was_idle, bint reshaped, Plan* plan
) except -1 nogil:
    cdef size_t tree, feature
    cdef Kind kind
    cdef bint switched = model.options.scorecard != before.scorecard
    if switched or model.options.precedents != before.precedents:
        plan.reteach, plan.resuggest = True, plan.resuggest or switched
        start_trust(&model.counters)
    if not model.options.advised:
        clear_records(model)
    extend_derived(model)
    cdef bint suggests = False
    for feature in range(model.schema.kinds.size()):
        kind = model.schema.kinds[feature]
        if kind.role == Role.SUGGESTION and not kind.idle:
            suggests = plan.resuggest
        if feature < was_idle.size() and was_idle[feature] and not kind.idle:
            reshaped = True
    for tree in range(model.trees.size()):
        if plan.stale[tree]:  # so that its counts are right for the evictions that may follow
            _start_again(model, tree)
    fit_schema(model)
    if plan.reteach:
        reteach_advisers(model, suggests)
    for tree in range(model.trees.size()):
        if suggests:
            _start_again(model, tree)
        if plan.stale[tree] or reshaped or suggests:
            regrow(model, tree, 0, 0)
    return regrow_idle_tests(model)


cdef int _start_again(Model* model, int tree) except -1 nogil:
    uproot(model, tree)
    return enrol_window(model, tree)


cdef int _code(Model* model, str name) except -1:
    return model.schema.classes.edit(0).codes.at(to_bytes(name))


cdef int _rename_class(Names* names, const string& old, const string& new) except -1:
    """The old name stays among the codes, so that later labels with it reach the class."""
    cdef int code = names.codes.at(old)
    names.codes[new] = code
    names.texts[code].assign(new)
    names.changes += 1
    return 0


cdef int _remove_class(Model* model, int code, int heir, Plan* plan) except -1:
    """Its rows go to its heir. With NONE they leave the window or, if multilabel, the class."""
    cdef int slot, classes = model.classes.size() - 1
    cdef int new_heir = heir - (heir > code)
    cdef size_t tree
    with nogil:
        for tree in range(model.trees.size()):
            if plan.stale[tree]:
                _start_again(model, tree)
        for slot in range(model.window.end if heir == NONE and not model.options.multilabel else 0):
            if is_alive(&model.window, slot) and has(model.window.labels.row(slot), code):
                remove(model, slot, Cause.EVICTION)
        _relabel(model, code, new_heir, classes)
        _pass_on_features(model, code, heir, plan)
        _pass_on_trees(model, code, heir, plan)
        _renumber_names(model.schema.classes.edit(0), code, new_heir)
        renumber_events(&model.history, code, new_heir)
        renumber_records(model, code, new_heir)
    if heir != NONE:
        model.classes[heir].learned += model.classes[code].learned
        model.classes[heir].best += model.classes[code].best
        model.classes[heir].best_right += model.classes[code].best_right
    model.classes.erase(model.classes.begin() + code)
    model.predictions.resize(classes)
    model.labels.resize(words_for(classes))
    model.counters.numbering += 1
    model.counters.run_class, model.counters.run_rows = NONE, 0
    plan.reteach = True
    recount(model)
    for tree in range(model.trees.size() if model.mirrored else 0):
        for slot in range(<int>model.trees[tree].nodes.size() * (not plan.stale[tree])):
            if model.trees[tree].nodes[slot].left == NONE:  # both sides are now concepts
                refresh_references(model, tree, slot)
    return 0


cdef int _relabel(Model* model, int code, int heir, int classes) except -1 nogil:
    cdef Pages[uint64_t] labels = model.window.labels
    cdef Pages[uint8_t] answers = model.window.answers
    cdef int slot, old, new
    model.window.labels.reset(words_for(classes), 0, 8 << 10)
    model.window.answers.reset(classes, 0, 8 << 10)
    for slot in range(model.window.end):
        for old in range(classes + 1 if is_alive(&model.window, slot) else 0):
            new = heir if old == code else old - (old > code)
            if new != NONE and has(labels.row(slot), old):
                model.window.labels.edit(slot)[new >> 6] |= bit(new)
            if new != NONE and answers.row(slot)[old]:
                model.window.answers.edit(slot)[new] |= answers.row(slot)[old]
    return 0


cdef int _pass_on_features(Model* model, int code, int heir, Plan* plan) except -1 nogil:
    """Add what ids and text said for the class to what they said for its heir."""
    cdef Kind* kinds = model.schema.kinds.data()
    cdef int feature, other, slot
    cdef double* values
    for feature in model.schema.derived:
        if heir == NONE or kinds[feature].label != code:
            continue
        for other in model.schema.derived:
            if kinds[other].label != heir or kinds[other].source != kinds[feature].source:
                continue
            _mark_if_tested(model, other, plan)
            for slot in range(model.window.end):
                if model.window.values.row(slot)[feature] > 0:
                    values = model.window.values.edit(slot)
                    values[other] += values[feature]
    for feature in model.schema.derived:
        other = kinds[feature].label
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
    cdef vector[Upkeep] upkeep
    cdef vector[char] stale
    cdef size_t tree
    trees.swap(model.trees)
    upkeep.swap(model.upkeep)
    stale.swap(plan.stale)
    for tree in range(sources.size()):
        plant(model)
        model.trees[tree], model.upkeep[tree] = trees[sources[tree]], upkeep[sources[tree]]
        model.trees[tree].owner = tree // model.options.trees_per_class
        model.trees[tree].extra = tree % model.options.trees_per_class > 0
        plan.stale.push_back(stale[sources[tree]])
    model.paths.resize(sources.size())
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
    names.tidied.clear()
    names.changes += 1
    return 0
