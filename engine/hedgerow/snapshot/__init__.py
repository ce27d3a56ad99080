"""Whole models as versioned, checksummed msgpack. Every reader raises SnapshotError on damage."""

from hedgerow.snapshot.reading import load_parts, loads
from hedgerow.snapshot.writing import dump_parts, dumps
from hedgerow.stored.packing import FORMAT

__all__ = ["FORMAT", "dump_parts", "dumps", "load_parts", "loads"]
