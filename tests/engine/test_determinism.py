"""A model is a function of its rows and their order, and of nothing else."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hedgerow import snapshot
from hedgerow.batch import Batch, Lone, class_names
from hedgerow.model import Model
from tests.engine.support import VARIANTS, numbered, taught, variant

ROWS = 400
every_variant = pytest.mark.parametrize("name", VARIANTS)
seeds, cuts = st.integers(0, 999), st.sets(st.integers(1, ROWS - 1), min_size=1, max_size=5)


def stretches(places):
    return map(slice, [0, *sorted(places)], [*sorted(places), ROWS])


def ids_with_repeats(seed):
    rng = random.Random(seed)
    return [f"id{rng.randint(0, row)}" if rng.random() < 0.1 else f"id{row}" for row in range(ROWS)]


def state_of(model):
    view = model.view()
    return view.digest, view.stats(), view.events(max(0, view.last_event - 10))


@every_variant
@settings(max_examples=6)
@given(seed=seeds, places=cuts, restoring=st.booleans())
def test_any_batching_and_any_restore_point_give_the_same_state(name, seed, places, restoring):
    chosen, objects, labels = variant(name, seed)
    ids, model = ids_with_repeats(seed), Model(chosen)
    for rows in stretches(places):
        model.learn(Batch.from_objects(objects[rows], labels[rows], ids[rows]))
        model = snapshot.loads(snapshot.dumps(model)) if restoring else model
    assert state_of(model) == state_of(taught(objects, labels, ids, chosen))


@every_variant
def test_one_at_a_time_in_any_feature_order_is_the_same_as_a_batch(name):
    chosen, objects, labels = variant(name, seed=1)
    rng, model, ids = random.Random(0), Model(chosen), ids_with_repeats(0)
    for x, y, its in zip(objects, labels, ids, strict=True):
        model.learn_one(Lone(dict(rng.sample(list(x.items()), len(x))), class_names(y), its))
    backwards = [dict(reversed(x.items())) for x in objects]
    assert state_of(model) == state_of(taught(objects, labels, ids, chosen))
    assert state_of(model) == state_of(taught(backwards, labels, ids, chosen))


@every_variant
def test_queries_change_nothing(name):
    chosen, objects, labels = variant(name, seed=2)
    model, ids = Model(chosen), numbered(ROWS)
    strategies = ["a", "b", "c", "conformal", "conformal_per_class"] + ["adt"] * (
        not chosen.multilabel
    )
    for rows in stretches({90, 250}):
        view, strange = model.view(), {"size": 99, "shade": "unseen", "never": 1}
        for strategy in strategies:
            view.classify(Batch.from_objects([*objects, strange]), 0.1, strategy)
        view.classify_one(strange, explain=True)
        model.read_one(strange)
        view.concepts(), view.stats(), view.events(), snapshot.dumps(model)
        model.learn(Batch.from_objects(objects[rows], labels[rows], ids[rows]))
    assert state_of(model) == state_of(taught(objects, labels, ids, chosen))


@every_variant
def test_a_view_keeps_its_answers_while_the_model_learns_on(name):
    chosen, objects, labels = variant(name, seed=3)
    model, twin = (taught(objects[:100], labels[:100], settings=chosen) for _ in range(2))
    view = model.view()
    model.learn(Batch.from_objects(objects[100:], labels[100:]))
    assert (view.digest, view.concepts()) == (twin.view().digest, twin.view().concepts())
    assert all(view.classify_one(x) == twin.view().classify_one(x) for x in objects[::20])


def test_the_digest_sees_one_changed_value_or_label():
    chosen, objects, labels = variant("default", seed=4)
    other_value = [*objects[:200], objects[200] | {"late": 0.123}, *objects[201:]]
    other_label = [*labels[:-1], "c0" if labels[-1] != "c0" else "c1"]
    streams = (objects, labels), (other_value, labels), (objects, other_label)
    assert len({taught(*stream, settings=chosen).view().digest for stream in streams}) == 3
