"""MULTI-α's table on public medical and botanical data: ten splits of 70% and 30%."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks import streams
from benchmarks.studies.common import TREES_ALONE, as_table, show
from benchmarks.studies.table_tree import TableTree
from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.settings import Settings

STREAMS = ["primary_tumor", "soybean", "dermatology"]
SPLITS, TRAINING_SHARE = 10, 0.7


class Quality(NamedTuple):
    weighted_accuracy: float
    set_size: float
    several_share: float


def quality(chosen: NDArray[np.bool_], truth: NDArray[np.bool_]) -> Quality:
    """The paper's measures, from two masks of rows by classes."""
    sizes, hits = chosen.sum(axis=1), (chosen & truth).any(axis=1)
    return Quality((hits / np.maximum(sizes, 1)).mean(), sizes.mean(), (sizes > 1).mean())


def over_splits(stream: streams.Stream) -> dict[str, list[Quality]]:
    table, labels = as_table(stream), np.array(stream.labels)
    results: dict[str, list[Quality]] = {}
    for seed in range(SPLITS):
        order = np.random.default_rng(seed).permutation(len(labels))
        training, test = np.split(order, [round(TRAINING_SHARE * len(order))])
        queries = Batch.from_objects([stream.objects[row] for row in test])
        taught = Batch.from_objects([stream.objects[row] for row in training], labels[training])
        for evidence in ("paper", "honest"):
            model = Model(Settings(evidence=evidence, **TREES_ALONE))
            model.learn(taught)
            for strategy in "abc":
                answers = model.view().classify(queries, strategy=strategy)
                truth = labels[test, None] == np.array(answers.classes)
                name = f"{strategy}, evidence={evidence}"
                results.setdefault(name, []).append(quality(answers.chosen, truth))
        for stop in ("penalty", "purity"):
            settings = Settings(stop=stop)
            tree = TableTree(
                table.values[training], table.nominal, table.classes[training], settings
            )
            accuracy = (tree.predict(table.values[test]) == table.classes[test]).mean()
            results.setdefault(f"one tree, stop={stop}", []).append(Quality(accuracy, 1.0, 0.0))
    return results


def run() -> None:
    rows: dict[str, list[str]] = {}
    for stream in STREAMS:
        for name, splits in over_splits(streams.load(stream)).items():
            accuracy, size, several = np.mean(splits, axis=0)
            spread = np.std(splits, axis=0, ddof=1)[0]
            cell = f"{100 * accuracy:.1f} ± {100 * spread:.1f}; {size:.2f}; {several:.0%}"
            rows.setdefault(name, [name]).append(cell)
    title = "MULTI-α: weighted accuracy %; set size; answers with several classes"
    show(title, ["", *STREAMS], rows.values())
