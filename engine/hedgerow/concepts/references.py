"""Reference sets: for each feature, the values or interval that a leaf's members took."""

import numpy as np

from hedgerow.bits import bit, copy_set, has
from hedgerow.jit import inline, kernel
from hedgerow.layout import NEXT, NONE, Floats, Forest, Records, References, Window
from hedgerow.tree.nodes import side


@inline
def widen(references: References, features: Records, leaf: int, row: Floats) -> bool:
    """Make the leaf's reference sets hold the row, and say whether any had to change."""
    lowest, highest = references.spans[leaf, 0], references.spans[leaf, 1]
    widened = False
    for feature in range(len(row)):  # comparisons with NaN are false, so missing changes nothing
        value, low, high = row[feature], lowest[feature], highest[feature]
        widened |= (value < low) | (value > high)
        lowest[feature] = value if value < low else low
        highest[feature] = value if value > high else high
    for feature in range(len(row) if references.held.shape[1] else 0):
        if features[feature].nominal and row[feature] == row[feature]:
            member = 64 * features[feature].word + int(row[feature])
            widened |= not has(references.held, leaf, member)
            references.held[leaf, member >> 6] |= bit(member)
    return widened


@inline
def in_concept(forest: Forest, tree: int, leaf: int) -> bool:
    mirrored = forest.head[0].mirrored
    its_side = side(forest.nodes[leaf], mirrored)
    return not forest.trees[tree].extra and (its_side > 0 or (mirrored and its_side < 0))


@inline
def is_on_majority_side(forest: Forest, window: Window, tree: int, leaf: int, slot: int) -> bool:
    node = forest.nodes[leaf]
    return has(window.labels, slot, forest.trees[tree].owner) == bool(2 * node.members > node.rows)


@kernel
def refresh(forest: Forest, window: Window, references: References, tree: int, leaf: int) -> None:
    """Work out a leaf's reference sets from the rows that it has now."""
    if not in_concept(forest, tree, leaf):
        return
    for feature in range(references.spans.shape[2]):
        references.spans[leaf, 0, feature], references.spans[leaf, 1, feature] = np.inf, -np.inf
    for word in range(references.held.shape[1]):
        references.held[leaf, word] = 0
    slot = forest.nodes[leaf].first_row
    while slot != NONE:
        if is_on_majority_side(forest, window, tree, leaf, slot):
            widen(references, forest.features, leaf, window.values[slot])
        slot = window.links[tree, slot, NEXT]


@kernel
def betrays(
    forest: Forest, window: Window, references: References, tree: int, leaf: int, row: Floats
) -> bool:
    """Whether a reference set holds a value of this departed row that no member has."""
    for feature in range(forest.head[0].features):
        value, spans = row[feature], references.spans[leaf]
        at_edge = value == spans[0, feature] or value == spans[1, feature]
        if value == value and (at_edge or forest.features[feature].nominal):
            slot = forest.nodes[leaf].first_row
            while slot != NONE and not (
                window.values[slot, feature] == value
                and is_on_majority_side(forest, window, tree, leaf, slot)
            ):
                slot = window.links[tree, slot, NEXT]
            if slot == NONE:
                return True
    return False


@inline
def move(references: References, source: int, target: int) -> None:
    for feature in range(references.spans.shape[2]):
        references.spans[target, 0, feature] = references.spans[source, 0, feature]
        references.spans[target, 1, feature] = references.spans[source, 1, feature]
    copy_set(references.held, source, references.held, target)
