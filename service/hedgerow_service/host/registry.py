"""The models in this server's memory: loaded on first use, polled, and dropped when idle."""

import asyncio
import contextlib
from collections import OrderedDict

from hedgerow_service import limits
from hedgerow_service.errors import HedgerowError, InputError
from hedgerow_service.host.replica import Replica
from hedgerow_service.host.results import Figures, ModelFigures
from hedgerow_service.host.runtime import Count, Runtime, log

_PROBE = "probe"  # any name will do to learn whether the store answers


class Registry:
    def __init__(self, runtime: Runtime, memory_budget: int) -> None:
        if memory_budget < 1:
            raise InputError(f"the memory budget must be above 0 bytes, not {memory_budget}")
        self._runtime = runtime
        self._memory_budget = memory_budget
        self._replicas: OrderedDict[str, Replica] = OrderedDict()  # least recently used first
        self._store_up = True

    def start(self) -> None:
        self._runtime.spawn(self._keep_polling())
        self._runtime.spawn(self._keep_within_budget())

    async def close(self) -> None:
        self._runtime.closing = True
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._runtime.pace.close_seconds):
                await self._until_quiet()
                for replica in self._replicas.values():
                    if not replica.stale:
                        replica.save_if_due()
                await self._until_quiet()

    def get(self, name: str) -> Replica:
        """The replica must be put to work at once: an idle one may be dropped at any await."""
        if name not in self._replicas:
            limits.check_model_name(name)
            self._replicas[name] = Replica(self._runtime, name)
        self._replicas.move_to_end(name)
        return self._replicas[name]

    async def refresh(self, name: str) -> None:
        """Make sure that a model just deleted or replaced is served no more."""
        if replica := self._replicas.get(name):
            with contextlib.suppress(HedgerowError):
                await replica.sync()

    def figures(self) -> Figures:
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
                replica.stale,
            )
            for name, replica in sorted(self._replicas.items())
            if (published := replica.published) and (head := replica.head)
        ]
        return Figures(
            models,
            sum(model.memory_bytes for model in models),
            self._memory_budget,
            self._store_up and not self._runtime.store_is_silent,
            {count.value: self._runtime.counts[count] for count in Count},
        )

    async def _until_quiet(self) -> None:
        while any(replica.working for replica in self._replicas.values()):
            await asyncio.sleep(0.005)

    async def _keep_polling(self) -> None:
        """Models take turns, so that polling costs the same however many are loaded."""
        pace = self._runtime.pace
        while not self._runtime.closing:
            names = [name for name, replica in self._replicas.items() if replica.published]
            for start in range(0, max(1, len(names)), pace.poll_models):
                await self._poll(names[start : start + pace.poll_models] or [_PROBE])
                await asyncio.sleep(pace.poll_seconds)

    async def _poll(self, names: list[str]) -> None:
        runtime = self._runtime
        runtime.poll_began = runtime.now()
        try:
            heads = await runtime.store.heads(names)
        except HedgerowError:
            heads = {}
        runtime.poll_began = None
        if self._store_up != bool(heads):
            self._store_up = bool(heads)
            state = "answers again" if heads else "is out of reach; reads are served from memory"
            log.warning("the store %s %s", runtime.store.description, state)
        for name in names:
            replica = self._replicas.get(name)
            if replica and replica.published and not runtime.closing:
                if name in heads:
                    replica.heard(heads[name])
                else:
                    replica.heard_nothing()

    async def _keep_within_budget(self) -> None:
        while True:
            await asyncio.sleep(self._runtime.pace.poll_seconds)
            self._evict()

    def _evict(self) -> None:
        sizes = [(name, replica, replica.nbytes) for name, replica in self._replicas.items()]
        excess = sum(size for *_, size in sizes) - self._memory_budget
        # The model used last stays whatever its size, or each call would load it again.
        last = next((name for name, _, size in reversed(sizes) if size), None)
        for name, replica, size in sizes:
            unwanted = not size or (excess > 0 and name != last)
            if unwanted and not replica.working and not replica.watched:
                del self._replicas[name]
                replica.release()
                excess -= size
                self._runtime.counts[Count.EVICTIONS] += bool(size)
