"""Reads cells as times. A time keeps the offset that it states, and is given none otherwise."""

import functools
import re
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hedgerow.core.inputs.spelling import time_in
from hedgerow.data.batch import Column
from hedgerow.names import tidy
from hedgerow_service.cli.files import cells, numbers

_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)
_MONTHS = {
    name[:length]: f"{number:02}"
    for number, name in enumerate(_MONTH_NAMES, start=1)
    for length in (3, 4, len(name))
}
# These are the zones that RFC 5322 names for mail.
_ZONES = {"EDT": 4, "EST": 5, "CDT": 5, "CST": 6, "MDT": 6, "MST": 7, "PDT": 7, "PST": 8}
_OFFSETS = {name: f"-{hours:02}:00" for name, hours in _ZONES.items()}
_OFFSETS |= dict.fromkeys(("Z", "UT", "UTC", "GMT"), "Z")

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
_ZONE = rf"(?:\s?(?:(?:GMT|UTC)?([+-]\d\d(?::?\d\d)?)|({'|'.join(_OFFSETS)}))(?:\s\([\w ]+\))?)?"
_CLOCK = r"(?:(?:[T:]|,?\s+(?:at\s)?)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?(?:\s?([AP])M)?"
_CLOCK += _ZONE + ")?"
_COMPACT_CLOCK = r"T(\d\d)(\d\d)(\d\d(?:[.,]\d+)?)?()" + _ZONE
# Each pattern comes with the order of its day, month and year, if the pattern fixes that.
_PATTERNS = [
    (re.compile(pattern, re.IGNORECASE), order)
    for pattern, order in (
        (r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4})" + _CLOCK, ""),
        (r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)" + _CLOCK, "ymd"),
        # Version numbers such as 1.2.24 must not pass for dates, so points need two digits.
        (r"(?=\d\d?/|\d\d.\d\d.)(\d\d?)[-/.](\d\d?)[-/.](\d\d)" + _CLOCK, ""),
        (_WEEKDAY + r"(\d\d?)\.?[-/ ]([a-z]{3,9})[.,]?[-/ ](\d{4}|\d\d)" + _CLOCK, "dmy"),
        (_WEEKDAY + r"([a-z]{3,9})\.? (\d\d?)(?:st|nd|rd|th)?,? (\d{4})" + _CLOCK, "mdy"),
        (r"(\d{4})(\d\d)(\d\d)" + _COMPACT_CLOCK, "ymd"),
    )
]
# The patterns above read these formats several times faster than `strptime` does.
_COVERED_FORMAT = re.compile(r"%[dm]([-/.])%[dm]\1%Y( %H:%M(:%S)?)?")


class Times(NamedTuple):
    column: Column  # It has ISO 8601 texts, and numbers for Unix times.
    unreadable: NDArray[np.intp]


def read(column: pa.Array, date_format: str | None, are_instants: bool = False) -> Times:
    codes, texts = cells.distinct(column)
    found = [iso(text, date_format) for text in texts]
    seconds, unreadable = np.full(len(texts) + 1, np.nan), np.zeros(len(texts) + 1, np.bool_)
    takes_numbers = not (date_format and re.fullmatch("(%.)+", date_format))
    for code, text in enumerate(texts):
        if time := found[code]:
            if are_instants:
                seconds[code] = time_in(time)
        elif takes_numbers and numbers.is_number(text):
            seconds[code] = float(text)
        else:
            unreadable[code] = text.lower() not in cells.MISSING_WORDS
    values = None if np.isnan(seconds).all() else seconds[codes]
    return Times(Column(values, *cells.recoded(codes, found)), np.flatnonzero(unreadable[codes]))


def is_time(text: str, date_format: str | None) -> bool:
    """Say whether the text is a time in the given format, or in any order of day and month."""
    if date_format:
        return bool(iso(text, date_format))
    return not numbers.is_number(text) and bool(iso(text, "%d/%m/%Y") or iso(text, "%m/%d/%Y"))


def iso(text: str, date_format: str | None) -> str | None:
    """Give a time as ISO 8601. Without a format, 01/02/2024 is not read, as it has two meanings."""
    order, needs_strptime = _plan(date_format)
    if needs_strptime and (time := _by_strptime(tidy(text), date_format or "")):
        return time
    if order != "ydm" and time_in(text) is not None:
        return text
    for pattern, fixed_order in _PATTERNS:
        if match := pattern.fullmatch(text):
            is_swapped = order == "ydm" and fixed_order == "ymd"
            return _assembled(match, order if is_swapped else fixed_order or order)
    return iso(tidied, date_format) if (tidied := tidy(text)) != text else None


@functools.cache
def _plan(date_format: str | None) -> tuple[str, bool]:
    """Give the order of day, month and year in a format, and whether it needs `strptime`."""
    if not date_format:
        return "", False
    order = "".join(re.findall("%([dmyY])", date_format)).lower()
    # A format such as %Y/%m/%d says nothing about the dates that begin with two digits.
    is_telling = len(set(order)) == 3 and (order != "ymd" or "%y" in date_format)
    return order if is_telling else "", not _COVERED_FORMAT.fullmatch(date_format)


def _by_strptime(text: str, date_format: str) -> str | None:
    try:
        time = datetime.strptime(text, date_format)
    except ValueError:
        return None
    # `strptime` takes digits without their padding, and so would read 202411 as a day.
    return None if text.isdigit() and time.strftime(date_format) != text else time.isoformat()


def _assembled(match: re.Match[str], order: str) -> str | None:
    if not order:
        return None
    *fields, hour, minute, second, half_day, offset, zone = match.groups("")
    year, month, day = fields[order.index("y")], fields[order.index("m")], fields[order.index("d")]
    if len(year) == 2:  # POSIX puts the years 69 to 99 in the twentieth century.
        year = ("19" if year >= "69" else "20") + year
    if half_day:
        if int(hour) > 12:
            return None
        hour = str(int(hour) % 12 + 12 * (half_day in "Pp"))
    text = f"{year}-{_MONTHS.get(month.lower(), month):0>2}-{day:0>2}"
    text += f"T{hour:0>2}:{minute:0>2}:{second:0>2}"
    if offset:
        text += f"{offset[:3]}:{offset[3:].lstrip(':'):0>2}"
    elif zone:
        text += _OFFSETS[zone.upper()]
    return None if time_in(text) is None else text
