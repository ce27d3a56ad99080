"""What a server process is given, and the event loop that it runs in."""

import asyncio
import contextlib
import logging
import signal
import socket
import sys
from collections.abc import Coroutine, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hedgerow_service.config import ServerConfig
from hedgerow_service.server import ports
from hedgerow_service.server.credentials import Credentials

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Site:
    config: ServerConfig
    credentials: Credentials
    grpc: Sequence[socket.socket]  # These are bound, and not yet listening.
    http: Sequence[socket.socket]
    address: str
    http_address: str | None
    worker: int = 0
    folder: Path | None = None  # It holds the workers' sockets, if there are several.

    def announce(self) -> None:
        secure = self.config.tls_cert is not None
        _log.info("serving gRPC on %s%s", self.address, " with TLS" * secure)
        if self.http_address:
            _log.info("web page and /metrics on http%s://%s/", "s" * secure, self.http_address)


@contextlib.contextmanager
def prepared(config: ServerConfig) -> Iterator[Site]:
    """Everything that can be refused quickly, done before the engine is even imported."""
    credentials = Credentials.read(config)
    with contextlib.ExitStack() as stack:
        grpc = ports.claim(config.listen, "--listen", stack)
        http = ports.claim(config.http, "--http", stack) if config.http else []
        http_address = ports.address_of(http[0]) if http else None
        yield Site(config, credentials, grpc, http, ports.address_of(grpc[0]), http_address)


def run(main: Coroutine[Any, Any, None]) -> None:
    if sys.platform == "win32":
        asyncio.run(main)
    else:
        import uvloop

        uvloop.run(main)


def stop_signal() -> asyncio.Event:
    """Set by SIGTERM or Ctrl-C."""
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in signal.SIGTERM, signal.SIGINT:
        if sys.platform == "win32":
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        else:
            loop.add_signal_handler(number, stop.set)
    return stop
