"""A sick server, a store that forgets, a task that fails: none does harm, and none is silent."""

import asyncio
import contextlib
from unittest import mock

import pytest

from hedgerow.model import Model
from hedgerow_service.errors import (
    DamagedError,
    InputError,
    NotFoundError,
    QuarantinedError,
    RevisionLostError,
    SnapshotError,
    UnavailableError,
)
from hedgerow_service.host.log import entries
from hedgerow_service.host.results import LearnRequest
from tests.host.parts import digest_of, eventually, lesson, poison, poisonous_engine

pytestmark = pytest.mark.anyio

DEAF = {"poll_seconds": 600, "checkpoint_work_seconds": 600}
HASTY = {"store_timeout_seconds": 0, "checkpoint_work_seconds": 600}


async def orphan(hosts, batch):
    """Log an entry as a server does that dies before it can apply it."""
    store = await hosts.store()
    head = (await store.heads(["m"]))["m"]
    await store.append("m", head.revision.incarnation, {"key": entries.learn(batch, "r", 5)})


@pytest.mark.parametrize("fault", ["msgpack.unpackb", "hedgerow.model.Model.learn"])
async def test_a_sick_server_skips_nothing_that_another_acknowledged(redis_hosts, caplog, fault):
    healthy = await redis_hosts.start(DEAF)
    sick = await redis_hosts.start(DEAF | HASTY | {"retry_seconds": 0})
    await healthy.learning.learn("m", lesson(0, 100))
    await sick.registry.read("m")
    written = await healthy.learning.learn("m", lesson(1, 100))
    with mock.patch(fault, side_effect=RuntimeError):
        for call in (
            sick.registry.peek("m", written.revision),
            sick.learning.learn("m", lesson(2)),
        ):
            with pytest.raises(UnavailableError, match="stuck"):
                await call
    assert sick.registry.health().troubles["m"].kind == "stuck"
    assert sick.registry.figures().counts["apply_failures"] == 2
    assert "cannot apply entry 2 (RuntimeError)" in caplog.text
    for host in (healthy, sick):
        view = (await host.registry.peek("m", written.revision)).view
        assert view.digest == digest_of(lesson(0, 100), lesson(1, 100))
        assert not host.registry.health().troubles


async def test_a_stuck_model_is_tried_again_unasked(hosts, host):
    await host.learning.learn("m", poison())
    other = await hosts.start(HASTY | {"retry_seconds": 0.01, "sweep_polls": 1})
    with poisonous_engine(), pytest.raises(UnavailableError, match="stuck"):
        await other.registry.read("m")

    async def loaded():
        return other.registry.figures().models and not other.registry.health().troubles

    await eventually(loaded)


async def test_a_server_that_cannot_read_checkpoints_discards_none(hosts):
    for seed in range(2):
        host = await hosts.start()
        await host.learning.learn("m", lesson(seed))
        await host.close()
    store = await hosts.store()
    kept = await store.checkpoints("m")
    sick = mock.patch.object(Model, "from_parts", side_effect=SnapshotError)
    with sick, pytest.raises(DamagedError):
        await (await hosts.start()).registry.read("m")
    assert await store.checkpoints("m") == kept


async def test_a_poisonous_write_does_not_take_the_model_from_other_servers(hosts, host):
    other = await hosts.start(DEAF | {"store_timeout_seconds": 60})
    await other.learning.learn("m", lesson(0))
    await host.registry.read("m")
    quarantine = host.runtime.store.quarantine

    async def once_the_other_has_failed_too(*arguments):
        reading.append(asyncio.create_task(other.registry.read("m")))
        while other.registry.loaded("m")._fold:
            await asyncio.sleep(0.01)
        await quarantine(*arguments)

    reading = []
    slowed = mock.patch.object(host.runtime.store, "quarantine", once_the_other_has_failed_too)
    with poisonous_engine(), slowed:
        with pytest.raises(QuarantinedError):
            await host.learning.learn("m", poison())
        assert (await reading[0]).view.digest == digest_of(lesson(0))
    assert not other.registry.figures().counts["apply_failures"]


async def test_an_operator_finds_and_skips_an_entry_that_no_server_can_apply(hosts):
    host, other = await hosts.start(DEAF | HASTY), await hosts.start(DEAF | HASTY)
    await host.learning.learn("m", lesson(0))
    await orphan(hosts, poison())
    with poisonous_engine():
        unloaded = await other.repairs.inspect("m")
        assert (unloaded.loaded, unloaded.stuck_at, len(unloaded.entries)) == (False, 0, 2)
        found = await other.repairs.repair("m")
        assert (found.loaded, found.stuck_at) == (False, 2)
        assert "ZeroDivisionError" in found.trouble
        [entry] = found.entries
        assert (entry.sequence, entry.kind, entry.request_id, entry.unix_ms) == (2, "learn", "r", 5)
        for sequence, cause in ((3, "log ends at 2"), (-1, "log ends"), (1, "need not be lost")):
            with pytest.raises(InputError, match=cause):
                await host.repairs.repair("m", sequence)
        mended = await host.repairs.repair("m", 2, "ops")
        assert (mended.loaded, mended.quarantined, mended.trouble) == (True, 1, "")
        current = await other.registry.peek("m")
    assert current.view.digest == digest_of(lesson(0))
    assert [(a.kind, a.by, a.text) for a in current.actions] == [
        ("repair", "ops", "skipped entry 2")
    ]


async def test_a_repair_on_a_healthy_server_frees_a_stuck_one_and_loses_nothing(hosts):
    healthy, stuck = await hosts.start(DEAF), await hosts.start(HASTY | {"retry_seconds": 600})
    await healthy.learning.learn("m", poison())
    with poisonous_engine():
        with pytest.raises(UnavailableError, match="hedgerow inspect m"):
            await stuck.registry.read("m")
        assert (await healthy.repairs.repair("m")).checkpoints == (1, 0)
        assert (await stuck.registry.read("m")).view.learned == 1


async def test_a_model_that_the_store_lost_is_reported_and_each_caller_told(
    redis, redis_hosts, caplog
):
    host, witness = await redis_hosts.start(), await redis_hosts.start(DEAF)
    known = (await host.learning.learn("m", lesson(0))).revision
    await witness.registry.read("m")
    redis.call("FLUSHALL")

    async def noticed():
        return "m" in host.registry.health().troubles

    await eventually(noticed)
    assert (host.registry.health().troubles["m"].kind, "model m is gone" in caplog.text) == (
        "lost",
        True,
    )
    with pytest.raises(NotFoundError, match="the store has lost it"):
        await host.registry.peek("m")
    stranger = await redis_hosts.start()
    for server, revision in ((host, None), (stranger, known)):
        with pytest.raises(RevisionLostError, match="Nothing was written"):
            await server.learning.learn("m", lesson(1), known=revision)
    assert await host.models.names() == []

    await host.learning.learn("m", lesson(1))
    assert not host.registry.health().troubles
    for call in (
        host.learning.learn("m", lesson(2), known=known),
        host.labelling.by_id("m", ["a"], [["x"]], known=known),
        host.forgetting.forget("m", ["a"], known=known),
    ):
        with pytest.raises(RevisionLostError):
            await call
    assert (await witness.registry.read("m")).view.digest == digest_of(lesson(1))
    assert [
        each.registry.figures().counts["lost_models"] for each in (host, witness, stranger)
    ] == [1, 1, 0]


async def test_a_stream_that_meets_a_loss_makes_no_model_with_its_later_requests(
    redis, redis_hosts
):
    async def lessons():
        for seed in range(3):
            yield LearnRequest("m", lesson(seed))

    host = await redis_hosts.start(DEAF)
    await host.learning.learn("m", lesson(0))
    redis.call("FLUSHALL")
    async with contextlib.aclosing(host.learning.learn_stream(lessons())) as stream:
        with pytest.raises(RevisionLostError):
            await anext(stream)
    await host.close()
    assert await (await redis_hosts.start()).models.names() == []


async def test_deleting_or_replacing_a_model_is_no_loss(hosts, host):
    other = await hosts.start(DEAF)
    known = (await other.learning.learn("m", lesson(0))).revision
    await host.models.import_model("m", (await host.models.export_model("m")).data, replace=True)
    known = (await other.learning.learn("m", lesson(1), known=known)).revision
    await host.models.delete("m")
    await other.learning.learn("m", lesson(2), known=known)
    assert not any(each.registry.figures().counts["lost_models"] for each in (host, other))


async def test_polling_outlives_a_fault_and_health_says_so_meanwhile(hosts, host, caplog):
    follower = await hosts.start({"poll_seconds": 0.01, "sweep_polls": 1})
    await follower.learning.learn("m", lesson(0))

    async def failing():
        return follower.registry.figures().counts["task_failures"] > 1

    async def following():
        return (
            follower.registry.health().polling
            and follower.registry.figures().models[0].sequence == 2
        )

    with mock.patch.object(follower.runtime.store, "heads", side_effect=KeyError):
        await eventually(failing)
        assert not follower.registry.health().polling
    assert caplog.text.count("polling the store failed") == 1
    await host.learning.learn("m", lesson(1))
    await eventually(following)


async def test_idle_models_are_hardly_polled_and_are_checked_when_next_used(hosts, host):
    idle = await hosts.start({"poll_seconds": 0.002, "sweep_models": 1, "peek_timeout_seconds": 60})
    for number in range(30):
        await idle.learning.learn(f"m{number}", lesson(0, 1))
    store = idle.runtime.store

    async def none_in_use():
        return not idle.registry._in_use

    async def swept():
        return heads.call_count >= 3

    await eventually(none_in_use)
    with mock.patch.object(store, "heads", wraps=store.heads) as heads:
        await eventually(swept)
    assert {len(call.args[0]) for call in heads.call_args_list} == {2}  # one, and the probe
    written = await host.learning.learn("m29", lesson(1))
    assert (await idle.registry.peek("m29")).revision == written.revision
