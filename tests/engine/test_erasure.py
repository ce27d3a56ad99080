"""What leaves a model with a row, and what one object may not cost it."""

import random

import pytest

from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.reports import Update
from hedgerow.settings import Settings
from tests.engine.support import audit, numbered, taught, tickets

MARK = "zqxj"


def all_that_it_holds(model):
    view = model.view()
    said = view.features, view.concepts(), view.events(), [*map(view.class_tree, view.classes)]
    return repr(said) + repr(view.to_bytes())


def senders(rows):
    """One sender's tickets are all fraud, so a rule comes to name the address."""
    rng = random.Random(0)
    names = [rng.choice([f"{MARK}@mail.example", *"abcdef"]) for _ in range(rows)]
    return [{"from": name} for name in names], ["fraud" if MARK in n else "ok" for n in names]


@pytest.mark.parametrize("way", ["forgotten", "corrected", "evicted", "its class dropped"])
def test_a_value_whose_last_row_has_gone_leaves_the_names_the_rules_and_the_events(way):
    (objects, labels), ids = senders(400), numbered(400)
    model = taught(objects, labels, ids, window=400)
    theirs = [id for id, label in zip(ids, labels, strict=True) if label == "fraud"]
    assert MARK in repr(model.view().concepts()) + repr(model.view().events())
    if way == "forgotten":
        model.forget(theirs)
    elif way == "corrected":
        model.learn(
            Batch.from_objects([{"from": "g"}] * len(theirs), ["fraud"] * len(theirs), theirs)
        )
    elif way == "evicted":
        model.learn(Batch.from_objects([{"from": "g"}, {"from": "a"}] * 400, ["fraud", "ok"] * 400))
    else:
        model.update(Update(drop=("fraud",)))
    assert MARK not in all_that_it_holds(model)
    reopened = Model.from_bytes(model.view().to_bytes())
    for one in model, reopened:
        one.learn(Batch.from_objects([{"from": "new"}] * 30, ["ok"] * 30))
        audit(one)
    assert reopened.view().digest == model.view().digest


@pytest.mark.parametrize("rows", [3, 600])
def test_a_forgotten_message_and_extreme_number_are_gone_from_a_young_model_too(rows):
    objects, labels = tickets(0, rows)
    objects = [x | {"phone": n} for n, x in enumerate(objects)]
    objects[1] = {"message": f"my {MARK} card was stolen", "phone": 33612345678}
    model = taught(objects, labels, numbered(rows))
    model.forget(["id1"])
    assert MARK not in all_that_it_holds(model)
    assert "33612345678" not in all_that_it_holds(model)


def narrow_rows(rows):
    rng = random.Random(0)
    objects = [{"amount": rng.random()} for _ in range(rows)]
    return objects, [x["amount"] > 0.7 for x in objects]


@pytest.mark.parametrize("rows", [100, 8000])
def test_an_object_whose_new_features_would_cost_much_of_the_window_is_rejected(rows):
    model = taught(*narrow_rows(rows))
    digest, wide = model.view().digest, {f"junk{n}": 1 for n in range(4000)}
    [rejection] = model.learn(Batch.from_objects([wide], [True])).rejections
    assert "4000 new features" in rejection.cause
    assert model.view().digest == digest
    assert Model().learn(Batch.from_objects([wide], [True])).learned == 1


def test_growth_in_columns_is_reported_and_dropping_them_gives_the_room_back():
    model = taught(*narrow_rows(5000), settings=Settings(window_bytes=1 << 20))
    sparse = [{"amount": 0.5, f"{MARK}{n}": 1} for n in range(100)]
    [notice] = model.learn(Batch.from_objects(sparse, [False] * 100)).notices
    assert f"holds at most {model.view().stats().window_rows:,} objects" in notice
    model.update(Update(drop_features=tuple(f"{MARK}{n}" for n in range(100))))
    assert MARK not in all_that_it_holds(model)
    model.learn(Batch.from_objects(*narrow_rows(5000)))
    assert model.view().stats().window_rows > 5000
    audit(model)
