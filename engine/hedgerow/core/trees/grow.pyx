"""Grow a draft from its root's rows, for any number of classes, until a stopping rule says no."""

from libc.math cimport INFINITY, fabs, rint
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from hedgerow.core.constants cimport Role
from hedgerow.core.inputs.schema cimport UNNAMED
from hedgerow.core.inputs.structs cimport Kind, new_kind
from hedgerow.core.support.arrays cimport address, as_array
from hedgerow.core.support.bits cimport NONE, bit, lowest_bit, mix, words_for
from hedgerow.core.support.elementary cimport ln, n_log_n
from hedgerow.core.support.simd cimport find_gap
from hedgerow.core.trees.criteria cimport hypothesis_bits, size_cost, table_at, table_gain
from hedgerow.core.trees.estimates cimport replay_recent
from hedgerow.core.trees.split cimport (
    best_candidate, bounds_of, draw_sample, may_test, prepare_search, subset_cost, write_subset
)
from hedgerow.core.trees.structs cimport Candidate, DraftNote, Node, Sample
from hedgerow.core.trees.tree cimport goes_left, list_subtree

import numpy as np

from hedgerow import settings as choices
from hedgerow.core.model.dtypes import DTYPES

cdef const int SAMPLE_ROWS = 128  # A node with over twice as many searches so many of each class.
cdef const double LARGEST_POWER_OF_TEN = 1e22  # A double holds no larger one exactly.
cdef double[4] TIME_UNITS = [86400, 3600, 60, 1]
# A split that gains this share of the least gain is tried, as those below it may make up the rest.
cdef const double TRIAL_SHARE = 0.25
cdef const double EXTRA_FEATURE_SHARE = 0.4
# A test costs this share of its description length, since the whole length overstates its cost.
cdef const double PENALTY_SHARE = 0.8
cdef const double ENSEMBLE_PENALTY_SHARE = 0.6  # Averaging lets each tree have more detail.


cdef Options read_options(settings) except *:
    cdef bint exact = settings.preset == "exact"
    return vars(settings) | {
        "criterion": choices.Criterion[settings.criterion.upper()],
        "stop": Stop.PURITY if exact else choices.Stop[settings.stop.upper()],
        "exact": exact,
        "honest": settings.evidence != "paper",
        "served": settings.evidence == "served" and not exact,
        "mail": settings.words == "mail",
        "local_hours": settings.hours == "local",
    }


def grow_table(settings, values, nominal, sizes):
    """One tree for all classes, from rows that are sorted by class. The papers' studies use it.

    Returns its nodes, their subsets, and the rows of each class that each node has.
    """
    cdef Options options = read_options(settings)
    cdef Task task = Task(0, False, options.seed, -INFINITY, 0, 0, 0, SortKey(NONE, 0), 0)
    cdef vector[Kind] kinds = [new_kind(is_nominal, Role.PLAIN) for is_nominal in nominal]
    cdef Draft draft
    values = np.ascontiguousarray(values, np.float64).reshape(sum(sizes), len(nominal))
    codes = values[:, np.array(nominal, bool)]
    if np.isinf(values).any() or ((codes < 0) | (codes > UNNAMED)).any():
        raise ValueError(f"no value may be infinite, and codes must be from 0 to {UNNAMED}")
    cdef const double* first = <double*>address(values)
    cdef int row, features = len(nominal)
    for row in range(len(values)):
        draft.order.push_back(Sample(first + <size_t>row * features, row, False))
    draft.options, draft.features, draft.kinds = &options, features, kinds.data()
    draft.owner, draft.rarer, draft.choices = NONE, NONE, features
    draft.classes, draft.bounds = len(sizes), [0, *np.cumsum(sizes)]
    draft.subsets.reset(words_for(int(np.nanmax(codes, initial=0)) + 1), 0, 1 << 12)
    count = grow(&draft, &task)
    subsets = np.empty((count, draft.subsets.width()), np.uint64)
    draft.subsets.read(range(count), <uint64_t*>address(subsets))
    bounds = np.reshape(draft.bounds, (-1, len(sizes) + 1))[:count]
    return as_array(draft.nodes.data(), count, DTYPES["node"]), subsets, np.diff(bounds)


cdef double penalty(const Options* options, int features, int rows) noexcept nogil:
    """What it costs, in nats, to name a feature and a cut."""
    if options.stop != Stop.PENALTY:
        return 0
    cdef double share = ENSEMBLE_PENALTY_SHARE if options.trees_per_class > 1 else PENALTY_SHARE
    return share * (ln(max(1, features)) + 0.5 * ln(rows + 1.0))


cdef inline int _rarer(const State* state) noexcept nogil:
    if not state.mirrored or state.classes.size() < 2:
        return NONE
    return state.classes[1].rows <= state.classes[0].rows


cdef int count_choices(const State* state, int tree) noexcept nogil:
    cdef int count = 0, rarer = _rarer(state)
    cdef size_t feature
    for feature in range(state.schema.kinds.size()):
        count += may_test(&state.schema.kinds[feature], state.trees[tree].owner, rarer)
    return count


cdef int init_draft(Model* model, int tree) except -1 nogil:
    """Prepare the model's draft for rows of its window, in two classes."""
    cdef Draft* draft = &model.scratch.draft
    draft.options, draft.features = &model.options, model.ranges.size()
    draft.kinds, draft.classes = model.schema.kinds.data(), 2
    draft.owner, draft.rarer = model.trees[tree].owner, _rarer(model)
    draft.choices = count_choices(model, tree)
    draft.subsets.widen(model.subset_words)
    return _make_room(draft, 1)


cdef int gather_rows(Model* model, int tree, int root) except -1 nogil:
    """List a subtree, and make its rows the draft's root. A bit set puts them in order of age."""
    cdef Draft* draft = &model.scratch.draft
    cdef const Node* node = &model.trees[tree].nodes[root]
    cdef int index, entry, word, member, slot, first = 2 * model.window.end, last = 0
    cdef vector[int]* entries
    cdef Sample* place
    cdef Sample* places[2]
    cdef uint64_t alive, remaining
    cdef size_t words = 2 * (model.window.end // 64 + 1)
    model.scratch.gathered.resize(max(model.scratch.gathered.size(), words))
    cdef uint64_t* gathered = model.scratch.gathered.data()
    list_subtree(&model.trees[tree], root, &model.scratch.subtree)
    for index in model.scratch.subtree:
        entries = &model.tree_indexes[tree].leaf_rows[index]
        for entry in entries.data()[:entries.size()]:
            gathered[2 * (entry >> 7) + (entry & 1)] |= bit(entry >> 1)
            first, last = min(first, entry), max(last, entry)

    draft.order.resize(node.rows)
    init_draft(model, tree)
    draft.bounds[1], draft.bounds[2] = node.rows - node.members, node.rows
    places[0], places[1] = draft.order.data(), draft.order.data() + draft.bounds[1]
    for word in range(first >> 7, (last >> 7) + 1):
        if not gathered[2 * word] | gathered[2 * word + 1]:
            continue
        alive = model.window.alive.row(word)[0]
        for member in range(2):
            remaining, place = gathered[2 * word + member] & alive, places[member]
            while remaining:
                slot = 64 * word + lowest_bit(remaining)
                place[0] = Sample(model.window.values.row(slot), slot, member)
                place += 1
                remaining &= remaining - 1
            gathered[2 * word + member], places[member] = 0, place
    return 0


cdef int grow(Draft* draft, const Task* task) except -1 nogil:
    """Grow from the root's `bounds`. Return the nodes used, pruned ones too, or NO_BETTER_TEST."""
    cdef int stop = draft.options.stop, features = draft.choices
    cdef int leaves, count = 1, index = 0, best_count = 1
    cdef double bits, cost, best_cost = INFINITY
    prepare_search(draft)
    _make_room(draft, 1)
    _make_leaf(draft, 0, task.depth)
    cdef int rows = draft.nodes[0].rows + task.other_rows
    cdef int errors = _errors(draft, 0) + task.other_errors
    while True:
        leaves = task.other_leaves + (count + 1) // 2
        if stop == Stop.MDL or stop == Stop.RISK:
            bits = hypothesis_bits(features, leaves, draft.classes)
            cost = size_cost(stop, bits, errors, rows, draft.classes)
            if cost < best_cost:
                best_count, best_cost = count, cost
        else:
            best_count = count
        index = _next_open(draft, index, count)
        if index == NONE or _is_full(draft, leaves, rows):
            break
        if _split(draft, task, index, count):
            errors += _errors(draft, count) + _errors(draft, count + 1) - _errors(draft, index)
            count += 2
        if index == 0 and task.gain_to_beat > (_first_gain(draft) if count > 1 else 0):
            return NO_BETTER_TEST
    _prune(draft, best_count)
    return best_count


cdef int _make_room(Draft* draft, size_t nodes) except -1 nogil:
    if draft.spill.size() <= draft.order.size():
        draft.spill.resize(draft.order.size() + 1)
        draft.column.resize(draft.order.size())
    if draft.nodes.size() < nodes:
        draft.nodes.resize(2 * nodes)
        draft.notes.resize(2 * nodes)
        draft.bounds.resize(2 * nodes * (draft.classes + 1))
    return 0


cdef bint _is_full(const Draft* draft, int leaves, int rows) noexcept nogil:
    if draft.options.stop == Stop.PLUS_FIVE:
        if hypothesis_bits(draft.choices, leaves + 1, draft.classes) > rows - 5:
            return True
    return 0 < draft.options.max_leaves <= leaves


cdef int _next_open(Draft* draft, int last, int count) noexcept nogil:
    """The next leaf to try: the one with most errors if size is limited, or else the oldest."""
    cdef int index, chosen = NONE
    if not sizes_matter(draft.options):
        for index in range(last, count):
            if draft.notes[index].open:
                return index
        return NONE
    for index in range(count):
        if draft.notes[index].open:
            if chosen == NONE or _errors(draft, index) > _errors(draft, chosen):
                chosen = index
    return chosen


cdef void _make_leaf(Draft* draft, int index, int depth) noexcept nogil:
    """Make a leaf of the rows within a node's bounds."""
    cdef Node* node = &draft.nodes[index]
    cdef DraftNote* note = &draft.notes[index]
    cdef const int* bounds = bounds_of(draft, index)
    node.left, node.rows = NONE, bounds[draft.classes] - bounds[0]
    node.members = bounds[draft.classes] - bounds[draft.classes - 1]
    note.depth, note.place = depth, NONE
    note.open = (
        depth < draft.options.max_depth
        and node.rows >= draft.options.min_rows
        and _errors(draft, index) > 0
    )
    if draft.classes == 2:  # A split will reorder the node's rows, so this cannot wait.
        replay_recent(node, draft.order.data() + bounds[0], draft.order.data() + bounds[1])


cdef bint _split(Draft* draft, const Task* task, int index, int left) except -1 nogil:
    """Split a leaf into the nodes at `left`, if a test is worth it."""
    _make_room(draft, left + 2)
    draft.notes[index].open = False
    if index == 0 and task.sort_key.feature != NONE:
        _take_sort_key(draft, &task.sort_key)
    elif not _take_best_test(draft, task, index):
        return False
    _partition(draft, index, left)
    draft.nodes[index].left = left
    _make_leaf(draft, left, draft.notes[index].depth + 1)
    _make_leaf(draft, left + 1, draft.notes[index].depth + 1)
    return True


cdef int _take_sort_key(Draft* draft, const SortKey* sort_key) except -1 nogil:
    cdef Node* node = &draft.nodes[0]
    cdef int code
    node.feature, node.threshold, node.missing_left = sort_key.feature, sort_key.cut, False
    node.nominal = draft.kinds[node.feature].nominal and sort_key.cut < INFINITY
    node.log_choices, draft.notes[0].penalty = ln(2 * draft.choices) + ln(32), -1e-6
    if node.nominal:
        node.threshold = 0
        memset(draft.subsets.edit(0), 0, draft.subsets.width() * sizeof(uint64_t))
        for code in range(<int>sort_key.cut + 1):
            draft.subsets.edit(0)[code >> 6] |= bit(code)
    return 0


cdef bint _take_best_test(Draft* draft, const Task* task, int index) except -1 nogil:
    cdef int stop = draft.options.stop, features = draft.choices
    cdef Node* node = &draft.nodes[index]
    cdef DraftNote* note = &draft.notes[index]
    note.penalty = penalty(draft.options, features, node.rows)
    if _entropy(draft, index) <= max(note.penalty, task.least_gain):
        return False
    cdef bint must_gain = stop == Stop.PENALTY or stop == Stop.GAIN
    draft.search.least_gain = note.penalty + 1e-9 if must_gain else -INFINITY
    cdef int winner = _search(draft, task, index)
    if winner == NONE:
        return False
    cdef const Candidate* candidate = &draft.search.candidates[winner]
    cdef double gain = table_gain(table_at(draft.search.tables.data(), winner, draft.classes))
    if stop == Stop.PENALTY:
        note.penalty += subset_cost(candidate.log_subsets)
    if must_gain and gain <= max(note.penalty, TRIAL_SHARE * task.least_gain) + 1e-9:
        return False
    note.penalty = max(note.penalty, task.least_gain)
    if index == 0 and gain < task.gain_to_beat:
        return False

    node.feature, node.threshold = candidate.feature, candidate.cut
    node.nominal, node.missing_left = False, candidate.missing_left
    cdef double log_tests = ln(min(node.rows, 32))
    if draft.kinds[node.feature].nominal:
        write_subset(draft, winner, index)
        log_tests = max(ln(8), candidate.log_subsets)
    node.log_choices = ln(2 * features) + log_tests
    return True


cdef int _search(Draft* draft, const Task* task, int index) except -2 nogil:
    cdef uint64_t seed = mix(task.seed, index)
    cdef int rows = draft.nodes[index].rows, sampled = draw_sample(draft, index, SAMPLE_ROWS)
    cdef int winner = best_candidate(draft, index, EXTRA_FEATURE_SHARE if task.extra else 1, seed)
    if winner == NONE and draft.options.stop != Stop.PENALTY and (task.extra or sampled < rows):
        # These rules must split an impure leaf, even where a sample shows no difference.
        draw_sample(draft, index, rows)
        return best_candidate(draft, index, 1, seed)
    return winner


cdef void _partition(Draft* draft, int index, int left) noexcept nogil:
    """Give the node's rows to the children at `left`, and settle the details of its test."""
    cdef Node node = draft.nodes[index]
    cdef const int* bounds = bounds_of(draft, index)
    cdef int* left_bounds = bounds_of(draft, left)
    cdef int* right_bounds = bounds_of(draft, left + 1)
    cdef Sample* order = draft.order.data()
    cdef Sample* spill = draft.spill.data()
    cdef double* column = draft.column.data()
    cdef int label, position, kept = bounds[0], spilt = 0, missing = 0
    cdef double gap[2]
    cdef bint is_left
    cdef Sample row
    # The values are read in a loop of their own, so that the memory loads overlap.
    for position in range(bounds[0], bounds[draft.classes]):
        column[position] = order[position].values[node.feature]
        missing += column[position] != column[position]
    if not node.nominal:
        find_gap(column + bounds[0], node.rows, node.threshold, gap)
    # A cut that only parts the missing values from the rest should say so. Models that were stored
    # without `min_gain` keep the cut, since their logs must replay to the same trees.
    if missing and not node.nominal and draft.options.min_gain > 0:
        if gap[0] == -INFINITY if node.missing_left else gap[1] == INFINITY:
            node.threshold, node.missing_left = INFINITY, False
            draft.nodes[index] = node
    for label in range(draft.classes):
        left_bounds[label], right_bounds[label] = kept, spilt
        for position in range(bounds[label], bounds[label + 1]):
            row = order[position]
            is_left = goes_left(&node, &draft.subsets, index, column[position])
            order[kept] = spill[spilt] = row  # Writing to both avoids a branch.
            kept += is_left
            spilt += 1 - is_left
    left_bounds[draft.classes], right_bounds[draft.classes] = kept, spilt
    for label in range(draft.classes + 1):
        right_bounds[label] += kept
    memcpy(order + kept, spill, spilt * sizeof(Sample))
    if not missing:
        draft.nodes[index].missing_left = kept - bounds[0] > spilt
    if not node.nominal and gap[0] > -INFINITY and gap[1] < INFINITY:
        draft.nodes[index].threshold = _round_between(gap[0], gap[1])
        if draft.kinds[node.feature].role == Role.TIME:
            _round_time(gap[0], gap[1], &draft.nodes[index].threshold)


cdef void _round_time(double below, double above, double* threshold) noexcept nogil:
    """Round to a midnight, or else a whole hour, minute or second, if the gap has one."""
    cdef double unit, rounded
    for unit in TIME_UNITS[:4]:
        rounded = rint((below / 2 + above / 2) / unit) * unit
        if below <= rounded < above:
            threshold[0] = rounded + 0.0
            return


cdef double _round_between(double below, double above) noexcept nogil:
    """A short decimal near the middle, so that a printed rule is both readable and exact."""
    cdef double middle = below / 2 + above / 2, gap = above / 4 - below / 4, scale = 1, rounded
    if gap < 1:
        while gap * scale < 1 and scale < LARGEST_POWER_OF_TEN:
            scale *= 10
        rounded = rint(middle * (scale / 10)) / (scale / 10)  # One digit fewer is often enough.
        if fabs(rounded - middle) > gap:
            rounded = rint(middle * scale) / scale
    else:
        while gap >= 10 * scale and scale < LARGEST_POWER_OF_TEN:
            scale *= 10
        rounded = rint(middle / scale) * scale
    return rounded + 0.0 if below <= rounded < above else below


cdef void _prune(Draft* draft, int count) noexcept nogil:
    """Cut back to `count` nodes, and to the subtrees that gain their penalties on all their rows.

    The second is needed because a sample makes gains look larger than they are.
    """
    cdef Node* node
    cdef DraftNote* note
    cdef double divided
    cdef int index
    for index in reversed(range(count)):
        node, note = &draft.nodes[index], &draft.notes[index]
        note.cost = _entropy(draft, index)
        if node.left >= count:
            node.left = NONE
        if node.left != NONE and draft.options.stop == Stop.PENALTY:
            divided = note.penalty + draft.notes[node.left].cost + draft.notes[node.left + 1].cost
            if divided < note.cost:
                note.cost = divided
            else:
                node.left = NONE


cdef int _errors(Draft* draft, int index) noexcept nogil:
    cdef const int* bounds = bounds_of(draft, index)
    cdef int label, largest = 0
    for label in range(draft.classes):
        largest = max(largest, bounds[label + 1] - bounds[label])
    return draft.nodes[index].rows - largest


cdef double _entropy(Draft* draft, int index) noexcept nogil:
    """The entropy of all the node's rows together, in nats."""
    cdef const int* bounds = bounds_of(draft, index)
    cdef double total = n_log_n(draft.nodes[index].rows)
    cdef int label
    for label in range(draft.classes):
        total -= n_log_n(bounds[label + 1] - bounds[label])
    return total


cdef double _first_gain(Draft* draft) noexcept nogil:
    return _entropy(draft, 0) - _entropy(draft, 1) - _entropy(draft, 2)
