"""A batch's answers: arrays for programs, and any one row as an `Answer` for people."""

import dataclasses
import difflib
import functools
import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from hedgerow.core import CHOSEN, NONE, RECEIPT_FORMAT, Frozen, Rows, p_value
from hedgerow.explain import advice
from hedgerow.explain.regions import gappy_features, number_text
from hedgerow.explain.render import class_text
from hedgerow.explain.rules import ClassTree
from hedgerow.reports import rule_text
from hedgerow.results import Answer, Flag, Mark, Novelty, Verdict
from hedgerow.settings import Role, Settings

MARKS_LISTED = 20  # with more classes, an answer leaves out the marks that do not matter
_RUNNERS_UP = 5
_MARKS_KEPT = 4096
_HINTED_NAMES = 8  # looking for a near spelling is slow, and many new names are no slip
_WORDS = [(verdict.mark, verdict.reason) for verdict in Verdict]

_Prediction: TypeAlias = tuple[float, float, int, int]  # score, ln p, leaf and verdict
_Absent: TypeAlias = frozenset[int]  # the features that an object lacks, and no learned one did


class Marker:
    """Puts one state's marks into words, and remembers them, as that costs more than the answer."""

    def __init__(self, model: Frozen) -> None:
        self.tree = functools.cache(functools.partial(ClassTree, model))
        kinds, gappy = model.kinds, gappy_features(model)
        # Each feature that no learned object lacked, with the one that users send for it.
        self.unfailing = [
            (feature, feature if source == NONE else source)
            for feature, (role, source) in enumerate(kinds[["role", "source"]].tolist())
            if role < Role.RECORD and feature not in gappy
        ]
        self._marks: dict[tuple[int, _Prediction, _Absent], Mark] = {}
        self._reasons: dict[tuple[int, int, _Absent], str] = {}

    def plain(self, label: int, prediction: _Prediction, absent: _Absent) -> Mark:
        if mark := self._marks.get((label, prediction, absent)):
            return mark
        score, log_p, leaf, verdict = prediction
        (word, reason), why = _WORDS[verdict], self._reason(label, leaf, absent)
        mark = Mark(self.tree(label).name, word, p_value(log_p), score, reason, why)
        if len(self._marks) < _MARKS_KEPT:
            self._marks[label, prediction, absent] = mark
        return mark

    def explained(self, label: int, prediction: _Prediction, absent: _Absent) -> Mark:
        tree = self.tree(label)
        explanation = tree.explain(tree.leaf(prediction[2]), absent)
        return dataclasses.replace(self.plain(label, prediction, absent), explanation=explanation)

    def _reason(self, label: int, predicted: int, absent: _Absent) -> str:
        if why := self._reasons.get((label, predicted, absent)):
            return why
        tree = self.tree(label)
        leaf = tree.leaf(predicted)
        region, (rows, members) = tree.region(leaf, absent), tree.counts(leaf)
        where = f"where {rule_text(region)}" if region else "over all"
        why = f"{members} of {rows} were {class_text(tree.name)} {where}"
        dropped_until, older = tree.since(predicted)
        if dropped_until:
            why += f", since a drift at object {dropped_until + 1}"
            why += f" (but for {older} from before it)" if older else ""
        if len(self._reasons) < _MARKS_KEPT:
            self._reasons[label, predicted, absent] = why
        return why


class Answers:
    """Tables are by row and class. A rejected row has no best class, and only unknown marks."""

    def __init__(
        self,
        model: Frozen,
        marker: Marker,
        rows: Rows,
        predicted: tuple[NDArray[np.void], NDArray[np.int32], NDArray[np.bool_]],
        settings: Settings,
    ) -> None:
        self._model, self._marker, self._rows, self._settings = model, marker, rows, settings
        self._predictions, self.best, self._novel = predicted
        self._strangers: dict[str, Flag] = {}
        self.classes = model.class_names
        self.rejections = rows.rejections()
        self.verdicts: NDArray[np.uint8] = self._predictions["verdict"]
        self.log_p: NDArray[np.float64] = self._predictions["log_p"]
        self.scores: NDArray[np.float32] = self._predictions["score"]

    def __len__(self) -> int:
        return len(self.best)

    @functools.cached_property
    def chosen(self) -> NDArray[np.bool_]:
        chosen: NDArray[np.bool_] = self._predictions["flags"] & CHOSEN != 0
        return chosen

    @functools.cached_property
    def flagged(self) -> NDArray[np.intp]:
        return np.flatnonzero(self._novel)

    @functools.cached_property
    def doubt(self) -> NDArray[np.float64]:
        """From 0 to 2: how close the scores are, and 1 more if the marks decide nothing."""
        scores, verdicts = self.scores.astype(np.float64), self.verdicts
        if self._settings.multilabel and self.classes:
            closeness = 1 - np.abs(2 * scores - 1).min(axis=1)
            undecided = (verdicts > Verdict.NO).any(axis=1)
        else:
            closeness = 1 - scores.max(axis=1, initial=0)
            undecided = (verdicts == Verdict.YES).sum(axis=1) != 1
        doubt: NDArray[np.float64] = closeness + undecided
        return doubt

    def features(self, row: int) -> dict[str, float | str | bool]:
        return self._rows.features(row)

    def receipt(self, row: int) -> bytes:
        """The answer as bytes, to keep until its label comes, so that it can be judged then."""
        return RECEIPT_FORMAT + self._predictions[row : row + 1].tobytes()

    def flags(self, row: int) -> tuple[Flag, ...]:
        """Warnings of values that lie outside all that the model has seen."""
        if not self._novel[row]:
            return ()
        strangers, odd = self._model.novelties(self._rows, row)
        return (*map(self._stranger, strangers), *map(self._odd, odd, odd.values()))

    def answer(self, row: int, *, explain: bool = False, all_marks: bool = False) -> Answer:
        best, names, its = self.best.item(row), self.classes, self._predictions[row]
        if best == NONE:
            return Answer(flags=self.flags(row))
        fields = (its[name].tolist() for name in ("score", "log_p", "leaf", "verdict"))
        predictions, flags = list(zip(*fields, strict=True)), its["flags"].tolist()
        ranked = sorted(range(len(names)), key=lambda c: (c != best, -predictions[c][0]))
        chosen = [c for c in ranked if flags[c] & CHOSEN]
        if len(ranked) > MARKS_LISTED and not all_marks:
            matter = {*chosen, *ranked[:_RUNNERS_UP]}
            ranked = [c for c in ranked if c in matter or predictions[c][3] == Verdict.YES]
        make, absent = self._marker.explained if explain else self._marker.plain, self._absent(row)
        marks = {names[c]: make(c, predictions[c], absent) for c in ranked}
        if aside := self._why_best(best, its):
            mark = marks[names[best]]
            marks[names[best]] = dataclasses.replace(mark, why=f"{mark.why}; {aside}")
        classes = tuple([names[c] for c in chosen])
        answer = Answer(classes, names[best], marks, self.flags(row), len(names) - len(marks))
        if not explain:
            return answer
        subject, multilabel = (self._model, self._rows, row), self._settings.multilabel
        clues = advice.clues(*subject, its["score"], best, multilabel)
        return dataclasses.replace(answer, clues=clues, precedents=advice.precedents(*subject))

    def _why_best(self, best: int, predictions: NDArray[np.void]) -> str:
        """Empty unless another class's rule has better counts than the best class's."""
        shares = self._model.shares(predictions["leaf"].tolist())
        rival = shares.index(max(shares))
        if shares[best] >= shares[rival]:
            return ""
        ours, theirs = predictions[best], predictions[rival]
        weights = self._model.classes["weight"]
        if ours["score"] < theirs["score"]:
            cause = "the concept tree chose it"
        elif self._unweighted(ours, weights[best]) < self._unweighted(theirs, weights[rival]):
            cause = "of its class weight"
        elif (leads := ours["voices"] - theirs["voices"])[0] < 0:
            leads *= self._model.counters["trust"][0]
            cause = "its clues favour it" if leads[1] >= leads[2] else "its precedents favour it"
        elif ours["estimates"][0] < theirs["estimates"][0]:
            cause = "the latest labels here favour it"
        elif self._settings.trees_per_class > 1:
            cause = "the extra trees favour it"
        else:
            cause = "the counts are small, and the wider region favours it"
        return f"it ranks above {class_text(self.classes[rival])} because {cause}"

    def _unweighted(self, prediction: np.void, weight: float) -> float:
        score = float(prediction["score"])
        return score / (weight * (1 - score) + score if self._settings.multilabel else weight)

    def _absent(self, row: int) -> _Absent:
        [values] = self._model.encode(self._rows, row, row + 1, derived=False).tolist()
        return frozenset([f for f, source in self._marker.unfailing if math.isnan(values[source])])

    def _stranger(self, name: str) -> Flag:
        if name not in self._strangers:
            message, known = f"the model has never seen {name!r:.80}", self._model.feature_names
            hinted = len(self._strangers) < _HINTED_NAMES
            if hinted and (close := difflib.get_close_matches(name[:80], known, n=1)):
                message += f"; did you mean {close[0]!r}?"
            self._strangers[name] = _flag(name, Novelty.UNKNOWN_FEATURE, message)
        return self._strangers[name]

    @functools.cached_property
    def _ranges(self) -> NDArray[np.void]:
        return self._model.ranges

    def _odd(self, feature: int, value: float | str) -> Flag:
        name, about = self._model.feature_names[feature], self._ranges[feature]
        if isinstance(value, str):
            return _flag(name, Novelty.UNSEEN_CATEGORY, f"{name} has never been {value!r:.80}")
        seen = " to ".join(number_text(float(about[end])) for end in ("low", "high"))
        past = f"has only been {seen}" if about["present"] else "has never had a value"
        return _flag(name, Novelty.OUT_OF_RANGE, f"{name} is {number_text(value)}, and {past}")


def _flag(feature: str, kind: Novelty, message: str) -> Flag:
    return Flag(feature, kind.name.lower(), message)
