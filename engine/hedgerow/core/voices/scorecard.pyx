"""The scorecard: a weight for each class and each word, category and band of a number.

It is a logistic regression that learns by AdaGrad (Duchi, Hazan and Singer). It also rehearses rows
of the window, without which a sorted file would leave it knowing only the last class.
"""

from libc.math cimport fabsf, sqrt
from libc.stdint cimport uint64_t
from libcpp.string cimport string

from hedgerow.core.constants cimport CLASSES_MAX
from hedgerow.core.inputs.schema cimport class_count
from hedgerow.core.inputs.structs cimport Kind
from hedgerow.core.inputs.texts cimport text_of
from hedgerow.core.inputs.words cimport find_terms, hash_text
from hedgerow.core.model.component cimport Component
from hedgerow.core.model.row cimport Row
from hedgerow.core.model.state cimport Model, Window
from hedgerow.core.model.window cimport is_obsolete
from hedgerow.core.support.bits cimport NONE, has, mix
from hedgerow.core.support.cells cimport dump_cells, load_cells
from hedgerow.core.support.simd cimport (
    Floats, Quad, add_scaled_rows, prefetch, quad, quad_at, quad_ln, quad_put, quad_sqrt
)
from hedgerow.core.voices.adviser cimport Reply, draw_slot, to_chances
from hedgerow.core.voices.moments cimport informs, standard_score

from hedgerow.packing import whole_number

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

TABLE_NAMES = "direct", "hashed"
cdef const double CELL_MAX = 1e15  # far past any real one
cdef const float VALUE_RATE = 0.4
cdef const float VALUE_SQUARES = 1.0  # at the start
cdef const float TERM_RATE = 1.0
cdef const float TERM_SQUARES = 0.01
cdef const float LEAST_GRADIENT = 0.02  # a class with less is left alone, which saves most work
cdef const double BANDS_PER_DEVIATION = 4.0
cdef const double SCORE_MAX = 3.0  # in deviations


cdef class Scorecard(Adviser):
    def __cinit__(self):
        self.start_weight, self.reads_text = 0.35, True

    @staticmethod
    def most_bytes(extent):
        width = (extent.classes + 4) * 5 // 4  # with spare columns
        cells = INPUTS * extent.features * width
        hashed = extent.most_categories > INPUTS or extent.worded or cells > DIRECT_CELLS
        cells = min(cells, DIRECT_CELLS * 5 // 4)
        return 8 * (cells + hashed * HASHED_ROWS * (HASHED_COLUMNS * 2 + width))

    cdef Component copy(self):
        cdef Scorecard other = Scorecard(self.name, self.place)
        other.card = self.card
        return other

    cdef size_t nbytes(self) noexcept:
        cdef size_t table, total = self.card.documents.nbytes()
        for table in range(2):
            total += 2 * self.card.tables[table].weights.nbytes()
        return total

    cdef dict dump(self, const State* state):
        stored = {"rows_with_text": self.card.rows, "crowded": self.card.crowded}
        for table, name in enumerate(TABLE_NAMES):
            rows = _table_rows(&self.card, state, table)
            stored[f"{name}_weights"] = dump_cells[float](&self.card.tables[table].weights, rows)
            stored[f"{name}_squares"] = dump_cells[float](&self.card.tables[table].squares, rows)
        return stored | {"documents": dump_cells[uint32_t](&self.card.documents, DOCUMENT_ROWS)}

    cdef int load(self, const State* state, stored) except -1:
        cdef Weights* its
        self.card.rows = whole_number(stored["rows_with_text"])
        self.card.crowded |= stored["crowded"] is True
        for table, name in enumerate(TABLE_NAMES):
            its, rows = &self.card.tables[table], _table_rows(&self.card, state, table)
            load_cells[float](&its.weights, rows, stored[f"{name}_weights"], -CELL_MAX, CELL_MAX)
            load_cells[float](&its.squares, rows, stored[f"{name}_squares"], 0, CELL_MAX)
        load_cells[uint32_t](&self.card.documents, DOCUMENT_ROWS, stored["documents"], 0, 2.0**32)
        return 0

    cdef int reset(self, const State* state) except -1 nogil:
        _clear(&self.card.tables[<int>DIRECT])
        _clear(&self.card.tables[<int>HASHED])
        self.card.documents.reset(HASHED_COLUMNS, 0, PAGE_BYTES)
        self.card.crowded, self.card.rows = False, 0
        return self.fit(state)

    cdef int fit(self, const State* state) except -1 nogil:
        cdef Weights* tables = self.card.tables
        cdef int table, width = _padded(class_count(&state.schema))
        if INPUTS * state.schema.kinds.size() * width > DIRECT_CELLS and not self.card.crowded:
            self.card.crowded = True
            _clear(&tables[<int>DIRECT])
        for table in range(self.card.crowded, 2):
            tables[table].weights.widen(width + table * HASHED_COLUMNS)
            tables[table].squares.widen(width + table * HASHED_COLUMNS)
        return 0

    cdef int predict(self, const State* state, Row* row, float* chances) except -1 nogil:
        cdef Sums* sums = row.scratch[self.place].get[Sums]()
        cdef size_t label
        _score(&self.card, state, row.values.data(), &row.texts, sums, &row.text_chances)
        for label in range(state.classes.size()):
            chances[label] = sums.chances[label]
        row.unseen_share = _unseen_share(&self.card, sums)
        return Reply.ANSWERED

    cdef int learn(self, const Model* model, Row* row, int slot, int rows) except -1 nogil:
        if not is_obsolete(model, slot):
            self.replace(model, row, slot)
        return _count_terms(&self.card, row.scratch[self.place].get[Sums]())

    cdef int replace(self, const Model* model, Row* row, int slot) except -1 nogil:
        cdef Sums* sums = row.scratch[self.place].get[Sums]()
        return _gradient_step(&self.card, model, sums, model.window.labels.row(slot))

    cdef int rehearse(self, const Model* model, int rows, int64_t seed, int times) except -1 nogil:
        cdef const Window* window = &model.window
        cdef Sums* sums = &self.rehearsal
        cdef int turn, slot
        for turn in range(times):
            slot = draw_slot(model, rows, seed, turn)
            if slot != NONE:
                _score(
                    &self.card, model, window.values.row(slot), window.texts.row(slot), sums, NULL
                )
                _gradient_step(&self.card, model, sums, window.labels.row(slot))
        return 0


cdef int _clear(Weights* table) except -1 nogil:
    table.weights.reset(0, 0, PAGE_BYTES)
    table.squares.reset(0, 0, PAGE_BYTES)
    return 0


cdef int _table_rows(const Card* card, const State* state, int table) noexcept nogil:
    if table == HASHED:
        return HASHED_ROWS
    return 0 if card.crowded else 1 + INPUTS * state.schema.kinds.size()


cdef inline int _padded(int classes) noexcept nogil:
    """Classes are worked on in fours."""
    return (classes + 3) & ~3


cdef inline Input _hashed(uint64_t key, float value) noexcept nogil:
    return Input(HASHED, key // HASHED_COLUMNS % HASHED_ROWS, key % HASHED_COLUMNS, value)


cdef inline Input _direct(const Card* card, int row, float value) noexcept nogil:
    if card.crowded:
        return _hashed(mix(0, row), value)
    return Input(DIRECT, row, 0, value)


cdef int list_inputs(
    const Card* card, const State* state, Values values, const vector[Text]* texts, Sums* sums
) except -1 nogil:
    """List the terms, a constant, and then the values."""
    cdef const Kind* kind
    cdef const string* text
    cdef int feature, band, count, features = state.schema.kinds.size()
    cdef double score
    cdef uint64_t key
    sums.sources.clear()
    _list_terms(card, state, values, texts, sums)
    count = sums.terms.size()
    sums.inputs.resize(count + 1 + 2 * features)
    cdef Input* inputs = sums.inputs.data()
    inputs[count], count = _direct(card, 0, 1), count + 1
    if sums.explaining:
        sums.sources.resize(count, -1)
    for feature in range(features):
        kind = &state.schema.kinds[feature]
        if values[feature] != values[feature] or not informs(kind):
            continue
        if not kind.nominal:
            score = standard_score(&state.moments[feature], values[feature])
            score = max(-SCORE_MAX, min(SCORE_MAX, score))
            band = max(0, min(BANDS - 1, <int>(BANDS // 2 + score * BANDS_PER_DEVIATION)))
            inputs[count] = _direct(card, 1 + INPUTS * feature + BANDS, score)
            inputs[count + 1], count = _direct(card, 1 + INPUTS * feature + band, 1), count + 2
        elif values[feature] < INPUTS and not kind.tracked:
            inputs[count] = _direct(card, 1 + INPUTS * feature + <int>values[feature], 1)
            count += 1
        else:  # by its text, since a code may pass from one id to another
            text = text_of(state, values, texts, feature)
            key = mix(feature, 0) if text == NULL else hash_text(text[0], feature)
            inputs[count], count = _hashed(key, 1), count + 1
        if sums.explaining:
            sums.sources.resize(count, feature)
    sums.inputs.resize(count)
    return 0


cdef int _list_terms(
    const Card* card, const State* state, Values values, const vector[Text]* texts, Sums* sums
) except -1 nogil:
    """Rare terms weigh more, and all together have length 1."""
    cdef const Kind* kind
    cdef const string* text
    cdef int feature
    sums.terms.clear()
    for feature in range(<int>state.schema.kinds.size() if state.schema.has_texts else 0):
        kind = &state.schema.kinds[feature]
        text = text_of(state, values, texts, feature) if kind.worded and not kind.banned else NULL
        if text != NULL:
            find_terms(text[0], feature, &sums.terms)
        if sums.explaining:
            sums.sources.resize(sums.terms.size(), feature)
    cdef int first, lane, count = sums.terms.size()
    if count == 0:
        return 0
    sums.inputs.resize(count)
    cdef Input* inputs = sums.inputs.data()
    cdef Quad ones = quad(1, 1, 1, 1), rows
    cdef float total = 0
    for first in range(count):
        inputs[first] = _hashed(sums.terms[first].key, 0)
        inputs[first].value = rows_with(card, &inputs[first])
    for first in range(0, count, 4):
        rows = ones
        for lane in range(min(4, count - first)):
            rows[lane] = inputs[first + lane].value + 1
        rows = quad_ln(ones + ones * <float>(card.rows + 1) / rows)
        for lane in range(min(4, count - first)):
            inputs[first + lane].value = rows[lane]
            total += rows[lane] * rows[lane]
    total = 1 / sqrt(total)
    for first in range(count):
        inputs[first].value *= total
    return 0


cdef float _unseen_share(const Card* card, const Sums* sums) noexcept nogil:
    cdef size_t term, unseen = 0
    for term in range(sums.terms.size()):
        unseen += rows_with(card, &sums.inputs[term]) == 0
    return <float>unseen / max(<size_t>1, sums.terms.size())


cdef int _count_terms(Card* card, const Sums* sums) except -1 nogil:
    cdef const Input* input
    cdef uint32_t* rows
    cdef size_t term
    card.rows += not sums.terms.empty()
    for term in range(sums.terms.size()):
        input = &sums.inputs[term]
        rows = card.documents.edit(input.row % DOCUMENT_ROWS) + input.column
        rows[0] += rows[0] < 0xFFFFFFFFU
    return 0


cdef int _score(
    const Card* card,
    const State* state,
    Values values,
    const vector[Text]* texts,
    Sums* sums,
    vector[float]* text_chances,
) except -1 nogil:
    """Fill in the inputs and the chances and, unless it is NULL, the chances by the text alone."""
    cdef int width = _padded(state.classes.size())
    list_inputs(card, state, values, texts, sums)
    cdef int lead = sums.terms.size() + 1, count = sums.inputs.size()
    sums.logits.assign(width, 0)
    sums.chances.resize(width)
    _add_up(card, sums.inputs.data(), lead, sums.logits.data(), width)
    if lead > 1 and text_chances != NULL:
        text_chances.resize(state.classes.size())
        to_chances(state, sums.logits.data(), text_chances.data())
    _add_up(card, sums.inputs.data() + lead, count - lead, sums.logits.data(), width)
    to_chances(state, sums.logits.data(), sums.chances.data())
    return 0


cdef inline void _add_up(
    const Card* card, const Input* inputs, int count, float* logits, int width
) noexcept nogil:
    cdef Floats rows[GROUP]
    cdef float scales[GROUP]
    cdef int place, size, first = 0
    while first < count:
        size = min(GROUP, count - first)
        for place in range(size):
            rows[place] = weights_of(card, &inputs[first + place])
            scales[place] = inputs[first + place].value
        add_scaled_rows(rows, scales, size, width, logits)
        first += size


cdef int _gradient_step(
    Card* card, const State* state, Sums* sums, const uint64_t* labels
) except -1 nogil:
    """Learn the object that was last scored. This overwrites its chances."""
    cdef int moving[CLASSES_MAX]
    cdef float* errors = sums.chances.data()
    cdef int first, count = _find_errors(state, labels, errors, moving)
    cdef size_t place, terms = sums.terms.size()
    cdef Weights* table
    cdef const Input* input
    cdef float* weights
    cdef float* squares
    cdef Quad gradient, total
    for place in range(terms if count else 0):
        input = &sums.inputs[place]
        table = &card.tables[input.table]
        for first in moving[:count]:
            prefetch(table.squares.row(input.row) + input.column + first)
    for place in range(sums.inputs.size() if count else 0):
        input = &sums.inputs[place]
        table = &card.tables[input.table]
        weights = table.weights.edit(input.row) + input.column
        squares = table.squares.edit(input.row) + input.column
        for first in moving[:count]:
            gradient = quad_at(errors + first) * input.value
            total = quad_at(squares + first) + gradient * gradient
            quad_put(squares + first, total)
            total = quad_sqrt(total + (TERM_SQUARES if place < terms else VALUE_SQUARES))
            gradient = gradient * (TERM_RATE if place < terms else VALUE_RATE)
            quad_put(weights + first, quad_at(weights + first) - gradient / total)
    return 0


cdef inline int _find_errors(
    const State* state, const uint64_t* labels, float* chances, int* moving
) noexcept nogil:
    """Turn chances into errors. List where each four with an error starts, and count those."""
    cdef int label, count = 0, classes = state.classes.size()
    cdef float error
    for label in range(_padded(classes)):
        error = chances[label] - has(labels, label) if label < classes else 0
        chances[label] = error if fabsf(error) >= LEAST_GRADIENT else 0
        if chances[label] and (not count or moving[count - 1] != label & ~3):
            moving[count], count = label & ~3, count + 1
    return count
