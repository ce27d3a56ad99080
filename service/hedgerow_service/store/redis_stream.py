"""Someone else's Redis Stream, read in a consumer group as batches that outlive their reader.

Each batch is read under a consumer name of its own. So Redis records, in the same step that
delivers them, which messages make up the batch, and whoever finds it unfinished gets exactly the
same messages under the same name. The name can then serve as the id that makes a retry harmless.
"""

import dataclasses
import re
import secrets
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from hedgerow_service.errors import HedgerowError, InputError, UnavailableError
from hedgerow_service.store.redis_links import Command, links_to
from hedgerow_service.store.redis_url import RedisAddress

BATCH_BYTES_MAX = 4 << 20  # A larger message makes a batch of its own.
DELETED = "it was deleted from the stream before it was known to be learned"

_PREFIX = "batch-"
_BLOCK_SECONDS = 1.0
_SLOWDOWN_MAX = 256
_GONE = re.compile("NOGROUP|no such key")
_DENIED = re.compile("no permissions|executing the script can't|ACL failure|password is missing")

# Every script starts with this, and may run on a full Redis. ARGV[1] is always the group.
_PRELUDE = """#!lua flags=allow-oom
local stream, dead_letters, group = KEYS[1], KEYS[2], ARGV[1]
local function named(fields)
  local values = {}
  for i = 1, #fields, 2 do values[fields[i]] = fields[i + 1] end
  return values
end
local function group_info()
  for _, fields in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
    if named(fields).name == group then return named(fields) end
  end
end
local function pending_of(batch, count)
  return redis.call('XPENDING', stream, group, '-', '+', count, batch)
end
local function bytes_of(entry)
  local bytes = 0
  for _, text in ipairs(entry and entry[2] or {}) do bytes = bytes + #text end
  return bytes
end
"""

# Returns the stream's type, and what is wrong if anything is. A right that only a bad message needs
# is checked now too. A new group counts what was trimmed before it existed as read.
_OPEN = """
for _, key in ipairs(KEYS) do
  local kind = redis.call('TYPE', key).ok
  if kind ~= 'stream' and kind ~= 'none' then
    return {kind, "the key '" .. key .. "' holds a " .. kind .. ', not a stream'}
  end
end
for _, command in ipairs({
  {'XREADGROUP', 'GROUP', group, '_', 'STREAMS', stream, '>'}, {'XRANGE', stream, '-', '+'},
  {'XINFO', 'STREAM', stream}, {'XINFO', 'GROUPS', stream}, {'XINFO', 'CONSUMERS', stream, group},
  {'XGROUP', 'SETID', stream, group, '0'}, {'XGROUP', 'DELCONSUMER', stream, group, '_'},
  {'XPENDING', stream, group}, {'XCLAIM', stream, group, '_', '0', '0'}, {'XLEN', stream},
  {'XADD', dead_letters, '*', '_', '_'},
}) do
  if not redis.acl_check_cmd(unpack(command)) then
    return {'', "Redis's ACL denies this user " .. table.concat(command, ' ')}
  end
end
local kind = redis.call('TYPE', stream).ok
if kind == 'none' or not group_info() then
  local info = kind == 'stream' and named(redis.call('XINFO', 'STREAM', stream))
  local gone = info and info['entries-added'] - info.length or 0
  redis.call('XGROUP', 'CREATE', stream, group, 0, 'MKSTREAM', 'ENTRIESREAD', gone)
end
return {kind, ''}"""

# ARGV: the most messages and bytes. Returns how many of the next messages fit, their bytes, and how
# many were removed before delivery. Those are then counted as read, so each is reported once. The
# group's count may also be short because Redis restarted, which is no loss and is mended quietly.
_MEASURE_NEXT = """
local function precedes(first, second)
  local time, number = string.match(first, '(%d+)-(%d+)')
  local later, higher = string.match(second, '(%d+)-(%d+)')
  return 0 + time < 0 + later or time == later and 0 + number < 0 + higher
end
local info = group_info()
if not info then return redis.error_reply('NOGROUP') end
local delivered, count_max, bytes_max = info['last-delivered-id'], 0 + ARGV[2], 0 + ARGV[3]
local after, count, bytes, page, full = delivered, 0, 0, {}, false
repeat
  local fitting = count == 0 and 1 or math.ceil(count * (bytes_max - bytes + 1) / (bytes + 1))
  page = redis.call('XRANGE', stream, '(' .. after, '+', 'COUNT', math.min(fitting, 32))
  for _, entry in ipairs(page) do
    local total = bytes + bytes_of(entry)
    full = count > 0 and (count == count_max or total > bytes_max)
    if full then break end
    after, count, bytes = entry[1], count + 1, total
  end
  full = full or bytes > bytes_max
until full or #page == 0

local removed, length = 0, redis.call('XLEN', stream)
if info['entries-read'] and (info.lag ~= 0 or length == 0) then
  local all_are_new = #redis.call('XRANGE', stream, '-', delivered, 'COUNT', 1) == 0
  local undelivered = all_are_new and length or not full and count
  if undelivered then
    local about = named(redis.call('XINFO', 'STREAM', stream))
    local passed = about['entries-added'] - undelivered
    if passed > info['entries-read'] then
      redis.call('XGROUP', 'SETID', stream, group, delivered, 'ENTRIESREAD', passed)
      if all_are_new or precedes(delivered, about['max-deleted-entry-id']) then
        removed = math.min(passed - info['entries-read'], about['entries-added'] - length)
      end
    end
  end
end
return {count, bytes, removed}"""

# ARGV: the batch, and the bytes at which to stop counting. Returns its ids and its bytes.
_MEASURE_BATCH = """
local ids, bytes = {}, 0
for i, message in ipairs(pending_of(ARGV[2], 1000000)) do
  ids[i] = message[1]
  if bytes <= 0 + ARGV[3] then
    bytes = bytes + bytes_of(redis.call('XRANGE', stream, ids[i], ids[i])[1])
  end
end
return {ids, bytes}"""

# ARGV: the batch, then the id, cause and text of each dead letter. Deleting a consumer acknowledges
# its messages, and only one caller finds it there. Redis 7.0 writes a group's count of messages
# read to its append-only file only when that is set.
_FINISH = """
if #pending_of(ARGV[2], 1) == 0 then return 0 end
for i = 3, #ARGV, 3 do
  redis.call('XADD', dead_letters, '*', 'id', ARGV[i], 'cause', ARGV[i + 1], 'message', ARGV[i + 2])
end
local info = group_info()
if info['entries-read'] then
  local delivered = info['last-delivered-id']
  redis.call('XGROUP', 'SETID', stream, group, delivered, 'ENTRIESREAD', info['entries-read'])
end
return redis.call('XGROUP', 'DELCONSUMER', stream, group, ARGV[2])"""

# ARGV: the batch, the names of its halves, and the cause for a deleted message. XCLAIM drops such a
# message, so it becomes a dead letter here. Returns their ids.
_SPLIT = """
local pending, deleted = pending_of(ARGV[2], 1000000), {}
for i, message in ipairs(pending) do
  local id, half = message[1], i <= #pending / 2 and ARGV[3] or ARGV[4]
  if #redis.call('XCLAIM', stream, group, half, 0, id, 'JUSTID') == 0 then
    redis.call('XADD', dead_letters, '*', 'id', id, 'cause', ARGV[5], 'message', '{}')
    deleted[#deleted + 1] = id
  end
end
redis.call('XGROUP', 'DELCONSUMER', stream, group, ARGV[2])
return deleted"""

# ARGV: the prefix, and the least idle milliseconds. Returns each unfinished batch with its first
# id, and deletes the names that got no message.
_UNFINISHED = """
local found = {}
for _, fields in ipairs(redis.call('XINFO', 'CONSUMERS', stream, group)) do
  local consumer = named(fields)
  if string.sub(consumer.name, 1, #ARGV[2]) == ARGV[2] and consumer.idle >= 0 + ARGV[3] then
    local first = pending_of(consumer.name, 1)[1]
    if first then
      found[#found + 1] = {first[1], consumer.name}
    else
      redis.call('XGROUP', 'DELCONSUMER', stream, group, consumer.name)
    end
  end
end
return found"""

# Redis 7.0 counts trimmed messages as lag, which the stream's length corrects.
_LAG = """
local info = group_info()
return info and info.lag and math.min(info.lag, redis.call('XLEN', stream)) + info.pending"""

Message = Mapping[bytes, bytes]


class Delivery(NamedTuple):
    """A deleted message is empty. A batch that is too large to fetch has no `messages`."""

    name: str
    ids: Sequence[str]
    messages: Sequence[Message]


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
        self._unused: str | None = None  # This name is known to have got no message.
        self._slowdown = 1  # Transfers get this many times the usual time for their size.
        self.trimmed = 0  # So many messages were removed before anyone read them.

    async def open(self) -> bool:
        """Join the group, which a first run starts at the oldest message. False if no stream."""
        kind, fault = await self._eval(_OPEN)
        if fault:
            raise InputError(fault.decode())
        return bool(kind == b"stream")

    async def close(self) -> None:
        await self._links.close()

    async def take(self, count_max: int, wait: bool) -> Delivery | None:
        """The next messages. If this fails, they may be among the `unfinished`."""
        count, size, trimmed = await self._eval(_MEASURE_NEXT, count_max, BATCH_BYTES_MAX)
        self.trimmed += trimmed
        if not (count or wait):
            return None
        name, self._unused = self._unused or _new_name(), None
        block = ("BLOCK", int(1000 * min(_BLOCK_SECONDS, self._address.timeout / 2)) + 1)
        delivery = await self._read(name, ">", size, "COUNT", count or 1, *(() if count else block))
        if delivery is None:
            self._unused = name
        elif _is_too_large(len(delivery.ids), sum(map(size_of, delivery.messages))):
            return delivery._replace(messages=())  # Another consumer took the measured ones.
        return delivery

    async def unfinished(self, idle_seconds: float) -> list[str]:
        """The batches that nobody has touched for so long, oldest first."""
        found = await self._eval(_UNFINISHED, _PREFIX, int(idle_seconds * 1000))
        found.sort(key=lambda batch: [*map(int, batch[0].split(b"-"))])
        return [name.decode() for _, name in found]

    async def again(self, name: str) -> Delivery | None:
        """A batch once more, unless it has been finished."""
        ids, size = await self._eval(_MEASURE_BATCH, name, BATCH_BYTES_MAX)
        if _is_too_large(len(ids), size):
            return Delivery(name, [its_id.decode() for its_id in ids], ())
        return await self._read(name, "0", size) if ids else None

    async def split(self, name: str) -> tuple[list[str], list[Letter]]:
        """Make two batches of one. Returns their names, and the letters for deleted messages."""
        halves = [_new_name(), _new_name()]
        deleted = await self._eval(_SPLIT, name, *halves, DELETED)
        return halves, [Letter(its_id.decode(), DELETED, "{}") for its_id in deleted]

    async def finish(self, name: str, letters: Sequence[Letter]) -> bool:
        """Acknowledge a batch and post its dead letters. False if that had been done already."""
        parts = [part for letter in letters for part in letter]
        return bool(await self._eval(_FINISH, name, *parts, size=sum(map(len, parts))))

    async def lag(self) -> int | None:
        """The messages not yet finished. Redis cannot count them past a deleted one."""
        lag: int | None = await self._eval(_LAG)
        return lag

    async def _read(self, name: str, start: str, size: int, *options: str | int) -> Delivery | None:
        command = ("XREADGROUP", "GROUP", self._group, name, *options, "STREAMS", self._key, start)
        streams = await self._run(command, size)
        if not (entries := streams and streams[0][1]):
            return None
        ids = [its_id.decode() for its_id, _ in entries]
        return Delivery(name, ids, [_mapping(fields or ()) for _, fields in entries])

    async def _eval(self, script: str, *arguments: str | int, size: int = 0) -> Any:
        keys = (self._key, self.dead_letters)
        return await self._run(("EVAL", _PRELUDE + script, 2, *keys, self._group, *arguments), size)

    async def _run(self, command: Command, size: int) -> Any:
        """Raises `UnavailableError` only if trying again may help."""
        try:
            return (await self._links.run(self._key, [command], size * self._slowdown))[0]
        except UnavailableError as error:
            cause = str(error).partition(" is unavailable: ")[2]
            if _GONE.search(cause):
                # Making it anew would start from the oldest message, which may have been learned.
                raise HedgerowError(
                    f"the stream {self._key!r} or its group {self._group!r} is gone"
                ) from None
            if _DENIED.search(cause):
                raise HedgerowError(f"the stream's Redis refuses by its ACL: {cause}") from None
            if "WRONGTYPE" in cause:
                raise HedgerowError(
                    f"{self._key!r} or {self.dead_letters!r} is no longer a stream"
                ) from None
            if size and "no reply within" in cause:
                self._slowdown = min(2 * self._slowdown, _SLOWDOWN_MAX)
            raise


def size_of(message: Message) -> int:
    return sum(map(len, message)) + sum(map(len, message.values()))


def _is_too_large(count: int, size: int) -> bool:
    return count > 1 and size > BATCH_BYTES_MAX


def _new_name() -> str:
    return _PREFIX + secrets.token_hex(12)


def _mapping(fields: Sequence[Any]) -> dict[bytes, Any]:
    return dict(zip(fields[::2], fields[1::2], strict=True))
