"""Pandas and polars frames, and numpy arrays, as batches."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from hedgerow.core.inputs.spelling import EXACT_INTEGER_MAX, LAST_SECOND
from hedgerow.data.batch import NO_TEXT, Batch, Column, Labels
from hedgerow.errors import InputError
from hedgerow.names import canonical, id_name
from hedgerow.times import iso_text


def is_frame(value: object) -> bool:
    return bool(nw.dependencies.is_into_dataframe(value))


def is_table(value: object) -> bool:
    """A frame or an array, but not an array that only lists objects."""
    if isinstance(value, np.ndarray):
        return not (value.ndim == 1 and value.dtype == object)
    return is_frame(value)


def batch_from_frame(
    frame: Any, labels: Iterable[object] | None = None, ids: Iterable[object] | None = None
) -> Batch:
    """Each cell means what it would in a dict. An array's columns are named "0", "1" and so on."""
    columns = _array_columns(frame) if isinstance(frame, np.ndarray) else _frame_columns(frame)
    packed = None if labels is None else Labels.of(cells(labels))
    return Batch(len(frame), columns, packed, None if ids is None else id_names(ids))


def id_names(ids: Iterable[object]) -> list[str]:
    return list(map(id_name, cells(ids)))


def cells(values: Iterable[object]) -> Sequence[object]:
    """An entry for each row, with None for every kind of null. A frame's rows become mappings."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"labels and ids need an entry for each object, not {values!r:.80}")
    if is_frame(values):
        return nw.from_native(cast(Any, values), eager_only=True).rows(named=True)  # type: ignore[no-any-return]
    if isinstance(values, np.ndarray) and values.ndim == 0:
        return cells(values.item())
    if not nw.dependencies.is_into_series(values):
        return list(values)
    return _cells(nw.from_native(values, series_only=True))


def _cells(series: "nw.Series[Any]") -> list[object]:
    pairs = zip(series.to_list(), series.is_null().to_list(), strict=True)
    return [None if null else cell for cell, null in pairs]


def _frame_columns(frame: Any) -> dict[str, Column]:
    try:
        table = nw.from_native(frame, eager_only=True)
    except (TypeError, nw.exceptions.NarwhalsError) as error:
        raise InputError(f"cannot read the frame: {error}") from None
    return {str(series.name): _from_series(series) for series in table.iter_columns()}


def _array_columns(array: NDArray[Any]) -> dict[str, Column]:
    if array.dtype.names and array.ndim == 1:
        return {name: _from_array(name, array[name]) for name in array.dtype.names}
    if array.ndim != 2:
        raise InputError(
            f"an array needs a row for each object and a column for each feature, not {array.shape}"
        )
    if isinstance(array, np.matrix):  # whose columns would have two dimensions
        array = np.asarray(array)
    return {str(place): _from_array(str(place), column) for place, column in enumerate(array.T)}


def _from_series(series: "nw.Series[Any]") -> Column:
    if series.dtype.is_numeric():
        if series.dtype.is_float() or not _has_long(series.drop_nulls().to_numpy()):
            return Column(np.asarray(series.cast(nw.Float64).to_numpy(), np.float64))
    elif series.dtype in (nw.Datetime, nw.Date):
        if series.dtype == nw.Date:
            return _from_times(_ticks(series.cast(nw.Datetime)).astype("M8[D]"))
        zoned = getattr(series.dtype, "time_zone", None)
        return _from_times(
            _ticks(series), _ticks(series.dt.replace_time_zone(None)) if zoned else None
        )
    elif series.dtype == nw.Duration and (array := series.to_numpy()).dtype.kind == "m":
        return _from_array(series.name, array)
    values = _cells(series)
    if series.dtype in (nw.Categorical, nw.Enum):
        values = [None if cell is None else canonical(cell) for cell in values]
    return _from_cells(series.name, values)


def _from_array(name: str, array: NDArray[Any]) -> Column:
    kind = array.dtype.kind
    if np.ma.is_masked(array):
        pairs = zip(np.ma.getdata(array), np.ma.getmaskarray(array), strict=True)
        return _from_cells(name, [None if masked else cell for cell, masked in pairs])
    array = np.asarray(array)
    if array.ndim > 1:
        return _from_cells(name, list(array))
    if kind == "f" or (kind in "iu" and not _has_long(array)):
        return Column(array.astype(np.float64))
    if kind == "M":
        return _from_times(array)
    if kind == "m":
        return Column(array.astype("m8[us]") / np.timedelta64(1, "s"))
    return _from_cells(name, array.tolist())


def _has_long(numbers: NDArray[Any]) -> bool:
    return bool((np.abs(numbers.astype(np.float64)) > EXACT_INTEGER_MAX).any())


def _ticks(series: "nw.Series[Any]") -> NDArray[np.datetime64]:
    times = np.full(len(series), "NaT", "M8[us]")
    ticks = series.drop_nulls().dt.timestamp("us").to_numpy()
    times[~series.is_null().to_numpy()] = np.asarray(ticks, np.int64).view("M8[us]")
    return times


def _from_times(
    times: NDArray[np.datetime64], local: NDArray[np.datetime64] | None = None
) -> Column:
    """Unix seconds, beside the text that `isoformat` would give. A zoned column has `local` too."""
    filled = ~np.isnat(times)
    codes = np.full(len(times), NO_TEXT, np.int32)
    distinct, firsts, codes[filled] = np.unique(
        times[filled].astype("M8[us]"), return_index=True, return_inverse=True
    )
    shown = distinct if local is None else local[filled][firsts]
    texts = np.datetime_as_string(shown, "D" if times.dtype == "M8[D]" else "us").tolist()
    texts = [text.removesuffix(".000000") for text in texts]
    if local is not None:
        offsets = ((shown - distinct) // np.timedelta64(1, "s")).tolist()
        endings = {its: iso_text(0, its)[len("1970-01-01T00:00:00") :] for its in set(offsets)}
        texts = [text + endings[its] for text, its in zip(texts, offsets, strict=True)]
    seconds = np.append(np.minimum(distinct.view(np.int64) / 1e6, LAST_SECOND), np.nan)
    return Column(seconds[codes], codes, texts)


def _from_cells(name: str, values: Sequence[object]) -> Column:
    batch = Batch.from_objects([{"": cell} for cell in values]).in_columns()
    for fault in batch.unreadable:
        raise InputError(
            f"column {name!r:.80} holds a {type(values[fault.row]).__name__} in row {fault.row},"
            f" which cannot be read ({fault.cause}); drop the column or convert it"
        )
    return batch.columns.get("", Column())
