"""What every store must do, on SQLite and on each shape of Redis, with the least ACL."""

import asyncio
import itertools
from random import Random

import pytest

from hedgerow_service.revision import Revision
from hedgerow_service.store import open_store
from hedgerow_service.store.base import Checkpoint, Head, Held
from tests import redis_servers

pytestmark = pytest.mark.anyio

START = Revision("aa", 0, "00")
FIRST = Checkpoint(0, "s0", b"\x00manifest", ("p0",))
_numbers = itertools.count()


@pytest.fixture(scope="module", params=["sqlite", "single", "sentinel", "cluster"])
def location(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "sqlite":
        yield str(folder), None
    else:
        with getattr(redis_servers, request.param)(folder, requirepass="s3cret") as servers:
            for node in getattr(servers, "nodes", [servers]):
                node.call("ACL", "SETUSER", "app", *redis_servers.LEAST_ACL)
            yield servers.url.replace("//", "//app@"), "pw"


@pytest.fixture
async def store(location):
    url, password = location
    store = open_store(url, password=password, wait_replicas=int("sentinel:" in url))
    assert all("refuses INFO" in warning for warning in await store.open())
    yield store
    for name in await store.names("", 1000):
        await store.delete(name)
    await store.close()


@pytest.fixture
async def name(store):
    name = f"model-{next(_numbers)}"
    assert await store.create(name, START, FIRST, {"p0": b"zero"}, False)
    return name


async def head(store, name):
    return (await store.heads([name]))[name]


async def append(store, name, *keys):
    await store.append(name, "aa", {key: key.encode() for key in keys})
    return (await head(store, name)).revision


async def commit(store, name, revision, new, reused=(), seen=None):
    checkpoint = Checkpoint(revision.sequence, f"s{revision.sequence}", b"m", (*new, *reused))
    blobs = {key: key.encode() for key in new}
    return await store.commit(name, revision, seen or await head(store, name), checkpoint, blobs)


async def present(store, name, *keys):
    return [key for key, data in zip(keys, await store.blobs(name, keys), strict=True) if data]


async def by_doubt(store, name, limit, now_ms):
    return [held.data for held in await store.waiting(name, "doubt", None, limit, now_ms)]


async def sequences(store, name):
    return [checkpoint.sequence for checkpoint in (await store.checkpoints(name))[1]]


async def test_a_new_model_has_its_checkpoint_and_no_log(store, name):
    expected = Head(START, 0, "s0", 0, 0)
    assert await store.heads([name, "absent"]) == {name: expected, "absent": None}
    assert await store.checkpoints(name) == (expected, [FIRST])
    assert await store.log(name, 0, 10) == (expected, [])
    assert await store.blobs(name, ["p0", "absent"]) == [b"zero", None]
    assert await store.log("absent", 0, 10) is None
    assert await store.checkpoints("absent") is None


async def test_a_taken_name_is_refused_unless_replaced(store, name):
    await append(store, name, "e1")
    await store.hold(name, [Held("id", b"x", 0, 99)], 0, 10)
    other = (Revision("bb", 0, "11"), FIRST._replace(keys=("q",)), {"q": b"q"})
    assert not await store.create(name, *other, False)
    assert await present(store, name, "p0", "e1", "q") == ["p0", "e1"]
    assert not await store.create(name, *other, START)
    assert await store.create(name, *other, START.after("e1"))
    assert await present(store, name, "p0", "e1", "q") == ["q"]
    assert await store.log(name, 0, 10) == (Head(other[0], 0, "s0", 0, 1, 0, 99), [])
    assert await store.held(name, ["id"], 0) == [b"x"]


async def test_a_history_that_was_ended_on_purpose_is_remembered(store, name):
    assert not await store.retired(name, "aa")
    await store.create(name, Revision("bb"), FIRST, {"p0": b"zero"}, True)
    assert [await store.retired(name, each) for each in ("aa", "bb")] == [True, False]
    await store.delete(name)
    await store.create(name, Revision("cc"), FIRST, {"p0": b"zero"}, False)
    assert [await store.retired(name, each) for each in ("aa", "bb", "cc")] == [True, True, False]


async def test_versions_are_bounded_outlive_a_replacement_and_go_with_their_model(store, name):
    def save(version, data, replaces=b"", model=name):
        return store.save_version(model, version, b"of\n\x00" + data, data, 2, replaces)

    assert (await store.versions(name), await store.versions("absent")) == ({}, None)
    assert await save("a", b"1", model="absent") == "no model"
    outcomes = [await save(version, b"1") for version in "abac"]
    outcomes += [await save(version, b"2", b"of\n\x001") for version in "bbc"]
    assert outcomes == ["saved", "saved", "conflict", "full", "saved", "conflict", "conflict"]
    await store.create(name, Revision("bb"), FIRST, {"p0": b"zero"}, True)
    assert await store.versions(name) == {"a": b"of\n\x001", "b": b"of\n\x002"}
    assert [await store.version_data(name, version) for version in "abc"] == [b"1", b"2", None]
    assert [await store.delete_version(name, "a") for _ in range(2)] == [True, False]
    assert await save("c", b"3") == "saved"
    await store.delete(name)
    await store.create(name, START, FIRST, {"p0": b"zero"}, False)
    assert (await store.versions(name), await store.version_data(name, "b")) == ({}, None)


async def test_writes_that_go_in_steps_come_back_whole(store, name, monkeypatch):
    monkeypatch.setattr("hedgerow_service.store.redis._STEP_BYTES", 3)
    blobs = {"q0": b"zero", "q1": b"1", "q2": b"2"}
    assert await store.create(name, START, FIRST._replace(keys=(*blobs,)), blobs, True)
    assert await commit(store, name, await append(store, name, "e1"), ["p1", "p2"], ["q0"])
    assert await store.blobs(name, [*blobs, "p2"]) == [*blobs.values(), b"p2"]
    assert await store.save_version(name, "v", b"", b"0123456789", 1, b"") == "saved"
    assert await store.version_data(name, "v") == b"0123456789"


@pytest.mark.parametrize("order", ["doubt", "age"])
async def test_waiting_objects_are_paged_through_ties_and_changes(store, name, order):
    random = Random(0)

    def any_object(its_id):
        return Held(its_id, b"x", random.choice([0.1, 1 / 3]), random.choice([10**12 + 1, 10**13]))

    def place(held):
        return held.doubt if order == "doubt" else held.expires_ms, held.id

    objects = {each: any_object(each) for each in [f"{c}{n}" for c in "aZé" for n in range(20)]}
    await store.hold(name, [*objects.values(), Held("expired", b"x", 0.2, 5)], 0, 100)
    after, falling = None, order == "doubt"
    while True:
        rest = sorted(objects.values(), key=place, reverse=falling)
        if after:
            rest = [h for h in rest if (place(h) < after if falling else place(h) > after)]
        page = await store.waiting(name, order, after, 3, 5)
        assert page == rest[:3]
        if not page:
            break
        after, last = place(page[-1]), page[-1].id
        if random.random() < 0.3:
            await store.release(name, [objects.pop(last).id])
        else:
            objects[last] = any_object(last)
            await store.hold(name, [objects[last]], 0, 100)


async def test_names_are_paged_in_order_and_deleted(store):
    names = [f"m{number}" for number in range(7)]
    for name in reversed(names):
        await store.create(name, START, FIRST, {"p0": b"zero"}, False)
    assert await store.names("", 3) + await store.names("m2", 10) == names
    assert all((await store.heads(names)).values())
    assert await store.delete("m3")
    assert not await store.delete("m3")
    assert await store.count() == 6
    assert await store.blobs("m3", ["p0"]) == [None]


async def test_entries_are_chained_in_order(store, name):
    large = bytes(range(256)) * 8000
    before = await store.append(name, "aa", {"e1": b"one", "e2": large})
    assert before.revision == START
    last = await append(store, name, "e3")
    assert last == START.after("e1").after("e2").after("e3")
    _, [record] = await store.log(name, 1, 1)
    assert record == (2, START.after("e1").after("e2").digest, "e2", len(large), False)
    assert await store.blobs(name, ["e2"]) == [large]


async def test_concurrent_appends_each_get_their_own_place(store, name):
    keys = [f"e{number}" for number in range(150)]
    heads = await asyncio.gather(*(store.append(name, "aa", {key: b"x"}) for key in keys))
    _, records = await store.log(name, 0, 1000)
    assert [records[before.revision.sequence].key for before in heads] == keys


async def test_an_append_to_another_incarnation_leaves_nothing(store, name):
    for target in (name, "absent"):
        assert await store.append(target, "bb", {"e1": b"x"}) is None
        assert await store.blobs(target, ["e1"]) == [None]
    assert (await head(store, name)).revision == START


async def test_the_log_is_trimmed_only_up_to_the_previous_checkpoint(store, name):
    assert await commit(store, name, await append(store, name, "e1", "e2"), ["p1"])
    assert len((await store.log(name, 0, 10))[1]) == 2
    assert await commit(store, name, await append(store, name, "e3"), ["p2"], reused=["p0"])
    assert [record.key for record in (await store.log(name, 0, 10))[1]] == ["e3"]
    assert await commit(store, name, await append(store, name, "e4"), ["p3"])
    assert await sequences(store, name) == [4, 3]
    kept = await present(store, name, "p0", "p1", "p2", "p3", "e1", "e2", "e3", "e4")
    assert kept == ["p0", "p2", "p3", "e4"]


async def test_a_checkpoint_must_move_forward_in_the_same_history(store, name):
    one, two, three = [await append(store, name, key) for key in ("e1", "e2", "e3")]
    earlier = await head(store, name)
    assert await commit(store, name, two, ["p1"])
    now = await head(store, name)
    for revision, reused, seen in [
        (one, [], now),
        (two, [], now),
        (three._replace(digest="ff"), [], now),
        (three._replace(incarnation="bb"), [], now),
        (three.after("e4"), [], now),
        (three, ["missing"], now),
        (three, ["p0"], earlier),
        (three, [], now._replace(quarantined=1)),
    ]:
        assert not await commit(store, name, revision, ["new"], reused, seen)
    assert await present(store, name, "p0", "p1", "new") == ["p0", "p1"]
    assert await sequences(store, name) == [2, 0]


async def test_discarding_restores_the_previous_checkpoint_and_never_the_last(store, name):
    await commit(store, name, await append(store, name, "e1"), ["p1"])
    await store.discard(name, "bb", 1)
    await store.discard(name, "aa", 0)
    assert await sequences(store, name) == [1, 0]
    await store.discard(name, "aa", 1)
    await store.discard(name, "aa", 0)
    assert (await store.checkpoints(name))[1] == [FIRST]
    assert await present(store, name, "p0", "p1", "e1") == ["p0", "e1"]


async def test_quarantine_flags_an_entry_once_and_not_behind_a_checkpoint(store, name):
    one, two, three = [await append(store, name, key) for key in ("e1", "e2", "e3")]
    await commit(store, name, one, ["p1"])
    for revision in (one, two, two, three._replace(digest="ff")):
        await store.quarantine(name, revision)
    now, records = await store.log(name, 0, 10)
    assert (now.quarantined, [r.quarantined for r in records]) == (1, [False, True, False])


async def test_pending_objects_are_ranked_replaced_released_and_expire(store, name):
    odd = "{a} b\n\x00é"
    objects = [Held("a", b"A", 0.1, 100), Held(odd, b"B", 0.9, 200), Held("c", b"C", 0.5, 200)]
    assert await store.hold(name, objects, 0, 10)
    assert await by_doubt(store, name, 2, 0) == [b"B", b"C"]
    assert await store.hold(name, [Held("c", b"D", 1.5, 200)], 0, 10)
    assert await store.held(name, ["a", "absent", odd, "c"], 100) == [None, None, b"B", b"D"]
    assert await by_doubt(store, name, 10, 100) == [b"D", b"B"]
    await store.release(name, ["c", "absent"])
    assert await by_doubt(store, name, 10, 100) == [b"B"]
    assert (await head(store, name)).pending == 1


async def test_a_full_pending_area_refuses_the_whole_batch(store, name):
    a, b, c = (Held(each, b"x", 0, 100) for each in "abc")
    assert await store.hold(name, [a], 0, 2)
    assert not await store.hold(name, [b, c], 0, 2)
    assert await store.held(name, ["b", "c"], 0) == [None, None]
    assert await store.hold(name, [a, b], 0, 2)
    assert await store.hold(name, [c._replace(expires_ms=300)], 100, 2)


async def test_nothing_is_held_for_a_model_that_is_gone(store):
    await store.hold("absent", [Held("a", b"x", 0, 100)], 0, 2)
    assert await store.held("absent", ["a"], 0) == [None]


async def test_a_checkpoint_with_a_spare_leaves_nothing_earlier(store, name):
    await commit(store, name, await append(store, name, "e1"), ["p1"])
    await store.append(name, "aa", {"e2": b"e2"}, True)
    seen = await head(store, name)
    await append(store, name, "e3")
    assert (await head(store, name)).erase_through == 2
    new, spare = Checkpoint(2, "s2", b"m", ("a", "p0")), Checkpoint(2, "s2", b"spare", ("b",))
    assert await store.commit(name, seen.revision, seen, new, {"a": b"a", "b": b"b"}, spare)
    assert (await store.checkpoints(name))[1] == [new, spare]
    kept = await present(store, name, "p0", "p1", "e1", "e2", "e3", "a", "b")
    assert kept == ["p0", "e3", "a", "b"]
    for _ in range(2):
        await store.discard(name, "aa", 2)
    assert (await store.checkpoints(name))[1] == [spare]


async def test_expired_objects_are_counted_once(store, name):
    await store.hold(name, [Held(str(n), b"x", 0, 10 * n) for n in range(1, 6)], 0, 10)
    await store.release(name, ["1"])
    await store.waiting(name, "age", None, 1, 20)
    for _ in range(2):
        found = await store.expire(name, 40)
        assert (found.pending, found.expired, found.longest_wait_ms) == (1, 3, 50)
    await store.hold(name, [Held("late", b"x", 0, 65)], 60, 10)
    found = await head(store, name)
    assert (found.pending, found.expired, found.longest_wait_ms) == (1, 4, 5)
    assert await store.expire("absent", 0) is None
