"""The store on Redis 7 or later. This is the only module that names Redis keys."""

import asyncio
import contextlib
import functools
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import Any

from hedgerow_service.errors import StoreFullError, UnavailableError
from hedgerow_service.revision import Revision
from hedgerow_service.store.base import Checkpoint, Head, Held, Record
from hedgerow_service.store.redis_health import settings_warnings
from hedgerow_service.store.redis_links import ClusterLinks, Command, Link, Links
from hedgerow_service.store.redis_url import RedisAddress

_PREFIX = "hedgerow:v1"
_NAMES = f"{_PREFIX}:models"
_KINDS = ("head", "log", "blobs", "pending", "expiries", "doubts")
_HEAD = ("incarnation", "sequence", "digest", "current", "current_state", "quarantined", "pending")
_BLOB_BYTES_GUESS = 256 << 10  # only lengthens the timeout of a read


def _key(name: str, kind: str) -> str:
    return f"{_PREFIX}:{{{name}}}:{kind}"


@functools.cache
def _source(script: str) -> bytes:
    folder = resources.files("hedgerow_service.store") / "scripts"
    flags, _, body = (folder / f"{script}.lua").read_bytes().partition(b"\n")
    return b"\n".join([flags, (folder / "common.lua").read_bytes(), body])


def _eval(script: str, name: str, *arguments: str | bytes | float) -> Command:
    # Not EVALSHA: after a restart or failover it would fail inside a transaction that had begun.
    keys = [_key(name, kind) for kind in _KINDS]
    return ("EVAL", _source(script), len(keys), *keys, *arguments)


def _pairs(blobs: Mapping[str, bytes]) -> list[str | bytes]:
    return [item for pair in blobs.items() for item in pair]


def _fields(checkpoint: Checkpoint) -> tuple[int, str, bytes, str]:
    return (*checkpoint[:3], " ".join(checkpoint.keys))


def _head(fields: Sequence[Any] | None) -> Head | None:
    if not fields or fields[0] is None:
        return None
    incarnation, sequence, digest, checkpoint, state, quarantined, pending = fields
    revision = Revision(incarnation.decode(), int(sequence), digest.decode())
    return Head(revision, int(checkpoint), state.decode(), int(quarantined), int(pending))


class RedisStore:
    """Implements `Store`."""

    def __init__(self, address: RedisAddress, wait_replicas: int) -> None:
        self.description = address.description
        self._address = address
        self._wait_replicas = wait_replicas
        self._links = (ClusterLinks if address.kind == "cluster" else Links)(address)

    async def open(self) -> list[str]:
        masters = await self._links.masters()
        found = [await settings_warnings(m, self._address, self._wait_replicas) for m in masters]
        return list(dict.fromkeys(warning for warnings in found for warning in warnings))

    async def close(self) -> None:
        await self._links.close()

    async def create(
        self,
        name: str,
        revision: Revision,
        checkpoint: Checkpoint,
        blobs: Mapping[str, bytes],
        replace: bool,
    ) -> bool:
        # The list of names is in another slot. Entering the name on both sides of the write
        # means that neither a crash nor a racing delete leaves a model unlisted.
        await self._on_names("ZADD", 0, name)
        history = (revision.incarnation, revision.digest)
        script = _eval("create", name, int(replace), *history, *_fields(checkpoint))
        made = await self._write(name, script, blobs)
        await self._on_names("ZADD", 0, name)
        return bool(made)

    async def delete(self, name: str) -> bool:
        deleted = await self._write(name, ("UNLINK", *(_key(name, kind) for kind in _KINDS)), {})
        await self._on_names("ZREM", name)
        if await self._call(name, ("EXISTS", _key(name, "head"))):
            await self._on_names("ZADD", 0, name)
        return bool(deleted)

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
        self, name: str, incarnation: str, entries: Mapping[str, bytes]
    ) -> Head | None:
        return _head(await self._write(name, _eval("append", name, incarnation, *entries), entries))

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
    ) -> bool:
        expected = (revision.incarnation, revision.digest, seen.checkpoint, seen.quarantined)
        script = _eval("commit", name, *expected, *_fields(checkpoint))
        try:
            return bool(await self._write(name, script, blobs, replicated=False))
        except StoreFullError:
            size = sum(map(len, blobs.values()))
            return bool(await self._call(name, (*script, *_pairs(blobs)), size))

    async def discard(self, name: str, incarnation: str, sequence: int) -> None:
        await self._call(name, _eval("discard", name, incarnation, sequence))

    async def hold(self, name: str, objects: Sequence[Held], now_ms: int, most: int) -> bool:
        fields = [field for held in objects for field in held]
        size = sum(len(held.data) for held in objects)
        return bool(await self._call(name, _eval("hold", name, now_ms, most, *fields), size))

    async def held(self, name: str, ids: Sequence[str], now_ms: int) -> list[bytes | None]:
        return list(await self._call(name, _eval("held", name, now_ms, *ids)))

    async def doubtful(self, name: str, limit: int, now_ms: int) -> list[bytes]:
        while True:
            found = await self._call(name, _eval("doubtful", name, now_ms, limit))
            if found is not None:
                return list(found)

    async def release(self, name: str, ids: Sequence[str]) -> None:
        await self._call(name, _eval("release", name, *ids))

    async def _on_names(self, command: str, *arguments: str | int) -> Any:
        return (await self._links.run(_NAMES, [(command, _NAMES, *arguments)]))[0]

    async def _call(self, name: str, command: Command, size: int = 0) -> Any:
        return (await self._links.run(_key(name, "head"), [command], size))[0]

    async def _write(
        self, name: str, command: Command, blobs: Mapping[str, bytes], replicated: bool = True
    ) -> Any:
        """Put blobs in place and run a command in one transaction, then wait for the replicas."""
        commands = [command]
        if blobs:
            put = ("HSET", _key(name, "blobs"), *_pairs(blobs))
            commands = [("MULTI",), put, command, ("EXEC",)]
        wanted = self._wait_replicas if replicated else 0
        if wanted:
            commands.append(("WAIT", wanted, max(1, int(self._address.timeout * 400))))
        replies = await self._links.run(_key(name, "head"), commands, sum(map(len, blobs.values())))
        if wanted and (confirmed := replies.pop()) < wanted:
            raise UnavailableError(
                f"only {confirmed} of {wanted} replicas of {self.description} confirmed the write"
            )
        result = replies[-1][-1] if blobs else replies[-1]
        if isinstance(result, Exception):
            raise (await self._links.owner(_key(name, "head"))).failure(result)
        return result
