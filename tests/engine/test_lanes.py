"""The hand-written vector loops, against the numpy that stands in for them elsewhere."""

import numba
import numpy as np
import pytest

from hedgerow.tree.lanes import FEATURE_LANES, LANES, count_at_most, summarise
from tests.engine.interpreted import plain_count_at_most, plain_summarise


@numba.njit
def compiled(values, feature, slots, cuts, counts, summaries):
    count_at_most(values, feature, slots, cuts, counts)
    summarise(values, feature, slots, summaries)


@pytest.mark.parametrize("features", [1, FEATURE_LANES - 1, FEATURE_LANES, FEATURE_LANES + 3])
@pytest.mark.parametrize("rows", [0, 1, 30])
def test_the_vector_loops_agree_with_numpy(features, rows):
    random = np.random.default_rng(features + rows)
    values = random.integers(-3, 4, (40, features)).astype(float)
    values[random.random(values.shape) < 0.03] = np.nan
    slots = random.permutation(40)[:rows].astype(np.int32)
    cuts = np.append(random.integers(-3, 4, LANES - 1), np.inf)
    for feature in range(features):
        counts, summaries = np.full((2, LANES), -1), np.zeros((2, 3, features + LANES))
        compiled(values, feature, slots, cuts, counts[0], summaries[0])
        plain_count_at_most(values, feature, slots, cuts, counts[1])
        plain_summarise(values, feature, slots, summaries[1])
        np.testing.assert_array_equal(*counts)
        np.testing.assert_array_equal(*summaries[:, :, :features])
