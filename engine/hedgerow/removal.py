"""Take a row out of the window and the trees, by eviction or because a user forgets it."""

from hedgerow import journal as log
from hedgerow.bits import copy_set, has
from hedgerow.concepts import references
from hedgerow.gate import enrol
from hedgerow.jit import inline, kernel
from hedgerow.layout import DROPPED, NEXT, NONE, PREVIOUS
from hedgerow.results import Cause
from hedgerow.state import State
from hedgerow.tree import recency
from hedgerow.tree.nodes import free_pair, side, trace, unlink
from hedgerow.tree.repair import begin_event, finish_event
from hedgerow.window import count_row


@kernel
def remove(state: State, slot: int, cause: int) -> None:
    """Take the row in hand, subtract it along its paths and, if forgetting, mark repairs due."""
    forest, window = state.forest, state.window
    head = forest.head[0]
    for feature in range(head.features):
        state.workshop.row[feature] = window.values[slot, feature]
    count_row(forest, window, slot, -1)
    window.rows[slot].alive = False
    for tree in range(head.trees):
        about = forest.trees[tree]
        counted = window.links[tree, slot, PREVIOUS] != DROPPED
        if counted:
            _subtract(state, tree, slot, cause)
        if cause == Cause.FORGET:
            about.restored = window.rows[slot].raised_alarm and _restore(state, tree, slot)
            about.due = counted or about.restored


@inline
def _subtract(state: State, tree: int, slot: int, cause: int) -> None:
    forest, window, row, path = state.forest, state.window, state.workshop.row, state.workshop.path
    head, about, nodes = forest.head[0], forest.trees[tree], forest.nodes
    depth = trace(nodes, forest.subsets, about.root, row, path)
    place, serial = path[depth], window.rows[slot].serial
    leaf, member = nodes[place], has(window.labels, slot, about.owner)
    old_side, emptied = side(leaf, head.mirrored), leaf.rows == 1 and depth > 0
    for index in path[: depth + 1]:
        node = nodes[index]
        node.rows -= 1
        node.members -= member
        if cause == Cause.FORGET:  # a forgotten row casts doubt on the tests that it helped choose
            node.contradictions += 1
            node.cusum = 0.0 if serial >= node.change_began else node.cusum
            recency.level(node)
    if serial >= leaf.born:
        leaf.fresh_rows -= 1
        leaf.fresh_members -= member
    unlink(window.links, tree, leaf, slot)

    flipped = side(leaf, head.mirrored) != old_side
    reported = (emptied or flipped) and not about.extra
    if reported:
        begin_event(state, tree, slot, depth - emptied, cause)
        event = state.journal.events[head.events]
        event.rows[log.BEFORE] += 1
        event.members[log.BEFORE] += has(window.labels, slot, event.owner)
        event.leaves[log.BEFORE] += emptied
    if emptied:
        _promote_sibling(state, path[depth - 1], place)
    elif flipped or (
        cause == Cause.FORGET
        and references.in_concept(forest, tree, place)
        and references.betrays(forest, window, state.references, tree, place, row)
    ):
        references.refresh(forest, window, state.references, tree, place)
    if reported:
        finish_event(state, tree)


@inline
def _promote_sibling(state: State, parent: int, empty_leaf: int) -> None:
    """Remove a test that no longer divides anything; else trees would outgrow their window."""
    forest = state.forest
    pair = forest.nodes[parent].left
    sibling = 2 * pair + 1 - empty_leaf
    forest.nodes[parent] = forest.nodes[sibling]
    copy_set(forest.subsets, sibling, forest.subsets, parent)
    if forest.nodes[parent].left == NONE:
        references.move(state.references, sibling, parent)
    free_pair(forest.head[0], forest.nodes, pair)


@inline
def _restore(state: State, tree: int, alarm_slot: int) -> bool:
    """Bring back the rows that were dropped on this row's alarm, which was a false one."""
    window, restored = state.window, False
    for slot in range(alarm_slot):
        links = window.links[tree, slot]
        if links[PREVIOUS] == DROPPED and links[NEXT] == alarm_slot and window.rows[slot].alive:
            enrol(state.forest, window, tree, slot, state.workshop.path)
            restored = True
    return restored
