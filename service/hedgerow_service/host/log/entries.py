"""Writes as a model's log holds them, and the frame around every record that the host stores."""

import hashlib
import io
import zlib
from collections.abc import Sequence
from dataclasses import astuple, replace
from enum import IntEnum
from typing import Any, NamedTuple

import msgpack
import numpy as np
from numpy.typing import NDArray

from hedgerow.data.batch import Batch, Column, Labels
from hedgerow.reports import Update
from hedgerow.results import Rejection
from hedgerow.snapshot import format as snapshot
from hedgerow_service import limits
from hedgerow_service.errors import SnapshotError, VersionError

FORMAT = 2
VERSIONS = (FORMAT, snapshot.LEARNER_VERSION, snapshot.FORMAT)

_CHECKSUM_BYTES = 4
_INTEGER = 1  # an extension type of msgpack
_NUMBERS = np.dtype("<f8")
_CODES = np.dtype("<i4")
_STARTS = np.dtype("<i8")


class Kind(IntEnum):
    LEARN_COLUMNS = 0
    LABEL = 1
    FORGET = 2
    LEARN_OBJECTS = 3
    LABEL_UNDISPUTED = 4  # as LABEL, but it never corrects a row of the window
    UPDATE = 5
    ROLLBACK = 6
    ACTION = 7  # changes nothing, and records something that was done outside the log
    LABEL_PENDING = 8  # as LABEL, but only of objects that still wait


class Entry(NamedTuple):
    kind: int
    request_id: str
    unix_ms: int
    fingerprint: bytes  # of the kind and content, which a retry repeats exactly
    content: bytes
    # What a retry need not repeat: each label's pending object, which it may find gone, or the
    # name that a rollback saved the present state under and the state that it restores.
    held: Sequence[bytes | None]
    literal: bool  # its values are read as the first learner read them

    def fields(self) -> Any:
        return unpack(self.content)

    def batch(self) -> Batch:
        if self.kind == Kind.LEARN_COLUMNS:
            batch = _read_columns(self.fields())
        else:
            rows = msgpack.Unpacker(io.BytesIO(self.content), ext_hook=_read_integer)
            objects, labels, ids = zip(*rows, strict=True)
            batch = Batch.from_objects(objects, labels, ids if any(ids) else None)
        return self.as_read(batch)

    def as_read(self, batch: Batch) -> Batch:
        return replace(batch, literal=True) if self.literal else batch

    def repeats(self, fingerprint: bytes) -> bool:
        if (self.kind, fingerprint[0]) == (Kind.LEARN_OBJECTS, Kind.LEARN_COLUMNS):
            # The first release logged several objects as columns, and a retry may outlast it.
            as_columns = _write_columns(self.batch().in_columns())
            return fingerprint == _fingerprint(Kind.LEARN_COLUMNS, as_columns)
        return fingerprint == self.fingerprint


def learn(batch: Batch, request_id: str, unix_ms: int) -> bytes:
    if batch.objects:
        return _encode(Kind.LEARN_OBJECTS, request_id, unix_ms, _write_objects(batch))
    return _encode(Kind.LEARN_COLUMNS, request_id, unix_ms, _write_columns(batch))


def label(
    ids: Sequence[str],
    labels: Sequence[Sequence[str]],
    held: Sequence[bytes | None],
    request_id: str,
    unix_ms: int,
    kind: Kind = Kind.LABEL,
) -> bytes:
    content = pack((list(ids), [list(classes) for classes in labels]))
    check_size(len(content) + sum(len(data) for data in held if data))
    return _encode(kind, request_id, unix_ms, content, held)


def forget(ids: Sequence[str], request_id: str, unix_ms: int) -> bytes:
    return _encode(Kind.FORGET, request_id, unix_ms, pack(list(ids)))


def update(change: Update, by: str, request_id: str, unix_ms: int) -> bytes:
    maps = (dict(sorted(each.items())) for each in (change.settings, change.rename))
    content = pack((by, *maps, change.drop, change.ban, change.allow))
    return _encode(Kind.UPDATE, request_id, unix_ms, content)


def rollback(
    version: str, data: bytes, saved_as: str, by: str, request_id: str, unix_ms: int
) -> bytes:
    held = [saved_as.encode(), data]
    return _encode(Kind.ROLLBACK, request_id, unix_ms, pack((by, version)), held)


def action(kind: str, by: str, text: str, request_id: str, unix_ms: int) -> bytes:
    return _encode(Kind.ACTION, request_id, unix_ms, pack((kind, by, text)))


def decode(payload: bytes) -> Entry:
    (_, learner, _), *fields = _unseal(payload)
    return Entry._make((*fields, learner == 1))


def pack(value: object) -> bytes:
    # The packer's default buffer would cost more than packing a small record does.
    return msgpack.packb(value, buf_size=1024, default=_write_integer)  # type: ignore[no-any-return]


def unpack(data: bytes | memoryview) -> Any:
    return msgpack.unpackb(data, ext_hook=_read_integer)


def _write_integer(value: object) -> msgpack.ExtType:
    """msgpack's own integers end at 64 bits."""
    if not isinstance(value, int):
        raise TypeError(f"a {type(value).__name__} cannot be stored")
    return msgpack.ExtType(_INTEGER, str(value).encode())


def _read_integer(_: int, digits: bytes) -> int:
    return int(digits)


def seal(*fields: object) -> bytes:
    """A CRC-32, and then the versions and the fields as msgpack."""
    body = pack((VERSIONS, *fields))
    return _checksum(body) + body


def unseal(data: bytes) -> list[Any]:
    return _unseal(data)[1:]


def _unseal(data: bytes) -> list[Any]:
    body = memoryview(data)[_CHECKSUM_BYTES:]
    if not body or data[:_CHECKSUM_BYTES] != _checksum(body):
        raise SnapshotError("a stored record fails its checksum")
    fields: list[Any] = unpack(body)
    if any(theirs > ours for theirs, ours in zip(fields[0], VERSIONS, strict=False)):
        raise VersionError("a newer Hedgerow has written to this model; upgrade this server")
    return fields


def _checksum(body: bytes | memoryview) -> bytes:
    return zlib.crc32(body).to_bytes(_CHECKSUM_BYTES, "little")


def check_size(size: int) -> None:
    limits.check("entry_bytes_max", size, "bytes in one write")


def check_request_id(request_id: str) -> None:
    limits.check("request_id_length_max", len(request_id), "characters in a request id")


def _encode(
    kind: Kind, request_id: str, unix_ms: int, content: bytes, held: Sequence[bytes | None] = ()
) -> bytes:
    check_request_id(request_id)
    check_size(len(content))
    fingerprint = _fingerprint(kind, content) if request_id else b""
    return seal(kind, request_id, unix_ms, fingerprint, content, held)


def _fingerprint(kind: Kind, content: bytes) -> bytes:
    return bytes([kind]) + hashlib.sha256(content).digest()[:15]


def _write_objects(batch: Batch) -> bytes:
    """Features, classes and an id for one object after another."""
    labels = batch.labels.by_row() if batch.labels else [[]] * batch.rows
    # In order of name, because a retry's maps may come in another order.
    objects = (dict(sorted(features.items())) for features in batch.objects)
    return b"".join(map(pack, zip(objects, labels, batch.ids or [""] * batch.rows, strict=True)))


def _write_columns(batch: Batch) -> bytes:
    columns = sorted(batch.columns.items())
    numbers = {name: c.numbers for name, c in columns if c.numbers is not None}
    codes = {name: c.codes for name, c in columns if c.codes is not None}
    check_size(batch.rows * (len(numbers) * _NUMBERS.itemsize + len(codes) * _CODES.itemsize))
    labels = batch.labels and (
        list(batch.labels.names),
        _joined([batch.labels.codes], _CODES),
        _joined([batch.labels.starts], _STARTS),
    )
    fields = (
        batch.rows,
        list(numbers),
        _joined(list(numbers.values()), _NUMBERS),
        {name: list(batch.columns[name].texts) for name in codes},
        _joined(list(codes.values()), _CODES),
        labels,
        None if batch.ids is None else list(batch.ids),
        sorted(map(astuple, batch.unreadable)),
    )
    return pack(fields)


def _read_columns(fields: Sequence[Any]) -> Batch:
    rows, numeric, number_bytes, texts, code_bytes, labels, ids, unreadable = fields
    numbers = _columns(numeric, np.frombuffer(number_bytes, _NUMBERS), rows)
    codes = _columns(texts, np.frombuffer(code_bytes, _CODES), rows)
    columns = {
        name: Column(numbers.get(name), codes.get(name), texts.get(name, ()))
        for name in numbers | codes
    }
    if labels:
        names, label_codes, starts = labels
        labels = Labels(names, np.frombuffer(label_codes, _CODES), np.frombuffer(starts, _STARTS))
    return Batch(rows, columns, labels, ids, None, [Rejection(*each) for each in unreadable])


def _joined(arrays: Sequence[NDArray[Any]], dtype: np.dtype[Any]) -> bytes:
    return b"".join([np.ascontiguousarray(array, dtype).data for array in arrays])


def _columns(names: Sequence[str], cells: NDArray[Any], rows: int) -> dict[str, NDArray[Any]]:
    return dict(zip(names, cells.reshape(len(names), rows), strict=True))
