"""Labels that come after the answer: receipts, backtests, and conformal sets judged as served."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hedgerow.data.batch import Batch
from hedgerow.evaluate import Backtest
from hedgerow.model import Model
from hedgerow.settings import Settings
from tests.data import stream
from tests.engine.support import messy, table, taught, variant


def backtest(batch, delay=0, part_rows=10**9, **settings):
    test = Backtest(Settings(**settings), delay)
    for start in range(0, batch.rows, part_rows):
        assert not test.feed(batch.take(start, start + part_rows))
    return test.finish()


def with_receipts(batch, answers):
    return dataclasses.replace(batch, served=[answers.receipt(row) for row in range(batch.rows)])


def test_quality_is_that_of_the_answer_that_was_served():
    model, old_answer = taught([{"x": 1}] * 50, ["a"] * 50), Batch.from_objects([{"x": 2}], ["b"])
    late = with_receipts(old_answer, model.view().classify(old_answer))
    model.learn(Batch.from_objects([{"x": 2}, {"x": 3}] * 50, "bc" * 50))
    for lesson, right in (late, 0), (old_answer, 1):
        before = model.view().totals
        model.learn(lesson)
        after = model.view().totals
        assert (after.right - before.right, after.set_hits - before.set_hits) == (right, right)


@given(st.integers(0, 5).flatmap(lambda n: st.binary(min_size=32 * n, max_size=32 * n + 1)))
def test_no_receipt_can_spoil_the_scores(data):
    objects, labels = messy(0, rows=40)
    model = taught(objects, labels)
    assert model.learn(Batch.from_objects(objects, labels, None, [b"\x01" + data] * 40)).learned
    assert sum(
        mark.score for mark in model.view().classify_one({}).marks.values()
    ) == pytest.approx(1)


@pytest.mark.parametrize("name", ["default", "multilabel", "mdl"])
@pytest.mark.parametrize("delay", [0, 7, 500])
def test_a_backtest_scores_as_a_model_does_whose_labels_come_late(name, delay):
    settings, objects, labels = variant(name, seed=0, rows=150)
    model, waiting = Model(settings), []
    for x, y in zip(objects, labels, strict=True):
        lesson = Batch.from_objects([x], [y])
        waiting.append(with_receipts(lesson, model.view().classify(lesson)))
        if len(waiting) > delay:
            model.learn(waiting.pop(0))
    for lesson in waiting:
        model.learn(lesson)
    totals, batch = model.view().totals, Batch.from_objects(objects, labels)
    for part_rows in (3, 1000):
        report = backtest(batch, delay, part_rows, **vars(settings))
        assert report.outcomes == totals.outcomes
        for figure in ("accuracy", "coverage", "mean_set_size", "yes_rate", "yes_precision"):
            assert getattr(report, figure) == totals.shares[figure]


def test_a_backtests_figures_on_a_stream_that_can_be_followed_by_eye():
    report = backtest(Batch.from_objects([{}] * 100, "a" * 90 + "b" + "a" * 9))
    assert (report.rows, report.accuracy, report.support) == (100, 0.98, {"a": 99, "b": 1})
    assert (report.majority_accuracy, report.previous_label_accuracy) == (0.99, 0.97)
    assert (report.recall, report.precision) == ({"a": 98 / 99, "b": 0}, {"a": 98 / 99})
    assert report.macro_f1 == pytest.approx(49 / 99)


@pytest.mark.parametrize("name", ["elec", "covertype"])
@pytest.mark.parametrize("delay", [0, 100])
def test_conformal_sets_keep_their_promise_on_drifting_streams(name, delay):
    batch = stream(name).batch().take(0, 12_000)
    loose, tight = (backtest(batch, delay, strategy="conformal", alpha=a) for a in (0.1, 0.05))
    assert loose.coverage > 0.9 - 0.015
    assert tight.coverage > 0.95 - 0.015
    assert loose.mean_set_size < tight.mean_set_size < 0.95 * len(tight.support)


def test_per_class_conformal_sets_cover_a_rare_class_that_plain_ones_give_up():
    rng, model = np.random.default_rng(0), Model()
    labels = rng.random(40_000) < 0.02
    batch = table(rng.normal(size=(40_000, 2)) + 1.2 * labels[:, None], labels)
    hits = {"conformal": [], "conformal_per_class": []}
    for start in range(0, batch.rows, 200):
        part = batch.take(start, start + 200)
        for strategy, found in hits.items() if start else ():
            answers = model.view().classify(part, 0.1, strategy)
            found.extend(answers.chosen[np.arange(200), labels[start : start + 200].astype(int)])
        model.learn(with_receipts(part, answers) if start else part)
    plain, per_class, rare = *map(np.array, hits.values()), labels[200:]
    assert min(per_class[rare].mean(), per_class[~rare].mean(), plain.mean()) > 0.87
    assert plain[rare].mean() < 0.7
    [tracked] = [one for one in model.view().stats().conformal if one.alpha == 0.1]
    assert tracked.observed == pytest.approx(plain.mean(), abs=0.001)
