"""Someone else's Redis Stream, read in a consumer group as batches that outlive their reader.

Each batch is read under a consumer name of its own. So Redis records, in the same step that
delivers them, which messages make up the batch, and whoever finds it unfinished gets exactly the
same messages under the same name. The name can then serve as the id that makes a retry harmless.
"""

import dataclasses
import secrets
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from hedgerow_service.errors import HedgerowError, InputError, UnavailableError
from hedgerow_service.store.redis_links import Command, links_to
from hedgerow_service.store.redis_url import RedisAddress

_PREFIX = "batch-"
_BLOCK_SECONDS = 1.0

# KEYS: the stream, the dead letters. ARGV: group, batch, then id, cause and text of each letter.
# Deleting a consumer acknowledges its messages, and only one caller finds it there.
_FINISH = """#!lua flags=allow-oom
if #redis.call('XPENDING', KEYS[1], ARGV[1], '-', '+', 1, ARGV[2]) == 0 then return 0 end
for i = 3, #ARGV, 3 do
  redis.call('XADD', KEYS[2], '*', 'id', ARGV[i], 'cause', ARGV[i + 1], 'message', ARGV[i + 2])
end
return redis.call('XGROUP', 'DELCONSUMER', KEYS[1], ARGV[1], ARGV[2])"""

# ARGV: group, batch, and the names of its halves. XCLAIM would drop a deleted message unreported,
# so it is left in the old batch.
_SPLIT = """#!lua flags=allow-oom
local pending = redis.call('XPENDING', KEYS[1], ARGV[1], '-', '+', 1000000, ARGV[2])
for i, message in ipairs(pending) do
  local id, half = message[1], i <= #pending / 2 and ARGV[3] or ARGV[4]
  if #redis.call('XRANGE', KEYS[1], id, id) == 1 then
    redis.call('XCLAIM', KEYS[1], ARGV[1], half, 0, id, 'JUSTID')
  end
end"""

# ARGV: group, prefix, and the least idle milliseconds. Returns each unfinished batch with its first
# id, and deletes the names that got no message.
_UNFINISHED = """#!lua flags=allow-oom
local found = {}
for _, consumer in ipairs(redis.call('XINFO', 'CONSUMERS', KEYS[1], ARGV[1])) do
  local name, idle = consumer[2], consumer[6]
  if string.sub(name, 1, #ARGV[2]) == ARGV[2] and idle >= tonumber(ARGV[3]) then
    local first = redis.call('XPENDING', KEYS[1], ARGV[1], '-', '+', 1, name)[1]
    if first then
      found[#found + 1] = {first[1], name}
    else
      redis.call('XGROUP', 'DELCONSUMER', KEYS[1], ARGV[1], name)
    end
  end
end
return found"""


class Delivery(NamedTuple):
    name: str
    ids: Sequence[str]
    messages: Sequence[Mapping[bytes, bytes]]  # empty where one has been deleted since


class Letter(NamedTuple):
    """A message that could not be used."""

    id: str
    cause: str
    message: str


class Stream:
    def __init__(
        self, address: RedisAddress, key: str, group: str, dead_letters: str | None
    ) -> None:
        # A cluster lets one script touch two keys only if they hash alike.
        tagged = f"{{{key}}}" if address.kind == "cluster" and "{" not in key else key
        self.dead_letters = dead_letters or f"{tagged}:dead"
        if self.dead_letters == key:
            raise InputError("dead letters need a stream of their own")
        self._key, self._group = key, group
        self._address = address
        self._links = links_to(dataclasses.replace(address, role="the stream's Redis"))
        self._unused: str | None = None  # a name that is known to have got no message

    async def open(self) -> bool:
        """Join the group, which a first run starts at the oldest message. False if no stream."""
        [kind] = await self._run(("TYPE", self._key))
        # Both keys at once, so that a cluster refuses now what it would refuse later.
        *_, dead_kind = await self._run(
            ("EXISTS", self._key, self.dead_letters), ("TYPE", self.dead_letters)
        )
        for key, its in (self._key, kind), (self.dead_letters, dead_kind):
            if its not in (b"stream", b"none"):
                raise InputError(f"the key {key!r} holds a {its.decode()}, not a stream")
        try:
            await self._run(("XGROUP", "CREATE", self._key, self._group, 0, "MKSTREAM"))
        except UnavailableError as error:
            if "BUSYGROUP" not in str(error):
                raise
        return bool(kind == b"stream")

    async def close(self) -> None:
        await self._links.close()

    async def take(self, count: int, wait: bool) -> Delivery | None:
        """The next messages. If this fails, they may be among the `unfinished`."""
        name, self._unused = self._unused or _new_name(), None
        block = ("BLOCK", int(1000 * min(_BLOCK_SECONDS, self._address.timeout / 2)) + 1)
        delivery = await self._read(name, ">", "COUNT", count, *(block if wait else ()))
        if delivery is None:
            self._unused = name
        return delivery

    async def unfinished(self, idle_seconds: float) -> list[str]:
        """The batches that nobody has touched for so long, oldest first."""
        found = await self._eval(_UNFINISHED, _PREFIX, int(idle_seconds * 1000))
        found.sort(key=lambda batch: [*map(int, batch[0].split(b"-"))])
        return [name.decode() for _, name in found]

    async def again(self, name: str) -> Delivery | None:
        """A batch once more, unless it has been finished."""
        return await self._read(name, "0")

    async def split(self, name: str) -> list[str]:
        """Make two batches of one. Deleted messages stay in the old one."""
        halves = [_new_name(), _new_name()]
        await self._eval(_SPLIT, name, *halves)
        return halves

    async def finish(self, name: str, letters: Sequence[Letter]) -> bool:
        """Acknowledge a batch and post its dead letters. False if that had been done already."""
        return bool(await self._eval(_FINISH, name, *(part for one in letters for part in one)))

    async def lag(self) -> int | None:
        """The messages not yet finished. Redis cannot count them past a deleted one."""
        [groups] = await self._run(("XINFO", "GROUPS", self._key))
        for fields in groups:
            group = _mapping(fields)
            if group[b"name"] == self._group.encode() and group.get(b"lag") is not None:
                return int(group[b"lag"] + group[b"pending"])
        return None

    async def _read(self, name: str, start: str, *options: str | int) -> Delivery | None:
        command = ("XREADGROUP", "GROUP", self._group, name, *options, "STREAMS", self._key, start)
        [streams] = await self._run(command)
        if not (entries := streams and streams[0][1]):
            return None
        ids = [its_id.decode() for its_id, _ in entries]
        return Delivery(name, ids, [_mapping(fields or ()) for _, fields in entries])

    async def _eval(self, script: str, *arguments: str | int) -> Any:
        keys = (self._key, self.dead_letters)
        return (await self._run(("EVAL", script, 2, *keys, self._group, *arguments)))[0]

    async def _run(self, *commands: Command) -> list[Any]:
        try:
            return await self._links.run(self._key, commands)
        except UnavailableError as error:
            if "NOGROUP" in str(error) or "no such key" in str(error):
                # Making it anew would start from the oldest message, which may have been learned.
                raise HedgerowError(
                    f"the stream {self._key!r} or its group {self._group!r} is gone"
                ) from None
            raise


def _new_name() -> str:
    return _PREFIX + secrets.token_hex(12)


def _mapping(fields: Sequence[Any]) -> dict[bytes, Any]:
    return dict(zip(fields[::2], fields[1::2], strict=True))
