"""The README's headline accuracy, on the public streams."""

import functools
from statistics import fmean

import pytest

from benchmarks import streams
from benchmarks.backtests import backtest
from tests.data import stream


@functools.cache
def batch(name):
    return stream(name).batch()


@pytest.mark.parametrize(
    ("settings", "delay", "percent"),
    [
        ({}, 0, 90.6),
        ({}, 100, 82.5),
        ({"advisers": "none"}, 0, 87.6),
        ({"advisers": "none", "min_gain": 0}, 0, 88.1),
    ],
    ids=["prompt", "late", "no advisers", "no advisers and large trees"],
)
def test_the_mean_of_the_ten_streams_is_as_the_readme_says(settings, delay, percent):
    reports = [backtest(batch(name), delay, **settings) for name in streams.TEN]
    assert round(100 * fmean(report.accuracy for report in reports), 1) >= percent
