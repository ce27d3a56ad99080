"""A batch's answers: arrays for programs, and any one row as an `Answer` for people."""

import functools

import numpy as np
from numpy.typing import NDArray

from hedgerow.answers.marks import Marker
from hedgerow.answers.novelty import Novelties
from hedgerow.answers.receipts import receipt
from hedgerow.arrays import raw
from hedgerow.batch import Batch
from hedgerow.encoding import Faults
from hedgerow.frozen import Frozen
from hedgerow.layout import CHOSEN, NONE, READING, Floats, Indexes, Records
from hedgerow.results import Answer, Flag, Verdict

_BLANK = np.zeros(1, READING)
_BLANK["verdict"] = Verdict.TOO_FEW_EXAMPLES


class Answers:
    """Tables are by row and class."""

    def __init__(
        self,
        model: Frozen,
        marker: Marker,
        batch: Batch,
        encoded: tuple[Floats, Faults],
        read: tuple[Records, Indexes],
    ) -> None:
        self._model, self._marker = model, marker
        self._values, faults = encoded
        self._readings, self.best = read
        self._novelties, self._rejected = Novelties(model, batch, self._values), faults.bad
        self.classes = model.classes
        self.rejections = faults.rejections
        if self.rejections:
            raw(self._readings)[faults.bad], self.best[faults.bad] = raw(_BLANK), NONE
        self.verdicts: NDArray[np.uint8] = self._readings["verdict"]
        self.log_p: Floats = self._readings["log_p"]
        self.scores: NDArray[np.float32] = self._readings["score"]

    def __len__(self) -> int:
        return len(self.best)

    @functools.cached_property
    def chosen(self) -> NDArray[np.bool_]:
        chosen: NDArray[np.bool_] = self._readings["flags"] & CHOSEN != 0
        return chosen

    @functools.cached_property
    def flagged(self) -> NDArray[np.intp]:
        return np.flatnonzero(self._novelties.by_row & ~self._rejected)

    def flags(self, row: int) -> tuple[Flag, ...]:
        return () if self._rejected[row] else self._novelties.flags(row)

    @functools.cached_property
    def doubt(self) -> Floats:
        """From 0 to 2: how close the scores are, and 1 more if the marks decide nothing."""
        scores, verdicts = self.scores.astype(np.float64), self.verdicts
        if self._model.head["multilabel"] and self.classes:
            closeness = 1 - np.abs(2 * scores - 1).min(axis=1)
            undecided = (verdicts > Verdict.NO).any(axis=1)
        else:
            closeness = 1 - scores.max(axis=1, initial=0)
            undecided = (verdicts == Verdict.YES).sum(axis=1) != 1
        doubt: Floats = closeness + undecided
        return doubt

    def receipt(self, row: int) -> bytes:
        return receipt(self._readings[row])

    def answer(self, row: int, *, explain: bool = False, all_marks: bool = False) -> Answer:
        best = int(self.best[row])
        if best == NONE:
            return Answer(flags=self.flags(row))
        values, read = self._values[:, row].tolist(), (self._readings[row], best)
        return self._marker.answer(values, read, self.flags(row), explain, all_marks)
