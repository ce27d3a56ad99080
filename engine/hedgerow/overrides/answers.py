"""Answers as overrides leave them. Receipts keep the model's own, so that its record is its own."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hedgerow.core import BEST, CHOSEN, FOR, NONE
from hedgerow.explain.answers import Answers
from hedgerow.explain.render import class_text
from hedgerow.overrides.matching import Hits
from hedgerow.overrides.override import Override
from hedgerow.results import Answer, Mark, Verdict


def overridden_classes(
    hits: Hits, labels: Sequence[int], classes: int
) -> tuple[NDArray[np.bool_], NDArray[np.int32]]:
    """By row and class, whether an override gives it; and each row's first such class, or NONE."""
    given, first = np.zeros((len(hits), classes), np.bool_), np.full(len(hits), NONE, np.int32)
    for place, label in reversed(list(enumerate(labels))):
        if label < classes:
            given[:, label] |= hits[:, place]
            first[hits[:, place]] = label
    return given, first


class OverriddenAnswers(Answers):
    """An override's class has a yes with a p-value of 1, which claims no significance."""

    def __init__(self, own: Answers, overrides: Sequence[Override], hits: Hits) -> None:
        vars(self).update(vars(own))
        self._own, self._overrides = own, overrides
        self._hits = hits & (own.best != NONE)[:, None]
        labels = [self.classes.index(one.class_name) for one in overrides]
        given, first = overridden_classes(self._hits, labels, len(self.classes))
        self.best = np.where(first == NONE, own.best, first)
        table = self._predictions = self._predictions.copy()
        table["flags"][first != NONE] &= ~np.uint8(BEST)
        table["flags"][first != NONE, first[first != NONE]] |= BEST
        if not self._settings.multilabel:
            others = (first != NONE)[:, None] & ~given
            unsure = others & (table["verdict"] != Verdict.NO)
            table["verdict"][others & (table["verdict"] == Verdict.YES)] = Verdict.MIXED_EVIDENCE
            table["log_p"][unsure], table["score"][others] = 0, 0
            table["flags"][others] &= ~np.uint8(CHOSEN | FOR)
        table["verdict"][given], table["log_p"][given], table["score"][given] = Verdict.YES, 0, 1
        table["flags"][given] = table["flags"][given] & ~np.uint8(FOR) | CHOSEN

    def likeliest(self, row: int) -> list[int]:
        return sorted(self._own.likeliest(row), key=lambda label: -self.scores[row, label])

    def override_names(self) -> dict[int, str]:
        rows = np.flatnonzero(self._hits.any(axis=1))
        names = [self._overrides[place].name for place in self._hits[rows].argmax(axis=1)]
        return dict(zip(rows.tolist(), names, strict=True))

    def receipt(self, row: int) -> bytes:
        return self._own.receipt(row)

    def answer(self, row: int, *, explain: bool = False, all_marks: bool = False) -> Answer:
        own = self._own.answer(row, explain=explain, all_marks=all_marks)
        matched = [self._overrides[place] for place in np.flatnonzero(self._hits[row]).tolist()]
        if not matched:
            return own
        alone = f"the model's own best class is {class_text(own.best or '')}"
        marks: dict[str, Mark] = {}
        for one in matched:
            why = f"override {one.name}: {one.condition}; {alone}"
            marks.setdefault(one.class_name, Mark(one.class_name, "yes", 1.0, 1.0, why=why))
        multilabel = self._settings.multilabel
        classes = dict.fromkeys([*marks, *(own.classes if multilabel else ())])
        for name, mark in own.marks.items():
            marks.setdefault(name, mark if multilabel else _set_aside(mark, matched[0]))
        return dataclasses.replace(
            own,
            classes=tuple(classes),
            best=matched[0].class_name,
            marks=marks,
            omitted=len(self.classes) - len(marks),
            clues=(),  # They speak of the model's own best class, and had no part in this answer.
            override=matched[0].name,
        )


def _set_aside(mark: Mark, override: Override) -> Mark:
    if mark.mark == "no":
        return dataclasses.replace(mark, score=0.0)
    why = f"set aside by override {override.name}; {mark.why}"
    reason = mark.reason or Verdict.MIXED_EVIDENCE.reason
    return dataclasses.replace(mark, mark="unknown", p_value=1.0, score=0.0, reason=reason, why=why)
