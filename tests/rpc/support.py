"""What the tests of the server and of the client share."""

import contextlib
import json
import random
import uuid

import grpc
import pytest

from hedgerow_service import connect
from hedgerow_service.client.transport import stubs
from hedgerow_service.v1 import service_pb2 as pb
from hedgerow_service.wire.methods import METHODS, SERVICE
from hedgerow_service.wire.objects import write_object
from tests.monitoring.support import fetch
from tests.servers import ANY_PORT, running

PATIENCE = 120
FRAUD = {"amount": 950.0, "country": "fr"}


def payments(rows, seed=0):
    """Objects and labels, where an amount over 700 is fraud."""
    draw = random.Random(seed)
    objects = [
        {"amount": float(draw.randrange(1000)), "country": draw.choice(["de", "fr", "uk"])}
        for _ in range(rows)
    ]
    return objects, ["fraud" if x["amount"] > 700 else "normal" for x in objects]


def learn_request(model, objects, labels, **fields):
    request = pb.LearnRequest(model=model, **fields)
    for x, label in zip(objects, labels, strict=True):
        write_object(request.objects.add(), x, label=label)
    return request


def classify_request(model, *objects, **fields):
    request = pb.ClassifyRequest(model=model, **fields)
    for x in objects:
        write_object(request.objects.add(), x)
    return request


class Raw:
    """Calls by name with plain messages, as a client in another language would make them."""

    def __init__(self, channel):
        self.channel = channel
        self.stubs = stubs(channel)

    def __call__(self, method, *requests, token=None):
        """The reply, or the list of replies of a method that streams them."""
        shape = METHODS[method].shape
        sent = iter(requests) if shape.startswith("stream") else requests[0]
        metadata = [("authorization", f"Bearer {token}")] if token else None
        reply = self.stubs[method](sent, timeout=PATIENCE, metadata=metadata)
        return list(reply) if shape.endswith("stream") else reply


@contextlib.contextmanager
def raw_channel(address):
    with grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)]) as channel:
        yield Raw(channel)


def post(server, method, body, **headers):
    """The status and the JSON of a call over HTTP."""
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = {"Content-Type": "application/json"} | headers
    status, text, _ = fetch(server, f"/{SERVICE}/{method}", data, **headers)
    return status, json.loads(text)


@contextlib.contextmanager
def refused(code, words=""):
    with pytest.raises(grpc.RpcError) as caught:
        yield
    assert (caught.value.code().name, words in caught.value.details()) == (code, True), caught.value


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running(tmp_path_factory.mktemp("store"), http=ANY_PORT) as server:
        yield server


@pytest.fixture(scope="module")
def raw(server):
    with raw_channel(server.address) as raw:
        yield raw


@pytest.fixture
def client(server):
    with connect(server.address, timeout=PATIENCE) as client:
        yield client


@pytest.fixture
def name():
    return f"m{uuid.uuid4().hex}"


@pytest.fixture
def model(client, name):
    """One that has learned 400 payments."""
    model = client.model(name)
    model.learn_many(*payments(400), ids=range(400))
    return model
