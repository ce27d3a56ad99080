"""Reads Parquet as tables of text, so that it obeys the same rules as every other format."""

import shlex
import uuid
from collections.abc import Collection, Iterator
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from hedgerow.errors import InputError
from hedgerow.names import tidy
from hedgerow_service.cli.files import cells
from hedgerow_service.cli.files.options import LABEL_SEPARATOR

_BLOCK_ROWS = 4096
_BLOCK_CELLS = 200_000
_UTC_NAMES = ("UTC", "Etc/UTC", "+00:00")


def open_file(stream: object) -> pyarrow.parquet.ParquetFile:
    return pyarrow.parquet.ParquetFile(
        stream,
        # Without these two, a whole row group is held in memory.
        buffer_size=1 << 16,
        pre_buffer=False,
        # In nanoseconds, Spark's times would wrap around outside the years 1677 to 2262.
        coerce_int96_timestamp_unit="us",
        arrow_extensions_enabled=True,
    )


def tables(
    file: pyarrow.parquet.ParquetFile, ignore: Collection[str], structure: cells.Structure
) -> Iterator[pa.Table]:
    cells.check_width(file.metadata.num_columns)
    row = 1
    block_rows = min(_BLOCK_ROWS, _BLOCK_CELLS // max(1, file.metadata.num_columns))
    for block in file.iter_batches(block_rows, use_threads=False):
        table = pa.Table.from_batches([block])
        while any(pa.types.is_struct(kind) for kind in table.schema.types):
            table = table.flatten()
        # pandas stores its row numbers under such names.
        names = ["" if n.startswith("__index_level_") else tidy(n) for n in table.column_names]
        columns = []
        for name, column in zip(names, table.columns, strict=True):
            if getattr(column.type, "tz", None) in _UTC_NAMES:
                structure.instants.add(name)
            try:
                columns.append(_as_text(column.combine_chunks()))
            except pa.ArrowException:
                if name and name not in ignore:
                    raise InputError(
                        f"column {name!r} holds {column.type}, neither numbers nor text;"
                        f" add --ignore {shlex.quote(name)}"
                    ) from None
                columns.append(pa.nulls(len(column), pa.string()))
        rows = np.arange(row, row + table.num_rows)
        yield cells.text_table(cells.by_name(names, columns, structure), rows)
        row += table.num_rows


def _as_text(column: pa.Array) -> pa.Array:
    kind = column.type
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return _joined_items(column)
    if isinstance(kind, pa.UuidType):
        ids = [raw and str(uuid.UUID(bytes=raw)) for raw in column.storage.to_pylist()]
        return pa.array(ids, pa.string())
    if isinstance(kind, pa.BaseExtensionType):
        return _as_text(column.storage)
    if pa.types.is_decimal(kind):
        return _plain_decimals(column)
    if pa.types.is_duration(kind):
        ticks = column.cast(pa.duration("us"), safe=False).cast(pa.int64())
        column = pc.divide(ticks.cast(pa.float64(), safe=False), 1e6)
    if pa.types.is_floating(column.type):
        column = column.cast(pa.float64())  # A frame would widen it to the same value.
        column = pc.if_else(pc.is_nan(column), None, column)
    return column.cast(pa.string())


def _joined_items(lists: pa.Array) -> pa.Array:
    """Null items are left out first, since Arrow makes the whole join null for one of them."""
    items = _as_text(lists.flatten())
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    kept_before = np.append(0, np.cumsum(items.is_valid()))
    offsets = kept_before[np.append(0, np.cumsum(lengths))].astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, items.drop_null()), LABEL_SEPARATOR)


def _plain_decimals(column: pa.Array) -> pa.Array:
    """Arrow writes zero as 0E-10, and pads other decimals with zeros."""
    texts = column.cast(pa.string())
    has_exponent = pc.match_substring(texts, "E").fill_null(False)
    plain = [f"{Decimal(text):f}" for text in texts.filter(has_exponent).to_pylist()]
    texts = pc.replace_with_mask(texts, has_exponent, pa.array(plain, pa.string()))
    return pc.ascii_rtrim(pc.ascii_rtrim(texts, "0"), ".") if column.type.scale > 0 else texts
