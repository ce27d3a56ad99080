"""The ids that a model has forgotten, kept only as hashes, so that their rows cannot return."""

import hashlib
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.view import View
from hedgerow_service import limits

_HASH_BYTES = 8


class Forgotten(NamedTuple):
    dropped: int = 0  # the earliest ids, whose hashes are no longer kept
    hashes: bytes = b""  # oldest first

    @property
    def total(self) -> int:
        """How many ids were ever forgotten. An earlier total marks a moment for `since`."""
        return self.dropped + len(self.hashes) // _HASH_BYTES

    def with_ids(self, ids: Iterable[str]) -> "Forgotten":
        hashes = self.hashes + hashes_of(ids).tobytes()
        excess = max(0, len(hashes) // _HASH_BYTES - limits.FORGOTTEN_IDS_KEPT)
        return Forgotten(self.dropped + excess, hashes[excess * _HASH_BYTES :])

    def since(self, total: int | None, ids: Sequence[str]) -> list[str]:
        """Those of the ids that were forgotten after the first `total`. With None, none."""
        if total is None or total >= self.total:
            return []
        later = np.frombuffer(self.hashes, np.uint64)[max(0, total - self.dropped) :]
        return list(filter(None, itertools.compress(ids, np.isin(hashes_of(ids), later))))


def hashes_of(ids: Iterable[str]) -> NDArray[np.uint64]:
    digests = (hashlib.blake2b(each.encode(), digest_size=_HASH_BYTES).digest() for each in ids)
    return np.frombuffer(b"".join(digests), np.uint64)


def window_ids(view: View) -> list[str]:
    """An id for each row of the window, which is empty if the row has none."""
    return [each or "" for each in view.frozen.ids_at(view.frozen.live_rows()[0].tolist())]
