"""What comes with a mark: its rule, its evidence, and flags for what is new to the model."""

import functools
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hedgerow import InputError
from hedgerow.data.batch import Batch, Column
from hedgerow.names import class_names
from tests.engine.support import VARIANTS, inside, messy, numbered, taught, variant

queries = st.fixed_dictionaries(
    {},
    optional={
        "size": st.none() | st.floats(-1, 2) | st.integers(0, 200).map(lambda n: n / 200),
        "shade": st.sampled_from(["s0", "s1", "s2", "s5", "unseen", None]),
        "count": st.integers(-1, 5),
        "late": st.floats(allow_infinity=False),
        "tag": st.integers(0, 120).map("t{}".format),
        "flag": st.sampled_from([0, 1, 2]),
        "stranger": st.just(1),
    },
)


@functools.cache
def prepared(name):
    settings, objects, labels = variant(name, seed=0)
    ids = numbered(len(objects))
    rows = dict(zip(ids, zip(objects, map(class_names, labels), strict=True), strict=True))
    return taught(objects, labels, ids, settings).view(), rows


@pytest.mark.parametrize("name", ["default", "two classes", "exact", "forest", "multilabel"])
@given(queries)
def test_every_cited_condition_is_true_of_the_object_and_of_the_cited_rows(name, x):
    view, rows = prepared(name)
    for mark in view.classify_one(x, explain=True).marks.values():
        its = mark.explanation
        assert inside(its.conditions, x)
        for condition in its.conditions:
            assert condition.text in mark.why
            if (value := x.get(condition.feature)) is None or value != value:
                assert "missing" in condition.text
        majority = 2 * its.members > its.rows
        assert mark.mark in ("unknown", "yes" if majority else "no")
        assert its.supporting_ids
        for cited in (*its.supporting_ids, *its.exception_ids):
            assert inside(its.conditions, rows[cited][0])
            assert (mark.name in rows[cited][1]) == (majority == (cited in its.supporting_ids))


def test_an_explanations_counts_are_those_of_the_rows_in_its_region():
    objects, labels = (part[:250] for part in messy(1))  # up to the change, so no row is dropped
    view = taught(objects, labels).view()
    assert not any(event.rows_dropped for event in view.events())
    for x in objects[::25]:
        for mark in view.classify_one(x).marks.values():
            its = view.classify_one(x, explain=True)[mark.name].explanation
            there = [y for o, y in zip(objects, labels, strict=True) if inside(its.conditions, o)]
            assert (its.rows, its.members) == (len(there), there.count(mark.name))
            assert mark.why.startswith(f"{its.members} of {its.rows} were {mark.name}")


def test_a_rule_admits_to_a_gap_in_a_feature_that_never_had_one():
    view = taught([{"x": x} for x in range(100)], ["low"] * 70 + ["high"] * 30).view()
    assert "missing" not in view.classify_one({"x": 3})["low"].why
    assert "or missing" in view.classify_one({})["low"].why


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("strategy", ["a", "c", "conformal"])
def test_an_object_is_answered_alike_alone_and_in_a_batch(name, strategy):
    view, rows = prepared(name)
    objects = [*[x for x, _ in rows.values()][::10], {}, {"size": 7, "shade": "new", "sise": 1}]
    answers = view.classify(Batch.from_objects(objects), 0.1, strategy)
    for row, x in enumerate(objects):
        assert view.classify_one(x, 0.1, strategy) == answers.answer(row)


@pytest.mark.parametrize(
    ("x", "feature", "kind", "words"),
    [
        ({"sise": 0.5}, "sise", "unknown_feature", "did you mean 'size'?"),
        ({"colour": "red"}, "colour", "unknown_feature", "never seen 'colour'"),
        ({"shade": "mauve"}, "shade", "unseen_category", "never been 'mauve'"),
        ({"shade": 3}, "shade", "unseen_category", "never been '3'"),
        ({"count": 3.5}, "count", "out_of_range", "only been 0 to 3"),
        ({"count": -1}, "count", "out_of_range", "only been 0 to 3"),
    ],
)
def test_whatever_is_new_to_the_model_is_flagged(x, feature, kind, words):
    view, familiar = prepared("default")[0], {"shade": "s1", "count": 3, "blank": None}
    [flag] = view.classify_one(familiar | x).flags
    assert (flag.feature, flag.kind) == (feature, kind)
    assert words in flag.message
    assert view.classify(Batch.from_objects([familiar, familiar | x])).flagged.tolist() == [1]


@pytest.mark.parametrize("missing", [0x7FF8 << 48, (0x7FF0 << 48) + 1954])  # NaN, and R's NA
def test_a_missing_value_hides_no_flag_in_another_row(missing):
    view = prepared("default")[0]
    for odd, gap in itertools.permutations(range(12), 2):
        counts = np.full(12, 2.0)
        counts[odd], counts.view(np.uint64)[gap] = 9, missing
        assert view.classify(Batch(12, {"count": Column(counts)})).flagged.tolist() == [odd]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"alpha": 0}, "between 0 and 1"),
        ({"alpha": "0.05"}, "between 0 and 1"),
        ({"strategy": "conformel"}, "Did you mean conformal"),
        ({"alpha": 0.07, "strategy": "conformal"}, "0.01, 0.02, 0.05, 0.1, 0.2"),
    ],
)
def test_a_query_that_cannot_be_answered_says_what_can(query, message):
    with pytest.raises(InputError, match=message):
        prepared("default")[0].classify_one({}, **query)
