"""The engine's speed and memory. Each ratio's two sides are timed one after the other."""

import dataclasses
import gc
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import vowpalwabbit
from sklearn.tree import DecisionTreeClassifier

from benchmarks import peers, streams
from benchmarks.studies.common import as_table, show
from hedgerow import HedgerowClassifier
from hedgerow.batch import Batch, Column, Labels
from hedgerow.model import Model
from hedgerow.settings import Settings
from hedgerow.warmup import warm_up

NOMINAL = ["adult", "nursery"]
NOMINAL_ROWS = 10_000  # river's forest would take many minutes over the rest
ROUNDS, ENOUGH_SECONDS = 7, 2.0


def fastest(prepare: Callable[[], Callable[[], object]]) -> float:
    """The seconds of the best round. Slow work gets fewer rounds, and preparing is not timed."""
    rounds: list[float] = []
    while len(rounds) < ROUNDS and sum(rounds) < ENOUGH_SECONDS:
        work = prepare()
        gc.collect()
        start = time.perf_counter()
        work()
        rounds.append(time.perf_counter() - start)
    return min(rounds)


def in_batch(batch: Batch, **settings: int) -> float:
    return fastest(lambda: lambda: Model(Settings(**settings)).learn(batch))


def one_by_one(make: Callable[[], Any], stream: streams.Stream) -> float:
    def work() -> None:
        model = make()
        for one, label in zip(stream.objects, stream.labels, strict=True):
            model.predict_one(one)
            model.learn_one(one, label)

    return fastest(lambda: work)


def in_java(name: str, stream: streams.Stream) -> float:
    """MOA's own loop, over instances that are already in its memory."""
    peer = peers.PEERS[name](stream)
    from com.yahoo.labs.samoa.instances import Instances
    from moa.evaluation import BasicClassificationPerformanceEvaluator, EfficientEvaluationLoops
    from moa.streams import CachedInstancesStream

    instances = Instances(peer.schema.get_moa_header(), 0)
    for row in peer.rows:
        instances.add(row.java_instance.getData())

    def prepare() -> Callable[[], object]:
        learner, judge = peer.model.moa_learner, BasicClassificationPerformanceEvaluator()
        learner.resetLearning()
        judge.prepareForUse()
        source, rows = CachedInstancesStream(instances), len(peer.rows)
        loop = EfficientEvaluationLoops.PrequentialEvaluation
        return lambda: loop(source, learner, judge, None, rows, rows, False, False)

    return fastest(prepare)


def in_vowpal_wabbit(stream: streams.Stream) -> float:
    """Its own loop, one against all, over a file in its text format."""
    values, nominal, classes = as_table(stream)
    signs = np.where(nominal, "=", ":")
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder) / "rows").open("w") as file:
            for row, label in zip(values.tolist(), classes, strict=True):
                cells = (f"f{i}{signs[i]}{x}" for i, x in enumerate(row) if x == x)
                print(label + 1, "|", *cells, file=file)
        options = ["--quiet", "--oaa", str(classes.max() + 1), "--data", str(path)]
        return fastest(lambda: lambda: vowpalwabbit.Workspace(arg_list=options).finish())


def classifying(stream: streams.Stream, batch: Batch) -> tuple[float, float]:
    """Seconds for Hedgerow, and for a scikit-learn tree a class with as many leaves as ours."""
    model, (values, _, classes) = Model(), as_table(stream)
    model.learn(batch)
    view, trees = model.view(), []
    for code, about in enumerate(view.stats().classes):
        trees.append(DecisionTreeClassifier(max_leaf_nodes=max(2, about.leaves), random_state=0))
        trees[-1].fit(values, classes == code)
    trees = trees[:1] if len(trees) == 2 else trees  # as in its own OneVsRestClassifier

    def theirs() -> object:
        narrow = values.astype(np.float32)  # once, where each tree would do it again
        return np.column_stack([tree.predict_proba(narrow)[:, 1] for tree in trees])

    return fastest(lambda: lambda: view.classify(batch)), fastest(lambda: theirs)


def rates(stream: streams.Stream) -> dict[str, float]:
    batch = stream.batch()
    seconds = {
        "batch": in_batch(batch),
        peers.RIVER_TREE: one_by_one(lambda: peers.PEERS[peers.RIVER_TREE](stream).model, stream),
        "batch, five trees": in_batch(batch, trees_per_class=5),
        "one by one": one_by_one(HedgerowClassifier, stream),
        peers.RIVER_FOREST: one_by_one(
            lambda: peers.PEERS[peers.RIVER_FOREST](stream).model, stream
        ),
        peers.MOA_TREE: in_java(peers.MOA_TREE, stream),
        peers.MOA_FOREST: in_java(peers.MOA_FOREST, stream),
        "Vowpal Wabbit": in_vowpal_wabbit(stream),
    }
    seconds["classify"], seconds["scikit-learn classify"] = classifying(stream, batch)
    return {name: batch.rows / taken for name, taken in seconds.items()}


def beside_peers() -> None:
    found = {name: rates(streams.load(name)) for name in streams.NUMERIC}
    mean = {key: geometric_mean(one[key] for one in found.values()) for key in found["elec"]}
    found["geometric mean"] = mean
    for stream in map(streams.load, NOMINAL):
        objects, labels = stream.objects[:NOMINAL_ROWS], stream.labels[:NOMINAL_ROWS]
        found[stream.name] = rates(dataclasses.replace(stream, objects=objects, labels=labels))
    rows = [[key, *(f"{one[key] / 1000:,.1f}" for one in found.values())] for key in mean]
    show("Thousands of rows a second", ["", *found], rows)
    targets = [
        ("batch", peers.RIVER_FOREST, 40),
        ("batch", peers.RIVER_TREE, 1.2),
        ("batch, five trees", peers.RIVER_FOREST, 6),
        ("one by one", peers.RIVER_FOREST, 5),
        ("classify", "scikit-learn classify", 1),
    ]
    rows = [[f"{a} / {b}", f"{mean[a] / mean[b]:.2f}", f"at least {t}"] for a, b, t in targets]
    show("Ratios of the geometric means", ["", "ratio", "target"], rows)


def clusters(rows: int, features: int, classes: int) -> Batch:
    """Each class is a normal cloud around a centre of its own, in the first ten features."""
    random = np.random.default_rng(0)
    centres, labels = random.normal(0, 2, (classes, 10)), random.integers(classes, size=rows)
    values = random.normal(size=(features, rows))
    values[:10] += centres[labels].T
    return Batch(rows, {f"x{i}": Column(v) for i, v in enumerate(values)}, Labels.of(labels))


def scaling() -> None:
    def cost(rows: int = 20_000, features: int = 10, classes: int = 5) -> float:
        return in_batch(clusters(rows, features, classes)) / rows

    base = cost()
    rows = [
        ["200,000 rows / 20,000", f"{cost(rows=200_000) / base:.2f}", "at most 1.3"],
        ["100 features / 10", f"{cost(features=100) / base:.2f}", "at most 12"],
        ["50 classes / 5", f"{cost(classes=50) / base:.2f}", "at most 12"],
    ]
    show("Cost for each object", ["", "ratio", "target"], rows)


def memory() -> None:
    batch, raw = clusters(3 * Settings.window, 20, 7), Settings.window * 20 * 8
    tracemalloc.start()
    model = Model()
    for start in range(0, batch.rows, 1000):
        model.learn(batch.take(start, start + 1000))
    model.view()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    row = [f"{held / 1e6:.1f}", f"{raw / 1e6:.1f}", f"{held / raw:.2f}", "at most 3"]
    show("Memory, 20 features and 7 classes", ["model, MB", "raw window", "ratio", "target"], [row])


def main() -> None:
    warm_up()
    beside_peers()
    scaling()
    memory()


if __name__ == "__main__":
    main()
