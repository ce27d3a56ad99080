"""From marks and scores to a set of classes: by Karalič and Pirnat's strategies, or conformal."""

import math

from hedgerow.answers.significance import TIE, log_tail
from hedgerow.jit import inline, kernel
from hedgerow.layout import BEST, CHOSEN, Forest, Records
from hedgerow.results import Verdict
from hedgerow.settings import Strategy


@inline
def choose(forest: Forest, readings: Records, strategy: int, level: int) -> None:
    """Flag the classes in the answer set. The concept tree answers elsewhere; here ADT is B."""
    head, least, count = forest.head[0], 0.0, 0
    for label in range(head.classes if strategy == Strategy.C else 0):
        if readings[label].verdict == Verdict.YES:
            least = min(least, readings[label].log_p)
    for label in range(head.classes):
        reading = readings[label]
        chosen = reading.verdict == Verdict.YES
        if strategy == Strategy.A:
            chosen = reading.verdict != Verdict.NO
        elif strategy == Strategy.C:
            chosen &= reading.log_p <= least * (1 - TIE)
        elif strategy == Strategy.CONFORMAL:
            chosen = reading.level_sets >> level & 1 != 0
        elif strategy == Strategy.CONFORMAL_PER_CLASS:
            chosen = reading.class_sets >> level & 1 != 0
        elif head.multilabel:  # each class is a question of its own, with its own best guess
            ruled_out = reading.verdict == Verdict.NO and forest.classes[label].weight <= 1
            chosen |= reading.score > 0.5 and not ruled_out
        reading.flags |= CHOSEN * chosen
        count += chosen
    if count or head.multilabel:
        return
    if not head.honest:
        _choose_least_tail(forest, readings)
        return
    for label in range(head.classes):
        readings[label].flags |= CHOSEN * (readings[label].flags & BEST != 0)


@kernel
def _choose_least_tail(forest: Forest, readings: Records) -> None:
    """The paper's "most probable class": the least T(k), keeping ties."""
    classes, least = forest.head[0].classes, math.inf
    for label in range(classes):
        least = min(least, _tail(forest, readings, label))
    for label in range(classes):
        if _tail(forest, readings, label) <= least + TIE * abs(least):
            readings[label].flags |= CHOSEN


@kernel
def _tail(forest: Forest, readings: Records, label: int) -> float:
    """A key that orders T(k). Above ½ it ranks by 1 − T(k), since T(k) itself would round to 1."""
    leaf = forest.nodes[readings[label].leaf]
    mirror = forest.head[0].mirrored and label == 1
    members = leaf.rows - leaf.members if mirror else leaf.members + 0
    if 2 * members > leaf.rows:
        return log_tail(forest.log_factorials, members, leaf.rows)
    if members == 0:
        return math.inf
    return -log_tail(forest.log_factorials, leaf.rows - members + 1, leaf.rows)
