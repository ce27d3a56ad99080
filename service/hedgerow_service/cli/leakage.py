"""Finds what makes a backtest too optimistic: repeated rows, and columns that copy the class."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hedgerow.data.batch import NO_TEXT, Batch, Column
from hedgerow.evaluate import Answered, Report
from hedgerow.explain.render import counted
from hedgerow.results import Rejection
from hedgerow_service.cli.terminal import percent

_MISSING, _PRESENT = 0, 1  # These stand in for the hash of a value.
_COPY_STRENGTH = 0.95
_COPY_ROWS_MIN = 20
_REPEATED_SHARE_MIN = 0.01
_DISTINCT_SHARE_MIN = 0.05  # Below this, the features have so few values that rows must repeat.


@dataclass(frozen=True)
class Leakage:
    """The counts are of scored rows that repeat a row which was learned before them."""

    repeated_ids: int
    repeated_rows: int
    accuracy_without_repeats: float | None
    class_copies: list[str]

    def warnings(self, rows: int, tested: bool, id_column: str | None) -> Iterator[str]:
        earlier = "a learned row" if tested else "an earlier row"
        rest = self.accuracy_without_repeats
        effect = "so accuracy may be too high"
        effect += "" if rest is None else f"; without repeats it is {percent(rest)}"
        if self.repeated_ids:
            repeats = counted(self.repeated_ids, "row")
            yield f"in {repeats}, the id in {id_column!r} is that of {earlier}, {effect}"
        share = self.repeated_rows / max(1, rows)
        could_be_distinct = tested or 1 - share >= _DISTINCT_SHARE_MIN
        if share >= _REPEATED_SHARE_MIN and could_be_distinct:
            repeats = counted(self.repeated_rows, "row")
            yield f"in {repeats}, every feature repeats {earlier}, {effect}"
        for name in self.class_copies:
            yield f"column {name!r} is a copy of the class; unless new objects have it, --ignore it"


class LeakageFinder:
    """Keeps a hash of each accepted row and of its id, and counts values by class."""

    def __init__(self) -> None:
        self._ids = [np.empty(0, np.uint64)]
        self._rows = [np.empty(0, np.uint64)]
        self._right = [np.empty(0, np.bool_)]
        self._classes: Counter[int] = Counter()
        self._pairs: defaultdict[str, Counter[tuple[int, int]]] = defaultdict(Counter)
        self._many_valued: set[str] = set()  # Only whether these have a value is counted.

    def add(self, batch: Batch, rejections: Sequence[Rejection]) -> None:
        accepted = np.delete(np.arange(batch.rows), [fault.row for fault in rejections])
        labels = batch.labels.by_row() if batch.labels else [[]] * batch.rows
        classes = _hashes([frozenset(names) for names in labels])[accepted]
        self._classes.update(classes.tolist())
        rows = np.zeros(len(accepted), np.uint64)
        for name, column in batch.columns.items():
            values = _value_hashes(column, batch.rows)[accepted]
            rows += _mixed(values * (_hashes([name]) | 1))
            self._count(name, values, classes)
        self._rows.append(rows)
        self._ids.append(_hashes(batch.ids or [""] * batch.rows)[accepted])

    def add_answers(self, rows: Answered, _: object) -> None:
        self._right.append(np.asarray((rows.truth & rows.best).any(axis=1)))

    def finish(self, report: Report) -> Leakage:
        right, learned = np.concatenate(self._right), report.learned
        scored = slice(learned if report.tested else report.unscored, len(right))
        ids, rows = np.concatenate(self._ids), np.concatenate(self._rows)
        same_id = (_repeats(ids, learned) & (ids != _hashes([""])))[scored]
        same_row = _repeats(rows, learned)[scored]
        rest = right[scored][~(same_id | same_row)]
        copies = [name for name, pairs in self._pairs.items() if self._is_copy(pairs)]
        accuracy = float(rest.mean()) if len(rest) else None
        return Leakage(int(same_id.sum()), int(same_row.sum()), accuracy, sorted(copies))

    def _count(self, name: str, values: NDArray[np.uint64], classes: NDArray[np.uint64]) -> None:
        pairs, present = self._pairs[name], values != _MISSING
        if name in self._many_valued:
            kinds, counts = np.unique(classes[present], return_counts=True)
            for kind, count in zip(kinds.tolist(), counts.tolist(), strict=True):
                pairs[_PRESENT, kind] += count
            return
        pairs.update(zip(values[present].tolist(), classes[present].tolist(), strict=True))
        if len({value for value, _ in pairs}) > 2 * len(self._classes):
            self._many_valued.add(name)
            self._pairs[name] = Counter()
            for (_, kind), count in pairs.items():
                self._pairs[name][_PRESENT, kind] += count

    def _is_copy(self, present: Counter[tuple[int, int]]) -> bool:
        pairs = present + Counter({(_MISSING, kind): n for kind, n in self._classes.items()})
        for (_, kind), count in present.items():
            pairs[_MISSING, kind] -= count
        enough = self._classes.total() >= _COPY_ROWS_MIN
        return enough and min(_lambda(pairs, 0), _lambda(pairs, 1)) >= _COPY_STRENGTH


def _lambda(pairs: Counter[tuple[int, int]], given: int) -> float:
    """Goodman and Kruskal's lambda: the share of errors saved by knowing one side of a pair."""
    totals, best = Counter[int](), Counter[int]()
    for pair, count in pairs.items():
        totals[pair[1 - given]] += count
        best[pair[given]] = max(best[pair[given]], count)
    blind = max(totals.values())
    return (best.total() - blind) / max(1, totals.total() - blind)


def _repeats(hashes: NDArray[np.uint64], learned: int) -> NDArray[np.bool_]:
    """Whether each hash first occurred earlier, among the first `learned`."""
    _, firsts, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    return np.less(firsts[inverse], np.minimum(np.arange(len(hashes)), learned))


def _value_hashes(column: Column, rows: int) -> NDArray[np.uint64]:
    hashes = np.full(rows, _MISSING, np.uint64)
    if column.numbers is not None:
        present = ~np.isnan(column.numbers)
        hashes[present] = _mixed(~(column.numbers[present] + 0.0).view(np.uint64))
    if column.codes is not None:
        present = column.codes != NO_TEXT
        hashes[present] = _hashes(column.texts)[column.codes[present]]
    return hashes


def _hashes(items: Sequence[object]) -> NDArray[np.uint64]:
    return np.fromiter(map(hash, items), np.int64, len(items)).view(np.uint64)


def _mixed(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Spread each word's bits, so that sums of different words do not coincide. Zero stays zero."""
    words = (words ^ (words >> 32)) * np.uint64(0x9E3779B97F4A7C15)
    words ^= words >> 29
    return words
