"""What the advisers went by: an object's clues and precedents, and a class's telling words."""

from libc.stdint cimport uint64_t
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from hedgerow.core.derived cimport complete
from hedgerow.core.frozen cimport Frozen
from hedgerow.core.layout cimport NONE, Counsel, Input, State, Term, Values, has
from hedgerow.core.precedents cimport DEVIATION_STEPS, measure
from hedgerow.core.rows cimport Rows, to_text
from hedgerow.core.schema cimport encode
from hedgerow.core.scorecard cimport list_inputs, rows_with, weights_of
from hedgerow.core.texts cimport read_texts, text_of
from hedgerow.core.window cimport is_alive, is_obsolete

cdef const double TEXT_DISTANCE = 6  # in deviations, between two texts that share no term
cdef const size_t TELLING_ROWS = 100  # of a class, whose words are looked at


def clues_in(Frozen model not None, Rows rows not None, int row, vector[double] contrast):
    """The weight of each word, by feature and word, and of each value, by feature and None.

    A weight is a sum over the classes, each taken by its `contrast`.
    """
    cdef const State* state = &model.state
    cdef vector[double] values
    cdef Counsel counsel
    if not state.options.scorecard or contrast.size() != state.classes.size():
        return {}
    _read(state, rows, row, &values, &counsel)
    return _weigh(state, values.data(), &counsel, contrast)


def telling_words(Frozen model not None, int label):
    """Each word's weight over a class's newest rows, less as far as other classes have it too."""
    cdef const State* state = &model.state
    cdef int slot, classes = state.classes.size()
    cdef unordered_map[uint64_t, int] counts
    cdef vector[double] contrast
    cdef vector[int] slots
    cdef Counsel counsel
    cdef double own
    cdef size_t term
    words = {}
    if not state.scorecard.rows or not 0 <= label < classes:
        return words
    contrast.assign(classes, 0 if state.options.multilabel else -1.0 / max(1, classes - 1))
    contrast[label], counsel.explaining = 1, True
    for slot in reversed(range(state.window.end)):
        if is_alive(&state.window, slot) and has(state.window.labels.row(slot), label):
            if slots.size() == TELLING_ROWS or is_obsolete(state, slot):
                break
            slots.push_back(slot)
            _list_row(state, slot, &counsel)
            for term in range(counsel.terms.size()):
                counts[counsel.terms[term].key] += 1
    for slot in slots:
        _list_row(state, slot, &counsel)
        for term in range(counsel.terms.size()):
            own = counts[counsel.terms[term].key] * <double>state.classes[label].rows / slots.size()
            own *= <double>state.counters.learned / state.window.rows
            own = min(1.0, own / max(1, rows_with(state, &counsel.inputs[term])))
            counsel.inputs[term].value *= own * own
        weights = _weigh(state, state.window.values.row(slot), &counsel, contrast)
        for (_, word), weight in weights.items():
            if word is not None:
                words[word] = words.get(word, 0) + weight
    return words


cdef int _list_row(const State* state, int slot, Counsel* counsel) except -1:
    counsel.texts = state.window.texts.row(slot)[0]
    return list_inputs(state, state.window.values.row(slot), &counsel.texts, counsel)


def nearest_rows(Frozen model not None, Rows rows not None, int row, int count):
    """The distances and slots of the nearest precedents. Unlike the vote, this heeds text too."""
    cdef const State* state = &model.state
    cdef vector[double] values, distances = vector[double](state.precedents.slots.size())
    cdef unordered_map[uint64_t, float] terms
    cdef Counsel counsel, other
    cdef size_t place
    cdef int slot
    _read(state, rows, row, &values, &counsel)
    if state.precedents.features.empty() and counsel.terms.empty():
        return []
    with nogil:
        measure(state, values.data(), &counsel)
        for place in range(counsel.terms.size()):
            terms[counsel.terms[place].key] = counsel.inputs[place].value
        other.explaining = False
        for place in range(distances.size()):
            slot = state.precedents.slots[place]
            distances[place] = counsel.distances[place] / <double>DEVIATION_STEPS
            if slot != NONE and not terms.empty():
                distances[place] += TEXT_DISTANCE * _unlikeness(state, slot, &terms, &other)
    pairs = zip(distances, state.precedents.slots)
    return sorted([pair for pair in pairs if pair[1] != NONE], key=_nearest_newest)[:count]


def _nearest_newest(pair):
    return pair[0], -pair[1]


cdef double _unlikeness(
    const State* state, int slot, unordered_map[uint64_t, float]* terms, Counsel* other
) except -1 nogil:
    """One less the cosine."""
    cdef double cosine = 0
    cdef size_t place
    list_inputs(state, state.window.values.row(slot), state.window.texts.row(slot), other)
    for place in range(other.terms.size()):
        if terms.count(other.terms[place].key):
            cosine += terms[0][other.terms[place].key] * other.inputs[place].value
    return max(0.0, 1 - cosine)


cdef int _read(
    const State* state, Rows rows, int row, vector[double]* values, Counsel* counsel
) except -1:
    if not 0 <= row < rows.count:
        raise IndexError(row)
    values.resize(state.schema.kinds.size())
    encode(&state.schema, rows, row, values.data())
    read_texts(state, rows, row, values.data(), &counsel.texts)
    counsel.explaining = True
    complete(state, values.data(), counsel)
    return list_inputs(state, values.data(), &counsel.texts, counsel)


cdef dict _weigh(
    const State* state, Values values, const Counsel* counsel, const vector[double]& contrast
):
    """A run of letters counts for its word, and a pair of words for each by half."""
    cdef const Input* input
    cdef const float* cells
    cdef size_t place, label
    cdef double weight
    cdef int feature
    cdef Term term
    by_span, found = {}, {}
    for place in range(counsel.inputs.size()):
        input = &counsel.inputs[place]
        feature, weight = counsel.sources[place], 0
        cells = weights_of(state, input)
        for label in range(contrast.size()):
            weight += contrast[label] * cells[label] * input.value
        if place < counsel.terms.size():
            term = counsel.terms[place]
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
            text = text_of(state, values, &counsel.texts, feature).substr(first, last - first)
            key = feature, to_text(text).lower()
            found[key] = found.get(key, 0) + weight / 2
    return found
