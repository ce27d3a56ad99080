"""The smallest change to an object that would earn it a yes for a class.

Each rule that gives the class a yes is a region, and the change is the shortest way into one: the
fewest features, and then the least distance. It is checked by classifying the changed object.
"""

import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hedgerow.core import Rows
from hedgerow.data.batch import Batch
from hedgerow.explain.regions import number_text
from hedgerow.explain.render import class_text
from hedgerow.explain.times import time_text
from hedgerow.names import canonical
from hedgerow.reports import Complex, Feature, Selector, rule_text
from hedgerow.results import Condition, Edit, Toward

if TYPE_CHECKING:
    from hedgerow.view import View

_Value = float | str | None  # None is missing
_HOUR, _DAY = 3600, 86_400
_DAYS_SEARCHED = 372  # either way: any weekday of any month comes within them
_DECIMALS_MAX = 6  # numbers with more were measured, and have no step of their own
_DIGITS = 4  # of a range, for such numbers
_TIME_PARTS = ("hour", "weekday", "month")


class _Move(NamedTuple):
    edit: Edit
    distance: float  # as a share of the feature's range; 1 for a category or a missing value


def toward(
    view: "View", features: Mapping[Any, object], name: str, alpha: float | None = None
) -> Toward:
    (concept,), (alpha, _) = view.concepts(name), view.settings.query(alpha, None)
    name, one = concept.name, _Object(view, features)

    def earned(edits: Sequence[Edit]) -> Toward | None:
        changed = one.given | {edit.feature: edit.to for edit in edits}
        answer = view.classify_one(changed, alpha, "a", explain=True, all_marks=True)
        mark = answer.marks[name]
        found = Toward(name, True, tuple(edits), mark.why, mark.explanation)
        return found if mark.mark == "yes" else None

    if already := earned(()):
        return already
    rules = [rule for rule in concept.complexes if rule.p_value < alpha]
    ways = [moves for rule in rules if (moves := one.moves_into(rule))]
    ways.sort(key=lambda moves: (len(moves), sum(move.distance for move in moves)))
    for moves in ways:
        if found := earned([move.edit for move in moves]):
            return found
    return Toward(name, False, why=_why_not(class_text(name), alpha, rules, one))


def _why_not(name: str, alpha: float, rules: Sequence[Complex], one: "_Object") -> str:
    if not rules:
        return f"no rule has the evidence to give {name} a yes at alpha {alpha:g}"
    for rule in rules:
        if unmet := one.unmet_for_good(rule):
            return (
                f'a yes for {name} needs "{rule_text(unmet)}", which comes from the text or from'
                " an id's record; no change to those can be proposed"
            )
    return (
        f"{name} has rules, but no change that was tried earns a yes from them now, as when a"
        " drift is suspected there"
    )


class _Object:
    """An object as the model reads it, with the features that are derived from its own."""

    def __init__(self, view: "View", features: Mapping[Any, object]) -> None:
        view.classify_one(features, strategy="a")  # which refuses a bad one
        model, rows = view.frozen, Rows(Batch.from_objects([features]))
        self.given: dict[str, Any] = rows.features(0)
        self._own = {feature.name: feature for feature in view.features}
        self._values: dict[str, _Value] = {}
        self._categories: dict[str, tuple[str, ...]] = {}
        self._ranges: dict[str, tuple[float, float]] = {}
        encoded, ranges = model.encode(rows, 0, 1)[0].tolist(), model.ranges[["low", "high"]]
        for code, (name, value) in enumerate(zip(model.feature_names, encoded, strict=True)):
            if (categories := model.categories(code)) is None or math.isnan(value):
                self._values[name] = None if math.isnan(value) else value
            else:  # no rule names a category that has no code, and none names ""
                self._values[name] = categories[int(value)] if value < len(categories) else ""
            self._categories[name], self._ranges[name] = categories or (), ranges[code].item()
        # The feature that must change for a condition on each of these to be met.
        self._sources = {name: name for name in self._own}
        self._parts: dict[str, dict[str, str]] = {name: {} for name in self._own}  # by role
        for code, source in enumerate(model.kinds["source"].tolist()):
            name, role = model.feature_names[code], model.role_of(code)
            if role in _TIME_PARTS:
                self._sources[name] = time = model.feature_names[source]
                self._parts[time][role] = name

    def unmet_for_good(self, rule: Complex) -> list[Condition]:
        return [one for one in self._unmet(rule) if one.feature not in self._sources]

    def moves_into(self, rule: Complex) -> list[_Move] | None:
        """None if no change of the object's own values leads there."""
        if self.unmet_for_good(rule):
            return None
        moves, held = [], {selector.feature: selector for selector in rule.selectors}
        for name in dict.fromkeys(self._sources[one.feature] for one in self._unmet(rule)):
            asked = {c.feature: c for c in rule.region if self._sources.get(c.feature) == name}
            move = self._move(self._own[name], asked, held.get(name, Selector(name)))
            if move is None:
                return None
            moves.append(move)
        return moves

    def _unmet(self, rule: Complex) -> list[Condition]:
        return [one for one in rule.region if not _passes(one, self._values[one.feature])]

    def _move(
        self, feature: Feature, asked: Mapping[str, Condition], held: Selector
    ) -> _Move | None:
        """`asked` are the rule's conditions on the feature, and `held` its members' values."""
        name, value, (low, high) = (
            feature.name,
            self._values[feature.name],
            self._ranges[feature.name],
        )
        number = value if isinstance(value, float) else None
        to: _Value = None
        if feature.kind == "nominal":
            choices = (*held.values, *feature.categories)
            to = next((one for one in choices if _passes(asked[name], one)), None)
        elif feature.kind == "time":
            to = self._nearest_time(name, asked, high if number is None else number)
        else:
            seen = [end for span in held.intervals for end in span] or [low, high]
            start = seen[0] if number is None else number
            to = _nearest_number(asked[name], start, _decimals([low, high, *seen], high - low))
        if to is None and not all(condition.missing for condition in asked.values()):
            return None
        distance = 1.0
        if number is not None and isinstance(to, float) and high > low:
            distance = abs(to - number) / (high - low)
        was = canonical(self.given[name]) if isinstance(value, str) else value
        before, after = _spelled(was, feature.kind), _spelled(to, feature.kind)
        if feature.kind == "time":
            was, to = _iso(was), _iso(to)
        return _Move(Edit(name, was, to, f"{name} from {before} to {after}"), distance)

    def _nearest_time(
        self, name: str, asked: Mapping[str, Condition], start: float
    ) -> float | None:
        """To the second or, if the feature holds dates, to the day."""
        bounds = asked.get(name, Condition(name))
        if not math.isfinite(start) or any(one.one_of == () for one in asked.values()):
            return None
        are_dates = (
            self._parts[name].get("hour") not in asked
            and not np.remainder(self._ranges[name], _DAY).any()
        )
        step, span = (_DAY, _DAY) if are_dates else (1, _HOUR)
        first = -math.inf if bounds.above is None else (bounds.above // step + 1) * step
        last = math.inf if bounds.at_most is None else bounds.at_most // step * step
        middle, reach = min(max(start, first), last) // span, _DAYS_SEARCHED * _DAY // span
        begins = (middle + np.arange(-reach, reach + 1)) * span  # no part changes within a span
        lows, highs = np.maximum(begins, first), np.minimum(begins + span - step, last)
        months = begins.astype(np.int64).astype("M8[s]").astype("M8[M]").astype(np.int64)
        parts = begins % _DAY // _HOUR, (begins // _DAY + 3) % 7, months % 12  # 0 is Monday
        allowed = lows <= highs
        for part, codes in zip(_TIME_PARTS, parts, strict=True):
            if condition := asked.get(self._parts[name].get(part, "")):
                choices = self._categories[condition.feature] or map(float, range(24))
                allowed &= np.isin(codes, np.flatnonzero([_passes(condition, c) for c in choices]))
        times = np.clip(start // step * step, lows[allowed], highs[allowed])
        return float(times[np.abs(times - start).argmin()]) if len(times) else None


def _passes(condition: Condition, value: _Value) -> bool:
    if value is None:
        return condition.missing
    if condition.one_of is not None:
        return value in condition.one_of
    if isinstance(value, str):
        return value not in condition.none_of
    is_above = condition.above is None or value > condition.above
    return is_above and (condition.at_most is None or value <= condition.at_most)


def _decimals(numbers: Sequence[float], spread: float) -> int:
    """Those that a feature's numbers are written with, judging by a few of them."""
    written = (Decimal(repr(one)).normalize().as_tuple().exponent for one in numbers)
    most = max([0, *(-exponent for exponent in written if isinstance(exponent, int))])
    if most <= _DECIMALS_MAX or not 0 < spread < math.inf:
        return most
    return max(0, _DIGITS - 1 - math.floor(math.log10(spread)))


def _nearest_number(condition: Condition, start: float, decimals: int) -> float | None:
    """The passing number nearest to `start`, with more decimals only where none has so few."""
    if _passes(condition, start):
        return start
    rising = condition.above is not None and start <= condition.above
    bound = condition.above if rising else condition.at_most
    if bound is None:
        return None
    for places in range(decimals, decimals + _DECIMALS_MAX):
        steps = math.floor(Decimal(repr(bound)).scaleb(places)) + rising
        if _passes(condition, number := float(Decimal(steps).scaleb(-places))):
            return number
    return math.nextafter(bound, math.inf) if rising else bound


def _spelled(value: _Value, kind: str) -> str:
    if isinstance(value, float):
        return time_text(value) if kind == "time" else number_text(value)
    return "missing" if value is None else value


def _iso(seconds: _Value) -> str | None:
    if seconds is None:
        return None
    instant = np.datetime64(round(float(seconds) * 1e6), "us")
    return f"{np.datetime_as_string(instant).removesuffix('.000000')}Z"
