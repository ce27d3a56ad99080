"""What the host hands to its callers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, TypeVar

from hedgerow.data.batch import Batch
from hedgerow.explain.answers import Answers
from hedgerow.reports import Action, Concept, Trial
from hedgerow.view import View
from hedgerow_service.results import Pending

Result = TypeVar("Result")


class Current(NamedTuple):
    """A model as of one revision."""

    view: View
    revision: str
    stale: bool  # the store could not be checked, or the view could not catch up with it in time
    actions: Sequence[Action] = ()  # oldest first


class Classified(NamedTuple):
    answers: Answers
    revision: str
    stale: bool  # as in `Current`; if the store was out of reach, ids were not kept either
    view: View  # that answered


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
    known: str | None = None  # as in `Learning.learn`


class Erased(NamedTuple):
    """The reply to `Forget`."""

    found: Sequence[bool]  # for each id, whether the window held it
    revision: str
    versions: Sequence[str]  # those that still hold a row with one of the ids


class Tried(NamedTuple):
    trial: Trial
    revision: str
    stale: bool


class ConceptsPage(NamedTuple):
    concepts: Sequence[Concept]  # the first and the last may have more complexes on other pages
    next_page_token: str
    revision: str
    stale: bool


class Exported(NamedTuple):
    data: bytes
    revision: str


class Queue(NamedTuple):
    pending: Sequence[Pending]
    next_page_token: str


class Settled(NamedTuple):
    """What labelling by age did."""

    learned: int
    rejected: int  # these still wait
    more: bool  # it stopped for time, so call again
    revision: str


class Trouble(NamedTuple):
    """Why this server cannot serve a model."""

    kind: Literal["stuck", "damaged", "version", "lost"]
    cause: str


class Health(NamedTuple):
    store_up: bool
    store_full: bool
    polling: bool  # the latest round of each background task ended without a fault
    troubles: Mapping[str, Trouble]  # by model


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
    expired: int  # ids whose wait ended without one; the same on every server
    stale: bool


@dataclass(frozen=True)
class Figures:
    """This server's state, for metrics."""

    models: Sequence[ModelFigures]
    memory_bytes: int
    memory_budget: int
    store_up: bool
    counts: Mapping[str, int]  # since the start, for each of `host.runtime.Count` in lower case
    health: Health
