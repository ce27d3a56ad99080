"""Reads cells as numbers, with a given decimal mark, thousands mark and currency sign."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hedgerow_service.cli.files import cells
from hedgerow_service.cli.files.options import Dialect

_PLAIN = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_AMOUNT = r"\d[\d.,' ]*[.,]\d+"
_is_plain = re.compile(_PLAIN, re.ASCII).match


class Numbers(NamedTuple):
    values: NDArray[np.float64]  # A missing or unreadable cell is NaN.
    unreadable: NDArray[np.intp]  # These cells hold something other than a number.

    @property
    def readable(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.values)))


def is_number(text: str) -> bool:
    return bool(_is_plain(text))


def read(column: pa.Array, dialect: Dialect) -> Numbers:
    bare = without_currency(column, dialect.currency)
    try:
        return Numbers(_floats(_with_plain_marks(bare, dialect)), np.empty(0, np.intp))
    except pa.ArrowInvalid:
        plain = _with_plain_marks(with_leading_minus(bare), dialect)
        readable = pc.match_substring_regex(plain, _PLAIN)
        unreadable = pc.invert(pc.or_(readable, cells.is_missing_word(column))).fill_null(False)
        return Numbers(_floats(pc.if_else(readable, plain, None)), np.flatnonzero(unreadable))


def _floats(column: pa.Array) -> NDArray[np.float64]:
    return np.array(column.cast(pa.float64()))


def without_currency(column: pa.Array, currency: str | None) -> pa.Array:
    if not currency:
        return column
    sign = rf"\p{{Zs}}*{re.escape(currency.strip())}\p{{Zs}}*"
    for pattern, plain in (
        # Accountants put a negative amount in brackets.
        (rf"^\((.*{sign}.*)\)$|^{sign}\((.*)\)$", r"-\1\2"),
        (rf"^([+−-]?){sign}|{sign}$", r"\1"),
    ):
        column = pc.replace_substring_regex(column, pattern, plain, max_replacements=1)
    return column


def with_leading_minus(column: pa.Array) -> pa.Array:
    """Ledgers write (12.50) or 12.50-. A fraction is required, since (1) and 2- may be labels."""
    column = pc.replace_substring(column, "\N{MINUS SIGN}", "-")
    return pc.replace_substring_regex(column, rf"^\(({_AMOUNT})\)$|^({_AMOUNT})-$", r"-\1\2")


def grouped_pattern(thousands: str, decimal: str) -> str:
    """Give the regular expression of a number that has a thousands mark."""
    return rf"[+−-]?[1-9]\d{{0,2}}({_mark(thousands)}\d{{3}})+({re.escape(decimal)}\d*)?"


def _mark(thousands: str) -> str:
    """Spreadsheets also write the space without a break, and the apostrophe curled."""
    return {" ": r"\p{Zs}", "'": r"['\x{2019}]"}.get(thousands, re.escape(thousands))


def _with_plain_marks(column: pa.Array, dialect: Dialect) -> pa.Array:
    if dialect.thousands:
        grouped = cells.matching(column, grouped_pattern(dialect.thousands, dialect.decimal or "."))
        joined = pc.replace_substring_regex(column, _mark(dialect.thousands), "")
        column = pc.if_else(grouped, joined, column)
    if dialect.decimal == ",":
        # A point that is left must make the cell unreadable, and not pass for a decimal mark.
        column = pc.replace_substring(pc.replace_substring(column, ".", "point"), ",", ".")
    return column
