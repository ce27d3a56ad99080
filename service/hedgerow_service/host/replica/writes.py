"""Queues writes for a model's log, bounds their backlog, and pipelines streams of them."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Sequence
from typing import Any, NamedTuple, Protocol

from hedgerow.results import Learned
from hedgerow.settings import Settings
from hedgerow.sizing import Shape
from hedgerow_service import limits
from hedgerow_service.errors import (
    BusyError,
    HedgerowError,
    InputError,
    NotFoundError,
    RevisionLostError,
    UnavailableError,
    copy_of,
)
from hedgerow_service.host.results import LearnRequest, Written
from hedgerow_service.host.runtime import Count, Runtime, log
from hedgerow_service.revision import Revision
from hedgerow_service.store.base import Head

_AHEAD_REQUESTS = 256
_AHEAD_BYTES = 4 << 20  # a read that waits for the newest write waits for no more than this


class Backlog:
    """Counts one model's writes that are accepted and not yet answered."""

    def __init__(self, runtime: Runtime, name: str) -> None:
        self.name = name
        self.requests = 0
        self.nbytes = 0
        self._runtime = runtime

    def enter(self, size: int) -> None:
        for limit, amount in (
            ("backlog_requests_max", self.requests + 1),
            ("backlog_bytes_max", self.nbytes + size),
            ("server_backlog_bytes_max", self._runtime.backlog_bytes + size),
        ):
            if amount > (most := getattr(limits, limit.upper())):
                self._runtime.counts[Count.BACKLOG_REFUSALS] += 1
                raise BusyError(
                    f"writes to {self.name!r} are coming faster than they are learned: the backlog"
                    f" is at its limit of {most} ({limit}); try again shortly"
                )
        self._add(1, size)

    def leave(self, size: int) -> None:
        self._add(-1, -size)

    def _add(self, requests: int, size: int) -> None:
        self.requests += requests
        self.nbytes += size
        self._runtime.backlog_bytes += size


class Conditions(NamedTuple):
    """What must be known of an entry to check, append and apply it."""

    request_id: str = ""
    known: str | None = None  # the incarnation that the caller knows, as in `Learning.learn`
    shape: Shape | None = None  # of the rows that it adds
    settings: Settings | None = None  # that it gives the model
    check_settings: Callable[[Settings], None] | None = None  # given those that the model has
    erases: bool = False  # it may leave forgotten rows in the log
    observes: bool = False  # it teaches nothing, so its size bounds the work of applying it
    # For a write that creates a missing model: its reply if a new one would learn nothing of it.
    reply_if_all_rejected: Callable[[], Awaitable[Learned | None]] | None = None

    @classmethod
    def of(cls, request_id: str, known_revision: str | None) -> "Conditions":
        return cls(request_id, known_revision and Revision.parse(known_revision).incarnation)


class Write:
    revision: Revision  # known once it is appended
    saw_pending = False  # the model had pending objects then

    def __init__(
        self,
        backlog: Backlog,
        key: str,
        payload: bytes,
        conditions: Conditions,
        follows: "Write | None",
    ) -> None:
        self.size = len(payload)
        self._backlog_bytes = min(self.size, limits.ENTRY_BYTES_MAX)  # A rollback may be larger.
        backlog.enter(self._backlog_bytes)
        self.name = backlog.name
        self.key = key
        self.payload = payload
        self.conditions = conditions
        self.follows = follows  # must not be appended if that write has failed
        self.finished = asyncio.Event()
        self.outcome: Written[Any] | HedgerowError | None = None
        self._backlog = backlog

    def finish(self, outcome: Written[Any] | HedgerowError) -> None:
        self.outcome = outcome
        self.payload = b""
        self.conditions, self.follows = Conditions(), None
        self._backlog.leave(self._backlog_bytes)
        self.finished.set()

    async def reply(self) -> Written[Any]:
        await self.finished.wait()
        if isinstance(self.outcome, HedgerowError):
            raise copy_of(self.outcome)
        assert self.outcome is not None
        return self.outcome


class Follower(Protocol):
    """What an appender needs of the replica that applies its writes."""

    async def find_history(self, conditions: Conditions, recheck: bool) -> str | Learned: ...
    def present_settings(self) -> Settings: ...
    def memory_check(self) -> Callable[[Conditions], None]: ...
    def appended(self, before: Head, writes: Sequence[Write]) -> None: ...


class Appender:
    """Appends one model's writes in order. Those that arrive during an append share the next."""

    def __init__(self, runtime: Runtime, name: str, follower: Follower) -> None:
        self.backlog = Backlog(runtime, name)
        self._runtime = runtime
        self._follower = follower
        self._queue: deque[Write] = deque()
        self._running = False
        self._history_gone = False
        self._writers = 0  # the most writes that were unanswered at once, since the last append
        self._gathered = asyncio.Event()

    def submit(self, entry: bytes, conditions: Conditions, follows: Write | None = None) -> Write:
        if self._runtime.closing:
            raise UnavailableError("this server is shutting down")
        write = Write(self.backlog, self._runtime.token(), entry, conditions, follows)
        self._queue.append(write)
        self._writers = max(self._writers, self.backlog.requests)
        if len(self._queue) >= self._writers:
            self._gathered.set()
        if not self._running:
            self._running = True
            self._runtime.spawn(self._run())
        return write

    async def _run(self) -> None:
        failure: HedgerowError = UnavailableError("this server failed or stopped before the write")
        try:
            while self._queue:
                await self._wait_for_more_writes()
                await self._step()
        except HedgerowError as error:
            failure = error  # the writes behind fail too, and do not each wait for a timeout
        except Exception:
            self._runtime.counts[Count.TASK_FAILURES] += 1
            log.exception("model %s: appending failed", self.backlog.name)
        finally:
            self._running = False
            while self._queue:
                self._queue.popleft().finish(failure)

    async def _wait_for_more_writes(self) -> None:
        """Wait for the other small writers, since a call to the store costs more than they do."""
        pace, waiting = self._runtime.pace, 0
        for _ in range(pace.batching_waits):
            if self.backlog.nbytes > pace.batching_bytes:
                break
            if not waiting < len(self._queue) < self._writers:
                break
            waiting = len(self._queue)
            self._gathered.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pace.batching_seconds):
                    await self._gathered.wait()
        self._writers = self.backlog.requests

    async def _step(self) -> None:
        first = self._queue[0]
        try:
            _check_previous_write(first)
        except UnavailableError as error:
            self._queue.popleft().finish(error)
            return
        try:
            found = await self._follower.find_history(first.conditions, self._history_gone)
        except (NotFoundError, RevisionLostError, InputError) as error:
            self._queue.popleft().finish(error)
            return
        if isinstance(found, Learned):
            self._queue.popleft().finish(Written(found, "", False))
        elif group := self._next_group(found):
            payloads = {write.key: write.payload for write in group}
            erases = any(write.conditions.erases for write in group)
            with self._runtime.noting_full_store(self.backlog.name):
                before = await self._runtime.store.append(
                    self.backlog.name, found, payloads, erases
                )
            self._history_gone = before is None
            if before:
                self._follower.appended(before, [self._queue.popleft() for _ in group])

    def _next_group(self, incarnation: str) -> list[Write]:
        """The writes at the front of the queue, less any that must be refused."""
        pace, check_memory = self._runtime.pace, self._follower.memory_check()
        checked = (None, "", incarnation, self._queue[0].conditions.known)
        group: list[Write] = []
        size = 0
        while len(group) < min(len(self._queue), pace.group_entries) and size < pace.append_bytes:
            write = self._queue[len(group)]
            if write.conditions.known not in checked:
                break
            try:
                _check_previous_write(write)
                if write.conditions.check_settings:
                    write.conditions.check_settings(self._follower.present_settings())
                check_memory(write.conditions)
            except HedgerowError as error:
                del self._queue[len(group)]
                write.finish(error)
            else:
                group.append(write)
                size += write.size
        return group


def _check_previous_write(write: Write) -> None:
    if write.follows and isinstance(write.follows.outcome, HedgerowError):
        raise UnavailableError("an earlier request of the stream failed")


async def pipeline(
    requests: AsyncIterable[LearnRequest],
    begin: Callable[[LearnRequest, Write | None], Awaitable[Write]],
    finish: Callable[[LearnRequest, Write], Awaitable[Written[Learned]]],
) -> AsyncGenerator[Written[Learned], None]:
    """Reply to each request in order, while the next ones are already on their way."""
    begun: asyncio.Queue[tuple[LearnRequest, Write] | Exception | None] = asyncio.Queue()
    answered = asyncio.Event()
    ahead_bytes = 0

    async def feed() -> None:
        nonlocal ahead_bytes
        write = None
        try:
            async for request in requests:
                if write and write.name != request.name:
                    await write.finished.wait()  # two logs have no order between them
                write = await begin(request, write)
                ahead_bytes += write.size
                begun.put_nowait((request, write))
                while ahead_bytes - write.size > _AHEAD_BYTES or begun.qsize() >= _AHEAD_REQUESTS:
                    answered.clear()
                    await answered.wait()
        except Exception as error:
            begun.put_nowait(error)
        finally:
            begun.put_nowait(None)

    feeder = asyncio.create_task(feed())
    try:
        while item := await begun.get():
            if isinstance(item, Exception):
                raise item
            yield await finish(*item)
            ahead_bytes -= item[1].size
            answered.set()
        await feeder  # raises if `requests` ended by cancellation
    finally:
        feeder.cancel()
