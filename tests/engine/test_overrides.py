"""Overrides: their conditions, their answers, and what becomes of them in updates."""

import functools
import pickle
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hedgerow import HedgerowClassifier, HedgerowMultiLabelClassifier
from hedgerow.data.batch import Batch
from hedgerow.errors import InputError, LimitError, SnapshotError
from hedgerow.model import Model
from hedgerow.overrides.matching import Matcher
from hedgerow.overrides.parser import Vocabulary, parse
from hedgerow.reports import Update
from hedgerow.settings import Settings
from hedgerow.snapshot.format import seal
from hedgerow.times import iso_text
from tests.engine import test_history as history

MESSAGES = {"billing": "my invoice is wrong", "tech": "an issue with the app", "legal": "lawsuit"}
LAWSUIT = {"suit": 'message contains "lawsuit" or tier is vip => legal'}
PLAIN = {"message": MESSAGES["tech"], "tier": "free", "amount": 5, "at": "2024-03-04T10:30:00Z"}
VIP = PLAIN | {"tier": "vip"}
ODD = ["R and D", "a, b", "not sure", "x (y)", "present", "this or that", "in {x}", "3", "a => b"]


def tickets(count, seed=0):
    rng = random.Random(seed)
    labels = rng.choices(list(MESSAGES), k=count)
    objects = [
        {
            "message": MESSAGES[label],
            "tier": rng.choice(["free", "pro", "vip"]),
            "amount": rng.randrange(1000),
            "at": iso_text(1_709_000_000 + rng.randrange(3_000_000)),
        }
        for label in labels
    ]
    return objects, labels


@functools.cache
def saved():
    model = HedgerowClassifier(text=["message"])
    model.learn_many(*tickets(400))
    return model.to_bytes()


@pytest.fixture
def model():
    return HedgerowClassifier.from_bytes(saved())


def inside(condition, value, categories):
    if value != value:
        return condition.missing
    if condition.one_of == ():
        return False
    if categories is not None:
        name = categories[int(value)]
        return name not in condition.none_of and name in (condition.one_of or [name])
    above, at_most = condition.above, condition.at_most
    return (above is None or value > above) and (at_most is None or value <= at_most)


def assert_rules_select_their_regions(view):
    frozen, rules = view.frozen, []
    slots, vocabulary = frozen.live_rows()[0].tolist(), Vocabulary(frozen)
    values = frozen.rows_at(slots)[0]
    for concept in view.concepts():
        for one in concept.complexes:
            override = parse("pin", f"{one.rule} => {concept.name}", vocabulary, view.classes)
            expected = np.ones(len(slots), bool)
            for its in one.region:
                at = frozen.feature_names.index(its.feature)
                expected &= [inside(its, v, frozen.categories(at)) for v in values[:, at]]
            hits = Matcher(frozen, [override], False).in_window(slots)[:, 0]
            assert hits.tolist() == expected.tolist(), one.rule
            assert hits.sum() >= one.support > 0
            rules.append(one.rule)
    return "\n".join(rules)


def odd_stream(seed):
    rng = random.Random(seed)
    for _ in range(900):
        at, shop, kind = rng.randrange(3_000_000), rng.randrange(40), rng.randrange(len(ODD))
        size, gap, number = rng.gauss(0, 1e-5), rng.random() < 0.3, rng.randrange(9)
        causes = [
            (shop % 2, kind % 2),
            (8 <= at // 3600 % 24 < 17, 1e6 < at < 2e6),
            (gap, -5e-6 < size < 5e-6),
            (not gap and number > 3, kind == seed // 4),
        ][seed % 4]
        features = {"shop": f"s{chr(97 + shop % 26)}{shop // 26}", "kind (is) or": ODD[kind]}
        features |= {"at": iso_text(1_708_992_000 + at), "size > 0": size}
        yield features | ({} if gap else {"0": number}), 2 * causes[0] + causes[1]


def test_every_rule_that_concepts_prints_selects_the_rows_of_its_region():
    printed = ""
    for seed in range(12):
        learner = Model(Settings(seed=seed))
        learner.learn(Batch.from_objects(*map(list, zip(*odd_stream(seed), strict=True))))
        printed += assert_rules_select_their_regions(learner.view())
    printed += assert_rules_select_their_regions(Model.from_bytes(saved()).view())
    forms = " more}", ":59", "is after", "up to", "or missing", "is missing", " < size", "is not"
    assert [form for form in (*forms, "text suggests") if form not in printed] == []


def test_a_rule_about_an_entitys_history_can_be_pinned():
    learner = history.trained(1500)
    assert "times the card's usual" in assert_rules_select_their_regions(learner.view())
    spree = "amount is over 3 and at most 900 times the card's usual"
    lately = "the card's last was at most 100 hours ago and card's count in the last month > 1"
    pins = {"spree": f"{spree} and {lately} => fraud", "stolen": "card is card-7 => fraud"}
    learner.update(Update(overrides=pins))
    asked = [("card-0", 5.0), ("card-0", 1.0), ("card-7", 3.6), ("new", 500.0)]
    answers = [learner.view().classify_one(history.payment(376, *its)) for its in asked]
    assert [answer.override for answer in answers] == ["spree", "", "stolen", ""]
    assert all(one.hits for one in learner.view().stats().overrides)
    for update in Update({"entity": ""}), Update(drop_features=("at",)), Update(ban=("amount",)):
        with pytest.raises(InputError, match="override 'spree' needs"):
            learner.update(update)


@pytest.mark.parametrize(
    ("condition", "matching", "other"),
    [
        ('message contains "SUE"', {"message": "I will Sue."}, {"message": "an issue"}),
        ('message contains "legal action"', {"message": "legal\n action"}, {"message": None}),
        ('message contains "訴訟"', {"message": "これは訴訟です"}, {}),
        ("message is missing", {"message": " "}, {}),
        ('tier is "gold"', {"tier": " gold"}, {"tier": "silver"}),
        ("tier is not free", {"tier": "gold"}, {"tier": None}),
        ("(tier is in {pro, vip} or missing)", {"tier": None}, {}),
        ("(amount is missing, or amount > 999 as it never was)", {"amount": None}, {}),
        ("amount >= 7", {"amount": "7"}, {"amount": 6.99}),
        ("amount is 7", {"amount": 7}, {}),
        ("5 < amount <= 7", {"amount": 7}, {}),
        ("amount<5", {"amount": 4}, {}),
        ("amount > 9 and tier is vip or tier is pro", {"tier": "pro"}, {"tier": "vip"}),
        ("amount > 1 and (tier is vip or tier is pro)", VIP, {"tier": "pro", "amount": 0}),
        ("at is after 2024-03-05", {"at": "2024-03-05T00:00:01Z"}, {}),
        ("hour of at is 22:00 to 05:59", {"at": "2024-03-05T05:59:00Z"}, {}),
    ],
)
def test_conditions(model, condition, matching, other):
    model.update(overrides={"mine": f"{condition} => legal"})
    answers = model.classify_many([PLAIN | matching, PLAIN | other])
    assert [answer.override for answer in answers] == ["mine", ""]


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("amuont > 1 => legal", 1, "did you mean 'amount'"),
        ("1 < amuont <= 2 => legal", 5, "did you mean 'amount'"),
        ("amount > x => legal", 10, "expected a number"),
        ("amount = 1 => legal", 8, "expected '>'"),
        ("tier is vipp => legal", 9, "did you mean 'vip'"),
        ("tier > 1 => legal", 10, "not numeric"),
        ("(amount > 1 => legal", 13, "')'"),
        ("amount > 1", 11, "=> CLASS"),
        ("amount > 1 and => legal", 16, "expected a feature"),
        ("amount > 1 => legl", 15, "did you mean 'legal'"),
        ("message contains sue => legal", 18, "double quotes"),
        ("tier is in {pro, and 3 more} => legal", 18, "cut short"),
        ("(" * 17 + "amount > 1" + ")" * 17 + " => legal", 18, "override_depth_max"),
        ("amount>1 or " * 65, 64 * 12 + 1, "override_tests_max"),
    ],
)
def test_a_bad_condition_is_refused_with_its_place(model, text, place, cause):
    before = model.digest
    with pytest.raises(InputError, match=f"override 'bad', at character {place} ") as refusal:
        model.update({"alpha": 0.2}, overrides={"bad": text})
    assert cause in str(refusal.value)
    assert model.digest == before


def test_length_and_number_are_bounded(model):
    with pytest.raises(LimitError, match="override_length_max"):
        model.update(overrides={"long": " " * 8001})
    with pytest.raises(LimitError, match="overrides_max"):
        model.update(overrides={f"n{n}": "always => legal" for n in range(65)})


TESTS = st.sampled_from(
    [
        *("amount > 1", "1 < amount <= 1e999", "tier is in {pro, vip}", "tier is not missing"),
        *('message contains "a"', "at is after 2024-03-01 and up to 2025-01-01", "always"),
        *("hour of at is 22:00 to 01:59", "text suggests tech > 0.5", "amount is in {1, 2}"),
    ]
)
CONDITIONS = st.recursive(
    TESTS,
    lambda its: st.builds(
        str.format, st.sampled_from(["{} and {}", "({} or {})", "({} or missing)"]), its, its
    ),
    max_leaves=6,
)
NOISE = st.text(max_size=4) | st.text('(){}",\\<>= 0:\0\x1c\ud800', max_size=4) | TESTS


@settings(max_examples=250, deadline=None, derandomize=True, database=None)
@given(CONDITIONS, NOISE, st.integers(0, 60), st.integers(0, 6))
def test_any_text_is_refused_or_makes_an_override_that_works_and_is_stored(text, noise, at, cut):
    learner = Model.from_bytes(saved())
    try:
        learner.update(Update(overrides={"x": f"{text[:at]}{noise}{text[at + cut :]} => legal"}))
    except InputError as error:
        refusal = str(error)
    else:
        refusal = ""
        assert Model.from_bytes(learner.view().to_bytes()).overrides == learner.overrides
        answer = learner.view().classify_one(PLAIN)
        assert answer.best == ("legal" if answer.override else "tech")
    assert refusal.startswith("override 'x'") != bool(learner.overrides)


def test_every_way_of_asking_gives_the_override_and_claims_nothing(model):
    assert model.classify_one(VIP).yes == ("tech",)
    model.update(overrides=LAWSUIT | {"tardy": "tier is vip => billing"})
    answer = model.classify_one(VIP, explain=True)
    assert (answer.best, answer.classes, answer.yes) == ("legal", ("legal",), ("legal",))
    assert (answer.override, answer["legal"].p_value, answer.clues) == ("suit", 1, ())
    assert answer["legal"].why.startswith('override suit: message contains "lawsuit" or tier')
    assert answer["tech"].why.startswith("set aside by override suit; ")
    assert [model.predict_one(x) for x in (VIP, PLAIN)] == ["legal", "tech"]
    assert model.predict_many([VIP, PLAIN]) == ["legal", "tech"]
    chances = {"legal": 1, "tech": 0, "billing": 0}
    assert model.predict_proba_one(VIP) == model.predict_proba_many([VIP])[0] == chances
    for strategy in "a", "b", "adt":
        answers = model._model.view().classify(Batch.from_objects([VIP]), strategy=strategy)
        marks = [answers.answer(0)[name] for name in answers.classes]
        assert [mark.p_value for mark in marks] == pytest.approx(np.exp(answers.log_p[0]))
        assert [mark.mark == "yes" for mark in marks] == (answers.verdicts[0] == 0).tolist()
        assert [mark.name == "legal" for mark in marks] == answers.chosen[0].tolist()
        assert [answers.classes[at] for at in answers.likeliest(0)] == ["legal", "tech", "billing"]
        assert np.isinf(answers.yes_log_p).all()


def test_the_model_learns_and_is_judged_beneath_it():
    (objects, labels), plain, steered = tickets(200, 1), *map(Model.from_bytes, [saved()] * 2)
    plain.update(Update({"alpha": "0.05"}))
    steered.update(Update(overrides=LAWSUIT))
    for one in plain, steered:
        answers = one.view().classify(Batch.from_objects(objects))
        one.learn(Batch.from_objects(objects, labels, None, [*map(answers.receipt, range(200))]))
    assert steered.view().totals == plain.view().totals
    rows = [*zip(*tickets(400), strict=True), *zip(objects, labels, strict=True)]
    hits = [label for x, label in rows if x["tier"] == "vip" or label == "legal"]
    (its,) = steered.view().stats().overrides
    assert (its.rows, its.hits, its.right) == (600, len(hits), hits.count("legal"))
    assert steered.view().digest != plain.view().digest
    steered.update(Update(drop_overrides=("suit",)))
    assert steered.view().digest == plain.view().digest


def test_a_trial_counts_what_it_would_answer(model):
    wrong = sum(x["tier"] == "vip" and y != "legal" for x, y in zip(*tickets(400), strict=True))
    adding = model.trial(overrides=LAWSUIT).accuracy
    assert adding.present - adding.proposed == pytest.approx(wrong / 400, abs=0.02)
    model.update(overrides=LAWSUIT)
    dropping = model.trial(drop_overrides="suit").accuracy
    assert (dropping.present, dropping.proposed) == (adding.proposed, adding.present)
    assert model.trial(rename={"legal": "law"}).accuracy.proposed == pytest.approx(
        adding.proposed, abs=0.01
    )


def test_it_follows_renames_merges_and_a_window_that_is_learned_again(model):
    model.update(overrides={"pin": "text suggests tech > 0.5 and tier is vip => legal"})
    model.update(rename={"tech": "app", "legal": "law"})
    model.update(drop_features="amount")
    model = pickle.loads(pickle.dumps(model))
    assert model.predict_one(VIP) == "law"
    assert model.stats().overrides[0].condition == "text suggests app > 0.5 and tier is vip"
    model.update(rename={"law": "billing"})
    assert model.predict_one(VIP) == "billing"


@pytest.mark.parametrize(
    "change",
    [
        {"drop": "legal"},
        {"drop": "tech"},
        {"rename": {"tech": "billing"}},
        {"drop_features": "at"},
        {"drop_features": "message"},
        {"ban": "at"},
        {"kinds": {"amount": "nominal"}},
    ],
)
def test_an_update_cannot_take_away_what_it_needs(model, change):
    condition = "text suggests tech > 0.5 and amount > 1 and hour of at is 01:00 to 02:59"
    model.update(overrides={"pin": f"{condition} => legal"})
    with pytest.raises(InputError, match="override 'pin' needs"):
        model.update(**change)
    model.update(**change, drop_overrides=["pin"])
    assert not model.stats().overrides


def test_it_still_reads_a_banned_feature(model):
    model.update(overrides=LAWSUIT)
    hits = model.stats().overrides[0].hits
    model.update(ban=["tier", "message"])
    assert model.predict_one(VIP) == model.predict_one(PLAIN | {"message": "lawsuit"}) == "legal"
    assert model.stats().overrides[0].hits == hits


def test_in_a_multilabel_model_each_override_adds_its_class():
    model, (objects, labels) = HedgerowMultiLabelClassifier(text=["message"]), tickets(400)
    model.learn_many(objects, [[label] for label in labels])
    model.update(overrides=LAWSUIT | {"big": "amount > 900 => billing"})
    assert model.predict_one(VIP) == {"legal": True, "tech": True, "billing": False}
    assert model.predict_proba_one(VIP)["legal"][True] == 1
    assert model.classify_one(VIP | {"amount": 950}).classes == ("billing", "legal", "tech")


def test_a_way_toward_a_class_takes_overrides_into_account(model):
    model.update(overrides=LAWSUIT)
    way = model.classify_one(VIP, toward="legal").toward
    assert (way.possible, way.edits, way.why[:13]) == (True, (), "override suit")
    way = model.classify_one(VIP, toward="tech").toward
    assert (
        not way.possible or model.predict_one(VIP | {e.feature: e.to for e in way.edits}) == "tech"
    )


KEY = ["amount", "", "", ""]


@pytest.mark.parametrize(
    "stored",
    [
        7,
        [["n", "c", "nobody", [["always", KEY, []]]]],
        [["n", "c", "legal", [["and", KEY, []]]]],
        [["n", "c", "legal", [["within", KEY, ["1", "2"]]]]],
        [["n", "c", "legal", [["missing", [[]], []]]]],
        [["n", "legal", []]],
    ],
)
def test_damaged_overrides_are_refused(stored):
    parts = Model.from_bytes(saved()).view().to_parts()
    with pytest.raises(SnapshotError, match="damaged"):
        Model.from_parts(parts | {"overrides": seal(stored)})
