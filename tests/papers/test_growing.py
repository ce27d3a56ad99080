"""The criteria and stopping rules, as the grower applies them."""

import numpy as np
import pytest

from benchmarks.studies import donskoy
from benchmarks.studies.table_tree import TableTree
from hedgerow.core import hypothesis_bits
from hedgerow.data.batch import Batch
from hedgerow.explain.stats import tree_bounds
from hedgerow.model import Model
from hedgerow.settings import Criterion, Settings, Stop
from tests.data import oracles

BITS = 8


def grown(values, classes, **settings):
    return TableTree(values, [False] * values.shape[1], classes, Settings(**settings))


def four_leaf_rule(seed, rows=2000, noise=0.1):
    rng = np.random.default_rng(seed)
    values = rng.integers(2, size=(rows, BITS)).astype(float)
    truth = (values[:, 0] + values[:, 1] * values[:, 2]) > 0
    return values, (truth ^ (rng.random(rows) < noise)).astype(int)


@pytest.mark.parametrize("procedure", donskoy.PROCEDURES)
@pytest.mark.parametrize("shape", ["5x50", "2x50", "5x100"])
def test_table_5_is_reproduced(shape, procedure):
    expected = oracles()["criteria"]["table_5"]["reproduced"][shape][procedure]
    leaves = donskoy.random_table_leaves(procedure, shape, runs=100)
    assert abs(donskoy.standard_errors(leaves, *expected)) < 4


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("E", {"criterion": "entropy"}),
        ("G", {"criterion": "gini_unweighted"}),
        ("D", {"criterion": "listd"}),
        ("twoing", {"criterion": "twoing"}),
        ("LISTBB", {"criterion": "listbb"}),
        ("LISTBB(4)", {"criterion": "listbb", "listbb_p": 4}),
    ],
)
def test_the_grower_picks_the_papers_test_in_example_1(name, settings):
    example = oracles()["criteria"]["example_1"]
    rows = np.array(example["rows"])
    stump = grown(rows[:, :-1].astype(float), rows[:, -1], stop="purity", max_depth=1, **settings)
    moved = stump.predict(np.eye(5)) != stump.predict(np.zeros((1, 5)))
    assert [f"x{feature + 1}" for feature in np.flatnonzero(moved)] == [example["winners"][name]]


@pytest.mark.parametrize("criterion", [one.name.lower() for one in Criterion])
def test_every_criterion_grows_to_purity(criterion):
    rng = np.random.default_rng(0)
    values, classes = rng.random((60, 3)), rng.integers(3, size=60)
    tree = grown(values, classes, criterion=criterion, stop="purity", max_depth=64)
    assert (tree.predict(values) == classes).all()


def test_listb_can_draw_any_test():
    def chosen(seed):
        stump = grown(
            np.eye(4)[:, :3], np.arange(4), criterion="listb", stop="purity", max_depth=1, seed=seed
        )
        return tuple(stump.predict(np.eye(3)) != stump.predict(np.zeros((1, 3))))

    assert len(set(map(chosen, range(20)))) == 3


def test_listbb_builds_no_chain_on_numeric_features():
    rng = np.random.default_rng(0)
    values = rng.random((500, 5))
    classes = ((values[:, 0] + values[:, 1] > 1) ^ (rng.random(500) < 0.1)).astype(int)
    tree = grown(values, classes, criterion="listbb", stop="purity", max_depth=64)
    assert (tree.predict(values) == classes).all()
    assert tree.depth < tree.leaves / 3


@pytest.mark.parametrize("stop", ["penalty", "mdl", "risk"])
def test_rules_that_weigh_size_find_the_true_size(stop):
    on_rule = [grown(*four_leaf_rule(seed), stop=stop).leaves for seed in range(5)]
    on_noise = [grown(*four_leaf_rule(seed, noise=0.5), stop=stop).leaves for seed in range(5)]
    assert (np.median(on_rule), np.median(on_noise)) == (4, 1)


def test_plus_five_stops_just_before_the_tree_could_fit_anything():
    leaves = grown(*four_leaf_rule(0, rows=100, noise=0.5), stop="plus_five").leaves
    bits = [hypothesis_bits(BITS, size, 2) for size in (leaves, leaves + 1)]
    assert bits[0] <= 100 - 5 < bits[1]


def test_only_purity_splits_without_a_gain():
    values, classes = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
    assert [grown(values, classes, stop=stop).leaves for stop in ("gain", "purity")] == [1, 4]


def test_the_limits_hold():
    table = four_leaf_rule(0, rows=200, noise=0.3)
    assert grown(*table, stop="purity", max_leaves=7).leaves == 7
    assert grown(*table, stop="purity", max_depth=3).depth == 3
    assert grown(*table, stop="purity", min_rows=200).leaves == 2


def learned(settings):
    values, classes = four_leaf_rule(0, rows=1000, noise=0.0)
    model = Model(Settings(**settings))
    model.learn(Batch.from_objects([dict(enumerate(row)) for row in values.tolist()], classes))
    return model.view().stats()


@pytest.mark.parametrize(
    "settings",
    [{"criterion": one.name.lower()} for one in Criterion]
    + [{"stop": one.name.lower()} for one in Stop],
    ids=str,
)
def test_every_setting_learns_a_stream(settings):
    assert learned(settings).recent.shares["accuracy"] > 0.75  # the majority class has 0.625


def test_stats_bound_each_tree_on_its_fresh_rows():
    for one in learned({}).classes:
        assert 0 < one.bounds.fresh_rows < 1000
        assert one.bounds == tree_bounds(BITS, one.leaves, one.bounds.fresh_rows, 0)
