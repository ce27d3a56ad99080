import contextlib
import json
import queue
import threading
import time

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from hedgerow.data.batch import Batch
from hedgerow.explain.answers import Answers
from hedgerow.limits import FEATURES_MAX
from hedgerow_service import limits
from hedgerow_service.host.operations.models import Models
from hedgerow_service.host.reads import Reads
from hedgerow_service.v1 import objects_pb2
from hedgerow_service.v1 import service_pb2 as pb
from hedgerow_service.wire.methods import METHODS, SERVICE
from hedgerow_service.wire.objects import write_packed
from tests.rpc.support import FRAUD, PATIENCE, classify_request, learn_request, payments, refused
from tests.servers import wait_for


@pytest.mark.parametrize("service", ["", SERVICE])
def test_health(raw, service):
    request = health_pb2.HealthCheckRequest(service=service)
    reply = health_pb2_grpc.HealthStub(raw.channel).Check(request, timeout=PATIENCE)
    assert reply.status == reply.SERVING


def test_reflection_describes_every_method(raw):
    database = ProtoReflectionDescriptorDatabase(raw.channel)
    assert SERVICE in database.get_services()
    [service] = database.FindFileContainingSymbol(SERVICE).service
    assert [method.name for method in service.method] == list(METHODS)


def test_maps_packed_columns_and_streams_make_the_same_model(raw, name):
    objects, labels = payments(300)
    raw("Learn", learn_request(f"{name}-maps", objects, labels))
    packed = pb.LearnRequest(model=f"{name}-packed")
    write_packed(packed.packed, Batch.from_objects(objects, labels))
    raw("Learn", packed)
    pieces = [
        learn_request(f"{name}-stream", objects[i : i + 7], labels[i : i + 7])
        for i in range(0, 300, 7)
    ]
    replies = raw("LearnStream", *(pb.LearnStreamRequest(request=piece) for piece in pieces))
    assert [len(r.acknowledgement.outcomes) for r in replies] == [len(p.objects) for p in pieces]
    models = [
        raw("GetModel", pb.GetModelRequest(model=f"{name}-{way}")).model
        for way in ("maps", "packed", "stream")
    ]
    assert {(model.learned, model.digest) for model in models} == {(300, models[0].digest)}


def test_a_repeated_request_is_learned_once_and_gets_the_first_reply(raw, name):
    request = learn_request(name, *payments(20), request_id="r")
    first, again = (raw("Learn", request).acknowledgement for _ in range(2))
    assert (first.duplicate, again.duplicate) == (False, True)
    assert (first.revision, first.outcomes) == (again.revision, again.outcomes)
    assert first.covered + first.widened + first.exception + first.rebuilt == 20
    with refused("INVALID_ARGUMENT", "request id"):
        raw("Learn", learn_request(name, *payments(21), request_id="r"))
    assert raw("GetModel", pb.GetModelRequest(model=name)).model.learned == 20


def test_a_bad_row_is_rejected_by_index_and_field_and_stops_no_other(raw, model):
    objects = [FRAUD, {"amount": "lots"}, {"amount": float("inf")}, FRAUD, {}, FRAUD]
    request = learn_request(model.name, objects, ["fraud"] * 3 + [None] + ["fraud"] * 2)
    request.objects[4].features["amount"] = [1, 2]
    rejections = raw("Learn", request).acknowledgement.rejections
    assert [(r.row, r.field) for r in rejections] == [
        (1, "amount"),
        (2, "amount"),
        (3, "label"),
        (4, "amount"),
    ]
    assert model.info().learned == 402


@pytest.mark.parametrize("x", [FRAUD, {}, {"amont": 1.0}, {"amount": "lots"}, {"country": "é"}])
def test_an_object_gets_the_same_answer_alone_as_among_others(raw, model, x):
    alone = raw("Classify", classify_request(model.name, x, explain=True))
    among = raw("Classify", classify_request(model.name, x, FRAUD, explain=True))
    assert (alone.answers[0], alone.rejections) == (among.answers[0], among.rejections)


def test_a_stream_replies_to_what_came_before_its_first_error(raw, name):
    requests = [learn_request(model, *payments(5)) for model in (name, name, "no good", name)]
    stream = raw.stubs["LearnStream"](pb.LearnStreamRequest(request=one) for one in requests)
    assert [len(next(stream).acknowledgement.outcomes) for _ in range(2)] == [5, 5]
    with refused("INVALID_ARGUMENT", "cannot name a model"):
        next(stream)
    assert raw("GetModel", pb.GetModelRequest(model=name)).model.learned == 10


def test_models_are_listed_in_pages(raw, name):
    names = [f"{name}-{number}" for number in range(5)]
    for one in names:
        raw("CreateModel", pb.CreateModelRequest(model=one))
    page, seen = pb.ListModelsResponse(), []
    while not seen or page.next_page_token:
        page = raw("ListModels", pb.ListModelsRequest(page_size=2, page_token=page.next_page_token))
        assert 1 <= len(page.models) <= 2
        seen += page.models
    assert seen == sorted(set(seen))
    assert set(names) <= set(seen)


def test_concepts_have_their_long_forms_only_on_request(raw, model):
    def fraud(**fields):
        concepts = raw("GetConcepts", pb.GetConceptsRequest(model=model.name, **fields)).concepts
        return next(concept for concept in concepts if concept.name == "fraud")

    short, long = fraud(), fraud(reference_sets=True, factored=True)
    assert "amount >" in short.complexes[0].rule
    assert (short.factored, list(short.complexes[0].selectors)) == ("", [])
    assert "amount" in long.factored
    assert {selector.feature for selector in long.complexes[0].selectors} == set(FRAUD)


@pytest.mark.parametrize("tree", [{"class_tree": "fraud"}, {"concept_tree": True}])
def test_trees_are_rendered(raw, model, tree):
    def rendered(format):
        request = pb.GetConceptsRequest(model=model.name, format=format, **tree)
        return raw("GetConcepts", request).rendered

    assert "amount" in rendered(pb.TREE_FORMAT_TEXT)
    assert json.loads(rendered(pb.TREE_FORMAT_JSON))["children"]
    assert rendered(pb.TREE_FORMAT_DOT).startswith("digraph")


def packed(rows, **column):
    return objects_pb2.PackedObjects(rows=rows, columns=[{"name": "x", **column}])


WIDE = {f"f{number}": 1.0 for number in range(FEATURES_MAX + 1)}
BAD_CLASSIFY = [
    ({"alpha": 0}, "alpha"),
    ({"alpha": float("nan")}, "alpha"),
    ({"strategy": "z"}, "strategy"),
    ({"strategy": "conformal", "alpha": 0.07}, "0.07"),
    ({"min_revision": "yesterday"}, "revision"),
    ({"explain": True, "packed_answers": True}, "explanations"),
    ({"toward": "fraud", "packed_answers": True}, "explanations"),
    ({"objects": [{}], "packed": packed(1)}, "not both"),
    ({"packed": packed(2, numbers=bytes(8))}, "1 entries for 2 rows"),
    ({"packed": packed(1, numbers=bytes(7))}, "7 bytes"),
    ({"packed": packed(1, codes=np.int32(1).tobytes(), texts=["a"])}, "code outside"),
    ({"packed": packed(2**32 - 1)}, "batch_rows_max"),
    ({"packed": packed(limits.MARKS_MAX // 2 + 1)}, "marks_max"),
    ({"objects": [{"features": WIDE}]}, "features_max"),
]


@pytest.mark.parametrize(("fields", "cause"), BAD_CLASSIFY)
def test_a_bad_request_names_its_cause(raw, model, fields, cause):
    with refused("INVALID_ARGUMENT", cause):
        raw("Classify", pb.ClassifyRequest(model=model.name, **fields))


@pytest.mark.parametrize("packed_answers", [False, True])
def test_the_flags_in_a_reply_are_bounded(raw, model, monkeypatch, packed_answers):
    monkeypatch.setattr(limits, "FLAGS_MAX", 4)
    objects = [payments(1)[0][0] | {"new": 1.0, "newer": 2.0}] * 3
    raw("Classify", classify_request(model.name, *objects[:2], packed_answers=packed_answers))
    with refused("INVALID_ARGUMENT", "flags_max"):
        raw("Classify", classify_request(model.name, *objects, packed_answers=packed_answers))


def test_a_feature_cannot_be_declared_without_a_kind(raw, name):
    with refused("INVALID_ARGUMENT", "numeric"):
        raw("CreateModel", pb.CreateModelRequest(model=name, declared={"x": 0}))


def test_a_message_past_the_limit_is_refused(raw, name):
    with refused("RESOURCE_EXHAUSTED", str(limits.MESSAGE_BYTES_MAX)):
        raw("Learn", pb.LearnRequest(model=name, request_id="x" * limits.MESSAGE_BYTES_MAX))


def test_an_import_is_refused_as_soon_as_it_passes_the_limit(raw, name, monkeypatch):
    monkeypatch.setattr(limits, "IMPORT_BYTES_MAX", 1000)
    pieces = queue.Queue()
    for _ in range(2):
        pieces.put(pb.ImportModelRequest(model=name, data=bytes(600)))
    with refused("INVALID_ARGUMENT", "import_bytes_max"):
        raw.stubs["ImportModel"](iter(pieces.get, None), timeout=PATIENCE)
    pieces.put(None)


def test_streams_are_limited_and_a_cancelled_one_frees_its_place(raw, model, monkeypatch):
    monkeypatch.setattr(limits, "STREAMS_MAX", 1)

    def watching():
        stream = raw.stubs["WatchEvents"](pb.WatchEventsRequest(model=model.name))
        with contextlib.suppress(grpc.RpcError):
            return next(stream) and stream

    first = wait_for(watching, "a place")
    with refused("RESOURCE_EXHAUSTED", "streams_max"):
        raw("WatchEvents", pb.WatchEventsRequest(model=model.name))
    assert model.classify(FRAUD).best == "fraud"
    first.cancel()
    wait_for(watching, "the place to be freed").cancel()


def test_an_unexpected_failure_is_logged_and_not_shown(raw, name, monkeypatch, caplog):
    async def fail(*_):
        raise KeyError("a private detail")

    monkeypatch.setattr(Models, "delete", fail)
    with pytest.raises(grpc.RpcError) as caught:
        raw("DeleteModel", pb.DeleteModelRequest(model=name))
    assert caught.value.code() == grpc.StatusCode.INTERNAL
    assert "private" not in caught.value.details()
    assert "a private detail" in caplog.text


def test_a_reply_that_is_encoded_in_pieces_has_every_answer_in_order(raw, model):
    objects, _ = payments(600)
    whole = raw("Classify", classify_request(model.name, *objects))
    parts = [
        raw("Classify", classify_request(model.name, *objects[n : n + 200])) for n in (0, 200, 400)
    ]
    assert list(whole.answers) == [answer for part in parts for answer in part.answers]
    assert whole.revision == parts[0].revision


def test_explanations_take_turns_off_the_loop_and_stop_when_their_caller_goes(
    raw, model, monkeypatch
):
    answer, in_steps, rows, threads = Answers.answer, Reads.in_steps, [], set()
    ended = []

    def slow(table, row, **options):
        rows.append(row)
        threads.add(threading.current_thread().name.rpartition("_")[0])
        time.sleep(0.02)
        return answer(table, row, **options)

    async def noted(*arguments):
        try:
            await in_steps(*arguments)
        finally:
            ended.append(True)

    monkeypatch.setattr(Answers, "answer", slow)
    monkeypatch.setattr(Reads, "in_steps", noted)
    many = classify_request(model.name, *[FRAUD] * 4000, explain=True)
    call = raw.stubs["Classify"].future(many)
    wait_for(lambda: rows, "the first explanation")
    assert model.classify(FRAUD, explain=True)["fraud"].why
    call.cancel()
    wait_for(lambda: len(ended) >= 2, "the cancelled call to end", 20)
    reached = max(rows)
    for _ in range(3):
        model.classify(FRAUD, explain=True)
    assert max(rows) <= reached + 1 < 4000
    assert threads == {"hedgerow-read"}


def test_a_label_can_insist_that_its_object_still_waits(raw, model):
    model.classify(FRAUD, id="T-1")
    labels = [{"id": "T-1", "classes": ["fraud"]}]
    request = pb.LabelRequest(model=model.name, labels=labels, only_if_pending=True)
    assert not raw("Label", request).acknowledgement.rejections
    [rejection] = raw("Label", request).acknowledgement.rejections
    assert "no longer waits" in rejection.cause
