"""Parquet as tables of text, so that it obeys the same rules as every other format."""

from collections.abc import Collection, Iterator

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


def open_file(stream: object) -> pyarrow.parquet.ParquetFile:
    # Without these two, a whole row group is held in memory.
    return pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)


def tables(file: pyarrow.parquet.ParquetFile, ignore: Collection[str]) -> Iterator[pa.Table]:
    cells.check_width(file.metadata.num_columns)
    row = 1
    block_rows = min(_BLOCK_ROWS, _BLOCK_CELLS // max(1, file.metadata.num_columns))
    for block in file.iter_batches(block_rows, use_threads=False):
        table = pa.Table.from_batches([block])
        while any(pa.types.is_struct(kind) for kind in table.schema.types):
            table = table.flatten()
        names = [tidy(name) for name in table.column_names]
        cells.check_distinct(names)
        columns = {
            name: _as_text(name, column, name in ignore)
            for name, column in zip(names, table.columns, strict=True)
            if name and not name.startswith("__index_level_")  # pandas' row numbers
        }
        yield cells.text_table(columns, np.arange(row, row + table.num_rows))
        row += table.num_rows


def _as_text(name: str, column: pa.ChunkedArray, ignored: bool) -> pa.ChunkedArray:
    try:
        if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
            return pc.binary_join(column.cast(pa.list_(pa.string())), LABEL_SEPARATOR)
        if pa.types.is_duration(column.type):
            ticks = column.cast(pa.duration("us"), safe=False).cast(pa.int64())
            column = pc.divide(ticks.cast(pa.float64(), safe=False), 1e6)
        if pa.types.is_floating(column.type):
            column = column.cast(pa.float64())  # the value that a frame would give
            column = pc.if_else(pc.is_nan(column), None, column)
        return column.cast(pa.string())
    except pa.ArrowException:
        if ignored:
            return pa.nulls(len(column))
        raise InputError(
            f"column {name!r} holds {column.type}, neither numbers nor text; add --ignore {name}"
        ) from None
