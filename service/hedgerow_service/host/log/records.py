"""The frame around everything that the host stores: a checksum, versions and msgpack."""

import zlib
from typing import Any

import msgpack

from hedgerow.snapshot import format as snapshot
from hedgerow_service.errors import SnapshotError, VersionError

FORMAT = 3
VERSIONS = (FORMAT, snapshot.LEARNER_VERSION, snapshot.FORMAT)

_CHECKSUM_BYTES = 4
_INTEGER = 1  # an extension type of msgpack


def pack(value: object) -> bytes:
    # The packer's default buffer would cost more than packing a small record does.
    return msgpack.packb(value, buf_size=1024, default=_write_integer)  # type: ignore[no-any-return]


def unpack(data: bytes | memoryview) -> Any:
    return msgpack.unpackb(data, ext_hook=read_integer)


def _write_integer(value: object) -> msgpack.ExtType:
    """msgpack's own integers end at 64 bits."""
    if not isinstance(value, int):
        raise TypeError(f"a {type(value).__name__} cannot be stored")
    return msgpack.ExtType(_INTEGER, str(value).encode())


def read_integer(_: int, digits: bytes) -> int:
    return int(digits)


def seal(*fields: object) -> bytes:
    """A CRC-32, and then the versions and the fields as msgpack."""
    body = pack((VERSIONS, *fields))
    return _checksum(body) + body


def unseal(data: bytes) -> list[Any]:
    """The versions that wrote a record, and then its fields as they were written."""
    body = memoryview(data)[_CHECKSUM_BYTES:]
    if not body or data[:_CHECKSUM_BYTES] != _checksum(body):
        raise SnapshotError("a stored record fails its checksum")
    fields: list[Any] = unpack(body)
    if any(theirs > ours for theirs, ours in zip(fields[0], VERSIONS, strict=False)):
        raise VersionError("a newer Hedgerow has written to this model; upgrade this server")
    return fields


def _checksum(body: bytes | memoryview) -> bytes:
    return zlib.crc32(body).to_bytes(_CHECKSUM_BYTES, "little")
