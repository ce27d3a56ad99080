from libcpp.vector cimport vector

from hedgerow.core.layout cimport Model
from hedgerow.core.rows cimport Rows


cdef bint add_categories(Model* model, Rows rows, int row, vector[int]* pooled) except -1 nogil
