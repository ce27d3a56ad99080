"""Drive the compiled loop: give it room, extend it to new names, and collect what it reports."""

import bisect
from collections.abc import Iterable, Mapping

import numpy as np

from hedgerow import allocation, planting
from hedgerow.admission import Growth
from hedgerow.answers.bulk import read
from hedgerow.concepts.cache import ConceptTreeCache
from hedgerow.history import History
from hedgerow.ids import Ids
from hedgerow.layout import NONE, READING, Counts, Lessons
from hedgerow.learning import TRIM, advance
from hedgerow.reports import Moment
from hedgerow.schema import Schema
from hedgerow.settings import Settings
from hedgerow.shortcut import Shortcut
from hedgerow.state import State
from hedgerow.view import View

_FEWEST_SLOTS = 64
NO_LESSONS = Lessons(
    np.zeros((0, 0)),
    np.zeros((0, 1), np.uint64),
    np.zeros(0, np.bool_),
    np.zeros((1, 0), READING),
    np.zeros(0, np.uint8),
)


class Learner:
    """A model's whole state. Its schema may run ahead of the rows that it has learned."""

    def __init__(self, settings: Settings, declared: Mapping[str, str]) -> None:
        self.schema = Schema.declare(declared)
        self.settings, self.declared = settings, dict(sorted(declared.items()))
        self.state: State = allocation.new_state(settings)
        self.head = self.state.forest.head[0]
        self.history = History()
        self.ids = Ids()
        self.shortcut = Shortcut()
        self.query = settings.alpha, int(self.head["strategy"]), int(self.head["level"])
        self._concept_trees = ConceptTreeCache()
        self.make_room(len(declared), 0)

    def adopt(self, schema: Schema) -> None:
        """Take on the names that the coming rows use."""
        if schema is not self.schema:
            self.schema = schema
            features, classes = int(self.head["features"]), int(self.head["classes"])
            self.state = allocation.with_schema(self.state, schema, features, classes)

    def stamp(self, at: Moment) -> None:
        self.head["sequence"], self.head["unix_ms"] = at
        self.history = self.history.at_time(at.unix_ms, self.state.journal.totals)

    def learn(
        self, lessons: Lessons, start: int, stop: int, growth: Iterable[Growth] = (), lag: int = 0
    ) -> None:
        """Learn the rows from `start` up to `stop`, answering each `lag` rows before its turn."""
        for step in growth:
            if start <= step.row < stop:
                self._advance(lessons, start, step.row, lag)
                self._answer(lessons, step.row + lag)  # before its class could give itself away
                self.make_room(step.features, step.classes)
                for name in self.schema.class_names[self.head["classes"] : step.classes]:
                    weight = self.settings.class_weights.get(name, 1.0)
                    self.state = planting.add_class(self.state, weight)
                start = step.row
        self._advance(lessons, start, stop, lag)

    def slot_of(self, serial: int) -> int:
        """NONE if the row has left the window."""
        rows = self.state.window.rows[: self.head["end"]]
        slot = bisect.bisect_left(rows["serial"], serial)
        found = slot < len(rows) and rows["serial"][slot] == serial and rows["alive"][slot]
        return slot if found else NONE

    def forget(self, serial: int) -> bool:
        """Remove and erase a row; say whether it was still in the window."""
        if (slot := self.slot_of(serial)) == NONE:
            return False
        self._advance(NO_LESSONS, 0, 1, 0, slot)
        self.state.window.values[slot] = np.nan
        return True

    def make_room(self, features: int, classes: int) -> None:
        """Extend to more features, and prepare for more classes."""
        self.head["row_limit"] = limit = self._row_limit(features, classes)
        # Rows go before columns come, so that memory stays within the bound in between too.
        if self.head["rows"] > limit:
            self._advance(NO_LESSONS, 0, 1, 0, TRIM)
        if len(self.state.window.rows) > 2 * limit + _FEWEST_SLOTS:
            self.renew_window(0)
        if self._row_limit(len(self.schema.features), len(self.schema.classes)) == limit:
            classes = len(self.schema.classes)  # room for all that are coming, in one step
        self.state = allocation.with_schema(self.state, self.schema, features, classes)
        self.head["features"] = features

    def _row_limit(self, features: int, classes: int) -> int:
        row_bytes = 8 * (features + planting.trees_for(self.state, classes) + 4)
        return max(1, min(self.settings.window, self.settings.window_bytes // row_bytes))

    def renew_window(self, coming: int) -> None:
        rows, limit = int(self.head["rows"]), int(self.head["row_limit"])
        slots = min(rows + max(rows, coming), limit + limit // 4) + _FEWEST_SLOTS
        self.state = allocation.with_slots(self.state, slots)

    def live_serials(self) -> Counts:
        rows = self.state.window.rows[: self.head["end"]]
        serials: Counts = rows["serial"][rows["alive"]]
        return serials

    def view(self) -> View:
        self.collect()
        past = self.history, self.ids, self._concept_trees
        return View(self.settings, self.declared, self.schema, self.state, *past)

    def collect(self) -> None:
        self.history = self.history.collecting(self.head, self.state.journal)

    def _answer(self, lessons: Lessons, row: int) -> None:
        if row < len(lessons.served) and not lessons.served[row]:
            readings, _ = read(self.state.forest, lessons.values[:, row : row + 1], self.query)
            lessons.readings[row % len(lessons.readings), : readings.shape[1]] = readings[0]
            lessons.served[row] = True

    def _advance(self, lessons: Lessons, start: int, stop: int, lag: int, job: int = NONE) -> None:
        while start < stop:
            kernel = self.shortcut.to(advance, self.state, lessons)
            start = kernel(self.state, lessons, start, stop, lag, job)
            if start == stop:
                return
            between_rows = self.head["outcome"] == NONE
            if between_rows and job == NONE and self.head["end"] == len(self.state.window.rows):
                self.renew_window(len(lessons.served) - start)
            elif not between_rows and self.state.forest.trees["due"].any():
                in_hand = self.state.workshop.row
                more = int(self.head["free_nodes"]) + 2
                self.state = allocation.with_free_nodes(self.state, more)
                self.state.workshop.row[:] = in_hand
            else:
                self.collect()
