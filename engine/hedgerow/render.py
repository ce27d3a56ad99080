"""A tree as text, JSON or Graphviz DOT."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

from hedgerow.reports import TreeNode


def tree_text(root: TreeNode) -> str:
    """One line for each node, indented under its parent."""
    return "\n".join(_text_lines(root, "", ""))


def tree_json(root: TreeNode) -> str:
    """Nested objects with the fields of `TreeNode`."""
    return json.dumps(_fields(root), indent=2)


def tree_dot(root: TreeNode) -> str:
    """A digraph for `dot`, with the leaves rounded."""
    lines = _dot_lines(root, 0, itertools.count(1))
    return "\n".join(["digraph tree {", "  node [shape=box];", *lines, "}"])


def printable(text: str) -> str:
    """Spell out the characters that would break a line or command a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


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
