"""What a store must do. It keeps bytes in order, and knows nothing of what they mean.

Each model has a head, a log of small records, up to two checkpoints, a pending area, saved
versions, and blobs: the payloads of its entries and the parts of its checkpoints. Every call is
atomic. A call that raises `UnavailableError` may or may not have taken effect.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from hedgerow_service.revision import Revision

Order = Literal["doubt", "age"]
Saving = Literal["saved", "conflict", "full", "no model"]


class Head(NamedTuple):
    revision: Revision
    checkpoint: int  # the sequence of the current checkpoint
    state_digest: str  # of the model at that checkpoint
    quarantined: int
    pending: int
    expired: int = 0  # pending objects, since the model was created
    longest_wait_ms: int = 0  # given to a pending object since there were none; 0 if unknown
    erase_through: int = 0  # the sequence of the latest append that asked for an erasure

    def has_log_of(self, other: "Head") -> bool:
        """Whether both describe the same entries and checkpoint, whatever is pending."""
        return self[:4] == other[:4]


class Record(NamedTuple):
    sequence: int
    digest: str
    key: str  # of the blob that holds the entry
    size: int
    quarantined: bool


class Checkpoint(NamedTuple):
    sequence: int
    state_digest: str
    manifest: bytes
    keys: tuple[str, ...]  # of its blobs; without white space


class Held(NamedTuple):
    """An object for the pending area."""

    id: str
    data: bytes
    doubt: float
    expires_ms: int


class Store(Protocol):
    description: str  # holds no secret

    async def open(self) -> list[str]:
        """Connect, and return warnings about settings that could lose data."""

    async def close(self) -> None: ...

    async def create(
        self,
        name: str,
        revision: Revision,
        checkpoint: Checkpoint,
        blobs: Mapping[str, bytes],
        replace: bool | Revision,
    ) -> bool:
        """Start a history. False if the name is taken, unless `replace` is True or its revision.

        Replacing a model keeps its pending area and its versions.
        """

    async def delete(self, name: str) -> bool: ...

    async def retired(self, name: str, incarnation: str) -> bool:
        """Whether deleting or replacing ended this history, among the last 64 in 30 days."""

    async def names(self, after: str, limit: int) -> list[str]:
        """Names in order. After a crash, one may be left that has no head."""

    async def count(self) -> int: ...

    async def heads(self, names: Sequence[str]) -> dict[str, Head | None]:
        """None for a model that does not exist; no item for one on a shard out of reach."""

    async def append(
        self, name: str, incarnation: str, entries: Mapping[str, bytes], erases: bool = False
    ) -> Head | None:
        """Add entries, each under a key never used before, and return the head before them.

        None, with nothing written, if that incarnation is gone.
        """

    async def log(self, name: str, after: int, limit: int) -> tuple[Head, list[Record]] | None:
        """The head and the first records that are kept past a sequence."""

    async def blobs(self, name: str, keys: Sequence[str]) -> list[bytes | None]: ...

    async def quarantine(self, name: str, revision: Revision) -> None:
        """Flag the entry that made this revision, unless it is gone or a checkpoint includes it."""

    async def checkpoints(self, name: str) -> tuple[Head, list[Checkpoint]] | None:
        """The head, and the current checkpoint followed by the previous one, if there is one."""

    async def commit(
        self,
        name: str,
        revision: Revision,
        seen: Head,
        checkpoint: Checkpoint,
        blobs: Mapping[str, bytes],
        spare: Checkpoint | None = None,
    ) -> bool:
        """Make a checkpoint current, keep the one that was, and trim the log up to that one.

        A `spare` of the same revision is kept in place of the one that was, so that everything
        earlier is erased.

        Refused unless the revision is in the log past the current checkpoint, the head's
        checkpoint and quarantine count are still as `seen`, and every blob is there.
        """

    async def discard(self, name: str, incarnation: str, sequence: int) -> None:
        """Drop the current checkpoint, if it is at this sequence, in favour of the previous one."""

    async def hold(self, name: str, objects: Sequence[Held], now_ms: int, most: int) -> bool:
        """Keep objects with distinct ids, replacing earlier ones. False if past `most`."""

    async def held(self, name: str, ids: Sequence[str], now_ms: int) -> list[bytes | None]: ...

    async def waiting(
        self, name: str, order: Order, after: tuple[float, str] | None, limit: int, now_ms: int
    ) -> list[Held]:
        """Objects by falling (doubt, id) or rising (expiry, id), strictly past such a pair."""

    async def release(self, name: str, ids: Sequence[str]) -> None: ...

    async def expire(self, name: str, now_ms: int) -> Head | None:
        """Drop and count the pending objects whose time is up, and return the head after that."""

    async def save_version(
        self, name: str, version: str, about: bytes, data: bytes, most: int, replaces: bytes
    ) -> Saving:
        """Keep data under a name, unless the model has `most` others.

        `replaces` is what the version must be about now, or empty if there must be none.
        """

    async def versions(self, name: str) -> dict[str, bytes] | None:
        """What each version is about; None if there is no such model."""

    async def version_data(self, name: str, version: str) -> bytes | None: ...

    async def delete_version(self, name: str, version: str) -> bool: ...

    async def purge(self) -> None:
        """Clear the store's files of what was deleted or erased, if a crash left that undone."""
