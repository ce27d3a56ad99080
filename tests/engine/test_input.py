"""Bad rows, bad settings and the limits: each is refused by name, and nothing is half done."""

import math
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hedgerow import InputError, LimitError, limits
from hedgerow.data.batch import Batch, Column, Labels
from hedgerow.model import Model
from hedgerow.results import Outcome
from hedgerow.settings import Settings
from tests.engine.support import audit, fed, messy, table, taught

LONG = "n" * (limits.NAME_LENGTH_MAX + 1)
BAD_ROWS = [
    ({"size": "large"}, "new", "", "size", "is text"),
    ({"size": math.inf}, "new", "", "size", "infinite"),
    ({"size": -(10**400)}, "new", "", "size", "infinite"),
    ({"shade": -math.inf}, "new", "", "shade", "infinite"),
    ({"unheard": math.inf}, "new", "", "unheard", "infinite"),
    ({"size": [[1]]}, "new", "", "size", "a list may hold only"),
    ({"size": 1j}, "new", "", "size", "a complex is not"),
    ({LONG: 1}, "new", "", LONG, "name_length_max"),
    ({"": 1}, "new", "", "", "empty"),
    ({"\ud800": 1}, "new", "", "\ud800", "Unicode"),
    ({}, None, "", "label", "no label"),
    ({}, "", "", "label", "no label"),
    ({}, math.nan, "", "label", "no label"),
    ({}, ["c0", "new"], "", "label", "multilabel"),
    ({}, LONG, "", "label", "name_length_max"),
    ({}, "new", LONG, "id", "name_length_max"),
    ({}, "new", "\udc00", "id", "Unicode"),
]


@pytest.mark.parametrize(("x", "y", "id", "field", "cause"), BAD_ROWS, ids=range(len(BAD_ROWS)))
@pytest.mark.parametrize("place", [5, 60])
def test_a_bad_row_is_rejected_by_index_and_field_and_leaves_no_trace(
    x, y, id, field, cause, place
):
    objects, labels = messy(0, rows=60)
    clean, model, ids = taught(objects, labels), Model(), [""] * 60
    for cells, cell in (objects, {"novel": 1, "shade": "novel"} | x), (labels, y), (ids, id):
        cells.insert(place, cell)
    learned = model.learn(Batch.from_objects(objects, labels, ids))
    [rejection] = learned.rejections
    assert (rejection.row, rejection.field) == (place, field)
    assert cause in rejection.cause
    assert (learned.learned, learned.outcomes[place]) == (60, Outcome.REJECTED)
    assert model.view().digest == clean.view().digest


cells = st.sampled_from(
    [None, math.nan, math.inf, 0, -0.0, 1, 2.5, True, "", "1", "1.0", "u", b"u"]
)
any_rows = st.tuples(
    st.dictionaries(st.sampled_from(["a", "b", "c", ""]), cells),
    st.sampled_from([None, "x", "y", 1, 1.0, ["x", "z"], []]),
    st.sampled_from(["", "", "p", "q"]),
)


@given(st.lists(any_rows, max_size=14), st.booleans())
def test_any_rows_fare_in_a_batch_as_they_do_alone(rows, multilabel):
    together, alone = Model(Settings(multilabel=multilabel)), Model(Settings(multilabel=multilabel))
    learned = together.learn(Batch.from_objects(*([row[i] for row in rows] for i in range(3))))
    each = [alone.learn(Batch.from_objects([x], [y], [id])) for x, y, id in rows]
    assert learned.outcomes == b"".join(one.outcomes for one in each)
    assert Model.from_bytes(together.view().to_bytes()).view().digest == alone.view().digest


def test_a_rejected_row_does_not_replace_the_one_with_its_id():
    model = taught([{"x": 1}], ["a"], ["T-1"])
    assert model.learn(Batch.from_objects([{"x": "one"}], ["b"], ["T-1"])).replaced == 0
    assert model.features_of(["T-1", "T-2"]) == [{"x": 1.0}, None]


def test_a_bad_query_is_rejected_alone():
    view = taught(*messy(0)).view()
    answers = view.classify(
        Batch.from_objects([{"size": "big"}, {"size": 0.2}, {"late": math.inf}])
    )
    assert [(one.row, one.field) for one in answers.rejections] == [(0, "size"), (2, "late")]
    assert [bool(answers.answer(row).marks) for row in range(3)] == [False, True, False]


def test_every_spelling_of_a_number_is_one_class_and_one_category():
    ones = [1, 1.0, "1", "1.0", np.int8(1), np.float32(1), Decimal("1.00")]
    model = Model(Settings(), {"kind": "nominal"})
    model.learn(Batch.from_objects([{"kind": one} for one in ones], ones))
    assert model.view().classes == model.view().features[0].categories == ("1",)


@pytest.mark.parametrize(
    "parts",
    [
        {"columns": {"x": Column(np.zeros(3))}},
        {"columns": {"x": Column(None, np.array([0, 1], np.int32), ["only"])}},
        {"columns": {"x": Column(None, np.array([0, -2], np.int32), ["only"])}},
        {"labels": Labels(["a"], np.array([0, 1], np.int32), np.array([0, 1, 2]))},
        {"labels": Labels(["a"], np.array([0, 0], np.int32), np.array([0, 3, 2]))},
        {"labels": Labels(["a"], np.array([0, 0], np.int32), np.array([0, 2]))},
        {"ids": ["one"]},
        {"served": [b""]},
        {"rows": -1},
    ],
)
def test_a_batch_whose_parts_disagree_cannot_be_made(parts):
    with pytest.raises(InputError):
        Batch(**{"rows": 2, "columns": {}} | parts)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"windw": "5"}, "Did you mean window"),
        ({"criterion": "entrpy"}, "Did you mean entropy"),
        ({"window": "many"}, "such as 50000"),
        ({"window": limits.WINDOW_ROWS_MAX + 1}, "window must be"),
        ({"max_depth": limits.DEPTH_MAX + 1}, "max_depth must be"),
        ({"trees_per_class": 0}, "trees_per_class must be"),
        ({"alpha": "nan"}, "between 0 and 1"),
        ({"class_weights": "fraud:0"}, "above 0"),
        ({"multilabel": "true", "strategy": "adt"}, "one class"),
    ],
)
def test_a_bad_setting_is_named(values, message):
    with pytest.raises(InputError, match=message):
        Settings.parse(values)


def test_settings_read_back_from_their_text():
    settings = Settings(multilabel=True, alpha=0.1, class_weights={"A:b": 2.5, 1: 3})
    assert Settings.parse(settings.as_text()) == settings


def test_a_batch_past_a_limit_is_refused_before_it_is_built():
    with pytest.raises(LimitError, match="features_max"):
        Model().learn(Batch.from_objects([dict.fromkeys(range(limits.FEATURES_MAX + 1), 1)], "a"))
    with pytest.raises(LimitError, match="batch_cells_max"):
        Batch(limits.BATCH_CELLS_MAX + 1, {})


def test_the_row_that_would_pass_the_limit_on_features_is_rejected():
    model = taught([dict.fromkeys(range(limits.FEATURES_MAX - 1), 1.0)], ["a"])
    objects = [{"p": 1, "q": 1}, {"q": 1}, {"p": 1}, {"q": 2}]
    rejections = model.learn(Batch.from_objects(objects, "abab")).rejections
    assert [one.row for one in rejections if "features_max" in one.cause] == [0, 2]
    assert len(Model.from_bytes(model.view().to_bytes()).view().features) == limits.FEATURES_MAX


def test_the_row_that_would_pass_the_limit_on_classes_is_rejected():
    codes, model = np.append(np.arange(limits.CLASSES_MAX + 1), 0), Model()
    [rejection] = model.learn(table(codes[:, None], codes)).rejections
    assert (rejection.row, rejection.field) == (limits.CLASSES_MAX, "label")
    assert "classes_max" in rejection.cause
    assert len(model.view().classes) == limits.CLASSES_MAX


@pytest.mark.parametrize(
    "texts",
    [
        # The named ones recur, since rules leave a column of unique ids alone.
        [f"v{code}" for code in [*range(limits.CATEGORIES_MAX)] * 3 + [*range(2000, 2030)]],
        ["short"] * 30 + [f"{code:0{limits.TEXT_LENGTH_MAX + 1}}" for code in range(30)],
        ["short"] * 30 + ["\ud800"] * 30,
    ],
    ids=["too many", "too long", "not Unicode"],
)
def test_categories_past_a_limit_are_learned_as_one_with_a_notice(texts):
    model = Model(Settings(advisers="none"))
    labels = ["named"] * (len(texts) - 30) + ["unnamed"] * 30
    learned = model.learn(Batch.from_objects([{"text": text} for text in texts], labels))
    assert not learned.rejections
    assert "categories_max" in learned.notices[0]
    assert not model.learn(Batch.from_objects([{"text": texts[-1]}], ["unnamed"])).notices
    view = Model.from_bytes(model.view().to_bytes()).view()
    assert view.features[0].categories == tuple(dict.fromkeys(texts[:-30]))
    assert view.classify_one({"text": texts[-1]}, explain=True).best == "unnamed"
    assert view.classify_one({"text": texts[0]}, strategy="adt").best == "named"
    audit(model)


def test_only_the_latest_events_are_kept():
    rng = np.random.default_rng(0)
    view = fed(table(rng.random((4000, 2)), rng.integers(3, size=4000)), preset="exact").view()
    numbers = [event.number for event in view.events()]
    assert numbers == list(range(view.last_event + 1))[1:][-limits.EVENTS_KEPT :]
    assert numbers[0] > 1
