"""Users' objects in the one form that a model reads, whether they came as dicts or as columns."""

cimport cython
from cpython.dict cimport PyDict_GetItem
from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport INFINITY, NAN, fabs, isinf

from hedgerow.core.answers.receipts cimport read_receipt
from hedgerow.core.constants cimport FEATURES_MAX, NAME_LENGTH_MAX, TEXT_LENGTH_MAX
from hedgerow.core.inputs.spelling cimport is_surely_tidy, meaning_of, plain_value, write_numeral
from hedgerow.core.support.arrays cimport address

import numpy as np

from hedgerow.core.inputs.spelling import EXACT_INTEGER_MAX, as_mapping
from hedgerow.errors import InputError, LimitError
from hedgerow.names import canonical, category_name, class_names, is_unicode, name_fault, too_many
from hedgerow.results import Rejection

cdef double EXACT_MAX = EXACT_INTEGER_MAX
cdef const int DIGITS_MAX = 310  # in a finite double, with its sign


cdef string to_bytes(str text) except *:
    cdef Py_ssize_t size
    cdef const char* start
    if text.isascii():  # then these are its own bytes, and no codec need be looked up
        start = PyUnicode_AsUTF8AndSize(text, &size)
        return string(start, size)
    return text.encode("utf-8", "surrogatepass")


cdef str to_text(const string& text):
    return text.decode("utf-8", "surrogatepass")


cdef bint is_valid_name(str name) except -1:
    return 0 < len(name) <= NAME_LENGTH_MAX and name.isascii() or not name_fault(name)


@cython.final
cdef class Rows:
    """A `Batch`, read. It remembers the codes of one model, and serves one thread at a time."""

    def __cinit__(self, batch=None, bint labelled=False):
        self._columns_by_name, self._classes_by_name, self._classes_by_label = {}, {}, {}
        self._rejections = {}
        self._last_names, self._texts_by_column, self._spellings, self._arrays = [], [], [], []
        self.cell_starts.push_back(0)
        if batch is None:
            return
        cdef size_t width = len(batch.columns)
        if batch.objects and type(batch.objects[0]) is dict:
            width = min(len(batch.objects[0]), FEATURES_MAX)
        self.names.reserve(width)
        self.numerals.reserve(width)
        self.cells.reserve(width)
        for features in batch.objects:
            self._add_object(features)
        self.count = batch.rows
        self.unreadable.resize(self.count)
        for name, column in batch.columns.items():
            self._add_column(name, column)
        for fault in batch.unreadable:
            self._refuse(fault.row, fault.field, fault.cause)
        if not labelled:
            return
        if batch.labels is not None:
            self._add_labels(batch.labels)
        for row, id in enumerate(batch.ids or ()):
            self._add_id(row, str(id))
        for receipt in batch.served or ():
            self.served.push_back(read_receipt(receipt))

    @property
    def width(self):
        return self.names.size()

    def rejections(self):
        """The rows that could not be used, in order, each with one cause."""
        cdef Fault fault
        if self.faults.empty() and not self._rejections:
            return []
        found = dict(self._rejections)
        for fault in self.faults:
            field, cause = describe_fault(self, fault)
            found[fault.row] = Rejection(fault.row, field[:300], cause)
        return [found[row] for row in sorted(found)]

    def cut_texts(self):
        """For each row that has any, the features whose texts were too long to be read in full."""
        found = {}
        for row, column in sorted(set(self.cut)):
            found.setdefault(row, []).append(to_text(self.names[column].text))
        return found

    def features(self, int row):
        """A row as an object that reads as the same row."""
        cdef const Cell* cells
        cdef Cell cell
        cdef int count
        if not 0 <= row < self.count:
            raise IndexError(row)
        cells, count = self.cells_of(row)
        features = {}
        for cell in cells[:count]:
            name = to_text(self.names[cell.column].text)
            if cell.text != NONE:
                text = self._spellings[cell.text]
                if cell.number == cell.number and text in ("true", "false"):
                    features[name] = text == "true"
                elif self.texts[cell.text].meaning.form == Form.LONG_INTEGER:
                    features[name] = int(text)
                else:
                    features[name] = text
            elif cell.number == cell.number:
                features[name] = cell.number
        return dict(sorted(features.items()))

    def as_columns(self):
        """For each feature, the fields of a `Column`."""
        cdef int row, count, code
        cdef const Cell* cells
        cdef Cell cell
        cdef vector[int] codes_by_text = vector[int](self.texts.size())
        spellings = []
        for texts in self._texts_by_column:
            indexes = list(texts.values())
            spellings.append([self._spellings[text] for text in indexes])
            for code, text in enumerate(indexes):
                codes_by_text[text] = code
        all_numbers = np.full((self.names.size(), self.count), np.nan)
        all_codes = np.full((self.names.size(), self.count), NONE, np.int32)
        cdef double* numbers_at = <double*>address(all_numbers)
        cdef int* codes_at = <int*>address(all_codes)
        for row in range(self.count):
            cells, count = self.cells_of(row)
            for cell in cells[:count]:
                numbers_at[<size_t>cell.column * self.count + row] = cell.number
                if cell.text != NONE:
                    code = codes_by_text[cell.text]
                    codes_at[<size_t>cell.column * self.count + row] = code
        return {
            name: (its_numbers, codes if texts else None, texts)
            for name, its_numbers, codes, texts in zip(
                self._columns_by_name, all_numbers, all_codes, spellings
            )
        }

    cdef (const Cell*, int) cells_of(self, int row) noexcept nogil:
        """A row's cells and their number, which last until the next call."""
        cdef Cell* cells = self.cells.data()
        cdef const Column* column = self.columns.data()
        cdef int index, count = self.columns.size()
        if self.cell_starts.size() > 1:
            return cells + self.cell_starts[row], self.cell_starts[row + 1] - self.cell_starts[row]
        for index in range(count):
            cells[index].number = column[index].numbers[row] if column[index].numbers else NAN
            if not column[index].texts.empty():
                cells[index].text = column[index].texts[row]
        return cells, count

    cdef Name* category(self, const Cell* cell) except NULL nogil:
        """A cell that is not missing, as a category."""
        if cell.text != NONE:
            return &self.texts[cell.text]
        cdef Name* name = &self.numerals[cell.column][cell.number]
        if not name.valid:
            write_numeral(cell.number, &name.text)
            name.valid, name.code = True, NONE
            name.meaning = Meaning(Form.NUMBER, cell.number, 0)
            self.name_bytes += sizeof(Name)
        return name

    cdef int hold_object(self, features) except -1:
        """Become a batch of this one object. Known names are kept, with their codes."""
        self._empty()
        return self._add_object(features)

    cdef int hold_label(self, label, id) except -1:
        """Give that one object its label, and its id or None."""
        cdef int index
        # Equal labels of two types, such as 1 and True, may be two classes.
        key = label if type(label) is str else (type(label), label)
        plain = type(label) in (str, int, bool)
        found = self._classes_by_label.get(key) if plain else None
        if found is None:
            found = [self._class(str(name)) for name in class_names(label)]
            if plain:
                self._classes_by_label[key] = found
        for index in <list>found:
            self.labels.push_back(index)
        self.label_starts.push_back(0)
        self.label_starts.push_back(self.labels.size())
        return 0 if id is None else self._add_id(0, id)

    cdef int _empty(self) except -1:
        self.count = 0
        self.cells.clear()
        self.cell_starts.resize(1)
        self.labels.clear()
        self.label_starts.clear()
        self.ids.clear()
        self.unreadable.clear()
        self.faults.clear()
        self.cut.clear()
        if self._rejections:
            self._rejections = {}
        return 0

    cdef int _add_column(self, str name, column) except -1:
        if column.numbers is None and column.codes is None:
            return 0  # or it would cost a step in every row, though nothing was sent
        cdef int row, code, index = self._column(name)
        cdef const int* codes
        cdef vector[int] texts
        self.cells.push_back(Cell(index, NONE, NAN))
        self.columns.resize(index + 1)
        cdef Column* its = &self.columns[index]
        if column.numbers is not None:
            self._arrays.append(np.ascontiguousarray(column.numbers, np.float64))
            its.numbers = <double*>address(self._arrays[len(self._arrays) - 1])
        if column.codes is not None:
            array = np.ascontiguousarray(column.codes, np.int32)
            codes = <int*>address(array)
            texts.assign(len(column.texts), NONE)  # a slice of a batch uses only a few
            its.texts.assign(self.count, NONE)
            for row in range(self.count):
                code = codes[row]
                if code == NONE:
                    continue
                if texts.at(code) == NONE:
                    if its.numbers and fabs(its.numbers[row]) > EXACT_MAX:
                        texts[code] = self._long_integer(index, column.texts[code])
                    else:
                        texts[code] = self._text(index, column.texts[code])
                its.texts[row] = texts[code]
                if texts[code] != NONE and self.texts[texts[code]].meaning.form == Form.BLANK:
                    if its.numbers and its.numbers[row] == its.numbers[row]:
                        its.texts[row] = NONE  # A cell with a number is not blank.
        return 0

    cdef int _add_object(self, features) except -1:
        cdef Py_ssize_t place = 0
        cdef int column
        if type(features) is not dict:
            features = dict(as_mapping(features).items())
        if len(<dict>features) > FEATURES_MAX:
            raise LimitError(f"an object may have at most {FEATURES_MAX} features (features_max)")
        self.unreadable.push_back(False)
        for name, value in (<dict>features).items():
            # Most objects have the very names of the one before, which spares looking them up.
            if place == len(self._last_names) or name is not self._last_names[place]:
                if type(name) is not str:  # start again, since two keys may now be one
                    self.cells.resize(self.cell_starts.back())
                    self.unreadable.pop_back()
                    self._rejections.pop(self.count, None)
                    return self._add_object({str(key): its for key, its in features.items()})
                self._note_column(place, name)
            if type(value) is float:
                self.cells.push_back(Cell(self._last_columns[place], NONE, value))
            elif type(value) is str:
                column = self._last_columns[place]
                self.cells.push_back(Cell(column, self._text(column, value), NAN))
            else:
                self._add_cell(self._last_columns[place], value)
            place += 1
        self.cell_starts.push_back(self.cells.size())
        self.count += 1
        return 0

    cdef int _note_column(self, Py_ssize_t place, str name) except -1:
        cdef int column = self._column(name)
        if place == len(self._last_names):
            self._last_columns.push_back(column)
            self._last_names.append(name)
        else:
            self._last_columns[place], self._last_names[place] = column, name
        return 0

    cdef int _add_cell(self, int column, value) except -1:
        cdef Cell cell = Cell(column, NONE, NAN)
        if value is True:
            cell.number, cell.text = 1, self._text(column, "true")
        elif value is False:
            cell.number, cell.text = 0, self._text(column, "false")
        elif isinstance(value, str):
            cell.text = self._text(column, value)
        elif type(value) is int:
            try:
                cell.number = value
            except OverflowError:
                cell.number = INFINITY
            if fabs(cell.number) > EXACT_MAX and not isinf(cell.number):
                cell.text = self._long_integer(column, str(value))
        elif isinstance(value, float):
            cell.number = value
        elif value is not None:
            try:
                value = plain_value(value)
            except TypeError as error:
                return self._refuse(self.count, to_text(self.names[column].text), str(error))
            return self._add_cell(column, value)
        self.cells.push_back(cell)
        return 0

    cdef int _add_labels(self, labels) except -1:
        cdef vector[int] classes = [self._class(canonical(name)) for name in labels.names]
        code_array = np.ascontiguousarray(labels.codes, np.int32)
        start_array = np.ascontiguousarray(labels.starts, np.int64)
        cdef const int* codes = <int*>address(code_array)
        cdef const int64_t* starts = <int64_t*>address(start_array)
        cdef int row, code
        self.label_starts.push_back(0)
        for row in range(self.count):
            for code in codes[starts[row]:starts[row + 1]]:
                if classes.at(code) != NONE:
                    self.labels.push_back(classes[code])
            self.label_starts.push_back(self.labels.size())
        return 0

    cdef int _add_id(self, int row, str id) except -1:
        self.ids.push_back(to_bytes(id))
        if id and not is_valid_name(id):
            self._refuse(row, "id", name_fault(id))
        return 0

    cdef Name _name(self, str text, bint valid) except *:
        cdef Name name
        name.text, name.valid, name.code, name.as_of = to_bytes(text), valid, NONE, 0
        name.meaning = Meaning(Form.WORD, NAN, 0)
        self.name_bytes += sizeof(Name) + name.text.size()
        return name

    cdef int _column(self, str name) except -1:
        found = self._columns_by_name.get(name)
        if found is None:
            found = self._columns_by_name[name] = self.names.size()
            self.names.push_back(self._name(name, is_valid_name(name)))
            self.numerals.resize(self.names.size())
            self._texts_by_column.append({})
        return found

    cdef int _text(self, int column, text) except? -2:
        """A cell's `text`. Empty text is a missing value, so it gives NONE."""
        cdef PyObject* texts = PyList_GET_ITEM(self._texts_by_column, column)
        cdef PyObject* found = PyDict_GetItem(<object>texts, text)
        if found != NULL:
            return <object>found
        return add_text(self, <dict>texts, text) if text else NONE

    cdef int _long_integer(self, int column, str digits) except? -2:
        """As `_text`, but kept apart from the same digits sent as text."""
        plain = len(digits) <= DIGITS_MAX and digits.isascii()
        if not (plain and digits.removeprefix("-").isdigit()):
            return self._text(column, digits)
        cdef dict texts = self._texts_by_column[column]
        whole = int(digits)
        if whole not in texts:
            texts[whole] = self.texts.size()
            self.texts.push_back(self._name(str(whole), True))
            self.texts.back().meaning = Meaning(Form.LONG_INTEGER, float(digits), 0)
            self._spellings.append(digits)
        return texts[whole]

    cdef int _class(self, str name) except -2:
        """An empty name is no label, so it gives NONE."""
        if not name:
            return NONE
        if name not in self._classes_by_name:
            self._classes_by_name[name] = self.classes.size()
            self.classes.push_back(self._name(name, is_valid_name(name)))
        return self._classes_by_name[name]

    cdef int _refuse(self, int row, str field, str cause) except -1:
        if not self.unreadable.at(row):
            self.unreadable[row] = True
            self._rejections[row] = Rejection(row, field[:300], cause)
        return 0


cdef int add_text(Rows rows, dict texts, text) except? -2:
    """Read a text that is new to the column with these `texts`, and return its cells' `text`."""
    cdef str written = text if type(text) is str else str.__str__(text), spelled = written
    rows.texts.push_back(rows._name(written, False))
    rows._spellings.append(written)
    cdef int index = rows.texts.size() - 1
    cdef Name* name = &rows.texts[index]
    if written is not text or not is_surely_tidy(name.text):
        as_written, spelled = canonical(text), category_name(written)
        name.text = to_bytes(spelled)
        if as_written != spelled:
            name.as_written = to_bytes(as_written)
            rows.name_bytes += name.as_written.size()
    name.valid = len(spelled) <= TEXT_LENGTH_MAX and (spelled.isascii() or is_unicode(spelled))
    name.meaning = meaning_of(name.text) if spelled else Meaning(Form.BLANK, NAN, 0)
    texts[text] = index
    return index


cdef tuple describe_fault(Rows rows, Fault fault):
    """The field at fault, and the cause."""
    field = "label" if fault.column == NONE else to_text(rows.names[fault.column].text)
    if fault.problem == Problem.INFINITE:
        return field, "the value is infinite"
    if fault.problem == Problem.TEXT_FOR_NUMBER:
        return field, f"the feature is numeric, and {rows._spellings[fault.name]!r:.60} is text"
    if fault.problem == Problem.NOT_A_TIME and fault.name == NONE:
        return field, "the feature is a time, and as a Unix time this is outside the years 1-9999"
    if fault.problem == Problem.NOT_A_TIME:
        return field, (
            f"the feature is a time, and {rows._spellings[fault.name]!r:.60} is neither ISO 8601,"
            " such as 2024-03-01T09:30:00Z, nor a Unix time in the years 1-9999"
        )
    if fault.problem == Problem.NOT_A_VECTOR:
        size = fault.name or "two or more"
        return field, f"the feature is a vector, so it takes a list of {size} finite numbers"
    if fault.problem == Problem.UNDECLARED_VECTOR:
        return field, "the value is a vector, and the feature was not declared as one"
    if fault.problem == Problem.BAD_FEATURE:
        return field, name_fault(field)
    if fault.problem == Problem.TOO_WIDE:
        return field, (
            f"the object has {fault.name} new features, which would cost much of the window;"
            " if they are meant, first raise window_bytes"
        )
    if fault.problem == Problem.NO_LABEL:
        return field, "the row has no label"
    if fault.problem == Problem.SEVERAL_LABELS:
        return field, "the row has several classes, and multilabel is not set"
    if fault.problem == Problem.BAD_CLASS:
        return field, name_fault(to_text(rows.classes[fault.name].text))
    return field, too_many("classes" if fault.problem == Problem.TOO_MANY_CLASSES else "features")


def raise_first(rejections):
    """For calls about one object, where a rejection is an error."""
    for rejection in rejections:
        raise InputError(f"field {rejection.field!r}: {rejection.cause}")
