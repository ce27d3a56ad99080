"""Flags for the values that lie outside all that a model has seen."""

import difflib
import functools

import numpy as np
from numpy.typing import NDArray

from hedgerow.batch import Batch
from hedgerow.concepts.regions import number_text
from hedgerow.encoding import as_categories, has_number, has_text
from hedgerow.frozen import Frozen
from hedgerow.layout import Floats, Records
from hedgerow.results import Flag, Novelty
from hedgerow.schema import UNNAMED

_HINTED_NAMES = 8  # looking for a near spelling is slow, and many new names are no slip


class Novelties:
    def __init__(self, model: Frozen, batch: Batch, values: Floats) -> None:
        self._model, self._batch, self._values = model, batch, values

    @functools.cached_property
    def _strangers(self) -> list[tuple[Flag, NDArray[np.bool_]]]:
        """For each name that the model lacks, its flag and the rows that have a value in it."""
        known, strangers = self._model.schema.features, list[tuple[Flag, NDArray[np.bool_]]]()
        for name in sorted(self._batch.columns.keys() - known.keys()):
            column, message = self._batch.columns[name], f"the model has never seen {name!r:.80}"
            hinted = len(strangers) < _HINTED_NAMES
            if hinted and (close := difflib.get_close_matches(name[:80], known, n=1)):
                message += f"; did you mean {close[0]!r}?"
            present = np.broadcast_to(has_number(column) | has_text(column), self._batch.rows)
            strangers.append((_flag(name, Novelty.UNKNOWN_FEATURE, message), present))
        return strangers

    @functools.cached_property
    def by_row(self) -> NDArray[np.bool_]:
        about, values = self._model.features, self._values
        lowest, highest = values.min(axis=1, initial=np.inf), values.max(axis=1, initial=-np.inf)
        within = (lowest >= about["low"]) & (highest <= about["high"])  # false where any is missing
        flagged = np.zeros(self._batch.rows, np.bool_)
        if len(suspects := (~within).nonzero()[0]):
            flagged |= _outside(about[suspects, None], values[suspects]).any(axis=0)
        for _, present in self._strangers:
            flagged |= present
        return flagged

    def flags(self, row: int) -> tuple[Flag, ...]:
        if not self.by_row[row]:
            return ()
        odd_features = np.flatnonzero(_outside(self._model.features, self._values[:, row])).tolist()
        odd = [self._odd(feature, row) for feature in odd_features]
        return (*(flag for flag, present in self._strangers if present[row]), *odd)

    def _odd(self, feature: int, row: int) -> Flag:
        name, about = self._model.schema.feature_names[feature], self._model.features[feature]
        value = float(self._values[feature, row])
        if about["nominal"] and value == UNNAMED:
            texts, codes = as_categories(self._batch.columns[name].take(slice(row, row + 1)), 1)
            message = f"{name} has never been {texts[codes[0]]!r:.80}"
            return _flag(name, Novelty.UNSEEN_CATEGORY, message)
        seen = " to ".join(number_text(float(about[end])) for end in ("low", "high"))
        past = f"has only been {seen}" if about["present"] else "has never had a value"
        return _flag(name, Novelty.OUT_OF_RANGE, f"{name} is {number_text(value)}, and {past}")


def _outside(about: Records, values: Floats) -> NDArray[np.bool_]:
    """UNNAMED lies above a feature's codes, unless it has been learned."""
    outside: NDArray[np.bool_] = (values < about["low"]) | (values > about["high"])
    return outside


def _flag(feature: str, kind: Novelty, message: str) -> Flag:
    return Flag(feature, kind.name.lower(), message)
