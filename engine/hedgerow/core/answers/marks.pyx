"""A rule's mark: the exact binomial test of Karalič and Pirnat, in logarithms against underflow."""

from libc.math cimport M_LN2

from hedgerow.core.constants cimport Verdict
from hedgerow.core.support.elementary cimport exp, ln, log1p, log_choose
from hedgerow.core.trees.drift cimport is_suspect
from hedgerow.core.trees.structs cimport nodes_on


cpdef double log_tail(int k, int n) noexcept nogil:
    """ln T(k): the chance of at least k heads in n fair tosses."""
    if k <= 0 or k == n:
        return -M_LN2 * max(0, k)
    cdef bint upper = 2 * k > n
    cdef int heads, first = k if upper else n - k + 1  # the small tail is the one that converges
    cdef double total = 1, term = 1
    for heads in range(first, n):
        term *= <double>(n - heads) / (heads + 1)
        total += term
        if term < 1e-15:
            break
    cdef double log_small = log_choose(n, first) + (ln(total) - M_LN2 * n)
    return log_small if upper else log1p(-exp(log_small))


cdef double log_p_value(const Node* leaf, double log_paths, bint honest) noexcept nogil:
    """The evidence for the leaf's majority side.

    The rows that shaped a leaf make it look purer than it is. Honest evidence takes the better of
    two valid tests and pays a factor of 2 for the choice: one on fresh rows alone, and one on all
    rows that pays for every path which could have been chosen.
    """
    cdef bint positive = 2 * leaf.members > leaf.rows
    cdef double on_all = log_tail(leaf.members if positive else leaf.rows - leaf.members, leaf.rows)
    if not honest:
        return on_all
    cdef double best = min(on_all + log_paths, -M_LN2)
    cdef int agreeing = leaf.fresh_members if positive else leaf.fresh_rows - leaf.fresh_members
    # Unless even unanimous fresh rows would not do better.
    if -M_LN2 * leaf.fresh_rows < best and 2 * agreeing > leaf.fresh_rows:
        best = min(best, log_tail(agreeing, leaf.fresh_rows))
    return best + M_LN2


cdef void mark(
    const State* state, const Tree* tree, const Path* path, double log_alpha, Prediction* its
) noexcept nogil:
    """Fill in the p-value and the verdict."""
    cdef bint honest = state.options.honest
    cdef double log_paths = 0
    cdef int index
    for index in nodes_on(path)[:path.depth]:
        log_paths += tree.nodes[index].log_choices
    cdef const Node* leaf = &tree.nodes[path.nodes[path.depth]]
    its.log_p = log_p_value(leaf, log_paths, honest)
    if honest and is_suspect(tree, path):
        its.verdict = Verdict.DRIFT_SUSPECTED
    elif its.log_p < log_alpha * (1 + tie()) and 2 * leaf.members != leaf.rows:
        its.verdict = Verdict.YES if 2 * leaf.members > leaf.rows else Verdict.NO
    elif 0 < leaf.members < leaf.rows and _if_unanimous(leaf, log_paths, honest) < log_alpha:
        its.verdict = Verdict.MIXED_EVIDENCE
    else:
        its.verdict = Verdict.TOO_FEW_EXAMPLES


cdef inline double _if_unanimous(const Node* leaf, double log_paths, bint honest) noexcept nogil:
    if not honest:
        return -M_LN2 * leaf.rows
    return M_LN2 + min(-M_LN2 * leaf.rows + log_paths, -M_LN2 * leaf.fresh_rows)
