"""Every RPC gets messages drawn from its own descriptor, and bytes that are no message at all."""

import contextlib
import io

import grpc
import numpy as np
import pytest
from google.protobuf.descriptor import FieldDescriptor as Field
from hypothesis import given, settings
from hypothesis import strategies as st

from hedgerow.data.batch import Batch
from hedgerow.settings import Settings
from hedgerow_service import AlreadyExistsError, connect
from hedgerow_service.v1 import service_pb2 as pb
from hedgerow_service.wire.methods import METHODS
from hedgerow_service.wire.objects import write_packed
from tests.rpc.support import FRAUD, PATIENCE, payments, post, refused

ORDERLY = {"OK", "INVALID_ARGUMENT", "NOT_FOUND", "ALREADY_EXISTS", "FAILED_PRECONDITION"}
KNOWN = ["amount", "country", "fraud", "normal", "0", "1", "true", "adt", "conformal", "a", "v1"]

texts = st.sampled_from([*KNOWN, *Settings().as_text(), "{x}", "\0", "é" * 3000]) | st.text()
edges = st.sampled_from([0, 1, 2, 3, -1, -2, 2**31 - 1])
arrays = st.builds(
    lambda values, kind: np.array(values, kind).tobytes(),
    st.lists(edges, max_size=4),
    st.sampled_from(["<i4", "<i8", "<f8"]),
)
SCALARS = {
    Field.TYPE_STRING: texts,
    Field.TYPE_BYTES: arrays | st.binary(),
    Field.TYPE_BOOL: st.booleans(),
    Field.TYPE_DOUBLE: st.floats() | st.just(0.05),
    Field.TYPE_ENUM: edges,
    Field.TYPE_UINT32: st.integers(0, 3) | st.integers(0, 2**32 - 1),
    Field.TYPE_UINT64: st.integers(0, 3) | st.integers(0, 2**64 - 1),
}
json = st.recursive(st.none() | st.booleans() | st.floats() | texts, st.lists, max_leaves=2)
BY_NAME = {
    "model": st.sampled_from(["known", "known", "known", "known@v1", "other"]) | texts,
    "features": st.dictionaries(texts, json, max_size=3),
}
RARE = {"min_revision", "after_revision", "request_id"}  # a bad one hides what lies behind it


def values(field):
    if field.name in BY_NAME:
        return BY_NAME[field.name]
    if field.name in RARE:
        return st.sampled_from(
            ["", "", "", "", "x", "é" * 200, f"ab.{2**70}.0", "ab.7." + "0" * 16]
        )
    if field.message_type and field.message_type.GetOptions().map_entry:
        return st.dictionaries(*map(values, field.message_type.fields), max_size=2)
    one = messages(field.message_type) if field.message_type else SCALARS[field.type]
    return st.lists(one, max_size=3) if field.is_repeated else one


def messages(descriptor):
    fields = {field.name: values(field) for field in descriptor.fields}
    always = {name: fields.pop(name) for name in ("model", "request") if name in fields}
    return st.fixed_dictionaries(always, optional=fields)


@pytest.fixture(scope="module")
def known(server):
    """Makes the model "known" afresh, and hands it out."""
    with connect(server.address, timeout=PATIENCE) as client:
        seed, file = client.model("seed"), io.BytesIO()
        seed.learn_many(*payments(200), ids=range(200))
        seed.export_to(file)

        def restore():
            client.model("known").import_from(io.BytesIO(file.getvalue()), replace=True)
            with contextlib.suppress(AlreadyExistsError):
                client.model("known").save("v1")
            return client.model("known")

        yield restore


def send(raw, method, data):
    """Send bytes, and check that the answer is an orderly one."""
    shape = METHODS[method].shape
    call = getattr(raw.channel, shape)(METHODS[method].path)
    try:
        reply = call(iter([data]) if shape.startswith("stream") else data, timeout=PATIENCE)
        if shape.endswith("stream"):
            next(reply)
            reply.cancel()
    except grpc.RpcError as error:
        assert error.code().name in ORDERLY, error.details()  # noqa: PT017
        assert error.details()  # noqa: PT017


@pytest.mark.parametrize("method", METHODS)
def test_any_request_gets_an_orderly_answer(raw, known, method, caplog):
    model, kind = known(), METHODS[method].request
    encoded = messages(kind.DESCRIPTOR).map(lambda fields: kind(**fields).SerializeToString())

    @given(st.binary())
    @settings(max_examples=10)
    def send_noise(data):
        send(raw, method, data)

    send_noise()
    given(encoded)(lambda data: send(raw, method, data))()
    if method not in ("DeleteModel", "UpdateModel", "RepairModel"):  # which may well change it
        assert model.classify(FRAUD).best == "fraud"
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


@pytest.mark.parametrize("method", ["Learn", "Classify", "UpdateModel"])
def test_any_json_gets_an_orderly_answer(server, known, method):
    names = [*METHODS[method].request.DESCRIPTOR.fields_by_name, "features", "integers", "rename"]
    keys = st.sampled_from(names)
    leaves = st.none() | st.booleans() | st.floats() | st.integers() | texts
    anything = st.recursive(leaves, lambda v: st.lists(v) | st.dictionaries(keys, v), max_leaves=4)
    known()

    @given(keys, anything)
    def send_json(key, value):
        status, reply = post(server, method, {"model": "known", key: value})
        assert status in (200, 400, 404, 409), reply

    send_json()


@pytest.mark.parametrize("method", ["Learn", "Classify"])
def test_packed_columns_with_damaged_bytes_never_reach_a_kernel_unchecked(raw, known, method):
    model, request = known(), METHODS[method].request(model="known")
    write_packed(request.packed, Batch.from_objects(*payments(6), ids=list("abcdef")))
    whole = request.SerializeToString()

    @given(st.dictionaries(st.integers(7, len(whole) - 1), st.integers(0, 255), max_size=3))
    @settings(max_examples=200)
    def send_damaged(changes):
        send(raw, method, bytes(changes.get(place, byte) for place, byte in enumerate(whole)))

    send_damaged()
    assert model.classify(FRAUD).marks


def test_a_damaged_file_is_refused_before_anything_changes(raw, known):
    model, file = known(), io.BytesIO()
    revision = model.export_to(file)
    whole = file.getvalue()

    @given(st.integers(0, len(whole) - 1), st.booleans())
    def send_damaged(place, cut):
        rest = b"" if cut else bytes([whole[place] ^ 1]) + whole[place + 1 :]
        request = pb.ImportModelRequest(model="known", replace=True, data=whole[:place] + rest)
        with refused("INVALID_ARGUMENT"):
            raw("ImportModel", request)

    send_damaged()
    assert model.info().revision == revision
