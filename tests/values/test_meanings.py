"""What a value means to a feature, however it is spelled, and to a model of the first release."""

import dataclasses
import datetime as dt
import enum
import gzip
import math
import pickle
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hedgerow import HedgerowClassifier, InputError
from hedgerow.core import Rows
from hedgerow.core.inputs.spelling import time_in
from hedgerow.data.batch import Batch
from hedgerow.data.frames import batch_from_frame
from hedgerow.model import Model
from hedgerow.names import category_name
from hedgerow.settings import Settings
from hedgerow.snapshot.migrate import first_release_batch
from hedgerow_service.client.requests import batches
from hedgerow_service.v1 import service_pb2 as pb
from hedgerow_service.wire.objects import read_objects, read_packed, write_batch
from tests.values import released

NOON = 1704110400.0  # of 2024-01-01, in UTC
IN_OSLO = "2024-01-01T13:00:00+01:00"  # A time keeps the offset that it states.
AHEAD = dt.timezone(dt.timedelta(hours=5, minutes=30))


class Tier(str, enum.Enum):  # noqa: UP042  # whose `str` is not its value
    GOLD = "gold"


def over_the_wire(batch):
    request = pb.LearnRequest()
    write_batch(request, batch)
    if request.objects:
        return read_objects(request.objects, labelled=True)
    return read_packed(request.packed, labelled=True)


ROUTES = {
    "objects": lambda batch: batch,
    "maps": over_the_wire,
    "packed": lambda batch: over_the_wire(batch.in_columns()),
    "pending": lambda batch: dataclasses.replace(batch, objects=[Rows(batch).features(0)]),
}


def held(value, kind=None):
    """A feature's kind and what it holds for a value, which every route must agree on."""
    found = set()
    for route in ROUTES.values():
        model = Model(Settings(), {"x": kind} if kind else {})
        for rejection in model.learn(
            route(Batch.from_objects([{"x": value}], "a", "1"))
        ).rejections:
            raise InputError(rejection.cause)
        kinds = [feature.kind for feature in model.view().features]
        found.add((*(kinds or [None]), model.features_of("1")[0].get("x")))
    [only] = found
    return only


@pytest.mark.parametrize(
    ("kind", "meaning", "spellings"),
    [
        ("nominal", "true", [True, np.True_, "true", "TRUE", " True\n"]),
        ("nominal", "Zürich", ["Zürich", "Zu\N{COMBINING DIAERESIS}rich ", "\ufeff Zürich\xa0"]),
        ("nominal", "NA", ["NA", " NA", np.str_("NA")]),
        ("nominal", "gold", [Tier.GOLD]),
        ("nominal", "007", ["007"]),
        ("nominal", "12345678901", [12345678901, 12345678901.0, "1.2345678901e+10"]),
        ("nominal", "9007199254740993", [2**53 + 1, np.uint64(2**53 + 1), Decimal(2**53 + 1)]),
        ("nominal", str(-(10**30) - 1), [-(10**30) - 1, str(-(10**30) - 1)]),
        ("nominal", "2024-01-01", [dt.date(2024, 1, 1), np.datetime64("2024-01-01")]),
        ("nominal", None, ["?", " ", "", None, pd.NA, pd.NaT, math.nan, np.datetime64("NaT")]),
        ("numeric", -1.5, [-1.5, "-1.5", " -15E-1 ", "\N{MINUS SIGN}1.5", Decimal("-1.5")]),
        ("numeric", 1, [1, True, "TRUE", "+1."]),
        ("numeric", 2.0**60, [2**60 + 1]),
        ("numeric", NOON, [dt.datetime(2024, 1, 1, 12), "2024-01-01T12:00Z"]),
        ("numeric", None, ["NA", "n/a", "#N/A", "NaN", "null", "None", "?", np.timedelta64("NaT")]),
        ("time", NOON, [NOON, int(NOON), "1704110400"]),
        ("time", None, ["NaT", "null", pd.NaT]),
    ],
)
def test_spellings_of_one_value_mean_the_same(kind, meaning, spellings):
    assert {held(value, kind) for value in spellings} == {(kind, meaning)}


@pytest.mark.parametrize(
    ("value", "kind", "meaning"),
    [
        (2**60 + 1, "numeric", 2.0**60),
        ("12", "numeric", 12),
        ("012", "nominal", "012"),
        (True, "nominal", "true"),
        ("?", None, None),
        ("2024-02-30", "nominal", "2024-02-30"),
        ("2024-01-01x", "nominal", "2024-01-01x"),
        (dt.time(9, 30), "nominal", "09:30:00"),
        (dt.timedelta(minutes=-1, microseconds=1), "numeric", -59.999999),
        (pd.Timedelta(days=1), "numeric", 86400),
        (np.timedelta64(1500, "ms"), "numeric", 1.5),
        (dt.date(2024, 1, 1), "time", NOON - 43200),
        (dt.datetime(2024, 1, 1, 17, 30, tzinfo=AHEAD), "time", "2024-01-01T17:30:00+05:30"),
        (pd.Timestamp("2024-01-01 13:00:00.000000999", tz="Europe/Oslo"), "time", IN_OSLO),
        (np.datetime64("2024-01-01T12:00", "ns"), "time", NOON),
        ("2024-01-01 12:00:00 UTC", "time", NOON),
        ("2024-01-01t07:00:00,25-0500", "time", "2024-01-01T07:00:00.250000-05:00"),
        ("2024-01-01 13:00+01", "time", IN_OSLO),
        (dt.datetime.max, "time", 253402300799.999),
    ],
    ids=str,
)
def test_a_first_value_gives_a_feature_its_kind(value, kind, meaning):
    assert held(value) == (kind, meaning)


@pytest.mark.parametrize(
    ("kind", "value", "cause"),
    [
        ("numeric", "1,5", "is text"),
        ("numeric", "1_000", "is text"),
        ("numeric", "-inf", "infinite"),
        ("time", "01/02/2024", "ISO 8601"),
        ("time", "2024-01-01T25:00", "ISO 8601"),
        ("time", "2024-01-01T12", "ISO 8601"),
        ("time", True, "ISO 8601"),
        ("time", NOON * 1e6, "Unix time"),
    ],
)
def test_a_value_that_does_not_suit_its_feature_is_named(kind, value, cause):
    with pytest.raises(InputError, match=cause):
        held(value, kind)


@settings(max_examples=300)
@given(
    st.datetimes(dt.datetime(1, 1, 3), dt.datetime(9999, 12, 29)),
    st.integers(-86399, 86399),
    st.sampled_from("T "),
)
def test_iso_text_is_the_instant_that_python_makes_of_it(time, offset, separator):
    time = time.replace(tzinfo=dt.timezone(dt.timedelta(seconds=offset)))
    ticks = (time - dt.datetime(1970, 1, 1, tzinfo=dt.UTC)) // dt.timedelta(microseconds=1)
    assert time_in(time.isoformat(separator)) == float(ticks) / 1e6


@settings(max_examples=300)
@given(st.text("01.e+-?tT \0\ufeff\xa0u\N{COMBINING DIAERESIS}", max_size=7))
def test_the_core_spells_a_category_as_python_does_and_once_for_all(text):
    name = category_name(text)
    model = Model(Settings(), {"x": "nominal"})
    model.learn(Batch.from_objects([{"x": text}, {"x": name}], "aa"))
    assert model.view().features[0].categories == ((name,) if name else ())


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([2**53, 2**53 + 1]),
        pd.Series([2**53, 2**53 + 1, None], dtype="Int64"),
        pd.Series([2**53, 2**53 + 1], dtype="uint64[pyarrow]"),
        pd.Series([2**53, 2**53 + 1], dtype="category"),
        pl.Series([2**53, 2**53 + 1, None]),
        pl.Series([Decimal(2**53), Decimal(2**53 + 1)]),
        np.array([2**53, 2**53 + 1]),
    ],
    ids=lambda column: str(column.dtype),
)
def test_long_integers_stay_apart_as_categories_classes_and_ids(column):
    model, digits = Model(Settings(), {"0": "nominal"}), ("9007199254740992", "9007199254740993")
    table = column[:, None] if isinstance(column, np.ndarray) else column.to_frame("0")
    model.learn(batch_from_frame(table, column, column))
    assert model.view().classes == model.view().features[0].categories == digits
    assert model.forget(digits) == [True, True]


def test_classes_come_back_as_they_were_sent():
    model, labels = HedgerowClassifier(), ["TRUE", "a ", "e\N{COMBINING ACUTE ACCENT}", "NaN", "?"]
    model.learn_many([{"x": n % 5} for n in range(200)], labels * 40)
    assert [model.classify_one({"x": n}).best for n in range(5)] == labels


@pytest.fixture(scope="module", params=["snapshot", "log"])
def old_model(request):
    """The first release's model, or one made again from its log; saved once more either way."""
    if request.param == "snapshot":
        model = Model.from_bytes(pickle.loads(gzip.decompress(released.STORED.read_bytes()))[0])
    else:
        objects, labels = zip(*released.lessons(), strict=True)
        rounded = [{k: float(v) if type(v) is int else v for k, v in x.items()} for x in objects]
        chosen = Settings(preset="exact")
        model = Model(chosen, dict.fromkeys(released.NOMINAL, "nominal"))
        model.learn(first_release_batch(model, Batch.from_objects(rounded, labels)))
    return Model.from_bytes(model.view().to_bytes())


TIMES = dt.datetime(2024, 1, 1), dt.datetime(2024, 2, 1)
OTHER_SPELLINGS = [
    ("city", ("Oslo", "Zürich")),
    ("vip", (True, "false")),
    ("day", (dt.date(2024, 3, 1), dt.date(2024, 3, 2))),
    ("cohort", TIMES),
    ("paid", TIMES),
]


@pytest.mark.parametrize(("name", "pair"), [*released.VALUES.items(), *OTHER_SPELLINGS], ids=str)
def test_a_model_of_the_first_release_matches_the_categories_that_it_holds(old_model, name, pair):
    view = old_model.view()
    for route in "objects", "maps", "packed":
        batch = ROUTES[route](Batch.from_objects([{name: value} for value in pair], "ab"))
        answers = view.classify(batch)
        assert [answers.answer(row).best for row in (0, 1)] == ["a", "b"]
        assert not len(answers.flagged)
    assert {feature.kind for feature in view.features} == {"nominal", "numeric"}


def test_an_old_category_that_has_lost_its_code_is_not_found_by_its_tidy_form():
    model = Model(Settings(window=10, advisers="none"))
    model.learn(first_release_batch(model, Batch.from_objects([{"x": "old "}], "a")))
    assert not model.view().classify_one({"x": "old"}).flags
    model.learn(Batch.from_objects([{"x": f"new{n}"} for n in range(1030)], "a" * 1030))
    assert [flag.kind for flag in model.view().classify_one({"x": "old"}).flags] == [
        "unseen_category"
    ]


def test_the_cost_of_sparse_objects_follows_their_cells():
    objects = [{f"name{n % 4000}": 1.0} for n in range(12_500)]
    objects[7] = {"bad": b"bytes"}
    view, size, rejected, first = Model().view(), 0, [], 0
    tracemalloc.start()
    try:
        for part in batches(objects):
            write_batch(request := pb.ClassifyRequest(), part)
            sent = (
                read_objects(request.objects, labelled=False)
                if request.objects
                else read_packed(request.packed, labelled=False)
            )
            rejected += [one.moved(first) for one in view.classify(sent).rejections]
            size, first = size + request.ByteSize(), first + part.rows
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert rejected == list(Batch.from_objects(objects[:8]).in_columns().unreadable)
    assert [(one.row, one.field, "bytes" in one.cause) for one in rejected] == [(7, "bad", True)]
    assert size < 40 * len(objects)
    assert peak < 1000 * len(objects)  # as columns, 48,000 bytes each
    assert Batch.from_objects([{"x": 1, "y": 2}] * 20_000).compact().columns


def test_integers_that_contradict_their_features_are_refused():
    request = pb.LearnRequest()
    write_batch(request, Batch.from_objects([{"x": 2**60}], "a"))
    for digits in "12", "1e18", "9" * 5000:
        request.objects[0].integers["x"] = digits
        with pytest.raises(InputError, match="integers"):
            read_objects(request.objects, labelled=True)
