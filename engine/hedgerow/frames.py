"""Pandas and polars frames as batches."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

import narwhals as nw
import numpy as np

from hedgerow.batch import Batch, Column, ColumnBuilder, Labels, is_missing
from hedgerow.errors import InputError
from hedgerow.text import canonical


def is_frame(value: object) -> bool:
    return bool(nw.dependencies.is_into_dataframe(value))


def batch_from_frame(
    frame: Any, labels: Iterable[object] | None = None, ids: Iterable[object] | None = None
) -> Batch:
    """Numbers stay numbers, and all else is a category. Times and durations become seconds."""
    try:
        table = nw.from_native(frame, eager_only=True)
    except (TypeError, nw.exceptions.NarwhalsError) as error:
        raise InputError(f"cannot read the frame: {error}") from None
    columns = {str(series.name): _column(series) for series in table.iter_columns()}
    packed = None if labels is None else Labels.of(cells(labels))
    return Batch(len(table), columns, packed, None if ids is None else id_names(ids))


def id_names(ids: Iterable[object]) -> list[str]:
    return [i if isinstance(i, str) else "" if is_missing(i) else canonical(i) for i in cells(ids)]


def cells(values: Iterable[object]) -> Sequence[object]:
    """An entry for each row, with None for every kind of null. A frame's rows become mappings."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"labels and ids need an entry for each object, not {values!r:.80}")
    if is_frame(values):
        return nw.from_native(cast(Any, values), eager_only=True).rows(named=True)  # type: ignore[no-any-return]
    if not nw.dependencies.is_into_series(values):
        return list(values)
    return _cells(nw.from_native(values, series_only=True))


def _cells(series: "nw.Series[Any]") -> list[object]:
    pairs = zip(series.to_list(), series.is_null().to_list(), strict=True)
    return [None if null else cell for cell, null in pairs]


def _column(series: "nw.Series[Any]") -> Column:
    if series.dtype.is_numeric():
        return Column(np.asarray(series.cast(nw.Float64).to_numpy(), np.float64))
    if series.dtype in (nw.Datetime, nw.Date):
        return Column(_column(series.cast(nw.Datetime).dt.timestamp("us") / 1e6).numbers)
    if series.dtype == nw.Duration:
        return Column(_column(series.dt.total_milliseconds() / 1e3).numbers)
    builder, named = ColumnBuilder(len(series)), series.dtype in (nw.Categorical, nw.Enum)
    for row, cell in enumerate(_cells(series)):
        cell = canonical(cell) if named and cell is not None else cell
        if not builder.put(row, cell):
            raise InputError(
                f"column {series.name!r:.80} holds a {type(cell).__name__} in row {row}, which is"
                " not a number, text or a boolean; drop the column or convert it"
            )
    return builder.column()
