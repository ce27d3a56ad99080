"""A model that this server cannot load: why, and when another try is worth its cost."""

from collections.abc import Mapping
from typing import Literal

from hedgerow_service.errors import (
    DamagedError,
    HedgerowError,
    UnavailableError,
    VersionError,
    copy_of,
)
from hedgerow_service.host.results import Trouble
from hedgerow_service.host.runtime import Count, Runtime, log
from hedgerow_service.store.base import Head

_DOUBLINGS = 5


class StuckError(UnavailableError):
    """This server cannot load a model, or apply its log. Another server may."""


_KINDS: Mapping[type, Literal["stuck", "damaged", "version"]] = {
    StuckError: "stuck",
    DamagedError: "damaged",
    VersionError: "version",
}


def stuck(name: str, step: str, cause: BaseException | None) -> StuckError:
    error = StuckError(
        f"model {name!r} is stuck on this server, which cannot {step} ({type(cause).__name__})"
        f" and will try again; see `hedgerow inspect {name}`"
    )
    error.__cause__ = cause
    return error


class LoadFailure:
    """A model's load failure, if it has one, and when to retry."""

    def __init__(self, runtime: Runtime, name: str) -> None:
        self.error: HedgerowError | None = None
        self.entry = 0  # the one that cannot be applied, if that is the cause
        self.retry_at = 0.0
        self._runtime = runtime
        self._name = name
        self._tries = 0
        self._head: Head | None = None

    @property
    def due(self) -> bool:
        return self.error is not None and self._runtime.now() >= self.retry_at

    def applies_at(self, head: Head | None) -> bool:
        """False once time has passed, or the store has something new to load from."""
        return not self.due and _load_conditions(head) == _load_conditions(self._head)

    def begin(self, error: HedgerowError, head: Head | None) -> HedgerowError:
        """Report a failure, and return the error for the model's callers."""
        runtime = self._runtime
        runtime.counts[Count.APPLY_FAILURES] += 1
        if not self.error or self.error.args != error.args:
            log.error("%s", error, exc_info=error.__cause__, extra={"model": self._name})
        runtime.troubles[self._name] = Trouble(_KINDS[type(error)], str(error))
        self.error = copy_of(error)  # the traceback would keep the failed model in memory
        self.retry_at = runtime.now() + runtime.pace.retry_seconds * 2**self._tries
        self._tries, self._head = min(self._tries + 1, _DOUBLINGS), head
        return self.error

    def end(self) -> None:
        if self.error:
            self.error, self.entry, self._tries = None, 0, 0
            trouble = self._runtime.troubles.get(self._name)
            if trouble and trouble.kind != "lost":
                del self._runtime.troubles[self._name]
                log.warning("model %s: its trouble is over", self._name)


def _load_conditions(head: Head | None) -> object:
    """The parts of a head that decide whether loading can succeed."""
    return head and (head.revision.incarnation, head.checkpoint, head.quarantined)
