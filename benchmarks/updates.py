"""A ban and a merge on a learned window, against a model taught that way from the start."""

import dataclasses
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from benchmarks import options, streams
from benchmarks.backtests import percent
from benchmarks.options import Options
from benchmarks.streams import Stream
from benchmarks.studies.common import show
from hedgerow.model import Model
from hedgerow.reports import Moment, Update
from hedgerow.settings import Settings

STREAMS = ["clusters", "covertype", "adult", "nursery", "segment"]
TEST_SHARE = 0.2


def clusters(rows: int) -> Stream:
    """Seven normal clouds that overlap, in ten features of twenty."""
    random = np.random.default_rng(0)
    centres, labels = random.normal(0, 1, (7, 10)), random.integers(7, size=rows)
    values = random.normal(size=(rows, 20))
    values[:, :10] += centres[labels]
    objects = [{f"x{i}": x for i, x in enumerate(row)} for row in values.tolist()]
    return Stream("clusters", objects, list(map(str, labels)), [], multilabel=False)


def changes(model: Model) -> Iterator[tuple[str, Update, Callable[[Stream], Stream]]]:
    """The most disruptive of each kind, with what it would mean for the rows."""
    concepts = sorted(model.view().concepts(), key=lambda concept: -concept.rows)
    used = Counter[str]()
    for one in (one for concept in concepts for one in concept.complexes):
        used.update({condition.feature: one.support for condition in one.region})
    feature = max((one.name for one in model.view().features), key=used.__getitem__)

    def without(stream: Stream) -> Stream:
        objects = [{k: v for k, v in one.items() if k != feature} for one in stream.objects]
        return dataclasses.replace(stream, objects=objects)

    yield f"ban {feature}", Update(ban=(feature,)), without
    new, old = concepts[0].name, concepts[1].name

    def merged(stream: Stream) -> Stream:
        return dataclasses.replace(stream, labels=[new if c == old else c for c in stream.labels])

    if len(concepts) > 2:
        yield f"merge {old} into {new}", Update(rename={old: new}), merged


def seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.process_time()
    work(*arguments)
    return time.process_time() - began


def accuracy(model: Model, test: Stream) -> str:
    answers = model.view().classify(test.batch())
    return percent(np.mean(np.array(answers.classes)[answers.best] == test.labels))


def compare(given: Options) -> None:
    settings, rows = Settings(**given.settings), []
    for name in given.streams:
        whole = round(settings.window / (1 - TEST_SHARE))
        stream = clusters(whole) if name == "clusters" else streams.load(name)
        shuffled = np.random.default_rng(0).permutation(len(stream.labels)).tolist()
        held_out = int(TEST_SHARE * len(shuffled))
        test, learn = stream.take(shuffled[:held_out]), stream.take(shuffled[held_out:])
        model = Model(settings)
        learning = seconds(model.learn, learn.batch())
        for title, update, taught in changes(model):
            updated, fresh = Model.from_parts(model.view().to_parts()), Model(settings)
            updating = seconds(updated.update, update, Moment())
            fresh.learn(taught(learn).batch())
            times = f"{updating:.2f}", f"{updating / learning:.2f}"
            shares = accuracy(updated, taught(test)), accuracy(fresh, taught(test))
            rows.append([name, f"{len(learn.labels):,}", title, *times, *shares])
    header = ["", "window", "update", "seconds", "/ learning", "updated", "taught that way"]
    show("Updates: their time, and test accuracy in %", header, rows)


def main(argv: Sequence[str] = ()) -> None:
    options.run(__doc__, {"updates": compare}, argv, streams=STREAMS)


if __name__ == "__main__":
    main(sys.argv[1:])
