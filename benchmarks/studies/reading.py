"""Follow a rule or a drawn tree as a reader would, from what is shown and nothing else.

The names of features and categories must be single words.
"""

import operator
import re
from collections.abc import Mapping

from hedgerow.reports import TreeNode
from hedgerow.results import Condition

Value = float | str | None

_SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt}


def passes(condition: Condition, value: Value) -> bool:
    if value is None:
        return condition.missing
    if condition.one_of is not None:
        return value in condition.one_of
    above = condition.above is None or float(value) > condition.above
    at_most = condition.at_most is None or float(value) <= condition.at_most
    return above and at_most and value not in condition.none_of


def path(root: TreeNode, one: Mapping[str, Value]) -> list[TreeNode]:
    """The nodes that an object passes. Exactly one branch must hold at each."""
    nodes = [root]
    while children := nodes[-1].children:
        taken = [c for c in children if c.branch != "otherwise" and holds(c.branch, one)]
        (child,) = taken or [c for c in children if c.branch == "otherwise"]
        nodes.append(child)
    return nodes


def class_of(leaf: TreeNode) -> str:
    given = leaf.label.rpartition(", but the rules give ")[2]
    return given.removeprefix("mostly ").removeprefix("perhaps ")


def holds(text: str, one: Mapping[str, Value]) -> bool:
    if found := re.fullmatch(r"\((.*) or missing\)", text):
        return one.get(found[1].split()[0]) is None or holds(found[1], one)
    for word, combine in (" or ", any), (" and ", all):
        if word in text:
            return combine(holds(part, one) for part in text.split(word))
    if found := re.fullmatch(r"\[(\S+) = (.*)]|(\S+) is (not )?(?:in \{(.*)}|(\S+))", text):
        value, listed = one.get(found[1] or found[3]), found[2] or found[5] or found[6]
        if listed in ("missing", "present"):
            return (value is None) == (listed == "missing")
        is_listed = value is not None and any(_is(value, item) for item in listed.split(", "))
        return value is not None and is_listed != bool(found[4])
    words = text.split()
    name = words[len(words) - 3]
    if one.get(name) is None:
        return False
    numbers = [one[name] if word == name else float(word) for word in words[::2]]
    return all(_SIGNS[sign](*numbers[n : n + 2]) for n, sign in enumerate(words[1::2]))


def _is(value: float | str, item: str) -> bool:
    if isinstance(value, str):
        return value == item
    low, _, high = item.partition("..")
    return float(low) <= value <= float(high or low)
