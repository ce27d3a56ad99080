"""One write on its way through the log, and the room that such writes may take."""

import asyncio
from typing import Any

from hedgerow_service import limits
from hedgerow_service.errors import BusyError, HedgerowError
from hedgerow_service.host.results import Written
from hedgerow_service.host.runtime import Count, Runtime
from hedgerow_service.revision import Revision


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


class Write:
    revision: Revision  # known once it is appended
    saw_pending = False  # the model had pending objects then

    def __init__(
        self, backlog: Backlog, key: str, payload: bytes, creates: bool, follows: "Write | None"
    ) -> None:
        backlog.enter(len(payload))
        self.name = backlog.name
        self.key = key
        self.payload = payload
        self.size = len(payload)
        self.creates = creates  # the model, if there is none
        self.follows = follows  # must not be appended if that write has failed
        self.finished = asyncio.Event()
        self.outcome: Written[Any] | HedgerowError | None = None
        self._backlog = backlog

    def finish(self, outcome: Written[Any] | HedgerowError) -> None:
        self.outcome = outcome
        self.payload = b""
        self.follows = None
        self._backlog.leave(self.size)
        self.finished.set()

    async def reply(self) -> Written[Any]:
        await self.finished.wait()
        if isinstance(self.outcome, HedgerowError):
            raise anew(self.outcome)
        assert self.outcome is not None
        return self.outcome


def anew(error: HedgerowError) -> HedgerowError:
    """A copy for one caller, since raising an error adds to its traceback."""
    return type(error)(*error.args)
