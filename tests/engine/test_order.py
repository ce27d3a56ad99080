"""The same labels teach the same model, in whatever order they come."""

import functools

import numpy as np
import pytest

from benchmarks.order import ORDERS
from benchmarks.order import tested as scored_in_order
from benchmarks.studies.common import Table
from hedgerow import HedgerowClassifier
from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.settings import Settings

WORLDS = 6
SPLITS = 4  # of each; one split alone varies by about a point


@functools.cache
def steady_world(seed):
    """Two to four classes in patches, one nominal feature, one useless one, and some noise."""
    random, rows = np.random.default_rng(seed), 4000
    values = np.column_stack([random.random((rows, 3)), random.integers(4, size=rows)])
    centres, leanings = random.random((6, 2)), 0.1 * random.random((4, 6))
    distances = abs(values[:, None, :2] - centres).max(axis=2) + leanings[values[:, 3].astype(int)]
    classes = distances.argmin(axis=1) % (2 + seed % 3)
    noisy = random.random(rows) < 0.05 * (seed % 4)
    return Table(
        values, [False] * 3 + [True], np.where(noisy, random.permutation(classes), classes)
    )


@functools.cache
def scores(order, advisers):
    """By world: test accuracy, the share of rows with a wrong yes, and drift alarms."""
    found = [
        scored_in_order(steady_world(seed % WORLDS), order, seed, advisers=advisers)
        for seed in range(SPLITS * WORLDS)
    ]
    return np.reshape(found, (SPLITS, WORLDS, -1)).mean(axis=0)


@pytest.mark.parametrize("advisers", ["none", "all"])
@pytest.mark.parametrize("order", list(ORDERS)[1:])
def test_no_order_costs_accuracy_or_honesty(order, advisers):
    gained, more_wrong, _ = (scores(order, advisers) - scores("shuffled", advisers)).T
    assert gained.mean() > -0.005
    assert gained.min() > -0.02
    assert more_wrong.mean() < 0.01


def claims(count, seed):
    """Three in four late claims are refused, and one in eight of the rest."""
    random = np.random.default_rng(seed)
    days, size, luck = random.integers(100, size=count), random.random(count), random.random(count)
    objects = [{"days": d, "size": s} for d, s in zip(days.tolist(), size.tolist(), strict=True)]
    return objects, np.where(luck < np.where(days > 70, 3 / 4, 1 / 8), "refused", "paid")


@pytest.mark.parametrize("burst", ["refused", "paid"])
@pytest.mark.parametrize("size", [40, 400])
@pytest.mark.parametrize("evidence", ["served", "honest"])
def test_a_burst_of_one_class_flips_no_mark_and_is_no_drift(evidence, burst, size):
    """Neither region is pure enough for a served yes, before the burst or after it."""
    model, (objects, labels) = Model(Settings(evidence=evidence)), claims(9000, size)
    model.learn(Batch.from_objects(objects[:5000], labels[:5000]))
    rows = 5000 + np.flatnonzero(labels[5000:] == burst)[:size]
    model.learn(Batch.from_objects([objects[row] for row in rows], labels[rows]))
    view = model.view()
    for days, name in (85, "refused"), (30, "paid"):
        answer = view.classify_one({"days": days, "size": 0.5})
        assert (answer.yes, answer.best) == ((name,) if evidence == "honest" else (), name)
        assert "drift" not in answer[name].why
    assert (view.totals.drift_alarms, view.events(cause="drift")) == (0, [])


@pytest.mark.parametrize("shop", [int, "shop {}".format])
def test_an_export_sorted_by_one_column_and_then_by_class_is_learned(shop):
    random = np.random.default_rng(0)
    shops, values = random.integers(4, size=4000), random.random((4000, 2))
    truth = (values[:, 0] > 0.35).astype(int) + (values[:, 1] > 0.6)
    labels = np.where(random.random(4000) < 0.1, random.permutation(truth), truth)
    objects = [{"shop": shop(s), "x": x, "y": y} for s, (x, y) in zip(shops, values, strict=True)]
    model, rows = HedgerowClassifier(), np.lexsort([labels, shops])
    model.learn_many([objects[row] for row in rows], labels[rows].tolist())
    assert np.mean(model.predict_many(objects) == truth) > 0.97
