"""Tables of text packed into batches for a model."""

import shlex
from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hedgerow.core.spelling import number_in
from hedgerow.data.batch import NO_TEXT, Batch, Column, Labels
from hedgerow.errors import InputError
from hedgerow.names import category_name, tidy
from hedgerow.results import Rejection
from hedgerow.settings import Settings
from hedgerow_service.cli.files import cells, kinds
from hedgerow_service.cli.files.options import (
    LABEL_SEPARATOR,
    NOMINAL,
    NUMERIC,
    TEXT,
    TIME,
    Dialect,
    Roles,
)

WHOLE_ROW = ""  # the field of a rejection that no one cell is to blame for
NOT_A_NUMBER = "is not a number"
NOT_A_TIME = "is not a time in ISO 8601 or in the --date-format"

# In lower case. Programs write these for a missing value; people may mean the others.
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
        strict: bool = True,
    ) -> None:
        """Unless `strict`, a column that needs another option costs only its own rows."""
        self.kinds: dict[str, str] = {}  # of the features met so far
        self.expected = [*(known or ()), *(name for _, name in roles.named())]
        self._roles, self._dialect, self._warn = roles, dialect, warn
        self._multilabel, self._features, self._strict = multilabel, features, strict
        self._advisers = advisers
        self._given = {**roles.declared, **(known or {})}
        self._missing = [tidy(word) for word in dialect.missing]
        self._said: set[str] = set()  # the topics of warnings about the classes
        for name, kind in roles.declared.items():
            if self._given[name] != kind:
                raise InputError(f"--{kind} {name}: the model has it as {self._given[name]}")

    def respelt(self, table: pa.Table) -> pa.Table:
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
        faults = [
            Rejection(place, WHOLE_ROW, fault)
            for place, fault in enumerate(table[cells.FAULT].to_pylist())
            if fault
        ]
        texts = cells.filled_columns(table)
        empty = pa.nulls(rows, pa.string())
        columns = {}
        left_out = {roles.target, roles.id, *roles.ignore}
        for name in cells.column_names(table) if self._features else ():
            if name in left_out:
                continue
            if name in texts:
                column = self._without_missing(texts[name])
                if kind := self.kinds.get(name) or self._kind(name, column, table[cells.ROW]):
                    self.kinds[name] = kind
                    columns[name] = self._feature(name, kind, column, faults)
            elif name in self._given:
                self.kinds[name] = self._given[name]
        labels = self._labels(texts.get(roles.target, empty), faults) if roles.target else None
        ids = None
        if roles.id:
            ids = [tidy(text or "") for text in texts.get(roles.id, empty).to_pylist()]
            if not self._features:  # then the id is all that names the object
                faults += [Rejection(n, "id", "is empty") for n, id in enumerate(ids) if not id]
        faults = sorted({fault.row: fault for fault in reversed(faults)}.values(), key=_place)
        # Empty columns go, so that a batch is the same whether or not the model knows them yet.
        filled = {name: columns[name] for name in sorted(columns) if _is_filled(columns[name])}
        return Batch(rows, filled, labels, ids, unreadable=faults)

    def _without_missing(self, column: pa.Array) -> pa.Array:
        if not self._missing:
            return column
        return pc.if_else(pc.is_in(column, pa.array(self._missing)), None, column)

    def _kind(self, name: str, column: pa.Array, rows: pa.ChunkedArray) -> str | None:
        given = self._given.get(name)
        kind = given or kinds.infer(column, self._dialect)
        if kind is None:
            return None
        if problem := kinds.problem(name, given, kind, column, self._dialect):
            if self._strict:
                raise InputError(problem)
            self._warn(problem)
            return given or NUMERIC
        if not given and kind == NOMINAL and kinds.is_text(column, self._advisers):
            kind = TEXT
        if self._roles.target and given in (None, TIME):  # advice is about what to learn from
            for advice in kinds.advice(name, kind, column, rows.to_pylist(), self._dialect):
                self._warn(advice)
        return kind

    def _feature(self, name: str, kind: str, column: pa.Array, faults: list[Rejection]) -> Column:
        if kind == NUMERIC:
            values, dirty = cells.numbers(column, self._dialect)
            for place, text in zip(dirty.tolist(), column.take(dirty).to_pylist(), strict=True):
                if (number := self._other_number(text)) is None:
                    faults.append(Rejection(place, name, f"{text!r:.40} {NOT_A_NUMBER}"))
                else:
                    values[place] = number
            return Column(values)
        if kind != TIME:
            return Column(None, *cells.categories(column))
        times = cells.times(column, self._dialect)
        for place in times.dirty.tolist():
            faults.append(Rejection(place, name, f"{column[place].as_py()!r:.40} {NOT_A_TIME}"))
        return Column(None, times.codes, times.texts)

    def _other_number(self, text: str) -> float | None:
        """A boolean or a time, which a numeric feature takes by every other way in too."""
        if cells.is_number(text):  # but not with this file's decimal mark
            return None
        return number_in(cells.iso_time(text, self._dialect) or text)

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
        advice = {"spelling": next(kinds.advice_on_spellings(target, names), "")}
        for name in names:
            if name.lower() in _DOUBTFUL_CLASSES:
                advice[name] = (
                    f"{name!r} in column {target!r} is read as a class; if it means that the class"
                    f" is not known, add --missing {name}"
                )
            elif LABEL_SEPARATOR in name and LABEL_SEPARATOR not in advice:
                advice[LABEL_SEPARATOR] = (
                    f"{shlex.quote(name[:40])} is read as one class; for several classes a row,"
                    " create the model with --set multilabel=true"
                )
        for topic, text in advice.items():
            if text and topic not in self._said:
                self._said.add(topic)
                self._warn(text)


def _is_filled(column: Column) -> bool:
    return bool(column.texts) if column.numbers is None else not np.isnan(column.numbers).all()


def _place(fault: Rejection) -> int:
    return fault.row
