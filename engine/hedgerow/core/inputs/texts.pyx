"""A row's messages and ids, kept as they came, since no category's code stands for them."""

from hedgerow.core.constants cimport TEXT_LENGTH_MAX, Role
from hedgerow.core.inputs.rows cimport Cell, is_present, to_text
from hedgerow.core.inputs.schema cimport UNNAMED, code_of
from hedgerow.core.inputs.structs cimport Kind, Names
from hedgerow.core.inputs.words cimport take_message
from hedgerow.core.support.bits cimport NONE

TOO_LONG_TO_NAME = "?" * (TEXT_LENGTH_MAX + 1)


cdef int read_texts(
    const State* state, Rows rows, int row, Values values, vector[Text]* texts
) except -1 nogil:
    """Read the texts of a row whose values have just been encoded."""
    cdef const Cell* cells
    cdef const Kind* kind
    cdef string message
    cdef Cell cell
    cdef int count, feature
    texts.clear()
    if not state.schema.has_texts:
        return 0
    cells, count = rows.cells_of(row)
    for cell in cells[:count]:
        feature = code_of(state.schema.features.row(0), &rows.names[cell.column])
        if feature == NONE or not is_present(rows, &cell):
            continue
        kind = &state.schema.kinds[feature]
        if kind.role == Role.TEXT or ((kind.worded or kind.tracked) and values[feature] == UNNAMED):
            take_message(rows.category(&cell).text, state.options.mail and kind.worded, &message)
            put_text(texts, feature, message)
    return 0


cdef int put_text(vector[Text]* texts, int feature, const string& text) except -1 nogil:
    cdef size_t place = texts.size()
    while place and texts[0][place - 1].feature > feature:
        place -= 1
    texts.insert(texts.begin() + place, Text(feature, text))
    return 0


cdef const string* text_of(
    const State* state, Values values, const vector[Text]* texts, int feature
) noexcept nogil:
    """A nominal feature's message, id or category, or NULL."""
    cdef size_t place
    for place in range(texts.size()):
        if texts[0][place].feature == feature:
            return &texts[0][place].text
    cdef const Names* categories = state.schema.categories.row(feature)
    if state.schema.kinds[feature].role != Role.TEXT and values[feature] < categories.texts.size():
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
    cdef const Names* names = state.schema.features.row(0)
    cdef const Kind* kind
    cdef const string* text
    cdef int feature
    features = {}
    for feature in range(state.window.values.width()):
        kind = &state.schema.kinds[feature]
        text = NULL
        if kind.role == Role.DERIVED:
            continue
        if kind.nominal:
            text = text_of(state, values, state.window.texts.row(slot), feature)
        if text != NULL:
            features[to_text(names.texts[feature])] = to_text(text[0])
        elif values[feature] == values[feature]:
            value = TOO_LONG_TO_NAME if kind.nominal else values[feature]
            features[to_text(names.texts[feature])] = value
    return features
