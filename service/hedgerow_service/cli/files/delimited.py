"""Reads CSV and TSV as tables of text.

Arrow parses the text as it arrives, and says where the last whole row ends. Its streaming reader is
not used, because that holds each block back until the next has come, which would stall a pipe.
"""

import contextlib
import csv
import re
from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hedgerow.errors import InputError, LimitError
from hedgerow.names import tidy
from hedgerow_service.cli.files import cells, header
from hedgerow_service.cli.files.options import Dialect, Format

_BLOCK_CHARS = 1 << 20
_LINES_SEARCHED = 1000
_DELIMITERS = ",;\t|"
# This marks a blank line, which Arrow would take for a row of empty cells. Unicode reserves it for
# internal use, so it is neither text nor a delimiter.
_BLANK = "\uffff"
_ARFF = re.compile(r"(\s*+%[^\n]*+)*+\s*+@relation\b", re.IGNORECASE)
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')


def tables(
    text: cells.Text, dialect: Dialect, expected: Collection[str], structure: cells.Structure
) -> Iterator[pa.Table]:
    """The `expected` names help to find a header that lies below a title."""
    for row in range(dialect.skip_rows):
        if not cells.next_line(text, row):
            return
    start = ""
    # A pipe may pause after its header, and a row below the header is needed too.
    while "\n" not in start.strip() and len(start) < _BLOCK_CHARS and (more := _lines(text, 1)):
        start += more.lstrip("\ufeff")
    _check_is_delimited(start)
    delimiter, rows, ends = _first_rows(start, dialect, expected)
    if not rows:
        return
    found = header.checked(rows, expected)
    structure.delimiter, names, row = delimiter, found.cells, found.number + 1
    # Some programs end each row with a delimiter, but not the header.
    for below in rows[rows.index(found) + 1 :][:1]:
        names = names + below.cells[len(names) :] * (below.width <= len(names))
    *above, unparsed = start.split("\n", ends[rows.index(found)])
    is_padded = f"{delimiter} " in above[-1]
    while True:
        if is_padded:  # Arrow opens a quoted cell only if the quote is its first character.
            unparsed = re.sub(rf'("[^"\n]*")|(?<={re.escape(delimiter)}) +', r"\1", unparsed)
        table, unfinished = _parse(unparsed, names, row, structure)
        yield table
        row += table.num_rows
        if len(unfinished) > cells.LINE_CHARS_MAX:
            raise LimitError(f"row {row} opens a quote that runs over {len(unfinished)} characters")
        if not (more := _lines(text, row)):
            break
        unparsed = unfinished + more
    if unfinished:
        raise InputError(f"row {row} opens a quote that is never closed")


def _lines(text: cells.Text, row: int) -> str:
    """Read a block of whole lines."""
    block = text.read(_BLOCK_CHARS)
    if block and not block.endswith("\n"):
        block += cells.next_line(text, row).removesuffix("\n") + "\n"
    return block


def _check_is_delimited(start: str) -> None:
    if "\0" in start[:2]:
        order = "be" if start[0] == "\0" else "le"
        raise InputError(f"this looks like UTF-16 text; add --encoding utf-16-{order}")
    if _ARFF.match(start):
        raise InputError("this is Weka's ARFF format, which is not read; save it as CSV")
    if _JSON.match(start):
        raise InputError("this looks like JSON, not CSV; add --format json")


def _first_rows(
    start: str, dialect: Dialect, expected: Collection[str]
) -> tuple[str, list[header.Row], list[int]]:
    """Give the delimiter that makes the best header, the first filled rows and their last lines."""
    lines = [line + "\n" for line in start.split("\n", _LINES_SEARCHED)[:-1]]
    usual = "\t" if dialect.format == Format.TSV else ","
    splits = []
    for delimiter in dialect.delimiter or dict.fromkeys(usual + _DELIMITERS):
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows, ends, before = [], [], 0
        with contextlib.suppress(csv.Error):  # A cell may be too long for Python's reader.
            for texts in reader:
                if tidy("".join(texts)).strip(_DELIMITERS + " "):
                    rows.append(header.Row(dialect.skip_rows + before + 1, list(map(tidy, texts))))
                    ends.append(reader.line_num)
                if len(rows) == header.ROWS_SEARCHED:
                    break
                before = reader.line_num
        found = header.likeliest(rows or [header.Row(0, [])], expected)
        splits.append(((found.names_any(expected), len(found.cells)), (delimiter, rows, ends)))
    return max(splits, key=lambda split: split[0])[1]


def _parse(
    block: str, names: list[str], first_row: int, structure: cells.Structure
) -> tuple[pa.Table, str]:
    """Give a table row for each whole row, and the text of a last row whose quote is still open."""
    delimiter, invalid = structure.delimiter, []
    has_blanks = "\n\n" in block or block.startswith("\n")
    if has_blanks:
        block = re.sub("\n(?=\n)", "\n" + _BLANK, "\n" + block)[1:]
    # This last line closes any open quote and has too many cells, so Arrow reports it as an invalid
    # row, together with the start of the unfinished row if there is one.
    sentinel = _BLANK + '"' + delimiter * len(names)
    content, keys = (block + sentinel).encode(), list(map(str, range(len(names))))

    def skip(row: pyarrow.csv.InvalidRow) -> str:
        invalid.append(row)
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.py_buffer(content),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=keys),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=skip,
        ),
        pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(keys, pa.string())),
    )
    unfinished = invalid.pop().text.removesuffix(sentinel).replace(_BLANK, "")
    count, faults = table.num_rows + len(invalid), None
    if invalid:  # Each keeps an empty row in the table, so that the numbering holds.
        causes = {row.number - 1: _fault(row, delimiter) for row in invalid}
        skipped = np.isin(np.arange(count), list(causes))
        table = table.take(pa.array(np.cumsum(~skipped) - 1, mask=skipped))
        faults = list(map(causes.get, range(count)))
    columns = table.columns
    if has_blanks:
        columns = [pc.replace_substring(column, _BLANK, "") for column in columns]
    rows = np.arange(first_row, first_row + count)
    return cells.text_table(cells.by_name(names, columns, structure), rows, faults), unfinished


def _fault(row: pyarrow.csv.InvalidRow, delimiter: str) -> str | None:
    if row.text == _BLANK or not row.text.replace(delimiter, "").strip():
        return None
    fault = f"has {row.actual_columns} cells where the header has {row.expected_columns}"
    if lines := row.text.count("\n"):
        return f"{fault}, and runs over {lines + 1} lines; look for a quote left open"
    if row.actual_columns > row.expected_columns:
        return f"{fault}; a cell that holds {delimiter!r} needs quotes around it"
    return fault
