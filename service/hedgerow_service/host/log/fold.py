"""A model as the fold of its log. Deterministic: every server gets the same from the same log."""

import dataclasses
import hashlib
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
from hedgerow_service.host.log import entries, migrate, pending
from hedgerow_service.host.log.entries import Entry, Kind
from hedgerow_service.host.log.forgotten import Forgotten, window_ids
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
FORGOTTEN = "it has been forgotten"
_ACTION_TEXT_LENGTH = 1000
_LABELLED_BYTES_KEPT = 32 << 10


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
    actions: tuple[Action, ...]
    forgotten: Forgotten

    def includes(self, revision: Revision) -> bool:
        """Whether this history passed through a revision.

        One older than the ledger is taken on trust: a failover loses only the newest entries.
        """
        ours = self.revision
        if revision == ours:
            return True
        if not revision.precedes(ours):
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
    forgotten: Forgotten = field(default_factory=Forgotten)
    # The latest entry at or before which the log may hold a forgotten row.
    erase_through: int = 0
    # Hashes of the pending objects that were labelled last. The pending area releases each one a
    # moment later, and until then another label may find it there.
    labelled: bytes = b""
    # Versions that must hold these states before a checkpoint is saved. The replica empties it.
    replaced: dict[str, Published] = field(default_factory=dict)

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
        return Published(
            self.model.view(),
            self.revision,
            self.ledger,
            self.inherited_events,
            self.model.nbytes + self.ledger.nbytes + len(self.forgotten.hashes),
            self.actions,
            self.forgotten,
        )

    def record(self, at: Moment, kind: str, by: str, text: str, saved_as: str = "") -> Action:
        saved = f"; the state before it is saved as {saved_as}" if saved_as else ""
        text = text[: _ACTION_TEXT_LENGTH - len(saved)] + saved
        action = Action(at, self.model.view().learned, kind, by, text)
        self.actions = (*self.actions, action)[-limits.ACTIONS_KEPT :]
        return action

    def forget_again(self, total: int | None, replaced: Model | None, at: Moment) -> str:
        """Remove the rows of a restored state that were forgotten after the first `total` ids.

        A row stays if the replaced model had learned it again. Returns words for the action.
        """
        ids = self.forgotten.since(total, window_ids(self.model.view()))
        if replaced is not None:
            rows = zip(ids, self.model.features_of(ids), replaced.features_of(ids), strict=True)
            ids = [its_id for its_id, restored, present in rows if restored != present]
        if not ids:
            return ""
        self.model.forget(ids, at)
        self.erase_through = at.sequence
        return f" without {len(ids)} forgotten {'row' if len(ids) == 1 else 'rows'}"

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
        if note.status == Status.OBSERVED:
            return Written(None, str(revision), False)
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
        if entry.kind in (Kind.OBSERVE_COLUMNS, Kind.OBSERVE_OBJECTS):
            self.model.observe(entry.batch())
            return Note(Status.OBSERVED, revision.digest)
        known = self.ledger.find(entry.request_id)
        if known is None:
            reply = pack_reply(self._change(entry, revision))
            return Note(
                Status.APPLIED, revision.digest, entry.request_id, entry.fingerprint, None, reply
            )
        sequence, note = known
        first = note.first or (sequence, note.digest)
        if first[0] < self.erase_through:  # A late retry puts its rows in the log again.
            self.erase_through = revision.sequence
        if entry.fingerprint != note.fingerprint:
            return Note(Status.REUSED, revision.digest)
        return note._replace(status=Status.REPLAYED, digest=revision.digest, first=first)

    def _change(self, entry: Entry, revision: Revision) -> Reply | Refusal:
        at = Moment(revision.sequence, entry.unix_ms)
        match Kind(entry.kind):
            case Kind.LEARN_COLUMNS | Kind.LEARN_OBJECTS:
                batch = migrate.batch(self.model, entry.batch(), entry.learner)
                return self.model.learn(batch, at, entry.request_id)
            case Kind.LABEL | Kind.LABEL_UNDISPUTED | Kind.LABEL_PENDING:
                return self._label(entry, at)
            case Kind.FORGET:
                ids = entry.fields()
                self.forgotten, self.erase_through = self.forgotten.with_ids(ids), at.sequence
                return self.model.forget(ids, at)
            case Kind.UPDATE:
                return self._update(entry, at)
            case Kind.ROLLBACK:
                return self._restore(entry, at, "rollback", "to")
            case Kind.IMPORT:
                self.ledger.drop_request_ids()  # The imported state lacks what they wrote.
                return self._restore(entry, at, "import", "from")
            case Kind.ACTION:
                return self.record(at, *entry.fields())
        raise AssertionError(f"an entry of kind {entry.kind} has no reply")

    def _update(self, entry: Entry, at: Moment) -> Action | Refusal:
        by, *fields = entry.fields()
        values: list[Any] = [tuple(each) if isinstance(each, list) else each for each in fields]
        update = Update(*values)
        before = self.publish()
        try:
            self.model.update(update, at)
        except InputError as error:
            return Refusal(str(error))
        saved_as = ""
        if entry.saved_as and (update.erases or _rows(self.model.view()) < _rows(before.view)):
            saved_as = entry.saved_as
            self.replaced[saved_as] = before
        return self.record(at, "update", by, _describe(update), saved_as)

    def _restore(self, entry: Entry, at: Moment, kind: str, preposition: str) -> str:
        (by, source), [data] = entry.fields(), entry.held
        assert data is not None
        if entry.saved_as:
            self.replaced[entry.saved_as] = self.publish()
        replaced, self.model = self.model, Model.from_bytes(data)
        self.inherited_events = self.model.view().last_event
        without = self.forget_again(entry.forgotten, replaced, at)
        self.record(at, kind, by, f"{preposition} {source}{without}", entry.saved_as)
        return entry.saved_as

    def _label(self, entry: Entry, at: Moment) -> Learned:
        """Join late labels to their objects, which are pending or already in the window."""
        ids, labels = entry.fields()
        if forgotten := set(self.forgotten.since(entry.forgotten, ids)):
            self.erase_through = at.sequence
        objects: list[Mapping[str, object]] = []
        receipts, left_out = [], []
        read = pending.reader(self.model.class_names, self.actions)
        for row, (its_id, held) in enumerate(zip(ids, entry.held, strict=True)):
            features, receipt = read(held) if held else (self.model.features_of([its_id])[0], b"")
            if its_id in forgotten:
                left_out.append(Rejection(row, "id", FORGOTTEN))
            elif entry.kind == Kind.LABEL_PENDING and (not held or _hash(held) in self.labelled):
                left_out.append(Rejection(row, "id", _NOT_PENDING))
            elif features is None:
                left_out.append(Rejection(row, "id", _UNKNOWN))
            elif entry.kind == Kind.LABEL_UNDISPUTED and self.model.features_of([its_id]) != [None]:
                left_out.append(Rejection(row, "id", LABELLED))
            objects.append(features or {})
            receipts.append(receipt)
        batch = Batch.from_objects(objects, labels, ids, receipts)
        batch = dataclasses.replace(batch, unreadable=left_out)
        learned = self.model.learn(migrate.batch(self.model, batch, entry.learner), at)
        rejected = {rejection.row for rejection in learned.rejections}
        used = (_hash(held) for row, held in enumerate(entry.held) if held and row not in rejected)
        self.labelled = b"".join([self.labelled, *used])[-_LABELLED_BYTES_KEPT:]
        return learned


def _hash(pending_object: bytes) -> bytes:
    return hashlib.blake2b(pending_object, digest_size=8).digest()


def _rows(view: View) -> int:
    return len(window_ids(view))


def _describe(update: Update) -> str:
    parts = [f"set {name}={value}" for name, value in update.settings.items()]
    parts += [f"rename class {old} to {new}" for old, new in update.rename.items()]
    parts += [f"drop class {name}" for name in update.drop]
    parts += [f"ban {name}" for name in update.ban]
    parts += [f"allow {name}" for name in update.allow]
    parts += [f"read {name} as {kind}" for name, kind in update.kinds.items()]
    parts += [f"drop feature {name}" for name in update.drop_features]
    parts += [f"drop override {name}" for name in update.drop_overrides]
    parts += [f"override {name}: {text}" for name, text in update.overrides.items()]
    return ", ".join(parts)
