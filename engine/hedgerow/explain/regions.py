"""A path through a tree, simplified to one condition for each feature."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.core import Frozen
from hedgerow.explain.times import time_text
from hedgerow.results import Condition

_CATEGORIES_SHOWN = 12
_FORMER = -1  # stands for the categories of an old rule whose codes have gone to others


class Turn(NamedTuple):
    """A test, and the side that a path took."""

    feature: int
    threshold: float
    subset: frozenset[int] | None
    missing_left: bool
    left: bool

    @classmethod
    def of(
        cls, test: np.void, subset: NDArray[np.uint64], left: bool, had_more: bool = False
    ) -> "Turn":
        members = None
        if test["nominal"]:
            members = frozenset(members_of(subset) + [_FORMER] * had_more)
        feature, threshold = int(test["feature"]), float(test["threshold"])
        return cls(feature, threshold, members, bool(test["missing_left"]), left)


@dataclass
class _Bounds:
    above: float = -math.inf
    at_most: float = math.inf
    one_of: frozenset[int] | None = None
    none_of: frozenset[int] = frozenset()
    missing: bool = True

    def narrow(self, turn: Turn) -> None:
        self.missing &= turn.missing_left == turn.left
        if turn.subset is not None and turn.left:
            self.one_of = turn.subset if self.one_of is None else self.one_of & turn.subset
        elif turn.subset is not None:
            self.none_of |= turn.subset
        elif turn.left:
            self.at_most = min(self.at_most, turn.threshold)
        else:
            self.above = max(self.above, turn.threshold)


def members_of(words: NDArray[np.uint64]) -> list[int]:
    bits = np.unpackbits(words.astype("<u8").view(np.uint8), bitorder="little")
    return list(np.flatnonzero(bits).tolist())


def memberships(model: Frozen, slots: list[int]) -> NDArray[np.uint8]:
    """By row and class, 1 where the row has the class."""
    octets = model.rows_at(slots)[1].astype("<u8").view(np.uint8)
    return np.unpackbits(octets, axis=1, count=len(model.class_names), bitorder="little")


def gappy_features(model: Frozen) -> frozenset[int]:
    """Those that some learned object lacked."""
    gappy = (model.ranges["present"] < model.learned) & (model.kinds["for_class"] == 0)
    return frozenset(np.flatnonzero(gappy).tolist())


def conditions(
    model: Frozen, turns: Iterable[Turn], gappy: Collection[int]
) -> tuple[Condition, ...]:
    """The path's region. The text speaks of missing values only for the `gappy` features."""
    by_feature: dict[int, _Bounds] = {}
    for turn in turns:
        by_feature.setdefault(turn.feature, _Bounds()).narrow(turn)
    return tuple(_condition(model, f, bounds, f in gappy) for f, bounds in by_feature.items())


def _condition(model: Frozen, feature: int, bounds: _Bounds, gappy: bool) -> Condition:
    name, categories = model.feature_names[feature], model.categories(feature) or ()
    if _FORMER in bounds.none_of or _FORMER in (bounds.one_of or ()):
        categories = (*categories, "a former category")
    one_of, none_of = None, tuple(sorted(categories[code] for code in bounds.none_of))
    if bounds.one_of is not None:
        one_of, none_of = tuple(sorted(categories[c] for c in bounds.one_of - bounds.none_of)), ()
    if bounds.above >= bounds.at_most or one_of == ():
        return Condition(name, one_of=(), missing=bounds.missing, text=f"{name} is missing")
    above = bounds.above if bounds.above > -math.inf else None
    at_most = bounds.at_most if bounds.at_most < math.inf else None
    if one_of is not None:
        text = f"{name} is {_listed(one_of)}"
    elif none_of:
        text = f"{name} is not {_listed(none_of)}"
    else:
        ends = {"over": above, "at most": at_most}.items()
        span = " and ".join(f"{word} {number_text(end)}" for word, end in ends if end is not None)
        phrase = model.phrase(feature, span) if span else None
        text = phrase or _range_text(name, model.role_of(feature), above, at_most)
    if bounds.missing and gappy:
        low, high = model.ranges[["low", "high"]][feature].item()
        if low <= high and (bounds.above >= high or bounds.at_most < low):  # under min_gain=0
            text = f"({name} is missing, or {text} as it never was)"
        else:
            text = f"({text} or missing)"
    return Condition(name, above, at_most, one_of, none_of, bounds.missing, text)


def _range_text(name: str, role: str, above: float | None, at_most: float | None) -> str:
    if above is None and at_most is None:
        return f"{name} is present"
    if role == "hour":
        first, last = (
            0 if above is None else above // 1 + 1,
            23 if at_most is None else at_most // 1,
        )
        return f"{name} is {first:02.0f}:00 to {last:02.0f}:59"
    if role == "time":
        ends = {"after": above, "up to": at_most}
        texts = [f"{word} {time_text(end)}" for word, end in ends.items() if end is not None]
        return f"{name} is {' and '.join(texts)}"
    if at_most is None:
        return f"{name} > {number_text(above or 0)}"
    upper = f"{name} <= {number_text(at_most)}"
    return upper if above is None else f"{number_text(above)} < {upper}"


def number_text(number: float) -> str:
    return repr(number).removesuffix(".0")


def _listed(categories: tuple[str, ...]) -> str:
    if len(categories) == 1:
        return categories[0]
    more = len(categories) - _CATEGORIES_SHOWN
    shown = [*categories[:_CATEGORIES_SHOWN], *[f"and {more} more"] * (more > 0)]
    return f"in {{{', '.join(shown)}}}"
