"""The criteria, the stopping rules and the concept tree on real streams: predict, then learn."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from benchmarks import streams
from benchmarks.backtests import backtest, percent
from benchmarks.studies import reading
from benchmarks.studies.common import TREES_ALONE, show
from hedgerow.data.batch import Batch
from hedgerow.explain.render import class_text
from hedgerow.model import Model
from hedgerow.reports import TreeNode
from hedgerow.settings import Criterion, Settings, Stop
from hedgerow.view import View

CONCEPT_TREE_STREAMS = ["segment", "phishing", "covertype", "adult", "nursery"]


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
            model = Model(Settings(**TREES_ALONE, **settings))
            model.learn(batch)
            stats = model.view().stats()
            leaves = sum(one.leaves for one in stats.classes)
            figures.append((100 * stats.totals.right / stats.totals.learned, leaves))
        figures.append(np.mean(figures, axis=0))
        cells = [f"{accuracy:.1f} ({leaves:,.0f})" for accuracy, leaves in figures]
        rows.append([name, *cells, f"{time.process_time() - start:.1f}"])
    header = ["", *streams.TEN, "mean", "seconds"]
    show(f"{title}: accuracy % (leaves of all classes' trees at the end)", header, rows)


def shuffled(stream: streams.Stream) -> streams.Stream:
    return stream.take(np.random.default_rng(0).permutation(len(stream.labels)).tolist())


def vote(seed: int, rows: int = 4000) -> Batch:
    """Whether three of five features differ from their commonest category.

    The rarest categories offer tests with a small pure side, which LISTBB favours.
    """
    codes = np.minimum(np.random.default_rng(seed).geometric(0.45, (rows, 8)) - 1, 7)
    objects = [{f"f{i}": "abcdefgh"[code] for i, code in enumerate(row)} for row in codes.tolist()]
    return Batch.from_objects(objects, (codes[:, :5] > 0).sum(axis=1) >= 3).in_columns()


def clean_streams() -> None:
    variants = {
        "default": {},
        "preset=exact": {"preset": "exact"},
        "stop=purity": {"stop": "purity"},
        "criterion=listbb": {"criterion": "listbb"},
        "criterion=listbb, stop=purity": {"criterion": "listbb", "stop": "purity"},
    }
    sets = {
        "nursery, shuffled": [shuffled(streams.load("nursery")).batch()],
        "a vote, three seeds": list(map(vote, range(3))),
    }

    def accuracy(batches: list[Batch], settings: Mapping[str, Any]) -> str:
        return percent(np.mean([backtest(b, **settings, **TREES_ALONE).accuracy for b in batches]))

    rows = [
        [name, *(accuracy(its, one) for one in variants.values())] for name, its in sets.items()
    ]
    show("Clean nominal streams: accuracy %", ["", *variants], rows)


def leaves(node: TreeNode) -> list[TreeNode]:
    return [leaf for child in node.children for leaf in leaves(child)] or [node]


def concept_tree() -> None:
    rows = []
    for name in CONCEPT_TREE_STREAMS:
        stream, model = streams.load(name), Model(Settings(**TREES_ALONE))
        default, by_concepts = both_accuracies(stream, model)
        view, start = model.view(), time.process_time()
        drawn = leaves(view.concept_tree())
        seconds = f"{time.process_time() - start:.2f}"
        figures = (
            agreement(view, stream),
            sum(leaf.members or 0 for leaf in drawn) / len(stream.labels),
        )
        rows.append(
            [
                name,
                f"{default:.1f}",
                f"{by_concepts:.1f}",
                len(drawn),
                *map(percent, figures),
                seconds,
            ]
        )
    header = ["", "default", "adt", "leaves", "agrees", "leaf has its class", "seconds to draw"]
    show("The concept tree; shares in %", header, rows)


def agreement(view: View, stream: streams.Stream) -> float:
    """Of the objects that just one class's rules cover, the share whose drawn leaf names it."""
    root, concepts, agreed = view.concept_tree(), view.concepts(), []
    for one in stream.objects:
        covering = [
            concept.name
            for concept in concepts
            if any(
                all(reading.passes(c, one.get(c.feature)) for c in k.region)
                for k in concept.complexes
            )
        ]
        if len(covering) == 1:
            leaf = reading.path(root, one)[-1]
            agreed.append(reading.class_of(leaf) == class_text(covering[0]))
    return float(np.mean(agreed))


def both_accuracies(stream: streams.Stream, model: Model) -> tuple[float, float]:
    """In percent: of the best-scoring class, and of the concept tree's.

    Rows are answered and then learned, a twentieth as many at a time as have come before.
    """
    batch, labels, right = stream.batch(), np.array(stream.labels), np.zeros(2)
    start = 0
    while start < batch.rows:
        part, view = batch.take(start, start + max(10, start // 20)), model.view()
        truth = labels[start : start + part.rows, None] == np.array(view.classes, str)
        if view.classes:
            right[0] += truth[np.arange(part.rows), view.classify(part).best].sum()
            right[1] += (truth & view.classify(part, strategy="adt").chosen).sum()
        model.learn(part)
        start += part.rows
    default, by_concepts = 100 * right / batch.rows
    return default, by_concepts
