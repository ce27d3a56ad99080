"""Forgetting rows, and finding the saved versions that still hold them."""

import contextlib
import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hedgerow.model import Model
from hedgerow_service import limits
from hedgerow_service.errors import DamagedError, NotFoundError, VersionError
from hedgerow_service.host.log import entries
from hedgerow_service.host.log.forgotten import hashes_of, window_ids
from hedgerow_service.host.log.pending import PendingArea
from hedgerow_service.host.log.versions import About, Versions
from hedgerow_service.host.replica.registry import Registry
from hedgerow_service.host.replica.writes import Conditions
from hedgerow_service.host.results import Erased
from hedgerow_service.host.runtime import Runtime

_CACHED_HASHES = 4 << 20
_CACHED_VERSIONS = 1024


class Forgetting:
    def __init__(self, runtime: Runtime, registry: Registry, area: PendingArea) -> None:
        self._runtime, self._registry, self._pending = runtime, registry, area
        # The hashed ids of each version, by its checksum, so that it is loaded only once.
        self._version_ids: dict[bytes, NDArray[np.uint64]] = {}

    async def forget(
        self, name: str, ids: Sequence[str], request_id: str = "", known: str | None = None
    ) -> Erased:
        """Remove objects from the window and the pending area."""
        limits.check("batch_rows_max", len(ids), "ids")
        entry = entries.forget(ids, request_id, self._runtime.unix_ms())
        conditions = Conditions.of(request_id, known)._replace(erases=True)
        with contextlib.suppress(NotFoundError):  # The write reports it, and says if it was lost.
            # The release comes first. So a label that still found the object began before this
            # entry, and the fold rejects it.
            if not (await self._registry.get(name).sync()).ledger.knows(request_id):
                await self._pending.release(name, ids)
        written = await self._registry.submit(name, entry, conditions).reply()
        return Erased(written.result, written.revision, await self._versions_holding(name, ids))

    async def _versions_holding(self, name: str, ids: Sequence[str]) -> list[str]:
        versions, holding = Versions(self._runtime, name), []
        abouts = await versions.abouts()
        wanted = await self._runtime.run(functools.partial(hashes_of, ids), len(ids))
        for version, about in abouts.items():
            try:
                held = await self._ids_in(versions, version, about)
            except NotFoundError:
                continue
            except (DamagedError, VersionError):
                held = wanted  # It cannot be read here, so it may hold any of them.
            if (await self._runtime.compute(functools.partial(np.isin, held, wanted))).any():
                holding.append(version)
        return holding

    async def _ids_in(self, versions: Versions, version: str, about: About) -> NDArray[np.uint64]:
        cache = self._version_ids
        held = cache.pop(about.checksum, None)
        if held is None:
            about, _, model = await versions.load(version)
            held = await self._runtime.read(functools.partial(_hashed_ids, model))
            while len(cache) >= _CACHED_VERSIONS or sum(map(len, cache.values())) > _CACHED_HASHES:
                del cache[next(iter(cache))]
        cache[about.checksum] = held
        return held


def _hashed_ids(model: Model) -> NDArray[np.uint64]:
    return hashes_of(filter(None, window_ids(model.view())))
