"""Clues are true of the final score, whichever voice carried it."""

import numpy as np
import pytest

from hedgerow.data.batch import Batch
from hedgerow.limits import MESSAGE_LENGTH_MAX
from tests.engine.support import taught, tickets


def log_odds(view, objects, name):
    scores = view.classify(Batch.from_objects(objects)).scores[:, view.classes.index(name)]
    scores = scores.astype(np.float64).clip(1e-7, 1 - 1e-7)
    return np.log(scores / (1 - scores)).mean()


def patients(rows):
    """Risk rises with urea, and with age and pulse together. Dementia is rare, and matters."""
    random = np.random.default_rng(0)
    names = "urea", "age", "pulse", "height", "weight", "ward"
    values = random.normal(size=(rows, len(names))).round(2)
    dementia = random.random(rows) < 0.03
    risk = 1.5 * values[:, 0] + values[:, 1] * values[:, 2] + 3 * dementia
    objects = [
        dict(zip(names, row, strict=True)) | {"dementia": int(has)}
        for row, has in zip(values.tolist(), dementia, strict=True)
    ]
    return objects, np.where(risk + random.logistic(size=rows) > 0, "died", "lived")


@pytest.fixture(scope="module")
def clinic():
    return taught(*patients(6000)).view()


def weights(view, one):
    """Those for "died", whichever class is best."""
    answer = view.classify_one(one, explain=True)
    return {c.feature: c.weight * (1 if answer.best == "died" else -1) for c in answer.clues}


@pytest.mark.parametrize("advisers", ["all", "none", "precedents", "network"])
def test_removing_the_top_clue_moves_the_score_more_than_removing_a_random_one(advisers):
    objects, labels = patients(4100)
    view = taught(objects[:4000], labels[:4000], advisers=advisers).view()
    falls, random = [], np.random.default_rng(1)
    for one in objects[4000:]:
        answer = view.classify_one(one, explain=True)
        if not answer.clues:
            continue
        donors = [objects[row] for row in random.integers(4000, size=100)]
        after = [
            log_odds(view, [one | {name: donor[name]} for donor in donors], answer.best)
            for name in (answer.clues[0].feature, random.choice(list(one)))
        ]
        falls.append(
            [answer.clues[0].weight, *(log_odds(view, [one], answer.best) - np.array(after))]
        )
    claimed, top, other = np.transpose(falls)
    assert len(falls) > 80  # An object that is typical in all that counts has no clue.
    assert top.mean() > 3 * other.mean()
    assert np.corrcoef(claimed, top)[0, 1] > 0.9
    assert claimed.mean() == pytest.approx(top.mean(), rel=0.2)


def test_a_value_that_nearly_all_objects_have_is_no_clue_but_its_opposite_is(clinic):
    for one in patients(100)[0]:
        assert "dementia" not in weights(clinic, one | {"dementia": 0})
        assert weights(clinic, one | {"dementia": 1, "urea": 0})["dementia"] > 0


def test_a_weight_rises_with_a_value_that_raises_the_risk(clinic):
    [one], _ = patients(1)
    found = [weights(clinic, one | {"urea": urea}).get("urea", 0) for urea in (-2, -1, 0, 1, 2)]
    assert found == sorted(found)
    assert found[1] < 0 < found[3]


def test_a_missing_value_can_be_a_clue():
    objects = [{"x": row % 7, "pin": row} if row % 3 else {"x": row % 7} for row in range(900)]
    view = taught(objects, ["pin" in one for one in objects]).view()
    assert view.classify_one({"x": 2}, explain=True).clues[0].text == "pin is missing"


def test_a_words_weight_is_what_deleting_it_costs():
    view, words = taught(*tickets(0, 600, noise=0.2)).view(), ["refund", "please", "the", "crash"]
    one = {"message": " ".join(words)}
    answer = view.classify_one(one, explain=True)
    assert {'"refund"', '"crash"'} <= {clue.text for clue in answer.clues}
    for clue in answer.clues:
        rest = {"message": " ".join(word for word in words if f'"{word}"' != clue.text)}
        fall = log_odds(view, [one], answer.best) - log_odds(view, [rest], answer.best)
        assert clue.weight == pytest.approx(fall, abs=0.05)


def test_the_telling_word_is_found_in_a_very_long_text():
    view = taught(*tickets(0, 600)).view()
    text = "refund " + " ".join(f"w{n % 40}" for n in range(MESSAGE_LENGTH_MAX // 4))
    assert view.classify_one({"message": text}, explain=True).clues[0].text == '"refund"'


@pytest.mark.parametrize("seed", range(4))
def test_the_telling_value_is_found_in_a_very_wide_object(seed):
    values = np.random.default_rng(seed).normal(size=(600, 500))
    objects = [{f"x{n}": value for n, value in enumerate(row)} for row in values.tolist()]
    view = taught(objects, values[:, 417] > 0).view()
    for value in 2, -2:
        top = view.classify_one(objects[0] | {"x417": value}, explain=True).clues[0]
        assert (top.text, top.weight > 2) == (f"x417 is {value}", True)
