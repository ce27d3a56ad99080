"""The engine's speed and memory, like for like.

"One by one" is a call from Python to predict and another to learn, for each dict, as river is used.
"Batch" is the same work in the learner's own loop, as MOA and Vowpal Wabbit are used.
"""

import multiprocessing
import resource
import sys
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

from benchmarks import options, peers, streams
from benchmarks.options import Options
from benchmarks.studies.common import as_table, show
from benchmarks.timing import Prepare, fastest, one_by_one
from hedgerow import HedgerowClassifier
from hedgerow.data.batch import Batch, Column, Labels
from hedgerow.model import Model
from hedgerow.settings import Settings
from hedgerow.view import View

ROWS = 10_000  # river's forest would take many minutes over whole streams
PEERS = [peers.RIVER_TREE, peers.RIVER_FOREST, peers.MOA_TREE, peers.MOA_FOREST, "vw", "sklearn"]
JAVA_WARMING_SECONDS = 3  # untimed, while it compiles
VW_COPIES = 20  # of a stream in its file, or starting up would be most of its time
VARIANTS = {"": {}, ", advisers=none": {"advisers": "none"}}


def in_batch(batch: Batch, times: int = 1, **settings: Any) -> Prepare:
    return lambda: lambda: [Model(Settings(**settings)).learn(batch) for _ in range(times)]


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

    warm_at = time.perf_counter() + JAVA_WARMING_SECONDS
    while time.perf_counter() < warm_at:
        prepare()()
    return prepare


def in_vowpal_wabbit(stream: streams.Stream, path: Path) -> Prepare:
    """Its own loop, one against all, over a file in its text format."""
    values, nominal, classes = as_table(stream)
    signs = np.where(nominal, "=", ":")
    with path.open("w") as file:
        for row, label in list(zip(values.tolist(), classes, strict=True)) * VW_COPIES:
            cells = (f"f{i}{signs[i]}{x}" for i, x in enumerate(row) if x == x)
            print(label + 1, "|", *cells, file=file)
    options = ["--quiet", "--oaa", str(classes.max() + 1), "--data", str(path)]
    return lambda: lambda: vowpalwabbit.Workspace(arg_list=options).finish()


def scikit_learn_classifying(stream: streams.Stream, view: View) -> Prepare:
    """A tree a class, with as many leaves as ours."""
    (values, _, classes), trees = as_table(stream), []
    for code, about in enumerate(view.stats().classes):
        trees.append(DecisionTreeClassifier(max_leaf_nodes=max(2, about.leaves), random_state=0))
        trees[-1].fit(values, classes == code)
    trees = trees[:1] if len(trees) == 2 else trees  # as in its own OneVsRestClassifier

    def theirs() -> object:
        narrow = values.astype(np.float32)  # once, where each tree would do it again
        return np.column_stack([tree.predict_proba(narrow)[:, 1] for tree in trees])

    return lambda: theirs


def ours(stream: streams.Stream, settings: Mapping[str, Any]) -> tuple[dict[str, Prepare], View]:
    batch, model = stream.batch(), Model(Settings(**settings))
    model.learn(batch)
    view = model.view()
    sides = {
        "batch": in_batch(batch, **settings),
        "one by one": one_by_one(lambda: HedgerowClassifier(**settings), stream),
        "classify": lambda: lambda: view.classify(batch),
    }
    return sides, view


def rates(stream: streams.Stream, given: Options, folder: Path) -> dict[str, float]:
    sides = {}
    for suffix, settings in VARIANTS.items():
        its, view = ours(stream, {**given.settings, **settings})
        sides |= {name + suffix: side for name, side in its.items()}
    for peer in given.peers:
        if peer == "sklearn":
            sides["sklearn, classify"] = scikit_learn_classifying(stream, view)
        elif peer == "vw":
            sides["vw, batch"] = in_vowpal_wabbit(stream, folder / "rows")
        elif peer.startswith("moa"):
            sides[f"{peer}, batch"] = in_java(peer, stream)
        else:
            sides[f"{peer}, one by one"] = as_river(peer, stream)
    rows = {name: len(stream.labels) * (VW_COPIES if "vw" in name else 1) for name in sides}
    return {name: rows[name] / taken for name, taken in fastest(sides, 0.5).items()}


def beside_peers(given: Options) -> None:
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        for stream in map(streams.load, given.streams):
            first = stream.take(range(len(stream.labels))[: given.rows])
            found[stream.name] = rates(first, given, Path(folder))
    mean = {key: geometric_mean(one[key] for one in found.values()) for key in found[stream.name]}
    found["geometric mean"] = mean
    rows = [[key, *(f"{one[key] / 1000:,.1f}" for one in found.values())] for key in mean]
    show(f"Thousands of rows a second, over up to {given.rows:,} rows", ["", *found], rows)
    pairs = [(key.partition(", ")[2], key) for key in mean if key.partition(", ")[0] in PEERS]
    pairs += [("batch", key) for way, key in pairs if way == "one by one"]  # river has no batches
    rows = [
        [f"{way} / {key}", *(f"{mean[way + suffix] / mean[key]:.2f}" for suffix in VARIANTS)]
        for way, key in pairs
    ]
    show("Ratios of the geometric means", ["", "as set", "advisers=none"], rows)


def clusters(rows: int, features: int, classes: int) -> Batch:
    """Each class is a normal cloud around a centre of its own, in the first ten features."""
    random = np.random.default_rng(0)
    centres, labels = random.normal(0, 2, (classes, 10)), random.integers(classes, size=rows)
    values = random.normal(size=(features, rows))
    values[:10] += centres[labels].T
    return Batch(rows, {f"x{i}": Column(v) for i, v in enumerate(values)}, Labels.of(labels))


def scaling(given: Options) -> None:
    def compare(name: str, small: Batch, large: Batch) -> list[str]:
        # Both sides learn as many rows, or the shorter would dodge more of the machine's noise.
        sides = {
            "small": in_batch(small, large.rows // small.rows, **given.settings),
            "large": in_batch(large, **given.settings),
        }
        seconds = fastest(sides)
        return [name, f"{seconds['large'] / seconds['small']:.2f}"]

    base = clusters(20_000, 10, 5)
    rows = [
        compare("200,000 rows / 20,000", base, clusters(200_000, 10, 5)),
        compare("100 features / 10", base, clusters(20_000, 100, 5)),
        compare("50 classes / 5", base, clusters(20_000, 10, 50)),
    ]
    show("Cost for each object", ["", "ratio"], rows)


def model_bytes(settings: Settings) -> int:
    """What a full model and its view add to the memory that a process holds."""

    def resident() -> int:
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

    batch, model = clusters(3 * settings.window, 20, 7), Model(settings)
    before = resident()
    for start in range(0, batch.rows, 1000):
        model.learn(batch.take(start, start + 1000))
        model.view()
    return resident() - before


def memory(given: Options) -> None:
    settings = Settings(**given.settings)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        held, raw = fresh.submit(model_bytes, settings).result(), settings.window * 20 * 8
    row = [f"{held / 1e6:.1f}", f"{raw / 1e6:.1f}", f"{held / raw:.2f}"]
    show("Memory, 20 features and 7 classes", ["model, MB", "raw window", "ratio"], [row])


def main(argv: Sequence[str] = ()) -> None:
    parts = {"rates": beside_peers, "scaling": scaling, "memory": memory}
    usual = [peers.RIVER_TREE, peers.RIVER_FOREST]
    options.run(
        __doc__, parts, argv, peers=PEERS, usual_peers=usual, streams=streams.TEN, rows=ROWS
    )


if __name__ == "__main__":
    main(sys.argv[1:])
