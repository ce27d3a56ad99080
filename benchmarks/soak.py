"""Memory over millions of objects, the time to first use, and a thousand models under a budget.

python -m benchmarks.soak [OBJECTS]     # Linux only: it reads /proc
"""

import io
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import numpy as np

from hedgerow.data.batch import Batch, Column, Labels
from hedgerow_service import Model, connect
from hedgerow_service.host.runtime import Pace
from tests import redis_servers
from tests.servers import ServerProcess

FEATURES, CLASSES, BATCH_ROWS = 20, 7, 1000
DRIFT_ROWS = 250_000
STRETCHES = 10
TEXT_ROWS = 60_000
SMALL_MODELS, SMALL_ROWS, BUDGET_MB = 1000, 200, 64
QUERY = {f"f{feature}": 0.5 for feature in range(FEATURES)}
IDLE_SECONDS = Pace.erase_check_seconds  # the longest interval of a server's repeated work
MB = 1 << 20


def batch(start: int, rows: int) -> Batch:
    """Two features decide the class, but for 2% noise, and they change every `DRIFT_ROWS`."""
    random = np.random.default_rng(start)
    values = random.random((FEATURES, rows))
    one, other = ((start // DRIFT_ROWS + step) % FEATURES for step in (0, 7))
    codes = (values[one] * CLASSES + (values[other] > 0.5)).astype(np.int32) % CLASSES
    noisy = random.random(rows) < 0.02
    codes[noisy] = random.integers(CLASSES, size=noisy.sum())
    labels = Labels([f"c{code}" for code in range(CLASSES)], codes, np.arange(rows + 1))
    columns = {name: Column(cells) for name, cells in zip(QUERY, values, strict=True)}
    return Batch(rows, columns, labels, [f"id-{start + row}" for row in range(rows)])


def batches(start: int, stop: int) -> Iterator[tuple[Batch]]:
    return ((batch(first, BATCH_ROWS),) for first in range(start, stop, BATCH_ROWS))


def resident_mb(server: ServerProcess, field: str = "VmRSS") -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+) kB", status)[1]) / 1024


def soak(redis: redis_servers.Redis, objects: int) -> None:
    print("objects learned   server MB (most)   Redis MB (least, most)   objects/s")
    stretch = objects // STRETCHES
    with ServerProcess(redis.url) as server, connect(server.address) as client:
        print(f"{0:15,} {resident_mb(server):18.0f}")
        for start in range(0, objects, stretch):
            own, stored, began = [], [], time.perf_counter()
            for step, _ in enumerate(
                client.model("soak").learn_stream(batches(start, start + stretch))
            ):
                if step % 10 == 0:
                    own.append(resident_mb(server))
                    stored.append(redis.call("INFO", "memory")["used_memory"] / MB)
            speed = stretch / (time.perf_counter() - began)
            print(
                f"{start + stretch:15,} {max(own):18.0f} {min(stored):17.0f} {max(stored):6.0f}"
                f" {speed:11,.0f}",
                flush=True,
            )


def first_use(redis: redis_servers.Redis, start: int) -> None:
    """Each server is killed after more learning, so the next has a log to replay too."""
    seconds = []
    for more in range(10_000, 60_000, 10_000):
        with ServerProcess(redis.url) as server, connect(server.address) as client:
            client.list_models()
            model, began = client.model("soak"), time.perf_counter()
            model.classify(QUERY)
            seconds.append(time.perf_counter() - began)
            rows = model.stats().window_rows
            list(model.learn_stream(batches(start, start + more)))
            start += more
    print(
        f"first use, {rows:,} rows in the window, after kill -9:",
        *(f"{s:.2f}" for s in seconds),
        "s",
    )


def many_models(redis: redis_servers.Redis, start: int) -> None:
    budget = ("--memory-budget-mb", BUDGET_MB)
    with ServerProcess(redis.url, *budget) as server, connect(server.address) as client:
        models = [client.model(f"small-{number}") for number in range(SMALL_MODELS)]
        before = resident_mb(server)
        for number, model in enumerate(models):
            model.learn_many(batch(number, SMALL_ROWS))

        def visit(how: str) -> None:
            waits = []
            for model in models:
                began = time.perf_counter()
                model.classify(QUERY)
                model.learn(QUERY, "c0")
                waits.append(1000 * (time.perf_counter() - began))
            cuts = statistics.quantiles(waits, n=100)
            print(
                f"{SMALL_MODELS} models in {BUDGET_MB} MB, {how}: classify and learn take"
                f" {cuts[49]:.1f} ms (p99 {cuts[98]:.1f}); the server has grown by"
                f" {resident_mb(server) - before:.0f} MB"
            )

        def ingest() -> None:
            for _ in client.model("soak").learn_stream(batches(start, sys.maxsize)):
                if done.is_set():
                    return

        visit("alone")
        done = Event()
        with ThreadPoolExecutor(1) as pool:
            busy = pool.submit(ingest)
            try:
                visit("beside a bulk ingest")
            finally:
                done.set()
            busy.result()


def idle_models(redis: redis_servers.Redis) -> None:
    def commands() -> int:
        return redis.call("INFO", "stats")["total_commands_processed"]

    with ServerProcess(redis.url) as server, connect(server.address) as client:
        for number in range(SMALL_MODELS):
            client.model(f"small-{number}").classify(QUERY)
        # A model that was loaded with a log tail saves a checkpoint before it is truly idle.
        time.sleep(2 * Pace.checkpoint_age_seconds)
        before = commands()
        time.sleep(IDLE_SECONDS)
        rate = (commands() - before) / IDLE_SECONDS
    print(f"{SMALL_MODELS} models, loaded and idle: {rate:.0f} Redis commands a second")


def tickets(start: int, rows: int) -> tuple[list[dict[str, str]], list[str]]:
    """Texts of 60 words by Zipf's law, a tenth of which tell one of 20 classes."""
    random = np.random.default_rng(start)
    codes = random.integers(20, size=rows)
    words = random.zipf(1.2, (rows, 60)) % 30_000
    words[:, :6] = 30_000 + 50 * codes[:, None] + random.integers(80, size=(rows, 6))
    texts = [" ".join(f"w{word}" for word in row) for row in words.tolist()]
    return [{"body": text} for text in texts], [f"c{code}" for code in codes]


def teach_text(model: Model, rows: int, exports: bool) -> float:
    """Each kind of call runs on its own pool of threads. Returns the model's size in MB."""
    model.create(declared={"body": "text"})
    for start in range(0, rows, BATCH_ROWS):
        objects, labels = tickets(start, BATCH_ROWS)
        model.learn_many(objects, labels)
        model.classify_many(objects[:100])
        if exports and start % (5 * BATCH_ROWS) == 0:
            model.export_to(io.BytesIO())
    return model.inspect().memory_bytes / MB


def text_memory(redis: redis_servers.Redis, exports: bool) -> None:
    with ServerProcess(redis.url) as server, connect(server.address, timeout=600) as client:
        client.model("first").learn(QUERY, "c0")
        base = resident_mb(server)
        size = teach_text(client.model(f"text-{exports}"), TEXT_ROWS, exports)
        now, most = (resident_mb(server, field) - base for field in ("VmRSS", "VmHWM"))
    print(
        f"a text model of {size:.0f} MB{', with exports' * exports}: the server has grown by"
        f" {now / size:.1f} times that, and by {most / size:.1f} times at most"
    )


def main() -> None:
    objects = int(sys.argv[1]) if sys.argv[1:] else 5_000_000
    with tempfile.TemporaryDirectory() as folder, redis_servers.single(folder) as redis:
        soak(redis, objects)
        first_use(redis, objects)
        many_models(redis, 2 * objects)
        idle_models(redis)
        for exports in False, True:
            text_memory(redis, exports)


if __name__ == "__main__":
    main()
