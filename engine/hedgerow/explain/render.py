"""Trees and concepts as text, JSON or Graphviz DOT."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from hedgerow.names import canonical
from hedgerow.reports import Complex, Concept, Selector, TreeNode

_NOTATION = re.compile(r'[][,="]|\.\.|^\s|\s$|^missing$')
_NUMBER = re.compile(r"[-+]?(\d[\d,]*\.?\d*|\.\d+)([eE][-+]?\d+)?")


def tree_text(root: TreeNode) -> str:
    """One line for each node, indented under its parent."""
    return "\n".join(_text_lines(root, "", ""))


def tree_json(root: TreeNode) -> str:
    """Nested objects with the fields of `TreeNode`."""
    return json.dumps(_fields(root), indent=2)


def tree_dot(root: TreeNode) -> str:
    """A digraph for `dot`, with the leaves rounded."""
    lines = [*_dot_lines(root, 0, itertools.count(1))]
    if root.branch:
        lines.insert(0, f'  label="{_dot_escaped(root.branch)}"; labelloc=t;')
    return "\n".join(["digraph tree {", "  node [shape=box];", *lines, "}"])


def varying(complexes: Sequence[Sequence[object]]) -> tuple[int, ...]:
    """The positions at which the complexes' selectors differ: the features of their "rest"."""
    columns = zip(*complexes, strict=True)
    return tuple(at for at, column in enumerate(columns) if column.count(column[0]) < len(column))


def factored_text(concept: Concept) -> str:
    """ADT's minimum covering, `shared and (rest or rest …)`, with each complex's counts."""
    if not concept.complexes:
        return "never"
    rest = varying([one.selectors for one in concept.complexes])
    first, in_rest = concept.complexes[0], set(rest)
    shared = [selector for at, selector in enumerate(first.selectors) if at not in in_rest]
    if len(concept.complexes) == 1:
        return f"{_conjunction(shared)}  {_support(first)}"
    lines = [
        f"  {'or' if number else '  '} {_conjunction(one.selectors[at] for at in rest)}"
        f"  {_support(one)}"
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


def printable(text: str) -> str:
    """Spell out the characters that would break a line or command a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def class_text(name: str) -> str:
    """A class's name for a sentence, where a bare number would read as a count."""
    return f"class {name}" if _NUMBER.fullmatch(name) else name


def listed(categories: Iterable[str]) -> str:
    """What follows "is" in a condition: `red`, or `in {blue, red}`."""
    first, *others = texts = sorted(categories)
    return f"in {{{', '.join(texts)}}}" if others else first


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _counts(node: TreeNode) -> str:
    rows = counted(node.rows, "row")
    return rows if node.members is None else f"{node.members:,} of {rows}"


def _text_lines(node: TreeNode, lead: str, indent: str) -> Iterator[str]:
    branch = f"{node.branch} → " if node.branch else ""
    yield printable(f"{lead}{branch}{node.label} ({_counts(node)})")
    for number, child in enumerate(node.children, 1):
        fork, rail = ("└─ ", "   ") if number == len(node.children) else ("├─ ", "│  ")
        yield from _text_lines(child, indent + fork, indent + rail)


def _fields(node: TreeNode) -> dict[str, Any]:
    return {**vars(node), "children": [_fields(child) for child in node.children]}


def _dot_lines(node: TreeNode, number: int, numbers: Iterator[int]) -> Iterator[str]:
    style = "" if node.children else ", style=rounded"
    yield f'  n{number} [label="{_dot_escaped(node.label)}\\n{_counts(node)}"{style}];'
    for child, its_number in zip(node.children, numbers, strict=False):
        yield f'  n{number} -> n{its_number} [label="{_dot_escaped(child.branch)}"];'
        yield from _dot_lines(child, its_number, numbers)


def _dot_escaped(text: str) -> str:
    # Graphviz reads backslash codes and HTML entities even in a quoted label.
    return printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False) if _NOTATION.search(text) else text


def _conjunction(selectors: Iterable[Selector]) -> str:
    return " and ".join(map(selector_text, selectors)) or "always"


def _support(one: Complex) -> str:
    return f"(support {one.support:,}, {counted(one.exceptions, 'exception')})"
