"""A feature's kind follows the evidence, an update can change it, and hours are local."""

import datetime as dt
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hedgerow import InputError
from hedgerow.data.batch import Batch
from hedgerow.explain.toward import toward
from hedgerow.model import Model
from hedgerow.reports import Update
from hedgerow.settings import Settings
from tests.engine.support import audit, numbered, taught, tickets

START = dt.datetime(2025, 1, 1)
RNG = random.Random(0)
AMOUNTS = [round(RNG.uniform(0, 1000), 2) for _ in range(600)]
MOMENTS = [START + dt.timedelta(days=n // 3, seconds=RNG.randrange(86400)) for n in range(900)]
OFFICE = ["open" if 9 <= moment.hour < 17 else "closed" for moment in MOMENTS]
COLUMNS = {
    "a leading N/A": ("numeric", ["N/A", "n/a", *AMOUNTS]),
    "a leading word": ("numeric", ["unknown", *AMOUNTS]),
    "amounts as text": ("numeric", [f"{amount:.2f}" for amount in AMOUNTS]),
    "a rare word among amounts as text": ("numeric", [*map(str, AMOUNTS), "lots"]),
    "a leading N/A before times": ("time", ["N/A", *(one.isoformat() for one in MOMENTS)]),
    "a first message that is a date": (
        "text",
        ["2025-03-01", *(x["message"] for x in tickets(0, 300)[0])],
    ),
    "references in two styles": (
        "nominal",
        [f"EU{n}0" if n % 3 == 2 else 1000 + n for n in range(300)],
    ),
    "a second style that comes late": (
        "nominal",
        [*range(1000, 1300), *(f"EU{n}0" for n in range(200))],
    ),
    "postcodes": ("nominal", [f"{10115 + n}" if n % 50 != 49 else "01067" for n in range(300)]),
    "a scale": ("nominal", ["more" if n % 40 == 39 else str(n % 4) for n in range(300)]),
}


def kinds(model):
    return {feature.name: feature.kind for feature in model.view().features}


def accuracy(model, objects, labels):
    answers = model.view().classify(Batch.from_objects(objects))
    return sum(answers.classes[b] == y for b, y in zip(answers.best, labels, strict=True)) / len(
        labels
    )


@pytest.mark.parametrize("name", COLUMNS)
def test_the_evidence_decides_a_kind_and_no_row_is_lost(name):
    kind, values = COLUMNS[name]
    model = taught([{"x": x} for x in values], [n % 2 for n in range(len(values))])
    assert kinds(model) == {"x": kind}
    assert model.view().stats().window_rows == model.view().totals.learned == len(values)
    audit(model)


@settings(max_examples=15)
@given(st.sampled_from(list(COLUMNS)), st.lists(st.integers(0, 500), max_size=3))
def test_a_kind_changes_at_the_same_row_however_rows_are_batched_or_stored(name, cuts):
    values = COLUMNS[name][1]
    labels, ids = [n % 3 for n in range(len(values))], numbered(len(values))
    batch, model = Batch.from_objects([{"x": x, "n": 1} for x in values], labels, ids), Model()
    for start, stop in zip([0, *sorted(cuts)], [*sorted(cuts), batch.rows], strict=True):
        model.learn(batch.take(start, stop))
        model = Model.from_bytes(model.view().to_bytes())
    assert model.view().digest == taught(batch.objects, labels, ids).view().digest


@pytest.mark.parametrize("kind", ["numeric", "time"])
def test_a_word_that_spells_infinity_is_missing_once_its_feature_holds_numbers(kind):
    objects = [{"x": x} for x in ["low", "inf", "1e999", "-Infinity", "1700000000"] * 4]
    model = Model(declared={"x": "nominal"})
    model.learn(Batch.from_objects(objects, "ab" * 10))
    model.update(Update(kinds={"x": kind}))
    assert (kinds(model), model.view().stats().window_rows) == ({"x": kind}, 20)


def test_a_word_among_numbers_that_were_sent_as_numbers_is_still_refused():
    learned = Model().learn(Batch.from_objects([{"x": 1.5}, {"x": "lots"}], "ab"))
    assert [(fault.row, fault.field) for fault in learned.rejections] == [(1, "x")]


def test_a_value_that_counts_as_missing_is_named_when_learned_and_when_classified():
    model = taught([{"x": str(x)} for x in AMOUNTS], [x > 700 for x in AMOUNTS])
    assert (
        "'lots' counts as missing"
        in model.learn(Batch.from_objects([{"x": "lots"}], [True])).notices[0]
    )
    [flag] = model.view().classify_one({"x": "lots"}).flags
    assert (flag.kind, flag.message) == ("missing_feature", "x is 'lots', which counts as missing")


@pytest.mark.parametrize(
    ("values", "notice"),
    [
        (RNG.choices(RNG.sample(range(10**5, 10**6), 500), k=400), "ids or codes"),
        ([int(one.timestamp()) for one in MOMENTS], "Unix seconds"),
        ([int(one.timestamp()) * 1000 for one in MOMENTS], "Unix milliseconds"),
        ([RNG.randrange(20, 90) * 1000 for _ in range(400)], None),
        ([RNG.randrange(10**5, 10**6) for _ in range(400)], None),
    ],
)
def test_whole_numbers_that_may_be_ids_or_times_get_one_notice(values, notice):
    batch = Batch.from_objects([{"x": x} for x in values], [n % 2 for n in range(len(values))])
    assert [notice in one for one in Model().learn(batch).notices] == [True] * bool(notice)


def test_an_update_changes_a_kind_from_the_window_and_keeps_the_figures():
    merchants = RNG.choices(RNG.sample(range(10**5, 10**6), 200), k=3000)
    objects, labels = [{"m": m} for m in merchants], [m % 5 == 0 for m in merchants]
    model = taught(objects, labels, numbered(3000), window=2500)
    before = model.view()
    model.update(Update(kinds={"m": "nominal"}))
    after = Model.from_bytes(model.view().to_bytes())
    assert (kinds(after), after.declared) == ({"m": "nominal"},) * 2
    assert (after.view().totals, after.view().last_event) == (before.totals, before.last_event)
    assert accuracy(after, objects, [str(y).lower() for y in labels]) > 0.99
    assert after.forget(["id2999", "id0"]) == [True, False]
    audit(after)


@pytest.mark.parametrize("scale", [1, 1000])
def test_unix_times_become_times_by_an_update(scale):
    objects = [{"at": int(one.replace(tzinfo=dt.UTC).timestamp()) * scale} for one in MOMENTS]
    model = taught(objects[:700], OFFICE[:700])
    model.update(Update(kinds={"at": "time"}))
    assert accuracy(model, objects[700:], OFFICE[700:]) > 0.98


@pytest.mark.parametrize(
    ("update", "cause"),
    [
        (Update(kinds={"message": "numeric"}), "cannot be numeric"),
        (Update(kinds={"message": "words"}), "must be one of"),
        (Update(kinds={"mesage": "text"}), "did you mean 'message'"),
        (Update(kinds={"message": "text"}, drop_features=("message",)), "cannot both"),
        (Update({"timezone": "Paris"}), "such as Europe/Paris"),
    ],
)
def test_a_kind_that_cannot_be_is_refused_whole(update, cause):
    model = taught(*tickets(0, 100))
    digest = model.view().digest
    with pytest.raises(InputError, match=cause):
        model.update(update)
    assert model.view().digest == digest


def with_offsets():
    zones = [dt.timezone(dt.timedelta(hours=hours)) for hours in (-8, -5, 1, 5.5, 9)]
    return [{"at": one.replace(tzinfo=zones[n % 5]).isoformat()} for n, one in enumerate(MOMENTS)]


def test_the_hour_is_the_one_that_a_time_states_and_outlasts_a_correction():
    objects = with_offsets()
    model = taught(objects[:700], OFFICE[:700], numbered(700))
    assert accuracy(model, objects[700:], OFFICE[700:]) > 0.98
    assert model.features_of(["id3"]) == [objects[3]]
    assert (
        accuracy(taught(objects[:700], OFFICE[:700], hours="utc"), objects[700:], OFFICE[700:])
        < 0.8
    )


def hours_in(model):
    frozen = model.view().frozen
    values = frozen.rows_at(frozen.live_rows()[0].tolist())[0]
    return values[:, frozen.feature_names.index("hour of at")].tolist(), values[:, 0].tolist()


@pytest.mark.parametrize(
    ("times", "hours", "instants"),
    [
        (["2025-01-15T09:00Z", "2025-07-15T09:00Z"], [10, 11], [1736931600, 1752570000]),
        ([1736931600, 1752570000000], [10, 11], [1736931600, 1752570000]),
        (["2025-01-15T10:00", "2025-07-15T11:00"], [10, 11], [1736931600, 1752570000]),
        (["2025-01-15T04:00-05:00"], [4], [1736931600]),
    ],
)
def test_a_timezone_serves_instants_and_times_without_an_offset(times, hours, instants):
    batch = Batch.from_objects([{"at": at} for at in times], "ab"[: len(times)])
    from_the_start, updated = (
        Model(Settings(timezone=zone), {"at": "time"}) for zone in ("europe/paris", "UTC")
    )
    from_the_start.learn(batch)
    updated.learn(batch)
    updated.update(Update({"timezone": "Europe/Paris"}))
    reopened = Model.from_bytes(from_the_start.view().to_bytes())
    assert hours_in(reopened) == hours_in(updated) == (hours, instants)


@pytest.mark.parametrize(
    ("timezone", "asked", "earning"),
    [
        ("UTC", "2025-06-02T07:10:00+05:30", "T09:00:00+05:30"),
        ("Europe/Paris", "2025-06-02T07:10", "T07:00:00Z"),
    ],
)
def test_a_change_toward_a_class_goes_by_the_same_clock_as_the_rules(timezone, asked, earning):
    model = taught([{"at": one.isoformat()} for one in MOMENTS], OFFICE, timezone=timezone)
    [edit] = toward(model.view(), {"at": asked}, "open").edits
    assert edit.to == f"2025-06-02{earning}"
