"""A model's concepts, a page of complexes at a time."""

import dataclasses
import re
import sys
from typing import NamedTuple

from hedgerow.reports import Complex, Concept
from hedgerow.view import View
from hedgerow_service.errors import InputError
from hedgerow_service.host.reads import Proceed

_COMPLEXES_IN_STEP = 4
_TOKEN = re.compile(r"([0-9a-f.]{1,80}):([0-9]{1,9}):([0-9]{1,9})")


class Place(NamedTuple):
    """Where a page begins."""

    revision: str
    label: int = 0
    complex: int = 0

    @classmethod
    def parse(cls, token: str) -> "Place":
        if not (parts := _TOKEN.fullmatch(token)):
            raise InputError(f"{token!r:.80} is not a page token; pass one from an earlier reply")
        return cls(parts[1], int(parts[2]), int(parts[3]))

    def __str__(self) -> str:
        return f"{self.revision}:{self.label}:{self.complex}"


def page(
    view: View, only: str, place: Place, size: int, proceed: Proceed
) -> tuple[list[Concept], str]:
    """At most `size` complexes, or all for 0, of one class or all, and the next token."""
    concepts, room, start = [], size or sys.maxsize, place.complex
    for label, name in list(enumerate([only] if only else view.classes))[place.label :]:
        proceed()
        count = view.complex_count(name)
        stop = min(count, start + room)
        if room or not count:
            concepts.append(_slice(view, name, start, stop, proceed))
        if stop < count:
            return concepts, str(Place(place.revision, label, stop))
        room, start = room - max(0, stop - start), 0
    return concepts, ""


def _slice(view: View, name: str, start: int, stop: int, proceed: Proceed) -> Concept:
    concept = view.concept_slice(name, 0, 0)
    complexes: list[Complex] = []
    for first in range(start, stop, _COMPLEXES_IN_STEP):
        proceed()
        piece = view.concept_slice(name, first, min(stop, first + _COMPLEXES_IN_STEP))
        complexes += piece.complexes
    return dataclasses.replace(concept, complexes=tuple(complexes))
