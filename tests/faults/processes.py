"""Writers at work on two real servers and a real Redis, while faults are caused under them."""

import contextlib
import itertools
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

from hedgerow_service import (
    HedgerowError,
    NotFoundError,
    RevisionLostError,
    StoreFullError,
    connect,
)
from tests import redis_servers
from tests.faults.server_processes import SICKNESSES, Server
from tests.host.parts import objects, truth
from tests.servers import wait_for

MODELS = ("first", "second", "third")
WRITERS = 6
ROWS = 5  # in a request; the first has an id
FAULTS = {
    "single": ["kill server", "sicken server", "kill redis", "fill store"],
    "sentinel": ["fail over", "kill server", "sicken server", "fill store"],
    "cluster": ["move slot", "kill server", "kill redis", "sicken server", "fill store"],
}
_PAUSE_SECONDS = 0.01  # between requests, which leaves the cores to the servers
_PATIENCE_SECONDS = 120


class Writer:
    """Sends each request, under one id, to any server until one acknowledges it."""

    def __init__(self, number, addresses, stop):
        self.model = MODELS[number % len(MODELS)]
        self.acknowledged = {}  # request id -> revision
        self.served = Counter()  # by address
        self.failures = Counter()  # by address and kind of error
        self.duplicates = 0
        self._number = number
        self._addresses = addresses
        self._stop = stop
        self._random = Random(number)

    def run(self):
        clients = {}
        try:
            while not self._stop.wait(_PAUSE_SECONDS):
                self._send(f"{self._number}/{len(self.acknowledged)}", clients)
        finally:
            for client in clients.values():
                client.close()

    def _send(self, request_id, clients):
        xs = objects(request_id, ROWS)
        lesson = (xs, [truth(x) for x in xs], [request_id] + [None] * (ROWS - 1))
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            address = self._random.choice(self._addresses)
            if address not in clients:
                clients[address] = connect(address, retry_seconds=0)
            try:
                reply = (
                    clients[address].model(self.model).learn_many(*lesson, request_id=request_id)
                )
            except HedgerowError as error:
                lost = isinstance(error, NotFoundError | RevisionLostError)
                if lost or time.monotonic() > deadline:
                    raise
                self.failures[address, type(error)] += 1
                clients.pop(address).close()  # a new channel has no back-off to wait out
                time.sleep(_PAUSE_SECONDS)
            else:
                self.duplicates += reply.duplicate
                self.served[address] += 1
                self.acknowledged[request_id] = reply.revision
                return


class Load:
    """Writers that run for as long as the block lasts."""

    def __init__(self, addresses):
        with connect(addresses[0]) as client:
            for name in MODELS:
                client.model(name).create({"window": 5_000_000})
        self._stop = threading.Event()
        self._pool = ThreadPoolExecutor(WRITERS)
        self.writers = [Writer(n, addresses, self._stop) for n in range(WRITERS)]

    def __enter__(self):
        self._running = [self._pool.submit(writer.run) for writer in self.writers]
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
            counts.update(_audit(name, addresses, [w for w in self.writers if w.model == name]))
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


def _audit(name, addresses, writers):
    acknowledged = {key: value for w in writers for key, value in w.acknowledged.items()}
    with connect(addresses[0]) as one, connect(addresses[1]) as other:
        # Raises if the history no longer holds a writer's last revision.
        views = [
            wait_for(lambda m=model: not (s := m.stats()).stale and s, "a server to catch up")
            for client in (one, other)
            for writer in writers
            for model in [client.model(name, revision=[*writer.acknowledged.values()][-1])]
        ]
        found = sum(one.model(name).forget_many(acknowledged))
    return {
        "objects acknowledged": ROWS * len(acknowledged),
        "objects lost": ROWS * (len(acknowledged) - found),
        "objects learned twice": max(view.learned for view in views) - ROWS * found,
        "models whose digests differ": len({view.digest for view in views}) > 1,
    }


def harm(counts):
    kinds = ("objects lost", "objects learned twice", "models whose digests differ")
    return {kind: counts[kind] for kind in kinds if counts[kind]}
