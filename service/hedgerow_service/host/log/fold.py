"""A model as the fold of its log. Deterministic: every server gets the same from the same log."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.reports import Action, Moment, Update
from hedgerow.results import Learned, Rejection
from hedgerow.view import View
from hedgerow_service import limits
from hedgerow_service.errors import (
    AlreadyExistsError,
    HedgerowError,
    InputError,
    QuarantinedError,
    RequestReusedError,
    VersionError,
)
from hedgerow_service.host.log import entries, pending
from hedgerow_service.host.log.entries import Entry, Kind
from hedgerow_service.host.log.ledger import (
    Ledger,
    Note,
    Refusal,
    Reply,
    Status,
    pack_reply,
    unpack_reply,
)
from hedgerow_service.host.results import Written
from hedgerow_service.revision import Revision
from hedgerow_service.store.base import Record

_UNKNOWN = (
    "unknown or expired id: no object with it is waiting for a label or is in the window;"
    " classify the object with this id first, or learn it with its features"
)
_NOT_PENDING = "it no longer waits for a label: it was labelled or forgotten, or has expired"
LABELLED = "it has a label already"
_ACTION_TEXT_LENGTH = 1000
_RENUMBERING = ("update", "rollback", "import")  # actions that may give classes other codes


class EntryFailedError(Exception):
    """Applying an entry raised, perhaps halfway, so the fold must not be used again."""

    def __init__(self, revision: Revision) -> None:
        self.revision = revision


class Published(NamedTuple):
    """A fold at one revision, as readers see it while the applier goes on."""

    view: View
    revision: Revision
    ledger: Ledger
    inherited_events: int
    nbytes: int
    actions: tuple[Action, ...] = ()

    def includes(self, revision: Revision) -> bool:
        """Whether this history passed through a revision.

        One older than the ledger is taken on trust: a failover loses only the newest entries.
        """
        ours = self.revision
        if revision == ours:
            return True
        if revision.incarnation != ours.incarnation or revision.sequence >= ours.sequence:
            return False
        note = self.ledger.note(revision.sequence)
        return note is None or note.digest == revision.digest


@dataclass
class Fold:
    """Used by one thread at a time."""

    model: Model
    revision: Revision
    inherited_events: int  # those that the model had when it was imported or rolled back to
    quarantined: int = 0
    ledger: Ledger = field(default_factory=Ledger)
    actions: tuple[Action, ...] = ()
    # By the revision that a rollback made, the state that it replaced. The caller empties it.
    replaced: dict[Revision, tuple[View, Revision]] = field(default_factory=dict)

    def apply(self, group: Sequence[tuple[Record, bytes | None]]) -> None:
        """Apply the entries that follow this revision."""
        for record, payload in group:
            revision = Revision(self.revision.incarnation, record.sequence, record.digest)
            if record.quarantined:
                self.quarantined += 1
                note = Note(Status.QUARANTINED, record.digest)
            else:
                try:
                    note = self._apply(entries.decode(payload or b""), revision)
                except VersionError:
                    raise
                except Exception as error:
                    raise EntryFailedError(revision) from error
            self.ledger.add(record.sequence, note)
            self.revision = revision

    def publish(self) -> Published:
        nbytes = self.model.nbytes + self.ledger.nbytes
        view = self.model.view()
        return Published(
            view, self.revision, self.ledger, self.inherited_events, nbytes, self.actions
        )

    def record(self, at: Moment, kind: str, by: str, text: str) -> Action:
        action = Action(at, self.model.view().learned, kind, by, text[:_ACTION_TEXT_LENGTH])
        self.actions = (*self.actions, action)[-limits.ACTIONS_KEPT :]
        return action

    def outcome(self, revision: Revision) -> Written[Any] | HedgerowError | None:
        """What to tell the writer of an entry; None unless this fold has applied it."""
        note = self.ledger.note(revision.sequence)
        ours = revision.incarnation == self.revision.incarnation
        if not (ours and note and note.digest == revision.digest):
            return None
        if note.status == Status.QUARANTINED:
            return QuarantinedError(
                f"applying this request failed, so entry {revision.sequence} of the model's log is"
                " quarantined and nothing of it was learned; the server's log has the cause"
            )
        if note.status == Status.REUSED:
            return RequestReusedError("this request id was used before, with other content")
        if not note.reply:
            return AlreadyExistsError(
                "this request was applied before; its reply is no longer kept (reply_bytes_kept)"
            )
        first = Revision(revision.incarnation, *note.first) if note.first else revision
        reply = unpack_reply(note.reply)
        if isinstance(reply, Refusal):
            return InputError(reply.cause)
        return Written(reply, str(first), note.status == Status.REPLAYED)

    def _apply(self, entry: Entry, revision: Revision) -> Note:
        known = self.ledger.find(entry.request_id)
        if known is None:
            reply = pack_reply(self._change(entry, revision))
            return Note(
                Status.APPLIED, revision.digest, entry.request_id, entry.fingerprint, None, reply
            )
        sequence, note = known
        if not entry.repeats(note.fingerprint):
            return Note(Status.REUSED, revision.digest)
        first = note.first or (sequence, note.digest)
        return note._replace(status=Status.REPLAYED, digest=revision.digest, first=first)

    def _change(self, entry: Entry, revision: Revision) -> Reply | Refusal:
        at = Moment(revision.sequence, entry.unix_ms)
        match Kind(entry.kind):
            case Kind.LEARN_COLUMNS | Kind.LEARN_OBJECTS:
                return self.model.learn(entry.batch(), at)
            case Kind.LABEL | Kind.LABEL_UNDISPUTED | Kind.LABEL_PENDING:
                return self._label(entry, at)
            case Kind.FORGET:
                return self.model.forget(entry.fields(), at)
            case Kind.UPDATE:
                return self._update(entry, at)
            case Kind.ROLLBACK:
                self.replaced[revision] = (self.model.view(), self.revision)
                return self._roll_back(entry, at)
            case Kind.ACTION:
                return self.record(at, *entry.fields())

    def _update(self, entry: Entry, at: Moment) -> Action | Refusal:
        by, settings, rename, drop, ban, allow = entry.fields()
        update = Update(settings, rename, tuple(drop), tuple(ban), tuple(allow))
        try:
            self.model.update(update, at)
        except InputError as error:
            return Refusal(str(error))
        return self.record(at, "update", by, _describe(update))

    def _roll_back(self, entry: Entry, at: Moment) -> str:
        by, version = entry.fields()
        saved_as, data = entry.held
        assert saved_as is not None
        assert data is not None
        self.model = Model.from_bytes(data)
        self.inherited_events = self.model.view().last_event
        name = saved_as.decode()
        self.record(at, "rollback", by, f"to {version}; the state before it is saved as {name}")
        return name

    def _label(self, entry: Entry, at: Moment) -> Learned:
        """Join late labels to their objects, which are pending or already in the window."""
        ids, labels = entry.fields()
        objects: list[Mapping[str, object]] = []
        receipts, left_out = [], []
        renumbered = any(action.kind in _RENUMBERING for action in self.actions)
        read = pending.reader(self.model.class_names, renumbered)
        for row, (its_id, held) in enumerate(zip(ids, entry.held, strict=True)):
            features, receipt = read(held) if held else (self.model.features_of([its_id])[0], b"")
            if entry.kind == Kind.LABEL_PENDING and not held:
                left_out.append(Rejection(row, "id", _NOT_PENDING))
            elif features is None:
                left_out.append(Rejection(row, "id", _UNKNOWN))
            elif entry.kind == Kind.LABEL_UNDISPUTED and self.model.features_of([its_id]) != [None]:
                left_out.append(Rejection(row, "id", LABELLED))
            objects.append(features or {})
            receipts.append(receipt)
        batch = Batch.from_objects(objects, labels, ids, receipts)
        return self.model.learn(entry.as_read(dataclasses.replace(batch, unreadable=left_out)), at)


def _describe(update: Update) -> str:
    parts = [f"set {name}={value}" for name, value in update.settings.items()]
    parts += [f"rename class {old} to {new}" for old, new in update.rename.items()]
    parts += [f"drop class {name}" for name in update.drop]
    parts += [f"ban {name}" for name in update.ban]
    parts += [f"allow {name}" for name in update.allow]
    return ", ".join(parts)
