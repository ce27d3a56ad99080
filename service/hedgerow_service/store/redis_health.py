"""The start-up check of a Redis: its version, what it lets us do, and what it can lose."""

from redis.exceptions import OutOfMemoryError

from hedgerow_service.store.redis_links import Link
from hedgerow_service.store.redis_url import RedisAddress

_VERSION_MIN = 7
# Every command that the store runs on a key, with arguments that pass for its own.
_ON_KEYS = (
    *("EXISTS", "EXPIRE 1", "UNLINK", "LPOS a", "LPUSH a", "LTRIM 0 1"),
    *("HDEL a", "HEXISTS a", "HGET a", "HGETALL", "HINCRBY a 1", "HKEYS", "HLEN", "HMGET a"),
    *("HSET a b", "HSTRLEN a", "XADD * a b", "XRANGE - +", "XTRIM MINID 0", "ZADD 0 a", "ZCARD"),
    *("ZCOUNT 0 1", "ZRANGE 0 1", "ZRANK a", "ZREM a", "ZREVRANGE 0 1", "ZREVRANK a", "ZSCORE a"),
)
_FIND_DENIED = """#!lua flags=no-writes
local denied = {}
for i = 2, #ARGV do
  local words = {}
  for word in string.gmatch(ARGV[i], '%S+') do words[#words + 1] = word end
  local known, allowed = pcall(redis.acl_check_cmd, words[1], ARGV[1], unpack(words, 2))
  if not (known and allowed) then denied[#denied + 1] = words[1] end
end
return denied"""


async def check_commands(master: Link, key: str, wait_replicas: int) -> bool:
    """Refuse a Redis that denies what the store needs, writing nothing. Say if it allows WAIT."""
    questions = [("EVAL", _FIND_DENIED, 0, key, *_ON_KEYS), ("TIME",), ("WAIT", 0, 1)]
    on_keys, time, wait = await master.exchange(questions)
    multi, run = await master.exchange([("MULTI",), ("EXEC",)])
    denied = ["EVAL"] if _is_refusal(on_keys) else []
    denied += ["MULTI"] if _is_refusal(multi) else ["EXEC"] * _is_refusal(run)
    denied += ["TIME"] * _is_refusal(time)
    if wait_replicas and _is_refusal(wait):
        denied.append("WAIT")
    if isinstance(on_keys, list):
        denied += [command.decode() for command in on_keys]
    if denied:
        what = f"the key {key}" if len(denied) >= len(_ON_KEYS) else ", ".join(denied)
        raise master.failure(
            f"it refuses {what}. It must be Redis {_VERSION_MIN}.0 or later, and the user needs"
            " the ACL ~hedgerow:* +@all -@dangerous"
        )
    return not _is_refusal(wait)


def _is_refusal(reply: object) -> bool:
    # A full Redis, or a replica, has been warned of, and can still serve reads.
    passing = isinstance(reply, OutOfMemoryError) or "with replica instances" in str(reply)
    return isinstance(reply, Exception) and not passing


async def settings_warnings(master: Link, address: RedisAddress, wait_replicas: int) -> list[str]:
    questions = [("PING",), ("INFO",), ("CONFIG", "GET", "appendfsync")]
    pong, report, fsync = await master.exchange(questions)
    if isinstance(pong, Exception):
        raise master.failure(pong)
    if isinstance(report, Exception):
        return ["Redis refuses INFO, so its persistence and eviction settings are unchecked."]
    info = dict(line.split(":", 1) for line in report.decode().splitlines() if ":" in line)
    if int(info["redis_version"].partition(".")[0]) < _VERSION_MIN:
        raise master.failure(f"it is Redis {info['redis_version']}; {_VERSION_MIN}.0 is the oldest")
    if "sentinel" in (info.get("redis_mode"), info.get("server_mode")):  # the second is Valkey's
        raise master.failure("it is a Sentinel; use redis+sentinel://HOST:PORT/GROUP")
    if info.get("cluster_enabled") == "1" and address.kind != "cluster":
        raise master.failure("it is a node of a cluster; use redis+cluster://HOST:PORT")

    warnings = []
    if info.get("aof_enabled") != "1":
        warnings.append(
            "Redis has appendonly off: a restart loses everything since its last snapshot."
            " Set appendonly yes and appendfsync always."
        )
    elif isinstance(fsync, Exception) or not fsync:
        warnings.append("Redis refuses CONFIG GET; check yourself that appendfsync is always.")
    elif fsync[1] != b"always":
        warnings.append(
            f"Redis has appendfsync {fsync[1].decode()}: a crash can lose acknowledged objects."
            " Set appendfsync always."
        )
    if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
        warnings.append(
            f"Redis has maxmemory-policy {policy}: when full, it can delete a model."
            " Set maxmemory-policy noeviction."
        )
    replicas = int(info.get("connected_slaves", 0))
    if info.get("role") != "master":
        warnings.append("This Redis is a replica, and will refuse every write.")
    elif replicas < wait_replicas:
        warnings.append(
            f"Writes wait for {wait_replicas} replicas and a master has {replicas}:"
            " they will fail until more connect."
        )
    elif not wait_replicas and (replicas or address.kind == "sentinel"):
        warnings.append(
            "Writes do not wait for Redis's replicas: a failover can lose acknowledged objects."
            " Set --wait-replicas."
        )
    return warnings
