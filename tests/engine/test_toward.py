"""What would earn a yes: the change is the smallest, and making it does earn one."""

import itertools
from datetime import UTC, datetime, timedelta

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


def test_a_fixed_feature_is_left_alone(lender):
    one = {"income": 48, "years": 2, "home": "rent"}
    found = toward(lender, one, "grant", fixed=["income"])
    assert changed(one, found) == {"income": 48, "years": 5, "home": "own"}
    assert toward(lender, one, "grant", fixed="income") == found
    found = toward(lender, one, "grant", fixed=["income", "home"])
    assert (found.possible, found.edits) == (False, ())
    assert found.why.endswith(", and that is fixed")
    with pytest.raises(InputError, match="no feature 'incom' to keep fixed"):
        toward(lender, one, "grant", fixed=["incom"])


def test_a_fixed_time_keeps_its_hour():
    view = taught([{"at": at} for at in moments(2000)], lambda one: one["at"].hour < 6)
    assert not toward(view, {"at": "2026-03-04T09:30:00Z"}, "true", fixed=["at"]).possible


def test_where_a_rules_edge_is_in_doubt_the_change_goes_as_deep_as_a_yes_needs():
    random = np.random.default_rng(0)
    objects = [
        dict(zip("abc", row, strict=True))
        for row in random.normal(size=(6000, 3)).round(2).tolist()
    ]
    view = taught(objects, lambda one: one["a"] + one["b"] + 0.6 * random.normal() > 0)
    for one in [one for one in objects if one["a"] + one["b"] < 0][:12]:
        found = toward(view, one, "true")
        after = changed(one, found)
        assert view.classify_one(after).yes == ("true",)
        assert 0 < after["a"] + after["b"] < 1.5
        for edit in found.edits:
            assert view.classify_one(after | {edit.feature: edit.was}).yes != ("true",)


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


NEW_YEAR = datetime(2026, 1, 1, tzinfo=UTC)


def moments(rows, days=700):
    seconds = np.random.default_rng(0).integers(days * 86_400, size=rows).tolist()
    return [NEW_YEAR + timedelta(seconds=one) for one in seconds]


@pytest.mark.parametrize(
    ("holds", "start", "nearest"),
    [
        (lambda at: at.hour < 6, "2026-03-04T09:30:00Z", "2026-03-04T05:59:59Z"),
        (lambda at: at.hour < 6, "2026-03-04T21:30:00+01:00", "2026-03-05T00:00:00+01:00"),
        (lambda at: at.weekday() > 4, "2026-03-05T12:00:00Z", "2026-03-07T00:00:00Z"),
        (lambda at: at.month in (2, 8), "2026-03-20T12:00:00Z", "2026-02-28T23:59:59Z"),
        (lambda at: at.weekday() == 0 and at.hour > 17, "2026-03-07", "2026-03-09T18:00:00Z"),
    ],
)
def test_a_rule_on_part_of_a_time_is_met_by_moving_the_time(holds, start, nearest):
    view = taught([{"at": at} for at in moments(4000)], lambda one: holds(one["at"]))
    found = toward(view, {"at": start}, "true")
    assert [(edit.feature, edit.to) for edit in found.edits] == [("at", nearest)]
    assert view.classify_one({"at": nearest}).yes == ("true",)
    (edit,) = toward(view, {}, "true").edits
    assert edit.text.startswith("at from missing to 202")
    assert holds(datetime.fromisoformat(edit.to))


def test_a_feature_may_be_named_like_part_of_a_time():
    objects = [{"at": at, "hour of at": "ab"[at.second % 2]} for at in moments(3000)]
    view = taught(objects, lambda one: one["at"].hour < 6 and one["hour of at"] == "b")
    found = toward(view, {"at": "2026-03-04T09:30:00Z", "hour of at": "a"}, "true")
    assert changed({}, found) == {"at": "2026-03-04T05:59:59Z", "hour of at": "b"}


def test_a_date_moves_by_whole_days():
    days = [{"due": at.date()} for at in moments(2000, days=100)]
    view = taught(days, lambda one: "late" if str(one["due"]) < "2026-02-10" else "fine")
    (edit,) = toward(view, {"due": "2026-03-15"}, "late").edits
    assert edit.text == "due from 2026-03-15 to 2026-02-09"


def test_no_change_of_text_is_proposed_but_the_rest_of_a_rule_can_be_met():
    random = np.random.default_rng(0)
    bodies = ["please refund my order", "the app crashes at login", "where is my parcel now"]
    cells = random.integers([3, 100], size=(3000, 2)).tolist()
    view = taught(
        [{"body": bodies[body], "amount": amount} for body, amount in cells],
        lambda one: "review" if "refund" in one["body"] and one["amount"] > 20 else "queue",
        {"body": "text"},
    )
    found = toward(view, {"body": bodies[0], "amount": 5}, "review")
    assert [edit.text for edit in found.edits] == ["amount from 5 to 21"]
    found = toward(view, {"body": bodies[1], "amount": 50}, "review")
    assert (found.possible, found.edits) == (False, ())
    assert "suggests" in found.why
    assert found.why.endswith("an id's record; no change to those can be proposed")


def test_no_change_of_an_ids_record_is_proposed():
    tills = np.random.default_rng(0).integers(3000, size=15_000).tolist()
    view = taught([{"till": f"t{n}"} for n in tills], lambda one: int(one["till"][1:]) % 9 == 0)
    for till in "t1", "t2999", "never seen":
        found = toward(view, {"till": till}, "true")
        assert not found.possible or view.classify_one(changed({}, found)).yes == ("true",)
        assert found.possible or "till's share of" in found.why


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
