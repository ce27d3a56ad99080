"""Objects in columns: the form in which many reach a model at once."""

import math
import numbers
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hedgerow import limits
from hedgerow.errors import InputError, LimitError
from hedgerow.results import Rejection
from hedgerow.text import canonical

NO_TEXT = -1


@dataclass(frozen=True)
class Column:
    """One feature's cells. A cell is missing if it has neither a number nor a text.

    A boolean has both, so it suits a feature of either kind; a new feature takes the text.
    """

    numbers: NDArray[np.float64] | None = None  # NaN where the cell has no number
    codes: NDArray[np.int32] | None = None  # indexes into `texts`, or NO_TEXT
    texts: Sequence[str] = ()

    def take(self, rows: slice) -> "Column":
        return Column(
            None if self.numbers is None else self.numbers[rows],
            None if self.codes is None else self.codes[rows],
            self.texts,
        )


@dataclass(frozen=True)
class Labels:
    """Each row's classes: row i has `names[c] for c in codes[starts[i]:starts[i + 1]]`."""

    names: Sequence[str]
    codes: NDArray[np.int32]
    starts: NDArray[np.int64]

    @classmethod
    def of(cls, labels: Iterable[object]) -> Self:
        """Pack one entry for each row: a class, a collection of classes, or None."""
        index: dict[str, int] = {}
        codes: list[int] = []
        starts = [0]
        for label in labels:
            codes.extend(index.setdefault(name, len(index)) for name in class_names(label))
            starts.append(len(codes))
        return cls(list(index), np.array(codes, np.int32), np.array(starts, np.int64))

    def take(self, rows: slice) -> "Labels":
        first, stop, _ = rows.indices(len(self.starts) - 1)
        starts = self.starts[first : max(first, stop) + 1]
        return Labels(self.names, self.codes[starts[0] : starts[-1]], starts - starts[0])


@dataclass(frozen=True)
class Batch:
    """Rows to learn or classify. Shapes and indexes are checked here, so kernels need not."""

    rows: int
    columns: Mapping[str, Column]
    labels: Labels | None = None
    ids: Sequence[str] | None = None  # "" where a row has none
    served: Sequence[bytes] | None = None  # the receipt of each row's earlier answer, or b""
    unreadable: Sequence[Rejection] = ()  # rows that were already at fault before any model

    def __post_init__(self) -> None:
        _check_size(self.rows, len(self.columns))
        for name, column in self.columns.items():
            if column.numbers is not None:
                self._check_length(f"column {name!r:.80}", column.numbers)
            if column.codes is not None:
                self._check_length(f"column {name!r:.80}", column.codes)
                _check_codes(f"column {name!r:.80}", column.codes, NO_TEXT, len(column.texts))
        self._check_length("ids", self.ids)
        self._check_length("receipts", self.served)
        if self.labels is not None:
            starts = self.labels.starts
            self._check_length("labels", starts[1:])
            spans_codes = len(starts) and starts[0] == 0 and starts[-1] == len(self.labels.codes)
            if not spans_codes or (starts[1:] < starts[:-1]).any():
                raise InputError("label offsets must rise from 0 to the number of label codes")
            _check_codes("labels", self.labels.codes, 0, len(self.labels.names))

    def _check_length(self, what: str, cells: Collection[object] | None) -> None:
        if cells is not None and len(cells) != self.rows:
            raise InputError(f"{what} has {len(cells)} entries for {self.rows} rows")

    @classmethod
    def from_objects(
        cls,
        objects: Sequence[Mapping[Any, object]],
        labels: Iterable[object] | None = None,
        ids: Sequence[str] | None = None,
        served: Sequence[bytes] | None = None,
    ) -> Self:
        """Pack name → value maps. Values are numbers, text, booleans, or None for missing."""
        builders: dict[str, ColumnBuilder] = {}
        unreadable = []
        for row, features in enumerate(objects):
            for key, value in features.items():
                name = str(key)
                if name not in builders:
                    _check_size(len(objects), len(builders) + 1)
                    builders[name] = ColumnBuilder(len(objects))
                if not builders[name].put(row, value):
                    cause = f"a {type(value).__name__} is not a number, text or a boolean"
                    unreadable.append(Rejection(row, name, cause))
        columns = {name: builder.column() for name, builder in builders.items()}
        packed = None if labels is None else Labels.of(labels)
        return cls(len(objects), columns, packed, ids, served, unreadable)

    def take(self, start: int, stop: int) -> "Batch":
        """The rows from `start` up to `stop`, sharing this batch's memory."""
        stop = min(stop, self.rows)
        rows = slice(start, stop)
        return Batch(
            max(0, stop - start),
            {name: column.take(rows) for name, column in self.columns.items()},
            None if self.labels is None else self.labels.take(rows),
            None if self.ids is None else self.ids[rows],
            None if self.served is None else self.served[rows],
            [fault.moved(-start) for fault in self.unreadable if start <= fault.row < stop],
        )


class Lone(NamedTuple):
    """One labelled object. Putting it into columns would cost more than learning it."""

    features: Mapping[Any, object]
    classes: Sequence[str]
    id: str = ""

    @property
    def ids(self) -> list[str] | None:
        return [self.id] if self.id else None

    def batch(self) -> Batch:
        return Batch.from_objects([self.features], [self.classes], self.ids)


def class_names(label: object) -> list[str]:
    """Read one row's label. A mapping, as in river, gives each class with whether it holds."""
    if type(label) is str and label:  # the usual case, which the checks below would slow
        return [canonical(label)]
    if isinstance(label, Mapping):
        label = [name for name, holds in label.items() if not is_missing(holds) and holds]
    return [canonical(one) for one in members(label) if not is_missing(one)]


def members(value: object) -> Iterable[object]:
    """A collection itself; any other value, text included, as a collection of one."""
    return value if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]


def is_missing(value: object) -> bool:
    """None, empty text, and all that is unequal to itself: NaN, and pandas' NA and NaT."""
    if isinstance(value, str):
        return not value
    same: object = value == value
    return value is None or not (same is True or same is np.True_)


def _check_size(rows: int, columns: int) -> None:
    if rows < 0:
        raise InputError(f"a batch cannot have {rows} rows")
    if columns > limits.FEATURES_MAX:
        raise LimitError(f"a batch may name at most {limits.FEATURES_MAX} features (features_max)")
    if rows * max(1, columns) > limits.BATCH_CELLS_MAX:
        raise LimitError(
            f"a batch may have at most {limits.BATCH_CELLS_MAX} cells, counted as rows times"
            " distinct feature names (batch_cells_max); send fewer rows at a time"
        )


def _check_codes(what: str, codes: NDArray[np.int32], low: int, count: int) -> None:
    if len(codes) and not (low <= codes.min() and codes.max() < count):
        raise InputError(f"{what} has a code outside its {count} texts")


class ColumnBuilder:
    def __init__(self, rows: int) -> None:
        self._numbers = np.full(rows, np.nan)
        self._codes: NDArray[np.int32] | None = None
        self._texts: dict[str, int] = {}

    def put(self, row: int, value: object) -> bool:
        """Store a cell, and say whether its type is one that a feature can hold."""
        if type(value) is float:
            self._numbers[row] = value
        elif isinstance(value, str):
            self._put_text(row, value)
        elif isinstance(value, bool | np.bool_):
            self._numbers[row] = bool(value)
            self._put_text(row, canonical(value))
        elif isinstance(value, numbers.Real | Decimal):
            try:
                self._numbers[row] = float(value)
            except OverflowError:
                self._numbers[row] = math.inf
        else:
            return value is None
        return True

    def _put_text(self, row: int, text: str) -> None:
        if not text:
            return
        if self._codes is None:
            self._codes = np.full(len(self._numbers), NO_TEXT, np.int32)
        self._codes[row] = self._texts.setdefault(text, len(self._texts))

    def column(self) -> Column:
        return Column(self._numbers, self._codes, list(self._texts))
