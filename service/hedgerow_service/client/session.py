"""What a client's calls share: retries, and the revisions that its reads must see."""

import contextlib
import random
import threading
import time
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any

from hedgerow_service.client.transport import Stream, Transport
from hedgerow_service.errors import BusyError, HedgerowError, RevisionLostError, UnavailableError
from hedgerow_service.revision import Revision

_FIRST_CONTACT_SECONDS = 1.0  # A wrong address should fail sooner than a server that restarts.
_PAUSE_SECONDS_FIRST = 0.05
_PAUSE_SECONDS_MAX = 1.0


class Session:
    def __init__(self, transport: Transport, read_your_writes: bool) -> None:
        self.transport = transport
        self.has_connected = False
        self._read_your_writes = read_your_writes
        self._revisions: dict[str, str] = {}  # It is "" once the caller knows the model is gone.
        self._lock = threading.Lock()

    def revision(self, model: str) -> str:
        return self._revisions.get(model, "")

    def min_revision(self, model: str) -> str:
        return self.revision(model) if self._read_your_writes else ""

    def attach_known_revision(self, write: Any) -> None:
        """Tell the server what this client has had of the model, so that it can report a loss."""
        if write.model in self._revisions:
            write.known_revision = self._revisions[write.model]

    def note_revision(self, model: str, revision: str) -> None:
        """Replies to concurrent or repeated writes come in any order, so keep the latest."""
        if not revision:  # Every row was rejected, so no model was created.
            return
        new = Revision.parse(revision)
        with self._lock:
            old = Revision.parse(self.revision(model) or revision)
            if new.incarnation != old.incarnation or new.sequence >= old.sequence:
                self._revisions[model] = revision

    def clear_revision(self, model: str) -> None:
        self._revisions[model] = ""

    async def call(self, method: str, request: Any) -> Any:
        """One call, whose deadline covers its retries."""
        timeout = self.transport.target.timeout
        deadline = time.monotonic() + timeout
        retries = Retries(self, getattr(request, "model", ""))
        while True:
            try:
                reply = await self.transport.call(method, request, timeout)
            except HedgerowError as error:
                await retries.pause_or_raise(error, deadline)
                timeout = deadline - time.monotonic()
            else:
                self.has_connected = True
                return reply

    async def exchange(
        self, method: str, model: str, requests: AsyncIterator[Any], ahead: int
    ) -> AsyncGenerator[Any, None]:
        """Yield a reply for each request, with up to `ahead` of them unanswered.

        If the requests' source fails, those already sent get their replies first.
        """
        stream = _ResumingStream(self, method, model)
        try:
            while True:
                try:
                    request = await anext(requests, None)
                except Exception:
                    while stream.unanswered:
                        yield await stream.receive()
                    raise
                if request is None:
                    break
                await stream.send(request)
                if len(stream.unanswered) >= ahead:
                    yield await stream.receive()
            while stream.unanswered:
                yield await stream.receive()
            await stream.finish()
        finally:
            stream.disconnect()


class Retries:
    """Paces the attempts after a run of failures, and says when to give up."""

    def __init__(self, session: Session, model: str) -> None:
        self._session = session
        self._model = model
        self._failures = 0
        self._since = 0.0

    def succeeded(self) -> None:
        self._session.has_connected = True
        self._failures = 0

    async def pause_or_raise(self, error: HedgerowError, deadline: float = float("inf")) -> None:
        if isinstance(error, RevisionLostError):
            self._session.clear_revision(self._model)  # The caller is told only once.
        if not isinstance(error, UnavailableError | BusyError):
            raise error
        now = time.monotonic()
        if not self._failures:
            self._since = now
        allowed = self._session.transport.target.retry_seconds
        if not self._session.has_connected and isinstance(error, UnavailableError):
            allowed = min(allowed, _FIRST_CONTACT_SECONDS)
        pause = min(_PAUSE_SECONDS_FIRST * 2 ** min(self._failures, 10), _PAUSE_SECONDS_MAX)
        if now + 2 * pause > min(deadline, self._since + allowed):
            raise error
        self._failures += 1
        await self._session.transport.sleep(pause * (0.5 + random.SystemRandom().random()))


class _ResumingStream:
    """A two-way stream that outlives its connections, by sending again what got no reply."""

    def __init__(self, session: Session, method: str, model: str) -> None:
        self.unanswered: deque[Any] = deque()
        self._transport = session.transport
        self._method = method
        self._retries = Retries(session, model)
        self._stream: Stream | None = None
        self._sent = 0  # This many of the unanswered were sent on the present connection.
        self._has_replied = False

    async def send(self, request: Any) -> None:
        self.unanswered.append(request)
        await self._flush()

    async def _flush(self) -> Stream:
        self._stream = self._stream or self._transport.stream(self._method)
        # A new stream gets one request, so that a refusal or a busy server is not flooded.
        while self._sent < (len(self.unanswered) if self._has_replied else 1):
            await self._stream.send(self.unanswered[self._sent])
            self._sent += 1
        return self._stream

    async def receive(self) -> Any:
        while True:
            try:
                reply = await (await self._flush()).receive()
                if reply is None:
                    raise UnavailableError("the server ended the stream before its last reply")
            except HedgerowError as error:
                self.disconnect()
                await self._retries.pause_or_raise(error)
            else:
                self._retries.succeeded()
                self._has_replied = True
                self._sent -= 1
                self.unanswered.popleft()
                return reply

    async def finish(self) -> None:
        """End in order, so that the server does not count a cancelled call."""
        if self._stream:
            await self._stream.end_requests()
            with contextlib.suppress(HedgerowError):  # Every request has had its reply.
                await self._stream.receive()

    def disconnect(self) -> None:
        if self._stream:
            self._stream.cancel()
        self._stream, self._sent, self._has_replied = None, 0, False
