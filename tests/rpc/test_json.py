"""The RPCs over HTTP, as curl and a browser send them."""

import contextlib
import gzip
import json
import random
import threading
import tracemalloc

import pytest
from aiohttp.test_utils import make_mocked_request
from google.protobuf import json_format

from hedgerow_service import LimitError, limits
from hedgerow_service.host.operations.models import Models
from hedgerow_service.server import json_body, rpc_routes
from hedgerow_service.v1 import service_pb2 as pb
from hedgerow_service.wire.methods import SERVICE
from tests.monitoring.support import Scrape, fetch
from tests.rpc.support import FRAUD, classify_request, post


def test_an_answer_is_the_one_that_grpc_gives(server, raw, model):
    request = classify_request(model.name, FRAUD, {}, explain=True)
    status, reply = post(server, "Classify", json_format.MessageToDict(request))
    assert (status, reply["answers"][0]["best"], reply["stale"]) == (200, "fraud", False)
    assert json_format.ParseDict(reply, pb.ClassifyResponse()) == raw("Classify", request)


def test_a_help_desk_classifies_and_labels_and_a_retry_applies_once(server, model):
    ticket = {"model": model.name, "objects": [{"id": "T-1", "features": FRAUD}]}
    assert post(server, "Classify", ticket)[0] == 200
    label = {"model": model.name, "labels": [{"id": "T-1", "classes": ["é"]}], "request_id": "r"}
    replies = [post(server, "Label", label)[1]["acknowledgement"] for _ in range(2)]
    assert [reply["duplicate"] for reply in replies] == [False, True]
    assert (model.info().learned, model.info().classes[-1]) == (401, "é")
    status, reply = post(server, "Label", label | {"labels": []})
    assert (status, reply["code"], reply["kind"]) == (409, "INVALID_ARGUMENT", "request-reused")
    assert Scrape(server).total("rpcs_total", method="Label", code="INVALID_ARGUMENT") == 1


def test_long_integers_stay_apart_as_categories(server, client, name):
    client.model(name).create(None, {"account": "nominal"})
    accounts = 2**60, 2**60 + 1
    objects = [{"features": {"account": one}, "classes": ["a"]} for one in accounts]
    assert post(server, "Learn", {"model": name, "objects": objects})[0] == 200
    assert client.model(name).info().features[0].categories == tuple(map(str, accounts))


def test_a_bad_row_stops_no_other(server, name):
    values = 1, [[1]], {"y": 1}, None, 10**400, 2
    objects = [{"features": {"x": value, "y": 1}, "classes": ["a"]} for value in values]
    reply = post(server, "Learn", {"model": name, "objects": objects})[1]["acknowledgement"]
    assert [(one["row"], one["field"]) for one in reply["rejections"]] == [
        (row, "x") for row in (1, 2, 4)
    ]


@pytest.mark.parametrize(
    ("method", "body", "status", "cause"),
    [
        ("Classify", b"{", 400, "not JSON"),
        ("Classify", b"\xff", 400, "not JSON"),
        ("Classify", b"[" * 100_000, 400, "json_depth_max"),
        ("Classify", b"[1]", 400, "JSON object"),
        ("Classify", b'{"model": "a", "model": "b"}', 400, "'model' is given twice"),
        ("Classify", {"modle": "m"}, 400, "modle"),
        ("Classify", {"model": 7}, 400, "model"),
        ("Classify", {"model": "\ud800"}, 400, "model"),
        ("Classify", {"objects": [FRAUD]}, 400, "amount"),
        ("Classify", {"objects": [7]}, 400, "objects"),
        ("Classify", {"objects": [{"features": [1]}]}, 400, "features"),
        ("Classify", {"objects": [{"features": {"x": "\ud800"}}]}, 400, "Classify"),
        ("Classify", {"model": "absent"}, 404, "absent"),
        ("Forget", {"ids": [""] * (limits.BATCH_ROWS_MAX + 1)}, 400, "batch_rows_max"),
        ("Clasify", {}, 404, "Classify"),
        ("LearnStream", {}, 400, "only over gRPC"),
    ],
    ids=lambda value: f"{value!a:.30}",
)
def test_a_bad_request_gets_a_fitting_status_and_its_cause(server, method, body, status, cause):
    found, reply = post(server, method, body)
    assert (found, cause in reply["error"]) == (status, True), reply


def test_bodies_may_be_empty_compressed_or_begin_with_a_byte_order_mark(server, model):
    text = json.dumps({"model": model.name})
    assert model.name in post(server, "ListModels", b"")[1]["models"]
    assert post(server, "GetModel", text.encode("utf-8-sig"))[0] == 200
    packed = {"Content-Encoding": "gzip"}
    assert post(server, "GetModel", gzip.compress(text.encode()), **packed)[0] == 200


def test_a_message_past_the_limit_is_refused_however_it_is_sent(server, monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_BYTES_MAX", 1000)
    body = b"{}" + b" " * 2000
    for data, headers in (body, {}), (gzip.compress(body), {"Content-Encoding": "gzip"}):
        assert "message_bytes_max" in post(server, "ListModels", data, **headers)[1]["error"]


@pytest.mark.parametrize(
    ("start", "part", "times", "limit"),
    [
        (b'{"objects": [{"features": {"x": [', b"0,", 10**6, "batch_rows_max"),
        (b'{"objects": [', b"{},", 10**7, "batch_rows_max"),
        (b'{"objects": [', b'",",', 10**6, "batch_rows_max"),
        (b"{", b'"a":0,', 10**6, "batch_rows_max"),
        (b'{"objects": [', b"[" + b"0," * 9999 + b"0],", 1000, "json_items_max"),
        (b"", b'{"a":[', 10**6, "json_depth_max"),
    ],
    ids=lambda value: f"{value!a:.20}",
)
def test_a_small_body_that_inflates_is_refused_unparsed_and_off_the_loop(
    server, monkeypatch, start, part, times, limit
):
    threads = []

    def check_shape(data):
        threads.append(threading.current_thread().name)
        tracemalloc.start()
        try:
            json_body.check_shape(data)
        finally:
            threads.append(tracemalloc.get_traced_memory()[1] < 3 * len(data))
            tracemalloc.stop()

    monkeypatch.setattr(rpc_routes, "check_shape", check_shape)
    monkeypatch.setattr(rpc_routes, "read_json", None)
    body = gzip.compress(start + part * times, 1)
    status, reply = post(server, "Learn", body, **{"Content-Encoding": "gzip"})
    assert (status, limit in reply["error"]) == (400, True), reply
    assert (threads[0].startswith("hedgerow-request"), threads[1]) == (True, True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_only_the_shape_counts_whatever_the_strings_hold(monkeypatch, encoding):
    def text():
        return "".join(rng.choices('[]{},"\\:a\u225b', k=rng.randrange(6)))

    def value(depth):
        """A value, and the most entries in any of its lists or objects."""
        if not depth:
            return text(), 0
        parts = [value(rng.randrange(depth)) for _ in range(rng.randrange(6))]
        widest = max([len(parts), *(width for _, width in parts)])
        if rng.random() < 0.5:
            return [part for part, _ in parts], widest
        return {f"{n}{text()}": part for n, (part, _) in enumerate(parts)}, widest

    rng = random.Random(0)
    monkeypatch.setattr(limits, "BATCH_ROWS_MAX", 4)
    for _ in range(300):
        made, widest = value(3)
        data = json.dumps(made, ensure_ascii=False).encode(encoding)
        with pytest.raises(LimitError) if widest > 4 else contextlib.nullcontext():
            json_body.check_shape(data)


def test_the_largest_batch_passes_and_one_more_row_does_not():
    row = {"id": "a", "features": {"x": 1, "y": "a, b"}, "classes": ["a", "b", "c"]}
    json_body.check_shape(json.dumps({"objects": [row] * limits.BATCH_ROWS_MAX}).encode())
    with pytest.raises(LimitError, match="batch_rows_max"):
        json_body.check_shape(json.dumps({"objects": [0] * (limits.BATCH_ROWS_MAX + 1)}).encode())


def test_only_post_is_taken(server):
    status, text, headers = fetch(server, f"/{SERVICE}/ListModels")
    assert (status, headers["Allow"], "POST" in json.loads(text)["error"]) == (405, "POST", True)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Content-Type": "text/plain"}, 400),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 400),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost:1", "Host": "localhost:2"}, 403),
        ({"Origin": "http://rebound.example", "Host": "rebound.example"}, 403),
        ({"Origin": "https://other.example", "Sec-Fetch-Site": "cross-site"}, 403),
        ({"Origin": "https://sibling.example", "Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://10.0.0.1:8050", "Host": "10.0.0.1:8050"}, 200),
        ({"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}, 200),
    ],
)
def test_only_an_open_servers_own_page_may_write(server, client, name, headers, status):
    assert post(server, "CreateModel", {"model": name}, **headers)[0] == status
    assert (name in client.list_models()) == (status == 200)


def test_a_name_that_another_site_pointed_here_is_not_trusted_beyond_loopback():
    headers = {"Origin": "http://rebound.example", "Host": "rebound.example"}
    assert rpc_routes._may_be_from_another_site(make_mocked_request("POST", "/", headers))
    del headers["Origin"]  # as a webhook sends it
    assert not rpc_routes._may_be_from_another_site(make_mocked_request("POST", "/", headers))


def test_an_unexpected_failure_is_logged_and_not_shown(server, name, monkeypatch, caplog):
    async def fail(*_):
        raise KeyError("a private detail")

    monkeypatch.setattr(Models, "delete", fail)
    status, reply = post(server, "DeleteModel", {"model": name})
    assert (status, "private" in reply["error"]) == (500, False)
    assert "a private detail" in caplog.text
