"""Give codes to new categories, and notice when a feature's values are really text.

When a feature has no code left, one whose rows have gone is reused.
"""

from libc.math cimport fabs
from libc.stdint cimport uint64_t
from libcpp.string cimport string, to_string

from hedgerow.core.events cimport strike_category
from hedgerow.core.layout cimport NONE, HeldWords, Kind, Pages, Role, Schema, Text, Tree, bit, has
from hedgerow.core.rows cimport Cell, Name
from hedgerow.core.schema cimport UNNAMED, add_name, code_of, is_present, rename
from hedgerow.core.texts cimport put_text, text_of
from hedgerow.core.window cimport is_alive, set_texts
from hedgerow.core.words cimport count_words

cdef const double EXACT_INTEGERS = 9007199254740992.0  # 2^53; the first release rounded larger ones
cdef const int PHRASE_WORDS = 4  # a category with so many has its words read
cdef const int SENTENCE_WORDS = 8
cdef const int FEW_CATEGORIES = 32  # they may be a list of choices, however long each is


cdef bint add_categories(Model* model, Rows rows, int row, Remarks* remarks) except -1 nogil:
    """Say whether the schema changed."""
    cdef Schema* schema = &model.schema
    cdef const Cell* cells
    cdef Cell cell
    cdef Name* name
    cdef int count, feature
    cdef bint changed = False
    cells, count = rows.cells_of(row)
    for cell in cells[:count]:
        feature = code_of(schema.features.row(0), &rows.names[cell.column])
        if not is_present(&cell) or not schema.kinds[feature].nominal:
            continue
        if schema.kinds[feature].role == Role.TEXT:
            continue
        name = rows.category(&cell)
        if rows.literal and fabs(cell.number) >= EXACT_INTEGERS:
            schema.categories.edit(feature).rounded = True
        if code_of(schema.categories.row(feature), name) != NONE:
            continue
        if schema.kinds[feature].undeclared and _proves_text(model, feature, name):
            _make_text(model, feature)
            changed = remarks.found_text = True
        elif name.sound and _name_category(model, feature, name):
            changed = True
        elif not schema.kinds[feature].pooled:
            schema.kinds[feature].pooled = changed = True
            remarks.pooled.push_back(feature)
    return changed


cdef bint _proves_text(Model* model, int feature, const Name* name) noexcept nogil:
    """Whether a new value shows that the feature holds messages: wordy, and seldom the same."""
    cdef Kind* kind = &model.schema.kinds[feature]
    cdef int words = count_words(name.text)
    cdef int categories = model.schema.categories.row(feature).texts.size()
    kind.worded |= words >= PHRASE_WORDS
    if not kind.worded or categories < FEW_CATEGORIES:
        return kind.worded and not name.sound
    return words >= SENTENCE_WORDS or 2 * categories > model.ranges[feature].present


cdef int _make_text(Model* model, int feature) except -1 nogil:
    """The messages that became categories move to their rows, so that they can be forgotten."""
    cdef vector[Text] texts
    cdef const string* text
    cdef int slot, code
    for slot in range(model.window.end if feature < model.window.values.width() else 0):
        if is_alive(&model.window, slot) and model.window.values.row(slot)[feature] < UNNAMED:
            texts = model.window.texts.row(slot)[0]
            text = text_of(model, model.window.values.row(slot), &texts, feature)
            put_text(&texts, feature, text[0])
            set_texts(&model.window, slot, &texts)
    for code in range(<int>model.schema.categories.row(feature).texts.size()):
        rename(model.schema.categories.edit(feature), code, string(b"(a text) ") + to_string(code))
    model.schema.kinds[feature].role, model.schema.kinds[feature].undeclared = Role.TEXT, False
    return 0


cdef bint _name_category(Model* model, int feature, const Name* name) except -1 nogil:
    if <int>model.schema.categories.row(feature).texts.size() < UNNAMED:
        add_name(model.schema.categories.edit(feature), name.text)
        return True
    cdef int code = 0
    if model.categories_in_use[feature] == UNNAMED:
        return False
    while model.category_rows[feature][code]:
        code += 1
    rename(model.schema.categories.edit(feature), code, name.text)
    _strike_from_trees(model, feature, code)
    strike_category(&model.history, feature, code)
    return True


cdef int _strike_from_trees(Model* model, int feature, int code) except -1 nogil:
    """Or the new category would be taken for the old one. No row has it, so none moves."""
    cdef HeldWords words
    cdef Tree* tree
    cdef size_t number, index
    cdef int first = 0
    for words in model.held_words:
        first = words.first if words.feature == feature else first
    for number in range(model.trees.size()):
        tree = &model.trees[number]
        for index in range(tree.nodes.size()):
            if tree.nodes[index].nominal and tree.nodes[index].feature == feature:
                _strike(&tree.subsets, index, code)
            _strike(&tree.held, index, 64 * first + code)
    return 0


cdef inline int _strike(Pages[uint64_t]* sets, int index, int member) except -1 nogil:
    if has(sets.row(index), member):
        sets.edit(index)[member >> 6] &= ~bit(member)
    return 0
