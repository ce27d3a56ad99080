"""What would earn a yes: the change is the smallest, and making it does earn one."""

import itertools

import numpy as np
import pytest

from hedgerow.data.batch import Batch
from hedgerow.errors import InputError
from hedgerow.explain.toward import toward
from hedgerow.model import Model
from hedgerow.results import Edit
from hedgerow.settings import Settings


def taught(objects, label, declared=None, **settings):
    model = Model(Settings(**settings), declared)
    assert not model.learn(Batch.from_objects(objects, list(map(label, objects)))).rejections
    return model.view()


def changed(one, found):
    return one | {edit.feature: edit.to for edit in found.edits}


def loans(rows, seed=0):
    random = np.random.default_rng(seed)
    numbers = random.integers([20, 0, 0], [60, 12, 3], (rows, 3)).tolist()
    return [{"income": a, "years": b, "home": ("own", "rent", "none")[c]} for a, b, c in numbers]


def decision(one):
    secure = one["home"] == "own" and one["years"] > 4
    return "grant" if one["income"] > 50 or secure else "refuse" if one["years"] else "refer"


@pytest.fixture(scope="module")
def lender():
    return taught(loans(6000), decision)


def test_the_change_is_named_with_its_rule_and_evidence(lender):
    found = toward(lender, {"income": 48, "years": 2, "home": "rent"}, "grant")
    assert found.possible
    assert found.edits == (Edit("income", 48, 51, "income from 48 to 51"),)
    assert "were grant where" in found.why
    assert found.explanation.members == found.explanation.rows > 100
    found = toward(lender, {"income": 21, "years": 4, "home": "own"}, "grant")
    assert [edit.text for edit in found.edits] == ["years from 4 to 5"]


def test_an_object_that_has_its_yes_needs_no_change(lender):
    found = toward(lender, {"income": 58, "years": 2, "home": "rent"}, "grant")
    assert (found.possible, found.edits) == (True, ())


@pytest.mark.parametrize("name", ["grant", "refuse", "refer"])
def test_no_smaller_change_earns_the_yes(lender, name):
    def size(one, other):
        gaps = abs(one["income"] - other["income"]) / 39, abs(one["years"] - other["years"]) / 11
        return sum(one[k] != other[k] for k in one), sum(gaps) + (one["home"] != other["home"])

    cells = itertools.product(range(20, 60), range(12), ("own", "rent", "none"))
    every = [dict(zip(("income", "years", "home"), its, strict=True)) for its in cells]
    verdicts = lender.classify(Batch.from_objects(every)).verdicts[:, lender.classes.index(name)]
    with_yes = list(itertools.compress(every, verdicts == 0))
    for one in loans(25, seed=1):
        after = changed(one, toward(lender, one, name))
        assert after in with_yes
        assert size(one, after) == pytest.approx(min(size(one, other) for other in with_yes))


@pytest.mark.parametrize("seed", range(4))
def test_making_the_change_earns_the_yes_whatever_the_object_lacks(seed):
    random, multilabel = np.random.default_rng(seed), seed == 3

    def make(hues):
        one = {"x": random.normal() * 10.0 ** (3 * seed - 4), "y": round(random.random(), 2)}
        one |= {"hue": str(random.choice(hues)), "vip": bool(random.integers(2))}
        return {name: value for name, value in one.items() if random.random() > 0.15}

    def label(one):
        holds = one.get("x", 0) > 0 and one.get("hue") == "red", "y" not in one, one.get("vip")
        its = [name for name, true in zip("abc", holds, strict=True) if true]
        return its if multilabel else [*its, "d"][0]

    view = taught([make(["red", "blue"]) for _ in range(2000)], label, multilabel=multilabel)
    for one, name in itertools.product([{}, *(make(["red", "new"]) for _ in range(15))], "abc"):
        found = toward(view, one, name, 0.01)
        assert found.possible
        mark = view.classify_one(changed(one, found), 0.01, explain=True)[name]
        assert (mark.mark, mark.explanation) == ("yes", found.explanation)
        assert all(edit.to != edit.was for edit in found.edits)


def test_a_number_changes_by_the_steps_that_it_is_written_in():
    amounts = [{"amount": cents / 100} for cents in np.random.default_rng(0).permutation(2000) + 1]
    view = taught(amounts * 2, lambda one: "large" if one["amount"] > 12 else "small")
    assert toward(view, {"amount": 3}, "large").edits[0].to == 12.01
    assert toward(view, {"amount": 15}, "small").edits[0].to == 12


def test_without_evidence_it_says_that_there_is_none():
    view = taught([{"x": n} for n in range(6)], lambda one: one["x"] // 3)
    found = toward(view, {"x": 0}, "1.0")
    assert (found.class_name, found.possible, found.edits) == ("1", False, ())
    assert found.why == "no rule has the evidence to give class 1 a yes at alpha 0.05"


@pytest.mark.parametrize(
    ("one", "name", "alpha", "message"),
    [
        ({}, "waive", None, "no class 'waive'"),
        ({"income": "high"}, "grant", None, "income"),
        ({}, "grant", 2, "alpha"),
    ],
)
def test_bad_input_is_refused(lender, one, name, alpha, message):
    with pytest.raises(InputError, match=message):
        toward(lender, one, name, alpha)
