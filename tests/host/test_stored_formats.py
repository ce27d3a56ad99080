"""Stores written by each released format must open for ever. Run this file to add the current."""

import asyncio
import contextlib
import gzip
import tempfile
from pathlib import Path

import msgpack
import pytest

from hedgerow.data.batch import Batch
from hedgerow.reports import Update
from hedgerow.settings import Settings
from hedgerow_service.client import requests
from hedgerow_service.errors import QuarantinedError, RequestReusedError
from hedgerow_service.host.log import records
from hedgerow_service.wire.objects import read_objects, read_packed
from tests import redis_servers
from tests.host.parts import Hosts, lesson, objects, poison, poisonous_engine, truth
from tests.host.recording import STORED, save_redis, save_sqlite, tickets

pytestmark = pytest.mark.anyio

CURRENT = "-".join(map(str, records.VERSIONS))
FORMATS = sorted({file.name.partition(".")[0] for file in STORED.glob("*.gz")})
IDS = [f"id{number}" for number in range(60)]
BAN = Update({"window": "400"}, ban=("shop",))


async def check(hosts, name):
    host = await hosts.start()
    if name.endswith("-text"):
        return await check_text(host)
    steered = not name.startswith("1-")
    assert await host.models.names() == ["m", "steered"][: 1 + steered]
    view = (await host.registry.read("m")).view
    assert (view.settings.window, view.stats().window_rows) == (500, 81)
    assert (
        host.registry.figures().counts["damaged_checkpoints"],
        host.registry.figures().models[0].quarantined,
    ) == (
        0,
        1,
    )
    assert [view.classify_one({"amount": amount}).best for amount in (0.1, 0.9)] == ["low", "high"]
    for request_id, batch in (("in checkpoint", lesson(0, 60, IDS)), ("in log", lesson(2))):
        if steered:
            again = await host.learning.learn("m", batch, request_id)
            assert (again.replayed, again.result.learned) == (True, batch.rows)
        else:  # The first release logged objects as columns, so the content differs.
            with pytest.raises(RequestReusedError):
                await host.learning.learn("m", batch, request_id)
    [waiting], _ = await host.review.queue("m")
    assert (waiting.id, waiting.features) == ("waiting", objects(1, 2)[1])
    assert (await host.labelling.by_id("m", ["waiting"], [["low"]])).result.learned == 1
    assert (await host.forgetting.forget("m", ["id0", "id1", "labelled"])).found == [
        False,
        True,
        True,
    ]
    assert (await host.forgetting.forget("m", ["alone"])).found == [True]
    if steered:
        await check_steered(host)


async def check_text(host):
    for name, learned in ("", 1106), ("@first", 1100), ("@before-rollback-1", 1110):
        view = (await host.registry.read(f"tickets{name}")).view
        kinds = {feature.name: feature.kind for feature in view.features}
        assert (view.learned, kinds["body"], kinds["opened"]) == (learned, "text", "time")
        objects, labels, _ = tickets(2000, 20)
        assert [view.classify_one(x).best for x in objects] == labels
    for request_id, rows in ("in checkpoint", tickets(0, 1100)), ("in log", tickets(1300, 5)):
        [message] = requests.learning("tickets", *rows, request_id)
        if message.request.objects:
            batch = read_objects(message.request.objects, labelled=True)
        else:
            batch = read_packed(message.request.packed, labelled=True)
        assert (await host.learning.learn("tickets", batch, request_id)).replayed
    objects, labels, ids = tickets(1101, 2)
    waiting, _ = await host.review.queue("tickets", by="age")
    assert [(p.id, p.features["body"]) for p in waiting] == [
        (its_id, x["body"]) for its_id, x in zip(ids, objects, strict=True)
    ]
    assert (await host.labelling.by_id("tickets", ids[:1], [labels[:1]])).result.learned == 1
    assert (await host.labelling.by_age("tickets", 0, labels[1:])).learned == 1
    erased = await host.forgetting.forget("tickets", ["T7", "T8", "T1100", "T1304", "T1200"])
    assert erased.found == [False, True, True, True, False]
    assert erased.versions == ["first", "before-rollback-1"]
    await host.steering.rollback("tickets", "first", "ann")
    assert (await host.forgetting.forget("tickets", ["T8", "T9"])).found == [False, True]


async def check_steered(host):
    current = await host.registry.read("steered")
    kinds = [(action.kind, action.by) for action in current.actions]
    assert kinds == [
        ("import", "ann"),
        ("save", "ann"),
        ("update", "bob"),
        ("rollback", "ann"),
        ("update", "bob"),
    ]
    assert (sorted(current.view.classes), current.view.learned) == (["high", "small"], 62)
    saved = [(version.name, version.learned) for version in await host.steering.versions("steered")]
    assert sorted(saved) == [("before-import-1", 0), ("before-rollback-2", 80), ("first", 60)]
    assert sorted((await host.registry.read("steered@first")).view.classes) == ["high", "low"]
    assert (await host.steering.update("steered", BAN, "bob", "ban")).result == current.actions[2]
    assert (await host.steering.rollback("steered", "first", "ann", "back")).replayed
    [waiting], _ = await host.review.queue("steered")
    assert waiting.features == {"account": 2**70}


@pytest.mark.parametrize("name", FORMATS)
async def test_a_stored_sqlite_opens(name, tmp_path, hosts):
    stored = gzip.decompress((STORED / f"{name}.sqlite3.gz").read_bytes())
    (tmp_path / "hedgerow.sqlite3").write_bytes(stored)
    await check(hosts, name)


@pytest.mark.parametrize("name", FORMATS)
async def test_a_stored_redis_opens(name, redis, redis_hosts):
    for command in msgpack.unpackb(gzip.decompress((STORED / f"{name}.redis.gz").read_bytes())):
        redis.call(*command)
    await check(redis_hosts, name)


async def test_what_this_release_stores_opens(tmp_path):
    async with Hosts(tmp_path) as hosts:
        await fill(hosts)
        await check(hosts, CURRENT)


async def fill(hosts):
    """Leave checkpoints, pending objects, versions, and logs with an entry of each kind."""
    first = await hosts.start()
    await first.models.create("m", Settings(window=500))
    await first.learning.learn("m", lesson(0, 60, IDS), "in checkpoint")
    await first.models.create("steered")
    data, _ = await first.models.export_model("m")
    await first.models.import_model("steered", data, replace=True, by="ann")
    await first.steering.save("steered", "first", "ann")
    await first.steering.update("steered", BAN, "bob", "ban")
    await first.close()
    host = await hosts.start({"checkpoint_work_seconds": 600}, pending_ttl_seconds=1e12)
    await host.classifying.classify("m", lesson(1, 2, ["labelled", "waiting"]))
    await host.learning.learn("m", lesson(2), "in log")
    await host.learning.learn("m", Batch.from_objects([{"amount": 0.9}], ["high"], ["alone"]))
    await host.labelling.by_id("m", ["labelled"], [[truth(objects(1, 1)[0])]])
    await host.forgetting.forget("m", ["id0"])
    await host.learning.learn("steered", lesson(3))
    await host.steering.rollback("steered", "first", "ann", "back")
    await host.steering.update("steered", Update(rename={"low": "small"}), "bob")
    await host.classifying.classify("steered", lesson(4, 2, ["old", "older"]))
    await host.labelling.by_age("steered", 0, ["low"])
    await host.classifying.classify(
        "steered", Batch.from_objects([{"account": 2**70}], ids=["waiting"])
    )
    with poisonous_engine(), contextlib.suppress(QuarantinedError):
        await host.learning.learn("m", poison())


async def record(folder):
    async with Hosts(folder) as hosts:
        await fill(hosts)
        save_sqlite(folder, CURRENT)
    with redis_servers.single(folder) as redis:
        async with Hosts(redis.url) as hosts:
            await fill(hosts)
            save_redis(redis, CURRENT)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(record(Path(scratch)))
