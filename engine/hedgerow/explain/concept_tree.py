"""ADT's decision tree, which tells the concepts apart.

After Franco-Arcega, Sánchez-Díaz and Ruiz-Shulcloper, "ADT: A decision tree algorithm based on
concepts". A node has the complexes that are still live there, and the objects that reach it. The
paper's test may rule out as little as one complex a level, so it is taken only where that is sure
to be enough. Other nodes make the two-way cut that best sorts their objects by the concept that
covers each. A test is found only when a row or a reader first reaches it.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from hedgerow import limits
from hedgerow.core import NONE, Complexes, Frozen, grow_table
from hedgerow.explain.regions import Turn, conditions, memberships
from hedgerow.explain.render import class_text, selector_text
from hedgerow.explain.separability import (
    NO_BRANCH,
    Box,
    Flags,
    Floats,
    Fork,
    Indexes,
    Joint,
    ReferenceSet,
    best_test,
    points,
)
from hedgerow.reports import Complex, Concept, Feature, TreeNode
from hedgerow.results import Condition
from hedgerow.settings import Settings

LEVELS_MAX = 10
BRANCHES_MAX = 8
NO_CLASS = -1

_SAMPLE_ROWS = 8192  # that tests are chosen on; counts are of all objects
_ROWS_AT_ONCE = 1 << 14
_SELECTORS_SHOWN = 8
_DIGITS = 5
_LEAF_WORTH = 0.002  # to be drawn, a leaf must put this share of some class in its right place
_TOUCHING = math.ulp(0.0)  # only a distance of 0 is less
_ANY_VALUE = ((-math.inf, math.inf),)
_ONE_CUT = Settings(stop="purity", max_depth=1)


class Objects(Protocol):
    """Those that the concepts were learned from, as a table with a column for each feature."""

    rows: int
    features: Sequence[Feature]  # a kind other than numeric or nominal is only ever cut

    def values(self, rows: Indexes) -> Floats: ...

    def counts(self, rows: Indexes) -> tuple[Indexes, Indexes]:
        """The objects that each row stands for, and its members by concept."""

    def phrase(self, turn: Turn, gappy: bool) -> str:
        """One side of a cut in words, which speak of missing values if `gappy`."""


class WindowObjects:
    """A model's window. `own` are its users' features; the others are derived from those."""

    def __init__(self, model: Frozen, own: Sequence[Feature]) -> None:
        self._model, self._slots = model, model.live_rows()[0]
        self.rows, by_name = len(self._slots), {one.name: one for one in own}
        ranges = model.ranges[["low", "high"]].tolist()
        self.features: Sequence[Feature] = [
            Feature(
                name,
                by_name[name].kind if name in by_name else "derived",
                model.categories(code) or (),
                *(ranges[code] if ranges[code][0] <= ranges[code][1] else ()),
            )
            for code, name in enumerate(model.feature_names)
        ]

    def values(self, rows: Indexes) -> Floats:
        return self._model.rows_at(self._slots[rows].tolist())[0]

    def counts(self, rows: Indexes) -> tuple[Indexes, Indexes]:
        members = memberships(self._model, self._slots[rows].tolist())
        return np.ones(len(rows), np.int64), members.astype(np.int64)

    def phrase(self, turn: Turn, gappy: bool) -> str:
        return conditions(self._model, [turn], [turn.feature] * gappy)[0].text


@dataclass(eq=False)
class _Node:
    live: Indexes  # places in the table of complexes, rising
    rows: Indexes  # of the sample; never none, so every path is possible
    levels: int  # that are left


class _Test(NamedTuple):
    features: Sequence[int]
    route: Callable[[Floats, Indexes], Indexes]  # gives some rows' branches, or NO_BRANCH
    phrase: Callable[[int], str]  # of a branch
    children: dict[int, _Node]  # by branch; one that no object takes is left out


class _Drawn(NamedTuple):
    node: TreeNode
    leaves: int
    tally: Indexes  # by class: the objects that are given it, and those that have it
    placed: Indexes  # by class: its objects in leaves that name it without a "perhaps"


class ConceptTree:
    """Safe from any thread: of two that race to find a test, the first one's is kept."""

    def __init__(self, concepts: Sequence[Concept], objects: Objects) -> None:
        self._names, self._objects = [concept.name for concept in concepts], objects
        self._features = features = objects.features
        self._nominal = np.array(
            [one.kind == "nominal" or bool(one.categories) for one in features], np.bool_
        )
        self._columns = {one.name: column for column, one in enumerate(features)}
        self._codes = [{text: n for n, text in enumerate(one.categories)} for one in features]
        # The best supported come first, since the first wins a tie.
        ranked = [(index, one) for index, its in enumerate(concepts) for one in its.complexes]
        ranked.sort(key=lambda pair: -pair[1].support)
        self._complexes = [one for _, one in ranked]
        self._classes = np.array([index for index, _ in ranked], np.int64)
        self._boxes = [self._box(self._names[index], one) for index, one in ranked]
        self._tabulate()
        size = min(objects.rows, _SAMPLE_ROWS)
        self._sample = objects.values(np.arange(size) * objects.rows // max(1, size))
        self._root = _Node(np.arange(len(ranked)), np.arange(size), LEVELS_MAX)
        self._tests: dict[_Node, _Test | None] = {}

    def classify(self, values: Floats) -> NDArray[np.int32]:
        """Each row's class as an index into the concepts; NO_CLASS if none has a complex."""
        values = np.ascontiguousarray(values, np.float64)
        if values.shape[1] < len(self._features):
            raise ValueError(f"rows need {len(self._features)} values, not {values.shape[1]}")
        answers = np.full(len(values), NO_CLASS, np.int32)
        if self._boxes:
            for _, rows, classes in self._descend(self._root, values, np.arange(len(values))):
                answers[rows] = classes
        return answers

    def root(self) -> TreeNode:
        """The tree, without the tests that place few objects. A node's rows are its objects.

        A leaf names the class that its objects are given, with "mostly" if some are given another.
        Its members are those that were learned with that class; if they are no majority, "perhaps".
        If more were learned with another class, it names and counts that one first.
        """
        if not self._boxes:
            return TreeNode("", "no concepts yet", self._objects.rows)
        ended: dict[_Node, Indexes] = {}
        for start in range(0, self._objects.rows, _ROWS_AT_ONCE):
            part = np.arange(start, min(self._objects.rows, start + _ROWS_AT_ONCE))
            values, (counts, members) = self._objects.values(part), self._objects.counts(part)
            for node, rows, classes in self._descend(self._root, values, part - start):
                tally = ended.setdefault(node, np.zeros((2, len(self._names)), np.int64))
                np.add.at(tally[0], classes, counts[rows])
                tally[1] += members[rows].sum(axis=0)
        sizes = np.sum([tally[1] for tally in ended.values()], axis=0).clip(1)
        return self._draw("", self._root, ended, sizes).node

    def _box(self, name: str, one: Complex) -> Box:
        sets: list[ReferenceSet] = [_ANY_VALUE] * len(self._features)
        for condition in one.region:  # a derived feature has no selector, so its rule stands in
            sets[self._columns[condition.feature]] = self._passing(condition)
        for selector in one.selectors:
            column = self._columns[selector.feature]
            sets[column] = selector.intervals or points(
                map(self._codes[column].__getitem__, selector.values)
            )
        return Box(name, sets)

    def _passing(self, condition: Condition) -> ReferenceSet:
        codes, named = self._codes[self._columns[condition.feature]], condition.one_of
        if codes or named is not None:
            passing = set(codes if named is None else named) - set(condition.none_of)
            return points(codes[text] for text in passing if text in codes)
        low = -math.inf if condition.above is None else math.nextafter(condition.above, math.inf)
        return ((low, math.inf if condition.at_most is None else condition.at_most),)

    def _tabulate(self) -> None:
        self._required = np.zeros((len(self._boxes), len(self._features)), np.bool_)
        in_rules = np.zeros(len(self._features), np.bool_)
        for place, one in enumerate(self._complexes):
            for condition in one.region:
                in_rules[self._columns[condition.feature]] = True
                self._required[place, self._columns[condition.feature]] = not condition.missing
        # Cuts keep to the features that the rules speak of. The paper's complexes have no rules.
        selected = [self._columns[s.feature] for one in self._complexes[:1] for s in one.selectors]
        self._cuttable = np.flatnonzero(in_rules) if in_rules.any() else np.array(selected, np.intp)
        ends = np.array([box.starts[1:] for box in self._boxes], np.int64)
        starts = np.append(0, np.diff(ends, prepend=0).cumsum())
        intervals = np.concatenate([np.empty((0, 2)), *(box.intervals for box in self._boxes)])
        spans = np.nan_to_num([(one.high or 0.0) - (one.low or 0.0) for one in self._features])
        sets, ranges = (starts, intervals, self._required), np.where(self._nominal, 0.0, spans)
        self._by_class = Complexes(*sets, self._classes, ranges)
        self._by_place = Complexes(*sets, np.arange(len(self._boxes)), ranges)

    def _nearest(self, live: Indexes, values: Floats, rows: Indexes) -> NDArray[np.int32]:
        """The places of the rows' nearest complexes; the first's, if every distance overflows."""
        places, features = np.full(len(values), live[0], np.int32), np.arange(len(self._features))
        self._by_place.find_nearest(live, features, math.inf, values, rows, places)
        return places[rows]

    @functools.cached_property
    def _owners(self) -> NDArray[np.int32]:
        """The complex that covers each row of the sample, or NONE."""
        root, features = self._root, np.arange(len(self._features))
        places = np.full(len(root.rows), NONE, np.int32)
        self._by_place.find_nearest(root.live, features, _TOUCHING, self._sample, root.rows, places)
        return places

    def _covered(self, rows: Indexes) -> Indexes:
        """Only these choose tests: the others would have the tree trace guesses."""
        covered: Indexes = rows[self._owners[rows] != NONE]
        return covered

    def _descend(
        self, node: _Node, values: Floats, rows: Indexes
    ) -> Iterator[tuple[_Node, Indexes, Indexes]]:
        """Each node where rows end, with those rows and their classes.

        Rows pass down in blocks, so the interpreter works once for a node and never for a row.
        """
        if test := self._test(node):
            branches, stay = test.route(values, rows), np.ones(len(rows), np.bool_)
            for branch, child in test.children.items():
                if (taken := branches == branch).any():
                    stay &= ~taken
                    yield from self._descend(child, values, rows[taken])
            rows = rows[stay]
        if len(rows):
            live = node.live if self._is_mixed(node.live) else node.live[:1]
            yield node, rows, self._classes[self._nearest(live, values, rows)]

    def _is_mixed(self, places: NDArray[np.integer]) -> bool:
        return bool((self._classes[places] != self._classes[places[:1]]).any())

    def _test(self, node: _Node) -> _Test | None:
        if node not in self._tests:
            test = None
            is_open = node.levels and self._is_mixed(node.live)
            if is_open and self._is_mixed(self._owners[self._covered(node.rows)]):
                test = self._papers_test(node) or self._cut(node)
            self._tests.setdefault(node, test)
        return self._tests[node]

    def _papers_test(self, node: _Node) -> _Test | None:
        """None unless it is sure to finish, reads briefly, and leaves each object its complex."""
        if len(node.live) > node.levels + 1:
            return None
        places = {self._boxes[place]: place for place in node.live.tolist()}
        largest = np.bincount(self._classes[node.live]).max()

        def are_apart(features: tuple[int, ...]) -> bool:
            is_short = largest * len(features) <= _SELECTORS_SHOWN
            return is_short and self._by_class.are_apart(node.live, np.array(features, np.int64))

        found = best_test(frozenset(places), self._nominal.tolist(), are_apart)
        if found is None:
            return None
        if isinstance(found, Fork):
            lives = [np.array(sorted(map(places.__getitem__, its))) for its in found.branches]
            test = self._fork(found)
        else:
            lives = [node.live[self._classes[node.live] == c] for c in range(len(self._names))]
            test = self._joint(found, node.live)
        branches = test.route(self._sample, node.rows)
        if NO_BRANCH in branches or not all(self._is_plain(f, node.live) for f in test.features):
            return None
        for branch in np.unique(branches).tolist():
            rows = node.rows[branches == branch]
            if not np.isin(self._owners[self._covered(rows)], lives[branch]).all():
                return None
            test.children[branch] = _Node(lives[branch], rows, node.levels - 1)
        return test if 1 < len(test.children) <= BRANCHES_MAX else None

    def _is_plain(self, feature: int, live: Indexes) -> bool:
        """Whether the ends of its reference sets can be read as they are, as a cut's always can."""
        ends = (end for place in live for span in self._boxes[place].sets[feature] for end in span)
        are_short = all(math.isfinite(end) and float(f"{end:.{_DIGITS}g}") == end for end in ends)
        return are_short and self._features[feature].kind in ("numeric", "nominal")

    def _fork(self, fork: Fork) -> _Test:
        return _Test(
            [fork.feature],
            lambda values, rows: fork.route(values[rows, fork.feature]),
            functools.partial(fork.phrase, self._features[fork.feature]),
            {},
        )

    def _joint(self, joint: Joint, live: Indexes) -> _Test:
        """Its branches are the classes."""
        features = np.array(joint.features, np.int64)
        names = {self._features[feature].name for feature in joint.features}

        def route(values: Floats, rows: Indexes) -> Indexes:
            whole = rows[~np.isnan(values[np.ix_(rows, features)]).any(axis=1)]
            classes = np.full(len(values), NO_BRANCH, np.int32)
            self._by_class.find_nearest(live, features, _TOUCHING, values, whole, classes)
            return classes[rows].astype(np.int64)

        def phrase(branch: int) -> str:
            its = (self._complexes[place] for place in live[self._classes[live] == branch])
            rests = {
                " and ".join(selector_text(s) for s in one.selectors if s.feature in names)
                for one in its
            }
            return " or ".join(sorted(rests))

        return _Test(joint.features, route, phrase, {})

    def _cut(self, node: _Node) -> _Test | None:
        covered = self._covered(node.rows)
        classes = self._classes[self._owners[covered]]
        table = self._sample[np.ix_(covered[classes.argsort(kind="stable")], self._cuttable)]
        nominal, sizes = self._nominal[self._cuttable], np.unique(classes, return_counts=True)[1]
        table[:, nominal] = np.minimum(table[:, nominal], limits.CATEGORIES_MAX)
        nodes, subsets, _ = grow_table(_ONE_CUT, table, nominal.tolist(), sizes.tolist())
        if nodes["left"][0] == NONE:
            return None
        feature = int(self._cuttable[nodes["feature"][0]])
        sides = [Turn.of(nodes[0], subsets[0], left) for left in (True, False)]
        sides = [side._replace(feature=feature) for side in sides]
        turn, gappy = sides[0], bool(np.isnan(self._sample[node.rows, feature]).any())

        def route(values: Floats, rows: Indexes) -> Indexes:
            cells = values[rows, feature]
            left = (
                cells <= turn.threshold if turn.subset is None else np.isin(cells, [*turn.subset])
            )
            return np.where(
                np.isnan(cells), 1 - turn.missing_left if gappy else NO_BRANCH, 1 - left
            )

        test = _Test([feature], route, lambda side: self._objects.phrase(sides[side], gappy), {})
        branches = route(self._sample, node.rows)
        for side in np.unique(branches).tolist():
            rows, reached = node.rows[branches == side], self._reach(node.live, sides[side], gappy)
            if reached.any():
                test.children[side] = _Node(node.live[reached], rows, node.levels - 1)
        return test if len(test.children) > 1 else None

    def _reach(self, live: Indexes, turn: Turn, gappy: bool) -> Flags:
        """Which complexes could cover a row on this side of a cut."""

        def reaches(low: float, high: float) -> bool:
            if turn.subset is not None:
                return low < high or (low in turn.subset) == turn.left
            return low <= turn.threshold if turn.left else high > turn.threshold

        sets = (self._boxes[place].sets[turn.feature] for place in live.tolist())
        reached: Flags = np.array([any(reaches(*span) for span in its) for its in sets], np.bool_)
        if gappy and turn.missing_left == turn.left:
            reached |= ~self._required[live, turn.feature]
        return reached

    def _draw(
        self, branch: str, node: _Node, ended: dict[_Node, Indexes], sizes: Indexes
    ) -> _Drawn:
        if not (test := self._test(node)):
            return self._leaf(branch, ended[node])
        parts = [self._draw(test.phrase(n), its, ended, sizes) for n, its in test.children.items()]
        if node in ended:  # objects outside the sample that fit no branch
            parts.append(self._leaf("otherwise", ended[node]))
        leaf = self._leaf(branch, np.sum([part.tally for part in parts], axis=0))
        leaves, placed = sum(p.leaves for p in parts), np.sum([p.placed for p in parts], axis=0)
        gain = ((placed - leaf.placed).clip(0) / sizes).sum()
        if node is not self._root and gain < _LEAF_WORTH * (leaves - 1):
            return leaf
        label = ", ".join(self._features[feature].name for feature in test.features)
        drawn = TreeNode(branch, label, leaf.node.rows, None, tuple(part.node for part in parts))
        return _Drawn(drawn, leaves, leaf.tally, placed)

    def _leaf(self, branch: str, tally: Indexes) -> _Drawn:
        given, members = tally
        best, rows = given.argmax(), int(given.sum())
        holds = bool(2 * members[best] > rows)
        hedge = "perhaps " if not holds else "mostly " if given[best] < rows else ""
        label, named = hedge + class_text(self._names[best]), best
        if not holds and members.max() > members[best]:
            named = members.argmax()
            hedge = "perhaps " if 2 * members[named] <= rows else ""
            given_name = class_text(self._names[best])
            label = f"{hedge}{class_text(self._names[named])}, but the rules give {given_name}"
        placed = np.where(np.arange(len(given)) == best, holds * np.minimum(given, members), 0)
        return _Drawn(TreeNode(branch, label, rows, int(members[named])), 1, tally, placed)
