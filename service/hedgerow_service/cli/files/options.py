"""What a user can say about a file. No heavy imports, so that the command's help stays quick."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from hedgerow.errors import InputError

STDIN = "-"
LABEL_SEPARATOR = "|"
NUMERIC = "numeric"
NOMINAL = "nominal"

_OUTPUT_SUFFIXES = ("", ".csv", ".txt", ".jsonl", ".ndjson", ".json")


class Format(StrEnum):
    CSV = "csv"
    TSV = "tsv"
    JSONL = "jsonl"
    PARQUET = "parquet"


@dataclass(frozen=True)
class Dialect:
    """How a file is written."""

    format: Format | None = None  # None: by the file's extension
    delimiter: str | None = None  # None: the one that the header uses
    encoding: str = "utf-8"
    skip_rows: int = 0
    decimal: str = "."
    thousands: str = ""

    def __post_init__(self) -> None:
        delimiter = self.delimiter
        if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n\0'):
            raise InputError("--delimiter takes one ASCII character, such as ';', or 'tab'")
        if self.decimal not in (".", ","):
            raise InputError("--decimal takes '.' or ','")
        if self.thousands not in ("", ".", ",", " ", "'") or self.thousands == self.decimal:
            raise InputError("--thousands takes one of . , ' or a space, and not --decimal's mark")


@dataclass(frozen=True)
class Roles:
    """What the columns are for. Any column not named here is a feature of an inferred kind."""

    target: str | None = None
    id: str | None = None
    ignore: Sequence[str] = ()
    nominal: Sequence[str] = ()
    numeric: Sequence[str] = ()

    def __post_init__(self) -> None:
        flags: dict[str, str] = {}
        for flag, name in self.named():
            if flags.setdefault(name, flag) != flag:
                raise InputError(f"column {name!r} is given to both {flags[name]} and {flag}")

    @property
    def declared(self) -> dict[str, str]:
        return dict.fromkeys(self.nominal, NOMINAL) | dict.fromkeys(self.numeric, NUMERIC)

    def named(self) -> list[tuple[str, str]]:
        """Each column that an option names, after its flag."""
        by_flag = {
            "--target": [self.target],
            "--id": [self.id],
            "--ignore": self.ignore,
            "--nominal": self.nominal,
            "--numeric": self.numeric,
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
