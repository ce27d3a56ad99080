"""A forgotten row leaves the store, and nothing brings it back."""

import contextlib
import io
import sqlite3
import subprocess
from random import Random
from unittest import mock

import pytest

from hedgerow_service import connect, limits
from hedgerow_service.errors import LimitError, UnavailableError
from hedgerow_service.host.log.forgotten import window_ids
from hedgerow_service.store.base import Held
from tests import redis_servers
from tests.faults.server_processes import Server
from tests.host.parts import lesson
from tests.host.recording import commands, tickets
from tests.rpc.support import post
from tests.servers import ANY_PORT, running, wait_for

pytestmark = pytest.mark.anyio

MARK = "zqxj"
MARKED = {
    "body": f"My {MARK}ology invoice was charged to {MARK}berg twice",
    "from": f"{MARK}@mail.example",
}
IDS = [f"id{number}" for number in range(20)]


def in_files(folder):
    """Another process reads them, since closing a file would drop this one's locks on it."""
    files = folder.glob("hedgerow.sqlite3*")
    return subprocess.run(["cat", *files], capture_output=True, check=False).stdout


@pytest.fixture(params=["sqlite", "redis"])
def stored(request, tmp_path):
    """A store's location, and a function that says whether anything in it has the mark."""
    if request.param == "sqlite":
        yield str(tmp_path), lambda: MARK.encode() in in_files(tmp_path)
    else:
        with redis_servers.single(tmp_path) as redis, redis.client() as client:
            yield redis.url, lambda: MARK in repr(list(commands(client)))


def teach(model):
    model.create(declared={"body": "text"})
    objects, labels, ids = tickets(0, 400)
    objects = [
        {"body": x["body"], "from": f"u{n % 50}@mail.example"} for n, x in enumerate(objects)
    ]
    model.learn_many(objects[:300], labels[:300], ids[:300])
    model.classify(MARKED, id=f"{MARK}-1")
    model.label(f"{MARK}-1", "billing")
    model.classify(MARKED, id=f"{MARK}-2")
    model.learn_many(objects[300:], labels[300:], ids[300:])


def test_a_forgotten_row_is_in_no_export_reply_key_or_file(stored):
    location, has_mark = stored
    with running(location) as server, connect(server.address) as client:
        teach(client.model("m"))  # Stopping puts the row in a checkpoint too.
    with running(location, http=ANY_PORT) as server, connect(server.address) as client:
        model = client.model("m")
        model.save("holds")
        assert has_mark()
        _, reply = post(server, "Forget", {"model": "m", "ids": [f"{MARK}-1", f"{MARK}-2"]})
        assert (reply["found"], reply["versions"]) == ([True, False], ["holds"])
        model.rollback("holds")
        model.delete_version("holds")
        wait_for(lambda: not has_mark(), "the erasure")
        for name in "m", "m@before-rollback-1":
            model, file = client.model(name), io.BytesIO()
            model.export_to(file)
            assert MARK.encode() not in file.getvalue()
            answer = model.classify({"body": "My invoice was charged twice"})
            replies = model.info(), model.concepts(), model.stats(), model.events(), model.actions()
            assert MARK not in repr((answer, replies, model.review_queue()))


def test_the_next_server_finishes_an_erasure_that_a_crash_left(stored, tmp_path):
    location, has_mark = stored
    with Server(tmp_path, store=location) as server:
        with connect(server.address, retry_seconds=0) as client:
            teach(client.model("m"))
            with server.dying_after(2), pytest.raises(UnavailableError):
                client.model("m").forget_many([f"{MARK}-1", f"{MARK}-2"])
        assert has_mark()
        server.restart()
        wait_for(lambda: not has_mark(), "the erasure")


async def test_deleting_a_model_clears_the_files_at_once(tmp_path, hosts, host):
    """Rows that SQLite has moved between pages leave copies, which deleting them does not clear."""
    store, random = await hosts.store(), Random(0)
    for name in "gone", "stays":
        await host.models.create(name)
    for _ in range(30):
        for name, mark in ("gone", MARK), ("stays", "kept"):
            ids = [f"{mark}{random.random()}" for _ in range(100)]
            held = [Held(i, i.encode() * random.randint(1, 20), random.random(), 9) for i in ids]
            await store.hold(name, held, 0, 10_000)
            await store.release(name, ids[::2])
    await host.models.delete("gone")
    files = in_files(tmp_path)
    assert (MARK.encode() in files, b"kept0." in files) == (False, True)


async def rows(host, name="m"):
    return sorted(window_ids((await host.registry.read(name)).view))


@pytest.mark.parametrize("way", ["by age", "by id"])
async def test_a_label_under_way_does_not_learn_what_another_server_forgets(any_hosts, way):
    host, other = await any_hosts.start(), await any_hosts.start()
    await host.models.create("m")
    await host.classifying.classify("m", lesson(0, 20, IDS))
    append = host.runtime.store.append

    async def after_a_forget(*arguments):
        await other.forgetting.forget("m", IDS[:15])
        return await append(*arguments)

    with mock.patch.object(host.runtime.store, "append", after_a_forget):
        if way == "by age":
            assert (await host.labelling.by_age("m", 0, ["low"]))[:2] == (5, 0)
        else:
            learned = (await host.labelling.by_id("m", IDS, [["low"]] * 20)).result
            assert [each.cause for each in learned.rejections] == ["it has been forgotten"] * 15
    assert await rows(other) == IDS[15:]

    await other.forgetting.forget("m", ["again"])
    await host.classifying.classify("m", lesson(1, 1, ["again"]))
    assert (await host.labelling.by_id("m", ["again"], [["low"]])).result.learned == 1


async def test_neither_a_rollback_nor_an_import_brings_a_forgotten_row_back(any_hosts):
    host = await any_hosts.start()
    await host.learning.learn("m", lesson(0, 4, list("abcd")))
    await host.steering.save("m", "all", "")
    file, _ = await host.models.export_model("m")
    assert (await host.forgetting.forget("m", ["a", "b"])).versions == ["all"]
    await host.learning.learn("m", lesson(1, 1, ["b"]))  # Another object takes a forgotten id.
    await host.steering.save("m", "later", "")
    assert (await host.forgetting.forget("m", ["a"])).versions == ["all"]
    assert (await host.forgetting.forget("m", ["nobody"])).versions == []
    await host.close()

    host = await any_hosts.start()
    await host.steering.rollback("m", "all", "")
    assert await rows(host) == ["c", "d"]
    assert "without 2 forgotten rows" in (await host.registry.read("m")).actions[-1].text
    await host.steering.rollback("m", "later", "")
    assert await rows(host) == ["b", "c", "d"]
    await host.models.import_model("m", file, replace=True)
    assert await rows(host) == ["c", "d"]
    await host.steering.rollback("m", "all", "")
    assert await rows(host) == ["c", "d"]


async def test_a_rollback_is_refused_once_the_ids_forgotten_since_are_not_all_known(
    host, monkeypatch
):
    monkeypatch.setattr(limits, "FORGOTTEN_IDS_KEPT", 3)
    await host.learning.learn("m", lesson(0, 20, IDS))
    await host.steering.save("m", "early", "")
    await host.forgetting.forget("m", IDS[:2])
    await host.steering.save("m", "late", "")
    await host.forgetting.forget("m", IDS[2:5])
    with pytest.raises(LimitError, match="forgotten_ids_kept"):
        await host.steering.rollback("m", "early", "")
    await host.steering.rollback("m", "late", "")
    assert await rows(host) == sorted(IDS[5:])


async def test_one_damaged_part_does_not_spoil_the_checkpoint_of_an_erasure(tmp_path, hosts, host):
    await host.learning.learn("m", lesson(0, 20, IDS))
    await host.forgetting.forget("m", IDS[:1])
    await host.close()
    _, (current, spare) = await (await hosts.store()).checkpoints("m")
    assert (current.sequence, spare.sequence) == (2, 2)
    with contextlib.closing(sqlite3.connect(tmp_path / "hedgerow.sqlite3")) as db, db:
        db.executemany("UPDATE blobs SET data = x'00' WHERE key = ?", zip(current.keys))
    assert await rows(await hosts.start()) == sorted(IDS[1:])
