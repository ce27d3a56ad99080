"""The features, categories and classes that a model knows, and rows in the codes that it gave them.

Codes follow the order of first appearance. Names that arrive in one row are taken alphabetically,
and a row that is at fault adds none.
"""

from cython.operator cimport dereference, preincrement
from libc.math cimport NAN, isfinite, isinf
from libc.stdint cimport int64_t
from libc.stdlib cimport strtol
from libcpp.atomic cimport atomic
from libcpp.map cimport map
from libcpp.set cimport set
from libcpp.unordered_map cimport unordered_map
from libcpp.utility cimport pair

from hedgerow.core.constants cimport CLASSES_MAX, FEATURES_MAX, Role
from hedgerow.core.inputs.rows cimport Cell, Fault, Problem, is_present, to_text
from hedgerow.core.inputs.spelling cimport (
    Form, Meaning, dimensions_in, is_time, unix_seconds, write_numeral
)
from hedgerow.core.inputs.structs cimport Kind, new_kind
from hedgerow.core.inputs.zone cimport instant_of
from hedgerow.core.support.bits cimport NONE, bit

from hedgerow.core.inputs.spelling import FIRST_SECOND, LAST_SECOND

from hedgerow.lists import read_vector

# An alias that begins with this is found by any text that spells the number after it.
NUMBER_ALIAS = "\0"
cdef double FIRST = FIRST_SECOND
cdef double LAST = LAST_SECOND


cdef struct NewNames:  # of one row, in alphabetical order
    map[string, Cell] features
    set[string] classes


cdef atomic[int64_t] versions


cdef void note_change(Names* names) noexcept nogil:
    """Keep a code that was looked up earlier, or in another table, from passing for current."""
    names.version = versions.fetch_add(1) + 1


cdef inline bint _has_aliases(const Names* names) noexcept nogil:
    return names.codes.size() + names.vacant > names.texts.size()


cdef int add_name(Names* names, const string& text) except -1 nogil:
    """An empty text leaves the new code vacant."""
    names.vacant += text.empty()
    if not text.empty():
        names.codes.insert(pair[string, int](text, names.texts.size()))
    names.texts.push_back(text)
    note_change(names)
    return 0


cdef int rename(Names* names, int code, const string& text) except -1 nogil:
    """Give a code to another text, or leave it vacant. The old text's aliases go with it."""
    cdef unordered_map[string, int].iterator named = names.codes.begin()
    cdef bint has_aliases = _has_aliases(names)
    while has_aliases and named != names.codes.end():
        if dereference(named).second == code:
            named = names.codes.erase(named)
        else:
            preincrement(named)
    names.codes.erase(names.texts[code])
    names.vacant += <int>text.empty() - <int>names.texts[code].empty()
    if not text.empty():
        names.codes.insert(pair[string, int](text, code))
    names.texts[code].assign(text)
    note_change(names)
    return 0


cdef int add_feature(Schema* schema, const string& name, bint nominal, int role) except -1 nogil:
    schema.kinds.push_back(new_kind(nominal, role))
    return add_name(schema.features.edit(0), name)


cdef void look_up(const Names* names, Name* name) noexcept nogil:
    """A text is found as it was written, or else in its tidy form, or else by its number."""
    cdef string numeral
    cdef int code = NONE if name.as_written.empty() else _find(&names.codes, name.as_written)
    if code == NONE:
        code = _find(&names.codes, name.text)
    if code == NONE and _has_aliases(names):
        if is_time(name.meaning.form) or name.meaning.form == Form.LONG_INTEGER:
            write_numeral(name.meaning.number, &numeral)
            code = _find(&names.codes, string(1, <char>0) + numeral)
    name.code, name.as_of = code, names.version


cdef inline int _find(const unordered_map[string, int]* codes, const string& text) noexcept nogil:
    cdef unordered_map[string, int].const_iterator found = codes.const_find(text)
    return NONE if found == codes.const_end() else dereference(found).second


cdef int encode(const Schema* schema, Rows rows, int row, double* values) except -1 nogil:
    """Fill in a value for each known feature, and say what else the row holds."""
    cdef const Names* features = schema.features.row(0)
    cdef const Kind* kinds = schema.kinds.data()
    cdef Name* names = rows.names.data()
    cdef const Cell* cells
    cdef const Cell* cell
    cdef const Cell* faulty = NULL
    cdef int index, count, feature, code, problem, first_problem = NONE, found = 0
    for feature in range(<int>schema.kinds.size()):
        values[feature] = NAN
    if rows.unreadable[row]:
        return FAULT
    cells, count = rows.cells_of(row)
    for index in range(count):
        cell = &cells[index]
        feature = code_of(features, &names[cell.column])
        problem = NONE
        if feature != NONE and not kinds[feature].nominal:
            if kinds[feature].role == Role.PLAIN and isfinite(cell.number):
                values[feature] = cell.number + 0.0  # one zero, whatever its sign
                continue
            problem = _read_number(schema, rows, cell, &kinds[feature], &values[feature])
            if problem != NONE and _is_allowed_misfit(rows, cell, &kinds[feature]):
                problem, found = NONE, found | MISFIT
            elif cell.text != NONE and kinds[feature].role == Role.TIME:
                if not kinds[feature].local:
                    found |= NEW_CATEGORY * (rows.texts[cell.text].meaning.form == Form.LOCAL_TIME)
        elif feature != NONE and kinds[feature].role == Role.VECTOR:
            problem = _read_vector(rows, cell, dimensions_of(schema, feature))
            if problem == NONE and is_present(rows, cell) and not dimensions_of(schema, feature):
                found |= NEW_CATEGORY
        elif feature != NONE and _is_vector(rows, cell):
            problem = Problem.UNDECLARED_VECTOR
        elif feature != NONE and kinds[feature].role == Role.TEXT:
            continue
        elif not is_present(rows, cell):
            if feature != NONE and cell.text != NONE:
                code = code_of(schema.categories.row(feature), &rows.texts[cell.text])
                values[feature] = NAN if code == NONE else code
        elif isinf(cell.number):
            problem = Problem.INFINITE
        elif feature == NONE:
            found |= NEW_FEATURE
        else:
            code = code_of(schema.categories.row(feature), rows.category(cell))
            values[feature] = UNNAMED if code == NONE else code
            found |= NEW_CATEGORY * (code == NONE)
        if problem != NONE:
            if faulty == NULL or names[cell.column].text < names[faulty.column].text:
                faulty, first_problem = cell, problem
    if faulty == NULL:
        return found
    code = faulty.text
    if first_problem == Problem.NOT_A_VECTOR:
        code = dimensions_of(schema, code_of(features, &names[faulty.column]))
    return _fault(rows, row, <Problem>first_problem, faulty.column, code)


cdef int dimensions_of(const Schema* schema, int feature) noexcept nogil:
    """A vector feature's one category is its size, which its first value settles. Before, 0."""
    cdef const Names* names = schema.categories.row(feature)
    return 0 if names.texts.empty() else strtol(names.texts[0].c_str(), NULL, 10)


cdef inline bint _is_vector(Rows rows, const Cell* cell) noexcept nogil:
    return cell.text != NONE and rows.texts[cell.text].meaning.form == Form.PACKED_VECTOR


cdef int _read_vector(Rows rows, const Cell* cell, int dimensions) except -2 nogil:
    """Pack a vector whose numbers are written out. Return any `Problem`."""
    if not is_present(rows, cell):
        return NONE
    if cell.text == NONE:
        return Problem.NOT_A_VECTOR
    cdef Name* name = &rows.texts[cell.text]
    if name.meaning.form == Form.GAP:
        name.meaning.form = Form.BLANK
        return NONE
    if name.meaning.form != Form.PACKED_VECTOR:
        with gil:
            packed = read_vector(to_text(name.text))
            if not packed:
                return Problem.NOT_A_VECTOR
            name.text, name.meaning.form = packed.encode(), Form.PACKED_VECTOR
    return Problem.NOT_A_VECTOR if 0 != dimensions != dimensions_in(name.text) else NONE


cdef inline bint _is_allowed_misfit(Rows rows, const Cell* cell, const Kind* kind) noexcept nogil:
    if cell.text == NONE or isinf(rows.texts[cell.text].meaning.number):
        return False
    return kind.lenient or kind.whole and rows.texts[cell.text].meaning.form == Form.CODE


cdef int _read_number(
    const Schema* schema, Rows rows, const Cell* cell, const Kind* kind, double* value
) noexcept nogil:
    """Set a numeric feature's value, or a time's, unless it is missing. Return any `Problem`."""
    cdef double number = cell.number
    cdef Form form = Form.NUMBER
    if cell.text != NONE:
        form = rows.texts[cell.text].meaning.form
        number = number if number == number else rows.texts[cell.text].meaning.number
    if number != number and form in (Form.GAP, Form.BLANK, Form.NUMBER):
        return NONE
    if isinf(number):
        return Problem.INFINITE
    if kind.role == Role.TIME:
        number = unix_seconds(number)
        if form == Form.BOOLEAN or number != number:
            return Problem.NOT_A_TIME
        if form == Form.LOCAL_TIME:
            number = max(FIRST, min(LAST, instant_of(&schema.zone, number)))
    if number != number or form == Form.PADDED and kind.lenient and kind.whole:
        return Problem.TEXT_FOR_NUMBER
    value[0] = number + 0.0
    return NONE


cdef int encode_labelled(
    const Schema* schema, bint multilabel, int room, Rows rows, int row, double* values
) except -1 nogil:
    """As `encode`, for a row that is to be learned. It may bring `room` new features."""
    cdef int label, found = encode(schema, rows, row, values)
    if found & FAULT:
        return FAULT
    if rows.label_starts.empty():
        return _fault(rows, row, Problem.NO_LABEL, NONE, NONE)
    cdef const int* labels = rows.labels.data() + rows.label_starts[row]
    cdef int count = rows.label_starts[row + 1] - rows.label_starts[row]
    if count == 0 and not multilabel:
        return _fault(rows, row, Problem.NO_LABEL, NONE, NONE)
    for label in labels[:count]:
        if label != labels[0] and not multilabel:
            return _fault(rows, row, Problem.SEVERAL_LABELS, NONE, NONE)
        if not rows.classes[label].valid:
            return _fault(rows, row, Problem.BAD_CLASS, NONE, label)
        found |= NEW_CLASS * (code_of(schema.classes.row(0), &rows.classes[label]) == NONE)
    if found & (NEW_FEATURE | NEW_CLASS) and _check_new_names(schema, room, rows, row):
        return FAULT
    return found


cdef int _check_new_names(const Schema* schema, int room, Rows rows, int row) except -1 nogil:
    cdef NewNames new
    cdef pair[string, Cell] feature
    _find_new_names(schema, rows, row, &new)
    for feature in new.features:
        if not rows.names[feature.second.column].valid:
            return _fault(rows, row, Problem.BAD_FEATURE, feature.second.column, NONE)
        if _is_vector(rows, &feature.second):
            return _fault(rows, row, Problem.UNDECLARED_VECTOR, feature.second.column, NONE)
    if schema.kinds.size() + new.features.size() > FEATURES_MAX:
        return _fault(rows, row, Problem.TOO_MANY_FEATURES, feature.second.column, NONE)
    if <int>new.features.size() > room:
        return _fault(rows, row, Problem.TOO_WIDE, feature.second.column, new.features.size())
    if class_count(schema) + new.classes.size() > CLASSES_MAX:
        return _fault(rows, row, Problem.TOO_MANY_CLASSES, NONE, NONE)
    return 0


cdef int _fault(Rows rows, int row, Problem problem, int column, int name) except -1 nogil:
    rows.faults.push_back(Fault(row, problem, column, name))
    return FAULT


cdef void encode_labels(const Schema* schema, Rows rows, int row, uint64_t* labels) noexcept nogil:
    """Add a row's classes, which are all known, to a set."""
    cdef int label, code
    for label in rows.labels.data()[rows.label_starts[row]:rows.label_starts[row + 1]]:
        code = code_of(schema.classes.row(0), &rows.classes[label])
        labels[code >> 6] |= bit(code)


cdef int _find_new_names(const Schema* schema, Rows rows, int row, NewNames* new) except -1 nogil:
    cdef const Cell* cells
    cdef Cell cell
    cdef int count, label
    cells, count = rows.cells_of(row)
    for cell in cells[:count]:
        if not is_present(rows, &cell):
            continue
        if code_of(schema.features.row(0), &rows.names[cell.column]) == NONE:
            new.features[rows.names[cell.column].text] = cell
    if not rows.label_starts.empty():
        for label in rows.labels.data()[rows.label_starts[row]:rows.label_starts[row + 1]]:
            if code_of(schema.classes.row(0), &rows.classes[label]) == NONE:
                new.classes.insert(rows.classes[label].text)
    return 0


cdef int add_features_and_classes(Schema* schema, Rows rows, int row) except -1 nogil:
    """A feature's first value gives it a kind, which `hedgerow.kinds` may later judge again."""
    cdef Meaning meaning
    cdef NewNames new
    cdef pair[string, Cell] feature
    cdef string name
    cdef Kind* kind
    cdef bint is_number
    _find_new_names(schema, rows, row, &new)
    for feature in new.features:
        meaning = Meaning(Form.LONG_INTEGER, feature.second.number, 0)  # It was sent as a number.
        if feature.second.text != NONE:
            meaning = rows.texts[feature.second.text].meaning
        is_number = meaning.form == Form.LONG_INTEGER or meaning.form == Form.NUMBER
        is_number &= isfinite(meaning.number)
        if is_time(meaning.form):
            add_feature(schema, feature.first, False, Role.TIME)
        else:
            add_feature(schema, feature.first, not is_number, Role.PLAIN)
        kind = &schema.kinds.back()
        kind.inferred, kind.whole = True, is_number
        kind.lenient = not kind.nominal and meaning.form != Form.LONG_INTEGER
    for name in new.classes:
        add_name(schema.classes.edit(0), name)
    return 0


cdef dict aliases_of(const Names* names):
    """The code that each leads to, in order."""
    cdef pair[string, int] named
    found = []
    if _has_aliases(names):
        for named in (<Names*>names).codes:
            if named.first != names.texts[named.second]:
                found.append((to_text(named.first), named.second))
    return dict(sorted(found))


cdef tuple texts_of(const Names* names):
    return tuple([to_text(names.texts[code]) for code in range(names.texts.size())])


cdef list unknown_features(const Schema* schema, Rows rows, int row):
    cdef NewNames new
    _find_new_names(schema, rows, row, &new)
    return [to_text(feature.first) for feature in new.features]


cdef str category_in(const Schema* schema, Rows rows, int row, int feature):
    """The text that a row has in a nominal feature, even one that the model lacks."""
    cdef const Cell* cells
    cdef Cell cell
    cdef int count
    cells, count = rows.cells_of(row)
    for cell in cells[:count]:
        if code_of(schema.features.row(0), &rows.names[cell.column]) == feature:
            return to_text(rows.category(&cell).text)
    return ""
