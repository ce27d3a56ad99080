"""Writers at work on two real servers and a real Redis, while processes are killed under them."""

import contextlib
import itertools
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

from hedgerow_service import UnavailableError, connect
from tests import redis_servers
from tests.host.parts import objects, truth
from tests.servers import ServerProcess, wait_for

MODELS = ("first", "second", "third")
WRITERS = 6
ROWS = 5  # in a request; the first has an id
FAULTS = {
    "single": ["kill server", "kill redis"],
    "sentinel": ["fail over", "kill server"],
    "cluster": ["move slot", "kill server", "kill redis"],
}


class Writer:
    """Sends each request, under one id, to either server until one acknowledges it."""

    def __init__(self, number, addresses, stop):
        self.model = MODELS[number % len(MODELS)]
        self.acknowledged = {}  # request id -> revision
        self.counts = Counter()
        self._number = number
        self._addresses = addresses
        self._stop = stop
        self._random = Random(number)

    def run(self):
        with contextlib.ExitStack() as stack:
            clients = [stack.enter_context(connect(a, retry_seconds=0)) for a in self._addresses]
            while not self._stop.is_set():
                self._send(f"{self._number}/{len(self.acknowledged)}", clients)

    def _send(self, request_id, clients):
        xs = objects(request_id, ROWS)
        lesson = (xs, [truth(x) for x in xs], [request_id] + [None] * (ROWS - 1))
        deadline = time.monotonic() + 120
        while True:
            model = self._random.choice(clients).model(self.model)
            try:
                reply = model.learn_many(*lesson, request_id=request_id)
            except UnavailableError:
                if time.monotonic() > deadline:
                    raise
                self.counts["retries"] += 1
                time.sleep(0.02)
            else:
                self.counts["retries of writes that had landed"] += reply.duplicate
                self.acknowledged[request_id] = reply.revision
                return


def run(shape, faults, folder, seed=0):
    """Meet `faults` faults in turn on one shape of Redis, and count what came of it."""
    random, counts, stop = Random(seed), Counter(), threading.Event()
    flags = ["--wait-replicas", 2] if shape == "sentinel" else []
    with contextlib.ExitStack() as stack:
        store = stack.enter_context(getattr(redis_servers, shape)(folder))
        servers = [stack.enter_context(ServerProcess(store.url, *flags)) for _ in range(2)]
        with connect(servers[0].address) as client:
            for name in MODELS:
                client.model(name).create({"window": 5_000_000})
        writers = [Writer(n, [s.address for s in servers], stop) for n in range(WRITERS)]
        with ThreadPoolExecutor(WRITERS) as pool:
            running = [pool.submit(writer.run) for writer in writers]
            try:
                for fault in itertools.islice(itertools.cycle(FAULTS[shape]), faults):
                    _wait_for_progress(writers, running, random.randint(3, 20))
                    _cause(fault, store, servers, random)
                    counts[fault] += 1
                _wait_for_progress(writers, running, 3)
            finally:
                stop.set()
        for writer, ended in zip(writers, running, strict=True):
            ended.result()
            counts.update(writer.counts)
        servers[0].kill()
        servers[0].start()  # so that one of the two has only the store to go by
        for name in MODELS:
            counts.update(_audit(name, servers, [w for w in writers if w.model == name]))
    return counts


def _wait_for_progress(writers, running, requests):
    goals = [len(writer.acknowledged) + requests for writer in writers]

    def reached():
        for future in running:
            if future.done():
                future.result()
        return all(len(w.acknowledged) >= goal for w, goal in zip(writers, goals, strict=True))

    wait_for(reached, "every writer to get on")


def _cause(fault, store, servers, random):
    if fault == "fail over":
        store.fail_over()
    elif fault == "move slot":
        store.move_slot(random.choice(MODELS))
    elif fault == "kill server":
        victim = random.choice(servers)
        victim.kill()
        victim.start()
    else:
        store.restart(random.choice(MODELS))


def _audit(name, servers, writers):
    acknowledged = {key: value for w in writers for key, value in w.acknowledged.items()}
    with connect(servers[0].address) as one, connect(servers[1].address) as other:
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
