"""Changing a live model, and trying the change first."""

import asyncio
import contextlib
import threading
from unittest import mock

import pytest

from hedgerow.model import Model
from hedgerow.reports import Update
from hedgerow.settings import Settings
from hedgerow.trial import trial
from hedgerow_service.errors import InputError, LimitError, NotFoundError, RequestReusedError
from tests.host.parts import eventually, lesson, noise
from tests.host.test_sizing import table

pytestmark = pytest.mark.anyio

CHANGE = Update({"window": "150"}, {"x": "y"}, ("z",), ("shop",))


async def test_an_update_is_applied_once_alike_everywhere_and_says_who_and_when(any_hosts):
    host, other = await any_hosts.start(), await any_hosts.start()
    await host.learning.learn("m", noise(0, 200))
    async with contextlib.aclosing(other.events.watch("m")) as watch:
        await anext(watch)
        began = host.runtime.unix_ms()
        done = await host.steering.update("m", CHANGE, "ann", "request")
        assert (await anext(watch)).actions == [done.result]
    action = done.result
    assert (action.kind, action.by, action.at.sequence, action.learned) == ("update", "ann", 2, 200)
    assert began <= action.at.unix_ms <= host.runtime.unix_ms()
    assert action.text == (
        "set window=150, rename class x to y, drop class z, ban shop;"
        " the state before it is saved as before-update-1"
    )
    again = await other.steering.update("m", CHANGE, "ann", "request")
    assert (again.replayed, again.result) == (True, action)
    with pytest.raises(RequestReusedError):
        await other.steering.update("m", Update(allow=("shop",)), "ann", "request")
    await other.learning.learn("m", noise(1, 20))

    plain = Model()
    plain.learn(noise(0, 200))
    plain.update(CHANGE)
    plain.learn(noise(1, 20))
    from_log = await (await any_hosts.start()).registry.read("m")
    await other.close()
    for current in (
        await host.registry.read("m"),
        from_log,
        await (await any_hosts.start()).registry.read("m"),
    ):
        assert (current.view.digest, current.actions) == (plain.view().digest, (action,))


async def test_an_update_that_cannot_be_made_is_not_logged(host):
    await host.models.create("m", Settings(advisers="none"))
    written = await host.learning.learn("m", table(300, 300, 100))
    host.runtime.model_bytes_max = 2 * host.registry.figures().memory_bytes
    for change, error, cause in [
        (Update(), InputError, "changes nothing"),
        (Update(drop=("nobody",)), InputError, "nobody"),
        (Update({"window": "1"}), InputError, "window"),
        (Update({"trees_per_class": "16"}), LimitError, "model_bytes_max"),
    ]:
        with pytest.raises(error, match=cause):
            await host.steering.update("m", change, "ann")
    with pytest.raises(LimitError, match="model_bytes_max"):
        await host.steering.trial("m", Update({"trees_per_class": "16"}))
    with pytest.raises(NotFoundError):
        await host.steering.update("other", CHANGE, "ann")
    assert (await host.registry.read("m")).revision == written.revision
    host.runtime.model_bytes_max = 1
    await host.steering.update("m", Update({"window": "100"}), "ann")


async def test_of_two_updates_that_exclude_each_other_one_is_refused(hosts, host):
    await host.learning.learn("m", noise(0, 50))
    other, store = await hosts.start(), host.runtime.store
    append = store.append

    async def after_the_other(*arguments):
        await other.steering.update("m", Update(drop=("x",)), "bob")
        return await append(*arguments)

    with mock.patch.object(store, "append", after_the_other), pytest.raises(InputError, match="x"):
        await host.steering.update("m", Update({"window": "99"}, drop=("x",)), "ann")
    current = await other.registry.read("m")
    assert ([action.by for action in current.actions], current.view.settings) == (
        ["bob"],
        Settings(),
    )


async def test_queries_go_on_during_an_update(host):
    await host.learning.learn("m", lesson(0, 100))
    begun, go_on, update = threading.Event(), threading.Event(), Model.update

    def slow(*arguments):
        update(*arguments)
        begun.set()
        assert go_on.wait(60)

    async def has_begun():
        return begun.is_set()

    with mock.patch.object(Model, "update", slow):
        call = asyncio.create_task(
            host.steering.update("m", Update(rename={"low": "small"}), "ann")
        )
        await eventually(has_begun)
        assert (
            "low" in (await host.classifying.classify("m", lesson(1, 1, ["waits"]))).answers.classes
        )
        go_on.set()
        await call
    await host.labelling.by_id("m", ["waits"], [["low"]])
    view = (await host.registry.peek("m")).view
    assert (sorted(view.classes), view.learned) == (["high", "small"], 101)


async def test_a_trial_changes_nothing_and_works_on_a_version(any_hosts):
    host = await any_hosts.start()
    await host.learning.learn("m", lesson(0, 200))
    await host.steering.save("m", "v", "ann")
    current, change = await host.registry.read("m"), Update(ban=("amount",))
    tried = await host.steering.trial("m", change)
    assert tried == (trial(current.view, change, lambda: None), current.revision, False)
    assert tried.trial.accuracy.proposed < tried.trial.accuracy.present
    assert (await host.steering.trial("m@v", change)).trial == tried.trial
    assert (await host.registry.read("m")).revision == current.revision
