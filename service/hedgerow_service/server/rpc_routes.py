"""Every unary RPC as HTTP with JSON, served by the handlers that serve gRPC."""

import asyncio
import re
from time import perf_counter
from typing import Any

from aiohttp import web

from hedgerow_service.errors import InputError, NotFoundError, PermissionDeniedError
from hedgerow_service.host import Host
from hedgerow_service.server.access import Grant, Role
from hedgerow_service.server.calls import Call, Calls
from hedgerow_service.server.handlers import Handlers
from hedgerow_service.server.json_body import check_shape, read_body
from hedgerow_service.wire.as_json import read_json, write_json
from hedgerow_service.wire.methods import METHODS, SERVICE, Method

# No web site can point one of these names at this server.
LOCAL_NAME = re.compile(r"(localhost|[\d.]+|\[[\da-f:.]+\])(:\d+)?", re.IGNORECASE)

_JSON = "application/json"
# Protobuf converts JSON in Python, so a few bytes of it cost as much as a value sent by gRPC.
_BYTES_PER_VALUE = 4


class RpcRoutes:
    def __init__(self, host: Host, calls: Calls) -> None:
        self._host, self._calls = host, calls
        self._handlers = Handlers(host).by_method()

    def routes(self) -> list[web.RouteDef]:
        return [web.post(f"/{SERVICE}/{{method}}", self._serve)]

    async def _serve(self, request: web.Request) -> web.Response:
        method, start = _unary(request.match_info["method"]), perf_counter()
        try:
            body = await self._answer(method, request)
        except asyncio.CancelledError:
            self._calls.observe(method, "CANCELLED", start)
            raise
        except Exception as error:
            raise self._calls.failed(method, error, start) from None
        self._calls.observe(method, "OK", start)
        return web.Response(body=body, content_type=_JSON)

    async def _answer(self, method: Method, request: web.Request) -> bytes:
        access = self._calls.access
        grant = access.authenticate(request.headers.get("Authorization"))
        foreign = access.open and _may_be_from_another_site(request)
        # A browser sends this type to another site only with that site's consent, never given here.
        if request.content_type != _JSON:
            raise InputError(f"send the request as JSON, with the header 'Content-Type: {_JSON}'")
        data = await read_body(request)

        def read() -> Any:
            check_shape(data)
            return read_json(data, method.request)

        ask = await self._host.runtime.run(read, len(data) // _BYTES_PER_VALUE)
        call = Call(_CrossSiteGrant(Role.READ) if foreign else grant, len(data))
        reply = await self._handlers[method.name](call, ask)
        return await self._host.runtime.run(
            lambda: write_json(reply), reply.ByteSize() // _BYTES_PER_VALUE
        )


class _CrossSiteGrant(Grant):
    """What a server without tokens allows a page that may not be its own."""

    def require(self, role: Role, model: str | None) -> None:
        if role > self.role:
            raise PermissionDeniedError(
                "a server without tokens takes a browser's writes only from its own page, opened"
                " at localhost, at an IP address or over TLS; give it --tokens-file"
            )


def _may_be_from_another_site(request: web.Request) -> bool:
    """Browsers add both headers, and a page can change neither. Other programs send none."""
    origin, site = request.headers.get("Origin"), request.headers.get("Sec-Fetch-Site")
    if site is not None:  # It is sent only over TLS and to localhost, where no name is rebound.
        return site != "same-origin"
    if origin is None:
        return False
    return origin.partition("://")[2] != request.host or not LOCAL_NAME.fullmatch(request.host)


def _unary(name: str) -> Method:
    if name not in METHODS:
        known = ", ".join(one.name for one in METHODS.values() if one.shape == "unary_unary")
        raise NotFoundError(f"there is no method {name!r:.80}; choose from: {known}")
    if METHODS[name].shape != "unary_unary":
        raise InputError(f"{name} streams, so it is served only over gRPC")
    return METHODS[name]
