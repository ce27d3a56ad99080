"""Scores, which rank the classes. Marks do not depend on them.

Each tree estimates a class's share three times, on counts that fade at different speeds. A small
logistic mixer learns how far to trust each. It learns from the answers that were served, so when
labels come late it finds out by itself that the quick estimates are stale.
"""

import math

from hedgerow.jit import inline
from hedgerow.layout import ESTIMATES, Record

MIXER_START = (0.6, 0.4, 0.0)
# A file sorted by class rewards the quick estimates alone, which say nothing once it has ended.
_LEAST_WEIGHTS = (0.3, 0.0, 0.0)
_PARENT_ROWS = 3.0  # a node's estimate leans on its parent's as if on so many rows
_RATE = 0.002
_FLOOR = 1e-4


@inline
def refine(node: Record, shares: tuple[float, float, float]) -> tuple[float, float, float]:
    """Move the parent's three estimates towards the node's own counts."""
    return (
        _blend(node.members, node.rows, shares[0]),
        _blend(node.recent_members, node.recent_rows, shares[1]),
        _blend(node.latest_members, node.latest_rows, shares[2]),
    )


@inline
def _blend(members: float, rows: float, parent: float) -> float:
    return (members + _PARENT_ROWS * parent) * (1.0 / (rows + _PARENT_ROWS))


@inline
def log_odds(share: float) -> float:
    return math.log((share + _FLOOR) / (1 - share + _FLOOR))


@inline
def mixed(head: Record, reading: Record) -> float:
    total = 0.0
    for estimate in range(ESTIMATES):
        total += head.mixer[estimate] * reading.estimates[estimate]
    return 1 / (1 + math.exp(-min(30.0, max(-30.0, total))))


@inline
def train(head: Record, reading: Record, member: bool) -> None:
    error = member - mixed(head, reading)
    for estimate in range(ESTIMATES):
        step = _RATE * error * reading.estimates[estimate]
        head.mixer[estimate] = max(_LEAST_WEIGHTS[estimate], head.mixer[estimate] + step)
