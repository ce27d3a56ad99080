"""A model as it was at one moment: all that can be asked of it, safely from any thread."""

import dataclasses
import functools
import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import msgpack
import numpy as np
from numpy.typing import NDArray

from hedgerow import updates
from hedgerow.core import BEST, CHOSEN, FOR, NONE, Frozen, Rows, raise_first
from hedgerow.data.batch import Batch
from hedgerow.explain import stats
from hedgerow.explain.answers import Answers, Marker
from hedgerow.explain.concept_tree import ConceptTree, WindowObjects
from hedgerow.explain.features import describe_features
from hedgerow.explain.regions import members_of
from hedgerow.explain.rules import ClassTree
from hedgerow.names import known_class
from hedgerow.overrides.answers import OverriddenAnswers
from hedgerow.overrides.matching import Matcher
from hedgerow.overrides.override import Override
from hedgerow.reports import Concept, Event, Feature, OverrideStats, Stats, Tally, TreeNode, Update
from hedgerow.results import Answer, Verdict
from hedgerow.settings import Settings, Strategy
from hedgerow.snapshot import write
from hedgerow.snapshot.format import seal, seal_parts

_BATCH_CELLS = 20_000


def rows_with_ids(batch: Batch) -> Rows:
    """An object that was observed is found by its id, and answered by the history that it had."""
    if batch.labels or batch.served:
        batch = dataclasses.replace(batch, labels=None, served=None)
    return Rows(batch, labelled=True)


class View:
    def __init__(
        self,
        frozen: Frozen,
        settings: Settings,
        declared: Mapping[str, str],
        file_batches: tuple[str, ...],
        overrides: tuple[Override, ...],
        earlier: "View | None" = None,
    ) -> None:
        """`earlier` lacks only some observations, so what it has worked out of the rules holds."""
        self.frozen, self.settings, self.declared = frozen, settings, declared
        self.file_batches, self.overrides = file_batches, overrides
        self.learned, self.last_event = frozen.learned, frozen.last_event
        self._built_tree: ConceptTree | None = None
        self._same_rules: View | None = earlier and (earlier._same_rules or earlier)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.frozen.class_names

    @functools.cached_property
    def features(self) -> tuple[Feature, ...]:
        return describe_features(self.frozen)

    @functools.cached_property
    def digest(self) -> str:
        """Equal for equal states. It leaves out ids, and when things happened."""
        digest = write.digest(self.frozen, self.settings)
        if not self.overrides:
            return digest
        return hashlib.sha256(msgpack.packb((digest, self.overrides))).hexdigest()

    @property
    def totals(self) -> Tally:
        return stats.totals(self.frozen)

    def to_parts(self) -> dict[str, bytes]:
        parts = write.parts(self.frozen, self.settings, self.declared)
        optional = {"file_batches": self.file_batches, "overrides": self.overrides}
        return parts | {name: seal(its) for name, its in optional.items() if its}

    def to_bytes(self) -> bytes:
        return seal_parts(self.to_parts())

    def classify(
        self, batch: Batch, alpha: float | None = None, strategy: str | None = None
    ) -> Answers:
        alpha, chosen = self.settings.query(alpha, strategy)
        rows = rows_with_ids(batch) if self.settings.entity else Rows(batch)
        predicted = self.frozen.predict(rows, alpha, chosen)
        if chosen == Strategy.ADT:
            self._ask_concept_tree(rows, *predicted[:2])
        answers = Answers(
            self.frozen, self._marker, rows, predicted, self.settings, alpha, batch.ids
        )
        if self.overrides and (hits := self._matcher.in_rows(rows)).any():
            return OverriddenAnswers(answers, self.overrides, hits)
        return answers

    def classify_one(
        self,
        features: Mapping[Any, object],
        alpha: float | None = None,
        strategy: str | None = None,
        *,
        explain: bool = False,
        all_marks: bool = False,
        id: str = "",
    ) -> Answer:
        answers = self.classify(
            Batch.from_objects([features], ids=[id] if id else None), alpha, strategy
        )
        raise_first(answers.rejections)
        return answers.answer(0, explain=explain, all_marks=all_marks)

    def concepts(self, name: str | None = None) -> list[Concept]:
        trees = self._trees() if name is None else [self._tree_of(name)]
        return [tree.concept for tree in trees]

    def complex_count(self, name: str) -> int:
        return len(self._tree_of(name).complexes)

    def concept_slice(self, name: str, start: int, stop: int) -> Concept:
        """With only some of its complexes, at a cost in proportion to them."""
        return self._tree_of(name).concept_slice(start, stop)

    def check(self, update: Update) -> Settings:
        """The settings that an update would leave. Raises InputError if it would be refused."""
        return updates.plan(self.frozen, self.settings, self.overrides, update).settings

    def window(self, chosen: list[int] | None = None) -> Iterator[Batch]:
        """The rows in some slots, or else all of them oldest first, with their labels and ids."""
        live = self.frozen.live_rows()[0].tolist() if chosen is None else chosen
        step = _BATCH_CELLS // (1 + len(self.features))
        for start in range(0, len(live), step):
            slots = live[start : start + step]
            sets = self.frozen.rows_at(slots)[1]
            labels = [[self.classes[label] for label in members_of(words)] for words in sets]
            yield Batch.from_objects(
                self.frozen.objects_at(slots), labels, self.frozen.ids_at(slots)
            )

    def class_tree(self, name: str) -> TreeNode:
        return self._tree_of(name).picture()

    def concept_tree(self) -> TreeNode:
        return self._concept_tree.root()

    def stats(self) -> Stats:
        return stats.stats(self.frozen, self.settings, self._trees(), self._override_stats)

    def events(self, after: int = 0, cause: str | None = None) -> list[Event]:
        """The events numbered above `after`, as far as the history still has them."""
        return stats.events(self.frozen, after, cause)

    @functools.cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.frozen, self.overrides, self.settings.multilabel)

    @functools.cached_property
    def _override_stats(self) -> list[OverrideStats]:
        return self._matcher.stats()

    @functools.cached_property
    def _marker(self) -> Marker:
        return self._same_rules._marker if self._same_rules else Marker(self.frozen)

    @property
    def _concept_tree(self) -> ConceptTree:
        """No cached_property: in Python 3.11 all models would wait on its one lock."""
        if self._same_rules:
            return self._same_rules._concept_tree
        if self._built_tree is None:
            objects = WindowObjects(self.frozen, self.features)
            self._built_tree = ConceptTree(self.concepts(), objects)
        return self._built_tree

    def _ask_concept_tree(
        self, rows: Rows, predictions: NDArray[np.void], best: NDArray[np.int32]
    ) -> None:
        """Make the concept tree's class the best, and the whole set, where it has one."""
        answered = np.flatnonzero(best != NONE)
        found = self._concept_tree.classify(self.frozen.encode(rows, 0, rows.count)[answered])
        best[answered] = np.where(found >= 0, found, best[answered])
        predictions["flags"][answered] &= ~np.uint8(CHOSEN | BEST)
        predictions["flags"][answered, best[answered]] |= CHOSEN | BEST
        if self.settings.evidence != "paper":  # No mark may speak against the best class.
            is_best, is_for = (predictions["flags"] & flag != 0 for flag in (BEST, FOR))
            against = (is_best != is_for) & (predictions["verdict"] <= Verdict.NO)
            predictions["verdict"][against] = Verdict.MIXED_EVIDENCE
            predictions["log_p"][is_best != is_for] = 0
            predictions["flags"][~is_best] &= ~np.uint8(FOR)

    def _trees(self) -> list[ClassTree]:
        return list(map(self._marker.tree, range(len(self.classes))))

    def _tree_of(self, name: str) -> ClassTree:
        return self._marker.tree(self.classes.index(known_class(name, self.classes)))
