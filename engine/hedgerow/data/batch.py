"""Objects as they reach a model: in columns, or as a mapping each. One object is a batch of one."""

import dataclasses
import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hedgerow import limits
from hedgerow.core import Rows
from hedgerow.errors import InputError, LimitError
from hedgerow.names import class_names
from hedgerow.results import Rejection

NO_TEXT = -1
# Objects are made columns unless that takes over this many cells for each one that they have,
_PADDING_MAX = 10
_CELLS_FREE = 20_000  # and more than this many in all


@dataclass(frozen=True)
class Column:
    """One feature's cells. A cell is missing if it has neither a number nor a text.

    A boolean, a time and an integer beyond 2^53 have both, so they suit a feature of any kind.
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

    def by_row(self) -> list[list[str]]:
        names = [self.names[code] for code in self.codes.tolist()]
        return [names[start:stop] for start, stop in itertools.pairwise(self.starts.tolist())]

    def take(self, rows: slice) -> "Labels":
        first, stop, _ = rows.indices(len(self.starts) - 1)
        starts = self.starts[first : max(first, stop) + 1]
        return Labels(self.names, self.codes[starts[0] : starts[-1]], starts - starts[0])


@dataclass(frozen=True)
class Batch:
    """Rows to learn or classify. Shapes and indexes are checked here, so the core need not."""

    rows: int
    columns: Mapping[str, Column]
    labels: Labels | None = None
    ids: Sequence[str] | None = None  # "" where a row has none
    served: Sequence[bytes] | None = None  # the receipt of each row's earlier answer, or b""
    unreadable: Sequence[Rejection] = ()  # rows that were already at fault before any model
    objects: Sequence[Mapping[Any, object]] = ()  # in place of columns

    def __post_init__(self) -> None:
        if self.objects and (self.columns or len(self.objects) != self.rows):
            raise InputError("a batch has either columns, or an object for each row")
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
        """Values are numbers, text, booleans, times, durations, or None for missing."""
        packed = None if labels is None else Labels.of(labels)
        return cls(len(objects), {}, packed, ids, served, (), list(objects))

    def in_columns(self) -> "Batch":
        if not self.objects:
            return self
        rows = Rows(self)
        _check_size(self.rows, rows.width)
        columns = {name: Column(*fields) for name, fields in rows.as_columns().items()}
        return dataclasses.replace(self, columns=columns, unreadable=rows.rejections(), objects=())

    def compact(self) -> "Batch":
        """In columns, unless the objects share so few names that those would be mostly empty."""
        names = set().union(*(features.keys() for features in self.objects))
        width, cells = len(names), sum(map(len, self.objects))
        is_sparse = self.rows * width > max(_CELLS_FREE, _PADDING_MAX * cells)
        return self if is_sparse else self.in_columns()

    @property
    def widest(self) -> int:
        """The most cells that a row has."""
        return max(map(len, self.objects), default=len(self.columns))

    @property
    def text_length(self) -> int:
        """The characters of its ids and texts, and of the names that each object repeats."""
        texts = [self.ids or (), *(column.texts for column in self.columns.values())]
        for features in self.objects:
            texts.append([its for pair in features.items() for its in pair if isinstance(its, str)])
        return sum(sum(map(len, some)) for some in texts)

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
            self.objects[rows],
        )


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
