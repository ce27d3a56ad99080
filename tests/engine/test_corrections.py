"""A label for a known id replaces its row in place, and is no arrival."""

import numpy as np
import pytest

from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.settings import Settings

ROWS = 1500
WEIGHTS = np.random.default_rng(0).integers(50, size=ROWS)
LABELS = np.where(WEIGHTS > 30, "freight", "post")


def teach(model, rows, labels):
    objects, ids = [{"kg": int(WEIGHTS[row])} for row in rows], [f"p{row}" for row in rows]
    return model.learn(Batch.from_objects(objects, labels, ids))


def taught(**settings):
    teach(model := Model(Settings(**settings)), range(ROWS), LABELS)
    return model


@pytest.mark.parametrize(("old", "new"), [("freight", "post"), ("post", "freight")])
@pytest.mark.parametrize("count", [10, 40])
def test_corrections_leave_a_right_rule_standing(old, new, count):
    model, rows = taught(), np.flatnonzero(old == LABELS)[-300::7][:count]
    before = model.view().totals
    assert teach(model, rows, [new] * count).replaced == count
    view = model.view()
    assert [view.classify_one({"kg": kg}).yes for kg in (5, 45)] == [("post",), ("freight",)]
    assert (view.learned, view.stats().window_rows, view.totals.drift_alarms) == (ROWS, ROWS, 0)
    assert view.concepts(new)[0].rows == np.sum(new == LABELS) + count
    assert (view.totals.right, view.totals.marks) == (before.right - count, before.marks)


def test_corrections_can_change_a_rule():
    model, rows = taught(), np.flatnonzero(WEIGHTS < 10)
    teach(model, rows, ["letter"] * len(rows))
    answers = [model.view().classify_one({"kg": kg}).best for kg in (5, 20, 45)]
    assert answers == ["letter", "post", "freight"]


@pytest.mark.parametrize("settings", [{}, {"multilabel": True}, {"trees_per_class": 3}])
def test_the_same_labels_again_change_nothing(settings):
    model = taught(**settings)
    before = model.view().digest, model.view().totals
    rows = np.random.default_rng(1).permutation(ROWS)[:400]
    teach(model, rows, LABELS[rows])
    assert (model.view().digest, model.view().totals) == before
