"""Reads a file, or one object from the command line, into what a model takes."""

import difflib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from hedgerow.data.batch import Batch
from hedgerow.errors import InputError
from hedgerow.names import tidy
from hedgerow.settings import Settings
from hedgerow_service.cli.files import cells
from hedgerow_service.cli.files.notation import File
from hedgerow_service.cli.files.options import NUMERIC, TIME, Dialect, Roles
from hedgerow_service.cli.files.packer import NOT_A_TIME, Packer
from hedgerow_service.cli.files.source import Source, Wanted

_NAMES_LISTED = 40


@dataclass(frozen=True)
class Piece:
    """A batch, with the numbers that its rows have in the file."""

    batch: Batch
    rows: Sequence[int]
    table: pa.Table  # It has the cells as the file writes them.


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
            file=File(source.structure, self._reread),
        )
        self.kinds = self._packer.kinds  # It has the features that were met so far.
        self._roles = roles
        self._warn = warn
        self._known = known or {}
        self._multilabel = multilabel
        # A file to be classified needs an answer even for a row without values.
        self._wanted = Wanted(self._packer.expected, roles.ignore, features and not roles.target)

    def __iter__(self) -> Iterator[Piece]:
        packer, first = self._packer, True
        try:
            for read in self.source.tables(self._wanted, self._warn):
                table = packer.with_expected_case(read)
                if first:
                    self._check_columns(table)
                yield Piece(packer.pack(table), table[cells.ROW].to_numpy().tolist(), table)
                first = False
            if first:
                raise InputError("it has no rows of data")
        except InputError as error:
            raise type(error)(f"{self.source.name}: {error}") from None

    def _reread(self) -> Iterator[pa.Table]:
        if self.source.can_reread:
            again = Source(self.source.name, self.source.dialect)
            yield from again.tables(self._wanted, lambda _: None)

    def _check_columns(self, table: pa.Table) -> None:
        names = cells.column_names(table)
        if not table[cells.FAULT].null_count:
            raise InputError(
                f"no row can be read: row {table[cells.ROW][0]} {table[cells.FAULT][0]}."
                " Check --format, --delimiter and --skip-rows"
            )
        single = [self._roles.id, None if self._multilabel else self._roles.target]
        repeated = {name.casefold() for name in self.source.structure.repeated}
        for name in filter(None, single):
            is_joined = name in names and name.casefold() in repeated
            if is_joined and cells.matching(table[name], r"(?s).*\|.*").any():
                raise InputError(f"two columns are named {name!r:.80}, and they differ; rename one")
        listed = ", ".join(name[:60] for name in names[:_NAMES_LISTED])
        listed += f" and {len(names) - _NAMES_LISTED} more" * (len(names) > _NAMES_LISTED)
        for flag, name in self._roles.named():
            if name in names:
                continue
            close = difflib.get_close_matches(name, names, n=1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            if self.source.is_json and table.num_rows == 1:
                hint += " If an object wraps the rows, take them out, as `jq .KEY FILE` does."
            elif len(names) == 1:
                hint = " If there should be several columns, check --delimiter."
            elif set(name.split(",")) <= set(names):
                hint = f" Give {flag} once for each."
            problem = f"{flag} {name!r} is not a column.{hint} The columns are: {listed}"
            # In JSON a feature may first appear further down.
            if flag in ("--target", "--id") or not self.source.is_json:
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
    numeric, time = ([name for name in known if known[name] == kind] for kind in (NUMERIC, TIME))
    roles, file = Roles(numeric=numeric, time=time), File(cells.Structure(), list)
    batch = Packer(roles, dialect, lambda _: None, known, file=file).pack(
        cells.trimmed_table(table)
    )
    for fault in batch.unreadable:
        kind = "a time" if fault.cause.endswith(NOT_A_TIME) else "numeric"
        raise InputError(f"{fault.field} is {kind}, and {fault.cause}")
    return {
        name: column.texts[0] if column.numbers is None else float(column.numbers[0])
        for name, column in batch.columns.items()
    }
