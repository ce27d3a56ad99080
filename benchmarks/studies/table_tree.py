"""One multi-class binary tree, grown from a whole table by the grower of the classes' trees."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hedgerow.core import NONE, grow_table
from hedgerow.settings import Settings


class TableTree:
    """`values` is by row and feature, with NaN for missing and categories as codes from 0."""

    def __init__(
        self,
        values: NDArray[np.float64],
        nominal: Sequence[bool],
        classes: NDArray[np.integer],
        settings: Settings,
    ) -> None:
        labels, sizes = np.unique(classes, return_counts=True)
        by_class = values[np.argsort(classes, kind="stable")]
        self._nodes, subsets, counts = grow_table(settings, by_class, nominal, sizes.tolist())
        self._subsets = np.unpackbits(subsets.view(np.uint8), axis=1, bitorder="little")
        self._labels = labels[counts.argmax(axis=1)]
        self.depth, self.leaves, level = -1, 0, np.array([0])
        while len(level):
            left = self._nodes["left"][level]
            self.depth, self.leaves = self.depth + 1, self.leaves + int((left == NONE).sum())
            level = (left[left != NONE, None] + np.arange(2)).ravel()

    def predict(self, values: NDArray[np.float64]) -> NDArray[np.integer]:
        places = np.zeros(len(values), np.intp)
        while len(rows := np.flatnonzero(self._nodes["left"][places] != NONE)):
            nodes = self._nodes[places[rows]]
            cells, width = values[rows, nodes["feature"]], self._subsets.shape[1]
            codes = np.nan_to_num(cells).clip(0, width - 1).astype(np.intp)
            in_subset = (cells < width) & self._subsets[places[rows], codes]
            left = np.where(nodes["nominal"], in_subset, cells <= nodes["threshold"])
            places[rows] = nodes["left"] + 1 - np.where(cells != cells, nodes["missing_left"], left)
        return self._labels[places]
