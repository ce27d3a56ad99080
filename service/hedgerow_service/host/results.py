"""What the host hands to its callers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from hedgerow.data.batch import Batch
from hedgerow.explain.answers import Answers
from hedgerow.reports import Event
from hedgerow.view import View

Result = TypeVar("Result")


class Current(NamedTuple):
    """A model as of one revision."""

    view: View
    revision: str
    stale: bool  # the store could not be checked, or the view could not catch up with it in time


class Classified(NamedTuple):
    answers: Answers
    revision: str
    stale: bool  # as in `Current`; if the store was out of reach, ids were not kept either


@dataclass(frozen=True)
class Written(Generic[Result]):
    """The reply to a write that is in the store and applied on this server."""

    result: Result
    revision: str
    replayed: bool  # the request id was known: this is the first reply, and nothing changed


class LearnRequest(NamedTuple):
    """One request of a stream of writes."""

    name: str
    batch: Batch
    request_id: str = ""


class Exported(NamedTuple):
    data: bytes
    revision: str


@dataclass(frozen=True)
class Pending:
    """An object that was classified with an id and has no label yet."""

    id: str
    features: Mapping[str, float | str | bool]
    classes: tuple[str, ...]  # the set that was served
    best: str | None
    doubt: float  # higher is less sure
    classified_unix_ms: int


@dataclass(frozen=True)
class Changes:
    """Every event up to `revision` that the watcher has not had yet."""

    events: Sequence[Event]
    revision: str  # resume from here
    missed: int  # events before these that left the model's bounded history unseen, at most


@dataclass(frozen=True)
class ModelFigures:
    """One loaded model on this server."""

    name: str
    view: View
    sequence: int
    lag: int  # log entries known to be in the store and not applied here
    backlog_bytes: int
    memory_bytes: int
    quarantined: int  # entries, since the model was created; the same on every server
    pending: int  # ids that wait for a label; the same on every server
    stale: bool


@dataclass(frozen=True)
class Figures:
    """This server's state, for metrics."""

    models: Sequence[ModelFigures]
    memory_bytes: int
    memory_budget: int
    store_up: bool
    counts: Mapping[str, int]  # since the start, for each of `host.runtime.Count` in lower case
