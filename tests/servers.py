"""Real servers on free loopback ports: in this process, or as a process of their own."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hedgerow_service import connect
from hedgerow_service.config import ServerConfig
from hedgerow_service.server.run import background_server

ANY_PORT = "127.0.0.1:0"
_PATIENCE_SECONDS = 300


def running(store, **settings):
    """`with running(tmp_path) as server:` gives `.address` and `.http_address`."""
    return background_server(ServerConfig(**{"listen": ANY_PORT, "store": str(store)} | settings))


@contextlib.contextmanager
def connected(store, **settings):
    """A client of a server in this process."""
    with running(store, **settings) as server, connect(server.address, timeout=120) as client:
        yield client


def wait_for(find, what, seconds=_PATIENCE_SECONDS):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return found


class ServerProcess:
    """`hedgerow serve`, which keeps its port when it is stopped and started again."""

    def __init__(self, store, *flags, env=None):
        self.address = ANY_PORT
        self.http_address = None
        self.process = None
        self._flags = ["--store", str(store), *map(str, flags)]
        self.env = os.environ | (env or {})
        self._folder = tempfile.TemporaryDirectory(prefix="hedgerow-test-")
        self._log = Path(self._folder.name) / "log"

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        self._folder.cleanup()

    @property
    def log(self):
        """What the latest run has written."""
        return self._log.read_text()

    def start(self):
        """Returns once it serves."""
        self.launch()
        self.wait_until_serving()

    def launch(self):
        command = [sys.executable, "-m", "hedgerow_service", "serve", "--listen", self.address]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, *self._flags], stdout=log, stderr=log, env=self.env
            )

    def wait_until_serving(self):
        self.address = self._announced(r"serving gRPC on ([\d.]+:\d+)")
        if "--http" in self._flags:
            self.http_address = self._announced(r"/metrics on https?://([\d.]+:\d+)")

    def _announced(self, pattern):
        def find():
            assert self.process.poll() is None, f"the server ended:\n{self.log}"
            return re.search(pattern, self.log)

        return wait_for(find, "the server to start")[1]

    def kill(self):
        """As `kill -9`."""
        if self.process:
            self.process.kill()
            self.process.wait()

    def terminate(self):
        """Send SIGTERM, and return the exit status."""
        self.process.terminate()
        return self.process.wait(_PATIENCE_SECONDS)
