"""A tree's shape, for Python code that reads or copies whole trees."""

import numpy as np
from numpy.typing import NDArray

from hedgerow.layout import NONE, Forest, Records


def levels(nodes: Records, root: int) -> list[NDArray[np.intp]]:
    """The nodes at each depth, from left to right."""
    left, found = nodes["left"], [np.array([root], np.intp)]
    while len(pairs := left[found[-1]][left[found[-1]] != NONE]):
        found.append((pairs[:, None] + np.arange(2)).ravel())
    return found


def breadth_first(forest: Forest, tree: int) -> NDArray[np.intp]:
    return np.concatenate(levels(forest.nodes, forest.trees["root"][tree]))


def trees_of(forest: Forest, label: int) -> range:
    """The trees that a class owns: none, if it is the second class of a shared tree."""
    head = forest.head[0]
    first = label * int(head["trees_per_class"])
    return range(first, min(first + int(head["trees_per_class"]), int(head["trees"])))
