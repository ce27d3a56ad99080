"""The README's headline accuracy, on the public streams."""

from statistics import fmean

import pytest

from benchmarks import streams
from benchmarks.backtests import backtest
from tests.data import stream


@pytest.mark.parametrize(
    ("settings", "delay", "percent"),
    [({}, 0, 88.1), ({}, 100, 78.9), ({"trees_per_class": 5}, 0, 89.6)],
    ids=["prompt", "late", "five trees"],
)
def test_the_mean_of_the_ten_streams_is_as_the_readme_says(settings, delay, percent):
    reports = [backtest(stream(name).batch(), delay, **settings) for name in streams.TEN]
    assert round(100 * fmean(report.accuracy for report in reports), 1) >= percent
