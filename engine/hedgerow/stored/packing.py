"""The envelope of every stored part, and arrays as plain data."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

import msgpack
import numpy as np

from hedgerow.arrays import Array
from hedgerow.errors import SnapshotError

FORMAT = 1
_MAGIC = b"HEDGEROW"
_HEADER_BYTES = len(_MAGIC) + 2 + 32


def seal(content: object) -> bytes:
    """The magic, the format version in two bytes, the body's SHA-256, and a msgpack body."""
    body: bytes = msgpack.packb(content)
    return _MAGIC + FORMAT.to_bytes(2, "big") + hashlib.sha256(body).digest() + body


def unseal(data: bytes) -> Any:
    if not data.startswith(_MAGIC):
        raise SnapshotError("this is not a Hedgerow model: it does not begin with HEDGEROW")
    version = int.from_bytes(data[len(_MAGIC) : len(_MAGIC) + 2], "big")
    if version > FORMAT:
        raise SnapshotError(
            f"the model has format version {version}, and this Hedgerow reads up to"
            f" {FORMAT}: upgrade Hedgerow"
        )
    body = memoryview(data)[_HEADER_BYTES:]
    intact = data[len(_MAGIC) + 2 : _HEADER_BYTES] == hashlib.sha256(body).digest()
    require(intact and version > 0, "its checksum does not match, so it was cut short or changed")
    return msgpack.unpackb(body)


def require(condition: object, fault: str) -> None:
    if not condition:
        raise SnapshotError(f"the model is damaged: {fault}")


def pack(array: Array) -> bytes:
    return array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()


def unpack(data: bytes, dtype: Any, *shape: int) -> Array:
    """Raises ValueError if the size is wrong."""
    if np.dtype(dtype) == np.bool_:
        return unpack(data, np.uint8, *shape).astype(np.bool_)
    return np.frombuffer(data, np.dtype(dtype).newbyteorder("<")).reshape(shape)


def pack_fields(records: Array, names: Iterable[str]) -> dict[str, bytes]:
    """Field by field, so that the layout in memory is no part of the format."""
    return {name: pack(records[name]) for name in names}


def unpack_fields(fields: Mapping[str, bytes], records: Array, names: Iterable[str]) -> None:
    for name in names:
        records[name] = unpack(fields[name], records[name].dtype, *records[name].shape)


def fields_of(dtype: np.dtype[Any], *left_out: str) -> tuple[str, ...]:
    return tuple(name for name in dtype.names or () if name not in left_out)
