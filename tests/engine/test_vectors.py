"""Lists as values: vectors, and tags. Also short values that have words."""

import json
import random
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest

from hedgerow import HedgerowClassifier, HedgerowMultiLabelClassifier, InputError
from hedgerow.lists import VECTOR_PREFIX

CENTRES = np.random.default_rng(0).normal(size=(6, 48))
TOPICS = {"a": ["invoice", "refund"], "b": ["parcel", "courier"], "c": ["login", "crash"]}


def points(count, seed=1, classes=5):
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=count)
    return CENTRES[labels] + rng.normal(size=(count, 48)), [f"c{label}" for label in labels]


def objects(vectors):
    return [{"v": vector} for vector in vectors]


def taught(count=300, **settings):
    model, (vectors, labels) = HedgerowClassifier(vector=["v"], **settings), points(count)
    model.learn_many(objects(vectors), labels, ids=range(count))
    return model


def test_a_new_class_is_known_from_three_examples():
    model, rng = taught(), np.random.default_rng(2)
    new = objects(CENTRES[5] + rng.normal(size=(53, 48)))
    model.learn_many(new[:3], ["new"] * 3)
    assert model.predict_many(new[3:]).count("new") >= 45


def test_a_class_need_not_lie_around_its_mean():
    vectors, labels = points(900)
    vectors *= np.random.default_rng(3).choice([-1, 1], size=(900, 1))
    model = HedgerowClassifier(vector=["v"])
    model.learn_many(objects(vectors[:700]), labels[:700])
    assert np.mean(np.array(model.predict_many(objects(vectors[700:]))) == labels[700:]) > 0.95


def test_marks_keep_their_promise():
    vectors, labels = points(3000)
    vectors += 2 * np.random.default_rng(4).normal(size=vectors.shape)
    model = HedgerowClassifier(vector=["v"])
    model.learn_many(objects(vectors[:2000]), labels[:2000])
    pairs = list(zip(model.classify_many(objects(vectors[2000:])), labels[2000:], strict=True))
    yeses = [label in answer.yes for answer, label in pairs if answer.yes]
    assert len(yeses) > 300
    assert np.mean(yeses) > 0.93
    assert np.mean([label in answer.no for answer, label in pairs]) < 0.07


def test_several_classes_a_row():
    vectors, labels = points(400)
    sets = [[label, "low"] if label < "c2" else [label] for label in labels]
    model = HedgerowMultiLabelClassifier(vector=["v"])
    model.learn_many(objects(vectors), sets)
    assert {name for name, on in model.predict_one({"v": CENTRES[1]}).items() if on} == {
        "c1",
        "low",
    }


@pytest.mark.parametrize(
    "table",
    [
        lambda rows: objects(map(tuple, rows)),
        lambda rows: objects(map(json.dumps, rows)),
        lambda rows: objects("|".join(map(str, row)) for row in rows),
        lambda rows: objects(4 * np.array(rows)),
        lambda rows: pd.DataFrame({"v": rows}),
        lambda rows: pl.DataFrame({"v": rows}),
    ],
)
def test_every_spelling_gives_the_same_model(table):
    model, (vectors, labels) = HedgerowClassifier(vector=["v"]), points(40)
    model.learn_many(table(vectors.tolist()), labels, ids=range(40))
    assert model.digest == taught(40).digest


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ([0.5, 1.5], "a list of 48 finite numbers"),
        ("words", "a list of 48 finite numbers"),
        (3.5, "a list of 48 finite numbers"),
        ([0.5] * 47 + [float("nan")], "must all be finite"),
        ([[0.5] * 48], "only text or numbers"),
        ([0.5] * 9000, "dimensions_max"),
    ],
    ids=range(6),
)
def test_a_bad_vector_is_rejected_and_changes_nothing(value, cause):
    model = taught(20)
    with pytest.raises(InputError, match=cause):
        model.learn_one({"v": value}, "c0")
    assert model.digest == taught(20).digest


def test_a_vector_must_be_declared():
    with pytest.raises(InputError, match="not declared"):
        HedgerowClassifier().learn_one({"v": CENTRES[0]}, "a")


@pytest.mark.parametrize("value", [None, [], "", "NA", [0.0] * 48])
def test_a_missing_vector_earns_no_yes(value):
    assert not taught().classify_one({"v": value}).yes


def test_precedents_are_the_nearest_by_cosine():
    vectors, _ = points(300)
    asked = points(1, seed=5)[0][0]
    cosines = vectors @ asked / np.linalg.norm(vectors, axis=1) / np.linalg.norm(asked)
    precedents = taught().classify_one({"v": asked}, explain=True).precedents
    found = [one.distance for one in precedents]
    assert found == pytest.approx([1 - cosines[int(one.id)] for one in precedents], abs=0.01)
    assert found == pytest.approx(1 - np.sort(cosines)[::-1][:5], abs=0.01)


def test_a_restored_model_goes_on_as_the_original_does():
    model = taught(500, window=120)
    vectors, labels = points(200, seed=6)
    model.forget([490, 495])
    model.learn_one({"v": vectors[0]}, "c4", id=480)
    model.update(rename={"c1": "c0"})
    restored = HedgerowClassifier.from_bytes(model.to_bytes())
    for one in model, restored:
        one.learn_many(objects(vectors), labels)
    assert restored.digest == model.digest
    assert restored.predict_proba_one({"v": CENTRES[2]}) == model.predict_proba_one(
        {"v": CENTRES[2]}
    )


def test_a_forgotten_vector_is_gone_and_a_kept_one_takes_a_byte_a_dimension():
    model = taught(10)
    [kept] = model._model.features_of(["3"])
    assert len(kept["v"]) == len(VECTOR_PREFIX) + 48
    model.forget(3)
    precedents = model.classify_one(kept, explain=True).precedents
    assert "3" not in [one.id for one in precedents]


def test_a_banned_vector_is_not_used():
    model = taught()
    model.update(ban="v")
    assert model.predict_proba_one({"v": CENTRES[0]}) == model.predict_proba_one({"v": CENTRES[1]})


@pytest.mark.parametrize(
    "value",
    [
        lambda r, word: f"POS {word.upper()} {r.randrange(10**6)}",
        lambda r, word: f"https://shop.example/{word}/{r.randrange(10**6)}",
        lambda r, word: f"u{r.randrange(10**6)}@{word}.example",
        lambda r, word: [f"t{r.randrange(40)}", word, f"s{r.randrange(40)}"],
        lambda r, word: {word, f"t{r.randrange(400)}"},
    ],
)
def test_short_values_have_words(value):
    r, model = random.Random(0), HedgerowClassifier()
    labels = r.choices("abc", k=700)
    rows = [{"x": value(r, r.choice(TOPICS[label]))} for label in labels]
    model.learn_many(rows[:500], labels[:500])
    assert np.mean(np.array(model.predict_many(rows[500:])) == labels[500:]) > 0.95


@pytest.mark.parametrize(
    "value",
    [lambda n: str(uuid.UUID(int=n)), lambda n: f"cus_{n:x}", lambda n: f"ORDER-{n % 9999}"],
)
def test_ids_have_none(value):
    r, model = random.Random(0), HedgerowClassifier()
    model.learn_many([{"x": value(r.getrandbits(128))} for _ in range(600)], r.choices("ab", k=600))
    assert model._model.view().features[0].kind == "nominal"


def test_a_cut_text_is_announced():
    model, long = HedgerowClassifier(text=["body"]), {"body": "word " * 5000}
    with pytest.warns(UserWarning, match="'body' was cut"):
        model.learn_one(long, "a")
    with pytest.warns(UserWarning, match="'body' was cut"):
        model.learn_many([long], ["a"])
    kinds = [
        [flag.kind for flag in one.flags] for one in model.classify_many([long, {"body": "word"}])
    ]
    assert kinds == [["cut_text"], []]


def test_a_rare_class_does_not_take_the_others_objects():
    model, rng = taught(), np.random.default_rng(2)
    model.learn_many(objects(CENTRES[5] + rng.normal(size=(3, 48))), ["rare"] * 3)
    assert model.predict_many(objects(points(300, seed=7)[0])).count("rare") <= 3
