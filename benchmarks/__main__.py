"""Run several benchmarks in one go, as they are by default. With no names, those of speed.

Run one alone for its flags: python -m benchmarks.accuracy --help
"""

import argparse
import importlib

SPEED = ["speed", "service", "monitoring"]
OTHERS = ["accuracy", "answers", "order", "text", "payments", "updates", "papers", "faults", "soak"]
OTHERS += ["marks", "rules", "suspects", "reading"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SPEED + OTHERS))
    for name in parser.parse_args().names or SPEED:
        importlib.import_module(f"benchmarks.{name}").main()
