"""Tell whether the record of served answers can speak for an object.

It cannot for strange text. For an object that lacks a usual value, or has a new category where
those are rare, it speaks only if the answer holds with each of several rows' values in its place.
"""

from libc.stdint cimport uint8_t
from libc.string cimport memset
from libcpp.vector cimport vector

from hedgerow.core.answers.structs cimport ObjectGroup
from hedgerow.core.constants cimport CLASSES_MAX, Role
from hedgerow.core.inputs.schema cimport UNNAMED, codes_used
from hedgerow.core.inputs.structs cimport Kind, Text, Values
from hedgerow.core.inputs.texts cimport hash_row, put_text, text_of
from hedgerow.core.model.state cimport UNSEEN_BINS
from hedgerow.core.model.window cimport holds_hash, is_alive
from hedgerow.core.support.bits cimport first_member

cdef const double USUAL_SHARE = 0.98  # of the rows, which had a value or a known category
cdef const int LEAST_ROWS = 20  # for anything to be usual
cdef const double LEAST_UNSEEN_SHARE = 0.3  # of a text's terms, for it to be strange
cdef const double STRANGE_SHARE = 0.01  # of the latest texts, which had as many unseen terms
cdef const double FADING = 0.999


cdef int group_of(const State* state, const Row* row) noexcept nogil:
    cdef Values values = row.values.const_data()
    cdef int feature, group = ObjectGroup.PARTIAL if row.lacks_text else ObjectGroup.FRESH
    if is_strange_text(state, row):
        return ObjectGroup.STRANGE
    for feature in range(<int>row.values.size()):
        if values[feature] != values[feature] and is_usual(state, feature):
            group = ObjectGroup.PARTIAL
        elif values[feature] == UNNAMED and _is_rare_novelty(state, feature):
            return ObjectGroup.STRANGE
    if group == ObjectGroup.FRESH and holds_hash(
        &state.window, hash_row(state, values, &row.texts)
    ):
        return ObjectGroup.REPEAT
    return group


cdef bint is_usual(const State* state, int feature) noexcept nogil:
    """Whether nearly every row had a value in one of the users' own features."""
    cdef const Kind* kind = &state.schema.kinds[feature]
    if kind.idle or kind.role == Role.DERIVED or state.counters.learned < LEAST_ROWS:
        return False
    return state.ranges[feature].present >= USUAL_SHARE * state.counters.learned


cdef inline bint _is_rare_novelty(const State* state, int feature) noexcept nogil:
    cdef const Kind* kind = &state.schema.kinds[feature]
    if not kind.nominal or kind.idle or kind.pooled or kind.worded:
        return False
    return codes_used(&state.schema, feature) <= (1 - USUAL_SHARE) * state.ranges[feature].present


cdef inline int _bin(const Row* row) noexcept nogil:
    return min(UNSEEN_BINS - 1, <int>(row.unseen_share * UNSEEN_BINS))


cdef bint is_strange_text(const State* state, const Row* row) noexcept nogil:
    cdef double total = 0, as_strange = 0
    cdef int place
    if row.unseen_share < LEAST_UNSEEN_SHARE:
        return False
    for place in range(UNSEEN_BINS):
        total += state.counters.unseen_shares[place]
        as_strange += state.counters.unseen_shares[place] * (place >= _bin(row))
    # The first texts that a model learns are all new, so a wholly new one is strange in any case.
    return as_strange < STRANGE_SHARE * total or _bin(row) == UNSEEN_BINS - 1


cdef void note_unseen_share(State* state, const Row* row) noexcept nogil:
    cdef double* counts = state.counters.unseen_shares
    cdef int place
    if not row.text_chances.empty():
        for place in range(UNSEEN_BINS):
            counts[place] = counts[place] * FADING if counts[place] > 1e-3 else 0
        counts[_bin(row)] += 1


cdef int find_donors(const State* state, int* slots) noexcept nogil:
    """List the newest rows of each class, since they differ where it matters; return how many."""
    cdef int label, slot, count = 0, wanted = 0, classes = state.classes.size()
    cdef int each = max(1, DONORS_MAX // max(1, classes))
    cdef uint8_t taken[CLASSES_MAX + 1]
    memset(taken, 0, classes + 1)
    for label in range(classes):
        wanted += min(each, state.classes[label].rows)
    for slot in reversed(range(state.window.oldest, state.window.end)):
        if count == min(DONORS_MAX, wanted):
            break
        label = 1 + first_member(state.window.labels.row(slot), state.window.labels.width())
        if taken[label] < each and is_alive(&state.window, slot):
            slots[count], count, taken[label] = slot, count + 1, taken[label] + 1
    return count


cdef int fill_gaps(const State* state, const Row* row, int donor, Row* filled) except -1 nogil:
    """Copy a row's own values and texts, with a donor's wherever it lacks a usual one."""
    cdef Values values = state.window.values.row(donor)
    cdef const vector[Text]* texts = state.window.texts.row(donor)
    cdef size_t place
    cdef int feature
    cdef double value
    filled.values, filled.texts = row.values, row.texts
    for feature in range(<int>row.values.size()):
        value = row.values[feature]
        if value != value and is_usual(state, feature):
            filled.values[feature] = values[feature]
        elif value == UNNAMED and _is_rare_novelty(state, feature):
            filled.values[feature] = values[feature]
    for place in range(texts.size()):
        feature = texts[0][place].feature
        if row.lacks_text and state.schema.kinds[feature].role == Role.TEXT:
            if text_of(state, row.values.const_data(), &row.texts, feature) == NULL:
                put_text(&filled.texts, feature, texts[0][place].text)
    return 0


cdef list lacking(const State* state, const Row* row, bint always):
    """The usual features that a row lacks or, if `always`, those that every learned row had."""
    cdef const Kind* kind
    cdef int feature
    found = []
    for feature in range(<int>row.values.size()):
        kind = &state.schema.kinds[feature]
        if kind.role == Role.TEXT and kind.worded and row.lacks_text and not kind.banned:
            if text_of(state, row.values.const_data(), &row.texts, feature) == NULL:
                found.append(feature)
        elif row.values[feature] != row.values[feature] and is_usual(state, feature):
            if not always or state.ranges[feature].present >= state.counters.learned:
                found.append(feature)
    return found
