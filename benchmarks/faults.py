"""The long fault run: real servers and Redis, killed and moved under concurrent writers.

python -m benchmarks.faults [SEED]
"""

import sys
import tempfile
import time

from tests.faults import processes

FAULTS = {"single": 50, "sentinel": 10, "cluster": 15}


def main() -> None:
    seed = int(sys.argv[1]) if sys.argv[1:] else 0
    harmed = False
    for shape, faults in FAULTS.items():
        began = time.monotonic()
        with tempfile.TemporaryDirectory() as folder:
            counts = processes.run(shape, faults, folder, seed)
        print(f"{shape}, in {time.monotonic() - began:.0f} s", flush=True)
        for what, count in counts.items():
            print(f"{count:10,} {what}", flush=True)
        harmed |= bool(processes.harm(counts))
    sys.exit(harmed)


if __name__ == "__main__":
    main()
