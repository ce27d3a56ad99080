"""Categories by the hundred are learned, and those that have left the window make room."""

import numpy as np
import pytest

from benchmarks.order import lookup
from hedgerow import limits
from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.settings import Settings


@pytest.mark.parametrize(("codes", "classes"), [(40, 40), (300, 10), (600, 2)])
def test_a_lookup_is_learned_as_well_as_a_table_of_counts_would(codes, classes):
    rows = 25 * codes
    batch, code, labels = lookup(codes, classes, rows + 3000, seed=1)
    model, counts = Model(), np.zeros((codes, classes))
    model.learn(batch.take(0, rows))
    np.add.at(counts, (code[:rows], labels[:rows]), 1)
    answers = model.view().classify(batch.take(rows, batch.rows))
    ours, tables = np.array(answers.classes, int)[answers.best], counts.argmax(axis=1)[code[rows:]]
    assert np.mean(ours == labels[rows:]) > np.mean(tables == labels[rows:]) - 0.02


def test_unique_ids_stay_out_of_the_rules():
    random, model = np.random.default_rng(0), Model()
    sizes = random.random(4000)
    objects = [{"order": f"o{row}", "size": size} for row, size in enumerate(sizes)]
    model.learn(Batch.from_objects(objects, (sizes > 0.5) ^ (random.random(4000) < 0.15)))
    rules = [one for concept in model.view().concepts() for one in concept.complexes]
    assert {condition.feature for rule in rules for condition in rule.region} == {"size"}


@pytest.mark.parametrize("reopened", [False, True])
def test_categories_that_have_left_the_window_make_room_for_new_ones(reopened):
    model, gone = Model(Settings(window=400)), range(limits.CATEGORIES_MAX + 200)
    model.learn(Batch.from_objects([{"offer": f"old{n}"} for n in gone], [n % 3 for n in gone]))
    for season in range(4):
        model = Model.from_bytes(model.view().to_bytes()) if reopened else model
        offers = [{"offer": f"s{season}-{n}"} for n in range(3)]
        labels = np.random.default_rng(season).integers(3, size=600)
        model.learn(Batch.from_objects([offers[label] for label in labels], labels))
        assert [model.view().classify_one(offer).yes for offer in offers] == [
            ("0",),
            ("1",),
            ("2",),
        ]
