"""Several server processes on one port, among which the kernel shares out the connections.

The parent only supervises. A worker reads its site from standard input, says on standard output
that it is ready or why it is not, and drains when its standard input closes.
"""

import asyncio
import dataclasses
import logging
import os
import pickle
import socket
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from hedgerow_service.errors import HedgerowError, InputError
from hedgerow_service.server import allocator, logs, ports
from hedgerow_service.server.site import Site, run, stop_signal

_log = logging.getLogger(__name__)

_READY = b"ready\n"
_RESTART_PAUSE_SECONDS = 1


async def supervise(site: Site) -> None:
    if sys.platform != "linux":
        raise InputError("--workers needs Linux; elsewhere, run several servers on one store")
    ports.share(site.grpc, socket.SO_REUSEPORT)
    stop = stop_signal()
    with tempfile.TemporaryDirectory(prefix="hedgerow-") as folder:
        workers = [
            _Worker(dataclasses.replace(site, worker=number, folder=Path(folder)))
            for number in range(site.config.workers)
        ]
        running = asyncio.create_task(_run_workers(site, workers))
        running.add_done_callback(lambda _: stop.set())
        await stop.wait()
        if running.cancel():
            _log.info("draining")
        await asyncio.wait([running])
        await asyncio.gather(*(worker.stop() for worker in workers))
        if not running.cancelled():
            running.result()


async def _run_workers(site: Site, workers: Sequence["_Worker"]) -> None:
    await workers[0].start()  # It starts alone, so that the store is made only once.
    await asyncio.gather(*(worker.start() for worker in workers[1:]))
    site.announce()
    await asyncio.gather(*(worker.keep_alive() for worker in workers))


class _Worker:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._process: asyncio.subprocess.Process | None = None

    async def start(self) -> None:
        site = self._site
        grpc = [bound.fileno() for bound in site.grpc]
        http = [] if site.worker else [bound.fileno() for bound in site.http]
        pipe = asyncio.subprocess.PIPE
        self._process = process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-c", f"from {__name__} import work; work()"),
            stdin=pipe,
            stdout=pipe,
            pass_fds=[*grpc, *http],
            start_new_session=True,  # Ctrl-C goes to the parent, which then stops each worker.
        )
        assert process.stdin
        assert process.stdout
        process.stdin.write(pickle.dumps((dataclasses.replace(site, grpc=(), http=()), grpc, http)))
        if (said := await process.stdout.readline()) != _READY:
            ending = f"worker {site.worker} ended with status {await process.wait()} as it started"
            raise HedgerowError(said.decode(errors="replace").strip() or ending)

    async def keep_alive(self) -> None:
        while self._process:
            status = await self._process.wait()
            _log.error("worker %d ended with status %d; restarting it", self._site.worker, status)
            await asyncio.sleep(_RESTART_PAUSE_SECONDS)
            try:
                await self.start()
            except (HedgerowError, OSError) as error:  # The other workers must go on.
                _log.error("worker %d did not start: %s", self._site.worker, error)

    async def stop(self) -> None:
        if self._process and self._process.returncode is None:
            self._process.terminate()
            await self._process.wait()


def work() -> None:
    allocator.configure()
    from hedgerow_service.server.serving import serve_until_stopped

    site, *descriptors = pickle.load(sys.stdin.buffer)
    grpc, http = ([socket.socket(fileno=one) for one in some] for some in descriptors)
    site = dataclasses.replace(site, grpc=grpc, http=http)
    logs.configure(site.config.log_format, site.config.log_level)
    try:
        run(serve_until_stopped(site, lambda: _tell_parent(_READY), sys.stdin.fileno()))
    except HedgerowError as error:
        _tell_parent(f"{error}\n".encode(errors="replace"))
        sys.exit(1)


def _tell_parent(line: bytes) -> None:
    os.write(sys.stdout.fileno(), line)
