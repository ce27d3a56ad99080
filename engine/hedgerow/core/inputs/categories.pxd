from libcpp.vector cimport vector

from hedgerow.core.inputs.rows cimport Rows
from hedgerow.core.model.state cimport Model


cdef struct Notices:  # on a batch
    int replaced
    vector[int] pooled  # the features that first learned the unnamed category
    bint window_shrank  # to make room for new columns
    bint found_text  # in the row in hand


cdef bint add_categories(Model* model, Rows rows, int row, Notices* notices) except -1 nogil
cdef int erase_emptied(Model* model) except -1 nogil
