"""The long fault run: real servers and Redis, killed, sickened, filled and moved under writers.

Beside the writers, one caller forgets rows, rolls back and imports.

python -m benchmarks.faults [SEED [SHARE]]     a SHARE of 0.1 causes a tenth of the 300 faults
"""

import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from tests.faults import processes

FAULTS = {"single": 140, "sentinel": 60, "cluster": 100}


def run(shape: str, faults: int, seed: int) -> tuple[Counter[str], float]:
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        return processes.run(shape, faults, folder, seed), time.monotonic() - began


def main(seed: int = 0, share: float = 1) -> None:
    harmed = False
    # Side by side, since a failover or a cluster's restart is mostly waiting.
    with ProcessPoolExecutor(len(FAULTS), get_context("spawn")) as pool:
        runs = {s: pool.submit(run, s, round(n * share), seed) for s, n in FAULTS.items()}
        for shape, future in runs.items():
            counts, seconds = future.result()
            print(f"{shape}, in {seconds:.0f} s")
            for what, count in counts.items():
                print(f"{count:10,} {what}", flush=True)
            harmed |= bool(processes.harm(counts))
    if harmed:
        sys.exit(1)


if __name__ == "__main__":
    main(*(kind(text) for kind, text in zip((int, float), sys.argv[1:], strict=False)))
