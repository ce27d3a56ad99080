"""Finds the row that names the columns, which may lie below a title."""

import statistics
from collections.abc import Collection, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from hedgerow.errors import InputError
from hedgerow_service.cli.files import cells, numbers

ROWS_SEARCHED = 60


class Row(NamedTuple):
    number: int
    cells: list[str]

    @property
    def width(self) -> int:
        """Count the cells up to the last one that is filled."""
        return max((place for place, cell in enumerate(self.cells, start=1) if cell), default=0)

    def names_any(self, expected: Collection[str]) -> bool:
        return not set(map(str.casefold, expected)).isdisjoint(map(str.casefold, self.cells))


def likeliest(rows: Sequence[Row], expected: Collection[str]) -> Row:
    """Of filled rows, choose the first that has an expected name and is as wide as those below."""
    widths = [row.width for row in rows]
    wide = [
        row
        for place, row in enumerate(rows)
        if widths[place] >= statistics.median_low(widths[place + 1 :] or widths)
    ]
    return next((row for row in [*wide, *rows] if row.names_any(expected)), (wide or rows)[0])


def checked(rows: Sequence[Row], expected: Collection[str]) -> Row:
    """Give the header, unless a row above it could be the header too."""
    found = likeliest(rows, expected)
    for above in rows[: rows.index(found)]:
        if above.width + above.names_any(expected) >= max(2, found.width):
            raise InputError(
                f"row {above.number} looks like the header, but the columns that were asked for are"
                f" named on row {found.number}; check their names, or add"
                f" --skip-rows {found.number - 1}"
            )
    cells.check_width(found.width)
    if not found.names_any(expected) and 2 * sum(map(numbers.is_number, found.cells)) > found.width:
        raise InputError(
            f"row {found.number} holds numbers, but the first row must name the columns"
        )
    return found


def repeats(table: pa.Table) -> pa.ChunkedArray:
    """Say which rows repeat the header, as they do where files were joined."""
    same = table[cells.ROW].is_valid()
    for name in cells.column_names(table):
        is_name = pc.equal(pc.utf8_ltrim(table[name], "\ufeff"), name).fill_null(False)
        same = pc.and_(same, is_name)
        if not pc.any(same).as_py():
            break
    return same
