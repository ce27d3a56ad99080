"""Tells a model that the store has lost from one that somebody deleted or replaced."""

from hedgerow_service.errors import NotFoundError, RevisionLostError, not_found
from hedgerow_service.host.results import Trouble
from hedgerow_service.host.runtime import Count, Runtime, log

_CAUSE = "the store has lost it, as when Redis restarts empty or an old backup is restored"


class Losses:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._known: dict[str, str] = {}  # each model's incarnation, even once it is unloaded
        self._unreported: set[str] = set()

    async def found(self, name: str, incarnation: str) -> None:
        """Note a history that the store has. Another server may have begun it after a loss."""
        await self._compare(name, incarnation)
        self._known[name] = incarnation
        self.dismiss(name)

    async def missing(self, name: str) -> NotFoundError:
        """Note that the store has no such model, and return the error for its callers."""
        if await self._compare(name, None):
            self._runtime.troubles[name] = Trouble("lost", f"model {name!r} is gone: {_CAUSE}")
            self._unreported.add(name)
        if self._is_lost(name):
            return NotFoundError(f"{not_found(name)}: {_CAUSE}")
        return not_found(name)

    async def refuse_unaware_writer(
        self, name: str, known: str | None, incarnation: str | None
    ) -> None:
        """Refuse a write whose caller does not know yet that the model was lost."""
        if known:
            lost = known != incarnation and not await self._runtime.store.retired(name, known)
        else:
            lost = known is None and name in self._unreported
        if lost:
            self._unreported.discard(name)
            then = "learned by a new model of that name" if incarnation else "given to a new model"
            raise RevisionLostError(
                f"model {name!r} is gone: {_CAUSE}. Nothing was written. Import a backup or create"
                f" the model again; otherwise the next rows are {then}"
            )

    def dismiss(self, name: str) -> None:
        self._unreported.discard(name)
        if self._is_lost(name):
            del self._runtime.troubles[name]

    def _is_lost(self, name: str) -> bool:
        trouble = self._runtime.troubles.get(name)
        return trouble is not None and trouble.kind == "lost"

    async def _compare(self, name: str, incarnation: str | None) -> bool:
        """Whether the history that this server knew has been lost. It is reported once."""
        knew = self._known.get(name)
        if knew is None or knew == incarnation:
            return False
        retired = await self._runtime.store.retired(name, knew)
        if self._known.get(name) != knew:
            return False
        del self._known[name]
        if not retired:
            self._runtime.counts[Count.LOST_MODELS] += 1
            log.error("model %s is gone: %s", name, _CAUSE, extra={"model": name})
        return not retired
