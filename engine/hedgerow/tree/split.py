"""Choose a drafted node's test, and divide its rows by it."""

import math

import numpy as np

from hedgerow.bits import bit, mix
from hedgerow.jit import inline, kernel
from hedgerow.layout import NONE, Floats, Record, Records
from hedgerow.limits import CATEGORIES_MAX
from hedgerow.settings import Criterion
from hedgerow.tree.candidates import offer_subset, offer_threshold
from hedgerow.tree.criteria import choose
from hedgerow.tree.lanes import prefetch
from hedgerow.tree.nodes import goes_left
from hedgerow.tree.sample import is_constant, survey
from hedgerow.tree.workshop import Draft, Search

_AHEAD_ROWS = 24  # a large node's rows are far apart in memory, so they are fetched early


@kernel
def best_offer(
    head: Record, search: Search, values: Floats, features: Records, share: float, luck: np.uint64
) -> int:
    """Let a random `share` of the features each offer a test; return the winner, or NONE."""
    count, best = 0, NONE
    survey(search, values)
    for feature in range(head.features):
        if is_constant(search, feature):
            continue
        if share < 1 and mix(luck, feature) % np.uint64(1024) >= 1024 * share:
            continue
        offer = search.offers[count]
        offer.feature, offer.merit, offer.log_subsets = feature, -np.inf, 0.0
        if features[feature].nominal:
            offer_subset(head, search, values, count)
        else:
            offer_threshold(head, search, values, count, -np.inf, np.inf)
        if offer.merit > -np.inf:
            if best == NONE or offer.merit > search.offers[best].merit + 1e-9:
                best = count
            count += 1
    if count and head.criterion in (Criterion.LISTBB, Criterion.LISTB):
        draw = int(np.int64(luck >> np.uint64(1)))
        best = choose(
            head.criterion, search.tables[:count], len(search.groups), head.listbb_p, draw
        )
    if count:
        offer = search.offers[best]
        if offer.coarse and offer.cut < np.inf and not features[offer.feature].nominal:
            offer_threshold(head, search, values, best, offer.low, offer.high)
    return best


@kernel
def write_subset(
    head: Record, search: Search, values: Floats, winner: int, draft: Draft, index: int
) -> None:
    """Turn a nominal offer into the node's test. The subset is the side with fewer categories."""
    offer, node = search.offers[winner], draft.nodes[index]
    count = offer_subset(head, search, values, winner)  # ranks the winner's categories again
    size = int(offer.cut)
    node.nominal, node.threshold = size < count, 0.0 if size < count else np.inf
    leading = 2 * size <= count
    for rank in range(count):  # the unnamed category cannot be cited, so it stays outside
        if search.ranked[rank] == CATEGORIES_MAX:
            leading = rank >= size
    if node.nominal:
        node.missing_left = offer.missing_left == leading
        for code in search.ranked[:size] if leading else search.ranked[size:count]:
            draft.subsets[index, code >> 6] |= bit(code)


@kernel
def partition(values: Floats, draft: Draft, index: int, left: int) -> None:
    """Give the node's rows to the children at `left`, and settle the details of its test."""
    node, bounds, order = draft.nodes[index], draft.bounds, draft.order
    classes, feature = bounds.shape[1] - 1, node.feature
    kept, spilt, missing = np.int64(bounds[index, 0]), 0, 0
    below, above = -np.inf, np.inf
    for label in range(classes):
        bounds[left, label], bounds[left + 1, label] = kept, spilt
        end = bounds[index, label + 1]
        for position in range(bounds[index, label], end):
            prefetch(values, order[min(position + _AHEAD_ROWS, end - 1)], feature)
            slot = order[position]
            value = values[slot, feature]
            is_left = goes_left(node, draft.subsets, index, value)
            order[kept], draft.spill[spilt] = slot, slot  # written to both, to avoid a branch
            kept += is_left
            spilt += 1 - is_left
            missing += value != value
            below = max(below, value if value <= node.threshold else -np.inf)
            above = min(above, value if value > node.threshold else np.inf)
    bounds[left, classes], bounds[left + 1, classes] = kept, spilt
    for label in range(classes + 1):
        bounds[left + 1, label] += kept
    for position in range(spilt):
        order[kept + position] = draft.spill[position]
    if not missing:
        node.missing_left = kept - bounds[index, 0] > spilt
    if not node.nominal and below > -np.inf and above < np.inf:
        node.threshold = _round_between(below, above)


@inline
def _round_between(below: float, above: float) -> float:
    """A short decimal near the middle, so that a printed rule is both readable and exact."""
    middle = below / 2 + above / 2
    digits = -math.floor(math.log10(max(above / 4 - below / 4, 1e-22)))
    scale = 10.0 ** float(min(abs(digits), 22))
    rounded = np.rint(middle * scale) / scale if digits > 0 else np.rint(middle / scale) * scale
    return float(rounded + 0.0) if below <= rounded < above else below
