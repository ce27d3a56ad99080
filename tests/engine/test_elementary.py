"""The core's own logarithms and exponentials, which keep digests the same on every processor."""

import math
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hedgerow.core import exponential, log_tail, logarithm

ROOT = Path(__file__).parents[2]
EXACT_IN_ANY_LIBRARY = {"fabs", "fabsf", "floor", "isfinite", "isinf", "ldexp", "rint", "sqrt"}
WITHOUT_FMA = "glibc.cpu.hwcaps=-FMA,-FMA4,-AVX2,-AVX512F"
DIGESTS = """
from tests.engine.test_golden import outcome
NAMES = "numeric", "five trees", "drift", "criterion gain_ratio", "text, times and ids"
print([outcome(name) for name in NAMES])
"""


@settings(max_examples=3000)
@given(st.floats(0, 1e308, exclude_min=True) | st.floats(0.5, 2))
def test_the_logarithm_is_right_to_the_last_few_bits(x):
    assert abs(logarithm(x) - math.log(x)) <= 4 * math.ulp(math.log(x))


@settings(max_examples=3000)
@given(st.floats(-800, 700) | st.floats(-2, 2))
def test_the_exponential_is_right_to_the_last_few_bits(x):
    assert abs(exponential(x) - math.exp(x)) <= 4 * math.ulp(math.exp(x))


def test_the_values_that_ties_depend_on_are_exact():
    assert (logarithm(1), logarithm(2), exponential(0)) == (0, math.log(2), 1)


@pytest.mark.parametrize("n", [19, 20, 21, 65_535, 65_536, 65_537, 5_000_000])
def test_factorials_agree_across_the_ends_of_their_tables(n):
    assert log_tail(n - 1, n) == pytest.approx(math.log(n + 1) - n * math.log(2), rel=1e-13)


def test_the_core_takes_no_inexact_function_from_the_c_library():
    sources = "".join(map(Path.read_text, (ROOT / "engine").rglob("*.p[yx][xd]")))
    taken = ", ".join(re.findall(r"from libc\.math cimport (.*)", sources)).split(", ")
    assert "sqrt" in taken
    assert {name for name in taken if not name.isupper()} <= EXACT_IN_ANY_LIBRARY


def test_a_processor_without_fused_multiply_add_gives_the_same_digests_and_answers():
    usual, plain = (
        subprocess.check_output([sys.executable, "-c", DIGESTS], cwd=ROOT, env=os.environ | more)
        for more in ({}, {"GLIBC_TUNABLES": WITHOUT_FMA})
    )
    assert b"answers" in usual
    assert usual == plain
