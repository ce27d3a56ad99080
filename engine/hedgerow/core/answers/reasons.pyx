"""What the advisers went by: an object's clues and precedents, and a class's telling words."""

from libc.stdint cimport uint64_t
from libcpp.string cimport string
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from hedgerow.core.answers.predict cimport take_in_hand
from hedgerow.core.inputs.rows cimport Rows, to_text
from hedgerow.core.inputs.texts cimport text_of
from hedgerow.core.inputs.words cimport Term
from hedgerow.core.model.frozen cimport Frozen
from hedgerow.core.model.row cimport Row
from hedgerow.core.model.state cimport State
from hedgerow.core.model.window cimport is_alive, is_obsolete, read_row
from hedgerow.core.support.bits cimport NONE, has
from hedgerow.core.voices.precedents cimport (
    DEVIATION_STEPS, Distances, Kept, Precedents, measure_distances
)
from hedgerow.core.voices.scorecard cimport (
    Card, Input, Scorecard, Sums, list_inputs, rows_with, weights_of
)

cdef const double TEXT_DISTANCE = 6  # in deviations, between two texts that share no term
cdef const size_t TELLING_ROWS = 100  # of a class, whose words are looked at


def clues_in(Frozen model not None, Rows rows not None, int row, vector[double] contrast):
    """The weight of each word, by feature and word, and of each value, by feature and None.

    A weight is a sum over the classes, each taken by its `contrast`.
    """
    cdef const State* state = &model.state
    cdef const Card* card = _card_of(model)
    cdef Row its
    cdef Sums sums
    if card == NULL or contrast.size() != state.classes.size():
        return {}
    _read(state, card, rows, row, &its, &sums)
    return _weigh(card, state, &its, &sums, contrast)


def telling_words(Frozen model not None, int label):
    """Each word's weight over a class's newest rows, less as far as other classes have it too."""
    cdef const State* state = &model.state
    cdef int slot, classes = state.classes.size()
    cdef unordered_map[uint64_t, int] counts
    cdef vector[double] contrast
    cdef vector[int] slots
    cdef const Card* card = _card_of(model)
    cdef Sums sums
    cdef Row row
    cdef double own
    cdef size_t term
    words = {}
    if card == NULL or not card.rows or not 0 <= label < classes:
        return words
    contrast.assign(classes, 0 if state.options.multilabel else -1.0 / max(1, classes - 1))
    contrast[label], sums.explaining = 1, True
    for slot in reversed(range(state.window.end)):
        if is_alive(&state.window, slot) and has(state.window.labels.row(slot), label):
            if slots.size() == TELLING_ROWS or is_obsolete(state, slot):
                break
            slots.push_back(slot)
            _list_row(card, state, slot, &row, &sums)
            for term in range(sums.terms.size()):
                counts[sums.terms[term].key] += 1
    for slot in slots:
        _list_row(card, state, slot, &row, &sums)
        for term in range(sums.terms.size()):
            own = counts[sums.terms[term].key] * <double>state.classes[label].rows / slots.size()
            own *= <double>state.counters.learned / state.window.rows
            own = min(1.0, own / max(1, rows_with(card, &sums.inputs[term])))
            sums.inputs[term].value *= own * own
        weights = _weigh(card, state, &row, &sums, contrast)
        for (_, word), weight in weights.items():
            if word is not None:
                words[word] = words.get(word, 0) + weight
    return words


cdef const Card* _card_of(Frozen model) noexcept:
    for adviser in model.advisers:
        if isinstance(adviser, Scorecard):
            return &(<Scorecard>adviser).card
    return NULL


cdef const Kept* _precedents_of(Frozen model) noexcept:
    for adviser in model.advisers:
        if isinstance(adviser, Precedents):
            return &(<Precedents>adviser).kept
    return NULL


cdef int _list_row(const Card* card, const State* state, int slot, Row* row, Sums* sums) except -1:
    read_row(state, slot, row)
    return list_inputs(card, state, row.values.data(), &row.texts, sums)


def nearest_rows(Frozen model not None, Rows rows not None, int row, int count):
    """The distances and slots of the nearest precedents. Unlike the vote, this heeds text too."""
    cdef const State* state = &model.state
    cdef const Card* card = _card_of(model)
    cdef const Kept* kept = _precedents_of(model)
    if kept == NULL:
        return []
    cdef vector[double] distances = vector[double](kept.slots.size())
    cdef unordered_map[uint64_t, float] terms
    cdef Distances by_values
    cdef Sums sums, other
    cdef size_t place
    cdef Row its
    cdef int slot
    _read(state, card, rows, row, &its, &sums)
    if kept.features.empty() and sums.terms.empty():
        return []
    with nogil:
        measure_distances(kept, state, its.values.data(), &by_values)
        for place in range(sums.terms.size()):
            terms[sums.terms[place].key] = sums.inputs[place].value
        other.explaining = False
        for place in range(distances.size()):
            slot = kept.slots[place]
            distances[place] = by_values.by_place[place] / <double>DEVIATION_STEPS
            if slot != NONE and not terms.empty():
                distances[place] += TEXT_DISTANCE * _unlikeness(card, state, slot, &terms, &other)
    pairs = zip(distances, kept.slots)
    return sorted([one for one in pairs if one[1] != NONE], key=_nearest_newest)[:count]


def _nearest_newest(found):
    return found[0], -found[1]


cdef double _unlikeness(
    const Card* card, const State* state, int slot, unordered_map[uint64_t, float]* terms, Sums* its
) except -1 nogil:
    """One less the cosine."""
    cdef double cosine = 0
    cdef size_t place
    list_inputs(card, state, state.window.values.row(slot), state.window.texts.row(slot), its)
    for place in range(its.terms.size()):
        if terms.count(its.terms[place].key):
            cosine += terms[0][its.terms[place].key] * its.inputs[place].value
    return max(0.0, 1 - cosine)


cdef int _read(
    const State* state, const Card* card, Rows rows, int index, Row* row, Sums* sums
) except -1:
    if not 0 <= index < rows.count:
        raise IndexError(index)
    take_in_hand(state, rows, index, row)
    sums.explaining = True
    return 0 if card == NULL else list_inputs(card, state, row.values.data(), &row.texts, sums)


cdef dict _weigh(
    const Card* card, const State* state, Row* row, const Sums* sums, const vector[double]& contrast
):
    """A run of letters counts for its word, and a pair of words for each by half."""
    cdef const Input* input
    cdef const float* cells
    cdef size_t place, label
    cdef double weight
    cdef int feature
    cdef const string* text
    cdef Term term
    by_span, found = {}, {}
    for place in range(sums.inputs.size()):
        input = &sums.inputs[place]
        feature, weight = sums.sources[place], 0
        cells = weights_of(card, input)
        for label in range(contrast.size()):
            weight += contrast[label] * cells[label] * input.value
        if place < sums.terms.size():
            term = sums.terms[place]
            key = feature, term.start, term.end
            by_span[key] = by_span.get(key, 0) + weight
        elif feature != NONE:
            found[feature, None] = found.get((feature, None), 0) + weight
    ends, starts = {}, {}  # of the single words, which are the shortest spans
    for feature, start, end in by_span:
        ends[feature, start] = min(end, ends.get((feature, start), end))
        starts[feature, end] = max(start, starts.get((feature, end), start))
    for (feature, start, end), weight in by_span.items():
        for first, last in (start, ends[feature, start]), (starts[feature, end], end):
            text = text_of(state, row.values.data(), &row.texts, feature)
            key = feature, to_text(text.substr(first, last - first)).lower()
            found[key] = found.get(key, 0) + weight / 2
    return found
