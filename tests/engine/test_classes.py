"""Rare classes, weighted classes, several at once, hundreds of them, and several trees for each."""

import numpy as np
import pytest

from hedgerow.data.batch import Batch
from hedgerow.explain.answers import MARKS_LISTED
from hedgerow.model import Model
from hedgerow.results import Verdict
from tests.data import stream
from tests.engine.support import audit, best, fed, table, taught


@pytest.mark.parametrize("seed", range(3))
def test_a_class_at_one_percent_is_found_without_tuning(seed):
    values = np.random.default_rng(seed).random((40_000, 8))
    rare = (values[:, 0] > 0.9) & (values[:, 1] < 0.1)
    model = fed(table(values[:10_000], rare[:10_000]))
    found, truth = best(model, table(values[10_000:])) == "1", rare[10_000:]
    assert min(found[truth].mean(), truth[found].mean()) > 0.85


def test_a_class_weight_buys_recall_and_only_withdraws_the_marks_that_it_contradicts():
    rng = np.random.default_rng(0)
    labels = rng.random(20_000) < 0.05
    batch = table(rng.normal(size=(20_000, 2)) + labels[:, None], labels)
    plain, keen = (fed(batch.take(0, 10_000), class_weights=its) for its in ({}, {1: 10}))
    queries, truth = batch.take(10_000, 20_000), labels[10_000:]
    recalls = [np.mean(best(model, queries)[truth] == "1") for model in (plain, keen)]
    assert recalls[1] > recalls[0] + 0.2
    before, after = (model.view().classify(queries) for model in (plain, keen))
    same_best = before.best == after.best
    assert (before.verdicts == after.verdicts)[same_best].all()
    assert (after.verdicts[~same_best] > Verdict.NO).all()


def test_a_class_weight_buys_recall_among_several_labels_too():
    values = np.random.default_rng(0).random((4000, 2))
    labels = [["urgent"] * bool(a > 0.5 and b < 0.3) for a, b in values.tolist()]
    objects = [{"a": a} for a in values[:, 0]]
    plain, keen = (
        taught(objects, labels, multilabel=True, class_weights=weights).view()
        for weights in ({}, {"urgent": 20})
    )
    assert [view.classify_one({"a": 0.8}).classes for view in (plain, keen)] == [(), ("urgent",)]
    assert keen.classify_one({"a": 0.1}).classes == ()


@pytest.mark.parametrize("strategy", ["a", "b"])
def test_an_object_may_have_several_classes_or_none(strategy):
    values = np.random.default_rng(0).random((1000, 2))
    objects = [{"width": width, "height": height} for width, height in values.tolist()]
    labels = [{"wide": x["width"] > 0.5, "tall": x["height"] > 0.5} for x in objects]
    view = taught(objects, labels, multilabel=True).view()
    both, one, none = (
        view.classify_one({"width": width, "height": height}, strategy=strategy)
        for width, height in ((0.9, 0.9), (0.9, 0.1), (0.1, 0.1))
    )
    assert [sorted(its.classes) for its in (both, one)] == [["tall", "wide"], ["wide"]]
    assert (one.yes, one.no, len(both.yes)) == (("wide",), ("tall",), 2)
    assert (none.yes, none.unknown) == ((), (none.best,))  # The best class is never a no.
    assert none.classes == ((none.best,) if strategy == "a" else ())


def test_with_hundreds_of_classes_an_answer_lists_the_marks_that_matter():
    labels = np.random.default_rng(0).permutation(np.arange(6000) % 200)
    batch = table(np.column_stack([labels % 20, labels // 20]), labels)
    view = Model.from_bytes(fed(batch).view().to_bytes()).view()
    answers = view.classify(batch)
    assert np.mean(np.array(view.classes, int)[answers.best] == labels) > 0.99
    short, full = (
        view.classify_one({"x0": 7, "x1": 9}, all_marks=every) for every in (False, True)
    )
    assert short.classes == short.yes == full.yes == ("187",)
    assert len(short.marks) + short.omitted == len(full.marks) == 200
    assert len(short.marks) <= MARKS_LISTED
    assert list(short.marks) == list(full.marks)[: len(short.marks)]


def test_a_third_class_leaves_the_first_two_their_concepts():
    model = taught([{"x": x % 2} for x in range(60)], "ab" * 30)
    before = model.view().concepts()
    model.learn(Batch.from_objects([{"x": 0}], ["c"]))
    assert model.view().concepts("b") == before[1:]
    assert model.view().classify_one({"x": 1}).yes == ("b",)
    audit(model)


def test_extra_trees_improve_the_score_and_stay_out_of_the_concepts():
    batch = stream("outdoor").batch().take(0, 1500)
    one, five = (fed(batch, trees_per_class=trees, advisers="none").view() for trees in (1, 5))
    assert five.totals.right > one.totals.right
    for concept in five.concepts():
        assert sum(its.support for its in concept.complexes) <= concept.rows
