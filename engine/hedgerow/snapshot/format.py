"""The stored form: its versions, the envelope of every part, and the fields of each record."""

import dataclasses
import hashlib
from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np

from hedgerow.core import DTYPES
from hedgerow.errors import SnapshotError
from hedgerow.packing import Array, pack, require, unpack
from hedgerow.reports import Tally

FORMAT = 3
# Raise this with any change that makes the same rows give another state.
LEARNER_VERSION = 3
CHUNK_SERIALS = 2048  # The window is stored in chunks, most of which outlast a checkpoint.


def _typed(code: str, names: str, *shape: int) -> dict[str, tuple[str, tuple[int, ...]]]:
    return dict.fromkeys(names.split(), (code, shape))


_TEST = _typed("f8", "threshold") | _typed("i4", "feature") | _typed("?", "nominal missing_left")
# Each struct of the core is stored field by field, with these names, types and shapes. So the
# layout in memory is no part of the format. Their order enters the digest.
FIELDS = {
    "counters": _typed("i8", "learned forgotten run_class run_rows")
    | _typed("i8", "numbering sorted_until next_rescale withdrawn")
    | _typed("u8", "rows_hash")
    | _typed("f8", "autocorrelation unrecorded")
    | _typed("f8", "unseen_shares", 32)
    | _typed("i8", "level_answers")
    | _typed("i8", "level_with_yes level_yes_marks level_yes_right", 5)
    | _typed("f8", "estimate_weights", 3)
    | _typed("f8", "thresholds", 5)
    | _typed("i8", "conformal_hits conformal_sizes", 5),
    "kind": _typed("?", "undeclared worded tracked banned pooled inferred lenient whole local")
    | _typed("i4", "source label"),
    "range": _typed("f8", "low high") | _typed("i8", "present next_doubt"),
    "tally": _typed("i8", " ".join(field.name for field in dataclasses.fields(Tally))),
    "class": _typed("i8", "learned rows best best_right idle_attempts drift_alarms")
    | _typed("i8", "rebuilds", 5, 3)
    | _typed("f8", "thresholds", 5),
    "node": _TEST
    | _typed("i4", "rows members contradictions fresh_rows fresh_members searched_rows patience")
    | _typed("f4", "recent_rows recent_members latest_rows latest_members")
    | _typed("f4", "cusum cusum_relief log_choices")
    | _typed("i8", "seen errors change_began born recheck"),
    "change": _typed("i8", "sequence unix_ms learned began")
    | _typed("u1", "cause")
    | _typed("?", "changed erased")
    | _typed("i4", "owner depth rows_touched rows_dropped")
    | _typed("i4", "leaves steps rows members", 2),
    "step": _TEST | _typed("?", "went_left had_more"),
}
PERIOD_COLUMNS = ("start", *FIELDS["tally"])

_MAGIC = b"HEDGEROW"
_BIN_32 = b"\xc6"  # In msgpack, this begins bytes whose length takes four more.
_HEADER_BYTES = len(_MAGIC) + 2 + 32


def seal(content: object) -> bytes:
    """The magic, the format version in two bytes, the body's SHA-256, and a msgpack body."""
    return _sealed([msgpack.packb(content)])


def seal_parts(parts: Mapping[str, bytes]) -> bytes:
    """Seal `{"parts": parts}` with one copy of them, where msgpack would make three."""
    packer = msgpack.Packer()
    pieces = [packer.pack_map_header(1), packer.pack("parts"), packer.pack_map_header(len(parts))]
    for name, part in parts.items():
        pieces += packer.pack(name), _BIN_32 + len(part).to_bytes(4, "big"), part
    return _sealed(pieces)


def _sealed(pieces: list[bytes]) -> bytes:
    checksum = hashlib.sha256()
    for piece in pieces:
        checksum.update(piece)
    return b"".join([_MAGIC, FORMAT.to_bytes(2, "big"), checksum.digest(), *pieces])


def version_of(data: bytes) -> int:
    return int.from_bytes(data[len(_MAGIC) : len(_MAGIC) + 2], "big")


def unseal(data: bytes) -> Any:
    if not data.startswith(_MAGIC):
        raise SnapshotError("this is not a Hedgerow model: it does not begin with HEDGEROW")
    version = version_of(data)
    if version > FORMAT:
        raise SnapshotError(
            f"the model has format version {version}, and this Hedgerow reads up to"
            f" {FORMAT}: upgrade Hedgerow"
        )
    body = memoryview(data)[_HEADER_BYTES:]
    intact = data[len(_MAGIC) + 2 : _HEADER_BYTES] == hashlib.sha256(body).digest()
    require(intact and version > 0, "its checksum does not match, so it was cut short or changed")
    return msgpack.unpackb(body)


def pack_records(kind: str, records: Array) -> dict[str, bytes]:
    return {name: pack(records[name], code) for name, (code, _) in FIELDS[kind].items()}


def unpack_records(kind: str, fields: Mapping[str, bytes], count: int) -> Array:
    columns = {
        name: unpack(fields[name], code, count, *shape)
        for name, (code, shape) in FIELDS[kind].items()
    }
    records = np.zeros(len(next(iter(columns.values()))), DTYPES[kind])
    for name, column in columns.items():
        records[name] = column
    return records
