"""Packs tables of text into batches for a model."""

import shlex
from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hedgerow.core.inputs.spelling import number_in
from hedgerow.data.batch import NO_TEXT, Batch, Column, Labels
from hedgerow.errors import InputError
from hedgerow.lists import read_vector
from hedgerow.names import category_name, tidy
from hedgerow.results import Rejection
from hedgerow.settings import Settings
from hedgerow_service.cli.files import advice, cells, kinds, numbers, times
from hedgerow_service.cli.files.notation import AmbiguityError, File, Notation
from hedgerow_service.cli.files.options import (
    LABEL_SEPARATOR,
    NOMINAL,
    NUMERIC,
    TEXT,
    TIME,
    VECTOR,
    Dialect,
    Roles,
)

WHOLE_ROW = ""  # A rejection has this field if no single cell caused it.
NOT_A_NUMBER = "is not a number"
NOT_A_TIME = "is not a time in ISO 8601 or in the --date-format"

# Programs write the first words for a missing value. People may mean the second ones as classes.
_NEVER_CLASSES = {"nan", "null", "nat", "<na>", r"\n", "#n/a", "#value!", "#ref!", "#div/0!"}
_DOUBTFUL_CLASSES = {"na", "n/a", "none"}


class Packer:
    """Gives a column its kind at the first table that fills it, and holds it to that kind."""

    def __init__(
        self,
        roles: Roles,
        dialect: Dialect,
        warn: Callable[[str], None],
        known: Mapping[str, str] | None,
        *,
        multilabel: bool = False,
        advisers: str = Settings.advisers,
        features: bool = True,
        file: File | None = None,
    ) -> None:
        """In a `file`, a column that needs an option is an error. Otherwise it is a warning."""
        self.kinds: dict[str, str] = {}  # It has the features that were met so far.
        self.expected = [*(known or ()), *(name for _, name in roles.named())]
        self._roles, self._warn, self._notation = roles, warn, Notation(dialect, file)
        self._multilabel, self._features, self._is_file = multilabel, features, bool(file)
        self._advisers = advisers
        self._given = {**roles.declared, **(known or {})}
        self._missing = [tidy(word) for word in dialect.missing]
        self._warned: set[object] = set()
        self._met: set[str] = set()
        for name, kind in roles.declared.items():
            if self._given[name] != kind:
                raise InputError(f"--{kind} {name}: the model has it as {self._given[name]}")

    def with_expected_case(self, table: pa.Table) -> pa.Table:
        """Give columns the letter case that the options or the model have for them."""
        names = table.column_names
        present, expected = set(names), set(self.expected)
        absent = {name.casefold(): name for name in self.expected if name not in present}
        if not absent:
            return table
        return table.rename_columns(
            [name if name in expected else absent.pop(name.casefold(), name) for name in names]
        )

    def pack(self, table: pa.Table) -> Batch:
        roles, rows = self._roles, table.num_rows
        faulty = np.flatnonzero(table[cells.FAULT].is_valid())
        causes = table[cells.FAULT].drop_null().to_pylist()
        faults = [Rejection(int(n), WHOLE_ROW, why) for n, why in zip(faulty, causes, strict=True)]
        texts = cells.filled_columns(table)
        empty = pa.nulls(rows, pa.string())
        columns = {}
        left_out = {roles.target, roles.id, *roles.ignore}
        for name in cells.column_names(table) if self._features else ():
            if name in left_out:
                continue
            if name in texts:
                column = self._without_missing(texts[name])
                if kind := self.kinds.get(name) or self._kind(name, column, table):
                    self.kinds[name] = kind
                    columns[name] = self._feature(name, kind, column, table, faults)
                    self._met.add(name)
            elif name in self._given:
                self.kinds[name] = self._given[name]
        labels = self._labels(texts.get(roles.target, empty), faults) if roles.target else None
        ids = None
        if roles.id:
            ids = [tidy(text or "") for text in texts.get(roles.id, empty).to_pylist()]
            if not self._features:  # The id is then all that names the object.
                faults += [Rejection(n, "id", "is empty") for n, id in enumerate(ids) if not id]
        faults = sorted({fault.row: fault for fault in reversed(faults)}.values(), key=_row)
        # Empty columns are dropped, so that a batch does not depend on what the model knows yet.
        filled = {name: columns[name] for name in sorted(columns) if _is_filled(columns[name])}
        return Batch(rows, filled, labels, ids, unreadable=faults)

    def _without_missing(self, column: pa.Array) -> pa.Array:
        if not self._missing:
            return column
        return pc.if_else(pc.is_in(column, pa.array(self._missing)), None, column)

    def _kind(self, name: str, column: pa.Array, table: pa.Table) -> str | None:
        kind = given = self._given.get(name)
        try:
            kind = given or kinds.infer(name, column, table, self._notation)
            if kind == TIME:
                self._notation.read_times(name, column, table)
        except AmbiguityError as error:
            self._needs_option(name, str(error), error.costs_few_rows)
            is_unread = kind == TIME and not error.costs_few_rows
            return given or (NOMINAL if is_unread else kind or NUMERIC)
        if not given and kind == NOMINAL and self._roles.target and kinds.are_vectors(column):
            flag = shlex.quote(name)
            self._needs_option(
                name,
                f"column {name!r} holds vectors; start with --vector {flag} or --ignore {flag}",
            )
        if not given and kind == NOMINAL and kinds.is_text(column, self._advisers):
            kind = TEXT
        if kind and self._roles.target and given in (None, TIME):  # Advice is about learning.
            rows, dialect = table[cells.ROW].to_numpy(), self._notation.of(name)
            for text in advice.on_column(name, kind, column, rows, dialect):
                self._warn(text)
        return kind

    def _needs_option(self, name: str, message: str, costs_few_rows: bool = False) -> None:
        """Stop at a column's first cells in a file. Later on, stopping would lose more rows."""
        if self._is_file and name not in self._met and not costs_few_rows:
            raise InputError(message)
        self._warn_once(("option", name), message)

    def _warn_once(self, topic: object, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            self._warn(message)

    def _feature(
        self, name: str, kind: str, column: pa.Array, table: pa.Table, faults: list[Rejection]
    ) -> Column:
        found = None
        if kind == NUMERIC:
            found = self._numbers(name, column, table)
            feature, unreadable = Column(found.values), found.unreadable
        elif kind == TIME:
            feature, unreadable = self._times(name, column, table)
        elif kind == VECTOR:  # Packing here makes the request a tenth of the size.
            codes, texts = cells.distinct(column)
            return Column(None, codes, [read_vector(text) or text for text in texts])
        else:
            return Column(None, *cells.categories(column))
        if len(unreadable):
            is_most = 2 * len(unreadable) > len(cells.present(column))
            if is_most and (option := advice.on_unreadable(name, kind, column.take(unreadable))):
                self._needs_option(name, option)
            cause = NOT_A_NUMBER if found else NOT_A_TIME
            for place in self._mistakes(name, column, unreadable, found, table).tolist():
                faults.append(Rejection(place, name, f"{column[place].as_py()!r:.40} {cause}"))
        return feature

    def _numbers(self, name: str, column: pa.Array, table: pa.Table) -> numbers.Numbers:
        try:
            values, unreadable = self._notation.read_numbers(name, column, table)
        except AmbiguityError as error:
            self._needs_option(name, str(error), error.costs_few_rows)
            values, unreadable = numbers.read(column, self._notation.of(name))
        if not len(unreadable):
            return numbers.Numbers(values, unreadable)
        # A numeric feature takes booleans and times by every other way in too.
        date_format = self._notation.of(name).date_format
        codes, texts = cells.distinct(column.take(unreadable))
        others = [
            None if numbers.is_number(text) else number_in(times.iso(text, date_format) or text)
            for text in texts
        ]
        values[unreadable] = np.array(others, np.float64)[codes]
        return numbers.Numbers(values, unreadable[np.array([n is None for n in others])[codes]])

    def _times(self, name: str, column: pa.Array, table: pa.Table) -> times.Times:
        try:
            return self._notation.read_times(name, column, table)
        except AmbiguityError as error:
            self._needs_option(name, str(error), error.costs_few_rows)
            return times.read(column, None)

    def _mistakes(
        self,
        name: str,
        column: pa.Array,
        unreadable: NDArray[np.intp],
        found: numbers.Numbers | None,
        table: pa.Table,
    ) -> NDArray[np.intp]:
        """Choose the unreadable cells that cost their rows. The others count as missing."""
        if name in self._roles.declared or not self._is_file:
            return unreadable
        deliberate = kinds.are_deliberate(column.take(unreadable), len(column), found)
        for first in unreadable[deliberate][:1]:
            self._warn_once(
                ("deliberate", name),
                f"column {name!r} holds {'numbers' if found else 'times'}, so values such as"
                f" {column[first].as_py()!r:.40} on row {table[cells.ROW][first]} count as"
                f" missing; to learn from them, start with --nominal {shlex.quote(name)}",
            )
        return unreadable[~deliberate]

    def _labels(self, column: pa.Array, faults: list[Rejection]) -> Labels:
        column = self._without_missing(column)
        if self._multilabel:
            codes, texts = cells.distinct(column)
            named = ([tidy(one) for one in text.split(LABEL_SEPARATOR)] for text in texts)
            sets = [[category_name(c) for c in its if c not in self._missing] for its in named]
            labels = Labels.of(() if code == NO_TEXT else sets[code] for code in codes)
        else:
            codes, texts = cells.categories(column)
            labelled = codes != NO_TEXT
            labels = Labels(texts, codes[labelled], np.append(0, np.cumsum(labelled)))
        for code, name in enumerate(labels.names):
            if name.lower() in _NEVER_CLASSES:
                found = np.flatnonzero(labels.codes == code)
                places = np.searchsorted(labels.starts, found, "right") - 1
                cause = f"{name!r} stands for a missing value, and is not a class"
                faults += [Rejection(place, "label", cause) for place in places.tolist()]
        self._advise_on_classes([n for n in labels.names if n.lower() not in _NEVER_CLASSES])
        return labels

    def _advise_on_classes(self, names: list[str]) -> None:
        target = self._roles.target or ""
        for text in advice.on_spellings(target, names):
            self._warn_once("spelling", text)
        for name in names:
            if name.lower() in _DOUBTFUL_CLASSES:
                self._warn_once(
                    name,
                    f"{name!r} in column {target!r} is read as a class; if it means that the class"
                    f" is not known, add --missing {name}",
                )
            elif LABEL_SEPARATOR in name:
                self._warn_once(
                    LABEL_SEPARATOR,
                    f"{shlex.quote(name[:40])} is read as one class; for several classes a row,"
                    " create the model with --set multilabel=true",
                )


def _is_filled(column: Column) -> bool:
    return bool(column.texts) or not (column.numbers is None or np.isnan(column.numbers).all())


def _row(fault: Rejection) -> int:
    return fault.row
