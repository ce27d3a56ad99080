"""The estimate of a write's cost, against real models, and the refusals that it leads to."""

import asyncio
import resource
import sys
from pathlib import Path

import numpy as np
import pytest

from hedgerow import sizing
from hedgerow.data.batch import Batch, Column, Labels
from hedgerow.model import Model
from hedgerow.settings import Settings
from hedgerow.sizing import Shape
from hedgerow_service import limits
from hedgerow_service.errors import LimitError

pytestmark = pytest.mark.anyio


def table(rows, classes, numbers=10, categories=(), multilabel=False, words=0, seed=0):
    """Labels are noise, which makes the largest trees."""
    random = np.random.default_rng(seed)
    columns = {f"n{index}": Column(random.random(rows)) for index in range(numbers)}
    for index, count in enumerate(categories):
        texts = [f"value{code}" for code in range(count)]
        columns[f"c{index}"] = Column(None, random.integers(count, size=rows, dtype="i4"), texts)
    if words:
        texts = [
            " ".join(map("w{}".format, row)) for row in random.integers(5000, size=(rows, words))
        ]
        columns["text"] = Column(None, np.arange(rows, dtype="i4"), texts)
    labels = random.integers(classes, size=(rows, classes // 2) if multilabel else rows)
    ids = [f"{seed}-{row}" for row in range(rows)]
    return Batch(rows, columns, Labels.of(labels.astype(str).tolist()), ids)


@pytest.mark.parametrize(
    ("settings", "shape"),
    [
        ({}, (10_000, 2)),
        ({}, (1000, 1000)),
        ({}, (400, 20, 300)),
        ({}, (600, 30, 0, (), False, 30)),
        ({}, (1000, 50, 1, [600] * 3)),
        ({"advisers": "none"}, (1000, 50, 1, [600] * 3)),
        ({"trees_per_class": 16}, (300, 150)),
        ({"trees_per_class": 4}, (3000, 5)),
        ({"trees_per_class": 2}, (100, 100, 1000)),
        ({"preset": "exact"}, (5000, 2, 40)),
        ({"preset": "exact"}, (1000, 100, 40)),
        ({"preset": "exact"}, (400, 4, 2, [900] * 10)),
        ({"preset": "exact", "multilabel": True}, (500, 20, 20, (), True)),
        ({"preset": "exact", "window": 500}, (2000, 10, 100)),
    ],
)
def test_the_estimate_covers_what_a_write_takes_and_is_not_far_above(settings, shape):
    model, estimates, gains = Model(Settings(**settings)), [], []
    for seed in range(2):
        batch, before = table(*shape, seed=seed), model.nbytes
        held = Shape.of_view(model.view())
        estimates.append(sizing.growth(held, model.settings, Shape.of_batch(batch)))
        model.learn(batch)
        gains.append(model.nbytes - before)
    assert gains[0] <= estimates[0] <= 8 * gains[0]
    assert sum(gains) <= sum(estimates)


def test_objects_and_columns_have_the_same_shape():
    batch = Batch.from_objects([{"a": 1.0, "b": "x"}, {"b": "yy"}, {"b": "x"}], "pqp", "123")
    assert Shape.of_batch(batch) == Shape.of_batch(batch.in_columns())


async def test_a_write_that_could_exhaust_memory_is_refused_before_it_is_logged(host):
    made = await host.models.create("m", Settings(trees_per_class=16))
    with pytest.raises(LimitError, match=r"model_bytes_max.*memory-budget-mb"):
        await host.learning.learn("m", table(2000, 1024, 2000))
    assert (await host.registry.read("m")).revision == made.revision
    assert (await host.learning.learn("m", table(10, 2))).result.learned == 10
    assert host.registry.figures().counts["memory_refusals"] == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on address space")
async def test_a_write_for_which_the_system_has_no_room_is_refused_too(host):
    made, batch = await host.models.create("m", Settings(trees_per_class=16)), table(2000, 1024)
    await host.runtime.compute(lambda: None)  # starts the thread that encodes it
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + (100 << 20), before[1]))
    try:
        with pytest.raises(LimitError, match="the system will not give"):
            await host.learning.learn("m", batch)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
    assert (await host.registry.read("m")).revision == made.revision


async def test_a_model_stays_within_its_bound_however_its_rows_come(hosts, monkeypatch):
    monkeypatch.setattr(limits, "MODEL_BYTES_MAX", bound := 16 << 20)
    host = await hosts.start(memory_budget=bound)
    with pytest.raises(LimitError, match="model_bytes_max"):
        await host.learning.learn("m", table(10_000, 1000, 100))
    assert await host.models.names() == []

    await host.models.create("m", Settings(preset="exact"))
    batches = [table(100, 20, 300, seed=seed) for seed in range(16)]
    first = await host.learning.learn("m", batches[0], "first")
    burst = await asyncio.gather(
        *(host.learning.learn("m", b) for b in batches[1:]), return_exceptions=True
    )
    assert {type(each) for each in burst} == {type(first), LimitError}
    assert host.registry.figures().memory_bytes <= bound
    await host.classifying.classify("m", late := table(1000, 20, 30, seed=99))
    with pytest.raises(LimitError, match="model_bytes_max"):
        await host.labelling.by_id("m", late.ids, late.labels.by_row())

    host.runtime.model_bytes_max = 1
    assert (await host.learning.learn("m", batches[0], "first")).replayed
    assert (await host.forgetting.forget("m", ["0-0"])).found == [True]
    data, _ = await host.models.export_model("m")
    with pytest.raises(LimitError, match="model_bytes_max"):
        await host.models.import_model("copy", data)
    roomy = await hosts.start(memory_budget=30 * bound)
    assert (
        await roomy.labelling.by_id("m", late.ids[:9], late.labels.by_row()[:9])
    ).result.learned == 9
