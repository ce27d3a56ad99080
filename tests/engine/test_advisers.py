"""Text, times and ids, and the advisers that weigh many weak clues."""

import datetime
import random
import re

import numpy as np
import pytest

from hedgerow.data.batch import Batch
from hedgerow.limits import MESSAGE_LENGTH_MAX
from hedgerow.model import Model
from hedgerow.results import Outcome, Verdict
from hedgerow.settings import Settings
from tests.engine.support import audit, best, fed, numbered, table, taught, tickets

MONDAY = datetime.datetime(2026, 1, 5, tzinfo=datetime.UTC)


def accuracy(model, objects, labels):
    return np.mean(best(model, Batch.from_objects(objects)) == np.array(labels, str))


def kinds(model):
    return {feature.name: feature.kind for feature in model.view().features}


@pytest.mark.parametrize("first", ["hi", "please help me with this as soon as you can"])
def test_an_undeclared_message_is_text_however_short_the_first_is(first):
    objects, labels = tickets(0, 900)
    model = taught([{"message": first}, *objects[:600]], ["billing", *labels[:600]])
    assert kinds(model)["message"] == "text"
    assert accuracy(model, objects[600:], labels[600:]) > 0.95
    answers = model.view().classify(Batch.from_objects(objects[600:]))
    yes = answers.verdicts == Verdict.YES
    assert yes.any(axis=1).mean() > 0.8
    assert (np.array(answers.classes) == np.array(labels[600:])[:, None])[yes].mean() > 0.95
    assert "text suggests billing >" in model.view().concepts("billing")[0].complexes[0].rule
    assert not any(flag.feature == "message" for flag in answers.flags(0))
    audit(model)


def test_a_few_long_choices_stay_categories_that_a_rule_can_name():
    choices = [f"paid by {way} on the day it was due" for way in ("card", "cash", "cheque")]
    model = taught([{"how": way} for way in choices] * 100, ["a", "b", "b"] * 100)
    assert kinds(model) == {"how": "nominal"}
    assert model.view().concepts("a")[0].complexes[0].rule == f"how is {choices[0]}"


@pytest.mark.parametrize(
    ("letters", "space"),
    [
        ((0x4E00, 0x5000), ""),
        ((0x0E01, 0x0E2E), ""),
        ((0x0430, 0x044F), " "),
        ((0x627, 0x63A), " "),
    ],
    ids=["Chinese", "Thai", "Cyrillic", "Arabic"],
)
def test_text_in_any_script_is_learned(letters, space):
    rng = random.Random(0)
    words = ["".join(chr(rng.randint(*letters)) for _ in range(5)) for _ in range(60)]
    labels = [rng.randrange(3) for _ in range(700)]
    texts = [space.join(rng.sample([words[y], *rng.sample(words[3:], 6)], 7)) for y in labels]
    model = taught([{"t": text} for text in texts[:500]], labels[:500])
    assert accuracy(model, [{"t": text.upper()} for text in texts[500:]], labels[500:]) > 0.95


def test_an_answer_gives_its_words_and_its_precedents():
    objects, labels = tickets(0, 600)
    view = taught(objects, labels, numbered(600)).view()
    answer = view.classify_one({"message": "Refund please, the INVOICE crash"}, explain=True)
    assert answer.best == "billing"
    assert {clue.text for clue in answer.clues[:2]} == {'"refund"', '"invoice"'}
    assert (answer.clues[-1].text, answer.clues[-1].weight < 0) == ('"crash"', True)
    assert set(view.concepts("billing")[0].words[:3]) == {"refund", "invoice", "charged"}
    [nearest, *_] = view.classify_one(objects[17], explain=True).precedents
    assert (nearest.id, nearest.classes) == ("id17", (labels[17],))
    assert not view.classify_one(objects[17]).clues


@pytest.mark.parametrize("share", [0, 0.5])
def test_an_object_without_text_is_unknown_unless_such_objects_are_common(share):
    objects, labels = tickets(0, 900)
    silent = np.random.default_rng(0).random(900) < share
    objects = [{} if quiet else x for x, quiet in zip(objects, silent, strict=True)]
    answer = taught(objects, np.where(silent, "billing", labels)).view().classify_one({})
    assert (answer.yes, len(answer.unknown)) == ((("billing",), 0) if share else ((), 4))


def test_a_word_is_shown_short_and_as_valid_text():
    model = Model(Settings(), {"t": "text"})
    model.learn(Batch.from_objects([{"t": "a" * 500}, {"t": "b\ud800"}] * 20, "xy" * 20))
    assert [one.words for one in model.view().concepts()] == [("a" * 40 + "…",), ("b?",)]


def test_a_forgotten_message_leaves_the_precedents_and_the_stored_model():
    objects, labels = tickets(0, 300)
    secret = {"message": "my passphrase is zebra crossing and I want a refund"}
    model = taught([secret, *objects], ["billing", *labels], numbered(301))
    assert b"zebra" in model.view().to_bytes()
    model.forget(["id0"])
    assert "id0" not in [
        one.id for one in model.view().classify_one(secret, explain=True).precedents
    ]
    assert b"zebra" not in model.view().to_bytes()


def test_text_sorted_by_class_is_learned_and_its_marks_stay_honest():
    objects, labels = tickets(1, 2400, noise=0.1)
    test, found = Batch.from_objects(objects[1600:]), []
    for rows in range(1600), sorted(range(1600), key=labels.__getitem__):
        view = taught([objects[row] for row in rows], [labels[row] for row in rows]).view()
        answers, truth = view.classify(test), np.array(view.classes) == np.c_[labels[1600:]]
        wrong_yes = ((answers.verdicts == Verdict.YES) & ~truth).any(axis=1)
        found.append([truth[np.arange(800), answers.best].mean(), wrong_yes.mean()])
    lost, fewer_wrong = np.subtract(*found)
    assert lost < 0.03
    assert fewer_wrong > -0.01


def test_text_is_read_up_to_its_limit_and_counts_toward_the_windows_bytes():
    model = Model(Settings(window_bytes=1 << 20), {"t": "text"})
    texts = [{"t": f"é{row} " * MESSAGE_LENGTH_MAX} for row in range(60)]
    model.learn(Batch.from_objects(texts, [0, 1] * 30, numbered(60)))
    assert len(model.features_of(["id59"])[0]["t"]) == MESSAGE_LENGTH_MAX
    assert 30 < model.view().stats().window_rows < 45


@pytest.mark.parametrize(
    ("holds", "rule"),
    [
        (lambda at: at.hour >= 22, "hour of at is 22:00 to 23:59"),
        (lambda at: at.weekday() == 6, "weekday of at is Sunday"),
        (lambda at: at.month == 2, "month of at is February"),
        (lambda at: at.year >= 2028, r"at is after 2028-01-0\d( \d\d:00 UTC)?"),
    ],
)
def test_rules_speak_of_times_as_people_do(holds, rule):
    rng = random.Random(0)
    times = [MONDAY + datetime.timedelta(minutes=rng.randrange(1_500_000)) for _ in range(3000)]
    model = taught([{"at": at.isoformat()} for at in times], map(holds, times))
    assert re.fullmatch(rule, model.view().concepts("true")[0].complexes[0].rule)
    assert (
        accuracy(model, [{"at": at} for at in times], [str(holds(t)).lower() for t in times]) > 0.99
    )


def test_the_parts_of_a_time_are_the_calendars():
    rng = random.Random(0)
    times = [MONDAY + datetime.timedelta(seconds=rng.uniform(-6e10, 2e11)) for _ in range(2000)]
    frozen = taught([{"at": at} for at in times], [0] * 2000).view().frozen
    parts = frozen.rows_at(frozen.live_rows()[0].tolist())[0][:, 1:]
    assert parts.tolist() == [[at.hour, at.weekday(), at.month - 1] for at in times]


def test_time_moving_on_is_no_news():
    times = [{"at": MONDAY + datetime.timedelta(minutes=7 * row)} for row in range(3001)]
    model = Model()
    learned = model.learn(Batch.from_objects(times[:3000], ["fine"] * 3000))
    assert learned.outcomes.count(Outcome.COVERED) > 2980
    assert model.view().classify_one(times[3000]).flags == ()


def terminals(seed, rows, ids=6000):
    rng = np.random.default_rng(seed)
    terminal = rng.integers(ids, size=rows)
    objects = [
        {"terminal": f"t{n}", "x": x} for n, x in zip(terminal, rng.random(rows), strict=True)
    ]
    return objects, np.where((terminal % 10 == 0) & (rng.random(rows) < 0.9), "fraud", "fine")


def test_ids_far_past_the_limit_on_categories_count_by_their_record():
    objects, labels = terminals(0, 42_000)
    model = taught(objects[:40_000], labels[:40_000])
    assert accuracy(model, objects[40_000:], labels[40_000:]) > 0.97
    assert "terminal's share of fraud >" in model.view().concepts("fraud")[0].complexes[0].rule


@pytest.mark.parametrize("step", [1, -1])
def test_a_file_sorted_by_class_makes_no_rule_of_ids_records(step):
    """Its later class would otherwise be told by records that its own rows had just made."""
    objects, labels = terminals(0, 22_000)
    rows = np.argsort(labels[:20_000], kind="stable")[::step]
    model = taught([objects[row] for row in rows], labels[rows])
    assert not any("share" in one.rule for its in model.view().concepts() for one in its.complexes)
    assert accuracy(model, objects[20_000:], labels[20_000:]) > np.mean(labels == "fine") - 0.01


def test_advisers_learn_an_oblique_boundary_that_trees_only_approach():
    values = np.random.default_rng(0).normal(size=(4000, 12))
    labels = values.sum(axis=1) > 0
    found = {
        advisers: np.mean(
            best(fed(table(values[:3000], labels[:3000]), advisers=advisers), table(values[3000:]))
            == labels[3000:].astype(int).astype(str)
        )
        for advisers in ("none", "precedents", "scorecard", "all")
    }
    assert found["none"] + 0.05 < found["precedents"]
    assert min(found["scorecard"], found["all"]) > 0.95


@pytest.mark.parametrize("multilabel", [False, True])
def test_a_model_with_every_kind_is_the_same_however_it_is_batched_or_stored(multilabel):
    objects, labels = tickets(2, 1500, noise=0.05, rich=True)
    labels = [
        [y, "big"] if multilabel and x["amount"] > 80 else y
        for x, y in zip(objects, labels, strict=True)
    ]
    ids = [f"id{row % 1400}" for row in range(1500)]  # the last are corrections
    settings, batch = (
        Settings(window=700, multilabel=multilabel),
        Batch.from_objects(objects, labels, ids),
    )
    whole, cut, single = taught(objects, labels, ids, settings), Model(settings), Model(settings)
    for start in range(0, 1500, 250):
        cut.learn(batch.take(start, start + 250))
        cut = Model.from_bytes(cut.view().to_bytes())
    for x, y, its_id in zip(objects, labels, ids, strict=True):
        single.predict_one(x)
        single.learn_one(x, y, its_id)
    assert whole.view().digest == cut.view().digest == single.view().digest
    scores = whole.view().classify(batch.take(0, 100)).scores
    assert scores.tolist() == [cut.score_one(x) for x in objects[:100]]
    audit(cut)


def test_a_new_class_is_known_by_its_words_from_five_examples():
    rng = random.Random(0)
    words = [f"{a}{b}{c}" for a in "bdfgklmnprst" for b in "aeiou" for c in ("ck", "mp", "sh")]
    topics = [rng.sample(words, 10) for _ in range(21)]

    def messages(classes):
        texts = (" ".join(rng.sample(topics[one], 4) + rng.sample(words, 4)) for one in classes)
        return [{"message": text} for text in texts], [f"team {one}" for one in classes]

    model = taught(*messages([*rng.choices(range(20), k=4000), *[20] * 5]))
    assert accuracy(model, *messages([20] * 200)) > 0.6
    assert accuracy(model, *messages(rng.choices(range(20), k=500))) > 0.9
