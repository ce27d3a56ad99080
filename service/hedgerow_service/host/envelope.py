"""The frame around every record that the host stores: a checksum, versions, and msgpack."""

import zlib
from typing import Any

import msgpack

from hedgerow import snapshot
from hedgerow.model import LEARNER_VERSION
from hedgerow_service.errors import SnapshotError, VersionError

FORMAT = 1
VERSIONS = (FORMAT, LEARNER_VERSION, snapshot.FORMAT)

_CHECKSUM_BYTES = 4


def pack(value: object) -> bytes:
    # The packer's default buffer would cost more than packing a small record does.
    return msgpack.packb(value, buf_size=1024)  # type: ignore[no-any-return]


def seal(*fields: object) -> bytes:
    body = pack((VERSIONS, *fields))
    return _checksum(body) + body


def unseal(data: bytes) -> list[Any]:
    body = memoryview(data)[_CHECKSUM_BYTES:]
    if not body or data[:_CHECKSUM_BYTES] != _checksum(body):
        raise SnapshotError("a stored record fails its checksum")
    fields: list[Any]
    versions, *fields = msgpack.unpackb(body)
    if any(theirs > ours for theirs, ours in zip(versions, VERSIONS, strict=False)):
        raise VersionError("a newer Hedgerow has written to this model; upgrade this server")
    return fields


def _checksum(body: bytes | memoryview) -> bytes:
    return zlib.crc32(body).to_bytes(_CHECKSUM_BYTES, "little")
