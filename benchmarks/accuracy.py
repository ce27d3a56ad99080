"""Accuracy on real streams, with prompt and late labels, beside the peers."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
from river import metrics, multioutput, tree

from benchmarks import peers, streams
from benchmarks.backtests import backtest, percent
from benchmarks.studies.common import as_table, show

NAMES = [*streams.TEN, "airlines"]
HEADER = ["", *streams.TEN, "mean", "airlines"]


def line(title: str, shares: Sequence[float]) -> list[str]:
    *ten, airlines = shares
    return [title, *map(percent, ten), f"**{percent(fmean(ten))}**", percent(airlines)]


def peer_accuracy(scores: np.ndarray, classes: np.ndarray) -> float:
    return float(np.mean(scores.any(axis=1) & (scores.argmax(axis=1) == classes)))


def one_class_each() -> None:
    data = [streams.load(name) for name in NAMES]
    batches, truth = [s.batch() for s in data], {s.name: as_table(s).classes for s in data}
    served = peers.served(peers.PEERS, NAMES)
    for index, delay in enumerate(peers.DELAYS):
        rows = {
            title: [backtest(batch, delay, trees_per_class=trees).accuracy for batch in batches]
            for title, trees in (("Hedgerow", 1), ("five trees a class", 5))
        }
        for peer in peers.PEERS:
            rows[peer] = [peer_accuracy(served[peer, name][index], truth[name]) for name in NAMES]
        rows["best single tree"] = np.max([rows[peer] for peer in peers.TREES], axis=0).tolist()
        show(f"Accuracy in %, labels {delay} rows late", HEADER, map(line, rows, rows.values()))

    reports = [backtest(batch) for batch in batches]
    rows = {
        "rebuilt": [report.outcomes["rebuilt"] / report.rows for report in reports],
        "rows with a yes": [report.yes_rate for report in reports],
        "yes is right": [report.yes_precision or 0.0 for report in reports],
    }
    show("Rebuilds and marks, in %", HEADER, map(line, rows, rows.values()))


def river_micro_f1(stream: streams.Stream) -> float:
    model = multioutput.PerOutputClassifier(
        tree.HoeffdingTreeClassifier(nominal_attributes=stream.nominal or None)
    )
    classes, f1 = sorted({name for label in stream.labels for name in label}), metrics.F1()
    for one, label in zip(stream.objects, stream.labels, strict=True):
        answer, truth = model.predict_one(one), {name: name in label for name in classes}
        for name in classes:
            f1.update(truth[name], bool(answer.get(name)))
        model.learn_one(one, truth)
    return f1.get()


def several_classes_each() -> None:
    data = [streams.load(name) for name in streams.MULTILABEL]
    rows = {
        "Hedgerow": [backtest(stream.batch(), multilabel=True).micro_f1 for stream in data],
        "river, an HT for each class": [river_micro_f1(stream) for stream in data],
    }
    lines = [[title, *(f"{f1:.3f}" for f1 in (*row, fmean(row)))] for title, row in rows.items()]
    show("Micro-F1 on multi-label streams", ["", *streams.MULTILABEL, "mean"], lines)


def main() -> None:
    one_class_each()
    several_classes_each()


if __name__ == "__main__":
    main()
