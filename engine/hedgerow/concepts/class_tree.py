"""One class's first tree, read as rules: its complexes, its picture and the reasons for marks."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from hedgerow.allocation import held_words
from hedgerow.answers.significance import log_p_value
from hedgerow.arrays import unpacked
from hedgerow.concepts.regions import Turn, conditions
from hedgerow.frozen import Frozen
from hedgerow.layout import DROPPED, NONE, PREVIOUS, Indexes
from hedgerow.reports import Complex, Concept, Selector, TreeNode
from hedgerow.results import Condition, Explanation
from hedgerow.tree.nodes import route
from hedgerow.tree.shape import levels, trees_of

_EXAMPLES = 5


class ClassTree:
    def __init__(self, model: Frozen, label: int) -> None:
        self._model, self._label, self._nodes = model, label, model.forest.nodes
        own_trees = trees_of(model.forest, label)
        self._mirrored = not own_trees  # it reads the first class's tree the other way round
        self._tree = own_trees[0] if own_trees else 0
        self._root = int(model.forest.trees["root"][self._tree])

    def counts(self, node: int | NDArray[np.intp], kind: str = "") -> tuple[Indexes, Indexes]:
        """Rows and members; `kind` may be "fresh_"."""
        rows, members = self._nodes[f"{kind}rows"][node], self._nodes[f"{kind}members"][node]
        return rows, rows - members if self._mirrored else members

    @functools.cached_property
    def levels(self) -> list[NDArray[np.intp]]:
        return levels(self._nodes, self._root)

    @functools.cached_property
    def leaves(self) -> NDArray[np.intp]:
        nodes = np.concatenate(self.levels)
        return nodes.compress(self._nodes["left"][nodes] == NONE)

    @functools.cached_property
    def concept_leaves(self) -> NDArray[np.intp]:
        rows, members = self.counts(self.leaves)
        return self.leaves[2 * members > rows]

    @functools.cached_property
    def _parents(self) -> dict[int, int]:
        """By a pair's left node."""
        inner = np.concatenate(self.levels)
        inner = inner[self._nodes["left"][inner] != NONE]
        return dict(zip(self._nodes["left"][inner].tolist(), inner.tolist(), strict=True))

    def _path(self, node: int) -> list[tuple[int, bool]]:
        """Each ancestor from the root down, and whether the path goes left there."""
        path = []
        while node != self._root:
            path.append((self._parents[node & ~1], node % 2 == 0))
            node = path[-1][0]
        return path[::-1]

    def _turn(self, node: int, left: bool) -> Turn:
        return Turn.of(self._nodes[node], self._model.forest.subsets[node], left)

    def region(self, leaf: int, absent: frozenset[int] = frozenset()) -> tuple[Condition, ...]:
        turns = itertools.starmap(self._turn, self._path(leaf))
        return conditions(self._model.schema, turns, self._model.gappy | absent)

    def explain(self, leaf: int, region: tuple[Condition, ...]) -> Explanation:
        counts = map(int, (*self.counts(leaf), *self.counts(leaf, "fresh_")))
        rows, members, fresh_rows, fresh_members = counts
        holds = 2 * members > rows
        examples = self._examples(leaf, holds), self._examples(leaf, not holds)
        return Explanation(region, rows, members, fresh_rows, fresh_members, *examples)

    @functools.cached_property
    def _leaf_by_slot(self) -> Indexes:
        forest, window, end = self._model.forest, self._model.window, self._model.head["end"]
        leaves = np.empty(end, np.int32)
        route(forest.nodes, forest.subsets, self._root, window.values, leaves)
        leaves[window.links[self._tree, :end, PREVIOUS] == DROPPED] = NONE
        return leaves

    def _examples(self, leaf: int, members: bool) -> tuple[str, ...]:
        """The ids of the newest rows in the leaf that have the class, or that lack it."""
        window, id_of = self._model.window, self._model.ids.id_of
        if not id_of:
            return ()
        slots = np.flatnonzero(self._leaf_by_slot == leaf)[::-1]
        has_class = window.labels[slots, self._label >> 6] >> np.uint64(self._label & 63) & 1
        slots = slots[window.rows["alive"][slots] & (has_class == members)]
        ids = filter(None, map(id_of.get, window.rows["serial"][slots].tolist()))
        return tuple(itertools.islice(ids, _EXAMPLES))

    @functools.cached_property
    def concept(self) -> Concept:
        complexes = map(self._complex, self.concept_leaves.tolist())
        rows = int(self._model.forest.classes["rows"][self._label])
        by_support = sorted(complexes, key=lambda complex_: -complex_.support)
        return Concept(self._model.classes[self._label], rows, tuple(by_support))

    def _complex(self, leaf: int) -> Complex:
        model, (rows, members) = self._model, map(int, self.counts(leaf))
        log_paths = sum(float(self._nodes["log_choices"][node]) for node, _ in self._path(leaf))
        node = self._nodes.view(np.recarray)[leaf]
        log_p = log_p_value(model.forest.log_factorials, node, log_paths, model.head["honest"])
        exception_ids = self._examples(leaf, False) if rows > members else ()
        selectors = tuple(self._selectors(leaf))
        p_value = min(1.0, math.exp(log_p))
        return Complex(
            self.region(leaf), selectors, members, rows - members, p_value, exception_ids
        )

    @functools.cached_property
    def _held_words(self) -> dict[int, range]:
        return held_words(self._model.schema, len(self._model.features))

    def _selectors(self, leaf: int) -> Iterator[Selector]:
        schema, (spans, held) = self._model.schema, self._model.references
        flags = unpacked(held[leaf], 64 * held.shape[1]).tolist()
        for feature, span in enumerate(spans[leaf, :, : len(self._model.features)].T.tolist()):
            name = schema.feature_names[feature]
            if words := self._held_words.get(feature):
                its_flags = flags[64 * words.start : 64 * words.stop]
                yield Selector(
                    name, tuple(itertools.compress(schema.categories[feature], its_flags))
                )
            else:
                yield Selector(name, intervals=((span[0], span[1]),) if span[0] <= span[1] else ())

    def picture(self, node: int = NONE, turns: Sequence[Turn] = ()) -> TreeNode:
        node = self._root if node == NONE else node
        model, (rows, members) = self._model, map(int, self.counts(node))
        branch = conditions(model.schema, turns, model.gappy)[0].text if turns else ""
        name, left = model.classes[self._label], int(self._nodes["left"][node])
        if left == NONE:
            return TreeNode(branch, name if 2 * members > rows else f"not {name}", rows, members)
        children = (self.picture(left + side, [self._turn(node, side == 0)]) for side in (0, 1))
        feature = model.schema.feature_names[self._nodes["feature"][node]]
        return TreeNode(branch, feature, rows, members, tuple(children))
