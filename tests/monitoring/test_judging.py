"""The verdict on stability, and the charts' points, from made-up statistics."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hedgerow.reports import Event, Moment, Period, Rule, Stats, Tally
from hedgerow_service.monitoring.history import POINTS_MAX, chart
from hedgerow_service.monitoring.stability import assess


def stats(totals, recent=None, periods=()):
    return Stats(totals, recent or totals, 0, 0, 0, 0, [], 0.05, [], {100: periods}, {10: periods})


def event(learned, name, cause="growth", dropped=0):
    rule = Rule("always", True, 1, 1)
    at = Moment(1, learned - 1)
    return Event(1, at, learned, name, cause, True, 0, 1, dropped, learned - 5, 1, 1, rule, rule)


@pytest.mark.parametrize(
    ("earlier", "earlier_rebuilt", "recent", "recent_rebuilt", "state"),
    [
        (0, 0, 0, 0, "empty"),
        (0, 0, 500, 200, "warming up"),
        (9000, 0, 1000, 19, "stable"),
        (9000, 450, 1000, 60, "stable"),
        (9000, 90, 1000, 30, "unsettled"),
        (9000, 1800, 1000, 150, "unsettled"),
    ],
)
def test_state_follows_the_rebuild_rate(earlier, earlier_rebuilt, recent, recent_rebuilt, state):
    totals = Tally(learned=earlier + recent, rebuilt=earlier_rebuilt + recent_rebuilt)
    assert assess(stats(totals, Tally(learned=recent, rebuilt=recent_rebuilt)), []).state == state


def test_the_busiest_class_or_the_widest_recent_drift_is_named():
    figures = stats(Tally(learned=5000, rebuilt=200), Tally(learned=1000, rebuilt=200))
    events = [event(90, "old", "drift", 900), *(event(4500 + i, n) for i, n in enumerate("bba"))]
    verdict = assess(figures, events)
    assert (verdict.state, verdict.event) == ("unsettled", events[2])
    events += [event(4600, "wide", "drift", 500), event(4700, "narrow", "drift", 5)]
    verdict = assess(figures, events)
    assert (verdict.state, verdict.event.class_name) == ("drifting", "wide")
    assert "4,595" in verdict.summary


def test_a_stable_model_recalls_its_last_drift():
    verdict = assess(stats(Tally(learned=5000), Tally(learned=1000)), [event(900, "a", "drift")])
    assert verdict.state == "stable"
    assert "4,100 objects ago, in class “a”" in verdict.summary


@given(st.integers(0, 50), st.integers(1, 60_000), st.sets(st.integers(0, 59_999), max_size=6))
def test_points_span_the_history_and_lose_no_rebuild_or_alarm(skipped, objects, offsets):
    first = 100 * skipped
    places = sorted(first + offset for offset in offsets if offset < objects)
    periods = []
    for start in range(first, first + objects, 100):
        learned = min(100, first + objects - start)
        alarms = sum(start <= place < start + 100 for place in places)
        periods.append(Period(start, start + 100, Tally(learned, rebuilt=1, drift_alarms=alarms)))
    kept = [event(place + 1, "a", "drift") for place in places[1:]]
    drawn = chart(stats(Tally(first + objects), periods=periods), kept, by_time=False, long=False)

    points = drawn["points"]
    assert len(points) <= POINTS_MAX + 1
    assert [p["start"] for p in points] + [first + objects] == [first] + [p["end"] for p in points]
    rebuilt = sum(p["rebuild_rate"] * (p["end"] - p["start"]) for p in points)
    assert rebuilt == pytest.approx(len(periods))
    assert sum(mark["alarms"] for mark in drawn["drifts"]) == len(places)
    named = {mark["at"] for mark in drawn["drifts"] if mark["classes"]}
    assert named <= {alarm.learned for alarm in kept}
    assert bool(named) == bool(kept)
