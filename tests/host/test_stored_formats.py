"""Stores written by each released format must open for ever. Run this file to add the current."""

import asyncio
import contextlib
import gzip
import sqlite3
import tempfile
from pathlib import Path

import msgpack
import pytest

from hedgerow.data.batch import Batch
from hedgerow.settings import Settings
from hedgerow_service.errors import QuarantinedError
from hedgerow_service.host import entries
from tests import redis_servers
from tests.host.parts import Hosts, lesson, objects, poison, poisonous_engine, truth

pytestmark = pytest.mark.anyio

STORED = Path(__file__).with_name("stored")
CURRENT = "-".join(map(str, entries.VERSIONS))
FORMATS = sorted({CURRENT} | {file.name.partition(".")[0] for file in STORED.glob("*.gz")})
IDS = [f"id{number}" for number in range(60)]


async def check(hosts):
    host = await hosts.start()
    assert await host.names() == ["m"]
    view = (await host.read("m")).view
    assert (view.settings.window, view.stats().window_rows) == (500, 81)
    assert (host.figures().counts["damaged_checkpoints"], host.figures().models[0].quarantined) == (
        0,
        1,
    )
    assert [view.classify_one({"amount": amount}).best for amount in (0.1, 0.9)] == ["low", "high"]
    for request_id, batch in (("in checkpoint", lesson(0, 60, IDS)), ("in log", lesson(2))):
        again = await host.learn("m", batch, request_id)
        assert (again.replayed, again.result.learned) == (True, batch.rows)
    [waiting], _ = await host.review_queue("m")
    assert (waiting.id, waiting.features) == ("waiting", objects(1, 2)[1])
    assert (await host.label("m", ["waiting"], [["low"]])).result.learned == 1
    assert (await host.forget("m", ["id0", "id1", "labelled"])).result == [False, True, True]
    assert (await host.forget("m", ["alone"])).result == [True]


@pytest.mark.parametrize("name", FORMATS)
async def test_a_stored_sqlite_opens(name, tmp_path, hosts):
    stored = gzip.decompress((STORED / f"{name}.sqlite3.gz").read_bytes())
    (tmp_path / "hedgerow.sqlite3").write_bytes(stored)
    await check(hosts)


@pytest.mark.parametrize("name", FORMATS)
async def test_a_stored_redis_opens(name, redis, redis_hosts):
    for command in msgpack.unpackb(gzip.decompress((STORED / f"{name}.redis.gz").read_bytes())):
        redis.call(*command)
    await check(redis_hosts)


async def fill(hosts):
    """Leave a checkpoint, a pending object, and a log with an entry of each kind."""
    first = await hosts.start()
    await first.create("m", Settings(window=500))
    await first.learn("m", lesson(0, 60, IDS), "in checkpoint")
    await first.close()
    host = await hosts.start({"checkpoint_work_seconds": 600}, pending_ttl_seconds=1e12)
    await host.classify("m", lesson(1, 2, ["labelled", "waiting"]))
    await host.learn("m", lesson(2), "in log")
    await host.learn("m", Batch.from_objects([{"amount": 0.9}], ["high"], ["alone"]))
    await host.label("m", ["labelled"], [[truth(objects(1, 1)[0])]])
    await host.forget("m", ["id0"])
    with poisonous_engine(), contextlib.suppress(QuarantinedError):
        await host.learn("m", poison())


def commands(client):
    """Plain commands, which any later Redis accepts."""
    for key in sorted(client.keys()):
        if client.type(key) == b"hash":
            yield from (("HSET", key, *pair) for pair in client.hgetall(key).items())
        elif client.type(key) == b"zset":
            yield from (("ZADD", key, s, m) for m, s in client.zrange(key, 0, -1, withscores=True))
        else:
            for place, fields in client.xrange(key):
                yield ("XADD", key, place, *(item for pair in fields.items() for item in pair))


async def record(folder):
    STORED.mkdir(exist_ok=True)
    async with Hosts(folder) as hosts:
        await fill(hosts)
        with contextlib.closing(sqlite3.connect(folder / "hedgerow.sqlite3")) as live:
            live.execute("VACUUM INTO ?", [str(folder / "copy")])
    (STORED / f"{CURRENT}.sqlite3.gz").write_bytes(gzip.compress((folder / "copy").read_bytes()))
    with redis_servers.single(folder) as redis, redis.client() as client:
        async with Hosts(redis.url) as hosts:
            await fill(hosts)
            packed = msgpack.packb(list(commands(client)))
    (STORED / f"{CURRENT}.redis.gz").write_bytes(gzip.compress(packed))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(record(Path(scratch)))
