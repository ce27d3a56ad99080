"""What the client's logic needs from gRPC, and the asyncio form of it."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Any, Protocol, TypeVar

import grpc

from hedgerow_service.client.channel import WRITE_FAILED, Target
from hedgerow_service.wire.methods import METHODS

_T = TypeVar("_T")
_STATUS_WAIT_SECONDS = 1.0


class Stream(Protocol):
    """One streaming call. Its errors are raised by `receive`."""

    async def send(self, request: Any) -> None: ...

    async def end_requests(self) -> None: ...

    async def receive(self, *, no_timeout: bool = False) -> Any:
        """The next reply, or None at the end. By default it has the client's timeout."""

    def cancel(self) -> None: ...


class Transport(Protocol):
    target: Target
    caller_depth: int  # This is the `stacklevel` from a model's method to its caller.

    async def call(self, method: str, request: Any, timeout: float) -> Any: ...

    def stream(self, method: str, request: Any = None) -> Stream:
        """Start a call; `request` is for a method that takes only one."""

    async def sleep(self, seconds: float) -> None: ...

    async def close(self) -> None: ...


def run_without_loop(work: Awaitable[_T]) -> _T:
    """The result of a coroutine that has nothing to wait for."""
    try:
        next(work.__await__())
    except StopIteration as done:
        result: _T = done.value
        return result
    raise TypeError("the blocking client cannot wait on asyncio; use connect_async")


def stubs(channel: Any) -> dict[str, Any]:
    return {
        name: getattr(channel, method.shape)(
            method.path,
            method.request.SerializeToString,
            method.response.FromString,
            _registered_method=True,
        )
        for name, method in METHODS.items()
    }


class AsyncTransport:
    caller_depth = 2

    def __init__(self, target: Target) -> None:
        self.target = target
        self._channel = target.open(grpc.aio)
        self._stubs = stubs(self._channel)

    async def call(self, method: str, request: Any, timeout: float) -> Any:
        try:
            stub = self._stubs[method]
            return await stub(request, timeout=timeout, metadata=self.target.metadata)
        except grpc.RpcError as error:
            raise self.target.translate(error) from None

    def stream(self, method: str, request: Any = None) -> Stream:
        return _AsyncStream(
            self.target, self._stubs[method](request, metadata=self.target.metadata)
        )

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        await self._channel.close()


class _AsyncStream:
    def __init__(self, target: Target, call: Any) -> None:
        self._target = target
        self._call = call
        self._expired = self._closed = False
        self._status: grpc.aio.AioRpcError | None = None
        self._ended = asyncio.Event()
        call.add_done_callback(self._save_status)

    def _save_status(self, call: Any) -> None:
        """Keep the server's status, since a write to an ended call replaces it with grpc.aio's."""
        code, details, trailers = map(
            run_without_loop, (call.code(), call.details(), call.trailing_metadata())
        )
        if self._status is None and details != WRITE_FAILED:
            self._status = grpc.aio.AioRpcError(code, grpc.aio.Metadata(), trailers, details)
            self._ended.set()

    async def send(self, request: Any) -> None:
        await self._write(lambda: self._call.write(request))

    async def end_requests(self) -> None:
        await self._write(self._call.done_writing)

    async def _write(self, write: Callable[[], Awaitable[None]]) -> None:
        if self._closed:
            return
        try:
            async with asyncio.timeout(self._target.timeout):
                await write()
        except TimeoutError:
            self._expired = True
            self.cancel()
        except (grpc.RpcError, asyncio.InvalidStateError):
            self._closed = True
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._ended.wait(), _STATUS_WAIT_SECONDS)

    async def receive(self, *, no_timeout: bool = False) -> Any:
        if self._expired:
            raise self._target.timed_out()
        try:
            async with asyncio.timeout(None if no_timeout else self._target.timeout):
                reply = await (self._call.read() if hasattr(self._call, "read") else self._call)
        except TimeoutError:
            raise self._target.timed_out() from None
        except grpc.RpcError as error:
            raise self._target.translate(self._status or error) from None
        return None if reply is grpc.aio.EOF else reply

    def cancel(self) -> None:
        self._call.cancel()
