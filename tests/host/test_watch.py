import contextlib

import pytest

from hedgerow.limits import EVENTS_KEPT
from hedgerow.settings import Settings
from hedgerow_service.errors import InputError, NotFoundError
from tests.host.parts import lesson, noise

pytestmark = pytest.mark.anyio


async def first(host, name="m", **start):
    async with contextlib.aclosing(host.events.watch(name, **start)) as watch:
        return await anext(watch)


async def test_a_watcher_gets_another_servers_events_once_and_in_order(hosts, host):
    await host.models.create("m", Settings(preset="exact"))
    watch = (await hosts.start()).events.watch("m")
    assert (await anext(watch)).events == []
    seen = []
    for seed in range(3):
        await host.learning.learn("m", noise(seed, 10))
        seen += (await anext(watch)).events
    assert seen == (await host.registry.peek("m")).view.events()
    await host.models.delete("m")
    with pytest.raises(NotFoundError):
        await anext(watch)


async def test_a_watch_resumes_from_a_revision_or_an_event(host):
    await host.models.create("m", Settings(preset="exact"))
    revision = (await host.learning.learn("m", noise(0, 10))).revision
    had = (await host.registry.peek("m")).view.last_event
    await host.learning.learn("m", noise(1, 10))
    later = (await host.registry.peek("m")).view.events(had)
    assert had
    assert later
    for start in ({"after_revision": revision}, {"after_event": had}):
        changes = await first(host, **start)
        assert (changes.events, changes.missed) == (later, 0)
    with pytest.raises(InputError, match="no event"):
        await first(host, after_event=10**6)


async def test_a_slow_watcher_is_told_how_many_it_missed(host):
    await host.models.create("m", Settings(preset="exact", window=100))
    watch = host.events.watch("m")
    await anext(watch)
    await host.learning.learn("m", noise(0, 3000))
    changes = await anext(watch)
    assert len(changes.events) == EVENTS_KEPT
    assert changes.missed == changes.events[0].number - 1 > 0
    await watch.aclose()


async def test_a_watcher_sees_an_import_and_its_old_events_are_not_news(host):
    await host.learning.learn("m", lesson(0, 100))
    watch = host.events.watch("m")
    await anext(watch)
    imported = await host.models.import_model(
        "m", (await host.models.export_model("m")).data, replace=True
    )
    changes = await anext(watch)
    await watch.aclose()
    assert ([action.kind for action in changes.actions], changes.events) == (["import"], [])
    assert imported.view.last_event
    assert (await first(host, after_revision=imported.revision)).events == []
