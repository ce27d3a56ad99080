"""Decides when one model needs a checkpoint, and saves it while learning goes on."""

import asyncio
from collections import deque
from typing import NamedTuple

from hedgerow_service.errors import HedgerowError
from hedgerow_service.host import checkpoints
from hedgerow_service.host.fold import Fold
from hedgerow_service.host.runtime import Count, Runtime

_WORK_PER_CAPTURE = 10  # so that capturing takes at most a tenth of a large model's applier


class _Step(NamedTuple):
    """Entries up to a sequence, with the totals from before they were applied."""

    sequence: int
    at: float
    seconds_before: float
    bytes_before: int


class Checkpointer:
    def __init__(self, runtime: Runtime, name: str) -> None:
        self._runtime = runtime
        self._name = name
        self._unsaved: deque[_Step] = deque()
        self._seconds = 0.0
        self._bytes = 0
        self._saved = 0
        self._capture_seconds = 0.0
        self._refused_at: float | None = None
        self._saving: asyncio.Task[None] | None = None

    @property
    def busy(self) -> bool:
        return self._saving is not None and not self._saving.done()

    @property
    def due(self) -> bool:
        if self.busy or not self._unsaved:
            return False
        pace, now, first = self._runtime.pace, self._runtime.now(), self._unsaved[0]
        if self._refused_at is not None and now - self._refused_at < pace.checkpoint_retry_seconds:
            return False
        work = max(pace.checkpoint_work_seconds, _WORK_PER_CAPTURE * self._capture_seconds)
        return (
            self._runtime.closing
            or self._seconds - first.seconds_before >= work
            or self._bytes - first.bytes_before >= pace.checkpoint_bytes
            or self._unsaved[-1].sequence - self._saved >= pace.checkpoint_entries
            or now - first.at >= pace.checkpoint_age_seconds
        )

    def loaded(self) -> None:
        self._unsaved.clear()

    def applied(self, sequence: int, seconds: float, size: int) -> None:
        if sequence > self._saved:
            self._unsaved.append(_Step(sequence, self._runtime.now(), self._seconds, self._bytes))
        self._seconds += seconds
        self._bytes += size

    def saved(self, sequence: int) -> None:
        """Note the store's current checkpoint, whichever server made it."""
        self._saved = sequence
        while self._unsaved and self._unsaved[0].sequence <= sequence:
            self._unsaved.popleft()

    async def begin(self, fold: Fold) -> None:
        """Capture the fold, which must be left alone until this returns."""
        began = self._runtime.now()
        image = await self._runtime.apply(lambda: checkpoints.capture(fold))
        self._capture_seconds = self._runtime.now() - began
        self._saving = self._runtime.spawn(self._save(image))

    async def _save(self, image: checkpoints.Image) -> None:
        runtime = self._runtime
        # A refusal may mean that a part to be reused is gone, so the next try sends them all.
        reuse = self._refused_at is None
        try:
            taken = await checkpoints.save(runtime, self._name, image, reuse)
        except HedgerowError as error:
            taken = False
            runtime.report(Count.CHECKPOINT_FAILURES, self._name, f"no checkpoint saved: {error}")
        self._refused_at = None if taken else runtime.now()
        if taken:
            runtime.counts[Count.CHECKPOINTS] += 1
            self.saved(image.published.revision.sequence)
