"""An export has every acknowledged write, or fails: its file cannot say that it is stale."""

import asyncio

import pytest

from hedgerow.model import Model
from hedgerow_service.errors import NotFoundError, RevisionLostError, UnavailableError
from hedgerow_service.host.log.forgotten import window_ids
from tests.host.parts import lesson

pytestmark = pytest.mark.anyio

IDS = [f"id{number}" for number in range(20)]
IMPATIENT = {"poll_seconds": 600, "store_timeout_seconds": 0.05}


async def exported_ids(host, name, min_revision=""):
    data, _ = await host.models.export_model(name, min_revision)
    return window_ids(Model.from_bytes(data).view())


@pytest.fixture
async def pair(redis_hosts):
    """A writer, and a server that holds `m` and `m@base` but hears nothing unless it asks."""
    writer, behind = await redis_hosts.start(), await redis_hosts.start(IMPATIENT)
    await writer.learning.learn("m", lesson(0, 20, IDS))
    await writer.steering.save("m", "base", "")
    assert await exported_ids(behind, "m") == await exported_ids(behind, "m@base") == IDS
    return writer, behind


@pytest.mark.parametrize("name", ["m", "m@base"])
async def test_a_slow_server_exports_no_forgotten_row(redis, pair, name):
    writer, behind = pair
    seen = (await behind.registry.peek("m")).revision
    await writer.forgetting.forget("m", IDS[:1])
    await writer.steering.rollback("m", "base", "")
    await writer.steering.delete_version("m", "base", "")
    await writer.steering.save("m", "base", "")
    redis.call("CLIENT", "PAUSE", 1000)
    assert await exported_ids(behind, name, seen) == IDS[1:]


@pytest.mark.parametrize("name", ["m", "m@base"])
async def test_without_the_store_an_export_fails_unless_it_may_be_stale(redis, pair, name):
    writer, behind = pair
    await writer.forgetting.forget("m", IDS[:1])
    await writer.steering.delete_version("m", "base", "")
    redis.kill()
    with pytest.raises(UnavailableError):
        await behind.models.export_model(name)
    data, _ = await behind.models.export_model(name, allow_stale=True)
    assert window_ids(Model.from_bytes(data).view()) == IDS


async def test_an_export_does_not_rely_on_a_check_that_began_before_it(pair, monkeypatch):
    writer, behind = pair
    store, answered, release = behind.runtime.store, asyncio.Event(), asyncio.Event()
    versions = store.versions

    async def late(name):
        found = await versions(name)
        answered.set()
        await release.wait()
        return found

    monkeypatch.setattr(store, "versions", late)
    await behind.registry.read("m@base")
    await answered.wait()
    await writer.steering.delete_version("m", "base", "")
    asyncio.get_running_loop().call_soon(release.set)
    with pytest.raises(NotFoundError):
        await behind.models.export_model("m@base")


async def test_an_export_refuses_a_revision_of_another_history(host):
    written = await host.learning.learn("m", lesson(0))
    await host.models.delete("m")
    await host.learning.learn("m", lesson(1))
    with pytest.raises(RevisionLostError):
        await host.models.export_model("m", written.revision)
