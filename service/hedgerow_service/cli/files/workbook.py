"""Reads one sheet of an Excel workbook as tables of text."""

import contextlib
import datetime
import itertools
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterator
from typing import Any, BinaryIO

import openpyxl
import pyarrow as pa
from openpyxl.utils.escape import unescape

from hedgerow.errors import InputError, LimitError
from hedgerow.names import tidy
from hedgerow_service.cli.files import cells, header
from hedgerow_service.cli.files.options import Dialect

SHEETS_BYTES_MAX = 2 << 30  # Sheets are read a row at a time.
OTHER_BYTES_MAX = 256 << 20  # The other parts, such as the shared texts, are held in memory.

_ROWS_MAX = 1 << 20  # Excel has the same limit.
_BLOCK_CELLS = 50_000


def tables(
    file: BinaryIO,
    dialect: Dialect,
    expected: Collection[str],
    structure: cells.Structure,
    warn: Callable[[str], None],
) -> Iterator[pa.Table]:
    """Read the first visible sheet that has an expected column, or else the first filled one."""
    with _library_errors():
        _check_size(file)
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        filled = [(sheet, rows) for sheet in visible if (rows := _first_rows(sheet, dialect))]
    if not filled:
        return
    named = [one for one in filled if header.likeliest(one[1], expected).names_any(expected)]
    # A sheet of notes may mention a column too, but the data is wider.
    sheet, first_rows = max(
        named or filled[:1], key=lambda one: header.likeliest(one[1], expected).width
    )
    if others := [repr(other.title) for other, _ in named if other is not sheet]:
        warn(f"only sheet {sheet.title!r} is read, and not {', '.join(others)[:200]}")
    found = header.checked(first_rows, expected)
    names, row = found.cells[: found.width], found.number + 1
    values = sheet.iter_rows(min_row=row, max_col=len(names), values_only=True)
    while True:
        with _library_errors():
            block = list(itertools.islice(values, _BLOCK_CELLS // len(names)))
            texts = [pa.array(map(_text, its), pa.string()) for its in zip(*block, strict=True)]
        if not block:
            return
        if row + len(block) - 1 > _ROWS_MAX:
            raise LimitError(f"a sheet may have at most {_ROWS_MAX} rows")
        yield cells.text_table(cells.by_name(names, texts, structure), range(row, row + len(block)))
        row += len(block)


@contextlib.contextmanager
def _library_errors() -> Iterator[None]:
    """openpyxl raises errors of many types for a damaged file, and warns of parts that it skips."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"it is damaged, locked with a password, or not an xlsx workbook ({error!s:.100})"
        ) from None


def _check_size(file: BinaryIO) -> None:
    """A part never unpacks to more than its stated size, so a small file cannot grow unchecked."""
    parts = [part for part in zipfile.ZipFile(file).infolist() if "/media/" not in part.filename]
    sheets = sum(part.file_size for part in parts if "/worksheets/" in part.filename)
    others = sum(part.file_size for part in parts) - sheets
    if sheets > SHEETS_BYTES_MAX or others > OTHER_BYTES_MAX:
        raise LimitError(
            f"a workbook may unpack to {SHEETS_BYTES_MAX >> 20} MiB of sheets and"
            f" {OTHER_BYTES_MAX >> 20} MiB of other parts; save it as CSV"
        )


def _first_rows(sheet: Any, dialect: Dialect) -> list[header.Row]:
    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
    first = dialect.skip_rows + 1
    values = sheet.iter_rows(min_row=first, max_row=first + header.ROWS_SEARCHED, values_only=True)
    rows = (
        header.Row(number, [tidy(_text(value) or "") for value in its])
        for number, its in enumerate(values, start=first)
    )
    return [row for row in rows if row.width]


def _text(value: object) -> str | None:
    if isinstance(value, str):
        # Excel writes a carriage return as _x000D_.
        return str(unescape(value)).replace("\r\n", "\n")
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    return None if value is None else str(value).lower()
