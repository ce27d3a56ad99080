"""Pandas and polars frames as batches."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

import narwhals as nw
import numpy as np

from hedgerow.data.batch import Batch, Column, Labels
from hedgerow.errors import InputError
from hedgerow.names import canonical, id_name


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
    return list(map(id_name, cells(ids)))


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
    values = _cells(series)
    if series.dtype in (nw.Categorical, nw.Enum):
        values = [None if cell is None else canonical(cell) for cell in values]
    batch = Batch.from_objects([{"": cell} for cell in values]).in_columns()
    for fault in batch.unreadable:
        raise InputError(
            f"column {series.name!r:.80} holds a {type(values[fault.row]).__name__} in row"
            f" {fault.row}, which is not a number, text or a boolean; drop the column or convert it"
        )
    return batch.columns.get("", Column())
