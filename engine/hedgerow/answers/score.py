"""Scores, which rank the classes. Marks do not depend on them.

Each tree estimates a class's share three times, on counts that fade at different speeds. A small
logistic mixer learns how far to trust each. It learns from the answers that were served, so when
labels come late it finds out by itself that the quick estimates are stale.
"""

import math

from hedgerow.jit import inline
from hedgerow.layout import ESTIMATES, Record

MIXER_START = (0.6, 0.4, 0.0)
_MIXER_AT_REST = (0.9, 0.1, 0.0)
_LONG_RUN_ROWS = 60
_RESTING_RATE = 0.01
_PARENT_ROWS = 3.0  # a node's estimate leans on its parent's as if on so many rows
_RATE = 0.003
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
def rests(head: Record, label: int) -> bool:
    """Note a row's class. In a long run of one class, the mixer rests in place of learning.

    Such a run, as in a file sorted by class, rewards the quick estimates alone, and they say
    nothing once it has ended. So the mixer falls back on the long-run estimate.
    """
    head.run_rows = head.run_rows + 1 if label == head.run_class else 0
    head.run_class = label
    if head.run_rows < _LONG_RUN_ROWS:
        return False
    for estimate in range(ESTIMATES):
        gap = _MIXER_AT_REST[estimate] - head.mixer[estimate]
        head.mixer[estimate] += _RESTING_RATE * gap if abs(gap) > 1e-9 else gap  # no subnormals
    return True


@inline
def train(head: Record, reading: Record, member: bool) -> None:
    error = member - mixed(head, reading)
    for estimate in range(ESTIMATES):
        step = _RATE * error * reading.estimates[estimate]
        head.mixer[estimate] = max(0.0, head.mixer[estimate] + step)
