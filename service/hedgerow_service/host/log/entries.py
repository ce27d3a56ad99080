"""Writes as a model's log holds them."""

import hashlib
import io
from collections.abc import Mapping, Sequence
from dataclasses import astuple
from enum import IntEnum
from typing import Any, NamedTuple

import msgpack
import numpy as np
from numpy.typing import NDArray

from hedgerow.data.batch import Batch, Column, Labels
from hedgerow.reports import Update
from hedgerow.results import Rejection
from hedgerow_service import limits
from hedgerow_service.host.log import migrate
from hedgerow_service.host.log.records import pack, read_integer, seal, unpack

_NUMBERS = np.dtype("<f8")
_CODES = np.dtype("<i4")
_STARTS = np.dtype("<i8")
_UPDATE_FIELDS_MIN = 5  # up to `allow`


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
    IMPORT = 9
    OBSERVE_COLUMNS = 10  # objects that were classified with ids, for their entities' history
    OBSERVE_OBJECTS = 11


class Entry(NamedTuple):
    kind: int
    request_id: str
    unix_ms: int
    fingerprint: bytes  # of the kind and content, which a retry repeats exactly
    content: bytes
    # A retry need not repeat the next three.
    held: Sequence[bytes | None]  # each label's pending object, or the state to restore
    forgotten: int | None  # the model's total of forgotten ids when `held` was current
    saved_as: str  # the version that is to hold the state from just before this entry
    learner: int  # the version that it was written for

    def fields(self) -> Any:
        return unpack(self.content)

    def batch(self) -> Batch:
        if self.kind in (Kind.LEARN_COLUMNS, Kind.OBSERVE_COLUMNS):
            return _read_columns(self.fields())
        rows = msgpack.Unpacker(io.BytesIO(self.content), ext_hook=read_integer)
        objects, labels, ids = zip(*rows, strict=True)
        return Batch.from_objects(objects, labels, ids if any(ids) else None)


def learn(batch: Batch, request_id: str, unix_ms: int, sent: Batch | None = None) -> bytes:
    """`sent` is the batch before an encoder added vectors, which a retry may not repeat exactly."""
    kind = Kind.LEARN_OBJECTS if batch.objects else Kind.LEARN_COLUMNS
    write = _write_objects if batch.objects else _write_columns
    repeated = None if sent is None or sent is batch else write(sent)
    return _encode(kind, request_id, unix_ms, write(batch), repeated=repeated)


def observe(batch: Batch, unix_ms: int) -> bytes:
    """It needs no request id, since the model observes each object's id only once."""
    if batch.objects:
        return _encode(Kind.OBSERVE_OBJECTS, "", unix_ms, _write_objects(batch))
    return _encode(Kind.OBSERVE_COLUMNS, "", unix_ms, _write_columns(batch))


def label(
    ids: Sequence[str],
    labels: Sequence[Sequence[str]],
    held: Sequence[bytes | None],
    forgotten: int,
    request_id: str,
    unix_ms: int,
    kind: Kind = Kind.LABEL,
) -> bytes:
    content = pack((list(ids), [list(classes) for classes in labels]))
    check_size(len(content) + sum(len(data) for data in held if data))
    return _encode(kind, request_id, unix_ms, content, held, forgotten)


def forget(ids: Sequence[str], request_id: str, unix_ms: int) -> bytes:
    return _encode(Kind.FORGET, request_id, unix_ms, pack(list(ids)))


def update(change: Update, by: str, saved_as: str, request_id: str, unix_ms: int) -> bytes:
    # In order of name, because a retry's maps may come in another order.
    fields = [dict(sorted(f.items())) if isinstance(f, Mapping) else f for f in astuple(change)]
    # A retry is known by its bytes, so a field that Update gains must not change them.
    while len(fields) > _UPDATE_FIELDS_MIN and not fields[-1]:
        fields.pop()
    return _encode(Kind.UPDATE, request_id, unix_ms, pack((by, *fields)), saved_as=saved_as)


def restore(
    kind: Kind,
    by: str,
    source: str,
    data: bytes,
    forgotten: int,
    saved_as: str,
    request_id: str,
    unix_ms: int,
) -> bytes:
    """A rollback or an import. `data` is the state, and `source` says where it came from."""
    return _encode(kind, request_id, unix_ms, pack((by, source)), [data], forgotten, saved_as)


def action(kind: str, by: str, text: str, request_id: str, unix_ms: int) -> bytes:
    return _encode(Kind.ACTION, request_id, unix_ms, pack((kind, by, text)))


def decode(payload: bytes) -> Entry:
    return Entry._make(migrate.entry(payload))


def check_size(size: int) -> None:
    limits.check("entry_bytes_max", size, "bytes in one write")


def check_request_id(request_id: str) -> None:
    limits.check("request_id_length_max", len(request_id), "characters in a request id")


def _encode(
    kind: Kind,
    request_id: str,
    unix_ms: int,
    content: bytes,
    held: Sequence[bytes | None] = (),
    forgotten: int | None = None,
    saved_as: str = "",
    repeated: bytes | None = None,
) -> bytes:
    check_request_id(request_id)
    check_size(len(content))
    fingerprint = _fingerprint(kind, repeated or content) if request_id else b""
    return seal(kind, request_id, unix_ms, fingerprint, content, held, forgotten, saved_as)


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
