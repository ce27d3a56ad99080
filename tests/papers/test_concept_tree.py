import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.studies.zoo import depth, inner_nodes
from hedgerow.explain.concept_tree import LEVELS_MAX, NO_CLASS, ConceptTree
from hedgerow.explain.separability import have_common_value, points, separability, union
from hedgerow.reports import Complex, Concept, Feature, Selector
from hedgerow.results import Condition
from tests.data import oracles

PLANE = [Feature("x", "numeric", low=0.0, high=10.0), Feature("y", "numeric", low=0.0, high=100.0)]


def box(*intervals, support=1, names="xyz", region=()):
    selectors = tuple(
        Selector(name, intervals=(tuple(one),) if len(one) else ())
        for name, one in zip(names, intervals, strict=False)
    )
    return Complex(region, selectors, support, 0, 1.0)


def concepts_of(**classes):
    return [Concept(name, len(boxes), tuple(boxes)) for name, boxes in classes.items()]


def answers(tree, *rows):
    return tree.classify(np.array(rows, np.float64)).tolist()


def leaves(node):
    return sum(map(leaves, node.children)) or 1


def scattered(seed, boxes, classes=3):
    """Small boxes in the unit cube, some of them overlapping."""
    rng = np.random.default_rng(seed)
    lows = rng.random((classes, boxes, 3))
    sides = np.stack([lows, lows + 0.2 * rng.random(lows.shape)], axis=-1).tolist()
    concepts = concepts_of(**{f"c{n}": [box(*one) for one in its] for n, its in enumerate(sides)})
    return concepts, [Feature(name, "numeric", low=0.0, high=1.2) for name in "xyz"]


def test_separation_has_the_reference_values():
    for case in oracles()["adt"]["separation"]:
        nominal = case["kind"] == "nominal"
        sets = [points(one) if nominal else tuple(one) for one in (case["r"], case["s"])]
        assert separability(sets, nominal)[1] == pytest.approx(case["expected"])


def test_a_class_is_isolated_if_it_meets_no_other():
    assert separability([((0, 1),), ((1, 2),), ((3, 4),), ()], nominal=False)[0] == 1


intervals = st.tuples(st.integers(0, 12), st.integers(0, 3)).map(lambda p: (p[0], p[0] + p[1]))


@given(st.lists(st.lists(intervals, min_size=1, max_size=4), min_size=1, max_size=4))
def test_interval_arithmetic_agrees_with_sets(parts):
    def halves(one):
        return {half for low, high in one for half in range(2 * low, 2 * high + 1)}

    sets = [union([tuple(one)]) for one in parts]
    assert list(map(halves, sets)) == list(map(halves, parts))
    assert have_common_value(sets) == bool(set.intersection(*map(halves, sets)))


def test_the_papers_concepts_give_the_reference_tree():
    its = oracles()["adt"]
    features = [
        Feature(name, "numeric", low=0, high=8)
        if name == "legs"
        else Feature(name, "nominal", ("0", "1"))
        for name in its["features"]
    ]
    classes = {str(number): [] for number in range(1, 8)}
    for one in its["full_zoo"]["complexes"]:
        selectors = tuple(
            Selector(name, intervals=tuple(map(tuple, values)))
            if name == "legs"
            else Selector(name, tuple(map(str, values)))
            for name, values in zip(its["features"], one["selectors"], strict=True)
        )
        classes[str(one["class"])].append(Complex((), selectors, one["support"], 0, 1.0))
    tree = ConceptTree(concepts_of(**classes), features)
    node, expected = tree.root(), its["full_zoo"]["adt"]
    assert (inner_nodes(node), depth(node)) == (expected["internal_nodes"], expected["depth"])
    for name in expected["first_tests"]:
        assert node.label == name
        node = max(node.children, key=leaves)
    assert answers(tree, its["table_III_object"]["x"]) == [its["table_III_object"]["class"] - 1]


def test_isolating_a_class_beats_a_higher_separation():
    concepts = concepts_of(
        a=[box((0, 0), (0, 40))], b=[box((0, 9), (41, 99))], c=[box((9, 9), (41, 99))]
    )
    assert ConceptTree(concepts, PLANE).root().label == "y"


def test_exclusive_or_needs_one_node_of_two_features():
    low, high = (0, 1), (5, 6)
    concepts = concepts_of(
        same=[box(low, low), box(high, high)], other=[box(low, high), box(high, low)]
    )
    tree = ConceptTree(concepts, PLANE)
    root = tree.root()
    assert (root.label, depth(root)) == ("x, y", 1)
    assert root.children[1].branch == "[x = 0..1] and [y = 0..1] or [x = 5..6] and [y = 5..6]"
    assert answers(tree, [0, 0], [5, 6], [0, 5], [6, 1], [4.5, 1.5]) == [0, 0, 1, 1, 1]


def test_outside_every_branch_the_nearest_complex_answers_by_shares_of_the_ranges():
    tree = ConceptTree(concepts_of(a=[box((0, 1), (0, 10))], b=[box((4, 5), (30, 40))]), PLANE)
    assert answers(tree, [3.9, 10], [1.1, 29], [-50, 0], [math.inf, 0]) == [1, 0, 0, 0]


def test_where_concepts_overlap_the_better_supported_one_answers():
    concepts = concepts_of(a=[box((0, 5), (0, 5))], b=[box((3, 9), (3, 9), support=2)])
    tree = ConceptTree(concepts, PLANE)
    assert tree.root().label == "nearest complex"
    assert answers(tree, [4, 4], [1, 1]) == [1, 0]


def test_a_missing_value_fails_only_a_rule_that_turns_it_away():
    def tree(region):
        present = box((1, 1), (0, 9), support=5, region=region)
        return ConceptTree(concepts_of(present=[present], absent=[box((), (0, 9))]), PLANE)

    assert answers(tree(()), [math.nan, 3], [1, 3]) == [0, 0]
    assert answers(tree((Condition("x"),)), [math.nan, 3], [1, 3]) == [1, 0]


def test_an_unseen_category_leaves_the_answer_to_the_other_features():
    features = [Feature("hue", "nominal", ("red", "blue")), PLANE[1]]
    red, blue = (
        Complex((), (Selector("hue", (hue,)), Selector("y", intervals=(span,))), 1, 0, 1.0)
        for hue, span in (("red", (0, 60)), ("blue", (40, 100)))
    )
    tree = ConceptTree(concepts_of(a=[red], b=[blue]), features)
    assert [child.branch for child in tree.root().children] == ["hue = red", "hue = blue"]
    assert answers(tree, [0, 90], [2, 90], [7, 10]) == [0, 1, 0]


def test_without_complexes_there_is_no_class():
    tree = ConceptTree(concepts_of(a=[]), PLANE)
    assert answers(tree, [1, 1]) == [NO_CLASS]
    assert not tree.root().children


def test_rows_that_are_too_short_are_refused():
    with pytest.raises(ValueError, match="need 2 values"):
        answers(ConceptTree(concepts_of(a=[box((0, 1), (0, 1))]), PLANE), [1])


@pytest.mark.parametrize("seed", range(5))
def test_a_row_inside_one_concept_alone_gets_its_class(seed):
    concepts, features = scattered(seed, boxes=30)
    rows = np.random.default_rng(seed).random((3000, 3))
    sides = np.array(
        [[[s.intervals[0] for s in k.selectors] for k in c.complexes] for c in concepts]
    )
    cells = rows[:, None, None]
    inside = ((sides[..., 0] <= cells) & (cells <= sides[..., 1])).all(axis=3).any(axis=2)
    alone = inside.sum(axis=1) == 1
    assert alone.sum() > 100
    assert (ConceptTree(concepts, features).classify(rows) == inside.argmax(axis=1))[alone].all()


def test_real_features_cannot_blow_the_tree_up():
    root = ConceptTree(*scattered(0, boxes=400, classes=2)).root()
    assert depth(root) > 1
    assert leaves(root) <= 2 << LEVELS_MAX


@pytest.mark.parametrize("seed", range(3))
def test_a_later_tree_reuses_subtrees_and_equals_a_fresh_one(seed):
    concepts, features = scattered(seed, boxes=20)
    first = ConceptTree(concepts, features)
    first.root()
    same = ConceptTree(concepts[::-1], features, first)
    assert (same.root(), same.searches) == (first.root(), 0)

    moved = (box((0.1, 0.2), (0.1, 0.2), (0.1, 0.2)), *concepts[0].complexes[1:])
    concepts[0] = Concept("c0", 20, moved)
    later, fresh = ConceptTree(concepts, features, same), ConceptTree(concepts, features)
    rows = np.random.default_rng(seed).random((500, 3))
    assert later.root() == fresh.root()
    assert (later.classify(rows) == fresh.classify(rows)).all()
    assert 0 < later.searches < fresh.searches


def test_nothing_is_reused_across_a_change_of_columns():
    concepts = concepts_of(a=[box((0, 1), (0, 9))], b=[box((4, 5), (0, 9))])
    first = ConceptTree(concepts, PLANE)
    first.root()
    assert answers(ConceptTree(concepts, PLANE[::-1], first), [0, 5]) == [1]
