import itertools
import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.studies import on_streams, reading, zoo
from benchmarks.studies.on_streams import leaves
from benchmarks.studies.zoo import depth
from hedgerow import ADTClassifier
from hedgerow.data.batch import Batch
from hedgerow.explain import concept_tree
from hedgerow.explain.concept_tree import LEVELS_MAX, NO_CLASS, ConceptTree
from hedgerow.explain.separability import (
    Box,
    best_test,
    have_common_value,
    points,
    separability,
    union,
)
from hedgerow.model import Model
from hedgerow.reports import Complex, Concept, Feature, Selector, Update
from hedgerow.results import Condition
from hedgerow.settings import Settings
from tests.data import oracles, stream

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


class Corners:
    """Objects at the corners of each complex."""

    def __init__(self, concepts, features):
        def ends(selector, feature):
            codes = [feature.categories.index(value) for value in selector.values]
            return codes or [*itertools.chain(*selector.intervals)] or [math.nan]

        found = [
            (corner, label)
            for label, concept in enumerate(concepts)
            for one in concept.complexes
            for corner in itertools.product(*map(ends, one.selectors, features))
        ]
        self.rows, self.features = len(found), features
        self._values = np.array([corner for corner, _ in found], float).reshape(-1, len(features))
        self._members = np.eye(len(concepts), dtype=int)[[label for _, label in found]]

    def values(self, rows):
        return self._values[rows]

    def counts(self, rows):
        return np.ones(len(rows), int), self._members[rows]

    def phrase(self, turn, gappy):
        return str(turn)


def tree_of(concepts, features):
    return ConceptTree(concepts, Corners(concepts, features))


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


def test_the_papers_rule_on_its_concepts_gives_the_reference_tree():
    its = oracles()["adt"]
    nominal = [name != "legs" for name in its["features"]]

    def shape(live):
        """The inner nodes, and the features along the longest path."""
        if len({box.name for box in live}) == 1:
            return 0, []
        fork = best_test(live, nominal, lambda features: False)
        if fork is None:  # the nearest complex answers, and that counts as a node
            return 1, ["nearest"]
        nodes, paths = zip(*map(shape, fork.branches), strict=True)
        return 1 + sum(nodes), [its["features"][fork.feature], *max(paths, key=len)]

    def sets(one):
        for values, is_nominal in zip(one["selectors"], nominal, strict=True):
            yield points(values) if is_nominal else tuple(map(tuple, values))

    complexes, expected = its["full_zoo"]["complexes"], its["full_zoo"]["adt"]
    nodes, path = shape(frozenset(Box(str(one["class"]), sets(one)) for one in complexes))
    assert (nodes, len(path)) == (expected["internal_nodes"], expected["depth"])
    assert path[:4] == expected["first_tests"]


def test_the_tree_of_zoo_takes_the_papers_tests():
    its, animals = oracles()["adt"], list(map(zoo.with_legs_counted, stream("zoo").objects))
    predict, node = zoo.fit_adt(animals, stream("zoo").labels)
    assert depth(node) == its["full_zoo"]["adt"]["depth"]
    for name in its["full_zoo"]["adt"]["first_tests"]:
        assert node.label == name
        node = max(node.children, key=lambda child: len(leaves(child)))
    stranger = dict(zip(its["features"], its["table_III_object"]["x"], strict=True))
    assert predict(zoo.with_legs_counted(stranger)) == str(its["table_III_object"]["class"])


def test_isolating_a_class_beats_a_higher_separation():
    concepts = concepts_of(
        a=[box((0, 0), (0, 40))], b=[box((0, 9), (41, 99))], c=[box((9, 9), (41, 99))]
    )
    assert tree_of(concepts, PLANE).root().label == "y"


def test_exclusive_or_needs_one_node_of_two_features():
    low, high = (0, 1), (5, 6)
    concepts = concepts_of(
        same=[box(low, low), box(high, high)], other=[box(low, high), box(high, low)]
    )
    tree = tree_of(concepts, PLANE)
    root = tree.root()
    assert (root.label, depth(root)) == ("x, y", 1)
    assert root.children[0].branch == "[x = 0..1] and [y = 0..1] or [x = 5..6] and [y = 5..6]"
    assert answers(tree, [0, 0], [5, 6], [0, 5], [6, 1], [4.5, 1.5]) == [0, 0, 1, 1, 1]


def test_outside_every_branch_the_nearest_complex_answers_by_shares_of_the_ranges():
    tree = tree_of(concepts_of(a=[box((0, 1), (0, 10))], b=[box((4, 5), (30, 40))]), PLANE)
    assert answers(tree, [3.9, 10], [1.1, 29], [-50, 0], [math.inf, 0]) == [1, 0, 0, 0]


def test_where_concepts_overlap_the_better_supported_one_answers():
    concepts = concepts_of(a=[box((0, 5), (0, 5))], b=[box((3, 9), (3, 9), support=2)])
    tree = tree_of(concepts, PLANE)
    assert answers(tree, [4, 4], [1, 1]) == [1, 0]


def test_a_missing_value_fails_only_a_rule_that_turns_it_away():
    def tree(region):
        present = box((1, 1), (0, 9), support=5, region=region)
        return tree_of(concepts_of(present=[present], absent=[box((), (0, 9))]), PLANE)

    assert answers(tree(()), [math.nan, 3], [1, 3]) == [0, 0]
    assert answers(tree((Condition("x"),)), [math.nan, 3], [1, 3]) == [1, 0]


def test_an_unseen_category_leaves_the_answer_to_the_other_features():
    features = [Feature("hue", "nominal", ("red", "blue")), PLANE[1]]
    red, blue = (
        Complex((), (Selector("hue", (hue,)), Selector("y", intervals=(span,))), 1, 0, 1.0)
        for hue, span in (("red", (0, 60)), ("blue", (40, 100)))
    )
    tree = tree_of(concepts_of(a=[red], b=[blue]), features)
    assert [child.branch for child in tree.root().children] == ["hue is red", "hue is blue"]
    assert answers(tree, [0, 90], [2, 90], [7, 10]) == [0, 1, 0]


def test_without_complexes_there_is_no_class():
    tree = tree_of(concepts_of(a=[]), PLANE)
    assert answers(tree, [1, 1]) == [NO_CLASS]
    assert not tree.root().children


def test_rows_that_are_too_short_are_refused():
    with pytest.raises(ValueError, match="need 2 values"):
        answers(tree_of(concepts_of(a=[box((0, 1), (0, 1))]), PLANE), [1])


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
    assert (tree_of(concepts, features).classify(rows) == inside.argmax(axis=1))[alone].all()


def test_real_features_cannot_blow_the_tree_up():
    root = tree_of(*scattered(0, boxes=200, classes=2)).root()
    assert depth(root) > 1
    assert depth(root) <= LEVELS_MAX


def made_up(seed, rows):
    """Real, whole and nominal features, with gaps and noise in some of the streams."""
    random = np.random.default_rng(seed)
    values = random.random((rows, 4))
    values[:, 2:] = np.floor(values[:, 2:] * 5) / 5
    centres = random.random((random.integers(3, 12), 4))
    labels = ((values[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1) % (2 + seed % 3)
    labels = np.where(random.random(rows) < 0.1 * (seed % 2), random.permutation(labels), labels)
    objects = [
        {"x": x, "y": y, "floor": round(5 * floor), "hue": "rgbkw"[round(5 * hue)]}
        for x, y, floor, hue in values.tolist()
    ]
    gaps = 0.1 * (seed % 4 > 1)
    objects = [{k: v for k, v in one.items() if random.random() >= gaps} for one in objects]
    return objects, [f"c{label}" for label in labels]


def nodes_of(node):
    return [node, *(one for child in node.children for one in nodes_of(child))]


def assert_true_to_its_objects(root, objects, labels, answers):
    """Walk each object down the branches' words, and count again."""
    reached = {id(node): [] for node in nodes_of(root)}
    for row, one in enumerate(objects):
        for node in reading.path(root, one):
            reached[id(node)].append(row)
    assert 1 <= depth(root) <= LEVELS_MAX
    for node in nodes_of(root):
        assert node.rows == len(reached[id(node)]) > 0
    for leaf in leaves(root):
        label, _, by_rules = leaf.label.partition(", but the rules give ")
        name, rows = label.removeprefix("mostly ").removeprefix("perhaps "), reached[id(leaf)]
        given, truth = [answers[row] for row in rows], [labels[row] for row in rows]
        assert given.count(by_rules or name) == max(map(given.count, set(given)))
        assert leaf.label.startswith("perhaps ") == (2 * leaf.members <= leaf.rows)
        if not by_rules and not label.startswith("perhaps "):
            assert (label == name) == (set(given) == {name})
        assert leaf.members == truth.count(name) == max(map(truth.count, truth))


@pytest.mark.parametrize("seed", range(12))
def test_every_path_is_taken_and_every_count_is_true(seed, monkeypatch):
    if seed >= 8:  # so that most objects lie outside the sample, and come in several pieces
        monkeypatch.setattr(concept_tree, "_SAMPLE_ROWS", 60)
        monkeypatch.setattr(concept_tree, "_ROWS_AT_ONCE", 300)
    objects, labels = made_up(seed, 1000)
    model = Model(Settings(preset="exact" if seed % 5 == 0 else "default"))
    model.learn(batch := Batch.from_objects(objects, labels))
    view = model.view()
    given = [view.classes[best] for best in view.classify(batch, strategy="adt").best]
    assert_true_to_its_objects(view.concept_tree(), objects, labels, given)


@pytest.mark.parametrize("seed", range(4))
def test_the_same_holds_for_the_papers_pipeline(seed):
    objects, labels = (2 * part for part in made_up(seed, 60))
    model = ADTClassifier(ordinal=["floor"])
    for one, label in zip(objects, labels, strict=True):
        model.learn_one(one, label)
    given = list(map(model.predict_one, objects))
    assert_true_to_its_objects(model.concept_tree(), objects, labels, given)


def test_real_numbers_are_cut_at_a_short_one():
    amounts, model = np.random.default_rng(0).random(200) * 1000, Model()
    model.learn(Batch.from_objects([{"amount": one} for one in amounts], amounts > 200))
    below, above = model.view().concept_tree().children
    assert re.fullmatch(r"amount <= \d{3}", below.branch)
    assert (below.label, above.label) == ("false", "true")


def test_a_range_too_wide_to_subtract_still_divides():
    values, model = np.random.default_rng(0).choice([-1e308, -1.0, 1.0, 1e308], 400), Model()
    model.learn(Batch.from_objects([{"x": one} for one in values], values > 0))
    assert [leaf.label for leaf in model.view().concept_tree().children] == ["false", "true"]


def with_derived_features(rows=6000):
    random = np.random.default_rng(0)
    bodies = ["please refund my order", "the app crashes at login", "where is my parcel now"]
    objects, labels = [], []
    for body, second, till in random.integers([3, 90 * 86_400, 1500], size=(rows, 3)).tolist():
        objects.append({"body": bodies[body], "at": second, "till": f"t{till}", "leak": body})
        night = second % 86_400 < 6 * 3600
        labels.append("night" if night else "odd" if till % 7 == 0 else f"team{min(body, 1)}")
    model = Model(declared={"body": "text", "at": "time"})
    model.learn(batch := Batch.from_objects(objects, labels))
    return model, batch, labels


def test_the_tree_tests_derived_features_in_their_own_words_and_never_a_banned_one():
    model, batch, labels = with_derived_features()
    model.update(Update(ban=("leak",)))
    view = model.view()
    root = view.concept_tree()
    tested = {node.label for node in nodes_of(root) if node.children}
    assert "hour of at" in tested
    assert any("suggests" in label for label in tested)
    assert not tested & {"leak", "body"}
    assert "hour of at is 00:00 to 05:59" in {node.branch for node in nodes_of(root)}
    for node in nodes_of(root):
        assert node.rows == (sum(child.rows for child in node.children) or node.rows) > 0
    assert root.rows == len(labels)
    assert [leaf.label for leaf in leaves(root) if "night" in leaf.label] == ["night"]
    assert (
        np.mean(np.array(view.classes)[view.classify(batch, strategy="adt").best] == labels) > 0.9
    )


def test_the_counts_are_of_the_window():
    objects, labels = made_up(0, 900)
    model = Model(Settings(window=500))
    model.learn(Batch.from_objects(objects, labels, [f"r{row}" for row in range(900)]))
    model.forget(["r898", "r899"])
    assert model.view().concept_tree().rows == model.view().stats().window_rows == 498


@pytest.mark.parametrize(("name", "least"), [("covertype", 0.9), ("segment", 0.97)])
def test_the_drawn_tree_agrees_with_the_concepts(name, least):
    its, model = stream(name), Model(Settings(**on_streams.TREES_ALONE))
    model.learn(its.batch())
    root = model.view().concept_tree()
    assert sum(leaf.rows for leaf in leaves(root)) == len(its.labels)
    assert on_streams.agreement(model.view(), its.take(range(0, len(its.labels), 11))) > least
