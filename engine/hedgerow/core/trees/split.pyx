"""The search for a drafted node's test: each feature proposes its best, on a sample of the rows."""

from libc.math cimport INFINITY, M_LN2, NAN, fabs
from libc.stdint cimport int64_t
from libc.string cimport memset

from hedgerow.core.constants cimport Criterion, Stop
from hedgerow.core.inputs.schema cimport UNNAMED
from hedgerow.core.inputs.structs cimport Values
from hedgerow.core.support.bits cimport bit, mix
from hedgerow.core.support.elementary cimport N_LOG_N, TABULATED, ln, log_choose
from hedgerow.core.support.simd cimport LANES, count_at_most, find_ranges
from hedgerow.core.trees.criteria cimport Table, choose_by_listbb, merit, table_at, table_gain
from hedgerow.core.trees.structs cimport Candidate, Group, Node, Sample, Search


cdef extern from "<algorithm>" nogil:
    void sort "std::sort" [Place](Place first, Place last)

cdef enum:
    CUTS = LANES - 1  # The last lane asks whether a value is present.
    INNER_CUTS = CUTS - 2  # These lie between the two extremes.

cdef double FREE_SUBSETS = ln(8)  # The penalty of any split covers a choice among so few.
cdef const int FEW_CATEGORIES = 4
cdef const double ID_CATEGORIES_PER_ROW = 0.6
cdef const double PRIOR_ROWS = 1  # With it, a category seen more often ranks nearer to an end.
cdef const double TIE = 1e-9
# This rules out a cut with an empty side. A branch would often be mispredicted.
cdef double[2] UNLESS_DIVIDED = [-INFINITY, 0]


cdef int prepare_search(Draft* draft) except -1 nogil:
    """Size the scratch space for the draft's classes, features and categories."""
    cdef Search* search = &draft.search
    cdef int classes = draft.classes, features = draft.features
    cdef int cuts = 64 * draft.subsets.width()
    search.groups.resize(classes)
    search.lows.resize(classes * features)
    search.highs.resize(classes * features)
    search.sums.resize(classes * features)
    search.cuts.resize(cuts)
    search.ratings.resize(2 * cuts)
    search.left.resize(classes * cuts)
    search.histogram.resize(classes * cuts)
    search.ranked.resize(cuts)
    search.shares.resize(cuts)
    search.candidates.resize(features)
    search.tables.resize((features + 1) * 2 * classes)  # The last table is spare.
    return 0


cdef int draw_sample(Draft* draft, int node, int most) except -1 nogil:
    """Take up to `most` evenly spaced rows of each class, newest first; return how many in all."""
    cdef Search* search = &draft.search
    cdef const int* bounds = bounds_of(draft, node)
    cdef bint sampled = bounds[draft.classes] - bounds[0] > 2 * most
    cdef int label, rows, taken, size = 0, largest_rows = -1
    cdef const Sample* newest
    cdef Group* group
    for label in range(draft.classes):
        group, rows = &search.groups[label], bounds[label + 1] - bounds[label]
        group.stride = max(1, (rows + most - 1) // most) if sampled else 1
        group.start, group.size = size, (rows + group.stride - 1) // group.stride
        size += group.size
        search.sample.resize(size)
        newest = draft.order.data() + bounds[label + 1] - 1
        for taken in range(group.size):
            search.sample[group.start + taken] = newest[-taken * group.stride].values
        if group.size * group.stride > largest_rows:
            search.largest, largest_rows = label, group.size * group.stride
    return size


cdef int best_candidate(Draft* draft, int node, double share, uint64_t seed) except -2 nogil:
    """Let a random `share` of the features each propose a test; return the winner, or NONE.

    A sample cannot show that a set of many categories gains enough. So if the rows were sampled,
    such features are compared with the sample's winner afterwards, on all of the rows.
    """
    cdef Search* search = &draft.search
    cdef int feature, best, count = 0, rows = draft.nodes[node].rows
    cdef bint sampled = <int>search.sample.size() < rows, postponed = False
    _measure_ranges(draft, 0, draft.features)
    for feature in range(draft.features):
        if not _is_drawn(draft, feature, share, seed):
            continue
        if sampled and draft.kinds[feature].many:
            postponed = True
        elif not _is_constant(draft, feature):
            count += _propose(draft, feature, count)
    best = _choose(draft, count, seed)
    if not postponed:
        return best
    draw_sample(draft, node, rows)
    count = 0
    if best != NONE:
        feature = search.candidates[best].feature
        _measure_ranges(draft, feature, 1)
        count += _propose(draft, feature, 0)
    for feature in range(draft.features):
        if draft.kinds[feature].many and _is_drawn(draft, feature, share, seed):
            count += _propose(draft, feature, count)
    return _choose(draft, count, seed)


cdef inline bint _is_drawn(
    const Draft* draft, int feature, double share, uint64_t seed
) noexcept nogil:
    if not may_test(&draft.kinds[feature], draft.owner, draft.rarer):
        return False
    return share >= 1 or mix(seed, feature) % 1024 < 1024 * share


cdef inline bint _uses_listb(const Draft* draft) noexcept nogil:
    return draft.options.criterion == Criterion.LISTB or draft.options.criterion == Criterion.LISTBB


cdef bint _propose(Draft* draft, int feature, int index) noexcept nogil:
    """Make a feature's best test the next candidate, and say whether it is worth keeping."""
    cdef Candidate* candidate = &draft.search.candidates[index]
    candidate.feature, candidate.merit, candidate.log_subsets = feature, -INFINITY, 0
    if index and not _uses_listb(draft):  # Then it must beat those before it.
        candidate.merit = draft.search.candidates[index - 1].merit
    if draft.kinds[feature].nominal:
        return _try_subsets(draft, index)
    cdef int cuts = _propose_cuts(draft, feature)
    return _try_cuts(draft, index, cuts) and _favours_own_class(draft, index)


cdef inline bint _favours_own_class(const Draft* draft, int index) noexcept nogil:
    """What an id or a text says for a class cannot count against it, as a sort might make it."""
    cdef const Kind* kind = &draft.kinds[draft.search.candidates[index].feature]
    cdef int label = kind.label if kind.for_class else NONE
    cdef const int64_t* table = &draft.search.tables[2 * index * draft.classes]
    return label == NONE or (table[0] * table[3] > table[1] * table[2]) == (label == draft.owner)


cdef int _choose(Draft* draft, int count, uint64_t seed) noexcept nogil:
    """Pick among the candidates, and refine the winner's cut."""
    cdef Search* search = &draft.search
    cdef int best = count - 1
    if count == 0:
        return NONE
    if draft.options.criterion == Criterion.LISTB:
        best = (seed >> 1) % count
    elif draft.options.criterion == Criterion.LISTBB:
        best = choose_by_listbb(search.tables.data(), count, draft.classes, draft.options.listbb_p)
    cdef const Candidate* candidate = &search.candidates[best]
    if not draft.kinds[candidate.feature].nominal and candidate.cut < INFINITY:
        if 2 * _minority_rows(search) > CUTS:  # Some cuts were not tried.
            _try_cuts(draft, best, _propose_nearer_cuts(draft, candidate))
    return best


cdef void _measure_ranges(Draft* draft, int first, int features) noexcept nogil:
    cdef Search* search = &draft.search
    cdef int label
    for label in range(draft.classes):
        find_ranges(
            search.sample.data() + search.groups[label].start,
            search.groups[label].size,
            first,
            features,
            search.lows.data() + label * draft.features,
            search.highs.data() + label * draft.features,
            search.sums.data() + label * draft.features,
        )


cdef inline bint _is_constant(const Draft* draft, int feature) noexcept nogil:
    """Whether every sampled row has the same value, so that no test could divide them."""
    cdef double low, high, total
    cdef int label
    low, high = _range_without(draft, feature, NONE)
    if low != high:
        return False
    for label in range(draft.classes):
        total = draft.search.sums[label * draft.features + feature]
        if total != total:  # Some row lacks the value.
            return False
    return True


cdef inline (double, double) _range_without(
    const Draft* draft, int feature, int left_out
) noexcept nogil:
    """The extremes of a feature in the sample, less one class."""
    cdef double low = INFINITY, high = -INFINITY
    cdef int label
    for label in range(draft.classes):
        if label != left_out:
            low = min(low, draft.search.lows[label * draft.features + feature])
            high = max(high, draft.search.highs[label * draft.features + feature])
    return low, high


cdef inline int64_t* _left_of(Search* search, int label) noexcept nogil:
    return &search.left[label * search.cuts.size()]


cdef bint _try_cuts(Draft* draft, int index, int count) noexcept nogil:
    """Say whether one of the first `count` cuts, or asking for presence, improves a candidate."""
    cdef Search* search = &draft.search
    cdef Candidate* candidate = &search.candidates[index]
    cdef int label, best, present = 0
    cdef Group* group
    cdef int64_t* left
    search.cuts[count] = INFINITY  # This counts the values that are present.
    for label in range(draft.classes):
        group, left = &search.groups[label], _left_of(search, label)
        count_at_most(
            search.sample.data() + group.start,
            group.size,
            candidate.feature,
            search.cuts.data(),
            count + 1,
            left,
        )
        group.missing = group.size - left[count]
        present += left[count]
    best = _rate(draft, index, count + 1, False) if present else NONE
    if best != NONE:
        candidate.cut = search.cuts[best]
    return best != NONE


cdef int _propose_cuts(Draft* draft, int feature) noexcept nogil:
    """Fill in cuts to try, and return their number.

    The best cut lies next to a row outside the largest class, so those rows supply the cuts: both
    sides of each if they are few, and otherwise their extremes and some sample quantiles.
    """
    cdef Search* search = &draft.search
    cdef double* cuts = search.cuts.data()
    cdef int step, position = 0, count = 0, rows = _minority_rows(search)
    cdef double value, least, greatest, last = NAN
    if 2 * rows <= CUTS:
        for position in range(rows):
            value = _minority_row(search, position)[feature]
            cuts[count], cuts[count + 1] = _just_below(value), value
            count += 2 * ((value == value) & (value != last))
            last = value
        return count
    least, greatest = _range_without(draft, feature, search.largest)
    if not least < greatest:
        cuts[0], cuts[1] = _just_below(least), greatest
        return 2 * (least == greatest)
    for step in range(INNER_CUTS):
        position = max(position, (rows * (step + 1) - 1) // INNER_CUTS)
        while position < rows:
            value = _minority_row(search, position)[feature]
            position += 1
            if (least < value) & (value < greatest) & (value != last):
                cuts[count] = last = value
                count += 1
                break
    if count < INNER_CUTS:  # The feature has few values.
        cuts[count] = least
        count += 1
    cuts[count], cuts[count + 1] = _just_below(least), greatest
    return count + 2


cdef int _propose_nearer_cuts(Draft* draft, const Candidate* candidate) noexcept nogil:
    """Fill in cuts between the two that were tried on either side of a candidate's."""
    cdef Search* search = &draft.search
    cdef double* cuts = search.cuts.data()
    cdef double value, low = -INFINITY, high = INFINITY, least = INFINITY, greatest = -INFINITY
    cdef double last = NAN
    cdef int position, count = 0
    for value in cuts[:_propose_cuts(draft, candidate.feature)]:
        low = max(low, value if value < candidate.cut else -INFINITY)
        high = min(high, value if value > candidate.cut else INFINITY)
    for position in range(_minority_rows(search)):
        value = _minority_row(search, position)[candidate.feature]
        if (low <= value) & (value <= high) & (value != last):
            least, greatest = min(least, value), max(greatest, value)
            cuts[count] = last = value
            count += count < CUTS - 2
    cuts[count], cuts[count + 1] = _just_below(least), greatest
    return count + 2 * (least <= greatest)


cdef inline int _minority_rows(const Search* search) noexcept nogil:
    return search.sample.size() - search.groups[search.largest].size


cdef inline Values _minority_row(const Search* search, int position) noexcept nogil:
    """The row at this position among the sampled rows outside the largest class."""
    cdef const Group* largest = &search.groups[search.largest]
    return search.sample[position + (largest.size if position >= largest.start else 0)]


cdef inline double _just_below(double value) noexcept nogil:
    """The next double down, without a call to the C library."""
    return value - (fabs(value) * 1.12e-16 + 5e-324)


cdef bint _try_subsets(Draft* draft, int index) noexcept nogil:
    """Say whether some leading part of the ranked categories improves a candidate."""
    cdef Search* search = &draft.search
    cdef Candidate* candidate = &search.candidates[index]
    cdef int label, rank, best, stride = 1, count = _rank_categories(draft, candidate.feature)
    cdef bint charged = draft.options.stop == Stop.PENALTY
    if charged and _are_ids(draft, count):
        return False
    for label in range(draft.classes):
        stride = max(stride, search.groups[label].stride)
    if charged:
        for rank in range(count):
            search.cuts[rank] = stride * subset_cost(_log_subsets(count, rank + 1))
    best = _rate(draft, index, count, charged)
    if best != NONE:
        candidate.cut, candidate.log_subsets = best + 1, _log_subsets(count, best + 1)
    return best != NONE


cdef inline bint _are_ids(const Draft* draft, int count) noexcept nogil:
    """Whether the ranked categories hardly recur, so that a set of them only lists rows."""
    return count > FEW_CATEGORIES and count > ID_CATEGORIES_PER_ROW * draft.search.named_rows


cdef double subset_cost(double log_subsets) noexcept nogil:
    return max(0.0, log_subsets - FREE_SUBSETS)


cdef inline double _log_subsets(int count, int size) noexcept nogil:
    """The nats that name a subset: its size, then its members.

    Without the price of the size, a column of ids would always gain just enough for a split.
    """
    if count <= FEW_CATEGORIES:  # Then the cost is never above FREE_SUBSETS.
        return 0
    return ln(count / 4.0) + log_choose(count, size)


cdef int _rank_categories(Draft* draft, int feature) noexcept nogil:
    """Order the sample's categories by their share of the largest class, and return their number.

    `search.left` gets the rows of each leading part.
    """
    cdef Search* search = &draft.search
    cdef int* ranked = search.ranked.data()
    cdef int count = _count_categories(draft, feature), rank, rows, label
    cdef double prior = PRIOR_ROWS * search.groups[search.largest].size / search.sample.size()
    cdef int* counts
    cdef int64_t* left
    search.named_rows = 0
    for rank in range(count):
        counts = &search.histogram[ranked[rank] * draft.classes]
        rows = _total(counts, draft.classes)
        search.named_rows += rows if ranked[rank] != UNNAMED else 1
        search.shares[rank].first = (counts[search.largest] + prior) / (rows + PRIOR_ROWS)
        search.shares[rank].second = ranked[rank]
    sort(search.shares.begin(), search.shares.begin() + count)
    for rank in range(count):
        ranked[rank] = search.shares[rank].second
    for label in range(draft.classes):
        left = _left_of(search, label)
        for rank in range(count):
            counts = &search.histogram[ranked[rank] * draft.classes]
            left[rank] = counts[label] + (left[rank - 1] if rank else 0)
            counts[label] = 0
    return count


cdef inline int _count_categories(Draft* draft, int feature) noexcept nogil:
    """Fill the histogram, and list the categories in it as they are met."""
    cdef Search* search = &draft.search
    cdef int label, count = 0
    cdef int* counts
    cdef Group* group
    cdef Values values
    for label in range(draft.classes):
        group = &search.groups[label]
        group.missing = 0
        for values in (search.sample.data() + group.start)[:group.size]:
            if values[feature] != values[feature]:
                group.missing += 1
                continue
            counts = &search.histogram[<int>values[feature] * draft.classes]
            counts[label] += 1
            if counts[label] == 1 and not _total(counts, label):
                search.ranked[count] = <int>values[feature]
                count += 1
    return count


cdef inline int _total(const int* counts, int classes) noexcept nogil:
    cdef int count, total = 0
    for count in counts[:classes]:
        total += count
    return total


cdef int write_subset(Draft* draft, int winner, int node) except -1 nogil:
    """Make a nominal candidate the node's test. The subset is the side with fewer categories."""
    cdef const Candidate* candidate = &draft.search.candidates[winner]
    cdef Node* its = &draft.nodes[node]
    cdef int rank, size = <int>candidate.cut, count = _rank_categories(draft, candidate.feature)
    cdef const int* ranked = draft.search.ranked.data()
    cdef bint leading = 2 * size <= count
    if size == count:  # The test only asks whether the feature is present.
        its.threshold = INFINITY
        return 0
    for rank in range(count):  # No rule can cite the unnamed category, so it stays outside.
        if ranked[rank] == UNNAMED:
            leading = rank >= size
    its.nominal, its.threshold, its.missing_left = True, 0, candidate.missing_left == leading
    cdef uint64_t* subset = draft.subsets.edit(node)
    memset(subset, 0, draft.subsets.width() * sizeof(uint64_t))
    for rank in range(count):
        if (rank < size) == leading:
            subset[ranked[rank] >> 6] |= bit(ranked[rank])
    return 0


cdef inline int _rate(Draft* draft, int index, int count, bint charged) noexcept nogil:
    """Find the cut that beats a candidate by most, and enter its merit; NONE if none does."""
    cdef const Group* groups = draft.search.groups.data()
    if draft.options.criterion <= Criterion.INFORMATION_GAIN and draft.classes == 2:
        if groups[0].size * groups[0].stride + groups[1].size * groups[1].stride < TABULATED:
            return _rate_by_entropy(draft, index, count, charged)
    return _rate_by_merit(draft, index, count, charged)


cdef int _rate_by_entropy(Draft* draft, int index, int count, bint charged) noexcept nogil:
    """Rate two classes from a table of n·ln n. The merit is minus the total entropy, in nats."""
    cdef Search* search = &draft.search
    cdef Candidate* candidate = &search.candidates[index]
    cdef Group others = search.groups[0], members = search.groups[1]
    cdef const int64_t* others_left = _left_of(search, 0)
    cdef const int64_t* members_left = _left_of(search, 1)
    cdef const double* table = N_LOG_N
    cdef double* ratings = search.ratings.data()
    cdef int missing_left, cut, best = 0
    cdef int64_t a, b, c, d
    cdef double rating, most = -INFINITY
    for missing_left in range(2):
        if missing_left and not others.missing and not members.missing:
            break
        for cut in range(count):
            a = (others_left[cut] + missing_left * others.missing) * others.stride
            b = (members_left[cut] + missing_left * members.missing) * members.stride
            c, d = others.size * others.stride - a, members.size * members.stride - b
            rating = (table[a] + table[b] - table[a + b]) + (table[c] + table[d] - table[c + d])
            if charged:
                rating -= search.cuts[cut]
            rating += UNLESS_DIVIDED[(a + b) * (c + d) != 0]
            ratings[missing_left * count + cut] = rating
            most = rating if rating > most else most
    if not most > candidate.merit + TIE:
        return NONE
    while ratings[best] < most - TIE:
        best += 1
    candidate.merit, candidate.missing_left = most, best >= count
    _fill_table(draft, index, best % count, best >= count)
    return best % count


cdef int _rate_by_merit(Draft* draft, int index, int count, bint charged) noexcept nogil:
    cdef Search* search = &draft.search
    cdef Candidate* candidate = &search.candidates[index]
    cdef int missing_left, cut, best = NONE, spare = search.candidates.size()
    cdef int64_t on_left, on_right
    cdef double rating, cost
    cdef Table table
    for missing_left in range(2):
        for cut in range(count):
            on_left, on_right = _fill_table(draft, spare, cut, missing_left)
            if on_left == 0 or on_right == 0:
                continue
            table = table_at(search.tables.data(), spare, draft.classes)
            cost = search.cuts[cut] if charged else 0
            # A best cut that gained too little would end growth, though other cuts gain enough.
            if table_gain(table) - cost <= search.least_gain:
                continue
            rating = merit(draft.options.criterion, table)
            if draft.options.criterion <= Criterion.INFORMATION_GAIN:  # These are in bits a row.
                rating -= cost / (M_LN2 * (on_left + on_right))
            if rating > candidate.merit + TIE:
                best, candidate.merit, candidate.missing_left = cut, rating, missing_left
                _fill_table(draft, index, cut, missing_left)
    return best


cdef inline (int64_t, int64_t) _fill_table(
    Draft* draft, int index, int cut, int missing_left
) noexcept nogil:
    """Enter a cut's counts as a candidate's table, and return the rows on each side."""
    cdef int64_t* table = &draft.search.tables[2 * index * draft.classes]
    cdef int64_t left, on_left = 0, rows = 0
    cdef const Group* group
    cdef int label
    for label in range(draft.classes):
        group = &draft.search.groups[label]
        left = (_left_of(&draft.search, label)[cut] + missing_left * group.missing) * group.stride
        table[label], table[draft.classes + label] = left, group.size * group.stride - left
        on_left += left
        rows += group.size * group.stride
    return on_left, rows - on_left
