"""Move rows from a subtree into a draft, and put the finished draft in the subtree's place."""

import numpy as np

from hedgerow.bits import bit, copy_set, has, lowest
from hedgerow.concepts.references import refresh
from hedgerow.jit import inline, kernel
from hedgerow.layout import NEXT, NONE, Bits, Forest, Indexes, Record, References, Window
from hedgerow.settings import Stop
from hedgerow.tree.nodes import free_pair, link, take_pair
from hedgerow.tree.workshop import Draft

_FIRST_PATIENCE = 4  # contradictions; a leaf that split for each one would chase noise


@kernel
def gather(
    forest: Forest, window: Window, tree: int, subtree: Indexes, marks: Bits, draft: Draft
) -> None:
    """Make the subtree's rows the draft's root. Passing them through a bit set sorts them."""
    first, last = _mark_rows(forest, window, tree, subtree, marks, draft.spill)
    root, owner = forest.nodes[subtree[0]], forest.trees[tree].owner
    other, member = 0, root.rows - root.members
    draft.bounds[0, 0], draft.bounds[0, 1], draft.bounds[0, 2] = other, member, root.rows
    for word in range(first >> 6, (last >> 6) + 1):
        remaining, marks[0, word] = marks[0, word], 0
        while remaining:
            slot = 64 * word + lowest(remaining)
            remaining &= remaining - np.uint64(1)
            is_member = has(window.labels, slot, owner)
            draft.order[member if is_member else other] = slot
            member += is_member
            other += 1 - is_member


@inline
def _mark_rows(
    forest: Forest, window: Window, tree: int, subtree: Indexes, marks: Bits, cursors: Indexes
) -> tuple[int, int]:
    """Return the first and last slot. The leaves' lists advance together, so waits overlap."""
    first, last, count = len(window.rows), 0, 0
    for index in subtree:
        cursors[count] = forest.nodes[index].first_row
        count += forest.nodes[index].left == NONE and cursors[count] != NONE
    while count:
        still = 0
        for position in range(count):
            slot = cursors[position]
            marks[0, slot >> 6] |= bit(slot)
            first, last = min(first, slot), max(last, slot)
            cursors[still] = following = window.links[tree, slot, NEXT]
            still += following != NONE
        count = still
    return first, last


@kernel
def is_unchanged(forest: Forest, root: int, draft: Draft, count: int) -> bool:
    """Whether the draft has the very tests and sides of the subtree at `root`."""
    draft.notes[0].node = root
    same = True
    for index in range(count):
        place = draft.notes[index].node
        if place == NONE:
            continue
        old, new = forest.nodes[place], draft.nodes[index]
        if old.left == NONE and new.left == NONE:
            same &= np.sign(2 * old.members - old.rows) == np.sign(2 * new.members - new.rows)
        elif old.left == NONE or new.left == NONE:
            return False
        else:
            same &= old.feature == new.feature and old.threshold == new.threshold
            same &= old.nominal == new.nominal and old.missing_left == new.missing_left
            for word in range(draft.subsets.shape[1]):
                same &= forest.subsets[place, word] == draft.subsets[index, word]
            draft.notes[new.left].node, draft.notes[new.left + 1].node = old.left, old.left + 1
    return same


@kernel
def graft(
    forest: Forest,
    window: Window,
    references: References,
    tree: int,
    subtree: Indexes,
    draft: Draft,
    count: int,
) -> int:
    """Replace the subtree with the first `count` drafted nodes; return the number of leaves."""
    head, nodes = forest.head[0], forest.nodes
    for position in range(1, len(subtree), 2):
        free_pair(head, nodes, subtree[position])
    for index in range(count):
        draft.notes[index].node = subtree[0] if index == 0 else NONE
    leaves = 0
    for index in range(count):
        place, left = draft.notes[index].node, draft.nodes[index].left
        if place == NONE:  # pruned away
            continue
        nodes[place] = draft.nodes[index]
        node = nodes[place]
        _start_afresh(node, head)
        if left != NONE:
            copy_set(draft.subsets, index, forest.subsets, place)
            node.left = take_pair(head, nodes)
            draft.notes[left].node, draft.notes[left + 1].node = node.left, node.left + 1
        else:
            leaves += 1
            for slot in draft.order[draft.bounds[index, 0] : draft.bounds[index, 2]]:
                link(window.links, tree, node, slot)
            refresh(forest, window, references, tree, place)
    return leaves


@inline
def _start_afresh(node: Record, head: Record) -> None:
    node.first_row, node.born, node.searched_rows = NONE, head.learned, node.rows
    node.patience = _FIRST_PATIENCE if head.stop == Stop.PENALTY else 1
    node.fresh_rows = node.fresh_members = node.contradictions = 0
    node.seen = node.errors = node.change_began = 0
    node.cusum = node.cusum_relief = 0.0
    if node.left == NONE:  # a pruned test must not linger, or equal trees would differ in bytes
        node.feature, node.threshold, node.log_choices = 0, 0.0, 0.0
        node.nominal = node.missing_left = False
