"""A backtest's confusions, with examples named as the file names them."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from hedgerow.confusions import Confusions
from hedgerow.evaluate import Answered
from hedgerow.reports import Confusion
from hedgerow.results import Rejection
from hedgerow_service.cli.files.reader import Piece


class FileConfusions:
    """Answers come in the order of their rows, but later if labels are delayed."""

    def __init__(self) -> None:
        self._confusions, self._names, self._answers = Confusions(), deque[str](), deque[Answered]()
        self._before_test = 0  # So many learned rows' answers are yet to come.

    def add_rows(self, piece: Piece, rejections: Sequence[Rejection]) -> None:
        ids, rejected = piece.batch.ids, {fault.row for fault in rejections}
        accepted = (row for row in range(piece.batch.rows) if row not in rejected)
        for row in accepted:
            self._names.append(ids[row] if ids and ids[row] else f"row {piece.rows[row]}")
        self._match()

    def add_answers(self, answered: Answered) -> None:
        self._answers.append(answered)

    def begin_test(self) -> None:
        self._confusions, self._before_test = Confusions(), len(self._names)

    def commonest(self, support: Mapping[str, int]) -> list[Confusion]:
        """`support` has the scored rows of each class, in the order of the answers' columns."""
        self._match()
        found = self._confusions.commonest(list(support))
        return [replace(one, share=one.rows / support[one.label]) for one in found]

    def _match(self) -> None:
        while self._answers:
            answered = self._answers.popleft()
            names = [self._names.popleft() for _ in answered.truth]
            if self._before_test:
                self._before_test -= len(names)
            elif answered.best.size:
                best = np.where(answered.best.any(axis=1), answered.best.argmax(axis=1), -1)
                self._confusions.add(answered.truth, best, names)
