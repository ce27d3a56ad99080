"""Writers at work on two real servers and a real Redis, while faults are caused under them."""

import contextlib
import io
import itertools
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

from hedgerow.model import Model
from hedgerow_service import (
    HedgerowError,
    NotFoundError,
    RevisionLostError,
    StoreFullError,
    connect,
)
from hedgerow_service.host.log.forgotten import window_ids
from tests import redis_servers
from tests.faults.server_processes import SICKNESSES, Server
from tests.host.parts import objects, truth
from tests.servers import wait_for

STEERED = "steered"
MODELS = ("first", "second", "third", STEERED)
WRITERS = 8
BASE_IDS = [f"base{number}" for number in range(1000)]
ROWS = 5  # in a request; the first has an id
FAULTS = {
    "single": ["kill server", "sicken server", "kill redis", "fill store"],
    "sentinel": ["fail over", "kill server", "sicken server", "fill store"],
    "cluster": ["move slot", "kill server", "kill redis", "sicken server", "fill store"],
}
_PAUSE_SECONDS = 0.01  # between requests, which leaves the cores to the servers
_STEERING_PAUSE_SECONDS = 0.2
_PATIENCE_SECONDS = 120


class Caller:
    """Makes each call to any server until one answers it."""

    def __init__(self, number, model, addresses, stop):
        self.model = model
        self.served = Counter()  # by address
        self.failures = Counter()  # by address and kind of error
        self._addresses = addresses
        self._stop = stop
        self._random = Random(number)
        self._clients = {}

    def run(self):
        try:
            while not self._stop.wait(_PAUSE_SECONDS):
                self.step()
        finally:
            self.close()

    def close(self):
        while self._clients:
            self._clients.popitem()[1].close()

    def call(self, method, version=None):
        deadline, clients = time.monotonic() + _PATIENCE_SECONDS, self._clients
        name = f"{self.model}@{version}" if version else self.model
        while True:
            address = self._random.choice(self._addresses)
            if address not in clients:
                clients[address] = connect(address, retry_seconds=0)
            try:
                reply = method(clients[address].model(name))
            except HedgerowError as error:
                lost = isinstance(error, NotFoundError | RevisionLostError)
                if lost or time.monotonic() > deadline:
                    raise
                self.failures[address, type(error)] += 1
                self.close()  # A new channel has no back-off to wait out.
                time.sleep(_PAUSE_SECONDS)
            else:
                self.served[address] += 1
                return reply


class Writer(Caller):
    def __init__(self, number, addresses, stop):
        super().__init__(number, MODELS[number % len(MODELS)], addresses, stop)
        self.acknowledged = {}  # request id -> revision
        self.duplicates = 0
        self._number = number

    def step(self):
        request_id = f"{self._number}/{len(self.acknowledged)}"
        xs = objects(request_id, ROWS)
        lesson = (xs, [truth(x) for x in xs], [request_id] + [None] * (ROWS - 1))
        reply = self.call(lambda model: model.learn_many(*lesson, request_id=request_id))
        self.duplicates += reply.duplicate
        self.acknowledged[request_id] = reply.revision


class Steerer(Caller):
    """Forgets rows of a base state, and goes back to that state by rollbacks and imports.

    Each acknowledged row must then be in the model, or in a version that one of those saved.
    """

    def __init__(self, addresses, stop):
        super().__init__(WRITERS, STEERED, addresses, stop)
        self.counts = Counter()
        self.found = set()  # the ids in every state that was examined
        self._forgotten = set()
        self._examined = set()
        xs = objects(0, len(BASE_IDS))
        self.call(lambda model: model.learn_many(xs, map(truth, xs), BASE_IDS))
        self.call(lambda model: model.save("base"))
        self._base = self.call(_export)

    def step(self):
        number = self.counts["forgets"]
        its_id = BASE_IDS[number % len(BASE_IDS)]
        self.call(lambda model: model.forget(its_id, request_id=f"forget/{number}"))
        self._forgotten.add(its_id)
        self.counts["forgets"] += 1
        if number % 2:
            self.call(self._import)
            self.counts["imports"] += 1
        else:
            self.call(lambda model: model.rollback("base", request_id=f"rollback/{number}"))
            self.counts["rollbacks"] += 1
        self.examine()
        self._stop.wait(_STEERING_PAUSE_SECONDS)

    def examine(self):
        self._examine_versions()
        ids = self._examine(self.call(_export))
        self.counts["objects brought back"] += len(ids & self._forgotten)
        self.counts["objects lost"] += len(set(BASE_IDS) - self._forgotten - ids)

    def _import(self, model):
        try:
            model.import_from(io.BytesIO(self._base), replace=True)
        except HedgerowError:
            self._examine_versions()  # It may have landed, and later tries push its version out.
            raise

    def _examine_versions(self):
        for version in self.call(lambda model: model.versions()):
            if version not in self._examined:
                self._examine(self.call(_export, version.name))
                self._examined.add(version)

    def _examine(self, file):
        view = Model.from_bytes(file).view()
        ids = set(filter(None, window_ids(view)))
        self.found |= ids
        expected = len(BASE_IDS) + ROWS * len(ids.difference(BASE_IDS))
        self.counts["objects learned twice"] += view.learned - expected
        return ids


def _export(model):
    model.export_to(file := io.BytesIO())
    return file.getvalue()


class Load:
    """Writers that run for as long as the block lasts."""

    def __init__(self, addresses):
        with connect(addresses[0]) as client:
            for name in MODELS:
                client.model(name).create({"window": 5_000_000})
        self._stop = threading.Event()
        self._pool = ThreadPoolExecutor(WRITERS + 1)
        self.steerer = Steerer(addresses, self._stop)
        self.writers = [Writer(n, addresses, self._stop) for n in range(WRITERS)]

    def __enter__(self):
        self._running = [self._pool.submit(each.run) for each in [*self.writers, self.steerer]]
        return self

    def __exit__(self, kind, *_):
        self._stop.set()
        self._pool.shutdown()
        if kind is None:
            self._raise_failures()

    def _raise_failures(self):
        for future in self._running:
            if future.done():
                future.result()

    def wait(self, holds, what):
        wait_for(lambda: self._raise_failures() or holds(), what)

    def wait_for_writes(self, address, requests=1):
        """Until this server has acknowledged so many more of every writer's requests."""
        goals = {writer: writer.served[address] + requests for writer in self.writers}
        self.wait(
            lambda: all(writer.served[address] >= goal for writer, goal in goals.items()),
            f"every writer to get on at {address}",
        )

    def failures(self, address=None, kind=HedgerowError):
        return sum(
            count
            for writer in self.writers
            for (where, what), count in writer.failures.copy().items()
            if address in (None, where) and issubclass(what, kind)
        )

    def audit(self, addresses):
        """What became of the acknowledged objects. This forgets some of them."""
        counts = Counter(retries=self.failures())
        counts["retries of writes that had landed"] = sum(w.duplicates for w in self.writers)
        for name in MODELS:
            writers = [writer for writer in self.writers if writer.model == name]
            counts["models whose digests differ"] += (
                len({s.digest for s in _stats(writers, addresses)}) > 1
            )
            ids = [its_id for writer in writers for its_id in writer.acknowledged]
            if name == STEERED:
                with contextlib.closing(self.steerer):
                    self.steerer.examine()
                counts.update(self.steerer.counts)
                found = len(self.steerer.found.intersection(ids))
            else:
                with connect(addresses[0]) as client:
                    found = sum(client.model(name).forget_many(ids))
                    counts["objects learned twice"] += (
                        client.model(name).info().learned - ROWS * found
                    )
            counts["objects acknowledged"] += ROWS * len(ids)
            counts["objects lost"] += ROWS * (len(ids) - found)
        return counts


def run(shape, faults, folder, seed=0):
    """Meet `faults` faults in turn on one shape of Redis, and count what came of it."""
    random, counts = Random(seed), Counter()
    with contextlib.ExitStack() as stack:
        store = stack.enter_context(getattr(redis_servers, shape)(folder))
        settings = {"store": store.url, "wait_replicas": 2 * (shape == "sentinel")}
        servers = [stack.enter_context(Server(folder, **settings)) for _ in range(2)]
        addresses = [server.address for server in servers]
        with Load(addresses) as load:
            for fault in [None, *itertools.islice(itertools.cycle(FAULTS[shape]), faults)]:
                if fault:
                    _cause(fault, store, random.sample(servers, 2), load, random)
                    counts[fault] += 1
                for address in addresses:
                    load.wait_for_writes(address, random.randint(1, 3))
            load.wait(lambda: load.steerer.counts["imports"], "a rollback and an import")
        servers[0].restart()  # so that one of the two has only the store to go by
        counts.update(load.audit(addresses))
    return counts


def _cause(fault, store, servers, load, random):
    (victim, other), model = servers, random.choice(MODELS)
    match fault:
        case "fail over":
            store.fail_over()
        case "move slot":
            store.move_slot(model)
        case "kill server":
            victim.restart()
        case "kill redis":
            store.owner(model).restart()
        case "sicken server":
            sickness, before = random.choice(SICKNESSES), load.failures(victim.address)
            victim.sicken(sickness)
            load.wait(lambda: load.failures(victim.address) > before, "the sick server to fail")
            load.wait_for_writes(other.address, 3)
            victim.heal(sickness)
        case "fill store":
            _fill(store.owner(model), load)


def _fill(redis, load):
    """Lower the limit by steps, so that it is met at any point of a write."""
    goal = load.failures(kind=StoreFullError) + WRITERS
    limits = itertools.count(redis.call("INFO", "memory")["used_memory"], -50_000)

    def refused():
        redis.call("CONFIG", "SET", "maxmemory", max(1, next(limits)))
        return load.failures(kind=StoreFullError) >= goal

    load.wait(refused, "the full store to refuse writes")
    redis.call("CONFIG", "SET", "maxmemory", 0)


def _stats(writers, addresses):
    """Each server's. Raises if the history no longer holds a writer's last revision."""
    for address, writer in itertools.product(addresses, writers):
        with connect(address) as client:
            model = client.model(writer.model, revision=[*writer.acknowledged.values()][-1])
            yield wait_for(lambda m=model: not (s := m.stats()).stale and s, "a server to catch up")


def harm(counts):
    kinds = ["objects lost", "objects learned twice", "objects brought back"]
    kinds.append("models whose digests differ")
    return {kind: counts[kind] for kind in kinds if counts[kind]}
