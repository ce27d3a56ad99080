"""The store on Redis 7 or later. This is the only module that names its keys."""

import asyncio
import contextlib
import functools
import secrets
from collections.abc import Iterator, Mapping, Sequence
from importlib import resources
from typing import Any, cast

from hedgerow_service.errors import DamagedError, HedgerowError, StoreFullError, UnavailableError
from hedgerow_service.revision import Revision
from hedgerow_service.store.base import Checkpoint, Head, Held, Order, Record, Saving
from hedgerow_service.store.redis_health import check_commands, settings_warnings
from hedgerow_service.store.redis_links import Command, Link, links_to
from hedgerow_service.store.redis_url import RedisAddress

Blobs = Mapping[str, bytes | memoryview]

_PREFIX = "hedgerow:v1"
_NAMES = f"{_PREFIX}:models"
_KINDS: tuple[str, ...] = ("head", "log", "blobs", "pending", "expiries", "doubts")
_KINDS += ("versions", "version_parts", "retired", "uploads")
_HEAD: tuple[str, ...] = ("incarnation", "sequence", "digest", "current", "current_state")
_HEAD += ("quarantined", "pending", "expired", "longest_wait_ms", "erase_through")
_BLOB_BYTES_GUESS = 256 << 10  # only lengthens the timeout of a read
# Redis drops a client or a replica whose buffer passes a limit, so a large write goes in steps.
_STEP_BYTES = 8 << 20
_COUNT_REPLICAS = ("WAIT", 1000, 200)  # An ACL may deny INFO, which would count them too.


def _key(name: str, kind: str) -> str:
    return f"{_PREFIX}:{{{name}}}:{kind}"


@functools.cache
def _source(script: str) -> bytes:
    folder = resources.files("hedgerow_service.store") / "scripts"
    flags, _, body = (folder / f"{script}.lua").read_bytes().partition(b"\n")
    return b"\n".join([flags, (folder / "common.lua").read_bytes(), body])


def _eval(script: str, name: str, *arguments: str | bytes | memoryview | float) -> Command:
    # Not EVALSHA: after a restart or failover it would fail inside a transaction that had begun.
    keys = [_key(name, kind) for kind in _KINDS]
    return ("EVAL", _source(script), len(keys), *keys, *arguments)


def _pairs(blobs: Blobs) -> list[str | bytes | memoryview]:
    return [item for pair in blobs.items() for item in pair]


def _size(blobs: Blobs) -> int:
    return sum(map(len, blobs.values()))


def _steps(blobs: Blobs) -> Iterator[Blobs]:
    step: dict[str, bytes | memoryview] = {}
    size = 0
    for key, data in blobs.items():
        if step and size + len(data) > _STEP_BYTES:
            yield step
            step, size = {}, 0
        step[key] = data
        size += len(data)
    yield step


def _fields(checkpoint: Checkpoint) -> tuple[int, str, bytes, str]:
    return (*checkpoint[:3], " ".join(checkpoint.keys))


def _head(fields: Sequence[Any] | None) -> Head | None:
    if not fields or fields[0] is None:
        return None
    incarnation, sequence, digest, checkpoint, state, *counts = fields
    revision = Revision(incarnation.decode(), int(sequence), digest.decode())
    return Head(revision, int(checkpoint), state.decode(), *(int(n or 0) for n in counts))


class RedisStore:
    """Implements `Store`."""

    def __init__(self, address: RedisAddress, wait_replicas: int) -> None:
        self.description = address.description
        self._address = address
        self._wait_replicas = wait_replicas
        self._links = links_to(address)
        self._may_wait = True

    async def open(self) -> list[str]:
        warnings = []
        for master in await self._links.masters():
            warnings += await settings_warnings(master, self._address, self._wait_replicas)
            self._may_wait &= await check_commands(master, _NAMES, self._wait_replicas)
        if not self._may_wait:
            warnings.append("Redis refuses WAIT, so a large write may outrun its replicas.")
        return list(dict.fromkeys(warnings))

    async def close(self) -> None:
        await self._links.close()

    async def create(
        self,
        name: str,
        revision: Revision,
        checkpoint: Checkpoint,
        blobs: Mapping[str, bytes],
        replace: bool | Revision,
    ) -> bool:
        # The list of names is in another slot. Entering the name on both sides of the write
        # means that neither a crash nor a racing delete leaves a model unlisted.
        await self._on_names("ZADD", 0, name)
        history = (revision.incarnation, revision.digest)
        allowed = "any" if replace is True else str(replace or "")
        script = _eval("create", name, allowed, *history, *_fields(checkpoint), " ".join(blobs))
        made = self._require_complete(await self._write_large(name, script, blobs))
        await self._on_names("ZADD", 0, name)
        return bool(made)

    async def delete(self, name: str) -> bool:
        deleted = await self._write(name, _eval("delete", name), {})
        await self._on_names("ZREM", name)
        if await self._call(name, ("EXISTS", _key(name, "head"))):
            await self._on_names("ZADD", 0, name)
        return bool(deleted)

    async def retired(self, name: str, incarnation: str) -> bool:
        return await self._call(name, ("LPOS", _key(name, "retired"), incarnation)) is not None

    async def names(self, after: str, limit: int) -> list[str]:
        names = await self._on_names("ZRANGE", f"({after}", "+", "BYLEX", "LIMIT", 0, limit)
        return [name.decode() for name in names]

    async def count(self) -> int:
        return int(await self._on_names("ZCARD"))

    async def heads(self, names: Sequence[str]) -> dict[str, Head | None]:
        shards: dict[Link, list[str]] = {}
        for name in names:
            with contextlib.suppress(UnavailableError):
                shards.setdefault(await self._links.owner(_key(name, "head")), []).append(name)
        heads: dict[str, Head | None] = {}

        async def ask(link: Link, its_names: list[str]) -> None:
            with contextlib.suppress(UnavailableError):
                commands = [("HMGET", _key(name, "head"), *_HEAD) for name in its_names]
                for name, reply in zip(its_names, await link.exchange(commands), strict=True):
                    if not isinstance(reply, Exception):
                        heads[name] = _head(reply)

        await asyncio.gather(*(ask(*shard) for shard in shards.items()))
        if len(heads) < len(names):
            self._links.distrust()
        return heads

    async def append(
        self, name: str, incarnation: str, entries: Mapping[str, bytes], erases: bool = False
    ) -> Head | None:
        script = _eval("append", name, incarnation, int(erases), *entries)
        return _head(await self._write(name, script, entries))

    async def log(self, name: str, after: int, limit: int) -> tuple[Head, list[Record]] | None:
        fields, rows = await self._call(name, _eval("log", name, after + 1, limit))
        records = [
            Record(int(place.partition(b"-")[0]), digest.decode(), key.decode(), size, bool(flag))
            for place, digest, key, size, flag in rows
        ]
        return (head, records) if (head := _head(fields)) else None

    async def blobs(self, name: str, keys: Sequence[str]) -> list[bytes | None]:
        if not keys:
            return []
        command = ("HMGET", _key(name, "blobs"), *keys)
        return list(await self._call(name, command, min(len(keys), 256) * _BLOB_BYTES_GUESS))

    async def quarantine(self, name: str, revision: Revision) -> None:
        await self._call(name, _eval("quarantine", name, *revision))

    async def checkpoints(self, name: str) -> tuple[Head, list[Checkpoint]] | None:
        fields, *slots = await self._call(name, _eval("checkpoints", name))
        checkpoints = [
            Checkpoint(int(sequence), state.decode(), manifest or b"", tuple(keys.decode().split()))
            for sequence, state, manifest, keys in slots
            if sequence is not None
        ]
        return (head, checkpoints) if (head := _head(fields)) else None

    async def commit(
        self,
        name: str,
        revision: Revision,
        seen: Head,
        checkpoint: Checkpoint,
        blobs: Mapping[str, bytes],
        spare: Checkpoint | None = None,
    ) -> bool:
        expected = (revision.incarnation, revision.digest, seen.checkpoint, seen.quarantined)
        extra = _fields(spare) if spare else ()
        script = _eval("commit", name, *expected, *_fields(checkpoint), " ".join(blobs), *extra)
        try:
            return bool(await self._write_large(name, script, blobs, replicated=False))
        except StoreFullError:
            # This is the write that frees a full Redis's memory, so it is let past the limit.
            return bool(await self._upload(name, script, blobs, "blobs", False, forced=True))

    async def discard(self, name: str, incarnation: str, sequence: int) -> None:
        await self._call(name, _eval("discard", name, incarnation, sequence))

    async def hold(self, name: str, objects: Sequence[Held], now_ms: int, most: int) -> bool:
        fields = [field for held in objects for field in held]
        size = sum(len(held.data) for held in objects)
        return bool(await self._call(name, _eval("hold", name, now_ms, most, *fields), size))

    async def held(self, name: str, ids: Sequence[str], now_ms: int) -> list[bytes | None]:
        return list(await self._call(name, _eval("held", name, now_ms, *ids)))

    async def waiting(
        self, name: str, order: Order, after: tuple[float, str] | None, limit: int, now_ms: int
    ) -> list[Held]:
        script = _eval("waiting", name, now_ms, limit, order, *(after or ()))
        while (found := await self._call(name, script)) is None:
            pass
        return [
            Held(its_id.decode(), data, float(doubt), int(float(expiry)))
            for its_id, data, doubt, expiry in found
        ]

    async def release(self, name: str, ids: Sequence[str]) -> None:
        await self._call(name, _eval("release", name, *ids))

    async def expire(self, name: str, now_ms: int) -> Head | None:
        while (fields := await self._call(name, _eval("expire", name, now_ms))) is None:
            pass
        return _head(fields)

    async def save_version(
        self, name: str, version: str, about: bytes, data: bytes, most: int, replaces: bytes
    ) -> Saving:
        token, whole = secrets.token_hex(8), memoryview(data)
        parts = {
            f"{token}/{start}": whole[start : start + _STEP_BYTES]
            for start in range(0, len(data), _STEP_BYTES)
        }
        script = _eval("save_version", name, version, " ".join(parts), about, most, replaces)
        outcome = await self._write_large(name, script, parts, "version_parts")
        return cast(Saving, self._require_complete(outcome).decode())

    async def versions(self, name: str) -> dict[str, bytes] | None:
        fields = await self._call(name, _eval("versions", name))
        if fields is None:
            return None
        pairs = zip(fields[::2], fields[1::2], strict=True)
        return {version.decode(): saved.partition(b"\n")[2] for version, saved in pairs}

    async def version_data(self, name: str, version: str) -> bytes | None:
        seen = None
        # Parts go missing if the version is replaced or deleted while they are being read.
        while saved := await self._call(name, ("HGET", _key(name, "versions"), version)):
            if saved == seen:
                raise DamagedError(f"a part of version {version!r} of {name!r} is missing")
            seen = saved
            parts = [
                await self._call(name, ("HGET", _key(name, "version_parts"), key), _STEP_BYTES)
                for key in saved.partition(b"\n")[0].split()
            ]
            if None not in parts:
                return b"".join(parts)
        return None

    async def delete_version(self, name: str, version: str) -> bool:
        return bool(await self._write(name, _eval("delete_version", name, version), {}))

    async def purge(self) -> None:
        """Redis rewrites its own files, as its settings say."""

    async def _on_names(self, command: str, *arguments: str | int) -> Any:
        return (await self._links.run(_NAMES, [(command, _NAMES, *arguments)]))[0]

    async def _call(self, name: str, command: Command, size: int = 0) -> Any:
        return (await self._links.run(_key(name, "head"), [command], size))[0]

    def _require_complete(self, result: Any) -> Any:
        if result is None:
            raise UnavailableError(f"a write to {self.description} was cut short; send it again")
        return result

    async def _write_large(
        self, name: str, script: Command, blobs: Blobs, kind: str = "blobs", replicated: bool = True
    ) -> Any:
        write = self._write if _size(blobs) <= _STEP_BYTES else self._upload
        return await write(name, script, blobs, kind, replicated)

    async def _upload(
        self,
        name: str,
        script: Command,
        blobs: Blobs,
        kind: str,
        replicated: bool,
        forced: bool = False,
    ) -> Any:
        """Put blobs in place at the replicas' pace, and then run the script that claims them."""
        upload = (_KINDS.index(kind) + 1, " ".join(blobs))
        note = _eval("upload", name, *upload)
        try:
            replicas = 0
            if self._may_wait:
                _, replicas = await self._links.run(_key(name, "head"), [note, _COUNT_REPLICAS])
            for step in _steps(blobs):
                # Only a script can write to a full Redis, but large values are slow to pass to it.
                command, plain = ((*note, *_pairs(step)), {}) if forced else (note, step)
                _, replicas = await self._send(name, command, plain, kind, replicas, _size(step))
            return await self._write(name, script, {}, kind, replicated)
        except HedgerowError:
            with contextlib.suppress(HedgerowError):
                await self._call(name, _eval("abandon", name, *upload))
            raise

    async def _write(
        self, name: str, script: Command, blobs: Blobs, kind: str = "blobs", replicated: bool = True
    ) -> Any:
        wanted = self._wait_replicas if replicated else 0
        result, confirmed = await self._send(name, script, blobs, kind, wanted, _size(blobs))
        if confirmed < wanted:
            raise UnavailableError(
                f"only {confirmed} of {wanted} replicas of {self.description} confirmed the write"
            )
        return result

    async def _send(
        self, name: str, script: Command, blobs: Blobs, kind: str, replicas: int, size: int
    ) -> tuple[Any, int]:
        """Run a script in one transaction with its blobs; count the replicas that confirm it."""
        commands = [script]
        if blobs:
            commands = [("MULTI",), ("HSET", _key(name, kind), *_pairs(blobs)), script, ("EXEC",)]
        if replicas:
            commands.append(("WAIT", replicas, max(1, int(self._address.seconds_for(size) * 400))))
        replies = await self._links.run(_key(name, "head"), commands, size)
        confirmed = replies.pop() if replicas else 0
        result = replies[-1][-1] if blobs else replies[-1]
        if isinstance(result, Exception):
            raise (await self._links.owner(_key(name, "head"))).failure(result)
        return result, confirmed
