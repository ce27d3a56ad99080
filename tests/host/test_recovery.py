"""Checkpoints, and what a host does when its Redis is damaged, full, silent or gone."""

import signal

import pytest

from hedgerow.model import Model
from hedgerow_service.errors import DamagedError, StoreFullError, UnavailableError, VersionError
from hedgerow_service.host.log import records
from hedgerow_service.host.results import LearnRequest
from tests.host.parts import Hosts, digest_of, eventually, lesson

pytestmark = pytest.mark.anyio

BLOBS, LOG = "hedgerow:v1:{m}:blobs", "hedgerow:v1:{m}:log"
EAGER = {"checkpoint_entries": 1, "checkpoint_retry_seconds": 0.01}
DEAF = {"poll_seconds": 600}


async def learn_with_checkpoints(hosts, seeds):
    """Return the two checkpoints that are kept after one for each lesson."""
    host, store = await hosts.start(EAGER), await hosts.store()

    async def saved():
        head, _ = await store.checkpoints("m")
        return head.checkpoint == head.revision.sequence

    for seed in seeds:
        await host.learning.learn("m", lesson(seed))
        await eventually(saved)
    await host.close()
    return (await store.checkpoints("m"))[1]


async def test_only_two_checkpoints_and_the_log_between_them_are_kept(redis, redis_hosts):
    current, previous = await learn_with_checkpoints(redis_hosts, range(6))
    assert not set(current.keys) & set(previous.keys)
    assert redis.call("XLEN", LOG) == 1
    assert redis.call("HLEN", BLOBS) == len(current.keys) + len(previous.keys) + 1


async def test_unchanged_parts_are_not_written_again(redis_hosts):
    host = await redis_hosts.start()
    await host.learning.learn("m", lesson(0, 10_000))
    await host.close()
    _, older = await learn_with_checkpoints(redis_hosts, range(3))
    newer, _ = await learn_with_checkpoints(redis_hosts, [3])
    assert set(older.keys) & set(newer.keys)


async def test_a_server_left_behind_a_trimmed_log_loads_the_checkpoint(redis_hosts):
    behind = await redis_hosts.start(DEAF)
    await behind.models.create("m")
    await behind.registry.peek("m")
    await learn_with_checkpoints(redis_hosts, range(3))
    assert (await behind.registry.read("m")).view.digest == digest_of(*map(lesson, range(3)))
    assert behind.registry.figures().counts["gaps"] == 1


@pytest.mark.parametrize("harm", ["altered", "missing", "manifest"])
async def test_a_damaged_checkpoint_falls_back_to_the_previous_one(redis, redis_hosts, harm):
    current, _ = await learn_with_checkpoints(redis_hosts, range(3))
    commands = {
        "altered": ("HSET", BLOBS, current.keys[1], "junk"),
        "missing": ("HDEL", BLOBS, current.keys[-1]),
        "manifest": ("HSET", "hedgerow:v1:{m}:head", "current_manifest", ""),
    }
    redis.call(*commands[harm])
    host = await redis_hosts.start()
    assert (await host.registry.read("m")).view.digest == digest_of(*map(lesson, range(3)))
    assert host.registry.figures().counts["damaged_checkpoints"] == 1


@pytest.mark.parametrize("key", [BLOBS, LOG])
async def test_a_model_past_repair_says_so_and_can_be_imported_over(redis, redis_hosts, key):
    writer = await redis_hosts.start(DEAF | {"checkpoint_work_seconds": 600})
    await writer.learning.learn("m", lesson(0))
    backup, _ = await writer.models.export_model("m")
    redis.call("DEL", key)
    host = await redis_hosts.start()
    for call in (host.registry.read("m"), host.learning.learn("m", lesson(1))):
        with pytest.raises(DamagedError, match="import a backup"):
            await call
    assert host.registry.health().troubles["m"].kind == "damaged"
    await host.models.import_model("m", backup, replace=True)
    assert not host.registry.health().troubles
    assert (await host.registry.read("m")).view.learned == 20


async def test_a_server_whose_state_differs_from_a_checkpoint_reloads(hosts, monkeypatch):
    odd, learn = await hosts.start(DEAF | {"checkpoint_work_seconds": 600}), Model.learn
    await odd.models.create("m")
    with monkeypatch.context() as patch:
        patch.setattr(Model, "learn", lambda model, _, *rest: learn(model, lesson(99), *rest))
        await odd.learning.learn("m", lesson(0))
    sound = await hosts.start()
    await sound.registry.read("m")
    await sound.close()
    assert (await odd.registry.read("m")).view.digest == digest_of(lesson(0))
    assert odd.registry.figures().counts["digest_mismatches"] == 1


@pytest.mark.parametrize("saved", [False, True])
async def test_what_a_newer_server_wrote_is_refused_and_left_alone(hosts, monkeypatch, saved):
    old = await hosts.start(DEAF | {"retry_seconds": 0})
    await old.learning.learn("m", lesson(0))
    newer = (records.VERSIONS[0], records.VERSIONS[1] + 1, records.VERSIONS[2])
    with monkeypatch.context() as patch:
        patch.setattr(records, "VERSIONS", newer)
        new = await hosts.start(DEAF)
        await new.learning.learn("m", lesson(1))
        if saved:
            await new.close()
    for host in (old, await hosts.start()):
        with pytest.raises(VersionError, match="upgrade"):
            await host.registry.read("m")
        assert host.registry.health().troubles["m"].kind == "version"
    monkeypatch.setattr(records, "VERSIONS", newer)
    assert (await old.registry.read("m")).view.learned == 40


async def test_with_redis_down_reads_go_on_writes_fail_and_both_recover(redis, redis_hosts):
    host = await redis_hosts.start()
    written = await host.learning.learn("m", lesson(0))
    redis.kill()
    with pytest.raises(UnavailableError):
        await host.learning.learn("m", lesson(1), "request")
    assert (await host.registry.read("m", written.revision))[1:3] == (written.revision, True)
    assert (await host.classifying.classify("m", lesson(2, 1, ["id"]))).stale
    assert (await host.classifying.classify("m", lesson(2))).stale
    assert (await host.models.export_model("m", allow_stale=True)).revision == written.revision

    async def noticed():
        return not host.registry.figures().store_up

    async def recovered():
        return not (await host.registry.peek("m")).stale and host.registry.figures().store_up

    await eventually(noticed)
    redis.start()
    await eventually(recovered)
    await host.learning.learn("m", lesson(1), "request")
    assert (await host.registry.peek("m")).view.digest == digest_of(lesson(0), lesson(1))


async def test_a_silent_redis_makes_reads_stale_and_a_stream_stops_in_order(redis):
    async def lessons():
        for seed in range(1, 6):
            yield LearnRequest("m", lesson(seed), f"r{seed}")

    async def retried():
        try:
            return [written async for written in host.learning.learn_stream(lessons())]
        except UnavailableError:
            return None

    async with Hosts(f"{redis.url}?timeout=1.5") as hosts:
        host = await hosts.start({"store_timeout_seconds": 0.1, "group_entries": 2})
        await host.learning.learn("m", lesson(0))
        redis.process.send_signal(signal.SIGSTOP)
        assert (await host.registry.read("m")).stale
        assert not await retried()
        assert (await host.registry.peek("m")).stale
        redis.process.send_signal(signal.SIGCONT)
        await eventually(retried)
        assert (await host.registry.peek("m")).view.digest == digest_of(*map(lesson, range(6)))


async def test_a_full_redis_refuses_writes_but_takes_checkpoints_and_deletes(redis, redis_hosts):
    host = await redis_hosts.start()
    await host.learning.learn("m", lesson(0))
    await host.models.create("spare")
    redis.call("CONFIG", "SET", "maxmemory", 1)
    for call in (
        host.learning.learn("m", lesson(1)),
        host.models.create("more"),
        host.classifying.classify("m", lesson(1, 1, ["id"])),
    ):
        with pytest.raises(StoreFullError, match="maxmemory"):
            await call
    assert host.registry.health().store_full
    assert host.registry.figures().counts["store_full_refusals"] == 3
    await host.models.delete("spare")
    await host.close()
    head, _ = await (await redis_hosts.store()).checkpoints("m")
    assert head.checkpoint == head.revision.sequence == 1
    other = await redis_hosts.start()
    assert (await other.registry.read("m")).view.digest == digest_of(lesson(0))
    assert await other.models.names() == ["m"]
