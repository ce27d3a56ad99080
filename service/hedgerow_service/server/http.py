"""The HTTP listener: its routes, its headers, and how errors become replies."""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from hedgerow_service import errors
from hedgerow_service.host import Host
from hedgerow_service.monitoring.metrics import Metrics
from hedgerow_service.monitoring.scrape import Exposition, Worker, with_other_workers
from hedgerow_service.server.access import Access, Role
from hedgerow_service.server.calls import Calls
from hedgerow_service.server.page_routes import PageRoutes
from hedgerow_service.server.rpc_routes import LOCAL_NAME, RpcRoutes
from hedgerow_service.wire import status

_STATIC = Path(__file__).parents[1] / "monitoring" / "static"
_CLOSE_SECONDS = 1  # Connections get this long to close, once no call is left.
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}
_ERROR_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class _Requests:
    """The requests under way, which a shutdown lets finish."""

    def __init__(self) -> None:
        self.sites: list[web.BaseSite] = []
        self._tasks: set[asyncio.Task[Any]] = set()
        self._draining = False

    @web.middleware
    async def track(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if self._draining:  # It came on a connection that was open already.
            raise errors.UnavailableError("the server is shutting down")
        task = asyncio.current_task()  # aiohttp's task for one request also sends the reply.
        assert task
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return await handler(request)

    async def drain(self, seconds: float) -> None:
        self._draining = True
        for site in self.sites:
            await site.stop()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=seconds)
        for task in self._tasks:
            task.cancel()


@contextlib.asynccontextmanager
async def serving(
    host: Host,
    metrics: Metrics,
    access: Access,
    sockets: Sequence[socket.socket],
    tls: ssl.SSLContext | None = None,
    worker: Worker | None = None,
    grpc_address: str = "",
) -> AsyncIterator[Callable[[float], Awaitable[None]]]:
    """Serve on bound sockets, and yield the function that drains within so many seconds.

    Workers after the first only hand their metrics to the first.
    """
    requests, private_socket = _Requests(), None
    if worker and worker.number:
        app, private_socket = (
            _metrics_app(host, metrics, Access(), None),
            worker.socket(worker.number),
        )
    else:
        app = _metrics_app(host, metrics, access, worker)
        app.add_routes([web.get("/", _page), web.static("/static", _STATIC)])
        app.add_routes(PageRoutes(host, access, grpc_address).routes())
        app.add_routes(RpcRoutes(host, Calls(access, metrics.observe_rpc)).routes())
        if access.open and all(ip_address(s.getsockname()[0]).is_loopback for s in sockets):
            app.middlewares.append(_refuse_foreign_names)
    app.middlewares.append(requests.track)
    runner = web.AppRunner(
        app,
        access_log=None,
        shutdown_timeout=_CLOSE_SECONDS,
        handler_cancellation=True,  # Work stops when its caller has gone.
    )
    await runner.setup()
    try:
        if private_socket:
            requests.sites.append(web.UnixSite(runner, private_socket))
        requests.sites += [web.SockSite(runner, bound, ssl_context=tls) for bound in sockets]
        for site in requests.sites:
            await site.start()
        yield requests.drain
    finally:
        await runner.cleanup()


def _metrics_app(
    host: Host, metrics: Metrics, access: Access, worker: Worker | None
) -> web.Application:
    async def scrape(request: web.Request) -> web.Response:
        access.authenticate(request.headers.get("Authorization")).require(Role.READ, None)
        text = await asyncio.to_thread(Exposition(metrics.collect(host.registry.figures())).text)
        if worker and worker.of > 1:
            text = await with_other_workers(text, worker)
        return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    app = web.Application(middlewares=[_report_errors])
    app.on_response_prepare.append(_add_headers)
    app.router.add_get("/metrics", scrape)
    return app


async def _page(_: web.Request) -> web.FileResponse:
    return web.FileResponse(_STATIC / "index.html")


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    # Files are checked again at each visit, so an upgrade never mixes old scripts with new.
    is_file = isinstance(response, web.FileResponse)
    response.headers["Cache-Control"] = "no-cache" if is_file else "no-store"


@web.middleware
async def _report_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except errors.HedgerowError as error:
        code, message, kind = status.write_error(error)
        body, number = {"error": message, "code": code.name, "kind": kind}, status.for_http(kind)
        return web.json_response(body, status=number, headers=_ERROR_HEADERS.get(number))
    except web.HTTPMethodNotAllowed as error:
        allowed = ", ".join(sorted(error.allowed_methods))
        body = {"error": f"this path takes {allowed}", "code": "UNIMPLEMENTED", "kind": "input"}
        return web.json_response(body, status=error.status, headers={"Allow": allowed})


@web.middleware
async def _refuse_foreign_names(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Only loopback guards an open server, and any web site can point its own name there."""
    if not LOCAL_NAME.fullmatch(request.host):
        raise errors.PermissionDeniedError(
            "a server without tokens answers only to localhost or an IP address,"
            f" not to {request.host!r:.80}"
        )
    return await handler(request)
