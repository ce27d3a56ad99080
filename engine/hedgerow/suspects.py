"""The window's labels that are probably wrong, by cross-validation in scratch models."""

import dataclasses
import hashlib
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from hedgerow.core import NONE, TRAITS
from hedgerow.data.batch import Batch, Column
from hedgerow.errors import InputError
from hedgerow.explain.regions import memberships
from hedgerow.model import Model
from hedgerow.reports import Suspect
from hedgerow.view import View

FOLDS = 5
ROWS_MIN = 30
_LEARNED_ROWS_MAX = 12_000  # by each scratch model; more would take longer and add little
_STEP_ROWS = 256


def suspects(view: View, limit: int, proceed: Callable[[], None] = lambda: None) -> list[Suspect]:
    """The likeliest first. Each row with an id is judged by a model that never saw its label.

    Rows from before a drift are left out, since their labels were right in their time. `proceed`
    is called between small steps, and raises to cancel.
    """
    if limit < 1:
        raise InputError(f"the limit on suspects must be at least 1, not {limit}")
    slots = np.array(view.frozen.current_rows(), np.intp)
    if len(slots) < ROWS_MIN:
        raise InputError(f"suspects need {ROWS_MIN} rows in the window, and it has {len(slots)}")
    seed = hashlib.shake_128(str(view.settings.seed).encode())
    slots = slots[np.argsort(np.frombuffer(seed.digest(8 * len(slots)), "<u8"), kind="stable")]
    named = np.array(list(map(bool, view.frozen.ids_at(slots.tolist()))))
    if not named.any():
        raise InputError("no row of the window has an id to name a suspect by; learn with ids")
    folds, found = np.arange(len(slots)) % FOLDS, list[Suspect]()
    for fold in np.unique(folds[named]):
        model = _scratch_model(view)
        for _, batch in _steps(view, slots[folds != fold][:_LEARNED_ROWS_MAX], proceed):
            model.learn(batch)
        for part, batch in _steps(view, slots[named & (folds == fold)], proceed):
            found += _judge(view, part, model.view(), batch)
        found = sorted(found, key=lambda one: (-one.score, one.id))[:limit]
    return found


def _scratch_model(view: View) -> Model:
    settings = dataclasses.replace(view.settings, class_weights={}, strategy="a", entity="")
    left_out = _left_out(view)
    return Model(
        settings, {one.name: one.kind for one in view.features if one.name not in left_out}
    )


def _left_out(view: View) -> set[str]:
    return {one.name for one in view.features if one.banned} | {*view.settings.entities}


def _history_columns(view: View, slots: list[int]) -> dict[str, Column]:
    """Rows keep the history that they had, since a shuffled sample could not give it again."""
    model, kinds = view.frozen, view.frozen.kinds
    derived = np.flatnonzero(kinds["from_past"] & ~kinds["idle"]).tolist()
    codes = [code for code in derived if TRAITS[kinds["traits"][code]].source == "entity"]
    values = model.rows_at(slots if codes else [])[0]
    return {f"history {code}": Column(values[:, code]) for code in codes}


def _steps(
    view: View, slots: NDArray[np.intp], proceed: Callable[[], None]
) -> Iterator[tuple[list[int], Batch]]:
    """Rows in small batches without their ids and banned features, each after its slots."""
    left_out, done = _left_out(view), 0
    for batch in view.window(slots.tolist()):
        for start in range(0, batch.rows, _STEP_ROWS):
            proceed()
            part = batch.take(start, start + _STEP_ROWS).in_columns()
            columns = {name: its for name, its in part.columns.items() if name not in left_out}
            taken = slots[done : done + part.rows].tolist()
            columns |= _history_columns(view, taken)
            yield taken, dataclasses.replace(part, columns=columns, ids=None)
            done += part.rows


def _judge(view: View, slots: list[int], judge: View, batch: Batch) -> Iterator[Suspect]:
    answers, names = judge.classify(batch), view.classes
    truth, ids = memberships(view.frozen, slots) != 0, view.frozen.ids_at(slots)
    scores = np.zeros(truth.shape)
    scores[:, list(map(names.index, answers.classes))] = answers.scores
    for row in np.flatnonzero(answers.best != NONE).tolist():
        has, its = truth[row], scores[row]
        if view.settings.multilabel:
            against = np.where(has, 1 - its, its)
            worst = int(against.argmax())
            label, likely = (names[worst], "") if has[worst] else ("", names[worst])
            score, outranked = float(against[worst]), against[worst] > 0.5
        else:
            given, other = int(has.argmax()), int(np.where(has, -1, its).argmax())
            label, likely = names[given], names[other]
            score, outranked = float(1 - its[given]), its[other] > its[given]
        if outranked:
            yield Suspect(ids[row], label, likely, score)
