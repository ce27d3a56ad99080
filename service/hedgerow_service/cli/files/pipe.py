"""Reads text from a pipe, whose writer may pause for any length of time."""

import codecs
import io
import os
import select
import time
from collections.abc import Callable

from hedgerow_service.cli.files.cells import LINE_CHARS_MAX

_WAIT_SECONDS = 0.25  # A row waits this long for others to fill its batch.
_READ_BYTES = 1 << 16


class Pipe:
    """Reads as a text file does, but never holds back whole lines for long."""

    def __init__(self, descriptor: int, encoding: str) -> None:
        self._descriptor = descriptor
        decoder = codecs.getincrementaldecoder(encoding)()
        self._decoder = io.IncrementalNewlineDecoder(decoder, translate=True)
        self._text, self._at = "", 0
        self._ended = False
        self._deadline: float | None = None

    def readline(self, size: int, /) -> str:
        while not (self._has_line() or self._ended):
            self._receive(None)
        end = self._text.find("\n", self._at, self._at + size) + 1
        return self._take(end or self._at + size)

    def read(self, size: int, /) -> str:
        """Read at least one line, and the whole lines that follow it soon."""
        first = self.readline(size)
        self._wait_until(lambda: len(self._text) - self._at >= size)
        return first + self._take(self._text.rfind("\n", self._at, self._at + size) + 1)

    def stalled(self) -> bool:
        """Wait for the next line, and say whether the wait ran out before it came."""
        return not self._wait_until(self._has_line)

    def restart_wait(self) -> None:
        self._deadline = None

    def _wait_until(self, enough: Callable[[], bool]) -> bool:
        while not (enough() or self._ended):
            now = time.monotonic()
            self._deadline = self._deadline or now + _WAIT_SECONDS
            if not self._receive(max(0, self._deadline - now)):
                return False
        return True

    def _has_line(self) -> bool:
        return self._text.find("\n", self._at) >= 0 or len(self._text) - self._at >= LINE_CHARS_MAX

    def _receive(self, timeout: float | None) -> bool:
        if not select.select([self._descriptor], [], [], timeout)[0]:
            return False
        data = os.read(self._descriptor, _READ_BYTES)
        self._ended = not data
        self._text = self._text[self._at :] + self._decoder.decode(data, self._ended)
        self._at = 0
        return True

    def _take(self, end: int) -> str:
        taken = self._text[self._at : end]
        self._at += len(taken)
        return taken
