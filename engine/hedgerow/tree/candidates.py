"""One feature's best test: its candidate cuts or category subsets, rated on the sample."""

import math

import numpy as np

from hedgerow.jit import inline, kernel
from hedgerow.layout import Floats, Record
from hedgerow.settings import Criterion, Stop
from hedgerow.tree.criteria import merit
from hedgerow.tree.lanes import LANES, count_at_most
from hedgerow.tree.sample import largest_class, outsider, range_without, sample_size
from hedgerow.tree.workshop import Search

_CUTS = LANES - 1  # the last lane's cut is infinite: it counts the values that are present
_INNER_CUTS = _CUTS - 2  # between the two extremes
_FREE_SUBSETS = math.log(8)  # choosing among so few is covered by the penalty of any split
_TIE = 1e-9


@kernel
def offer_threshold(
    head: Record, search: Search, values: Floats, index: int, low: float, high: float
) -> None:
    """Improve `offers[index]` with the cuts between `low` and `high`."""
    offer = search.offers[index]
    count = _propose_cuts(search, values, offer, low, high)
    present = 0
    for label in range(len(search.groups)):
        group = search.groups[label]
        slots = search.sample[group.start : group.start + group.size]
        count_at_most(values, offer.feature, slots, search.cuts, search.left[label])
        group.missing = group.size - search.left[label, _CUTS]
        search.left[label, count] = search.left[label, _CUTS]
        present += search.left[label, _CUTS]
    best = _rate(head, search, index, count + 1, False) if present else -1
    if best >= 0:
        offer.cut, offer.low, offer.high = search.cuts[best], low, high
        for cut in search.cuts[: count if offer.coarse else 0]:
            offer.low = max(offer.low, cut if cut < offer.cut else low)
            offer.high = min(offer.high, cut if cut > offer.cut else high)


@inline
def _propose_cuts(search: Search, values: Floats, offer: Record, low: float, high: float) -> int:
    """Fill the lanes with cuts, and return how many are finite.

    The best cut lies next to a row outside the largest class, so those rows supply the cuts: both
    sides of each if they are few, and otherwise their extremes and some of the rest.
    """
    cuts, label = search.cuts, largest_class(search)
    largest = search.groups[label]
    others = sample_size(search) - largest.size
    offer.coarse = 2 * others > _CUTS
    if offer.coarse and low == -np.inf and high == np.inf:
        smallest, greatest = range_without(search, offer.feature, label)
        wanted = _INNER_CUTS if smallest < greatest else 1
        count = _spread_cuts(search, values, offer.feature, largest, wanted)
    else:
        count, smallest, greatest = 0, np.inf, -np.inf
        for position in range(others):
            value = values[outsider(search, largest, position), offer.feature]
            if not low <= value <= high or (count and value == cuts[count - 1]):
                continue
            smallest, greatest = min(smallest, value), max(greatest, value)
            if not offer.coarse:
                cuts[count], cuts[count + 1] = _just_below(value), value
                count += 2
            elif count < _INNER_CUTS:
                cuts[count] = value
                count += 1
    if offer.coarse and smallest <= greatest:
        cuts[count], cuts[count + 1] = _just_below(smallest), greatest
        count += 2
    for lane in range(count, LANES):
        cuts[lane] = np.inf
    return count


@inline
def _spread_cuts(search: Search, values: Floats, feature: int, largest: Record, wanted: int) -> int:
    """Take the values of evenly spaced rows, which act as sample quantiles. Skip repeats."""
    others, position, last = sample_size(search) - largest.size, 0, np.nan
    for count in range(wanted):
        position = max(position, (others * (count + 1) - 1) // _INNER_CUTS)
        value = last
        while value == last or value != value:
            if position == others:
                return count
            value = values[outsider(search, largest, position), feature]
            position += 1
        search.cuts[count] = last = value
    return wanted


@inline
def _just_below(value: float) -> float:
    """The next float down, without a call to the C library."""
    return value - (abs(value) * 1.12e-16 + 5e-324)


@kernel
def offer_subset(head: Record, search: Search, values: Floats, index: int) -> int:
    """Improve `offers[index]` with a leading part of the ranked categories; return their number."""
    offer = search.offers[index]
    count = _rank_categories(search, values, offer.feature)
    stride = 1
    for label in range(len(search.groups)):
        stride = max(stride, search.groups[label].stride)
        running = 0
        for rank in range(count):
            running += search.histogram[search.ranked[rank], label]
            search.histogram[search.ranked[rank], label] = 0
            search.left[label, rank] = running
    # The cost is in nats, so only the criteria that are can bear it.
    charged = head.stop == Stop.PENALTY and head.criterion <= Criterion.INFORMATION_GAIN
    for rank in range(count if charged else 0):
        search.cuts[rank] = stride * subset_cost(_log_subsets(count, rank + 1))
    best = _rate(head, search, index, count, charged)
    if best >= 0:
        offer.cut, offer.log_subsets = best + 1, _log_subsets(count, best + 1)
    return count


@inline
def subset_cost(log_subsets: float) -> float:
    return max(0.0, log_subsets - _FREE_SUBSETS)


@inline
def _log_subsets(count: int, size: int) -> float:
    """The nats that name a subset: its size, then its members.

    Without the price of the size, a column of ids would always just pay for its own split.
    """
    if count <= 4:  # never above the free allowance
        return 0.0
    members = math.lgamma(count + 1.0) - math.lgamma(size + 1.0) - math.lgamma(count - size + 1.0)
    return math.log(count / 4) + members


@inline
def _rank_categories(search: Search, values: Floats, feature: int) -> int:
    """Fill the histogram, and order the categories in it by their share of the largest class."""
    histogram, ranked, shares = search.histogram, search.ranked, search.cuts
    classes, count = len(search.groups), 0
    for label in range(classes):
        group = search.groups[label]
        group.missing = 0
        for slot in search.sample[group.start : group.start + group.size]:
            value = values[slot, feature]
            if value != value:
                group.missing += 1
                continue
            code = int(value)
            histogram[code, label] += 1
            if histogram[code, label] == 1 and not _total(search, code, label):
                ranked[count] = code
                count += 1
    largest = largest_class(search)
    for position in range(count):
        code = ranked[position]
        share = histogram[code, largest] / _total(search, code, classes)
        while position and shares[position - 1] > share:
            shares[position], ranked[position] = shares[position - 1], ranked[position - 1]
            position -= 1
        shares[position], ranked[position] = share, code
    return count


@inline
def _total(search: Search, code: int, classes: int) -> int:
    total = 0
    for label in range(classes):
        total += search.histogram[code, label]
    return total


@inline
def _rate(head: Record, search: Search, index: int, count: int, charged: bool) -> int:
    """Find the candidate that beats the offer by most, and enter its merit; -1 if none does."""
    by_entropy = head.criterion <= Criterion.INFORMATION_GAIN
    if by_entropy and len(search.groups) == 2:
        return _rate_by_entropy(search, index, count, charged)
    return _rate_by_merit(head.criterion, search, index, count, charged)


@inline
def _rate_by_entropy(search: Search, index: int, count: int, charged: bool) -> int:
    """The default case, from a table of n·ln n. The merit is minus the total entropy, in nats."""
    offer, table = search.offers[index], search.n_log_n
    others, members = search.groups[0], search.groups[1]
    all_others, all_members = others.size * others.stride, members.size * members.stride
    best, to_beat = -1, offer.merit + _TIE
    for missing_left in range(2 if others.missing or members.missing else 1):
        for candidate in range(count):
            a = (search.left[0, candidate] + missing_left * others.missing) * others.stride
            b = (search.left[1, candidate] + missing_left * members.missing) * members.stride
            c, d = all_others - a, all_members - b
            if a + b == 0 or c + d == 0:
                continue
            rating = _at(table, a) + _at(table, b) - _at(table, a + b)
            rating += _at(table, c) + _at(table, d) - _at(table, c + d)
            if charged:
                rating -= search.cuts[candidate]
            if rating > to_beat:
                best, to_beat = 2 * candidate + missing_left, rating + _TIE
    if best < 0:
        return -1
    offer.merit, offer.missing_left = to_beat - _TIE, best & 1
    _fill_table(search, index, best >> 1, best & 1)
    return best >> 1


@inline
def _at(table: Floats, count: int) -> float:
    return float(table[np.uint64(count)])  # unsigned, to skip the check for a negative index


@kernel
def _rate_by_merit(criterion: int, search: Search, index: int, count: int, charged: bool) -> int:
    offer, spare = search.offers[index], len(search.offers) - 1
    best = -1
    for missing_left in range(2):
        for candidate in range(count):
            left_rows, right_rows = _fill_table(search, spare, candidate, missing_left)
            if left_rows == 0 or right_rows == 0:
                continue
            rating = merit(criterion, search.tables[spare, 0], search.tables[spare, 1])
            if charged:  # merits are in bits a row
                rating -= search.cuts[candidate] / (math.log(2) * (left_rows + right_rows))
            if rating > offer.merit + _TIE:
                best, offer.merit, offer.missing_left = candidate, rating, missing_left
                _fill_table(search, index, candidate, missing_left)
    return best


@inline
def _fill_table(search: Search, index: int, candidate: int, missing_left: int) -> tuple[int, int]:
    left_rows, right_rows = 0, 0
    for label in range(len(search.groups)):
        group = search.groups[label]
        left = (search.left[label, candidate] + missing_left * group.missing) * group.stride
        right = group.size * group.stride - left
        search.tables[index, 0, label], search.tables[index, 1, label] = left, right
        left_rows += left
        right_rows += right
    return left_rows, right_rows
