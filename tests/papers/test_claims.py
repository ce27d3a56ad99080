"""The papers' claims on public data, at sizes that suit a test."""

import numpy as np
import pytest

from benchmarks.backtests import backtest
from benchmarks.studies import multi_alpha, on_streams, robustness
from benchmarks.studies.common import TREES_ALONE, as_table
from benchmarks.studies.table_tree import TableTree
from hedgerow.model import Model
from hedgerow.settings import Settings
from tests.data import oracles, stream


def first_rows(name, rows):
    return stream(name).take(range(len(stream(name).labels))[:rows])


def test_set_quality_has_the_reference_values():
    its = oracles()["multi_alpha"]["metrics"]
    chosen = np.array([[label in one for label in range(3)] for one in its["sets"]])
    found = multi_alpha.quality(chosen, np.eye(3, dtype=bool)[its["truth"]])
    expected = [its[name] for name in ("weighted_accuracy", "mean_size", "multi_share")]
    assert list(found) == pytest.approx(expected, abs=1e-6)


def test_a_tree_for_each_class_is_about_as_accurate_as_one_tree():
    results = multi_alpha.over_splits(stream("dermatology"))
    means = {name: np.mean(splits, axis=0)[0] for name, splits in results.items()}
    assert means["c, evidence=paper"] > means["one tree, stop=penalty"] - 0.04


@pytest.mark.parametrize("name", ["segment", "phishing", "adult"])
def test_the_concept_tree_is_within_three_points_of_the_default(name):
    default, by_concepts = on_streams.both_accuracies(
        first_rows(name, 2500), Model(Settings(**TREES_ALONE))
    )
    assert by_concepts > default - 3 > 70


def test_the_baseline_refits_at_each_wrong_answer():
    settings, zoo = Settings(stop="purity"), stream("zoo")
    values, nominal, classes = as_table(zoo)
    tree, refits = None, []
    for row in range(len(classes)):
        if tree is None or tree.predict(values[row : row + 1])[0] != classes[row]:
            tree = TableTree(values[: row + 1], nominal, classes[: row + 1], settings)
            refits.append(row)
    found = robustness.by_refitting(zoo, settings)
    assert np.flatnonzero(found.rebuilt).tolist() == refits
    assert found.rows_revisited == sum(refits) + len(refits)


def test_on_noisy_data_far_fewer_rows_are_revisited_than_by_refitting():
    adult = first_rows("adult", 1500)
    refitted = robustness.by_refitting(adult, Settings(stop="purity"))
    ours = robustness.by_hedgerow(adult, Settings())
    assert ours.rows_revisited < refitted.rows_revisited / 10
    assert ours.accuracy > refitted.accuracy - 0.01


def test_exact_concepts_are_as_accurate_as_growing_to_purity_on_clean_data():
    nursery = on_streams.shuffled(stream("nursery")).batch()
    exact = backtest(nursery, preset="exact", **TREES_ALONE).accuracy
    assert exact > backtest(nursery, stop="purity", **TREES_ALONE).accuracy - 0.005 > 0.96


@pytest.mark.parametrize(
    ("settings", "rival"),
    [
        ({"preset": "exact"}, {"stop": "purity"}),
        ({"criterion": "listbb"}, {"criterion": "listbb", "stop": "purity"}),
    ],
)
def test_the_papers_settings_learn_a_clean_vote_among_rare_categories(settings, rival):
    def accuracy(its):
        votes = map(on_streams.vote, range(3))
        return np.mean([backtest(batch, **its, **TREES_ALONE).accuracy for batch in votes])

    assert accuracy(settings) > accuracy(rival) - 0.005 > 0.94
