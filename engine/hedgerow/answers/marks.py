"""Readings as marks that people can read."""

import functools
import math

from hedgerow.concepts.class_tree import ClassTree
from hedgerow.frozen import Frozen
from hedgerow.reports import rule_text
from hedgerow.results import Condition, Mark, Verdict

_REASONS_KEPT = 4096
_WORDS = [(verdict.mark, verdict.reason) for verdict in Verdict]


class Marker:
    """Remembers each leaf's rule, since putting it into words costs more than the answer."""

    def __init__(self, model: Frozen) -> None:
        self._names = model.classes
        self.tree = functools.cache(functools.partial(ClassTree, model))
        self._reasons: dict[tuple[int, int, frozenset[int]], tuple[tuple[Condition, ...], str]] = {}

    def mark(
        self, label: int, reading: tuple[float, float, int, int], absent: frozenset[int], full: bool
    ) -> Mark:
        """`absent` is the features that the object lacks, and no learned object did."""
        log_p, score, leaf, verdict = reading
        region, why = self._reasons.get((label, leaf, absent)) or self._reason(label, leaf, absent)
        explanation = self.tree(label).explain(leaf, region) if full else None
        (mark, reason), p_value = _WORDS[verdict], min(1.0, math.exp(log_p))
        return Mark(self._names[label], mark, p_value, score, reason, why, explanation)

    def _reason(
        self, label: int, leaf: int, absent: frozenset[int]
    ) -> tuple[tuple[Condition, ...], str]:
        tree = self.tree(label)
        region, (rows, members) = tree.region(leaf, absent), tree.counts(leaf)
        where = f"where {rule_text(region)}" if region else "over all"
        reason = region, f"{members} of {rows} were {self._names[label]} {where}"
        if len(self._reasons) < _REASONS_KEPT:
            self._reasons[label, leaf, absent] = reason
        return reason
