"""The objects that an ADT model has learned, as a table of distinct rows."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from hedgerow import limits
from hedgerow.core.inputs.spelling import number_in
from hedgerow.data.batch import NO_TEXT, Batch
from hedgerow.errors import InputError, LimitError
from hedgerow.explain.regions import Turn, number_text
from hedgerow.explain.render import listed
from hedgerow.explain.separability import Flags, Floats, Indexes
from hedgerow.names import canonical, category_name
from hedgerow.reports import Feature

Cells = dict[str, float | str]  # an object's present values


@dataclass
class Attribute:
    name: str
    kind: str  # "real", "ordinal" or "nominal"
    codes: dict[str, int] = field(default_factory=dict)
    low: float | None = None
    high: float | None = None

    def note(self, cell: float | str) -> None:
        if isinstance(cell, str):
            self.codes.setdefault(cell, len(self.codes))
        else:
            self.low = cell if self.low is None else min(self.low, cell)
            self.high = cell if self.high is None else max(self.high, cell)

    def number(self, cell: float | str) -> float:
        return self.codes.get(cell, len(self.codes)) if isinstance(cell, str) else cell

    def feature(self) -> Feature:
        kind = "nominal" if self.kind == "nominal" else "numeric"
        return Feature(self.name, kind, tuple(self.codes), self.low, self.high)


class Examples:
    """Identical objects share a row, with their most frequent class; of equals, the earliest."""

    def __init__(self, nominal: Collection[str], ordinal: Collection[str]) -> None:
        self.attributes: dict[str, Attribute] = {}
        self.votes: list[Counter[int]] = []  # for each row: its objects by class
        self.has_missing = False
        self._declared = dict.fromkeys(nominal, "nominal") | dict.fromkeys(ordinal, "ordinal")
        self._rows: dict[frozenset[tuple[str, float | str]], int] = {}
        self._values = np.empty((16, 0))
        self._classes = np.empty(16, np.int64)

    @property
    def values(self) -> Floats:
        return self._values[: len(self.votes)]

    @property
    def classes(self) -> Indexes:
        return self._classes[: len(self.votes)]

    @property
    def discrete(self) -> Flags:
        return np.array([one.kind != "real" for one in self.attributes.values()], np.bool_)

    def counted(self) -> Iterator[tuple[Cells, dict[int, int]]]:
        """Each row's cells, and its objects by class."""
        return zip(map(dict, self._rows), map(dict, self.votes), strict=True)

    def read(self, batch: Batch) -> list[Cells]:
        """Check a batch and give each cell its feature's kind, changing nothing."""
        batch = batch.in_columns()
        if batch.unreadable:
            raise InputError(str(batch.unreadable[0]))
        objects: list[Cells] = [{} for _ in range(batch.rows)]
        for name, column in batch.columns.items():
            known = self.attributes.get(name)
            kind = known.kind if known else self._declared.get(name)
            numbers = [math.nan] * batch.rows if column.numbers is None else column.numbers.tolist()
            codes = [NO_TEXT] * batch.rows if column.codes is None else column.codes.tolist()
            for row, (number, code) in enumerate(zip(numbers, codes, strict=True)):
                text = None if code == NO_TEXT else category_name(column.texts[code]) or None
                if text is not None or number == number:
                    is_number = number == number and text not in ("true", "false")
                    kind = kind or ("real" if is_number else "nominal")
                    cell = _cell(f"row {row}, field {name!r:.80}", kind, number, text)
                    objects[row] |= {name: cell} if cell == cell else {}
        if len(self.attributes.keys() | batch.columns.keys()) > limits.FEATURES_MAX:
            raise LimitError(f"a model has at most {limits.FEATURES_MAX} features (features_max)")
        return objects

    def encode(self, objects: list[Cells]) -> Floats:
        rows = [
            [one.number(cells.get(name, math.nan)) for name, one in self.attributes.items()]
            for cells in objects
        ]
        return np.array(rows, np.float64).reshape(len(objects), len(self.attributes))

    def add(self, cells: Cells, label: int, count: int) -> tuple[int, int | None]:
        """Return the object's row, and the class that the row had before, unless it is new."""
        row = self._rows.setdefault(frozenset(cells.items()), len(self.votes))
        before = int(self._classes[row]) if row < len(self.votes) else None
        if before is None:
            self._append(cells)
        self.votes[row][label] += count
        self._classes[row] = self.votes[row].most_common(1)[0][0]
        return row, before

    def _append(self, cells: Cells) -> None:
        for name in sorted(cells.keys() - self.attributes.keys()):  # so their order never matters
            kind = "nominal" if isinstance(cells[name], str) else self._declared.get(name, "real")
            self.attributes[name] = Attribute(name, kind)
        for name, cell in cells.items():
            self.attributes[name].note(cell)
        row, (height, width) = len(self.votes), self._values.shape
        if row == height or width < len(self.attributes):
            more = ((0, height if row == height else 0), (0, len(self.attributes) - width))
            self._values = np.pad(self._values, more, constant_values=math.nan)
            self._classes = np.pad(self._classes, more[0])
        self.has_missing |= len(cells) < len(self.attributes) or (row > 0 and width < len(cells))
        self._values[row] = self.encode([cells])[0]
        self.votes.append(Counter())


class ExampleObjects:
    """The examples as the concept tree reads them, until the next one is added."""

    def __init__(self, examples: Examples, classes: int) -> None:
        self._examples, self._classes, self.rows = examples, classes, len(examples.votes)
        self.features: Sequence[Feature] = [one.feature() for one in examples.attributes.values()]

    def values(self, rows: Indexes) -> Floats:
        return self._examples.values[rows]

    def counts(self, rows: Indexes) -> tuple[Indexes, Indexes]:
        votes = (self._examples.votes[row] for row in rows.tolist())
        members = np.array([[its[label] for label in range(self._classes)] for its in votes])
        return members.sum(axis=1), members

    def phrase(self, turn: Turn, gappy: bool) -> str:
        name, categories = (feature := self.features[turn.feature]).name, feature.categories
        if turn.subset:
            text = f"is {'' if turn.left else 'not '}{listed(categories[c] for c in turn.subset)}"
        elif turn.subset is not None or turn.threshold == math.inf:
            return f"{name} is {'missing' if turn.missing_left == turn.left else 'present'}"
        else:
            text = f"{'<=' if turn.left else '>'} {number_text(turn.threshold)}"
        takes_missing = gappy and turn.missing_left == turn.left
        return f"({name} {text} or missing)" if takes_missing else f"{name} {text}"


def _cell(where: str, kind: str, number: float, text: str | None) -> float | str:
    """NaN if the text of a numeric feature says that it is missing."""
    if kind == "nominal":
        return canonical(number if text is None else text)
    read = number_in(text) if text is not None and math.isnan(number) else number
    if read is None or math.isinf(read):
        found = number if text is None else text
        raise InputError(f"{where}: the feature is numeric, and {found!r:.80} is no finite number")
    return read + 0.0  # one zero, whatever its sign
