"""Writes that are larger than Redis's buffers, or than the room that it has left."""

import contextlib
from unittest import mock

import pytest

from hedgerow_service.errors import DamagedError, StoreFullError
from hedgerow_service.revision import Revision
from hedgerow_service.store import open_store
from hedgerow_service.store.base import Checkpoint
from tests import redis_servers

pytestmark = pytest.mark.anyio

START = Revision("aa")
BLOBS = "hedgerow:v1:{m}:blobs"
UPLOADS = "hedgerow:v1:{m}:uploads"


def checkpoint(sequence, megabytes):
    blobs = {f"{sequence}/{part}": bytes(1 << 20) for part in range(megabytes)}
    return Checkpoint(sequence, "state", b"manifest", tuple(blobs)), blobs


async def commit(store, megabytes):
    head = (await store.heads(["m"]))["m"]
    return await store.commit(
        "m", head.revision, head, *checkpoint(head.revision.sequence, megabytes)
    )


@pytest.fixture
def redis(tmp_path):
    with redis_servers.single(tmp_path, appendonly="no") as redis:
        yield redis


@pytest.fixture
async def store(redis):
    store = open_store(f"{redis.url}?timeout=60")
    await store.open()
    await store.create("m", START, *checkpoint(0, 1), False)
    await store.append("m", "aa", {"entry": b"x"})
    yield store
    await store.close()


async def test_they_pass_neither_the_query_buffer_nor_a_replicas_buffer(tmp_path, redis, store):
    redis.call("CONFIG", "SET", "client-query-buffer-limit", "20mb")
    redis.call("CONFIG", "SET", "client-output-buffer-limit", "replica 20mb 0 0")
    following = {"replicaof": f"127.0.0.1 {redis.port}", "appendonly": "no"}
    with redis_servers.single(tmp_path, **following) as replica:

        def in_step():
            with redis.client() as client:
                return client.set("probe", "") and client.wait(1, 100)

        redis_servers.wait_until(in_step, "the replica to follow")
        assert await commit(store, 48)
        assert await store.save_version("m", "v", b"", bytes(48 << 20), 1, b"") == "saved"
        assert await store.create("m", Revision("bb"), *checkpoint(0, 48), True)
        redis_servers.wait_until(in_step, "the replica to catch up")
        assert replica.call("HLEN", BLOBS) == 48
    counts = redis.call("INFO", "stats")
    assert (counts["sync_full"], counts["sync_partial_ok"]) == (1, 0)
    assert not redis.call("EXISTS", UPLOADS)


async def test_an_import_that_does_not_fit_leaves_nothing_but_a_checkpoint_is_let_in(redis, store):
    redis.call("CONFIG", "SET", "maxmemory", "30mb")
    with pytest.raises(StoreFullError):
        await store.create("m", Revision("bb"), *checkpoint(7, 40), True)
    with pytest.raises(StoreFullError):
        await store.save_version("m", "v", b"", bytes(40 << 20), 1, b"")
    assert sorted(redis.call("HKEYS", BLOBS)) == [b"0/0", b"entry"]
    assert not redis.call("EXISTS", UPLOADS, "hedgerow:v1:{m}:version_parts")
    assert await commit(store, 40)
    assert redis.call("HLEN", BLOBS) == 42


async def test_what_a_crash_leaves_of_an_upload_is_cleared_when_it_is_old(redis, store):
    with (
        mock.patch.object(store, "_write", side_effect=SystemExit),
        contextlib.suppress(SystemExit),
    ):
        await store.create("m", Revision("bb"), *checkpoint(7, 9), True)
    assert await commit(store, 1)
    assert redis.call("HEXISTS", BLOBS, "7/0")
    [upload] = redis.call("ZRANGE", UPLOADS, 0, -1)
    redis.call("ZINCRBY", UPLOADS, -601, upload)
    await store.append("m", "aa", {"next": b"x"})
    assert await commit(store, 1)
    assert sorted(redis.call("HKEYS", BLOBS)) == [b"1/0", b"2/0", b"next"]


async def test_a_version_that_lacks_a_part_is_reported(redis, store):
    await store.save_version("m", "v", b"", b"data", 1, b"")
    redis.call("DEL", "hedgerow:v1:{m}:version_parts")
    with pytest.raises(DamagedError, match="'v' of 'm'"):
        await store.version_data("m", "v")
