"""How good scores are: log-loss, calibration and ranking, in memory that does not grow with rows.

Tables are by row and class. A class that the model did not know has a score of 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

SCORE_FLOOR = 1e-6  # or the first row of each class would make the log-loss infinite
CALIBRATION_BINS = 10
CURVE_POINTS_MAX = 200

# Scores are ranked by their log-odds, rounded: two whose odds are within 1.6% may count as a tie.
_LOG_ODDS_MAX = 16
_RANKS_A_UNIT = 64
_RANKS = 2 * _LOG_ODDS_MAX * _RANKS_A_UNIT + 1


@dataclass(frozen=True)
class Bin:
    """The answers whose score lay in one tenth of the range."""

    rows: int
    score: float  # their mean
    share: float  # that were right


@dataclass(frozen=True)
class Curve:
    """What comes of flagging the rows that score at least each threshold, highest first."""

    threshold: tuple[float, ...]
    recall: tuple[float, ...]
    precision: tuple[float, ...]
    false_alarms: tuple[float, ...]  # the share of the other rows that are flagged


@dataclass(frozen=True)
class Ranking:
    average_precision: float
    roc_auc: float | None  # None if every row is a member
    curve: Curve


def log_losses(
    truth: NDArray[np.bool_], scores: NDArray[np.float32], multilabel: bool
) -> NDArray[np.float64]:
    """Each row's, in nats; if multilabel, the sum over its classes."""
    wide = scores.astype(np.float64)
    given = np.where(truth, wide, 1 - wide if multilabel else 1)
    losses: NDArray[np.float64] = -np.log(np.maximum(given, SCORE_FLOOR)).sum(axis=1)
    return losses


class Scores:
    """Takes a stream's scores in pieces. Later pieces may have more classes."""

    def __init__(self, multilabel: bool) -> None:
        self._multilabel, self._rows, self._loss = multilabel, 0, 0.0
        self._bins = np.zeros((3, CALIBRATION_BINS))  # answers, their scores, those that were right
        self._ranks: NDArray[np.int64] = np.zeros((0, 2, _RANKS), np.int64)  # others, members

    def add(self, truth: NDArray[np.bool_], scores: NDArray[np.float32]) -> None:
        rows, classes = truth.shape
        self._widen(classes)
        self._rows += rows
        self._loss += float(log_losses(truth, scores, self._multilabel).sum())
        np.add.at(self._ranks.reshape(-1), self._places(truth, scores).ravel(), 1)
        if classes and not self._multilabel:
            top = np.arange(rows), scores.argmax(axis=1)
            truth, scores = truth[top] & (scores[top] > 0), scores[top]
        wide = scores.ravel().astype(np.float64)
        bins = np.minimum((wide * CALIBRATION_BINS).astype(np.intp), CALIBRATION_BINS - 1)
        self._bins += [np.bincount(bins, w, CALIBRATION_BINS) for w in (None, wide, truth.ravel())]

    @property
    def log_loss(self) -> float:
        """The mean by row or, if multilabel, by row and class."""
        return self._loss / max(1, self._rows * (len(self._ranks) if self._multilabel else 1))

    @property
    def calibration(self) -> Sequence[Bin]:
        """Of each row's top score or, if multilabel, of all its scores."""
        filled = self._bins.T[self._bins[0] > 0].tolist()
        return [Bin(int(rows), scores / rows, right / rows) for rows, scores, right in filled]

    @property
    def calibration_error(self) -> float:
        """The mean gap between a bin's score and its share, weighted by its rows."""
        rows, scores, right = self._bins
        return float(np.abs(scores - right).sum() / max(1, rows.sum()))

    def ranking(self, label: int) -> Ranking | None:
        """None if the class has no members."""
        if label >= len(self._ranks) or not self._ranks[label, 1].any():
            return None
        ranks = np.flatnonzero(self._ranks[label].any(axis=0))[::-1]
        others, members = self._ranks[label][:, ranks].cumsum(axis=1)
        recall, precision = members / members[-1], members / (members + others)
        false_alarms = others / max(1, others[-1])
        threshold = np.where(ranks, 1 / (1 + np.exp(_LOG_ODDS_MAX - ranks / _RANKS_A_UNIT)), 0)
        shown = _evenly_along(recall + false_alarms)
        lines = threshold, recall, precision, false_alarms
        area = np.trapezoid(np.append(0, recall), np.append(0, false_alarms))
        return Ranking(
            float(np.diff(recall, prepend=0) @ precision),
            float(area) if others[-1] else None,
            Curve(*(tuple(line[shown].tolist()) for line in lines)),
        )

    def _widen(self, classes: int) -> None:
        """The rows before a class appeared were not its members, and gave it a score of 0."""
        known = len(self._ranks)
        if classes > known:
            self._ranks = np.pad(self._ranks, ((0, classes - known), (0, 0), (0, 0)))
            self._ranks[known:, 0, 0] = self._rows
            self._bins[0, 0] += self._multilabel * self._rows * (classes - known)

    @staticmethod
    def _places(truth: NDArray[np.bool_], scores: NDArray[np.float32]) -> NDArray[np.intp]:
        with np.errstate(divide="ignore"):
            log_odds = np.log(scores / np.maximum(1 - scores, 0))
        ranks = (log_odds.clip(-_LOG_ODDS_MAX, _LOG_ODDS_MAX) + _LOG_ODDS_MAX) * _RANKS_A_UNIT
        places: NDArray[np.intp] = ranks.astype(np.intp)
        return places + (2 * np.arange(truth.shape[1]) + truth) * _RANKS


def _evenly_along(distance: NDArray[np.float64]) -> NDArray[np.intp]:
    """The points to keep of a curve, given how far along it each one lies."""
    if len(distance) <= CURVE_POINTS_MAX:
        return np.arange(len(distance))
    marks = np.linspace(distance[0], distance[-1], CURVE_POINTS_MAX)
    return np.unique(distance.searchsorted(marks))
