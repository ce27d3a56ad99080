"""Which overrides answer which rows, whether those are being classified or lie in the window."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from hedgerow.core import Frozen, Rows
from hedgerow.core.inputs.spelling import number_in
from hedgerow.explain.regions import memberships
from hedgerow.names import canonical, category_name
from hedgerow.overrides.override import JOINS, Override, Step, feature_keys
from hedgerow.reports import OverrideStats

Hits: TypeAlias = NDArray[np.bool_]  # by row and override
_Objects: TypeAlias = Sequence[Mapping[str, object]]

_LISTING = ("in", "not in")
_ROWS_AT_ONCE = 512
_ROWS_COUNTED = 5000
_FIRST_UNSPACED = "\u0e00"  # Thai, and many of the scripts after it, put no spaces between words.


class Matcher:
    """An object gets the first override that it matches or, if multilabel, each of them."""

    def __init__(self, model: Frozen, overrides: Sequence[Override], multilabel: bool) -> None:
        self._model, self.overrides, self._multilabel = model, overrides, multilabel
        keys = feature_keys(model) if overrides else []
        self._columns = {key: column for column, key in enumerate(keys)}
        self._derived = any(step.feature.traits for one in overrides for step in one.steps)

    def in_rows(self, rows: Rows) -> Hits:
        def part(start: int, stop: int) -> _Table:
            values = self._model.encode(rows, start, stop, self._derived)
            return _Table(self._model, values, lambda: [*map(rows.features, range(start, stop))])

        return self._hits(rows.count, part)

    def in_window(self, slots: Sequence[int]) -> Hits:
        def part(start: int, stop: int) -> _Table:
            some = slots[start:stop]
            values = self._model.rows_at(some)[0]
            return _Table(self._model, values, lambda: self._model.objects_at(some))

        return self._hits(len(slots), part)

    def stats(self) -> list[OverrideStats]:
        if not self.overrides:
            return []
        slots = self._model.live_rows()[0][-_ROWS_COUNTED:].tolist()
        labels = [self._model.class_names.index(one.class_name) for one in self.overrides]
        hits = self.in_window(slots)
        right = hits & (memberships(self._model, slots)[:, labels] != 0)
        counts = zip(self.overrides, hits.sum(0).tolist(), right.sum(0).tolist(), strict=True)
        return [
            OverrideStats(one.name, one.condition, one.class_name, len(slots), *its)
            for one, *its in counts
        ]

    def _hits(self, count: int, part: Callable[[int, int], "_Table"]) -> Hits:
        hits = np.zeros((count, len(self.overrides)), np.bool_)
        for start in range(0, count if self.overrides else 0, _ROWS_AT_ONCE):
            stop = min(count, start + _ROWS_AT_ONCE)
            table = part(start, stop)
            for place, override in enumerate(self.overrides):
                hits[start:stop, place] = self._matches(override, table)
        return hits if self._multilabel else hits & (hits.cumsum(axis=1) == 1)

    def _matches(self, override: Override, table: "_Table") -> NDArray[np.bool_] | bool:
        results: list[NDArray[np.bool_] | bool] = []
        for step in override.steps:
            if step.operator in JOINS:
                second, first = results.pop(), results.pop()
                results.append(first & second if step.operator == "and" else first | second)
            elif step.feature in self._columns:
                results.append(table.passes(step, self._columns[step.feature]))
            else:  # A derived feature goes if its source turns out to be of another kind.
                results.append(step.operator == "always")
        return results[0]


class _Table:
    """Some rows' values. A missing one passes only the test that asks for that."""

    def __init__(
        self, model: Frozen, values: NDArray[np.float64], objects: Callable[[], _Objects]
    ) -> None:
        self._model, self._values, self._objects = model, values, functools.cache(objects)
        self._texts: dict[int, list[str]] = {}
        self._folded: dict[int, list[str]] = {}

    def passes(self, step: Step, column: int) -> NDArray[np.bool_]:
        operator, _, operands = step
        if operator == "contains":
            return self._contains(column, operands[0].casefold())
        if self._model.categories(column) is None:
            numbers = self._values[:, column]
            present = ~np.isnan(numbers)
            listed = np.isin(numbers, _numbers(operands)) if operator in _LISTING else present
        else:
            texts, wanted = self._texts_of(column), set(operands)
            numbers = _numbers(texts if operator == "within" else ())
            present = np.array([bool(text) for text in texts], np.bool_)
            listed = np.array([text in wanted for text in texts], np.bool_)
        if operator == "within":
            within: NDArray[np.bool_] = (operands[0] <= numbers) & (numbers <= operands[1])
            return within
        tests = {"in": listed, "not in": present & ~listed, "present": present, "missing": ~present}
        passed: NDArray[np.bool_] = tests[operator]
        return passed

    def _contains(self, column: int, word: str) -> NDArray[np.bool_]:
        """As a whole word or phrase, in any case, so that "sue" is not found in "issue"."""
        if column not in self._folded:
            self._folded[column] = [" ".join(t.casefold().split()) for t in self._texts_of(column)]
        word = " ".join(word.split())
        before, after = (end.isalnum() and end < _FIRST_UNSPACED for end in (word[:1], word[-1:]))
        search = re.compile(
            r"(?<![^\W_])" * before + re.escape(word) + r"(?![^\W_])" * after
        ).search
        return np.array([word in t and bool(search(t)) for t in self._folded[column]], np.bool_)

    def _texts_of(self, column: int) -> list[str]:
        """Each row's category or, where that has no code, its own text; empty if it has none."""
        if column not in self._texts:
            categories, name = self._model.categories(column), self._model.feature_names[column]
            uncoded = self._model.role_of(column) == "text"

            def text(row: int, code: float) -> str:
                if categories is None or (code != code and not uncoded):
                    return ""
                if not uncoded and code < len(categories) and categories[int(code)]:
                    return categories[int(code)]
                return category_name(canonical(self._objects()[row].get(name, "")))

            codes = self._values[:, column].tolist()
            self._texts[column] = [text(row, code) for row, code in enumerate(codes)]
        return self._texts[column]


def _numbers(texts: Sequence[str]) -> NDArray[np.float64]:
    return np.array([number_in(text) for text in texts], np.float64)
