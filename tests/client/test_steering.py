"""Changing a live model, going back, and working through its review queue, through the client."""

import dataclasses
import threading
from datetime import timedelta

import pytest

from hedgerow_service import InputError, NotFoundError, limits
from hedgerow_service.host.reads import Reads
from hedgerow_service.server import replies
from tests.rpc.support import FRAUD, PATIENCE, classify_request, payments
from tests.servers import wait_for


def bare(answer):
    return dataclasses.replace(answer, revision="")


def test_an_update_changes_settings_classes_and_features_once(model):
    change = {"rename": {"fraud": "abuse"}, "ban": "country", "request_id": "r"}
    info = model.update({"window": 300, "class_weights": {"abuse": 2}}, **change)
    assert (info.settings.window, info.settings.class_weights) == (300, {"abuse": 2})
    assert set(info.classes) == {"abuse", "normal"}
    assert [feature.name for feature in info.features if feature.banned] == ["country"]
    assert model.classify(FRAUD).best == "abuse"
    model.update({"window": "300", "class_weights": "abuse:2.0"}, **change)
    [action] = model.actions()
    assert (action.kind, action.by, "country" in action.text) == ("update", "admin", True)
    assert not any(feature.banned for feature in model.update(allow=["country"]).features)


def test_a_trial_shows_the_harm_of_a_change_and_makes_none(model):
    before, trial = model.info(), model.trial(ban=["amount"])
    accuracy = trial.accuracy
    assert accuracy.present - accuracy.proposed > accuracy.margin > 0
    assert model.info() == before


def test_a_version_answers_as_on_its_day_and_can_be_gone_back_to(client, model):
    then, rules = bare(model.classify(FRAUD, explain=True)), model.concepts()
    version = model.save("monday")
    assert (version.name, version.learned, version.by) == ("monday", 400, "admin")
    model.learn_many(payments(300)[0], ["other"] * 300)
    model.classify(FRAUD, id="waiting")
    pinned = client.model(f"{model.name}@monday")
    assert bare(pinned.classify(FRAUD, explain=True)) == then != bare(model.classify(FRAUD))
    assert (pinned.concepts(), pinned.stats().learned, pinned.info().learned) == (rules, 400, 400)
    assert pinned.versions() == model.versions() == [version]
    with pytest.raises(InputError, match="version"):
        pinned.learn(FRAUD, "fraud")

    watch = model.watch()
    next(watch)
    saved = model.rollback("monday", request_id="r")
    assert model.rollback("monday", request_id="r") == saved
    assert "rollback" in [action.kind for action in next(watch).actions]
    watch.close()
    assert (bare(model.classify(FRAUD, explain=True)), model.concepts()) == (then, rules)
    assert {one.name: one.learned for one in model.versions()} == {"monday": 400, saved: 700}
    assert model.label("waiting", "fraud").learned == 1
    model.delete_version("monday")
    with pytest.raises(NotFoundError, match="monday"):
        pinned.info()


def test_the_change_toward_a_class_earns_its_yes(model):
    x = {"amount": 20.0, "country": "fr"}
    toward = model.classify(x, toward="fraud").toward
    assert [(edit.feature, edit.was) for edit in toward.edits] == [("amount", 20.0)]
    assert "fraud" in model.classify(x | {"amount": toward.edits[0].to}).yes
    answers = model.classify_many([x, {"amount": "lots"}, FRAUD], toward="fraud")
    assert [answer.toward for answer in answers[:2]] == [toward, None]
    assert (answers[2].toward.possible, answers[2].toward.edits) == (True, ())


def test_the_queue_is_paged_by_doubt_age_or_score(model, monkeypatch):
    objects = [{"amount": amount, "country": "fr"} for amount in (10.0, 990.0, 700.0, 400.0, 850.0)]
    scores = [model.classify(x, id=row)["fraud"].score for row, x in enumerate(objects)]
    whole = {by: model.review_queue(by=by) for by in ("doubt", "age", "fraud")}
    for by, key in ("doubt", lambda p: -p.doubt), ("age", lambda p: p.classified_unix_ms):
        assert (len(whole[by]), whole[by]) == (5, sorted(whole[by], key=key))
    assert [one.score for one in whole["fraud"]] == sorted(scores, reverse=True)
    monkeypatch.setattr(limits, "PAGE_SIZE_MAX", 2)
    for by, queue in whole.items():
        assert (model.review_queue(99, by=by), model.review_queue(3, by=by)) == (queue, queue[:3])


def test_what_nobody_disputed_is_labelled_by_age(model):
    model.classify_many(payments(5)[0], list("abcde"))
    assert model.label_older(timedelta(days=7), "normal").learned == 0
    wait_for(lambda: model.label_older(0, "normal") and not model.review_queue(), "all to be old")
    assert model.info().learned == 405


def test_concepts_come_in_pages_of_one_revision(client, name, monkeypatch):
    model = client.model(name)
    model.create({"preset": "exact"})
    model.learn_many([{"x": x} for x in range(60)], [x // 6 % 2 for x in range(60)])
    whole = model.concepts()
    assert min(len(concept.complexes) for concept in whole) > 3
    monkeypatch.setattr(limits, "PAGE_SIZE_MAX", 2)
    assert model.concepts() == whole
    assert model.concepts(1, limit=3)[0].complexes == whole[1].complexes[:3]


def test_an_inspection_shows_the_log_and_a_repair_keeps_a_sound_model(model):
    revision = model.learn(FRAUD, "fraud", request_id="last").revision
    found, digest = model.inspect(), model.info().digest
    assert (found.revision, found.trouble, found.stuck_at) == (revision, "", 0)
    assert found.entries[-1].request_id == "last"
    assert (model.repair().trouble, model.info().digest) == ("", digest)


def test_a_reply_that_nobody_waits_for_is_given_up(raw, model, monkeypatch):
    toward, run_read = replies.toward, Reads.run
    begun, gone, ended, rows = threading.Event(), threading.Event(), threading.Event(), []

    def held_up(*arguments):
        rows.append(arguments)
        begun.set()
        gone.wait(PATIENCE)
        return toward(*arguments)

    async def watched(reads, name, key, work):
        def noted(proceed):
            try:
                return work(proceed)
            finally:
                ended.set()

        try:
            return await run_read(reads, name, key, noted)
        finally:
            gone.set()

    monkeypatch.setattr(replies, "toward", held_up)
    monkeypatch.setattr(Reads, "run", watched)
    call = raw.stubs["Classify"].future(classify_request(model.name, *[FRAUD] * 9, toward="fraud"))
    assert begun.wait(PATIENCE)
    call.cancel()
    assert ended.wait(PATIENCE)
    assert len(rows) == 1


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda m: m.update({"windw": 5}), "Did you mean window"),
        (lambda m: m.update({"window": 1}, ban="country"), "window"),
        (lambda m: m.update(rename=["fraud"]), "mapping"),
        (lambda m: m.update(drop="frod"), "frod"),
        (lambda m: m.trial(drop="frod"), "frod"),
        (lambda m: m.save("no good"), "no good"),
        (lambda m: m.save(1), "type"),
        (lambda m: m.classify(FRAUD, id="T-1", toward="frod"), "frod"),
        (lambda m: m.review_queue(by="frod"), "frod"),
        (lambda m: m.concepts("frod"), "frod"),
        (lambda m: m.concepts(limit=0), "at least one"),
        (lambda m: m.label_older("7d", "normal"), "type"),
        (lambda m: m.label_older(None, "normal"), "older_than_seconds"),
        (lambda m: m.repair(-1), "range"),
    ],
)
def test_misuse_names_its_cause_and_changes_nothing(model, misuse, cause):
    before = model.info().digest
    with pytest.raises(InputError, match=cause):
        misuse(model)
    assert (model.info().digest, model.review_queue(), model.versions()) == (before, [], [])


def test_none_is_no_name_of_a_class_or_feature(model):
    model.learn({"None": 1}, "None")
    info = model.update({"window": 300}, rename=None, drop=None, ban=None, allow=None)
    assert "None" in info.classes
    assert not any(feature.banned for feature in info.features)


def test_a_label_can_insist_on_a_waiting_object(model):
    model.classify(FRAUD, id="new")
    replies = [
        model.label_many({"new": label}, only_if_pending=True) for label in ("fraud", "normal")
    ]
    assert [(reply.learned, len(reply.rejections)) for reply in replies] == [(1, 0), (0, 1)]
