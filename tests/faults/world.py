"""Servers, a store and a network in one thread, on a virtual clock, with faults from a seed."""

import asyncio
import contextlib
import selectors
import sqlite3
from collections import Counter
from pathlib import Path
from unittest import mock

from hedgerow.model import Model
from hedgerow_service.errors import UnavailableError
from hedgerow_service.host import Host
from hedgerow_service.host.runtime import Pace, Runtime
from hedgerow_service.store.migrate import SCHEMA
from hedgerow_service.store.sqlite import SqliteStore


class _Clock(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits, and no timer is set"
        self.now += timeout
        assert self.now < 3600, "the simulation does not end"
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    """Jumps to the next timer in place of waiting for it."""

    def __init__(self):
        self._clock = _Clock()
        super().__init__(self._clock)

    def time(self):
        return self._clock.now


class Disk(SqliteStore):
    """The real embedded store, in memory, which also remembers every entry that it ever took."""

    def __init__(self):
        super().__init__(Path("simulated"))
        self._db = sqlite3.connect(":memory:", isolation_level=None)
        self._db.executescript(f"PRAGMA foreign_keys = ON; {SCHEMA}")
        self.entries = {}  # revision -> the revision before it, and its payload
        self.losses = 0  # the times that acknowledged writes were rightly lost
        self.flagged = set()  # the revisions of all entries that were ever quarantined
        self.imported = set()  # the first revisions of the histories that imports began
        self.saved = []  # every version: its model, name, description and state

    async def _in_thread(self, work):
        return work()

    def _purge(self):
        """There are no files."""

    async def append(self, name, incarnation, entries, erases):
        before = await super().append(name, incarnation, entries, erases)
        if before:
            revision = before.revision
            for key, payload in entries.items():
                self.entries[revision.after(key)] = (revision, payload)
                revision = revision.after(key)
        return before

    async def create(self, name, revision, checkpoint, blobs, replace):
        self.losses += bool(replace)
        if checkpoint.state_digest != Model().view().digest:
            self.imported.add(revision)
        return await super().create(name, revision, checkpoint, blobs, replace)

    async def delete(self, name):
        self.losses += 1
        return await super().delete(name)

    async def quarantine(self, name, revision):
        await super().quarantine(name, revision)
        if revision.sequence in await self._skipped(name):
            self.flagged.add(revision)

    async def _skipped(self, name):
        found = await self.log(name, 0, 1 << 20)
        return [record.sequence for record in found[1] if record.quarantined] if found else []

    async def save_version(self, name, version, about, data, *rest):
        self.saved.append((name, version, about, data))
        return await super().save_version(name, version, about, data, *rest)

    def head(self, name):
        head = self._head(name)
        return head and head.revision

    def path(self, revision):
        """Every revision from the start of a history up to this one."""
        path = [revision]
        while path[-1].sequence:
            path.append(self.entries[path[-1]][0])
        return path[::-1]

    def backup(self):
        return self._db.serialize()

    def roll_back(self, backup):
        self.losses += 1
        self._db.deserialize(backup)

    def damage_checkpoint(self, name, random):
        kept = self._checkpoints(name)
        if len(kept) == 2:
            key = random.choice(kept[0].keys)
            self._db.execute("UPDATE blobs SET data = x'00' WHERE key = ?", [key])
        return len(kept) == 2


class World:
    def __init__(self, random, servers):
        self.random = random
        self.disk = Disk()
        self.fault_rate = random.choice([0, 0.02, 0.08])
        self.pace = Pace(
            poll_seconds=random.choice([0.05, 0.5]),
            group_entries=random.choice([2, 256]),
            checkpoint_entries=random.choice([2, 5, 12]),
            checkpoint_retry_seconds=0.02,
            store_timeout_seconds=random.choice([0.3, 3]),
            retry_seconds=0.1,
            erase_seconds=random.choice([0.05, 2]),
        )
        self.memory_budget = random.choice([1, 1 << 30])
        self.counts = Counter()
        self.trace = []
        self.background = []
        self.servers = [Server(self) for _ in range(servers)]

    async def pause(self):
        """Usually short, sometimes long enough for much to happen meanwhile."""
        await asyncio.sleep(self.random.expovariate(500 if self.random.random() < 0.9 else 15))

    def start(self, work):
        self.background.append(asyncio.ensure_future(work))


class Server:
    def __init__(self, world):
        self.sickness = None  # the name of a function that raises while this server applies
        self._world = world
        self._boot()

    def _boot(self):
        world = self._world
        self._calls = []
        self._network = _Network(world, self)
        self._runtime = _Runtime(self._network, world, self)
        self.host = Host(
            self._network, memory_budget=world.memory_budget, runtime=lambda _: self._runtime
        )
        world.start(self.host.start())

    def crash(self):
        """Lose all memory and every call in progress, and start again."""
        self._world.counts["crashes"] += 1
        self._network.cut = True
        for call in self._calls:
            call.cancel()
        self._world.start(self._runtime.close())
        self._boot()

    async def call(self, request):
        task = asyncio.create_task(request(self.host))
        self._calls.append(task)
        await asyncio.wait([task])
        if task.cancelled():
            raise UnavailableError("the server crashed")
        return task.result()


class _Runtime(Runtime):
    def __init__(self, store, world, server):
        super().__init__(store)
        self._server = server
        self._world = world
        self.pace = world.pace
        self.counts = world.counts

    def now(self):
        return asyncio.get_running_loop().time()

    def unix_ms(self):
        return int(self.now() * 1000)

    def token(self):
        return f"{self._world.random.getrandbits(64):016x}"

    async def apply(self, work, **options):
        def maybe_sick():
            if not self._server.sickness:
                return work()
            with mock.patch(self._server.sickness, side_effect=RuntimeError("sick")):
                return work()

        return await super().apply(maybe_sick, **options)

    async def _in_thread(self, pool, work):
        await self._world.pause()
        result = work()
        await self._world.pause()
        return result


class _Network:
    """One server's way to the disk. Any call may meet a fault before or after it takes effect."""

    description = "simulated"

    def __init__(self, world, server):
        self.cut = False
        self._world = world
        self._server = server

    async def open(self):
        return []

    async def close(self):
        pass

    def __getattr__(self, operation):
        world = self._world

        async def land(*arguments):
            await world.pause()
            world.trace.append((operation, asyncio.get_running_loop().time()))
            return await getattr(world.disk, operation)(*arguments)

        async def land_late(*arguments):
            await asyncio.sleep(world.random.random() / 2)
            with contextlib.suppress(UnavailableError):
                await land(*arguments)

        async def call(*arguments):
            self._meet_fault(f"before {operation}")
            if world.random.random() < world.fault_rate / 4:
                world.counts["late landings"] += 1
                world.start(land_late(*arguments))
                raise UnavailableError("timed out")
            result = await land(*arguments)
            await world.pause()
            self._meet_fault(f"after {operation}")
            return result

        return call

    def _meet_fault(self, step):
        world = self._world
        if self.cut:
            raise UnavailableError("the server is dead")
        if world.random.random() < world.fault_rate / 2:
            if world.random.random() < 0.3:
                world.counts[f"crash {step}"] += 1
                self._server.crash()
            raise UnavailableError(f"lost {step}")
