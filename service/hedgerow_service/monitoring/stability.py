"""Whether a model is stable, and if not, what is changing: for the web page and the terminal."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from hedgerow.reports import Event, Stats

WARM_UP_OBJECTS = 1000
HIGH_RATE = 0.10  # unsettled whatever came before
NOTABLE_RATE = 0.02  # unsettled if it is also twice the earlier rate

CAUSES = {
    "growth": "a leaf met objects that contradicted it",
    "review": "a better test replaced an old one",
    "drift": "errors jumped, so older objects were set aside",
    "eviction": "old objects left the window",
    "forget": "objects were forgotten on request",
}


@dataclass(frozen=True)
class Stability:
    state: str  # "empty", "warming up", "stable", "unsettled" or "drifting"
    summary: str
    event: Event | None = None  # the change that best explains the state


def assess(stats: Stats, events: Sequence[Event]) -> Stability:
    """Judge the recent objects, given the latest events and drift alarms in order."""
    totals, recent = stats.totals, stats.recent
    if not recent.learned:
        return Stability("empty", "Nothing has been learned yet.")
    rate = recent.rebuilt / recent.learned
    summary = f"{rate:.1%} of the last {recent.learned:,} objects caused a rebuild"
    earlier_objects = totals.learned - recent.learned
    earlier = (totals.rebuilt - recent.rebuilt) / earlier_objects if earlier_objects else rate
    summary += f", against {earlier:.1%} before." if earlier_objects else "."
    fresh = [event for event in events if event.learned >= earlier_objects]

    if alarm := _widest_alarm(fresh):
        return Stability("drifting", f"{_drift(alarm)} {summary}", alarm)
    if totals.learned < WARM_UP_OBJECTS:
        return Stability("warming up", f"{summary} That is usual at first.")
    if rate >= HIGH_RATE or rate >= max(NOTABLE_RATE, 2 * earlier):
        if not fresh:
            return Stability("unsettled", summary)
        [(busiest, _)] = Counter(event.class_name for event in fresh).most_common(1)
        latest = next(event for event in reversed(fresh) if event.class_name == busiest)
        return Stability("unsettled", f"Class “{busiest}” is changing most. {summary}", latest)
    if alarm := next((event for event in reversed(events) if event.cause == "drift"), None):
        ago = totals.learned - alarm.learned
        summary += f" The last drift alarm was {ago:,} objects ago, in class “{alarm.class_name}”."
    return Stability("stable", summary)


def _widest_alarm(events: Sequence[Event]) -> Event | None:
    alarms = [event for event in events if event.cause == "drift"]
    return max(alarms, key=lambda alarm: alarm.rows_dropped, default=None)


def _drift(alarm: Event) -> str:
    return f"Class “{alarm.class_name}” began to drift near object {alarm.began:,}."
