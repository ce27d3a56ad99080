"""Slow reads are bounded, paged, shared and cancelled."""

import asyncio
import threading
import time

import pytest

from hedgerow.settings import Settings
from hedgerow_service import limits
from hedgerow_service.errors import BusyError, InputError, RevisionLostError, UnavailableError
from tests.host.parts import eventually, lesson, noise

pytestmark = pytest.mark.anyio


class Endless:
    """Work that goes on until it is stopped or released."""

    def __init__(self):
        self.runs, self.release, self.ended = 0, threading.Event(), threading.Event()

    def __call__(self, proceed):
        self.runs += 1
        try:
            while not self.release.is_set():
                proceed()
                time.sleep(0.002)
        finally:
            self.ended.set()
        return self.runs

    async def has_begun(self):
        return self.runs

    async def has_ended(self):
        return self.ended.is_set()


async def test_equal_reads_share_a_run_that_lasts_while_one_of_them_waits(host):
    work = Endless()
    calls = [asyncio.create_task(host.reads.run("m", "key", work)) for _ in range(8)]
    await eventually(work.has_begun)
    calls[0].cancel()
    await asyncio.wait(calls[:1])
    work.release.set()
    assert await asyncio.gather(*calls[1:]) == [1] * 7


async def test_a_models_reads_take_turns_hold_up_no_other_and_stop_with_their_callers(
    host, monkeypatch
):
    monkeypatch.setattr(limits, "READS_MAX", 20)
    await host.learning.learn("other", lesson(0))
    work = Endless()
    calls = [asyncio.create_task(host.reads.run("m", None, work)) for _ in range(20)]
    await eventually(work.has_begun)
    with pytest.raises(BusyError, match="reads_max"):
        await host.reads.run("m", None, work)
    assert len((await host.classifying.classify("other", lesson(1, 1000))).answers) == 1000
    assert len((await host.concepts.page("other")).concepts) == 2
    for call in calls:
        call.cancel()
    await asyncio.wait(calls)
    assert await host.reads.run("m", None, lambda _: work.ended.is_set())
    assert (work.runs, host.registry.figures().counts["cancelled_reads"]) == (1, 20)


async def test_closing_stops_a_read(host):
    work = Endless()
    call = asyncio.create_task(host.reads.run("m", None, work))
    await eventually(work.has_begun)
    await host.close()
    with pytest.raises(UnavailableError, match="shutting down"):
        await call
    await eventually(work.has_ended)


@pytest.mark.parametrize("size", [1, 7, 1000])
async def test_pages_of_concepts_add_up_to_one_state_while_learning_goes_on(host, size):
    await host.models.create("m", Settings(preset="exact"))
    await host.learning.learn("m", noise(0, 60))
    whole = (await host.registry.peek("m")).view.concepts()
    assert (await host.concepts.page("m")).concepts == whole
    assert (await host.concepts.page("m", class_name=whole[1].name)).concepts == whole[1:2]
    joined, token = {}, None
    while token != "":
        page = await host.concepts.page("m", page_size=size, page_token=token or "")
        assert 0 < sum(len(concept.complexes) for concept in page.concepts) <= size
        for concept in page.concepts:
            joined[concept.name] = joined.get(concept.name, ()) + concept.complexes
        token = page.next_page_token
        await host.learning.learn("m", noise(len(joined), 1))
    assert joined == {concept.name: concept.complexes for concept in whole}


async def test_another_server_goes_on_with_the_pages_unless_the_model_has_changed(hosts, host):
    await host.learning.learn("m", lesson(0, 100))
    token = (await host.concepts.page("m", page_size=1)).next_page_token
    other = await hosts.start()
    assert await other.concepts.page("m", page_token=token) == await host.concepts.page(
        "m", page_token=token
    )
    await host.learning.learn("m", lesson(1))
    with pytest.raises(RevisionLostError, match="start again"):
        await other.concepts.page("m", page_token=token)
    for bad in ({"page_token": "x"}, {"page_size": -1}, {"page_size": 1001}, {"class_name": "x"}):
        with pytest.raises(InputError):
            await host.concepts.page("m", **bad)
