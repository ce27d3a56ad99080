"""Saved versions: exported states that the store keeps by name, beside a model's history."""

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
    InputError,
    LimitError,
    NotFoundError,
    SnapshotError,
    UnavailableError,
    not_found,
)
from hedgerow_service.host.log import entries
from hedgerow_service.host.runtime import Runtime, log
from hedgerow_service.revision import Revision

_AUTOMATIC = re.compile(r"before-(?:rollback|import)-([0-9]+)")


class About(NamedTuple):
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

    async def about(self, version: str) -> About:
        limits.check_version_name(version)
        if about := (await self._abouts()).get(version):
            return about
        raise self._no_such(version)

    async def load(self, version: str) -> tuple[About, bytes, Model]:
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

    async def _abouts(self) -> dict[str, About]:
        found = await self._runtime.store.versions(self._name)
        if found is None:
            raise not_found(self._name)
        return {version: _read_about(about) for version, about in found.items()}

    async def _export(
        self, view: View, revision: Revision, by: str, request_id: str
    ) -> tuple[About, bytes]:
        data = await self._runtime.read(view.to_bytes)
        limits.check("version_bytes_max", len(data), "bytes in a saved version")
        checksum = await self._runtime.read(lambda: hashlib.sha256(data).digest())
        now = self._runtime.unix_ms()
        return About(str(revision), now, view.learned, by, request_id, checksum), data

    async def _put(
        self, version: str, about: About, data: bytes, most: int = 1 << 30, replace: bool = False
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


def _read_about(data: bytes) -> About:
    """A damaged record matches no state, but its version can still be listed and deleted."""
    try:
        return About(*entries.unseal(data))
    except SnapshotError:
        return About("", 0, 0, "", "", b"")


def _open(about: About, data: bytes) -> Model:
    if hashlib.sha256(data).digest() != about.checksum:
        raise SnapshotError("a saved version fails its checksum")
    return Model.from_bytes(data)


def _automatic(abouts: dict[str, About]) -> dict[str, int]:
    return {name: int(found[1]) for name in abouts if (found := _AUTOMATIC.fullmatch(name))}


def _version(name: str, about: About) -> Version:
    return Version(name, about.revision, about.unix_ms, about.learned, about.by)
