"""What every model on one server shares: the store, threads, clocks and counts."""

import asyncio
import contextlib
import logging
import os
import secrets
import sys
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any, TypeVar

from hedgerow.data.batch import Batch
from hedgerow_service import limits
from hedgerow_service.config import usable_cpus
from hedgerow_service.errors import StoreFullError
from hedgerow_service.host.results import Trouble
from hedgerow_service.store import Store

Result = TypeVar("Result")

log = logging.getLogger("hedgerow_service.host")

_BULK_NICENESS = 10
_WORK_SECONDS, _REST_SECONDS = 0.001, 0.0002
# Work stays on the event loop if it takes under about a millisecond. In that time Python handles
# this many values. Cells of an array and characters of a text count as a fraction of a value.
_VALUES_ON_LOOP = 500
_CELLS_PER_VALUE = 200
_CHARACTERS_PER_VALUE = 16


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
    APPLY_FAILURES = auto()
    LOST_MODELS = auto()
    TASK_FAILURES = auto()
    STORE_FULL_REFUSALS = auto()
    MEMORY_REFUSALS = auto()
    CANCELLED_READS = auto()


@dataclass(frozen=True)
class Pace:
    """Timeouts, intervals and batch sizes. None of them changes what a model learns."""

    poll_seconds: float = 0.05
    poll_models: int = 64  # asked about in one poll; more models take turns
    idle_polls: int = 40  # a model that nobody has used for so many is no longer polled
    sweep_polls: int = 20  # one poll in so many also asks about a few idle models
    sweep_models: int = 8
    store_timeout_seconds: float = 3.0  # before a read is served stale
    peek_timeout_seconds: float = 0.25  # the same for the first `Classify` of an idle model
    retry_seconds: float = 1.0  # before a model that failed is loaded again; it doubles five times
    group_entries: int = 256  # appended, or applied, together
    append_bytes: int = 8 << 20
    apply_bytes: int = 1 << 20
    small_bytes: int = 16 << 10  # Smaller writes are applied ahead of bulk learning.
    # An append waits for writes while they keep coming, unless the unanswered pass these bytes.
    batching_bytes: int = 64 << 10
    batching_seconds: float = 0.004
    batching_waits: int = 3
    # A checkpoint is due when the log since the last one passes any of these.
    checkpoint_work_seconds: float = 0.5
    checkpoint_bytes: int = 32 << 20
    checkpoint_entries: int = 4096
    checkpoint_age_seconds: float = 30.0
    checkpoint_retry_seconds: float = 1.0
    erase_seconds: float = 2.0  # from a `Forget` to its checkpoint, so that several share one
    erase_check_seconds: float = 30.0  # between searches for erasures that were left undone
    full_seconds: float = 60.0  # for which the store counts as full after refusing a write
    close_seconds: float = 15.0
    paging_seconds: float = 60.0  # for which the rest of a paged reply is kept
    step_seconds: float = 0.01  # for which one caller's explanations run before the next one's
    label_by_age_seconds: float = 10.0  # for which one call labels by age

    @property
    def idle_seconds(self) -> float:
        return self.idle_polls * self.poll_seconds


def batch_size(batch: Batch) -> tuple[int, int]:
    """Its values that are Python objects, and its cells in arrays."""
    texts = sum(len(column.texts) for column in batch.columns.values())
    values = len(batch.objects) + sum(map(len, batch.objects)) + len(batch.columns) + texts
    if values <= _VALUES_ON_LOOP:  # Otherwise it is too much for the loop already.
        strings = [value for x in batch.objects for value in x.values() if isinstance(value, str)]
        strings += [text for column in batch.columns.values() for text in column.texts]
        values += sum(map(len, strings)) // _CHARACTERS_PER_VALUE
    return values, batch.rows * len(batch.columns)


def _lower_priority() -> None:
    """Lower this thread's priority, so that a query gets a core before learning does."""
    if sys.platform == "linux":  # elsewhere it would lower the whole process
        os.nice(_BULK_NICENESS)


class Runtime:
    """Everything that is not deterministic comes from here, so that a simulation can replace it."""

    pace = Pace()

    def __init__(self, store: Store) -> None:
        self.store = store
        self.counts: Counter[Count] = Counter()
        self.backlog_bytes = 0
        self.model_bytes_max = limits.MODEL_BYTES_MAX
        self.troubles: dict[str, Trouble] = {}  # by model
        self.failing: set[str] = set()  # background tasks whose latest round raised
        self.closing = False
        self._rested_at = 0.0
        self.poll_began: float | None = None  # of the poll that has had no answer yet
        self._refused_at: dict[str, float] = {}  # by model, since one shard may be full alone
        self._tasks: dict[asyncio.Task[None], None] = {}  # ordered, so a simulation repeats
        # A model takes one thread of a pool at a time, and then goes to the back of its queue. Each
        # kind of work has its own pool, so that quick work never waits for a thread behind slow.
        cores = usable_cpus()
        threads = max(8, cores)
        self._small_writes = ThreadPoolExecutor(threads, "hedgerow-apply")
        # With more of these than cores, one is set aside while it holds the interpreter, and every
        # query waits for it.
        self._large_writes = ThreadPoolExecutor(max(2, cores), "hedgerow-bulk", _lower_priority)
        self._requests = ThreadPoolExecutor(threads, "hedgerow-request")
        self._slow_reads = ThreadPoolExecutor(threads, "hedgerow-read", _lower_priority)

    def now(self) -> float:
        return time.monotonic()

    def unix_ms(self) -> int:
        return time.time_ns() // 1_000_000

    def token(self) -> str:
        """A name that no server has used before."""
        return secrets.token_hex(8)

    @property
    def poll_timed_out(self) -> bool:
        began = self.poll_began
        return began is not None and self.now() - began > self.pace.store_timeout_seconds

    @property
    def store_is_full(self) -> bool:
        since = self.now() - self.pace.full_seconds
        self._refused_at = {name: at for name, at in self._refused_at.items() if at > since}
        return bool(self._refused_at)

    @contextlib.contextmanager
    def noting_full_store(self, name: str) -> Iterator[None]:
        """Goes around each call that adds to the store, to notice when it is full."""
        try:
            yield
        except StoreFullError as error:
            self.counts[Count.STORE_FULL_REFUSALS] += 1
            if not self.store_is_full:
                log.error("the store is full, and refuses writes: %s", error)
            self._refused_at[name] = self.now()
            raise
        if self._refused_at.pop(name, None) is not None and not self.store_is_full:
            log.warning("the store takes writes again")

    async def apply(self, work: Callable[[], Result], *, small: bool = False) -> Result:
        """Change, load or save a model."""
        return await self._in_thread(self._small_writes if small else self._large_writes, work)

    async def compute(self, work: Callable[[], Result]) -> Result:
        """Do work that the size of one request bounds."""
        return await self._in_thread(self._requests, work)

    async def read(self, work: Callable[[], Result]) -> Result:
        """Do work that grows with a model."""
        return await self._in_thread(self._slow_reads, work)

    def yield_interpreter(self) -> None:
        """For a thread, between small steps of slow work.

        numpy lets go of the interpreter for instants too short for another thread to take it, and
        each starts that thread's wait afresh. Only a real pause lets it in.
        """
        if time.monotonic() > self._rested_at + _WORK_SECONDS:
            time.sleep(_REST_SECONDS)
            self._rested_at = time.monotonic()

    async def run(self, work: Callable[[], Result], values: int = 0, cells: int = 0) -> Result:
        """Do small work at once, and larger work in a thread, so that other calls need not wait."""
        if values + cells // _CELLS_PER_VALUE <= _VALUES_ON_LOOP:
            return work()
        return await self.compute(work)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Start a task that ends, at the latest, when the runtime closes."""
        task = asyncio.create_task(work)
        self._tasks[task] = None
        task.add_done_callback(self._ended)
        return task

    def repeat(self, what: str, work: Callable[[], Awaitable[None]], seconds: float) -> None:
        """Run `work` with a pause after each round until the runtime closes, whatever it raises."""

        async def rounds() -> None:
            while not self.closing:
                try:
                    await work()
                    self.failing.discard(what)
                except Exception:
                    self.counts[Count.TASK_FAILURES] += 1
                    if what not in self.failing:
                        log.exception("%s failed, and will be tried again", what)
                    self.failing.add(what)
                await asyncio.sleep(seconds)

        self.spawn(rounds())

    def report(self, count: Count, name: str, message: str) -> None:
        self.counts[count] += 1
        log.warning("model %s: %s", name, message, extra={"model": name})

    async def close(self) -> None:
        while self._tasks:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks)
        for pool in (self._small_writes, self._large_writes, self._requests, self._slow_reads):
            pool.shutdown(wait=False, cancel_futures=True)
        await self.store.close()

    async def _in_thread(self, pool: ThreadPoolExecutor, work: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(pool, work)

    def _ended(self, task: asyncio.Task[None]) -> None:
        del self._tasks[task]
        if not task.cancelled() and (error := task.exception()):
            self.counts[Count.TASK_FAILURES] += 1
            log.error("a background task failed", exc_info=error)
