"""The rows of a drafted node on which its test is sought."""

import math

import numpy as np

from hedgerow.jit import inline, kernel
from hedgerow.layout import NONE, Floats, Record
from hedgerow.tree.lanes import FEATURE_LANES, HIGHEST, LOWEST, SUM, summarise
from hedgerow.tree.workshop import Draft, Search

SAMPLE_ROWS = 128  # from each class, once a node has more than twice as many


@kernel
def draw_sample(search: Search, draft: Draft, index: int, most: int) -> None:
    """Take evenly spaced rows of each class, newest first."""
    bounds, classes = draft.bounds[index], len(search.groups)
    sampled = bounds[classes] - bounds[0] > 2 * most
    size = 0
    for label in range(classes):
        group, rows = search.groups[label], bounds[label + 1] - bounds[label]
        group.start, group.stride = size, max(1, (rows + most - 1) // most) if sampled else 1
        for position in range(bounds[label + 1] - 1, bounds[label] - 1, -group.stride):
            search.sample[size] = draft.order[position]
            size += 1
        group.size = size - group.start


@inline
def survey(search: Search, values: Floats) -> None:
    for label in range(len(search.groups)):
        group = search.groups[label]
        slots = search.sample[group.start : group.start + group.size]
        for first_feature in range(0, values.shape[1], FEATURE_LANES):
            summarise(values, first_feature, slots, search.summaries[label])


@inline
def is_constant(search: Search, feature: int) -> bool:
    """Whether every sampled row has the same value, so that no test could divide them."""
    low, high = range_without(search, feature, NONE)
    constant = low == high
    for label in range(len(search.groups)):
        constant &= not math.isnan(search.summaries[label, SUM, feature])
    return constant


@inline
def range_without(search: Search, feature: int, left_out: int) -> tuple[float, float]:
    """The extremes of a feature in the sample, less one class."""
    low, high = np.inf, -np.inf
    for label in range(len(search.groups)):
        if label != left_out:
            low = min(low, search.summaries[label, LOWEST, feature])
            high = max(high, search.summaries[label, HIGHEST, feature])
    return low, high


@inline
def outsider(search: Search, largest: Record, position: int) -> int:
    """The slot at this position among the sampled rows outside the largest class."""
    return int(search.sample[position + (largest.size if position >= largest.start else 0)])


@inline
def largest_class(search: Search) -> int:
    largest = 0
    for label in range(1, len(search.groups)):
        group, rival = search.groups[label], search.groups[largest]
        if group.size * group.stride > rival.size * rival.stride:
            largest = label
    return largest


@inline
def sample_size(search: Search) -> int:
    last = search.groups[len(search.groups) - 1]
    return int(last.start + last.size)
