"""A row that comes again under its id takes its old place, and is no new arrival."""

import numpy as np
import pytest

from hedgerow.data.batch import Batch
from tests.engine.support import audit, messy, numbered, taught, tickets


@pytest.mark.parametrize("stream", [messy(0), tickets(0, 400, rich=True)], ids=["table", "text"])
def test_the_same_labels_again_change_nothing(stream):
    model = taught(*stream, numbered(400))
    digest = model.view().digest
    assert model.learn(Batch.from_objects(*stream, numbered(400))).replaced == 400
    assert model.view().digest == digest


def test_a_correction_amends_the_figures_of_quality_and_raises_no_alarm():
    values = np.random.default_rng(0).random(2000)
    objects, labels = [{"x": x} for x in values], np.where(values > 0.5, "high", "low")
    model, rows = (
        taught(objects, labels, numbered(2000)),
        1000 + np.flatnonzero(values[1000:] > 0.8)[:10],
    )
    before, ids = model.view().totals, [f"id{row}" for row in rows]
    model.learn(Batch.from_objects([objects[row] for row in rows], ["low"] * 10, ids))
    after = model.view().totals
    assert (after.learned, after.right, after.drift_alarms) == (2000, before.right - 10, 0)
    assert model.view().classify_one({"x": 0.9}).yes == ("high",)
    model.learn(Batch.from_objects([objects[row] for row in rows], ["high"] * 10, ids))
    assert (model.view().totals.right, model.view().totals.yes_right) == (
        before.right,
        before.yes_right,
    )
    audit(model)
