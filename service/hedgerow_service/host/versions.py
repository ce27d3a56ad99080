"""Saved versions: exported states that the store keeps by name, beside a model's history."""

import asyncio
import hashlib
import re
from functools import partial
from typing import NamedTuple

from hedgerow.model import Model
from hedgerow.reports import Version
from hedgerow.view import View
from hedgerow_service import limits
from hedgerow_service.errors import (
    AlreadyExistsError,
    DamagedError,
    HedgerowError,
    InputError,
    LimitError,
    NotFoundError,
    SnapshotError,
    UnavailableError,
    not_found,
)
from hedgerow_service.host import entries
from hedgerow_service.host.fold import Fold, Published
from hedgerow_service.host.runtime import Runtime, log
from hedgerow_service.host.writes import anew
from hedgerow_service.revision import Revision

_AUTOMATIC = re.compile(r"before-(?:rollback|import)-([0-9]+)")


class _About(NamedTuple):
    revision: str
    unix_ms: int
    learned: int
    by: str
    request_id: str
    checksum: bytes  # SHA-256 of the state


class Versions:
    """One model's, in the store."""

    def __init__(self, runtime: Runtime, name: str) -> None:
        limits.check_model_name(name)
        self._runtime = runtime
        self._name = name

    async def all(self) -> list[Version]:
        found = [_version(*each) for each in (await self._abouts()).items()]
        return sorted(found, key=lambda version: (version.unix_ms, version.name))

    async def save(
        self, version: str, view: View, revision: Revision, by: str, request_id: str
    ) -> Version:
        limits.check_version_name(version)
        if _AUTOMATIC.fullmatch(version):
            raise InputError(f"names such as {version!r} are kept for rollbacks and imports")
        abouts = await self._abouts()
        if version not in abouts:
            about, data = await self._export(view, revision, by, request_id)
            most = limits.VERSIONS_MAX + len(_automatic(abouts))
            if await self._put(version, about, data, most):
                return _version(version, about)
            abouts = await self._abouts()
        if request_id and version in abouts and abouts[version].request_id == request_id:
            return _version(version, abouts[version])
        raise AlreadyExistsError(f"model {self._name!r} has a version named {version!r} already")

    async def save_before(
        self, what: str, view: View, revision: Revision, by: str, request_id: str = ""
    ) -> str:
        """Save the state that a rollback or an import will replace, and return the name given."""
        about, data = await self._export(view, revision, by, request_id)
        while True:
            abouts = await self._abouts()
            numbers = _automatic(abouts)
            # A retry takes the place of its first try, so that it pushes no other version out.
            tried = [
                name for name in numbers if request_id and abouts[name].request_id == request_id
            ]
            if tried:
                return tried[0]
            version = f"before-{what}-{max(numbers.values(), default=0) + 1}"
            if await self._put(version, about, data):
                return version

    async def amend(self, version: str, view: View, revision: Revision) -> None:
        """Give an automatic version another state, if it is still there."""
        was = (await self._abouts()).get(version)
        if was and was.revision != str(revision):
            about, data = await self._export(view, revision, was.by, was.request_id)
            await self._put(version, about, data, replace=True)

    async def prune(self, spared: str = "") -> None:
        """Delete the oldest automatic versions."""
        numbers = _automatic(await self._abouts())
        for version in sorted(numbers, key=numbers.__getitem__)[: -limits.AUTOMATIC_VERSIONS_KEPT]:
            if version != spared:
                await self._runtime.store.delete_version(self._name, version)

    async def delete(self, version: str) -> None:
        await self.about(version)
        if not await self._runtime.store.delete_version(self._name, version):
            raise self._no_such(version)

    async def about(self, version: str) -> _About:
        limits.check_version_name(version)
        if about := (await self._abouts()).get(version):
            return about
        raise self._no_such(version)

    async def load(self, version: str) -> tuple[_About, bytes, Model]:
        about = await self.about(version)
        while True:
            data = await self._runtime.store.version_data(self._name, version) or b""
            try:
                return about, data, await self._runtime.apply(partial(_open, about, data))
            except SnapshotError:
                about, earlier = await self.about(version), about
            except Exception as error:
                log.exception("model %s: version %s cannot be loaded", self._name, version)
                raise UnavailableError(f"this server failed: {type(error).__name__}") from None
            if about == earlier:  # or else it was replaced while it was being read
                raise DamagedError(f"version {version!r} of model {self._name!r} is damaged")

    async def _abouts(self) -> dict[str, _About]:
        found = await self._runtime.store.versions(self._name)
        if found is None:
            raise not_found(self._name)
        return {version: _read_about(about) for version, about in found.items()}

    async def _export(
        self, view: View, revision: Revision, by: str, request_id: str
    ) -> tuple[_About, bytes]:
        data = await self._runtime.read(view.to_bytes)
        limits.check("version_bytes_max", len(data), "bytes in a saved version")
        checksum = await self._runtime.read(lambda: hashlib.sha256(data).digest())
        now = self._runtime.unix_ms()
        return _About(str(revision), now, view.learned, by, request_id, checksum), data

    async def _put(
        self, version: str, about: _About, data: bytes, most: int = 1 << 30, replace: bool = False
    ) -> bool:
        """False if the name is taken."""
        store, sealed = self._runtime.store, entries.seal(*about)
        with self._runtime.taking_room(self._name):
            outcome = await store.save_version(self._name, version, sealed, data, most, replace)
        if outcome == "no model":
            raise not_found(self._name)
        if outcome == "full":
            raise LimitError(
                f"a model keeps at most {limits.VERSIONS_MAX} saved versions (versions_max);"
                " delete one first"
            )
        return outcome == "saved"

    def _no_such(self, version: str) -> NotFoundError:
        return NotFoundError(f"model {self._name!r} has no version named {version!r}")


class Pinned:
    """MODEL@VERSION in this server's memory."""

    def __init__(self, runtime: Runtime, model: str, version: str) -> None:
        limits.check_version_name(version)
        self.model = model
        self.used_at = runtime.now()
        self._runtime = runtime
        self._versions = Versions(runtime, model)
        self._version = version
        self._about: _About | None = None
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

    def doubt(self) -> None:
        self._checked_at = None

    async def reach(self, min_revision: str, latest: bool) -> tuple[Published, bool]:
        """As `Replica.reach`, but a version has one revision, so none is waited for."""
        runtime, checked_at = self._runtime, self._checked_at
        due = checked_at is None or runtime.now() - checked_at > runtime.pace.idle_seconds
        if latest or due or not self._published:
            if self._checking is None or self._checking.done():
                self._checking = runtime.spawn(self._check())
            pace = runtime.pace
            patience = pace.patience_seconds if latest else pace.peek_patience_seconds
            await asyncio.wait([self._checking], timeout=patience if self._published else None)
        if not self._published and self._checking:
            await asyncio.wait([self._checking])
        if not self._published:
            raise anew(self._failure or UnavailableError("this server failed or stopped"))
        return self._published, self._failure is not None or (self.needed and (latest or due))

    async def _check(self) -> None:
        """Load the version, unless it is still the one in memory. Its name may have been reused."""
        self._checked_at = self._runtime.now()
        try:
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


def _read_about(data: bytes) -> _About:
    """A damaged record matches no state, but its version can still be listed and deleted."""
    try:
        return _About(*entries.unseal(data))
    except SnapshotError:
        return _About("", 0, 0, "", "", b"")


def _open(about: _About, data: bytes) -> Model:
    if hashlib.sha256(data).digest() != about.checksum:
        raise SnapshotError("a saved version fails its checksum")
    return Model.from_bytes(data)


def _automatic(abouts: dict[str, _About]) -> dict[str, int]:
    return {name: int(found[1]) for name in abouts if (found := _AUTOMATIC.fullmatch(name))}


def _version(name: str, about: _About) -> Version:
    return Version(name, about.revision, about.unix_ms, about.learned, about.by)
