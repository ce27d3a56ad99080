"""A mark's reason in one line: its rule with that rule's counts, and the record of like answers."""

import functools
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from hedgerow.core import FOR, NONE, TOP, Frozen
from hedgerow.explain.render import class_text
from hedgerow.explain.rules import ClassTree
from hedgerow.reports import rule_text
from hedgerow.results import Verdict
from hedgerow.settings import Settings

Absent: TypeAlias = frozenset[int]  # the features that an object lacks, and no learned one did

_REASONS_KEPT = 4096
_OWN_RECORD_ROWS = 30  # With fewer, a class's own counts would say less than all classes' do.
_FRESH, _REPEAT = 0, 1  # An object of the second group repeats a row of the window.
_REPEAT_RECORD_ROWS = 100  # With fewer, it is the fresh objects' record that decides.
_WITHOUT_GROUNDS = {
    Verdict.MISSING_VALUE: "the answer depends on a value that the object lacks",
    Verdict.UNFAMILIAR: "the object is unlike those that were learned",
    Verdict.DRIFT_SUSPECTED: "errors have risen under its rule",
}


def marks_by_record(settings: Settings) -> bool:
    """Only such marks promise that α bounds their errors."""
    return settings.evidence == "served" and settings.preset != "exact"


class Said(NamedTuple):
    """What the core says of one class for one object."""

    label: int
    score: float
    p_value: float
    leaf: int
    verdict: int
    flags: int
    band: int
    group: int


class Reasons:
    """Puts one state's evidence into words, and keeps them, as that costs more than the answer."""

    def __init__(self, model: Frozen) -> None:
        self._model = model
        self.tree = functools.cache(functools.partial(ClassTree, model))
        self.rule_mark = functools.lru_cache(_REASONS_KEPT)(model.rule_mark)
        self._rule = functools.lru_cache(_REASONS_KEPT)(functools.partial(_rule, self.tree))
        self._record = functools.lru_cache(_REASONS_KEPT)(functools.partial(_record, model))

    def why(self, said: Said, absent: Absent, served: bool) -> str:
        rule, holds = self._rule(said.label, said.leaf, absent)
        if said.verdict in _WITHOUT_GROUNDS and (served or said.verdict == Verdict.MISSING_VALUE):
            return f"{rule}, but {_WITHOUT_GROUNDS[Verdict(said.verdict)]}"
        if not served:
            return rule
        is_for = said.flags & (FOR | TOP) != 0
        if said.group > _REPEAT:
            record = "the same mark comes with other objects' values in its gaps"
            record = record if said.verdict <= Verdict.NO else "the record cannot speak for it"
        else:
            record = self._record(said.label, said.group, said.band, is_for)
        if said.verdict <= Verdict.NO and holds != is_for:
            return f"{record}, although its rule says otherwise: {rule}"
        return f"{rule}; {record}"


def _rule(
    trees: Callable[[int], ClassTree], label: int, predicted: int, absent: Absent
) -> tuple[str, bool]:
    """The rule with its counts, and whether most of its rows have the class."""
    tree = trees(label)
    leaf = tree.leaf(predicted)
    region, (rows, members) = tree.region(leaf, absent), tree.counts(leaf)
    where = f"where {rule_text(region)}" if region else "over all"
    why = f"{members} of {rows} were {class_text(tree.name)} {where}"
    dropped_until, older = tree.since(predicted)
    if dropped_until:
        why += f", since a drift at object {dropped_until + 1}"
        why += f" (but for {older} from before it)" if older else ""
    return why, bool(2 * members > rows)


def _record(model: Frozen, label: int, group: int, band: int, is_for: bool) -> str:
    """The counts fade, so they are given as whole answers that they now amount to."""
    if group == _REPEAT and model.record(NONE, group)[0].sum() < _REPEAT_RECORD_ROWS:
        group = _FRESH
    name, repeats = class_text(model.class_names[label]), " to repeats" * (group == _REPEAT)
    if is_for:
        tops, wrong = model.record(label, group)[:2, band - 1 :].sum(axis=1).tolist()
        whose = f" for {name}"
        if tops < _OWN_RECORD_ROWS:
            (tops, wrong), whose = (
                model.record(NONE, group)[:2, band - 1 :].sum(axis=1).tolist(),
                "",
            )
        if round(tops) == 0:
            return f"no earlier answer{repeats} scored this high"
        right = round(tops) - min(round(tops), round(wrong))
        return f"{right} of {round(tops)} answers{whose}{repeats} that scored this high were right"
    members, whose = model.record(label, group)[2], f"objects of {name}"
    if members.sum() < _OWN_RECORD_ROWS:
        members, whose = model.record(NONE, group)[2], "objects"
    if round(members.sum()) == 0:
        return "no earlier answer has been judged"
    low = "scored this low for it" if whose != "objects" else "scored this low for their own class"
    return f"{round(members[:band].sum())} of {round(members.sum())} {whose} {low}"
