"""Conformal sets: the classes whose score passes a threshold that is tracked online.

A miss lowers a threshold's logarithm by step·(1 − α) and a hit raises it by step·α. The logarithm
stays bounded, so in the long run at most α of the sets miss, however the stream drifts.
"""

import math

from hedgerow.bits import has
from hedgerow.jit import inline
from hedgerow.layout import BEST, LEVELS, Bits, Forest, Records
from hedgerow.settings import CONFORMAL_ALPHAS

STEP = 0.1
_CLASS_STEP = 0.3  # a class's own threshold sees few rows, so it must move faster
_ON_HIT = tuple(math.exp(STEP * alpha) for alpha in CONFORMAL_ALPHAS)
_ON_MISS = tuple(math.exp(STEP * (alpha - 1)) for alpha in CONFORMAL_ALPHAS)
_ON_CLASS_HIT = tuple(math.exp(_CLASS_STEP * alpha) for alpha in CONFORMAL_ALPHAS)
_ON_CLASS_MISS = tuple(math.exp(_CLASS_STEP * (alpha - 1)) for alpha in CONFORMAL_ALPHAS)
_LOWEST = 1e-300


@inline
def fill_sets(forest: Forest, readings: Records) -> None:
    """Note every level's set, so that whichever was served can be judged when the label comes."""
    head = forest.head[0]
    for label in range(head.classes):
        reading, level_sets, class_sets = readings[label], 0, 0
        never_empty = reading.flags & BEST != 0 and not head.multilabel
        for level in range(LEVELS):
            own = forest.classes[label].thresholds[level]
            level_sets |= (never_empty | (reading.score >= head.thresholds[level])) << level
            class_sets |= (never_empty | (reading.score >= own)) << level
        reading.level_sets, reading.class_sets = level_sets, class_sets


@inline
def track(forest: Forest, readings: Records, labels: Bits, row: int) -> int:
    """Judge the served sets against the row's classes; return a bit for each level that hit."""
    head, hits = forest.head[0], (1 << LEVELS) - 1
    for label in range(head.classes):
        reading = readings[label]
        for level in range(LEVELS if reading.level_sets else 0):
            head.conformal_sizes[level] += reading.level_sets >> level & 1
        if has(labels, row, label):
            hits &= reading.level_sets
            own = forest.classes[label].thresholds
            for level in range(LEVELS):
                factors = _ON_CLASS_HIT if reading.class_sets >> level & 1 else _ON_CLASS_MISS
                own[level] = min(1.0, max(_LOWEST, own[level] * factors[level]))
    for level in range(LEVELS):
        head.conformal_hits[level] += hits >> level & 1
        factors = _ON_HIT if hits >> level & 1 else _ON_MISS
        head.thresholds[level] = min(1.0, max(_LOWEST, head.thresholds[level] * factors[level]))
    return hits
