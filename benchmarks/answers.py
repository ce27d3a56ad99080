"""Whether sets and marks keep their promises, and how fast the learner recovers from a change."""

import itertools
import math
import sys
from collections.abc import Callable, Sequence
from statistics import fmean, median
from typing import Any

import numpy as np
from river import tree
from river.datasets import synth

from benchmarks import options, peers, streams
from benchmarks.backtests import backtest, percent
from benchmarks.options import Options
from benchmarks.studies.common import as_table, show
from hedgerow import HedgerowClassifier
from hedgerow.core import CONFORMAL_STEP
from hedgerow.data.batch import Batch

LONG = ["elec", "weather", "covertype", "shuttle", "adult", "nursery"]  # over 10,000 rows
ALPHAS = (0.05, 0.1)
SEEDS = 20


def wrapped(scores: np.ndarray, classes: np.ndarray, alpha: float, delay: int) -> str:
    """Hedgerow's threshold tracker around a peer's scores: coverage and mean set size."""
    threshold, hits, size = alpha, [], 0
    for row, answer in enumerate(scores):
        chosen = answer >= threshold
        chosen[answer.argmax()] = answer.any()
        size += chosen.sum()
        hits.append(chosen[classes[row]])
        if row >= delay:
            threshold = min(
                1.0, threshold * math.exp(CONFORMAL_STEP * (alpha - 1 + hits[row - delay]))
            )
    return f"{percent(fmean(hits))} ({size / len(hits):.2f})"


def conformal(given: Options) -> None:
    served, data = peers.served(given.peers, LONG), [streams.load(name) for name in LONG]
    batches, truth = [s.batch() for s in data], {s.name: as_table(s).classes for s in data}
    rows = []
    for alpha, (index, delay) in itertools.product(ALPHAS, enumerate(peers.DELAYS)):
        reports = [
            backtest(b, delay, alpha=alpha, strategy="conformal", **given.settings) for b in batches
        ]
        ours = [f"{percent(report.coverage)} ({report.mean_set_size:.2f})" for report in reports]
        rows.append([alpha, delay, "Hedgerow", *ours])
        for peer in given.peers:
            theirs = [
                wrapped(served[peer, name][index], truth[name], alpha, delay) for name in LONG
            ]
            rows.append(["", "", peer, *theirs])
    show("Coverage in % (mean set size)", ["α", "rows late", "scores", *LONG], rows)


def as_objects(values: np.ndarray) -> list[dict[str, float]]:
    return [{f"x{i}": value for i, value in enumerate(row)} for row in values.tolist()]


def false_yes(chance: Callable[[np.ndarray], np.ndarray], seed: int, **settings: Any) -> float:
    """Of the queries in regions where a class's true share is at most ½, those given a yes."""
    random = np.random.default_rng(seed)
    values, queries = random.random((2000, 5)), random.random((2000, 5))
    model = HedgerowClassifier(**settings)
    model.learn_many(as_objects(values), (random.random(len(values)) < chance(values)).tolist())
    marks = [answer["true"] for answer in model.classify_many(as_objects(queries), alpha=0.05)]
    rules = [mark.why.partition(";")[0] for mark in marks]  # the rest speaks of the scores
    regions = np.unique(rules, return_inverse=True)[1]
    share = (np.bincount(regions, chance(queries)) / np.bincount(regions))[regions]
    verdicts = np.array([mark.mark for mark in marks])
    # With two classes, a no for one is a yes for the other.
    wrong = [verdicts[share <= 0.5] == "yes", verdicts[share >= 0.5] == "no"]
    return float(np.concatenate(wrong).mean())


def honesty(given: Options) -> None:
    generators = {
        "pure noise": lambda x: np.full(len(x), 0.5),
        "½, and 0.9 in one corner": lambda x: np.where((x[:, :2] > 0.6).all(axis=1), 0.9, 0.5),
        "a slope from 0.3 to 0.7": lambda x: 0.3 + 0.2 * (x[:, 0] + x[:, 1]),
        "chequered, 0.45 or 0.8": lambda x: np.where((x[:, 0] > 0.5) ^ (x[:, 1] > 0.3), 0.8, 0.45),
    }
    rows = [
        [title]
        + [
            percent(
                fmean(
                    false_yes(chance, seed, evidence=evidence, **given.settings)
                    for seed in range(SEEDS)
                )
            )
            for evidence in ("honest", "paper")
        ]
        for title, chance in generators.items()
    ]
    show("False yes in %, at α = 0.05", ["true probability", "honest", "paper"], rows)


def rare_class(given: Options) -> None:
    random = np.random.default_rng(0)
    rare = random.random(50_000) < 0.01
    values = random.normal(size=(len(rare), 10))
    values[rare, :3] += 2.0
    objects, labels = as_objects(values), np.where(rare, "rare", "usual").tolist()
    rows = []
    for weight in (1, 5, 20):
        report = backtest(
            Batch.from_objects(objects, labels), class_weights={"rare": weight}, **given.settings
        )
        figures = report.recall["rare"], report.precision["rare"]
        rows.append([f"Hedgerow, weight {weight}", *map(percent, figures)])
    found = np.array(answers_of(tree.HoeffdingTreeClassifier(), objects, labels)) == "rare"
    precision = percent(rare[found].mean()) if found.any() else "no answers"
    rows.append([peers.RIVER_TREE, percent(found[rare].mean()), precision])
    show("A class at 1%, in %", ["", "recall", "precision"], rows)


def answers_of(model: Any, objects: Any, labels: Any) -> list[Any]:
    answers = []
    for one, label in zip(objects, labels, strict=True):
        answers.append(model.predict_one(one))
        model.learn_one(one, label)
    return answers


BEFORE, AFTER, SPAN = 5000, 5000, 500


def recovery_rows(model: Any, objects: Any, labels: Any) -> tuple[float, float]:
    """The earlier accuracy, and the rows until a span after the change is within 2 points of it."""
    right = np.array(answers_of(model, objects, labels)) == np.array(labels)
    earlier = right[BEFORE // 2 : BEFORE].mean()
    spans = np.convolve(right[BEFORE:], np.ones(SPAN) / SPAN, "valid")
    recovered = np.flatnonzero(spans >= earlier - 0.02)
    return earlier, recovered[0] + SPAN if len(recovered) else math.inf


def recovery(given: Options) -> None:
    changes = {
        "SEA, 2 to 3": lambda i, seed: synth.SEA(variant=2 + i, noise=0.1, seed=seed),
        "Agrawal, 0 to 1": lambda i, seed: synth.Agrawal(classification_function=i, seed=seed),
        "Agrawal, 2 to 4": lambda i, seed: synth.Agrawal(2 + 2 * i, seed=seed),
    }
    learners = {
        "Hedgerow": lambda: HedgerowClassifier(**given.settings),
        "river-hat": lambda: tree.HoeffdingAdaptiveTreeClassifier(seed=0),
    }
    rows = []
    for (title, concept), (name, learner) in itertools.product(changes.items(), learners.items()):
        runs = []
        for seed in range(5):
            pairs = [*concept(0, seed).take(BEFORE), *concept(1, seed + 100).take(AFTER)]
            runs.append(recovery_rows(learner(), *zip(*pairs, strict=True)))
        earlier, wait = map(median, zip(*runs, strict=True))
        rows.append([title, name, percent(earlier), wait if wait <= AFTER else f"over {AFTER}"])
    show("An abrupt change", ["concepts", "", "earlier accuracy, %", "rows to recover"], rows)


def main(argv: Sequence[str] = ()) -> None:
    parts = {"honesty": honesty, "rare": rare_class, "recovery": recovery, "conformal": conformal}
    options.run(__doc__, parts, argv, peers=[peers.RIVER_FOREST])  # it serves the conformal sets


if __name__ == "__main__":
    main(sys.argv[1:])
