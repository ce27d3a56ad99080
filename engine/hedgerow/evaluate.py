"""Backtests: classify each row of a stream, learn it later, and report how that went."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hedgerow.core import BEST, CHOSEN, NONE, Delay, Rows
from hedgerow.data.batch import Batch
from hedgerow.errors import InputError
from hedgerow.model import Model
from hedgerow.reports import Tally
from hedgerow.results import Cause, Outcome, Rejection
from hedgerow.settings import Settings

DELAY_MAX = 1_000_000
_PREDICTIONS_AT_ONCE = 1 << 18
_ROWS_BEFORE_CLASSES = 256  # while their number is anyone's guess
_CONCEPT_TREE_AGE = 0.01  # it is built anew when this share of the rows has come since
_STEPS_MAX = 400
_FIRST_STEP_ROWS = 25


@dataclass(frozen=True)
class Step:
    rows: int  # by its end
    accuracy: float
    rebuild_rate: float


@dataclass(frozen=True)
class Report:
    """Shares run from 0 to 1. Scores judge the best class or, if multilabel, the set."""

    rows: int
    accuracy: float  # the best class is one of the row's
    macro_f1: float
    micro_f1: float
    precision: Mapping[str, float]  # of the classes that were ever answered
    recall: Mapping[str, float]
    support: Mapping[str, int]
    coverage: float  # the set holds all of the row's classes
    mean_set_size: float
    several_share: float
    weighted_accuracy: float  # the share of the set's classes that are right, as in MULTI-α
    yes_rate: float
    yes_precision: float | None
    unknown_share: float
    outcomes: Mapping[str, int]
    rebuilds: Mapping[str, int]  # by cause
    rows_touched: int
    majority_accuracy: float  # of always answering the whole stream's commonest class
    previous_label_accuracy: float  # of repeating the latest label that had arrived
    rows_per_second: float | None
    history: Sequence[Step]


class Backtest:
    """`clock` gives seconds, to time the engine with; the engine has no clock of its own."""

    def __init__(
        self,
        settings: Settings,
        delay: int = 0,
        alpha: float | None = None,
        strategy: str | None = None,
        declared: Mapping[str, str] | None = None,
        clock: Callable[[], float] | None = None,
    ) -> None:
        if not 0 <= delay <= DELAY_MAX:
            raise InputError(f"delay must be from 0 to {DELAY_MAX} rows: {delay}")
        alpha, chosen = settings.query(alpha, strategy)
        settings = dataclasses.replace(settings, alpha=alpha, strategy=chosen.name.lower())
        self._model, self._by_concept_tree = Model(settings, declared), settings.strategy == "adt"
        self._stream, self._delay, self._fed = Delay(self._model, delay), delay, 0
        self._clock, self._seconds = clock or (lambda: 0.0), 0.0
        self._figures = _Figures(settings.multilabel, delay)

    def feed(self, batch: Batch) -> Sequence[Rejection]:
        """Ids are left out, so that every row counts once."""
        rejections, start = list[Rejection](), 0
        batch = dataclasses.replace(batch, ids=None)
        while start < batch.rows:
            part, began = batch.take(start, start + self._rows_at_once()), self._clock()
            if self._by_concept_tree:
                answers = self._model.view().classify(part)
                part = dataclasses.replace(part, served=[*map(answers.receipt, range(part.rows))])
            rows = Rows(part, labelled=True)
            learned = self._stream.feed(rows)
            self._seconds += self._clock() - began
            self._figures.add(*learned)
            rejections += [fault.moved(start) for fault in rows.rejections()]
            start, self._fed = start + part.rows, self._fed + part.rows
        return rejections

    def finish(self) -> Report:
        began = self._clock()
        learned = self._stream.finish()
        self._seconds += self._clock() - began
        self._figures.add(*learned)
        view = self._model.view()
        return self._figures.report(view.classes, view.totals, self._seconds)

    def _rows_at_once(self) -> int:
        classes, learned = self._stream.classes, self._fed - self._delay
        most = _PREDICTIONS_AT_ONCE // classes if classes else _ROWS_BEFORE_CLASSES
        if self._by_concept_tree:
            return min(most, 1 + max(-learned, int(_CONCEPT_TREE_AGE * learned)))
        return most


class _Figures:
    """Scores answers against labels, beside two baselines that need no model."""

    def __init__(self, multilabel: bool, delay: int) -> None:
        self._multilabel, self._rows = multilabel, 0
        self._by_class: NDArray[np.int64] = np.zeros((3, 0), np.int64)  # true, answered, both
        self._steps: NDArray[np.int64] = np.zeros((_STEPS_MAX, 3), np.int64)  # rows, right, rebuilt
        self._step_rows = _FIRST_STEP_ROWS
        self._latest_labels = np.full(delay + 1, NONE, np.intp)
        self._repeats, self._several, self._weighted = 0, 0, 0.0

    def add(
        self, truth: NDArray[np.bool_], served: NDArray[np.void], outcomes: NDArray[np.uint8]
    ) -> None:
        """Take rows in the stream's order. The first two tables are by row and class."""
        if not len(truth):
            return
        best, chosen = served["flags"] & BEST != 0, served["flags"] & CHOSEN != 0
        answered = chosen if self._multilabel else best
        self._by_class = self._widened(truth.shape[1])
        self._by_class += [table.sum(axis=0) for table in (truth, answered, truth & answered)]
        sizes = chosen.sum(axis=1)
        self._several += int((sizes > 1).sum())
        self._weighted += float(((truth & chosen).sum(axis=1) / np.maximum(1, sizes)).sum())
        self._add_repeats(truth)
        self._add_steps((truth & best).any(axis=1), outcomes == Outcome.REBUILT)

    def _widened(self, classes: int) -> NDArray[np.int64]:
        return np.pad(self._by_class, ((0, 0), (0, classes - self._by_class.shape[1])))

    def _add_repeats(self, truth: NDArray[np.bool_]) -> None:
        truth = np.pad(truth, ((0, 0), (0, 1)))  # NONE picks this last, false column
        labels = np.append(
            self._latest_labels, np.where(truth.any(axis=1), truth.argmax(axis=1), NONE)
        )
        self._repeats += int(truth[np.arange(len(truth)), labels[: len(truth)]].sum())
        self._latest_labels = labels[len(truth) :]

    def _add_steps(self, right: NDArray[np.bool_], rebuilt: NDArray[np.bool_]) -> None:
        places = self._rows + np.arange(len(right))
        self._rows += len(right)
        while self._rows > _STEPS_MAX * self._step_rows:
            halved = self._steps.reshape(-1, 2, 3).sum(axis=1)
            self._steps = np.concatenate([halved, np.zeros_like(halved)])
            self._step_rows *= 2
        places //= self._step_rows
        for column, counted in enumerate((places, places[right], places[rebuilt])):
            self._steps[:, column] += np.bincount(counted, minlength=_STEPS_MAX)

    def report(self, classes: Sequence[str], totals: Tally, seconds: float) -> Report:
        rows, shares = max(1, self._rows), totals.shares
        true, answered, both = self._widened(len(classes)).tolist()
        f1 = [2 * b / max(1, t + a) for t, a, b in zip(true, answered, both, strict=True)]
        steps = self._steps[self._steps[:, 0] > 0]
        return Report(
            rows=self._rows,
            accuracy=shares["accuracy"] or 0.0,
            macro_f1=sum(f1) / max(1, len(f1)),
            micro_f1=2 * sum(both) / max(1, sum(true) + sum(answered)),
            precision={c: b / a for c, a, b in zip(classes, answered, both, strict=True) if a},
            recall={c: b / t for c, t, b in zip(classes, true, both, strict=True)},
            support=dict(zip(classes, true, strict=True)),
            coverage=shares["coverage"] or 0.0,
            mean_set_size=shares["mean_set_size"] or 0.0,
            several_share=self._several / rows,
            weighted_accuracy=self._weighted / rows,
            yes_rate=shares["yes_rate"] or 0.0,
            yes_precision=shares["yes_precision"],
            unknown_share=shares["unknown_share"] or 0.0,
            outcomes=totals.outcomes,
            rebuilds={cause.name.lower(): getattr(totals, cause.name.lower()) for cause in Cause},
            rows_touched=totals.rows_touched,
            majority_accuracy=max(true, default=0) / rows,
            previous_label_accuracy=self._repeats / rows,
            rows_per_second=self._rows / seconds if seconds > 0 else None,
            history=[
                Step(end, right / size, rebuilt / size)
                for end, (size, right, rebuilt) in zip(
                    steps[:, 0].cumsum().tolist(), steps.tolist(), strict=True
                )
            ],
        )
