"""ADT's decision tree, built from the concepts alone.

After Franco-Arcega, Sánchez-Díaz and Ruiz-Shulcloper, "ADT: A decision tree algorithm based on
concepts". A node is the set of complexes that are still live there, and its test depends on nothing
else. So a test is found only when a row or a reader first reaches it, and serves every later tree
in which those complexes are unchanged.
"""

import math
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from hedgerow.core import Complexes
from hedgerow.explain.render import selector_text
from hedgerow.explain.separability import (
    NO_BRANCH,
    Box,
    Floats,
    Fork,
    Indexes,
    Joint,
    Live,
    best_test,
    by_class,
    cell_runs,
    points,
)
from hedgerow.names import canonical
from hedgerow.reports import Concept, Feature, Selector, TreeNode

# The depth cap, in two-way tests: a fork of eight branches uses three levels. That bounds the
# tree's width too, which a plain cap would not.
LEVELS_MAX = 10
NO_CLASS = -1

_TESTS_KEPT = 4 << LEVELS_MAX
_TOUCHING = math.ulp(0.0)  # only a distance of 0 is less
_SELECTORS_SHOWN = 8

_Key: TypeAlias = tuple[str, tuple[Selector, ...]]


class ConceptTree:
    """Safe from any thread: racing to find a test only finds the same one twice."""

    def __init__(
        self,
        concepts: Sequence[Concept],
        features: Sequence[Feature],
        previous: "ConceptTree | None" = None,
    ) -> None:
        self._features = tuple(features)
        self._nominal = [feature.kind == "nominal" for feature in features]
        self._coding = [(feature.name, feature.kind, feature.categories) for feature in features]
        if previous is not None and previous._coding != self._coding:
            previous = None
        self._codes: list[dict[str, int]] = (
            previous._codes
            if previous
            else [{text: code for code, text in enumerate(one.categories)} for one in features]
        )
        self._boxes: dict[_Key, Box] = {}
        self._places: dict[Box, int] = {}  # in the table
        self._supports: dict[Box, int] = {}
        self._table, self._classes = self._tabulate(concepts, previous._boxes if previous else {})
        self._root = frozenset(self._places)
        inherited = list(previous._tests.copy().items())[-_TESTS_KEPT:] if previous else []
        self._tests: dict[Live, Fork | Joint | None] = {
            live: test for live, test in inherited if live <= self._root
        }
        self.searches = 0  # for a test that could not be inherited

    def classify(self, values: Floats) -> NDArray[np.int32]:
        """Each row's class as an index into the concepts; NO_CLASS if none has a complex.

        Rows pass down in blocks, so the interpreter works once for a node and never for a row.
        """
        values = np.ascontiguousarray(values, np.float64)
        if values.shape[1] < len(self._features):
            raise ValueError(f"rows need {len(self._features)} values, not {values.shape[1]}")
        answers = np.full(len(values), NO_CLASS, np.int32)
        if self._root:
            self._descend(self._root, LEVELS_MAX, values, np.arange(len(values)), answers)
        return answers

    def root(self) -> TreeNode:
        """The whole tree. A node's rows are the supports of its complexes, summed."""
        if not self._root:
            return TreeNode("", "no concepts yet", 0)
        return self._node("", self._root, LEVELS_MAX)

    def _tabulate(
        self, concepts: Sequence[Concept], known: dict[_Key, Box]
    ) -> tuple[Complexes, Indexes]:
        """Enter the complexes with the best supported first, since the first wins a tie."""
        ranked = [(index, one) for index, its in enumerate(concepts) for one in its.complexes]
        ranked.sort(key=lambda pair: -pair[1].support)
        columns = {feature.name: column for column, feature in enumerate(self._features)}
        required = np.zeros((len(ranked), len(columns)), np.bool_)
        classes: list[int] = []
        for index, one in ranked:
            key = (concepts[index].name, one.selectors)
            box = self._boxes.setdefault(key, known.get(key) or self._box(key))
            self._supports[box] = self._supports.get(box, 0) + one.support
            if box not in self._places:
                self._places[box] = len(classes)
                for condition in one.region:
                    required[len(classes), columns[condition.feature]] = not condition.missing
                classes.append(index)
        ends = np.array([box.starts[1:] for box in self._places], np.int64)
        ranges = [
            0.0 if one.low is None or one.high is None else one.high - one.low
            for one in self._features
        ]
        table = Complexes(
            np.append(0, np.diff(ends, prepend=0).cumsum()),
            np.concatenate([np.empty((0, 2)), *(box.intervals for box in self._places)]),
            required,
            np.array(classes, np.int64),
            np.where(self._nominal, 0.0, ranges),
        )
        return table, np.array(classes, np.int64)

    def _box(self, key: _Key) -> Box:
        name, selectors = key
        by_feature = {selector.feature: selector for selector in selectors}
        chosen = (by_feature[feature.name] for feature in self._features)
        sets = (
            selector.intervals or points(codes[text] for text in selector.values)
            for selector, codes in zip(chosen, self._codes, strict=True)
        )
        return Box(name, sets)

    def _test(self, live: Live, levels: int) -> Fork | Joint | None:
        """The node's test; None at a leaf, and at a resolver, where the nearest complex answers."""
        if live not in self._tests:
            test = None
            if len({box.name for box in live}) > 1:
                if not levels:
                    return None
                places = self._places_of(live)
                test = best_test(
                    live,
                    self._nominal,
                    lambda rest: self._table.are_apart(places, np.array(rest, np.int64)),
                )
                self.searches += 1
            self._tests[live] = test
        test = self._tests[live]
        return test if levels >= (_levels(test) if isinstance(test, Fork) else 1) else None

    def _places_of(self, live: Live) -> Indexes:
        return np.array(sorted(map(self._places.__getitem__, live)), np.int64)

    def _descend(
        self, live: Live, levels: int, values: Floats, rows: Indexes, answers: NDArray[np.int32]
    ) -> None:
        test = self._test(live, levels)
        if isinstance(test, Fork):
            branches = test.route(values[rows, test.feature])
            for branch in np.unique(branches[branches != NO_BRANCH]).tolist():
                below, its_rows = test.branches[branch], rows[branches == branch]
                self._descend(
                    below, _levels_below(test, below, live, levels), values, its_rows, answers
                )
            rows = rows[branches == NO_BRANCH]
        elif isinstance(test, Joint):
            features, places = np.array(test.features, np.int64), self._places_of(live)
            whole = rows[~np.isnan(values[np.ix_(rows, features)]).any(axis=1)]
            self._table.find_nearest(places, features, _TOUCHING, values, whole, answers)
            rows = rows[answers[rows] == NO_CLASS]
        if len(rows):
            places = self._places_of(live)
            classes = self._classes[places]
            answers[rows] = classes[0]  # stands at a leaf, and if every distance overflows
            if (classes != classes[0]).any():
                features = np.arange(len(self._features))
                self._table.find_nearest(places, features, math.inf, values, rows, answers)

    def _node(self, branch: str, live: Live, levels: int) -> TreeNode:
        test, classes = self._test(live, levels), by_class(live)
        rows = sum(self._supports[box] for box in live)
        if len(classes) == 1:
            return TreeNode(branch, next(iter(classes)), rows)
        if isinstance(test, Fork):
            children = [
                self._node(
                    self._branch_text(test, number), below, _levels_below(test, below, live, levels)
                )
                for number, below in enumerate(test.branches)
            ]
            label = self._features[test.feature].name
        else:
            children = [
                self._node(
                    self._joint_text(test, boxes) if test else "nearest", frozenset(boxes), 0
                )
                for boxes in classes.values()
            ]
            names = [self._features[feature].name for feature in test.features] if test else []
            label = ", ".join(names) or "nearest complex"
        return TreeNode(branch, label, rows, children=tuple(children))

    def _branch_text(self, fork: Fork, branch: int) -> str:
        feature = self._features[fork.feature]
        if feature.kind != "nominal":
            return " or ".join(_stretches(feature.name, fork, branch))
        codes = fork.endpoints[fork.branch_of_cell[1::2] == branch]
        texts = sorted(feature.categories[int(code)] for code in codes)
        if len(texts) == 1:
            return f"{feature.name} = {texts[0]}"
        return f"{feature.name} in {{{', '.join(texts)}}}"

    def _joint_text(self, joint: Joint, boxes: Sequence[Box]) -> str:
        if len(boxes) > 1 and len(boxes) * len(joint.features) > _SELECTORS_SHOWN:
            return f"in one of {len(boxes):,} complexes"
        names, its = {self._features[feature].name for feature in joint.features}, set(boxes)
        rests = {
            " and ".join(selector_text(one) for one in selectors if one.feature in names)
            for (_, selectors), box in self._boxes.items()
            if box in its
        }
        return " or ".join(sorted(rests))


class LatestConceptTree:
    """A model's latest concept tree, kept so that the next can reuse its tests."""

    def __init__(self) -> None:
        self._latest: ConceptTree | None = None

    def build(self, concepts: Sequence[Concept], features: Sequence[Feature]) -> ConceptTree:
        self._latest = tree = ConceptTree(concepts, features, self._latest)
        return tree


def _levels(fork: Fork) -> int:
    return max(1, (len(fork.branches) - 1).bit_length())


def _levels_below(fork: Fork, below: Live, live: Live, levels: int) -> int:
    """A pooled branch may keep every complex, and would then meet the same test again."""
    return levels - _levels(fork) if len(below) < len(live) else 0


def _stretches(name: str, fork: Fork, branch: int) -> Iterator[str]:
    for first, last in cell_runs(fork, branch):
        low, high = (
            canonical(fork.endpoints[(first - 1) // 2]),
            canonical(fork.endpoints[last // 2]),
        )
        if low == high:
            yield f"{name} = {low}"
        else:
            yield f"{low} {'≤' if first % 2 else '<'} {name} {'≤' if last % 2 else '<'} {high}"
