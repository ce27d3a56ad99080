from libcpp.vector cimport vector

from hedgerow.core.layout cimport Model
from hedgerow.core.rows cimport Rows


cdef struct Remarks:  # on a batch
    int replaced
    vector[int] pooled  # the features that first learned the unnamed category
    bint found_text  # in the row in hand


cdef bint add_categories(Model* model, Rows rows, int row, Remarks* remarks) except -1 nogil
