"""Real server processes that start in an instant, and can be made to fail or die as they work."""

import contextlib
import itertools
import multiprocessing
import os
import signal
from pathlib import Path

import msgpack

from hedgerow.model import Model
from hedgerow_service.config import ServerConfig
from hedgerow_service.host.runtime import Pace, Runtime
from hedgerow_service.server.run import run_server
from hedgerow_service.store.redis import RedisStore
from hedgerow_service.store.sqlite import SqliteStore
from tests.redis_servers import HOST, free_port
from tests.servers import wait_for

# Before anything has changed, and after the model has.
SICKNESSES = ("reading", "learning")
_STORE_WRITES = ("create", "append", "commit", "release", "save_version", "delete_version")

# Importing is most of a start, so it is done once, in a process that then only forks.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["hedgerow_service.server.serving", "redis.asyncio", __name__])


def _serve(config, folder):
    def failing(function, sickness):
        def call(*arguments, **options):
            result = function(*arguments, **options)
            if (folder / sickness).exists():
                raise RuntimeError("this server is sick")
            return result

        return call

    def fatal(write):
        async def call(*arguments, **options):
            result = await write(*arguments, **options)
            if fuse.exists():
                fuse.write_text(str(left := int(fuse.read_text()) - 1))
                if not left:
                    fuse.unlink()
                    os.kill(os.getpid(), signal.SIGKILL)
            return result

        return call

    fuse = folder / "fuse"
    for store, write in itertools.product((RedisStore, SqliteStore), _STORE_WRITES):
        setattr(store, write, fatal(getattr(store, write)))
    # Checkpoints are frequent so that faults meet them, and servers soon give up and try again.
    Runtime.pace = Pace(
        checkpoint_entries=100, retry_seconds=0.05, store_timeout_seconds=0.3, erase_seconds=0.5
    )
    msgpack.unpackb = failing(msgpack.unpackb, "reading")
    Model.learn = failing(Model.learn, "learning")
    with (folder / "log").open("w") as log:
        os.dup2(log.fileno(), 2)
    run_server(config)


class Server:
    def __init__(self, folder, **settings):
        port = free_port()
        self.address = f"{HOST}:{port}"
        self._config = ServerConfig(listen=self.address, **settings)
        self._folder = Path(folder) / f"server-{port}"
        self._folder.mkdir()
        self._process = None

    def __enter__(self):
        self.restart()
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.join()

    def restart(self):
        """After `kill -9`. Returns once it serves."""
        self.kill()
        log = self._folder / "log"
        log.write_text("")
        self._process = _CONTEXT.Process(
            target=_serve, args=(self._config, self._folder), daemon=True
        )
        self._process.start()

        def serves():
            assert self._process.is_alive(), f"the server ended:\n{log.read_text()}"
            return "serving gRPC" in log.read_text()

        wait_for(serves, "the server to start")

    @contextlib.contextmanager
    def dying_after(self, writes):
        """Within the block, `kill -9` comes as soon as the store has taken so many writes."""
        (self._folder / "fuse").write_text(str(writes))
        try:
            yield
        finally:
            (self._folder / "fuse").unlink(missing_ok=True)

    def sicken(self, sickness):
        (self._folder / sickness).touch()

    def heal(self, sickness):
        (self._folder / sickness).unlink()
