"""Clients at work in a faulty world, checked against a plain replay of what the store took.

Replay one seed with its log: `python -m tests.faults.simulation SEED`; or many: `... FIRST LAST`.
"""

import asyncio
import contextlib
import itertools
import logging
import sys
from collections import Counter
from dataclasses import dataclass, field
from random import Random

from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.results import Outcome
from hedgerow_service.errors import (
    NotFoundError,
    QuarantinedError,
    RevisionLostError,
    UnavailableError,
)
from hedgerow_service.host import entries, pending
from hedgerow_service.host.results import LearnRequest
from hedgerow_service.revision import Revision
from tests.faults.world import VirtualLoop, World
from tests.host.parts import POISON, poisonous_engine

NAMES = ("busy", "busy", "busy", "quiet")
CLIENTS = 3
REQUESTS = 7  # by each client


@dataclass
class Request:
    kind: str
    name: str
    ids: list
    objects: list
    labels: list
    replies: list = field(default_factory=list)

    def batch(self):
        return Batch.from_objects(self.objects, self.labels, self.ids)


class Simulation:
    def __init__(self, seed):
        self.random = Random(seed)
        self.world = World(self.random, servers=self.random.choice([2, 3]))
        self.disk = self.world.disk
        self.requests = {}
        self.readings = {}  # revision -> the digests that servers showed for it

    async def run(self):
        await asyncio.gather(self._upset(), *(self._client(number) for number in range(CLIENTS)))
        self.world.fault_rate = 0
        await asyncio.sleep(1)  # for calls that land late
        self.world.servers[0].crash()  # so that one of them must load what was stored
        for name in dict.fromkeys(NAMES):
            for server in self.world.servers if self.disk.head(name) else ():
                reading = await server.call(lambda host, name=name: host.read(name))
                assert (reading.revision, reading.stale) == (str(self.disk.head(name)), False)
                self._note(reading)
        for server in self.world.servers:
            assert not any(model.backlog_bytes for model in server.host.figures().models)
            await server.host.close()
        await asyncio.gather(*self.world.background)
        self._check_against_replay()

    async def _upset(self):
        random, disk = self.random, self.disk
        for event in random.sample(["roll back", "delete", "damage", "", ""], 2):
            await asyncio.sleep(random.random() / 2)
            if event == "roll back":
                backup = disk.backup()
                await asyncio.sleep(random.random() / 3)
                disk.roll_back(backup)
            elif event == "delete":
                with contextlib.suppress(NotFoundError, UnavailableError):
                    await self._any_server().call(lambda host: host.delete("busy"))
            elif event == "damage" and disk.damage_checkpoint("busy", random):
                self._any_server().crash()

    async def _client(self, number):
        for step in range(REQUESTS):
            request_id = f"{number}/{step}"
            request = self.requests[request_id] = self._invent()
            copies = self.random.choice([1, 1, 1, 2])
            await asyncio.gather(*(self._send(request, request_id) for _ in range(copies)))
            wanted = request.replies[-1].revision if request.replies else ""
            await self._read(request.name, self.random.choice([wanted, wanted, ""]))

    def _invent(self):
        random = self.random
        kind = random.choices(["learn", "stream", "label", "forget", "poison"], [8, 3, 3, 2, 1])[0]
        rows = 1 if kind == "label" else random.randint(1, 4)
        objects = [{"x": random.random(), "colour": random.choice("rgb")} for _ in range(rows)]
        labels = [POISON if kind == "poison" else "ab"[x["x"] > 0.5] for x in objects]
        ids = [f"id{random.randrange(30)}" for _ in objects]
        return Request(kind, random.choice(NAMES), ids, objects, labels)

    async def _send(self, request, request_id):
        async def lessons():
            yield LearnRequest(request.name, request.batch(), request_id)

        async def write(host):
            name, ids = request.name, request.ids
            if request.kind == "forget":
                return await host.forget(name, ids, request_id)
            if request.kind == "label":
                return await host.label(name, ids, [request.labels], request_id)
            if request.kind == "stream":
                [written] = [each async for each in host.learn_stream(lessons())]
                return written
            return await host.learn(name, request.batch(), request_id)

        if request.kind == "label":
            with contextlib.suppress(NotFoundError, UnavailableError):
                await self._any_server().call(lambda h: h.classify(request.name, request.batch()))
        for failures in itertools.count():
            upheavals = self.disk.upheavals
            try:
                written = await self._any_server().call(write)
            except UnavailableError:
                # Backing off as the client does; each retry is an entry for the servers to apply.
                await asyncio.sleep(self.random.random() * min(2.0, 0.02 * 2**failures))
                continue
            except QuarantinedError:
                assert request.kind == "poison"
            except NotFoundError:
                assert request.kind in ("label", "forget") or self.disk.upheavals
            else:
                assert request.kind != "poison"
                request.replies.append(written)
                assert self.disk.upheavals > upheavals or self._kept(request.name, written.revision)
            return

    async def _read(self, name, wanted):
        latest = self.random.random() < 0.5
        head, upheavals = self.disk.head(name), self.disk.upheavals
        try:
            reading = await self._any_server().call(
                lambda host: (host.read if latest else host.peek)(name, wanted)
            )
        except UnavailableError:
            return
        except NotFoundError:
            assert head is None or self.disk.upheavals > upheavals
            return
        except RevisionLostError:
            self.world.counts["lost revisions"] += 1
            assert not self._kept(name, wanted)
            return
        path = self.disk.path(self._note(reading))
        assert not wanted or Revision.parse(wanted) in path
        if latest and head and not reading.stale and self.disk.upheavals == upheavals:
            assert head in path

    def _kept(self, name, revision):
        head = self.disk.head(name)
        return head is not None and Revision.parse(revision) in self.disk.path(head)

    def _note(self, reading):
        revision = Revision.parse(reading.revision)
        self.readings.setdefault(revision, set()).add(reading.view.digest)
        return revision

    def _any_server(self):
        return self.random.choice(self.world.servers)

    def _check_against_replay(self):
        results = {}  # revision -> the request first learned there, and its result
        ends = self.disk.entries.keys() - {before for before, _ in self.disk.entries.values()}
        for end in ends:
            model, seen = Model(), set()
            for revision in self.disk.path(end)[1:]:
                entry = entries.decode(self.disk.entries[revision][1])
                request = self.requests[entry.request_id]
                if request.kind != "poison" and entry.request_id not in seen:
                    seen.add(entry.request_id)
                    results[str(revision)] = (request, _replay(model, request, entry))
                if revision in self.readings:
                    assert self.readings[revision] == {model.view().digest}
        for request in self.requests.values():
            for written in request.replies:
                result = written.result if request.kind == "forget" else written.result.outcomes
                assert results[written.revision] == (request, result)


def _replay(model, request, entry):
    if request.kind == "forget":
        return model.forget(request.ids)
    if request.kind != "label":
        return model.learn(request.batch()).outcomes
    if entry.held[0]:
        features, receipt = pending.reader(model.class_names, False)(entry.held[0])
    else:
        [features], receipt = model.features_of(request.ids), b""
    if features is None:
        return bytes([Outcome.REJECTED])
    return model.learn(
        Batch.from_objects([features], request.labels, request.ids, [receipt])
    ).outcomes


def simulate(seed):
    """Run one seed, and return its world for the counts and the trace."""
    unhandled = []

    async def run():
        asyncio.get_running_loop().set_exception_handler(lambda _, what: unhandled.append(what))
        simulation = Simulation(seed)
        await simulation.run()
        return simulation.world

    try:
        with poisonous_engine(), asyncio.Runner(loop_factory=VirtualLoop) as runner:
            world = runner.run(run())
        assert not unhandled
    except BaseException as error:
        error.add_note(f"replay with: python -m tests.faults.simulation {seed}")
        raise
    return world


if __name__ == "__main__":
    first, last = int(sys.argv[1]), int(sys.argv[-1])
    logging.basicConfig(level=logging.INFO if first == last else logging.CRITICAL)
    counts = sum((simulate(seed).counts for seed in range(first, last + 1)), Counter())
    for what, count in sorted(counts.items()):
        print(f"{count:8} {what}")
