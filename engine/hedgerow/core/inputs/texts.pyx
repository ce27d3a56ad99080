"""A row's texts: messages, vectors, ids, stated offsets, and words in place of numbers."""

from libc.stdlib cimport strtol
from libc.string cimport memcpy
from libcpp.string cimport to_string
from libcpp.utility cimport pair

from hedgerow.core.constants cimport TEXT_LENGTH_MAX, Role
from hedgerow.core.inputs.rows cimport Cell, Name, is_present, to_text
from hedgerow.core.inputs.schema cimport MISFIT, UNNAMED, code_of
from hedgerow.core.inputs.spelling cimport Form
from hedgerow.core.inputs.structs cimport Kind, Names, keeps_texts
from hedgerow.core.inputs.words cimport hash_text, take_message
from hedgerow.core.inputs.zone cimport offset_at
from hedgerow.core.support.bits cimport NONE, mix

from hedgerow.times import iso_text

cdef const long DAY = 86400
TOO_LONG_TO_NAME = "?" * (TEXT_LENGTH_MAX + 1)


cdef int read_texts(
    const State* state, Rows rows, int row, int found, Values values, vector[Text]* texts
) except -1 nogil:
    """Read the texts of a row in which `encode` has just found this."""
    cdef const Cell* cells
    cdef const Kind* kind
    cdef string message
    cdef Cell cell
    cdef bint mail
    cdef int count, feature
    texts.clear()
    if not state.schema.has_texts and not found & MISFIT:
        return 0
    cells, count = rows.cells_of(row)
    for cell in cells[:count]:
        feature = code_of(state.schema.features.row(0), &rows.names[cell.column])
        if feature == NONE or not is_present(rows, &cell):
            continue
        kind = &state.schema.kinds[feature]
        if not kind.nominal:
            if cell.text != NONE:
                _keep_spelling(state, feature, values[feature], &rows.texts[cell.text], texts)
        elif keeps_texts(kind) or (kind.worded or kind.tracked) and values[feature] == UNNAMED:
            mail = state.options.mail and kind.worded
            if take_message(rows.category(&cell).text, mail, &message):
                rows.cut.push_back(pair[int, int](row, cell.column))
            put_text(texts, feature, message)
    return 0


cdef int _keep_spelling(
    const State* state, int feature, double value, const Name* name, vector[Text]* texts
) except -1 nogil:
    """Keep what a text says beyond its number: a time's offset, or all of it if it has none."""
    cdef string message
    if value != value and name.meaning.form != Form.GAP:
        take_message(name.text, False, &message)
        put_text(texts, feature, message)
    elif name.meaning.offset and state.schema.kinds[feature].role == Role.TIME:
        if state.options.local_hours:
            put_text(texts, feature, to_string(name.meaning.offset))
    return 0


cdef int offset_in(
    const State* state, Values values, const vector[Text]* texts, int feature
) noexcept nogil:
    """The offset from UTC of a time that is present: as it was stated, or else the zone's."""
    cdef const string* stated = text_of(state, values, texts, feature)
    if stated == NULL:
        return offset_at(&state.schema.zone, values[feature])
    return max(-DAY, min(DAY, strtol(stated.c_str(), NULL, 10)))


cdef int put_text(vector[Text]* texts, int feature, const string& text) except -1 nogil:
    cdef size_t place = texts.size()
    while place and texts[0][place - 1].feature > feature:
        place -= 1
    texts.insert(texts.begin() + place, Text(feature, text))
    return 0


cdef const string* text_of(
    const State* state, Values values, const vector[Text]* texts, int feature
) noexcept nogil:
    """The text that a row keeps for a feature, or else its category, or NULL."""
    cdef size_t place
    for place in range(texts.size()):
        if texts[0][place].feature == feature:
            return &texts[0][place].text
    cdef const Names* categories = state.schema.categories.row(feature)
    if keeps_texts(&state.schema.kinds[feature]):
        return NULL
    if 0 <= values[feature] < categories.texts.size():
        return &categories.texts[<size_t>values[feature]]
    return NULL


cdef bint same_texts(const vector[Text]* first, const vector[Text]* second) noexcept nogil:
    cdef size_t place
    if first.size() != second.size():
        return False
    for place in range(first.size()):
        if first[0][place].feature != second[0][place].feature:
            return False
        if first[0][place].text != second[0][place].text:
            return False
    return True


cdef dict decode(const State* state, int slot):
    """An object that reads as a row of the window."""
    cdef Values values = state.window.values.row(slot)
    cdef const vector[Text]* texts = state.window.texts.row(slot)
    cdef const Names* names = state.schema.features.row(0)
    cdef const Kind* kind
    cdef const string* text
    cdef int feature
    features = {}
    for feature in range(state.window.values.width()):
        kind = &state.schema.kinds[feature]
        if kind.role == Role.DERIVED:
            continue
        text = text_of(state, values, texts, feature)
        if text != NULL and kind.role == Role.TIME and values[feature] == values[feature]:
            offset = offset_in(state, values, texts, feature)
            features[to_text(names.texts[feature])] = iso_text(values[feature], offset)
        elif text != NULL:
            features[to_text(names.texts[feature])] = to_text(text[0])
        elif values[feature] == values[feature]:
            value = TOO_LONG_TO_NAME if kind.nominal else values[feature]
            features[to_text(names.texts[feature])] = value
    return features


cdef uint64_t hash_row(const State* state, Values values, const vector[Text]* texts) noexcept nogil:
    """Equal for objects that differ only in their times, and in what is banned."""
    cdef const Kind* kinds = state.schema.kinds.data()
    cdef const string* text
    cdef uint64_t bits, total = 0
    cdef int feature
    for feature in range(state.window.values.width()):
        if kinds[feature].banned or kinds[feature].role in (Role.TIME, Role.DERIVED):
            continue
        if kinds[feature].worded or kinds[feature].tracked or kinds[feature].role == Role.VECTOR:
            text = text_of(state, values, texts, feature)
            total += 0 if text == NULL else hash_text(text[0], feature)
        elif values[feature] == values[feature]:
            memcpy(&bits, &values[feature], sizeof(double))
            total += mix(bits, feature)
    return total
