"""The outcomes of a model's latest entries, which retries and `min_revision` are checked by."""

import zlib
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from enum import IntEnum
from typing import Any, NamedTuple

import msgpack

from hedgerow.reports import Action, Moment
from hedgerow.results import Learned, Rejection
from hedgerow_service import limits
from hedgerow_service.host.log import migrate
from hedgerow_service.host.log.records import pack

Reply = Learned | list[bool] | Action | str

_CHUNK_NOTES = 1024
_BYTES_AROUND_NOTE = 300  # in Python's dictionaries and queues
_PLAIN_BYTES_MAX = 128
_PLAIN, _DEFLATED = b"p", b"z"


class Refusal(NamedTuple):
    """The reply to an entry that was valid when it was appended, but not when it was applied."""

    cause: str


class Status(IntEnum):
    APPLIED = 0
    REPLAYED = 1  # a retry, which changed nothing
    REUSED = 2  # its request id was that of other content
    QUARANTINED = 3
    OBSERVED = 4  # objects that were classified with ids


class Note(NamedTuple):
    status: int
    digest: str  # of the revision that the entry made
    request_id: str = ""
    fingerprint: bytes = b""
    first: tuple[int, str] | None = None  # of a retry: the first reply's sequence and digest
    reply: bytes = b""  # empty once it is no longer kept


class Ledger:
    """Notes by sequence, kept packed: they take less room so, and a checkpoint only joins them.

    Observations are counted apart, so that a busy `Classify` pushes out no write's request id.
    """

    def __init__(self, chunks: Iterable[bytes] = ()) -> None:
        self._notes: dict[int, bytes] = {}
        self._requests: dict[str, int] = {}
        self._writes: deque[int] = deque()
        self._observations: deque[int] = deque()
        self._replies: deque[int] = deque()  # the latest writes, which still have their replies
        self._note_bytes = 0
        self._reply_bytes = 0
        notes = [pair for chunk in chunks for pair in migrate.ledger_chunk(chunk)]
        for sequence, packed in sorted(notes):
            self.add(sequence, _unpack(packed))

    @property
    def nbytes(self) -> int:
        return self._note_bytes + _BYTES_AROUND_NOTE * len(self._notes)

    def note(self, sequence: int) -> Note | None:
        """Safe to call while another thread adds notes."""
        packed = self._notes.get(sequence)
        return None if packed is None else _unpack(packed)

    def knows(self, request_id: str) -> bool:
        """Safe to call while another thread adds notes."""
        return request_id in self._requests

    def find(self, request_id: str) -> tuple[int, Note] | None:
        sequence = self._requests.get(request_id)
        return None if sequence is None else (sequence, _unpack(self._notes[sequence]))

    def add(self, sequence: int, note: Note) -> None:
        """Note the next entry, and drop what that pushes out."""
        self._notes[sequence] = packed = pack(note)
        self._note_bytes += len(packed)
        kept = self._observations if note.status == Status.OBSERVED else self._writes
        kept.append(sequence)
        if note.reply:
            self._replies.append(sequence)
            self._reply_bytes += len(note.reply)
        if note.request_id:
            self._requests[note.request_id] = sequence
        if len(kept) > limits.REQUESTS_KEPT:
            self._drop(kept.popleft())
        # Ids outlast their replies, so what is learned never depends on how well zlib compresses.
        while self._reply_bytes > limits.REPLY_BYTES_KEPT and self._replies[0] < sequence:
            self._drop_oldest_reply()

    def drop_request_ids(self) -> None:
        """Let every request so far be applied again."""
        self._requests = {}
        for sequence, packed in self._notes.items():
            self._notes[sequence] = shorter = pack(_unpack(packed)._replace(request_id=""))
            self._note_bytes -= len(packed) - len(shorter)

    def chunks(self) -> dict[int, bytes]:
        """The notes in pieces, most of which stay the same from one checkpoint to the next."""
        pieces: list[list[int]] = []
        for kept in self._writes, self._observations:
            for sequence in kept:
                # Sequences have gaps, so it is their hashes that place the cuts evenly.
                if sequence == kept[0] or zlib.crc32(sequence.to_bytes(8)) % _CHUNK_NOTES == 0:
                    pieces.append([])
                pieces[-1].append(sequence)
        return {piece[0]: pack((piece, [self._notes[at] for at in piece])) for piece in pieces}

    def _drop(self, sequence: int) -> None:
        if self._replies and self._replies[0] == sequence:
            self._drop_oldest_reply()
        packed = self._notes.pop(sequence)
        self._note_bytes -= len(packed)
        if self._requests.get(request_id := _unpack(packed).request_id) == sequence:
            del self._requests[request_id]

    def _drop_oldest_reply(self) -> None:
        sequence = self._replies.popleft()
        note = _unpack(packed := self._notes[sequence])
        self._notes[sequence] = shorter = pack(note._replace(reply=b""))
        self._note_bytes -= len(packed) - len(shorter)
        self._reply_bytes -= len(note.reply)


def _unpack(packed: bytes) -> Note:
    return Note(*msgpack.unpackb(packed, use_list=False))


def action_fields(action: Action) -> tuple[Any, ...]:
    return (*action.at, action.learned, action.kind, action.by, action.text)


def action_of(fields: Sequence[Any]) -> Action:
    return Action(Moment(*fields[:2]), *fields[2:])


def pack_reply(reply: Reply | Refusal) -> bytes:
    if isinstance(reply, Learned):
        rejections = [astuple(rejection) for rejection in reply.rejections]
        plain = pack((reply.outcomes, rejections, reply.replaced, list(reply.notices)))
    elif isinstance(reply, Action):
        plain = pack({"action": action_fields(reply)})
    elif isinstance(reply, Refusal):
        plain = pack({"refusal": reply.cause})
    else:
        plain = pack(reply if isinstance(reply, str) else bytes(reply))
    return _PLAIN + plain if len(plain) <= _PLAIN_BYTES_MAX else _DEFLATED + zlib.compress(plain, 1)


def unpack_reply(data: bytes) -> Reply | Refusal:
    fields = msgpack.unpackb(data[1:] if data[:1] == _PLAIN else zlib.decompress(data[1:]))
    if isinstance(fields, bytes):
        return [bool(found) for found in fields]
    if isinstance(fields, str):
        return fields
    if isinstance(fields, dict):
        return action_of(fields["action"]) if "action" in fields else Refusal(fields["refusal"])
    outcomes, rejections, replaced, notices = fields
    return Learned(outcomes, tuple(Rejection(*each) for each in rejections), replaced, (*notices,))
