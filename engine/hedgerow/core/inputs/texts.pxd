from libc.stdint cimport uint64_t
from libcpp.string cimport string
from libcpp.vector cimport vector

from hedgerow.core.inputs.rows cimport Rows
from hedgerow.core.inputs.structs cimport Text, Values
from hedgerow.core.model.state cimport State


cdef int read_texts(
    const State* state, Rows rows, int row, int found, Values values, vector[Text]* texts
) except -1 nogil
cdef const string* text_of(
    const State* state, Values values, const vector[Text]* texts, int feature
) noexcept nogil
cdef bint same_texts(const vector[Text]* first, const vector[Text]* second) noexcept nogil
cdef int put_text(vector[Text]* texts, int feature, const string& text) except -1 nogil
cdef dict decode(const State* state, int slot)
cdef int offset_in(
    const State* state, Values values, const vector[Text]* texts, int feature
) noexcept nogil
cdef uint64_t hash_row(const State* state, Values values, const vector[Text]* texts) noexcept nogil
