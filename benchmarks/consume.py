"""`hedgerow consume` beside `hedgerow learn`, on the same rows as messages and as JSON Lines.

python -m benchmarks.consume [ROWS]

Both are whole commands, start-up included, and take turns on one server with an embedded store.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

from tests import redis_servers
from tests.servers import ServerProcess

ROUNDS = 3
NUMBERS = 8


def payments(rows: int) -> list[dict[str, float | str]]:
    """Eight numbers and a category, where two of the numbers decide the class but for 2% noise."""
    random, made = Random(0), []
    for _ in range(rows):
        x = {f"f{n}": round(random.random(), 4) for n in range(NUMBERS)}
        fraud = (x["f0"] > 0.6 and x["f1"] < 0.5) != (random.random() < 0.02)
        made.append(x | {"shop": random.choice("abcde"), "label": "fraud" if fraud else "normal"})
    return made


def rate(server: ServerProcess, rows: int, *arguments: object) -> float:
    command = [sys.executable, "-m", "hedgerow_service", *map(str, arguments)]
    command += ["--target", "label", "--json", "--server", server.address]
    began = time.perf_counter()
    done = subprocess.run(command, check=True, capture_output=True)
    seconds = time.perf_counter() - began
    assert json.loads(done.stdout.splitlines()[-1])["learned"] == rows
    return rows / seconds


def main(rows: int = 200_000) -> None:
    objects = payments(rows)
    with (
        tempfile.TemporaryDirectory() as folder,
        redis_servers.single(folder) as redis,
        ServerProcess(folder) as server,
    ):
        file = Path(folder) / "rows.jsonl"
        file.write_text("".join(f"{json.dumps(x)}\n" for x in objects))
        with redis.client() as client, client.pipeline(transaction=False) as pipeline:
            for x in objects:
                pipeline.xadd("fields", x).xadd("json", {"data": json.dumps(x)})
                if len(pipeline) >= 10_000:
                    pipeline.execute()
            pipeline.execute()
        consume = ("--from", redis.url, "--once", "--stream")
        ways = {
            "learn, JSON Lines": ("learn", file),
            "consume, a field a column": ("consume", *consume, "fields"),
            "consume, one JSON field": ("consume", *consume, "json"),
        }
        rates = {way: [] for way in ways}
        for turn in range(ROUNDS):
            for number, (way, (command, *rest)) in enumerate(ways.items()):
                rates[way].append(rate(server, rows, command, f"m{turn}-{number}", *rest))
    medians = {way: statistics.median(each) for way, each in rates.items()}
    for way, median in medians.items():
        print(f"{way:26} {median:9,.0f} rows/s {median / medians['learn, JSON Lines']:6.2f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
