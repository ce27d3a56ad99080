"""A model's concepts, a page of complexes at a time."""

import dataclasses
import functools
import re
import sys
from typing import NamedTuple

from hedgerow.reports import Complex, Concept
from hedgerow.view import View
from hedgerow_service import limits
from hedgerow_service.errors import (
    InputError,
    RevisionLostError,
)
from hedgerow_service.host.reads import PageCache, Proceed, Reads
from hedgerow_service.host.replica.registry import Registry
from hedgerow_service.host.results import (
    ConceptsPage,
    Current,
)
from hedgerow_service.host.runtime import Runtime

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


class Concepts:
    def __init__(self, runtime: Runtime, registry: Registry, reads: Reads) -> None:
        self._registry, self._reads = registry, reads
        self._paged: PageCache[Current] = PageCache(runtime)

    async def page(
        self,
        name: str,
        min_revision: str = "",
        *,
        class_name: str = "",
        page_size: int = 0,
        page_token: str = "",
    ) -> ConceptsPage:
        """At most `page_size` complexes, or all for 0. All pages are of the same revision."""
        if page_size:
            limits.check_page_size(page_size)
        place = Place.parse(page_token) if page_token else None
        kept = self._paged.get((name, place.revision)) if place else None
        current = kept or await self._registry.read(name, min_revision)
        place = place or Place(current.revision)
        if place.revision != current.revision:
            raise RevisionLostError(
                f"model {name!r} has changed since the first page of its concepts; start again"
            )
        work = functools.partial(_page, current.view, class_name, place, page_size)
        found, token = await self._reads.run(name, (class_name, place, page_size), work)
        if token:
            self._paged.put((name, current.revision), current)
        return ConceptsPage(found, token, current.revision, current.stale)


def _page(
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
