"""Tables of text, the form that every file takes first, and the reading of their cells."""

import functools
import hashlib
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hedgerow import limits
from hedgerow.core.spelling import GAPS, time_in
from hedgerow.data.batch import NO_TEXT
from hedgerow.errors import InputError, LimitError
from hedgerow.names import category_name, tidy
from hedgerow_service.cli.files.options import Dialect

Fields = list[tuple[str, str | None]]  # one row's cells, after their columns' names
_Record = TypeVar("_Record")

# Two columns beside the file's own. `tidy` keeps a file from using their names.
ROW = " row"  # the row's number, as a spreadsheet or an editor shows it
FAULT = " fault"  # why the row could not be read, or null

LINE_CHARS_MAX = 4 << 20
COLUMNS_MAX = 2 * limits.FEATURES_MAX

_GAPS = ("?", *GAPS)
_GAP_ARRAY = pa.array(_GAPS)
_PLAIN_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"


class Text(Protocol):
    def read(self, size: int, /) -> str: ...
    def readline(self, size: int, /) -> str: ...


class Times(NamedTuple):
    codes: NDArray[np.int32]  # indexes into `texts`; NO_TEXT where a cell is missing or dirty
    texts: list[str]  # ISO 8601, or Unix seconds
    dirty: NDArray[np.intp]


class Numbers(NamedTuple):
    values: NDArray[np.float64]  # NaN where a cell is missing or dirty
    dirty: NDArray[np.intp]  # the cells that hold something other than a number

    @property
    def clean(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.values)))


def text_table(
    columns: Mapping[str, object], rows: object, faults: Sequence[str | None] | None = None
) -> pa.Table:
    check_width(len(columns))
    numbers = pa.array(rows, pa.int64())
    return pa.table(
        {name: pa.array(cells, pa.string()) for name, cells in columns.items()}
        | {ROW: numbers, FAULT: pa.array(faults or pa.nulls(len(numbers)), pa.string())}
    )


def table_of_records(records: Mapping[int, _Record], read: Callable[[_Record], Fields]) -> pa.Table:
    """A row for each numbered record. One that `read` refuses has its fault, and no cells."""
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


def column_names(table: pa.Table) -> list[str]:
    return [name for name in table.column_names if name not in (ROW, FAULT)]


def filled_columns(table: pa.Table) -> dict[str, pa.Array]:
    return {
        name: column.combine_chunks()
        for name, column in zip(table.column_names, table.columns, strict=True)
        if column.null_count < len(column) and name not in (ROW, FAULT)
    }


def fingerprint(table: pa.Table) -> str:
    """A hash of the cells, whatever the columns' order and the rows' numbers."""
    digest = hashlib.sha256()
    for name, column in sorted(filled_columns(table).items()):
        texts = column.fill_null("")
        joined = pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), "\0")
        digest.update(name.encode() + b"\0" + joined[0].as_buffer().to_pybytes() + b"\0")
    return digest.hexdigest()[:32]


def check_width(columns: int) -> None:
    if columns > COLUMNS_MAX:
        raise LimitError(f"a file may have at most {COLUMNS_MAX} columns")


def check_line(line: str, row: int) -> str:
    if len(line) >= LINE_CHARS_MAX:
        raise LimitError(f"a line at or after row {row} is over {LINE_CHARS_MAX} characters long")
    return line


def check_distinct(names: Sequence[str]) -> None:
    seen = set()
    for name in filter(None, names):
        if name in seen:
            raise InputError(f"two columns are named {name!r:.80}; rename one")
        seen.add(name)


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
    """The cells without padding, and null where nothing is left."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.equal(cells, ""), None, cells)


def distinct(cells: pa.Array) -> tuple[NDArray[np.int32], list[str]]:
    """Each cell as an index into the distinct texts, or NO_TEXT."""
    encoded = cells.dictionary_encode()
    return encoded.indices.fill_null(NO_TEXT).to_numpy(), encoded.dictionary.to_pylist()


def categories(cells: pa.Array) -> tuple[NDArray[np.int32], list[str]]:
    """Like `distinct`, with the spellings of one category merged."""
    codes, texts = distinct(cells)
    return _merged(codes, list(map(category_name, texts)))


def _merged(
    codes: NDArray[np.int32], texts: Sequence[str | None]
) -> tuple[NDArray[np.int32], list[str]]:
    index: dict[str, int] = {}
    merged = [index.setdefault(text, len(index)) if text else NO_TEXT for text in texts]
    return np.array([*merged, NO_TEXT], np.int32)[codes], list(index)


def is_number(text: str) -> bool:
    return bool(re.match(_PLAIN_NUMBER, text))


def is_gap(cells: pa.Array) -> pa.Array:
    """Which cells hold a word that stands for a missing number."""
    return pc.is_in(pc.utf8_lower(cells), _GAP_ARRAY)


def times(cells: pa.Array, dialect: Dialect) -> Times:
    codes, texts = distinct(cells)
    read = [iso_time(text, dialect) or _seconds_or_gap(text, dialect) for text in texts]
    dirty = np.array([*(text is None for text in read), False])[codes]
    return Times(*_merged(codes, read), np.flatnonzero(dirty))


def _seconds_or_gap(text: str, dialect: Dialect) -> str | None:
    if text.lower() in _GAPS:
        return ""
    spells_digits = dialect.date_format and re.fullmatch("(%.)+", dialect.date_format)
    return text if is_number(text) and not spells_digits else None


def iso_time(text: str, dialect: Dialect) -> str | None:
    """A time in the file's format or in ISO 8601, as ISO 8601."""
    text = tidy(text)
    for date_format in _related_formats(dialect.date_format):
        if found := formatted_time(text, date_format):
            return found
    return None if time_in(text) is None else text


@functools.cache
def _related_formats(date_format: str | None) -> Collection[str]:
    """One file often has a column of days, and another that adds the time of day."""
    if not date_format:
        return ()
    day = re.sub(r"[,T ]*%[HI].*", "", date_format)
    others = [day, f"{day} %H:%M", f"{day} %H:%M:%S"] if re.search("%[yY]", day) else []
    return dict.fromkeys([date_format, *others])


def formatted_time(text: str, date_format: str) -> str | None:
    try:
        time = datetime.strptime(text, date_format)
    except ValueError:
        return None
    if text.isdigit() and time.strftime(date_format) != text:  # it would take 202411 for a day too
        return None
    return time.isoformat()


def numbers(cells: pa.Array, dialect: Dialect) -> Numbers:
    plain = _without_currency(cells, dialect.currency) if dialect.currency else cells
    plain = _with_plain_marks(plain, dialect.decimal, dialect.thousands)
    try:
        return Numbers(_floats(plain), np.empty(0, np.intp))
    except pa.ArrowInvalid:
        plain = pc.replace_substring(plain, "\N{MINUS SIGN}", "-")
        readable = pc.match_substring_regex(plain, _PLAIN_NUMBER)
        dirty = pc.invert(pc.or_(readable, is_gap(cells))).fill_null(False)
        return Numbers(
            _floats(pc.if_else(readable, plain, None)),
            np.flatnonzero(dirty.to_numpy(zero_copy_only=False)),
        )


def _floats(cells: pa.Array) -> NDArray[np.float64]:
    return np.array(cells.cast(pa.float64()).fill_null(np.nan))


def _without_currency(cells: pa.Array, currency: str) -> pa.Array:
    sign = rf"\p{{Zs}}*{re.escape(currency.strip())}\p{{Zs}}*"
    for pattern, plain in (
        (rf"^\((.*{sign}.*)\)$|^{sign}\((.*)\)$", r"-\1\2"),  # an accountant's minus
        (rf"^([+−-]?){sign}|{sign}$", r"\1"),
    ):
        cells = pc.replace_substring_regex(cells, pattern, plain, max_replacements=1)
    return cells


def _with_plain_marks(cells: pa.Array, decimal: str, thousands: str) -> pa.Array:
    if thousands:
        mark = r"\p{Zs}" if thousands == " " else re.escape(thousands)
        grouped = rf"^[+−-]?\d{{1,3}}({mark}\d{{3}})+({re.escape(decimal)}\d*)?$"
        joined = pc.replace_substring_regex(cells, mark, "")
        cells = pc.if_else(pc.match_substring_regex(cells, grouped), joined, cells)
    if decimal == ",":
        # A point that is left must not pass for a decimal one: 1.234 may mean 1234.
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "point"), ",", ".")
    return cells
