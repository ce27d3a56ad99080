"""A model is a function of its rows and their order, and of nothing else."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hedgerow.data.batch import Batch
from hedgerow.model import Model
from tests.engine.support import VARIANTS, numbered, table, taught, variant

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
        model = Model.from_bytes(model.view().to_bytes()) if restoring else model
    assert state_of(model) == state_of(taught(objects, labels, ids, chosen))


@every_variant
def test_one_at_a_time_in_any_feature_order_is_the_same_as_a_batch(name):
    chosen, objects, labels = variant(name, seed=1)
    rng, model, ids = random.Random(0), Model(chosen), ids_with_repeats(0)
    for x, y, its in zip(objects, labels, ids, strict=True):
        model.learn_one(dict(rng.sample(list(x.items()), len(x))), y, its)
    backwards = [dict(reversed(x.items())) for x in objects]
    assert state_of(model) == state_of(taught(objects, labels, ids, chosen))
    assert state_of(model) == state_of(taught(backwards, labels, ids, chosen))
    in_columns = Model(chosen)
    in_columns.learn(Batch.from_objects(objects, labels, ids).in_columns())
    assert state_of(model) == state_of(in_columns)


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
        model.predict_one(strange)
        view.concepts(), view.stats(), view.events(), model.view().to_bytes()
        model.learn(Batch.from_objects(objects[rows], labels[rows], ids[rows]))
    assert state_of(model) == state_of(taught(objects, labels, ids, chosen))


@every_variant
def test_a_view_stays_as_it_was_while_the_model_learns_evicts_and_forgets(name):
    chosen, objects, labels = variant(name, seed=3)
    ids = numbered(ROWS)
    model, twin = (taught(objects[:100], labels[:100], ids[:100], chosen) for _ in range(2))
    view = model.view()
    model.forget(ids[50:100:2])
    model.learn(Batch.from_objects(objects[100:], labels[100:], ids[:20] + ids[120:]))
    assert view.to_bytes() == twin.view().to_bytes()
    assert view.concepts() == twin.view().concepts()
    for x in objects[::20]:
        assert view.classify_one(x, explain=True) == twin.view().classify_one(x, explain=True)


def test_a_model_that_is_learning_refuses_other_threads_and_lets_them_run():
    model, batch = (
        Model(),
        table(np.random.default_rng(0).random((50_000, 9)), np.arange(50_000) % 7),
    )
    with ThreadPoolExecutor(1) as pool:
        learning, refusals = pool.submit(model.learn, batch), 0
        while not learning.done():
            try:
                model.freeze()
            except RuntimeError:
                refusals += 1
    assert learning.result().learned == 50_000
    assert refusals > 0


def test_the_digest_sees_one_changed_value_or_label():
    chosen, objects, labels = variant("default", seed=4)
    other_value = [*objects[:200], objects[200] | {"late": 0.123}, *objects[201:]]
    other_label = [*labels[:-1], "c0" if labels[-1] != "c0" else "c1"]
    streams = (objects, labels), (other_value, labels), (objects, other_label)
    assert len({taught(*stream, settings=chosen).view().digest for stream in streams}) == 3
