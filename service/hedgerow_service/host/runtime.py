"""What every model on one server shares: the store, threads, clocks and counts."""

import asyncio
import logging
import os
import secrets
import sys
import time
from collections import Counter
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any, TypeVar

from hedgerow_service.store import Store

Result = TypeVar("Result")

log = logging.getLogger("hedgerow_service.host")

_APPLIER_NICENESS = 10
# The one rule for the event loop: work stays on it if it takes under about a millisecond, which is
# so many values for Python to handle one by one. So many cells of an array count as one value.
_VALUES_ON_LOOP = 500
_CELLS_PER_VALUE = 200


class Count(StrEnum):
    LOADS = auto()
    EVICTIONS = auto()
    GAPS = auto()
    FOREIGN_HISTORIES = auto()
    DIGEST_MISMATCHES = auto()
    QUARANTINES = auto()
    CHECKPOINTS = auto()
    CHECKPOINT_FAILURES = auto()
    DAMAGED_CHECKPOINTS = auto()
    REPLAYS = auto()
    BACKLOG_REFUSALS = auto()


@dataclass(frozen=True)
class Pace:
    """When things happen. None of it changes what a model learns."""

    poll_seconds: float = 0.05
    poll_models: int = 64  # asked about in one poll; more models take turns
    patience_seconds: float = 3.0  # with the store, before a read is served stale
    group_entries: int = 256  # appended, or applied, together
    append_bytes: int = 8 << 20
    apply_bytes: int = 1 << 20
    # With so many unanswered writes, of so few bytes in all, an append waits while more arrive.
    crowd_entries: int = 4
    crowd_bytes: int = 64 << 10
    linger_seconds: float = 0.002
    lingers: int = 4
    # A checkpoint is due when the log since the last one passes any of these.
    checkpoint_work_seconds: float = 0.5
    checkpoint_bytes: int = 32 << 20
    checkpoint_entries: int = 4096
    checkpoint_age_seconds: float = 30.0
    checkpoint_retry_seconds: float = 1.0
    close_seconds: float = 15.0


def _give_way() -> None:
    """Lower this thread's priority, so that a query gets a core before learning does."""
    if sys.platform == "linux":  # elsewhere it would lower the whole process
        os.nice(_APPLIER_NICENESS)


class Runtime:
    """Everything that is not deterministic comes from here, so that a simulation can replace it."""

    pace = Pace()

    def __init__(self, store: Store) -> None:
        self.store = store
        self.counts: Counter[Count] = Counter()
        self.backlog_bytes = 0
        self.closing = False
        self.poll_began: float | None = None  # of the poll that has had no answer yet
        self._tasks: dict[asyncio.Task[None], None] = {}  # ordered, so a simulation repeats
        # A model takes one thread at a time, so more threads than cores let the system share the
        # cores between a few busy models and the rest.
        threads = max(8, os.cpu_count() or 1)
        self._appliers = ThreadPoolExecutor(threads, "hedgerow-apply", _give_way)
        self._readers = ThreadPoolExecutor(threads, "hedgerow-read")

    def now(self) -> float:
        return time.monotonic()

    def unix_ms(self) -> int:
        return time.time_ns() // 1_000_000

    def token(self) -> str:
        """A name that no server has used before."""
        return secrets.token_hex(8)

    @property
    def store_is_silent(self) -> bool:
        began = self.poll_began
        return began is not None and self.now() - began > self.pace.patience_seconds

    async def apply(self, work: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._appliers, work)

    async def compute(self, work: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._readers, work)

    async def run(self, work: Callable[[], Result], values: int = 0, cells: int = 0) -> Result:
        """Do small work at once, and larger work in a thread, so that other calls need not wait."""
        if values + cells // _CELLS_PER_VALUE <= _VALUES_ON_LOOP:
            return work()
        return await self.compute(work)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Start a task that ends, at the latest, when the runtime closes."""
        task = asyncio.create_task(work)
        self._tasks[task] = None
        task.add_done_callback(self._tasks.pop)
        return task

    def report(self, count: Count, name: str, message: str) -> None:
        self.counts[count] += 1
        log.warning("model %s: %s", name, message, extra={"model": name})

    async def close(self) -> None:
        while self._tasks:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks)
        for pool in (self._appliers, self._readers):
            pool.shutdown(wait=False, cancel_futures=True)
        await self.store.close()
