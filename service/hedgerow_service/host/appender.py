"""Appends one model's writes in order. Those that arrive during an append share the next."""

import asyncio
from collections import deque

from hedgerow.model import Model
from hedgerow_service.errors import HedgerowError, NotFoundError, UnavailableError
from hedgerow_service.host import checkpoints
from hedgerow_service.host.replica import Replica
from hedgerow_service.host.runtime import Runtime, log
from hedgerow_service.host.writes import Backlog, Write


class Appender:
    def __init__(self, runtime: Runtime, name: str, replica: Replica) -> None:
        self.backlog = Backlog(runtime, name)
        self._runtime = runtime
        self._name = name
        self._replica = replica
        self._queue: deque[Write] = deque()
        self._running = False
        self._history_gone = False

    def submit(self, entry: bytes, creates: bool = False, follows: Write | None = None) -> Write:
        if self._runtime.closing:
            raise UnavailableError("this server is shutting down")
        write = Write(self.backlog, self._runtime.token(), entry, creates, follows)
        self._queue.append(write)
        if not self._running:
            self._running = True
            self._runtime.spawn(self._run())
        return write

    async def _run(self) -> None:
        failure: HedgerowError = UnavailableError("this server failed or stopped before the write")
        try:
            while self._queue:
                await self._linger()
                await self._step()
        except HedgerowError as error:
            failure = error  # the writes behind fail too, and do not each wait for a timeout
        except Exception:
            log.exception("model %s: appending failed", self._name)
        finally:
            self._running = False
            while self._queue:
                self._queue.popleft().finish(failure)

    async def _linger(self) -> None:
        """Let a crowd of small writes grow, since a trip to the store costs more than they do."""
        pace, backlog, waiting = self._runtime.pace, self.backlog, 0
        for _ in range(pace.lingers):
            crowd = backlog.requests >= pace.crowd_entries and backlog.nbytes <= pace.crowd_bytes
            if not crowd or len(self._queue) == waiting:
                return
            waiting = len(self._queue)
            await asyncio.sleep(pace.linger_seconds)

    async def _step(self) -> None:
        published = self._replica.published
        if published is None or self._history_gone:
            await self._find_history()
        elif group := self._next_group():
            payloads = {write.key: write.payload for write in group}
            incarnation = published.revision.incarnation
            before = await self._runtime.store.append(self._name, incarnation, payloads)
            if before is None:
                self._history_gone = True
            else:
                self._replica.appended(before, [self._queue.popleft() for _ in group])

    async def _find_history(self) -> None:
        try:
            await self._replica.sync()
            self._history_gone = False
        except NotFoundError as error:
            if self._queue[0].creates:
                if fold := await checkpoints.begin_history(self._runtime, self._name, Model, False):
                    self._replica.created(fold)
            else:
                self._queue.popleft().finish(error)

    def _next_group(self) -> list[Write]:
        """The writes at the front of the queue, less any that follow a failure in their stream."""
        pace = self._runtime.pace
        group: list[Write] = []
        size = 0
        while len(group) < min(len(self._queue), pace.group_entries) and size < pace.append_bytes:
            write = self._queue[len(group)]
            if write.follows and isinstance(write.follows.outcome, HedgerowError):
                del self._queue[len(group)]
                write.finish(UnavailableError("an earlier request of the stream failed"))
            else:
                group.append(write)
                size += write.size
        return group
