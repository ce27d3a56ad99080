"""Hedgerow as river estimators."""

import dataclasses
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from river import base
from river.utils.dataframe import into_frame, to_native_frame, to_native_series

from hedgerow.core.inputs.spelling import as_mapping
from hedgerow.data.batch import Batch
from hedgerow.data.frames import batch_from_frame, cells, id_names, is_frame, is_table
from hedgerow.encoder import encoded, pinned
from hedgerow.errors import InputError
from hedgerow.explain.answers import Answers
from hedgerow.explain.toward import toward as find_way
from hedgerow.model import Model
from hedgerow.names import canonical, class_names, id_name, members
from hedgerow.reports import Concept, Stats, Trial
from hedgerow.results import Answer, Learned
from hedgerow.settings import Settings
from hedgerow.snapshot import migrate
from hedgerow.trial import trial
from hedgerow.updates import update_from

Features = Mapping[Any, Any] | NDArray[Any]

_KINDS = ("nominal", "text", "time", "vector")  # the arguments that declare features


class _Estimator:
    """What the two estimators share. River reads each setting from an attribute of its name."""

    _multilabel: bool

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
        nominal: Sequence[str] | None = None,
        text: Sequence[str] | None = None,
        time: Sequence[str] | None = None,
        vector: Sequence[str] | None = None,
        seed: int = Settings.seed,
    ) -> None:
        given = {name: value for name, value in locals().items() if name != "self"}
        vars(self).update(given)
        declared = _declared({kind: given.pop(kind) for kind in _KINDS})
        given |= {"class_weights": class_weights or {}, "multilabel": self._multilabel}
        self._model = Model(pinned(Settings(**given)), declared)
        self._labels: dict[str, Any] = {}  # each class as the caller first wrote it
        self._by_code: list[Any] = []  # the same, for the model's classes in their order
        self._former: set[str] = set()  # names that classes had before an update

    def learn_many(self, X: Any, y: Any, ids: Any = None) -> Learned:  # noqa: N803
        """Learn a frame, a numpy array or a list of dicts. The result lists rejected rows."""
        labels = cells(y)
        learned = self._model.learn(self._encoded(_batch(X, labels, ids)))
        rejected = {rejection.row for rejection in learned.rejections}
        self._remember(label for row, label in enumerate(labels) if row not in rejected)
        if rejected:  # a pipeline throws the result away
            summary = f"{len(rejected)} of {len(labels)} rows were not learned"
            warnings.warn(f"{summary}; the first is {learned.rejections[0]}", stacklevel=2)
        _warn(learned.notices)
        return learned

    def classify_one(
        self,
        x: Features,
        alpha: float | None = None,
        strategy: str | None = None,
        *,
        explain: bool = False,
        all_marks: bool = False,
        toward: Any = None,
        fixed: Any = (),
        id: Any = None,
    ) -> Answer:
        """A set of classes, with a mark and a reason for each class.

        With a class as `toward`, the answer has the smallest change that would earn it a yes,
        and that leaves the `fixed` features as they are. With an `id`, the object enters its
        entities' history, and is later learned by that id.
        """
        features, name = as_mapping(self._one(x)), "" if id is None else id_name(id)
        if name:
            self._model.observe(Batch.from_objects([features], ids=[name]))
        view = self._model.view()
        answer = view.classify_one(
            features, alpha, strategy, explain=explain, all_marks=all_marks, id=name
        )
        if toward is None:
            return answer
        return dataclasses.replace(
            answer, toward=find_way(view, features, canonical(toward), alpha, fixed, name)
        )

    def classify_many(
        self,
        X: Any,  # noqa: N803
        alpha: float | None = None,
        strategy: str | None = None,
        *,
        ids: Any = None,
    ) -> list[Answer]:
        answers = self._answers(X, alpha, strategy, ids)
        return [answers.answer(row) for row in range(len(answers))]

    def forget(self, ids: Any) -> int:
        """Remove the rows that were learned with this id or these, and return how many went."""
        return sum(self._model.forget(list(dict.fromkeys(id_names(members(ids))))))

    def update(
        self,
        settings: Mapping[str, Any] | None = None,
        *,
        rename: Mapping[Any, Any] | None = None,
        drop: Any = (),
        ban: Any = (),
        allow: Any = (),
        kinds: Mapping[Any, str] | None = None,
        drop_features: Any = (),
        overrides: Mapping[str, str] | None = None,
        drop_overrides: Any = (),
    ) -> None:
        """Change settings, classes, features or overrides, each "CONDITION => CLASS" by name."""
        update = update_from(
            settings, rename, drop, ban, allow, kinds, drop_features, overrides, drop_overrides
        )
        self._model.update(update)
        vars(self).update(_arguments(self._model.settings))
        if update.kinds or update.drop_features:
            vars(self).update(_declarations(self._model))
        for name in *update.rename, *update.drop:
            self._labels.pop(name, None)
        for label in (rename or {}).values():
            self._labels.setdefault(canonical(label), label)
        self._adopt(self._model)

    def trial(
        self,
        settings: Mapping[str, Any] | None = None,
        *,
        rename: Mapping[Any, Any] | None = None,
        drop: Any = (),
        ban: Any = (),
        allow: Any = (),
        kinds: Mapping[Any, str] | None = None,
        drop_features: Any = (),
        overrides: Mapping[str, str] | None = None,
        drop_overrides: Any = (),
    ) -> Trial:
        """Backtest an update on the model's own window, and change nothing."""
        return trial(
            self._model.view(),
            update_from(
                settings, rename, drop, ban, allow, kinds, drop_features, overrides, drop_overrides
            ),
            lambda: None,
        )

    def concepts(self) -> list[Concept]:
        return self._model.view().concepts()

    def stats(self) -> Stats:
        return self._model.view().stats()

    @property
    def digest(self) -> str:
        """Equal for equal states, here and in the service."""
        return self._model.view().digest

    def to_bytes(self) -> bytes:
        """The model in the format that `hedgerow export` writes and `hedgerow import` reads."""
        return self._model.view().to_bytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Open a saved or exported model. Its classes come back as text."""
        model = Model.from_bytes(data)
        settings = _arguments(model.settings)
        if model.settings.multilabel != cls._multilabel:
            other = "HedgerowClassifier" if cls._multilabel else "HedgerowMultiLabelClassifier"
            raise InputError(f"{cls.__name__} cannot open this model; {other} can")
        estimator = cls(**settings | _declarations(model))
        estimator._labels = {name: name for name in model.class_names}
        estimator._adopt(model)
        return estimator

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_model": self.to_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        model = Model.from_bytes(state["_model"])
        arguments = dict.fromkeys(_KINDS) | _arguments(model.settings)
        vars(self).update(migrate.estimator(state, arguments))
        self._adopt(model)

    def _adopt(self, model: Model) -> None:
        self._model, self._former = model, set(model.view().frozen.former_names)
        self._remember([])

    def _remember(self, labels: Iterable[Any]) -> None:
        """Note learned labels. A multilabel mapping also names classes that do not hold."""
        classes = self._model.class_names
        for label in labels:
            if not self._multilabel and len(self._labels) == len(classes):
                break
            named, holding = self._multilabel and isinstance(label, Mapping), class_names(label)
            for one in members(label):
                name = canonical(one)
                if (name in holding or named) and name not in self._former:
                    self._labels.setdefault(name, one)
        self._by_code = list(map(self._labels.get, classes, classes))

    def _answers(
        self, objects: Any, alpha: float | None, strategy: str | None, ids: Any = None
    ) -> Answers:
        batch = self._encoded(_batch(objects, None, ids))
        self._model.observe(batch)
        answers = self._model.view().classify(batch, alpha, strategy)
        for rejection in answers.rejections:
            raise InputError(str(rejection))
        return answers

    def _predictions(self, objects: Any) -> Answers:
        """Answers for a caller who will see no flags, and so is warned of a column that is gone."""
        answers = self._answers(objects, None, None)
        if absent := answers.absent_columns():
            _warn([_absence(absent)], stacklevel=4)
        return answers

    def _encoded(self, batch: Batch) -> Batch:
        return encoded(self._model.view(), batch) if self._model.settings.encoder else batch

    def _one(self, x: Features) -> Features:
        if not self._model.settings.encoder:
            return x
        return self._encoded(Batch.from_objects([as_mapping(x)])).objects[0]

    def _scores(self, x: Features) -> list[float]:
        if self._model.overrides:
            return list(self._answers([x], None, None).scores[0].tolist())
        return self._model.score_one(self._one(x))

    def _by_class(self, figures: Iterable[Any]) -> dict[Any, Any]:
        return dict(zip(self._by_code, figures, strict=True))


class HedgerowClassifier(_Estimator, base.MiniBatchClassifier):  # type: ignore[misc]  # learn_many
    """A classifier for objects that have one class each. Keyword arguments are its settings.

    `nominal` names the features whose numbers are categories, `text` those that hold prose,
    `time` those whose numbers are Unix seconds, and `vector` those that hold embeddings.
    """

    _multilabel = False

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: Features, y: Any, *, id: Any = None) -> None:
        """Learning an id again replaces its row. A bad object raises InputError."""
        classes = self._model.learn_one(self._one(x), y, None if id is None else id_name(id))
        if classes > len(self._by_code):
            self._remember([y])
        if self._model.notices:
            _warn(self._model.take_notices())

    def predict_one(self, x: Features, **kwargs: Any) -> Any:
        if self._model.settings.strategy == "adt":
            return self._labels.get(self.classify_one(x).best or "")
        if self._model.overrides:
            return [*self._by_code, None][self._predictions([x]).best[0]]
        best = self._model.predict_one(self._one(x))
        if self._model.absent:
            _warn([_absence(self._model.absent)])
        return self._by_code[best] if best >= 0 else None

    def predict_proba_one(self, x: Features, **kwargs: Any) -> dict[Any, float]:
        """The scores, which sum to 1."""
        scores = self._scores(x)
        total = sum(scores)
        return self._by_class(score / total for score in scores)

    def predict_many(self, X: Any) -> Any:  # noqa: N803
        """A series for a frame, an array for an array, and a list for a list."""
        answers = self._predictions(X)
        labels = [*self._by_code, None]
        best = [labels[label] for label in answers.best.tolist()]
        if isinstance(X, np.ndarray):
            return np.array(best, object if len(set(map(type, best))) > 1 else None)
        return to_native_series(best, name=None, like=into_frame(X)) if is_frame(X) else best

    def predict_proba_many(self, X: Any) -> Any:  # noqa: N803
        """A frame with a column for each class; a list of dicts for an array or a list."""
        chances = self._chances(X, self._by_code)
        if is_frame(X):
            return to_native_frame(self._by_class(chances.T), like=into_frame(X))
        return list(map(self._by_class, chances.tolist()))

    def _chances(self, objects: Any, labels: Iterable[Any]) -> NDArray[np.float64]:
        """A column for each of these labels, which is 0 if the model has not learned it."""
        answers = self._predictions(objects)
        scores = answers.scores.astype(np.float64)
        scores /= scores.sum(axis=1, keepdims=True)
        codes = {name: code for code, name in enumerate(answers.classes)}
        chosen = [codes.get(class_names(label)[0], -1) for label in labels]
        return np.pad(scores, ((0, 0), (0, 1)))[:, chosen]


class HedgerowMultiLabelClassifier(_Estimator, base.MultiLabelClassifier):
    """A classifier for objects that have any number of classes, with the same settings."""

    _multilabel = True

    def learn_one(self, x: Features, y: Any, *, id: Any = None) -> None:
        """`y` maps each class to whether it holds, as in river, or lists those that hold."""
        self._model.learn_one(self._one(x), y, None if id is None else id_name(id))
        self._remember([y])
        _warn(self._model.take_notices())

    def predict_one(self, x: Features, **kwargs: Any) -> dict[Any, bool]:
        if self._model.overrides:
            chosen = self._predictions([x]).chosen[0].tolist()
        else:
            chosen = self._model.choose_one(self._one(x))
            if self._model.absent:
                _warn([_absence(self._model.absent)])
        return dict.fromkeys(self._labels.values(), False) | self._by_class(chosen)

    def predict_proba_one(self, x: Features, **kwargs: Any) -> dict[Any, dict[bool, float]]:
        scores = self._by_class(self._scores(x))
        scores = dict.fromkeys(self._labels.values(), 0.0) | scores
        return {label: {False: 1 - score, True: score} for label, score in scores.items()}


def _warn(notices: Iterable[str], stacklevel: int = 3) -> None:
    for notice in notices:
        warnings.warn(notice, stacklevel=stacklevel)


def _absence(names: Sequence[str]) -> str:
    listed = ", ".join(map(repr, names[:5])) + " and more" * (len(names) > 5)
    return (
        f"no value for {listed}, which every learned object had; was a column renamed or dropped?"
    )


def _arguments(settings: Settings) -> dict[str, Any]:
    arguments = dataclasses.asdict(settings)
    del arguments["multilabel"]  # the estimator's class says it
    return arguments


def _declarations(model: Model) -> dict[str, Any]:
    declared = model.declared.items()
    return {kind: [name for name, its in declared if its == kind] or None for kind in _KINDS}


def _declared(names_by_kind: Mapping[str, Iterable[object] | None]) -> dict[str, str]:
    declared: dict[str, str] = {}
    for kind, names in names_by_kind.items():
        if isinstance(names, str):
            raise InputError(f"{kind} takes a list of feature names, such as [{names!r:.80}]")
        for name in map(str, () if names is None else names):
            if declared.setdefault(name, kind) != kind:
                raise InputError(f"feature {name!r:.80} is both {declared[name]} and {kind}")
    return declared


def _batch(objects: Any, labels: Iterable[Any] | None = None, ids: Any = None) -> Batch:
    if is_table(objects):
        return batch_from_frame(objects, labels, ids)
    objects = list(members(objects))
    if not all(hasattr(x, "items") or isinstance(x, np.ndarray) for x in objects):
        raise InputError("many objects are a numpy array, a frame, or a list of dicts")
    objects = list(map(as_mapping, objects))
    return Batch.from_objects(objects, labels, None if ids is None else id_names(ids))
