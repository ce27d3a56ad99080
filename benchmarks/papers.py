"""Reproduce the three papers' experiments, and print the tables of docs/papers.md."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.studies import donskoy, multi_alpha, on_streams, robustness, zoo


def main(argv: Sequence[str] = ()) -> None:
    studies = {
        "zoo": zoo.run,
        "robustness": lambda: robustness.run(arguments.plot),
        "concept-tree": on_streams.concept_tree,
        "examples": donskoy.examples,
        "table-5": donskoy.table_5,
        "criteria": on_streams.criteria,
        "stops": on_streams.stopping_rules,
        "clean": on_streams.clean_streams,
        "multi-alpha": multi_alpha.run,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=studies, default=list(studies))
    parser.add_argument("--plot", type=Path, help="draw the rebuild frequencies in this image file")
    arguments = parser.parse_args(argv)
    for name in arguments.only:
        studies[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
