"""Notice when a feature's values may not suit the kind that its first one gave it.

`hedgerow.kinds` then judges the kind from the window.
"""

from libc.math cimport floor

from hedgerow.core.constants cimport WATCHED_VALUES, Role
from hedgerow.core.inputs.structs cimport Kind, Range

cdef const int LENIENT_TIMES = 20  # After so many and nothing else, any other text is bad input.
cdef const double LONG_NUMBER = 10000  # whole numbers from here on may be ids or times


cdef int doubt_kind(Model* model, int feature) except -1 nogil:
    """Judging reads the window, so the wait before the next time grows with the window."""
    if not model.schema.kinds[feature].inferred:
        return 0
    if feature < <int>model.ranges.size():
        if model.counters.learned < model.ranges[feature].next_doubt:
            return 0
        model.ranges[feature].next_doubt = model.counters.learned + 1 + model.window.rows // 4
    model.kinds_in_doubt.push_back(feature)
    return 0


cdef int check_kinds(Model* model) except -1 nogil:
    """Follow the row in hand, which has just been counted."""
    cdef const Range* seen
    cdef Kind* kind
    cdef double value
    cdef size_t place
    cdef int feature
    for place in range(model.row.texts.size()):
        feature = model.row.texts[place].feature
        kind, value = &model.schema.kinds[feature], model.row.values[feature]
        if not kind.nominal and value != value:
            kind.lenient = True
            doubt_kind(model, feature)
    for feature in range(<int>model.ranges.size()):
        seen = &model.ranges[feature]
        if seen.present > WATCHED_VALUES:
            continue
        kind, value = &model.schema.kinds[feature], model.row.values[feature]
        if not kind.inferred or kind.nominal or value != value:
            continue
        kind.whole &= value == floor(value)
        if seen.present == LENIENT_TIMES and kind.role == Role.TIME and not seen.next_doubt:
            kind.lenient = False
        if seen.present == WATCHED_VALUES and kind.whole and seen.low >= LONG_NUMBER:
            model.kinds_in_doubt.push_back(feature)
    return 0
