"""What monitoring costs: learning throughput over gRPC while nobody or somebody is looking.

    python -m benchmarks.monitoring [--seconds 4] [--rounds 7] [STREAM ...]

Each round runs every set-up once, in a turning order, on a new model that learns the same rows.
The page is imitated by its requests, at the pace that the server asks of it, with every panel on
screen: a real browser would take its CPU from the server here, and usually runs elsewhere.
Each stream takes about a minute and a half; fewer seconds or rounds shorten that.
"""

import argparse
import contextlib
import itertools
import json
import statistics
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from benchmarks import streams
from hedgerow.data.batch import Batch
from hedgerow_service import connect
from tests.servers import ANY_PORT, ServerProcess

BATCH_ROWS = 1000
SCRAPE_SECONDS = 5
MODEL = "measured"
PANELS = [f"_page/models/{MODEL}/{panel}" for panel in ("overview", "rules", "tree", "form")]
VERSIONS = "hedgerow.v1.HedgerowService/ListVersions"
PAGE = ["_page/session", "_page/models", *PANELS, VERSIONS]
# The other paths' replies say when to ask again.
REST_SECONDS = {"metrics": SCRAPE_SECONDS, "_page/session": 1, VERSIONS: 3}
SET_UPS = {
    "no --http": [],
    "scraped": ["metrics"],
    "scraped, page open": ["metrics", *PAGE],
}


def poll(address: str, path: str, stop: threading.Event) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    question = json.dumps({"model": MODEL}).encode() if path == VERSIONS else None
    request = urllib.request.Request(
        f"http://{address}/{path}", question, {"Content-Type": "application/json"}
    )
    rest = 1.0
    while not stop.wait(rest):
        with opener.open(request) as reply:
            body = reply.read()
        rest = REST_SECONDS.get(path) or json.loads(body)["rest_seconds"]


@contextlib.contextmanager
def looking(server: ServerProcess, paths: Sequence[str]) -> Iterator[None]:
    stop = threading.Event()
    with ThreadPoolExecutor(len(PAGE) + 1) as pool:
        polls = [pool.submit(poll, server.http_address, path, stop) for path in paths]
        try:
            yield
        finally:
            stop.set()
        for finished in polls:
            finished.result()


def rows_per_second(server: ServerProcess, paths: Sequence[str], batches: list[Batch]) -> float:
    with connect(server.address, timeout=300) as client:
        model = client.model(MODEL)
        model.create()
        with looking(server, paths):
            began = time.perf_counter()
            rows = sum(done.learned for done in model.learn_stream((b, None) for b in batches))
            seconds = time.perf_counter() - began
        model.delete()
    return rows / seconds


def measure(name: str, servers: dict[bool, ServerProcess], seconds: float, rounds: int) -> None:
    whole = streams.load(name).batch()
    once = [whole.take(start, start + BATCH_ROWS) for start in range(0, whole.rows, BATCH_ROWS)]
    pace = min(rows_per_second(server, [], once) for server in servers.values())
    batches = list(itertools.islice(itertools.cycle(once), round(pace * seconds / BATCH_ROWS)))
    speeds: dict[str, list[float]] = {set_up: [] for set_up in SET_UPS}
    for turn in range(rounds):
        order = list(SET_UPS.items())
        for set_up, paths in order[turn % len(order) :] + order[: turn % len(order)]:
            speeds[set_up].append(rows_per_second(servers[bool(paths)], paths, batches))
    for set_up, found in speeds.items():
        costs = [1 - speed / plain for speed, plain in zip(found, speeds["no --http"], strict=True)]
        cost = f"{statistics.median(costs):.1%} ({min(costs):.1%} to {max(costs):.1%})"
        cells = name, set_up, f"{statistics.median(found):,.0f}", cost if SET_UPS[set_up] else ""
        print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("streams", nargs="*", default=["elec", "covertype"])
    parser.add_argument("--seconds", type=float, default=4, help="about this long for each run")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        ServerProcess(f"{folder}/plain") as plain,
        ServerProcess(f"{folder}/watched", "--http", ANY_PORT) as watched,
    ):
        print("| stream | set-up | rows/s | cost: median (range) |\n|---|---|--:|--:|")
        for name in options.streams:
            measure(name, {False: plain, True: watched}, options.seconds, options.rounds)


if __name__ == "__main__":
    main()
