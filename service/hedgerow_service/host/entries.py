"""Writes as a model's log holds them."""

import hashlib
from collections.abc import Sequence
from dataclasses import astuple
from enum import IntEnum
from typing import Any, NamedTuple

import msgpack
import numpy as np
from numpy.typing import NDArray

from hedgerow.batch import Batch, Column, Labels, Lone
from hedgerow.results import Rejection
from hedgerow_service import limits
from hedgerow_service.host import envelope, naming

_NUMBERS = np.dtype("<f8")
_CODES = np.dtype("<i4")
_STARTS = np.dtype("<i8")


class Kind(IntEnum):
    LEARN = 0
    LABEL = 1
    FORGET = 2
    LEARN_ONE = 3


class Entry(NamedTuple):
    kind: int
    request_id: str
    unix_ms: int
    fingerprint: bytes  # of the kind and content, which a retry repeats exactly
    content: Any
    held: Sequence[bytes | None]  # for each label, its pending object; a retry may find it gone


def learn(batch: Batch | Lone, request_id: str, unix_ms: int) -> bytes:
    if isinstance(batch, Lone):
        features = dict(sorted(batch.features.items()))  # a retry's map may come in another order
        return _encode(Kind.LEARN_ONE, request_id, unix_ms, batch._replace(features=features))
    return _encode(Kind.LEARN, request_id, unix_ms, _batch_fields(batch))


def label(
    ids: Sequence[str],
    labels: Sequence[Sequence[str]],
    held: Sequence[bytes | None],
    request_id: str,
    unix_ms: int,
) -> bytes:
    content = (list(ids), [list(classes) for classes in labels])
    return _encode(Kind.LABEL, request_id, unix_ms, content, held)


def forget(ids: Sequence[str], request_id: str, unix_ms: int) -> bytes:
    return _encode(Kind.FORGET, request_id, unix_ms, list(ids))


def decode(payload: bytes) -> Entry:
    kind, request_id, unix_ms, fingerprint, content, held = envelope.unseal(payload)
    return Entry(kind, request_id, unix_ms, fingerprint, msgpack.unpackb(content), held)


def check_size(size: int) -> None:
    limits.check("entry_bytes_max", size, "bytes in one write, stored as columns,")


def _encode(
    kind: Kind, request_id: str, unix_ms: int, fields: object, held: Sequence[bytes | None] = ()
) -> bytes:
    naming.check_request(request_id)
    content = envelope.pack(fields)
    check_size(len(content) + sum(len(data) for data in held if data))
    fingerprint = bytes([kind]) + hashlib.sha256(content).digest()[:15] if request_id else b""
    return envelope.seal(kind, request_id, unix_ms, fingerprint, content, held)


def _batch_fields(batch: Batch) -> tuple[object, ...]:
    # In order of name, because a retry's maps may come in another order.
    columns = sorted(batch.columns.items())
    numbers = {name: c.numbers for name, c in columns if c.numbers is not None}
    codes = {name: c.codes for name, c in columns if c.codes is not None}
    check_size(batch.rows * (len(numbers) * _NUMBERS.itemsize + len(codes) * _CODES.itemsize))
    labels = batch.labels and (
        list(batch.labels.names),
        _joined([batch.labels.codes], _CODES),
        _joined([batch.labels.starts], _STARTS),
    )
    return (
        batch.rows,
        list(numbers),
        _joined(list(numbers.values()), _NUMBERS),
        {name: list(batch.columns[name].texts) for name in codes},
        _joined(list(codes.values()), _CODES),
        labels,
        None if batch.ids is None else list(batch.ids),
        sorted(map(astuple, batch.unreadable)),
    )


def batch(fields: Sequence[Any]) -> Batch:
    """The batch in the content of a `LEARN` entry."""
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
