"""Saving, reading and going back to versions, on SQLite and on a Redis Cluster."""

import contextlib
from unittest import mock

import pytest

from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow_service import limits
from hedgerow_service.errors import (
    AlreadyExistsError,
    DamagedError,
    InputError,
    LimitError,
    NotFoundError,
)
from tests.host.parts import digest_of, eventually, lesson, noise, objects

pytestmark = pytest.mark.anyio


async def names(host):
    return [version.name for version in await host.versions("m")]


async def test_a_version_answers_as_on_its_day_while_learning_goes_on(any_hosts):
    host, other = await any_hosts.start(), await any_hosts.start()
    written = await host.learn("m", lesson(0, 100))
    then = (await host.peek("m")).view
    saved = await host.save("m", "june", "ann", "request")
    assert (saved.name, saved.revision, saved.learned, saved.by) == (
        "june",
        written.revision,
        100,
        "ann",
    )
    latest = await host.learn("m", noise(1, 50))
    assert await other.save("m", "june", "ann", "request") == saved
    with pytest.raises(AlreadyExistsError, match="june"):
        await other.save("m", "june", "ann")
    assert await other.versions("m") == [saved]

    pinned = await other.classify("m@june", lesson(2, 1, ["a"]), min_revision=latest.revision)
    assert (pinned.revision, pinned.stale) == (written.revision, False)
    assert pinned.answers.answer(0, explain=True) == then.classify_one(
        objects(2, 1)[0], explain=True
    )
    assert (await other.concepts("m@june")).concepts == then.concepts()
    assert Model.from_bytes((await other.export_model("m@june")).data).view().digest == then.digest
    [changes] = [each async for each in other.watch("m@june", after_event=0)]
    assert changes.events == then.events()
    assert (await host.label("m", ["a"], [["low"]])).result.learned == 1

    await host.delete_version("m", "june", "bob")
    for call in (host.peek("m@june"), other.read("m@june"), host.delete_version("m", "june", "")):
        with pytest.raises(NotFoundError, match="no version named 'june'"):
            await call
    await host.save("m", "june", "bob")
    assert (await other.read("m@june")).view.learned == 151
    kinds = [(action.kind, action.by) for action in (await other.read("m")).actions]
    assert kinds == [("save", "ann"), ("delete version", "bob"), ("save", "bob")]
    await host.delete("m")
    await host.create("m")
    assert await names(host) == []


async def test_a_rollback_restores_the_state_keeps_what_waits_and_can_be_undone(any_hosts):
    host, other = await any_hosts.start(), await any_hosts.start()
    await host.learn("m", lesson(0, 100))
    await host.save("m", "good", "ann")
    bad = await other.learn("m", noise(1, 100), "bad rows")
    await host.classify("m", lesson(2, 1, ["waits"]))
    done = await host.rollback("m", "good", "ann", "request")
    assert done.result == "before-rollback-1"
    assert (await other.learn("m", noise(1, 100), "bad rows")).replayed
    assert (await other.read("m", bad.revision)).view.digest == digest_of(lesson(0, 100))
    assert (await other.label("m", ["waits"], [["low"]])).result.learned == 1
    again = await other.rollback("m", "good", "ann", "request")
    assert (again.replayed, again.result, again.revision) == (True, done.result, done.revision)
    assert await names(host) == ["good", "before-rollback-1"]

    await host.close()
    restarted = await any_hosts.start()
    current = await restarted.read("m")
    assert current.view.learned == 101
    assert [(a.kind, a.learned) for a in current.actions] == [("save", 100), ("rollback", 100)]
    await restarted.rollback("m", done.result, "ann")
    assert (await other.read("m")).view.digest == digest_of(lesson(0, 100), noise(1, 100))


async def test_rows_that_come_during_a_rollback_are_in_the_state_that_it_saved(hosts, host):
    await host.create("m")
    await host.save("m", "empty", "ann")
    other, store = await hosts.start(), host._runtime.store
    append = store.append

    async def after_another_write(*arguments):
        await other.learn("m", lesson(0))
        return await append(*arguments)

    with mock.patch.object(store, "append", after_another_write):
        saved_as = (await host.rollback("m", "empty", "ann")).result
    assert [(await host.read(name)).view.learned for name in ("m", f"m@{saved_as}")] == [0, 20]


async def test_an_import_over_a_model_keeps_what_waits_and_can_be_undone(any_hosts):
    host = await any_hosts.start()
    await host.learn("m", lesson(0, 100))
    await host.save("m", "good", "ann")
    await host.classify("m", lesson(2, 1, ["waits"]))
    # The same classes under other codes, to which the served answer's receipt does not apply.
    first = (await host.peek("m")).view.classes[1]
    batches = [Batch.from_objects([{}], [first]), lesson(1)]
    imported = Model()
    for batch in batches:
        imported.learn(batch)
    current = await host.import_model("m", imported.view().to_bytes(), replace=True, by="bob")
    assert [(a.kind, a.by) for a in current.actions] == [("save", "ann"), ("import", "bob")]
    assert "before-import-1" in current.actions[-1].text
    await host.label("m", ["waits"], [["low"]])
    imported.learn(Batch.from_objects(objects(2, 1), ["low"], ["waits"]))
    view = (await host.read("m")).view
    assert (view.digest, view.totals) == (imported.view().digest, imported.view().totals)
    await host.rollback("m", "before-import-1", "ann")
    assert (await host.read("m")).view.digest == digest_of(lesson(0, 100))


async def test_versions_are_bounded_and_a_full_list_does_not_stop_a_rollback(host, monkeypatch):
    monkeypatch.setattr(limits, "VERSIONS_MAX", 2)
    monkeypatch.setattr(limits, "AUTOMATIC_VERSIONS_KEPT", 2)
    await host.create("m")
    await host.save("m", "a", "")
    for _ in range(3):
        await host.rollback("m", "a", "")
    await host.save("m", "b", "")
    with pytest.raises(LimitError, match="versions_max"):
        await host.save("m", "c", "")
    await host.rollback("m", "b", "")
    assert sorted(await names(host)) == ["a", "b", "before-rollback-3", "before-rollback-4"]
    monkeypatch.setattr(limits, "VERSION_BYTES_MAX", 10)
    with pytest.raises(LimitError, match="version_bytes_max"):
        await host.rollback("m", "a", "")


async def test_bad_input_changes_nothing(hosts, host):
    await host.learn("m", lesson(0))
    await host.save("m", "v", "")
    revision = (await host.read("m")).revision
    for error, call in [
        *((InputError, host.save("m", bad, "")) for bad in ("", "a b", "a@b", "before-import-1")),
        (InputError, host.save("m", "w", "", "r" * 129)),
        (InputError, host.rollback("m", "v", "", "r" * 129)),
        (InputError, host.peek("m@")),
        (InputError, host.peek("@v")),
        (InputError, host.peek("m@v@v")),
        (NotFoundError, host.rollback("m", "w", "")),
        (NotFoundError, host.save("other", "v", "")),
        (NotFoundError, host.versions("other")),
        (NotFoundError, host.peek("other@v")),
    ]:
        with pytest.raises(error):
            await call
    for call in (
        host.learn("m@v", lesson(0)),
        host.label("m@v", ["a"], [["x"]]),
        host.label_older("m@v", 0, ["x"]),
        host.forget("m@v", ["a"]),
        host.save("m@v", "w", ""),
        host.delete("m@v"),
    ):
        with pytest.raises(InputError, match="can only be read"):
            await call
    store = await hosts.store()
    await store.save_version("m", "v", (await store.versions("m"))["v"], b"junk", 9, True)
    for call in (host.rollback("m", "v", ""), host.peek("m@v")):
        with pytest.raises(DamagedError, match="version 'v'"):
            await call
    assert ((await host.read("m")).revision, await names(host)) == (revision, ["v"])


async def test_a_watcher_sees_a_rollback_and_the_events_that_follow_it(host):
    await host.learn("m", lesson(0, 10))
    await host.save("m", "early", "ann")
    early = (await host.peek("m")).view.last_event
    before = await host.learn("m", lesson(1, 300))
    assert (await host.peek("m")).view.last_event > early
    async with contextlib.aclosing(host.watch("m")) as watch:
        assert (await anext(watch)).actions == []
        await host.rollback("m", "early", "ann")
        await host.learn("m", lesson(2, 100))
        changes = await anext(watch)
    assert [action.kind for action in changes.actions] == ["rollback"]
    assert changes.events == (await host.peek("m")).view.events(early) != []
    for start, kinds in (
        ({"after_revision": before.revision}, ["rollback"]),
        ({"after_revision": before.revision, "after_event": 10**6}, ["rollback"]),
        ({"after_event": 0}, ["save", "rollback"]),
    ):
        async with contextlib.aclosing(host.watch("m", **start)) as watch:
            resumed = await anext(watch)
        assert [action.kind for action in resumed.actions] == kinds
        assert resumed.events[-len(changes.events) :] == changes.events


async def test_saved_versions_count_against_the_memory_budget(hosts):
    host = await hosts.start(memory_budget=1)
    await host.learn("m", lesson(0))
    for version in "abc":
        await host.save("m", version, "")
        await host.peek(f"m@{version}")

    async def one_is_left():
        return len(host._registry._pinned) == 1 and host.figures().memory_bytes > 0

    await eventually(one_is_left)
    assert (await host.peek("m@a")).view.learned == 20
