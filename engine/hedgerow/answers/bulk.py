"""Answer many objects at once. Objects that reach the same leaves share one answer."""

import math
from typing import NamedTuple

import numpy as np

from hedgerow.answers.reading import answer
from hedgerow.jit import entry, inline
from hedgerow.layout import NONE, READING, TRAIL, Floats, Forest, Indexes, Records
from hedgerow.tree.nodes import goes_left

_BLOCK_ROWS = 256  # routed together, while their readings are still in the cache
_FEW_ROWS = 16


class Memory(NamedTuple):
    by_leaf: Records  # READING[node], zeroed
    twins: Indexes  # by a hash of leaves, a row that reached them, or NONE; a power of two long
    moving: Indexes  # [row of the block still on its way, (that row, its node)]
    trails: Records = np.zeros(0, TRAIL)  # only learning needs them


NO_MEMORY = Memory(np.zeros(0, READING), np.zeros(0, np.int32), np.zeros((0, 2), np.int32))


def read(forest: Forest, values: Floats, query: tuple[float, int, int]) -> tuple[Records, Indexes]:
    """Readings by row and class, and each row's best class, for values by feature and row."""
    head, rows, memory = forest.head[0], values.shape[1], NO_MEMORY
    readings, best = np.empty((rows, head["classes"]), READING), np.empty(rows, np.int32)
    if rows > _FEW_ROWS and head["trees_per_class"] == 1 and head["classes"]:
        memory = Memory(
            np.zeros(len(forest.nodes), READING),
            np.full(1 << min(14, rows.bit_length()), NONE, np.int32),
            np.empty((_BLOCK_ROWS, 2), np.int32),
        )
    row = np.empty(len(values))
    answer_rows(forest, np.ascontiguousarray(values), query, readings, best, memory, row)
    return readings, best


@entry
def answer_rows(
    forest: Forest,
    values: Floats,
    query: tuple[float, int, int],
    readings: Records,
    best: Indexes,
    memory: Memory,
    row: Floats,
) -> None:
    """Answer each column of `values`."""
    alpha, strategy, level = query
    log_alpha, by_leaf = math.log(alpha), memory.by_leaf
    for index in range(values.shape[1]):
        if len(by_leaf):
            if index % _BLOCK_ROWS == 0:
                _route_block(forest, values, index, readings, memory.moving)
            twin = _find_twin(forest.head[0].trees, readings, index, memory.twins)
            if twin != NONE:
                for label in range(readings.shape[1]):
                    readings[index, label] = readings[twin, label]
                best[index] = best[twin]
                continue
        for feature in range(values.shape[0]):
            row[feature] = values[feature, index]
        its = readings[index]
        best[index] = answer(forest, row, log_alpha, strategy, level, its, by_leaf, memory.trails)


@inline
def _route_block(
    forest: Forest, values: Floats, start: int, readings: Records, moving: Indexes
) -> None:
    """Enter each row's leaves. Rows descend a level at a time, so no turn waits for the last."""
    nodes = forest.nodes
    for tree in range(forest.head[0].trees):
        root, count = forest.trees[tree].root, min(_BLOCK_ROWS, values.shape[1] - start)
        for position in range(count):
            moving[position, 0], moving[position, 1] = start + position, root
            readings[start + position, tree].leaf = root
        while count and nodes[root].left != NONE:
            still = 0
            for position in range(count):
                # Unsigned indexes skip the check for a negative one.
                index, at = np.uint32(moving[position, 0]), np.uint32(moving[position, 1])
                node = nodes[at]
                value = values[np.uint32(node.feature), index]
                reached = np.uint32(node.left + 1 - goes_left(node, forest.subsets, int(at), value))
                readings[index, tree].leaf = reached
                moving[np.uint32(still), 0], moving[np.uint32(still), 1] = index, reached
                still += nodes[reached].left != NONE
            count = still


@inline
def _find_twin(trees: int, readings: Records, index: int, twins: Indexes) -> int:
    """An earlier row with the same leaves as this one, or NONE."""
    key = 0
    for tree in range(trees):
        key = (key * 31 + readings[index, tree].leaf) & (len(twins) - 1)
    twin = int(twins[key])
    twins[key] = index
    for tree in range(trees if twin != NONE else 0):
        if readings[twin, tree].leaf != readings[index, tree].leaf:
            return NONE
    return twin
