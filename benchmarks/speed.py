"""The engine's speed and memory. The two sides of each ratio take turns."""

import dataclasses
import gc
import itertools
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import vowpalwabbit
from sklearn.tree import DecisionTreeClassifier

from benchmarks import peers, streams
from benchmarks.studies.common import as_table, show
from hedgerow import HedgerowClassifier
from hedgerow.data.batch import Batch, Column, Labels
from hedgerow.model import Model
from hedgerow.settings import Settings

NOMINAL = ["adult", "nursery"]
NOMINAL_ROWS = 10_000  # river's forest would take many minutes over the rest
ROUNDS, ENOUGH_SECONDS = 7, 2.0


Prepare = Callable[[], Callable[[], object]]  # gives the work to time, and is not timed itself


def fastest(sides: Mapping[str, Prepare], enough: float = ENOUGH_SECONDS) -> dict[str, float]:
    """The seconds of each side's best round. A slow side gets fewer rounds."""
    rounds: dict[str, list[float]] = {name: [] for name in sides}
    for _, name in itertools.product(range(ROUNDS), sides):
        if sum(rounds[name]) < enough:
            work = sides[name]()
            gc.collect()
            start = time.perf_counter()
            work()
            rounds[name].append(time.perf_counter() - start)
    return {name: min(seconds) for name, seconds in rounds.items()}


def in_batch(batch: Batch, times: int = 1, **settings: int) -> Prepare:
    return lambda: lambda: [Model(Settings(**settings)).learn(batch) for _ in range(times)]


def one_by_one(make: Callable[[], Any], stream: streams.Stream) -> Prepare:
    def work() -> None:
        model = make()
        for one, label in zip(stream.objects, stream.labels, strict=True):
            model.predict_one(one)
            model.learn_one(one, label)

    return lambda: work


def with_feature(stream: streams.Stream, values: Sequence[bool | str]) -> streams.Stream:
    """The stream with one more feature, which takes these values in turn."""
    objects = [x | {"added": value} for x, value in zip(stream.objects, itertools.cycle(values))]
    nominal = stream.nominal + ["added"] * isinstance(values[0], str)
    return dataclasses.replace(stream, objects=objects, nominal=nominal)


def as_river(name: str, stream: streams.Stream) -> Prepare:
    return one_by_one(peers.PEERS[name](stream).model.clone, stream)


def in_java(name: str, stream: streams.Stream) -> Prepare:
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

    return prepare


def in_vowpal_wabbit(stream: streams.Stream, path: Path) -> Prepare:
    """Its own loop, one against all, over a file in its text format."""
    values, nominal, classes = as_table(stream)
    signs = np.where(nominal, "=", ":")
    with path.open("w") as file:
        for row, label in zip(values.tolist(), classes, strict=True):
            cells = (f"f{i}{signs[i]}{x}" for i, x in enumerate(row) if x == x)
            print(label + 1, "|", *cells, file=file)
    options = ["--quiet", "--oaa", str(classes.max() + 1), "--data", str(path)]
    return lambda: lambda: vowpalwabbit.Workspace(arg_list=options).finish()


def classifying(stream: streams.Stream, batch: Batch) -> tuple[Prepare, Prepare]:
    """Hedgerow, and a scikit-learn tree a class with as many leaves as ours."""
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

    return lambda: lambda: view.classify(batch), lambda: theirs


def rates(stream: streams.Stream, folder: Path) -> dict[str, float]:
    batch = stream.batch()
    boolean, category = with_feature(stream, [True, False]), with_feature(stream, "uvw")
    sides = {
        "batch": in_batch(batch),
        peers.RIVER_TREE: as_river(peers.RIVER_TREE, stream),
        "one by one": one_by_one(HedgerowClassifier, stream),
        "one by one, with a boolean": one_by_one(HedgerowClassifier, boolean),
        "river HT, with a boolean": as_river(peers.RIVER_TREE, boolean),
        "one by one, with a category": one_by_one(HedgerowClassifier, category),
        "river HT, with a category": as_river(peers.RIVER_TREE, category),
        "batch, five trees": in_batch(batch, trees_per_class=5),
        peers.RIVER_FOREST: as_river(peers.RIVER_FOREST, stream),
        peers.MOA_TREE: in_java(peers.MOA_TREE, stream),
        peers.MOA_FOREST: in_java(peers.MOA_FOREST, stream),
        "Vowpal Wabbit": in_vowpal_wabbit(stream, folder / "rows"),
    }
    sides["classify"], sides["scikit-learn classify"] = classifying(stream, batch)
    return {name: batch.rows / taken for name, taken in fastest(sides).items()}


def beside_peers(folder: Path) -> None:
    found = {name: rates(streams.load(name), folder) for name in streams.NUMERIC}
    mean = {key: geometric_mean(one[key] for one in found.values()) for key in found["elec"]}
    found["geometric mean"] = mean
    for stream in map(streams.load, NOMINAL):
        objects, labels = stream.objects[:NOMINAL_ROWS], stream.labels[:NOMINAL_ROWS]
        shorter = dataclasses.replace(stream, objects=objects, labels=labels)
        found[stream.name] = rates(shorter, folder)
    rows = [[key, *(f"{one[key] / 1000:,.1f}" for one in found.values())] for key in mean]
    show("Thousands of rows a second", ["", *found], rows)
    pairs = [
        ("batch", peers.RIVER_TREE),
        ("one by one", peers.RIVER_TREE),
        ("one by one, with a boolean", "river HT, with a boolean"),
        ("one by one, with a category", "river HT, with a category"),
        ("batch", peers.RIVER_FOREST),
        ("one by one", peers.RIVER_FOREST),
        ("batch, five trees", peers.RIVER_FOREST),
        ("classify", "scikit-learn classify"),
    ]
    rows = [[f"{a} / {b}", f"{mean[a] / mean[b]:.2f}"] for a, b in pairs]
    show("Ratios of the geometric means", ["", "ratio"], rows)


def clusters(rows: int, features: int, classes: int) -> Batch:
    """Each class is a normal cloud around a centre of its own, in the first ten features."""
    random = np.random.default_rng(0)
    centres, labels = random.normal(0, 2, (classes, 10)), random.integers(classes, size=rows)
    values = random.normal(size=(features, rows))
    values[:10] += centres[labels].T
    return Batch(rows, {f"x{i}": Column(v) for i, v in enumerate(values)}, Labels.of(labels))


def scaling() -> None:
    def compare(name: str, small: Batch, large: Batch) -> list[str]:
        # Both sides learn as many rows, or the shorter would dodge more of the machine's noise.
        sides = {"small": in_batch(small, large.rows // small.rows), "large": in_batch(large)}
        seconds = fastest(sides, 5 * ENOUGH_SECONDS)
        return [name, f"{seconds['large'] / seconds['small']:.2f}"]

    base = clusters(20_000, 10, 5)
    rows = [
        compare("200,000 rows / 20,000", base, clusters(200_000, 10, 5)),
        compare("1,000,000 rows / 100,000", *(clusters(n, 10, 5) for n in (10**5, 10**6))),
        compare("100 features / 10", base, clusters(20_000, 100, 5)),
        compare("50 classes / 5", base, clusters(20_000, 10, 50)),
    ]
    show("Cost for each object", ["", "ratio"], rows)


def model_bytes() -> int:
    """What a full model and its view add to the memory that a process holds."""

    def resident() -> int:
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

    batch, model = clusters(3 * Settings.window, 20, 7), Model()
    before = resident()
    for start in range(0, batch.rows, 1000):
        model.learn(batch.take(start, start + 1000))
        model.view()
    return resident() - before


def memory() -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        held, raw = fresh.submit(model_bytes).result(), Settings.window * 20 * 8
    row = [f"{held / 1e6:.1f}", f"{raw / 1e6:.1f}", f"{held / raw:.2f}"]
    show("Memory, 20 features and 7 classes", ["model, MB", "raw window", "ratio"], [row])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        beside_peers(Path(folder))
    scaling()
    memory()


if __name__ == "__main__":
    main()
