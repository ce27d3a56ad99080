"""What surrounds every handler: the caller's token, decoding, errors, metrics and draining."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from time import perf_counter
from typing import Any, TypeAlias, TypeVar

import grpc
from google.protobuf.message import DecodeError, Message

from hedgerow_service import limits
from hedgerow_service.errors import BusyError, HedgerowError, InputError, UnavailableError
from hedgerow_service.server.access import Access, Grant
from hedgerow_service.wire import status
from hedgerow_service.wire.methods import Method

_log = logging.getLogger(__name__)
_T = TypeVar("_T")
_PIECE_ANSWERS = 256

Observer: TypeAlias = Callable[[str, str, float], None]  # the method, its status, and seconds
Handler: TypeAlias = Callable[..., Awaitable[Any]]


class Call:
    """One request, by gRPC or HTTP, as its handler sees it."""

    __slots__ = ("grant", "request_bytes")

    def __init__(self, grant: Grant, request_bytes: int) -> None:
        self.grant = grant
        self.request_bytes = request_bytes


class Stream(Call):
    """A gRPC call with many requests or many replies. `request_bytes` is of the latest request."""

    __slots__ = ("_calls", "_context", "_method", "starts")

    def __init__(self, calls: "Calls", method: Method, context: Any) -> None:
        self._calls = calls
        self._method = method
        self._context = context
        self.request_bytes = 0
        # When each request that has had no reply came. A one-way stream counts as one request.
        self.starts = [] if method.shape == "stream_stream" else [perf_counter()]

    async def requests(self) -> AsyncIterator[Any]:
        """The caller's requests, each authorized before the handler sees it."""
        first = True
        while (data := await self.unless_draining(self._context.read)) is not grpc.aio.EOF:
            if self._method.shape == "stream_stream":
                self.starts.append(perf_counter())
            self.request_bytes = len(data)
            request = _decode(self._method, data)
            # The pieces of an upload belong to the model that the first one names.
            if first or self._method.shape == "stream_stream":
                self.grant.authorize(self._method.name, request)
            first = False
            yield request

    async def reply(self, message: Message) -> None:
        await self._context.write(message.SerializeToString())
        self.succeeded()

    def succeeded(self) -> None:
        if self.starts:
            self._calls.observe(self._method, "OK", self.starts.pop(0))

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


class Calls:
    """The calls of one server."""

    def __init__(self, access: Access, observer: Observer | None) -> None:
        self.access = access
        self.draining = False
        self.waits: set[asyncio.Timeout] = set()
        self._observer = observer
        self._streams = 0

    def drain(self) -> None:
        """End the streams that are idle, and the others when they next are."""
        self.draining = True
        for waiting in self.waits:
            waiting.reschedule(0)

    def wrap(self, method: Method, handler: Handler) -> Any:
        """A handler takes the call, and the request unless there is a stream of them."""
        serve = self._serve_one if method.shape == "unary_unary" else self._serve_stream
        return getattr(grpc, f"{method.shape}_rpc_method_handler")(serve(method, handler))

    def observe(self, method: Method, code: str, start: float) -> None:
        if self._observer:
            self._observer(method.name, code, perf_counter() - start)

    def failed(self, method: Method, error: Exception, start: float) -> HedgerowError:
        """Count a failure, and return what the caller may be told of it."""
        if not isinstance(error, HedgerowError):
            _log.error("%s failed", method.name, exc_info=error)
            error = HedgerowError("the server failed unexpectedly; its log says why")
        self.observe(method, status.write_error(error)[0].name, start)
        return error

    def _serve_one(self, method: Method, handler: Handler) -> Handler:
        async def serve(data: bytes, context: Any) -> bytes | None:
            start = perf_counter()
            try:
                reply = await handler(Call(self._grant(context), len(data)), _decode(method, data))
                many = method.name == "Classify" and len(reply.answers) > _PIECE_ANSWERS
                encoded: bytes = await _in_pieces(reply) if many else reply.SerializeToString()
            except asyncio.CancelledError:  # the caller has gone, or its deadline has passed
                self.observe(method, "CANCELLED", start)
                raise
            except Exception as error:
                await _abort(context, self.failed(method, error, start))
                return None
            self.observe(method, "OK", start)
            return encoded

        return serve

    def _serve_stream(self, method: Method, handler: Handler) -> Handler:
        async def serve(data: Any, context: Any) -> bytes | None:
            stream = Stream(self, method, context)
            self._streams += 1
            try:
                stream.grant = self._grant(context)
                if self._streams > limits.STREAMS_MAX:
                    raise BusyError(f"{limits.STREAMS_MAX} streams are open already (streams_max)")
                request = [_decode(method, data)] if method.shape == "unary_stream" else []
                reply = await handler(stream, *request)
                encoded = None if reply is None else reply.SerializeToString()
            except Exception as error:
                caller_left = context.done() or isinstance(error, grpc.aio.InternalError)
                if isinstance(error, HedgerowError) or not caller_left:
                    start = stream.starts[0] if stream.starts else perf_counter()
                    await _abort(context, self.failed(method, error, start))
                return None
            finally:
                self._streams -= 1
            stream.succeeded()
            return encoded

        return serve

    def _grant(self, context: Any) -> Grant:
        headers = {} if self.access.open else dict(context.invocation_metadata())
        return self.access.authenticate(headers.get("authorization"))


def _decode(method: Method, data: bytes) -> Any:
    try:
        return method.request.FromString(data)
    except DecodeError:
        raise InputError(f"the request is not a {method.request.__name__}") from None


async def _in_pieces(reply: Any) -> bytes:
    """Encoding holds up every other call. Pieces that are joined read as one message."""
    pieces = []
    for start in range(0, len(reply.answers), _PIECE_ANSWERS):
        piece = type(reply)(answers=reply.answers[start : start + _PIECE_ANSWERS])
        pieces.append(piece.SerializeToString())
        await asyncio.sleep(0)
    reply.ClearField("answers")
    return b"".join([*pieces, reply.SerializeToString()])


async def _abort(context: Any, error: HedgerowError) -> None:
    code, message, name = status.write_error(error)
    await context.abort(code, message, ((status.TRAILER, name),))
