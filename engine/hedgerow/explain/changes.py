"""The changes that may be proposed for an object, and the shortest one that leads into a rule."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hedgerow.core import Rows
from hedgerow.core.inputs.spelling import offset_in
from hedgerow.data.batch import Batch
from hedgerow.explain.regions import memberships, number_text
from hedgerow.explain.times import time_text
from hedgerow.names import canonical
from hedgerow.reports import Complex, Feature, Selector
from hedgerow.results import Condition, Edit
from hedgerow.times import iso_text, zone_table

if TYPE_CHECKING:
    from hedgerow.view import View

Value: TypeAlias = float | str | None  # None is missing, and a time is in seconds.
Change: TypeAlias = dict[str, Value]  # The new value of each feature that changes.

_HOUR, _DAY = 3600, 86_400
_DAYS_SEARCHED = 372  # Any weekday of any month comes within so many, either way.
_DECIMALS_MAX = 6  # Numbers with more were measured, and have no step of their own.
_DIGITS = 4  # Such numbers are given to this many digits of their range.
_TIME_PARTS = ("hour", "weekday", "month")
_SEARCHED_ROWS, _SAMPLE_ROWS = 4096, 256
_SHARES = (0.5, 0.25, 0.75, 0.1, 0.9, 0.02, 0.98)  # The quantiles that stand for a feature.
_STEPS_AT_ONCE = 48


class Subject:
    """An object as the model reads it, with the features that are derived from its own."""

    def __init__(
        self, view: "View", features: Mapping[Any, object], label: int, fixed: Collection[str]
    ) -> None:
        view.classify_one(features, strategy="a")  # This refuses a bad one.
        model, self.rows = view.frozen, Rows(Batch.from_objects([features]))
        self._given: dict[str, Any] = self.rows.features(0)
        self._own = {feature.name: feature for feature in view.features}
        self._values: dict[str, Value] = {}
        self._categories: dict[str, tuple[str, ...]] = {}
        self._ranges: dict[str, tuple[float, float]] = {}
        encoded, ranges = model.encode(self.rows, 0, 1)[0].tolist(), model.ranges[["low", "high"]]
        for code, (name, value) in enumerate(zip(model.feature_names, encoded, strict=True)):
            if (categories := model.categories(code)) is None or math.isnan(value):
                self._values[name] = None if math.isnan(value) else value
            else:  # No rule names a category that has no code, and none names "".
                self._values[name] = categories[int(value)] if value < len(categories) else ""
            self._categories[name], self._ranges[name] = categories or (), ranges[code].item()
        # The feature that must change for a condition on each of these to be met.
        self.sources = {name: name for name in self._own}
        self._parts: dict[str, dict[str, str]] = {name: {} for name in self._own}  # by role
        for code, source in enumerate(model.kinds["source"].tolist()):
            name, role = model.feature_names[code], model.role_of(code)
            if role in _TIME_PARTS:
                self.sources[name] = time = model.feature_names[source]
                self._parts[time][role] = name
        self._fixed, self._settings = fixed, view.settings
        slots = model.live_rows()[0]
        slots = slots[:: 1 + len(slots) // _SEARCHED_ROWS]
        members = slots[memberships(model, slots.tolist())[:, label] > 0][-_SAMPLE_ROWS:]
        self._members = model.rows_at(members.tolist())[0]
        # Outside a rule, only numbers and categories change: no text, time or id.
        kinds = model.kinds
        self.free = {
            name: code
            for code, name in enumerate(model.feature_names)
            if name in self._own and self._own[name].kind in ("numeric", "nominal")
            if name not in fixed and not (kinds["idle"][code] or kinds["tracked"][code])
        }

    def changed(self, change: Change) -> dict[str, Any]:
        return self._given | {name: self._as_sent(name, to) for name, to in change.items()}

    def edits(self, change: Change) -> tuple[Edit, ...]:
        edits = []
        for name, to in change.items():
            was, kind = self._values[name], self._own[name].kind
            was = canonical(self._given[name]) if isinstance(was, str) else was
            text = f"{name} from {_spelled(was, kind)} to {_spelled(to, kind)}"
            edits.append(Edit(name, self._as_sent(name, was), self._as_sent(name, to), text))
        return tuple(edits)

    def size(self, change: Change) -> tuple[int, float]:
        """Its features, and then its distance: shares of ranges, and 1 for any other edit."""
        distance = 0.0
        for name, to in change.items():
            was, (low, high) = self._values[name], self._ranges[name]
            if isinstance(was, float) and isinstance(to, float) and high > low:
                distance += abs(to - was) / (high - low)
            else:
                distance += 1
        return len(change), distance

    def lacks(self, name: str) -> bool:
        return self._values[name] is None

    def typical(self, name: str) -> list[Value]:
        """Other values that the class's members have for a free feature, the most usual first."""
        column = self._members[:, self.free[name]]
        present = np.sort(column[~np.isnan(column)])
        found: list[Value] = []
        if categories := self._categories[name]:
            codes = Counter(map(int, present[present < len(categories)])).most_common(len(_SHARES))
            found += [categories[code] for code, _ in codes if categories[code]]
        elif len(present):
            numbers = present[(np.array(_SHARES) * len(present)).astype(int)].tolist()
            found += [round(number, self._decimals(name, numbers)) for number in numbers]
        return [value for value in dict.fromkeys(found) if value != self._values[name]]

    def between(self, name: str, near: Value, far: Value) -> list[float]:
        """Numbers strictly between two, in order. If `near` is None, the object's own is taken."""
        near = self._values[name] if near is None else near
        if not (name in self.free and isinstance(near, float) and isinstance(far, float)):
            return []
        decimals = self._decimals(name, [far])
        shares = (step / _STEPS_AT_ONCE for step in range(1, _STEPS_AT_ONCE))
        numbers = (round(near * (1 - share) + far * share, decimals) + 0.0 for share in shares)
        return [one for one in dict.fromkeys(numbers) if min(near, far) < one < max(near, far)]

    def unmet_for_good(self, rule: Complex) -> list[Condition]:
        """The rule's conditions that the object fails, and that no allowed change could meet."""
        return [
            one
            for one in self._unmet(rule)
            if one.feature not in self.sources or self.sources[one.feature] in self._fixed
        ]

    def way_into(self, rule: Complex) -> Change | None:
        """None if no allowed change leads there."""
        if self.unmet_for_good(rule):
            return None
        change, held = {}, {selector.feature: selector for selector in rule.selectors}
        for name in dict.fromkeys(self.sources[one.feature] for one in self._unmet(rule)):
            asked = {c.feature: c for c in rule.region if self.sources.get(c.feature) == name}
            change[name] = self._nearest(self._own[name], asked, held.get(name, Selector(name)))
            if change[name] is None and not all(condition.missing for condition in asked.values()):
                return None
        return change

    def _as_sent(self, name: str, value: Value) -> Value:
        if self._own[name].kind != "time" or not isinstance(value, float):
            return value
        return iso_text(value, self._stated_offset(name)).replace("+00:00", "Z")

    def _stated_offset(self, name: str) -> int:
        """The offset from UTC by which the model reads the object's time, or 0 if it has none."""
        given = self._given.get(name)
        return offset_in(given) if isinstance(given, str) and self._settings.hours == "local" else 0

    def _offsets(self, name: str, instants: NDArray[np.float64]) -> NDArray[np.int64]:
        starts, offsets = zone_table(self._settings.timezone)
        if self._stated_offset(name) or not offsets:
            return np.full(len(instants), self._stated_offset(name))
        return np.array(offsets)[np.searchsorted(starts, instants, "right")]

    def _unmet(self, rule: Complex) -> list[Condition]:
        return [one for one in rule.region if not _passes(one, self._values[one.feature])]

    def _decimals(self, name: str, numbers: Sequence[float]) -> int:
        """Those that a feature's numbers are written with, judging by a few of them."""
        low, high = self._ranges[name]
        column = self._members[:8, self.free[name]].tolist() if name in self.free else []
        numbers = [low, high, *column, *numbers]
        written = (Decimal(repr(one)).normalize().as_tuple().exponent for one in numbers)
        most = max([0, *(-exponent for exponent in written if isinstance(exponent, int))])
        if most <= _DECIMALS_MAX or not 0 < high - low < math.inf:
            return most
        return max(0, _DIGITS - 1 - math.floor(math.log10(high - low)))

    def _nearest(self, feature: Feature, asked: Mapping[str, Condition], held: Selector) -> Value:
        """`asked` are the rule's conditions on the feature, and `held` its members' values."""
        name, value = feature.name, self._values[feature.name]
        if feature.kind == "nominal":
            choices = (*held.values, *feature.categories)
            return next((one for one in choices if _passes(asked[name], one)), None)
        if feature.kind == "time":
            start = value if isinstance(value, float) else self._ranges[name][1]
            return self._nearest_time(name, asked, start)
        seen = [end for span in held.intervals for end in span] or list(self._ranges[name])
        start = value if isinstance(value, float) else seen[0]
        return _nearest_number(asked[name], start, self._decimals(name, seen))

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
        begins = (middle + np.arange(-reach, reach + 1)) * span
        begins -= self._offsets(name, begins) % span  # Then no part changes within a span.
        local = begins + self._offsets(name, begins)
        lows, highs = np.maximum(begins, first), np.minimum(begins + span - step, last)
        months = local.astype(np.int64).astype("M8[s]").astype("M8[M]").astype(np.int64)
        parts = local % _DAY // _HOUR, (local // _DAY + 3) % 7, months % 12  # 0 is Monday
        allowed = lows <= highs
        for part, codes in zip(_TIME_PARTS, parts, strict=True):
            if condition := asked.get(self._parts[name].get(part, "")):
                choices = self._categories[condition.feature] or map(float, range(24))
                allowed &= np.isin(codes, np.flatnonzero([_passes(condition, c) for c in choices]))
        times = np.clip(start // step * step, lows[allowed], highs[allowed])
        return float(times[np.abs(times - start).argmin()]) if len(times) else None


def _passes(condition: Condition, value: Value) -> bool:
    if value is None:
        return condition.missing
    if condition.one_of is not None:
        return value in condition.one_of
    if isinstance(value, str):
        return value not in condition.none_of
    is_above = condition.above is None or value > condition.above
    return is_above and (condition.at_most is None or value <= condition.at_most)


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


def _spelled(value: Value, kind: str) -> str:
    if isinstance(value, float):
        return time_text(value) if kind == "time" else number_text(value)
    return "missing" if value is None else value
