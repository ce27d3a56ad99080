"""One class's first tree, read as rules: its complexes, its picture and the reasons for marks."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from hedgerow.core import NONE, Frozen
from hedgerow.explain.advice import words_of
from hedgerow.explain.regions import Turn, conditions, gappy_features, members_of
from hedgerow.reports import Complex, Concept, Selector, TreeNode
from hedgerow.results import Condition, Explanation
from hedgerow.traits import Role

_EXAMPLES = 5


class ClassTree:
    """Nodes are numbered breadth first."""

    def __init__(self, model: Frozen, label: int) -> None:
        self._model, self._label, self._gappy = model, label, gappy_features(model)
        own_trees = model.trees_of(label)
        self._mirrored = not own_trees  # it reads the first class's tree the other way round
        self._tree = own_trees[0] if own_trees else 0
        self._nodes, self._subsets, self._numbers = model.tree(self._tree)
        self._inner = np.flatnonzero(self._nodes["left"] != NONE)  # the parents of the pairs
        self.name = model.class_names[label]
        self._explained: dict[int, Explanation] = {}  # by leaf, for objects that lack nothing new

    @property
    def leaves(self) -> NDArray[np.intp]:
        return np.flatnonzero(self._nodes["left"] == NONE)

    @property
    def depth(self) -> int:
        return len(self._path(len(self._nodes) - 1))

    def leaf(self, predicted: int) -> int:
        """The leaf that a prediction names."""
        return int(self._numbers[predicted])

    def since(self, predicted: int) -> tuple[int, int]:
        return self._model.since(self._tree, predicted)

    def counts(
        self, node: int | NDArray[np.intp], kind: str = ""
    ) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Rows and members; `kind` may be "fresh_"."""
        rows, members = self._nodes[f"{kind}rows"][node], self._nodes[f"{kind}members"][node]
        return rows, rows - members if self._mirrored else members

    def region(self, leaf: int, absent: frozenset[int] = frozenset()) -> tuple[Condition, ...]:
        """The text also speaks of missing values for the `absent` features."""
        turns = itertools.starmap(self._turn, self._path(leaf))
        return conditions(self._model, turns, self._gappy | absent)

    def explain(self, leaf: int, absent: frozenset[int]) -> Explanation:
        if absent <= self._gappy:
            if leaf not in self._explained:
                self._explained[leaf] = self._explain(leaf, frozenset())
            return self._explained[leaf]
        return self._explain(leaf, absent)

    def _explain(self, leaf: int, absent: frozenset[int]) -> Explanation:
        counts = map(int, (*self.counts(leaf), *self.counts(leaf, "fresh_")))
        rows, members, fresh_rows, fresh_members = counts
        holds, region = 2 * members > rows, self.region(leaf, absent)
        examples = self._examples(leaf, holds), self._examples(leaf, not holds)
        return Explanation(region, rows, members, fresh_rows, fresh_members, *examples)

    @functools.cached_property
    def concept(self) -> Concept:
        return self.concept_slice(0, len(self.complexes))

    def concept_slice(self, start: int, stop: int) -> Concept:
        complexes = []
        for leaf, spans, held, p_value in self.complexes[start:stop]:
            rows, members = map(int, self.counts(leaf))
            exception_ids = self._examples(leaf, False) if rows > members else ()
            evidence = members, rows - members, p_value, exception_ids
            selectors = tuple(self._selectors(spans, held))
            complexes.append(Complex(self.region(leaf), selectors, *evidence))
        rows = int(self._model.classes["rows"][self._label])
        return Concept(self.name, rows, tuple(complexes), self._words)

    @functools.cached_property
    def complexes(self) -> list[tuple[int, NDArray[np.float64], NDArray[np.uint64], float]]:
        """Each one's leaf, reference sets and p-value, largest support first."""
        p_values, (leaves, spans, held) = (
            self._model.p_values(self._tree),
            self._model.references(self._tree),
        )
        rows, members = self.counts(np.array(leaves, np.intp))
        ranked = [i for i in np.argsort(-members, kind="stable") if 2 * members[i] > rows[i]]
        return [(leaves[i], spans[i], held[i], p_values[leaves[i]]) for i in ranked]

    @functools.cached_property
    def _words(self) -> tuple[str, ...]:
        return words_of(self._model, self._label)

    def picture(self, node: int = 0, turns: Sequence[Turn] = ()) -> TreeNode:
        (rows, members), left = map(int, self.counts(node)), int(self._nodes["left"][node])
        branch = conditions(self._model, turns, self._gappy)[0].text if turns else self._scope
        if left == NONE:
            return TreeNode(branch, "not " * (2 * members <= rows) + self.name, rows, members)
        children = (self.picture(left + side, [self._turn(node, side == 0)]) for side in (0, 1))
        feature = self._model.feature_names[self._nodes["feature"][node]]
        return TreeNode(branch, feature, rows, members, tuple(children))

    @property
    def _scope(self) -> str:
        """Why the root has fewer rows than the window, if it has."""
        window = len(self._model.live_rows()[0])
        dropped = window - int(self._nodes["rows"][0])
        if not dropped:
            return ""
        return f"without {dropped:,} of the window's {window:,} rows, which a drift made obsolete"

    def _path(self, node: int) -> list[tuple[int, bool]]:
        """Each ancestor from the root down, and whether the path goes left there."""
        path = []
        while node:
            path.append((int(self._inner[(node - 1) // 2]), node % 2 == 1))
            node = path[-1][0]
        return path[::-1]

    def _turn(self, node: int, left: bool) -> Turn:
        return Turn.of(self._nodes[node], self._subsets[node], left)

    @functools.cached_property
    def _example_slots(self) -> NDArray[np.int32]:
        return self._model.examples(self._tree, _EXAMPLES)

    def _examples(self, leaf: int, members: bool) -> tuple[str, ...]:
        """The ids of the newest rows in the leaf that have the class, or that lack it."""
        slots = self._example_slots[leaf, int(members != self._mirrored)].tolist()
        return tuple(self._model.ids_at([slot for slot in slots if slot != NONE]))

    @functools.cached_property
    def _held_words(self) -> dict[int, range]:
        return self._model.held_words

    @functools.cached_property
    def _shown(self) -> list[int]:
        """The features that have reference sets: the users' own, if a test may use them."""
        kinds = self._model.kinds
        return list(np.flatnonzero((kinds["role"] <= Role.TIME) & (kinds["idle"] == 0)).tolist())

    def _selectors(
        self, spans: NDArray[np.float64], held: NDArray[np.uint64]
    ) -> Iterator[Selector]:
        for feature, (low, high) in zip(self._shown, spans.T[self._shown].tolist(), strict=True):
            name, categories = self._model.feature_names[feature], self._model.categories(feature)
            if categories is None:
                yield Selector(name, intervals=((low, high),) if low <= high else ())
            else:
                words = self._held_words[feature]
                codes = members_of(held[words.start : words.stop])
                yield Selector(name, tuple(categories[c] for c in codes if c < len(categories)))
