"""Results that the host returns and the client passes on unchanged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hedgerow.reports import Action, Event


@dataclass(frozen=True)
class Pending:
    """An object that was classified with an id and has no label yet."""

    id: str
    features: Mapping[str, object]
    classes: tuple[str, ...]  # This set was served.
    best: str | None
    doubt: float  # Higher is less sure.
    classified_unix_ms: int
    score: float | None = None  # In a queue that is ranked by a class, this is its present score.


@dataclass(frozen=True)
class Changes:
    """Every event up to `revision` that the watcher has not had yet."""

    events: Sequence[Event]
    revision: str
    missed: int  # At most this many earlier events left the model's bounded history unseen.
    actions: Sequence[Action] = ()


@dataclass(frozen=True)
class LogEntry:
    sequence: int
    kind: str  # It is "unreadable" if the server cannot decode the entry.
    unix_ms: int
    bytes: int
    request_id: str
    quarantined: bool


@dataclass(frozen=True)
class Inspection:
    """What the store holds of a model, and whether the answering server can load it."""

    revision: str
    checkpoints: tuple[int, ...]  # These are their sequences, newest first.
    pending: int
    quarantined: int
    loaded: bool
    memory_bytes: int
    trouble: str  # This is why the server cannot load the model, if that is known.
    stuck_at: int  # This is the sequence of the entry that it cannot apply, or 0.
    entries: tuple[LogEntry, ...]  # They begin at that entry, or else at the newest checkpoint.
