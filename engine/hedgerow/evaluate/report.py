"""Score a backtest's answers against the labels, beside two baselines that need no model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hedgerow.arrays import joined, padded
from hedgerow.layout import BEST, CHOSEN, NONE, Counts
from hedgerow.reports import Tally
from hedgerow.results import Cause, Outcome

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


class Scorecard:
    def __init__(self, multilabel: bool, delay: int) -> None:
        self._multilabel, self._rows = multilabel, 0
        self._by_class: Counts = np.zeros((3, 0), np.int64)  # true, answered, both
        self._steps: Counts = np.zeros((0, 3), np.int64)  # rows, right, rebuilt
        self._step_rows = _FIRST_STEP_ROWS
        self._latest_labels = np.full(delay + 1, NONE, np.intp)
        self._repeats, self._several, self._weighted = 0, 0, 0.0

    def add(
        self, truth: NDArray[np.bool_], flags: NDArray[np.uint8], outcomes: NDArray[np.uint8]
    ) -> None:
        """Take rows in the stream's order. The first two tables are by row and class."""
        best, chosen = flags & BEST != 0, flags & CHOSEN != 0
        answered = chosen if self._multilabel else best
        self._by_class = padded(self._by_class, (3, truth.shape[1]))
        self._by_class += [table.sum(axis=0) for table in (truth, answered, truth & answered)]
        sizes = chosen.sum(axis=1)
        self._several += int((sizes > 1).sum())
        self._weighted += float(((truth & chosen).sum(axis=1) / np.maximum(1, sizes)).sum())
        self._add_repeats(truth)
        self._add_steps((truth & best).any(axis=1), outcomes == Outcome.REBUILT)

    def _add_repeats(self, truth: NDArray[np.bool_]) -> None:
        truth = padded(truth, (0, truth.shape[1] + 1))  # NONE picks this last, false column
        labels = joined(
            self._latest_labels, np.where(truth.any(axis=1), truth.argmax(axis=1), NONE)
        )
        self._repeats += int(truth[np.arange(len(truth)), labels[: len(truth)]].sum())
        self._latest_labels = labels[len(truth) :]

    def _add_steps(self, right: NDArray[np.bool_], rebuilt: NDArray[np.bool_]) -> None:
        places = self._rows + np.arange(len(right))
        self._rows += len(right)
        while self._rows > _STEPS_MAX * self._step_rows:
            self._steps = padded(self._steps, (_STEPS_MAX,)).reshape(-1, 2, 3).sum(axis=1)
            self._step_rows *= 2
        self._steps = padded(self._steps, (_STEPS_MAX,))
        places //= self._step_rows
        for column, counted in enumerate((places, places[right], places[rebuilt])):
            self._steps[:, column] += np.bincount(counted, minlength=_STEPS_MAX)

    def report(self, classes: Sequence[str], totals: Tally, seconds: float) -> Report:
        rows, shares = max(1, self._rows), totals.shares
        true, answered, both = padded(self._by_class, (3, len(classes))).tolist()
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
