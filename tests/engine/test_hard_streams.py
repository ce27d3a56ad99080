"""Streams that go wrong in other online learners."""

import math

import numpy as np
import pytest

from hedgerow import Answer, HedgerowClassifier
from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.results import Verdict
from hedgerow.settings import Settings, Strategy
from tests.data import stream
from tests.engine.support import audit, best, fed, messy, table, taught


def accuracy(model):
    return model.view().totals.shares["accuracy"]


@pytest.mark.parametrize("strategy", [one.name.lower() for one in Strategy])
@pytest.mark.parametrize("declared", [{}, {"size": "numeric", "shade": "nominal"}])
@pytest.mark.parametrize("x", [{}, {"size": 1.5, "shade": "dark"}])
def test_a_query_before_any_learning_has_an_empty_typed_answer(strategy, declared, x):
    view = Model(Settings(), declared).view()
    answer = view.classify_one(x, strategy=strategy, explain=True)
    assert answer == Answer(flags=answer.flags)
    assert (answer.yes, answer.no, answer.unknown) == ((), (), ())
    assert view.classify(Batch.from_objects([x] * 20), strategy=strategy).doubt.min() == 2
    assert (view.concepts(), view.events(), view.stats().totals.learned) == ([], [], 0)
    assert not view.concept_tree().children


@pytest.mark.parametrize("nothing", [None, math.nan, np.float32("nan"), ""])
def test_none_nan_and_absent_are_alike(nothing):
    objects, labels = messy(0)
    names = {"never", *(name for x in objects for name in x)}
    filled = [dict.fromkeys(names, nothing) | x for x in objects]
    absent, explicit, single = taught(objects, labels), taught(filled, labels), HedgerowClassifier()
    for x, y in zip(filled, labels, strict=True):
        single.learn_one(x, y)
    assert absent.view().digest == explicit.view().digest == single.digest
    for sparse, full in zip(objects[::25], filled[::25], strict=True):
        assert absent.view().classify_one(sparse) == single.classify_one(full)


@pytest.mark.parametrize("values", [(1.0, 2.0), ("u", "v"), (True, False)])
def test_features_may_come_and_go(values):
    model = Model(Settings(preset="exact"))
    for names in ("abc", "a", "d", "", "cd"):
        objects = [dict.fromkeys(names, value) for value in values]
        assert model.learn(Batch.from_objects(objects, ["first", "second"])).learned == 2
    assert [feature.name for feature in model.view().features] == list("abcd")
    assert model.view().classify_one({"d": values[1]}).best == "second"
    audit(model)


@pytest.mark.parametrize("one", [1, True, "yes"])
@pytest.mark.parametrize("share", [0.5, 0.1])
def test_a_feature_that_is_one_or_absent_decides_the_class(one, share):
    present = np.random.default_rng(0).random((3000, 30)) < share
    objects = [{f"word{i}": one for i in np.flatnonzero(row)} for row in present]
    model = taught(objects, np.where(present[:, 7], "spam", "ham"))
    assert accuracy(model) > 0.99
    [spam] = model.view().concepts("spam")
    assert [[one.feature for one in its.region] for its in spam.complexes] == [["word7"]]


@pytest.mark.parametrize("seed", range(20))
def test_a_file_sorted_by_class_is_remembered(seed):
    segment = stream("segment")
    classes = np.random.default_rng(seed).permutation(sorted(set(segment.labels))).tolist()
    order = sorted(range(len(segment.labels)), key=lambda row: classes.index(segment.labels[row]))
    model = taught([segment.objects[row] for row in order], [segment.labels[row] for row in order])
    assert np.mean(best(model, segment.batch()) == segment.labels) > 0.88


def test_a_sorted_file_with_classes_that_overlap_does_not_favour_its_last():
    rng = np.random.default_rng(0)
    labels = np.arange(5).repeat(2000)
    values = rng.normal(size=(len(labels), 5)) + 2 * np.eye(5)[labels]
    order = rng.permutation(len(labels))
    in_turn, shuffled = (
        np.mean(best(fed(table(values[rows], labels[rows])), table(values)) == labels.astype(str))
        for rows in (slice(None), order)
    )
    assert in_turn > shuffled - 0.05


@pytest.mark.parametrize("seed", range(3))
def test_a_burst_of_fraud_neither_takes_over_nor_is_forgotten(seed):
    rng, model = np.random.default_rng(seed), Model()

    def payments(rows, fraud):
        values = rng.uniform(0, 900, (rows, 4))
        values[:, 0] = rng.uniform(900.01, 1000, rows) if fraud else values[:, 0]
        return table(values, np.full(rows, int(fraud)))

    ordinary = payments(2000, False)
    model.learn(payments(10_000, False))
    for part in [payments(1, True) for _ in range(20)] + [
        payments(n, False) for n in (1, 9, 59_990)
    ]:
        model.learn(part)
        answers = model.view().classify(ordinary)
        assert np.mean(answers.best == 1) < 0.03
        assert np.mean(answers.verdicts[:, 1] == Verdict.YES) < 0.03
    assert not model.view().classify(ordinary).best.any()
    [rule] = model.view().concepts("1")[0].complexes
    [condition] = rule.region
    assert (condition.feature, condition.at_most, rule.exceptions) == ("x0", None, 0)
    assert rule.support >= 17  # up to three beside the cut may still be waiting to move it
    assert 899 < condition.above < 920


@pytest.mark.parametrize("classes", [2, 3])
def test_random_labels_with_an_id_and_many_categories_get_few_yeses(classes):
    yes_shares, leaves = [], []
    for seed in range(60):  # a lone leaf is marked as a whole, so few seeds say little
        rng = np.random.default_rng(seed)
        cells = enumerate(zip(rng.integers(300, size=2500), rng.random(2500).tolist(), strict=True))
        objects = [{"id": f"u{i}", "row": i, "shop": f"s{shop}", "x": x} for i, (shop, x) in cells]
        model, batch = Model(), Batch.from_objects(objects, rng.integers(classes, size=2500))
        for start in range(100, 2500, 100):
            model.learn(batch.take(start - 100, start))
            verdicts = model.view().classify(batch.take(start, start + 100), 0.05).verdicts
            yes_shares.append((verdicts == Verdict.YES).mean(axis=0))
        leaves += [one.leaves for one in model.view().stats().classes]
    assert np.mean(yes_shares, axis=0).max() < 0.05
    assert np.mean(leaves) < 4
    assert np.median(leaves) <= 2


def test_memory_is_bounded_when_every_row_brings_a_new_id_and_category():
    rng, model, sizes = np.random.default_rng(0), Model(Settings(window=1000)), []
    for part in range(60):
        ids = [f"{part}-{row}" for row in range(2000)]
        model.learn(Batch.from_objects([{"id": i} for i in ids], rng.integers(2, size=2000), ids))
        sizes.append(model.nbytes)
    assert max(sizes[40:]) <= 1.1 * max(sizes[:40])  # by then the history of events is full too
    assert len(model.view().features[0].categories) <= 1024


@pytest.mark.parametrize("step", [1, -1])
def test_sorted_values_with_alternating_labels_learn_save_and_load(step):
    values = np.arange(5000)[::step]
    model = fed(table(values[:, None], values % 2), preset="exact")
    view = Model.from_bytes(model.view().to_bytes()).view()
    assert view.digest == model.view().digest
    assert max(one.depth for one in view.stats().classes) <= 40
    assert view.class_tree("0").rows == view.stats().window_rows == 5000
    assert view.concept_tree().children
    assert view.classify_one({"x0": values[0]}, explain=True)[0].explanation.rows == 1


@pytest.mark.parametrize("sentinel", [-999999.0, 1e300])
@pytest.mark.parametrize("name", ["bananas", "weather"])
def test_a_sentinel_value_costs_no_more_than_an_empty_cell(name, sentinel):
    data, rng = stream(name), np.random.default_rng(0)
    objects, labels = data.objects[:6000], data.labels[:6000]
    dirty = [[feature for feature in x if rng.random() < 0.02] for x in objects]
    empty, marked = (
        taught(
            [x | dict.fromkeys(its, cell) for x, its in zip(objects, dirty, strict=True)], labels
        )
        for cell in (None, sentinel)
    )
    assert accuracy(marked) == pytest.approx(accuracy(empty), abs=0.015)


def test_timestamps_one_millisecond_apart_are_told_apart():
    times = 1.8e9 + np.random.default_rng(0).permutation(400) / 1000
    batch = table(times[:, None], times > 1.8e9 + 0.2005)
    model = fed(batch, preset="exact")
    assert (best(model, batch) == np.where(times > 1.8e9 + 0.2005, "1", "0")).all()


@pytest.mark.parametrize("classes", [2, 4])
def test_after_an_abrupt_change_the_old_rule_is_dropped(classes):
    values = np.random.default_rng(0).random((6000, 4))
    old, new = (values[:, 0] * classes).astype(int), (values[:, 1] * classes).astype(int)
    model = fed(table(values[:4000], np.append(old[:3000], new[3000:4000])))
    assert np.mean(best(model, table(values[4000:])).astype(int) == new[4000:]) > 0.95
    alarm = next(event for event in model.view().events(cause="drift") if event.learned > 3000)
    assert 2950 < alarm.began <= alarm.learned < 3100


def test_a_boundary_that_moves_between_clean_classes_is_drift():
    """No change in the mix of classes could turn one leaf over, and leave its neighbour alone."""
    values = np.random.default_rng(0).random((5000, 2))
    upper = np.where(np.arange(5000) < 3000, 0.8, 0.5)
    labels = (values[:, 0] > 0.2).astype(int) + (values[:, 0] > upper)
    model = fed(table(values[:3400], labels[:3400]), advisers="none")
    assert np.mean(best(model, table(values[3400:])).astype(int) == labels[3400:]) > 0.97
    assert 3000 < model.view().events(cause="drift")[0].learned < 3200
