"""How each class has been answered of late, from the window and the record of served answers."""

import numpy as np
from numpy.typing import NDArray

from hedgerow.confusions import Confusions
from hedgerow.core import NONE, Frozen
from hedgerow.explain.regions import memberships
from hedgerow.reports import ClassQuality, Confusion

# A class is judged over the latest objects, and further back until it has enough members.
_OBJECTS_MIN = 1000
_OBJECTS_MAX = 20_000
_MEMBERS = 100
_CONFUSED_OBJECTS = 5000
_EVEN_BAND = 36  # From this band of the record on, scores are at least ½.


class LatestAnswers:
    """The window's latest rows whose answers are known, newest first."""

    def __init__(self, model: Frozen) -> None:
        slots = model.live_rows()[0][::-1][:_OBJECTS_MAX]
        best = model.arrivals_at(slots.tolist())[0].astype(np.intp)
        slots, best = slots[best != NONE], best[best != NONE]
        wanted = np.minimum(_MEMBERS, model.classes["rows"]).astype(np.int64)
        parts = [np.zeros((0, len(wanted)), np.bool_)]
        for start in range(0, len(slots), _OBJECTS_MIN):
            if start >= _CONFUSED_OBJECTS and (wanted <= 0).all():
                break
            parts.append(memberships(model, slots[start : start + _OBJECTS_MIN].tolist()) != 0)
            wanted -= parts[-1].sum(axis=0)
        self._model, self._truth = model, np.concatenate(parts)
        self._slots, self._best = slots[: len(self._truth)], best[: len(self._truth)]

    def confusions(self) -> list[Confusion]:
        found, oldest_first = Confusions(), slice(_CONFUSED_OBJECTS - 1, None, -1)
        ids = self._model.ids_at(self._slots[oldest_first].tolist())
        found.add(self._truth[oldest_first], self._best[oldest_first], ids)
        return found.commonest(self._model.class_names)

    def quality(self, label: int, multilabel: bool) -> ClassQuality:
        members, others = self._by_band(label)
        precision = members.cumsum() / np.maximum(1e-9, (members + others).cumsum())
        average = float((members * precision).sum() / members.sum()) if members.any() else None
        if multilabel:  # The window keeps only each answer's best class.
            hits, false = (its[:-_EVEN_BAND].sum() for its in (members, others))
            counts = members.sum() + others.sum(), members.sum(), hits + false, hits
        else:
            places = np.flatnonzero(self._truth[:, label])
            end = places[_MEMBERS - 1] + 1 if len(places) >= _MEMBERS else _OBJECTS_MAX
            end = max(end, _OBJECTS_MIN)
            true, answered = self._truth[:end, label], self._best[:end] == label
            counts = len(true), true.sum(), answered.sum(), (true & answered).sum()
        rows, true_rows, answers, right = (round(float(count)) for count in counts)
        return ClassQuality(
            objects=rows,
            members=true_rows,
            answers=answers,
            right=right,
            recall=right / true_rows if true_rows else None,
            precision=right / answers if answers else None,
            average_precision=average,
        )

    def _by_band(self, label: int) -> NDArray[np.float64]:
        """The members and the others by their score for a class, highest first."""
        groups = [self._model.record(label, group)[2:, ::-1] for group in (0, 1)]
        table: NDArray[np.float64] = np.sum(groups, axis=0, dtype=np.float64)
        # The record leaves out the others in the lowest band, so the class's share stands in.
        share = max(1, self._model.classes["rows"][label]) / max(1, self._model.window_rows)
        table[1, -1] += max(0.0, table[0].sum() / share - table.sum())
        return table
