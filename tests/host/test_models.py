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
    made = await host.models.create("m", Settings(window=99), {"shop": "nominal"})
    other = await hosts.start()
    view, revision, stale, _ = await other.registry.read("m")
    assert (view.settings.window, dict(view.declared)) == (99, {"shop": "nominal"})
    assert (revision, stale) == (made.revision, False)
    with pytest.raises(AlreadyExistsError):
        await other.models.create("m")


async def test_racing_first_writes_make_one_model(hosts):
    servers = [await hosts.start() for _ in range(3)]
    await asyncio.gather(
        *(server.learning.learn("m", lesson(n)) for n, server in enumerate(servers))
    )
    assert {(await server.registry.read("m")).view.learned for server in servers} == {60}


async def test_only_learning_creates_a_model(host):
    for call in (
        host.registry.read("m"),
        host.classifying.classify("m", lesson(0)),
        host.labelling.by_id("m", ["a"], [["low"]]),
        host.forgetting.forget("m", ["a"]),
        host.review.queue("m"),
        host.models.export_model("m"),
        host.models.delete("m"),
        anext(host.events.watch("m")),
    ):
        with pytest.raises(NotFoundError, match="no model named 'm'"):
            await call
    assert await host.models.names() == []


@pytest.mark.parametrize("name", ["", "a b", "a}b", "{a}", "-a", "a\n", "é", "a:b", "a" * 65])
async def test_a_name_that_could_break_a_key_is_refused(host, name):
    for call in (
        host.models.create(name),
        host.learning.learn(name, lesson(0)),
        host.labelling.by_id(name, [], []),
        host.registry.peek(name),
        host.models.delete(name),
        host.models.import_model(name, b""),
    ):
        with pytest.raises(InputError, match="name"):
            await call


async def test_names_are_paged_and_bounded(host, monkeypatch):
    monkeypatch.setattr(limits, "MODELS_MAX", 3)
    for name in "cab":
        await host.models.create(name)
    assert [await host.models.names("", 2), await host.models.names("b", 2)] == [["a", "b"], ["c"]]
    for call in (host.models.create("d"), host.learning.learn("d", lesson(0))):
        with pytest.raises(LimitError, match="models_max"):
            await call
    await host.models.import_model("a", (await host.models.export_model("b")).data, replace=True)


async def test_a_recreated_model_shares_nothing_with_the_deleted_one(hosts, host):
    other = await hosts.start({"poll_seconds": 600})
    old = await other.learning.learn("m", lesson(0), "request")
    await host.models.delete("m")
    with pytest.raises(NotFoundError):
        await host.registry.peek("m")
    new = await other.learning.learn("m", lesson(1), "request")
    assert not new.replayed
    assert (await host.registry.read("m", new.revision)).view.digest == digest_of(lesson(1))
    with pytest.raises(RevisionLostError, match="another history"):
        await host.registry.peek("m", old.revision)


async def test_an_export_imports_elsewhere_and_learns_on_alike(host, redis_hosts):
    written = await host.learning.learn("m", lesson(0, 300))
    data, revision = await host.models.export_model("m")
    assert revision == written.revision
    assert Model.from_bytes(data).view().digest == digest_of(lesson(0, 300))
    elsewhere = await redis_hosts.start()
    await elsewhere.models.import_model("copy", data)
    await elsewhere.learning.learn("copy", lesson(1))
    assert (await elsewhere.registry.read("copy")).view.digest == digest_of(
        lesson(0, 300), lesson(1)
    )


async def test_an_import_replaces_only_on_request_and_only_if_whole(host):
    await host.learning.learn("m", lesson(0))
    data, _ = await host.models.export_model("m")
    written = await host.learning.learn("m", lesson(1))
    with pytest.raises(AlreadyExistsError):
        await host.models.import_model("m", data)
    with pytest.raises(SnapshotError):
        await host.models.import_model("m", data[:-1], replace=True)
    assert (await host.registry.read("m")).revision == written.revision
    await host.models.import_model("m", data, replace=True)
    assert (await host.registry.peek("m")).view.learned == 20


async def test_idle_models_leave_memory_and_come_back_unchanged(hosts, host):
    await host.learning.learn("sample", lesson(0))
    budget = 5 * host.registry.figures().memory_bytes
    small = await hosts.start(memory_budget=budget)
    for number in range(30):
        await small.learning.learn(f"m{number}", lesson(number))

    async def within_budget():
        return small.registry.figures().memory_bytes <= budget

    await eventually(within_budget)
    figures = small.registry.figures()
    assert "m29" in [model.name for model in figures.models]
    assert figures.counts["evictions"] >= 20
    assert (await small.registry.peek("m0")).view.digest == digest_of(lesson(0))


async def test_store_calls_are_timed(hosts):
    calls = []
    host = await hosts.start(on_store_call=lambda *call: calls.append(call))
    await host.learning.learn("m", lesson(0))
    assert {("create", True), ("append", True)} <= {(name, ok) for name, _, ok in calls}
