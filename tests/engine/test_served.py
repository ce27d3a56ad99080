"""Marks from the record of served answers: the promise, and what withholds a mark."""

import dataclasses
import random
import string
import warnings

import numpy as np
import pytest

from hedgerow import HedgerowClassifier
from hedgerow.data.batch import Batch
from hedgerow.evaluate import Backtest
from hedgerow.model import Model
from hedgerow.reports import Update
from hedgerow.results import Verdict
from hedgerow.settings import Settings
from tests.engine.support import fed, numbered, table, taught, tickets


def blobs(rows, seed=0, classes=6):
    """Classes around points, which overlap, and which rules fit badly."""
    random = np.random.default_rng(seed)
    centres, labels = (
        np.random.default_rng(9).normal(size=(classes, 6)),
        random.integers(classes, size=rows),
    )
    return centres[labels] + 0.8 * random.normal(size=(rows, 6)), labels


def kept(view, values, labels, alpha=0.05, strategy=None):
    """The shares of objects with a yes, of yeses that are right, and of true classes marked no."""
    answers = view.classify(table(values), alpha, strategy)
    truth = np.array(answers.classes)[None] == labels.astype(str)[:, None]
    yes, no = answers.verdicts == Verdict.YES, answers.verdicts == Verdict.NO
    best = answers.best[:, None] == np.arange(len(answers.classes))
    assert not (no & best).any()
    assert not (yes & ~best).any()
    return yes.any(axis=1).mean(), (yes & truth).sum() / max(1, yes.sum()), no[truth].mean()


def payments(rows, seed=0):
    rng = random.Random(seed)
    objects = [{"amount": rng.uniform(0, 1000), "country": rng.choice("fd")} for _ in range(rows)]
    return objects, ["fraud" if x["amount"] > 700 else "ok" for x in objects]


@pytest.mark.parametrize("alpha", [0.02, 0.05, 0.2])
@pytest.mark.parametrize(
    "settings",
    [{}, {"advisers": "none"}, {"class_weights": {"1": 5}}, {"trees_per_class": 3}],
    ids=str,
)
def test_alpha_bounds_the_wrong_yeses_and_the_missed_classes(alpha, settings):
    view = fed(table(*blobs(6000)), **settings).view()
    share, right, missed = kept(view, *blobs(6000, seed=1), alpha)
    assert right > 1 - 1.2 * alpha or share == 0
    assert missed < 1.2 * alpha
    assert share > 0.2 or alpha < 0.05


@pytest.mark.parametrize("strategy", ["a", "c", "adt", "conformal"])
def test_no_strategy_lets_a_mark_contradict_the_best_class(strategy):
    view = fed(table(*blobs(1500))).view()
    share, right, _ = kept(view, *blobs(1500, seed=1), 0.1, strategy)
    assert (share > 0.3, right > 0.88) == (True, True)


def test_a_p_value_is_the_least_alpha_that_gives_the_mark():
    view = fed(table(*blobs(3000))).view()
    for values in blobs(40, seed=1)[0]:
        x = {f"x{place}": value for place, value in enumerate(values)}
        for name, mark in view.classify_one(x).marks.items():
            if mark.p_value < 0.9:
                assert view.classify_one(x, mark.p_value * 1.001)[name].mark != "unknown"
                assert view.classify_one(x, mark.p_value * 0.999)[name].mark == "unknown"


@pytest.mark.parametrize("delay", [0, 100])
def test_a_backtest_keeps_the_promise_and_agrees_with_the_models_own_figures(delay):
    run = Backtest(Settings(), delay)
    run.feed(table(*blobs(6000)))
    report, stats = run.finish(), run.model.view().stats()
    assert (report.yes_precision > 0.945, report.missed_rate < 0.055) == (True, True)
    assert list(report.automation) == list(stats.automation)
    assert dataclasses.astuple(report.automation[2]) == (
        0.05,
        report.yes_rate,
        report.yes_precision,
    )
    assert report.missed_rate == stats.totals.shares["missed_rate"]


def test_several_labels_keep_the_promise_too():
    values, labels = blobs(8000)
    sets = [
        [f"c{label}", *["high"] * int(x[0] > 0)] for x, label in zip(values, labels, strict=True)
    ]
    run = Backtest(Settings(multilabel=True))
    run.feed(Batch.from_objects([dict(enumerate(x)) for x in values], sets))
    report = run.finish()
    assert (report.yes_rate > 0.5, report.yes_precision > 0.945) == (True, True)
    assert report.missed_rate < 0.055


@pytest.mark.parametrize("classes", [2, 6])
def test_a_file_sorted_by_class_keeps_the_promise_on_fresh_objects(classes):
    (values, labels), fresh = blobs(4000, classes=classes), blobs(5000, 1, classes)
    order = np.argsort(labels, kind="stable")
    share, right, missed = kept(fed(table(values[order], labels[order])).view(), *fresh)
    assert (right > 0.935, missed < 0.06) == (True, True)
    assert share > 0.85 * kept(fed(table(values, labels)).view(), *fresh)[0]


def test_yeses_stop_within_a_thousand_labels_once_labels_turn_unreliable():
    random = np.random.default_rng(0)
    values = random.random((6000, 3))
    flipped = (np.arange(6000) >= 5000) & (random.random(6000) < 0.2)
    model = fed(table(values, (values[:, 0] + values[:, 1] > 1) ^ flipped))
    assert (
        model.view().classify(table(values[:1000] + 1e-3)).verdicts == Verdict.YES
    ).mean() < 0.02


def test_a_region_that_is_only_mostly_one_class_gets_no_yes():
    objects, labels = payments(4000)
    rng = random.Random(1)
    view = taught(objects, [y if rng.random() < 0.65 else "ok" for y in labels]).view()
    assert view.classify_one({"amount": 100, "country": "f"}).yes == ("ok",)
    doubtful = view.classify_one({"amount": 900, "country": "f"})
    assert (doubtful.yes, doubtful["fraud"].reason) == ((), "mixed_evidence")
    assert view.classify_one({"amount": 900, "country": "f"}, alpha=0.45).yes == ("fraud",)


def test_a_mark_stands_without_a_value_only_if_that_value_would_not_matter():
    view = taught(*payments(1500)).view()
    undecided, settled = view.classify_one({"country": "f"}), view.classify_one({"amount": 950})
    assert {mark.reason for mark in undecided.marks.values()} == {"missing_value"}
    assert [(flag.feature, flag.kind) for flag in undecided.flags] == [
        ("amount", "missing_feature")
    ]
    assert settled.yes == ("fraud",)


def test_a_new_category_is_like_no_other_and_withholds_the_marks_that_rest_on_it():
    for count in 8, 300:
        countries = [f"c{n % count}" for n in range(60 * count)]
        labels = [f"team{int(name[1:]) % 8}" for name in countries]
        view = taught([{"country": name} for name in countries], labels).view()
        answer = view.classify_one({"country": "new"}, explain=True)
        assert (answer.yes, answer[answer.best].reason) == ((), "unfamiliar")
        assert min(one.distance for one in answer.precedents) > 0
    near = view.classify_one({"country": "c255"}, explain=True).precedents
    assert {one.classes for one in near if one.distance == 0} == {("team7",)}


def gibberish(rng, words):
    return " ".join("".join(rng.choices(string.ascii_lowercase, k=6)) for _ in range(words))


def test_text_unlike_any_that_was_learned_gets_no_yes():
    objects, labels = tickets(0, 1200)
    view = taught(objects, ["tech" if y == "tech" else "other" for y in labels]).view()
    assert view.classify_one(tickets(1, 1)[0][0]).yes
    for seed in range(30):
        answer = view.classify_one({"message": gibberish(random.Random(seed), 5)})
        assert (answer.yes, answer[answer.best].reason) == ((), "unfamiliar")
        assert [(flag.feature, flag.kind) for flag in answer.flags] == [("message", "unfamiliar")]


def test_repeats_of_noise_earn_fresh_objects_no_yes():
    random = np.random.default_rng(0)
    values, labels = random.random((400, 8)), random.integers(2, size=400)
    rows = random.permutation(np.tile(np.arange(400), 6))
    view = fed(table(values[rows], labels[rows])).view()
    assert (view.classify(table(random.random((1000, 8)))).verdicts == Verdict.YES).mean() < 0.01


def test_a_row_of_the_window_gets_its_yes_though_no_row_has_yet_repeated():
    objects, labels = payments(1000)
    view = taught(objects, labels).view()
    assert view.classify_one(max(objects, key=lambda x: x["amount"])).yes == ("fraud",)


def test_every_mark_shows_its_rule_and_never_leans_on_one_that_disagrees():
    view, disagreeing = fed(table(*blobs(3000, classes=12))).view(), 0
    for values in blobs(150, 1, classes=12)[0]:
        answer = view.classify_one({f"x{n}": x for n, x in enumerate(values)}, explain=True)
        for mark in answer.marks.values():
            rule = mark.explanation
            holds = 2 * rule.members > rule.rows
            assert f"{rule.members} of {rule.rows} were" in mark.why
            assert rule.verdict in ("yes" if holds else "no", "unknown")
            assert rule.verdict == "unknown" or rule.p_value < 0.05
            against = mark.mark == ("no" if holds else "yes")
            assert ("although its rule says otherwise" in mark.why) == against
            disagreeing += against
    assert disagreeing


def test_honest_evidence_never_contradicts_the_score():
    answers = (
        fed(table(*blobs(3000, classes=12)), evidence="honest")
        .view()
        .classify(table(blobs(2000, 1, 12)[0]))
    )
    assert (answers.verdicts == Verdict.YES).any()
    assert (answers.scores[answers.verdicts == Verdict.YES] >= 0.5).all()
    assert (answers.verdicts[np.arange(2000), answers.best] != Verdict.NO).all()


@pytest.mark.parametrize(
    "update",
    [Update({"evidence": "served"}), Update({"evidence": "served"}, {"1": "0"}, ban=("x5",))],
)
def test_an_update_takes_the_record_from_the_window(update):
    model = fed(table(*blobs(4000)), evidence="honest")
    model.update(update)
    values, labels = blobs(5000, seed=1)
    share, right, missed = kept(
        model.view(), values, np.where(labels == 1, 0 if update.rename else 1, labels)
    )
    assert (share > 0.2, right > 0.935, missed < 0.06) == (True, True, True)


def test_corrections_reach_the_record():
    objects, labels = payments(2000)
    ids, rng = numbered(2000), random.Random(2)
    wrong = [row for row in range(2000) if rng.random() < 0.15]
    noisy = list(labels)
    for row in wrong:
        noisy[row] = "ok" if labels[row] == "fraud" else "fraud"
    model, x = taught(objects, noisy, ids), {"amount": 100, "country": "f"}
    assert not model.view().classify_one(x).yes
    model.learn(
        Batch.from_objects(*([its[row] for row in wrong] for its in (objects, labels, ids)))
    )
    assert model.view().classify_one(x).yes == ("ok",)


@pytest.mark.parametrize("update", [Update(rename={"b": "a"}), Update({"alpha": "0.2"})])
def test_no_count_falls_below_zero_when_corrections_follow_an_update(update):
    rng = random.Random(0)
    objects = [{"x": rng.random()} for _ in range(1500)]
    labels = ["other" if x["x"] < 0.1 else rng.choice("ab") for x in objects]
    model = taught(objects, labels, numbered(1500))
    model.update(update)
    model.learn(Batch.from_objects(objects[500:900], ["new"] * 400, numbered(400, 500)))
    stats = Model.from_bytes(model.view().to_bytes()).view().stats()
    tallies = [stats.totals, *(period.tally for period in stats.by_objects[100])]
    assert min(min(dataclasses.astuple(tally)) for tally in tallies) >= 0
    assert sum(period.tally.right for period in stats.by_objects[100]) == stats.totals.right


def test_predictions_warn_of_a_column_that_was_renamed():
    model = HedgerowClassifier()
    model.learn_many(*payments(300))
    renamed = {"Amount": 900, "country": "f"}
    with pytest.warns(UserWarning, match="no value for 'amount'"):
        model.predict_one(renamed)
    with pytest.warns(UserWarning, match="no value for 'amount'"):
        model.predict_many([renamed] * 3)
    with warnings.catch_warnings(action="error"):
        model.predict_many([renamed, {"amount": 900, "country": "f"}])
