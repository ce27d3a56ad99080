from libcpp.string cimport string
from libcpp.vector cimport vector

from hedgerow.core.categories cimport Remarks
from hedgerow.core.layout cimport Model, Prediction
from hedgerow.core.rows cimport Rows


cdef int fit_schema(Model* model) except -1 nogil
cdef int add_class(Model* model) except -1 nogil
cdef int trees_for(const Model* model, int classes) noexcept nogil
cdef int learn_row(
    Model* model, Rows rows, int row, const vector[Prediction]* served, Remarks* remarks
) except -1 nogil
cdef bint forget_row(Model* model, const string& id) except -1 nogil
cdef int remove(Model* model, int slot, int cause) except -1 nogil
