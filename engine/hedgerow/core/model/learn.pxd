from libcpp.string cimport string
from libcpp.vector cimport vector

from hedgerow.core.answers.structs cimport Prediction
from hedgerow.core.inputs.categories cimport Notices
from hedgerow.core.inputs.rows cimport Rows
from hedgerow.core.model.state cimport Model


cdef int fit_schema(Model* model) except -1 nogil
cdef int add_new_classes(Model* model) except -1 nogil
cdef int room_for_features(const Model* model) noexcept nogil
cdef int add_class(Model* model) except -1 nogil
cpdef int row_bytes(int features, int trees) noexcept nogil
cdef int trees_for(const Model* model, int classes) noexcept nogil
cdef int learn_row(
    Model* model, Rows rows, int row, const vector[Prediction]* served, Notices* notices
) except -1 nogil
cdef int observe_row(Model* model, Rows rows, int row) except -1 nogil
cdef bint forget_row(Model* model, const string& id) except -1 nogil
cdef int remove(Model* model, int slot, int cause) except -1 nogil
