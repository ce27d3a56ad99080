import doctest
import itertools
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import checks

from benchmarks.studies import zoo
from hedgerow import ADTClassifier, InputError
from hedgerow.adt import classifier
from tests.data import oracles, stream


def taught(objects, labels, **options):
    model = ADTClassifier(**options)
    for x, y in zip(objects, labels, strict=True):
        model.learn_one(x, y)
    return model


def animals():
    return list(map(zoo.with_legs_counted, stream("zoo").objects))


def as_in_the_reference(model, name):
    def reference_set(selector):
        return [list(pair) for pair in selector.intervals] or list(map(int, selector.values))

    (concept,) = (one for one in model.concepts() if one.name == name)
    found = []
    for one in concept.complexes:
        sets = {selector.feature: reference_set(selector) for selector in one.selectors}
        selectors = [sets[feature] for feature in oracles()["adt"]["features"]]
        found.append({"class": int(name), "support": one.support, "selectors": selectors})
    return sorted(found, key=lambda one: one["support"])


def covers(one, x):
    return all(
        x.get(s.feature) is None
        or x[s.feature] in s.values
        or any(low <= x[s.feature] <= high for low, high in s.intervals)
        for s in one.selectors
    )


def test_zoo_gives_every_reference_concept_and_so_the_papers_class_7():
    model = taught(animals(), stream("zoo").labels, ordinal=["legs"])
    found = [one for name in "1234567" for one in as_in_the_reference(model, name)]
    assert found == oracles()["adt"]["full_zoo"]["complexes"]


def test_zoo_splits_reach_the_reference_accuracy():
    expected, found = oracles()["adt"]["splits_91_10"]["adt"], zoo.over_splits(zoo.fit_adt)
    assert found.accuracy >= 0.94
    assert found.inner_nodes == pytest.approx(expected["internal_nodes"][0], abs=1)
    assert found.table_iii_right >= expected["table_III_covered_by_concept"]


@pytest.mark.parametrize(("ties", "step"), [("first", 1), ("last", -1)])
def test_the_id3_baseline_matches_the_reference(ties, step):
    names = oracles()["adt"]["features"][::step]
    expected = oracles()["adt"]["splits_91_10"][f"id3_{ties}_feature_ties"]
    found = zoo.over_splits(lambda x, y: zoo.fit_id3(x, y, names))
    assert found.accuracy == pytest.approx(expected["accuracy"][0], abs=0.005)
    assert found.inner_nodes == pytest.approx(expected["internal_nodes"][0])
    assert found.table_iii_right == expected["table_III_right"]


small = st.integers(0, 4)
cells = {"real": small, "rank": small, "hue": st.sampled_from(["red", "green", "blue"])}
labels = st.sampled_from("abc")


@given(
    st.lists(
        st.tuples(st.fixed_dictionaries(cells), labels),
        min_size=1,
        max_size=30,
        unique_by=lambda pair: frozenset(pair[0].items()),
    )
)
def test_concepts_characterise_and_exclude(examples):
    model = taught(*zip(*examples, strict=True), ordinal=["rank"])
    for x, y in examples:
        holding = [c.name for c in model.concepts() if any(covers(one, x) for one in c.complexes)]
        assert holding == [y]
        assert model.predict_one(x) == y


@given(st.lists(st.tuples(st.fixed_dictionaries({}, optional=cells), labels), max_size=30))
def test_counts_stay_true_with_gaps_repeats_and_contradictions(examples):
    model = taught([x for x, _ in examples], [y for _, y in examples], ordinal=["rank"])
    for concept in model.concepts():
        assert concept.rows == sum(y == concept.name for _, y in examples)
        for one in concept.complexes:
            inside = [y == concept.name for x, y in examples if covers(one, x)]
            assert (one.support, one.exceptions) == (inside.count(True), inside.count(False))


@given(st.lists(st.tuples(st.fixed_dictionaries(cells), labels), min_size=1, max_size=40))
def test_repairs_give_the_concepts_of_a_fresh_start(examples):
    objects, classes = zip(*examples, strict=True)
    fresh = ADTClassifier(ordinal=["rank"])
    fresh.learn_many(pd.DataFrame(objects), classes)
    assert taught(objects, classes, ordinal=["rank"]).concepts() == fresh.concepts()


def test_only_the_concepts_involved_change():
    model = taught([{"x": x} for x in (0, 4, 10, 14, 20, 24)], "aabbcc")
    repairs = model.repairs
    model.learn_one({"x": 2}, "a")
    assert model.repairs == repairs
    untouched = model.concepts()[2]
    model.learn_one({"x": 12}, "a")
    assert model.repairs == repairs + 1
    assert [len(concept.complexes) for concept in model.concepts()] == [2, 2, 1]
    assert model.concepts()[2] == untouched


def test_identical_objects_take_their_most_frequent_class():
    model = taught([{"x": 1}] * 2, ["a", "b"])
    assert model.predict_one({"x": 1}) == "a"
    model.learn_one({"x": 1}, "b")
    assert model.predict_one({"x": 1}) == "b"


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ({"new": 1, "x": "tall"}, "b", "'x'.*numeric.*'tall'"),
        ({"x": math.inf}, "b", "finite"),
        ({"x": [[1]]}, "b", "list"),
        ({"x": 2}, None, "exactly one class"),
        ({"x": 2}, ["a", "b"], "exactly one class"),
    ],
)
def test_a_bad_object_is_refused_and_changes_nothing(x, y, message):
    model = taught([{"x": 1}], ["a"])
    before = pickle.dumps(model)
    with pytest.raises(InputError, match=message):
        model.learn_one(x, y)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("options", [{"ordinal": "legs"}, {"ordinal": ["a"], "nominal": ["a"]}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match="ordinal"):
        ADTClassifier(**options)


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_come_back_in_their_own_library_with_the_callers_labels(library):
    frame, model = library.DataFrame({"x": [1.0, 5.0], "hue": ["red", None]}), ADTClassifier()
    with pytest.raises(InputError, match="1 labels for 2 rows"):
        model.learn_many(frame, [7])
    model.learn_many(frame, library.Series([7, 8]))
    assert isinstance(model.predict_many(frame), library.Series)
    assert list(model.predict_many(frame)) == [7, 8]
    assert model.predict_proba_many(frame).to_numpy().tolist() == [[1, 0], [0, 1]]


def test_an_array_is_answered_with_a_list():
    model = ADTClassifier()
    model.learn_many(np.array([[1.0], [5.0]]), [7, 8])
    assert model.predict_many(np.array([[5.0], [1.0]])) == [8, 7]
    assert model.predict_proba_many(np.array([[5.0]])) == [{7: 0, 8: 1}]


def test_a_value_means_the_same_however_it_is_written():
    plain = taught([{"vip": True, "x": 1}, {"vip": False, "x": 2}, {"vip": False}], "abb")
    written = [{"vip": "True", "x": 1}, {"vip": " false", "x": "2"}, {"vip": "FALSE", "x": "NA"}]
    assert taught(written, "abb").concepts() == plain.concepts()


def test_an_untaught_model_has_no_answer():
    assert ADTClassifier().predict_one({"x": 1}) is None
    assert ADTClassifier().predict_proba_one({"x": 1}) == {}


def test_rivers_checks_pass():
    """On the start of each stream, as every row costs a new tree."""
    model = ADTClassifier()
    for check in checks.yield_checks(model):
        if "dataset" in getattr(check, "keywords", ()):
            check.keywords["dataset"] = list(itertools.islice(check.keywords["dataset"], 30))
        if check.__name__ not in model._unit_test_skips():
            check(model.clone())


def test_the_docstring_runs():
    result = doctest.testmod(classifier)
    assert result.attempted
    assert not result.failed
