"""Accuracy and calibration on real streams, with prompt and late labels.

Peers run only if `--peers` names them, since all of them take a quarter of an hour.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

import numpy as np
from river import metrics, multioutput, tree

from benchmarks import options, peers, streams
from benchmarks.backtests import backtest, percent
from benchmarks.options import Options
from benchmarks.studies.common import as_table, show
from hedgerow.scoring import Scores

MULTILABEL_PEER = "river-ht"


def show_by_stream(
    title: str,
    names: Sequence[str],
    rows: Mapping[str, Sequence[float]],
    text: Callable[[float], str] = "{:.3f}".format,
) -> None:
    lines = [[name, *map(text, row), f"**{text(fmean(row))}**"] for name, row in rows.items()]
    show(title, ["", *names, "mean"], lines)


def peer_accuracy(scores: np.ndarray, classes: np.ndarray) -> float:
    return float(np.mean(scores.any(axis=1) & (scores.argmax(axis=1) == classes)))


def peer_scores(scores: np.ndarray, classes: np.ndarray) -> Scores:
    found, totals = Scores(multilabel=False), scores.sum(axis=1, keepdims=True)
    shares = np.nan_to_num(scores / np.where(totals > 0, totals, 1)).astype(np.float32)
    found.add(classes[:, None] == np.arange(scores.shape[1]), shares)
    return found


def one_class_each(given: Options) -> None:
    names, data = given.streams, [streams.load(name) for name in given.streams]
    batches, truth = [s.batch() for s in data], {s.name: as_table(s).classes for s in data}
    served = peers.served(given.peers, names)
    reports = [[backtest(b, delay, **given.settings) for b in batches] for delay in peers.DELAYS]
    for index, delay in enumerate(peers.DELAYS):
        rows = {"Hedgerow": [report.accuracy for report in reports[index]]}
        for peer in given.peers:
            rows[peer] = [peer_accuracy(served[peer, name][index], truth[name]) for name in names]
        show_by_stream(f"Accuracy in %, labels {delay} rows late", names, rows, percent)

    scored = {"Hedgerow": reports[0]} | {
        peer: [peer_scores(served[peer, name][0], truth[name]) for name in names]
        for peer in given.peers
    }
    for title, figure in ("Calibration error", "calibration_error"), ("Log-loss", "log_loss"):
        rows = {who: [getattr(one, figure) for one in its] for who, its in scored.items()}
        show_by_stream(title, names, rows)
    rows = {
        "rebuilt": [report.outcomes["rebuilt"] / report.rows for report in reports[0]],
        "rows with a yes": [report.yes_rate for report in reports[0]],
        "yes is right": [report.yes_precision or 0.0 for report in reports[0]],
    }
    show_by_stream("Rebuilds and marks, in %", names, rows, percent)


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


def several_classes_each(given: Options) -> None:
    data = [streams.load(name) for name in streams.MULTILABEL]
    reports = [backtest(stream.batch(), multilabel=True, **given.settings) for stream in data]
    rows = {"Hedgerow": [report.micro_f1 for report in reports]}
    if MULTILABEL_PEER in given.peers:
        rows[f"{MULTILABEL_PEER}, one a class"] = [river_micro_f1(stream) for stream in data]
    show_by_stream("Micro-F1 on multilabel streams", streams.MULTILABEL, rows)


def main(argv: Sequence[str] = ()) -> None:
    parts = {"single": one_class_each, "multilabel": several_classes_each}
    options.run(__doc__, parts, argv, peers=peers.PEERS, streams=streams.TEN)


if __name__ == "__main__":
    main(sys.argv[1:])
