"""The scorecard: a weight for each class and each word, category and band of a number.

It is a logistic regression that learns by AdaGrad (Duchi, Hazan and Singer). It also rehearses rows
of the window, without which a sorted file would leave it knowing only the last class.
"""

from libc.math cimport fabsf, sqrt
from libcpp.string cimport string

from hedgerow.core.elementary cimport exp
from hedgerow.core.lanes cimport (
    Quad, Row, add_scaled_rows, prefetch, quad, quad_at, quad_ln, quad_put, quad_sqrt
)
from hedgerow.core.layout cimport Kind, Weights, has, mix
from hedgerow.core.moments cimport informs, standard_score
from hedgerow.core.schema cimport class_count
from hedgerow.core.texts cimport text_of
from hedgerow.core.window cimport is_obsolete, slot_by_rank
from hedgerow.core.words cimport find_terms, hash_text

from hedgerow import limits

cdef enum:
    DIRECT, HASHED  # the two tables

cdef enum:
    BANDS = 16
    INPUTS = BANDS + 1  # rows of the direct table for each feature
    DIRECT_CELLS = 1 << 21
    HASHED_ROWS = 2048
    HASHED_COLUMNS = 1024
    PAGE_BYTES = 4096
    GROUP = 64  # inputs that are added up together
    QUADS_MAX = 256  # of classes

cdef const float VALUE_RATE = 0.4
cdef const float VALUE_SQUARES = 1.0  # at the start
cdef const float TERM_RATE = 1.0
cdef const float TERM_SQUARES = 0.01
cdef const float LEAST_GRADIENT = 0.02  # a class with less is left alone, which saves most work
cdef const double BANDS_PER_DEVIATION = 4.0
cdef const double SCORE_MAX = 3.0  # in deviations

assert limits.CLASSES_MAX <= 4 * QUADS_MAX


cdef int clear_scorecard(State* state) except -1 nogil:
    _clear(&state.scorecard.tables[<int>DIRECT], 0)
    _clear(&state.scorecard.tables[<int>HASHED], 0)
    state.scorecard.documents.reset(HASHED_COLUMNS, 0, PAGE_BYTES)
    state.scorecard.crowded, state.scorecard.rows = False, 0
    return fit_scorecard(state)


cdef int _clear(Weights* table, int width) except -1 nogil:
    table.weights.reset(width, 0, PAGE_BYTES)
    table.squares.reset(width, 0, PAGE_BYTES)
    return 0


cdef int fit_scorecard(State* state) except -1 nogil:
    """Make room for the schema's classes."""
    cdef Weights* tables = state.scorecard.tables
    cdef int table, width = padded(class_count(&state.schema))
    if INPUTS * state.schema.kinds.size() * width > DIRECT_CELLS and not state.scorecard.crowded:
        state.scorecard.crowded = True
        _clear(&tables[<int>DIRECT], 0)
    for table in range(state.scorecard.crowded, 2):
        tables[table].weights.widen(width + table * HASHED_COLUMNS)
        tables[table].squares.widen(width + table * HASHED_COLUMNS)
    return 0


cdef int table_rows(const State* state, int table) noexcept nogil:
    if table == HASHED:
        return HASHED_ROWS
    return 0 if state.scorecard.crowded else 1 + INPUTS * state.schema.kinds.size()


cdef inline Input _hashed(uint64_t key, float value) noexcept nogil:
    return Input(HASHED, key // HASHED_COLUMNS % HASHED_ROWS, key % HASHED_COLUMNS, value)


cdef inline Input _direct(const State* state, int row, float value) noexcept nogil:
    if state.scorecard.crowded:
        return _hashed(mix(0, row), value)
    return Input(DIRECT, row, 0, value)


cdef int list_inputs(
    const State* state, Values values, const vector[Text]* texts, Counsel* counsel
) except -1 nogil:
    """The terms, a constant, and then the values."""
    cdef const Kind* kind
    cdef const string* text
    cdef int feature, band, count, features = state.schema.kinds.size()
    cdef double score
    cdef uint64_t key
    counsel.sources.clear()
    _list_terms(state, values, texts, counsel)
    count = counsel.terms.size()
    counsel.inputs.resize(count + 1 + 2 * features)
    cdef Input* inputs = counsel.inputs.data()
    inputs[count], count = _direct(state, 0, 1), count + 1
    if counsel.explaining:
        counsel.sources.resize(count, -1)
    for feature in range(features):
        kind = &state.schema.kinds[feature]
        if values[feature] != values[feature] or not informs(kind):
            continue
        if not kind.nominal:
            score = standard_score(&state.moments[feature], values[feature])
            score = max(-SCORE_MAX, min(SCORE_MAX, score))
            band = max(0, min(BANDS - 1, <int>(BANDS // 2 + score * BANDS_PER_DEVIATION)))
            inputs[count] = _direct(state, 1 + INPUTS * feature + BANDS, score)
            inputs[count + 1], count = _direct(state, 1 + INPUTS * feature + band, 1), count + 2
        elif values[feature] < INPUTS and not kind.tracked:
            inputs[count] = _direct(state, 1 + INPUTS * feature + <int>values[feature], 1)
            count += 1
        else:  # by its text, since a code may pass from one id to another
            text = text_of(state, values, texts, feature)
            key = mix(feature, 0) if text == NULL else hash_text(text[0], feature)
            inputs[count], count = _hashed(key, 1), count + 1
        if counsel.explaining:
            counsel.sources.resize(count, feature)
    counsel.inputs.resize(count)
    return 0


cdef int _list_terms(
    const State* state, Values values, const vector[Text]* texts, Counsel* counsel
) except -1 nogil:
    """Rare terms weigh more, and all together have length 1."""
    cdef const Kind* kind
    cdef const string* text
    cdef int feature
    counsel.terms.clear()
    for feature in range(<int>state.schema.kinds.size() if state.schema.has_texts else 0):
        kind = &state.schema.kinds[feature]
        text = text_of(state, values, texts, feature) if kind.worded and not kind.banned else NULL
        if text != NULL:
            find_terms(text[0], feature, &counsel.terms)
        if counsel.explaining:
            counsel.sources.resize(counsel.terms.size(), feature)
    cdef int first, lane, count = counsel.terms.size()
    if count == 0:
        return 0
    counsel.inputs.resize(count)
    cdef Input* inputs = counsel.inputs.data()
    cdef Quad ones = quad(1, 1, 1, 1), rows
    cdef float total = 0
    for first in range(count):
        inputs[first] = _hashed(counsel.terms[first].key, 0)
        inputs[first].value = rows_with(state, &inputs[first])
    for first in range(0, count, 4):
        rows = ones
        for lane in range(min(4, count - first)):
            rows[lane] = inputs[first + lane].value + 1
        rows = quad_ln(ones + ones * <float>(state.scorecard.rows + 1) / rows)
        for lane in range(min(4, count - first)):
            inputs[first + lane].value = rows[lane]
            total += rows[lane] * rows[lane]
    total = 1 / sqrt(total)
    for first in range(count):
        inputs[first].value *= total
    return 0


cdef int count_terms(State* state, const Counsel* counsel) except -1 nogil:
    cdef const Input* input
    cdef uint32_t* rows
    cdef size_t term
    state.scorecard.rows += not counsel.terms.empty()
    for term in range(counsel.terms.size()):
        input = &counsel.inputs[term]
        rows = state.scorecard.documents.edit(input.row % DOCUMENT_ROWS) + input.column
        rows[0] += rows[0] < 0xFFFFFFFFU
    return 0


cdef int consult_scorecard(
    const State* state, Values values, const vector[Text]* texts, Counsel* counsel
) except -1 nogil:
    """Fill in the inputs, the logits of the text alone and of all inputs, and the chances."""
    cdef int width = padded(state.classes.size())
    list_inputs(state, values, texts, counsel)
    cdef int lead = counsel.terms.size() + 1, count = counsel.inputs.size()
    counsel.logits.assign(width, 0)
    counsel.chances.resize(width)
    _add_up(state, counsel.inputs.data(), lead, counsel.logits.data(), width)
    if lead > 1:
        counsel.text_logits = counsel.logits
    _add_up(state, counsel.inputs.data() + lead, count - lead, counsel.logits.data(), width)
    to_chances(state, counsel.logits.data(), counsel.chances.data())
    return 0


cdef inline void _add_up(
    const State* state, const Input* inputs, int count, float* logits, int width
) noexcept nogil:
    cdef Row rows[GROUP]
    cdef float scales[GROUP]
    cdef int place, size, first = 0
    while first < count:
        size = min(GROUP, count - first)
        for place in range(size):
            rows[place] = weights_of(state, &inputs[first + place])
            scales[place] = inputs[first + place].value
        add_scaled_rows(rows, scales, size, width, logits)
        first += size


cdef void to_chances(const State* state, const float* logits, float* chances) noexcept nogil:
    cdef int label, classes = state.classes.size()
    cdef float most = -1e30, total = 0
    if state.options.multilabel:
        for label in range(classes):
            chances[label] = 1 / (1 + exp(-max(-30.0, min(30.0, logits[label]))))
        return
    for label in range(classes):
        most = max(most, logits[label])
    for label in range(classes):
        chances[label] = exp(max(-30.0, logits[label] - most))
        total += chances[label]
    for label in range(classes):
        chances[label] /= total


cdef int descend(State* state, Counsel* counsel, const uint64_t* labels) except -1 nogil:
    """One step on the object that was last consulted. It uses up the chances."""
    cdef int moving[QUADS_MAX]
    cdef float* errors = counsel.chances.data()
    cdef int first, count = _find_errors(state, labels, errors, moving)
    cdef size_t place, terms = counsel.terms.size()
    cdef Weights* table
    cdef const Input* input
    cdef float* weights
    cdef float* squares
    cdef Quad gradient, sums
    for place in range(terms if count else 0):
        input = &counsel.inputs[place]
        table = &state.scorecard.tables[input.table]
        for first in moving[:count]:
            prefetch(table.squares.row(input.row) + input.column + first)
    for place in range(counsel.inputs.size() if count else 0):
        input = &counsel.inputs[place]
        table = &state.scorecard.tables[input.table]
        weights = table.weights.edit(input.row) + input.column
        squares = table.squares.edit(input.row) + input.column
        for first in moving[:count]:
            gradient = quad_at(errors + first) * input.value
            sums = quad_at(squares + first) + gradient * gradient
            quad_put(squares + first, sums)
            sums = quad_sqrt(sums + (TERM_SQUARES if place < terms else VALUE_SQUARES))
            gradient = gradient * (TERM_RATE if place < terms else VALUE_RATE)
            quad_put(weights + first, quad_at(weights + first) - gradient / sums)
    return 0


cdef inline int _find_errors(
    const State* state, const uint64_t* labels, float* chances, int* moving
) noexcept nogil:
    """Turn chances into errors. List where each four with an error starts, and count those."""
    cdef int label, count = 0, classes = state.classes.size()
    cdef float error
    for label in range(padded(classes)):
        error = chances[label] - has(labels, label) if label < classes else 0
        chances[label] = error if fabsf(error) >= LEAST_GRADIENT else 0
        if chances[label] and (not count or moving[count - 1] != label & ~3):
            moving[count], count = label & ~3, count + 1
    return count


cdef int rehearse(Model* model, int rows, int64_t serial, int times) except -1 nogil:
    """Learn again some of the window's first `rows` rows, drawn by a row's serial."""
    cdef int turn, slot
    for turn in range(times):
        slot = slot_by_rank(model, (mix(mix(model.options.seed, serial), turn) >> 32) * rows >> 32)
        if not is_obsolete(model, slot):
            consult_scorecard(
                model, model.window.values.row(slot), model.window.texts.row(slot), &model.rehearsal
            )
            descend(model, &model.rehearsal, model.window.labels.row(slot))
    return 0
