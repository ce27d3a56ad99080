"""What surrounds every handler: the caller's token, decoding, errors, metrics and draining."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from time import perf_counter
from typing import Any, TypeVar

import grpc
from google.protobuf.message import DecodeError, Message

from hedgerow_service import limits
from hedgerow_service.errors import BusyError, HedgerowError, InputError, UnavailableError
from hedgerow_service.server.access import Access, Grant
from hedgerow_service.wire import status
from hedgerow_service.wire.methods import Method

_log = logging.getLogger(__name__)
_T = TypeVar("_T")

Observer = Callable[[str, str, float], None]  # the method, the status code's name, and seconds


class Call:
    """One RPC, as its handler sees it."""

    __slots__ = ("_calls", "_context", "_method", "_starts", "grant", "request_bytes")

    def __init__(self, calls: "Calls", method: Method, context: Any) -> None:
        self._calls = calls
        self._method = method
        self._context = context
        self._starts: list[float] = []  # of the requests that have had no reply
        self.grant: Grant
        self.request_bytes = 0  # of the latest request

    def decode(self, data: bytes) -> Any:
        self.request_bytes = len(data)
        try:
            return self._method.request.FromString(data)
        except DecodeError:
            raise InputError(f"the request is not a {self._method.request.__name__}") from None

    async def requests(self) -> AsyncIterator[Any]:
        while (data := await self.unless_draining(self._context.read)) is not grpc.aio.EOF:
            if self._method.shape == "stream_stream":
                self._starts.append(perf_counter())
            yield self.decode(data)

    async def reply(self, message: Message) -> None:
        await self._context.write(message.SerializeToString())
        if self._starts:
            self.observe("OK")

    async def unless_draining(self, wait: Callable[[], Awaitable[_T]]) -> _T:
        """Wait for what may never come, without holding up a shutdown."""
        if not self._calls.draining:
            try:
                async with asyncio.timeout(None) as waiting:
                    self._calls.waits.add(waiting)
                    return await wait()
            except TimeoutError:
                pass
            finally:
                self._calls.waits.discard(waiting)
        raise UnavailableError("the server is shutting down")

    def begin(self) -> None:
        if self._method.shape != "stream_stream":
            self._starts.append(perf_counter())
        access = self._calls.access
        headers = {} if access.open else dict(self._context.invocation_metadata())
        self.grant = access.authenticate(headers.get("authorization"))

    def observe(self, code: str) -> None:
        """Count the oldest request that has had no reply, or else a failure between requests."""
        if self._starts or code != "OK":
            seconds = perf_counter() - self._starts.pop(0) if self._starts else 0.0
            if self._calls.observer:
                self._calls.observer(self._method.name, code, seconds)

    async def fail(self, error: Exception) -> None:
        if not isinstance(error, HedgerowError):
            if self._context.done() or isinstance(error, grpc.aio.InternalError):
                return  # the caller has gone, and writing to it failed
            _log.error("%s failed", self._method.name, exc_info=error)
            error = HedgerowError("the server failed unexpectedly; its log says why")
        code, message, name = status.write_error(error)
        self.observe(code.name)
        await self._context.abort(code, message, ((status.TRAILER, name),))


class Calls:
    """The calls of one server."""

    def __init__(self, access: Access, observer: Observer | None) -> None:
        self.access = access
        self.observer = observer
        self.draining = False
        self.waits: set[asyncio.Timeout] = set()
        self._streams = 0

    def drain(self) -> None:
        """End the streams that are idle, and the others when they next are."""
        self.draining = True
        for waiting in self.waits:
            waiting.reschedule(0)

    def wrap(self, method: Method, handler: Callable[..., Awaitable[Message | None]]) -> Any:
        """A handler takes the call, and the request unless there is a stream of them."""
        one_request, streaming = method.shape.startswith("unary"), method.shape != "unary_unary"

        async def serve(data: Any, context: Any) -> bytes | None:
            call = Call(self, method, context)
            self._streams += streaming
            try:
                call.begin()
                if streaming and self._streams > limits.STREAMS_MAX:
                    raise BusyError(f"{limits.STREAMS_MAX} streams are open already (streams_max)")
                reply = await (handler(call, call.decode(data)) if one_request else handler(call))
                encoded = None if reply is None else reply.SerializeToString()
            except Exception as error:
                await call.fail(error)
                return None
            finally:
                self._streams -= streaming
            call.observe("OK")
            return encoded

        return getattr(grpc, f"{method.shape}_rpc_method_handler")(serve)
