"""Whether the order in which labels come changes what is learned."""

import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks import options, streams
from benchmarks.backtests import percent
from benchmarks.options import Options
from benchmarks.studies.common import Table, as_table, show
from hedgerow.data.batch import Batch, Column, Labels
from hedgerow.model import Model
from hedgerow.results import Verdict
from hedgerow.settings import Settings

STEADY = ["segment", "phishing", "bananas", "covertype", "shuttle", "adult", "nursery"]
TEST_SHARE = 0.3
DAYS = 30
BANDS = 4
BURST_ROWS = 300

Rows = NDArray[np.intp]


def _burst(classes: Rows, feature: NDArray[np.float64], seed: int) -> Rows:
    """Up to half of one class's rows are held back to the end."""
    present = np.unique(classes)
    members = np.flatnonzero(classes == present[seed % len(present)])
    held = members[::2][:BURST_ROWS]
    return np.append(np.delete(np.arange(len(classes)), held), held)


def _bands(feature: NDArray[np.float64]) -> Rows:
    return np.searchsorted(np.nanquantile(feature, np.arange(1, BANDS) / BANDS), feature)


# Each puts shuffled rows in its order, given their classes, one of their features, and a seed.
ORDERS: dict[str, Callable[[Rows, NDArray[np.float64], int], Rows]] = {
    "shuffled": lambda classes, feature, seed: np.arange(len(classes)),
    "a burst of one class at the end": _burst,
    "each day sorted by class": lambda classes, feature, seed: np.lexsort(
        [classes, np.arange(len(classes)) * DAYS // len(classes)]
    ),
    "sorted by class": lambda classes, feature, seed: np.argsort(classes, kind="stable"),
    "sorted by a feature": lambda classes, feature, seed: np.argsort(feature, kind="stable"),
    "by a feature's bands, then class": lambda classes, feature, seed: np.lexsort(
        [classes, _bands(feature)]
    ),
}


def as_batch(table: Table, rows: Rows) -> Batch:
    columns = {f"x{i}": Column(values) for i, values in enumerate(table.values[rows].T)}
    return Batch(len(rows), columns, Labels.of(table.classes[rows].tolist()))


def tested(table: Table, order: str, seed: int, **settings: Any) -> tuple[float, float, int]:
    """The test rows' accuracy and share with a wrong yes, and the drift alarms on the way."""
    random = np.random.default_rng(seed)
    test, learn = np.split(
        random.permutation(len(table.classes)), [int(TEST_SHARE * len(table.classes))]
    )
    feature = table.values[learn, random.integers(table.values.shape[1])]
    ranks = random.permutation(table.classes.max() + 1)  # so that any class may come last
    nominal = {f"x{i}": "nominal" for i in np.flatnonzero(table.nominal)}
    model = Model(Settings(**settings), nominal)
    model.learn(as_batch(table, learn[ORDERS[order](ranks[table.classes[learn]], feature, seed)]))
    view = model.view()
    answers = view.classify(as_batch(table, test))
    truth = np.array(view.classes, int) == table.classes[test, None]
    right = truth[np.arange(len(test)), answers.best].mean()
    wrong_yes = ((answers.verdicts == Verdict.YES) & ~truth).any(axis=1).mean()
    return float(right), float(wrong_yes), view.totals.drift_alarms


def orders(given: Options) -> None:
    names, seeds, settings = given.streams, given.seeds, given.settings
    tables = [as_table(streams.load(name)) for name in names]
    found = {
        order: np.array(
            [[tested(t, order, seed, **settings) for seed in range(seeds)] for t in tables]
        ).mean(axis=1)
        for order in ORDERS
    }
    shuffled = found.pop("shuffled")
    lines = [
        ["shuffled", *map(percent, shuffled[:, 0]), percent(shuffled[:, 0].mean()), "", "", ""]
    ]
    for order, its in found.items():
        gained, wrong = 100 * (its - shuffled)[:, :2].T
        rise = f"{wrong.mean():+.1f}", f"{wrong.max():+.1f}", f"{seeds * its[:, 2].sum():.0f}"
        lines.append([order, *(f"{points:+.1f}" for points in (*gained, gained.mean())), *rise])
    header = ["", *names, "mean", "wrong yes, mean", "wrong yes, worst", "drift alarms"]
    show("Test accuracy in %, and each order's points against it", header, lines)


def lookup(codes: int, classes: int, rows: int, seed: int = 0) -> tuple[Batch, Rows, Rows]:
    """Class = code mod K, with 10% noise and an irrelevant number; and the codes and classes."""
    random = np.random.default_rng(seed)
    code = random.integers(codes, size=rows)
    labels = np.where(
        random.random(rows) < 0.1, random.integers(classes, size=rows), code % classes
    )
    texts = Column(None, code.astype(np.int32), [f"k{n}" for n in range(codes)])
    columns = {"code": texts, "size": Column(random.random(rows))}
    return Batch(rows, columns, Labels.of(labels.tolist())), code, labels


def lookups(given: Options) -> None:
    lines, rows = [], 20_000
    for codes, classes in (150, 150), (300, 10), (900, 10), (900, 2):
        batch, code, labels = lookup(codes, classes, 3 * rows)
        counts = np.zeros((codes, classes))
        np.add.at(counts, (code[:rows], labels[:rows]), 1)
        model, seconds = Model(Settings(**given.settings)), []
        for part in range(2):
            began = time.perf_counter()
            model.learn(batch.take(part * rows, (part + 1) * rows))
            seconds.append(time.perf_counter() - began)
            if part == 0:
                answers = model.view().classify(batch.take(2 * rows, 3 * rows))
        ours = np.array(answers.classes, int)[answers.best]
        shares = (
            np.mean(best == labels[2 * rows :])
            for best in (counts.argmax(1)[code[2 * rows :]], ours)
        )
        lines.append(
            [f"{codes} / {classes}", *map(percent, shares), f"{seconds[1] / seconds[0]:.2f}"]
        )
    header = [
        "codes / classes",
        "a table of counts",
        "Hedgerow",
        "time for 20,000 more / the first",
    ]
    show("Lookups: test accuracy in % after 20,000 rows", header, lines)


def main(argv: Sequence[str] = ()) -> None:
    options.run(__doc__, {"orders": orders, "lookups": lookups}, argv, streams=STEADY, seeds=5)


if __name__ == "__main__":
    main(sys.argv[1:])
