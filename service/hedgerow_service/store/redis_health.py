"""The start-up check of a Redis's version and of the settings that decide what it can lose."""

from hedgerow_service.store.redis_links import Link
from hedgerow_service.store.redis_url import RedisAddress

_VERSION_MIN = 7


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
    if info.get("redis_mode") == "sentinel":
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
