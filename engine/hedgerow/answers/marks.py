"""Readings as marks that people can read."""

import dataclasses
import functools
import math

from hedgerow.concepts.class_tree import ClassTree
from hedgerow.frozen import Frozen
from hedgerow.layout import CHOSEN, READING, Records
from hedgerow.reports import rule_text
from hedgerow.results import Answer, Flag, Mark, Verdict

MARKS_LISTED = 20  # with more classes, an answer leaves out the marks that do not matter
_RUNNERS_UP = 5
_MARKS_KEPT = 4096
_WORDS = [(verdict.mark, verdict.reason) for verdict in Verdict]
_SHOWN = READING[["score", "log_p", "leaf", "verdict", "flags"]]

_Reading = tuple[float, float, int, int, int]  # the fields of _SHOWN


class Marker:
    """Remembers marks, since putting a leaf's rule into words costs more than the answer."""

    def __init__(self, model: Frozen) -> None:
        self._model = model
        self.tree = functools.cache(functools.partial(ClassTree, model))
        self._marks: dict[tuple[int, _Reading, frozenset[int]], Mark] = {}
        self._reasons: dict[tuple[int, int, frozenset[int]], str] = {}

    def answer(
        self,
        values: list[float],
        read: tuple[Records, int],
        flags: tuple[Flag, ...],
        explain: bool,
        all_marks: bool,
    ) -> Answer:
        """The answer for one object, from its reading of each class and its best class."""
        names, readings, best = self._model.classes, read[0].view(_SHOWN).tolist(), read[1]
        ranked = sorted(range(len(names)), key=lambda c: (c != best, -readings[c][0]))
        chosen = [c for c in ranked if readings[c][4] & CHOSEN]
        if len(ranked) > MARKS_LISTED and not all_marks:
            matter = {*chosen, *ranked[:_RUNNERS_UP]}
            ranked = [c for c in ranked if c in matter or readings[c][3] == Verdict.YES]
        # The features that this object lacks, and no learned object did.
        absent: frozenset[int] = frozenset()
        if math.isnan(sum(values)):
            absent = frozenset(f for f, x in enumerate(values) if x != x) - self._model.gappy
        make, known = (self._explained, {}) if explain else (self._plain, self._marks)
        marks = {
            names[c]: known.get((c, readings[c], absent)) or make(c, readings[c], absent)
            for c in ranked
        }
        classes = tuple([names[c] for c in chosen])
        return Answer(classes, names[best], marks, flags, len(names) - len(marks))

    def _plain(self, label: int, reading: _Reading, absent: frozenset[int]) -> Mark:
        score, log_p, leaf, verdict, _ = reading
        why = self._reasons.get((label, leaf, absent)) or self._reason(label, leaf, absent)
        (word, reason), p_value = _WORDS[verdict], min(1.0, math.exp(log_p))
        mark = Mark(self._model.classes[label], word, p_value, score, reason, why)
        if len(self._marks) < _MARKS_KEPT:
            self._marks[label, reading, absent] = mark
        return mark

    def _explained(self, label: int, reading: _Reading, absent: frozenset[int]) -> Mark:
        tree, leaf = self.tree(label), reading[2]
        explanation = tree.explain(leaf, tree.region(leaf, absent))
        return dataclasses.replace(self._plain(label, reading, absent), explanation=explanation)

    def _reason(self, label: int, leaf: int, absent: frozenset[int]) -> str:
        tree = self.tree(label)
        region, (rows, members) = tree.region(leaf, absent), tree.counts(leaf)
        where = f"where {rule_text(region)}" if region else "over all"
        why = f"{members} of {rows} were {self._model.classes[label]} {where}"
        if len(self._reasons) < _MARKS_KEPT:
            self._reasons[label, leaf, absent] = why
        return why
