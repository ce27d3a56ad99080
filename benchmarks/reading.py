"""How fast files become batches, beside pandas reading the same files into a frame.

python -m benchmarks.reading [ROWS]

Figures are rows a second of processor time, from the best of a few rounds. pandas does less: it
leaves times as text, and neither checks nor hashes the rows.
"""

import functools
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

import pandas as pd

from hedgerow.errors import InputError
from hedgerow_service.cli.files.options import Dialect, Roles
from hedgerow_service.cli.files.reader import Reader
from hedgerow_service.cli.files.source import Source

ROUNDS = 3
WORDS = ("my", "invoice", "is", "late,", "please", "refund", "the", '"parcel"', "thanks\n\n")

Case = tuple[Path, int, Dialect, Callable[[Path], object]]


def cases(folder: Path, rows: int) -> Iterator[Case]:
    random, start = Random(0), datetime(2025, 3, 13)
    numbers = pd.DataFrame(
        {f"f{n}": [round(random.random() * 100, 2) for _ in range(rows)] for n in range(6)}
        | {f"n{n}": random.choices(range(1000), k=rows) for n in range(2)}
        | {"shop": random.choices("abcde", k=rows), "class": random.choices("xy", k=rows)}
    )
    moments = [start + timedelta(seconds=37 * n) for n in range(rows)]
    payments = numbers[["f0", "shop", "class"]].assign(paid=moments)
    bodies = [" ".join(random.choices(WORDS, k=80)) for _ in range(rows // 10)]
    mail = numbers[["class"]][: len(bodies)].assign(body=bodies)
    wide = pd.concat([numbers[:200].add_prefix(f"{n}.") for n in range(50)], axis=1)
    for name, frame in {
        "numbers": numbers,
        "times": payments,
        "mail": mail,
        "wide": wide.rename(columns={"0.class": "class"}),
    }.items():
        frame.to_csv(path := folder / f"{name}.csv", index=False)
        yield path, len(frame), Dialect(), pd.read_csv
    marks, day_first = {"sep": ";", "decimal": ","}, "%d/%m/%Y %H:%M:%S"
    payments.to_csv(path := folder / "european.csv", index=False, date_format=day_first, **marks)
    dialect = Dialect(decimal=",", date_format=day_first)
    yield path, rows, dialect, functools.partial(pd.read_csv, **marks)
    numbers.to_parquet(path := folder / "numbers.parquet")
    yield path, rows, Dialect(), pd.read_parquet
    some = numbers[: rows // 4]
    some.to_json(path := folder / "numbers.jsonl", orient="records", lines=True)
    yield path, len(some), Dialect(), functools.partial(pd.read_json, lines=True)
    some.to_json(path := folder / "numbers.json", orient="records", indent=2)
    yield path, len(some), Dialect(), pd.read_json
    some = numbers[: rows // 40]
    some.to_excel(path := folder / "numbers.xlsx", index=False)
    yield path, len(some), Dialect(), pd.read_excel


def read(path: Path, dialect: Dialect) -> None:
    for piece in Reader(Source(str(path), dialect), Roles("class"), lambda _: None):
        assert not piece.batch.unreadable


def rate(rows: int, work: Callable[..., object], *arguments: object) -> str:
    seconds = []
    for _ in range(ROUNDS):
        began = time.process_time()
        try:
            work(*arguments)
        except InputError:
            return "refused"
        seconds.append(time.process_time() - began)
    return f"{rows / min(seconds):,.0f}"


def main(rows: int = 200_000) -> None:
    print(f"{'file':<18}{'Hedgerow':>12}{'pandas':>12}")
    with tempfile.TemporaryDirectory() as folder:
        for path, count, dialect, peer in cases(Path(folder), rows):
            ours, theirs = rate(count, read, path, dialect), rate(count, peer, path)
            print(f"{path.name:<18}{ours:>12}{theirs:>12}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
