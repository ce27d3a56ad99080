"""Splitting criteria, each a function of one table of counts, and the costs of a tree's size.

Names and formulas follow Donskoy, "Binary decision tree synthesis: splitting criteria and the
algorithm LISTBB". Logarithms are base 2, and neither side of a table is empty.
"""

from libc.math cimport INFINITY, M_LN2, fabs, sqrt
from libcpp.vector cimport vector

from hedgerow.core.constants cimport Criterion, Stop
from hedgerow.core.support.elementary cimport ln, log2, log_choose, n_log_n

cdef const double RISK_ODDS = 20  # Rule 8's bound fails once in so many samples.


def merit_of(int criterion, vector[int64_t] left, vector[int64_t] right):
    if left.size() != right.size():
        raise ValueError("the two sides must count the same classes")
    return merit(criterion, Table(left.data(), right.data(), left.size()))


def listbb_choice(tables, int p):
    """The index of the test that LISTBB(p) picks among `tables[test][side][class]`."""
    cdef vector[int64_t] counts = [count for table in tables for side in table for count in side]
    return choose_by_listbb(counts.data(), len(tables), counts.size() // (2 * len(tables)), p)


cdef double merit(int criterion, Table table) noexcept nogil:
    """Rate a test. Higher is better, so a criterion that is minimised comes with a minus sign.

    LISTBB and LISTB are procedures that choose among the features, each of which proposes its cut
    of least entropy. Given every cut, LISTBB would split off one pure end after another.
    """
    if criterion == Criterion.INFORMATION_GAIN:
        return information_gain(table)
    if criterion == Criterion.GAIN_RATIO:
        return gain_ratio(table)
    if criterion == Criterion.GINI:
        return -gini(table)
    if criterion == Criterion.GINI_UNWEIGHTED:  # Donskoy's G
        return -(impurity(table.left, table.classes) + impurity(table.right, table.classes))
    if criterion == Criterion.TWOING:
        return twoing(table)
    if criterion == Criterion.CHI_SQUARE:
        return chi_square(table)
    if criterion == Criterion.MEE:
        return -mee(table)
    if criterion == Criterion.DKM:
        return dkm(table)
    if criterion == Criterion.S1:  # Either side is pure.
        return z1(table) > 0
    if criterion == Criterion.S2:  # Both are pure, and they differ in class.
        return omega(table) == 2 and d(table) > 0
    if criterion == Criterion.Z1:
        return z1(table)
    if criterion == Criterion.D or criterion == Criterion.LISTD:
        return d(table)
    if criterion == Criterion.OMEGA:
        return -omega(table)
    return -entropy(table)


cdef int choose_by_listbb(const int64_t* tables, int tests, int classes, int p) noexcept nogil:
    cdef int test, spread, least = 2 * classes + 1, by_d = 0, by_z1 = 0
    cdef int64_t most_d = 0, most_z1 = 0
    cdef Table table
    for test in range(tests):
        table = table_at(tables, test, classes)
        spread = omega(table)
        if spread < least:
            least, most_d, most_z1 = spread, -1, -1
        if spread == least and d(table) > most_d:
            by_d, most_d = test, d(table)
        if spread == least and z1(table) > most_z1:
            by_z1, most_z1 = test, z1(table)
    return by_z1 if least != classes and most_z1 > p else by_d


cdef double table_gain(Table table) noexcept nogil:
    """The information gain of all the rows together, in nats."""
    cdef int64_t a, b, left = 0, right = 0
    cdef double gain = 0
    cdef int label
    for label in range(table.classes):
        a, b = table.left[label], table.right[label]
        gain += n_log_n(a) + n_log_n(b) - n_log_n(a + b)
        left += a
        right += b
    return gain + n_log_n(left + right) - n_log_n(left) - n_log_n(right)


cdef int64_t z1(Table table) noexcept nogil:
    """The size of the largest pure side, or 0."""
    return max(
        rows_in(table.left, table.classes) * (classes_in(table.left, table.classes) == 1),
        rows_in(table.right, table.classes) * (classes_in(table.right, table.classes) == 1),
    )


cdef int64_t d(Table table) noexcept nogil:
    """The pairs of rows of different classes that the test separates."""
    cdef int64_t pairs = rows_in(table.left, table.classes) * rows_in(table.right, table.classes)
    cdef int label
    for label in range(table.classes):
        pairs -= table.left[label] * table.right[label]
    return pairs


cdef int omega(Table table) noexcept nogil:
    """The classes on one side plus those on the other."""
    return classes_in(table.left, table.classes) + classes_in(table.right, table.classes)


cdef double dkm(Table table) noexcept nogil:
    """Dietterich, Kearns and Mansour's criterion; of many classes, the best against the rest."""
    cdef int64_t on_left = rows_in(table.left, table.classes)
    cdef int64_t on_right = rows_in(table.right, table.classes), pairs = 0, a, b
    cdef int label
    for label in range(table.classes):
        a, b = table.left[label], table.right[label]
        pairs = max(pairs, a * (on_right - b), b * (on_left - a))
    return 2 * sqrt(pairs) / (on_left + on_right)


cdef double twoing(Table table) noexcept nogil:
    cdef double on_left = rows_in(table.left, table.classes)
    cdef double on_right = rows_in(table.right, table.classes)
    cdef double rows = on_left + on_right, distance = 0
    cdef int label
    for label in range(table.classes):
        distance += fabs(table.left[label] / on_left - table.right[label] / on_right)
    return on_left / rows * on_right / rows * distance * distance


cdef double entropy(Table table) noexcept nogil:
    """The bits a row that are left after the test."""
    cdef int64_t on_left = rows_in(table.left, table.classes)
    cdef int64_t on_right = rows_in(table.right, table.classes)
    cdef double bits = n_log2_n(on_left) + n_log2_n(on_right)
    cdef int label
    for label in range(table.classes):
        bits -= n_log2_n(table.left[label]) + n_log2_n(table.right[label])
    return bits / (on_left + on_right)


cdef double information_gain(Table table) noexcept nogil:
    cdef int64_t rows = rows_in(table.left, table.classes) + rows_in(table.right, table.classes)
    cdef double bits = n_log2_n(rows)
    cdef int label
    for label in range(table.classes):
        bits -= n_log2_n(table.left[label] + table.right[label])
    return bits / rows - entropy(table)


cdef double gain_ratio(Table table) noexcept nogil:
    cdef int64_t on_left = rows_in(table.left, table.classes)
    cdef int64_t on_right = rows_in(table.right, table.classes)
    return information_gain(table) / entropy_of_parts(on_left, on_right, on_left + on_right)


cdef double mee(Table table) noexcept nogil:
    """Minimum entropy of error; of many classes, the best against the rest."""
    cdef int64_t on_left = rows_in(table.left, table.classes)
    cdef int64_t on_right = rows_in(table.right, table.classes)
    cdef int64_t rows = on_left + on_right, a, b, errors
    cdef double least = INFINITY
    cdef int label
    for label in range(table.classes):
        a, b = table.left[label], table.right[label]
        errors = on_left - a + b  # The left side answers with the class.
        if a + b and 2 * errors <= rows:
            least = min(least, entropy_of_parts(on_left - a, b, rows))
        if a + b and 2 * errors >= rows:
            least = min(least, entropy_of_parts(a, on_right - b, rows))
    return least


cdef double gini(Table table) noexcept nogil:
    """CART's index, which weighs each side by its rows."""
    cdef int64_t on_left = rows_in(table.left, table.classes)
    cdef int64_t on_right = rows_in(table.right, table.classes)
    cdef double left = on_left * impurity(table.left, table.classes)
    return (left + on_right * impurity(table.right, table.classes)) / (on_left + on_right)


cdef double chi_square(Table table) noexcept nogil:
    cdef double on_left = rows_in(table.left, table.classes)
    cdef double on_right = rows_in(table.right, table.classes), total = 0, gap
    cdef int label
    for label in range(table.classes):
        if table.left[label] + table.right[label]:
            gap = table.left[label] * on_right - table.right[label] * on_left
            total += gap * gap / (table.left[label] + table.right[label])
    return total / (on_left * on_right)


cdef int64_t rows_in(const int64_t* side, int classes) noexcept nogil:
    cdef int64_t count, rows = 0
    for count in side[:classes]:
        rows += count
    return rows


cdef int classes_in(const int64_t* side, int classes) noexcept nogil:
    cdef int64_t count
    cdef int present = 0
    for count in side[:classes]:
        present += count > 0
    return present


cdef double impurity(const int64_t* side, int classes) noexcept nogil:
    cdef int64_t count, squares = 0, rows = rows_in(side, classes)
    for count in side[:classes]:
        squares += count * count
    return 1 - <double>squares / (rows * rows)


cdef double n_log2_n(int64_t count) noexcept nogil:
    return count * log2(count) if count else 0.0


cdef double entropy_of_parts(int64_t first, int64_t second, int64_t rows) noexcept nogil:
    """The entropy of `rows` divided into `first`, `second` and the rest."""
    cdef double parts = n_log2_n(first) + n_log2_n(second) + n_log2_n(rows - first - second)
    return (n_log2_n(rows) - parts) / rows


cpdef int64_t code_length(int features, int leaves) noexcept nogil:
    """The bits that describe a tree's shape and tests: Donskoy's KP."""
    cdef int64_t header = 2 * (bits_for(bits_for(features)) + bits_for(bits_for(leaves)))
    return header + (leaves - 1) * <int64_t>(bits_for(features + 1) + bits_for(leaves))


cpdef double hypothesis_bits(int features, int leaves, int classes) noexcept nogil:
    """The code length with a class for each leaf."""
    return code_length(features, leaves) + leaves * log2(classes)


cpdef double size_cost(int stop, double bits, int errors, int rows, int classes) noexcept nogil:
    """What rule 6 (description length) or 8 (risk) minimises over the sizes of a growing tree."""
    cdef double trials = max(rows, 1)
    if stop == Stop.RISK:
        return errors / trials + sqrt((bits * M_LN2 + ln(RISK_ODDS)) / (2 * trials))
    return bits + log_choose(rows, errors) / M_LN2 + errors * log2(max(classes - 1, 1))


cdef int bits_for(int count) noexcept nogil:
    """⌈log₂ count⌉, and 0 for none."""
    cdef int bits = 0
    while 1 << bits < count:
        bits += 1
    return bits
