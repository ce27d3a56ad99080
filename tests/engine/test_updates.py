"""Changes to a live model: settings, classes and banned features."""

import random

import numpy as np
import pytest

from hedgerow import InputError
from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.reports import Update
from hedgerow.settings import Settings
from tests.engine.support import VARIANTS, audit, best, numbered, taught, tickets, variant


def quarters(rows=3000):
    values = np.random.default_rng(0).random((rows, 2))
    labels = [f"q{2 * (x > 0.5) + (y > 0.5)}" for x, y in values]
    return [{"x": x, "y": y, "leak": q} for (x, y), q in zip(values, labels, strict=True)], labels


def all_that_it_says(model, objects):
    view = model.view()
    return repr(
        [
            view.concepts(),
            view.concept_tree(),
            *(view.classify_one(x, explain=True) for x in objects),
        ]
    )


def test_a_banned_feature_leaves_every_rule_adviser_and_reason_until_it_is_allowed():
    objects, labels = quarters()
    model = taught(objects[:2000], labels[:2000], numbered(2000))
    assert "leak" in all_that_it_says(model, objects[:5])
    model.update(Update(ban=("leak",)))
    model.learn(Batch.from_objects(objects[2000:2500], labels[2000:2500]))
    assert "leak" not in all_that_it_says(model, objects[:5])
    lying = [x | {"leak": "other"} for x in objects[2500:]]
    assert all_that_it_says(model, lying[:50]) == all_that_it_says(model, objects[2500:2550])
    assert np.mean(best(model, Batch.from_objects(lying)) == labels[2500:]) > 0.98
    model.update(Update(allow=("leak",)))
    assert model.view().concepts("q0")[0].complexes[0].rule == "leak is q0"


@pytest.mark.parametrize("name", ["message", "at", "customer"])
def test_a_ban_reaches_what_is_derived_from_the_feature(name):
    objects, labels = tickets(0, 1200, rich=True)
    model = taught(objects, labels)
    model.update(Update(ban=(name,)))
    others = [x | {name: other[name]} for x, other in zip(objects[:20], objects[20:], strict=False)]
    assert all_that_it_says(model, others) == all_that_it_says(model, objects[:20])
    audit(model)


def test_a_merge_regrows_only_the_class_that_takes_the_rows_and_old_names_follow():
    objects, labels = quarters()
    model = taught(objects, labels, class_weights={"q1": 2, "q2": 3})
    untouched = model.view().concepts("q3")
    model.update(Update(rename={"q0": "left", "q1": "left", "q2": "low"}))
    model = Model.from_bytes(model.view().to_bytes())
    assert sorted(model.view().classes) == ["left", "low", "q3"]
    assert model.view().concepts("q3") == untouched
    assert model.settings.class_weights == {"low": 3}
    rows = model.view().concepts("left")[0].rows
    assert rows == labels.count("q0") + labels.count("q1")
    model.learn(Batch.from_objects(objects[:2], ["q0", "q1"]))
    assert (len(model.view().classes), model.view().concepts("left")[0].rows) == (3, rows + 2)


def test_a_dropped_class_leaves_with_its_rows_and_an_earlier_answer_is_not_misread():
    objects, labels = quarters()
    model = taught(objects, labels)
    first, last = model.view().classes[0], model.view().classes[-1]
    x = objects[labels.index(last)]
    receipt = model.view().classify(Batch.from_objects([x])).receipt(0)
    model.update(Update(drop=(first,)))
    assert model.view().stats().window_rows == len(labels) - labels.count(first)
    right = model.view().totals.right
    model.learn(Batch.from_objects([x], [last], served=[receipt]))
    assert model.view().totals.right == right + 1


def test_a_model_without_advisers_gains_them_and_learns_its_text():
    objects, labels = tickets(0, 900)
    model = Model(Settings(advisers="none"), {"message": "text"})
    model.learn(Batch.from_objects(objects[:600], labels[:600]))
    model.update(Update({"advisers": "all"}))
    assert np.mean(best(model, Batch.from_objects(objects[600:])) == labels[600:]) > 0.95
    assert "text suggests" in model.view().concepts("billing")[0].complexes[0].rule


@pytest.mark.parametrize(
    ("update", "cause"),
    [
        (Update(), "changes nothing"),
        (Update({"multilabel": "true"}), "cannot be changed"),
        (Update({"window": "3"}), "window must be"),
        (Update(ban=("x", "lek")), "did you mean 'leak'"),
        (Update(ban=("x",), allow=("x",)), "both banned and allowed"),
        (Update(rename={"q0": "q1", "q1": "q0"}), "cannot both go"),
        (Update(rename={"q0": "new"}, drop=("q0",)), "not both"),
        (Update(rename={"q0": ""}), "cannot be empty"),
        (Update({"alpha": "0.1"}, drop=("q9",)), "no class 'q9'"),
        (Update(drop=("q0", "q1", "q2", "q3")), "last class"),
    ],
)
def test_a_change_that_cannot_be_made_is_refused_whole_with_its_reason(update, cause):
    model = taught(*quarters(200))
    digest = model.view().digest
    for attempt in model.view().check, model.update:
        with pytest.raises(InputError, match=cause):
            attempt(update)
    assert model.view().digest == digest


def some_update(rng, view):
    classes, features = list(view.classes), [feature.name for feature in view.features]
    rng.shuffle(classes)
    choices = {
        "advisers": ["all", "none", "scorecard", "precedents"],
        "trees_per_class": ["1", "2", "3"],
        "window": ["30", "200", "5000"],
        "max_depth": ["2", "40"],
        "preset": ["default", "exact"],
        "class_weights": ["", f"{classes[0]}:2"],
    }
    settings = {name: rng.choice(choices[name]) for name in rng.sample(list(choices), 2)}
    going = [classes.pop() for _ in range(min(rng.randrange(3), len(classes) - 1))]
    rename = {
        old: rng.choice([*classes, f"n{rng.random()}"]) for old in going if rng.random() < 0.6
    }
    ban, allow = rng.sample(features, 2)
    drop = tuple(name for name in going if name not in rename)
    return Update(settings, rename, drop, (ban,) * rng.randrange(2), (allow,))


@pytest.mark.parametrize("name", [*VARIANTS, "text", "text again"])
def test_after_any_updates_the_counts_are_right_and_a_stored_copy_keeps_step(name):
    rng = random.Random(name)
    rich = Settings(), *tickets(len(name), 1000, noise=0.05, rich=True)
    settings, objects, labels = variant(name, 0, 1000) if name in VARIANTS else rich
    model, batch = Model(settings), Batch.from_objects(objects, labels, numbered(1000))
    model.learn(batch.take(0, 400))
    for start in range(400, 1000, 100):
        copy, update = Model.from_bytes(model.view().to_bytes()), some_update(rng, model.view())
        for one in model, copy:
            one.update(update)
            one.learn(batch.take(start - 10, start + 100))
            one.forget([f"id{start + 50}"])
        assert model.view().digest == copy.view().digest
        assert model.view().events()
        audit(model)


def test_a_setting_may_be_one_of_numpys_integers():
    assert Settings(window=np.int64(100)).as_text() == Settings(window=100).as_text()
