"""Finds the rules that a search describes."""

import re
from collections.abc import Iterator

from hedgerow.reports import Complex, Concept
from hedgerow.results import Condition

_RELATION = r"(?:[<>]|is not|is)"
# A condition or a class is one term, since its words apart would also find its opposite.
_TERM = re.compile(rf"(?:\S+ )?{_RELATION}(?: \S+|$)(?: [<>] \S+)?|class \S+|\S+")
_FILLERS = ("if", "and")


class RuleSearch:
    """A rule must hold every term. A lone word may be any part of a name."""

    def __init__(self, text: str) -> None:
        terms = [term for term in _TERM.findall(_normalised(text)) if term not in _FILLERS]
        self.patterns = [_pattern(term) for term in terms]

    def matches(self, concept: Concept, rule: Complex) -> bool:
        if not self.patterns:
            return True
        conditions = (text for condition in rule.region for text in _wordings(condition))
        lines = [
            f"class {concept.name}",
            *concept.words,
            *(conditions if rule.region else ["always"]),
        ]
        text = "\n".join(map(_normalised, lines))
        return all(pattern.search(text) for pattern in self.patterns)


def _normalised(text: str) -> str:
    """Rules have only `>` and `<=`, so a search need not say whether a bound is included."""
    return " ".join(re.sub("([<>])=?", r" \1 ", text.casefold()).split())


def _pattern(term: str) -> re.Pattern[str]:
    if " " not in term:
        return re.compile(re.escape(term))
    # Neither "x > 5" nor "class 5" finds 50, but decimals may be left off.
    whole_number = r"(?!\d)" if re.search(r" -?\d+$", term) else ""
    return re.compile(rf"(?<!\w){re.escape(term)}{whole_number}")


def _wordings(condition: Condition) -> Iterator[str]:
    """The condition as it is shown, and each single thing that it asks."""
    yield condition.text
    if lower := re.match(rf"\(?(\S+) < {re.escape(condition.feature)} <=", condition.text):
        yield f"{condition.feature} > {lower[1]}"
    yield from (f"{condition.feature} is {name}" for name in condition.one_of or ())
    yield from (f"{condition.feature} is not {name}" for name in condition.none_of)
