"""Turn objects into a model's codes: floats, with NaN for missing and a category as its number."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.batch import NO_TEXT, Batch, Column
from hedgerow.errors import InputError
from hedgerow.layout import Floats, Indexes
from hedgerow.limits import TEXT_LENGTH_MAX
from hedgerow.results import Rejection
from hedgerow.schema import UNNAMED, Schema
from hedgerow.text import canonical

_PLAIN_NUMBERS = {float, int, bool, np.float64}
_TOO_LONG_TO_NAME = "?" * (TEXT_LENGTH_MAX + 1)


class Faults:
    """The rows of a batch that cannot be used, each with the first cause that was found."""

    def __init__(self, batch: Batch) -> None:
        self.bad = np.zeros(batch.rows, np.bool_)
        self._found: list[Rejection] = []
        for fault in batch.unreadable:
            self.add([fault.row], fault.field, fault.cause)

    def add(self, rows: Iterable[int], field: str, cause: str) -> None:
        for row in rows:
            if not self.bad[row]:
                self.bad[row] = True
                self._found.append(Rejection(int(row), field[:300], cause))

    def add_text(self, name: str, column: Column) -> None:
        """Reject the rows where a numeric feature has text."""
        if column.codes is None:
            return
        for row in np.flatnonzero(has_text(column) & ~has_number(column) & ~self.bad).tolist():
            text = column.texts[column.codes[row]]
            self.add([row], name, f"the feature is numeric, and {text!r:.60} is text")

    def add_infinite(self, name: str, column: Column) -> None:
        if column.numbers is not None:
            self.add(np.isinf(column.numbers).nonzero()[0], name, "the value is infinite")

    @property
    def rejections(self) -> list[Rejection]:
        return sorted(self._found, key=lambda rejection: rejection.row)


def raise_first(rejections: Iterable[Rejection]) -> None:
    """For calls about one object, where a rejection is an error."""
    for rejection in rejections:
        raise InputError(f"field {rejection.field!r}: {rejection.cause}")


def has_number(column: Column) -> NDArray[np.bool_]:
    return np.zeros(1, np.bool_) if column.numbers is None else ~np.isnan(column.numbers)


def has_text(column: Column) -> NDArray[np.bool_]:
    if column.codes is None:
        return np.zeros(1, np.bool_)
    present: NDArray[np.bool_] = column.codes != NO_TEXT
    if "" in column.texts:
        present &= np.array([bool(text) for text in column.texts])[column.codes]
    return present


def rows_with_value(column: Column) -> Iterator[int]:
    """In order. Callers seldom need more than the first, so that one is found cheaply."""
    start = 0
    if column.numbers is not None and len(column.numbers) and not math.isnan(column.numbers[0]):
        yield 0
        start = 1
    present = has_number(column)
    rows = np.flatnonzero(present if column.codes is None else present | has_text(column))
    yield from rows[start:]


def numeric_values(schema: Schema, batch: Batch) -> Floats:
    """A table by feature and row, with the known numeric features filled in."""
    values = np.empty((len(schema.features), batch.rows))
    for name, feature in schema.features.items():
        column = batch.columns.get(name)
        numbers = None if column is None or feature in schema.categories else column.numbers
        values[feature] = np.nan if numbers is None else numbers
    return values


def checked_values(schema: Schema, batch: Batch, faults: Faults) -> Floats:
    """As `numeric_values`, noting text in numeric features and infinite values in any."""
    values = numeric_values(schema, batch)
    any_infinite = np.isinf(values).any()
    for name in sorted(batch.columns):
        if name in schema.numeric:
            faults.add_text(name, batch.columns[name])
        if any_infinite or name not in schema.numeric:
            faults.add_infinite(name, batch.columns[name])
    return values


def as_categories(column: Column, rows: int) -> tuple[list[str], Indexes]:
    """Read a nominal feature's cells, numbers included: texts, and each row's index or NO_TEXT."""
    codes = np.full(rows, NO_TEXT, np.int32) if column.codes is None else column.codes
    texts = column.texts
    if len(texts) > rows:  # a slice of a larger batch
        used, places = np.unique(np.append(codes, NO_TEXT), return_inverse=True)
        texts, codes = [texts[code] for code in used[1:]], places[:-1].astype(np.int32) - 1
    names = [canonical(text) for text in texts]
    if column.numbers is not None:
        numbered = np.flatnonzero((codes == NO_TEXT) & np.isfinite(column.numbers))
        if len(numbered):
            numbers, places = np.unique(column.numbers[numbered], return_inverse=True)
            codes = codes.copy()
            codes[numbered] = places + len(names)
            names += [canonical(number) for number in numbers.tolist()]
    return names, codes


def category_values(known: Mapping[str, int], texts: list[str], codes: Indexes) -> Floats:
    by_text = [known.get(text, UNNAMED) if text else math.nan for text in texts]
    return np.array([*by_text, math.nan])[codes]  # NO_TEXT picks the last


def encode(schema: Schema, batch: Batch) -> tuple[Floats, Faults]:
    """Encode rows to classify, which add nothing to the schema."""
    faults = Faults(batch)
    values = checked_values(schema, batch, faults)
    for feature, known in schema.categories.items():
        if (column := batch.columns.get(schema.feature_names[feature])) is not None:
            values[feature] = category_values(known, *as_categories(column, batch.rows))
    return values, faults


def encode_familiar(schema: Schema, features: Mapping[Any, Any]) -> list[float] | None:
    """A quick path for one object. None if anything in it is new or odd: use a batch then."""
    row, numeric = [math.nan] * len(schema.features), schema.numeric
    for name, value in features.items():
        if type(name) is not str:
            name = str(name)
        feature = numeric.get(name)
        if feature is not None and type(value) in _PLAIN_NUMBERS and -1e308 < value < 1e308:
            row[feature] = value
        elif type(value) is str and feature is None and name in schema.features:
            feature = schema.features[name]
            if (code := schema.categories[feature].get(value)) is None:
                return None
            row[feature] = code
        elif value is not None and not (type(value) is float and value != value):
            return None
    return row


def decode(schema: Schema, row: Floats) -> dict[str, float | str]:
    """A row as an object that encodes to the same row."""
    features: dict[str, float | str] = {}
    for (name, feature), value in zip(schema.features.items(), row.tolist(), strict=False):
        if value == value and feature in schema.categories:
            named = itertools.islice(schema.categories[feature], int(value), None)
            features[name] = next(named, _TOO_LONG_TO_NAME)
        elif value == value:
            features[name] = value
    return features
