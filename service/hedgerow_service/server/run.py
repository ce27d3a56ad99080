"""Runs a server: as this process's job, or beside other work."""

import asyncio
import contextlib
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from typing import NamedTuple

from hedgerow_service.config import ServerConfig
from hedgerow_service.errors import InputError
from hedgerow_service.server import allocator, logs
from hedgerow_service.server.site import prepared, run


class Running(NamedTuple):
    """Where a server listens, with the ports that were chosen in place of 0."""

    address: str
    http_address: str | None


def run_server(config: ServerConfig) -> None:
    """Serve until SIGTERM or Ctrl-C, then let the calls under way finish."""
    allocator.configure()
    logs.configure(config.log_format, config.log_level)
    with prepared(config) as site:
        if config.workers > 1:
            from hedgerow_service.server.workers import supervise

            run(supervise(site))
        else:
            from hedgerow_service.server.serving import serve_until_stopped

            run(serve_until_stopped(site, site.announce, None))


@contextlib.contextmanager
def background_server(config: ServerConfig) -> Iterator[Running]:
    """Serve from a thread for as long as the block lasts. Signals and logging are left alone."""
    from hedgerow_service.server.serving import serving

    if config.workers > 1:
        raise InputError("a background server has one worker")
    started: Future[None] = Future()
    stopping: Future[None] = Future()
    with prepared(config) as site:

        async def serve() -> None:
            try:
                async with serving(site):
                    started.set_result(None)
                    await asyncio.wrap_future(stopping)
            except BaseException as error:
                if started.done():
                    raise
                started.set_exception(error)

        thread = threading.Thread(target=run, args=[serve()], name="hedgerow-server", daemon=True)
        thread.start()
        try:
            started.result()
            yield Running(site.address, site.http_address)
        finally:
            stopping.set_result(None)
            thread.join()
