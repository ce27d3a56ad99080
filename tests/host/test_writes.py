"""Order, retries, backlogs and quarantine."""

import asyncio
import contextlib
import os
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow_service import limits
from hedgerow_service.errors import (
    AlreadyExistsError,
    BusyError,
    InputError,
    LimitError,
    QuarantinedError,
    RequestReusedError,
    RevisionLostError,
    UnavailableError,
)
from hedgerow_service.host.log import entries
from hedgerow_service.host.results import LearnRequest
from hedgerow_service.revision import Revision
from tests.host.parts import digest_of, eventually, lesson, poison, poisonous_engine

pytestmark = pytest.mark.anyio


@contextlib.contextmanager
def stalled(monkeypatch, rows):
    """Batches of this many rows are not learned until the block ends."""
    go_on, learn = threading.Event(), Model.learn

    def slow(model, batch, *rest):
        assert batch.rows != rows or go_on.wait(60)
        return learn(model, batch, *rest)

    monkeypatch.setattr(Model, "learn", slow)
    try:
        yield
    finally:
        go_on.set()


async def backlog_forms(host):
    async def formed():
        return any(model.backlog_bytes and model.lag for model in host.registry.figures().models)

    await eventually(formed)


cells = st.none() | st.booleans() | st.floats() | st.text(max_size=3) | st.just([])
rows = st.tuples(st.dictionaries(st.sampled_from("abc"), cells), st.sampled_from([None, "x", "y"]))


@given(st.lists(rows, max_size=8), st.booleans())
def test_a_batch_is_learned_alike_after_a_trip_through_the_log(rows, in_columns):
    batch = Batch.from_objects([x for x, _ in rows], [y for _, y in rows])
    stored = entries.decode(
        entries.learn(batch.in_columns() if in_columns else batch, "", 0)
    ).batch()
    assert Model().learn(stored).outcomes == Model().learn(batch).outcomes
    assert digest_of(stored) == digest_of(batch)


async def test_concurrent_writers_on_two_servers_make_one_history(redis_hosts):
    appends = []
    servers = [await redis_hosts.start(on_store_call=lambda n, *_: appends.append(n)) for _ in "ab"]
    batches = [lesson(seed, 2) for seed in range(100)]
    written = await asyncio.gather(
        *(servers[n % 2].learning.learn("m", b) for n, b in enumerate(batches))
    )
    order = sorted(range(100), key=lambda n: Revision.parse(written[n].revision).sequence)
    digests = {(await server.registry.read("m")).view.digest for server in servers}
    assert digests == {digest_of(*(batches[n] for n in order))}
    assert appends.count("append") < 10


async def test_a_retry_gets_the_first_reply_from_any_server_after_any_restart(hosts, host):
    xs = [{"a": 1.0, "b": "x"}, {"a": float("inf"), "b": "y"}]
    first = await host.learning.learn("m", Batch.from_objects(xs, "pq"), "request")
    assert [rejection.row for rejection in first.result.rejections] == [1]
    await host.learning.learn("m", lesson(0))
    await host.close()
    other = await hosts.start()
    reordered = Batch.from_objects([dict(reversed(x.items())) for x in xs], "pq")
    for _ in range(2):
        again = await other.learning.learn("m", reordered, "request")
        assert (again.result, again.revision) == (first.result, first.revision)
        assert again.replayed
    with pytest.raises(RequestReusedError):
        await other.learning.learn("m", lesson(1), "request")
    assert (await other.registry.read("m")).view.learned == 21


async def test_writes_without_an_id_are_each_learned(host):
    for _ in range(2):
        await host.learning.learn("m", lesson(0))
    assert (await host.registry.peek("m")).view.learned == 40


async def test_the_memory_of_requests_is_bounded(host, monkeypatch):
    monkeypatch.setattr(limits, "REQUESTS_KEPT", 4)
    monkeypatch.setattr(limits, "REPLY_BYTES_KEPT", 60)
    for number in range(5):
        await host.learning.learn("m", lesson(number), f"r{number}")
    with pytest.raises(AlreadyExistsError, match="reply_bytes_kept"):
        await host.learning.learn("m", lesson(2), "r2")
    assert (await host.registry.peek("m")).view.learned == 100
    assert not (await host.learning.learn("m", lesson(0), "r0")).replayed


async def test_a_revision_gives_read_your_writes_and_others_follow_unasked(hosts, host):
    deaf, polling = await hosts.start({"poll_seconds": 600}), await hosts.start()
    await deaf.learning.learn("m", lesson(0))
    await polling.registry.peek("m")
    written = await host.learning.learn("m", lesson(1))
    assert (await deaf.registry.peek("m")).view.learned == 20
    assert (await deaf.classifying.classify("m", lesson(2), min_revision=written.revision))[
        1
    ] == written.revision

    async def followed():
        return (await polling.registry.peek("m")).revision == written.revision

    await eventually(followed)
    for sequence in (1, 2, 3):
        with pytest.raises(RevisionLostError, match="failover"):
            await host.registry.peek("m", f"{written.revision[:16]}.{sequence}.{'f' * 16}")
    with pytest.raises(InputError, match="not a revision"):
        await host.registry.peek("m", "latest")


async def test_an_entry_that_raises_is_skipped_by_every_server(hosts, host, caplog):
    await host.learning.learn("m", lesson(0))
    with poisonous_engine():
        calls = [host.learning.learn("m", batch) for batch in (lesson(1), poison(), lesson(2))]
        before, failure, after = await asyncio.gather(*calls, return_exceptions=True)
    assert isinstance(failure, QuarantinedError)
    assert (before.result.learned, after.result.learned) == (20, 20)
    assert "ZeroDivisionError" in caplog.text
    for server in (host, await hosts.start()):
        assert (await server.registry.read("m")).view.digest == digest_of(*map(lesson, range(3)))
        assert server.registry.figures().models[0].quarantined == 1


async def test_a_write_that_runs_out_of_memory_leaves_the_model_loadable(hosts, host, monkeypatch):
    learn = Model.learn

    def exhausted(model, batch, *rest):
        if batch.rows == 7:
            raise MemoryError
        return learn(model, batch, *rest)

    await host.learning.learn("m", lesson(0))
    monkeypatch.setattr(Model, "learn", exhausted)
    with pytest.raises(QuarantinedError):
        await host.learning.learn("m", lesson(1, 7))
    assert (await (await hosts.start()).registry.read("m")).view.digest == digest_of(lesson(0))


async def test_a_write_of_which_nothing_is_learned_makes_no_model(host):
    xs = [{"a": float("inf")}] * 20
    written = await host.learning.learn("m", Batch.from_objects(xs, "p" * 20))
    assert (len(written.result.rejections), written.revision) == (20, "")
    assert await host.models.names() == []
    assert (
        await host.learning.learn("m", Batch.from_objects([*xs, {"a": 1.0}], "p" * 21))
    ).revision
    assert await host.models.names() == ["m"]


async def test_a_small_write_needs_no_thread_that_bulk_learning_holds(host, monkeypatch):
    names = [f"bulk{number}" for number in range(max(8, os.cpu_count()) + 1)]
    for name in names:
        await host.models.create(name)

    async def all_wait():
        return sum(model.lag for model in host.registry.figures().models) == len(names)

    with stalled(monkeypatch, rows=700):
        bulk = asyncio.gather(*(host.learning.learn(name, lesson(0, 700)) for name in names))
        await eventually(all_wait)
        assert (await host.learning.learn("small", lesson(1, 1))).result.learned == 1
        assert not bulk.done()
    await bulk


async def test_a_slow_write_holds_up_neither_reads_nor_other_models(host, monkeypatch):
    await host.learning.learn("m", lesson(0))
    with stalled(monkeypatch, rows=7):
        slow = asyncio.create_task(host.learning.learn("m", lesson(1, 7)))
        await backlog_forms(host)
        assert len((await host.classifying.classify("m", lesson(2))).answers) == 20
        assert (await host.learning.learn("other", lesson(3))).result.learned == 20
        assert not slow.done()
    assert (await slow).result.learned == 7


@pytest.mark.parametrize(
    "limit", ["backlog_requests_max", "backlog_bytes_max", "server_backlog_bytes_max"]
)
async def test_a_full_backlog_refuses_by_name_and_then_clears(host, monkeypatch, limit):
    await host.models.create("m")
    size = len(entries.learn(lesson(0, 7), "", 2**41))
    monkeypatch.setattr(limits, limit.upper(), size + 50 if "bytes" in limit else 1)
    with stalled(monkeypatch, rows=7):
        slow = asyncio.create_task(host.learning.learn("m", lesson(0, 7)))
        await backlog_forms(host)
        with pytest.raises(BusyError, match=rf"\({limit}\)"):
            await host.learning.learn("m", lesson(1, 1))
    await slow
    await host.learning.learn("m", lesson(1, 1))
    assert (await host.registry.peek("m")).view.learned == 8


async def test_oversized_writes_are_refused_before_anything_is_made(host, monkeypatch):
    monkeypatch.setattr(limits, "ENTRY_BYTES_MAX", 1000)
    for limit, call in [
        ("entry_bytes_max", host.learning.learn("m", lesson(0, 100))),
        ("request_id_length_max", host.learning.learn("m", lesson(0, 1), "r" * 129)),
        ("batch_rows_max", host.learning.learn("m", Batch(100_001, {}))),
        ("batch_rows_max", host.forgetting.forget("m", [""] * 100_001)),
    ]:
        with pytest.raises(LimitError, match=limit):
            await call
    assert await host.models.names() == []


async def test_closing_finishes_accepted_writes_even_if_their_callers_left(hosts, host):
    calls = [asyncio.create_task(host.learning.learn("m", lesson(seed))) for seed in range(5)]
    await asyncio.sleep(0)
    calls[2].cancel()
    await host.close()
    with pytest.raises(UnavailableError, match="shutting down"):
        await host.learning.learn("m", lesson(9))
    assert (await (await hosts.start()).registry.read("m")).view.digest == digest_of(
        *map(lesson, range(5))
    )


async def test_a_stream_keeps_its_order_and_answers_up_to_its_first_error(host):
    async def lessons():
        for seed in range(600):
            yield LearnRequest("m" if seed % 200 else "other", lesson(seed, 1))
        yield LearnRequest("no such name", lesson(0))
        yield LearnRequest("m", lesson(0))

    stream = host.learning.learn_stream(lessons())
    assert sum([(await anext(stream)).result.learned for _ in range(600)]) == 600
    with pytest.raises(InputError, match="cannot name a model"):
        await anext(stream)
    expected = digest_of(*(lesson(seed, 1) for seed in range(600) if seed % 200))
    assert (await host.registry.read("m")).view.digest == expected


async def test_writers_that_came_together_wait_for_each_other_and_a_lone_one_does_not(hosts):
    calls = []
    host = await hosts.start(
        {"batching_seconds": 3600}, on_store_call=lambda name, *_: calls.append(name)
    )

    async def write(after):
        await asyncio.sleep(after)
        await host.learning.learn("m", lesson(0, 2))

    async with asyncio.timeout(60):
        await write(0)
        await write(0)
        await asyncio.gather(*map(write, [0] * 4))
        calls.clear()
        await asyncio.gather(*map(write, [0, 0.01, 0.02, 0.03]))
    assert calls.count("append") == 1


async def test_a_writer_goes_on_when_the_others_have_left(host):
    await asyncio.gather(*(host.learning.learn("m", lesson(seed, 2)) for seed in range(4)))
    await asyncio.wait_for(host.learning.learn("m", lesson(4, 2)), 60)
    assert (await host.registry.read("m")).view.learned == 5 * 2


async def test_a_model_made_by_its_first_write_is_not_read_back(hosts):
    calls = []
    host = await hosts.start(on_store_call=lambda name, *_: calls.append(name))
    await host.learning.learn("m", lesson(0, 50))
    assert "blobs" not in calls
    other = await hosts.start()
    assert (await other.registry.read("m")).view.digest == digest_of(lesson(0, 50))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux gives each thread a priority")
async def test_bulk_learning_gives_way_to_small_writes_and_queries(host, monkeypatch):
    await host.models.create("m")
    before, found, learn = os.nice(0), [], Model.learn
    monkeypatch.setattr(Model, "learn", lambda *given: found.append(os.nice(0)) or learn(*given))
    for rows in (2, 1000):
        await host.learning.learn("m", lesson(0, rows))
    assert (os.nice(0), found) == (before, [before, min(19, before + 10)])
