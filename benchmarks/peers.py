"""Other learners, with their default settings and forests of ten, behind one small interface."""

import functools
import math
import multiprocessing
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, Protocol

import numpy as np
from lightgbm import LGBMClassifier
from numpy.typing import NDArray
from river import forest, tree
from sklearn.tree import DecisionTreeClassifier

from benchmarks import streams
from benchmarks.studies.common import Table, as_table

DELAYS = (0, 100)
REFIT_GROWTH = 1.1

Scores = NDArray[np.float64]  # [delay, row, class]; all zero where there was no answer


class Peer(Protocol):
    def learn(self, row: int) -> None: ...
    def scores(self, row: int) -> Any: ...  # one for each class, or None


class River:
    def __init__(self, model: Callable[..., Any], stream: streams.Stream) -> None:
        self.model, self.stream = model(nominal_attributes=stream.nominal or None), stream
        self.classes = list(dict.fromkeys(stream.labels))

    def learn(self, row: int) -> None:
        self.model.learn_one(self.stream.objects[row], self.stream.labels[row])

    def scores(self, row: int) -> list[float]:
        found = self.model.predict_proba_one(self.stream.objects[row])
        return [found.get(name, 0.0) for name in self.classes]


class Moa:
    def __init__(self, model: str, stream: streams.Stream, **settings: int) -> None:
        # Importing CapyMOA starts Java, which only this peer needs.
        from capymoa import classifier
        from capymoa.core import LabeledInstance
        from capymoa.stream import Schema

        values, nominal, classes = as_table(stream)
        columns = {f"f{i}": values[:, i] for i in range(len(nominal))} | {"class": classes}
        categories = {
            name: [str(code) for code in range(int(np.nanmax(column)) + 1)]
            for (name, column), is_nominal in zip(columns.items(), [*nominal, True], strict=True)
            if is_nominal
        }
        self.schema = Schema.from_custom(list(columns), "class", categories)
        self.model = getattr(classifier, model)(schema=self.schema, **settings)
        self.rows = [
            LabeledInstance.from_array(self.schema, x, int(y))
            for x, y in zip(values, classes, strict=True)
        ]

    def learn(self, row: int) -> None:
        self.model.train(self.rows[row])

    def scores(self, row: int) -> Any:
        return self.model.predict_proba(self.rows[row])


class Refitted:
    """A batch learner on all rows so far, from the first, and again when they grow by a tenth."""

    def __init__(self, fit: Callable[[Table], Any], stream: streams.Stream) -> None:
        self.fit, self.table, self.due = fit, as_table(stream), 1
        self.answers = np.zeros((len(stream.labels), self.table.classes.max() + 1))

    def learn(self, row: int) -> None:
        (values, nominal, classes), seen = self.table, row + 1
        if not self.due <= seen < len(classes):
            return
        self.due = math.ceil(seen * REFIT_GROWTH)
        asked = slice(seen, self.due + max(DELAYS))
        if classes[:seen].any():
            model = self.fit(Table(values[:seen], nominal, classes[:seen]))
            self.answers[asked, model.classes_] = model.predict_proba(values[asked])
        else:
            self.answers[asked, 0] = 1  # the only class so far

    def scores(self, row: int) -> Any:
        return self.answers[row]


def fit_tree(table: Table) -> Any:
    """Scikit-learn's, which takes categories as their codes."""
    return DecisionTreeClassifier(random_state=0).fit(table.values, table.classes)


def fit_lightgbm(table: Table, **settings: float) -> Any:
    model = LGBMClassifier(n_jobs=1, verbose=-1, random_state=0, **settings)
    nominal = np.flatnonzero(table.nominal).tolist()
    return model.fit(table.values, table.classes, categorical_feature=nominal)


class PreviousLabel:
    def __init__(self, stream: streams.Stream) -> None:
        self.classes = as_table(stream).classes
        self.certain, self.last = np.eye(self.classes.max() + 1), None

    def learn(self, row: int) -> None:
        self.last = self.certain[self.classes[row]]

    def scores(self, row: int) -> Any:
        return self.last


RIVER_TREE, RIVER_FOREST, MOA_TREE, MOA_FOREST = "river-ht", "river-arf", "moa-ht", "moa-arf"
PEERS: dict[str, Callable[[streams.Stream], Peer]] = {
    RIVER_TREE: functools.partial(River, tree.HoeffdingTreeClassifier),
    "river-hat": functools.partial(
        River, functools.partial(tree.HoeffdingAdaptiveTreeClassifier, seed=0)
    ),
    MOA_TREE: functools.partial(Moa, "HoeffdingTree"),
    "moa-hat": functools.partial(Moa, "HoeffdingAdaptiveTree"),
    "moa-efdt": functools.partial(Moa, "EFDT"),
    RIVER_FOREST: functools.partial(
        River, functools.partial(forest.ARFClassifier, n_models=10, seed=0)
    ),
    MOA_FOREST: functools.partial(Moa, "AdaptiveRandomForestClassifier", ensemble_size=10),
    "moa-srp": functools.partial(Moa, "StreamingRandomPatches", ensemble_size=10),
    "refitted-tree": functools.partial(Refitted, fit_tree),
    "lightgbm": functools.partial(Refitted, fit_lightgbm),
    "previous-label": PreviousLabel,
}

_served: dict[tuple[str, str], Scores] = {}


def served(peers: Iterable[str], names: Sequence[str]) -> dict[tuple[str, str], Scores]:
    """Each peer's answers on each stream, worked out on all cores and once in a run."""
    jobs = [(peer, name) for peer in peers for name in names if (peer, name) not in _served]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        _served.update(zip(jobs, pool.map(_serve, jobs), strict=True))
    return _served


def _serve(job: tuple[str, str]) -> Scores:
    """No peer learns from its own answers, so one pass gives them for every delay."""
    stream = streams.load(job[1])
    peer, rows = PEERS[job[0]](stream), len(stream.labels)
    scores = np.zeros((len(DELAYS), rows, len(set(stream.labels))))
    for row in range(rows):
        for index, delay in enumerate(DELAYS):
            if row + delay < rows and (answer := peer.scores(row + delay)) is not None:
                scores[index, row + delay] = answer
        peer.learn(row)
    return scores
