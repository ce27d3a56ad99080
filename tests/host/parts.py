"""Objects, hosts and faults that the host's tests share."""

import asyncio
import contextlib
import time
from random import Random
from unittest import mock

from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow_service.host import Host
from hedgerow_service.host.runtime import Pace, Runtime
from hedgerow_service.store import open_store

POISON = "poison"


def objects(seed, rows):
    random = Random(seed)
    return [{"amount": random.random(), "shop": random.choice("xyz")} for _ in range(rows)]


def truth(x):
    return "high" if x["amount"] > 0.5 else "low"


def lesson(seed, rows=20, ids=None):
    xs = objects(seed, rows)
    return Batch.from_objects(xs, map(truth, xs), ids)


def noise(seed, rows):
    return Batch.from_objects(objects(seed, rows), [x["shop"] for x in objects(~seed, rows)])


def poison():
    return Batch.from_objects([{"amount": 0.5}], [POISON])


def digest_of(*batches):
    model = Model()
    for batch in batches:
        model.learn(batch)
    return model.view().digest


@contextlib.contextmanager
def poisonous_engine():
    """The class `POISON` makes learning a logged entry raise, after it has changed the model."""
    learn = Model.learn

    def fragile(model, batch, *rest):
        learned = learn(model, batch, *rest)
        if rest and batch.labels and POISON in batch.labels.names:
            raise ZeroDivisionError
        return learned

    with mock.patch.object(Model, "learn", fragile):
        yield


async def eventually(holds, seconds=60):
    deadline = time.monotonic() + seconds
    while not await holds():
        assert time.monotonic() < deadline, "it never came true"
        await asyncio.sleep(0.01)


class Hosts(contextlib.AsyncExitStack):
    """Starts hosts on one store, and closes those that are left."""

    def __init__(self, location):
        super().__init__()
        self.location = str(location)

    async def start(self, pace=None, wait_replicas=0, **options):
        paced = type("Paced", (Runtime,), {"pace": Pace(**pace or {})})
        store = open_store(self.location, wait_replicas=wait_replicas)
        host = Host(store, runtime=paced, **options)
        self.push_async_callback(host.close)
        await host.start()
        return host

    async def store(self):
        store = open_store(self.location)
        self.push_async_callback(store.close)
        await store.open()
        return store
