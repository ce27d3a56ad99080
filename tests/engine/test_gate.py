"""The coverage gate: what each outcome may change, and what concepts then say."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hedgerow.core import Rows
from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.results import Outcome
from hedgerow.settings import Settings
from tests.engine.support import (
    VARIANTS,
    audit,
    fits,
    inside,
    messy,
    owned_trees,
    path_of,
    splits_by_path,
    taught,
    variant,
)

WITHOUT_EVICTION = [name for name, (_, chosen) in VARIANTS.items() if "window" not in chosen]


def all_splits(model):
    frozen = model.view().frozen
    return [splits_by_path(frozen, tree) for _, tree in owned_trees(frozen)]


def learn_row(model, x, y):
    return Outcome(model.learn(Batch.from_objects([x], [y])).outcomes[0])


def changed_paths(before, after):
    return {path for path in before | after if before.get(path) != after.get(path)}


@pytest.mark.parametrize("name", WITHOUT_EVICTION)
def test_a_covered_or_widened_object_changes_no_test_in_any_tree(name):
    chosen, objects, labels = variant(name, seed=1, rows=300)
    model, seen, before = Model(chosen), set(), []
    for x, y in zip(objects, labels, strict=True):
        outcome, after = learn_row(model, x, y), all_splits(model)
        if outcome <= Outcome.WIDENED:
            assert after[: len(before)] == before
        elif outcome == Outcome.EXCEPTION:  # only the extra trees may have changed
            first_trees = slice(0, len(before), chosen.trees_per_class)
            assert after[first_trees] == before[first_trees]
        before = after
        seen.add(outcome)
    assert seen >= {Outcome.COVERED, Outcome.WIDENED, Outcome.REBUILT}


@pytest.mark.parametrize("preset", ["default", "exact"])
def test_a_rebuild_stays_in_one_subtree_on_the_objects_path_in_each_wrong_tree(preset):
    objects, labels = messy(2, rows=500)
    model, depths = taught(objects[:200], labels[:200], preset=preset), []
    for x, y in zip(objects[200:], labels[200:], strict=True):
        before, view = all_splits(model), model.view()
        marks = view.classify_one(x, explain=True).marks
        learn_row(model, x, y)
        events = model.view().events(view.last_event)
        [row] = model.view().frozen.encode(Rows(Batch.from_objects([x])), 0, 1)
        for name, old, new in zip(view.classes, before, all_splits(model), strict=True):
            leaf, its = marks[name].explanation, [e for e in events if e.class_name == name]
            was_wrong = (2 * leaf.members > leaf.rows) != (name == y)
            assert len(its) <= was_wrong
            for path in changed_paths(old, new):
                assert path.startswith(path_of(old, row)[: its[0].depth])
            depths += [event.depth for event in its]
    assert sum(depth > 0 for depth in depths) > len(depths) / 2 > 5


@pytest.mark.parametrize("classes", [2, 4])
def test_each_outcome_is_what_the_concepts_said_beforehand(classes):
    objects, labels = messy(3, rows=220, classes=classes)
    model = taught(objects[:100], labels[:100])
    for x, y in zip(objects[100:], labels[100:], strict=True):
        around = [
            (concept.name, one)
            for concept in model.view().concepts()
            for one in concept.complexes
            if inside(one.region, x)
        ]
        outcome = learn_row(model, x, y)
        if [name for name, _ in around] != [y]:
            assert outcome in (Outcome.EXCEPTION, Outcome.REBUILT)
        else:
            covered = fits(around[0][1].selectors, x)
            assert outcome == (Outcome.COVERED if covered else Outcome.WIDENED)


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("seed", range(3))
def test_counts_agree_with_a_recount(name, seed):
    chosen, objects, labels = variant(name, seed, rows=600)
    model, batch = Model(chosen), Batch.from_objects(objects, labels)
    for start in range(0, batch.rows, 150):
        model.learn(batch.take(start, start + 150))
        audit(model)


awkward_numbers = st.sampled_from([-1.7e308, -1.0, -5e-324, 0.0, 5e-324, 1.0, 1 + 2**-52, 1.7e308])
small_objects = st.fixed_dictionaries(
    {},
    optional={
        "n": awkward_numbers | st.integers(0, 9),
        "k": st.sampled_from("uvw"),
        "f": st.just(1),
    },
)


@settings(max_examples=120)
@given(st.lists(st.tuples(small_objects, st.sampled_from("abc")), min_size=1, max_size=30))
def test_exact_concepts_cover_every_row_of_their_class_and_no_other(examples):
    first_labels = {}
    objects = [x for x, _ in examples]
    labels = [first_labels.setdefault(frozenset(x.items()), y) for x, y in examples]
    assert_exact(taught(objects, labels, preset="exact"), objects, labels)


@pytest.mark.parametrize("window", [60, 50_000])
def test_exact_concepts_hold_through_noise_drift_and_eviction(window):
    objects, labels = messy(4)
    objects = [x | {"serial": row * 7919 % 401} for row, x in enumerate(objects)]  # no two alike
    model = taught(objects, labels, preset="exact", window=window)
    assert_exact(model, objects[-window:], labels[-window:])


def assert_exact(model, objects, labels):
    for concept in model.view().concepts():
        for x, y in zip(objects, labels, strict=True):
            around = [one for one in concept.complexes if inside(one.region, x)]
            assert len(around) == (y == concept.name)
            assert all(fits(one.selectors, x) for one in around)


def test_identical_rows_with_different_labels_are_an_exception_even_when_exact():
    model = Model(Settings(preset="exact"))
    model.learn(Batch.from_objects([{"x": 1}] * 4, "aaab", ["1", "2", "3", "odd"]))
    [only], none = (concept.complexes for concept in model.view().concepts())
    assert (only.support, only.exceptions, only.exception_ids, none) == (3, 1, ("odd",), ())


def test_outcomes_and_causes_add_up_in_the_statistics():
    model = Model()
    learned = model.learn(Batch.from_objects(*messy(5, rows=2500)))
    stats, events = model.view().stats(), model.view().events()
    assert stats.totals.outcomes == learned.counts
    assert [event.number for event in events] == list(range(1, stats.events + 1))
    for cause in ("growth", "review", "drift"):
        by_class = sum(one.rebuilds[cause].count for one in stats.classes)
        reported = sum(event.changed and event.cause == cause for event in events)
        assert getattr(stats.totals, cause) == by_class == reported > 0
    assert sum(period.tally.rebuilt for period in stats.by_objects[100]) == stats.totals.rebuilt
