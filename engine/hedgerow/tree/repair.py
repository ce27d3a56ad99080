"""Decide whether a contradiction calls for a rebuild, and of which subtree on the row's path."""

import numpy as np

from hedgerow import journal as log
from hedgerow.bits import has, mix
from hedgerow.jit import inline, kernel
from hedgerow.layout import DROPPED, NEXT, NONE, PREVIOUS, Floats, Record, Records
from hedgerow.results import Cause
from hedgerow.state import State
from hedgerow.tree import drift
from hedgerow.tree.graft import gather, graft, is_unchanged
from hedgerow.tree.grow import NO_ROOM, UNBEATEN, Task, grow, penalty, sizes_matter
from hedgerow.tree.nodes import collect, minority, trace

KEPT, CHANGED = 0, 1
_PARENT_AT_FAULT = 2

_REVIEW_SHARE = 0.75  # of the contradictions that a node's rows would bring with no test at all
_REVIEW_WAIT = 4.0  # contradictions at the least
_RIVAL_PENALTIES = 0.5  # a rival must lead by this many penalties,
_RIVAL_SHARE = 0.1  # and by this share of the standing test's gain
_GROWTH_WAIT = 0.25  # of its minority, after a leaf found no split that pays


@kernel
def repair(state: State, tree: int, slot: int, forgetting: bool) -> int:
    """Rebuild at most one subtree on the path of the row in hand: the highest that is due.

    Returns KEPT, CHANGED or NO_ROOM. After NO_ROOM, a second call carries on where this one was.
    """
    forest, path = state.forest, state.workshop.path
    head, about = forest.head[0], forest.trees[tree]
    leaf_depth = trace(forest.nodes, forest.subsets, about.root, state.workshop.row, path)
    for depth in range(leaf_depth + 1):
        node = forest.nodes[path[depth]]
        cause = Cause.FORGET.value if about.restored else _due(head, node, depth, forgetting)
        if cause == NONE:
            continue
        top, result = depth + 1, _PARENT_AT_FAULT
        while result == _PARENT_AT_FAULT:  # a second call in the source would double compile time
            top -= 1
            result = _rebuild(state, tree, slot, top, cause)
        if result != KEPT or cause == Cause.DRIFT or about.restored:
            return result
        node.contradictions, node.searched_rows = 0, node.rows
        node.patience = 1 if head.exact else max(1, int(_GROWTH_WAIT * minority(node)))
    return KEPT


@inline
def _due(head: Record, node: Record, depth: int, forgetting: bool) -> int:
    if node.cusum >= drift.ALARM and not forgetting:
        return Cause.DRIFT.value
    if node.left == NONE:
        ready = node.contradictions >= node.patience and minority(node) and depth < head.max_depth
        return (Cause.FORGET.value if forgetting else Cause.GROWTH.value) if ready else NONE
    expected = node.searched_rows * minority(node) / max(1, node.rows)
    ready = node.contradictions >= max(_REVIEW_WAIT, _REVIEW_SHARE * expected) and not head.exact
    if forgetting:
        return Cause.FORGET.value if ready or minority(node) == 0 else NONE
    return Cause.REVIEW.value if ready else NONE


@kernel
def _rebuild(state: State, tree: int, slot: int, depth: int, cause: int) -> int:
    forest, window, references, journal, workshop = state
    head, about, draft = forest.head[0], forest.trees[tree], workshop.draft
    root = workshop.path[depth]
    node = forest.nodes[root]
    rows, began = node.rows, node.change_began
    rows_changed, growing = cause == Cause.DRIFT or about.restored, cause == Cause.GROWTH
    task = _task(state, tree, depth, node.left != NONE and not rows_changed and not growing)
    subtree = workshop.found[: collect(forest.nodes, root, workshop.found)]
    gather(forest, window, tree, subtree, workshop.marks, draft)
    dropped = 0
    if cause == Cause.DRIFT:
        dropped = drift.set_aside_obsolete(window, draft, workshop.arrived, began, head.learned)
    count = grow(head, workshop.search, draft, window.values, forest.features, task)
    if count == NO_ROOM or count > head.free_nodes + len(subtree):
        return NO_ROOM
    if growing and node.left == NONE and _only_moves_a_cut(state, depth):
        return _PARENT_AT_FAULT

    owner = log.subject(forest, window.labels, tree, slot)
    changed = count != UNBEATEN and not is_unchanged(forest, root, draft, count)
    if not changed and not rows_changed:
        if not about.extra:
            log.count_idle(forest, journal, owner, rows)
        return KEPT
    if not about.extra:
        begin_event(state, tree, slot, depth, cause)
    if dropped:
        _drop(state, tree, slot, depth, dropped)
    watch = node.seen, node.errors, node.cusum, node.cusum_relief, node.change_began
    stirring = cause < Cause.DRIFT and node.cusum >= drift.STIRRING
    leaves = graft(forest, window, references, tree, subtree, draft, count)
    if stirring:
        node.seen, node.errors, node.cusum, node.cusum_relief, node.change_began = watch
    changed |= about.flipped
    about.flipped = False
    if not about.extra:
        event = journal.events[head.events]
        event.changed, event.rows_touched, event.rows_dropped = changed, rows, dropped
        event.leaves[log.BEFORE], event.leaves[log.AFTER] = (len(subtree) + 1) // 2, leaves
        event.began = began if cause == Cause.DRIFT else head.learned
        finish_event(state, tree)
    return CHANGED if changed else KEPT


@inline
def _only_moves_a_cut(state: State, depth: int) -> bool:
    """Whether a leaf's draft asks again what its parent asks, where the sibling is a leaf too.

    Regrowing the parent then moves its threshold. Otherwise one rule would turn into slices.
    """
    nodes, drafted = state.forest.nodes, state.workshop.draft.nodes[0]
    if depth == 0 or drafted.left == NONE or state.forest.head[0].exact:
        return False
    parent = nodes[state.workshop.path[depth - 1]]
    two_leaves = nodes[parent.left].left == NONE and nodes[parent.left + 1].left == NONE
    return bool(two_leaves and parent.feature == drafted.feature)


@inline
def _task(state: State, tree: int, depth: int, reviewing: bool) -> Task:
    forest, workshop = state.forest, state.workshop
    head, nodes, about = forest.head[0], forest.nodes, forest.trees[tree]
    root = workshop.path[depth]
    node = nodes[root]
    gain_to_beat = -np.inf
    if reviewing:
        gain, price = _gain(nodes, node, workshop.search.n_log_n), penalty(head, node.rows)
        if gain > price + 1e-9:
            gain_to_beat = gain + _RIVAL_PENALTIES * price + _RIVAL_SHARE * gain
    leaves, errors = 0, 0
    for top, sign in ((about.root, 1), (root, -1)):
        for index in workshop.found[
            : collect(nodes, top, workshop.found) if sizes_matter(head) else 0
        ]:
            if nodes[index].left == NONE:
                leaves += sign
                errors += sign * minority(nodes[index])
    luck = mix(mix(mix(np.uint64(head.seed), head.learned), tree), depth)
    other_rows = int(np.int64(nodes[about.root].rows - node.rows))
    return Task(depth, about.extra, luck, gain_to_beat, leaves, errors, other_rows)


@inline
def _gain(nodes: Records, node: Record, n_log_n: Floats) -> float:
    children = _entropy(nodes[node.left], n_log_n) + _entropy(nodes[node.left + 1], n_log_n)
    return _entropy(node, n_log_n) - children


@inline
def _entropy(node: Record, n_log_n: Floats) -> float:
    return float(n_log_n[node.rows] - n_log_n[node.members] - n_log_n[node.rows - node.members])


@inline
def _drop(state: State, tree: int, alarm_slot: int, depth: int, dropped: int) -> None:
    """Take the rows that were set aside out of this tree, remembering whose alarm it was."""
    nodes, path, draft = state.forest.nodes, state.workshop.path, state.workshop.draft
    kept, links = draft.nodes[0], state.window.links
    for slot in draft.order[kept.rows : kept.rows + dropped]:
        links[tree, slot, NEXT], links[tree, slot, PREVIOUS] = alarm_slot, DROPPED
    state.window.rows[alarm_slot].raised_alarm = True
    lost_members = nodes[path[depth]].members - kept.members
    for index in path[:depth]:
        nodes[index].rows -= dropped
        nodes[index].members -= lost_members


@inline
def begin_event(state: State, tree: int, slot: int, depth: int, cause: int) -> None:
    """Start an event with the rule that held the row in hand, as it was before the row came."""
    forest, journal, labels = state.forest, state.journal, state.window.labels
    owner = log.subject(forest, labels, tree, slot)
    log.begin(forest, journal, owner, cause, depth)
    log.write_rule(forest, journal, tree, state.workshop.row, log.BEFORE)
    if cause <= Cause.DRIFT:  # the row is already counted
        event = journal.events[forest.head[0].events]
        event.rows[log.BEFORE] -= 1
        event.members[log.BEFORE] -= has(labels, slot, owner)


@inline
def finish_event(state: State, tree: int) -> None:
    log.write_rule(state.forest, state.journal, tree, state.workshop.row, log.AFTER)
    log.finish(state.forest, state.journal)
