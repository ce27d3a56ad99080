"""ADT's minimum covering: a concept with the selectors that all its complexes share factored out.

After Franco-Arcega, Sánchez-Díaz and Ruiz-Shulcloper, "ADT: A decision tree algorithm based on
concepts".
"""

import json
import re
from collections.abc import Iterable, Sequence

from hedgerow.render import counted, printable
from hedgerow.reports import Complex, Concept, Selector
from hedgerow.text import canonical

_NOTATION = re.compile(r'[][,="]|\.\.|^\s|\s$|^missing$')


def varying(complexes: Sequence[Sequence[object]]) -> tuple[int, ...]:
    """The positions at which the complexes' selectors differ: the features of their "rest"."""
    columns = zip(*complexes, strict=True)
    return tuple(at for at, column in enumerate(columns) if column.count(column[0]) < len(column))


def factored_text(concept: Concept) -> str:
    """The paper's form, `shared and (rest or rest …)`, with each complex's counts."""
    if not concept.complexes:
        return "never"
    rest = varying([one.selectors for one in concept.complexes])
    first, in_rest = concept.complexes[0], set(rest)
    shared = [selector for at, selector in enumerate(first.selectors) if at not in in_rest]
    if len(concept.complexes) == 1:
        return f"{_conjunction(shared)}  {_counts(first)}"
    lines = [
        f"  {'or' if number else '  '} {_conjunction(one.selectors[at] for at in rest)}"
        f"  {_counts(one)}"
        for number, one in enumerate(concept.complexes)
    ]
    return "\n".join([_conjunction(shared), "and (", *lines, ")"] if shared else lines)


def selector_text(selector: Selector) -> str:
    """Such as `[colour = blue, red]` or `[legs = 0..5, 8]`."""
    parts = [_quoted(value) for value in selector.values] + [
        canonical(low) if low == high else f"{canonical(low)}..{canonical(high)}"
        for low, high in selector.intervals
    ]
    return printable(f"[{_quoted(selector.feature)} = {', '.join(parts) or 'missing'}]")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False) if _NOTATION.search(text) else text


def _conjunction(selectors: Iterable[Selector]) -> str:
    return " and ".join(map(selector_text, selectors)) or "always"


def _counts(one: Complex) -> str:
    return f"(support {one.support:,}, {counted(one.exceptions, 'exception')})"
