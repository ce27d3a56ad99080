"""A file, or one object that was typed, as a model takes it."""

import difflib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from hedgerow.data.batch import Batch
from hedgerow.errors import InputError
from hedgerow.names import tidy
from hedgerow.settings import Settings
from hedgerow_service.cli.files import cells
from hedgerow_service.cli.files.options import Dialect, Format, Roles
from hedgerow_service.cli.files.packer import NOT_A_TIME, Packer
from hedgerow_service.cli.files.source import Source

_NAMES_LISTED = 40


@dataclass(frozen=True)
class Piece:
    """A batch, with where its rows stand in the file."""

    batch: Batch
    rows: Sequence[int]
    request_id: str  # from the rows' place and text, so that a re-run is only a retry


class Reader:
    def __init__(
        self,
        source: Source,
        roles: Roles,
        warn: Callable[[str], None],
        *,
        known: Mapping[str, str] | None = None,
        multilabel: bool = False,
        advisers: str = Settings.advisers,
        features: bool = True,
    ) -> None:
        """`known` has the kinds of the model's features. Without `features`, none is read."""
        self.source = source
        self._packer = Packer(
            roles,
            source.dialect,
            warn,
            known,
            multilabel=multilabel,
            advisers=advisers,
            features=features,
        )
        self.kinds = self._packer.kinds  # of the features met so far
        self._roles = roles
        self._warn = warn
        self._known = known or {}
        self._is_answered = features and not roles.target  # so every row needs its record

    def __iter__(self) -> Iterator[Piece]:
        packer, first = self._packer, True
        try:
            for cut in self.source.tables(packer.expected, self._roles.ignore, self._is_answered):
                table = packer.respelt(cut.table)
                if first:
                    self._check_columns(table)
                request_id = f"file-{cut.place}-{cells.fingerprint(table)}"
                yield Piece(packer.pack(table), table[cells.ROW].to_pylist(), request_id)
                first = False
            if first:
                raise InputError("it has no rows of data")
        except InputError as error:
            raise type(error)(f"{self.source.name}: {error}") from None

    def _check_columns(self, table: pa.Table) -> None:
        names = cells.column_names(table)
        if not table[cells.FAULT].null_count:
            raise InputError(
                f"no row can be read: row {table[cells.ROW][0]} {table[cells.FAULT][0]}."
                " Check --format, --delimiter and --skip-rows"
            )
        listed = ", ".join(name[:60] for name in names[:_NAMES_LISTED])
        listed += f" and {len(names) - _NAMES_LISTED} more" * (len(names) > _NAMES_LISTED)
        for flag, name in self._roles.named():
            if name in names:
                continue
            close = difflib.get_close_matches(name, names, n=1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            if len(names) == 1:
                hint = " If there should be several columns, check --delimiter."
            elif set(name.split(",")) <= set(names):
                hint = f" Give {flag} once for each."
            problem = f"{flag} {name!r} is not a column.{hint} The columns are: {listed}"
            # In JSON Lines a feature may first appear further down.
            if flag in ("--target", "--id") or self.source.dialect.format != Format.JSONL:
                raise InputError(problem)
            self._warn(problem)
        are_strange = self._known and names and self._known.keys().isdisjoint(names)
        if are_strange and not self._roles.target:
            raise InputError(f"no column is a feature of the model. The columns are: {listed}")


def read_object(
    texts: Mapping[str, str], known: Mapping[str, str], dialect: Dialect
) -> dict[str, float | str]:
    """Read one object's features by the rules for a file's cells."""
    table = cells.text_table({tidy(name): [text] for name, text in texts.items()}, [1])
    batch = Packer(Roles(), dialect, lambda _: None, known).pack(cells.trimmed_table(table))
    for fault in batch.unreadable:
        kind = "a time" if fault.cause.endswith(NOT_A_TIME) else "numeric"
        raise InputError(f"{fault.field} is {kind}, and {fault.cause}")
    return {
        name: column.texts[0] if column.numbers is None else float(column.numbers[0])
        for name, column in batch.columns.items()
    }
