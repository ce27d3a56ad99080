"""The river estimators, frames, and the examples in docs/python.md."""

import datetime
import doctest
import math
import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import checks, compose, datasets, evaluate, metrics, preprocessing

from hedgerow import HedgerowClassifier, HedgerowMultiLabelClassifier, InputError
from hedgerow.settings import Settings
from tests.engine.support import messy, taught

both_libraries = pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
# Some of river's checks drop columns on purpose.
dropped_columns = pytest.mark.filterwarnings("ignore:no value for")


def as_frame(library, objects):
    names = sorted({name for x in objects for name in x})
    return library.DataFrame({name: [x.get(name) for x in objects] for name in names})


@dropped_columns
def test_rivers_checks_pass():
    checks.check_estimator(HedgerowClassifier())


@dropped_columns
def test_rivers_checks_pass_for_several_labels(monkeypatch):
    monkeypatch.setattr(datasets, "Music", datasets.Yeast)  # which river need not download
    checks.check_estimator(HedgerowMultiLabelClassifier())


def test_every_setting_is_a_keyword_argument():
    defaults = vars(Settings()) | {"class_weights": None}
    defaults |= dict.fromkeys(["nominal", "text", "time", "vector"])
    assert HedgerowClassifier()._get_params() | {"multilabel": False} == defaults


def test_rivers_evaluation_of_a_pipeline_agrees_with_the_models_own_count():
    # A scaler would move between the answer and the learning, and the model would see two objects.
    pipeline = compose.Discard("https") | HedgerowClassifier()
    scores = metrics.Accuracy() + metrics.ROCAUC()
    accuracy, auc = evaluate.progressive_val_score(datasets.Phishing(), pipeline, scores).get()
    own, rows = pipeline[-1].stats().totals.shares["accuracy"], datasets.Phishing().n_samples
    assert accuracy * (rows - 1) == pytest.approx(own * rows)  # river skips the first, empty answer
    assert min(accuracy, auc) > 0.8


def test_rivers_evaluation_takes_several_labels():
    score = metrics.multioutput.MicroAverage(metrics.F1())
    model = HedgerowMultiLabelClassifier()
    assert evaluate.progressive_val_score(datasets.Yeast().take(400), model, score).get() > 0.45


@both_libraries
def test_frames_pass_through_a_pipeline(library):
    frame = library.DataFrame({"x": np.arange(200.0) % 10})
    labels, pipeline = frame["x"] > 4, preprocessing.StandardScaler() | HedgerowClassifier()
    pipeline.learn_many(frame, labels)
    assert isinstance(pipeline.predict_many(frame), library.Series)
    assert list(pipeline.predict_many(frame)) == list(labels)
    assert pipeline.predict_proba_many(frame).to_numpy().sum(axis=1) == pytest.approx(1)


@both_libraries
def test_a_frame_is_learned_and_answered_as_its_rows_are(library):
    objects, labels = messy(0)
    model, frame = HedgerowClassifier(), as_frame(library, objects)
    model.learn_many(frame, library.Series(labels))
    assert model.digest == taught(objects, labels).view().digest
    assert model.classify_many(frame[:30]) == list(map(model.classify_one, objects[:30]))
    assert model.predict_many(objects) == list(map(model.predict_one, objects))
    assert model.predict_proba_many(objects[:1]) == [
        pytest.approx(model.predict_proba_one(objects[0]))
    ]


NOON = datetime.datetime(2024, 1, 1, 12)
TYPED_COLUMNS = [
    (pd.Series([1, None], dtype="Int64"), 1.0),
    (pd.Series([True, None], dtype="boolean"), "true"),
    (pd.Series(["u", None], dtype="category"), "u"),
    (pd.Series([3, None], dtype="category"), "3"),
    (pd.Series(["u", None], dtype="string"), "u"),
    (pd.Series([1.5, None], dtype="float64[pyarrow]"), 1.5),
    (pd.Series([Decimal("1.5"), None]), 1.5),
    (pd.Series([NOON, None]), NOON),
    (pd.Series([NOON, None]).dt.tz_localize("Etc/GMT-2"), "2024-01-01T12:00+02:00"),
    (pd.Series([NOON, None], dtype="timestamp[ms][pyarrow]"), NOON),
    (pd.Series([NOON, None], dtype="datetime64[s]"), NOON),
    (pd.Series([NOON.date(), None]), NOON.date()),
    (pd.Series([NOON.date(), None], dtype="date32[pyarrow]"), NOON.date()),
    (pd.Series([datetime.timedelta(microseconds=5), None], dtype="duration[us][pyarrow]"), 5e-6),
    (pd.Series([datetime.timedelta(minutes=1), None]), 60.0),
    (pl.Series([1, None], dtype=pl.UInt8), 1.0),
    (pl.Series([True, None]), "true"),
    (pl.Series(["u", None], dtype=pl.Categorical), "u"),
    (pl.Series(["u", None], dtype=pl.Enum(["t", "u"])), "u"),
    (pl.Series([Decimal("1.5"), None]), 1.5),
    (pl.Series([NOON, None]), NOON),
    (pl.Series([NOON, None]).dt.replace_time_zone("Etc/GMT-2"), "2024-01-01T12:00+02:00"),
    (pl.Series([NOON.date(), None]), "2024-01-01"),
    (pl.Series([datetime.timedelta(minutes=1), None]), 60.0),
]


@pytest.mark.parametrize(
    ("column", "value"), TYPED_COLUMNS, ids=lambda its: str(getattr(its, "dtype", its))
)
def test_each_type_of_column_is_read_with_its_nulls(column, value):
    model = HedgerowClassifier()
    model.learn_many(column.to_frame("x"), ["a", "b"])
    assert model.digest == taught([{"x": value}, {}], "ab").view().digest


def test_an_array_is_learned_and_answered_as_its_rows_are():
    array, labels = np.arange(400.0).reshape(200, 2) % 7, np.arange(200) * 2 % 7 > 3
    array[::9, 1] = np.nan
    models = [HedgerowClassifier(nominal=[1]) for _ in range(5)]
    masked = np.ma.masked_array(np.nan_to_num(array), np.isnan(array))
    tables = array, masked, np.rec.fromarrays(array.T, names="0,1"), pd.DataFrame(array)
    for model, table in zip(models[1:], tables, strict=True):
        model.learn_many(table, labels)
    for row, label in zip(array, labels, strict=True):
        models[0].learn_one(row, label)
    assert len({model.digest for model in models}) == 1
    np.testing.assert_array_equal(model.predict_many(array), labels, strict=True)
    assert model.classify_many(array[:3]) == list(map(model.classify_one, array[:3]))


@both_libraries
def test_several_labels_may_come_as_a_frame_with_a_column_for_each_class(library):
    objects, flags = (
        [{"x": 1}, {"x": 2}, {"x": 3}],
        {"a": [1, 1, 0], "b": [0, 1, None], "c": [0, 0, 0]},
    )
    model = HedgerowMultiLabelClassifier(preset="exact")
    model.learn_many(objects, library.DataFrame(flags))
    assert (
        model.digest
        == taught(objects, [["a"], ["a", "b"], []], multilabel=True, preset="exact").view().digest
    )
    assert model.predict_proba_one({"x": 1})["c"] == {False: 1, True: 0}


@pytest.mark.parametrize("labels", [(0, 1), (False, True), (0.5, Decimal("2.0")), (b"no", b"yes")])
@pytest.mark.parametrize("strategy", ["b", "adt"])
def test_predictions_are_the_callers_own_labels_even_after_pickling(labels, strategy):
    model = HedgerowClassifier(strategy=strategy)
    assert (model.predict_one({"x": 0}), model.predict_proba_one({"x": 0})) == (None, {})
    for x in [0, 1] * 20:
        model.learn_one({"x": x}, labels[x])
    model = pickle.loads(pickle.dumps(model))
    assert [repr(model.predict_one({"x": x})) for x in (0, 1)] == list(map(repr, labels))
    assert model.classify_one({"x": 1})[labels[1]].mark == "yes"


def test_a_saved_model_opens_with_its_settings_and_answers_alike():
    objects, labels = messy(0)
    model = HedgerowClassifier(nominal=["count"], trees_per_class=2, class_weights={"c1": 3.0})
    model.learn_many(objects, labels, range(len(labels)))
    opened = HedgerowClassifier.from_bytes(model.to_bytes())
    assert (opened._get_params(), opened.digest) == (model._get_params(), model.digest)
    assert opened.classify_many(objects[:50]) == model.classify_many(objects[:50])
    assert (opened.forget(5), opened.forget(["5", 6.0, 7, 7, math.nan])) == (1, 2)
    with pytest.raises(InputError, match="HedgerowClassifier can"):
        HedgerowMultiLabelClassifier.from_bytes(model.to_bytes())


def by_tens(model, labels):
    objects = [{"x": n * 7 % 30, "leak": n * 7 % 30 // 10} for n in range(300)]
    model.learn_many(objects, [labels[x["leak"]] for x in objects])
    return model


def test_after_an_update_predictions_are_the_callers_new_labels():
    model = by_tens(HedgerowClassifier(), [0, 1, 2])
    model.update({"window": 200}, rename={0: 10, 1: 2}, ban="leak")
    model.learn_many([{"x": 3}, {"x": 99}], [0, 7])  # by its former name, and a new one
    for each in model, pickle.loads(pickle.dumps(model)):
        assert [each.predict_one({"x": x, "leak": 0}) for x in (5, 15, 25)] == [10, 2, 2]
        assert set(each.predict_proba_one({"x": 5})) == {10, 2, 7}
        assert each.clone().window == 200


def test_a_class_that_was_renamed_or_dropped_leaves_multilabel_predictions():
    labels = [{name: name == its for name in "abc"} for its in "abc"]
    model = by_tens(HedgerowMultiLabelClassifier(), labels)
    model.update(rename={"a": "z"}, drop="c")
    model.learn_one({"x": 1, "leak": 0}, {"a": True, "b": False})
    assert model.predict_one({"x": 1, "leak": 0}) == {"z": True, "b": False}


def test_a_trial_changes_nothing_and_toward_earns_a_yes():
    model = by_tens(HedgerowClassifier(), [0, 1, 2])
    digest, tried = model.digest, model.trial(ban=["x", "leak"])
    assert (model.digest, tried.rows) == (digest, 300)
    assert tried.accuracy.proposed + tried.accuracy.margin < tried.accuracy.present
    x = {"x": 1, "leak": 0}
    edits = model.classify_one(x, toward=2).toward.edits
    assert "2" in model.classify_one(x | {edit.feature: edit.to for edit in edits}).yes


def test_declared_text_and_times_survive_saving():
    model = HedgerowClassifier(text=["note"], time=["at"])
    model.learn_one({"note": "hi", "at": 1e9}, "a")
    opened = HedgerowClassifier.from_bytes(model.to_bytes())
    assert (opened.text, opened.time, opened.digest) == (["note"], ["at"], model.digest)
    with pytest.raises(InputError, match="the feature is a time"):
        opened.learn_one({"at": "yesterday"}, "a")


def test_rejected_rows_raise_a_warning():
    model = HedgerowClassifier()
    with pytest.warns(UserWarning, match="2 of 3 rows .* row 1, field 'x'"):
        learned = model.learn_many([{"x": 1}, {"x": "one"}, {"x": 2}], ["a", "b", pd.NA])
    assert (learned.learned, model.predict_proba_one({})) == (1, {"a": 1})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.learn_one({"x": "one"}, "b"), "field 'x'"),
        (lambda m: m.learn_one({"x": math.inf}, "a", id=1), "infinite"),
        (lambda m: m.learn_one({"x": 1}, None), "no label"),
        (lambda m: m.predict_one({"x": "one"}), "field 'x'"),
        (lambda m: m.predict_many([{"x": 1}, {"x": "one"}]), "row 1, field 'x'"),
        (lambda m: m.learn_many([{"x": 1}], ["a", "b"]), "2 entries for 1 rows"),
        (lambda m: m.learn_many([{"x": 1}] * 2, "ab"), "an entry for each object"),
        (lambda m: m.learn_many(np.zeros(2), ["a", "b"]), "a column for each feature"),
        (lambda m: m.learn_one([1, 2], "a"), "is not a list"),
        (lambda m: m.learn_many({"x": 1}, ["a"]), "frame, or a list of dicts"),
        (lambda m: m.learn_many(pl.LazyFrame({"x": [1]}), ["a"]), "frame"),
        (lambda m: m.learn_many(pl.DataFrame({"x": [[[1]]]}), ["a"]), "'x'.* only text or numbers"),
        (lambda m: m.learn_many(pd.DataFrame([[1, 2]], columns=["x", "x"]), ["a"]), "'x'"),
        (lambda m: m.update({"window": 100}, ban="y"), "no feature 'y'"),
        (lambda m: m.update(rename=["a"]), "must be a mapping"),
        (lambda m: m.clone({"nominal": "zip"}), "a list of feature names"),
        (lambda m: m.clone({"criterion": "ginni"}), "Did you mean gini"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(call, message):
    model = HedgerowClassifier()
    model.learn_one({"x": 1}, "a")
    digest = model.digest
    with pytest.raises(InputError, match=message):
        call(model)
    assert model.digest == digest


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text().replace("```", "\n")
    examples = doctest.DocTestParser().get_doctest(page, {}, "python.md", None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert (failed, attempted > 10) == (0, True)
