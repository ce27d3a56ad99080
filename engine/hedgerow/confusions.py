"""Which classes are taken for which, with examples."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hedgerow.reports import Confusion

CONFUSIONS_LISTED = 10
_EXAMPLES = 3


class Confusions:
    """Takes a stream's answers in pieces, oldest first."""

    def __init__(self) -> None:
        self._members, self._pairs = Counter[int](), Counter[tuple[int, int]]()
        self._ids = defaultdict[tuple[int, int], deque[str]](lambda: deque(maxlen=_EXAMPLES))

    def add(self, truth: NDArray[np.bool_], best: NDArray[np.intp], ids: Sequence[str]) -> None:
        """`truth` is by row and class. A row whose `best` is negative was given no answer."""
        rows, labels = truth.nonzero()
        self._members.update(labels.tolist())
        wrong = (best[rows] >= 0) & ~truth[rows, best[rows]]
        for row, label in zip(rows[wrong].tolist(), labels[wrong].tolist(), strict=True):
            pair = label, best.item(row)
            self._pairs[pair] += 1
            if ids[row]:
                self._ids[pair].appendleft(ids[row])

    def commonest(self, classes: Sequence[str]) -> list[Confusion]:
        return [
            Confusion(
                label=classes[label],
                answered=classes[best],
                rows=rows,
                share=rows / self._members[label],
                ids=tuple(self._ids[label, best]),
            )
            for (label, best), rows in self._pairs.most_common(CONFUSIONS_LISTED)
        ]
