"""What the studies share: reference values, streams as tables, and Markdown output."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks import streams

TREES_ALONE: dict[str, Any] = {"advisers": "none"}  # as in the papers


class Table(NamedTuple):
    values: NDArray[np.float64]  # NaN is missing, and a category is a code
    nominal: list[bool]
    classes: NDArray[np.int64]


def reference() -> dict[str, Any]:
    """The papers' printed values, and those of an independent reproduction."""
    return dict(json.loads((streams.DATA.parent / "oracles.json").read_text()))


def as_table(stream: streams.Stream) -> Table:
    names = sorted({name for one in stream.objects for name in one})
    columns = [[one.get(name, math.nan) for one in stream.objects] for name in names]
    nominal = [name in stream.nominal for name in names]
    coded = [
        _codes(cells) if is_nominal else cells
        for cells, is_nominal in zip(columns, nominal, strict=True)
    ]
    values = np.ascontiguousarray(np.array(coded, np.float64).T)
    return Table(values, nominal, np.array(_codes(stream.labels), np.int64))


def show(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def _codes(cells: Sequence[Any]) -> list[float]:
    codes: dict[str, int] = {}
    return [codes.setdefault(cell, len(codes)) if isinstance(cell, str) else cell for cell in cells]
