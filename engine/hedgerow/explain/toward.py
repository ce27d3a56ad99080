"""A small change to an object that would earn it a yes for a class.

The search starts from the object, and from the shortest way into each of the class's rules. While
there is no yes, it adds the edit that raises the score most. It then takes back as much as it can.
Every step is checked by classifying. The result has the fewest features, and then the least
distance, of the changes that were tried.
"""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.core.answers.clues import weigh_clues
from hedgerow.data.batch import Batch
from hedgerow.errors import InputError
from hedgerow.explain.changes import Change, Subject, Value
from hedgerow.explain.render import class_text
from hedgerow.names import canonical, members
from hedgerow.reports import Complex, rule_text
from hedgerow.results import Toward, Verdict

if TYPE_CHECKING:
    from hedgerow.view import View

_RULES = 64  # The nearest so many are tried as they are.
_STARTS = 4  # The search goes on from the nearest so many.
_ADDED_EDITS = 6
_FEATURES = 32
_FINALISTS = 6
_REFINEMENTS = 4
_CELLS_MAX = 5_000_000  # Edits stop being added after so many values have been classified.
_CHARACTERS_PER_CELL = 4


def toward(
    view: "View",
    features: Mapping[Any, object],
    name: str,
    alpha: float | None = None,
    fixed: Iterable[object] = (),
    id: str = "",
) -> Toward:
    """No change is proposed to the `fixed` features. The `id` finds the history that it had."""
    (concept,), (alpha, _) = view.concepts(name), view.settings.query(alpha, None)
    name, label = concept.name, view.classes.index(concept.name)
    subject = Subject(view, features, label, _known_features(view, fixed))
    change = _Search(view, subject, label, alpha, concept.complexes, id).run()
    if change is None:
        return Toward(name, False, why=_why_not(view, label, alpha, concept.complexes, subject))
    changed = subject.changed(change)
    answer = view.classify_one(changed, alpha, "a", explain=True, all_marks=True, id=id)
    return Toward(name, True, subject.edits(change), answer[name].why, answer[name].explanation)


def _known_features(view: "View", fixed: object) -> frozenset[str]:
    """A misspelled name would otherwise leave its feature free without a word."""
    names, known = frozenset(map(canonical, members(fixed))), {one.name for one in view.features}
    if unknown := sorted(names - known):
        raise InputError(f"the model has no feature {unknown[0]!r:.80} to keep fixed")
    return names


def _why_not(
    view: "View", label: int, alpha: float, rules: Sequence[Complex], subject: Subject
) -> str:
    name, rules = class_text(view.classes[label]), [one for one in rules if one.p_value < alpha]
    if not rules:
        return f"no rule has the evidence to give {name} a yes at alpha {alpha:g}"
    blocks = [subject.unmet_for_good(rule) for rule in rules]
    if not all(blocks):
        return f"no change that was tried earns {name} a yes at alpha {alpha:g}"
    needs = f'a yes for {name} needs "{rule_text(blocks[0])}"'
    if all(one.feature in subject.sources for one in blocks[0]):
        return f"{needs}, and that is fixed"
    return (
        f"{needs}, which comes from the text or from an id's record; no change to those can be"
        " proposed"
    )


class _Search:
    def __init__(
        self,
        view: "View",
        subject: Subject,
        label: int,
        alpha: float,
        rules: Sequence[Complex],
        id: str,
    ) -> None:
        self._view, self._subject, self._label, self._alpha = view, subject, label, alpha
        self._rules, self._cells, self._id = rules, 0, id
        texts = (value for value in subject.changed({}).values() if isinstance(value, str))
        self._row_cells = len(view.features) + sum(map(len, texts)) // _CHARACTERS_PER_CELL

    def run(self) -> Change | None:
        if self._earning([{}]):
            return {}
        size = self._subject.size
        ways = sorted(filter(None, map(self._subject.way_into, self._rules)), key=size)[:_RULES]
        found, starts = self._earning(ways), [{}, *ways[:_STARTS]]
        # An object that lacks usual values may get no mark until it has them.
        gaps = {name: its[0] for name, its in self._choices.items() if self._subject.lacks(name)}
        if gaps:
            starts += [gaps | start for start in starts]
        for start in starts:
            found += self._extend(start, min(map(len, found), default=len(start) + _ADDED_EDITS))
        finalists = sorted(map(self._drop_edits, sorted(found, key=size)[:_FINALISTS]), key=size)
        fewest = [change for change in finalists if len(change) == len(finalists[0])]
        return min(map(self._shorten, fewest), key=size, default=None)

    @functools.cached_property
    def _choices(self) -> dict[str, list[Value]]:
        """Values to try. Of many features: the rules', and those that weigh against the class."""
        model, free = self._view.frozen, self._subject.free
        names = [one.feature for rule in self._rules for one in rule.region]
        if len(free) > _FEATURES:
            weights = weigh_clues(model, self._subject.rows, 0, self._label, [])
            against = sorted((key for key in weights if weights[key] < 0), key=weights.__getitem__)
            names += [model.feature_names[feature] for feature, _ in against]
        names = [name for name in dict.fromkeys([*names, *free]) if name in free][:_FEATURES]
        return {name: values for name in names if (values := self._subject.typical(name))}

    def _classify(self, changes: Sequence[Change]) -> tuple[NDArray[np.bool_], NDArray[np.float32]]:
        """Whether each earns the yes, and its score."""
        self._cells += len(changes) * self._row_cells
        objects = [self._subject.changed(change) for change in changes]
        batch = Batch.from_objects(objects, ids=[self._id] * len(objects) if self._id else None)
        answers = self._view.classify(batch, self._alpha, "a")
        return answers.verdicts[:, self._label] == Verdict.YES, answers.scores[:, self._label]

    def _earning(self, changes: Sequence[Change]) -> list[Change]:
        if not changes:
            return []
        return [changes[place] for place in self._classify(changes)[0].nonzero()[0].tolist()]

    def _extend(self, change: Change, most_edits: int) -> list[Change]:
        """Add or deepen one edit at a time, and return the first changes that earn the yes."""
        earned, [best] = self._classify([change])
        if earned[0]:
            return [change]
        for _ in range(_ADDED_EDITS):
            trials = [
                change | {name: value}
                for name, values in self._choices.items()
                if name in change or len(change) < most_edits
                for value in values
            ]
            if not trials or self._cells > _CELLS_MAX:
                break
            earned, scores = self._classify(trials)
            if earned.any():
                found = sorted((trials[n] for n in np.flatnonzero(earned)), key=self._subject.size)
                return list({tuple(one): one for one in reversed(found)}.values())
            if scores.max() <= best:
                break
            change, best = trials[scores.argmax()], scores.max()
        return []

    def _drop_edits(self, change: Change) -> Change:
        while earning := self._earning(
            [{name: to for name, to in change.items() if name != dropped} for dropped in change]
        ):
            change = min(earning, key=self._subject.size)
        return change

    def _shorten(self, change: Change) -> Change:
        """Bring each number as near to the object's own as still earns the yes."""
        for name in change:
            near = None
            for _ in range(_REFINEMENTS):
                if not (numbers := self._subject.between(name, near, change[name])):
                    break
                earned = self._classify([change | {name: number} for number in numbers])[0]
                first = int(earned.argmax()) if earned.any() else len(numbers)
                change = change | {name: numbers[first]} if earned.any() else change
                near = numbers[first - 1] if first else near
        return change
