"""Opens a command's file, and tells the user about its columns and its rejected rows."""

import itertools
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from hedgerow.core import Rows
from hedgerow.data.batch import Batch
from hedgerow.errors import InputError
from hedgerow.explain.render import counted
from hedgerow.lists import MEANING
from hedgerow.model import Model
from hedgerow.results import Rejection
from hedgerow.settings import Settings
from hedgerow_service.cli.files.options import KINDS, NOMINAL, TIME, Dialect, Roles
from hedgerow_service.cli.files.packer import NOT_A_NUMBER, NOT_A_TIME, WHOLE_ROW
from hedgerow_service.cli.files.reader import Piece, Reader
from hedgerow_service.cli.files.source import Source
from hedgerow_service.cli.terminal import note, some, warn

_BAD_CELL = (NOT_A_NUMBER, NOT_A_TIME)
_ENTITY_VALUES_MIN = 100
_ENTITY_DISTINCT_SHARE = 0.9  # With more, the values are the rows' own ids.
_DAY = 86_400
_LATE_SHARE = 0.05
_REJECTIONS_SHOWN = 10
_REJECTIONS_KEPT = 1000


def open_file(
    file: str,
    dialect: Dialect,
    roles: Roles,
    settings: Settings,
    known: Mapping[str, str] | None = None,
    features: bool = True,
) -> tuple[Reader, Iterator[Piece]]:
    """The first batch is read at once, so that a bad file fails before anything is changed."""
    multilabel, advisers = settings.multilabel, settings.advisers
    source = Source(file, dialect)
    reader = Reader(
        source,
        roles,
        warn,
        known=known,
        multilabel=multilabel,
        advisers=advisers,
        features=features,
    )
    pieces = iter(reader)
    return reader, itertools.chain([next(pieces)], pieces)


def show_kinds(kinds: Mapping[str, str]) -> None:
    for kind in KINDS:
        if names := [name for name, its in kinds.items() if its == kind]:
            note(f"{kind}: {some(names)}")
    if not kinds:
        warn("no column holds features, so only the classes' shares can be learned")


def advise_on_history(
    pieces: Iterator[Piece], kinds: Mapping[str, str], settings: Settings, by_time: bool = False
) -> Iterator[Piece]:
    """Judging by the first batch, suggest entities, or warn that the rows are out of order."""
    first = next(pieces)
    times = [name for name, kind in kinds.items() if kind == TIME]
    ids = [name for name in kinds if kinds[name] == NOMINAL and _recurs(first.batch, name)]
    if times and ids and not settings.entity:
        flags = " ".join(f"--entity {shlex.quote(name)}" for name in ids)
        note(f"For customers, terminals or the like, {flags} learns from each one's history.")
    if settings.entity and len(times) > 1 and not settings.entity_time:
        raise InputError(f"history goes by one time: add --set entity_time=COL, of {some(times)}")
    time = settings.entity_time or next(iter(times), "")
    if (settings.entity or by_time) and time in times and _is_unordered(first.batch, time):
        warn(f"the rows are not in order of {time!r}, so later labels help earlier rows; sort them")
    return itertools.chain([first], pieces)


def _recurs(batch: Batch, name: str) -> bool:
    column = batch.columns.get(name)
    count = len(column.texts) if column else 0
    return _ENTITY_VALUES_MIN <= count <= _ENTITY_DISTINCT_SHARE * batch.rows


def _is_unordered(batch: Batch, time: str) -> bool:
    reader = Model(declared={time: TIME}).view().frozen
    times = reader.encode(Rows(batch), 0, batch.rows, False)[:, 0]
    times = times[~np.isnan(times)]
    is_reversed = len(times) > 1 and (np.diff(times) < 0).mean() > 0.9
    return bool(is_reversed or (np.diff(times) < -_DAY).sum() > _LATE_SHARE * len(times))


def compare_columns(
    known: Collection[str], read: Collection[str], banned: Collection[str] = ()
) -> None:
    """Warn where a file to be answered has other columns than the model learned from."""
    if unknown := [name for name in read if name not in known]:
        warn(f"the model has never seen {some(unknown)}; check the spelling, or --ignore")
    if absent := [name for name in known if name not in read and name not in (*banned, MEANING)]:
        warn(f"the file lacks {some(absent)}, taken as missing")


class Rejections:
    """Names the first few rejected rows as they come, and counts the rest."""

    def __init__(self, roles: Roles) -> None:
        self.count = 0
        self._kept: list[dict[str, Any]] = []
        self._columns = {"label": roles.target, "id": roles.id}
        self._bad_cells: Counter[str] = Counter()

    def add(self, rejections: Iterable[Rejection], rows: Sequence[int]) -> None:
        for rejection in rejections:
            row = rows[rejection.row]
            self.count += 1
            if self.count <= _REJECTIONS_SHOWN:
                warn(self.describe(rejection, row))
            if self.count <= _REJECTIONS_KEPT:
                column = self._column(rejection) or None
                self._kept.append({"row": row, "column": column, "cause": rejection.cause})
            if rejection.cause.endswith(_BAD_CELL):
                self._bad_cells[rejection.field] += 1

    def describe(self, rejection: Rejection, row: int) -> str:
        if rejection.field == WHOLE_ROW:
            return f"row {row} {rejection.cause}"
        return f"row {row}, column {self._column(rejection)!r}: {rejection.cause}"

    def _column(self, rejection: Rejection) -> str:
        if rejection.cause.endswith(_BAD_CELL):
            return rejection.field
        return self._columns.get(rejection.field) or rejection.field

    def summarise(self, rows: int, may_retype: bool = False, file: str = "") -> None:
        """Say how many rows were rejected, and fail if all the `rows` were."""
        if not self.count:
            return
        summary = f"{counted(self.count, 'row')} of {rows:,} rejected" + f" in {file}" * bool(file)
        if self.count > _REJECTIONS_SHOWN:
            summary += f"; the first {_REJECTIONS_SHOWN} are named above"
        if may_retype and self._bad_cells:
            [(name, _)] = self._bad_cells.most_common(1)
            summary += f"; if {name!r} holds categories, start with --nominal {shlex.quote(name)}"
        if self.count == rows:
            raise InputError(summary)
        warn(summary)

    def as_json(self) -> dict[str, Any]:
        return {"rejected": self.count, "rejections": self._kept}
