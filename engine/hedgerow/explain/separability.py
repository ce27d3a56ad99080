"""ADT's split rule: the test that best separates the classes of some complexes."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from hedgerow import core
from hedgerow.explain.regions import number_text
from hedgerow.explain.render import listed, varying
from hedgerow.reports import Feature

Floats: TypeAlias = NDArray[np.float64]
Indexes: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Interval: TypeAlias = tuple[float, float]
ReferenceSet: TypeAlias = tuple[Interval, ...]  # disjoint and rising; a category is (code, code)


class Box:
    """An l-complex as numbers. Boxes compare by identity, so sets of them are fast."""

    def __init__(self, name: str, sets: Iterable[ReferenceSet]) -> None:
        self.name = name  # of its class
        self.sets = tuple(sets)
        self.starts, self.intervals = packed(self.sets)

    def covers(self, values: Floats) -> Flags:
        return core.covered(self.starts, self.intervals, values)


Live: TypeAlias = frozenset[Box]

NO_BRANCH = -1
ENDPOINTS_MAX = 8  # with more, as real features have, a branch for each is too many to read


@dataclass(frozen=True, eq=False)
class Fork:
    """A test of one feature. Cell 2i + 1 is endpoint i, and cell 2i is the gap below it."""

    feature: int
    endpoints: Floats
    branch_of_cell: Indexes
    branches: tuple[Live, ...]

    def route(self, values: Floats) -> Indexes:
        """Each value's branch. NaN sorts into the last gap, which like the first has none."""
        return self.branch_of_cell[_cells(self.endpoints, values)]

    def phrase(self, feature: Feature, branch: int) -> str:
        if feature.kind != "nominal":
            return " or ".join(self._stretches(feature.name, branch))
        codes = self.endpoints[self.branch_of_cell[1::2] == branch]
        return f"{feature.name} is {listed(feature.categories[int(code)] for code in codes)}"

    def _stretches(self, name: str, branch: int) -> Iterator[str]:
        inside = np.concatenate([[False], self.branch_of_cell == branch, [False]])
        for first, after in np.flatnonzero(inside[1:] != inside[:-1]).reshape(-1, 2).tolist():
            low, high = (
                number_text(self.endpoints.item((cell - 1) // 2)) for cell in (first, after)
            )
            below, above = "<=" if first % 2 else "<", "<" if after % 2 else "<="
            yield f"{name} is {low}" if low == high else f"{low} {below} {name} {above} {high}"


@dataclass(frozen=True)
class Joint:
    """A test of several features, which together tell every class from every other."""

    features: tuple[int, ...]


def packed(sets: Sequence[ReferenceSet]) -> tuple[Indexes, Floats]:
    starts = np.array([0, *itertools.accumulate(map(len, sets))], np.int64)
    return starts, np.array([pair for one in sets for pair in one], np.float64).reshape(-1, 2)


def points(values: Iterable[float]) -> ReferenceSet:
    return tuple((value, value) for value in sorted(set(values)))


def union(sets: Iterable[ReferenceSet]) -> ReferenceSet:
    merged: list[Interval] = []
    for low, high in sorted(itertools.chain.from_iterable(sets)):
        if not merged or low > merged[-1][1]:
            merged.append((low, high))
        elif high > merged[-1][1]:
            merged[-1] = (merged[-1][0], high)
    return tuple(merged)


def have_common_value(sets: Iterable[ReferenceSet]) -> bool:
    distinct = set(sets)
    intervals = list(itertools.chain.from_iterable(distinct))
    lows, highs = sorted(low for low, _ in intervals), sorted(high for _, high in intervals)
    # Each set's intervals are disjoint, so look for a point where one of each is open.
    return any(low <= high for low, high in zip(lows[len(distinct) - 1 :], highs, strict=False))


def best_test(
    live: Live, nominal: Sequence[bool], are_apart: Callable[[tuple[int, ...]], bool]
) -> Fork | Joint | None:
    """Rank the admissible tests by higher CL, fewer features, higher S, and then lower index."""
    classes = _by_class(live)
    columns = [list(zip(*(box.sets for box in boxes), strict=True)) for boxes in classes.values()]

    def rating(feature: int) -> tuple[int, float]:
        return separability([union(sets[feature]) for sets in columns], nominal[feature])

    ratings = {
        feature: rating(feature)
        for feature in range(len(nominal))
        if _divides([one for sets in columns for one in sets[feature]])
    }
    best = max(ratings, key=ratings.__getitem__, default=None)
    if best is None or ratings[best][0] < len(classes):
        rests = {varying([box.sets for box in boxes]) for boxes in classes.values()}
        for size, rivals in itertools.groupby(sorted(sorted(rests), key=len), key=len):
            if size > 1 and (apart := list(filter(are_apart, rivals))):
                return Joint(max(apart, key=lambda rest: sum(rating(one)[1] for one in rest)))
    return None if best is None else _fork(live, best, nominal[best])


def separability(sets: Sequence[ReferenceSet], nominal: bool) -> tuple[int, float]:
    """Rate a feature from each class's reference set: the classes that it isolates, and S."""
    present = [one for one in sets if one]
    if len(present) < 2:
        return 0, 0.0
    isolated, separation = core.separate(*packed(present), nominal)
    return isolated, round(separation, 12)  # so that ties are ties


def _by_class(live: Live) -> dict[str, list[Box]]:
    """The boxes of each class, with the classes in the order of their names."""
    classes: dict[str, list[Box]] = {}
    for box in live:
        classes.setdefault(box.name, []).append(box)
    return dict(sorted(classes.items()))


def _divides(sets: Sequence[ReferenceSet]) -> bool:
    """Whether every branch would lose a complex, among those that have the feature at all."""
    return any(sets) and not have_common_value(filter(None, sets))


def _cells(endpoints: Floats, values: Floats) -> Indexes:
    return endpoints.searchsorted(values, "left") + endpoints.searchsorted(values, "right")


def _fork(live: Live, feature: int, nominal: bool) -> Fork | None:
    boxes = list(live)
    starts, intervals = packed([box.sets[feature] for box in boxes])
    endpoints = np.unique(intervals)
    if not nominal and len(endpoints) > ENDPOINTS_MAX:
        return None
    cells: list[list[Box]] = [[] for _ in range(2 * len(endpoints) + 1)]
    owners = np.repeat(np.arange(len(boxes)), np.diff(starts)).tolist()
    for owner, (first, last) in zip(owners, _cells(endpoints, intervals).tolist(), strict=True):
        for cell in cells[first : last + 1]:
            cell.append(boxes[owner])
    numbers: dict[Live, int] = {}
    branch_of_cell = [
        numbers.setdefault(frozenset(cell), len(numbers)) if cell else NO_BRANCH for cell in cells
    ]
    return Fork(feature, endpoints, np.array(branch_of_cell), tuple(numbers))
