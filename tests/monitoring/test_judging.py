"""The verdict on a model, and the charts' points."""

import dataclasses
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hedgerow.data.batch import Batch
from hedgerow.evaluate import Backtest
from hedgerow.model import Model
from hedgerow.reports import Event, Moment, Period, Rule, Stats, Tally
from hedgerow.settings import Settings
from hedgerow_service.monitoring.history import POINTS_MAX, chart
from hedgerow_service.monitoring.stability import assess, broken_promise, degradation
from tests.monitoring.support import halves


def stats(totals, recent=None, periods=()):
    history = {100: periods}, {10: periods}
    return Stats(totals, recent or totals, 0, 0, 0, 0, [], 0.05, [], *history, [], 0.05, [], [])


def event(learned, name, cause="growth", dropped=0, unix_ms=0):
    rule = Rule("always", True, 1, 1)
    at = Moment(1, unix_ms)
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


def verdicts(*batches):
    model = Model()
    for objects, labels in batches:
        model.learn(Batch.from_objects(objects, labels))
        yield assess(model.view().stats(), model.view().events())


def test_random_labels_are_never_stable_however_long_they_last():
    noise = (halves(1000, noise=1, seed=seed) for seed in range(1, 9))
    first, *rest = verdicts(halves(1200), *noise)
    assert first.state == "stable"
    assert {verdict.state for verdict in rest} <= {"drifting", "degraded"}
    assert "Accuracy has fallen" in rest[0].summary
    assert "where guessing would give" in rest[-1].summary


def test_a_small_fall_counts_if_errors_were_rare():
    *_, last = verdicts(halves(8000), halves(1000, noise=0.14, seed=1))
    assert "Accuracy has fallen to 9" in last.summary


def overlapping(count, share, seed):
    """A rare class that is hard to tell, and so is often missed."""
    rng = random.Random(seed)
    labels = ["fraud" if rng.random() < share else "fine" for _ in range(count)]
    return [{"x": rng.gauss(2 * (label == "fraud"), 1)} for label in labels], labels


@pytest.mark.parametrize("share", [0.01, 0.2])
@pytest.mark.parametrize("then", [0, 0.5, 1])
def test_a_change_in_the_mix_of_classes_is_neither_drift_nor_a_fall(share, then):
    model = Model()
    for objects, labels in overlapping(5000, share, 0), overlapping(300, then, 1):
        model.learn(Batch.from_objects(objects, labels))
    figures = model.view().stats()
    assert "fallen" not in degradation(figures)
    assert assess(figures, model.view().events()).state != "drifting"
    assert chart(figures, model.view().events(cause="drift"), False, False)["drifts"] == []


@given(st.sets(st.integers(0, 10**6), min_size=1, max_size=200))
def test_by_time_no_point_is_too_narrow_to_see(steps):
    periods = [
        Period(10 * step, 10 * step + 10, Tally(5, drift_alarms=1)) for step in sorted(steps)
    ]
    alarm = event(7, "a", "drift", unix_ms=periods[-1].start + 3)
    drawn = chart(stats(Tally(5 * len(steps)), periods=periods), [alarm], by_time=True, long=False)

    points = drawn["points"]
    span = points[-1]["end"] - points[0]["start"]
    assert all((POINTS_MAX + 1) * (point["end"] - point["start"]) >= span for point in points)
    assert sum(point["objects"] for point in points) == 5 * len(steps)
    assert sum(mark["alarms"] for mark in drawn["drifts"]) == len(steps)
    assert [mark["at"] for mark in drawn["drifts"] if "until" not in mark] == [alarm.at.unix_ms]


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


def test_guessing_among_lopsided_labels_is_degraded():
    rng = random.Random(2)
    guessed = halves(6000, seed=1)[0], ["ab"[rng.random() < 0.85] for _ in range(6000)]
    *_, last = verdicts(halves(2000), guessed)
    assert last.state == "degraded"
    assert last.summary.startswith("Class “a” was found in 0 of")


def rare(count, seed, gap):
    rng = random.Random(seed)
    labels = ["fraud" if rng.random() < 0.01 else "fine" for _ in range(count)]
    return [{"x": rng.gauss(gap * (label == "fraud"), 1)} for label in labels], labels


def test_a_rare_class_that_is_no_longer_found_is_degraded_though_accuracy_holds():
    model = Model()
    model.learn(Batch.from_objects(*rare(20_000, 0, gap=5)))
    assert not degradation(model.view().stats())
    model.learn(Batch.from_objects(*rare(9500, 1, gap=0)))
    figures = model.view().stats()
    assert figures.recent.shares["accuracy"] > 0.98
    assert "Class “fraud” was found in" in degradation(figures)


@pytest.mark.parametrize(
    "stream",
    [
        lambda seed: rare(500, seed, gap=3),
        lambda seed: overlapping(500, 0.2, seed),
        lambda seed: halves(500, noise=0.6, seed=seed),
        lambda seed: halves(500, noise=0.1, seed=seed),
    ],
    ids=["rare", "overlapping", "noisy", "right at the promise"],
)
def test_a_steady_stream_raises_no_false_alarm(stream):
    model = Model()
    for seed in range(40):
        model.learn(Batch.from_objects(*stream(seed)))
        figures = model.view().stats()
        assert (degradation(figures), broken_promise(figures)) == ("", "")


@pytest.mark.parametrize(
    ("yes_right", "missed", "words"),
    [(752, 60, ""), (720, 0, "80 of the last 800 yeses"), (800, 90, "90 of the last 1,000 true")],
)
def test_the_promise_is_broken_only_beyond_chance(yes_right, missed, words):
    recent = Tally(1000, yes_marks=800, yes_right=yes_right, true_marks=1000, missed=missed)
    figures = stats(Tally(5000), recent)
    verdict = assess(figures, [])
    assert verdict.state == ("promise broken" if words else "stable")
    assert verdict.summary.startswith(words)
    assert assess(dataclasses.replace(figures, promised_alpha=None), []).state == "stable"


@pytest.mark.parametrize("multilabel", [False, True])
def test_a_classs_figures_are_those_of_a_backtest(multilabel):
    objects, labels = overlapping(1000, 0.2, 0)
    labels = [[name] for name in labels] if multilabel else labels
    backtest = Backtest(Settings(multilabel=multilabel))
    backtest.feed(Batch.from_objects(objects, labels))
    report = backtest.finish()
    for one in backtest.model.view().stats().classes:
        assert one.quality.average_precision == pytest.approx(
            report.average_precision[one.name], abs=0.03
        )
        if not multilabel:
            assert one.quality.recall == pytest.approx(report.recall[one.name], abs=0.002)
            assert one.quality.precision == pytest.approx(report.precision[one.name], abs=0.002)
        assert 0.5 < min(one.quality.recall, one.quality.precision) < 1
