"""The first line of an answer and its reasons, worded once for the terminal and the web page."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from hedgerow.explain.render import class_text
from hedgerow.results import Answer, Explanation

REASONS = {
    "too_few_examples": "too few examples",
    "mixed_evidence": "mixed evidence",
    "drift_suspected": "drift suspected",
    "missing_value": "a deciding value is missing",
    "unfamiliar": "unlike anything learned",
}
_P_SHOWN_MIN = 0.0001


class Part(NamedTuple):
    text: str
    tone: Literal["plain", "answer", "doubt"]


class Headline(NamedTuple):
    parts: Sequence[Part]
    classes: Sequence[str] = ()  # These are the answer, or else the one guess.
    sure: bool = False  # Each of those classes has a yes.


def headline(answer: Answer) -> Headline:
    """Only a class with a yes is called an answer."""
    if answer.best is None:
        return Headline([Part("No answer: the model has learned nothing yet.", "doubt")])
    if answer.override:
        return _overridden(answer, answer.best)
    sure = [name for name in answer.classes if name in answer.yes]
    possible = [name for name in answer.classes if name not in sure]
    if sure:
        named, parts = sure, [Part("Answer: ", "plain"), Part(_listed(sure), "answer")]
        if answer.best not in answer.yes:
            parts.append(Part(f", but {class_text(answer.best)} has the highest score", "doubt"))
            possible = [name for name in possible if name != answer.best]
    elif possible or answer.unknown or answer.yes:
        named = [possible.pop(0) if possible else answer.best]
        doubt = f"the yes is for {_listed(answer.yes)}" if answer.yes else "no class has a yes"
        parts = [Part(f"Only a guess: {_listed(named)} ({doubt})", "doubt")]
    else:
        named, parts = [], [Part("No answer: every class has a no.", "doubt")]
    if possible:
        parts.append(Part(f"; also possible: {_listed(possible)}", "doubt"))
    return Headline(parts, named, bool(sure))


def _overridden(answer: Answer, best: str) -> Headline:
    parts = [
        Part("Override: ", "plain"),
        Part(class_text(best), "answer"),
        Part(f" (by the rule named {answer.override}, not by evidence)", "plain"),
    ]
    sure = [name for name in answer.classes[1:] if name in answer.yes]
    if sure:
        parts += [Part("; also: ", "plain"), Part(_listed(sure), "answer")]
    if possible := [name for name in answer.classes[1:] if name not in sure]:
        parts.append(Part(f"; also possible: {_listed(possible)}", "doubt"))
    return Headline(parts, [best, *sure], True)


def rule_verdict(explanation: Explanation) -> str:
    """MULTI-α's test at the rule's leaf, which need not agree with the mark."""
    p = explanation.p_value
    evidence = f"p < {_P_SHOWN_MIN}" if p < _P_SHOWN_MIN else f"p = {p:.2g}"
    return f"{explanation.verdict}, {evidence}"


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(class_text, names))
