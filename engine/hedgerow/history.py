"""A bounded record of the past: the latest events, and the totals at regular steps."""

import dataclasses
import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from hedgerow.arrays import copied, joined
from hedgerow.layout import EVENT, STEP, TALLY, TICK_ROWS, Bits, Counts, Journal, Record, Records
from hedgerow.limits import EVENTS_KEPT
from hedgerow.reports import Period, Tally

OBJECT_STEPS = (TICK_ROWS, 100 * TICK_ROWS)
TIME_STEPS = (10_000, 3_600_000)
COLUMNS = 1 + len(dataclasses.fields(Tally))  # of a series: a period's start, and the totals then
_PERIODS_KEPT = 360
_RECENT_TICKS = 10


def _empty_series(steps: tuple[int, ...], rows: int) -> dict[int, Counts]:
    return {step: np.zeros((rows, COLUMNS), np.int64) for step in steps}


@dataclass(frozen=True)
class History:
    """Never changed in place, so views share it."""

    last_event: int = 0
    events: Records = field(default_factory=lambda: np.zeros(0, EVENT))
    steps: Records = field(default_factory=lambda: np.zeros(0, STEP))
    subsets: Bits = field(default_factory=lambda: np.zeros((0, 1), np.uint64))
    by_objects: Mapping[int, Counts] = field(default_factory=lambda: _empty_series(OBJECT_STEPS, 1))
    by_time: Mapping[int, Counts] = field(default_factory=lambda: _empty_series(TIME_STEPS, 0))

    def collecting(self, head: Record, journal: Journal) -> "History":
        """Take over all that the journal holds, and empty it."""
        history = self
        if head["events"]:
            history = history._with_events(journal, int(head["events"]), int(head["steps"]))
        if head["ticks"]:
            ticks = journal.ticks[: head["ticks"]]
            rows = np.column_stack([ticks["learned"], _as_counts(ticks)])
            by_objects = {
                step: _extended(series, rows[rows[:, 0] % step == 0])
                for step, series in self.by_objects.items()
            }
            history = dataclasses.replace(history, by_objects=by_objects)
        head["events"] = head["steps"] = head["ticks"] = 0
        return history

    def _with_events(self, journal: Journal, events: int, steps: int) -> "History":
        surplus = max(0, len(self.events) + events - EVENTS_KEPT)
        every_event = joined(self.events, journal.events[:events])
        first_step = int(every_event["steps"][:surplus].sum())
        return dataclasses.replace(
            self,
            last_event=self.last_event + events,
            events=every_event[surplus:],
            steps=joined(self.steps, journal.steps[:steps])[first_step:],
            subsets=joined(self.subsets, journal.subsets[:steps])[first_step:],
        )

    def at_time(self, unix_ms: int, totals: Records) -> "History":
        """Open new periods if the time has moved past the current ones."""
        opened = {
            step: _extended(series, np.append(unix_ms - unix_ms % step, _as_counts(totals))[None])
            for step, series in self.by_time.items()
            if unix_ms > 0 and (not len(series) or unix_ms >= series[-1, 0] + step)
        }
        return dataclasses.replace(self, by_time={**self.by_time, **opened}) if opened else self

    def recent(self, totals: Records) -> Tally:
        start = self.by_objects[TICK_ROWS][-_RECENT_TICKS - 1 :][0]
        return Tally(*(_as_counts(totals)[0] - start[1:]).tolist())

    @property
    def nbytes(self) -> int:
        series = itertools.chain(self.by_objects.values(), self.by_time.values())
        return sum(array.nbytes for array in (self.events, self.steps, self.subsets, *series))


def periods(series: Counts, step: int, totals: Records) -> list[Period]:
    """The counts of each period in which something happened; the last may be unfinished."""
    counts = np.diff(series[:, 1:], axis=0, append=_as_counts(totals))
    return [
        Period(start, start + step, Tally(*tally))
        for start, tally in zip(series[:, 0].tolist(), counts.tolist(), strict=True)
        if any(tally)
    ]


def tally(totals: Records) -> Tally:
    return Tally(*totals[0].item())


def _as_counts(tallies: Records) -> Counts:
    return copied(tallies).view(np.int64).reshape(-1, TALLY.itemsize // 8)


def _extended(series: Counts, rows: Counts) -> Counts:
    return np.concatenate([series, rows])[-_PERIODS_KEPT - 1 :] if len(rows) else series
