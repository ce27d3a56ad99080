"""The stored form: its versions, the envelope of every part, and the fields of each record."""

import dataclasses
import hashlib
from collections.abc import Mapping
from typing import Any, TypeAlias

import msgpack
import numpy as np
from numpy.typing import NDArray

from hedgerow.core import DTYPES
from hedgerow.errors import SnapshotError
from hedgerow.reports import Tally

Array: TypeAlias = NDArray[Any]

FORMAT = 2
# Raise this with any change that makes the same rows give another state.
LEARNER_VERSION = 2
CHUNK_SERIALS = 2048  # the window is stored in chunks, most of which outlast a checkpoint


def _typed(code: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), code)


_TEST = {"threshold": "f8", "feature": "i4"} | _typed("?", "nominal missing_left")
# Each record of the core is stored field by field, under these names and with these types. So the
# layout in memory is no part of the format. Their order enters the digest.
_FIELDS = {
    "counters": _typed("i8", "learned forgotten")
    | {"rows_hash": "u8"}
    | _typed("i8", "run_class run_rows")
    | _typed("f8", "mixer thresholds")
    | _typed("i8", "conformal_hits conformal_sizes")
    | _typed("f8", "flow trust trust_squares trust_before")
    | _typed("i8", "numbering sorted_until next_survey withdrawn"),
    "kind": _typed("?", "undeclared worded tracked banned")
    | {"role": "u1"}
    | _typed("i4", "source label"),
    "record": {"key": "u8", "run": "i8", "run_rows": "i4"}
    | _typed("f4", "rows members")
    | _typed("i2", "labels run_label"),
    "range": {"low": "f8", "high": "f8", "present": "i8"},
    "tally": {field.name: "i8" for field in dataclasses.fields(Tally)},
    "class": _typed("i8", "learned rows best best_right idle_attempts drift_alarms rebuilds")
    | {"thresholds": "f8"},
    "node": _TEST
    | _typed("i4", "rows members contradictions")
    | _typed("f4", "recent_rows recent_members latest_rows latest_members")
    | _typed("i8", "seen errors")
    | _typed("f4", "cusum cusum_relief log_choices")
    | _typed("i8", "change_began born")
    | _typed("i4", "fresh_rows fresh_members searched_rows patience")
    | {"recheck": "i8"},
    "change": _typed("i8", "sequence unix_ms learned began")
    | {"owner": "i4", "cause": "u1", "changed": "?"}
    | _typed("i4", "depth rows_touched rows_dropped leaves steps rows members"),
    "step": _TEST | _typed("?", "went_left had_more"),
}
# These came after format 1. They are left out while they are zero, so a model keeps its digest.
_LATER_FIELDS = frozenset(
    {"flow", "had_more", "next_survey", "numbering", "recheck", "sorted_until", "withdrawn"}
    | {"trust", "trust_before", "trust_squares"}
)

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


def pack(array: Array, code: str) -> bytes:
    return array.astype(f"<{code}", copy=False).tobytes()


def unpack(data: bytes, code: str, *shape: int) -> Array:
    """Raises ValueError if the size is wrong."""
    if code == "?":
        return unpack(data, "u1", *shape).astype(np.bool_)
    return np.frombuffer(data, f"<{code}").reshape(shape)


def pack_records(kind: str, records: Array) -> dict[str, bytes]:
    return {
        name: pack(records[name], code)
        for name, code in _FIELDS[kind].items()
        if name not in _LATER_FIELDS or records[name].any()
    }


def unpack_records(kind: str, fields: Mapping[str, bytes], count: int) -> Array:
    records = np.zeros(count, DTYPES[kind])
    for name, code in _FIELDS[kind].items():
        if name in fields or name not in _LATER_FIELDS:
            records[name] = unpack(fields[name], code, *records[name].shape)
    return records
