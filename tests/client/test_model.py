"""The blocking client against a real server, checked against the engine in this process."""

import dataclasses
import io
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from hedgerow import HedgerowClassifier
from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow_service import (
    AlreadyExistsError,
    InputError,
    NotFoundError,
    RequestReusedError,
    RevisionLostError,
    SnapshotError,
    connect,
    limits,
)
from hedgerow_service.client import requests
from hedgerow_service.client.results import AnswerArrays
from hedgerow_service.revision import Revision
from tests.rpc.support import FRAUD, classify_request, payments
from tests.servers import connected


@pytest.fixture
def twin():
    """The view that the fixture `model` should have."""
    engine = Model()
    engine.learn(Batch.from_objects(*payments(400), list(map(str, range(400)))))
    return engine.view()


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(requests, "_PART_ROWS", 30)


def bare(answer):
    return dataclasses.replace(answer, revision="")


def test_the_service_says_exactly_what_the_engine_does(model, twin):
    for x in FRAUD, {"amount": 5000, "country": "jp", "colour": True}, {}:
        assert bare(model.classify(x, explain=True)) == twin.classify_one(x, explain=True)
    assert model.classify(FRAUD, explain=True).precedents
    assert model.concepts() == twin.concepts()
    assert model.class_tree("fraud") == twin.class_tree("fraud")
    assert model.concept_tree() == twin.concept_tree()
    info, stats = model.info(), model.stats()
    assert (info.classes, info.features, info.digest) == (twin.classes, twin.features, twin.digest)
    assert (stats.totals, list(stats.classes)) == (twin.totals, list(twin.stats().classes))
    assert list(stats.by_objects[100]) == list(twin.stats().by_objects[100])
    assert not model.stats(history=False).by_objects
    assert [event.after for event in model.events()] == [event.after for event in twin.events()]


def test_text_and_times_are_declared_and_explained(client, name):
    model, bodies = client.model(name), {"billing": "refund my card", "delivery": "late parcel"}
    model.create(None, {"body": "text", "at": "time"})
    labels, at = [*bodies] * 40, datetime(2024, 5, 1, tzinfo=UTC)
    model.learn_many([{"body": bodies[c], "at": at} for c in labels], labels, range(80))
    assert {f.name: f.kind for f in model.info().features} == {"body": "text", "at": "time"}
    answer = model.classify({"body": "a refund", "at": at}, explain=True)
    assert (answer.best, answer.flags) == ("billing", ())
    assert any("refund" in clue.text and clue.weight > 0 for clue in answer.clues)
    assert "parcel" in " ".join(model.concepts("delivery")[0].words)


def test_an_answer_reads_as_the_manual_says(model):
    answer = model.classify(FRAUD)
    assert (answer.classes, answer.yes, answer.no) == (("fraud",), ("fraud",), ("normal",))
    assert answer["fraud"].p_value < 0.05
    assert "amount" in answer["fraud"].why
    assert answer.revision == model.revision


def test_a_model_is_created_described_listed_and_deleted(client, name):
    model = client.model(name)
    info = model.create({"window": 100, "class_weights": {"Fraud": 2}}, {"zip": "nominal"})
    assert (info.settings.window, info.declared) == (100, {"zip": "nominal"})
    assert info.settings.class_weights == {"Fraud": 2}
    answer = model.classify(FRAUD)
    assert (answer.best, answer.classes, answer.marks) == (None, (), {})
    assert model.classify_arrays([FRAUD]).best.tolist() == [-1]
    with pytest.raises(AlreadyExistsError):
        model.create()
    with warnings.catch_warnings(action="error"):
        assert model.create(exist_ok=True) == model.create({"window": "100"}, exist_ok=True) == info
    differs = r"window=100 \(not 50000\), 'zip' as nominal \(not text\)"
    with pytest.warns(UserWarning, match=differs) as caught:
        assert model.create({"window": 50_000}, {"zip": "text"}, exist_ok=True) == info
    assert caught[0].filename == __file__
    assert name in client.list_models()
    model.delete()
    with pytest.raises(NotFoundError):
        model.classify(FRAUD)


def test_late_labels_review_and_forgetting(model):
    model.classify(FRAUD, id="sure")
    model.classify_many([{"country": "uk", "new": True}], ["unsure"])
    queue = {pending.id: pending for pending in model.review_queue()}
    assert (queue["sure"].features, queue["sure"].classes) == (FRAUD, ("fraud",))
    assert queue["unsure"].features == {"country": "uk", "new": True}
    assert model.label("sure", "fraud").learned == 1
    assert model.label("sure", "normal").replaced == 1
    assert [pending.id for pending in model.review_queue()] == ["unsure"]
    with pytest.raises(InputError, match="'id'"):
        model.label("never", "fraud")
    assert [r.row for r in model.label_many({"never": "a", "unsure": "fraud"}).rejections] == [0]
    assert (model.forget("sure"), model.forget("sure")) == (True, False)
    assert model.forget_many([0, "nobody", "1"]) == [True, False, True]


def test_an_object_may_have_several_classes_or_none(client, name):
    model = client.model(name)
    model.create({"multilabel": True})
    objects = [{"a": a, "b": b} for a in (0, 1) for b in (0, 1)] * 50
    assert model.learn_many(objects, [{k for k in x if x[k]} for x in objects]).learned == 200
    assert model.learn({"a": 0, "b": 0}, []).learned == 1
    assert set(model.classify({"a": 1, "b": 1}).classes) == {"a", "b"}


@pytest.mark.parametrize("shape", [list, iter, pd.DataFrame, pl.DataFrame])
def test_a_large_batch_is_split_and_learned_as_one(client, name, twin, small_parts, shape):
    objects, labels = payments(400)
    objects.insert(333, {"amount": float("inf"), "country": "de"})
    labels.insert(333, "fraud")
    model = client.model(name)
    reply = model.learn_many(shape(objects), labels, request_id="upload")
    assert (reply.learned, [r.row for r in reply.rejections], reply.duplicate) == (
        400,
        [333],
        False,
    )
    assert model.learn_many(shape(objects), labels, request_id="upload").duplicate
    assert model.info().digest == twin.digest
    answers, arrays = model.classify_many(shape(objects)), model.classify_arrays(shape(objects))
    assert [r.row for r in answers.rejections] == [r.row for r in arrays.rejections] == [333]
    assert [a.best for a in answers] == [[*arrays.classes, None][best] for best in arrays.best]


def test_a_frame_is_split_by_position_whatever_its_index(client, name, twin, small_parts):
    objects, labels = payments(400)
    frame = pd.DataFrame(objects, index=np.arange(400.0)[::-1]).assign(label=labels)
    client.model(name).learn_many(frame.drop(columns="label"), frame["label"], range(400))
    assert client.model(name).info().digest == twin.digest
    assert client.model(name).forget(399)


def test_an_arrays_features_are_named_by_their_places(client, name):
    table, model = np.array([[row % 10, 1] for row in range(100)]), client.model(name)
    assert model.learn_many(table, table[:, 0] > 4).learned == 100
    assert model.learn(table[9], True).learned == 1
    assert [feature.name for feature in model.info().features] == ["0", "1"]
    assert model.classify(table[7]) == model.classify({"0": 7, "1": 1})
    assert model.classify_many(table)[7] == model.classify_many(list(table))[7]


def test_objects_that_share_few_names_are_sent_at_their_own_size(model):
    objects = [{f"f{row}": 1.0} for row in range(400)]
    [part] = requests.learning("m", objects, ["a"] * 400, None, None)
    assert part.ByteSize() < 40 * len(objects)
    answers = model.classify_many([*objects, {"amount": {"cents": 1}}])
    assert [answer.flags[0].feature for answer in answers[:400]] == [next(iter(x)) for x in objects]
    assert [(r.row, r.field) for r in answers.rejections] == [(400, "amount")]


def test_long_texts_are_split_to_fit_a_message(client, name, monkeypatch):
    monkeypatch.setattr(requests, "_PART_BYTES", 10_000)
    objects = [{"note": f"{row:0500}"} for row in range(100)]
    parts = list(requests.learning(name, objects, ["a"] * 100, None, None))
    assert max(part.ByteSize() for part in parts) < 11_000
    assert client.model(name).learn_many(objects, ["a"] * 100).learned == 100


def test_answers_are_split_to_fit_a_reply(model, twin, monkeypatch):
    monkeypatch.setattr(limits, "MARKS_MAX", 20)
    monkeypatch.setattr(limits, "PACKED_MARKS_MAX", 20)
    objects = [*payments(49, seed=1)[0], {"country": "jp"}]
    expected = twin.classify(Batch.from_objects(objects))
    assert list(map(bare, model.classify_many(objects))) == list(map(expected.answer, range(50)))
    arrays = model.classify_arrays(objects)
    for table in "best", "verdicts", "log_p", "scores", "chosen":
        np.testing.assert_array_equal(getattr(arrays, table), getattr(expected, table))
    assert arrays.flags[49] == expected.flags(49) != ()


def test_arrays_name_the_overrides_that_answered(model, monkeypatch):
    monkeypatch.setattr(limits, "PACKED_MARKS_MAX", 4)
    rules = {"huge": "amount > 9000 => fraud", "large": "amount > 5000 => fraud"}
    assert model.update(overrides=rules).overrides == rules
    arrays = model.classify_arrays([{"amount": amount} for amount in (1, 9500, 2, 3, 6000)])
    assert arrays.overrides == {1: "huge", 4: "large"}


def test_a_class_that_appears_midway_is_unknown_in_the_earlier_rows(model, raw):
    asking = classify_request(model.name, FRAUD, packed_answers=True)
    before = raw("Classify", asking)
    model.learn({"amount": 1.0}, "aaa")
    arrays = AnswerArrays._join([before, raw("Classify", asking)])
    assert [arrays.classes[best] for best in arrays.best] == ["fraud", "fraud"]
    assert arrays.verdicts[0, arrays.classes.index("aaa")] >= 2


def test_nothing_is_an_empty_batch(model):
    assert model.learn_many([], []).learned == 0
    assert model.classify_many([]) == model.forget_many([]) == list(model.learn_stream([])) == []
    assert model.classify_arrays([]).scores.shape == (0, 2)
    assert model.label_many({}).learned == 0


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda m: m.learn({"amount": "lots"}, "fraud"), "amount"),
        (lambda m: m.learn({"amount": [1, 2]}, "fraud"), "amount"),
        (lambda m: m.learn(FRAUD, None), "label"),
        (lambda m: m.learn([1, 2], "fraud"), "list"),
        (lambda m: m.learn({"country": "\ud800"}, "fraud"), "Unicode"),
        (lambda m: m.learn_many([{"country": "\ud800"}], ["fraud"]), "Unicode"),
        (lambda m: m.learn_many([FRAUD] * 100, ["fraud"] * 99), "99 labels for 100"),
        (lambda m: m.learn_many([FRAUD] * 99 + [7], ["fraud"] * 100), "map"),
        (lambda m: m.learn_many([FRAUD] * 5, "fraud"), "one text"),
        (lambda m: m.learn_many([FRAUD]), "labels"),
        (lambda m: m.learn_many(FRAUD, ["a", "b"]), "only one"),
        (lambda m: m.learn_many(np.zeros(2), ["a", "b"]), "a row for each object"),
        (lambda m: m.classify({"amount": "lots"}), "amount"),
        (lambda m: m.classify(FRAUD, alpha="small"), "type"),
        (lambda m: m.forget_many("12"), "forget takes one"),
        (lambda m: m.review_queue(0), "at least one"),
        (lambda m: m.events(-1), "range"),
        (lambda m: m.class_tree("frod"), "frod"),
        (lambda m: m.create({"windw": 5}), "Did you mean window"),
        (lambda m: m.create(None, {"x": "words"}), "numeric, nominal, time or text"),
    ],
)
def test_misuse_names_its_cause_and_changes_nothing(model, small_parts, misuse, cause):
    with pytest.raises(InputError, match=cause):
        misuse(model)
    assert model.info().learned == 400


def test_a_request_id_cannot_be_used_for_other_content(model):
    model.learn(FRAUD, "fraud", request_id="r")
    with pytest.raises(RequestReusedError):
        model.learn(FRAUD, "normal", request_id="r")


def test_a_stream_acknowledges_what_it_sent_before_its_source_failed(model, small_parts):
    def batches():
        yield payments(100)
        yield *payments(1), ["T-1"]
        raise OSError("the disk is gone")

    stream = model.learn_stream(batches())
    assert [next(stream).learned, next(stream).learned] == [100, 1]
    with pytest.raises(OSError, match="disk"):
        next(stream)
    assert model.forget("T-1")


def test_a_stream_answers_each_object_before_it_asks_for_the_next(model):
    answers = []

    def objects():
        yield FRAUD
        model.learn(FRAUD, answers[0].best)
        yield {"amount": 1.0}, "T-2"

    for answer in model.classify_stream(objects()):
        answers.append(answer)
    assert [answer.best for answer in answers] == ["fraud", "normal"]
    assert answers[1].revision == model.revision
    assert [pending.id for pending in model.review_queue()] == ["T-2"]


def test_a_watch_follows_events_and_resumes_from_a_revision(model):
    watch = model.watch()
    start = next(watch)
    assert start.events == ()
    model.learn_many(payments(300)[0], ["other"] * 300)
    changes = next(watch)
    watch.close()
    resumed = next(model.watch(start.revision))
    assert changes.events == resumed.events == tuple(model.events(changes.events[0].number - 1))


def test_an_exported_model_answers_alike_when_imported_and_in_process(client, model):
    file = io.BytesIO()
    assert model.export_to(file) == model.revision
    copy = client.model(f"{model.name}-copy")
    assert copy.import_from(io.BytesIO(file.getvalue())).digest == model.info().digest
    local = HedgerowClassifier.from_bytes(file.getvalue())
    assert bare(copy.classify(FRAUD)) == local.classify_one(FRAUD) == bare(model.classify(FRAUD))
    with pytest.raises(AlreadyExistsError):
        copy.import_from(io.BytesIO(file.getvalue()))
    with pytest.raises(SnapshotError):
        copy.import_from(io.BytesIO(bytes(20 << 20)), replace=True)


def test_an_export_to_a_path_is_whole_or_leaves_the_file_alone(client, model, tmp_path):
    path = tmp_path / "model"
    path.touch(0o600)
    model.export_to(path)
    with pytest.raises(NotFoundError):
        client.model("absent").export_to(path)
    assert (list(tmp_path.iterdir()), path.stat().st_mode & 0o777) == ([path], 0o600)
    assert client.model(f"{model.name}-copy").import_from(str(path)).digest == model.info().digest


def test_a_model_is_not_made_from_rejected_rows(client, name):
    with pytest.raises(InputError, match="amount"):
        client.model(name).learn({"amount": float("inf")}, "fraud")
    assert name not in client.list_models()


@pytest.mark.parametrize(
    "write", [lambda m: m.learn(FRAUD, "a"), lambda m: next(m.learn_stream([payments(1)]))]
)
def test_a_writer_is_told_once_that_the_store_lost_its_model(model, tmp_path, write):
    with connected(tmp_path) as client:
        lost = client.model(model.name, revision=model.revision)
        with pytest.raises(RevisionLostError):
            write(lost)
        assert client.list_models() == []
        assert write(lost).learned == lost.info().learned == 1


def test_threads_share_a_client_and_it_keeps_the_furthest_revision(model):
    first = model.learn(FRAUD, "fraud", request_id="first")
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(model.learn, *payments(64)))
    assert model.learn(FRAUD, "fraud", request_id="first").revision == first.revision
    assert model.revision == max((reply.revision for reply in replies), key=Revision.parse)
    assert model.info().learned == 465


def test_a_client_is_told_once_that_its_writes_are_gone(server, model):
    with connect(server.address) as other:
        other.model(model.name).delete()
        other.model(model.name).create()
    with pytest.raises(RevisionLostError):
        model.classify(FRAUD)
    assert model.classify(FRAUD).best is None


def test_reads_see_writes_made_through_another_server(tmp_path):
    with connected(tmp_path) as writer, connected(tmp_path) as reader:
        for number in range(10):
            revision = writer.model("m").learn(FRAUD, number).revision
            assert str(number) in reader.model("m", revision=revision).classify(FRAUD).marks


def test_the_client_does_not_import_river():
    code = "import sys; from hedgerow_service import *; sys.exit('river' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
