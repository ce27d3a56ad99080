"""Made-up card payments, about 1% of them fraud, as a bank would have them: in raw columns.

Each customer pays amounts of their own size, at terminals near home. Fraud has four sources: very
large payments, terminals that are skimmed for four weeks, cards that are stolen for two, and bursts
of small payments on a stolen card. All but the last follow the simulator in Le Borgne, Siblini,
Lebichot and Bontempi, "Reproducible Machine Learning for Credit Card Fraud Detection - Practical
Handbook" (2022).

Each payment is scored as it comes, and its label comes a week later. LightGBM is fitted again each
week, on the hand-made features of that handbook. In `order`, a week's labels come at its end.
"""

import asyncio
import itertools
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np
import uvloop
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score

from benchmarks import options, peers
from benchmarks.options import Options
from benchmarks.service import CALLERS, Caller
from benchmarks.studies.common import Table, show
from hedgerow.data.batch import Batch, Column, Labels
from hedgerow.evaluate import Answered, Backtest
from hedgerow.model import Model
from hedgerow.settings import Settings
from hedgerow_service import connect
from hedgerow_service.v1 import service_pb2 as pb
from hedgerow_service.wire.objects import write_object, write_packed
from tests import redis_servers
from tests.servers import ServerProcess

DAY = 86_400
START = 1_767_571_200  # a Monday's midnight
CLASSES = ("fine", "fraud")
DECLARED = {"time": "time"}
FIRST_SCORED_WEEK = 4
DELAY_DAYS = 7
ENTITIES = "customer|terminal"
SPANS = (DAY, 7 * DAY, 30 * DAY)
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

    def objects(self, rows: Rows) -> list[dict[str, Any]]:
        columns = (getattr(self, name)[rows].tolist() for name in ("time", "customer", "terminal"))
        return [
            {"time": at, "customer": f"c{customer}", "terminal": f"t{terminal}", "amount": amount}
            for at, customer, terminal, amount in zip(*columns, self.amount[rows], strict=True)
        ]

    def table(self) -> Table:
        """For a peer: each customer's counts and means, and each terminal's delayed risks."""
        columns: list[NDArray[Any]] = [self.amount, self.time % DAY // 3600, self.day % 7]
        for span in SPANS:
            columns += self._count_and_mean(self.customer, self.amount, 0, span)
            columns += self._count_and_mean(self.terminal, self.fraud, DELAY_DAYS * DAY, span)
        return Table(np.column_stack(columns), [False] * len(columns), self.fraud.astype(np.int64))

    def _count_and_mean(
        self, ids: NDArray[np.int32], values: NDArray[Any], lag: int, span: int
    ) -> list[NDArray[Any]]:
        """Over the same id's payments in the `span` seconds that end `lag` before each one."""
        keys = ids * 1e10 + self.time
        order = np.argsort(keys, kind="stable")
        sums = np.append(0, values[order].cumsum())
        start, end = (
            np.searchsorted(keys[order], keys - ago, "right") for ago in (lag + span, lag)
        )
        return [end - start, (sums[end] - sums[start]) / np.maximum(1, end - start)]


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
    time = START + DAY * day + second

    # A burst is four to eight small payments, a few minutes apart, at any terminals.
    bursts = rows // 3000
    burst = np.repeat(np.arange(bursts), random.integers(4, 9, bursts))
    began = random.uniform(START, START + DAY * days - 3600, bursts)
    time = np.append(time, began[burst] + random.uniform(0, 1800, len(burst))).round()
    customer = np.append(customer, random.integers(customers, size=bursts)[burst])
    terminal = np.append(terminal, random.integers(terminals, size=len(burst)))
    amount = np.append(amount, random.uniform(1, 15, len(burst)))
    fraud = np.append(fraud, np.ones(len(burst), np.bool_))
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


def backtest(data: Payments, **settings: Any) -> float:
    scores = []

    def note(rows: Answered, _: object) -> None:
        scores.append(rows.scores[:, -1] if rows.scores.size else np.zeros(len(rows.scores)))

    run = Backtest(Settings(**settings), f"{DELAY_DAYS}d", declared=DECLARED, watch=note)
    for rows in weeks(data):
        run.feed(data.batch(rows))
    run.finish()
    last = np.concatenate(scores)[data.day // 7 >= FIRST_SCORED_WEEK]
    return precision_of(data, [last if run.model.class_names[-1] == "fraud" else -last])


def weekly_lightgbm(data: Payments, **settings: float) -> float:
    (values, nominal, classes), scores = data.table(), []
    for rows in weeks(data)[FIRST_SCORED_WEEK:]:
        known = np.searchsorted(data.time, data.time[rows[0]] - DELAY_DAYS * DAY)
        past = Table(values[:known], nominal, classes[:known])
        scores.append(peers.fit_lightgbm(past, **settings).predict_proba(values[rows])[:, 1])
    return precision_of(data, scores)


def served(data: Payments, folder: Path, **settings: Any) -> float:
    """Two servers take turns with each hour's payments and labels, and one is killed halfway."""
    hours = np.split(np.arange(len(data.time)), np.flatnonzero(np.diff(data.time // 3600)) + 1)
    scores, labelled = np.zeros(len(data.time)), 0
    with (
        redis_servers.single(folder) as redis,
        ServerProcess(redis.url) as first,
        ServerProcess(redis.url) as second,
        connect(first.address) as one,
        connect(second.address) as other,
    ):
        models = one.model("cards"), other.model("cards")
        models[0].create({**settings, "label_delay": f"{DELAY_DAYS}d"}, DECLARED)
        for hour, rows in enumerate(hours):
            if hour == len(hours) // 2:
                first.kill()
                first.start()
            due = np.searchsorted(data.time, data.time[rows[0]] - DELAY_DAYS * DAY)
            if due > labelled:
                labels = {str(row): CLASSES[int(data.fraud[row])] for row in range(labelled, due)}
                labelled += models[1 - hour % 2].label_many(labels).learned
            answers = models[hour % 2].classify_many(data.objects(rows), map(str, rows))
            scores[rows] = [its["fraud"].score if "fraud" in its.marks else 0 for its in answers]
    return precision_of(data, [scores[data.day // 7 >= FIRST_SCORED_WEEK]])


def through_the_service(given: Options) -> None:
    rows, settings = {"the service": [], "a backtest": []}, {"entity": ENTITIES, **given.settings}
    for data in map(generate, range(given.seeds)):
        with tempfile.TemporaryDirectory() as folder:
            rows["the service"].append(served(data, Path(folder), **settings))
        rows["a backtest"].append(backtest(data, **settings))
    show_precisions("served or backtested", rows)


def classify_rates(given: Options) -> None:
    """Each call has ids that the server has not seen. The two models take turns."""
    data, numbers = generate(0, days=28), itertools.count()
    past, coming = np.array_split(np.arange(len(data.time)), 2)

    def request(name: str, rows: Rows) -> bytes:
        ids, message = [str(next(numbers)) for _ in rows], pb.ClassifyRequest(model=name)
        if len(rows) == 1:
            write_object(message.objects.add(), data.objects(rows)[0], id=ids[0])
        else:
            message.packed_answers = True
            write_packed(message.packed, Batch(len(rows), data.batch(rows).columns, None, ids))
        return message.SerializeToString()

    async def measure(address: str, size: int, calls: int, callers: int) -> list[str]:
        caller, rounds = Caller(address), []
        for _ in range(5):
            rates = []
            for name in "with", "without":
                pieces = coming[: size * calls].reshape(calls, size)
                supply, stub = (
                    iter([request(name, rows) for rows in pieces]),
                    caller.stub("Classify"),
                )
                start = time.perf_counter()
                await asyncio.gather(*(_call_all(stub, supply) for _ in range(callers)))
                rates.append(size * calls / (time.perf_counter() - start))
            rounds.append(rates)
        await caller.channel.close()
        figures = [f"{median(side):,.0f}" for side in zip(*rounds, strict=True)]
        return [f"{size} × {callers}", *figures, f"{median(a / b for a, b in rounds):.2f}"]

    with (
        tempfile.TemporaryDirectory() as folder,
        redis_servers.single(Path(folder)) as redis,
        ServerProcess(redis.url) as server,
        connect(server.address) as client,
    ):
        for name, entity in ("with", ENTITIES), ("without", ""):
            client.model(name).create({"entity": entity, **given.settings}, DECLARED)
            client.model(name).learn_many(data.batch(past))
        loads = (1, 400, 1), (1, 800, CALLERS), (1, 1600, 64), (500, 10, 1)
        lines = [uvloop.run(measure(server.address, *load)) for load in loads]
    header = ["rows × callers", "with entities", "without", "ratio"]
    show("Classify with ids, in objects a second", header, lines)


async def _call_all(stub: Any, requests: Iterator[bytes]) -> None:
    for request in requests:
        await stub(request)


def show_precisions(title: str, rows: dict[str, list[float]]) -> None:
    lines = [[name, *(f"{one:.3f}" for one in (*row, fmean(row)))] for name, row in rows.items()]
    header = ["", *(f"seed {seed}" for seed in range(len(lines[0]) - 2)), "mean"]
    show(f"Card payments: average precision from the fifth week on, {title}", header, lines)


def beside_peers(given: Options) -> None:
    made = [generate(seed) for seed in range(given.seeds)]
    rows = {
        name: [backtest(data, **{"entity": entity, **given.settings}) for data in made]
        for name, entity in (("Hedgerow, with entities", ENTITIES), ("Hedgerow, without", ""))
    }
    rows |= {peer: [weekly_lightgbm(data, **PEERS[peer]) for data in made] for peer in given.peers}
    show_precisions("with labels a week late", rows)


def in_each_order(given: Options) -> None:
    made = [generate(seed) for seed in range(given.seeds)]
    rows = {order: [weekly(data, order, **given.settings) for data in made] for order in ORDERS}
    show_precisions("by the order of a week's labels", rows)


def main(argv: Sequence[str] = ()) -> None:
    parts = {"precision": beside_peers, "order": in_each_order}
    parts |= {"service": through_the_service, "rate": classify_rates}
    options.run(__doc__, parts, argv, peers=PEERS, seeds=3)


if __name__ == "__main__":
    main(sys.argv[1:])
