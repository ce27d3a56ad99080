"""The scorecard: a weight for each class and each word, category and band of a number.

It is a logistic regression that learns by AdaGrad (Duchi, Hazan and Singer). It also rehearses rows
of the window, without which a sorted file would leave it knowing only the last class.

Under `words=mail` it learns text with a margin: a row counts as wrong until its class leads clearly
(the softmax-margin loss of Gimpel and Smith).
"""

from libc.math cimport NAN, fabsf, sqrt
from libc.string cimport memset
from libcpp.string cimport string

from hedgerow.core.constants cimport CLASSES_MAX
from hedgerow.core.inputs.schema cimport class_count
from hedgerow.core.inputs.structs cimport Kind
from hedgerow.core.inputs.texts cimport text_of
from hedgerow.core.inputs.words cimport Shape, find_terms, hash_text
from hedgerow.core.model.component cimport Component
from hedgerow.core.model.row cimport Row
from hedgerow.core.model.state cimport Model, Window
from hedgerow.core.model.window cimport is_alive, is_obsolete, read_row
from hedgerow.core.support.bits cimport NONE, first_member, has, mix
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
    VOCABULARY_ROWS = 128
    PAGE_BYTES = 4096
    GROUP = 64  # inputs that are added up together

TABLE_NAMES = "direct", "hashed"
cdef const double CELL_MAX = 1e15  # far past any real one
cdef const float VALUE_RATE = 0.4
cdef const float VALUE_SQUARES = 1.0  # at the start
cdef const float TERM_RATE = 1.0
cdef const float TERM_SQUARES = 0.01
cdef const float MAIL_SQUARES = 0.002
cdef const float MARGIN = 2.0  # in logits
cdef const float QUOTED_LENGTH = 0.25  # of a text's quoted terms, where its own have 1
cdef const float USUAL_TERMS = 120  # With more, each learns less, so that the sum moves no further.
cdef const float LEAST_MARGIN_GRADIENT = 0.05
cdef const float LEAST_GRADIENT = 0.02  # a class with less is left alone, which saves most work
# A class is new while it has at most so many rows, and under this share of a usual class's.
cdef const int NEW_CLASS_ROWS = 16
cdef const double NEW_CLASS_SHARE = 0.25
cdef const int NEW_CLASS_REHEARSALS = 4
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
        words = extent.worded * 2 * OPENING_WORDS * extent.rows
        return words + 8 * (cells + hashed * HASHED_ROWS * (HASHED_COLUMNS * 2 + width))

    cdef Component copy(self):
        cdef Scorecard other = Scorecard(self.name, self.place)
        other.card = self.card
        return other

    cdef size_t nbytes(self) noexcept:
        cdef size_t table, total = self.card.documents.nbytes()
        total += self.card.vocabulary.nbytes() + self.card.openings.nbytes()
        for table in range(2):
            total += 2 * self.card.tables[table].weights.nbytes()
        return total

    cdef dict dump(self, const State* state):
        stored = {"rows_with_text": self.card.rows, "crowded": self.card.crowded}
        for table, name in enumerate(TABLE_NAMES):
            rows = _table_rows(&self.card, state, table)
            stored[f"{name}_weights"] = dump_cells[float](&self.card.tables[table].weights, rows)
            stored[f"{name}_squares"] = dump_cells[float](&self.card.tables[table].squares, rows)
        if state.options.mail:
            stored["vocabulary"] = dump_cells[uint32_t](&self.card.vocabulary, VOCABULARY_ROWS)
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
        if state.options.mail:
            words = stored["vocabulary"]
            load_cells[uint32_t](&self.card.vocabulary, VOCABULARY_ROWS, words, 0, 2.0**32)
        return _note_all_openings(&self.card, state)

    cdef int reset(self, const State* state) except -1 nogil:
        _clear(&self.card.tables[<int>DIRECT])
        _clear(&self.card.tables[<int>HASHED])
        self.card.documents.reset(HASHED_COLUMNS, 0, PAGE_BYTES)
        self.card.vocabulary.reset(HASHED_COLUMNS, 0, PAGE_BYTES)
        self.card.openings.reset(OPENING_WORDS, 0, PAGE_BYTES)
        self.card.crowded, self.card.rows, self.card.columns_read = False, 0, 0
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
        row.unseen_share = _unseen_share(&self.card, state.options.mail, sums)
        return Reply.ANSWERED

    cdef int learn(self, const Model* model, Row* row, int slot, int rows) except -1 nogil:
        cdef Sums* sums = row.scratch[self.place].get[Sums]()
        if not is_obsolete(model, slot):
            _gradient_step(&self.card, model, sums, model.window.labels.row(slot))
            if model.options.mail and not sums.terms.empty() and _is_of_new_class(model, slot):
                for _ in range(NEW_CLASS_REHEARSALS):
                    _rehearse_row(&self.card, model, slot, &self.rehearsal)
        _follow_openings(&self.card, model, sums, slot)
        return _count_terms(&self.card, model.options.mail, sums)

    cdef int replace(self, const Model* model, Row* row, int slot) except -1 nogil:
        cdef Sums* sums = row.scratch[self.place].get[Sums]()
        _follow_openings(&self.card, model, sums, slot)
        return _gradient_step(&self.card, model, sums, model.window.labels.row(slot))

    cdef int compact(self, const vector[int]& kept, const vector[int]& moved) except -1 nogil:
        self.card.openings.keep(kept)
        return 0

    cdef int rehearse(self, const Model* model, int rows, int64_t seed, int times) except -1 nogil:
        cdef int turn, slot
        for turn in range(times):
            slot = draw_slot(model, rows, seed, turn)
            if slot != NONE:
                _rehearse_row(&self.card, model, slot, &self.rehearsal)
        return 0


cdef int _rehearse_row(Card* card, const Model* model, int slot, Sums* sums) except -1 nogil:
    cdef const Window* window = &model.window
    _score(card, model, window.values.row(slot), window.texts.row(slot), sums, NULL)
    return _gradient_step(card, model, sums, window.labels.row(slot))


cdef bint _is_of_new_class(const Model* model, int slot) noexcept nogil:
    """Rehearsal at random seldom reaches such a row, and one step cannot outweigh old classes."""
    cdef int label = first_member(model.window.labels.row(slot), model.window.labels.width())
    if label == NONE or model.classes[label].rows > NEW_CLASS_ROWS:
        return False
    cdef int usual_rows = model.window.rows // <int>model.classes.size()
    return model.classes[label].rows < NEW_CLASS_SHARE * usual_rows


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
    list_terms(card, state, values, texts, <size_t>-1, sums)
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


cdef int list_terms(
    const Card* card, const State* state, Values values, const vector[Text]* texts, size_t until,
    Sums* sums,
) except -1 nogil:
    """List the terms that start in the first `until` bytes of each text, with their inputs."""
    cdef const string* text
    cdef bint mail = state.options.mail
    cdef int feature, first
    sums.terms.clear()
    sums.sources.clear()
    sums.column_ends.clear()
    for feature in range(<int>state.schema.kinds.size() if state.schema.has_texts else 0):
        text = text_of(state, values, texts, feature) if _is_read(state, feature) else NULL
        if text == NULL:
            continue
        first = sums.terms.size()
        find_terms(text[0], feature, mail, until, &sums.terms)
        _list_column(card, mail, first, sums)
        if mail:
            _scale(sums, first)
        sums.column_ends.push_back(sums.terms.size())
        if sums.explaining:
            sums.sources.resize(sums.terms.size(), feature)
    if not mail:
        _scale(sums, 0)
    return 0


cdef inline bint _is_read(const State* state, int feature) noexcept nogil:
    return state.schema.kinds[feature].worded and not state.schema.kinds[feature].banned


cdef int _list_column(const Card* card, bint once, int first, Sums* sums) except -1 nogil:
    """Give an input to each term from `first` on, or only `once` to each. Rare terms weigh more."""
    cdef int place, lane, end = sums.terms.size()
    if once:
        end = _drop_repeats(sums, first)
    sums.inputs.resize(end + 3)
    cdef Input* inputs = sums.inputs.data()
    cdef const Term* terms = sums.terms.data()
    cdef Quad ones = quad(1, 1, 1, 1), rows
    for place in range(first, end):
        inputs[place] = _hashed(terms[place].key, 0)
        inputs[place].value = rows_with(card, &inputs[place])
    for place in range(first, end, 4):
        rows = ones
        for lane in range(min(4, end - place)):
            rows[lane] = inputs[place + lane].value + 1
        rows = quad_ln(ones + ones * <float>(card.rows + 1) / rows)
        for lane in range(4):
            inputs[place + lane].value = rows[lane]
    if once and sums.explaining:
        for place in range(first, end):
            inputs[place].value *= not terms[place].repeated
    return 0


cdef int _drop_repeats(Sums* sums, int first) except -1 nogil:
    """Return the number of terms that stay. One that the reply has too is not quoted."""
    cdef int place, end = sums.terms.size(), kept = first
    cdef size_t cell, size = 64
    while size < <size_t>(4 * (end - first)):
        size *= 2
    sums.firsts.assign(size, 0)
    cdef int* firsts = sums.firsts.data()  # each is one more than a place
    cdef Term* terms = sums.terms.data()
    for place in range(first, end):
        cell = terms[place].key >> 32 & size - 1
        while firsts[cell] and terms[firsts[cell] - 1].key != terms[place].key:
            cell = cell + 1 & size - 1
        if firsts[cell]:
            terms[firsts[cell] - 1].quoted &= terms[place].quoted
            terms[place].repeated = True
            kept += sums.explaining
        else:
            terms[kept] = terms[place]
            firsts[cell] = kept = kept + 1
    sums.terms.resize(kept)
    return kept


cdef void _scale(Sums* sums, int first) noexcept nogil:
    """Give the terms from `first` on a length of 1. Beside a reply, quoted ones get much less."""
    cdef const Term* terms = sums.terms.data()
    cdef Input* inputs = sums.inputs.data()
    cdef int place, end = sums.terms.size()
    cdef float own = 0, quoted = 0
    for place in range(first, end):
        if terms[place].quoted:
            quoted += inputs[place].value * inputs[place].value
        else:
            own += inputs[place].value * inputs[place].value
    if quoted:
        quoted = (QUOTED_LENGTH if own else 1) / sqrt(quoted)
    if own:
        own = 1 / sqrt(own)
    for place in range(first, end):
        inputs[place].value *= quoted if terms[place].quoted else own


cdef float _unseen_share(const Card* card, bint mail, const Sums* sums) noexcept nogil:
    """The counts of terms fill up as the vocabulary grows, so `mail` looks its words up instead."""
    cdef size_t place, unseen = 0, count = 0
    cdef const Input* input
    for place in range(sums.terms.size()):
        input = &sums.inputs[place]
        if not mail:
            unseen, count = unseen + (rows_with(card, input) == 0), count + 1
        elif sums.terms[place].shape == Shape.ONE_WORD:
            count += 1
            unseen += (
                card.vocabulary.row(input.row % VOCABULARY_ROWS)[input.column]
                != short_key(&sums.terms[place])
            )
    return <float>unseen / max(<size_t>1, count)


cdef int _count_terms(Card* card, bint mail, const Sums* sums) except -1 nogil:
    cdef const Input* input
    cdef uint32_t* rows
    cdef uint32_t key
    cdef size_t term
    card.rows += not sums.terms.empty()
    for term in range(sums.terms.size()):
        input = &sums.inputs[term]
        rows = card.documents.edit(input.row % DOCUMENT_ROWS) + input.column
        rows[0] += rows[0] < 0xFFFFFFFFU
        if mail and sums.terms[term].shape == Shape.ONE_WORD:
            key = short_key(&sums.terms[term])
            if card.vocabulary.row(input.row % VOCABULARY_ROWS)[input.column] != key:
                card.vocabulary.edit(input.row % VOCABULARY_ROWS)[input.column] = key
    return 0


cdef int _follow_openings(
    Card* card, const State* state, const Sums* sums, int slot
) except -1 nogil:
    if card.columns_read != _columns_read(state):
        return _note_all_openings(card, state)
    return _note_opening(card, sums, slot) if card.columns_read else 0


cdef uint64_t _columns_read(const State* state) noexcept nogil:
    cdef uint64_t hashed = 0
    cdef int feature
    for feature in range(<int>state.schema.kinds.size() if state.schema.has_texts else 0):
        if _is_read(state, feature):
            hashed = mix(hashed, feature)
    return hashed


cdef int _note_all_openings(Card* card, const State* state) except -1 nogil:
    cdef Sums sums
    cdef Row row
    cdef int slot
    sums.explaining, card.columns_read = False, _columns_read(state)
    card.openings.reset(OPENING_WORDS, 0, PAGE_BYTES)
    for slot in range(state.window.end if card.columns_read else 0):
        if is_alive(&state.window, slot):
            read_row(state, slot, &row)
            row.values.resize(state.schema.kinds.size(), NAN)
            list_terms(card, state, row.values.data(), &row.texts, OPENING_BYTES, &sums)
            _note_opening(card, &sums, slot)
    return 0


cdef int _note_opening(Card* card, const Sums* sums, int slot) except -1 nogil:
    """Each column has an even share of the room that is left."""
    cdef uint16_t* keys = card.openings.edit(slot)
    cdef int column, place, most, count = 0, first = 0, columns = sums.column_ends.size()
    memset(keys, 0, OPENING_WORDS * sizeof(uint16_t))
    for column in range(columns):
        most = count + (OPENING_WORDS - count) // (columns - column)
        for place in range(first, sums.column_ends[column]):
            if count == most or sums.terms[place].start >= OPENING_BYTES:
                break
            if sums.terms[place].shape == Shape.ONE_WORD:
                keys[count], count = short_key(&sums.terms[place]), count + 1
        first = sums.column_ends[column]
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
    """Learn the object that was last scored. This overwrites its logits and its chances."""
    cdef int moving[CLASSES_MAX]
    cdef float* errors = sums.chances.data()
    cdef size_t place, terms = sums.terms.size()
    cdef float least = LEAST_GRADIENT, rate = TERM_RATE, start = TERM_SQUARES
    if terms and state.options.mail:
        _add_margin(state, labels, sums)
        least, start = LEAST_MARGIN_GRADIENT, MAIL_SQUARES
        rate *= sqrt(USUAL_TERMS / max(USUAL_TERMS, <float>terms))
    cdef int first, count = _find_errors(state, labels, least, errors, moving)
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
            total = quad_sqrt(total + (start if place < terms else VALUE_SQUARES))
            gradient = gradient * (rate if place < terms else VALUE_RATE)
            quad_put(weights + first, quad_at(weights + first) - gradient / total)
    return 0


cdef void _add_margin(const State* state, const uint64_t* labels, Sums* sums) noexcept nogil:
    cdef int label
    for label in range(<int>state.classes.size()):
        if state.options.multilabel:
            sums.logits[label] += -MARGIN / 2 if has(labels, label) else MARGIN / 2
        elif has(labels, label):
            sums.logits[label] -= MARGIN
    to_chances(state, sums.logits.data(), sums.chances.data())


cdef inline int _find_errors(
    const State* state, const uint64_t* labels, float least, float* chances, int* moving
) noexcept nogil:
    """Turn chances into errors. List where each four with an error starts, and count those."""
    cdef int label, count = 0, classes = state.classes.size()
    cdef float error
    for label in range(_padded(classes)):
        error = chances[label] - has(labels, label) if label < classes else 0
        chances[label] = error if fabsf(error) >= least else 0
        if chances[label] and (not count or moving[count - 1] != label & ~3):
            moving[count], count = label & ~3, count + 1
    return count
