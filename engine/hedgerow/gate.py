"""The coverage gate: add a labelled row to the window and the trees, and say if it was covered."""

from hedgerow.bits import copy_set, has
from hedgerow.concepts.references import refresh, widen
from hedgerow.jit import entry, inline, kernel
from hedgerow.layout import DROPPED, PREVIOUS, Bits, Forest, Indexes, Window
from hedgerow.results import Outcome
from hedgerow.state import State
from hedgerow.tree import drift, recency
from hedgerow.tree.nodes import link, side, trace
from hedgerow.window import count_row


@inline
def admit(state: State, labels: Bits, index: int) -> int:
    """Count the row in hand along its trails, and mark the trees that it contradicts as due.

    Changes no test. Returns COVERED, WIDENED or, for a row on the wrong side, EXCEPTION.
    """
    forest, window, row = state.forest, state.window, state.workshop.row
    head = forest.head[0]
    slot = head.end
    for feature in range(head.features):
        value, about = row[feature] + 0.0, forest.features[feature]  # -0.0 becomes 0.0
        row[feature] = value
        window.values[slot, feature] = value
        about.low = value if value < about.low else about.low
        about.high = value if value > about.high else about.high
        about.present += value == value
    copy_set(labels, index, window.labels, slot)
    window.rows[slot].serial, window.rows[slot].alive = head.learned, True
    head.end += 1
    head.learned += 1
    count_row(forest, window, slot, 1)
    outcome = Outcome.COVERED.value
    for tree in range(head.trees):
        outcome = max(outcome, _observe(state, tree, slot))
    for tree in range(
        head.trees if outcome < Outcome.EXCEPTION and head.trees_per_class > 1 else 0
    ):
        forest.trees[tree].due = False  # the gate holds for the extra trees too
    return outcome


@inline
def _observe(state: State, tree: int, slot: int) -> int:
    forest, window, row = state.forest, state.window, state.workshop.row
    head, about, nodes = forest.head[0], forest.trees[tree], forest.nodes
    path, depth = state.workshop.trails[tree].path, state.workshop.trails[tree].depth
    leaf, member = nodes[path[depth]], has(window.labels, slot, about.owner)
    old_side = side(leaf, head.mirrored)
    wrong = old_side != (1 if member else -1)
    for index in path[: depth + 1]:
        node = nodes[index]
        node.rows += 1
        node.members += member
        node.contradictions += wrong
        recency.note(node, member)
        if not head.exact:
            drift.watch(node, wrong, head.learned - 1)
    leaf.fresh_rows += 1
    leaf.fresh_members += member
    link(window.links, tree, leaf, slot)
    about.due = wrong
    if about.extra:
        return Outcome.COVERED.value
    if wrong:
        about.flipped = side(leaf, head.mirrored) != old_side
        if about.flipped:
            refresh(forest, window, state.references, tree, path[depth])
        return Outcome.EXCEPTION.value
    if (member or head.mirrored) and widen(state.references, forest.features, path[depth], row):
        return Outcome.WIDENED.value
    return Outcome.COVERED.value


@kernel
def enrol(forest: Forest, window: Window, tree: int, slot: int, path: Indexes) -> None:
    """Count a row that is already in the window into a tree that lacks it."""
    nodes, about = forest.nodes, forest.trees[tree]
    depth = trace(nodes, forest.subsets, about.root, window.values[slot], path)
    member, leaf = has(window.labels, slot, about.owner), nodes[path[depth]]
    for index in path[: depth + 1]:
        nodes[index].rows += 1
        nodes[index].members += member
    if window.rows[slot].serial >= leaf.born:
        leaf.fresh_rows += 1
        leaf.fresh_members += member
    link(window.links, tree, leaf, slot)


@entry
def enrol_window(forest: Forest, window: Window, tree: int, path: Indexes) -> None:
    """Count every row into a tree that has none yet, except those marked as dropped from it."""
    for slot in range(forest.head[0].end):
        if window.rows[slot].alive and window.links[tree, slot, PREVIOUS] != DROPPED:
            enrol(forest, window, tree, slot, path)
