"""Run a stream through a model with each label arriving a fixed number of rows late."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from hedgerow.admission import Growth, admit
from hedgerow.arrays import joined, padded, raw, unpacked
from hedgerow.batch import Batch
from hedgerow.errors import InputError
from hedgerow.evaluate.report import Report, Scorecard
from hedgerow.history import tally
from hedgerow.layout import READING, Lessons
from hedgerow.learner import NO_LESSONS, Learner
from hedgerow.results import Rejection
from hedgerow.settings import Settings, Strategy

DELAY_MAX = 1_000_000
_READINGS_AT_ONCE = 1 << 18
_ROWS_BEFORE_CLASSES = 256  # while their number is anyone's guess
_CONCEPT_TREE_AGE = 0.01  # it is built anew when this share of the rows has come since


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
        alpha, self._strategy = settings.query(alpha, strategy)
        settings = dataclasses.replace(settings, alpha=alpha, strategy=self._strategy.name.lower())
        self._learner = Learner(settings, declared or {})
        self._delay, self._clock, self._seconds = delay, clock or (lambda: 0.0), 0.0
        self._waiting = NO_LESSONS._replace(readings=np.zeros((0, 0), READING))
        self._growth: list[Growth] = []
        self._scorecard = Scorecard(settings.multilabel, delay)

    def feed(self, batch: Batch) -> Sequence[Rejection]:
        rejections, start = list[Rejection](), 0
        while start < batch.rows:
            classes = len(self._learner.schema.classes)
            stop = start + (_READINGS_AT_ONCE // classes if classes else _ROWS_BEFORE_CLASSES)
            began = self._clock()
            rejections += [fault.moved(start) for fault in self._enqueue(batch.take(start, stop))]
            self._seconds += self._clock() - began
            self._learn(max(0, len(self._waiting.served) - self._delay))
            start = stop
        return rejections

    def finish(self) -> Report:
        self._learn(len(self._waiting.served))
        learner = self._learner
        totals = tally(learner.state.journal.totals)
        return self._scorecard.report(learner.schema.class_names, totals, self._seconds)

    def _enqueue(self, batch: Batch) -> Sequence[Rejection]:
        learner, waiting = self._learner, self._waiting
        admitted = admit(learner.schema, batch, learner.settings.multilabel)
        learner.adopt(admitted.schema)
        ahead, rows = len(waiting.served), len(waiting.served) + len(admitted.rows)
        self._growth += [step._replace(row=ahead + step.row) for step in admitted.growth]
        self._waiting = Lessons(
            joined(waiting.values, admitted.values, axis=1, fill=np.nan),
            joined(waiting.labels, admitted.labels),
            np.arange(rows) < self._delay,  # answered already, if only by an empty model
            padded(waiting.readings, (rows, len(admitted.schema.classes))),
            np.zeros(rows, np.uint8),
        )
        return admitted.rejections

    def _learn(self, rows: int) -> None:
        """Learn the first rows of the queue, answering later ones on the way."""
        if not rows:
            return
        lessons, start, began = self._waiting, 0, self._clock()
        while start < rows:
            stop = self._ask_concept_tree(start, rows) if self._strategy == Strategy.ADT else rows
            self._learner.learn(lessons, start, stop, self._growth, self._delay)
            start = stop
        self._seconds += self._clock() - began
        truth = unpacked(lessons.labels[:rows], lessons.readings.shape[1])
        self._scorecard.add(truth, lessons.readings["flags"][:rows], lessons.outcomes[:rows])
        values = np.ascontiguousarray(lessons.values[:, rows:])
        self._waiting = Lessons._make([values, *(part[rows:] for part in lessons[1:])])
        self._growth = [s._replace(row=s.row - rows) for s in self._growth if s.row >= rows]

    def _ask_concept_tree(self, start: int, most: int) -> int:
        """Answer the next few rows from one concept tree; return how far to learn meanwhile."""
        learner, lessons = self._learner, self._waiting
        stop = min(most, start + 1 + int(_CONCEPT_TREE_AGE * learner.head["learned"]))
        asked = slice(start + self._delay, stop + self._delay)
        values = lessons.values[:, asked]
        readings, _ = learner.view().read(values, learner.settings.alpha, Strategy.ADT)
        raw(lessons.readings)[asked, : readings.shape[1]] = raw(readings)
        lessons.served[asked] = True
        return stop
