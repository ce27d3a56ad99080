"""What the service adds to the engine: `python -m benchmarks.service [PART ...]`.

Each ratio's two sides take turns in one run, and the median round is reported. Servers are
processes on loopback. The caller sends encoded requests and leaves the replies encoded, so that
the figures are the server's and not Python's cost of being a client.
"""

import asyncio
import contextlib
import functools
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from pathlib import Path
from random import Random

import grpc
import numpy as np
import uvloop
from grpc_health.v1 import health_pb2, health_pb2_grpc

from benchmarks import streams
from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow_service.v1 import service_pb2 as pb
from hedgerow_service.wire.methods import METHODS
from hedgerow_service.wire.objects import write_object, write_packed
from tests import redis_servers
from tests.servers import ServerProcess

STREAMS = ["elec", "segment", "covertype"]  # 6, 18 and 54 features; 2, 7 and 7 classes
ROUNDS = 7
ROUND_SECONDS = 0.4
BATCH_ROWS = 1000
CALLERS = 8
ISOLATION_SECONDS = 8
WAITING = 100_000

EMPTY_SERVER = """
import sys, grpc, uvloop
async def empty(request, context):
    return b""
async def main():
    server = grpc.aio.server()
    handlers = {"Classify": grpc.unary_unary_rpc_method_handler(empty)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(sys.argv[1], handlers)])
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(port, flush=True)
    await server.wait_for_termination()
uvloop.run(main())
"""
ONE_COMMAND = "import typer; typer.run(lambda: None)"

Measure = Callable[[], Awaitable[float]]


def report(what: str, ours: float, theirs: float, unit: str) -> float:
    figures = f"{ours:,.{0 if ours > 100 else 2}f} / {theirs:,.{0 if theirs > 100 else 2}f} {unit}"
    print(f"{what:<58}{figures:>36}{ours / theirs:>8.2f}×", flush=True)
    return ours / theirs


def report_mean(ratios: Sequence[float]) -> None:
    print(f"{'  geometric mean':<94}{statistics.geometric_mean(ratios):>8.2f}×")


async def in_turns(ours: Measure, theirs: Measure, rounds: int = ROUNDS) -> tuple[float, float]:
    pairs = [(await ours(), await theirs()) for _ in range(rounds)]
    return sorted(pairs, key=lambda pair: pair[0] / pair[1])[rounds // 2]


class Caller:
    def __init__(self, address: str) -> None:
        self.address = address
        self.channel = grpc.aio.insecure_channel(address, [("grpc.max_receive_message_length", -1)])

    def stub(self, method: str):
        return getattr(self.channel, METHODS[method].shape)(METHODS[method].path)

    async def rate(self, method: str, requests: Sequence[bytes], callers: int) -> float:
        """Calls a second, with each caller waiting for its reply."""
        stub, supply, start = self.stub(method), itertools.cycle(requests), time.perf_counter()

        async def call() -> int:
            calls = 0
            while time.perf_counter() < start + ROUND_SECONDS:
                await stub(next(supply))
                calls += 1
            return calls

        calls = await asyncio.gather(*(call() for _ in range(callers)))
        return sum(calls) / (time.perf_counter() - start)

    async def learn(self, requests: Iterator[bytes] | Sequence[bytes]) -> None:
        async for _ in self.stub("LearnStream")(iter(requests)):
            pass


def pieces(batch: Batch) -> list[Batch]:
    return [batch.take(row, row + BATCH_ROWS) for row in range(0, batch.rows, BATCH_ROWS)]


def lessons(model: str, batches: Sequence[Batch], with_ids: bool = True) -> list[bytes]:
    encoded = []
    for number, batch in enumerate(batches):
        message = pb.LearnStreamRequest(request={"model": model})
        message.request.request_id = f"request-{number}" if with_ids else ""
        write_packed(message.request.packed, batch)
        encoded.append(message.SerializeToString())
    return encoded


def singles(kind: type, model: str, stream: streams.Stream, labelled: bool = False) -> list[bytes]:
    encoded = []
    for x, label in zip(stream.objects[-2000:], stream.labels[-2000:], strict=True):
        request = kind(model=model)
        write_object(request.objects.add(), x, label=label if labelled else None)
        encoded.append(request.SerializeToString())
    return encoded


@contextlib.contextmanager
def empty_server() -> Iterator[str]:
    command = [sys.executable, "-c", EMPTY_SERVER, METHODS["Classify"].path.split("/")[1]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield f"127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.kill()


async def unary(caller: Caller, data: Sequence[streams.Stream]) -> None:
    async def compare(stream: streams.Stream, empty: Caller, callers: int) -> float:
        requests = singles(pb.ClassifyRequest, stream.name, stream)
        rates = await in_turns(
            lambda: caller.rate("Classify", requests, callers),
            lambda: empty.rate("Classify", requests, callers),
        )
        what = f"Unary Classify / empty handler, {callers} at a time, {stream.name}"
        return report(what, *rates, "calls/s")

    with empty_server() as address:
        empty = Caller(address)
        for callers in 1, CALLERS:
            report_mean([await compare(one, empty, callers) for one in data])
        await empty.channel.close()


async def packed(caller: Caller, data: Sequence[streams.Stream]) -> None:
    async def compare(stream: streams.Stream, empty: Caller) -> float:
        model = Model()
        model.learn(stream.batch())
        view = model.view()
        batches = [
            b
            for b in pieces(Batch.from_objects(stream.objects).in_columns())
            if b.rows == BATCH_ROWS
        ]
        requests = [pb.ClassifyRequest(model=stream.name, packed_answers=True) for _ in batches]
        for request, batch in zip(requests, batches, strict=True):
            write_packed(request.packed, batch)
        encoded = [request.SerializeToString() for request in requests]

        async def engine() -> float:
            start, supply, calls = time.perf_counter(), itertools.cycle(batches), 0
            while time.perf_counter() < start + ROUND_SECONDS:
                view.classify(next(supply))
                calls += 1
            return calls / (time.perf_counter() - start)

        rates = await in_turns(lambda: caller.rate("Classify", encoded, CALLERS), engine)
        rows = (rate * BATCH_ROWS for rate in rates)
        ceiling = await in_turns(lambda: empty.rate("Classify", encoded, CALLERS), engine)
        what = f"  an empty handler that is sent the same / engine, {stream.name}"
        report(what, *(rate * BATCH_ROWS for rate in ceiling), "rows/s")
        return report(f"Packed Classify / engine, {stream.name}", *rows, "rows/s")

    with empty_server() as address:
        empty = Caller(address)
        report_mean([await compare(stream, empty) for stream in data])
        await empty.channel.close()


async def bulk(caller: Caller, data: Sequence[streams.Stream]) -> None:
    async def compare(stream: streams.Stream) -> float:
        batches, names = pieces(stream.batch()), (f"bulk-{stream.name}-{n}" for n in range(ROUNDS))

        async def service() -> float:
            requests, start = lessons(next(names), batches), time.perf_counter()
            await caller.learn(requests)
            return len(stream.objects) / (time.perf_counter() - start)

        async def engine() -> float:
            await asyncio.sleep(0.2)  # lets the server finish any checkpoint
            model, start = Model(), time.perf_counter()
            for batch in batches:
                model.learn(batch)
            return len(stream.objects) / (time.perf_counter() - start)

        what = f"LearnStream into Redis / engine, {stream.name}"
        return report(what, *await in_turns(service, engine), "rows/s")

    report_mean([await compare(stream) for stream in data])


async def learners(caller: Caller, data: Sequence[streams.Stream]) -> None:
    requests = singles(pb.LearnRequest, "learners", data[0], labelled=True)
    rates = await in_turns(
        lambda: caller.rate("Learn", requests, 32), lambda: caller.rate("Learn", requests, 1)
    )
    report(f"32 single-object learners / one, {data[0].name}", *rates, "calls/s")


async def latency(caller: Caller, data: Sequence[streams.Stream]) -> None:
    """The classes swap places at each pass over the stream, which rebuilds the trees' roots."""
    stream = data[0]
    names = sorted(set(stream.labels))
    swap = dict(zip(names, [*names[1:], names[0]], strict=True))
    swapped = Batch.from_objects(stream.objects, [swap[label] for label in stream.labels])
    feed = lessons("latency", pieces(stream.batch()) + pieces(swapped), with_ids=False)
    await caller.learn(feed)
    classify, requests = caller.stub("Classify"), singles(pb.ClassifyRequest, "latency", stream)

    async def p99() -> float:
        seconds = []
        for request in requests[:1000]:
            start = time.perf_counter()
            await classify(request)
            seconds.append(time.perf_counter() - start)
            await asyncio.sleep(0.001)
        return 1000 * float(np.quantile(seconds, 0.99))

    async def p99_while_ingesting() -> float:
        timing = asyncio.create_task(p99())
        await caller.learn(itertools.takewhile(lambda _: not timing.done(), itertools.cycle(feed)))
        await asyncio.sleep(0.5)
        return await timing

    figures = await in_turns(p99_while_ingesting, p99, 5)
    report(f"p99 of Classify, ingesting / idle, {stream.name}", *figures, "ms")
    watch = pb.WatchEventsRequest(model="latency", after_event=0, once=True).SerializeToString()
    events = pb.WatchEventsResponse.FromString(
        await caller.stub("WatchEvents")(watch).read()
    ).events
    at_root = sum(event.changed and event.depth == 0 for event in events)
    print(f"  {at_root} of its last {len(events)} events rebuilt a root")


async def text_model(caller: Caller) -> str:
    """Teach the model `text` made-up words, and return a text of 16,000 characters for it."""
    random, teams = Random(0), ["billing", "delivery", "account", "other"]
    words = ["".join(random.choices("abcdefghijklmnopqrstuvwxyz", k=7)) for _ in range(4000)]
    labels = random.choices(teams, k=2000)
    objects = [
        {"body": " ".join(random.choices(words[teams.index(team) :: 4] + words[:200], k=30))}
        for team in labels
    ]
    create = pb.CreateModelRequest(model="text", declared={"body": "FEATURE_KIND_TEXT"})
    await caller.stub("CreateModel")(create.SerializeToString())
    await caller.learn(lessons("text", pieces(Batch.from_objects(objects, labels))))
    return " ".join(random.choices(words, k=2000))


async def isolation(caller: Caller, data: Sequence[streams.Stream]) -> None:
    """A small model's calls, beside the heaviest work that other models can ask for."""
    stream, neighbour = data[0], Caller(caller.address)
    batches = pieces(stream.batch())
    await caller.learn(lessons("small", batches[:1]))
    exact = pb.CreateModelRequest(model="exact", settings={"preset": "exact"})
    await caller.stub("CreateModel")(exact.SerializeToString())
    await caller.learn(lessons("exact", batches))
    questions = singles(pb.ClassifyRequest, "small", stream)
    rows = {name: singles(pb.LearnRequest, name, stream, True) for name in ("small", "exact")}
    sparse = pb.ClassifyRequest(model=stream.name)
    for row in range(12_500):
        write_object(sparse.objects.add(), {f"f{row % 4000}": 1.0})

    long_text = await text_model(caller)

    async def explain(rows: int, patience: float | None, _: int) -> None:
        request = pb.ClassifyRequest(model="text", explain=True)
        for _ in range(rows):
            write_object(request.objects.add(), {"body": long_text})
        encoded = request.SerializeToString()
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(neighbour.stub("Classify")(encoded), patience)

    async def label_by_age(_: int) -> None:
        request = pb.LabelOlderRequest(model="waiting", older_than_seconds=86_400, classes=["ok"])
        while True:
            await neighbour.stub("LabelOlder")(request.SerializeToString())
            await asyncio.sleep(0.1)

    async def forget(_: int) -> None:
        for number in itertools.count():
            request = pb.ForgetRequest(model=stream.name, ids=[str(number)])
            await neighbour.stub("Forget")(request.SerializeToString())
            await asyncio.sleep(0.1)

    await caller.stub("CreateModel")(pb.CreateModelRequest(model="waiting").SerializeToString())
    for start in range(0, WAITING, BATCH_ROWS):
        request = pb.ClassifyRequest(model="waiting", packed_answers=True)
        for number in range(start, start + BATCH_ROWS):
            write_object(request.objects.add(), {"amount": number}, str(number))
        await caller.stub("Classify")(request.SerializeToString())

    async def read_concepts(_: int) -> None:
        request = pb.GetConceptsRequest(model="exact", reference_sets=True).SerializeToString()
        for row in itertools.cycle(rows["exact"]):
            await neighbour.stub("Learn")(row)  # so that no reply can be used again
            await neighbour.stub("GetConcepts")(request)

    async def classify_unknown_names(_: int) -> None:
        request = sparse.SerializeToString()
        while True:
            await neighbour.stub("Classify")(request)

    async def ingest(number: int) -> None:
        await neighbour.learn(itertools.cycle(lessons(f"busy-{number}", batches, with_ids=False)))

    async def timed(method: str, requests: Sequence[bytes], pause: float) -> list[float]:
        stub, supply, taken = caller.stub(method), itertools.cycle(requests), []
        end = time.perf_counter() + ISOLATION_SECONDS
        while (start := time.perf_counter()) < end:
            await stub(next(supply))
            taken.append(1000 * (time.perf_counter() - start))
            await asyncio.sleep(pause)
        return taken

    async def beside(*loads: Coroutine[None, None, None]) -> tuple[float, float]:
        """The p99 of Classify and the slowest Learn, in milliseconds."""
        async with asyncio.TaskGroup() as group:  # a load that fails ends the benchmark
            tasks = [group.create_task(load) for load in loads]
            await asyncio.sleep(1)
            classify, learn = await asyncio.gather(
                timed("Classify", questions, 0.002), timed("Learn", rows["small"], 0.1)
            )
            for task in tasks:
                task.cancel()
        return float(np.quantile(classify, 0.99)), max(learn)

    idle = await beside()
    for what, load, count in (
        ("8 GetConcepts of an exact model", read_concepts, 8),
        ("Classify with 4,000 unknown names", classify_unknown_names, 1),
        ("explained Classify of a long text", functools.partial(explain, 1, None), 1),
        ("200 of those at once, given up after 1 s", functools.partial(explain, 200, 1), 1),
        (f"LabelOlder with none of {WAITING:,} due", label_by_age, 1),
        ("ten Forgets a second", forget, 1),
        ("8 bulk ingests", ingest, 8),
    ):
        loaded = await beside(*map(load, range(count)))
        print(f"Beside {what}:")
        report("  p99 of a small model's Classify / idle", loaded[0], idle[0], "ms")
        report("  its slowest Learn / idle", loaded[1], idle[1], "ms")
    await neighbour.channel.close()


async def seconds_to_run(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


async def start_up(folder: Path) -> None:
    for what, peer in (
        ("importing Typer", ["-c", "import typer"]),
        ("an empty Typer program's", ["-c", ONE_COMMAND, "--help"]),
    ):
        seconds = await in_turns(
            lambda: seconds_to_run("-m", "hedgerow_service", "--help"),
            lambda peer=peer: seconds_to_run(*peer),
        )
        report(f"hedgerow --help / {what}", *seconds, "s")

    async def to_healthy() -> float:
        server, start = ServerProcess(folder / "start"), time.perf_counter()
        with server, grpc.insecure_channel(server.address) as channel:
            health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
            return time.perf_counter() - start

    async def to_empty_server() -> float:
        start = time.perf_counter()
        with empty_server():
            return time.perf_counter() - start

    seconds = await in_turns(to_healthy, to_empty_server)
    report("serve to healthy / an empty grpcio server", *seconds, "s")


PARTS = {part.__name__: part for part in (unary, packed, bulk, learners, latency, isolation)}


async def measure(asked: Sequence[str], folder: Path) -> None:
    if parts := [part for name, part in PARTS.items() if name in asked]:
        data = [streams.load(name) for name in STREAMS]
        with redis_servers.single(folder) as redis, ServerProcess(redis.url) as server:
            caller = Caller(server.address)
            for stream in data:
                await caller.learn(lessons(stream.name, pieces(stream.batch())))
            for part in parts:
                await part(caller, data)
            await caller.channel.close()
    if "start_up" in asked:
        await start_up(folder)


def main(asked: Sequence[str] = ()) -> None:
    known = [*PARTS, "start_up"]
    if not set(asked) <= set(known):
        raise SystemExit(f"the parts are: {', '.join(known)}")
    with tempfile.TemporaryDirectory() as folder:
        uvloop.run(measure(asked or known, Path(folder)))


if __name__ == "__main__":
    main(sys.argv[1:])
