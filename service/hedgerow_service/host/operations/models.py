"""Creating, listing, exporting, importing and deleting models."""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping

from hedgerow.model import Model
from hedgerow.reports import Moment
from hedgerow.settings import Settings
from hedgerow_service import limits
from hedgerow_service.errors import (
    AlreadyExistsError,
    BusyError,
    DamagedError,
    HedgerowError,
    LimitError,
    NotFoundError,
    UnavailableError,
    VersionError,
    not_found,
)
from hedgerow_service.host.log import checkpoints, entries
from hedgerow_service.host.log.entries import Kind
from hedgerow_service.host.log.fold import Fold, Published
from hedgerow_service.host.log.forgotten import Forgotten
from hedgerow_service.host.log.versions import Versions
from hedgerow_service.host.operations.steering import Steering
from hedgerow_service.host.reads import Reads
from hedgerow_service.host.replica import memory
from hedgerow_service.host.replica.registry import Registry
from hedgerow_service.host.replica.writes import Conditions
from hedgerow_service.host.results import (
    Current,
    Exported,
)
from hedgerow_service.host.runtime import Runtime
from hedgerow_service.revision import Revision

_FILE = "a file"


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
        """Make a model from an exported file. A damaged one raises `SnapshotError`.

        A model that it replaces is saved first, and keeps its versions and pending objects. The
        rows that it has forgotten are left out.
        """
        limits.check_model_name(name)
        limits.check("import_bytes_max", len(data), "bytes")
        fold = await self._first_fold(lambda: Model.from_bytes(data), small=False)
        memory.check(self._runtime, name, fold.model.nbytes)
        try:
            present = await self._registry.get(name).sync() if replace else None
        except NotFoundError:
            present = None
        except (DamagedError, VersionError) as error:  # A stuck one may be sound, so it stays.
            return await self._replace_unloadable(name, fold, by, error)
        if present is None:
            fold.record(Moment(0, self._runtime.unix_ms()), "import", by, f"from {_FILE}")
            return await self._install(name, fold, replace=False)
        try:
            saved_as = await Versions(self._runtime, name).save_before("import", present, by)
            source = _FILE
        except LimitError as error:
            saved_as, source = "", _unsaved(error)
        if len(data) > limits.VERSION_BYTES_MAX:
            current = await self._replace_history(name, fold, present, by, source, saved_as)
        else:
            # As an entry it has a place in the log, at which the replaced state is saved.
            restored = Kind.IMPORT, by, source, data, 0, saved_as, "", self._runtime.unix_ms()
            entry = await self._runtime.compute(lambda: entries.restore(*restored))
            written = await self._registry.submit(
                name, entry, Conditions(known="", erases=True)
            ).reply()
            current = await self._registry.peek(name, written.revision)
        await self._steering.tidy_versions(name)
        return current

    async def export_model(
        self, name: str, min_revision: str = "", *, allow_stale: bool = False
    ) -> Exported:
        """The model as a file that `import_model` and the in-process classifier read.

        It has every acknowledged write, since an older state may hold forgotten rows. With
        `allow_stale` it may come from memory, which rescues a model whose store is gone.
        """
        read = self._registry.read if allow_stale else self._registry.confirm
        view, revision, *_ = await read(name, min_revision)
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

    async def _replace_unloadable(
        self, name: str, fold: Fold, by: str, error: HedgerowError
    ) -> Current:
        with contextlib.suppress(VersionError):
            # The ids that it forgot are lost with it, but its versions still count from them.
            abouts = (await Versions(self._runtime, name).abouts()).values()
            fold.forgotten = Forgotten(max((about.forgotten for about in abouts), default=0))
        fold.record(Moment(0, self._runtime.unix_ms()), "import", by, f"from {_unsaved(error)}")
        return await self._install(name, fold, replace=True)

    async def _replace_history(
        self, name: str, fold: Fold, present: Published, by: str, source: str, saved_as: str
    ) -> Current:
        """Import a file that is too large for the log, unless a write has come since `present`."""
        now = Moment(0, self._runtime.unix_ms())
        fold.forgotten = present.forgotten
        fold.actions = tuple(
            dataclasses.replace(action, at=Moment(0, action.at.unix_ms))
            for action in present.actions
        )
        without = await self._runtime.apply(lambda: fold.forget_again(0, None, now))
        fold.record(now, "import", by, f"from {source}{without}", saved_as)
        try:
            return await self._install(name, fold, replace=present.revision)
        except AlreadyExistsError:
            await self._steering.tidy_versions(name, unused=saved_as)
            raise BusyError(
                f"model {name!r} was written to during the import, which would lose those rows; a"
                " file past version_bytes_max can replace a model only while its writers pause"
            ) from None

    async def _install(self, name: str, fold: Fold, replace: bool | Revision) -> Current:
        if not await checkpoints.begin_history(self._runtime, name, fold, replace):
            raise AlreadyExistsError(f"a model named {name!r} exists already")
        with contextlib.suppress(UnavailableError):
            await self._registry.losses.found(name, fold.revision.incarnation)
        await self._registry.refresh(name)
        return Current(fold.model.view(), str(fold.revision), False, fold.actions)


def _unsaved(cause: HedgerowError) -> str:
    return f"{_FILE}; the state before it could not be saved: {cause}"
