"""The transport whose coroutines block, and so never suspend and need no event loop."""

import contextlib
import queue
import threading
import time
from typing import Any

import grpc

from hedgerow_service.client.channel import Target
from hedgerow_service.client.transport import Stream, stubs
from hedgerow_service.wire.methods import METHODS

_REQUESTS_QUEUED_MAX = 8
_CHECK_SECONDS = 0.1


class BlockingTransport:
    caller_depth = 4

    def __init__(self, target: Target) -> None:
        self.target = target
        self._channel = target.open(grpc)
        self._stubs = stubs(self._channel)

    async def call(self, method: str, request: Any, timeout: float) -> Any:
        try:
            return self._stubs[method](request, timeout=timeout, metadata=self.target.metadata)
        except grpc.RpcError as error:
            raise self.target.translate(error) from None

    def stream(self, method: str, request: Any = None) -> Stream:
        stub, one_reply = self._stubs[method], METHODS[method].shape == "stream_unary"
        return _BlockingStream(self.target, stub.future if one_reply else stub, request, one_reply)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def close(self) -> None:
        self._channel.close()


class _BlockingStream:
    """gRPC has deadlines only for whole calls, so a thread enforces one for each wait."""

    def __init__(self, target: Target, start: Any, request: Any, one_reply: bool) -> None:
        self._target = target
        self._one_reply = one_reply
        self._requests: queue.Queue[Any] = queue.Queue(_REQUESTS_QUEUED_MAX)
        source = iter(self._requests.get, None) if request is None else request
        self._call = start(source, metadata=target.metadata)
        self._due: float | None = None
        self._expired = False
        threading.Thread(
            target=self._enforce_deadline, name="hedgerow-deadline", daemon=True
        ).start()

    def _enforce_deadline(self) -> None:
        while not self._call.done():
            time.sleep(_CHECK_SECONDS)
            if (due := self._due) and time.monotonic() > due:
                self._expired = True
                self._call.cancel()
        with contextlib.suppress(queue.Full):
            self._requests.put_nowait(None)  # This frees gRPC's thread if it awaits a request.

    async def send(self, request: Any) -> None:
        self._due = time.monotonic() + self._target.timeout
        while not self._call.done():
            with contextlib.suppress(queue.Full):
                self._requests.put(request, timeout=_CHECK_SECONDS)
                break
        self._due = None

    async def end_requests(self) -> None:
        await self.send(None)

    async def receive(self, *, no_timeout: bool = False) -> Any:
        self._due = None if no_timeout else time.monotonic() + self._target.timeout
        try:
            return self._call.result() if self._one_reply else next(self._call, None)
        except (grpc.RpcError, grpc.FutureCancelledError):
            error = self._target.translate(self._call)
            raise (self._target.timed_out() if self._expired else error) from None
        finally:
            self._due = None

    def cancel(self) -> None:
        self._call.cancel()
