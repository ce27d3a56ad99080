"""Hedgerow as a scikit-learn estimator. It needs the extra: `pip install hedgerow[sklearn]`."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from hedgerow.classifier import HedgerowClassifier
from hedgerow.data.frames import is_frame
from hedgerow.errors import InputError
from hedgerow.names import canonical, class_names
from hedgerow.settings import Settings

__all__ = ["Classifier"]

_CELLS_AT_ONCE = 1 << 20  # A sparse matrix is made dense this many cells at a time.
_KINDS = ("nominal", "text", "time", "vector")


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The keyword arguments are those of `HedgerowClassifier`, and `model_` is one once fitted.

    `nominal`, `text`, `time` and `vector` list columns by name or by position.
    """

    def __init__(
        self,
        *,
        criterion: str = Settings.criterion,
        stop: str = Settings.stop,
        preset: str = Settings.preset,
        evidence: str = Settings.evidence,
        advisers: str = Settings.advisers,
        trees_per_class: int = Settings.trees_per_class,
        window: int = Settings.window,
        window_bytes: int = Settings.window_bytes,
        max_depth: int = Settings.max_depth,
        max_leaves: int = Settings.max_leaves,
        min_rows: int = Settings.min_rows,
        min_gain: float = Settings.min_gain,
        words: str = Settings.words,
        hours: str = Settings.hours,
        timezone: str = Settings.timezone,
        entity: Sequence[str] | str = Settings.entity,
        entity_time: str = Settings.entity_time,
        label_delay: str = Settings.label_delay,
        encoder: str = Settings.encoder,
        listbb_p: int = Settings.listbb_p,
        alpha: float = Settings.alpha,
        strategy: str = Settings.strategy,
        class_weights: Mapping[Any, float] | None = None,
        nominal: Sequence[str | int] | None = None,
        text: Sequence[str | int] | None = None,
        time: Sequence[str | int] | None = None,
        vector: Sequence[str | int] | None = None,
        seed: int = Settings.seed,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def fit(self, X: Any, y: Any) -> Self:  # noqa: N803
        """Start afresh, and learn the rows in their order. A bad one is left out with a warning."""
        self.__dict__.pop("model_", None)
        return self._learn(X, y, classes=())

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:  # noqa: N803
        """Learn more rows. A class may come at any time, whether or not `classes` listed it.

        Parameters that were set since the last call are first applied to `model_` as an update.
        """
        return self._learn(X, y, classes)

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes that `model_` has now, and those that `classes` promised and are to come."""
        labels = {canonical(label): label for label in self._promised}
        labels |= {canonical(label): label for label in self.model_.predict_proba_one({})}
        # An update may have renamed one of several numbers to a text.
        is_mixed = len({isinstance(label, str) for label in labels.values()}) > 1
        ordered = sorted(labels.values(), key=lambda label: (isinstance(label, str), label))
        return np.array(ordered, object if is_mixed else None)

    def _learn(self, X: Any, y: Any, classes: Any) -> Self:  # noqa: N803
        first = not self.__sklearn_is_fitted__()
        table = self._checked(X, y, reset=first)
        labels = column_or_1d(y, warn=True)
        check_classification_targets(
            check_array(labels, ensure_2d=False, dtype=None, input_name="y")
        )
        check_consistent_length(table, labels)
        listed = [] if classes is None else list(classes)
        given = unique_labels(labels, *[listed] * bool(listed))
        if len({name for one in given for name in class_names(one)}) < len(given):
            raise InputError('a class is empty, or two are the same number, as "1" and "1.0" are')
        arguments = self._arguments()
        model = HedgerowClassifier(**arguments) if first else self.model_
        changes = {} if first else self._changes(arguments)
        if first or "class_weights" in changes:
            names = set(map(canonical, [*given, *([] if first else self.classes_)]))
            _check_weights(arguments["class_weights"], names, are_all=classes is not None)
        if changes:
            model.update(changes)
        self._applied = arguments
        for rows, part in self._parts(table):
            model.learn_many(part, labels[rows])
        if not model.predict_proba_one({}):
            raise InputError("no row could be learned; the warning names the first one's cause")
        self.model_: HedgerowClassifier = model
        self._promise([*([] if first else self._promised), *given])
        return self

    def _promise(self, labels: Iterable[Any]) -> None:
        """Keep a column for each of these classes that the model has not had under any name."""
        had = {*map(canonical, self.model_.predict_proba_one({})), *self.model_._former}
        self._promised = list({one for one in labels if canonical(one) not in had})

    def _changes(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Compare with the last call, so that an update made on `model_` itself is not undone."""
        changes = {
            name: new for name, new in arguments.items() if new != self._applied.get(name, new)
        }
        for kind in changes.keys() & _KINDS:
            raise InputError(f"{kind} cannot change between calls of partial_fit; call fit")
        return changes

    def __setstate__(self, state: dict[str, Any]) -> None:
        classes = state.pop("classes_", None)
        super().__setstate__(state)
        if classes is not None:  # Release 0.2 stored its classes, and not the applied parameters.
            self._applied = self._arguments()
            self._promise(classes)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:  # noqa: N803
        check_is_fitted(self)
        parts = self._parts(self._checked(X, reset=False))
        classes = self.classes_
        return np.vstack([self.model_._chances(part, classes) for _, part in parts])

    def predict(self, X: Any) -> NDArray[Any]:  # noqa: N803
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _checked(self, table: Any, y: Any = "no_validation", *, reset: bool) -> Any:
        """A frame keeps its columns' types, which scikit-learn's own checks would take away."""
        if not is_frame(table):
            if isinstance(table, list) and np.asarray(table).dtype.kind == "U":
                table = np.array(table, object)  # Otherwise numbers among texts become text.
            table = check_array(table, "csr", dtype=None, ensure_all_finite=False, estimator=self)
        elif not all(table.shape):
            raise InputError(f"the frame needs a row and a column, and has the shape {table.shape}")
        validate_data(self, table, y, reset=reset, skip_check_array=True)
        return table

    def _names(self) -> list[str]:
        return list(map(str, getattr(self, "feature_names_in_", range(self.n_features_in_))))

    def _arguments(self) -> dict[str, Any]:
        # A search's grid may hold numpy's numbers.
        given = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in self.get_params().items()
        }
        names = self._names()
        by_key = {str(place): name for place, name in enumerate(names)} | {n: n for n in names}
        if isinstance(given["class_weights"], Mapping | None):
            given["class_weights"] = dict(given["class_weights"] or {})
        for kind in _KINDS:
            if given[kind] is not None and not isinstance(given[kind], str):
                if absent := [key for key in given[kind] if str(key) not in by_key]:
                    raise InputError(f"{kind} lists {absent[0]!r}, which is not a column of X")
                given[kind] = [by_key[str(key)] for key in given[kind]]
        return given

    def _parts(self, table: Any) -> Iterator[tuple[slice, Any]]:
        """Give runs of rows, whose columns have the names that they had when fitting began."""
        names, everything = self._names(), slice(None)
        if is_frame(table):
            frame = nw.from_native(table, eager_only=True)
            yield everything, frame.rename(dict(zip(frame.columns, names, strict=True))).to_native()
        elif isinstance(table, np.ndarray) and table.dtype == object:
            yield everything, [dict(zip(names, row, strict=True)) for row in table]
        elif isinstance(table, np.ndarray):
            yield everything, np.rec.fromarrays(table.T, [(name, table.dtype) for name in names])
        else:
            step = max(1, _CELLS_AT_ONCE // len(names))
            for start in range(0, table.shape[0], step):
                rows = slice(start, start + step)
                yield from ((rows, part) for _, part in self._parts(table[rows].toarray()))


def _check_weights(weights: Mapping[Any, float], classes: set[str], are_all: bool) -> None:
    """A fold may lack a class, so a spare weight is allowed if every class has one."""
    named = set(map(canonical, weights))
    if named <= classes or classes <= named:
        return
    problem = (
        f"class_weights names {min(named - classes)!r:.80}, which is not among the classes"
        f" {sorted(classes)!s:.200}. An ensemble such as VotingClassifier numbers the sorted"
        " classes from 0, and the weights must then use those numbers"
    )
    if are_all:
        raise InputError(problem)
    warnings.warn(problem, stacklevel=4)
