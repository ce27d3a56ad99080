"""Classifying with ids on a model that has entities, which goes through the log."""

import asyncio

import pytest

from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.settings import Settings
from hedgerow_service import limits
from hedgerow_service.errors import InputError
from tests.engine.test_history import COUNT, payment, stream, values

pytestmark = pytest.mark.anyio

SETTINGS, DECLARED = Settings(entity="card", label_delay="1h"), {"at": "time"}


class Seen:
    """A host's model, for `values`."""

    def __init__(self, current):
        self.view = lambda: current.view


async def count(host, features):
    return values(Seen(await host.registry.read("m")), features)[COUNT]


async def started(hosts):
    host = await hosts.start()
    await host.models.create("m", SETTINGS, DECLARED)
    await host.learning.learn("m", Batch.from_objects(*zip(*stream(200), strict=True)))
    return host


async def test_two_servers_end_in_the_model_that_one_process_makes(hosts):
    pair, plain = (await started(hosts), await hosts.start()), Model(SETTINGS, DECLARED)
    plain.learn(Batch.from_objects(*zip(*stream(200), strict=True)))
    objects, labels = zip(*list(stream(300))[200:], strict=True)
    ids, receipts = [f"p{row}" for row in range(100)], []
    for start in range(0, 100, 10):
        batch = Batch.from_objects(objects[start : start + 10], ids=ids[start : start + 10])
        plain.observe(batch)
        expected = plain.view().classify(batch)
        receipts += map(expected.receipt, range(10))
        for host in pair:  # The second is a retry.
            answers = (await host.classifying.classify("m", batch.in_columns())).answers
            assert (answers.scores == expected.scores).all()
    await pair[0].labelling.by_id("m", ids, [[label] for label in labels])
    plain.learn(Batch.from_objects(objects, labels, ids, receipts))
    await pair[0].close()
    for host in pair[1], await hosts.start():
        assert (await host.registry.read("m")).view.digest == plain.view().digest


async def test_only_a_sound_question_with_an_id_counts_until_it_is_forgotten(hosts):
    host, other, new = await started(hosts), await hosts.start(), payment(51, "new")
    await host.classifying.classify("m", Batch.from_objects([new]))
    with pytest.raises(InputError):
        await host.classifying.classify("m", Batch.from_objects([new], ids=["z"]), alpha=2)
    assert await count(other, new) == 0
    await asyncio.gather(
        *(
            one.classifying.classify("m", Batch.from_objects([new], ids=[id]))
            for one in (host, other)
            for id in "abc"
        )
    )
    assert await count(other, new) == 3
    await host.forgetting.forget("m", ["a", "b"])
    assert await count(other, new) == 1


async def test_classifying_pushes_no_request_id_out_of_the_ledger(hosts, monkeypatch):
    monkeypatch.setattr(limits, "REQUESTS_KEPT", 4)
    host, batch = await started(hosts), Batch.from_objects([payment(51, "new")], ["fine"])
    first = await host.learning.learn("m", batch, "once")
    for number in range(12):
        asked = Batch.from_objects([payment(52, "other")], ids=[str(number)])
        await host.classifying.classify("m", asked)
    await host.close()
    again = await (await hosts.start()).learning.learn("m", batch, "once")
    assert (again.replayed, again.revision) == (True, first.revision)
