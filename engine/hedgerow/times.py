"""Times as text, and time zones as tables."""

import functools
import importlib.resources
import re
import zoneinfo
from bisect import bisect_left
from datetime import UTC, datetime, timedelta, timezone

from hedgerow.errors import InputError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])")
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_LAST_SECOND = 4_102_444_800  # of the year 2099, after which a zone keeps its last offset
_WEEK = 7 * 86_400  # No zone has changed its offset twice within one.


def iso_text(seconds: float, offset: int | None = 0) -> str:
    """An instant as clocks at some offset show it. With None, the text states no offset."""
    local = _EPOCH.replace(tzinfo=None) + timedelta(seconds=seconds + (offset or 0))
    zone = None if offset is None else timezone(timedelta(seconds=offset))
    return local.replace(tzinfo=zone).isoformat()


def seconds_in(duration: object) -> float:
    """Read a duration such as 7d. A bare number is refused, since a guessed unit could do harm."""
    found = isinstance(duration, str) and _DURATION.fullmatch(duration)
    if not found:
        raise InputError(
            f"a duration is a number and s, m, h, d or w, such as 7d: {duration!r:.80}"
        )
    return float(found[1]) * _UNITS[found[2]]


def zone_name(name: object) -> str:
    """The name as the IANA database spells it."""
    found = _zone_names().get(name.lower()) if isinstance(name, str) else None
    if found is None:
        raise InputError(f"unknown timezone {name!r:.80}; give a name such as Europe/Paris")
    return found


@functools.cache
def _zone_names() -> dict[str, str]:
    names = importlib.resources.files("tzdata").joinpath("zones").read_text().split()
    return {name.lower(): name for name in names}


@functools.cache
def zone_table(name: str) -> tuple[list[int], list[int]]:
    """When a zone's offset changes, and its offsets before the first change and after each.

    The rules are the `tzdata` package's, since those of two machines may differ.
    """
    if name == "UTC":
        return [], []
    with importlib.resources.files("tzdata.zoneinfo").joinpath(name).open("rb") as file:
        zone = zoneinfo.ZoneInfo.from_file(file)

    def offset(seconds: int) -> int:
        found = (_EPOCH + timedelta(seconds=seconds)).astimezone(zone).utcoffset()
        return int(found.total_seconds()) if found else 0

    starts, offsets = list[int](), [offset(0)]
    for week in range(_WEEK, _LAST_SECOND, _WEEK):
        if offset(week) != offsets[-1]:
            seconds = range(week - _WEEK, week + 1)
            starts.append(
                seconds[bisect_left(seconds, True, key=lambda s: offset(s) != offsets[-1])]
            )
            offsets.append(offset(week))
    return starts, offsets
