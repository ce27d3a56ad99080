"""A model as the fold of its log. Deterministic: every server gets the same from the same log."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.reports import Moment
from hedgerow.results import Learned, Rejection
from hedgerow.view import View
from hedgerow_service.errors import (
    AlreadyExistsError,
    HedgerowError,
    QuarantinedError,
    RequestReusedError,
    VersionError,
)
from hedgerow_service.host import entries, pending
from hedgerow_service.host.entries import Entry, Kind
from hedgerow_service.host.ledger import Ledger, Note, Reply, Status, pack_reply, unpack_reply
from hedgerow_service.host.results import Written
from hedgerow_service.revision import Revision
from hedgerow_service.store.base import Record

_UNKNOWN = (
    "unknown or expired id: no object with it is waiting for a label or is in the window;"
    " classify the object with this id first, or learn it with its features"
)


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
    inherited_events: int  # those that an imported model came with, from another log
    quarantined: int = 0
    ledger: Ledger = field(default_factory=Ledger)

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
                except (MemoryError, VersionError):
                    raise  # this server's trouble, and not the entry's
                except Exception as error:
                    raise EntryFailedError(revision) from error
            self.ledger.add(record.sequence, note)
            self.revision = revision

    def publish(self) -> Published:
        nbytes = self.model.nbytes + self.ledger.nbytes
        return Published(
            self.model.view(), self.revision, self.ledger, self.inherited_events, nbytes
        )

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
        return Written(unpack_reply(note.reply), str(first), note.status == Status.REPLAYED)

    def _apply(self, entry: Entry, revision: Revision) -> Note:
        known = self.ledger.find(entry.request_id)
        if known is None:
            reply = pack_reply(self._change(entry, Moment(revision.sequence, entry.unix_ms)))
            return Note(
                Status.APPLIED, revision.digest, entry.request_id, entry.fingerprint, None, reply
            )
        sequence, note = known
        if not entry.repeats(note.fingerprint):
            return Note(Status.REUSED, revision.digest)
        first = note.first or (sequence, note.digest)
        return note._replace(status=Status.REPLAYED, digest=revision.digest, first=first)

    def _change(self, entry: Entry, at: Moment) -> Reply:
        match Kind(entry.kind):
            case Kind.LEARN_COLUMNS | Kind.LEARN_OBJECTS:
                return self.model.learn(entry.batch(), at)
            case Kind.LABEL:
                return self._label(entry, at)
            case Kind.FORGET:
                return self.model.forget(entry.fields(), at)

    def _label(self, entry: Entry, at: Moment) -> Learned:
        """Join late labels to their objects, which are pending or already in the window."""
        ids, labels = entry.fields()
        objects: list[Mapping[str, object]] = []
        receipts, unknown = [], []
        for row, (its_id, held) in enumerate(zip(ids, entry.held, strict=True)):
            waiting, receipt = pending.decode(held) if held else (None, b"")
            features = waiting.features if waiting else self.model.features_of([its_id])[0]
            if features is None:
                unknown.append(Rejection(row, "id", _UNKNOWN))
            objects.append(features or {})
            receipts.append(receipt)
        batch = Batch.from_objects(objects, labels, ids, receipts)
        return self.model.learn(dataclasses.replace(batch, unreadable=unknown), at)
