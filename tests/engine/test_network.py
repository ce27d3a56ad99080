"""The network learns how features act together, in any order, and gives back what it is told to."""

import numpy as np
import pytest

from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.reports import Update
from tests.engine.support import best, fed, numbered, table, taught


def products(rows, seed=0):
    """No feature says anything alone."""
    values = np.random.default_rng(seed).normal(size=(rows, 6))
    return values, (values[:, 0] * values[:, 1] + values[:, 2] * values[:, 3] > 0).astype(int)


def accuracy(model, flipped=False):
    values, labels = products(2000, seed=1)
    return np.mean(best(model, table(values)).astype(int) == labels ^ flipped)


def test_it_learns_what_the_other_voices_cannot():
    batch = table(*products(6000))
    assert accuracy(fed(batch)) > max(
        0.93, accuracy(fed(batch, advisers="scorecard|precedents")) + 0.04
    )


@pytest.mark.parametrize("key", ["class", "feature"])
def test_a_sorted_file_teaches_it_nearly_as_much(key):
    values, labels = products(6000)
    order = np.argsort(labels if key == "class" else values[:, 0], kind="stable")
    assert accuracy(fed(table(values[order], labels[order]), advisers="network")) > 0.9


@pytest.mark.parametrize("value", [1, "yes"])
def test_it_reads_features_that_are_seldom_there(value):
    present = np.random.default_rng(0).random((5000, 12)) < 0.2
    objects = [{f"f{n}": value for n in np.flatnonzero(row)} for row in present]
    labels = present[:, :6].sum(axis=1) % 2
    model = taught(objects[:4000], labels[:4000], advisers="network")
    given = [model.view().classify_one(one).best for one in objects[4000:]]
    assert np.mean(np.array(given, int) == labels[4000:]) > 0.9


def test_forgotten_rows_leave_it():
    values, labels = products(9000)
    labels[:6000] ^= 1
    order = np.random.default_rng(0).permutation(9000)
    model = fed(table(values[order], labels[order], [f"id{row}" for row in order]))
    assert accuracy(model, flipped=True) > 0.7
    model.forget(numbered(6000))
    assert accuracy(model) > 0.85


def test_an_update_adds_it_and_a_ban_takes_a_feature_from_it():
    values, labels = products(6000)
    model = fed(table(values, labels), advisers="scorecard|precedents")
    model.update(Update(settings={"advisers": "all"}))
    assert accuracy(model) > 0.9
    model.update(Update(ban=("x0",)))
    changed = values[:50] * [-1, 1, 1, 1, 1, 1]
    before, after = (model.view().classify(table(its)).scores for its in (values[:50], changed))
    assert np.array_equal(before, after)


def test_extreme_values_leave_it_finite_and_fit_to_store():
    random = np.random.default_rng(0)
    values = random.choice([-1.7e308, -1, 0, 5e-324, 1, 1.7e308, np.nan], size=(3000, 8))
    model = fed(table(values, random.integers(3, size=3000)), advisers="network")
    stored = Model.from_bytes(model.view().to_bytes())
    scores = stored.view().classify(table(values)).scores
    assert np.isfinite(scores).all()
    assert np.array_equal(scores, model.view().classify(table(values)).scores)


def rare_tail(seed, rows):
    """The class is that of the largest amounts, all of which are over three deviations out."""
    amounts = np.random.default_rng(seed).exponential(40, rows)
    return [{"amount": one} for one in amounts], np.where(amounts > 220, "fraud", "fine").tolist()


def network_chances(model, objects):
    answers = model.view().classify(Batch.from_objects(objects))
    return np.exp(answers._predictions["voices"][:, answers.classes.index("fraud"), 1])


def test_it_tells_large_numbers_from_larger_ones():
    model = taught(*rare_tail(0, 20_000), advisers="network")
    large, larger = network_chances(model, [{"amount": 175}, {"amount": 290}])
    assert large < 0.2 < 0.8 < larger


@pytest.mark.parametrize(
    ("before", "after"), [("2026-01-31T12:00Z", "2026-02-01T12:00Z"), ("v1", "v2"), ("v1", None)]
)
def test_a_change_in_a_value_that_never_varied_does_not_upset_it(before, after):
    objects, labels = rare_tail(1, 20_000)
    model = taught([one | {"when": before} for one in objects], labels, advisers="network")
    usual, changed = (
        network_chances(model, [one | {"when": when} for one in objects[:2000]])
        for when in (before, after)
    )
    np.testing.assert_allclose(changed, usual, atol=0.01)
