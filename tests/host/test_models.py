"""Making, listing, deleting, exporting and importing models."""

import asyncio

import pytest

from hedgerow.model import Model
from hedgerow.settings import Settings
from hedgerow_service import limits
from hedgerow_service.errors import (
    AlreadyExistsError,
    InputError,
    LimitError,
    NotFoundError,
    RevisionLostError,
    SnapshotError,
)
from tests.host.parts import digest_of, eventually, lesson

pytestmark = pytest.mark.anyio


async def test_a_model_keeps_its_settings_and_its_name(hosts, host):
    made = await host.create("m", Settings(window=99), {"shop": "nominal"})
    other = await hosts.start()
    view, revision, stale, _ = await other.read("m")
    assert (view.settings.window, dict(view.declared)) == (99, {"shop": "nominal"})
    assert (revision, stale) == (made.revision, False)
    with pytest.raises(AlreadyExistsError):
        await other.create("m")


async def test_racing_first_writes_make_one_model(hosts):
    servers = [await hosts.start() for _ in range(3)]
    await asyncio.gather(*(server.learn("m", lesson(n)) for n, server in enumerate(servers)))
    assert {(await server.read("m")).view.learned for server in servers} == {60}


async def test_only_learning_creates_a_model(host):
    for call in (
        host.read("m"),
        host.classify("m", lesson(0)),
        host.label("m", ["a"], [["low"]]),
        host.forget("m", ["a"]),
        host.review_queue("m"),
        host.export_model("m"),
        host.delete("m"),
        anext(host.watch("m")),
    ):
        with pytest.raises(NotFoundError, match="no model named 'm'"):
            await call
    assert await host.names() == []


@pytest.mark.parametrize("name", ["", "a b", "a}b", "{a}", "-a", "a\n", "é", "a:b", "a" * 65])
async def test_a_name_that_could_break_a_key_is_refused(host, name):
    for call in (
        host.create(name),
        host.learn(name, lesson(0)),
        host.label(name, [], []),
        host.peek(name),
        host.delete(name),
        host.import_model(name, b""),
    ):
        with pytest.raises(InputError, match="name"):
            await call


async def test_names_are_paged_and_bounded(host, monkeypatch):
    monkeypatch.setattr(limits, "MODELS_MAX", 3)
    for name in "cab":
        await host.create(name)
    assert [await host.names("", 2), await host.names("b", 2)] == [["a", "b"], ["c"]]
    for call in (host.create("d"), host.learn("d", lesson(0))):
        with pytest.raises(LimitError, match="models_max"):
            await call
    await host.import_model("a", (await host.export_model("b")).data, replace=True)


async def test_a_recreated_model_shares_nothing_with_the_deleted_one(hosts, host):
    other = await hosts.start({"poll_seconds": 600})
    old = await other.learn("m", lesson(0), "request")
    await host.delete("m")
    with pytest.raises(NotFoundError):
        await host.peek("m")
    new = await other.learn("m", lesson(1), "request")
    assert not new.replayed
    assert (await host.read("m", new.revision)).view.digest == digest_of(lesson(1))
    with pytest.raises(RevisionLostError, match="another history"):
        await host.peek("m", old.revision)


async def test_an_export_imports_elsewhere_and_learns_on_alike(host, redis_hosts):
    written = await host.learn("m", lesson(0, 300))
    data, revision = await host.export_model("m")
    assert revision == written.revision
    assert Model.from_bytes(data).view().digest == digest_of(lesson(0, 300))
    elsewhere = await redis_hosts.start()
    await elsewhere.import_model("copy", data)
    await elsewhere.learn("copy", lesson(1))
    assert (await elsewhere.read("copy")).view.digest == digest_of(lesson(0, 300), lesson(1))


async def test_an_import_replaces_only_on_request_and_only_if_whole(host):
    await host.learn("m", lesson(0))
    data, _ = await host.export_model("m")
    written = await host.learn("m", lesson(1))
    with pytest.raises(AlreadyExistsError):
        await host.import_model("m", data)
    with pytest.raises(SnapshotError):
        await host.import_model("m", data[:-1], replace=True)
    assert (await host.read("m")).revision == written.revision
    await host.import_model("m", data, replace=True)
    assert (await host.peek("m")).view.learned == 20


async def test_idle_models_leave_memory_and_come_back_unchanged(hosts, host):
    await host.learn("sample", lesson(0))
    budget = 5 * host.figures().memory_bytes
    small = await hosts.start(memory_budget=budget)
    for number in range(30):
        await small.learn(f"m{number}", lesson(number))

    async def within_budget():
        return small.figures().memory_bytes <= budget

    await eventually(within_budget)
    figures = small.figures()
    assert "m29" in [model.name for model in figures.models]
    assert figures.counts["evictions"] >= 20
    assert (await small.peek("m0")).view.digest == digest_of(lesson(0))


async def test_store_calls_are_timed(hosts):
    calls = []
    host = await hosts.start(on_store_call=lambda *call: calls.append(call))
    await host.learn("m", lesson(0))
    assert {("create", True), ("append", True)} <= {(name, ok) for name, _, ok in calls}
