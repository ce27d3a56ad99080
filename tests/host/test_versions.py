"""Saving, reading and going back to versions, on SQLite and on a Redis Cluster."""

import contextlib
from unittest import mock

import pytest

from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.reports import Update
from hedgerow_service import limits
from hedgerow_service.errors import (
    AlreadyExistsError,
    BusyError,
    DamagedError,
    InputError,
    LimitError,
    NotFoundError,
    StoreFullError,
    UnavailableError,
)
from tests.host.parts import digest_of, eventually, lesson, noise, objects

pytestmark = pytest.mark.anyio


async def names(host):
    return [version.name for version in await host.steering.versions("m")]


async def test_a_version_answers_as_on_its_day_while_learning_goes_on(any_hosts):
    host, other = await any_hosts.start(), await any_hosts.start()
    written = await host.learning.learn("m", lesson(0, 100))
    then = (await host.registry.peek("m")).view
    saved = await host.steering.save("m", "june", "ann", "request")
    assert (saved.name, saved.revision, saved.learned, saved.by) == (
        "june",
        written.revision,
        100,
        "ann",
    )
    latest = await host.learning.learn("m", noise(1, 50))
    assert await other.steering.save("m", "june", "ann", "request") == saved
    with pytest.raises(AlreadyExistsError, match="june"):
        await other.steering.save("m", "june", "ann")
    assert await other.steering.versions("m") == [saved]

    pinned = await other.classifying.classify(
        "m@june", lesson(2, 1, ["a"]), min_revision=latest.revision
    )
    assert (pinned.revision, pinned.stale) == (written.revision, False)
    assert pinned.answers.answer(0, explain=True) == then.classify_one(
        objects(2, 1)[0], explain=True
    )
    assert (await other.concepts.page("m@june")).concepts == then.concepts()
    assert (
        Model.from_bytes((await other.models.export_model("m@june")).data).view().digest
        == then.digest
    )
    [changes] = [each async for each in other.events.watch("m@june", after_event=0)]
    assert changes.events == then.events()
    assert (await host.labelling.by_id("m", ["a"], [["low"]])).result.learned == 1

    await host.steering.delete_version("m", "june", "bob")
    for call in (
        host.registry.peek("m@june"),
        other.registry.read("m@june"),
        host.steering.delete_version("m", "june", ""),
    ):
        with pytest.raises(NotFoundError, match="no version named 'june'"):
            await call
    await host.steering.save("m", "june", "bob")
    assert (await other.registry.read("m@june")).view.learned == 151
    kinds = [(action.kind, action.by) for action in (await other.registry.read("m")).actions]
    assert kinds == [("save", "ann"), ("delete version", "bob"), ("save", "bob")]
    await host.models.delete("m")
    await host.models.create("m")
    assert await names(host) == []


async def test_a_rollback_restores_the_state_keeps_what_waits_and_can_be_undone(any_hosts):
    host, other = await any_hosts.start(), await any_hosts.start()
    await host.learning.learn("m", lesson(0, 100))
    await host.steering.save("m", "good", "ann")
    bad = await other.learning.learn("m", noise(1, 100), "bad rows")
    await host.classifying.classify("m", lesson(2, 1, ["waits"]))
    done = await host.steering.rollback("m", "good", "ann", "request")
    assert done.result == "before-rollback-1"
    assert (await other.learning.learn("m", noise(1, 100), "bad rows")).replayed
    assert (await other.registry.read("m", bad.revision)).view.digest == digest_of(lesson(0, 100))
    assert (await other.labelling.by_id("m", ["waits"], [["low"]])).result.learned == 1
    again = await other.steering.rollback("m", "good", "ann", "request")
    assert (again.replayed, again.result, again.revision) == (True, done.result, done.revision)
    assert await names(host) == ["good", "before-rollback-1"]

    await host.close()
    restarted = await any_hosts.start()
    current = await restarted.registry.read("m")
    assert current.view.learned == 101
    assert [(a.kind, a.learned) for a in current.actions] == [("save", 100), ("rollback", 100)]
    await restarted.steering.rollback("m", done.result, "ann")
    assert (await other.registry.read("m")).view.digest == digest_of(lesson(0, 100), noise(1, 100))


async def test_rows_that_come_during_a_rollback_are_in_the_state_that_it_saved(hosts, host):
    await host.models.create("m")
    await host.steering.save("m", "empty", "ann")
    other, store = await hosts.start(), host.runtime.store
    append = store.append

    async def after_another_write(*arguments):
        await other.learning.learn("m", lesson(0))
        return await append(*arguments)

    with mock.patch.object(store, "append", after_another_write):
        saved_as = (await host.steering.rollback("m", "empty", "ann")).result
    assert [(await host.registry.read(name)).view.learned for name in ("m", f"m@{saved_as}")] == [
        0,
        20,
    ]


async def test_an_import_over_a_model_keeps_what_waits_and_can_be_undone(any_hosts):
    host = await any_hosts.start()
    await host.learning.learn("m", lesson(0, 100))
    await host.steering.save("m", "good", "ann")
    await host.classifying.classify("m", lesson(2, 1, ["waits"]))
    # The same classes under other codes, to which the served answer's receipt does not apply.
    first = (await host.registry.peek("m")).view.classes[1]
    batches = [Batch.from_objects([{}], [first]), lesson(1)]
    imported = Model()
    for batch in batches:
        imported.learn(batch)
    current = await host.models.import_model(
        "m", imported.view().to_bytes(), replace=True, by="bob"
    )
    assert [(a.kind, a.by) for a in current.actions] == [("save", "ann"), ("import", "bob")]
    assert "before-import-1" in current.actions[-1].text
    await host.labelling.by_id("m", ["waits"], [["low"]])
    imported.learn(Batch.from_objects(objects(2, 1), ["low"], ["waits"]))
    view = (await host.registry.read("m")).view
    assert (view.digest, view.totals) == (imported.view().digest, imported.view().totals)
    await host.steering.rollback("m", "before-import-1", "ann")
    assert (await host.registry.read("m")).view.digest == digest_of(lesson(0, 100))


async def test_versions_are_bounded_and_a_full_list_does_not_stop_a_rollback(host, monkeypatch):
    monkeypatch.setattr(limits, "VERSIONS_MAX", 2)
    monkeypatch.setattr(limits, "AUTOMATIC_VERSIONS_KEPT", 2)
    await host.models.create("m")
    await host.steering.save("m", "a", "")
    for _ in range(3):
        await host.steering.rollback("m", "a", "")
    await host.steering.save("m", "b", "")
    with pytest.raises(LimitError, match="versions_max"):
        await host.steering.save("m", "c", "")
    await host.steering.rollback("m", "b", "")
    assert sorted(await names(host)) == ["a", "b", "before-rollback-3", "before-rollback-4"]
    monkeypatch.setattr(limits, "VERSION_BYTES_MAX", 10)
    with pytest.raises(LimitError, match="version_bytes_max"):
        await host.steering.rollback("m", "a", "")


async def test_bad_input_changes_nothing(hosts, host):
    await host.learning.learn("m", lesson(0))
    await host.steering.save("m", "v", "")
    revision = (await host.registry.read("m")).revision
    for error, call in [
        *(
            (InputError, host.steering.save("m", bad, ""))
            for bad in ("", "a b", "a@b", "before-import-1")
        ),
        (InputError, host.steering.save("m", "w", "", "r" * 129)),
        (InputError, host.steering.rollback("m", "v", "", "r" * 129)),
        (InputError, host.registry.peek("m@")),
        (InputError, host.registry.peek("@v")),
        (InputError, host.registry.peek("m@v@v")),
        (NotFoundError, host.steering.rollback("m", "w", "")),
        (NotFoundError, host.steering.save("other", "v", "")),
        (NotFoundError, host.steering.versions("other")),
        (NotFoundError, host.registry.peek("other@v")),
    ]:
        with pytest.raises(error):
            await call
    for call in (
        host.learning.learn("m@v", lesson(0)),
        host.labelling.by_id("m@v", ["a"], [["x"]]),
        host.labelling.by_age("m@v", 0, ["x"]),
        host.forgetting.forget("m@v", ["a"]),
        host.steering.save("m@v", "w", ""),
        host.models.delete("m@v"),
    ):
        with pytest.raises(InputError, match="can only be read"):
            await call
    store = await hosts.store()
    about = (await store.versions("m"))["v"]
    await store.save_version("m", "v", about, b"junk", 9, about)
    for call in (host.steering.rollback("m", "v", ""), host.registry.peek("m@v")):
        with pytest.raises(DamagedError, match="version 'v'"):
            await call
    assert ((await host.registry.read("m")).revision, await names(host)) == (revision, ["v"])


async def test_a_watcher_sees_a_rollback_and_the_events_that_follow_it(host):
    await host.learning.learn("m", lesson(0, 10))
    await host.steering.save("m", "early", "ann")
    early = (await host.registry.peek("m")).view.last_event
    before = await host.learning.learn("m", lesson(1, 300))
    assert (await host.registry.peek("m")).view.last_event > early
    async with contextlib.aclosing(host.events.watch("m")) as watch:
        assert (await anext(watch)).actions == []
        await host.steering.rollback("m", "early", "ann")
        await host.learning.learn("m", lesson(2, 100))
        changes = await anext(watch)
    assert [action.kind for action in changes.actions] == ["rollback"]
    assert changes.events == (await host.registry.peek("m")).view.events(early) != []
    for start, kinds in (
        ({"after_revision": before.revision}, ["rollback"]),
        ({"after_revision": before.revision, "after_event": 10**6}, ["rollback"]),
        ({"after_event": 0}, ["save", "rollback"]),
    ):
        async with contextlib.aclosing(host.events.watch("m", **start)) as watch:
            resumed = await anext(watch)
        assert [action.kind for action in resumed.actions] == kinds
        assert resumed.events[-len(changes.events) :] == changes.events


async def test_saved_versions_count_against_the_memory_budget(hosts):
    host = await hosts.start(memory_budget=1)
    await host.learning.learn("m", lesson(0))
    for version in "abc":
        await host.steering.save("m", version, "")
        await host.registry.peek(f"m@{version}")

    async def one_is_left():
        return len(host.registry._pinned) == 1 and host.registry.figures().memory_bytes > 0

    await eventually(one_is_left)
    assert (await host.registry.peek("m@a")).view.learned == 20


REPLACING = {
    "rollback": lambda host, _: host.steering.rollback("m", "early", ""),
    "import": lambda host, file: host.models.import_model("m", file, replace=True),
    "update": lambda host, _: host.steering.update("m", Update({"window": "10"}), ""),
}


@pytest.mark.parametrize("kind", REPLACING)
async def test_a_replaced_state_is_saved_at_its_place_even_if_its_server_stops(any_hosts, kind):
    host, other = await any_hosts.start(), await any_hosts.start()
    await host.learning.learn("m", lesson(0))
    await host.steering.save("m", "early", "")
    file, _ = await host.models.export_model("m")
    append = host.runtime.store.append

    async def logged_and_no_more(*arguments):
        await other.learning.learn("m", lesson(1))
        await other.close()
        host.runtime.closing = True
        host.registry.loaded("m").release()
        await append(*arguments)
        raise UnavailableError("the server is dead")

    with (
        mock.patch.object(host.runtime.store, "append", logged_and_no_more),
        pytest.raises(UnavailableError),
    ):
        await REPLACING[kind](host, file)
    host.runtime.closing = False  # so that it closes its store
    saved = await (await any_hosts.start()).registry.read(f"m@before-{kind}-1")
    assert saved.view.digest == digest_of(lesson(0), lesson(1))


async def test_no_checkpoint_passes_a_replaced_state_that_could_not_be_stored(hosts, host):
    await host.models.create("m")
    await host.steering.save("m", "empty", "")
    store = host.runtime.store
    save_version = store.save_version

    async def then_full(*arguments):
        if arguments[-1]:
            raise StoreFullError("no room")
        await host.learning.learn("m", lesson(0))
        return await save_version(*arguments)

    with mock.patch.object(store, "save_version", then_full):
        saved_as = (await host.steering.rollback("m", "empty", "")).result
        with pytest.raises(StoreFullError):
            await host.steering.rollback("m", saved_as, "")
        await host.close()
    assert (await (await hosts.start()).registry.read(f"m@{saved_as}")).view.learned == 20


async def test_only_an_update_that_drops_rows_saves_a_version(host):
    await host.learning.learn("m", lesson(0, 100))
    await host.steering.update("m", Update({"window": "500"}, ban=("shop",)), "")
    assert await names(host) == []
    before = (await host.registry.read("m")).view.digest
    for update in Update({"window": "10"}), Update(drop=("low",)):
        await host.steering.update("m", update, "", repr(update)[:100])
    assert await names(host) == ["before-update-1", "before-update-2"]
    await host.steering.rollback("m", "before-update-1", "")
    assert (await host.registry.read("m")).view.digest == before


async def test_a_request_from_before_an_import_is_learned_again(host):
    await host.models.create("m")
    file, _ = await host.models.export_model("m")
    await host.learning.learn("m", lesson(0), "request")
    await host.models.import_model("m", file, replace=True)
    assert not (await host.learning.learn("m", lesson(0), "request")).replayed


async def test_a_file_too_large_for_the_log_replaces_only_a_model_at_rest(any_hosts, monkeypatch):
    host = await any_hosts.start()
    await host.learning.learn("m", lesson(0, 2000, list(map(str, range(2000)))))
    file, _ = await host.models.export_model("m")
    await host.models.delete("m")
    await host.learning.learn("m", lesson(1))
    await host.forgetting.forget("m", ["7"])
    monkeypatch.setattr(limits, "VERSION_BYTES_MAX", len(file) - 1)
    create = host.runtime.store.create

    async def after_a_write(*arguments):
        await host.learning.learn("m", lesson(2))
        return await create(*arguments)

    with (
        mock.patch.object(host.runtime.store, "create", after_a_write),
        pytest.raises(BusyError, match="writers pause"),
    ):
        await host.models.import_model("m", file, replace=True)
    current = await host.models.import_model("m", file, replace=True)
    assert current.view.stats().window_rows == 1999
    assert [(v.name, v.learned) for v in await host.steering.versions("m")] == [
        ("before-import-1", 40)
    ]
