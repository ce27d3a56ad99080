"""Trees stay small, keep what matters to each class, and say what they mean."""

import numpy as np
import pytest

from hedgerow.explain.render import tree_dot, tree_text
from hedgerow.settings import Settings
from tests.engine.support import audit, best, fed, table, taught


def leaves(model):
    return max(one.leaves for one in model.view().stats().classes)


def rules(model, name):
    return [one.rule for one in model.view().concepts(name)[0].complexes]


def test_a_smooth_boundary_gets_few_rules_and_no_worse_a_score():
    random = np.random.default_rng(0)
    values = random.normal(size=(24_000, 6))
    labels = values.sum(axis=1) + random.normal(size=len(values)) > 0
    batch, test = table(values[:20_000], labels[:20_000]), table(values[20_000:])
    small, large = fed(batch), fed(batch, min_gain=0)
    assert leaves(small) <= 30 < leaves(large) / 4
    assert small.view().totals.rebuilt < large.view().totals.rebuilt / 2
    right = [np.mean(best(its, test).astype(int) == labels[20_000:]) for its in (small, large)]
    assert right[0] > right[1] - 0.01
    audit(small)


def test_a_rare_class_is_judged_on_its_own_scale():
    values = np.random.default_rng(0).random((30_000, 4))
    rare = (values[:, 1] > 0.999) | (values[:, 2] < 0.001)
    model = fed(table(values, np.where(rare, 2, values[:, 0] > 0.5)))
    assert sorted(rule.split(" and ")[-1][:4] for rule in rules(model, "2")) == ["x1 >", "x2 <"]


def test_splits_that_came_first_give_way_once_they_no_longer_matter():
    """The first rows are of another site, where another feature decides."""
    random = np.random.default_rng(0)
    values = random.random((60_000, 3))
    values[:, 0] = np.arange(len(values)) > 300
    labels = np.where(values[:, 0], values[:, 1], values[:, 2]) > 0.5
    labels ^= random.random(len(values)) < 0.1
    early, late = (fed(table(values[:rows], labels[:rows]), min_gain=0.02) for rows in (300, None))
    assert rules(early, "1")[0].startswith("x2 >")
    assert [rule[:4] for rule in rules(late, "1")] == ["x1 >"]


def test_a_split_that_gains_little_is_kept_for_those_below_it():
    values = np.random.default_rng(0).random((8000, 2))
    labels = (values[:, 0] > 0.45) ^ (values[:, 1] > 0.45)
    model = fed(table(values[:6000], labels[:6000]), advisers="none")
    assert np.mean(best(model, table(values[6000:])).astype(int) == labels[6000:]) > 0.98


@pytest.mark.parametrize("settings", [{"preset": "exact"}, {"stop": "purity"}])
def test_the_papers_stopping_rules_take_no_notice_of_min_gain(settings):
    random = np.random.default_rng(0)
    batch = table(random.random((600, 3)), random.integers(2, size=600))
    usual, strict = (fed(batch, min_gain=gain, **settings).view() for gain in (0, 0.2))
    assert usual.concepts() == strict.concepts()


def scores_with_gaps():
    random = np.random.default_rng(0)
    scores = random.integers(-3, 8, size=2000).tolist()
    labels = (np.array(scores) < 0) ^ (random.random(2000) < 0.1)
    return [{} if score < 0 else {"adls": score} for score in scores], labels


def test_a_cut_that_only_parts_off_the_missing_says_so():
    model = taught(*scores_with_gaps())
    assert (rules(model, "true"), rules(model, "false")) == (
        ["adls is missing"],
        ["adls is present"],
    )
    assert [model.view().classify_one({"adls": n}).best for n in (-50, 50)] == ["false"] * 2


def test_a_model_that_keeps_such_a_cut_says_that_no_value_passed_it():
    [rule] = rules(taught(*scores_with_gaps(), settings=Settings(min_gain=0)), "true")
    assert rule.startswith("(adls is missing, or adls ")
    assert rule.endswith(" as it never was)")


def test_a_root_says_why_it_has_fewer_rows_than_the_window():
    values = np.random.default_rng(0).random((4000, 2))
    labels = np.append(values[:3000, 0], values[3000:, 1]) > 0.5
    assert not fed(table(values[:3000], labels[:3000])).view().class_tree("1").branch
    root = fed(table(values, labels)).view().class_tree("1")
    assert root.rows < 1200
    note = f"without {4000 - root.rows:,} of the window's 4,000 rows, which a drift made obsolete"
    assert tree_text(root).startswith(note)
    assert note in tree_dot(root)


def test_a_leaf_of_the_concept_tree_names_the_class_that_most_of_its_objects_have():
    """The rules have dropped the rows from before the drift, but the window still has them."""
    values = np.random.default_rng(0).random((4000, 1))
    labels = (values[:, 0] > 0.5) ^ (np.arange(4000) > 3000)
    below, above = fed(table(values, labels)).view().concept_tree().children
    assert below.label == "class 0, but the rules give class 1"
    assert above.label == "class 1, but the rules give class 0"
    assert below.members > 0.7 * below.rows
