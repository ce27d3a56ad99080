"""A model as it was at one moment: all that can be asked of it, safely from any thread."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from hedgerow import statistics
from hedgerow.allocation import nearest_level
from hedgerow.answers.bulk import read
from hedgerow.answers.marks import Marker
from hedgerow.answers.table import Answers
from hedgerow.batch import Batch
from hedgerow.concepts.cache import ConceptTreeCache
from hedgerow.concepts.class_tree import ClassTree
from hedgerow.concepts.concept_tree import ConceptTree
from hedgerow.encoding import encode, encode_familiar, raise_first
from hedgerow.errors import InputError
from hedgerow.frozen import Frozen
from hedgerow.history import History, tally
from hedgerow.ids import Ids
from hedgerow.layout import BEST, CHOSEN, KNOWN, Floats, Indexes, Records
from hedgerow.reports import Concept, Event, Feature, Stats, Tally, TreeNode
from hedgerow.results import Answer
from hedgerow.schema import Schema
from hedgerow.settings import Settings, Strategy
from hedgerow.state import State
from hedgerow.stored.contents import digest
from hedgerow.text import canonical


class View:
    def __init__(
        self,
        settings: Settings,
        declared: Mapping[str, str],
        schema: Schema,
        state: State,
        history: History,
        ids: Ids,
        concept_trees: ConceptTreeCache,
    ) -> None:
        self._model = Frozen(schema, state, ids)
        self._history, self._concept_trees = history, concept_trees
        self.settings, self.declared = settings, declared
        self.learned = int(self._model.head["learned"])
        self.classes = self._model.classes
        self.last_event = history.last_event

    @functools.cached_property
    def features(self) -> tuple[Feature, ...]:
        schema, features = self._model.schema, []
        for code, (low, high) in enumerate(self._model.features[["low", "high"]].tolist()):
            name = schema.feature_names[code]
            if code in schema.categories:
                features.append(Feature(name, "nominal", tuple(schema.categories[code])))
            else:
                features.append(Feature(name, "numeric", (), *(low, high) if low <= high else ()))
        return tuple(features)

    @functools.cached_property
    def digest(self) -> str:
        """Equal for equal states. It leaves out ids, and when things happened."""
        return digest(self.settings, self._model)

    @property
    def totals(self) -> Tally:
        return tally(self._model.totals)

    def classify(
        self, batch: Batch, alpha: float | None = None, strategy: str | None = None
    ) -> Answers:
        query = self.settings.query(alpha, strategy)
        encoded = encode(self._model.schema, batch)
        return Answers(self._model, self._marker, batch, encoded, self.read(encoded[0], *query))

    def classify_one(
        self,
        features: Mapping[Any, object],
        alpha: float | None = None,
        strategy: str | None = None,
        *,
        explain: bool = False,
        all_marks: bool = False,
    ) -> Answer:
        row = encode_familiar(self._model.schema, features)
        if row and self.classes and self._model.has_seen(row):  # nothing to reject or to flag
            query = self.settings.query(alpha, strategy)
            readings, best = self.read(np.array(row)[:, None], *query)
            return self._marker.answer(row, (readings[0], best.item()), (), explain, all_marks)
        answers = self.classify(Batch.from_objects([features]), alpha, strategy)
        raise_first(answers.rejections)
        return answers.answer(0, explain=explain, all_marks=all_marks)

    def read(self, values: Floats, alpha: float, strategy: Strategy) -> tuple[Records, Indexes]:
        """Readings and best classes for encoded values."""
        query = alpha, strategy.value, nearest_level(alpha) if strategy > Strategy.ADT else 0
        readings, best = read(self._model.forest, values, query)
        if strategy == Strategy.ADT and self.classes:
            found = self._concept_tree.classify(np.ascontiguousarray(values.T))
            best = np.where(found >= 0, found, best)
            readings["flags"] = KNOWN
            readings["flags"][np.arange(len(best)), best] = KNOWN | CHOSEN | BEST
        return readings, best

    def concepts(self, name: str | None = None) -> list[Concept]:
        names = self.classes if name is None else [name]
        return [self._tree_of(one).concept for one in names]

    def class_tree(self, name: str) -> TreeNode:
        return self._tree_of(name).picture()

    def concept_tree(self) -> TreeNode:
        return self._concept_tree.root()

    def stats(self) -> Stats:
        return statistics.stats(self._model, self._history, self._marker.tree)

    def events(self, after: int = 0, cause: str | None = None) -> list[Event]:
        """The events numbered above `after`, as far as the history still has them."""
        return statistics.events(self._model, self._history, after, cause)

    @functools.cached_property
    def _marker(self) -> Marker:
        return Marker(self._model)

    @functools.cached_property
    def _concept_tree(self) -> ConceptTree:
        return self._concept_trees.build(self.concepts(), self.features)

    def _tree_of(self, name: str) -> ClassTree:
        label = self._model.schema.classes.get(canonical(name))
        if label is None:
            some = ", ".join(map(repr, self.classes[:20])) or "none yet"
            raise InputError(f"the model has no class {name!r:.80}; its classes include: {some}")
        return self._marker.tree(label)
