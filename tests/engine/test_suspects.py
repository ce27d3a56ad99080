import random

import pytest

from hedgerow.data.batch import Batch
from hedgerow.errors import InputError
from hedgerow.model import Model
from hedgerow.reports import Update
from hedgerow.settings import Settings
from hedgerow.suspects import suspects

FLIPPED = 40, 200, 333, 599


def thirds(count=600):
    rng = random.Random(0)
    objects = [{"x": n % 3 + rng.random() / 2} for n in range(count)]
    return objects, ["abc"[n % 3] for n in range(count)]


def taught(objects, labels, **settings):
    model = Model(Settings(**settings))
    model.learn(Batch.from_objects(objects, labels, [f"r{n}" for n in range(len(labels))]))
    return model


@pytest.mark.parametrize("settings", [{}, {"preset": "exact"}, {"class_weights": {"a": 1000}}])
def test_flipped_labels_are_the_suspects_even_where_the_model_has_memorised_them(settings):
    objects, labels = thirds()
    for row in FLIPPED:
        labels[row] = "abc"[(row + 1) % 3]
    model = taught(objects, labels, **settings)
    digest, found = model.view().digest, suspects(model.view(), 8)
    expected = {(f"r{row}", labels[row], "abc"[row % 3]) for row in FLIPPED}
    assert expected <= {(one.id, one.label, one.likely) for one in found}
    assert [one.score for one in found] == sorted((one.score for one in found), reverse=True)
    assert suspects(model.view(), 2) == found[:2]
    assert model.view().digest == digest


def test_a_banned_feature_does_not_speak_for_a_label():
    objects, labels = thirds()
    labels[40] = "c"
    model = taught([x | {"copy": y} for x, y in zip(objects, labels, strict=True)], labels)
    model.update(Update(ban=("copy",)))
    [found] = suspects(model.view(), 10)
    assert (found.id, found.score > 0.9) == ("r40", True)


def test_a_multilabel_row_may_lose_or_gain_a_class():
    objects, labels = thirds()
    sets = [{"a": ["low"], "b": [], "c": ["high", "top"]}[name] for name in labels]
    sets[301], sets[302] = ["low"], ["high"]
    found = suspects(taught(objects, sets, multilabel=True).view(), 10)
    assert {(one.id, one.label, one.likely) for one in found} == {
        ("r301", "low", ""),
        ("r302", "", "top"),
    }


def test_labels_from_before_a_drift_are_not_suspects():
    objects, labels = thirds(3000)
    labels[2000:] = [{"a": "b", "b": "a", "c": "c"}[name] for name in labels[2000:]]
    assert len(suspects(taught(objects, labels).view(), 1000)) < 20


def test_it_says_what_it_lacks_and_can_be_cancelled():
    with pytest.raises(InputError, match="30 rows"):
        suspects(taught(*thirds(10)).view(), 5)
    model = Model()
    model.learn(Batch.from_objects(*thirds()))
    with pytest.raises(InputError, match="learn with ids"):
        suspects(model.view(), 5)
    with pytest.raises(ZeroDivisionError):
        suspects(taught(*thirds()).view(), 5, lambda: 1 / 0)
