from libc.stdint cimport int16_t, int64_t
from libcpp.vector cimport vector

from hedgerow.core.inputs.structs cimport Text
from hedgerow.core.model.state cimport State
from hedgerow.core.support.pages cimport Pages
from hedgerow.core.voices.adviser cimport Adviser


cdef struct Direction:  # an object's vector in one feature
    int feature
    int place  # among the model's vector features
    vector[int16_t] steps
    int total  # of the steps
    float scale  # one over their length


cdef class VectorAdviser(Adviser):
    cdef vector[int] features  # that are vectors
    cdef Pages[float] scales  # by slot and place, as in `Direction`; 0 if no vector is counted
    cdef int64_t version  # rises with every change to the rows that count

    cdef int count(self, const State* state, int slot, int sign) except -1 nogil
    cdef int tally(self, const State* state, int slot, int place, int sign) except -1 nogil
    cdef int list_directions(
        self, const State* state, const vector[Text]* texts, vector[Direction]* directions
    ) except -1 nogil
    cdef float likeness(
        self, const State* state, const vector[Direction]* directions, int slot
    ) noexcept nogil
