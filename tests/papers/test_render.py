import json
import re
import subprocess
import sys

from hedgerow.explain.render import class_text, factored_text, tree_dot, tree_json, tree_text
from hedgerow.reports import Complex, Concept, Selector, TreeNode

AMOUNT = TreeNode(
    "country = NL",
    "amount",
    1200,
    40,
    (TreeNode("amount ≤ 900", "not fraud", 1160, 1), TreeNode("amount > 900", "fraud", 40, 39)),
)
TREE = TreeNode("", "country", 1201, 40, (AMOUNT, TreeNode("country ≠ NL", "not fraud", 1, 0)))
AWKWARD = 'a"];\n\x1b[2J\\N&lt;'


def complex_of(support, exceptions, *selectors):
    return Complex((), selectors, support, exceptions, 0.5)


def test_text_shows_the_shape_and_the_counts():
    assert tree_text(TREE).split("\n") == [
        "country (40 of 1,201 rows)",
        "├─ country = NL → amount (40 of 1,200 rows)",
        "│  ├─ amount ≤ 900 → not fraud (1 of 1,160 rows)",
        "│  └─ amount > 900 → fraud (39 of 40 rows)",
        "└─ country ≠ NL → not fraud (0 of 1 row)",
    ]


def test_json_holds_the_whole_tree():
    def read(fields):
        return TreeNode(**fields | {"children": tuple(map(read, fields["children"]))})

    tree = TreeNode("", AWKWARD, 3, None, (TREE,))
    assert read(json.loads(tree_json(tree))) == tree


def test_dot_joins_each_node_to_its_parent():
    edges = re.findall(r'n(\d) -> n(\d) \[label="(.*)"\]', tree_dot(TREE))
    assert edges == [
        ("0", "1", "country = NL"),
        ("1", "2", "amount ≤ 900"),
        ("1", "3", "amount > 900"),
        ("0", "4", "country ≠ NL"),
    ]


def test_names_stay_text():
    leaf = TreeNode("", AWKWARD, 2)
    assert tree_text(leaf) == r'a"];\n\x1b[2J\N&lt; (2 rows)'
    assert tree_dot(leaf).split("\n")[2] == (
        r'  n0 [label="a\"];\\n\\x1b[2J\\N&amp;lt;\n2 rows", style=rounded];'
    )


def test_shared_selectors_are_factored_out():
    hair = Selector("hair", ("no",))
    first = complex_of(8, 1, hair, Selector("legs", intervals=((0.0, 5.0), (8.0, 8.0))))
    second = complex_of(3, 0, hair, Selector("legs", intervals=((0.5, 8.0),)))
    assert factored_text(Concept("7", 10, (first, second))).split("\n") == [
        "[hair = no]",
        "and (",
        "     [legs = 0..5, 8]  (support 8, 1 exception)",
        "  or [legs = 0.5..8]  (support 3, 0 exceptions)",
        ")",
    ]


def test_concepts_with_nothing_to_factor():
    red, blue = (complex_of(2, 0, Selector("hue", (hue,))) for hue in ("red", "blue"))
    assert factored_text(Concept("a", 1, ())) == "never"
    assert factored_text(Concept("a", 2, (red,))) == "[hue = red]  (support 2, 0 exceptions)"
    assert factored_text(Concept("a", 4, (red, blue))).split("\n") == [
        "     [hue = red]  (support 2, 0 exceptions)",
        "  or [hue = blue]  (support 2, 0 exceptions)",
    ]


def test_values_cannot_pass_for_notation():
    one = complex_of(2, 0, Selector("a", ("x, y", "missing", "z\n")), Selector("b"))
    assert factored_text(Concept("a", 2, (one,))).startswith(
        r'[a = "x, y", "missing", "z\n"] and [b = missing]'
    )


def test_showing_needs_no_arrays():
    code = "import sys, hedgerow.explain.render; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_class_that_is_a_number_does_not_read_as_a_count():
    for name in "3", "-1", "0.5", "1e3", "1,000":
        assert class_text(name) == f"class {name}"
    for name in "fraud", "3a", "nan", "e3", "-":
        assert class_text(name) == name
