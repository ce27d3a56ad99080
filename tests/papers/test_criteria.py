import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.studies.donskoy import CRITERIA, example_tables, value, winner
from hedgerow.core import hypothesis_bits, listbb_choice, merit_of, size_cost
from hedgerow.explain.stats import tree_bounds
from hedgerow.settings import Criterion, Stop
from tests.data import oracles


@st.composite
def tables(draw, classes=None):
    classes = classes or draw(st.integers(2, 5))
    side = st.lists(st.integers(0, 6), min_size=classes, max_size=classes).filter(any)
    return np.array([draw(side), draw(side)])


def test_every_example_has_the_computed_and_the_printed_values():
    checked = set()
    for _, table in example_tables(oracles()):
        left, right = np.array(table["a"]), np.array(table["b"])
        for values, tolerance in ((table["expected"], 1e-6), (table["printed"], 1e-3)):
            for name in values.keys() - {"DKM_impurity"}:  # another formula, not Donskoy's
                assert value(name, left, right) == pytest.approx(values[name], abs=tolerance)
                checked.add(name)
    assert checked == CRITERIA.keys()


@pytest.mark.parametrize("example", ["example_1", "table_3"])
def test_each_criterion_picks_the_papers_test(example):
    its = oracles()["criteria"][example]
    assert {name: winner(name, its["tables"]) for name in its["winners"]} == its["winners"]


def test_listbb_ignores_a_pure_side_when_no_class_is_divided():
    its = oracles()["criteria"]["figure_9"]
    assert winner("LISTBB", its["tables"]) == its["LISTBB"]


@given(st.integers(2, 4).flatmap(lambda q: st.lists(tables(q), min_size=1)), st.integers(0, 4))
def test_listbb_follows_its_three_steps(tests, p):
    classes = tests[0].shape[1]
    omega, d, z1 = ([value(name, *table) for table in tests] for name in ("Omega", "D", "Z1"))
    kept = [test for test in range(len(tests)) if omega[test] == min(omega)]
    by_z1 = min(omega) != classes and max(z1[test] for test in kept) > p
    expected = max(kept, key=(z1 if by_z1 else d).__getitem__)
    assert listbb_choice(tests, p) == expected


@given(tables(), st.sampled_from(Criterion))
def test_merit_ignores_sides_class_order_and_absent_classes(table, criterion):
    merit = merit_of(criterion, *table)
    for same in (table[::-1], table[:, ::-1], np.pad(table, ((0, 0), (1, 0)))):
        assert merit_of(criterion, *same) == pytest.approx(merit)


@pytest.mark.parametrize("criterion", Criterion)
def test_a_perfect_split_beats_a_useless_one(criterion):
    perfect, useless = np.array([[6, 0], [0, 6]]), np.array([[3, 3], [3, 3]])
    assert merit_of(criterion, *perfect) > merit_of(criterion, *useless)


@given(tables())
def test_d_counts_the_separated_pairs_of_different_classes(table):
    left, right = (np.repeat(np.arange(len(side)), side) for side in table)
    assert value("D", *table) == sum(a != b for a, b in itertools.product(left, right))


def test_bounds_have_the_reference_values():
    its = oracles()["criteria"]["bounds"]
    found = tree_bounds(its["n"], its["mu"], its["l_check"], 50, its["eps_minus_delta"])
    assert (found.description_bits, found.fresh_error) == (its["KP"], 0.05)
    assert [found.vc_dimension, found.chebyshev, found.exponential, found.hoeffding] == (
        pytest.approx([its[k] for k in ("VCD", "chebyshev", "exponential", "hoeffding")], rel=1e-5)
    )


def test_bounds_promise_nothing_without_fresh_rows():
    found = tree_bounds(features=0, leaves=1, fresh_rows=0, fresh_errors=0)
    assert (found.chebyshev, found.exponential, found.hoeffding) == (1, 1, 1)


def test_size_costs_follow_their_formulas():
    bits = hypothesis_bits(25, 10, 3)
    assert bits == pytest.approx(91 + 10 * math.log2(3))
    length = bits + math.log2(math.comb(200, 7)) + 7
    assert size_cost(Stop.MDL, bits, 7, 200, 3) == pytest.approx(length)
    risk = 7 / 200 + math.sqrt((bits * math.log(2) + math.log(20)) / 400)
    assert size_cost(Stop.RISK, bits, 7, 200, 3) == pytest.approx(risk)
