"""A saved version, MODEL@VERSION, loaded for reading."""

import asyncio
from collections.abc import Awaitable, Callable

from hedgerow_service import limits
from hedgerow_service.errors import (
    HedgerowError,
    UnavailableError,
    copy_of,
)
from hedgerow_service.host.log.fold import Fold, Published
from hedgerow_service.host.log.versions import About, Versions, is_automatic
from hedgerow_service.host.runtime import Runtime
from hedgerow_service.revision import Revision


class Pinned:
    """MODEL@VERSION in this server's memory."""

    def __init__(
        self, runtime: Runtime, model: str, version: str, amend: Callable[[], Awaitable[None]]
    ) -> None:
        """`amend` applies the model's log, which may hold the last rows of an automatic version."""
        limits.check_version_name(version)
        self.model = model
        self.used_at = runtime.now()
        self._runtime = runtime
        self._versions = Versions(runtime, model)
        self._version, self._amend = version, amend
        self._about: About | None = None
        self._published: Published | None = None
        self._checked_at: float | None = None
        self._checking: asyncio.Task[None] | None = None
        self._failure: HedgerowError | None = None

    @property
    def nbytes(self) -> int:
        return self._published.nbytes if self._published else 0

    @property
    def needed(self) -> bool:
        return self._checking is not None and not self._checking.done()

    def release(self) -> None:
        """Nothing to do: this object is in no cycle, and a caller may still be about to read it."""

    def mark_unchecked(self) -> None:
        self._checked_at = None

    async def reach(self, min_revision: str, latest: bool) -> tuple[Published, bool]:
        """As `Replica.reach`, but a version has one revision, so none is waited for."""
        runtime, checked_at = self._runtime, self._checked_at
        due = checked_at is None or runtime.now() - checked_at > runtime.pace.idle_seconds
        if latest or due or not self._published:
            pace = runtime.pace
            timeout = pace.store_timeout_seconds if latest else pace.peek_timeout_seconds
            await asyncio.wait([self._shared_check()], timeout=timeout if self._published else None)
        if not self._published and self._checking:
            await asyncio.wait([self._checking])
        if not self._published:
            raise copy_of(self._failure or UnavailableError("this server failed or stopped"))
        return self._published, self._failure is not None or (self.needed and (latest or due))

    async def confirm(self, min_revision: str) -> Published:
        """As `Replica.confirm`. The version may have been deleted, amended or saved anew."""
        if self._checking:  # One under way may have asked the store before this call.
            await asyncio.wait([self._checking])
        await asyncio.wait([check := self._shared_check()])
        if check.cancelled() or check.exception() or self._failure or not self._published:
            raise copy_of(self._failure or UnavailableError("this server failed or stopped"))
        return self._published

    def _shared_check(self) -> asyncio.Task[None]:
        if self._checking is None or self._checking.done():
            self._checking = self._runtime.spawn(self._check())
        return self._checking

    async def _check(self) -> None:
        """Load the version, unless it is still the one in memory. Its name may have been reused."""
        self._checked_at = self._runtime.now()
        try:
            if is_automatic(self._version):
                await self._amend()
            if await self._versions.about(self._version) != self._about:
                self._about = self._published = None
                about, _, model = await self._versions.load(self._version)
                fold = Fold(model, Revision.parse(about.revision), 0)
                self._published = await self._runtime.apply(fold.publish, small=True)
                self._about = about
            self._failure = None
        except UnavailableError as error:
            self._failure = error
        except HedgerowError as error:
            self._about, self._published, self._failure = None, None, error
