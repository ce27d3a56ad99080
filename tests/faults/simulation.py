"""Clients at work in a faulty world, checked against a plain replay of what the store took.

Replay one seed with its log: `python -m tests.faults.simulation SEED`; or many: `... FIRST LAST`.
"""

import asyncio
import contextlib
import functools
import itertools
import logging
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from random import Random

from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.reports import Update
from hedgerow.results import Outcome
from hedgerow_service.errors import (
    AlreadyExistsError,
    DamagedError,
    InputError,
    NotFoundError,
    QuarantinedError,
    RevisionLostError,
    UnavailableError,
)
from hedgerow_service.host.log import entries, migrate, pending
from hedgerow_service.host.results import LearnRequest
from hedgerow_service.revision import Revision
from tests.faults.world import VirtualLoop, World
from tests.host.parts import POISON, poisonous_engine

NAMES = ("busy", "busy", "busy", "quiet")
CLIENTS = 3
REQUESTS = 7  # by each client
KINDS = {"learn": 8, "stream": 3, "label": 3, "forget": 2, "poison": 1}
KINDS |= {"update": 3, "save": 3, "rollback": 2}
UPDATES = (
    Update(settings={"window": "10"}),
    Update(rename={"a": "b"}),
    Update(drop=("b",)),
    Update(ban=("colour",)),
    Update(allow=("colour",)),
)
SICKNESSES = ("msgpack.unpackb", "hedgerow.model.Model.learn")


@dataclass
class Request:
    kind: str
    name: str
    ids: list
    objects: list
    labels: list
    version: str
    update: Update
    losses: int = -1  # at its last acknowledgement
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
        self.was_sick = False
        self.has_unretried_writes = seed % 3 == 0

    async def run(self):
        operator = asyncio.create_task(self._operate())
        actors = [self._cause_faults(), *map(self._client, range(CLIENTS))]
        await asyncio.gather(
            *actors, *([self._write_without_ids()] if self.has_unretried_writes else [])
        )
        self.world.fault_rate = 0
        await asyncio.sleep(1)  # for calls that land late
        self.world.servers[0].crash()  # so that one of them must load what was stored
        finals = {}
        for name in filter(self.disk.head, dict.fromkeys(NAMES)):
            while len(readings := await self._read_everywhere(name)) != 1 or None in readings:
                assert asyncio.get_running_loop().time() < 600, readings
                await asyncio.sleep(0.5)
            finals[name] = readings.pop()
        operator.cancel()
        for server in self.world.servers:
            assert not any(model.backlog_bytes for model in server.host.registry.figures().models)
            await server.host.close()
        await asyncio.gather(*self.world.background)
        self._check_against_replay(finals)

    async def _read_everywhere(self, name):
        """The states that servers show at the head; None for one that is stuck or behind."""
        shown = set()
        for server in self.world.servers:
            try:
                reading = await server.call(lambda host: host.registry.read(name))
            except (UnavailableError, DamagedError):
                shown.add(None)
                continue
            fresh = (reading.revision, reading.stale) == (str(self.disk.head(name)), False)
            shown.add((self._note(reading), reading.view.digest) if fresh else None)
        return shown

    async def _operate(self):
        """Skip a poisonous entry whose server died before it could quarantine it."""
        while True:
            await asyncio.sleep(0.5)
            for server in self.world.servers:
                for name in server.host.registry.health().troubles:
                    with contextlib.suppress(UnavailableError, NotFoundError, InputError):
                        await server.call(lambda host, name=name: self._repair(host, name))

    async def _repair(self, host, name):
        found = await host.repairs.inspect(name)
        for entry in found.entries[:1]:
            request = self.requests.get(entry.request_id)
            if entry.sequence == found.stuck_at and request and request.kind == "poison":
                await host.repairs.repair(name, entry.sequence)
                self.world.counts["repairs"] += 1

    async def _cause_faults(self):
        random, disk = self.random, self.disk
        for event in random.sample(["roll back", "delete", "damage", "sicken", "sicken", ""], 2):
            await asyncio.sleep(random.random() / 2)
            if event == "roll back":
                backup = disk.backup()
                await asyncio.sleep(random.random() / 3)
                disk.roll_back(backup)
            elif event == "delete":
                with contextlib.suppress(NotFoundError, UnavailableError):
                    await self._any_server().call(lambda host: host.models.delete("busy"))
            elif event == "damage" and disk.damage_checkpoint("busy", random):
                self._any_server().crash()
            elif event == "sicken":
                server, self.was_sick = self._any_server(), True
                server.sickness = random.choice(SICKNESSES)
                await asyncio.sleep(random.random() * 5)
                server.sickness = None

    async def _write_without_ids(self):
        """The writes that have no request id, so that one that fails may or may not have landed."""
        for number in range(4):
            await asyncio.sleep(self.random.random() / 2)
            write = self._import if self.random.random() < 0.25 else self._label_by_age
            with contextlib.suppress(UnavailableError, NotFoundError):
                try:
                    await self._any_server().call(functools.partial(write, number))
                except (DamagedError, QuarantinedError):
                    assert self.was_sick
                except RevisionLostError:
                    assert self.disk.losses
                except RuntimeError:  # a sick server cannot read the file
                    assert (write, self.was_sick) == (self._import, True)

    async def _import(self, _, host):
        await host.models.import_model("busy", imported_file(), replace=True)
        self.world.counts["imports"] += 1

    async def _label_by_age(self, number, host):
        waiting = self._random_request()
        ids = [f"id{number}", *(f"old{number}/{n}" for n in range(1, len(waiting.ids)))]
        await host.classifying.classify("busy", Batch.from_objects(waiting.objects, None, ids))
        await host.labelling.by_age("busy", 0, ["a"])

    async def _client(self, number):
        for step in range(REQUESTS):
            request_id = f"{number}/{step}"
            request = self.requests[request_id] = self._random_request()
            copies = self.random.choice([1, 1, 1, 2])
            await asyncio.gather(*(self._send(request, request_id) for _ in range(copies)))
            wanted = request.replies[-1].revision if request.replies else ""
            if request.kind in ("save", "rollback"):
                await self._read_version(f"{request.name}@{request.version}")
            await self._read(request.name, self.random.choice([wanted, wanted, ""]))

    def _random_request(self):
        random = self.random
        kind = random.choices(list(KINDS), list(KINDS.values()))[0]
        rows = 1 if kind == "label" else random.randint(1, 4)
        objects = [{"x": random.random(), "colour": random.choice("rgb")} for _ in range(rows)]
        labels = [POISON if kind == "poison" else "ab"[x["x"] > 0.5] for x in objects]
        ids = [f"id{random.randrange(30)}" for _ in objects]
        steering = random.choice(["v1", "v1", "v2"]), random.choice(UPDATES)
        return Request(kind, random.choice(NAMES), ids, objects, labels, *steering)

    async def _send(self, request, request_id):
        async def lessons():
            yield LearnRequest(request.name, request.batch(), request_id)

        async def write(host):
            name, ids = request.name, request.ids
            if request.kind == "forget":
                return await host.forgetting.forget(name, ids, request_id)
            if request.kind == "label":
                return await host.labelling.by_id(name, ids, [request.labels], request_id)
            if request.kind == "update":
                return await host.steering.update(name, request.update, "admin", request_id)
            if request.kind == "save":
                return await host.steering.save(name, request.version, "admin", request_id)
            if request.kind == "rollback":
                return await host.steering.rollback(name, request.version, "admin", request_id)
            if request.kind == "stream":
                [written] = [each async for each in host.learning.learn_stream(lessons())]
                return written
            return await host.learning.learn(name, request.batch(), request_id)

        if request.kind == "label":
            with contextlib.suppress(NotFoundError, UnavailableError, DamagedError):
                await self._any_server().call(
                    lambda h: h.classifying.classify(request.name, request.batch())
                )
        for failures in itertools.count():
            losses = self.disk.losses
            try:
                written = await self._any_server().call(write)
            except DamagedError:
                assert self.was_sick
            except UnavailableError:
                # Backing off as the client does; each retry is an entry for the servers to apply.
                await asyncio.sleep(self.random.random() * min(2.0, 0.02 * 2**failures))
                continue
            except RevisionLostError:
                assert self.disk.losses
                continue
            except QuarantinedError:
                assert request.kind == "poison" or self.was_sick
            except NotFoundError:
                assert request.kind not in ("learn", "stream", "poison") or self.disk.losses
            except AlreadyExistsError:
                assert request.kind == "save"
            except InputError:
                assert request.kind == "update"
            else:
                assert request.kind != "poison"
                request.replies.append(written)
                request.losses = losses
                if request.kind == "save":
                    losses = 0  # a version may outlast the history that it was taken from
                assert self.disk.losses > losses or self._kept(request.name, written.revision)
            return

    async def _read(self, name, wanted):
        latest = self.random.random() < 0.5
        head, losses = self.disk.head(name), self.disk.losses
        try:
            reading = await self._any_server().call(
                lambda host: (host.registry.read if latest else host.registry.peek)(name, wanted)
            )
        except UnavailableError:
            return
        except DamagedError:
            assert self.was_sick
            return
        except NotFoundError:
            assert head is None or self.disk.losses > losses
            return
        except RevisionLostError:
            self.world.counts["lost revisions"] += 1
            assert not self._kept(name, wanted)
            return
        path = self.disk.path(self._note(reading))
        assert not wanted or Revision.parse(wanted) in path
        if latest and head and not reading.stale and self.disk.losses == losses:
            assert head in path

    async def _read_version(self, name):
        with contextlib.suppress(UnavailableError, NotFoundError, DamagedError):
            self._note(await self._any_server().call(lambda host: host.registry.peek(name)))
            self.world.counts["versions read"] += 1

    def _kept(self, name, revision):
        head = self.disk.head(name)
        return head is not None and Revision.parse(revision) in self.disk.path(head)

    def _note(self, reading):
        revision = Revision.parse(reading.revision)
        self.readings.setdefault(revision, set()).add(reading.view.digest)
        return revision

    def _any_server(self):
        return self.random.choice(self.world.servers)

    def _check_against_replay(self, finals):
        """A server may have applied an entry that a sick one then quarantined, and shown that."""
        disk, digests, results = self.disk, defaultdict(set), defaultdict(list)
        starts = {before for before, _ in disk.entries.values()}
        for end in disk.entries.keys() - starts:
            path = disk.path(end)
            doubtful = [r for r in path if r in disk.flagged and not self._is_poison(r)]
            self.world.counts["quarantined by the sick"] += len(doubtful)
            for count in range(len(doubtful) + 1):
                for skipped in itertools.combinations(doubtful, count):
                    for revision, model, request, result in self._replay_path(path, skipped):
                        digests[revision].add(model.view().digest)
                        results[str(revision)].append((request, result))
        for _, _, about, data in disk.saved:
            revision = Revision.parse(migrate.version(about)[0])
            self.readings.setdefault(revision, set()).add(Model.from_bytes(data).view().digest)
        for revision, shown in self.readings.items():
            assert shown <= (digests[revision] or {self._first_model(revision).view().digest})
        for request in self.requests.values():
            for written in request.replies if request.kind != "save" else ():
                assert (request, _result(request, written)) in results[written.revision]
        for name, (head, digest) in finals.items():
            self._check_final(name, head, digest)

    def _check_final(self, name, head, digest):
        """The model has each acknowledged write, unless it was restored or deleted."""
        path = self.disk.path(head)
        steps = list(self._replay_path(path, self.disk.flagged))
        assert self.disk.losses or digest == steps[-1][1].view().digest
        imports = sum(self._entry(r).kind == entries.Kind.IMPORT for r in path[1:])
        for request in self.requests.values():
            if request.name == name and request.losses == self.disk.losses == 0:
                assert 1 <= [step[2] is request for step in steps].count(True) <= 1 + imports

    def _entry(self, revision):
        return entries.decode(self.disk.entries[revision][1])

    def _is_poison(self, revision):
        request = self.requests.get(self._entry(revision).request_id)
        return request is not None and request.kind == "poison"

    def _first_model(self, revision):
        return Model.from_bytes(imported_file()) if revision in self.disk.imported else Model()

    def _replay_path(self, path, skipped):
        """Each revision with the model there, and the request first applied there, if any."""
        model, seen, forgotten = self._first_model(path[0]), set(), []
        yield path[0], model, None, None
        for revision in path[1:]:
            entry = self._entry(revision)
            if entry.kind == entries.Kind.IMPORT and revision not in skipped:
                model, seen = Model.from_bytes(imported_file()), set()
            gone = forgotten[entry.forgotten :]
            request, result = self.requests.get(entry.request_id), None
            if entry.kind == entries.Kind.LABEL_UNDISPUTED and revision not in skipped:
                self.world.counts["labels by age"] += _replay_undisputed(model, entry, gone)
            if (
                not request
                or request.kind == "poison"
                or revision in skipped
                or id(request) in seen
            ):
                yield revision, model, None, None
                continue
            seen.add(id(request))
            if request.kind == "rollback":
                data, saved = entry.held[0], self.disk.saved
                assert (request.name, request.version, data) in [(*s[:2], s[3]) for s in saved]
                model, was = Model.from_bytes(data), model
                back = [
                    i for i in gone if model.features_of([i]) not in ([None], was.features_of([i]))
                ]
                if back:
                    model.forget(back)
                    self.world.counts["rows kept from coming back"] += 1
                self.world.counts["rollbacks"] += 1
            elif request.kind == "update":
                with contextlib.suppress(InputError):
                    model.update(request.update)
                    result = "updated"
                    self.world.counts["updates"] += 1
            elif request.kind != "save":
                result = _replay(model, request, entry, gone)
                forgotten += request.ids if request.kind == "forget" else []
            yield revision, model, request, result


def _result(request, written):
    match request.kind:
        case "forget":
            return written.found
        case "update":
            return "updated"
        case "rollback":
            return None
    return written.result.outcomes


def _replay(model, request, entry, gone):
    if request.kind == "forget":
        return model.forget(request.ids)
    if request.kind != "label":
        return model.learn(request.batch()).outcomes
    if entry.held[0]:
        features, receipt = pending.reader(model.class_names, ())(entry.held[0])
    else:
        [features], receipt = model.features_of(request.ids), b""
    if features is None or request.ids[0] in gone:
        return bytes([Outcome.REJECTED])
    return model.learn(
        Batch.from_objects([features], request.labels, request.ids, [receipt])
    ).outcomes


def _replay_undisputed(model, entry, gone):
    """An object that has a label already keeps it."""
    read, (ids, _) = pending.reader(model.class_names, ()), entry.fields()
    rows = [
        (its_id, *read(held))
        for its_id, held, known in zip(ids, entry.held, model.features_of(ids), strict=True)
        if known is None and its_id not in gone
    ]
    if rows:
        ids, objects, receipts = zip(*rows, strict=True)
        model.learn(Batch.from_objects(objects, ["a"] * len(rows), ids, receipts))
    return len(rows)


@functools.cache
def imported_file():
    model = Model()
    model.learn(Batch.from_objects([{"x": 0.9, "colour": "r"}, {"x": 0.1}], "ba"))
    return model.view().to_bytes()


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
