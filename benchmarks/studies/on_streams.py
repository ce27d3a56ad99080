"""The criteria, the stopping rules and the concept tree on real streams: predict, then learn."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from benchmarks import streams
from benchmarks.studies.common import show
from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.settings import Criterion, Settings, Stop

CONCEPT_TREE_STREAMS = ["segment", "phishing", "adult"]
BATCH_ROWS = 10_000
ANSWERED_TOGETHER = 10


def criteria() -> None:
    variants = {one.name.lower(): {"criterion": one.name.lower()} for one in Criterion}
    _compare("Criteria", variants)


def stopping_rules() -> None:
    _compare("Stopping rules", {one.name.lower(): {"stop": one.name.lower()} for one in Stop})


def _compare(title: str, variants: Mapping[str, Mapping[str, Any]]) -> None:
    batches, rows = [streams.load(name).batch() for name in streams.TEN], []
    for name, settings in variants.items():
        figures, start = [], time.process_time()
        for batch in batches:
            model = Model(Settings(**settings))
            model.learn(batch)
            stats = model.view().stats()
            leaves = sum(one.leaves for one in stats.classes)
            figures.append((100 * stats.totals.right / stats.totals.learned, leaves))
        figures.append(np.mean(figures, axis=0))
        cells = [f"{accuracy:.1f} ({leaves:,.0f})" for accuracy, leaves in figures]
        rows.append([name, *cells, f"{time.process_time() - start:.1f}"])
    header = ["", *streams.TEN, "mean", "seconds"]
    show(f"{title}: accuracy % (leaves of all classes' trees at the end)", header, rows)


def concept_tree() -> None:
    rows = []
    for name in CONCEPT_TREE_STREAMS:
        stream, model = streams.load(name), Model()
        default, by_concepts = both_accuracies(stream, model)
        objects = [stream.objects[row % len(stream.objects)] for row in range(BATCH_ROWS)]
        batch, view = Batch.from_objects(objects), model.view()
        times = []
        for _ in range(2):
            start = time.process_time()
            view.classify(batch, strategy="adt")
            times.append(f"{1000 * (time.process_time() - start):.0f}")
        rows.append([name, f"{default:.1f}", f"{by_concepts:.1f}", *times])
    header = ["", "default %", "adt %", f"{BATCH_ROWS:,} rows after a change, ms", "again, ms"]
    show(f"The concept tree, answering {ANSWERED_TOGETHER} rows at a time", header, rows)


def both_accuracies(stream: streams.Stream, model: Model) -> tuple[float, float]:
    """In percent: of the best-scoring class, and of the concept tree's."""
    batch, labels, right = stream.batch(), np.array(stream.labels), np.zeros(2)
    for start in range(0, batch.rows, ANSWERED_TOGETHER):
        part, view = batch.take(start, start + ANSWERED_TOGETHER), model.view()
        truth = labels[start : start + part.rows, None] == np.array(view.classes, str)
        if view.classes:
            right[0] += truth[np.arange(part.rows), view.classify(part).best].sum()
            right[1] += (truth & view.classify(part, strategy="adt").chosen).sum()
        model.learn(part)
    default, by_concepts = 100 * right / batch.rows
    return default, by_concepts
