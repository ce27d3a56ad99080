"""Give codes to new categories, and notice when a feature's values are really text.

A category whose last row has gone is erased, and its code is given to the next new one.
"""

from libc.stdint cimport int64_t, uint64_t
from libcpp.string cimport string, to_string
from libcpp.unordered_map cimport unordered_map
from libcpp.unordered_set cimport unordered_set
from libcpp.utility cimport pair

from hedgerow.core.answers.events cimport remove_from_events
from hedgerow.core.constants cimport PHRASE_WORDS, Role
from hedgerow.core.inputs.doubts cimport doubt_kind
from hedgerow.core.inputs.rows cimport Cell, Name, is_present
from hedgerow.core.inputs.schema cimport UNNAMED, add_name, code_of, dimensions_of, rename
from hedgerow.core.inputs.spelling cimport Form, dimensions_in, is_time
from hedgerow.core.inputs.structs cimport Kind, Names, Schema, Text
from hedgerow.core.inputs.texts cimport put_text, text_of
from hedgerow.core.inputs.words cimport Shape, Term, count_words, find_terms, take_message
from hedgerow.core.model.window cimport is_alive, set_texts
from hedgerow.core.support.bits cimport NONE, bit, has
from hedgerow.core.support.pages cimport Pages
from hedgerow.core.trees.structs cimport HeldWords, Tree

cdef const int SENTENCE_WORDS = 8
cdef const int FEW_CATEGORIES = 32  # they may be a list of choices, however long each is
cdef const int MANY_CATEGORIES = 256


cdef bint add_categories(Model* model, Rows rows, int row, Notices* notices) except -1 nogil:
    """Say whether the schema changed."""
    cdef Schema* schema = &model.schema
    cdef const Cell* cells
    cdef Cell cell
    cdef Name* name
    cdef int count, feature
    cdef bint worded, is_text, changed = False
    cells, count = rows.cells_of(row)
    for cell in cells[:count]:
        feature = code_of(schema.features.row(0), &rows.names[cell.column])
        if not is_present(rows, &cell):
            continue
        if schema.kinds[feature].role == Role.TIME and cell.text != NONE:
            schema.kinds[feature].local |= rows.texts[cell.text].meaning.form == Form.LOCAL_TIME
        if not schema.kinds[feature].nominal or schema.kinds[feature].role == Role.TEXT:
            continue
        name = rows.category(&cell)
        if schema.kinds[feature].role == Role.VECTOR:
            if not dimensions_of(schema, feature):
                add_name(schema.categories.edit(feature), to_string(dimensions_in(name.text)))
                changed = True
            continue
        if code_of(schema.categories.row(feature), name) != NONE:
            continue
        if name.meaning.form == Form.NUMBER or is_time(name.meaning.form):
            doubt_kind(model, feature)
        worded = schema.kinds[feature].worded
        is_text = schema.kinds[feature].undeclared and _proves_text(model, feature, name)
        changed |= schema.kinds[feature].worded != worded
        if is_text:
            _make_text(model, feature)
            changed = notices.found_text = True
        elif name.valid and _name_category(model, feature, name):
            changed = True
        elif not schema.kinds[feature].pooled:
            schema.kinds[feature].pooled = changed = True
            notices.pooled.push_back(feature)
    return changed


cdef bint _proves_text(Model* model, int feature, const Name* name) except -1 nogil:
    """Whether a new value shows that the feature holds messages: wordy, and seldom the same."""
    cdef Kind* kind = &model.schema.kinds[feature]
    cdef const Names* names = model.schema.categories.row(feature)
    cdef int words = count_words(name.text)
    cdef int categories = names.texts.size() - names.vacant * model.options.mail
    cdef int64_t present = model.ranges[feature].present if feature < model.ranges.size() else 0
    kind.worded |= words >= PHRASE_WORDS
    if model.options.mail and words < PHRASE_WORDS and name.valid:
        if not kind.worded and categories in (FEW_CATEGORIES, 128, 512):
            kind.worded = _words_recur(names)
        kind.worded |= name.text.find(<char>c"|") < name.text.size()  # It is a list of tags.
        # Short values may be merchants or senders, whose track records a text would not have.
        if name.text.find(<char>c"@") < name.text.size() or categories < MANY_CATEGORIES:
            return False
        return kind.worded and 3 * categories > 2 * present
    if not kind.worded or categories < FEW_CATEGORIES:
        return kind.worded and not name.valid
    return words >= SENTENCE_WORDS or 2 * categories > present


cdef bint _words_recur(const Names* names) except -1 nogil:
    """Whether most values have a word that some others have too. Ids share only their prefix."""
    cdef vector[unordered_set[uint64_t]] words = vector[unordered_set[uint64_t]](names.texts.size())
    cdef unordered_map[uint64_t, int] counts
    cdef int count = names.texts.size() - names.vacant, sharing = 0
    cdef vector[Term] terms
    cdef uint64_t key
    cdef size_t code
    cdef Term term
    for code in range(names.texts.size()):
        terms.clear()
        find_terms(names.texts[code], 0, True, names.texts[code].size(), &terms)
        for term in terms:
            if term.shape == Shape.ONE_WORD and _is_spelled(names.texts[code], &term):
                counts[term.key] += words[code].insert(term.key).second
    for code in range(names.texts.size()):
        for key in words[code]:
            if 1 < counts[key] < 0.9 * count:
                sharing += 1
                break
    return 2 * sharing >= count


cdef inline bint _is_spelled(const string& text, const Term* word) noexcept nogil:
    """It is longer than a code's initials, and has no digit."""
    cdef int place
    for place in range(word.start, word.end):
        if c"0" <= text[place] <= c"9":
            return False
    return word.end - word.start >= 3


cdef int _make_text(Model* model, int feature) except -1 nogil:
    """The messages that became categories move to their rows, so that they can be forgotten."""
    cdef vector[Text] texts
    cdef const string* text
    cdef string message
    cdef int slot, code
    for slot in range(model.window.end if feature < model.window.values.width() else 0):
        if is_alive(&model.window, slot) and model.window.values.row(slot)[feature] < UNNAMED:
            texts = model.window.texts.row(slot)[0]
            text = text_of(model, model.window.values.row(slot), &texts, feature)
            take_message(text[0], model.options.mail, &message)
            put_text(&texts, feature, message)
            set_texts(&model.window, slot, &texts)
    for code in range(<int>model.schema.categories.row(feature).texts.size()):
        rename(model.schema.categories.edit(feature), code, string())
    model.schema.kinds[feature].role, model.schema.kinds[feature].undeclared = Role.TEXT, False
    model.schema.kinds[feature].inferred = False
    return 0


cdef bint _name_category(Model* model, int feature, const Name* name) except -1 nogil:
    cdef const Names* names = model.schema.categories.row(feature)
    cdef int code = 0
    if names.vacant:
        while not names.texts[code].empty():
            code += 1
    elif names.texts.size() < UNNAMED:
        add_name(model.schema.categories.edit(feature), name.text)
        return True
    elif model.categories_in_use[feature] == UNNAMED:
        return False
    else:
        while model.category_rows[feature][code]:
            code += 1
        _erase(model, feature, code)
    rename(model.schema.categories.edit(feature), code, name.text)
    return True


cdef int erase_emptied(Model* model) except -1 nogil:
    """Erase the categories whose last rows have gone, from the names, the rules and the events."""
    cdef pair[int, int] emptied
    cdef const Kind* kind
    for emptied in model.emptied:
        kind = &model.schema.kinds[emptied.first]
        if kind.role == Role.PLAIN and not model.category_rows[emptied.first][emptied.second]:
            _erase(model, emptied.first, emptied.second)
    model.emptied.clear()
    return 0


cdef int _erase(Model* model, int feature, int code) except -1 nogil:
    rename(model.schema.categories.edit(feature), code, string())
    _remove_from_trees(model, feature, code)
    return remove_from_events(&model.timeline, feature, code)


cdef int _remove_from_trees(Model* model, int feature, int code) except -1 nogil:
    """No row has the category, so none moves."""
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
                _remove_member(&tree.subsets, index, code)
            if not tree.extra:  # An extra tree has no reference sets.
                _remove_member(&tree.held, index, 64 * first + code)
    return 0


cdef inline int _remove_member(Pages[uint64_t]* sets, int index, int member) except -1 nogil:
    if has(sets.row(index), member):
        sets.edit(index)[member >> 6] &= ~bit(member)
    return 0
