"""Saved versions: exported states that the store keeps by name, beside a model's history."""

import hashlib
import re
from functools import partial
from typing import NamedTuple

from hedgerow.model import Model
from hedgerow.reports import Version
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
from hedgerow_service.host.log import migrate, records
from hedgerow_service.host.log.fold import Published
from hedgerow_service.host.runtime import Runtime, log
from hedgerow_service.revision import Revision

_AUTOMATIC = re.compile(r"before-(?:rollback|import|update)-([0-9]+)")


class About(NamedTuple):
    revision: str
    unix_ms: int
    learned: int
    by: str
    request_id: str
    checksum: bytes  # SHA-256 of the state
    forgotten: int  # the model's total of forgotten ids then


class Versions:
    """One model's saved versions, as the store holds them."""

    def __init__(self, runtime: Runtime, name: str) -> None:
        limits.check_model_name(name)
        self._runtime = runtime
        self._name = name

    async def all(self) -> list[Version]:
        return [_version(*each) for each in (await self.abouts()).items()]

    async def save(self, version: str, state: Published, by: str, request_id: str) -> Version:
        limits.check_version_name(version)
        if is_automatic(version):
            raise InputError(f"names such as {version!r} are kept for automatic versions")
        abouts = await self.abouts()
        if version not in abouts:
            about, data = await self._export(state, by, request_id)
            _check_size(data)
            most = limits.VERSIONS_MAX + len(_automatic(abouts))
            if await self._put(version, about, data, most):
                return _version(version, about)
            abouts = await self.abouts()
        if request_id and version in abouts and abouts[version].request_id == request_id:
            return _version(version, abouts[version])
        raise AlreadyExistsError(f"model {self._name!r} has a version named {version!r} already")

    async def save_before(self, what: str, state: Published, by: str, request_id: str = "") -> str:
        """Save the state that a write will replace, and return the name given.

        Rows may arrive before that write's entry, so whoever applies the entry calls `amend`.
        """
        about, data = await self._export(state, by, request_id)
        _check_size(data)
        retry = state.ledger.knows(request_id)
        while True:
            abouts = await self.abouts()
            numbers = _automatic(abouts)
            # A retry shares its first try's version, so that it pushes no other version out.
            for name in numbers:
                in_use = any(action.text.endswith(name) for action in state.actions)
                if request_id and abouts[name].request_id == request_id and (retry or not in_use):
                    return name
            version = f"before-{what}-{max(numbers.values(), default=0) + 1}"
            if await self._put(version, about, data):
                return version

    async def amend(self, version: str, state: Published) -> None:
        """Bring an automatic version up to a later state of the same history.

        Any server may repeat this: a version that was deleted, or saved later, is left alone.
        """
        while stored := (await self._records()).get(version):
            was = _read_about(stored)
            if not (was.revision and Revision.parse(was.revision).precedes(state.revision)):
                return
            about, data = await self._export(state, was.by, was.request_id)
            if await self._put(version, about._replace(unix_ms=was.unix_ms), data, replaces=stored):
                return

    async def prune(self, spared: str = "") -> None:
        """Delete the oldest automatic versions."""
        numbers = _automatic(await self.abouts())
        for version in sorted(numbers, key=numbers.__getitem__)[: -limits.AUTOMATIC_VERSIONS_KEPT]:
            if version != spared:
                await self._runtime.store.delete_version(self._name, version)

    async def delete(self, version: str) -> None:
        await self.about(version)
        if not await self._runtime.store.delete_version(self._name, version):
            raise self._no_such(version)

    async def about(self, version: str) -> About:
        limits.check_version_name(version)
        if about := (await self.abouts()).get(version):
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

    async def abouts(self) -> dict[str, About]:
        """Oldest first."""
        found = [(version, _read_about(data)) for version, data in (await self._records()).items()]
        return dict(sorted(found, key=lambda pair: (pair[1].unix_ms, pair[0])))

    async def _records(self) -> dict[str, bytes]:
        found = await self._runtime.store.versions(self._name)
        if found is None:
            raise not_found(self._name)
        return found

    async def _export(self, state: Published, by: str, request_id: str) -> tuple[About, bytes]:
        data = await self._runtime.read(state.view.to_bytes)
        checksum = await self._runtime.read(lambda: hashlib.sha256(data).digest())
        saved = str(state.revision), self._runtime.unix_ms(), state.view.learned, by, request_id
        return About(*saved, checksum, state.forgotten.total), data

    async def _put(
        self, version: str, about: About, data: bytes, most: int = 1 << 30, replaces: bytes = b""
    ) -> bool:
        """False if the name is taken by another version than `replaces`."""
        store, sealed = self._runtime.store, records.seal(*about)
        with self._runtime.noting_full_store(self._name):
            outcome = await store.save_version(self._name, version, sealed, data, most, replaces)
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


def is_automatic(version: str) -> bool:
    return _AUTOMATIC.fullmatch(version) is not None


def _check_size(data: bytes) -> None:
    limits.check("version_bytes_max", len(data), "bytes in a saved version")


def _read_about(data: bytes) -> About:
    """A damaged record matches no state, but its version can still be listed and deleted."""
    try:
        return About(*migrate.version(data))
    except SnapshotError:
        return About("", 0, 0, "", "", b"", 0)


def _open(about: About, data: bytes) -> Model:
    if hashlib.sha256(data).digest() != about.checksum:
        raise SnapshotError("a saved version fails its checksum")
    return Model.from_bytes(data)


def _automatic(abouts: dict[str, About]) -> dict[str, int]:
    return {name: int(found[1]) for name in abouts if (found := _AUTOMATIC.fullmatch(name))}


def _version(name: str, about: About) -> Version:
    return Version(name, about.revision, about.unix_ms, about.learned, about.by)
