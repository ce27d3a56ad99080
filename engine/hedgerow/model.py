"""A model as a state machine: the same rows in the same order always give the same state."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from hedgerow.admission import Admitted, admit
from hedgerow.answers.bulk import NO_MEMORY, answer_rows
from hedgerow.answers.receipts import read_receipts
from hedgerow.batch import Batch, Lone
from hedgerow.encoding import decode, encode, encode_familiar, raise_first
from hedgerow.layout import NONE, READING, Lessons, Records, words_for
from hedgerow.learner import Learner
from hedgerow.reports import Moment
from hedgerow.results import Learned, Outcome
from hedgerow.schema import name_fault
from hedgerow.settings import Settings
from hedgerow.view import View

# Raise this with any change that makes the same rows give another state.
LEARNER_VERSION = 1

_NO_MOMENT = Moment()


class Model:
    """Not safe to share between threads; share its views instead."""

    def __init__(
        self, settings: Settings | None = None, declared: Mapping[str, str] | None = None
    ) -> None:
        self.learner = Learner(settings or Settings(), declared or {})
        self.settings, self.declared = self.learner.settings, self.learner.declared
        self._view: View | None = None
        self._single = _lessons_for_one(0, 0)
        self._best = np.zeros(1, np.int32)

    @property
    def learned(self) -> int:
        return int(self.learner.head["learned"])

    @property
    def nbytes(self) -> int:
        learner = self.learner
        return learner.state.nbytes + learner.history.nbytes + learner.ids.nbytes

    def view(self) -> View:
        if self._view is None:
            self._view = self.learner.view()
        return self._view

    def learn(self, batch: Batch, at: Moment = _NO_MOMENT) -> Learned:
        """Answer, then learn, each row that is sound. A known id replaces its row."""
        learner = self.learner
        admitted = admit(learner.schema, batch, self.settings.multilabel)
        outcomes, replaced = np.full(batch.rows, Outcome.REJECTED, np.uint8), 0
        if len(admitted.rows):
            self._view = None
            learner.stamp(at)
            learner.adopt(admitted.schema)
            lessons, ids = _lessons(admitted, batch), _accepted(batch.ids, admitted)
            for start, stop in self._stretches(ids, len(admitted.rows)):
                replaced += bool(ids) and self._forget(ids[start])
                learner.ids.add(enumerate(ids[start:stop], self.learned))
                learner.learn(lessons, start, stop, admitted.growth)
            outcomes[admitted.rows] = lessons.outcomes
            self._prune_ids()
        return Learned(outcomes.tobytes(), admitted.rejections, replaced, admitted.notices)

    def _prune_ids(self) -> None:
        if len(self.learner.ids.id_of) > 1.25 * self.learner.head["rows"] + 64:
            self.learner.ids.prune(self.learner.live_serials())

    def _stretches(self, ids: Sequence[str], rows: int) -> Iterator[tuple[int, int]]:
        """Divide the rows so that only the first of each stretch can replace an earlier row."""
        start, known, seen = 0, self.learner.ids.serial_of, set[str]()
        if len(set(ids)) < len(ids) or not known.keys().isdisjoint(ids):
            for row, name in enumerate(ids):
                if name and row > start and (name in known or name in seen):
                    yield start, row
                    start = row
                seen.add(name)
        yield start, rows

    def forget(self, ids: Sequence[str], at: Moment = _NO_MOMENT) -> list[bool]:
        """Remove rows and repair locally. Says for each id whether its row was in the window."""
        self._view = None
        self.learner.stamp(at)
        serials = self.learner.ids.serial_of
        # Newest first retraces the model's steps, so each repair has the least to undo.
        newest_first = sorted(set(ids) & serials.keys(), key=serials.__getitem__, reverse=True)
        found = {name for name in newest_first if self._forget(name)}
        self.learner.head["forgotten"] += len(found)
        return [name in found for name in ids]

    def _forget(self, name: str) -> bool:
        serial = self.learner.ids.pop(name)
        return serial is not None and self.learner.forget(serial)

    def features_of(self, ids: Sequence[str]) -> list[dict[str, float | str] | None]:
        """The features of the row with each id; None if it is not in the window."""
        learner = self.learner
        slots = [learner.slot_of(learner.ids.serial_of.get(name, NONE)) for name in ids]
        values = learner.state.window.values
        return [None if slot == NONE else decode(learner.schema, values[slot]) for slot in slots]

    def learn_one(self, lone: Lone, at: Moment = _NO_MOMENT) -> Learned:
        """As `learn` on one row, but quicker if nothing in it is new to the schema."""
        (features, classes, its_id), learner = lone, self.learner
        schema = learner.schema
        row = encode_familiar(schema, features)
        codes = [schema.classes.get(name) for name in classes]
        odd_label = None in codes or (len(codes) != 1 and not self.settings.multilabel)
        odd_id = its_id and (its_id in learner.ids.serial_of or name_fault(its_id))
        if row is None or odd_label or odd_id:
            return self.learn(lone.batch(), at)
        lessons = self._holding(row)
        lessons.labels.fill(0)
        for name in classes:
            lessons.labels[0, schema.classes[name] >> 6] |= 1 << (schema.classes[name] & 63)
        self._view = None
        if at is not _NO_MOMENT:
            learner.stamp(at)
        if its_id:
            self._prune_ids()
            learner.ids.add([(self.learned, its_id)])
        learner.learn(lessons, 0, 1)
        return Learned(lessons.outcomes.tobytes())

    def read_one(self, features: Mapping[Any, object]) -> tuple[Records, int]:
        """Each class's reading, until the next call, and the best class; without taking a view."""
        row = encode_familiar(self.learner.schema, features)
        if row is None:
            values, faults = encode(self.learner.schema, Batch.from_objects([features]))
            raise_first(faults.rejections)
            row = values[:, 0].tolist()
        values, _, _, readings, _ = lessons = self._holding(row)
        state, query = self.learner.state, self.learner.query
        kernel = self.learner.shortcut.to(answer_rows, state, lessons)
        kernel(state.forest, values, query, readings, self._best, NO_MEMORY, state.workshop.row)
        return readings[0], self._best.item()

    def _holding(self, row: list[float]) -> Lessons:
        classes = len(self.learner.schema.classes)
        if len(self._single.values) != len(row) or self._single.readings.shape[1] != classes:
            self._single = _lessons_for_one(len(row), classes)
        self._single.values[:, 0] = row
        return self._single


def _accepted(cells: Sequence[Any] | None, admitted: Admitted) -> Sequence[Any]:
    if cells is None or len(cells) == len(admitted.rows):
        return cells or ()
    return [cells[row] for row in admitted.rows.tolist()]


def _lessons(admitted: Admitted, batch: Batch) -> Lessons:
    rows, classes = len(admitted.rows), len(admitted.schema.classes)
    served, readings = read_receipts(_accepted(batch.served, admitted), rows, classes)
    return Lessons(admitted.values, admitted.labels, served, readings, np.zeros(rows, np.uint8))


def _lessons_for_one(features: int, classes: int) -> Lessons:
    return Lessons(
        np.zeros((features, 1)),
        np.zeros((1, words_for(classes)), np.uint64),
        np.zeros(1, np.bool_),
        np.zeros((1, classes), READING),
        np.zeros(1, np.uint8),
    )
