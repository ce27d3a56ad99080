"""Add whole trees to a model: for a new class, or from a snapshot."""

import numpy as np
from numpy.typing import NDArray

from hedgerow.allocation import with_free_nodes
from hedgerow.arrays import raw, taken
from hedgerow.gate import enrol_window
from hedgerow.layout import NODE, NONE, Bits, Records
from hedgerow.settings import CONFORMAL_ALPHAS
from hedgerow.state import State
from hedgerow.tree import recency
from hedgerow.tree.shape import breadth_first


def plant(state: State, nodes: Records, subsets: Bits) -> tuple[State, NDArray[np.intp]]:
    """Add the next tree from its nodes, breadth first. Also returns where each node went.

    Of `left`, only whether it is NONE matters. The caller links the rows.
    """
    state = with_free_nodes(state, len(nodes) + 1)
    forest = state.forest
    head, pool, pairs = forest.head[0], forest.nodes["left"], []
    for _ in range((len(nodes) + 1) // 2):  # the root has a pair to itself
        pairs.append(int(head["free_pair"]))
        head["free_pair"] = pool[pairs[-1]]
    head["free_nodes"] -= 2 * len(pairs)
    places = np.delete((np.array(pairs)[:, None] + np.arange(2)).ravel(), 1)
    raw(forest.nodes)[places] = raw(nodes)
    pool[places[nodes["left"] != NONE]] = pairs[1:]
    forest.subsets[places] = 0
    forest.subsets[places, : subsets.shape[1]] = subsets
    about = forest.trees[head["trees"]]
    about["owner"], copy = divmod(head["trees"], head["trees_per_class"])
    about["root"], about["extra"] = places[0], copy > 0
    head["trees"] += 1
    return state, places


def trees_for(state: State, classes: int) -> int:
    head = state.forest.head[0]
    shared = classes == 2 and not head["multilabel"]
    return int(head["trees_per_class"]) * (1 if shared else classes)


def add_class(state: State, weight: float) -> State:
    head = state.forest.head[0]
    about = state.forest.classes[head["classes"]]
    about["weight"], about["thresholds"] = weight, CONFORMAL_ALPHAS
    head["classes"] += 1
    if head["mirrored"] and head["classes"] > 2:
        head["mirrored"] = False
        for tree in range(head["trees_per_class"]):
            state = _plant_mirror_image(state, tree)
    while head["trees"] < trees_for(state, int(head["classes"])):
        state = _plant_leaf(state)
    return state


def _plant_mirror_image(state: State, source: int) -> State:
    """Give the second class a copy of the tree that it shared with the first."""
    order = breadth_first(state.forest, source)
    nodes = taken(state.forest.nodes, order)
    for kind in ("", "fresh_", "recent_", "latest_"):
        nodes[f"{kind}members"] = np.maximum(0, nodes[f"{kind}rows"] - nodes[f"{kind}members"])
    state, places = plant(state, nodes, state.forest.subsets[order])
    state.window.links[state.forest.head[0]["trees"] - 1] = state.window.links[source]
    for sets in state.references:
        sets[places] = sets[order]
    return state


def _plant_leaf(state: State) -> State:
    """A tree that has the whole window as its negatives."""
    head, nodes = state.forest.head[0], np.zeros(1, NODE)
    leaf = nodes[0]
    leaf["left"] = leaf["first_row"] = NONE
    leaf["born"], leaf["searched_rows"], leaf["patience"] = head["learned"], head["rows"], 1
    leaf["recent_rows"], leaf["latest_rows"] = np.minimum(head["rows"], recency.FULL_COUNTS)
    state, _ = plant(state, nodes, np.zeros((1, 1), np.uint64))
    enrol_window(state.forest, state.window, int(head["trees"]) - 1, state.workshop.path)
    return state
