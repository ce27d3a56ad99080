"""The headline of an answer, and the search of rules."""

import pytest

from hedgerow.reports import Complex, Concept
from hedgerow.results import Answer, Condition, Mark
from hedgerow_service.monitoring.headline import headline
from hedgerow_service.monitoring.rule_search import RuleSearch

RULES = {
    "3": [Condition("Soil_Type10", above=0.5, text="Soil_Type10 > 0.5")],
    "30": [
        Condition("Soil_Type10", at_most=0.5, text="Soil_Type10 <= 0.5"),
        Condition("paid sum", above=50, text="paid sum > 50"),
    ],
    "gold card": [
        Condition("paid sum", above=5, at_most=9.5, text="(5 < paid sum <= 9.5 or missing)"),
        Condition("tier", one_of=("gold", "vip"), text="tier is in {gold, vip}"),
    ],
    "rest": [Condition("tier", none_of=("vip",), text="tier is not vip")],
}


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("Soil_Type10 > 0.5", ["3"]),
        ("soil_type10>=0.5", ["3"]),
        ("Soil_Type10 < 0.5", ["30"]),
        ("Soil_Type10 >", ["3"]),
        ("Soil_Type1 > 0.5", []),
        ("soil", ["3", "30"]),
        ("class 3", ["3"]),
        ("class gold card", ["gold card"]),
        ("paid sum > 5", ["gold card"]),
        ("paid sum <= 9", ["gold card"]),
        ("tier is vip", ["gold card"]),
        ("tier is not vip", ["rest"]),
        ("vip", ["gold card", "rest"]),
        ("(", ["gold card"]),
        *((f"if {' and '.join(c.text for c in its)}", [name]) for name, its in RULES.items()),
    ],
)
def test_a_search_finds_what_it_says_and_not_the_opposite(search, found):
    def matches(name):
        rule = Complex(tuple(RULES[name]), (), 1, 0, 0.5)
        return RuleSearch(search).matches(Concept(name, 1, (rule,)), rule)

    assert list(filter(matches, RULES)) == found


@pytest.mark.parametrize(
    ("marks", "chosen", "classes", "sure"),
    [
        ("unknown yes", "ab", ["b"], True),
        ("yes no", "ab", ["a"], True),
        ("unknown yes", "a", ["a"], False),
        ("no no", "", [], False),
    ],
)
def test_a_yes_goes_only_with_the_class_that_earned_it(marks, chosen, classes, sure):
    by_name = {n: Mark(n, mark, 0.5, 0.5) for n, mark in zip("ab", marks.split(), strict=True)}
    line = headline(Answer(tuple(chosen), "a", by_name))
    assert (line.classes, line.sure) == (classes, sure)
    assert line.parts[0].text.startswith("Answer") == sure
