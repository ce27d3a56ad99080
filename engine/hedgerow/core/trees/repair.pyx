"""Decide whether a contradiction calls for a rebuild, and of which subtree on the row's path."""

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memcpy
from libcpp.vector cimport vector

from hedgerow.core.answers.events cimport begin_event, count_idle, finish_event, reported_class
from hedgerow.core.answers.structs cimport AFTER, BEFORE, Change
from hedgerow.core.constants cimport Cause, Stop
from hedgerow.core.support.bits cimport NONE, mix
from hedgerow.core.support.elementary cimport n_log_n
from hedgerow.core.trees.drift cimport (
    carry_cusum, drop_rows, is_alarmed, set_aside_obsolete, verify_alarm
)
from hedgerow.core.trees.grow cimport (
    NO_BETTER_TEST, Task, count_choices, gather_rows, grow, penalty, sizes_matter
)
from hedgerow.core.trees.sort_key cimport find_sort_key
from hedgerow.core.trees.split cimport bounds_of
from hedgerow.core.trees.structs cimport Draft, Node, Sample, SortKey, Tree, TreeIndex
from hedgerow.core.trees.tree cimport (
    free_pair, list_subtree, minority, refresh_references, side, take_pair, trace
)


cdef enum:  # what came of a rebuild
    KEPT, CHANGED, REBUILD_PARENT

# A test is reviewed after this share of the contradictions that its node would have without it.
cdef const double REVIEW_SHARE = 0.75
# A rival test must lead the standing one by this many penalties, plus this share of its gain.
cdef const double RIVAL_PENALTIES = 0.5
cdef const double RIVAL_SHARE = 0.1
# A standing split stays while it gains this share of what a new one must, so it does not flicker.
cdef const double KEEP_SHARE = 0.7
# A leaf that found no split tries again after this share of its minority has contradicted it.
cdef const double GROWTH_WAIT = 0.25
# These bound the contradictions that a new node waits for. Rebuilding for each would chase noise.
cdef const double SHORTEST_WAIT = 4
cdef const double LONGEST_WAIT = 12
cdef const double WAIT_PER_GAIN = 100
cdef const double OFTEN_REBUILT = 0.025  # From this share of the rows on, the longest wait applies.
# A feature that rises with time parts the rows at every change, so splits on it end at this depth.
cdef const int SORT_KEY_DEPTH_MAX = 16


cdef bint repair(Model* model, int tree, int slot, Occasion occasion) except -1 nogil:
    """Rebuild the highest subtree on a row's path that is due; say whether the tree changed."""
    cdef Tree* its = &model.trees[tree]
    cdef bint restored = model.tree_indexes[tree].restored
    cdef bint arriving = occasion == Occasion.ARRIVAL
    cdef int depth, cause, result
    cdef Node* node
    trace(its, model.window.values.row(slot), &model.scratch.path)
    for depth in range(model.scratch.path.depth + 1):
        node = &its.nodes[model.scratch.path.nodes[depth]]
        if restored:
            cause = Cause.FORGET
        elif arriving and is_alarmed(node) and verify_alarm(model, tree, depth):
            cause = Cause.DRIFT
        else:
            cause = _cause_due(model, its, node, depth, occasion == Occasion.DEPARTURE)
        if cause == NONE:
            continue
        result = _rebuild(model, tree, slot, depth, cause)
        if result == REBUILD_PARENT:
            result = _rebuild(model, tree, slot, depth - 1, cause)
        if result == CHANGED or cause == Cause.DRIFT or restored:
            return result == CHANGED
        node.contradictions, node.searched_rows = 0, node.rows
        node.patience = 1 if model.options.exact else max(1, <int>(GROWTH_WAIT * minority(node)))
    return False


cdef int regrow(Model* model, int tree, int root, int depth) except -1 nogil:
    """Grow a subtree afresh. If it comes out the same, the old one stays, with its evidence."""
    model.scratch.path.nodes[depth] = root
    cdef Task task
    _set_task(model, tree, depth, False, &task)
    gather_rows(model, tree, root)
    cdef int count = grow(&model.scratch.draft, &task)
    cdef bint is_leaf = model.scratch.subtree.size() == 1
    if is_leaf or _differs(&model.trees[tree], root, &model.scratch.draft, count):
        _replace_subtree(model, tree, count)
    return 0


cdef int regrow_idle_tests(Model* model) except -1 nogil:
    """Replace the tests of features that may no longer be used, and all below them."""
    cdef int tree
    for tree in range(<int>model.trees.size()):
        _regrow_if_idle(model, tree, 0, 0)
    return 0


cdef int _regrow_if_idle(Model* model, int tree, int index, int depth) except -1 nogil:
    cdef Node node = model.trees[tree].nodes[index]
    if node.left == NONE:
        return 0
    if model.schema.kinds[node.feature].idle:
        return regrow(model, tree, index, depth)
    _regrow_if_idle(model, tree, node.left, depth + 1)
    return _regrow_if_idle(model, tree, node.left + 1, depth + 1)


cdef inline int _cause_due(
    const Model* model, const Tree* tree, const Node* node, int depth, bint forgetting
) noexcept nogil:
    """The cause for which a node is to be rebuilt, or NONE."""
    cdef bint ready
    if node.left == NONE:
        ready = node.contradictions >= node.patience and minority(node) > 0
        if not ready or depth >= model.options.max_depth:
            return NONE
        return Cause.FORGET if forgetting else Cause.GROWTH
    cdef double expected = <double>node.searched_rows * minority(node) / max(1, node.rows)
    ready = node.contradictions >= max(_least_wait(model, tree), REVIEW_SHARE * expected)
    if forgetting:
        return Cause.FORGET if ready or minority(node) == 0 else NONE
    return Cause.REVIEW if ready else NONE


cdef inline double _min_gain(const Model* model, const Tree* tree) noexcept nogil:
    """Nobody reads an extra tree, and the papers' stopping rules stay as they are written."""
    return model.options.min_gain if model.options.stop == Stop.PENALTY and not tree.extra else 0


cdef inline int _least_wait(const Model* model, const Tree* tree) noexcept nogil:
    """The contradictions that a new node waits for. A few matter less as their class grows.

    A model that seldom rebuilds has nothing to save by waiting, and follows a change sooner.
    """
    cdef double wait = WAIT_PER_GAIN * _min_gain(model, tree) * minority(&tree.nodes[0])
    cdef double rebuilt = model.totals.rebuilt / (model.counters.learned + 1.0)
    return <int>max(SHORTEST_WAIT, min(wait, LONGEST_WAIT * min(1.0, rebuilt / OFTEN_REBUILT)))


cdef int _rebuild(Model* model, int tree, int slot, int depth, int cause) except -1 nogil:
    cdef Tree* its = &model.trees[tree]
    cdef TreeIndex* tree_index = &model.tree_indexes[tree]
    cdef int root = model.scratch.path.nodes[depth]
    cdef Node old = its.nodes[root]
    cdef bint reported = not its.extra
    cdef bint rows_changed = cause == Cause.DRIFT or tree_index.restored
    cdef bint reviewing = old.left != NONE and not rows_changed and cause != Cause.GROWTH
    cdef Task task
    _set_task(model, tree, depth, reviewing, &task)
    gather_rows(model, tree, root)
    if cause == Cause.DRIFT and depth < min(model.options.max_depth // 2, SORT_KEY_DEPTH_MAX):
        task.sort_key = find_sort_key(model, old.change_began)
    if task.sort_key.feature != NONE:
        cause, rows_changed = Cause.REVIEW, False
        its.nodes[root].cusum = old.cusum = 0
    cdef int dropped = set_aside_obsolete(model, old.change_began) if cause == Cause.DRIFT else 0
    cdef int count = grow(&model.scratch.draft, &task)
    if cause == Cause.GROWTH and old.left == NONE and _only_moves_a_cut(model, tree, depth):
        return REBUILD_PARENT

    cdef bint changed = count != NO_BETTER_TEST and _differs(its, root, &model.scratch.draft, count)
    if not changed and not rows_changed:
        if reported:
            count_idle(model, reported_class(model, tree, slot), old.rows)
        return KEPT
    cdef Change* change = begin_event(model, tree, slot, depth, cause) if reported else NULL
    if dropped:
        drop_rows(model, tree, slot, depth, dropped)
    cdef int leaves = _replace_subtree(model, tree, count)
    if cause < Cause.DRIFT:
        carry_cusum(&old, &its.nodes[root])
    changed |= tree_index.flipped
    tree_index.flipped = False
    if reported:
        change.changed, change.rows_touched, change.rows_dropped = changed, old.rows, dropped
        change.leaves[<int>BEFORE] = (model.scratch.subtree.size() + 1) // 2
        change.leaves[<int>AFTER] = leaves
        if cause == Cause.DRIFT:
            change.began = old.change_began
        finish_event(model, tree, slot)
    return CHANGED if changed else KEPT


cdef bint _only_moves_a_cut(const Model* model, int tree, int depth) noexcept nogil:
    """Whether a leaf's draft tests the same feature as its parent, where the sibling is a leaf too.

    Regrowing the parent then moves its threshold. Otherwise one rule would become many.
    """
    cdef const Node* nodes = &model.trees[tree].nodes[0]
    cdef const Node* drafted = &model.scratch.draft.nodes[0]
    if depth == 0 or drafted.left == NONE or model.options.exact:
        return False
    cdef const Node* parent = &nodes[model.scratch.path.nodes[depth - 1]]
    cdef bint two_leaves = nodes[parent.left].left == NONE and nodes[parent.left + 1].left == NONE
    return two_leaves and parent.feature == drafted.feature


cdef int _set_task(Model* model, int tree, int depth, bint reviewing, Task* task) except -1 nogil:
    cdef const Tree* its = &model.trees[tree]
    cdef int root = model.scratch.path.nodes[depth]
    cdef const Node* node = &its.nodes[root]
    cdef uint64_t seed = mix(mix(mix(model.options.seed, model.counters.learned), tree), depth)
    cdef int other_rows = its.nodes[0].rows - node.rows
    cdef double gain, price
    task[0] = Task(depth, its.extra, seed, -INFINITY, 0, 0, other_rows, SortKey(NONE, 0), 0)
    task.least_gain = _min_gain(model, its) * _entropy(&its.nodes[0])
    if reviewing:
        gain = _entropy(node) - (
            _entropy(&its.nodes[node.left]) + _entropy(&its.nodes[node.left + 1])
        )
        price = penalty(&model.options, count_choices(model, tree), node.rows)
        if gain > price + 1e-9 and _surplus(its, root, KEEP_SHARE * task.least_gain) >= 0:
            task.gain_to_beat = gain + RIVAL_PENALTIES * price + RIVAL_SHARE * gain
    if sizes_matter(&model.options):
        _count_leaves(model, tree, 0, 1, task)
        _count_leaves(model, tree, root, -1, task)
    return 0


cdef double _surplus(const Tree* tree, int index, double price) noexcept nogil:
    """What a node's split and the best of those below it gain, less a price for each, in nats."""
    cdef const Node* node = &tree.nodes[index]
    cdef double surplus
    cdef int below
    if node.left == NONE or price == 0:
        return 0
    surplus = _entropy(node) - price
    for below in range(node.left, node.left + 2):
        surplus += max(0.0, _surplus(tree, below, price)) - _entropy(&tree.nodes[below])
    return surplus


cdef int _count_leaves(Model* model, int tree, int root, int sign, Task* task) except -1 nogil:
    cdef const Tree* its = &model.trees[tree]
    cdef int index
    list_subtree(its, root, &model.scratch.subtree)
    for index in model.scratch.subtree:
        if its.nodes[index].left == NONE:
            task.other_leaves += sign
            task.other_errors += sign * minority(&its.nodes[index])
    return 0


cdef inline double _entropy(const Node* node) noexcept nogil:
    return n_log_n(node.rows) - n_log_n(node.members) - n_log_n(node.rows - node.members)


cdef bint _differs(const Tree* tree, int root, Draft* draft, int count) noexcept nogil:
    """Whether the draft has any other test or side than the subtree at `root`."""
    cdef const Node* old
    cdef const Node* new
    cdef int index, place
    draft.notes[0].place = root
    for index in range(count):
        place = draft.notes[index].place
        if place == NONE:
            continue
        old = &tree.nodes[place]
        new = &draft.nodes[index]
        if old.left == NONE or new.left == NONE:
            if old.left != new.left or side(old, True) != side(new, True):
                return True
            continue
        if old.feature != new.feature or old.threshold != new.threshold:
            return True
        if old.nominal != new.nominal or old.missing_left != new.missing_left:
            return True
        if old.nominal and memcmp(
            tree.subsets.row(place), draft.subsets.row(index), 8 * tree.subsets.width()
        ):
            return True
        draft.notes[new.left].place, draft.notes[new.left + 1].place = old.left, old.left + 1
    return False


cdef int _replace_subtree(Model* model, int tree, int count) except -1 nogil:
    """Replace the listed subtree with the first `count` drafted nodes; return its leaves."""
    cdef Draft* draft = &model.scratch.draft
    cdef Tree* its = &model.trees[tree]
    cdef int index, place, left, pair, leaves = 0
    for index in range(1, <int>model.scratch.subtree.size(), 2):
        free_pair(model, tree, model.scratch.subtree[index])
    vector[int]().swap(model.tree_indexes[tree].leaf_rows[model.scratch.subtree[0]])
    for index in range(count):
        draft.notes[index].place = model.scratch.subtree[0] if index == 0 else NONE
    for index in range(count):
        place, left = draft.notes[index].place, draft.nodes[index].left
        if place == NONE:  # It was pruned.
            continue
        its.nodes[place] = draft.nodes[index]
        _reset_statistics(model, its, &its.nodes[place])
        if left == NONE:
            leaves += 1
            _list_rows(draft, index, &model.tree_indexes[tree].leaf_rows[place])
            refresh_references(model, tree, place)
            continue
        if draft.nodes[index].nominal:
            memcpy(its.subsets.edit(place), draft.subsets.row(index), 8 * its.subsets.width())
        pair = take_pair(model, tree)
        its.nodes[place].left = pair
        draft.notes[left].place, draft.notes[left + 1].place = pair, pair + 1
    return leaves


cdef int _list_rows(Draft* draft, int leaf, vector[int]* entries) except -1 nogil:
    cdef const Sample* rows = draft.order.data() + bounds_of(draft, leaf)[0]
    cdef int place
    entries.reserve(draft.nodes[leaf].rows + 8)  # This leaves room for the next few rows.
    entries.resize(draft.nodes[leaf].rows)
    for place in range(draft.nodes[leaf].rows):
        entries[0][place] = 2 * rows[place].slot + rows[place].member
    return 0


cdef void _reset_statistics(const Model* model, const Tree* tree, Node* node) noexcept nogil:
    node.born, node.searched_rows = model.counters.learned, node.rows
    node.patience = _least_wait(model, tree) if model.options.stop == Stop.PENALTY else 1
    node.fresh_rows = node.fresh_members = node.contradictions = 0
    node.seen = node.errors = node.change_began = node.recheck = 0
    node.cusum = node.cusum_relief = 0
    if node.left == NONE:  # A pruned test is cleared, or equal trees would differ in bytes.
        node.feature, node.threshold, node.log_choices = 0, 0, 0
        node.nominal = node.missing_left = False
