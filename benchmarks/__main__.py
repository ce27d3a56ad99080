"""Run several benchmarks in one go. With no names, all that measure speed."""

import argparse
import importlib

SPEED = ["speed", "service", "monitoring"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a module of this folder")
    for name in parser.parse_args().names or SPEED:
        importlib.import_module(f"benchmarks.{name}").main()
