"""CSV and TSV as tables of text."""

import csv
import functools
import itertools
import re
from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hedgerow.errors import InputError
from hedgerow.names import tidy
from hedgerow_service.cli.files import cells
from hedgerow_service.cli.files.options import Dialect, Format

_BLOCK_CHARS = 1 << 20
_TITLE_ROWS_MAX = 30  # how far to look for a header that is not on the first row
_DELIMITERS = ",;\t|"
_QUOTED = r'"[^"\n]*"'
_ARFF = re.compile(r"(\s*+%[^\n]*+)*+\s*+@relation\b", re.IGNORECASE)


def tables(text: cells.Text, dialect: Dialect, expected: Collection[str]) -> Iterator[pa.Table]:
    """Read blocks of rows. `expected` names help to find a header that lies below a title."""
    lines = enumerate(iter(lambda: text.readline(cells.LINE_CHARS_MAX), ""), start=1)
    below_skipped = itertools.islice(lines, dialect.skip_rows, None)
    filled = ((n, line) for n, line in below_skipped if tidy(line).strip(_DELIMITERS + " "))
    row, header = next(filled, (0, ""))
    if not header:
        return
    header = _to_end_of_row(cells.check_line(header, row).lstrip("\ufeff"), text, row)
    delimiter, names = _split(header, dialect)
    block = _to_end_of_row(text.read(_BLOCK_CHARS), text, row, delimiter)
    if _ARFF.match(header + block):
        raise InputError("this is Weka's ARFF format, which is not read; save it as CSV")
    _check_header(names, row, block, dialect, expected)
    # Some programs end each row with a delimiter, but not the header.
    _, first = _split(block.partition("\n")[0], dialect)
    if not any(first[len(names) :]):
        names += first[len(names) :]
    padded = f"{delimiter} " in header
    while True:
        block = _unpadded(block, delimiter) if padded else block
        table = _parse(_blank_lines_marked(block, delimiter), names, delimiter, row + 1)
        yield _without_headers(table)
        row += table.num_rows
        if not (block := _to_end_of_row(text.read(_BLOCK_CHARS), text, row, delimiter)):
            return


def _to_end_of_row(start: str, text: cells.Text, row: int, delimiters: str = _DELIMITERS) -> str:
    """Read on to a line end outside quotes, so that blocks can be parsed one by one."""
    if start and not start.endswith("\n"):
        start += cells.check_line(text.readline(cells.LINE_CHARS_MAX), row)
    parts, quotes, extra = [start], start.count('"'), 0
    if quotes % 2 and all(_quoted_cell(delimiters).findall(start)):
        return start  # the odd one opens no cell, as in 5" disk, so nothing will close it
    while quotes % 2 and extra < _BLOCK_CHARS:
        if not (line := cells.check_line(text.readline(cells.LINE_CHARS_MAX), row)):
            break
        parts.append(line)
        quotes += line.count('"')
        extra += len(line)
    return "".join(parts)


def _quoted_cell(delimiters: str) -> re.Pattern[str]:
    """Its group is the closing quote, if that has come."""
    return re.compile(rf'(?<![^\n{re.escape(delimiters)}]) ?"(?:[^"]++|"")*+("?)')


def _blank_lines_marked(block: str, delimiter: str) -> str:
    """Put a space on each, or Arrow would take it for a row of empty cells."""
    if "\n\n" not in block and not block.startswith("\n"):
        return block
    pattern = _quoted_cell(delimiter).pattern + r"|(?<![^\n])(?=\n)"
    return re.sub(pattern, lambda found: found[0] or " ", block)


def _split(line: str, dialect: Dialect) -> tuple[str, list[str]]:
    usual = "\t" if dialect.format == Format.TSV else ","
    delimiter = dialect.delimiter or max(usual + _DELIMITERS, key=re.sub(_QUOTED, "", line).count)
    try:
        row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        row = []
    return delimiter, [tidy(cell) for cell in row]


def _check_header(
    names: list[str], row: int, below: str, dialect: Dialect, expected: Collection[str]
) -> None:
    if names and names[0].startswith(("{", "[{")):
        raise InputError("this looks like JSON, not CSV; for JSON Lines add --format jsonl")
    wanted = {name.casefold() for name in expected}
    if wanted.isdisjoint(map(str.casefold, names)):
        for skip, line in enumerate(below.split("\n", _TITLE_ROWS_MAX)[:-1], start=row):
            _, later = _split(line, dialect)
            wide = sum(map(bool, later)) >= max(2, sum(map(bool, names)))
            if wide and not wanted.isdisjoint(map(str.casefold, later)):
                raise InputError(
                    f"the column names seem to be on row {skip + 1}, below a title;"
                    f" add --skip-rows {skip}"
                )
    if not any(names):
        raise InputError(f"row {row} holds no column names; --skip-rows N starts lower down")
    cells.check_width(len(names))
    if wanted and wanted.isdisjoint(names) and 2 * sum(map(cells.is_number, names)) > len(names):
        raise InputError(f"row {row} holds numbers, but the first row must name the columns")
    cells.check_distinct(names)


def _without_headers(table: pa.Table) -> pa.Table:
    """Drop repeats of the header, which joining files leaves behind."""
    differs = (
        pc.not_equal(pc.utf8_trim(table[name], " \ufeff"), name).fill_null(True)
        for name in cells.column_names(table)
    )
    return table.filter(functools.reduce(pc.or_, differs))


def _unpadded(block: str, delimiter: str) -> str:
    """Drop spaces after delimiters, since a quote only opens a cell as its first character."""
    return re.sub(rf"({_QUOTED})|(?<={re.escape(delimiter)}) +", r"\1", block)


def _parse(block: str, names: list[str], delimiter: str, first_row: int) -> pa.Table:
    """One table row for each row of the file, so that the numbering holds."""
    ragged: dict[int, str | None] = {}

    def note_ragged(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number - 1] = _ragged_fault(row, delimiter)
        return "skip"

    keys = [str(place) for place in range(len(names))]
    content = block.encode() or b" \n"
    table = pyarrow.csv.read_csv(
        pa.py_buffer(content),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=keys),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=note_ragged,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
    )
    count = table.num_rows + len(ragged)
    if block.count('"') % 2 and table.num_rows and "\n" in table[-1][-1].as_py():
        raise InputError(f"row {first_row + count - 1} opens a quote that is never closed")
    faults = None
    if ragged:
        gaps = np.isin(np.arange(count), list(ragged))
        table = table.take(pa.array(np.cumsum(~gaps) - 1, mask=gaps))
        faults = [ragged.get(place) for place in range(count)]
    columns = {name: column for name, column in zip(names, table.columns, strict=True) if name}
    return cells.text_table(columns, np.arange(first_row, first_row + count), faults)


def _ragged_fault(row: pyarrow.csv.InvalidRow, delimiter: str) -> str | None:
    if not row.text.replace(delimiter, "").strip():
        return None
    fault = f"has {row.actual_columns} cells where the header has {row.expected_columns}"
    if lines := row.text.count("\n"):
        return f"{fault}, and runs over {lines + 1} lines; look for a quote left open"
    if row.actual_columns > row.expected_columns:
        return f"{fault}; a cell that holds {delimiter!r} needs quotes around it"
    return fault
