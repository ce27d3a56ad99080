"""The models in this server's memory: loaded on first use, polled while in use, then dropped."""

import asyncio
import contextlib
import functools
import heapq
import itertools
from collections.abc import Iterable

from hedgerow_service import limits
from hedgerow_service.errors import DamagedError, HedgerowError, InputError, VersionError
from hedgerow_service.host.replica.failures import StuckError
from hedgerow_service.host.replica.losses import Losses
from hedgerow_service.host.replica.pinned import Pinned
from hedgerow_service.host.replica.replica import Replica
from hedgerow_service.host.replica.writes import Conditions, Write
from hedgerow_service.host.results import Current, Figures, Health, ModelFigures
from hedgerow_service.host.runtime import Count, Runtime, log
from hedgerow_service.store.base import Head

_PROBE = "probe"  # any name will do to learn whether the store answers
_EVICTION_POLLS = 5


class Registry:
    def __init__(self, runtime: Runtime, memory_budget: int) -> None:
        if memory_budget < 1:
            raise InputError(f"the memory budget must be above 0 bytes, not {memory_budget}")
        self.losses = Losses(runtime)
        self._runtime = runtime
        self._memory_budget = memory_budget
        self._replicas: dict[str, Replica] = {}
        self._in_use: dict[str, Replica] = {}
        self._pinned: dict[str, Pinned] = {}  # by MODEL@VERSION
        self._polls = itertools.count()
        self._store_up = True

    def start(self) -> None:
        seconds = self._runtime.pace.poll_seconds
        self._runtime.repeat("polling the store", self._poll, seconds)
        self._runtime.repeat("keeping to the memory budget", self._evict, seconds * _EVICTION_POLLS)
        self._runtime.repeat("erasing", self._erase, self._runtime.pace.erase_check_seconds)

    async def close(self) -> None:
        self._runtime.closing = True
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._runtime.pace.close_seconds):
                await self._until_idle()
                for replica in self._replicas.values():
                    if replica.published:
                        replica.start_due_work()
                await self._until_idle()

    def get(self, name: str) -> Replica:
        """The replica must be put to work at once: an idle one may be dropped at any await."""
        if name not in self._replicas:
            limits.check_model_name(name)
            self._replicas[name] = Replica(self._runtime, name, self.losses)
        self._in_use[name] = replica = self._replicas[name]
        replica.used_at = self._runtime.now()
        return replica

    def submit(
        self, name: str, entry: bytes, conditions: Conditions, follows: Write | None = None
    ) -> Write:
        return self.get(name).appender.submit(entry, conditions, follows)

    def readable(self, name: str) -> Replica | Pinned:
        """As `get`, but the name may be MODEL@VERSION."""
        model, version = limits.split_version(name)
        if not version:
            return self.get(name)
        if name not in self._pinned:
            amend = functools.partial(self._amend_versions, model)
            self._pinned[name] = Pinned(self._runtime, model, version, amend)
        self._pinned[name].used_at = self._runtime.now()
        return self._pinned[name]

    async def read(self, name: str, min_revision: str = "") -> Current:
        """The model with every write acknowledged so far, at the cost of asking the store.

        If the store is out of reach, or catching up takes over a few seconds, it is marked stale.
        """
        return await self._reach(name, min_revision, latest=True)

    async def confirm(self, name: str, min_revision: str = "") -> Current:
        """As `read`, for a reply that cannot be marked stale: it waits, or raises, instead."""
        published = await self.readable(name).confirm(min_revision)
        return Current(published.view, str(published.revision), False, published.actions)

    async def peek(self, name: str, min_revision: str = "") -> Current:
        """The model as this server has it, which may be a moment behind other servers' writes.

        It does not wait, unless the model must be loaded, has not reached `min_revision`, or has
        been idle and so not polled.
        """
        return await self._reach(name, min_revision, latest=False)

    async def expire(self, name: str) -> Head | None:
        """Have the store drop a model's expired objects, and note the counts in its replica."""
        head = await self._runtime.store.expire(name, self._runtime.unix_ms())
        if (replica := self._replicas.get(name)) and replica.published:
            replica.note_head(head)
        return head

    def loaded(self, name: str) -> Replica | None:
        return self._replicas.get(name)

    async def refresh(self, name: str) -> None:
        """Make sure that a model just deleted or replaced is served no more."""
        self.recheck_versions(name)
        if replica := self._replicas.get(name):
            with contextlib.suppress(HedgerowError):
                await replica.sync()

    def recheck_versions(self, name: str) -> None:
        """Have a model's saved versions checked against the store at their next use."""
        for pinned in self._pinned.values():
            if pinned.model == name:
                pinned.mark_unchecked()

    def health(self) -> Health:
        """As `figures().health`, at a cost that does not grow with the models."""
        runtime = self._runtime
        store_up = self._store_up and not runtime.poll_timed_out
        return Health(store_up, runtime.store_is_full, not runtime.failing, dict(runtime.troubles))

    def figures(self) -> Figures:
        """This server's state now. It neither waits nor asks the store."""
        models = [
            ModelFigures(
                name,
                published.view,
                published.revision.sequence,
                max(0, head.revision.sequence - published.revision.sequence),
                replica.appender.backlog.nbytes,
                published.nbytes,
                head.quarantined,
                head.pending,
                head.expired,
                replica.stale,
            )
            for name, replica in sorted(self._replicas.items())
            if (published := replica.published) and (head := replica.head)
        ]
        health = self.health()
        return Figures(
            models,
            sum(model.memory_bytes for model in models)
            + sum(each.nbytes for each in self._pinned.values()),
            self._memory_budget,
            health.store_up,
            {count.value: self._runtime.counts[count] for count in Count},
            health,
        )

    async def _reach(self, name: str, min_revision: str, latest: bool) -> Current:
        published, stale = await self.readable(name).reach(min_revision, latest)
        return Current(published.view, str(published.revision), stale, published.actions)

    async def _until_idle(self) -> None:
        while any(replica.working for replica in self._replicas.values()):
            await asyncio.sleep(0.005)

    async def _poll(self) -> None:
        """Poll the models in use, and at times a few idle ones, least recently polled first."""
        pace, now = self._runtime.pace, self._runtime.now()
        self._in_use = {
            name: replica
            for name, replica in self._in_use.items()
            if replica.watched or now - replica.used_at < pace.idle_seconds
        }
        names = _least_recently_polled(self._in_use.items(), pace.poll_models)
        if next(self._polls) % pace.sweep_polls == 0:
            for replica in self._replicas.values():
                replica.start_due_work()
            idle = (each for each in self._replicas.items() if each[0] not in self._in_use)
            answered = await self._ask(
                [*names, *_least_recently_polled(idle, pace.sweep_models), _PROBE]
            )
            self._note_store(answered)
        elif names and await self._ask(names):  # One shard alone may be out of reach.
            self._note_store(True)

    async def _ask(self, names: list[str]) -> bool:
        runtime = self._runtime
        runtime.poll_began = runtime.now()
        try:
            heads = await runtime.store.heads(names)
        except HedgerowError:
            heads = {}
        finally:
            runtime.poll_began = None
        for name in names:
            replica = self._replicas.get(name)
            if replica and replica.published and not runtime.closing:
                if name in heads:
                    replica.note_head(heads[name])
                else:
                    replica.note_no_answer()
        return bool(heads)

    def _note_store(self, up: bool) -> None:
        if self._store_up != up:
            self._store_up = up
            state = "answers again" if up else "is out of reach; reads are served from memory"
            log.warning("the store %s %s", self._runtime.store.description, state)

    async def _amend_versions(self, name: str) -> None:
        # The versions of a model that cannot be loaded must stay readable.
        with contextlib.suppress(StuckError, DamagedError, VersionError):
            await self.get(name).sync_versions()

    async def _erase(self) -> None:
        """Drop expired objects, and finish any erasure that a stopped server left undone."""
        store, after = self._runtime.store, ""
        with contextlib.suppress(HedgerowError):  # The polls report a store that is out of reach.
            await store.purge()
            while names := await store.names(after, limits.PAGE_SIZE_MAX):
                for name, head in (await store.heads(names)).items():
                    with contextlib.suppress(HedgerowError):
                        if head and head.erase_through > head.checkpoint:
                            await self.get(name).sync()
                        if head and head.pending and name in self._replicas:
                            await self.expire(name)
                after = names[-1]

    async def _evict(self) -> None:
        held: list[tuple[str, Replica | Pinned]] = [*self._replicas.items(), *self._pinned.items()]
        excess = sum(each.nbytes for _, each in held) - self._memory_budget
        last = None
        if excess > 0:
            held.sort(key=lambda pair: pair[1].used_at)
            # The model used last stays whatever its size, or each call would load it again.
            last = next(name for name, each in reversed(held) if each.nbytes)
        for name, each in held:
            size = each.nbytes
            if (not size or (excess > 0 and name != last)) and not each.needed:
                for table in (self._replicas, self._in_use, self._pinned):
                    table.pop(name, None)
                each.release()
                excess -= size
                self._runtime.counts[Count.EVICTIONS] += bool(size)


def _least_recently_polled(replicas: Iterable[tuple[str, Replica]], most: int) -> list[str]:
    loaded = ((replica.polled_at, name) for name, replica in replicas if replica.published)
    return [name for _, name in heapq.nsmallest(most, loaded)]
