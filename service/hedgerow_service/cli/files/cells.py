"""Tables of text, which every file becomes before its cells are interpreted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hedgerow import limits
from hedgerow.core.inputs.spelling import GAPS
from hedgerow.data.batch import NO_TEXT
from hedgerow.errors import InputError, LimitError
from hedgerow.names import category_name
from hedgerow_service.cli.files.options import LABEL_SEPARATOR

Fields = list[tuple[str, str | None]]  # Each cell of one row, with its column's name.
_Record = TypeVar("_Record")

# Every table has these two columns. A file cannot use their names, since its own are trimmed.
ROW = " row"  # This is the row's number, as a spreadsheet or an editor shows it.
FAULT = " fault"  # This says why the row could not be read, or is null.

LINE_CHARS_MAX = 4 << 20
COLUMNS_MAX = 2 * limits.FEATURES_MAX
MISSING_WORDS = ("?", *GAPS)

_MISSING_WORDS = pa.array(MISSING_WORDS)
_NULL = pa.scalar(None, pa.string())


class Text(Protocol):
    def read(self, size: int, /) -> str: ...
    def readline(self, size: int, /) -> str: ...


@dataclass
class Structure:
    """What a format's reader found out that the tables of text do not show."""

    delimiter: str = ""
    has_typed_numbers: bool = False  # Their decimal mark is a point, whatever other cells hold.
    repeated: set[str] = field(default_factory=set)  # Several columns had each of these names.
    instants: set[str] = field(default_factory=set)  # These columns had a type for UTC times.


def text_table(
    columns: Mapping[str, object], rows: object, faults: Sequence[str | None] | None = None
) -> pa.Table:
    check_width(len(columns))
    numbers = pa.array(rows, pa.int64())
    return pa.table(
        {name: _as_array(cells) for name, cells in columns.items()}
        | {ROW: numbers, FAULT: _as_array(faults or pa.nulls(len(numbers), pa.string()))}
    )


def _as_array(cells: object) -> pa.Array:
    return cells if isinstance(cells, pa.Array | pa.ChunkedArray) else pa.array(cells, pa.string())


def table_of_records(records: Mapping[int, _Record], read: Callable[[_Record], Fields]) -> pa.Table:
    """Make a row of each numbered record. One that `read` refuses has a fault and no cells."""
    columns: dict[str, list[str | None]] = {}
    faults: list[str | None] = [None] * len(records)
    for place, record in enumerate(records.values()):
        try:
            fields = read(record)
        except InputError as error:
            faults[place] = str(error)
            continue
        for name, cell in fields:
            if name not in columns:
                check_width(len(columns) + 1)
                columns[name] = [None] * len(records)
            columns[name][place] = cell
    columns.pop("", None)
    return text_table(columns, list(records), faults)


def by_name(
    names: Sequence[str], columns: Sequence[pa.Array], structure: Structure
) -> dict[str, pa.Array]:
    """Drop the columns without a name, and join those that share one."""
    groups: dict[str, list[pa.Array]] = {}
    for name, column in zip(names, columns, strict=True):
        if name:
            groups.setdefault(name, []).append(column)
    structure.repeated.update(name for name, group in groups.items() if len(group) > 1)
    return {name: _joined(group) if len(group) > 1 else group[0] for name, group in groups.items()}


def _joined(columns: Sequence[pa.Array]) -> pa.Array:
    """A value counts once in a row, so that a copy of a column changes nothing."""
    rows = zip(*(trimmed(column).to_pylist() for column in columns), strict=True)
    return _as_array([LABEL_SEPARATOR.join(dict.fromkeys(filter(None, row))) for row in rows])


def column_names(table: pa.Table) -> list[str]:
    return [name for name in table.column_names if name not in (ROW, FAULT)]


def filled_columns(table: pa.Table) -> dict[str, pa.Array]:
    return {
        name: column.combine_chunks()
        for name, column in zip(table.column_names, table.columns, strict=True)
        if column.null_count < len(column) and name not in (ROW, FAULT)
    }


def check_width(columns: int) -> None:
    if columns > COLUMNS_MAX:
        raise LimitError(f"a file may have at most {COLUMNS_MAX} columns")


def next_line(text: Text, row: int) -> str:
    line = text.readline(LINE_CHARS_MAX)
    if len(line) >= LINE_CHARS_MAX:
        raise LimitError(f"a line at or after row {row} is over {LINE_CHARS_MAX} characters long")
    return line


def checked_encoding(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except LookupError:
        raise InputError(f"--encoding {encoding} is not an encoding") from None
    return encoding


def trimmed_table(table: pa.Table) -> pa.Table:
    columns = {name: trimmed(table[name]) for name in column_names(table)}
    return pa.table(columns | {FAULT: table[FAULT], ROW: table[ROW]})


def trimmed(cells: pa.Array) -> pa.Array:
    """Remove the padding, and make a cell null if nothing is left."""
    cells = pc.utf8_trim_whitespace(cells)
    is_filled = pc.binary_length(cells).cast(pa.bool_())
    return cells if pc.all(is_filled).as_py() else pc.if_else(is_filled, cells, _NULL)


def distinct(cells: pa.Array) -> tuple[NDArray[np.int32], list[str]]:
    """Give each cell as an index into the distinct texts, or as NO_TEXT."""
    encoded = cells.dictionary_encode()
    return encoded.indices.fill_null(NO_TEXT).to_numpy(), encoded.dictionary.to_pylist()


def categories(cells: pa.Array) -> tuple[NDArray[np.int32], list[str]]:
    """Like `distinct`, with the spellings of one category merged."""
    codes, texts = distinct(cells)
    return recoded(codes, list(map(category_name, texts)))


def recoded(
    codes: NDArray[np.int32], texts: Sequence[str | None]
) -> tuple[NDArray[np.int32], list[str]]:
    """Give equal texts one code, and empty ones NO_TEXT."""
    index: dict[str, int] = {}
    merged = [index.setdefault(text, len(index)) if text else NO_TEXT for text in texts]
    return np.array([*merged, NO_TEXT], np.int32)[codes], list(index)


def is_missing_word(cells: pa.Array) -> pa.Array:
    return pc.is_in(pc.utf8_lower(cells), _MISSING_WORDS)


def present(cells: pa.Array) -> pa.Array:
    """Keep the cells that are neither empty nor a word for a missing number."""
    cells = cells.drop_null()
    return cells.filter(pc.invert(is_missing_word(cells)))


def matching(cells: pa.Array, pattern: str) -> NDArray[np.bool_]:
    """Say which cells match a regular expression from start to end."""
    matches = pc.match_substring_regex(cells, f"^(?:{pattern})$").fill_null(False)
    return np.array(matches, np.bool_)
