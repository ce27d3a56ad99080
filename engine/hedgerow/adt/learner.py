"""ADT's learning loop: check each object for coverage, and repair the concepts that it breaks."""

from collections.abc import Collection, Sequence

from hedgerow import limits
from hedgerow.adt.examples import Examples
from hedgerow.adt.rgc import ExactConcept
from hedgerow.batch import Batch
from hedgerow.concepts.concept_tree import NO_CLASS, ConceptTree
from hedgerow.errors import LimitError
from hedgerow.reports import Concept


class Learner:
    def __init__(self, nominal: Collection[str] = (), ordinal: Collection[str] = ()) -> None:
        self.repairs = 0  # the times that a concept had ceased to characterise or exclude
        self._examples = Examples(nominal, ordinal)
        self._labels: dict[str, int] = {}
        self._concepts: list[ExactConcept] = []
        self._tree: ConceptTree | None = None
        self._tree_is_stale = False

    def learn(self, batch: Batch, names: Sequence[str]) -> None:
        """Learn all the objects, whose classes are `names`, or raise and learn none."""
        objects = self._examples.read(batch)
        if len(self._labels.keys() | set(names)) > limits.CLASSES_MAX:
            raise LimitError(f"a model has at most {limits.CLASSES_MAX} classes (classes_max)")
        broken: set[int] = set()
        enlarged: set[int] = set()  # a row that one complex covers may still widen another
        for cells, name in zip(objects, names, strict=True):
            label = self._labels.setdefault(name, len(self._labels))
            if label == len(self._concepts):
                self._concepts.append(ExactConcept(name, label, self._examples))
            width = len(self._examples.attributes)
            row, before = self._examples.add(cells, label)
            if before is None:
                enlarged.add(label)
            if width < len(self._examples.attributes):
                void = list(self._labels.values())  # every complex lacks a selector
            else:
                void = [] if before in (None, self._examples.classes[row]) else [before, label]
            for index, concept in enumerate(self._concepts):
                if index in void:
                    concept.clear()
                if not concept.check(row, label, is_new=before is None) or index in void:
                    broken.add(index)
        for index in broken | enlarged:
            self._concepts[index].repair()
        self.repairs += bool(broken)
        self._tree_is_stale = True

    def predict(self, batch: Batch) -> list[str | None]:
        values = self._examples.encode(self._examples.read(batch))
        answers = self.tree().classify(values).tolist()
        return [None if index == NO_CLASS else self._concepts[index].name for index in answers]

    def concepts(self) -> list[Concept]:
        return [concept.concept() for concept in self._concepts]

    def tree(self) -> ConceptTree:
        if self._tree is None or self._tree_is_stale:
            features = [one.feature() for one in self._examples.attributes.values()]
            self._tree = ConceptTree(self.concepts(), features, self._tree)
            self._tree_is_stale = False
        return self._tree
