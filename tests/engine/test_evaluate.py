"""A backtest's figures against scikit-learn's, on the same answers."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from hedgerow.data.batch import Batch
from hedgerow.errors import InputError
from hedgerow.evaluate import Backtest
from hedgerow.model import Model
from hedgerow.results import Verdict
from hedgerow.scoring import CURVE_POINTS_MAX, SCORE_FLOOR, Scores
from hedgerow.settings import Settings


def noisy(rows, seed, multilabel=False):
    """Three classes, of which the last is absent from the first hundred rows."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, 3))
    strengths = 2 * values + random.gumbel(size=values.shape)
    strengths[:100, 2] = -np.inf
    truth = strengths > 1 if multilabel else strengths == strengths.max(axis=1, keepdims=True)
    labels = [[name for name, holds in zip("abc", row, strict=True) if holds] for row in truth]
    return Batch.from_objects([dict(zip("xyz", row, strict=True)) for row in values], labels), truth


def scores_of(answers):
    scores = np.zeros((len(answers), 3))
    scores[:, ["abc".index(name) for name in answers.classes]] = answers.scores
    return scores


def assert_as_scikit_learn(report, truth, scores, multilabel):
    for code, name in enumerate("abc"):
        pair = truth[:, code], scores[:, code]
        expected = metrics.average_precision_score(*pair), metrics.roc_auc_score(*pair)
        found = report.average_precision[name], report.roc_auc[name]
        assert found == pytest.approx(expected, abs=0.002)
    if multilabel:
        right, given = truth.ravel(), scores.ravel()
        loss = metrics.log_loss(right, given.clip(SCORE_FLOOR, 1 - SCORE_FLOOR))
    else:
        given = scores.max(axis=1)
        right = truth[np.arange(len(truth)), scores.argmax(axis=1)] & (given > 0)
        loss = metrics.log_loss([1] * len(truth), scores[truth].clip(SCORE_FLOOR), labels=[0, 1])
    assert report.log_loss == pytest.approx(loss, abs=1e-5)
    # Scikit-learn's bins are closed on the other side.
    shares, means = calibration_curve(right, (given + 1e-12).clip(0, 1), n_bins=10)
    assert [one.share for one in report.calibration] == pytest.approx(shares)
    assert [one.score for one in report.calibration] == pytest.approx(means, abs=1e-6)
    sizes = [one.rows for one in report.calibration]
    assert sum(sizes) == len(given)
    assert report.calibration_error == pytest.approx(np.average(abs(shares - means), weights=sizes))


@pytest.mark.parametrize("multilabel", [False, True])
def test_a_stream_is_scored_as_scikit_learn_would(multilabel):
    (batch, truth), settings = noisy(600, 0, multilabel), Settings(multilabel=multilabel)
    model, scores = Model(settings), []
    for row in range(batch.rows):
        scores.append(scores_of(model.view().classify(batch.take(row, row + 1))))
        model.learn(batch.take(row, row + 1))
    backtest = Backtest(settings)
    for start in range(0, batch.rows, 70):
        backtest.feed(batch.take(start, start + 70))
    report = backtest.finish()
    assert_as_scikit_learn(report, truth, np.concatenate(scores), multilabel)
    assert (report.rows, report.learned, report.tested) == (600, 600, False)
    shares = model.view().totals.shares
    for name in "accuracy", "yes_rate", "yes_precision", "unknown_share", "coverage":
        assert getattr(report, name) == shares[name]


@pytest.mark.parametrize("multilabel", [False, True])
def test_held_out_rows_are_scored_and_not_learned(multilabel):
    (batch, _), (held_out, truth) = noisy(1500, 1, multilabel), noisy(700, 2, multilabel)
    model, backtest = (
        Model(Settings(multilabel=multilabel)),
        Backtest(Settings(multilabel=multilabel)),
    )
    model.learn(batch)
    backtest.feed(batch)
    assert backtest.test(held_out.take(0, 300)) == backtest.test(held_out.take(300, 700)) == []
    report, answers = backtest.finish(), model.view().classify(held_out)
    assert_as_scikit_learn(report, truth, scores_of(answers), multilabel)
    assert (report.rows, report.learned, report.tested) == (700, 1500, True)
    assert sum(report.outcomes.values()) == report.history[-1].rows == 1500
    truth = truth[:, ["abc".index(name) for name in answers.classes]]
    answered = answers.chosen if multilabel else answers.best[:, None] == np.arange(3)
    assert report.macro_f1 == pytest.approx(metrics.f1_score(truth, answered, average="macro"))
    assert report.accuracy == truth[np.arange(700), answers.best].mean()
    assert report.yes_precision == truth[answers.verdicts == Verdict.YES].mean()
    with pytest.raises(InputError, match="once it has been tested"):
        backtest.feed(batch)


def test_a_test_waits_for_late_labels_and_names_its_bad_rows():
    backtest = Backtest(Settings(), delay=1000)
    backtest.feed(Batch.from_objects([{"x": n % 2} for n in range(200)], [1, 2] * 100))
    objects = [{"x": 0}, {"x": "text"}, {"x": 1}, {"x": 1}, {"x": 0}, {"x": 0}]
    rejections = backtest.test(Batch.from_objects(objects, ["1.0", 1, None, "new", [1, 2], 1]))
    assert [(one.row, one.field) for one in rejections] == [(1, "x"), (2, "label"), (4, "label")]
    report = backtest.finish()
    assert (report.rows, report.learned, report.accuracy) == (3, 200, 2 / 3)
    assert report.support == {"1": 2, "2": 0, "new": 1}
    assert report.recall == {"1": 1, "new": 0}
    assert report.roc_auc == {"1": 1, "new": 0.5}


def test_with_nothing_learned_or_nothing_to_test_there_is_still_a_report():
    assert Backtest(Settings()).finish().log_loss == 0
    backtest = Backtest(Settings())
    assert len(backtest.test(Batch.from_objects([{"x": 1}]))) == 1
    backtest.test(Batch.from_objects([{"x": 1}], ["a"]))
    report = backtest.finish()
    assert (report.rows, report.accuracy, report.roc_auc) == (1, 0, {})


def test_a_curve_is_short_and_each_point_is_true():
    random, scores = np.random.default_rng(3), Scores(multilabel=True)
    given = random.beta(0.3, 3, (20_000, 1)).astype(np.float32)
    truth = random.random(given.shape) < given
    scores.add(truth, given)
    curve = scores.ranking(0).curve
    assert CURVE_POINTS_MAX // 2 < len(curve.threshold) <= CURVE_POINTS_MAX
    assert (curve.recall[-1], curve.false_alarms[-1]) == (1, 1)
    flagged = given >= np.array(curve.threshold)
    assert curve.recall == pytest.approx(flagged[truth[:, 0]].mean(axis=0), abs=1e-3)
    assert curve.false_alarms == pytest.approx(flagged[~truth[:, 0]].mean(axis=0), abs=1e-3)
    assert curve.precision == pytest.approx((flagged & truth).sum(0) / flagged.sum(0), abs=1e-3)
    assert scores.calibration_error < 0.01


def untidy(rows, seed):
    """A time, a text and other features, each blank up to some row; a few rows are at fault."""
    random = np.random.default_rng(seed)
    objects, labels = [], []
    firsts = random.permutation([0, 0, 1, 3, 40])
    for row in range(rows):
        amount, channel = random.random(), str(random.choice(["web", "shop"]))
        cells = {
            "paid": f"2024-03-{1 + row % 28:02}T{row % 24:02}:00:00Z",
            "note": " ".join(random.choice(["late", "lost", "twice", "card", "parcel"], 6)),
            "amount": "much" if row > 50 and row % 37 == 0 else amount,
            "channel": channel,
            "items": float(random.integers(5)),
        }
        objects.append({k: v for (k, v), n in zip(cells.items(), firsts, strict=True) if row >= n})
        labels.append(None if row % 41 == 9 else channel if amount > 0.3 else "small")
    return Batch.from_objects(objects, labels), labels


@pytest.mark.parametrize("seed", range(8))
def test_a_backtest_and_learning_take_the_same_rows_and_end_in_the_same_model(seed):
    (batch, labels), declared, step = untidy(400, seed), {"note": "text"}, 30 + 50 * seed
    model, backtest = Model(Settings(), declared), Backtest(Settings(), declared=declared)
    late = Backtest(Settings(), delay=25, declared=declared)
    rejected = set()
    for start in range(0, batch.rows, step):
        part = batch.take(start, start + step).in_columns()
        rejections = list(model.learn(part).rejections)
        assert backtest.feed(part) == late.feed(part) == rejections
        rejected |= {start + one.row for one in rejections}
    learned = [label for row, label in enumerate(labels) if row not in rejected]
    for report in backtest.finish(), late.finish():
        assert report.rows == report.learned == len(learned) < batch.rows
        assert report.majority_accuracy == max(map(learned.count, set(learned))) / len(learned)
    assert backtest.model.view().digest == model.view().digest
