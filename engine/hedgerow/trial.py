"""Try an update on a model's own window: two backtests side by side, which change nothing."""

import dataclasses
import itertools
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from hedgerow import updates
from hedgerow.core import NONE
from hedgerow.data.batch import Batch, Labels
from hedgerow.errors import InputError
from hedgerow.evaluate import Answered, Backtest
from hedgerow.names import canonical
from hedgerow.overrides.answers import overridden_classes
from hedgerow.overrides.matching import Hits, Matcher
from hedgerow.overrides.override import Override
from hedgerow.reports import Difference, Trial, Update
from hedgerow.results import Verdict
from hedgerow.scoring import log_losses
from hedgerow.settings import Settings
from hedgerow.view import View

# Neighbouring rows of a stream err together, so margins come from stretches, not from rows.
STRETCHES = 30
_STUDENT_T = 2.045  # for 95%, with one degree of freedom fewer than the stretches
_STEP_ROWS = 256
_FIGURES = ("accuracy", "log_loss", "yes_rate", "yes_precision", "rebuild_rate")


def trial(view: View, update: Update, proceed: Callable[[], None]) -> Trial:
    """Each side starts empty, and answers each row before it learns it.

    Each is judged by its own classes, on the rows that both learn. `proceed` is called between
    small steps, and raises to cancel.
    """
    steps = updates.plan(view.frozen, view.settings, view.overrides, update)
    slots, rows = view.frozen.live_rows()[0].tolist(), view.frozen.window_rows
    if rows < STRETCHES:
        raise InputError(f"a trial needs {STRETCHES} rows in the window, and it has {rows}")
    banned = {feature.name for feature in view.features if feature.banned}
    present = _Side(view, view.settings, banned, {}, view.overrides)
    unused = (banned | {*update.ban, *update.drop_features}) - {*update.allow}
    proposed = _Side(view, steps.settings, unused, update.kinds, steps.overrides)
    sums = np.zeros((STRETCHES, 2, len(_FIGURES), 2))  # by side and figure: a part and its whole
    done = compared = 0
    for batch in view.window():
        for start in range(0, batch.rows, _STEP_ROWS):
            proceed()
            part = batch.take(start, start + _STEP_ROWS).in_columns()
            its_slots = slots[done : done + part.rows]
            sides = (
                present.feed(part, its_slots),
                proposed.feed(_relabelled(part, update), its_slots),
            )
            both = np.stack(sides, axis=1)
            common = np.flatnonzero(~np.isnan(both).any(axis=(1, 2, 3)))
            np.add.at(sums, (done + common) * STRETCHES // rows, both[common])
            done, compared = done + part.rows, compared + len(common)
    if not compared:
        raise InputError("the update leaves no row of the window to try it on")
    figures = {name: _difference(sums[:, :, n]) for n, name in enumerate(_FIGURES)}
    some_yes = sums[:, :, _FIGURES.index("yes_precision"), 1].any(axis=0).all()
    yes_precision = figures.pop("yes_precision")
    return Trial(rows=compared, yes_precision=yes_precision if some_yes else None, **figures)


class _Side:
    def __init__(
        self,
        view: View,
        settings: Settings,
        banned: Collection[str],
        changed: Mapping[str, str],
        overrides: Sequence[Override],
    ) -> None:
        features = [one for one in view.features if one.name not in banned]
        kinds = {one.name: changed.get(one.name, one.kind) for one in features}
        self._backtest = Backtest(settings, declared=kinds, watch=self._note)
        self._banned, self._multilabel = banned, settings.multilabel
        self._matcher = Matcher(view.frozen, overrides, settings.multilabel)
        self._noted: list[tuple[Answered, NDArray[np.bool_]]] = []

    def feed(self, batch: Batch, slots: Sequence[int]) -> NDArray[np.float64]:
        """By row and figure, a part and its whole; NaN for a row that was not learned."""
        columns = {name: its for name, its in batch.columns.items() if name not in self._banned}
        self._noted = []
        rejections = self._backtest.feed(dataclasses.replace(batch, columns=columns))
        figures = np.full((batch.rows, len(_FIGURES), 2), np.nan)
        learned = np.delete(np.arange(batch.rows), [fault.row for fault in rejections])
        hits = self._matcher.in_window(slots)
        for rows, rebuilt in self._noted:
            places, learned = np.split(learned, [len(rebuilt)])
            figures[places] = self._figures(self._overridden(rows, hits[places]), rebuilt)
        return figures

    def _note(self, rows: Answered, rebuilt: NDArray[np.bool_]) -> None:
        self._noted.append((rows, rebuilt))

    def _overridden(self, rows: Answered, hits: Hits) -> Answered:
        """An override does nothing until this side has met its class."""
        if not hits.any():
            return rows
        codes = {name: code for code, name in enumerate(self._backtest.model.class_names)}
        width: int = rows.truth.shape[1]
        labels = [codes.get(one.class_name, width) for one in self._matcher.overrides]
        given, first = overridden_classes(hits, labels, width)
        answered = (first != NONE)[:, None]
        others = answered & (not self._multilabel)
        verdicts = np.where(others, np.uint8(Verdict.MIXED_EVIDENCE), rows.verdicts)
        return rows._replace(
            known=rows.known | given,
            best=np.where(answered, first[:, None] == np.arange(width), rows.best),
            verdicts=np.where(given, np.uint8(Verdict.YES), verdicts),
            scores=np.where(given | others, given, rows.scores),
        )

    def _figures(self, rows: Answered, rebuilt: NDArray[np.bool_]) -> NDArray[np.float64]:
        yes, one = rows.known & (rows.verdicts == Verdict.YES), np.ones(len(rebuilt))
        scored = one * rows.truth.shape[1] if self._multilabel else one
        fractions = {
            "accuracy": ((rows.truth & rows.best).any(axis=1), one),
            "log_loss": (log_losses(rows.truth, rows.scores, self._multilabel), scored),
            "yes_rate": (yes.any(axis=1), one),
            "yes_precision": ((yes & rows.truth).sum(axis=1), yes.sum(axis=1)),
            "rebuild_rate": (rebuilt, one),
        }
        return np.array([fractions[name] for name in _FIGURES]).transpose(2, 0, 1)


def _relabelled(batch: Batch, update: Update) -> Batch:
    """A row that is left without a class is not learned, unless the model is multilabel."""
    if batch.labels is None or not (update.rename or update.drop):
        return batch
    names = {canonical(old): new for old, new in update.rename.items()}
    dropped = set(map(canonical, update.drop))
    kept = (itertools.filterfalse(dropped.__contains__, its) for its in batch.labels.by_row())
    labels = Labels.of([names.get(name, name) for name in its] for its in kept)
    return dataclasses.replace(batch, labels=labels)


def _difference(sums: NDArray[np.float64]) -> Difference:
    """From a ratio's two sums, by stretch and side. The margin is that of the delta method."""
    parts, wholes = sums[..., 0], sums[..., 1]
    totals = np.maximum(1, wholes.sum(axis=0))
    ratios = parts.sum(axis=0) / totals
    pulls = (parts - ratios * wholes) / totals  # of each stretch on its side's ratio
    variance = STRETCHES * np.var(pulls[:, 1] - pulls[:, 0], ddof=1)
    return Difference(float(ratios[0]), float(ratios[1]), _STUDENT_T * float(np.sqrt(variance)))
