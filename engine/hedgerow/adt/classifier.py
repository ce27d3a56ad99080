"""The ADT paper's pipeline as a river classifier."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from river import base
from river.utils.dataframe import into_frame, to_native_frame, to_native_series

from hedgerow.adt.learner import Learner
from hedgerow.batch import Batch, class_names
from hedgerow.errors import InputError
from hedgerow.frames import batch_from_frame, cells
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
        self._learner = Learner(named, ordered)
        self._labels: dict[str | None, Any] = {}  # each class as the caller first gave it

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def repairs(self) -> int:
        """How many objects, or frames, their own concept missed or another one covered."""
        return self._learner.repairs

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
        return to_native_series(self._predict(batch_from_frame(X)), name=None, like=into_frame(X))

    def predict_proba_many(self, X: Any) -> Any:  # noqa: N803
        answers = self._predict(batch_from_frame(X))
        shares = {label: [float(label == a) for a in answers] for label in self._labels.values()}
        return to_native_frame(shares, like=into_frame(X))

    def concepts(self) -> list[Concept]:
        """Each class's complexes. They have selectors, but no shorter rule and no p-value."""
        return self._learner.concepts()

    def concept_tree(self) -> TreeNode:
        return self._learner.tree().root()

    def _learn(self, batch: Batch, labels: Sequence[Any]) -> None:
        if len(labels) != batch.rows:
            raise InputError(f"there are {len(labels)} labels for {batch.rows} rows")
        names = []
        for row, label in enumerate(labels):
            if len(its := class_names(label)) != 1:
                raise InputError(f"row {row} needs exactly one class, not {label!r:.80}")
            names.append(its[0])
        self._learner.learn(batch, names)
        for name, label in zip(names, labels, strict=True):
            self._labels.setdefault(name, label)

    def _predict(self, batch: Batch) -> list[Any]:
        return [self._labels.get(name) for name in self._learner.predict(batch)]
