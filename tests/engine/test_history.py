"""Entities' history: what each object is given, and that nothing counts twice or stays behind."""

import math
import random

import pytest

from hedgerow import HedgerowClassifier
from hedgerow.core import Rows
from hedgerow.data.batch import Batch
from hedgerow.errors import InputError
from hedgerow.evaluate import Backtest
from hedgerow.model import Model
from hedgerow.reports import Update
from hedgerow.settings import Settings
from hedgerow.suspects import suspects

HOUR, DAY, START = 3600, 86_400, 1_767_571_200
COUNT, USUAL = "card's count in the last month", "card's usual amount"
SHARE = "card's share of fraud in the last weeks"


def new_model(**settings):
    return Model(Settings(**{"entity": "card", **settings}), {"at": "time"})


def payment(hours, card="c1", amount=10.0):
    return {"at": START + HOUR * hours, "card": card, "amount": amount}


def observe(model, features, id):
    model.observe(Batch.from_objects([features], ids=[id]))


def values(model, features):
    frozen = model.view().frozen
    [row] = frozen.encode(Rows(Batch.from_objects([features])), 0, 1).tolist()
    return dict(zip(frozen.feature_names, row, strict=True))


def stored(model):
    frozen = model.view().frozen
    rows = frozen.rows_at(frozen.live_rows()[0].tolist())[0].tolist()
    return [dict(zip(frozen.feature_names, row, strict=True)) for row in rows]


def stream(rows, seed=0, cards=40):
    """Fraud is a payment of five times the card's usual, and the cards' sizes differ widely."""
    rng = random.Random(seed)
    for row in range(rows):
        card, fraud = rng.randrange(cards), rng.random() < 0.05
        amount = 1.2**card * rng.uniform(0.8, 1.2) * (5 if fraud else 1)
        yield payment(row / 4, f"card-{card}", round(amount, 2)), "fraud" if fraud else "fine"


def trained(rows=300, **settings):
    model = new_model(**settings)
    for row, (features, label) in enumerate(stream(rows)):
        model.learn_one(features, label, f"r{row}")
    return model


def test_an_object_is_given_its_entitys_past():
    model = new_model()
    model.learn_one(payment(0, amount=10.0), "fine")
    model.learn_one(payment(0, amount=30.0), "fraud")
    model.learn_one(payment(0, "c2", 900.0), "fine")
    found = values(model, payment(1, amount=70.0))
    assert found["card's count in the last hour"] == pytest.approx(2 / math.e, abs=0.01)
    assert found["hours since the card's last"] == 1
    assert found[USUAL] == 20
    assert found["amount over the card's usual"] == 3.5
    assert found[SHARE] == pytest.approx(0.5, abs=0.03)
    new = values(model, payment(1, "c3"))
    assert (new[COUNT], new[SHARE]) == (0, 0)
    assert math.isnan(new[USUAL])


def test_an_id_counts_once_and_its_label_teaches_what_was_served():
    model = new_model()
    observe(model, payment(0), "a")  # The model has no features yet.
    observe(model, payment(1, amount=40.0), "b")
    digest = model.view().digest
    observe(model, payment(1, amount=40.0), "b")
    observe(model, payment(1), "")
    assert model.view().digest == digest
    observe(model, payment(2, amount=100.0), "c")
    model.learn_one(payment(1, amount=40.0), "fraud", "b")
    observe(model, payment(1, amount=40.0), "b")
    [row] = stored(model)
    assert (row[COUNT], row[USUAL], row["amount over the card's usual"]) == (1, 10, 4)
    assert values(model, payment(2))[COUNT] == pytest.approx(3, abs=0.01)


def test_a_retry_gets_the_same_answer():
    model = HedgerowClassifier(entity=["card"], time=["at"])
    model.learn_many(*map(list, zip(*stream(1500), strict=True)))
    features = payment(376, "card-9", 30.0)
    first = model.classify_one(features, id="x", explain=True)
    model.classify_many([features] * 5, ids=list("abcde"))
    assert model.classify_one(features, id="x", explain=True) == first
    assert model.classify_one(features, explain=True) != first


@pytest.mark.parametrize("strategy", ["b", "adt"])
def test_a_model_that_answers_between_observations_answers_as_a_reloaded_one(strategy):
    model = trained(1500)
    for row, (features, _) in enumerate(list(stream(1540))[1500:]):
        observe(model, features, f"new{row}")
        ours, reloaded = (
            one.view().classify_one(features, strategy=strategy, explain=True, id=f"new{row}")
            for one in (model, Model.from_bytes(model.view().to_bytes()))
        )
        assert ours == reloaded


def test_no_delay_needs_no_unit():
    assert Settings(label_delay="0") == Settings()


def test_a_label_counts_only_after_the_delay():
    model = new_model(label_delay="2d")
    model.learn_one(payment(0), "fraud")
    for hour in range(1, 70):
        model.learn_one(payment(hour, "other"), "fine")
        if not 48 <= hour < 56:  # The clock is a median, and so a little behind.
            assert (values(model, payment(hour))[SHARE] > 0.5) == (hour > 48)


def test_a_model_loaded_from_history_has_the_values_of_one_that_grew_live():
    objects, labels = zip(*stream(1200), strict=True)
    batch = Batch.from_objects([payment(0), payment(0), *objects], ["fine", "fraud", *labels])
    live, loaded = (
        Backtest(Settings(entity="card"), "2d", declared={"at": "time"}),
        new_model(label_delay="2d"),
    )
    live.feed(batch)
    assert live.finish().rows == batch.rows
    loaded.learn(batch)
    assert live.model.settings.label_delay == "2d"
    for ours, theirs in zip(stored(live.model)[20:], stored(loaded)[20:], strict=True):
        assert ours == pytest.approx(theirs, abs=0.011, nan_ok=True)


@pytest.mark.parametrize("time", [None, 0, 4e9, START + 90 * DAY])
def test_a_wild_time_does_no_harm(time):
    clean, dirty = trained(), trained()
    observe(dirty, payment(0, "card-3", 1e6) | {"at": time}, "wild")
    dirty.learn_one(payment(0, "card-3", 1e6) | {"at": time}, "fraud")
    probe = payment(80, "card-3")
    assert values(dirty, probe) == pytest.approx(values(clean, probe), nan_ok=True)


def test_objects_out_of_order_give_the_same_sums():
    ordered, jumbled = trained(), trained()
    late = [payment(75 + step, "card-3", 5.0 + step) for step in range(6)]
    for model, order in (ordered, range(6)), (jumbled, (2, 0, 5, 1, 4, 3)):
        for step in order:
            observe(model, late[step], f"late{step}")
    probe = payment(82, "card-3")
    assert values(jumbled, probe) == pytest.approx(values(ordered, probe), rel=1e-4, nan_ok=True)


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("delay", ["0s", "1h"])
def test_forget_undoes_an_objects_part(labelled, delay):
    clean, dirty = trained(label_delay=delay), trained(label_delay=delay)
    for id, card in ("x", "card-3"), ("y", "new"):
        observe(dirty, payment(76, card, 50.0), id)
        if labelled:
            dirty.learn_one(payment(76, card, 50.0), "fraud", id)
    assert values(dirty, payment(90, "card-3"))[USUAL] > 5
    dirty.forget(["x", "y"])
    for model in clean, dirty:
        for step in range(15):
            observe(model, payment(80, "other"), f"o{step}")
    for probe in payment(90, "card-3"), payment(90, "new"):
        assert values(dirty, probe) == pytest.approx(values(clean, probe), rel=1e-3, nan_ok=True)


def test_waiting_objects_are_found_however_they_come_and_go():
    model, rng, waiting = trained(20), random.Random(1), set()
    for _ in range(4000):
        id = str(rng.randrange(300))
        if rng.random() < 0.6:
            observe(model, payment(5, "busy"), id)
            waiting.add(id)
        else:
            model.forget([id])
            waiting.discard(id)
    assert values(model, payment(5, "busy"))[COUNT] == len(waiting)


def test_a_snapshot_goes_on_alike_and_has_no_id_outside_the_window():
    model = trained(window=20, label_delay="1d")
    observe(model, payment(76, "secret-card"), "secret-id")
    data = model.view().to_bytes()
    assert b"secret" not in repr(model.view().frozen.components()).encode()
    loaded = Model.from_bytes(data)
    for one in model, loaded:
        one.learn_one(payment(76, "secret-card"), "fraud", "secret-id")
        for features, label in stream(200, seed=1):
            one.learn_one(features | {"at": features["at"] + 4 * DAY}, label)
    assert loaded.view().digest == model.view().digest


def test_rules_speak_of_the_usual():
    view = trained(3000).view()
    texts = [one.text for rule in view.concepts("fraud")[0].complexes for one in rule.region]
    assert any(
        t.startswith("amount is over") and t.endswith("times the card's usual") for t in texts
    )
    answer = view.classify_one(payment(751, "card-5", 13.0), explain=True)
    assert answer.best == "fraud"
    assert answer.clues[0].text.endswith("times the card's usual")


def test_toward_changes_the_number_behind_a_ratio():
    model = HedgerowClassifier(entity=["card"], time=["at"])
    model.learn_many(*map(list, zip(*stream(4000), strict=True)))
    way = model.classify_one(payment(1001, "card-20", 190.0), toward="fine").toward
    assert [edit.feature for edit in way.edits] == ["amount"]
    assert 30 < way.edits[0].to < 160


@pytest.mark.parametrize("banned", ["card", "amount"])
def test_a_ban_covers_history(banned):
    model = trained(1500)
    model.update(Update(ban=(banned,)))
    used = {c.feature for one in model.view().concepts() for r in one.complexes for c in r.region}
    assert not [name for name in used if banned in name]


def test_a_merge_adds_the_shares():
    model = new_model(label_delay="3h")
    for hour, label in enumerate(["stolen", "fine", "fraud", "stolen"]):
        model.learn_one(payment(hour), label)
    model.update(Update(rename={"stolen": "fraud"}))
    for step in range(15):
        observe(model, payment(9, "other"), f"o{step}")
    assert values(model, payment(9))[SHARE] == pytest.approx(0.75, abs=0.03)
    assert Model.from_bytes(model.view().to_bytes()).view().digest == model.view().digest


def test_an_update_makes_an_entity_from_the_window_and_back():
    model, born = trained(entity=""), trained()
    model.update(Update({"entity": "card"}))
    probe = payment(80, "card-3")
    assert values(model, probe) == pytest.approx(values(born, probe), nan_ok=True)
    model.update(Update({"entity": ""}))
    assert {one.name: one.kind for one in model.view().features}["card"] == "nominal"
    with pytest.raises(InputError, match="did you mean 'card'"):
        model.update(Update({"entity": "crad"}))


def test_learning_the_window_again_keeps_the_history_from_outside_it():
    model, probe = trained(window=50), payment(80, "card-3")
    observe(model, payment(76, "card-3"), "waits")
    before, rows = values(model, probe), stored(model)
    model.update(Update({"words": "plain"}))
    assert values(model, probe) == pytest.approx(before, nan_ok=True)
    assert stored(model)[-1] == pytest.approx(rows[-1], nan_ok=True)
    model.learn_one(payment(76, "card-3"), "fine", "waits")
    assert values(model, probe)[COUNT] == before[COUNT]


def test_a_trial_shows_what_an_entity_would_add():
    model = HedgerowClassifier(time=["at"])
    model.learn_many(*map(list, zip(*stream(2000), strict=True)))
    loss = model.trial({"entity": ["card"]}).log_loss
    assert loss.proposed < loss.present


def test_suspects_are_judged_by_the_history_that_they_had():
    model = trained(2000)
    model.learn_one(payment(501, "card-5", 13.0), "fine", "wrong")
    assert "wrong" in [one.id for one in suspects(model.view(), 5)]


def test_entities_without_a_time_are_reported():
    learned = Model(Settings(entity="card")).learn(Batch.from_objects([{"card": "a"}], ["x"]))
    assert "no feature is a time" in learned.notices[0]
