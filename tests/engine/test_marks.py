"""Marks and the paper's answer sets: against reference values, and against known truth."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hedgerow.core import DTYPES, NONE, log_tail, restore
from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.results import Verdict
from hedgerow.settings import Settings
from hedgerow.snapshot.format import unseal
from hedgerow.snapshot.schema import read_schema
from tests.data import oracles
from tests.engine.support import fed, table, taught


def with_leaves(counts):
    """A view whose classes 0, 1, … each have one leaf, with k members among N rows."""
    model = Model(Settings(evidence="paper", advisers="none"))
    head = unseal(model.view().to_parts()["head"]) | {"classes": list(map(str, range(len(counts))))}
    _, trees = restore.schema(model, read_schema(head))
    for k, n in counts[:trees]:
        leaf = np.zeros(1, DTYPES["node"])
        leaf["left"], leaf["members"], leaf["rows"] = NONE, k, n
        restore.tree(model, leaf, np.zeros((0, 1)), np.zeros(0), np.zeros(0))
    return model.view()


def test_every_reference_count_has_its_p_value_and_its_mark_at_each_level():
    for case in oracles()["multi_alpha"]["binomial"]:
        view = with_leaves([(case["k"], case["N"]), (case["N"] - case["k"], case["N"])])
        for alpha, expected in case["labels"].items():
            answer = view.classify_one({}, float(alpha))
            assert answer[0].p_value == answer[1].p_value == pytest.approx(case["p"], rel=1e-9)
            assert answer[0].mark == expected
            assert answer[1].mark == {"yes": "no", "no": "yes"}.get(expected, expected)


def test_the_strategies_give_the_reference_sets():
    for case in oracles()["multi_alpha"]["answer_sets_alpha_005"]:
        view = with_leaves(case["leaf_k_N"])
        for strategy in "ABC":
            answer = view.classify_one({}, 0.05, strategy.lower())
            assert sorted(map(int, answer.classes)) == case[strategy]
            assert [answer[label].mark for label in range(len(answer.marks))] == case["labels"]


@given(st.integers(0, 1500).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n))))
def test_the_binomial_tail_is_exact(counts):
    k, n = counts
    exact = Fraction(sum(math.comb(n, heads) for heads in range(k, n + 1)), 2**n)
    expected = math.log(exact.numerator) - math.log(exact.denominator)
    assert log_tail(k, n) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    "counts",
    [[(1900, 1900), (1901, 1901), (1880, 1890)], [(1, 1901), (1, 1900), (0, 5)]],
    ids=["p rounds to 0", "p rounds to 1"],
)
def test_underflow_makes_no_false_tie(counts):
    assert with_leaves(counts).classify_one({}, strategy="c").classes == ("1",)


def test_a_p_value_equal_to_alpha_is_not_significant():
    view = with_leaves([(5, 5), (0, 5), (0, 5)])
    assert [view.classify_one({}, alpha)[0].mark for alpha in (1 / 32, 0.0313)] == [
        "unknown",
        "yes",
    ]


@pytest.mark.parametrize(
    ("labels", "reason"),
    [
        ("aab", "too_few_examples"),
        ("ab" * 200, "mixed_evidence"),
    ],
    ids=["few", "mixed"],
)
def test_an_unknown_has_its_reason(labels, reason):
    answer = taught([{"x": 1}] * len(labels), labels).view().classify_one({"x": 1})
    assert {(mark.mark, mark.reason) for mark in answer.marks.values()} == {("unknown", reason)}
    assert answer.classes == (answer.best,)


def test_marks_are_unknown_between_the_first_signs_of_a_change_and_its_proof():
    random, reasons = np.random.default_rng(0), set()
    for _ in range(10):
        values = random.random((2300, 2))
        turned = random.random(2300) < np.where(np.arange(2300) < 2000, 0.05, 0.45)
        batch = table(values, (values[:, 0] > 0.5) ^ turned)
        model = fed(batch.take(0, 2000))
        for row in range(2000, 2300):
            if model.view().totals.drift_alarms:
                break
            reasons |= {model.view().classify_one({"x0": x, "x1": 0.5})[0].reason for x in (0, 1)}
            model.learn(batch.take(row, row + 1))
        assert model.view().totals.drift_alarms
    assert "drift_suspected" in reasons


@pytest.mark.parametrize("preset", ["default", "exact"])
@pytest.mark.parametrize("alpha", [0.05, 0.2])
def test_an_honest_yes_is_rare_where_the_class_truly_is_no_majority(preset, alpha):
    wrong, right = [], []
    for seed in range(150):  # one large leaf is marked as a whole, so few seeds say little
        rng = np.random.default_rng(seed)
        values, queries = rng.random((1000, 5)), rng.random((300, 5))
        labels = rng.random(1000) < np.where(values[:, 0] > 0.7, 0.97, 0.5)
        model = fed(table(values, labels), preset=preset, evidence="honest")
        answers = model.view().classify(table(queries), alpha)
        yes = answers.verdicts[:, [answers.classes.index(name) for name in "01"]] == Verdict.YES
        wrong.append(yes[queries[:, 0] <= 0.7].mean(axis=0))
        right.append(yes[queries[:, 0] > 0.7, 1].mean())
    assert np.mean(wrong, axis=0).max() <= alpha
    assert np.mean(right) > 0.5


def test_the_papers_evidence_is_fooled_by_noise_and_honest_evidence_is_not():
    rng, decided = np.random.default_rng(0), {}
    noise, queries = table(rng.random((2000, 5)), rng.integers(2, size=2000)), rng.random((2000, 5))
    for evidence in ("paper", "honest"):
        view = fed(noise, preset="exact", evidence=evidence).view()
        decided[evidence] = np.mean(view.classify(table(queries)).verdicts <= Verdict.NO)
    assert decided["paper"] > 0.15 > 0.05 > decided["honest"]


def test_answers_without_a_single_yes_come_first_in_doubt():
    objects = [{"x": x} for x in ["sure", "sure", "mixed", "mixed"] * 100]
    answers = taught(objects, "aaab" * 100).view().classify(Batch.from_objects(objects[1:3]))
    assert answers.doubt[0] < 1 < answers.doubt[1]
