"""The latest concept tree of a model, kept so that the next can reuse its subtrees."""

from collections.abc import Sequence

from hedgerow.concepts.concept_tree import ConceptTree
from hedgerow.reports import Concept, Feature


class ConceptTreeCache:
    def __init__(self) -> None:
        self._latest: ConceptTree | None = None

    def build(self, concepts: Sequence[Concept], features: Sequence[Feature]) -> ConceptTree:
        self._latest = tree = ConceptTree(concepts, features, self._latest)
        return tree
