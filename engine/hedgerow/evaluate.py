"""Backtests: classify each row of a stream, learn it later, and report how that went.

Rows that are held out may then be tested, and the report is of those.
"""

import dataclasses
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.core import BEST, CHOSEN, FOR, KNOWN, Delay, Rows, logarithm
from hedgerow.data.batch import Batch
from hedgerow.errors import InputError
from hedgerow.model import Model
from hedgerow.names import canonical
from hedgerow.reports import Automation, Tally
from hedgerow.results import Cause, Outcome, Rejection, Verdict
from hedgerow.scoring import Bin, Curve, Scores
from hedgerow.settings import CONFORMAL_ALPHAS, Settings
from hedgerow.times import seconds_in

DELAY_MAX = 1_000_000
_PREDICTIONS_AT_ONCE = 1 << 18
_ROWS_BEFORE_CLASSES = 256  # This many rows are taken at once until a class is known.
_CONCEPT_TREE_AGE = 0.01  # The tree is rebuilt when the rows have grown by this share.
_CLOCK_ROWS = 5
_STEPS_MAX = 400
_FIRST_STEP_ROWS = 25


@dataclass(frozen=True)
class Step:
    rows: int  # This many had been learned by the step's end.
    accuracy: float
    rebuild_rate: float


@dataclass(frozen=True)
class Report:
    """Shares run from 0 to 1. Scores judge the best class or, if multilabel, the set.

    After a test, the figures of quality are those of the test rows. `outcomes`, `rebuilds`,
    `rows_touched`, `rows_per_second` and `history` are always those of learning.
    """

    rows: int
    unscored: int  # Under a delay in time, the first rows come before any label, and are left out.
    accuracy: float  # The best class is one of the row's.
    macro_f1: float
    micro_f1: float
    precision: Mapping[str, float]  # Classes that were never answered are left out.
    recall: Mapping[str, float]
    support: Mapping[str, int]
    coverage: float  # The set holds all of the row's classes.
    mean_set_size: float
    several_share: float
    weighted_accuracy: float  # As in MULTI-α, a row scores its set's share of right classes.
    yes_rate: float
    yes_precision: float | None
    missed_rate: float | None  # These are the true classes that were marked no.
    alpha: float  # The two before should be at least 1 − α and at most α.
    automation: Sequence[Automation]
    unknown_share: float
    outcomes: Mapping[str, int]
    rebuilds: Mapping[str, int]  # The keys are causes.
    rows_touched: int
    majority_accuracy: float  # This baseline always answers the stream's commonest class.
    previous_label_accuracy: float  # This baseline repeats the latest label that had arrived.
    rows_per_second: float | None
    history: Sequence[Step]
    log_loss: float  # It is in nats for each row or, if multilabel, each row and class.
    calibration_error: float
    calibration: Sequence[Bin]
    average_precision: Mapping[str, float]  # Classes without members are left out.
    roc_auc: Mapping[str, float]  # Classes that every row has are left out too.
    curves: Mapping[str, Curve]
    learned: int
    tested: bool
    notices: Sequence[str]

    @property
    def scored(self) -> int:
        return self.rows - self.unscored


class Answered(NamedTuple):
    """Rows' labels beside their answers, each by row and class."""

    truth: NDArray[np.bool_]
    known: NDArray[np.bool_]
    best: NDArray[np.bool_]
    chosen: NDArray[np.bool_]
    verdicts: NDArray[np.uint8]
    scores: NDArray[np.float32]
    yes_log_p: NDArray[np.float64]  # A class is a yes at each α whose logarithm is at least this.


class Backtest:
    """`clock` gives seconds, to time the engine with; the engine has no clock of its own.

    `delay` is a number of rows, or a duration such as "7d" by the rows' own time, which also sets
    `label_delay`. `watch` is given the rows as they are learned or tested, and which of them caused
    a rebuild.
    """

    def __init__(
        self,
        settings: Settings,
        delay: int | str = 0,
        alpha: float | None = None,
        strategy: str | None = None,
        declared: Mapping[str, str] | None = None,
        clock: Callable[[], float] | None = None,
        watch: Callable[[Answered, NDArray[np.bool_]], None] | None = None,
    ) -> None:
        self._times: _StreamClock | None = None
        seconds = math.inf
        if isinstance(delay, str):
            seconds, self._times = seconds_in(delay), _StreamClock(settings, declared)
            settings, delay = dataclasses.replace(settings, label_delay=delay), DELAY_MAX
        if not 0 <= delay <= DELAY_MAX:
            raise InputError(f"delay must be from 0 to {DELAY_MAX} rows: {delay}")
        alpha, chosen = settings.query(alpha, strategy)
        settings = dataclasses.replace(settings, alpha=alpha, strategy=chosen.name.lower())
        self.model, self._by_concept_tree = Model(settings, declared), settings.strategy == "adt"
        self._stream, self._delay, self._fed = Delay(self.model, delay, seconds), delay, 0
        self._clock, self._seconds = clock or (lambda: 0.0), 0.0
        self._watch = watch
        self._quality, self._history = _Quality(settings.multilabel), _History()
        # Once testing begins, these are the model's classes and then those that it never learned.
        self._test_classes: dict[str, int] | None = None

    def feed(self, batch: Batch) -> Sequence[Rejection]:
        """The rows' own ids are left out, so that every row counts once."""
        if self._test_classes is not None:
            raise InputError("a backtest cannot learn more rows once it has been tested")
        rejections, start = list[Rejection](), 0
        batch = self._numbered(batch, self._fed)
        while start < batch.rows:
            part, began = batch.take(start, start + self._rows_at_once()), self._clock()
            if self._by_concept_tree:
                answers = self.model.view().classify(part)
                part = dataclasses.replace(part, served=[*map(answers.receipt, range(part.rows))])
            rows = Rows(part, labelled=True)
            learned = self._stream.feed(rows, self._times.read(part) if self._times else None)
            self._seconds += self._clock() - began
            self._add_learned(*learned)
            rejections += [fault.moved(start) for fault in rows.rejections()]
            start, self._fed = start + part.rows, self._fed + part.rows
        return rejections

    def _numbered(self, batch: Batch, first: int) -> Batch:
        """Only a row with an id enters its entities' history before its label comes."""
        ids = [*map(str, range(first, first + batch.rows))] if self.model.settings.entity else None
        return dataclasses.replace(batch, ids=ids)

    def test(self, batch: Batch) -> Sequence[Rejection]:
        """Score held-out rows against the model that all the fed rows made, and learn nothing."""
        if self._test_classes is None:
            self._learn_waiting()
            self._test_classes = {name: code for code, name in enumerate(self.model.class_names)}
            self._quality = _Quality(self.model.settings.multilabel)
        rejections, size = list[Rejection](), _PREDICTIONS_AT_ONCE // max(1, self._stream.classes)
        for start in range(0, batch.rows, size):
            faults = self._test(batch.take(start, start + size), self._test_classes)
            rejections += [fault.moved(start) for fault in faults]
        return rejections

    def finish(self) -> Report:
        self._learn_waiting()
        totals, tested = self.model.view().totals, self._test_classes is not None
        return Report(
            **self._quality.figures(list(self._test_classes or self.model.class_names)),
            alpha=self.model.settings.alpha,
            notices=self.model.take_notices(),
            outcomes=totals.outcomes,
            rebuilds={cause.name.lower(): getattr(totals, cause.name.lower()) for cause in Cause},
            rows_touched=totals.rows_touched,
            rows_per_second=self._history.rows / self._seconds if self._seconds > 0 else None,
            history=self._history.steps(),
            learned=self._history.rows,
            tested=tested,
        )

    def _learn_waiting(self) -> None:
        began = self._clock()
        learned = self._stream.finish()
        self._seconds += self._clock() - began
        self._add_learned(*learned)

    def _add_learned(
        self,
        truth: NDArray[np.bool_],
        served: NDArray[np.void],
        outcomes: NDArray[np.uint8],
        previous: NDArray[np.intp],
    ) -> None:
        accepted = outcomes != Outcome.REJECTED
        truth, served, outcomes = truth[accepted], served[accepted], outcomes[accepted]
        if not len(truth):
            return
        known, best, chosen = (served["flags"] & flag != 0 for flag in (KNOWN, BEST, CHOSEN))
        yes_log_p = np.where(served["flags"] & FOR, served["log_p"], np.inf)
        answered = Answered(
            truth, known, best, chosen, served["verdict"], served["score"], yes_log_p
        )
        first = int((~known.any(axis=1)).sum()) if self._times else 0
        self._quality.unscored += first
        scored = Answered._make(table[first:] for table in answered)
        if first < len(truth):
            self._quality.add(scored, previous[accepted][first:])
        self._history.add((truth & best).any(axis=1), outcomes == Outcome.REBUILT)
        if self._watch:
            self._watch(answered, outcomes == Outcome.REBUILT)

    def _test(self, batch: Batch, classes: dict[str, int]) -> list[Rejection]:
        batch, self._fed = self._numbered(batch, self._fed), self._fed + batch.rows
        self.model.observe(batch)
        answers, rows = self.model.view().classify(batch), Rows(batch, labelled=True)
        # With a delay as long as the batch, the rows are checked as for learning but not learned.
        Delay(self.model, batch.rows).feed(rows)
        rejections = rows.rejections()
        accepted = np.delete(np.arange(batch.rows), [fault.row for fault in rejections])
        labels = batch.labels.by_row() if batch.labels else []
        members = [
            (place, classes.setdefault(canonical(name), len(classes)))
            for place, row in enumerate(accepted.tolist())
            for name in filter(None, labels[row])
        ]
        truth = np.zeros((len(accepted), len(classes)), np.bool_)
        truth[tuple(np.array(members, np.intp).reshape(-1, 2).T)] = True
        best = answers.best[:, None] == np.arange(len(answers.classes))
        tables: tuple[NDArray[Any], ...]
        tables = np.ones_like(best), best, answers.chosen, answers.verdicts, answers.scores
        tables += (answers.yes_log_p,)
        unlearned = (0, 0), (0, len(classes) - len(answers.classes))
        answered = Answered(truth, *(np.pad(table[accepted], unlearned) for table in tables))
        self._quality.add(answered, np.full(len(accepted), self._stream.latest_label))
        if self._watch:
            self._watch(answered, np.zeros(len(accepted), np.bool_))
        return rejections

    def _rows_at_once(self) -> int:
        classes, learned = (
            self._stream.classes,
            self._history.rows if self._times else self._fed - self._delay,
        )
        most = _PREDICTIONS_AT_ONCE // classes if classes else _ROWS_BEFORE_CLASSES
        if self._by_concept_tree:
            return min(most, 1 + max(-learned, int(_CONCEPT_TREE_AGE * learned)))
        return most


class _StreamClock:
    """The time that a stream has reached. Several rows must agree, so no wild one moves it."""

    def __init__(self, settings: Settings, declared: Mapping[str, str] | None) -> None:
        self._settings, self._declared = settings, declared
        self._reader: Model | None = None  # It has the time as its one feature.
        self._latest, self._now = np.full(_CLOCK_ROWS - 1, np.inf), -math.inf

    def read(self, batch: Batch) -> list[float]:
        """The clock at each row."""
        self._reader = self._reader or self._find_time(batch)
        times = self._reader.view().frozen.encode(Rows(batch), 0, batch.rows, False)[:, 0]
        timed = ~np.isnan(times)
        known = np.append(self._latest, times[timed])
        self._latest, clock = known[1 - _CLOCK_ROWS :], np.full(batch.rows, self._now)
        if timed.any():
            clock[timed] = np.lib.stride_tricks.sliding_window_view(known, _CLOCK_ROWS).min(axis=1)
        clock = np.maximum.accumulate(np.maximum(clock, self._now))
        self._now = clock[-1]
        return list(clock.tolist())

    def _find_time(self, batch: Batch) -> Model:
        name, zone = self._settings.entity_time, self._settings.timezone
        if not name:
            sample = Model(Settings(advisers="none"), self._declared)
            sample.learn(batch.take(0, _ROWS_BEFORE_CLASSES))
            times = [one.name for one in sample.view().features if one.kind == "time"]
            if len(times) != 1:
                remedy = f"set entity_time to one of {times}" if times else "declare one"
                raise InputError(f"a delay in time needs the rows' own time: {remedy}")
            name = times[0]
        return Model(Settings(timezone=zone), {name: "time"})


class _Quality:
    """Scores answers against labels, beside two baselines that need no model."""

    def __init__(self, multilabel: bool) -> None:
        self._multilabel, self._scores = multilabel, Scores(multilabel)
        # The three rows count each class's members, its answers, and its right answers.
        self._by_class: NDArray[np.int64] = np.zeros((3, 0), np.int64)
        self._tally = Counter[str]()  # The keys are the fields of a `Tally`.
        # By level, these count the rows with a yes, the yeses, and the right ones.
        self._by_level = np.zeros((len(CONFORMAL_ALPHAS), 3), np.int64)
        self._repeats, self._several, self._weighted = 0, 0, 0.0
        self.unscored = 0

    def add(self, rows: Answered, previous: NDArray[np.intp]) -> None:
        """`previous` is the latest label that had arrived when each row was answered."""
        truth, known, best, chosen, verdicts, scores, yes_log_p = rows
        answered = chosen if self._multilabel else best
        self._by_class = self._counts_for(truth.shape[1])
        self._by_class += [table.sum(axis=0) for table in (truth, answered, truth & answered)]
        sizes, yes = chosen.sum(axis=1), known & (verdicts == Verdict.YES)
        self._several += int((sizes > 1).sum())
        self._weighted += float(((truth & chosen).sum(axis=1) / np.maximum(1, sizes)).sum())
        self._repeats += int((truth & (previous[:, None] == np.arange(truth.shape[1]))).sum())
        counted = {
            "right": truth & best,
            "with_yes": yes.any(axis=1),
            "marks": known,
            "yes_marks": yes,
            "yes_right": truth & yes,
            "unknown_marks": known & (verdicts > Verdict.NO),
            "true_marks": known & truth,
            "missed": known & truth & (verdicts == Verdict.NO),
            "set_classes": chosen,
            "set_hits": (chosen | ~truth).all(axis=1),
        }
        self._tally.update({name: int(its.sum()) for name, its in counted.items()})
        self._tally["learned"] += len(truth)
        for level, alpha in enumerate(CONFORMAL_ALPHAS):
            yes = known & (yes_log_p <= logarithm(alpha))
            self._by_level[level] += yes.any(axis=1).sum(), yes.sum(), (yes & truth).sum()
        self._scores.add(truth, scores)

    def _counts_for(self, classes: int) -> NDArray[np.int64]:
        return np.pad(self._by_class, ((0, 0), (0, classes - self._by_class.shape[1])))

    def figures(self, classes: Sequence[str]) -> dict[str, Any]:
        """The keys are fields of a `Report`."""
        tally = Tally(**self._tally)
        rows, shares = max(1, tally.learned), tally.shares
        true, answered, both = self._counts_for(len(classes)).tolist()
        by_class = dict(zip(classes, zip(true, answered, both, strict=True), strict=True))
        f1 = [2 * b / (t + a) for t, a, b in by_class.values() if t + a]
        ranked = {c: its for code, c in enumerate(classes) if (its := self._scores.ranking(code))}
        return {
            "rows": tally.learned + self.unscored,
            "unscored": self.unscored,
            "accuracy": shares["accuracy"] or 0.0,
            "macro_f1": sum(f1) / max(1, len(f1)),
            "micro_f1": 2 * sum(both) / max(1, sum(true) + sum(answered)),
            "precision": {c: b / a for c, (_, a, b) in by_class.items() if a},
            "recall": {c: b / t for c, (t, _, b) in by_class.items() if t},
            "support": dict(zip(classes, true, strict=True)),
            "coverage": shares["coverage"] or 0.0,
            "mean_set_size": shares["mean_set_size"] or 0.0,
            "several_share": self._several / rows,
            "weighted_accuracy": self._weighted / rows,
            "yes_rate": shares["yes_rate"] or 0.0,
            "yes_precision": shares["yes_precision"],
            "missed_rate": shares["missed_rate"],
            "automation": [
                Automation(alpha, with_yes / rows, right / yeses if yeses else None)
                for alpha, (with_yes, yeses, right) in zip(
                    CONFORMAL_ALPHAS, self._by_level.tolist(), strict=True
                )
            ],
            "unknown_share": shares["unknown_share"] or 0.0,
            "majority_accuracy": max(true, default=0) / rows,
            "previous_label_accuracy": self._repeats / rows,
            "log_loss": self._scores.log_loss,
            "calibration_error": self._scores.calibration_error,
            "calibration": self._scores.calibration,
            "average_precision": {c: its.average_precision for c, its in ranked.items()},
            "roc_auc": {c: its.roc_auc for c, its in ranked.items() if its.roc_auc is not None},
            "curves": {c: its.curve for c, its in ranked.items()},
        }


class _History:
    """Accuracy and rebuilds over the stream, in steps that double in size to stay few."""

    def __init__(self) -> None:
        self.rows, self._step_rows = 0, _FIRST_STEP_ROWS
        # Each step counts its rows, its right answers and its rebuilds.
        self._steps: NDArray[np.int64] = np.zeros((_STEPS_MAX, 3), np.int64)

    def add(self, right: NDArray[np.bool_], rebuilt: NDArray[np.bool_]) -> None:
        places = self.rows + np.arange(len(right))
        self.rows += len(right)
        while self.rows > _STEPS_MAX * self._step_rows:
            halved = self._steps.reshape(-1, 2, 3).sum(axis=1)
            self._steps = np.concatenate([halved, np.zeros_like(halved)])
            self._step_rows *= 2
        places //= self._step_rows
        for column, counted in enumerate((places, places[right], places[rebuilt])):
            self._steps[:, column] += np.bincount(counted, minlength=_STEPS_MAX)

    def steps(self) -> list[Step]:
        steps = self._steps[self._steps[:, 0] > 0]
        ends = steps[:, 0].cumsum().tolist()
        return [
            Step(end, right / size, rebuilt / size)
            for end, (size, right, rebuilt) in zip(ends, steps.tolist(), strict=True)
        ]
