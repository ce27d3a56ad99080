"""What people do to a live model: update it, try an update, save it and roll it back."""

import contextlib
import functools

from hedgerow.reports import Action, Update, Version
from hedgerow.settings import Settings
from hedgerow.trial import trial
from hedgerow_service.errors import (
    HedgerowError,
    InputError,
    LimitError,
)
from hedgerow_service.host.log import entries
from hedgerow_service.host.log.entries import Kind
from hedgerow_service.host.log.versions import Versions
from hedgerow_service.host.reads import Reads
from hedgerow_service.host.replica import memory
from hedgerow_service.host.replica.registry import Registry
from hedgerow_service.host.replica.writes import Conditions
from hedgerow_service.host.results import Tried, Written
from hedgerow_service.host.runtime import Runtime, log

_TRIALS = "a trial"  # one queue for all models, since each trial holds two more in memory


class Steering:
    def __init__(self, runtime: Runtime, registry: Registry, reads: Reads) -> None:
        self._runtime, self._registry, self._reads = runtime, registry, reads

    async def update(
        self, name: str, update: Update, by: str, request_id: str = ""
    ) -> Written[Action]:
        """Change a live model, whole or not at all. If that drops rows, save a version first."""
        if update == Update():
            raise InputError("the update changes nothing: give a setting, a class or a feature")
        runtime, versions = self._runtime, Versions(self._runtime, name)
        entries.check_request_id(request_id)
        state = await self._registry.get(name).sync()
        conditions, saved_as = Conditions(request_id), ""
        if not state.ledger.knows(request_id):  # A retry may not be valid for the changed model.
            settings = await runtime.compute(lambda: state.view.check(update))
            conditions = Conditions(request_id, settings=settings)
            if _may_drop_rows(update, state.view.settings, settings):
                # A model that is too large to save must still be able to shrink.
                with contextlib.suppress(LimitError):
                    saved_as = await versions.save_before("update", state, by, request_id)
        entry = entries.update(update, by, saved_as, request_id, runtime.unix_ms())
        try:
            written: Written[Action] = await self._registry.submit(name, entry, conditions).reply()
        except InputError:
            await self.tidy_versions(name, unused=saved_as)
            raise
        if saved_as:
            used = written.result.text.endswith(saved_as)
            await self.tidy_versions(name, unused="" if used else saved_as)
        return written

    async def trial(self, name: str, update: Update, min_revision: str = "") -> Tried:
        """Backtest an update on the model's own window. It changes nothing."""
        published, stale = await self._registry.readable(name).reach(min_revision, latest=True)
        view, revision = published.view, str(published.revision)
        settings = await self._runtime.compute(lambda: view.check(update))
        memory.Check(self._runtime, name, published, ())(Conditions(settings=settings))
        key = (name, revision, entries.update(update, "", "", "", 0))
        result = await self._reads.run(_TRIALS, key, functools.partial(trial, view, update))
        return Tried(result, revision, stale)

    async def save(self, name: str, version: str, by: str, request_id: str = "") -> Version:
        """Keep the present state under a name, or raise `AlreadyExistsError`."""
        versions = Versions(self._runtime, name)
        entry = entries.action("save", by, version, request_id, self._runtime.unix_ms())
        state = await self._registry.get(name).sync()
        if state.ledger.knows(
            request_id
        ):  # so that a reused id is refused before anything is saved
            await self._registry.submit(name, entry, Conditions(request_id)).reply()
            return await versions.save(version, state, by, request_id)
        saved = await versions.save(version, state, by, request_id)
        await self._registry.submit(name, entry, Conditions(request_id)).reply()
        return saved

    async def versions(self, name: str) -> list[Version]:
        """Oldest first."""
        return await Versions(self._runtime, name).all()

    async def delete_version(self, name: str, version: str, by: str) -> None:
        await Versions(self._runtime, name).delete(version)
        self._registry.recheck_versions(name)
        await self.record(name, "delete version", by, version)

    async def rollback(
        self, name: str, version: str, by: str, request_id: str = ""
    ) -> Written[str]:
        """Go back to a version. The result is the name under which the present state is saved.

        It is one more entry of the same history, so revisions, retries and pending objects hold.
        """
        runtime, versions = self._runtime, Versions(self._runtime, name)
        entries.check_request_id(request_id)
        state = await self._registry.get(name).sync_versions()
        about, data, model = await versions.load(version)
        memory.check(runtime, name, model.nbytes)
        del model
        if about.forgotten < state.forgotten.dropped:
            raise LimitError(
                f"model {name!r} no longer knows every id that was forgotten since {version!r} was"
                " saved (forgotten_ids_kept), so a rollback could bring their rows back; to accept"
                " that, export the version and import it"
            )
        saved_as = await versions.save_before("rollback", state, by, request_id)
        restored = Kind.ROLLBACK, by, version, data, about.forgotten, saved_as, request_id
        entry = await runtime.compute(lambda: entries.restore(*restored, runtime.unix_ms()))
        conditions = Conditions(request_id, erases=True)
        written: Written[str] = await self._registry.submit(name, entry, conditions).reply()
        await self.tidy_versions(name, spared=version)
        return written

    async def tidy_versions(self, name: str, spared: str = "", unused: str = "") -> None:
        """After a write that saved an automatic version, delete that if `unused`, or the oldest."""
        self._registry.recheck_versions(name)
        versions = Versions(self._runtime, name)
        try:
            await (versions.delete(unused) if unused else versions.prune(spared))
        except HedgerowError as error:
            log.warning("model %s: a version that is not needed stays: %s", name, error)

    async def record(self, name: str, kind: str, by: str, text: str) -> None:
        """Record an action that has already taken effect. A failure is only logged."""
        entry = entries.action(kind, by, text, "", self._runtime.unix_ms())
        try:
            await self._registry.submit(name, entry, Conditions(known="")).reply()
        except HedgerowError as error:
            log.warning("model %s: no record of %s (%s) by %s: %s", name, kind, text, by, error)


def _may_drop_rows(update: Update, old: Settings, new: Settings) -> bool:
    return update.erases or new.window < old.window or new.window_bytes < old.window_bytes
