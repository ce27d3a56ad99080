"""Rows leaving the window: by age, by the bound on bytes, by being forgotten or replaced."""

import random
import struct

import numpy as np
import pytest

from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.settings import Settings
from tests.data import stream
from tests.engine.support import VARIANTS, audit, best, fed, numbered, table, taught, variant

MEBIBYTE = 1 << 20


def kept(model, ids):
    return [name for name, x in zip(ids, model.features_of(ids), strict=True) if x is not None]


def test_eviction_takes_the_oldest_rows_but_spares_a_rare_class():
    labels = np.array([1] * 130 + [0] * 3000)
    ids = numbered(len(labels))
    model = fed(table(labels[:, None], labels, ids), window=500)
    assert kept(model, ids) == ids[30:130] + ids[-400:]
    assert model.view().classify_one({"x0": 1}).yes == ("1",)
    audit(model)


def test_the_window_holds_its_size_when_every_class_is_rare():
    labels, ids = np.arange(1000) % 20, numbered(1000)
    model = fed(table(labels[:, None], labels, ids), window=50)
    assert kept(model, ids) == ids[-50:]
    audit(model)


def test_the_bound_on_bytes_wins_even_as_rows_grow_wider():
    rng, model = np.random.default_rng(0), Model(Settings(window_bytes=MEBIBYTE))
    for rows, features in (9000, 10), *((1, width) for width in range(20, 510, 10)), (600, 500):
        values = rng.random((rows, features))
        model.learn(table(values, values[:, 0] > 0.5))
        assert MEBIBYTE / 2 < 8 * features * model.view().stats().window_rows <= MEBIBYTE
        assert model.nbytes < 3 * MEBIBYTE
    audit(model)
    assert Model.from_bytes(model.view().to_bytes()).view().digest == model.view().digest


def test_a_rule_goes_when_its_rows_do_and_eviction_is_given_as_the_cause():
    values = np.append(np.arange(40) % 2, np.zeros(40))
    view = fed(table(values[:, None], values), window=40).view()
    assert not view.concepts("1")[0].complexes
    assert view.events()[-1].cause == "eviction"
    assert view.totals.eviction == 1


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("seed", range(2))
def test_learning_replacing_and_forgetting_in_any_order_keep_the_model_sound(name, seed):
    chosen, objects, labels = variant(name, seed, rows=600)
    rng, model, restored, latest = random.Random(seed), Model(chosen), Model(chosen), {}
    for start in range(0, 600, 100):
        ids = [f"id{rng.randrange(start + 300)}" for _ in range(100)]
        batch = Batch.from_objects(objects[start : start + 100], labels[start : start + 100], ids)
        latest |= zip(ids, objects[start:], strict=False)
        doomed = rng.sample(sorted(latest), 25)
        assert model.learn(batch) == restored.learn(batch)
        present = kept(model, doomed)
        assert model.forget(doomed) == restored.forget(doomed) == [i in present for i in doomed]
        assert not kept(model, doomed)
        assert model.view().digest == restored.view().digest
        restored = Model.from_bytes(restored.view().to_bytes())
        audit(model)
    remaining = kept(model, list(latest))
    assert model.features_of(remaining) == [latest[name] for name in remaining]
    assert sum(model.forget(remaining)) == len(remaining) > 0
    assert not any(concept.complexes for concept in model.view().concepts())
    assert Model.from_bytes(model.view().to_bytes()).learn(batch).learned == 100


def test_learning_an_id_again_replaces_its_row():
    model = taught([{"x": 1}, {"x": 2}], ["ham", "ham"], ["T-1", "T-2"])
    learned = model.learn(Batch.from_objects([{"x": 3}, {"x": 4}], ["eggs", "spam"], ["T-1"] * 2))
    rows = {one.name: one.window_rows for one in model.view().stats().classes}
    assert (learned.replaced, rows) == (2, {"ham": 1, "eggs": 0, "spam": 1})
    assert model.features_of(["T-1"]) == [{"x": 4.0}]


def test_a_forgotten_rows_id_and_values_are_in_no_later_snapshot():
    objects = [{"x": row % 2, "salary": 100.0 * row} for row in range(50)]
    objects[20]["salary"], ids = 1234.5678, numbered(50)
    model = taught(objects, [x["x"] for x in objects], ids)
    traces = b"id20", struct.pack("<d", 1234.5678)
    assert all(trace in model.view().to_bytes() for trace in traces)
    assert model.forget(["id20", "unheard of"]) == [True, False]
    assert not any(trace in model.view().to_bytes() for trace in traces)
    assert model.view().stats().forgotten == 1


@pytest.mark.parametrize("undo", ["forget", "replace"])
@pytest.mark.parametrize("later_rows", [0, 300])
@pytest.mark.parametrize("name", ["segment", "bananas", "adult"])
def test_undoing_500_wrong_labels_brings_accuracy_back_within_a_point(name, later_rows, undo):
    """Averaged over orders: two models of nearly the same rows differ by a point on their own."""
    data, gaps = stream(name), []
    everything = np.array(data.objects[:6000]), np.array(data.labels[:6000])
    for seed in range(4):
        order = np.random.default_rng(seed).permutation(len(everything[0]))
        objects, labels = (part[order] for part in everything)
        start = len(order) // 2 - 300
        wrong, end, ids = slice(start, start + 500), start + 500 + later_rows, numbered(len(order))
        classes, spoilt = np.unique(labels), labels.copy()
        spoilt[wrong] = np.roll(classes, 1)[classes.searchsorted(labels[wrong])]
        model, right = taught(objects[:end], spoilt[:end], ids[:end]), np.arange(end)
        if undo == "forget":
            model.forget(ids[wrong])
            right = np.delete(right, wrong)
        else:
            model.learn(Batch.from_objects(objects[wrong], labels[wrong], ids[wrong]))
        queries, clean = Batch.from_objects(objects[end:]), taught(objects[right], labels[right])
        mended, unspoilt = (np.mean(best(its, queries) == labels[end:]) for its in (model, clean))
        gaps.append(unspoilt - mended)
    assert np.mean(gaps) < 0.01
