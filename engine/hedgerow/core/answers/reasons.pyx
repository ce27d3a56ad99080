"""What the advisers went by: an object's clues and precedents, and a class's telling words."""

from cython.operator cimport dereference
from libc.math cimport fabs, sqrt
from libc.stdint cimport uint16_t, uint64_t
from libcpp.algorithm cimport partial_sort
from libcpp.string cimport string
from libcpp.unordered_map cimport unordered_map
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from hedgerow.core.features.derivation cimport derive
from hedgerow.core.inputs.rows cimport Rows, to_text
from hedgerow.core.inputs.schema cimport encode
from hedgerow.core.inputs.texts cimport read_texts, text_of
from hedgerow.core.inputs.words cimport Shape, Term
from hedgerow.core.model.frozen cimport Frozen
from hedgerow.core.model.row cimport Row
from hedgerow.core.model.state cimport State
from hedgerow.core.model.window cimport is_alive, is_obsolete, read_row
from hedgerow.core.support.bits cimport NONE, has
from hedgerow.core.voices.precedents cimport (
    DEVIATION_STEPS, Distances, Kept, Precedents, measure_distances
)
from hedgerow.core.voices.scorecard cimport (
    OPENING_WORDS, Card, Input, Scorecard, Sums, list_inputs, list_terms, short_key, weights_of
)
from hedgerow.core.voices.vectors cimport Direction, VectorAdviser

from hedgerow.core.answers.function_words import FUNCTION_WORDS

cdef const double TEXT_DISTANCE = 6  # in deviations, between two texts that share no term
cdef const size_t COMPARED_BYTES = 1000  # of each text
cdef const int SHORTLIST = 32  # rows whose texts are compared in full,
cdef const int SHORTLIST_TERMS = 2000  # or fewer, once they have had so many terms
cdef const size_t CLUE_WORDS = 64
cdef const int OWN_ROWS = 200  # of a class, whose words are looked at
cdef const int OTHER_ROWS = 400  # of the other classes, to compare them with
cdef const size_t TELLING_BYTES = 3000  # of each text
cdef const double LEAST_LIFT = 2.5  # how much commoner a telling word is in its class
cdef const size_t CODE_LENGTH = 5  # A word that has a digit, and is this long, is a code.


ctypedef pair[double, int] Candidate  # a distance, and a slot negated so that the newest wins a tie


cdef struct Word:  # of one feature
    uint64_t key
    int feature
    int start
    int end
    double weight


cdef struct Use:  # of a word, in some rows
    string spelling
    int own_rows
    int other_rows
    int last_slot
    double weight


def clues_in(Frozen model not None, Rows rows not None, int row, vector[double] contrast):
    """The weight of the heaviest words, by feature and word, and of values, by feature and None.

    A weight is a sum over the classes, each taken by its `contrast`.
    """
    cdef const State* state = &model.state
    cdef const Card* card = _card_of(model)
    cdef vector[Word] words
    cdef size_t place
    cdef Word word
    cdef Row its
    cdef Sums sums
    if card == NULL or contrast.size() != state.classes.size():
        return {}
    _take(state, rows, row, &its)
    sums.explaining = True
    list_inputs(card, state, its.values.data(), &its.texts, &sums)
    _weigh_words(card, &sums, contrast, &words)
    found = {}
    _keep_heaviest(&words)
    for word in words:
        key = word.feature, to_text(_spelling(state, &its, &word)).lower()
        found[key] = found.get(key, 0) + word.weight
    for place in range(sums.terms.size() + 1, sums.inputs.size()):
        key = sums.sources[place], None
        found[key] = found.get(key, 0) + _weight(card, &sums.inputs[place], contrast)
    return found


cdef int _keep_heaviest(vector[Word]* words) except -1 nogil:
    """Add up each word's places, and keep the words that weigh most, for or against."""
    cdef unordered_map[uint64_t, Word] by_key
    cdef vector[pair[double, uint64_t]] ranked
    cdef pair[uint64_t, Word] entry
    cdef size_t place
    cdef Word word
    for word in words[0]:
        if not by_key.insert(pair[uint64_t, Word](word.key, word)).second:
            by_key[word.key].weight += word.weight
    for entry in by_key:
        ranked.push_back(pair[double, uint64_t](-fabs(entry.second.weight), entry.first))
    words.resize(min(ranked.size(), CLUE_WORDS))
    partial_sort(ranked.begin(), ranked.begin() + words.size(), ranked.end())
    for place in range(words.size()):
        words[0][place] = by_key[ranked[place].second]
    return 0


def telling_words(Frozen model not None, int label):
    """Score the words that recur in a class's newest rows, speak for it, and are rare elsewhere."""
    cdef const State* state = &model.state
    cdef const Card* card = _card_of(model)
    cdef int classes = state.classes.size()
    cdef unordered_map[uint64_t, Use] uses
    cdef pair[uint64_t, Use] entry
    cdef vector[double] contrast
    cdef vector[int] own, others
    cdef double share, elsewhere
    cdef int slot
    cdef Sums sums
    cdef Row row
    found = {}
    if card == NULL or not card.rows or not 0 <= label < classes:
        return found
    contrast.assign(classes, 0 if state.options.multilabel else -1.0 / max(1, classes - 1))
    contrast[label], sums.explaining = 1, True
    with nogil:
        _sample_rows(state, label, &own, &others)
        for slot in own:
            _count_own(card, state, slot, contrast, &row, &sums, &uses)
        for slot in others:
            _count_other(card, state, slot, &row, &sums, &uses)
    for entry in uses:
        share = entry.second.own_rows / <double>own.size()
        elsewhere = entry.second.other_rows / <double>max(<size_t>1, others.size())
        if entry.second.own_rows < min(<size_t>2, own.size()) or share < LEAST_LIFT * elsewhere:
            continue
        word = to_text(entry.second.spelling).lower()
        if entry.second.weight > 0 and _may_tell(word):
            score = entry.second.weight * (1 - elsewhere / share) ** 2
            found[word] = found.get(word, 0) + score
    return dict(sorted(found.items()))


cdef bint _may_tell(str word) except -1:
    """Words of grammar say nothing to a reader, and nor do hashes, numbers and lone letters."""
    if word in FUNCTION_WORDS or word.isascii() and len(word) == 1:
        return False
    return <size_t>len(word) < CODE_LENGTH and not word.isdigit() or not any(map(str.isdigit, word))


cdef int _sample_rows(
    const State* state, int label, vector[int]* own, vector[int]* others
) except -1 nogil:
    """The other classes' rows are taken evenly, since the newest may all be of one class."""
    cdef int slot, passed = 0
    cdef int step = 1 + (state.window.rows - state.classes[label].rows) // OTHER_ROWS
    for slot in range(state.window.end - 1, state.window.oldest - 1, -1):
        if not is_alive(&state.window, slot) or is_obsolete(state, slot):
            continue
        if not has(state.window.labels.row(slot), label):
            if passed % step == 0:
                others.push_back(slot)
            passed += 1
        elif own.size() < <size_t>OWN_ROWS:
            own.push_back(slot)
    return 0


cdef int _count_own(
    const Card* card, const State* state, int slot, const vector[double]& contrast, Row* row,
    Sums* sums, unordered_map[uint64_t, Use]* uses,
) except -1 nogil:
    cdef vector[Word] words
    cdef size_t place, rank = 0
    cdef Use* use
    read_row(state, slot, row)
    list_terms(card, state, row.values.data(), &row.texts, TELLING_BYTES, sums)
    _weigh_words(card, sums, contrast, &words)
    for place in range(sums.terms.size()):
        if sums.terms[place].shape == Shape.ONE_WORD:
            use = &uses[0][sums.terms[place].key]
            if not use.own_rows:
                use.spelling, use.last_slot = _spelling(state, row, &words[rank]), NONE
            use.own_rows += use.last_slot != slot
            use.weight += words[rank].weight
            use.last_slot, rank = slot, rank + 1
    return 0


cdef int _count_other(
    const Card* card, const State* state, int slot, Row* row, Sums* sums,
    unordered_map[uint64_t, Use]* uses,
) except -1 nogil:
    cdef Term term
    cdef Use* use
    read_row(state, slot, row)
    list_terms(card, state, row.values.data(), &row.texts, TELLING_BYTES, sums)
    for term in sums.terms:
        if term.shape == Shape.ONE_WORD and uses.count(term.key):
            use = &uses[0][term.key]
            use.other_rows += use.last_slot != slot
            use.last_slot = slot
    return 0


cdef int _weigh_words(
    const Card* card, const Sums* sums, const vector[double]& contrast, vector[Word]* words
) except -1 nogil:
    """List each word in turn. A run of letters counts for its word, and a pair for each by half."""
    cdef double weight, of_letters = 0
    cdef const Term* term
    cdef size_t place
    for place in range(sums.terms.size()):
        term = &sums.terms[place]
        weight = _weight(card, &sums.inputs[place], contrast)
        if term.shape == Shape.RUN_OF_LETTERS:
            of_letters += weight
        elif term.shape == Shape.ONE_WORD:
            weight += of_letters
            words.push_back(Word(term.key, sums.sources[place], term.start, term.end, weight))
            of_letters = 0
        else:
            words[0][words.size() - 2].weight += weight / 2
            words.back().weight += weight / 2
    return 0


cdef inline double _weight(
    const Card* card, const Input* input, const vector[double]& contrast
) noexcept nogil:
    cdef const float* cells = weights_of(card, input)
    cdef double weight = 0
    cdef size_t label
    for label in range(contrast.size()):
        weight += contrast[label] * cells[label]
    return weight * input.value


cdef string _spelling(const State* state, Row* row, const Word* word) except * nogil:
    cdef const string* text = text_of(state, row.values.data(), &row.texts, word.feature)
    return text.substr(word.start, word.end - word.start)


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


cdef int _take(const State* state, Rows rows, int index, Row* row) except -1:
    """Read a row as the advisers see it, without asking them."""
    if not 0 <= index < rows.count:
        raise IndexError(index)
    row.values.resize(state.schema.kinds.size())
    cdef int found = encode(&state.schema, rows, index, row.values.data())
    read_texts(state, rows, index, found, row.values.data(), &row.texts)
    return derive(state, row, False)


def nearest_rows(Frozen model not None, Rows rows not None, int row, size_t count):
    """The distances and slots of the nearest precedents. Unlike the vote, this heeds text too.

    For an object with a vector, they are the nearest in that, and a distance is 1 less the cosine.
    """
    cdef const State* state = &model.state
    cdef const Card* card = _card_of(model)
    cdef const Kept* kept = _precedents_of(model)
    cdef vector[Candidate] found
    cdef Distances by_values
    cdef double distance
    cdef size_t place
    cdef Sums sums
    cdef Row its
    _take(state, rows, row, &its)
    for adviser in model.advisers:
        if isinstance(adviser, VectorAdviser) and _find_by_cosine(adviser, state, &its, &found):
            _keep_nearest(&found, count)
            return [(one.first, -one.second) for one in found]
    if kept == NULL:
        return []
    with nogil:
        sums.explaining = False
        if card != NULL:
            list_terms(card, state, its.values.data(), &its.texts, COMPARED_BYTES, &sums)
        measure_distances(kept, state, its.values.data(), &by_values)
        for place in range(kept.slots.size()):
            if kept.slots[place] != NONE:
                distance = by_values.by_place[place] / <double>DEVIATION_STEPS
                found.push_back(Candidate(distance, -kept.slots[place]))
        if not sums.terms.empty():
            _add_text_distances(card, state, &sums, count, &found)
        elif kept.features.empty():
            found.clear()
        _keep_nearest(&found, count)
    return [(one.first, -one.second) for one in found]


cdef bint _find_by_cosine(
    VectorAdviser adviser, const State* state, Row* row, vector[Candidate]* found
) except -1:
    cdef vector[Direction] directions
    cdef float cosine
    cdef int slot
    with nogil:
        adviser.list_directions(state, &row.texts, &directions)
        for slot in range(state.window.oldest, 0 if directions.empty() else state.window.end):
            cosine = adviser.likeness(state, &directions, slot)
            if cosine:
                found.push_back(Candidate(max(0.0, 1 - cosine), -slot))
    return not found.empty()


cdef void _keep_nearest(vector[Candidate]* found, size_t count) noexcept nogil:
    count = min(count, found.size())
    partial_sort(found.begin(), found.begin() + count, found.end())
    found.erase(found.begin() + count, found.end())


cdef int _add_text_distances(
    const Card* card, const State* state, const Sums* sums, size_t count, vector[Candidate]* found
) except -1 nogil:
    """Keep only the rows whose first words promise most, since to read a text takes long."""
    cdef vector[float] by_key = vector[float](1 << 16)
    cdef vector[pair[double, Candidate]] ranked
    cdef unordered_map[uint64_t, float] terms
    cdef double length = 0, of_words = 0, distance
    cdef size_t place, read = 0, words = 0
    cdef Candidate one
    cdef float square
    cdef Sums other
    for place in range(sums.terms.size()):
        terms[sums.terms[place].key] += sums.inputs[place].value
        square = sums.inputs[place].value * sums.inputs[place].value
        length += square
        if sums.terms[place].shape == Shape.ONE_WORD:
            by_key[short_key(&sums.terms[place])] = square
            of_words, words = of_words + square, words + 1
    for one in found[0]:
        distance = 1 - _overlap(card.openings.row(-one.second), by_key.data(), words) / of_words
        ranked.push_back(pair[double, Candidate](one.first + TEXT_DISTANCE * distance, one))
    place = min(ranked.size(), max(count, <size_t>SHORTLIST))
    partial_sort(ranked.begin(), ranked.begin() + place, ranked.end())
    ranked.resize(place)
    found.clear()
    other.explaining = False
    for place in range(ranked.size()):
        if place >= count and read >= <size_t>SHORTLIST_TERMS:
            break
        one = ranked[place].second
        list_terms(
            card, state, state.window.values.row(-one.second), state.window.texts.row(-one.second),
            COMPARED_BYTES, &other,
        )
        one.first += TEXT_DISTANCE * max(0.0, 1 - _cosine(&terms, length, &other))
        found.push_back(one)
        read += other.terms.size()
    return 0


cdef inline double _overlap(const uint16_t* opening, const float* by_key, int words) noexcept nogil:
    """The weight of the words that a row's opening shares, less if it has many others."""
    cdef int place = 0
    cdef float even = 0, odd = 0
    while place < OPENING_WORDS and opening[place]:
        even += by_key[opening[place]] + by_key[opening[place + 2]]
        odd += by_key[opening[place + 1]] + by_key[opening[place + 3]]
        place += 4
    return (even + odd) * sqrt(words / <double>max(words, place))


cdef double _cosine(
    unordered_map[uint64_t, float]* terms, double length, const Sums* other
) noexcept nogil:
    """`length` is the sum of the squares of `terms`."""
    cdef unordered_map[uint64_t, float].iterator term
    cdef double product = 0, other_length = 0
    cdef size_t place
    for place in range(other.terms.size()):
        other_length += other.inputs[place].value * other.inputs[place].value
        term = terms.find(other.terms[place].key)
        if term != terms.end():
            product += dereference(term).second * other.inputs[place].value
    return product / sqrt(length * other_length) if product else 0
