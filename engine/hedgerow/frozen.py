"""A model's arrays as they were at one moment, for the code that reads them."""

import functools
from operator import gt, lt

import numpy as np

from hedgerow.arrays import copied
from hedgerow.ids import Ids
from hedgerow.layout import Forest, References
from hedgerow.schema import Schema
from hedgerow.state import State


class Frozen:
    """The trees are copied. The window is shared, so rows that have left it since are not seen."""

    def __init__(self, schema: Schema, state: State, ids: Ids) -> None:
        *changing, log_factorials = state.forest
        self.schema = schema
        self.forest = Forest._make([*map(copied, changing), log_factorials])
        self.references = References._make(map(copied, state.references))
        self.totals = copied(state.journal.totals)
        self.window = state.window
        self.ids = ids
        self.head = self.forest.head[0]
        self.classes = schema.class_names[: self.head["classes"]]
        self.features = self.forest.features[: self.head["features"]]

    def has_seen(self, row: list[float]) -> bool:
        """Whether each of a row's values is missing or within its feature's range."""
        low, high = self._ranges
        return not (any(map(lt, row, low)) or any(map(gt, row, high)))

    @functools.cached_property
    def _ranges(self) -> tuple[list[float], list[float]]:
        return self.features["low"].tolist(), self.features["high"].tolist()

    @functools.cached_property
    def gappy(self) -> frozenset[int]:
        """The features that some learned object lacked."""
        return frozenset(np.flatnonzero(self.features["present"] < self.head["learned"]).tolist())
