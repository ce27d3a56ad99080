"""The embedded store: one SQLite file, which the processes of one machine may share."""

import asyncio
import functools
import logging
import sqlite3
import time
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from hedgerow_service.errors import StoreFullError, UnavailableError, VersionError
from hedgerow_service.revision import Revision
from hedgerow_service.store import migrate
from hedgerow_service.store.base import Checkpoint, Head, Held, Order, Record, Saving

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_log = logging.getLogger(__name__)

_LOCK_WAIT_SECONDS = 10


class _Transaction:
    """Turns a plain method into a coroutine that runs as one transaction in the store's thread."""

    def __init__(self, begin: str, then_purge: bool = False) -> None:
        self._begin, self._then_purge = begin, then_purge

    def __call__(
        self, method: Callable[Concatenate["SqliteStore", Arguments], Result]
    ) -> Callable[Concatenate["SqliteStore", Arguments], Coroutine[Any, Any, Result]]:
        @functools.wraps(method)
        async def call(
            store: "SqliteStore", /, *args: Arguments.args, **kwargs: Arguments.kwargs
        ) -> Result:
            def transact() -> Result:
                with store._db:
                    store._db.execute(self._begin)
                    result = method(store, *args, **kwargs)
                if self._then_purge:
                    store._purge()
                return result

            return await store._in_thread(transact)

        return call


_reads = _Transaction("BEGIN")
_writes = _Transaction("BEGIN IMMEDIATE")
_erases = _Transaction("BEGIN IMMEDIATE", then_purge=True)


class SqliteStore:
    """Implements `Store`."""

    _db: sqlite3.Connection

    def __init__(self, folder: Path) -> None:
        self.description = str(folder)
        self._file = folder / "hedgerow.sqlite3"
        self._thread = ThreadPoolExecutor(1, "hedgerow-sqlite")

    async def open(self) -> list[str]:
        await self._in_thread(self._connect)
        return []

    async def close(self) -> None:
        if hasattr(self, "_db"):
            await self._in_thread(self._db.close)
        self._thread.shutdown(wait=False)

    def _connect(self) -> None:
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._db = sqlite3.connect(self._file, _LOCK_WAIT_SECONDS, isolation_level=None)
        if migrate.format_of(self._db) > migrate.FORMAT:
            raise VersionError(f"a newer Hedgerow wrote the store {self.description}")
        self._until_unlocked("PRAGMA journal_mode = WAL", "wal")
        self._db.executescript(
            "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
            " PRAGMA journal_size_limit = 67108864"
        )
        migrate.upgrade(self._db)

    def _until_unlocked(self, pragma: str, success: object) -> None:
        """Run a pragma for which SQLite does not wait while another process runs the same."""
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        while time.monotonic() < deadline:
            try:
                if self._one(pragma) == success:
                    return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
            time.sleep(0.01)
        raise sqlite3.OperationalError(f"{pragma} did not succeed; the database may be locked")

    async def purge(self) -> None:
        await self._in_thread(self._purge)

    def _purge(self) -> None:
        """Rewrite the file and empty the write-ahead log, if an erasure has asked for that.

        `secure_delete` is not enough: it misses the copies that moving rows leaves in a page.
        """
        try:
            if due := self._one("SELECT max(id) FROM purges_due"):
                try:
                    self._db.execute("VACUUM")
                finally:
                    self._until_unlocked("PRAGMA wal_checkpoint(TRUNCATE)", 0)
                self._db.execute("DELETE FROM purges_due WHERE id <= ?", [due])
        except sqlite3.OperationalError as error:  # Deleting must work on a full disk too.
            _log.warning("erased data may stay in %s until the next try: %s", self._file, error)

    def _request_purge(self) -> None:
        self._db.execute("INSERT INTO purges_due DEFAULT VALUES")

    async def _in_thread(self, work: Callable[[], Result]) -> Result:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
                raise StoreFullError(f"the disk of the store {self.description} is full") from None
            raise UnavailableError(f"the store {self.description} is unusable: {error}") from None

    @_erases
    def create(
        self,
        name: str,
        revision: Revision,
        checkpoint: Checkpoint,
        blobs: Mapping[str, bytes],
        replace: bool | Revision,
    ) -> bool:
        if head := self._head(name):
            if replace not in (True, head.revision):
                return False
            self._request_purge()
        self._retire(name)
        for table in ("log", "checkpoints", "blobs"):
            self._db.execute(f"DELETE FROM {table} WHERE name = ?", [name])
        self._db.execute(
            "INSERT INTO models (name, incarnation, sequence, digest) VALUES (?1, ?2, ?3, ?4)"
            " ON CONFLICT (name) DO UPDATE"
            " SET incarnation = ?2, sequence = ?3, digest = ?4, quarantined = 0, erase_through = 0",
            [name, *revision],
        )
        self._set_checkpoints(name, [checkpoint], blobs)
        return True

    @_erases
    def delete(self, name: str) -> bool:
        self._retire(name)
        return self._erase("DELETE FROM models WHERE name = ?", name)

    @_reads
    def retired(self, name: str, incarnation: str) -> bool:
        query = "SELECT 1 FROM retired WHERE name = ? AND incarnation = ?"
        return bool(self._one(query, name, incarnation))

    @_reads
    def names(self, after: str, limit: int) -> list[str]:
        return self._column(
            "SELECT name FROM models WHERE name > ? ORDER BY name LIMIT ?", after, limit
        )

    @_reads
    def count(self) -> int:
        return int(self._one("SELECT count(*) FROM models"))

    @_reads
    def heads(self, names: Sequence[str]) -> dict[str, Head | None]:
        return {name: self._head(name) for name in names}

    @_writes
    def append(
        self, name: str, incarnation: str, entries: Mapping[str, bytes], erases: bool = False
    ) -> Head | None:
        head = self._head(name)
        if head is None or head.revision.incarnation != incarnation:
            return None
        revision = head.revision
        for key, payload in entries.items():
            revision = revision.after(key)
            record = [name, revision.sequence, revision.digest, key, len(payload)]
            self._db.execute("INSERT INTO log VALUES (?, ?, ?, ?, ?, 0)", record)
        self._add_blobs(name, entries)
        self._db.execute(
            "UPDATE models SET sequence = ?, digest = ?, erase_through = ? WHERE name = ?",
            [*revision[1:], revision.sequence if erases else head.erase_through, name],
        )
        return head

    @_reads
    def log(self, name: str, after: int, limit: int) -> tuple[Head, list[Record]] | None:
        rows = self._db.execute(
            "SELECT sequence, digest, key, size, quarantined FROM log"
            " WHERE name = ? AND sequence > ? ORDER BY sequence LIMIT ?",
            [name, after, limit],
        )
        records = [Record._make((*fields, bool(flag))) for *fields, flag in rows]
        return (head, records) if (head := self._head(name)) else None

    @_reads
    def blobs(self, name: str, keys: Sequence[str]) -> list[bytes | None]:
        query = "SELECT CAST(data AS BLOB) FROM blobs WHERE name = ? AND key = ?"
        return [self._one(query, name, key) for key in keys]

    @_writes
    def quarantine(self, name: str, revision: Revision) -> None:
        if self._is_open_entry(name, revision):
            flagged = self._db.execute(
                "UPDATE log SET quarantined = 1"
                " WHERE name = ? AND sequence = ? AND NOT quarantined",
                [name, revision.sequence],
            ).rowcount
            self._db.execute(
                "UPDATE models SET quarantined = quarantined + ? WHERE name = ?", [flagged, name]
            )

    @_reads
    def checkpoints(self, name: str) -> tuple[Head, list[Checkpoint]] | None:
        return (head, self._checkpoints(name)) if (head := self._head(name)) else None

    @_erases
    def commit(
        self,
        name: str,
        revision: Revision,
        seen: Head,
        checkpoint: Checkpoint,
        blobs: Mapping[str, bytes],
        spare: Checkpoint | None = None,
    ) -> bool:
        head, keys = self._head(name), checkpoint.keys + (spare.keys if spare else ())
        exists = "SELECT 1 FROM blobs WHERE name = ? AND key = ?"
        if not (
            head
            and (head.checkpoint, head.quarantined) == (seen.checkpoint, seen.quarantined)
            and self._is_open_entry(name, revision)
            and all(key in blobs or self._one(exists, name, key) for key in keys)
        ):
            return False
        previous = spare or self._checkpoints(name)[0]
        self._set_checkpoints(name, [checkpoint, previous], blobs)
        if spare:
            self._request_purge()
        trimmed = "FROM log WHERE name = ? AND sequence <= ?"
        self._drop_blobs(name, self._column(f"SELECT key {trimmed}", name, previous.sequence))
        self._db.execute(f"DELETE {trimmed}", [name, previous.sequence])
        return True

    @_writes
    def discard(self, name: str, incarnation: str, sequence: int) -> None:
        head = self._head(name)
        if head and (head.revision.incarnation, head.checkpoint) == (incarnation, sequence):
            _, *older = self._checkpoints(name)
            if older:
                self._set_checkpoints(name, older, {})

    @_writes
    def hold(self, name: str, objects: Sequence[Held], now_ms: int, most: int) -> bool:
        self._expire(name, now_ms)
        head = self._head(name)
        if head is None:
            return True
        exists = "SELECT 1 FROM pending WHERE name = ? AND id = ?"
        if head.pending + sum(not self._one(exists, name, held.id) for held in objects) > most:
            return False
        waits = [held.expires_ms - now_ms for held in objects]
        longest = max([head.longest_wait_ms if head.pending else 0, *waits])
        self._db.execute("UPDATE models SET longest_wait_ms = ? WHERE name = ?", [longest, name])
        self._release(name, [held.id for held in objects])
        self._db.executemany(
            "INSERT INTO pending (name, id, data, doubt, expires_ms) VALUES (?, ?, ?, ?, ?)",
            [(name, *held) for held in objects],
        )
        return True

    @_reads
    def held(self, name: str, ids: Sequence[str], now_ms: int) -> list[bytes | None]:
        query = "SELECT data FROM pending WHERE name = ? AND id = ? AND expires_ms > ?"
        return [self._one(query, name, each, now_ms) for each in ids]

    @_writes
    def release(self, name: str, ids: Sequence[str]) -> None:
        self._release(name, ids)

    @_writes
    def waiting(
        self, name: str, order: Order, after: tuple[float, str] | None, limit: int, now_ms: int
    ) -> list[Held]:
        self._expire(name, now_ms)
        key, past, way = ("doubt", "<", "DESC") if order == "doubt" else ("expires_ms", ">", "ASC")
        rows = self._db.execute(
            "SELECT id, data, doubt, expires_ms FROM pending WHERE name = ?"
            + (f" AND ({key}, id) {past} (?, ?)" if after else "")
            + f" ORDER BY {key} {way}, id {way} LIMIT ?",
            [name, *(after or ()), limit],
        )
        return list(map(Held._make, rows))

    @_writes
    def expire(self, name: str, now_ms: int) -> Head | None:
        self._expire(name, now_ms)
        return self._head(name)

    @_writes
    def save_version(
        self, name: str, version: str, about: bytes, data: bytes, most: int, replaces: bytes
    ) -> Saving:
        if not self._head(name):
            return "no model"
        saved = dict(self._db.execute("SELECT version, about FROM versions WHERE name = ?", [name]))
        if saved.get(version, b"") != replaces:
            return "conflict"
        if version not in saved and len(saved) >= most:
            return "full"
        self._db.execute("REPLACE INTO versions VALUES (?, ?, ?, ?)", [name, version, about, data])
        return "saved"

    @_reads
    def versions(self, name: str) -> dict[str, bytes] | None:
        rows = self._db.execute("SELECT version, about FROM versions WHERE name = ?", [name])
        found = dict(rows.fetchall())
        return found if self._head(name) else None

    @_reads
    def version_data(self, name: str, version: str) -> bytes | None:
        query = "SELECT CAST(data AS BLOB) FROM versions WHERE name = ? AND version = ?"
        data: bytes | None = self._one(query, name, version)
        return data

    @_erases
    def delete_version(self, name: str, version: str) -> bool:
        return self._erase("DELETE FROM versions WHERE name = ? AND version = ?", name, version)

    def _erase(self, query: str, *values: object) -> bool:
        if deleted := self._db.execute(query, values).rowcount > 0:
            self._request_purge()
        return deleted

    def _retire(self, name: str) -> None:
        self._db.execute(
            "INSERT INTO retired SELECT name, incarnation, julianday() FROM models WHERE name = ?",
            [name],
        )
        self._db.execute("DELETE FROM retired WHERE day < julianday() - 30")
        self._db.execute(
            "DELETE FROM retired WHERE rowid IN"
            " (SELECT rowid FROM retired WHERE name = ? ORDER BY rowid DESC LIMIT -1 OFFSET 64)",
            [name],
        )

    def _one(self, query: str, *values: object) -> Any:
        row = self._db.execute(query, values).fetchone()
        return row[0] if row else None

    def _column(self, query: str, *values: object) -> list[Any]:
        return [row[0] for row in self._db.execute(query, values)]

    def _head(self, name: str) -> Head | None:
        row = self._db.execute(
            "SELECT incarnation, m.sequence, digest, c.sequence, state_digest, quarantined,"
            " pending, expired, longest_wait_ms, erase_through"
            " FROM models m JOIN checkpoints c USING (name)"
            " WHERE name = ? ORDER BY c.id DESC LIMIT 1",
            [name],
        ).fetchone()
        return Head(Revision(*row[:3]), *row[3:]) if row else None

    def _is_open_entry(self, name: str, revision: Revision) -> bool:
        """Whether the revision is in the log, past the current checkpoint."""
        head = self._head(name)
        query = "SELECT digest FROM log WHERE name = ? AND sequence = ?"
        return (
            head is not None
            and head.revision.incarnation == revision.incarnation
            and revision.sequence > head.checkpoint
            and self._one(query, name, revision.sequence) == revision.digest
        )

    def _checkpoints(self, name: str) -> list[Checkpoint]:
        rows = self._db.execute(
            "SELECT sequence, state_digest, CAST(manifest AS BLOB), keys FROM checkpoints"
            " WHERE name = ? ORDER BY id DESC",
            [name],
        )
        return [Checkpoint._make((*fields, tuple(keys.split()))) for *fields, keys in rows]

    def _set_checkpoints(
        self, name: str, kept: Sequence[Checkpoint], blobs: Mapping[str, bytes]
    ) -> None:
        """Keep only these, the current one first, and drop the blobs that they do not use."""
        unused = {key for checkpoint in self._checkpoints(name) for key in checkpoint.keys}
        self._drop_blobs(name, unused.difference(*(checkpoint.keys for checkpoint in kept)))
        self._db.execute("DELETE FROM checkpoints WHERE name = ?", [name])
        for sequence, state_digest, manifest, keys in reversed(kept):
            row = [name, sequence, state_digest, " ".join(keys), manifest]
            self._db.execute("INSERT INTO checkpoints VALUES (NULL, ?, ?, ?, ?, ?)", row)
        self._add_blobs(name, blobs)

    def _add_blobs(self, name: str, blobs: Mapping[str, bytes]) -> None:
        rows = [(name, key, data) for key, data in blobs.items()]
        self._db.executemany("INSERT INTO blobs VALUES (?, ?, ?)", rows)

    def _drop_blobs(self, name: str, keys: Iterable[str]) -> None:
        rows = [(name, key) for key in keys]
        self._db.executemany("DELETE FROM blobs WHERE name = ? AND key = ?", rows)

    def _expire(self, name: str, now_ms: int) -> None:
        query = "DELETE FROM pending WHERE name = ? AND expires_ms <= ?"
        if gone := self._db.execute(query, [name, now_ms]).rowcount:
            self._db.execute("UPDATE models SET expired = expired + ? WHERE name = ?", [gone, name])

    def _release(self, name: str, ids: Sequence[str]) -> None:
        rows = [(name, each) for each in ids]
        self._db.executemany("DELETE FROM pending WHERE name = ? AND id = ?", rows)
