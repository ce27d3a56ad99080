"""A model as it was at one moment: all that can be asked of it, safely from any thread."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.core import BEST, CHOSEN, KNOWN, NONE, Frozen, Rows, raise_first
from hedgerow.data.batch import Batch
from hedgerow.errors import InputError
from hedgerow.explain import stats
from hedgerow.explain.answers import Answers, Marker
from hedgerow.explain.concept_tree import ConceptTree, WindowObjects
from hedgerow.explain.rules import ClassTree
from hedgerow.names import canonical
from hedgerow.reports import Concept, Event, Feature, Stats, Tally, TreeNode
from hedgerow.results import Answer
from hedgerow.settings import Settings, Strategy
from hedgerow.snapshot import write
from hedgerow.snapshot.format import seal


class View:
    def __init__(
        self,
        frozen: Frozen,
        settings: Settings,
        declared: Mapping[str, str],
    ) -> None:
        self.frozen, self.settings, self.declared = frozen, settings, declared
        self.learned, self.last_event = frozen.learned, frozen.last_event

    @property
    def classes(self) -> tuple[str, ...]:
        return self.frozen.class_names

    @functools.cached_property
    def features(self) -> tuple[Feature, ...]:
        features = []
        for code, (low, high) in enumerate(self.frozen.ranges[["low", "high"]].tolist()):
            name, categories = self.frozen.feature_names[code], self.frozen.categories(code)
            if categories is None:
                features.append(Feature(name, "numeric", (), *(low, high) if low <= high else ()))
            else:
                features.append(Feature(name, "nominal", categories))
        return tuple(features)

    @functools.cached_property
    def digest(self) -> str:
        """Equal for equal states. It leaves out ids, and when things happened."""
        return write.digest(self.frozen, self.settings)

    @property
    def totals(self) -> Tally:
        return stats.totals(self.frozen)

    def to_parts(self) -> dict[str, bytes]:
        return write.parts(self.frozen, self.settings, self.declared)

    def to_bytes(self) -> bytes:
        return seal({"parts": self.to_parts()})

    def classify(
        self, batch: Batch, alpha: float | None = None, strategy: str | None = None
    ) -> Answers:
        (alpha, chosen), rows = self.settings.query(alpha, strategy), Rows(batch)
        predicted = self.frozen.predict(rows, alpha, chosen)
        if chosen == Strategy.ADT:
            self._ask_concept_tree(rows, *predicted[:2])
        return Answers(self.frozen, self._marker, rows, predicted, self.settings)

    def classify_one(
        self,
        features: Mapping[Any, object],
        alpha: float | None = None,
        strategy: str | None = None,
        *,
        explain: bool = False,
        all_marks: bool = False,
    ) -> Answer:
        answers = self.classify(Batch.from_objects([features]), alpha, strategy)
        raise_first(answers.rejections)
        return answers.answer(0, explain=explain, all_marks=all_marks)

    def concepts(self, name: str | None = None) -> list[Concept]:
        trees = self._trees() if name is None else [self._tree_of(name)]
        return [tree.concept for tree in trees]

    def class_tree(self, name: str) -> TreeNode:
        return self._tree_of(name).picture()

    def concept_tree(self) -> TreeNode:
        return self._concept_tree.root()

    def stats(self) -> Stats:
        return stats.stats(self.frozen, self.settings.alpha, self._trees())

    def events(self, after: int = 0, cause: str | None = None) -> list[Event]:
        """The events numbered above `after`, as far as the history still has them."""
        return stats.events(self.frozen, after, cause)

    @functools.cached_property
    def _marker(self) -> Marker:
        return Marker(self.frozen)

    @functools.cached_property
    def _concept_tree(self) -> ConceptTree:
        return ConceptTree(self.concepts(), WindowObjects(self.frozen, self.features))

    def _ask_concept_tree(
        self, rows: Rows, predictions: NDArray[np.void], best: NDArray[np.int32]
    ) -> None:
        """Make the concept tree's class the best, and the whole set, where it has one."""
        answered = np.flatnonzero(best != NONE)
        found = self._concept_tree.classify(self.frozen.encode(rows, 0, rows.count)[answered])
        best[answered] = np.where(found >= 0, found, best[answered])
        predictions["flags"][answered] = KNOWN
        predictions["flags"][answered, best[answered]] = KNOWN | CHOSEN | BEST

    def _trees(self) -> list[ClassTree]:
        return list(map(self._marker.tree, range(len(self.classes))))

    def _tree_of(self, name: str) -> ClassTree:
        if canonical(name) not in self.classes:
            some = ", ".join(map(repr, self.classes[:20])) or "none yet"
            raise InputError(f"the model has no class {name!r:.80}; its classes include: {some}")
        return self._marker.tree(self.classes.index(canonical(name)))
