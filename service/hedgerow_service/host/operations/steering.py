"""What people do to a live model: update it, try an update, save it and roll it back."""

import dataclasses
import functools

from hedgerow.reports import Action, Moment, Update, Version
from hedgerow.trial import trial
from hedgerow_service.errors import (
    DamagedError,
    HedgerowError,
    InputError,
    LimitError,
    NotFoundError,
    VersionError,
)
from hedgerow_service.host.log import entries
from hedgerow_service.host.log.fold import Fold
from hedgerow_service.host.log.versions import Versions
from hedgerow_service.host.reads import Reads
from hedgerow_service.host.replica import memory
from hedgerow_service.host.replica.failures import StuckError
from hedgerow_service.host.replica.registry import Registry
from hedgerow_service.host.replica.writes import Terms
from hedgerow_service.host.results import Tried, Written
from hedgerow_service.host.runtime import Runtime, log

_TRIALS = "a trial"  # one lane for all models, since each trial holds two more in memory


class Steering:
    def __init__(self, runtime: Runtime, registry: Registry, reads: Reads) -> None:
        self._runtime, self._registry, self._reads = runtime, registry, reads

    async def update(
        self, name: str, update: Update, by: str, request_id: str = ""
    ) -> Written[Action]:
        """Change a live model, whole or not at all. A refusal is an `InputError`."""
        if update == Update():
            raise InputError("the update changes nothing: give a setting, a class or a feature")
        entry = entries.update(update, by, request_id, self._runtime.unix_ms())
        published = await self._registry.get(name).sync()
        terms = Terms(request_id)
        if not published.ledger.knows(request_id):  # a retry no longer suits the changed model
            settings = await self._runtime.compute(lambda: published.view.check(update))
            terms = Terms(request_id, settings=settings)
        return await self._registry.submit(name, entry, terms).reply()

    async def trial(self, name: str, update: Update, min_revision: str = "") -> Tried:
        """Backtest an update on the model's own window. It changes nothing."""
        published, stale = await self._registry.readable(name).reach(min_revision, latest=True)
        view, revision = published.view, str(published.revision)
        settings = await self._runtime.compute(lambda: view.check(update))
        memory.Check(self._runtime, name, published, ())(Terms(settings=settings))
        key = (name, revision, entries.update(update, "", "", 0))
        result = await self._reads.run(_TRIALS, key, functools.partial(trial, view, update))
        return Tried(result, revision, stale)

    async def save(self, name: str, version: str, by: str, request_id: str = "") -> Version:
        """Keep the present state under a name, or raise `AlreadyExistsError`."""
        versions = Versions(self._runtime, name)
        entry = entries.action("save", by, version, request_id, self._runtime.unix_ms())
        view, revision, ledger, *_ = await self._registry.get(name).sync()
        if ledger.knows(request_id):  # so that a reused id is refused before anything is saved
            await self._registry.submit(name, entry, Terms(request_id)).reply()
            return await versions.save(version, view, revision, by, request_id)
        saved = await versions.save(version, view, revision, by, request_id)
        await self._registry.submit(name, entry, Terms(request_id)).reply()
        return saved

    async def versions(self, name: str) -> list[Version]:
        """Oldest first."""
        return await Versions(self._runtime, name).all()

    async def delete_version(self, name: str, version: str, by: str) -> None:
        await Versions(self._runtime, name).delete(version)
        self._registry.unpin(name)
        await self.record(name, "delete version", by, version)

    async def rollback(
        self, name: str, version: str, by: str, request_id: str = ""
    ) -> Written[str]:
        """Go back to a version. The result is the name under which the present state is saved.

        It is one more entry of the same history, so revisions, retries and pending objects hold.
        """
        runtime, versions = self._runtime, Versions(self._runtime, name)
        entries.check_request_id(request_id)
        _, data, model = await versions.load(version)
        memory.check(runtime, name, model.nbytes)
        del model
        view, revision, *_ = await self._registry.get(name).sync()
        saved_as = await versions.save_before("rollback", view, revision, by, request_id)
        now = runtime.unix_ms()
        entry = await self._runtime.compute(
            lambda: entries.rollback(version, data, saved_as, by, request_id, now)
        )
        write = self._registry.submit(name, entry, Terms(request_id))
        written: Written[str] = await write.reply()
        try:
            if write.replaced:  # it may have rows that came after the state was saved
                await versions.amend(saved_as, *write.replaced)
                self._registry.unpin(name)
            await versions.prune(spared=version)
        except HedgerowError as error:
            log.warning("model %s: %s may lack the latest rows: %s", name, saved_as, error)
        return written

    async def save_before_import(self, name: str, fold: Fold, by: str) -> str:
        """Give the fold the present model's actions, and say what became of its state."""
        versions = Versions(self._runtime, name)
        try:
            present = await self._registry.get(name).sync()
            fold.actions = tuple(
                dataclasses.replace(action, at=Moment(0, action.at.unix_ms))
                for action in present.actions
            )
            saved_as = await versions.save_before("import", present.view, present.revision, by)
            await versions.prune()
        except NotFoundError:
            return ""
        except (StuckError, DamagedError, VersionError, LimitError) as error:
            return f"; the state before it could not be saved: {error}"  # importing is the remedy
        return f"; the state before it is saved as {saved_as}"

    async def record(self, name: str, kind: str, by: str, text: str) -> None:
        """Put among the actions something that is done, and stays done if this fails."""
        entry = entries.action(kind, by, text, "", self._runtime.unix_ms())
        try:
            await self._registry.submit(name, entry, Terms(known="")).reply()
        except HedgerowError as error:
            log.warning("model %s: no record of %s (%s) by %s: %s", name, kind, text, by, error)
