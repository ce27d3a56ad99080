"""Lost replies, deadlines and absent servers, on the blocking and the asyncio client alike."""

import asyncio
import inspect
import io
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from hedgerow_service import (
    AsyncClient,
    AsyncModel,
    BusyError,
    Client,
    InputError,
    Model,
    Tls,
    UnavailableError,
    connect,
    connect_async,
)
from hedgerow_service.host.operations.learning import Learning
from tests.client.relay import Relay
from tests.rpc.support import FRAUD, PATIENCE, payments
from tests.servers import wait_for


@pytest.fixture
def relay(server):
    with Relay(server.address) as relay:
        yield relay


def blocking(address, name, *steps, **options):
    """Run each step on a model, and return the last one's result; a stream's is a list."""
    with connect(address, **options) as client:
        for step in steps:
            result = step(client.model(name))
            result = list(result) if inspect.isgenerator(result) else result
    return result


def in_asyncio(address, name, *steps, **options):
    async def main():
        async with connect_async(address, **options) as client:
            for step in steps:
                result = step(client.model(name))
                if inspect.isasyncgen(result):
                    result = [item async for item in result]
                elif inspect.isawaitable(result):
                    result = await result
        return result

    return asyncio.run(main())


@pytest.fixture(params=[blocking, in_asyncio])
def run(request):
    return request.param


@pytest.mark.parametrize(
    ("write", "rows"),
    [
        (lambda model: model.learn(FRAUD, "fraud"), 1),
        (lambda model: model.learn_stream([payments(10)] * 6), 60),
    ],
)
def test_a_write_whose_reply_is_lost_is_learned_once(run, relay, model, write, rows):
    steps = (lambda m: m.info()), (lambda _: setattr(relay, "silent", True)), write
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(run, relay.address, model.name, *steps, timeout=PATIENCE)
        wait_for(lambda: model.info().learned > 400, "the write to land")
        relay.cut()
        replies = writing.result()
    assert (replies[0] if isinstance(replies, list) else replies).duplicate
    assert model.info().learned == 400 + rows


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.classify(FRAUD),
        lambda model: model.classify_stream([FRAUD]),
        lambda model: model.events(),
        lambda model: model.import_from(io.BytesIO(b"x")),
    ],
)
def test_a_silent_server_meets_the_deadline(run, relay, name, call):
    relay.silent = True
    with pytest.raises(UnavailableError, match=r"did not answer within 0\.1 s"):
        run(relay.address, name, call, timeout=0.1, retry_seconds=0)


@pytest.mark.parametrize("call", [lambda m: m.stats(), lambda m: m.learn_stream([payments(1)])])
def test_an_absent_server_is_one_line_of_advice(run, name, call):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(UnavailableError) as caught:
            run(address, name, call, retry_seconds=0.2)
    assert str(caught.value) == (
        f"cannot reach {address}: nothing listens there;"
        " start `hedgerow serve`, or check the address"
    )


def test_a_busy_server_is_asked_again_with_the_same_request_id(run, server, name, monkeypatch):
    learn, ids = Learning.learn, []

    async def busy_at_first(host, model, batch, request_id, known):
        ids.append(request_id)
        if len(ids) < 3:
            raise BusyError("the backlog is full")
        return await learn(host, model, batch, request_id, known)

    monkeypatch.setattr(Learning, "learn", busy_at_first)
    assert run(server.address, name, lambda model: model.learn(FRAUD, "fraud")).learned == 1
    assert ids == [ids[0]] * 3
    assert ids[0]


def test_a_watch_misses_and_repeats_nothing_when_its_connection_breaks(relay, model):
    with connect(relay.address) as client:
        watch = client.model(model.name).watch(0)
        events = list(next(watch).events)
        relay.silent = True
        model.learn_many(payments(300)[0], ["other"] * 300)
        relay.cut()
        events += next(watch).events
    assert events == model.events()


def test_every_kind_of_call_works(run, server, model):
    file = io.BytesIO()

    def on(*steps):
        return run(server.address, model.name, *steps)

    assert [r.learned for r in on(lambda m: m.learn_stream([payments(5)] * 9))] == [5] * 9
    assert [a.best for a in on(lambda m: m.classify_stream([FRAUD] * 2))] == ["fraud"] * 2
    assert on(lambda m: m.events()) == model.events()
    on(lambda m: m.export_to(file), lambda _: file.seek(0))
    assert on(lambda m: m.import_from(file, replace=True)).learned == 445


def test_asyncio_takes_an_asynchronous_source_and_concurrent_calls(server, name):
    async def batches():
        for seed in range(3):
            await asyncio.sleep(0)
            yield payments(10, seed)

    async def main():
        async with connect_async(server.address) as client:
            model = client.model(name)
            await asyncio.gather(*map(model.learn, *payments(50)))
            assert [reply.learned async for reply in model.learn_stream(batches())] == [10] * 3
            return await model.stats()

    assert asyncio.run(main()).learned == 80


@pytest.mark.parametrize(("one", "other"), [(Model, AsyncModel), (Client, AsyncClient)])
def test_both_clients_have_the_same_methods(one, other):
    names = [{name for name in vars(kind) if not name.startswith("_")} for kind in (one, other)]
    assert names[0] == names[1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"address": "http://localhost:50051"}, "HOST:PORT"),
        ({"address": "localhost"}, "HOST:PORT"),
        ({"token": "two words"}, "token"),
        ({"timeout": 0}, "timeout"),
        ({"tls": Tls(ca_file="absent.pem")}, "cannot read absent.pem"),
        ({"tls": Tls(cert_file=__file__)}, "go together"),
    ],
)
def test_a_faulty_option_is_refused_before_any_call(options, cause):
    with pytest.raises(InputError, match=cause):
        connect(**options)
