"""Donskoy's worked examples, and his Table 5: leaves on random Boolean tables."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from benchmarks.studies.common import reference, show
from benchmarks.studies.table_tree import TableTree
from hedgerow.core import listbb_choice, merit_of
from hedgerow.settings import Criterion, Settings

CRITERIA = {  # by the paper's names; the sign is that of the criterion's merit
    "S2": (Criterion.S2, 1),
    "S1": (Criterion.S1, 1),
    "Z1": (Criterion.Z1, 1),
    "D": (Criterion.D, 1),
    "DKM": (Criterion.DKM, 1),
    "twoing": (Criterion.TWOING, 1),
    "Omega": (Criterion.OMEGA, -1),
    "E": (Criterion.ENTROPY, -1),
    "IGain": (Criterion.INFORMATION_GAIN, 1),
    "gain_ratio": (Criterion.GAIN_RATIO, 1),
    "MEE": (Criterion.MEE, -1),
    "G": (Criterion.GINI_UNWEIGHTED, -1),
    "gini_weighted": (Criterion.GINI, -1),
    "chi2": (Criterion.CHI_SQUARE, 1),
}
PROCEDURES = {
    "LISTBB": {"criterion": "listbb"},
    "LISTBB(2)": {"criterion": "listbb", "listbb_p": 2},
    "LISTD": {"criterion": "listd"},
    "LISTB": {"criterion": "listb"},
    "entropy": {"criterion": "entropy"},
    "gini_weighted": {"criterion": "gini"},
    "gini_unweighted": {"criterion": "gini_unweighted"},
}
REFERENCE_RUNS = 500

_BITS = 25


def value(name: str, left: Sequence[int], right: Sequence[int]) -> float:
    criterion, sign = CRITERIA[name]
    return sign * merit_of(criterion, left, right)


def example_tables(values: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    for example in ("example_1", "figure_1", "table_3", "figure_9"):
        yield from ((example, table) for table in values["criteria"][example]["tables"])
    yield from (("other", table) for table in values["criteria"]["not_from_paper"])


def winner(name: str, tests: list[dict[str, Any]]) -> str:
    """The test that a criterion, or LISTBB(p), picks."""
    tables = np.array([[test["a"], test["b"]] for test in tests])
    if name.startswith("LISTBB"):
        p = int(name.removeprefix("LISTBB").strip("()") or 0)
        best = listbb_choice(tables, p)
    else:
        criterion = CRITERIA[name][0] if name in CRITERIA else Criterion[name]
        best = int(np.argmax([merit_of(criterion, *table) for table in tables]))
    return str(tests[best]["name"])


def random_table_leaves(procedure: str, shape: str, runs: int) -> list[int]:
    """Leaves at purity, for a shape such as "5x50": five classes and fifty rows."""
    classes, rows = map(int, shape.split("x"))
    leaves = []
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        values, labels = rng.integers(2, size=(rows, _BITS)), rng.integers(classes, size=rows)
        settings = Settings.parse(PROCEDURES[procedure] | {"stop": "purity", "seed": seed})
        leaves.append(TableTree(values.astype(float), [False] * _BITS, labels, settings).leaves)
    return leaves


def standard_errors(leaves: list[int], mean: float, deviation: float) -> float:
    """How far the mean of `leaves` lies from the reproduction's, which has an error of its own."""
    error = deviation * math.sqrt(1 / len(leaves) + 1 / REFERENCE_RUNS)
    return (float(np.mean(leaves)) - mean) / error


def examples() -> None:
    values, rows = reference(), []
    for example, table in example_tables(values):
        left, right = np.array(table["a"]), np.array(table["b"])
        cells = [
            f"{value(name, left, right):.4g} ({table['printed'][name]})"
            if name in table["printed"]
            else ""
            for name in ("E", "D", "G", "Omega")
        ]
        if any(cells):
            rows.append([example, table["name"], f"{table['a']} {table['b']}", *cells])
    header = ["example", "test", "sides", "E", "D", "G", "Ω"]
    show("Donskoy's examples: ours (printed)", header, rows)
    first = values["criteria"]["example_1"]
    picks = [[name, winner(name, first["tables"]), its] for name, its in first["winners"].items()]
    show(
        "The test that each criterion picks in example 1", ["criterion", "ours", "reference"], picks
    )


def table_5() -> None:
    values, rows = reference()["criteria"]["table_5"], []
    for shape, reproduced in values["reproduced"].items():
        for procedure in PROCEDURES:
            leaves = random_table_leaves(procedure, shape, REFERENCE_RUNS)
            ours = f"{np.mean(leaves):.1f} ± {np.std(leaves, ddof=1):.1f}"
            gap = f"{standard_errors(leaves, *reproduced[procedure]):+.1f}"
            printed = values["paper"][shape].get(procedure) or ""
            rows.append([shape, procedure, ours, reproduced[procedure][0], gap, printed])
    header = ["classes × rows", "procedure", "ours", "reproduction", "standard errors", "paper"]
    show(f"Table 5: leaves, {REFERENCE_RUNS} runs", header, rows)
