"""A batch's answers: arrays for programs, and any one row as an `Answer` for people."""

import dataclasses
import difflib
import functools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from hedgerow.core import CHOSEN, FOR, NONE, Frozen, Rows, advisers_for, write_receipt
from hedgerow.explain import advice
from hedgerow.explain.regions import number_text
from hedgerow.explain.render import class_text
from hedgerow.explain.why import Absent, Reasons, Said, marks_by_record
from hedgerow.mail import cut_notice
from hedgerow.results import Answer, Explanation, Flag, Mark, Novelty, Verdict
from hedgerow.settings import Settings

MARKS_LISTED = 20  # with more classes, an answer leaves out the marks that do not matter
_BY_PRECEDENT = ("precedents", "class_means", "neighbours")
_RUNNERS_UP = 5
_SPELLINGS_KEPT = 4096
_ABSENCES_FLAGGED = 3
_HINTED_NAMES = 8  # looking for a near spelling is slow, and many new names are no slip
_WORDS = [(verdict.mark, verdict.reason) for verdict in Verdict]


class Marker(Reasons):
    """Also keeps the names that are near to those that callers have misspelled."""

    def __init__(self, model: Frozen) -> None:
        super().__init__(model)
        near = functools.partial(difflib.get_close_matches, possibilities=model.feature_names, n=1)
        self.near_spellings = functools.lru_cache(_SPELLINGS_KEPT)(near)


class Answers:
    """Tables are by row and class. A rejected row has no best class, and only unknown marks."""

    def __init__(
        self,
        model: Frozen,
        marker: Marker,
        rows: Rows,
        predicted: tuple[NDArray[np.void], NDArray[np.int32], NDArray[np.bool_]],
        settings: Settings,
        alpha: float,
        ids: Sequence[str] | None = None,
    ) -> None:
        self._ids = ids if settings.entity else None
        self._alpha = alpha
        self._served = marks_by_record(settings)
        self._model, self._marker, self._rows, self._settings = model, marker, rows, settings
        self._predictions, self.best, self._novel = predicted
        self._unknown_names: dict[str, Flag] = {}
        self.classes = model.class_names
        self.rejections, self._cut = rows.rejections(), rows.cut_texts()
        if self._cut:
            self._novel[list(self._cut)] = True

    @property
    def verdicts(self) -> NDArray[np.uint8]:
        return self._predictions["verdict"]

    @property
    def log_p(self) -> NDArray[np.float64]:
        return self._predictions["log_p"]

    @property
    def yes_log_p(self) -> NDArray[np.float64]:
        """The logarithm of the least α at which a class is a yes; infinite if there is none."""
        return np.where(self._predictions["flags"] & FOR, self._predictions["log_p"], np.inf)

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

    def likeliest(self, row: int) -> list[int]:
        """Every class, by falling score."""
        return list((-self.scores[row]).argsort(kind="stable").tolist())

    def override_names(self) -> dict[int, str]:
        """By row, for the rows whose best class an override gave."""
        return {}

    def absent_columns(self) -> list[str]:
        """The features that every learned object had, and no row of this batch has."""
        found = self._model.always_present(self._rows) if len(self) else []
        return [self._model.feature_names[feature] for feature in found]

    def features(self, row: int) -> dict[str, float | str | bool]:
        return self._rows.features(row)

    def id(self, row: int) -> str:
        """Empty unless the model has entities, whose history goes by it."""
        return self._ids[row] if self._ids else ""

    def receipt(self, row: int) -> bytes:
        """The answer as bytes, to keep until its label comes, so that it can be judged then."""
        return write_receipt(self._predictions, row)

    def flags(self, row: int) -> tuple[Flag, ...]:
        """Warnings of values that lie outside all that the model has seen."""
        if not self._novel[row]:
            return ()
        unknown, odd = self._model.novelties(self._rows, row)
        return (
            *map(self._unknown_name, unknown),
            *map(self._odd, odd, odd.values()),
            *self._gaps(row),
            *(_flag(name, Novelty.CUT_TEXT, cut_notice(name)) for name in self._cut.get(row, ())),
        )

    def _gaps(self, row: int) -> Iterator[Flag]:
        lacked, misfits, strange = self._model.gaps(self._rows, row)
        names = self._model.feature_names
        for name in (names[feature] for feature in misfits):
            message = f"{name} is {self._rows.features(row)[name]!r:.80}, which counts as missing"
            yield _flag(name, Novelty.MISSING_FEATURE, message)
        absent = [names[feature] for feature in lacked if feature not in misfits and self._served]
        for count, name in enumerate(absent[:_ABSENCES_FLAGGED], 1):
            more = len(absent) - count if count == _ABSENCES_FLAGGED else 0
            message = f"{name} is missing, though nearly every learned object had it"
            yield _flag(
                name, Novelty.MISSING_FEATURE, message + f"; so are {more} more" * (more > 0)
            )
        if strange and self._served:
            kinds, sent = self._model.kinds["worded"], self._rows.features(row)
            name = next(
                name for name, worded in zip(names, kinds, strict=True) if worded and name in sent
            )
            yield _flag(
                name, Novelty.UNFAMILIAR, f"the words of {name} are mostly new to the model"
            )

    def answer(self, row: int, *, explain: bool = False, all_marks: bool = False) -> Answer:
        best, names = self.best.item(row), self.classes
        if best == NONE:
            return Answer(flags=self.flags(row))
        ranked, rival = self._model.ranked(self._predictions, row, best)
        absent, marks, classes = self._model.absent(self._rows, row), {}, []
        listed = len(ranked) if all_marks or len(ranked) <= MARKS_LISTED else _RUNNERS_UP
        for rank, said in enumerate(map(Said._make, ranked)):
            name = names[said.label]
            if said.flags & CHOSEN:
                classes.append(name)
            elif rank >= listed and said.verdict != Verdict.YES:
                continue
            why = self._marker.why(said, absent, self._served)
            if said.label == best and rival != NONE:
                why += f"; {self._why_best(best, rival, self._predictions[row])}"
            explanation = self._explain(said, absent) if explain else None
            word, reason = _WORDS[said.verdict]
            marks[name] = Mark(name, word, said.p_value, said.score, reason, why, explanation)
        answer = Answer(
            tuple(classes), names[best], marks, self.flags(row), len(names) - len(marks)
        )
        if not explain:
            return answer
        subject, multilabel = (self._model, self._rows, row), self._settings.multilabel
        clues = advice.clues(*subject, self.scores[row], best, multilabel)
        return dataclasses.replace(answer, clues=clues, precedents=advice.precedents(*subject))

    def _explain(self, said: Said, absent: Absent) -> Explanation:
        tree = self._marker.tree(said.label)
        verdict, p_value = self._marker.rule_mark(said.label, said.leaf, self._alpha)
        explanation = tree.explain(tree.leaf(said.leaf), absent)
        return dataclasses.replace(explanation, verdict=Verdict(verdict).mark, p_value=p_value)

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
            adviser = advisers_for(self._settings, True)[
                (leads[1:][: len(weights)] * weights).argmax()
            ]
            cause = f"its {'precedents' if adviser in _BY_PRECEDENT else 'clues'} favour it"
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
