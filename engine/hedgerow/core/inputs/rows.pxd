from libc.stdint cimport int64_t, uint8_t
from libcpp.string cimport string
from libcpp.unordered_map cimport unordered_map
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from hedgerow.core.answers.structs cimport Prediction
from hedgerow.core.inputs.spelling cimport Form, Meaning
from hedgerow.core.support.bits cimport NONE


cdef struct Name:  # a feature, class or category as a batch spells it
    string text
    bint valid  # a model may take it on
    int code  # the model's, or NONE
    int64_t as_of  # `Names.version` when the code was looked up
    Meaning meaning
    string as_written  # a category as it was written, if that differs from `text`


cdef struct Cell:  # a boolean or a long integer has both a number and a text
    int column
    int text  # an index into `Rows.texts`, or NONE
    double number  # or NaN


cdef struct Column:  # a cell in every row
    const double* numbers  # or NULL
    vector[int] texts  # or empty


cdef enum Problem:
    INFINITE, TEXT_FOR_NUMBER, NOT_A_TIME, BAD_FEATURE, TOO_MANY_FEATURES, TOO_WIDE
    NO_LABEL, SEVERAL_LABELS, BAD_CLASS, TOO_MANY_CLASSES, NOT_A_VECTOR, UNDECLARED_VECTOR


cdef struct Fault:
    int row
    Problem problem
    int column
    int name  # the text or the class at fault, or the number of new features


cdef class Rows:
    cdef readonly int count
    cdef vector[Name] names  # of the columns
    cdef vector[Name] texts
    cdef vector[Name] classes
    cdef vector[unordered_map[double, Name]] numerals  # by column: its numbers, as categories
    cdef size_t name_bytes  # of all those
    # Row r has cells[cell_starts[r]:cell_starts[r + 1]], or else a cell of each of `columns`.
    cdef vector[Column] columns
    cdef vector[Cell] cells
    cdef vector[size_t] cell_starts
    cdef vector[int] labels  # indexes into `classes`
    cdef vector[int64_t] label_starts  # empty if the rows have no labels
    cdef vector[string] ids  # empty if no row has one
    cdef vector[vector[Prediction]] served  # the answers that rows were given; empty if none was
    cdef vector[uint8_t] unreadable  # the row was at fault before it met a model
    cdef vector[Fault] faults  # that a model found
    cdef vector[pair[int, int]] cut  # the row and column of each text of which it read only a part

    cdef dict _columns_by_name
    cdef list _last_names  # of the latest object, in its order
    cdef vector[int] _last_columns
    cdef list _texts_by_column
    cdef dict _classes_by_name
    cdef dict _classes_by_label
    cdef list _spellings
    cdef dict _rejections
    cdef list _arrays

    cdef (const Cell*, int) cells_of(self, int row) noexcept nogil
    cdef Name* category(self, const Cell* cell) except NULL nogil
    cdef int hold_object(self, features) except -1
    cdef int hold_label(self, label, id) except -1

    cdef int _empty(self) except -1
    cdef int _add_column(self, str name, column) except -1
    cdef int _add_object(self, features) except -1
    cdef int _note_column(self, Py_ssize_t place, str name) except -1
    cdef int _add_cell(self, int column, value) except -1
    cdef int _add_labels(self, labels) except -1
    cdef int _add_id(self, int row, str id) except -1
    cdef Name _name(self, str text, bint valid) except *
    cdef int _column(self, str name) except -1
    cdef int _text(self, int column, text) except? -2
    cdef int _long_integer(self, int column, str digits) except? -2
    cdef int _class(self, str name) except -2
    cdef int _refuse(self, int row, str field, str cause) except -1


cdef inline bint is_present(Rows rows, const Cell* cell) noexcept nogil:
    if cell.number == cell.number:
        return True
    return cell.text != NONE and rows.texts[cell.text].meaning.form != Form.BLANK


cdef string to_bytes(str text) except *
cdef str to_text(const string& text)
