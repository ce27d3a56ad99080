"""How few and how short the rules are, how seldom they change, and whether the clues are true."""

import sys
import time
from collections.abc import Sequence
from statistics import fmean, median
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import options, peers, streams
from benchmarks.backtests import backtest, percent
from benchmarks.options import Options
from benchmarks.studies.common import Table, as_table, show
from hedgerow.data.batch import Batch
from hedgerow.limits import MESSAGE_LENGTH_MAX
from hedgerow.model import Model
from hedgerow.results import Explanation
from hedgerow.settings import Settings
from hedgerow.view import View

SUPPORT2_LEARNED = 7000  # The other 2,105 patients are tested.
OBJECTS = 200
DONORS = 50
TIMED = ["support2", "covertype", "outdoor", "medical", "banking77", "issues"]


def learned(stream: streams.Stream, rows: int, **settings: Any) -> View:
    model = Model(Settings(multilabel=stream.multilabel, **settings))
    model.learn(stream.take(range(rows)).batch())
    return model.view()


def reason(view: View, one: dict[str, Any]) -> Explanation:
    answer = view.classify_one(one, explain=True)
    explanation = answer[answer.best].explanation
    assert explanation is not None
    return explanation


def sizes(given: Options) -> None:
    lines, figures = [], []
    for stream in map(streams.load, given.streams):
        view = learned(stream, len(stream.labels), **given.settings)
        counts = list(map(view.complex_count, view.classes))
        asked = stream.objects[:: len(stream.objects) // OBJECTS]
        conditions = median(len(reason(view, one).conditions) for one in asked)
        rebuilt = view.totals.rebuilt / view.totals.learned
        figures.append((median(counts), max(counts), conditions, rebuilt))
        lines.append([stream.name, *figures[-1][:3], percent(rebuilt)])
    medians, mosts, lengths, shares = zip(*figures, strict=True)
    lines.append(["**all**", median(medians), max(mosts), median(lengths), percent(fmean(shares))])
    header = ["", "rules a class, median", "most", "conditions in a reason, median", "rebuilt, %"]
    show("Rules", header, lines)


def support2(given: Options) -> None:
    stream, cut = streams.load("support2"), SUPPORT2_LEARNED
    batch, (values, nominal, classes) = stream.batch(), as_table(stream)
    learn, test = batch.take(0, cut), batch.take(cut, batch.rows)
    ours = [
        min(backtest(learn, test=test, **{**given.settings, "seed": seed}).roc_auc.values())
        for seed in range(given.seeds)
    ]
    peer = peers.fit_lightgbm(Table(values[:cut], nominal, classes[:cut]))
    theirs = roc_auc_score(classes[cut:], peer.predict_proba(values[cut:])[:, 1])
    header = [*(f"seed {seed}" for seed in range(given.seeds)), "mean", "LightGBM"]
    show("support2: test AUC", header, [[f"{auc:.3f}" for auc in (*ours, fmean(ours), theirs)]])


def log_odds(view: View, objects: Sequence[dict[str, Any]], name: str) -> float:
    scores = view.classify(Batch.from_objects(objects)).scores[:, view.classes.index(name)]
    scores = scores.astype(np.float64).clip(1e-7, 1 - 1e-7)
    return float(np.log(scores / (1 - scores)).mean())


def clues(given: Options) -> None:
    """A value is removed by taking it from random learned objects, which the clues did not use."""
    lines, random = [], np.random.default_rng(0)
    for stream in map(streams.load, given.streams):
        rows, falls = len(stream.labels) - OBJECTS, []
        view = learned(stream, rows, **given.settings)
        for one in stream.objects[rows:]:
            answer = view.classify_one(one, explain=True)
            if answer.best is None or not answer.clues or answer.clues[0].weight < 0:
                continue
            donors = [stream.objects[row] for row in random.integers(rows, size=DONORS)]
            names = answer.clues[0].feature, view.features[random.integers(len(view.features))].name
            before = log_odds(view, [one], answer.best)
            after = (
                log_odds(view, [one | {name: its.get(name)} for its in donors], answer.best)
                for name in names
            )
            falls.append([answer.clues[0].weight, *(before - value for value in after)])
        means = (f"{mean:.2f}" for mean in np.mean(falls, axis=0))
        lines.append([stream.name, percent(len(falls) / OBJECTS), *means])
    header = ["", "with a clue, %", "top clue's weight", "fall without it", "without a random one"]
    show("Clues, in log-odds of the best class", header, lines)


def micros(view: View, objects: Sequence[dict[str, Any]], explain: bool) -> float:
    began = time.thread_time()
    for one in objects:
        view.classify_one(one, explain=explain)
    return 1e6 * (time.thread_time() - began) / len(objects)


def cost(given: Options) -> None:
    def compare(name: str, view: View, objects: Sequence[dict[str, Any]]) -> list[str]:
        rounds = [[micros(view, objects, explain) for explain in (False, True)] for _ in range(5)]
        plain, explained = np.min(rounds, axis=0)
        return [name, *(f"{its:,.0f}" for its in (plain, explained, 10 * plain + 1000))]

    lines = []
    for stream in map(streams.load, TIMED):
        view = learned(stream, len(stream.labels) - 50, **given.settings)
        lines.append(compare(stream.name, view, stream.objects[-50:]))
    body = " ".join(str(one.get("body", "")) for one in stream.objects)[:MESSAGE_LENGTH_MAX]
    lines.append(compare(f"{len(body):,} characters", view, [{"body": body}] * 5))
    show(
        "Microseconds of processor time for one answer",
        ["", "plain", "explained", "ten times, plus 1,000"],
        lines,
    )


def main(argv: Sequence[str] = ()) -> None:
    parts = {"sizes": sizes, "support2": support2, "clues": clues, "cost": cost}
    options.run(__doc__, parts, argv, streams=[*streams.TEN, "support2"], seeds=5)


if __name__ == "__main__":
    main(sys.argv[1:])
