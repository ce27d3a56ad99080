"""Creating, listing, exporting, importing and deleting models."""

import contextlib
from collections.abc import Callable, Mapping

from hedgerow.model import Model
from hedgerow.reports import Moment
from hedgerow.settings import Settings
from hedgerow_service import limits
from hedgerow_service.errors import (
    AlreadyExistsError,
    UnavailableError,
    not_found,
)
from hedgerow_service.host.log import checkpoints
from hedgerow_service.host.log.fold import Fold
from hedgerow_service.host.operations.steering import Steering
from hedgerow_service.host.reads import Reads
from hedgerow_service.host.replica import memory
from hedgerow_service.host.replica.registry import Registry
from hedgerow_service.host.results import (
    Current,
    Exported,
)
from hedgerow_service.host.runtime import Runtime


class Models:
    def __init__(
        self, runtime: Runtime, registry: Registry, reads: Reads, steering: Steering
    ) -> None:
        self._runtime, self._registry, self._reads = runtime, registry, reads
        self._steering = steering

    async def create(
        self, name: str, settings: Settings | None = None, declared: Mapping[str, str] | None = None
    ) -> Current:
        """Make an empty model, or raise `AlreadyExistsError`."""
        limits.check_model_name(name)
        fold = await self._first_fold(lambda: Model(settings, declared), small=True)
        return await self._install(name, fold, replace=False)

    async def import_model(
        self, name: str, data: bytes, *, replace: bool = False, by: str = ""
    ) -> Current:
        """Start a new history from an exported file. A damaged one raises `SnapshotError`.

        A model that it replaces is saved first, and hands on its versions and pending objects.
        """
        limits.check_model_name(name)
        limits.check("import_bytes_max", len(data), "bytes")
        fold = await self._first_fold(lambda: Model.from_bytes(data), small=False)
        memory.check(self._runtime, name, fold.model.nbytes)
        text = await self._steering.save_before_import(name, fold, by) if replace else ""
        fold.record(Moment(0, self._runtime.unix_ms()), "import", by, f"from a file{text}")
        return await self._install(name, fold, replace)

    async def export_model(self, name: str, min_revision: str = "") -> Exported:
        """The model as a file that `import_model` and the in-process classifier read."""
        view, revision, *_ = await self._registry.read(name, min_revision)
        data = await self._reads.run(name, ("export", revision), lambda _: view.to_bytes())
        return Exported(data, revision)

    async def delete(self, name: str) -> None:
        limits.check_model_name(name)
        deleted = await self._runtime.store.delete(name)
        await self._registry.refresh(name)
        self._registry.losses.dismiss(name)
        if not deleted:
            raise not_found(name)

    async def names(self, after: str = "", limit: int = limits.PAGE_SIZE_MAX) -> list[str]:
        """Models in order of name, past `after`. Fewer than `limit` are the last."""
        limits.check_page_size(limit)
        store = self._runtime.store
        found: list[str] = []
        while len(found) < limit and (page := await store.names(after, limit - len(found))):
            heads = await store.heads(page)
            found += [name for name in page if heads.get(name, True)]
            after = page[-1]
        return found

    async def _first_fold(self, make: Callable[[], Model], small: bool) -> Fold:
        runtime = self._runtime
        return await runtime.apply(lambda: checkpoints.first_fold(runtime, make()), small=small)

    async def _install(self, name: str, fold: Fold, replace: bool) -> Current:
        if not await checkpoints.begin_history(self._runtime, name, fold, replace):
            raise AlreadyExistsError(f"a model named {name!r} exists already")
        with contextlib.suppress(UnavailableError):
            await self._registry.losses.found(name, fold.revision.incarnation)
        await self._registry.refresh(name)
        return Current(fold.model.view(), str(fold.revision), False, fold.actions)
