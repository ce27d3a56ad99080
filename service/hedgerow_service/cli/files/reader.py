"""Tables of text packed into batches for a model."""

import difflib
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hedgerow.data.batch import NO_TEXT, Batch, Column, Labels
from hedgerow.errors import InputError
from hedgerow.results import Rejection
from hedgerow_service.cli.files import cells, kinds
from hedgerow_service.cli.files.options import (
    LABEL_SEPARATOR,
    NOMINAL,
    NUMERIC,
    Dialect,
    Format,
    Roles,
)
from hedgerow_service.cli.files.source import Source

WHOLE_ROW = ""  # the field of a rejection that no one cell is to blame for
NOT_A_NUMBER = "is not a number"
NOT_A_TIME = "is not a time in ISO 8601 or in the --date-format"
_NAMES_LISTED = 40


@dataclass(frozen=True)
class Piece:
    """A batch, with where its rows stand in the file."""

    batch: Batch
    rows: Sequence[int]
    fingerprint: str  # of the file's text, so the options that read it do not change it


class Reader:
    """Gives a column its kind at the first batch that fills it, and holds it to that kind."""

    def __init__(
        self,
        source: Source,
        roles: Roles,
        warn: Callable[[str], None],
        *,
        known: Mapping[str, str] | None = None,
        multilabel: bool = False,
        features: bool = True,
    ) -> None:
        """`known` has the kinds of the model's features. Without `features`, none is read."""
        self.source = source
        self.kinds: dict[str, str] = {}  # of the features met so far
        self._roles = roles
        self._warn = warn
        self._known = known or {}
        self._multilabel = multilabel
        self._features = features
        self._declared = roles.declared
        self._expected = [*self._known, *(name for _, name in roles.named())]
        for name, kind in self._declared.items():
            if self._known.get(name, kind) != kind:
                raise InputError(f"--{kind} {name}: the model has it as {self._known[name]}")

    def __iter__(self) -> Iterator[Piece]:
        first = True
        try:
            for table in self.source.tables(self._expected, self._roles.ignore):
                table = self._respelt(table)
                if first:
                    self._check_columns(table)
                yield self._pack(table, advise=first)
                first = False
            if first:
                raise InputError("it has no rows of data")
        except InputError as error:
            raise type(error)(f"{self.source.name}: {error}") from None

    def _respelt(self, table: pa.Table) -> pa.Table:
        """Give columns the letter case that the options or the model have for them."""
        names = table.column_names
        present, expected = set(names), set(self._expected)
        absent = {name.casefold(): name for name in self._expected if name not in present}
        return table.rename_columns(
            [name if name in expected else absent.pop(name.casefold(), name) for name in names]
        )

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
        if self._known and not self._roles.target and self._known.keys().isdisjoint(names):
            raise InputError(f"no column is a feature of the model. The columns are: {listed}")

    def _pack(self, table: pa.Table, advise: bool) -> Piece:
        roles = self._roles
        rows = table[cells.ROW].to_pylist()
        faults = [
            Rejection(place, WHOLE_ROW, fault)
            for place, fault in enumerate(table[cells.FAULT].to_pylist())
            if fault
        ]
        columns = {}
        left_out = {roles.target, roles.id, *roles.ignore}
        for name in cells.column_names(table) if self._features else ():
            if name not in left_out and (kind := self._kind(name, _column(table, name), rows)):
                columns[name] = self._feature(name, kind, _column(table, name), faults)
        labels = self._labels(roles.target, table, advise) if roles.target else None
        ids = None
        if roles.id:
            ids = [cells.tidy(text or "") for text in _column(table, roles.id).to_pylist()]
            if not self._features:  # then the id is all that names the object
                faults += [Rejection(n, "id", "is empty") for n, id in enumerate(ids) if not id]
        faults = sorted({fault.row: fault for fault in reversed(faults)}.values(), key=_place)
        # Empty columns go, so that a batch is the same whether or not the model knows them yet.
        filled = {name: columns[name] for name in sorted(columns) if _is_filled(columns[name])}
        batch = Batch(len(rows), filled, labels, ids, unreadable=faults)
        return Piece(batch, rows, cells.fingerprint(table))

    def _kind(self, name: str, column: pa.Array, rows: Sequence[int]) -> str | None:
        if name in self.kinds:
            return self.kinds[name]
        dialect = self.source.dialect
        kind = self._declared.get(name) or self._known.get(name)
        if kind == NUMERIC:
            kinds.check_number_marks(name, column, self._numbers(column))
        elif kind is None:
            if (kind := kinds.infer(name, column, dialect)) is None:
                return None
            if self._roles.target:  # advice is about what to learn from
                for advice in (
                    kinds.advice_on_numbers(name, self._numbers(column).values)
                    if kind == NUMERIC
                    else kinds.advice_on_categories(name, column, rows, dialect)
                ):
                    self._warn(advice)
        self.kinds[name] = kind
        return kind

    def _numbers(self, column: pa.Array) -> cells.Numbers:
        return cells.numbers(column, self.source.dialect.decimal, self.source.dialect.thousands)

    def _feature(self, name: str, kind: str, column: pa.Array, faults: list[Rejection]) -> Column:
        if kind == NOMINAL:
            return Column(None, *cells.categories(column))
        numbers = self._numbers(column)
        for place in numbers.dirty.tolist():
            faults.append(Rejection(place, name, f"{column[place].as_py()!r:.40} {NOT_A_NUMBER}"))
        return Column(numbers.values)

    def _labels(self, target: str, table: pa.Table, advise: bool) -> Labels:
        column = _column(table, target)
        if self._multilabel:
            codes, texts = cells.distinct(column)
            sets = [[cells.category(c) for c in text.split(LABEL_SEPARATOR)] for text in texts]
            labels = Labels.of(() if code == NO_TEXT else sets[code] for code in codes)
        else:
            codes, texts = cells.categories(column)
            labelled = codes != NO_TEXT
            labels = Labels(texts, codes[labelled], np.append(0, np.cumsum(labelled)))
        if advise:
            for advice in kinds.advice_on_spellings(target, labels.names):
                self._warn(advice)
            if joined := next((name for name in labels.names if LABEL_SEPARATOR in name), None):
                self._warn(
                    f"{shlex.quote(joined[:40])} is read as one class; for several classes a row,"
                    " create the model with --set multilabel=true"
                )
        return labels


def read_object(
    texts: Mapping[str, str], known: Mapping[str, str], dialect: Dialect
) -> dict[str, float | str]:
    """Read one object's features by the rules for a file's cells."""
    features: dict[str, float | str] = {}
    for name, text in texts.items():
        name = cells.tidy(name)
        column = cells.trimmed(pa.array([text]))
        numbers = cells.numbers(column, dialect.decimal, dialect.thousands)
        if known.get(name) == NUMERIC:
            kinds.check_number_marks(name, column, numbers)
            if len(numbers.dirty):
                raise InputError(f"{name} is numeric, and {text!r:.40} {NOT_A_NUMBER}")
        is_text = known.get(name) == NOMINAL or len(numbers.dirty)
        features[name] = cells.category(text) if is_text else float(numbers.values[0])
    return features


def _column(table: pa.Table, name: str) -> pa.Array:
    return table[name].combine_chunks()


def _is_filled(column: Column) -> bool:
    return bool(column.texts) if column.numbers is None else not np.isnan(column.numbers).all()


def _place(fault: Rejection) -> int:
    return fault.row
