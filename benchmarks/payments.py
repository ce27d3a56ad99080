"""Made-up card payments, about 1% of them fraud, as a bank would have them: in raw columns.

Each customer pays amounts of their own size, at terminals near home. Fraud has three sources: very
large payments, terminals that are skimmed for four weeks, and cards that are stolen for two. The
scheme follows Le Borgne, Siblini, Lebichot and Bontempi, "Reproducible machine learning for credit
card fraud detection".
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hedgerow.data.batch import Batch, Column, Labels

DAY = 86_400
START = 1_767_571_200  # a Monday's midnight
CLASSES = ("fine", "fraud")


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

    def batch(self, rows: NDArray[np.intp]) -> Batch:
        columns = {"time": Column(self.time[rows]), "amount": Column(self.amount[rows])}
        for name in ("customer", "terminal"):
            used, codes = np.unique(getattr(self, name)[rows], return_inverse=True)
            columns[name] = Column(None, codes.astype(np.int32), [f"{name[0]}{n}" for n in used])
        labels = Labels(CLASSES, self.fraud[rows].astype(np.int32), np.arange(len(rows) + 1))
        return Batch(len(rows), columns, labels)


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
