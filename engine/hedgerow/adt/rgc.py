"""Characterising and excluding concepts in the manner of RGC, kept up to date one object at a time.

A class's concept starts a star at its first uncovered row, offers it every row of the class in
order, closes the gaps in its ordinal features (GEN), and repeats until the class is covered. A star
depends only on its seed and the rows, so a repair keeps each one that covers no new foreign row and
offers it just the rows that it has not seen. The result is the concept that a fresh start gives.
"""

from dataclasses import dataclass

import numpy as np

from hedgerow.adt.examples import Attribute, Examples
from hedgerow.core import widen_star
from hedgerow.explain.separability import Box, Floats, Indexes, ReferenceSet, points
from hedgerow.reports import Complex, Concept, Selector


@dataclass
class Star:
    members: Indexes  # the rows whose values it holds, its seed first
    offered: int  # it has seen every row before this one
    box: Box  # after GEN
    selectors: tuple[Selector, ...]
    support: int
    exceptions: int


class ExactConcept:
    """One class's concept. Only identical objects and missing values can force exceptions."""

    def __init__(self, name: str, label: int, examples: Examples) -> None:
        self.name = name
        self._label, self._examples = label, examples
        self._objects = 0
        self._stars: dict[int, Star] = {}  # by seed

    def check(self, row: int, label: int, is_new: bool, count: int) -> bool:
        """Count objects, and say whether the concept still holds. Drop the stars that do not."""
        values, is_own = self._examples.values[row : row + 1], label == self._label
        self._objects += count * is_own
        covering = [seed for seed, star in self._stars.items() if star.box.covers(values)[0]]
        for seed in covering:
            self._stars[seed].support += count * is_own
            self._stars[seed].exceptions += count * (not is_own)
        if not is_new or is_own:
            return not is_new or bool(covering)
        for seed in covering:
            del self._stars[seed]
        return not covering

    def clear(self) -> None:
        self._stars = {}

    def repair(self) -> None:
        values, classes = self._examples.values, self._examples.classes
        own, foreign = (
            np.flatnonzero(classes == self._label),
            np.flatnonzero(classes != self._label),
        )
        uncovered, stars = own, {}
        while len(uncovered):
            seed = int(uncovered[0])
            stars[seed] = self._grown(seed, own, foreign)
            uncovered = uncovered[~stars[seed].box.covers(values[uncovered])]
        self._stars = stars

    def concept(self) -> Concept:
        """Largest support first. Fitted complexes are no evidence, so each p-value is 1."""
        complexes = [
            Complex((), star.selectors, star.support, star.exceptions, p_value=1.0)
            for star in sorted(self._stars.values(), key=lambda star: -star.support)
        ]
        return Concept(self.name, self._objects, tuple(complexes))

    def _grown(self, seed: int, own: Indexes, foreign: Indexes) -> Star:
        values, star = self._examples.values, self._stars.get(seed)
        members, offered = (star.members, star.offered) if star else (np.array([seed]), 0)
        candidates = own[own.searchsorted(offered) :]
        if star and not len(candidates):
            return star
        if self._examples.has_missing:  # no complex can exclude a row that the seed alone covers
            foreign = foreign[~Box(self.name, self._sets(members[:1])).covers(values)[foreign]]
        widened = widen_star(values, self._examples.discrete, members, candidates, foreign)
        if star and len(widened) == len(members):
            star.offered = len(values)
            return star
        box = self._generalised(self._sets(widened), values[foreign])
        votes = [self._examples.votes[row] for row in np.flatnonzero(box.covers(values)).tolist()]
        support = sum(one[self._label] for one in votes)
        exceptions = sum(one.total() for one in votes) - support
        selectors = tuple(map(_selector, self._examples.attributes.values(), box.sets))
        return Star(widened, len(values), box, selectors, support, exceptions)

    def _sets(self, members: Indexes) -> list[ReferenceSet]:
        columns = self._examples.values[members].T.tolist()
        sets = [points(value for value in column if value == value) for column in columns]
        return [
            one if discrete or not one else ((one[0][0], one[-1][1]),)
            for one, discrete in zip(sets, self._examples.discrete, strict=True)
        ]

    def _generalised(self, sets: list[ReferenceSet], foreign: Floats) -> Box:
        """GEN: from left to right, close each gap that holds no foreign row."""
        for feature, attribute in enumerate(self._examples.attributes.values()):
            gap = 0
            while attribute.kind == "ordinal" and gap + 1 < len(parts := sets[feature]):
                joined = (parts[gap][0], parts[gap + 1][1])
                sets[feature] = (*parts[:gap], joined, *parts[gap + 2 :])
                if Box(self.name, sets).covers(foreign).any():
                    sets[feature], gap = parts, gap + 1
        return Box(self.name, sets)


def _selector(attribute: Attribute, reference: ReferenceSet) -> Selector:
    if attribute.kind != "nominal":
        return Selector(attribute.name, intervals=reference)
    texts = list(attribute.codes)
    return Selector(attribute.name, tuple(sorted(texts[int(code)] for code, _ in reference)))
