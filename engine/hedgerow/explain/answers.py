"""A batch's answers: arrays for programs, and any one row as an `Answer` for people."""

import dataclasses
import difflib
import functools
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from hedgerow.core import CHOSEN, NONE, Frozen, Rows, write_receipt
from hedgerow.explain import advice
from hedgerow.explain.regions import number_text
from hedgerow.explain.render import class_text
from hedgerow.explain.rules import ClassTree
from hedgerow.reports import rule_text
from hedgerow.results import Answer, Flag, Mark, Novelty, Verdict
from hedgerow.settings import Settings

MARKS_LISTED = 20  # with more classes, an answer leaves out the marks that do not matter
_RUNNERS_UP = 5
_REASONS_KEPT = 4096
_HINTED_NAMES = 8  # looking for a near spelling is slow, and many new names are no slip
_WORDS = [(verdict.mark, verdict.reason) for verdict in Verdict]

_Absent: TypeAlias = frozenset[int]  # the features that an object lacks, and no learned one did


class Marker:
    """Puts one state's rules into words, and remembers them, as that costs more than the answer."""

    def __init__(self, model: Frozen) -> None:
        self.tree = functools.cache(functools.partial(ClassTree, model))
        self.why = functools.lru_cache(_REASONS_KEPT)(functools.partial(_why, self.tree))
        near = functools.partial(difflib.get_close_matches, possibilities=model.feature_names, n=1)
        self.near_spellings = functools.lru_cache(_REASONS_KEPT)(near)


def _why(trees: Callable[[int], ClassTree], label: int, predicted: int, absent: _Absent) -> str:
    tree = trees(label)
    leaf = tree.leaf(predicted)
    region, (rows, members) = tree.region(leaf, absent), tree.counts(leaf)
    where = f"where {rule_text(region)}" if region else "over all"
    why = f"{members} of {rows} were {class_text(tree.name)} {where}"
    dropped_until, older = tree.since(predicted)
    if dropped_until:
        why += f", since a drift at object {dropped_until + 1}"
        why += f" (but for {older} from before it)" if older else ""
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
        self._unknown_names: dict[str, Flag] = {}
        self.classes = model.class_names
        self.rejections = rows.rejections()

    @property
    def verdicts(self) -> NDArray[np.uint8]:
        return self._predictions["verdict"]

    @property
    def log_p(self) -> NDArray[np.float64]:
        return self._predictions["log_p"]

    @property
    def scores(self) -> NDArray[np.float32]:
        return self._predictions["score"]

    def __len__(self) -> int:
        return len(self.best)

    @functools.cached_property
    def chosen(self) -> NDArray[np.bool_]:
        chosen: NDArray[np.bool_] = self._predictions["flags"] & CHOSEN != 0
        return chosen

    @property
    def flagged(self) -> NDArray[np.intp]:
        return self._novel.nonzero()[0]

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
        return write_receipt(self._predictions, row)

    def flags(self, row: int) -> tuple[Flag, ...]:
        """Warnings of values that lie outside all that the model has seen."""
        if not self._novel[row]:
            return ()
        unknown, odd = self._model.novelties(self._rows, row)
        return (*map(self._unknown_name, unknown), *map(self._odd, odd, odd.values()))

    def answer(self, row: int, *, explain: bool = False, all_marks: bool = False) -> Answer:
        best, names = self.best.item(row), self.classes
        if best == NONE:
            return Answer(flags=self.flags(row))
        ranked, rival = self._model.ranked(self._predictions, row, best)
        absent, marks, classes = self._model.absent(self._rows, row), {}, []
        listed = len(ranked) if all_marks or len(ranked) <= MARKS_LISTED else _RUNNERS_UP
        for rank, (label, score, p_value, leaf, verdict, chosen) in enumerate(ranked):
            if chosen:
                classes.append(names[label])
            elif rank >= listed and verdict != Verdict.YES:
                continue
            why, explanation = self._marker.why(label, leaf, absent), None
            if label == best and rival != NONE:
                why += f"; {self._why_best(best, rival, self._predictions[row])}"
            if explain:
                tree = self._marker.tree(label)
                explanation = tree.explain(tree.leaf(leaf), absent)
            word, reason = _WORDS[verdict]
            marks[names[label]] = Mark(names[label], word, p_value, score, reason, why, explanation)
        answer = Answer(
            tuple(classes), names[best], marks, self.flags(row), len(names) - len(marks)
        )
        if not explain:
            return answer
        subject, multilabel = (self._model, self._rows, row), self._settings.multilabel
        clues = advice.clues(*subject, self.scores[row], best, multilabel)
        return dataclasses.replace(answer, clues=clues, precedents=advice.precedents(*subject))

    def _why_best(self, best: int, rival: int, predictions: NDArray[np.void]) -> str:
        """For when another class's rule has better counts than the best class's."""
        ours, theirs = predictions[best], predictions[rival]
        weights = self._model.classes["weight"]
        if ours["score"] < theirs["score"]:
            cause = "the concept tree chose it"
        elif self._unweighted(ours, weights[best]) < self._unweighted(theirs, weights[rival]):
            cause = "of its class weight"
        elif (leads := ours["voices"] - theirs["voices"])[0] < 0:
            weights = self._model.voice_weights[1:, 0]
            adviser = self._settings.consulted[(leads[1 : 1 + len(weights)] * weights).argmax()]
            cause = f"its {'precedents' if adviser == 'precedents' else 'clues'} favour it"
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

    def _unknown_name(self, name: str) -> Flag:
        if name not in self._unknown_names:
            message = f"the model has never seen {name!r:.80}"
            hinted = len(self._unknown_names) < _HINTED_NAMES
            if hinted and (close := self._marker.near_spellings(name[:80])):
                message += f"; did you mean {close[0]!r}?"
            self._unknown_names[name] = _flag(name, Novelty.UNKNOWN_FEATURE, message)
        return self._unknown_names[name]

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
