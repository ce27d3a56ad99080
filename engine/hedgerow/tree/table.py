"""One multi-class binary tree, grown from a whole table by the grower of the classes' trees."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hedgerow.allocation import new_head
from hedgerow.errors import InputError
from hedgerow.jit import entry
from hedgerow.layout import FEATURE, NONE, Floats, Indexes, Records
from hedgerow.limits import CATEGORIES_MAX
from hedgerow.settings import Settings
from hedgerow.tree.grow import Task, grow
from hedgerow.tree.nodes import route
from hedgerow.tree.shape import levels
from hedgerow.tree.workshop import Draft, Search, new_draft, new_search


class TableTree:
    """`values` is by row and feature, with NaN for missing and categories as codes from 0."""

    def __init__(
        self,
        values: Floats,
        nominal: Sequence[bool],
        classes: NDArray[np.integer],
        settings: Settings,
    ) -> None:
        features, heads = np.zeros(len(nominal), FEATURE), new_head(settings)
        features["nominal"], heads["features"] = nominal, len(nominal)
        self._nominal = features["nominal"]
        values = self._checked(values)
        if not len(values) or len(classes) != len(values):
            raise InputError("a table needs at least one row, and a class for each")
        self._labels, codes, sizes = np.unique(classes, return_inverse=True, return_counts=True)
        rows, categories = len(values), int(np.nanmax(values[:, self._nominal], initial=0)) + 1
        search = new_search(rows, len(nominal), categories, len(sizes))
        self._draft = draft = new_draft(rows, 2 * rows + 1, categories, len(sizes))
        draft.order[:rows], draft.bounds[0, 1:] = np.argsort(codes, kind="stable"), sizes.cumsum()
        _grow_whole(heads, search, draft, values, features)
        by_depth = levels(draft.nodes, 0)
        self.depth = len(by_depth) - 1
        self.leaves = int((draft.nodes["left"][np.concatenate(by_depth)] == NONE).sum())

    def predict(self, values: Floats) -> Indexes:
        leaves = np.empty(len(values), np.int32)
        route(self._draft.nodes, self._draft.subsets, 0, self._checked(values), leaves)
        best: Indexes = self._labels[np.diff(self._draft.bounds[leaves]).argmax(axis=1)]
        return best.astype(np.int32)

    def _checked(self, values: Floats) -> Floats:
        values = np.array(values, np.float64, order="C")
        if values.shape[1:] != self._nominal.shape or np.isinf(values).any():
            raise InputError(f"each row must have {len(self._nominal)} values, and none infinite")
        codes = values[:, self._nominal]
        if ((codes < 0) | (codes > CATEGORIES_MAX)).any():
            raise InputError(f"a category's code must be from 0 to {CATEGORIES_MAX}")
        return values


@entry
def _grow_whole(
    heads: Records, search: Search, draft: Draft, values: Floats, features: Records
) -> None:
    task = Task(0, False, np.uint64(heads[0].seed), -np.inf, 0, 0, 0)
    grow(heads[0], search, draft, values, features, task)
