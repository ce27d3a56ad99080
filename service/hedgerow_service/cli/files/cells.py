"""Tables of text, the form that every file takes first, and the reading of their cells."""

import hashlib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hedgerow import limits
from hedgerow.data.batch import NO_TEXT
from hedgerow.errors import InputError, LimitError
from hedgerow.names import canonical

# Two columns beside the file's own. `tidy` keeps a file from using their names.
ROW = " row"  # the row's number, as a spreadsheet or an editor shows it
FAULT = " fault"  # why the row could not be read, or null

LINE_CHARS_MAX = 4 << 20
COLUMNS_MAX = 2 * limits.FEATURES_MAX

_NOT_A_NUMBER = pa.array(["?", "na", "n/a", "#n/a", "nan", "null", "none"])
_PLAIN_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"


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


def column_names(table: pa.Table) -> list[str]:
    return [name for name in table.column_names if name not in (ROW, FAULT)]


def fingerprint(table: pa.Table) -> str:
    """A hash of the cells, whatever the columns' order and the rows' numbers."""
    digest = hashlib.sha256()
    for name in sorted(column_names(table)):
        if table[name].null_count < table.num_rows:
            texts = table[name].fill_null("").combine_chunks()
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


def tidy(text: str) -> str:
    """Drop the differences that nobody can see: padding, and how accents are stored."""
    return unicodedata.normalize("NFC", text.strip().strip("\0\ufeff"))


def trimmed(cells: pa.Array) -> pa.Array:
    """The cells without padding, and null where nothing is left."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.equal(cells, ""), None, cells)


def category(text: str) -> str:
    """The one spelling of a class or category; empty if the cell says that it is missing."""
    text = tidy(text)
    if text.lower() in ("true", "false"):
        return text.lower()
    return "" if text == "?" else canonical(text)


def distinct(cells: pa.Array) -> tuple[NDArray[np.int32], list[str]]:
    """Each cell as an index into the distinct texts, or NO_TEXT."""
    encoded = cells.dictionary_encode()
    return encoded.indices.fill_null(NO_TEXT).to_numpy(), encoded.dictionary.to_pylist()


def categories(cells: pa.Array) -> tuple[NDArray[np.int32], list[str]]:
    """Like `distinct`, with the spellings of one category merged."""
    codes, texts = distinct(cells)
    index: dict[str, int] = {}
    merged = [index.setdefault(c, len(index)) if c else NO_TEXT for c in map(category, texts)]
    return np.array([*merged, NO_TEXT], np.int32)[codes], list(index)


def is_number(text: str) -> bool:
    return bool(re.match(_PLAIN_NUMBER, text))


def numbers(cells: pa.Array, decimal: str, thousands: str) -> Numbers:
    plain = _with_plain_marks(cells, decimal, thousands)
    try:
        return Numbers(_floats(plain), np.empty(0, np.intp))
    except pa.ArrowInvalid:
        plain = pc.replace_substring(plain, "\N{MINUS SIGN}", "-")
        readable = pc.match_substring_regex(plain, _PLAIN_NUMBER)
        missing = pc.is_in(pc.utf8_lower(cells), _NOT_A_NUMBER)
        dirty = pc.invert(pc.or_(readable, missing)).fill_null(False)
        return Numbers(
            _floats(pc.if_else(readable, plain, None)),
            np.flatnonzero(dirty.to_numpy(zero_copy_only=False)),
        )


def _floats(cells: pa.Array) -> NDArray[np.float64]:
    return np.array(cells.cast(pa.float64()).fill_null(np.nan))


def _with_plain_marks(cells: pa.Array, decimal: str, thousands: str) -> pa.Array:
    if thousands:
        mark = r"\p{Zs}" if thousands == " " else re.escape(thousands)
        grouped = rf"^[+-]?\d{{1,3}}({mark}\d{{3}})+({re.escape(decimal)}\d*)?$"
        joined = pc.replace_substring_regex(cells, mark, "")
        cells = pc.if_else(pc.match_substring_regex(cells, grouped), joined, cells)
    if decimal == ",":
        # A point that is left must not pass for a decimal one: 1.234 may mean 1234.
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "point"), ",", ".")
    return cells
