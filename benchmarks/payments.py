"""Made-up card payments, about 1% of them fraud, as a bank would have them: in raw columns.

Each customer pays amounts of their own size, at terminals near home. Fraud has three sources: very
large payments, terminals that are skimmed for four weeks, and cards that are stolen for two. The
scheme follows the simulator in Le Borgne, Siblini, Lebichot and Bontempi, "Reproducible Machine
Learning for Credit Card Fraud Detection - Practical Handbook" (2022).

Each week's payments are scored, and their labels come at its end.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score

from benchmarks import options, peers
from benchmarks.options import Options
from benchmarks.studies.common import Table, show
from hedgerow.data.batch import Batch, Column, Labels
from hedgerow.model import Model
from hedgerow.settings import Settings

DAY = 86_400
START = 1_767_571_200  # a Monday's midnight
CLASSES = ("fine", "fraud")
DECLARED = {"time": "time"}
FIRST_SCORED_WEEK = 4
# With a class this rare, LightGBM's default leaves take steps that are far too large.
PEERS = {"lightgbm": {}, "lightgbm-regularised": {"min_child_weight": 1.0, "reg_lambda": 1.0}}

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Payments:
    """In order of time."""

    time: NDArray[np.float64]  # Unix seconds
    customer: NDArray[np.int32]
    terminal: NDArray[np.int32]
    amount: NDArray[np.float64]
    fraud: NDArray[np.bool_]

    @property
    def day(self) -> NDArray[np.int64]:
        return ((self.time - START) // DAY).astype(np.int64)

    def batch(self, rows: Rows) -> Batch:
        iso = np.datetime_as_string(self.time[rows].astype("datetime64[s]"), timezone="UTC")
        times = Column(None, np.arange(len(rows), dtype=np.int32), iso.tolist())
        columns = {"time": times, "amount": Column(self.amount[rows])}
        for name in ("customer", "terminal"):
            used, codes = np.unique(getattr(self, name)[rows], return_inverse=True)
            columns[name] = Column(None, codes.astype(np.int32), [f"{name[0]}{n}" for n in used])
        labels = Labels(CLASSES, self.fraud[rows].astype(np.int32), np.arange(len(rows) + 1))
        return Batch(len(rows), columns, labels)

    def table(self) -> Table:
        """The same columns for a peer, with the parts of the time that Hedgerow also takes."""
        calendar = self.time % DAY // 3600, self.day % 7
        columns = self.customer, self.terminal, self.amount, self.time, *calendar
        return Table(
            np.column_stack(columns), [True] * 2 + [False] * 4, self.fraud.astype(np.int64)
        )


def generate(seed: int, days: int = 84, customers: int = 1500, terminals: int = 3000) -> Payments:
    random = np.random.default_rng(seed)
    usual_amount, daily = random.uniform(5, 100, customers), random.uniform(0, 3, customers)
    customer = np.repeat(np.arange(customers), random.poisson(daily * days))
    rows = len(customer)
    day, second = random.integers(days, size=rows), random.normal(DAY / 2, DAY / 5, rows) % DAY
    # Homes and terminals lie on a ring, and each customer uses the nearest forty.
    home = random.integers(terminals, size=customers)
    terminal = (home[customer] + random.integers(40, size=rows)) % terminals
    amount = usual_amount[customer] * np.abs(random.normal(1, 0.5, rows))

    def struck(ids: NDArray[np.integer], count: int, share: float, span: int) -> NDArray[np.bool_]:
        """The payments of those that are struck, each for `span` days; `share` are at any time."""
        began = random.integers(-span, days, count)
        began[random.random(count) > share * (days + span) / span] = days
        return (began[ids] <= day) & (day < began[ids] + span)

    stolen = struck(customer, customers, 0.009, 14) & (random.random(rows) < 1 / 3)
    amount[stolen] *= 5
    fraud = stolen | struck(terminal, terminals, 0.006, 28) | (amount > 220)
    time = np.round(START + DAY * day + second)
    columns = time, customer.astype(np.int32), terminal.astype(np.int32), amount.round(2), fraud
    return Payments(*(column[np.argsort(time, kind="stable")] for column in columns))


# Each puts a week's labels in its order, given each payment's day and whether it was fraud.
ORDERS: dict[str, Callable[[Rows, NDArray[np.bool_]], Rows]] = {
    "interleaved": lambda day, fraud: np.arange(len(day)),
    "each day's frauds last": lambda day, fraud: np.lexsort([fraud, day]),
    "the week's frauds last": lambda day, fraud: np.argsort(fraud, kind="stable"),
}


def weeks(data: Payments) -> list[Rows]:
    return np.split(np.arange(len(data.day)), np.flatnonzero(np.diff(data.day // 7)) + 1)


def precision_of(data: Payments, scores: Sequence[NDArray[Any]]) -> float:
    scored = data.day // 7 >= FIRST_SCORED_WEEK
    return float(average_precision_score(data.fraud[scored], np.concatenate(scores)))


def weekly(data: Payments, order: str = "interleaved", **settings: Any) -> float:
    model, scores = Model(Settings(**settings), DECLARED), []
    for week, rows in enumerate(weeks(data)):
        if week >= FIRST_SCORED_WEEK:
            answers = model.view().classify(data.batch(rows))
            scores.append(answers.scores[:, answers.classes.index("fraud")])
        model.learn(data.batch(rows[ORDERS[order](data.day[rows], data.fraud[rows])]))
    return precision_of(data, scores)


def weekly_lightgbm(data: Payments, **settings: float) -> float:
    (values, nominal, classes), scores = data.table(), []
    for rows in weeks(data)[FIRST_SCORED_WEEK:]:
        past = Table(values[: rows[0]], nominal, classes[: rows[0]])
        scores.append(peers.fit_lightgbm(past, **settings).predict_proba(values[rows])[:, 1])
    return precision_of(data, scores)


def show_precisions(title: str, rows: dict[str, list[float]]) -> None:
    lines = [[name, *(f"{one:.3f}" for one in (*row, fmean(row)))] for name, row in rows.items()]
    header = ["", *(f"seed {seed}" for seed in range(len(lines[0]) - 2)), "mean"]
    show(f"Card payments: average precision from the fifth week on, {title}", header, lines)


def beside_peers(given: Options) -> None:
    made = [generate(seed) for seed in range(given.seeds)]
    rows = {"Hedgerow": [weekly(data, **given.settings) for data in made]}
    rows |= {peer: [weekly_lightgbm(data, **PEERS[peer]) for data in made] for peer in given.peers}
    show_precisions("from raw columns", rows)


def in_each_order(given: Options) -> None:
    made = [generate(seed) for seed in range(given.seeds)]
    rows = {order: [weekly(data, order, **given.settings) for data in made] for order in ORDERS}
    show_precisions("by the order of a week's labels", rows)


def main(argv: Sequence[str] = ()) -> None:
    parts = {"precision": beside_peers, "order": in_each_order}
    options.run(__doc__, parts, argv, peers=PEERS, seeds=3)


if __name__ == "__main__":
    main(sys.argv[1:])
