"""Find a feature that tells a node's older rows from its newer ones, as the key of a sort does.

The newer rows are then about other objects. They do not contradict the older ones, however
different their rule is, so a test on that feature serves where drift would drop rows.
"""

from libc.math cimport INFINITY

from hedgerow.core.constants cimport Role
from hedgerow.core.inputs.structs cimport Kind
from hedgerow.core.model.window cimport serial_at
from hedgerow.core.support.bits cimport NONE
from hedgerow.core.trees.structs cimport Draft, Sample

cdef const int LEAST_ROWS = 20  # The older side needs so many, or the feature could fit by chance.


cdef SortKey find_sort_key(Model* model, int64_t began) noexcept nogil:
    """Find the feature that parts the draft's rows at the latest point up to serial `began`."""
    cdef Draft* draft = &model.scratch.draft
    cdef SortKey found = SortKey(NONE, 0), its
    cdef const Kind* kind
    cdef Sample* rows = draft.spill.data()
    cdef int feature, sign, older, most = LEAST_ROWS - 1, old = 0, count = draft.order.size()
    _merge_by_age(draft, rows)
    while old < count and serial_at(&model.window, rows[old].slot) < began:
        old += 1
    if not LEAST_ROWS <= old < count:
        return found
    for feature in range(draft.features):
        kind = &draft.kinds[feature]
        if kind.idle or kind.many or kind.role != Role.PLAIN:
            continue  # Times and ids part the rows at any change, and say nothing of its cause.
        for sign in range(1, -2, -2):
            if sign < 0 and kind.nominal:  # Codes are given in order of arrival, so they only rise.
                break
            older = _count_older(rows, count, old, feature, sign, &its)
            if older > most:
                found, most = its, older
    return found


cdef void _merge_by_age(const Draft* draft, Sample* rows) noexcept nogil:
    cdef int place, other = 0, member = draft.bounds[1]
    for place in range(draft.bounds[2]):
        if other == draft.bounds[1] or (
            member < draft.bounds[2] and draft.order[member].slot < draft.order[other].slot
        ):
            rows[place], member = draft.order[member], member + 1
        else:
            rows[place], other = draft.order[other], other + 1


cdef int _count_older(
    const Sample* rows, int count, int old, int feature, int sign, SortKey* sort_key
) noexcept nogil:
    """Count the leading rows, up to `old`, that are below all later ones. Missing sorts last."""
    cdef double lowest = INFINITY, highest = -INFINITY
    cdef int place, older = 0
    for place in range(old, count):
        lowest = min(lowest, _key(rows[place].values[feature], sign))
    # Each pass keeps the leading rows that are below `lowest`, and the rest may lower it.
    older = old + 1
    while older > old:
        older, highest = 0, -INFINITY
        while older < old and _key(rows[older].values[feature], sign) < lowest:
            highest, older = max(highest, sign * rows[older].values[feature]), older + 1
        if older < LEAST_ROWS:
            return 0
        for place in range(older, old):
            lowest = min(lowest, _key(rows[place].values[feature], sign))
        old, older = older, older + (lowest <= highest)
    sort_key.feature = feature
    sort_key.cut = INFINITY if lowest == INFINITY else highest if sign > 0 else -lowest
    return older


cdef inline double _key(double value, int sign) noexcept nogil:
    return sign * value if value == value else INFINITY
