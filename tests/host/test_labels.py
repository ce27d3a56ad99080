"""Late labels, corrections, the review queue and forgetting."""

import asyncio
import itertools
from unittest import mock

import pytest

from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.results import Outcome
from hedgerow_service import limits
from hedgerow_service.errors import InputError, LimitError
from hedgerow_service.host.log import pending
from hedgerow_service.host.operations import review
from tests.host.parts import lesson, objects, truth

pytestmark = pytest.mark.anyio


async def waiting(host):
    return [each.id for each in (await host.review.queue("m", 1000)).pending]


async def test_late_labels_from_any_server_are_scored_against_the_served_answers(redis_hosts):
    host, other = await redis_hosts.start(), await redis_hosts.start()
    xs, ids = objects(1, 700), [f"T-{number}" for number in range(700)]
    await host.learning.learn("m", lesson(0, 5))
    await host.classifying.classify("m", Batch.from_objects(xs, ids=ids))
    await host.learning.learn("m", lesson(2, 200))
    assert (await other.registry.read("m")).view.totals.learned == 205
    assert other.registry.figures().models[0].pending == 700
    await other.labelling.by_id("m", ids[::-1], [[truth(x)] for x in xs[::-1]])

    plain = Model()
    plain.learn(lesson(0, 5))
    answers = plain.view().classify(Batch.from_objects(xs))
    plain.learn(lesson(2, 200))
    receipts = [answers.receipt(row) for row in reversed(range(700))]
    plain.learn(Batch.from_objects(xs[::-1], map(truth, xs[::-1]), ids[::-1], receipts))
    view = (await host.registry.read("m")).view
    assert (view.digest, view.totals) == (plain.view().digest, plain.view().totals)
    assert await waiting(host) == []


async def test_a_label_is_safe_to_retry_and_can_be_corrected(host):
    await host.learning.learn("m", lesson(0, 1, ["learned"]))
    await host.classifying.classify("m", lesson(1, 1, ["asked"]))
    first = await host.labelling.by_id("m", ["asked"], [["wrong"]], "request")
    again = await host.labelling.by_id("m", ["asked"], [["wrong"]], "request")
    assert (again.replayed, again.result) == (True, first.result)
    fixed = await host.labelling.by_id("m", ["asked", "learned"], [["right"], ["right"]])
    assert fixed.result.replaced == 2
    rows = {
        each.name: each.window_rows for each in (await host.registry.peek("m")).view.stats().classes
    }
    assert {name: count for name, count in rows.items() if count} == {"right": 2}


async def test_unknown_ids_and_bad_labels_are_rejected_by_row(host):
    await host.models.create("m")
    await host.classifying.classify("m", lesson(0, 2, ["a", "b"]))
    learned = (
        await host.labelling.by_id("m", ["nobody", "a", "b", ""], [["x"], [], ["x"], ["x"]])
    ).result
    assert [(r.row, r.field) for r in learned.rejections] == [(0, "id"), (1, "label"), (3, "id")]
    assert "unknown or expired" in learned.rejections[0].cause
    assert learned.learned == 1
    assert await waiting(host) == ["a"]


async def test_an_id_expires(hosts):
    host = await hosts.start(pending_ttl_seconds=0.01)
    await host.models.create("m")
    await host.classifying.classify("m", lesson(0, 1, ["a"]))
    await asyncio.sleep(0.03)
    assert (await host.labelling.by_id("m", ["a"], [["x"]])).result.outcomes == bytes(
        [Outcome.REJECTED]
    )
    assert await waiting(host) == []


async def test_the_review_queue_puts_the_least_sure_first_and_shows_what_was_served(host):
    await host.learning.learn("m", lesson(0, 60))
    xs = [*objects(1, 30), {"shop": "x", "new": True}, {"amount": "text"}]
    ids = [str(number) for number in range(32)]
    answers = (await host.classifying.classify("m", Batch.from_objects(xs, ids=ids))).answers
    queue, _ = await host.review.queue("m", 100)
    assert [each.doubt for each in queue] == sorted(answers.doubt[:31], reverse=True)
    for each in queue:
        served = answers.answer(int(each.id))
        assert (each.classes, each.best) == (served.classes, served.best)
        assert each.features == xs[int(each.id)]
    assert (await host.review.queue("m", 3)).pending == queue[:3]


async def test_learning_or_forgetting_an_id_takes_it_out_of_the_queue(host):
    await host.models.create("m")
    await host.classifying.classify("m", lesson(0, 3, ["a", "b", "c"]))
    await host.learning.learn("m", lesson(0, 1, ["a"]))
    assert sorted(await waiting(host)) == ["b", "c"]
    first = await host.forgetting.forget("m", ["a", "b", "nobody"], "request")
    assert first.found == (await host.forgetting.forget("m", ["a", "b", "nobody"], "request")).found
    assert first.found == [True, False, False]
    assert await waiting(host) == ["c"]
    assert (await host.registry.peek("m")).view.stats().window_rows == 0


async def test_objects_too_wide_for_one_batch_are_labelled_together(host):
    await host.models.create("m")
    for each in "ab":
        wide = {f"{each}{number}": 1.0 for number in range(2100)}
        await host.classifying.classify("m", Batch.from_objects([wide], ids=[each]))
    learned = (await host.labelling.by_id("m", ["a", "b"], [["x"], ["y"]])).result
    assert (learned.learned, [rejection.row for rejection in learned.rejections]) == (1, [1])


async def test_the_pending_area_refuses_a_whole_request_past_its_limits(host, monkeypatch):
    monkeypatch.setattr(limits, "PENDING_IDS_MAX", 600)
    await host.models.create("m")
    with pytest.raises(LimitError, match="pending_ids_max"):
        await host.classifying.classify("m", lesson(0, 601, [str(number) for number in range(601)]))
    with pytest.raises(LimitError, match="pending_object_bytes_max"):
        await host.classifying.classify(
            "m", Batch.from_objects([{}, {"a": "x" * 300_000}], ids=["a", "b"])
        )
    assert await waiting(host) == []


@pytest.mark.parametrize("room", [8, 5])
async def test_objects_that_come_together_share_a_call_if_all_fit(hosts, monkeypatch, room):
    monkeypatch.setattr(limits, "PENDING_IDS_MAX", room)
    calls = []
    host = await hosts.start(on_store_call=lambda name, *_: calls.append(name))
    await host.learning.learn("m", lesson(0, 5))
    asked = [host.classifying.classify("m", lesson(0, 1, [id])) for id in "abcdefgh"]
    outcomes = await asyncio.gather(*asked, return_exceptions=True)
    assert [isinstance(one, LimitError) for one in outcomes] == [n >= room for n in range(8)]
    assert sorted(await waiting(host)) == list("abcdefgh"[:room])
    assert (calls.count("hold") == 1) == (room == 8)


async def pages(hosts, size, **order):
    """Take the pages from each of the hosts in turn."""
    found, token = [], None
    for host in itertools.cycle(hosts):
        if token == "":
            return found
        page, token = await host.review.queue("m", size, page_token=token or "", **order)
        assert len(page) == size or not token
        found += page


async def test_the_queue_is_paged_by_doubt_by_age_and_by_a_classs_score(any_hosts, monkeypatch):
    monkeypatch.setattr(review, "_RANKED_AHEAD", 25)
    monkeypatch.setattr(pending, "IDS_IN_CALL", 7)
    host, other = await any_hosts.start(), await any_hosts.start()
    await host.learning.learn("m", lesson(0, 60))
    ids = [f"T:{99 - number}" for number in range(60)]
    for start in range(0, 60, 20):
        await host.classifying.classify("m", lesson(1, 60, ids).take(start, start + 20))
        await asyncio.sleep(0.002)
    answers = (await host.classifying.classify("m", lesson(1, 60))).answers
    scores = answers.scores[:, answers.classes.index("high")].tolist()
    for servers in ([host], [host, other]):
        doubtful = await pages(servers, 9)
        assert [(p.doubt, p.id) for p in doubtful] == sorted(zip(answers.doubt, ids, strict=True))[
            ::-1
        ]
        oldest = [each.id for each in await pages(servers, 9, by="age")]
        assert oldest == [each for at in (0, 20, 40) for each in sorted(ids[at : at + 20])]
        likely = await pages(servers, 9, class_name="high")
        assert [(p.score, p.id) for p in likely] == sorted(zip(scores, ids, strict=True))[::-1]

    page, token = await host.review.queue("m", 2, class_name="high")
    await host.forgetting.forget("m", [page[1].id, likely[2].id])
    assert (await host.review.queue("m", 3, class_name="high", page_token=token)).pending == likely[
        3:5
    ]
    for bad in (
        {"by": "size"},
        {"class_name": "x"},
        {"page_token": token},
        {"page_token": "doubt:nan:a"},
    ):
        with pytest.raises(InputError):
            await host.review.queue("m", **bad)


async def test_labelling_by_age_takes_the_old_and_never_overrules_a_person(any_hosts):
    host, other = await any_hosts.start({"label_by_age_seconds": -1}), await any_hosts.start()
    ids, now = [str(number) for number in range(600)], host.runtime.unix_ms()
    await host.models.create("m")
    with mock.patch.object(host.runtime, "unix_ms", return_value=now - 7_200_000):
        await host.classifying.classify("m", lesson(0, 600, ids))
    await host.classifying.classify("m", lesson(1, 1, ["young"]))
    for seconds, classes in ((-1, ["x"]), (float("nan"), ["x"]), (0, []), (0, ["x", "y"])):
        with pytest.raises(InputError):
            await host.labelling.by_age("m", seconds, classes)

    store = host.runtime.store
    scan = store.waiting

    async def disputed_meanwhile(*arguments):
        found = await scan(*arguments)
        if len(found) > 1:
            await other.labelling.by_id("m", ["0"], [["fraud"]])
        return found

    with mock.patch.object(store, "waiting", disputed_meanwhile):
        assert (await host.labelling.by_age("m", 3600, ["fine"]))[:3] == (499, 0, True)
    assert (await host.labelling.by_age("m", 3600, ["fine"]))[:3] == (100, 0, False)
    assert (await host.labelling.by_age("m", 3600, ["fine"]))[:3] == (0, 0, False)
    rows = {
        each.name: each.window_rows
        for each in (await other.registry.read("m")).view.stats().classes
    }
    assert (rows, await waiting(host)) == ({"fraud": 1, "fine": 599}, ["young"])


async def test_an_age_that_no_object_can_reach_is_refused(hosts, host):
    await host.models.create("m")
    with pytest.raises(InputError, match=r"30d old.*at most 14d"):
        await host.labelling.by_age("m", 30 * 86_400, ["x"])
    with mock.patch.object(host.runtime, "unix_ms", return_value=host.runtime.unix_ms() - 10**7):
        await host.classifying.classify("m", lesson(0, 1, ["kept for 14 days"]))
    brief = await hosts.start(pending_ttl_seconds=600)
    await brief.classifying.classify("m", lesson(0, 600, list(map(str, range(600)))))
    assert (await brief.labelling.by_age("m", 3600, ["x"])).learned == 1


async def test_labelling_by_age_reads_one_object_when_none_is_due(host):
    await host.models.create("m")
    await host.classifying.classify("m", lesson(0, 1200, list(map(str, range(1200)))))
    with mock.patch.object(host.runtime.store, "waiting", wraps=host.runtime.store.waiting) as read:
        assert (await host.labelling.by_age("m", 3600, ["x"])).learned == 0
    assert [call.args[3] for call in read.call_args_list] == [1]


async def test_of_two_reviewers_who_label_one_object_the_first_wins(hosts, host):
    other = await hosts.start()
    await host.models.create("m")
    await host.classifying.classify("m", lesson(0, 1, ["a"]))
    append = host.runtime.store.append

    async def label(server, name):
        return (await server.labelling.by_id("m", ["a"], [[name]], only_if_pending=True)).result

    async def after_the_other(*arguments):
        assert (await label(other, "first")).learned == 1
        return await append(*arguments)

    with mock.patch.object(host.runtime.store, "append", after_the_other):
        [rejection] = (await label(host, "second")).rejections
    assert "no longer waits" in rejection.cause
    await host.classifying.classify("m", lesson(1, 1, ["a"]))
    assert (await label(host, "third")).replaced == 1
