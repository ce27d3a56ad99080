"""A model's history as the points and drift marks of the page's charts."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from hedgerow.reports import Event, Period, Stats, Tally

POINTS_MAX = 120
_MARKS_MAX = 200  # alarms that are closer than this share of the chart have one mark


def chart(stats: Stats, alarms: Sequence[Event], by_time: bool, long: bool) -> dict[str, Any]:
    histories = stats.by_time if by_time else stats.by_objects
    step = _long_step(histories) if long else min(histories)
    periods = [period for period in histories[step] if period.tally.learned]
    points = _points(periods, step) if periods else []
    if points and not by_time:
        points = _fitted(points, periods[0].start, stats.totals.learned)
    return {
        "by_time": by_time,
        "points": [_point(period) for period in points],
        "drifts": _marks(points, alarms, by_time) if points else [],
    }


def _long_step(histories: Mapping[int, Sequence[Period]]) -> int:
    """The finest step whose history has as many objects as any."""
    return min(histories, key=lambda step: (-sum(p.tally.learned for p in histories[step]), step))


def _points(periods: Sequence[Period], step: int) -> list[Period]:
    """Points of one width, so that ten busy seconds in an idle night are wide enough to see."""
    width = step * -(-(periods[-1].end - periods[0].start) // (step * POINTS_MAX))
    # They start at multiples of their width, so that the curve keeps its shape as it moves.
    groups = itertools.groupby(periods, lambda period: period.start - period.start % width)
    return [Period(start, start + width, _summed(list(group))) for start, group in groups]


def _fitted(points: list[Period], first: int, learned: int) -> list[Period]:
    """Cut the outer points to the objects that there are."""
    last = points[-1]
    if len(points) > 1 and 2 * last.tally.learned < last.end - last.start:
        # A few objects alone would look like a spike.
        points = [*points[:-2], Period(points[-2].start, last.end, _summed(points[-2:]))]
    return [Period(max(p.start, first), min(p.end, learned), p.tally) for p in points]


def _summed(periods: Sequence[Period]) -> Tally:
    return Tally(**{f.name: sum(getattr(p.tally, f.name) for p in periods) for f in fields(Tally)})


def _point(period: Period) -> dict[str, float | None]:
    tally = period.tally
    outcomes = {name: count / tally.learned for name, count in tally.outcomes.items()}
    place = {"start": period.start, "end": period.end, "objects": tally.learned}
    return place | outcomes | tally.shares


def _marks(
    points: Sequence[Period], alarms: Sequence[Event], by_time: bool
) -> list[dict[str, Any]]:
    """A line at each alarm whose event is kept. The others get a band `until` their point's end."""

    def at(alarm: Event) -> int:
        return alarm.at.unix_ms if by_time else alarm.learned

    marks: list[dict[str, Any]] = []
    runs: list[list[Event]] = []
    near = (points[-1].end - points[0].start) / _MARKS_MAX
    for point in (point for point in points if point.tally.drift_alarms):
        # An object's place counts from 0, as the periods do; an event's `learned` includes it.
        kept = [alarm for alarm in alarms if point.start <= at(alarm) - (not by_time) < point.end]
        if (lost := point.tally.drift_alarms - len(kept)) > 0:
            marks.append({"at": point.start, "until": point.end, "alarms": lost, "classes": []})
        for alarm in kept:
            if not runs or at(alarm) - at(runs[-1][0]) > near:
                runs.append([])
            runs[-1].append(alarm)
    for run in runs:
        classes = list(dict.fromkeys(alarm.class_name for alarm in run))
        marks.append({"at": at(run[0]), "alarms": len(run), "classes": classes})
    return marks
