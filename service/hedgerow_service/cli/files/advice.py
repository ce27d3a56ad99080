"""Warnings about columns that can be read, but perhaps not as their author meant."""

import re
import shlex
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hedgerow.core.inputs.spelling import EXACT_INTEGER_MAX
from hedgerow_service.cli.files import cells, kinds, numbers
from hedgerow_service.cli.files.kinds import CODE_DIGITS_MIN, MANY_VALUES
from hedgerow_service.cli.files.options import NUMERIC, TEXT, TIME, Dialect

_DISTINCT_SHARE_OF_IDS = 0.9
_RECENT_SECONDS_MIN = 1e8  # This Unix time is in 1973.
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key|index))$|[a-z]I[dD]$")
_CODE_NAME = re.compile(
    r"(?i)(^|[\W_])(id|zip|sku|(zip|post|postal)?code)$|(?-i:[a-z](I[dD]|Code))$"
)
_TIME_NAME = re.compile(r"(?i)(^|[\W_])(date|due|created|updated|opened|closed|at)($|[\W_])")
_SERIAL_DAYS = (32_874, 54_789)  # Spreadsheets count the years 1990 to 2049 as these days.
_DATE = re.compile(
    r"(\d{1,4}[-/. ](\d{1,2}|[A-Za-z]{3,9})[-/. ]|[A-Za-z]{3,9} \d{1,2},? )\d{1,4}(,?[T ]\d.*)?"
)
_ADD_DATE_FORMAT = "add --date-format with their pattern, as Python's strptime takes it"
_DURATION = re.compile(r"-?\d+ days?,? \+?\d+:\d\d:[\d.]+|-?P(?=T?\d)(\d+D)?(T[\d.HMS]+)|P\d+D")
_SEVERAL_NUMBERS = re.compile(r"-?\d[\d.]*(\|-?\d[\d.]*)+")
_SIGNS = "$€£¥₹₩₽₺₪"
_WITH_UNIT = re.compile(
    rf"\(?-?(?P<before>[A-Z]{{0,2}}[{_SIGNS}]|[A-Z]{{3}}(?=\s))\s?-?\d[\d.,'\s]*\)?"
    rf"|-?\d[\d.,'\s]*?\s?(?P<after>[{_SIGNS}%°]\w?|(?<=\s)[^\W\d]{{1,5}})"
)


def on_column(
    name: str, kind: str, column: pa.Array, rows: Sequence[int], dialect: Dialect
) -> Iterator[str]:
    """Advise on a column whose kind nobody declared, or on one of times."""
    if kind in (NUMERIC, TIME):
        values = numbers.read(column, dialect).values
        values = values[np.isfinite(values)]
        are_days = len(values) and _SERIAL_DAYS[0] <= values.min() <= values.max() < _SERIAL_DAYS[1]
        if kind == NUMERIC and are_days and _TIME_NAME.search(name):
            yield (
                f"column {name!r} is read as numbers; if {values[0]:.10g} is a spreadsheet's count"
                " of days, format the column as dates and save it again"
            )
        elif kind == NUMERIC:
            yield from _on_ids_and_codes(name, column, values)
        elif len(values) and not dialect.date_format and np.abs(values).max() < _RECENT_SECONDS_MIN:
            yield (
                f"column {name!r} holds numbers such as {values[0]:.10g}, which are read as seconds"
                " since 1970; if they count days, save them as dates"
            )
        return
    sample = kinds.sample_of(column)
    what, remedy = _unread_quantities(sample)
    if what:
        yield (
            f"column {name!r} holds {what}, such as {sample[0]!r:.40}, so it is read as"
            f" {'words' if kind == TEXT else 'categories'}; {remedy}"
        )
    elif kind != TEXT:
        yield from _on_categories(name, column, rows, dialect)


def on_unreadable(name: str, kind: str, unreadable: pa.Array) -> str:
    """Name the option that would read these cells of a numeric or time column, if one would."""
    sample = kinds.sample_of(unreadable)
    if kind == TIME and all(_DATE.fullmatch(text[:80]) for text in sample):
        return f"column {name!r} has times written like {sample[0]!r:.40}; {_ADD_DATE_FORMAT}"
    if kind == NUMERIC and (unit := _shared_unit(sample)):
        return f"column {name!r} has amounts such as {sample[0]!r:.40}; {_add_currency(unit)}"
    return ""


def on_spellings(name: str, texts: Iterable[str]) -> Iterator[str]:
    spellings: dict[str, str] = {}
    for text in texts:
        first = spellings.setdefault(
            unicodedata.normalize("NFKC", text).casefold().rstrip("."), text
        )
        if first != text and len(text) > 1:
            yield f"column {name!r} has both {first!r:.40} and {text!r:.40}, which are kept apart"
            return


def _shared_unit(texts: list[str]) -> str:
    matches = (_WITH_UNIT.fullmatch(text[:80]) for text in texts)
    units = {match["before"] or match["after"] if match else "" for match in matches}
    return units.pop() if len(units) == 1 else ""


def _add_currency(unit: str) -> str:
    return f"add --currency {shlex.quote(unit)} to read them as numbers"


def _on_ids_and_codes(name: str, column: pa.Array, values: NDArray[np.float64]) -> Iterator[str]:
    if not len(values) or (values != np.round(values)).any():
        return
    distinct = np.unique(values)
    all_differ = len(distinct) == len(values) >= MANY_VALUES
    if all_differ and (_ID_NAME.search(name) or (np.diff(values) == 1).all()):
        yield _looks_like_id(name)
        return
    if kinds.padded_number(column) or _CODE_NAME.search(name) or _are_codes(distinct, len(values)):
        yield (
            f"column {name!r} is read as quantities, but it looks like codes; if it is, start with"
            f" --nominal {shlex.quote(name)}"
        )


def _are_codes(distinct: NDArray[np.float64], count: int) -> bool:
    """Codes are too long for a double, or else long, of one length, recurring and not round."""
    low, high = distinct[0], distinct[-1]
    if low > EXACT_INTEGER_MAX and high < 1e20:
        return True
    alike = low >= 10 ** (CODE_DIGITS_MIN - 1) and len(f"{low:.0f}") == len(f"{high:.0f}")
    recur = count >= max(MANY_VALUES, 2 * len(distinct))
    return bool(alike and recur and (distinct % 10 != 0).mean() > 0.5)


def _on_categories(
    name: str, column: pa.Array, rows: Sequence[int], dialect: Dialect
) -> Iterator[str]:
    _, texts = cells.categories(column)
    filled = len(column) - column.null_count
    flag, sample = shlex.quote(name), kinds.sample_of(column)
    found = numbers.read(column, dialect)
    if found.readable >= len(found.unreadable) > 0:
        first = found.unreadable[0]
        yield (
            f"column {name!r} mixes numbers and text ({column[first].as_py()!r:.40} on row"
            f" {rows[first]}), so it is read as categories; --nominal {flag} confirms that,"
            f" and --numeric {flag} reads only the numbers"
        )
    elif filled >= MANY_VALUES and len(texts) >= _DISTINCT_SHARE_OF_IDS * filled:
        if all(text.isascii() and " " not in text for text in sample):
            yield _looks_like_id(name)
        else:
            yield (
                f"column {name!r} is read as categories, but few of its values recur; to learn"
                f" from their words, start with --text {flag}"
            )
    elif padded := kinds.padded_number(column):
        yield (
            f"column {name!r} has leading zeros, as in {padded:.40}, so it is read"
            f" as categories; --nominal {flag} confirms that, and --numeric {flag} reads quantities"
        )
    else:
        yield from on_spellings(name, texts)


def _unread_quantities(sample: list[str]) -> tuple[str, str]:
    """Say what the cells hold that would be better read as numbers or times, and how."""
    if all(_DATE.fullmatch(text[:80]) for text in sample):
        return "dates", _ADD_DATE_FORMAT
    if all(_DURATION.fullmatch(text[:80]) for text in sample):
        return "durations", "write them as seconds"
    if all(_SEVERAL_NUMBERS.fullmatch(text[:80].rstrip("|.-")) for text in sample):
        return "several numbers a row", "give each a name of its own, or add --vector"
    if unit := _shared_unit(sample):
        return "numbers with a unit", _add_currency(unit)
    if all(_WITH_UNIT.fullmatch(text[:80]) for text in sample):
        return "numbers with several units", "write plain numbers in one unit"
    return "", ""


def _looks_like_id(name: str) -> str:
    flag = shlex.quote(name)
    return (
        f"column {name!r} looks like an id, not a feature: add --id {flag} or --ignore {flag},"
        f" or --nominal {flag} if its values recur"
    )
