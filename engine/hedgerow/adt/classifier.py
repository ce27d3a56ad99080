"""The ADT paper's pipeline as a river classifier."""

import sys
import types
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from river import base
from river.utils.dataframe import into_frame, to_native_frame, to_native_series

from hedgerow import limits
from hedgerow.adt.examples import Cells, ExampleObjects, Examples
from hedgerow.adt.rgc import ExactConcept
from hedgerow.data.batch import Batch
from hedgerow.data.frames import batch_from_frame, cells, is_frame
from hedgerow.errors import InputError, LimitError
from hedgerow.explain.concept_tree import NO_CLASS, ConceptTree
from hedgerow.names import category_name, class_names
from hedgerow.reports import Concept, TreeNode


class ADTClassifier(base.MiniBatchClassifier):
    """Exact concepts, their minimum covering, and the decision tree built from them.

    After Franco-Arcega, Sánchez-Díaz and Ruiz-Shulcloper, "ADT: A decision tree algorithm based on
    concepts". It keeps every distinct object and fits each one, so it suits up to some thousands
    of clean rows. For long or noisy streams, use `HedgerowClassifier`.

    Parameters
    ----------
    nominal
        Features whose numbers are only names. Text and booleans are nominal anyway.
    ordinal
        Numeric features with few values, whose reference sets may have gaps. Each other numeric
        feature keeps one interval.

    Examples
    --------
    >>> model = ADTClassifier()
    >>> model.learn_one({"legs": 2, "coat": "feathers"}, "bird")
    >>> model.learn_one({"legs": 4, "coat": "fur"}, "mammal")
    >>> model.predict_one({"legs": 2, "coat": "fur"})
    'mammal'
    """

    def __init__(
        self, *, nominal: Collection[str] | None = None, ordinal: Collection[str] | None = None
    ) -> None:
        if isinstance(nominal, str) or isinstance(ordinal, str):
            raise InputError("nominal and ordinal each take a list of feature names")
        named, ordered = set(map(str, nominal or ())), set(map(str, ordinal or ()))
        if named & ordered:
            raise InputError(f"feature {min(named & ordered)!r} cannot be both nominal and ordinal")
        self.nominal, self.ordinal = nominal, ordinal
        self._examples = Examples(named, ordered)
        self._labels: dict[str | None, Any] = {}  # each class as the caller first gave it
        self._codes: dict[str, int] = {}
        self._concepts: list[ExactConcept] = []
        self._repairs = 0
        self._current_tree: ConceptTree | None = None

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def repairs(self) -> int:
        """How many objects, or frames, their own concept missed or another one covered."""
        return self._repairs

    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        self._learn(Batch.from_objects([x]), [y])

    def learn_many(self, X: Any, y: Iterable[Any]) -> None:  # noqa: N803
        """Learn a pandas or polars frame, with one repair at its end."""
        self._learn(batch_from_frame(X), cells(y))

    def predict_one(self, x: dict[Any, Any], **kwargs: Any) -> Any:
        return self._predict(Batch.from_objects([x]))[0]

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        """1 for the tree's class and 0 for the others: ADT has no degrees of belief."""
        answer = self.predict_one(x)
        return {label: float(label == answer) for label in self._labels.values()}

    def predict_many(self, X: Any) -> Any:  # noqa: N803
        """A series for a frame, and a list for an array."""
        answers = self._predict(batch_from_frame(X))
        return to_native_series(answers, name=None, like=into_frame(X)) if is_frame(X) else answers

    def predict_proba_many(self, X: Any) -> Any:  # noqa: N803
        answers = self._predict(batch_from_frame(X))
        if not is_frame(X):
            return [{label: float(label == a) for label in self._labels.values()} for a in answers]
        shares = {label: [float(label == a) for a in answers] for label in self._labels.values()}
        return to_native_frame(shares, like=into_frame(X))

    def concepts(self) -> list[Concept]:
        """Each class's complexes. They have selectors, but no shorter rule and no p-value."""
        return [concept.concept() for concept in self._concepts]

    def concept_tree(self) -> TreeNode:
        return self._tree().root()

    def __getstate__(self) -> dict[str, Any]:
        """The examples as plain data. The concepts are a function of them."""
        kept = {name: vars(self)[name] for name in ("nominal", "ordinal", "_labels", "_repairs")}
        return kept | {"examples": list(self._examples.counted())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if first := state.get("_learner"):  # the first release pickled its objects as they were
            state |= {"_repairs": first.repairs, "examples": first._examples.counted()}
        ADTClassifier.__init__(self, nominal=state["nominal"], ordinal=state["ordinal"])
        names = list(state["_labels"])
        for name in names:
            self._code(name)
        self._add(
            (_tidied(its_cells), names[code], count)
            for its_cells, votes in state["examples"]
            for code, count in votes.items()
        )
        self._labels, self._repairs = state["_labels"], state["_repairs"]

    def _learn(self, batch: Batch, labels: Sequence[Any]) -> None:
        if len(labels) != batch.rows:
            raise InputError(f"there are {len(labels)} labels for {batch.rows} rows")
        names = []
        for row, label in enumerate(labels):
            if len(its := class_names(label)) != 1:
                raise InputError(f"row {row} needs exactly one class, not {label!r:.80}")
            names.append(its[0])
        objects = self._examples.read(batch)
        if len(self._codes.keys() | set(names)) > limits.CLASSES_MAX:
            raise LimitError(f"a model has at most {limits.CLASSES_MAX} classes (classes_max)")
        self._add((one, name, 1) for one, name in zip(objects, names, strict=True))
        for name, label in zip(names, labels, strict=True):
            self._labels.setdefault(name, label)

    def _code(self, name: str) -> int:
        if name not in self._codes:
            self._codes[name] = len(self._codes)
            self._concepts.append(ExactConcept(name, self._codes[name], self._examples))
        return self._codes[name]

    def _add(self, examples: Iterable[tuple[Cells, str, int]]) -> None:
        """Check each object for coverage, and then repair the concepts that they broke."""
        broken: set[int] = set()
        enlarged: set[int] = set()  # a row that one complex covers may still widen another
        for its_cells, name, count in examples:
            label, width = self._code(name), len(self._examples.attributes)
            row, before = self._examples.add(its_cells, label, count)
            if before is None:
                enlarged.add(label)
            if width < len(self._examples.attributes):
                void = list(self._codes.values())  # every complex lacks a selector
            else:
                void = [] if before in (None, self._examples.classes[row]) else [before, label]
            for index, concept in enumerate(self._concepts):
                if index in void:
                    concept.clear()
                if not concept.check(row, label, before is None, count) or index in void:
                    broken.add(index)
        for index in broken | enlarged:
            self._concepts[index].repair()
        self._repairs += bool(broken)
        self._current_tree = None

    def _tree(self) -> ConceptTree:
        if self._current_tree is None:
            objects = ExampleObjects(self._examples, len(self._concepts))
            self._current_tree = ConceptTree(self.concepts(), objects)
        return self._current_tree

    def _predict(self, batch: Batch) -> list[Any]:
        found = self._tree().classify(self._examples.encode(self._examples.read(batch))).tolist()
        return [None if c == NO_CLASS else self._labels[self._concepts[c].name] for c in found]


def _tidied(cells: Cells) -> Cells:
    """The first release kept categories as they were written."""
    tidy = {n: category_name(cell) if isinstance(cell, str) else cell for n, cell in cells.items()}
    return {name: cell for name, cell in tidy.items() if cell != ""}


class _Retired:
    """Stands in for any class that the first release's pickles name, and that is gone."""

    def __new__(cls, *_: object) -> "_Retired":
        return super().__new__(cls)


def _retire(module: str, *names: str) -> None:
    sys.modules[module] = types.ModuleType(module)
    vars(sys.modules[module]).update(dict.fromkeys(names, _Retired))


# Such a pickle names this module first, so these are in place before it asks for them.
_retire("hedgerow.adt.learner", "Learner")
_retire("hedgerow.concepts.boxes", "Box")
_retire("hedgerow.concepts.concept_tree", "ConceptTree")
_retire("hedgerow.concepts.geometry", "Table")
_retire("hedgerow.concepts.separability", "Fork", "Joint")
