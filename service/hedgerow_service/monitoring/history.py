"""A model's history as the points and drift marks of the page's charts."""

import itertools
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from hedgerow.reports import Event, Period, Stats, Tally

POINTS_MAX = 120


def chart(stats: Stats, alarms: Sequence[Event], by_time: bool, long: bool) -> dict[str, Any]:
    histories = stats.by_time if by_time else stats.by_objects
    step = max(histories) if long else min(histories)
    periods = [period for period in histories[step] if period.tally.learned]
    size = -(-len(periods) // POINTS_MAX) or 1
    # Groups start at multiples of their width, so that the curve keeps its shape as it moves.
    groups = [list(g) for _, g in itertools.groupby(periods, lambda p: p.start // (step * size))]
    if not by_time and len(groups) > 1 and _joined(groups[-1]).tally.learned < step * size / 2:
        groups[-2:] = [groups[-2] + groups[-1]]  # a few objects alone would look like a spike
    points = [_joined(group) for group in groups]
    if points and not by_time:
        points[-1] = Period(points[-1].start, stats.totals.learned, points[-1].tally)
    return {
        "by_time": by_time,
        "points": [_point(period) for period in points],
        "drifts": _marks(points, alarms, by_time),
    }


def _joined(periods: Sequence[Period]) -> Period:
    sums = {f.name: sum(getattr(p.tally, f.name) for p in periods) for f in fields(Tally)}
    return Period(periods[0].start, periods[-1].end, Tally(**sums))


def _point(period: Period) -> dict[str, float | None]:
    tally = period.tally
    outcomes = {name: count / tally.learned for name, count in tally.outcomes.items()}
    return {"start": period.start, "end": period.end} | outcomes | tally.shares


def _marks(
    points: Sequence[Period], alarms: Sequence[Event], by_time: bool
) -> list[dict[str, Any]]:
    """A mark for each point with an alarm: exact and named, as long as the event is kept."""
    # An object's place counts from 0, as the periods do; an event's `learned` includes it.
    places = [(alarm.at.unix_ms if by_time else alarm.learned - 1, alarm) for alarm in alarms]
    marks = []
    for point in points:
        if not point.tally.drift_alarms:
            continue
        inside = [alarm for place, alarm in places if point.start <= place < point.end]
        at = (point.start + point.end) // 2
        if inside:
            at = inside[0].at.unix_ms if by_time else inside[0].learned
        classes = list(dict.fromkeys(alarm.class_name for alarm in inside))
        marks.append({"at": at, "alarms": point.tally.drift_alarms, "classes": classes})
    return marks
