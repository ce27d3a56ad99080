"""What a user can say about a file. It imports little, so that `--help` stays quick."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path

from hedgerow.errors import InputError

STDIN = "-"
LABEL_SEPARATOR = "|"
NUMERIC = "numeric"
NOMINAL = "nominal"
TIME = "time"
TEXT = "text"
VECTOR = "vector"
KINDS = (NUMERIC, NOMINAL, TIME, TEXT, VECTOR)

_OUTPUT_SUFFIXES = ("", ".csv", ".txt", ".jsonl", ".ndjson", ".json")


class Format(StrEnum):
    CSV = "csv"
    TSV = "tsv"
    JSON = "json"
    JSONL = "jsonl"
    PARQUET = "parquet"
    XLSX = "xlsx"


@dataclass(frozen=True)
class Dialect:
    """How a file is written. What is left empty is worked out from its name and its cells."""

    format: Format | None = None
    delimiter: str | None = None
    encoding: str = "utf-8"
    skip_rows: int = 0
    decimal: str = ""
    thousands: str = ""
    date_format: str | None = None  # This is a pattern for `strptime`.
    missing: Sequence[str] = ()  # These words stand for a missing value in any feature or class.
    currency: str | None = None  # This sign may stand before or after a number.

    def __post_init__(self) -> None:
        delimiter = self.delimiter
        if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n\0'):
            raise InputError("--delimiter takes one ASCII character, such as ';', or 'tab'")
        if self.decimal not in ("", ".", ","):
            raise InputError("--decimal takes '.' or ','")
        if self.thousands not in ("", ".", ",", " ", "'") or self.thousands == self.decimal != "":
            raise InputError("--thousands takes one of . , ' or a space, and not --decimal's mark")
        if not self.decimal and self.thousands in (".", ","):
            object.__setattr__(self, "decimal", "," if self.thousands == "." else ".")
        if self.currency and any(character.isdigit() for character in self.currency):
            raise InputError("--currency takes a sign or a code, such as '$' or EUR")
        if self.date_format:
            _check_date_format(self.date_format)


def _check_date_format(layout: str) -> None:
    if "%Z" in layout:  # `strptime` takes only this machine's zone names, and ignores them.
        raise InputError("--date-format cannot read a zone's name (%Z); %z reads an offset")
    sample = datetime(2024, 12, 31, tzinfo=UTC)
    try:
        sound = datetime.strptime(sample.strftime(layout), layout).year == sample.year
    except (ValueError, re.error):
        sound = False
    if not sound:
        raise InputError(
            f"--date-format takes a pattern with a year, such as '%d/%m/%Y %H:%M': {layout!r:.80}"
        )


@dataclass(frozen=True)
class Roles:
    """What the columns are for. Any column not named here is a feature of an inferred kind."""

    target: str | None = None
    id: str | None = None
    ignore: Sequence[str] = ()
    nominal: Sequence[str] = ()
    numeric: Sequence[str] = ()
    text: Sequence[str] = ()
    time: Sequence[str] = ()
    entity: Sequence[str] = ()
    vector: Sequence[str] = ()

    def __post_init__(self) -> None:
        flags: dict[str, str] = {}
        for flag, name in self.named():
            if flags.setdefault(name, flag) != flag:
                raise InputError(f"column {name!r} is given to both {flags[name]} and {flag}")

    @property
    def declared(self) -> dict[str, str]:
        by_kind = {name: kind for kind in KINDS for name in getattr(self, kind)}
        return by_kind | dict.fromkeys(self.entity, NOMINAL)

    def named(self) -> list[tuple[str, str]]:
        """List each column that an option names, with that option's flag."""
        by_flag = {
            "--target": [self.target],
            "--id": [self.id],
            "--ignore": self.ignore,
            "--nominal": self.nominal,
            "--numeric": self.numeric,
            "--text": self.text,
            "--time": self.time,
            "--entity": self.entity,
            "--vector": self.vector,
        }
        return [(flag, name) for flag, names in by_flag.items() for name in names if name]


@dataclass(frozen=True)
class Output:
    """Where answers go: to a file, or else to standard output."""

    path: Path | None
    as_json: bool

    def __post_init__(self) -> None:
        if self.path and not self.as_json and self.path.suffix.lower() not in _OUTPUT_SUFFIXES:
            raise InputError("--output takes a file that ends in .csv or .jsonl")

    @property
    def is_json(self) -> bool:
        return self.as_json or bool(self.path and "json" in self.path.suffix.lower())
