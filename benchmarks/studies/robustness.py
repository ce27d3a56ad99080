"""ADT's robustness claim: the work of keeping up with a stream, against a tree that refits."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks import streams
from benchmarks.studies.common import TREES_ALONE, as_table, show
from benchmarks.studies.table_tree import TableTree
from hedgerow.model import Model
from hedgerow.results import Outcome
from hedgerow.settings import Settings

STREAMS = ["zoo", "mushroom", "nursery", "segment", "adult"]
_LOOKAHEAD = 256  # rows that the refitting tree answers in one call
_PLOT_STEPS = 20


class Upkeep(NamedTuple):
    rebuilt: NDArray[np.bool_]  # for each object
    rows_revisited: int
    accuracy: float


def by_refitting(stream: streams.Stream, settings: Settings) -> Upkeep:
    """One multi-class tree, grown again from all rows whenever it gets an object wrong."""
    values, nominal, classes = as_table(stream)
    wrong, row = np.zeros(len(classes), np.bool_), 0
    while row < len(classes):
        wrong[row] = True
        row += 1
        tree = TableTree(values[:row], nominal, classes[:row], settings)
        while row < len(classes):
            ahead = slice(row, row + _LOOKAHEAD)
            misses = np.flatnonzero(tree.predict(values[ahead]) != classes[ahead])
            row += misses[0] if len(misses) else _LOOKAHEAD
            if len(misses):
                break
    return Upkeep(wrong, int((np.flatnonzero(wrong) + 1).sum()), 1 - wrong.mean())


def by_hedgerow(stream: streams.Stream, settings: Settings) -> Upkeep:
    """Rows revisited are summed over the classes' trees, with the searches that found nothing."""
    model = Model(dataclasses.replace(settings, **TREES_ALONE))
    outcomes = np.frombuffer(model.learn(stream.batch()).outcomes, np.uint8)
    totals = model.view().totals
    return Upkeep(outcomes == Outcome.REBUILT, totals.rows_touched, totals.right / totals.learned)


def run(plot: Path | None = None) -> None:
    learners = {
        "refitted tree": (by_refitting, Settings(stop="purity")),
        "refitted tree, pruned": (by_refitting, Settings()),
        "Hedgerow": (by_hedgerow, Settings()),
        "Hedgerow, preset=exact": (by_hedgerow, Settings(preset="exact")),
    }
    loaded = [streams.load(name) for name in STREAMS]
    results = {
        name: [measure(stream, settings) for stream in loaded]
        for name, (measure, settings) in learners.items()
    }
    rows = []
    for name, upkeeps in results.items():
        figures = [(one.rebuilt.sum(), one.rows_revisited, one.accuracy) for one in upkeeps]
        rebuilds, revisited, accuracies = zip(*figures, strict=True)
        figures.append((sum(rebuilds), sum(revisited), np.mean(accuracies)))
        rows.append([name, *(f"{n:,}; {rows:,}; {share:.1%}" for n, rows, share in figures)])
    show("Robustness: rebuilds; rows revisited; accuracy", ["", *STREAMS, "together"], rows)
    if plot:
        _plot(results, plot)


def _plot(results: dict[str, list[Upkeep]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 3.2), layout="constrained")
    panels = figure.subplots(1, len(STREAMS))
    for name, upkeeps in results.items():
        for panel, stream, upkeep in zip(panels, STREAMS, upkeeps, strict=True):
            steps = np.array_split(upkeep.rebuilt, min(_PLOT_STEPS, len(upkeep.rebuilt) // 10))
            ends = np.cumsum([len(step) for step in steps])
            style = "-" if name.startswith("Hedgerow") else "--"
            panel.plot(ends, [100 * step.mean() for step in steps], style, label=name)
            panel.set(title=stream, xlabel="objects learned")
    for panel in panels:
        panel.set_ylim(bottom=0)
    panels[0].set_ylabel("objects that caused a rebuild, %")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(path, dpi=100)
