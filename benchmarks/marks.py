"""Whether marks keep their promise: right yeses, missed classes, and how much gets a yes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks import options, payments, streams
from benchmarks.options import Options
from benchmarks.studies.common import show
from hedgerow.data.batch import Batch, Column, Labels
from hedgerow.evaluate import Answered, Backtest
from hedgerow.results import Verdict
from hedgerow.settings import Settings

STREAMS = [*streams.TEN, "banking77", "issues", "support2", "payments"]
STEADY = ["segment", "phishing", "bananas", "adult", "weather", "support2", "sms", "banking77"]
STREAM_YESES, CLASS_YESES = 200, 100  # With fewer, a share says little.
DRIFT_ROWS = 5000


@dataclass
class Marks:
    """By row, and for each class that a backtest knew by then."""

    best: NDArray[np.intp]
    right: NDArray[np.bool_]
    score: NDArray[np.float32]
    yes: NDArray[np.bool_]
    missed: NDArray[np.bool_]

    def part(self, rows: slice) -> "Marks":
        return Marks(*(column[rows] for column in vars(self).values()))

    @property
    def precision(self) -> float:
        return float(self.right[self.yes].mean()) if self.yes.any() else np.nan

    @property
    def worst_class(self) -> float:
        yeses, right = (np.bincount(self.best, its) for its in (self.yes, self.yes & self.right))
        return float(np.min((right / yeses.clip(1))[yeses >= CLASS_YESES], initial=1))

    def hindsight(self, alpha: float) -> float:
        """The share that the best threshold on the score answers with at most α wrong."""
        wrong = np.cumsum(~self.right[np.argsort(-self.score, kind="stable")])
        counts = np.arange(1, len(wrong) + 1)
        return float(counts[wrong <= alpha * counts].max(initial=0) / len(wrong))


def marks_of(batch: Batch, delay: int = 0, test: Batch | None = None, **settings: Any) -> Marks:
    parts: list[tuple[NDArray[Any], ...]] = []

    def note(rows: Answered, _: object) -> None:
        yes, no = (rows.known & (rows.verdicts == its) for its in (Verdict.YES, Verdict.NO))
        tables = rows.truth & rows.best, yes, no & rows.truth
        right, any_yes, missed = (table.any(axis=1) for table in tables)
        parts.append((rows.best.argmax(axis=1), right, rows.scores.max(axis=1), any_yes, missed))

    run = Backtest(Settings(**settings), delay, watch=note)
    run.feed(batch)
    if test:
        run.finish()
        parts.clear()
        run.test(test)
    run.finish()
    return Marks(*map(np.concatenate, zip(*parts, strict=True)))


def batches(names: Sequence[str]) -> Iterator[tuple[str, Batch]]:
    for name in names:
        if name == "payments":
            data = payments.generate(0, days=42)
            yield name, data.batch(np.arange(len(data.time)))
        else:
            yield name, streams.load(name).batch()


def figures(marks: Marks, alpha: float) -> list[float]:
    precision = marks.precision if marks.yes.sum() >= STREAM_YESES else np.nan
    share, missed = marks.yes.mean(), marks.missed.mean()
    return [share, marks.hindsight(alpha), precision, marks.worst_class, missed]


def table(title: str, columns: Sequence[str], rows: dict[str, list[float]]) -> None:
    cells = np.ma.masked_invalid(list(rows.values()))
    rows |= {"mean": cells.mean(0), "least": cells.min(0), "most": cells.max(0)}
    show(
        title,
        ["", *columns],
        [
            [name, *(f"{100 * x:.1f}" for x in np.ma.filled(its, np.nan))]
            for name, its in rows.items()
        ],
    )


def promise(given: Options) -> None:
    columns = ["yes on", "in hindsight", "right", "worst class", "missed"]
    columns += [f"{name}, late" for name in columns]
    loaded = dict(batches(given.streams))
    for alpha in [given.settings["alpha"]] if "alpha" in given.settings else (0.05, 0.01, 0.2):
        settings = {**given.settings, "alpha": alpha}
        rows = {
            name: [
                x for late in (0, 100) for x in figures(marks_of(batch, late, **settings), alpha)
            ]
            for name, batch in loaded.items()
        }
        table(f"Marks at α = {alpha}, in %; late labels come 100 objects late", columns, rows)


def after_a_sort(given: Options) -> None:
    rows = {}
    for name in STEADY:
        stream = streams.load(name)
        order = np.random.default_rng(0).permutation(len(stream.labels)).tolist()
        learned, test = (
            order[: len(order) * 3 // 4],
            stream.take(order[len(order) * 3 // 4 :]).batch(),
        )
        shuffled, by_class = (
            marks_of(stream.take(its).batch(), test=test, **given.settings)
            for its in (learned, sorted(learned, key=stream.labels.__getitem__))
        )
        rows[name] = [
            shuffled.yes.mean(),
            by_class.yes.mean(),
            by_class.precision,
            by_class.missed.mean(),
        ]
    table("Fresh objects, in %", ["yes on, shuffled", "sorted by class", "right", "missed"], rows)


def made_up(values: NDArray[np.float64], labels: NDArray[np.integer]) -> Batch:
    columns = {f"x{place}": Column(column.copy()) for place, column in enumerate(values.T)}
    packed = Labels(["a", "b", "c"], labels.astype(np.int32), np.arange(len(labels) + 1))
    return Batch(len(values), columns, packed)


def drift_and_noise(given: Options) -> None:
    rows: dict[str, list[list[float]]] = {}
    for seed in range(given.seeds):
        random = np.random.default_rng(seed)
        x = random.random((2 * DRIFT_ROWS, 5))
        rule, noise = x[:, 0] + x[:, 1] > 1, random.integers(2, size=len(x))
        after = {
            "the classes swap": ~rule,
            "other features decide": x[:, 2] + x[:, 3] > 1,
            "a fifth of labels turn wrong": rule ^ (random.random(len(x)) < 0.2),
            "the labels turn to noise": noise,
        }
        for name, labels in after.items():
            batch = made_up(x, np.append(rule[:DRIFT_ROWS], labels[DRIFT_ROWS:]))
            marks = marks_of(batch, **given.settings).part(
                slice(DRIFT_ROWS + 1000, DRIFT_ROWS + 3000)
            )
            rows.setdefault(name, []).append(_wrong(marks))
        marks = marks_of(made_up(x, noise), **given.settings)
        rows.setdefault("noise from the start", []).append(_wrong(marks))
    means = {name: np.mean(its, axis=0).tolist() for name, its in rows.items()}
    title = "From 1,000 labels after an abrupt change, in % of objects"
    table(title, ["yes on", "a wrong yes on", "missed"], means)


def _wrong(marks: Marks) -> list[float]:
    return [marks.yes.mean(), (marks.yes & ~marks.right).mean(), marks.missed.mean()]


def main(argv: Sequence[str] = ()) -> None:
    parts = {"promise": promise, "sorted": after_a_sort, "drift": drift_and_noise}
    options.run(__doc__, parts, argv, streams=STREAMS, seeds=3)


if __name__ == "__main__":
    import sys

    main(sys.argv[1:])
