from libc.stdint cimport int16_t, uint8_t, uint16_t
from libcpp.vector cimport vector

from hedgerow.core.inputs.structs cimport Values
from hedgerow.core.model.state cimport State
from hedgerow.core.support.pages cimport Pages
from hedgerow.core.voices.adviser cimport Adviser


cdef enum:
    DEVIATION_STEPS = 32  # of a value's byte


cdef struct Kept:  # some rows of the window: the newest, and a sample of the rest
    vector[int] slots  # by place; NONE where it is vacant
    Pages[int16_t] places  # by slot; NONE unless the row is kept
    Pages[uint8_t] points  # by block of places: vacancies, and then each feature's byte
    vector[int] features  # that distances are measured in
    int wide  # the last so many of those have too many categories for one byte
    vector[int] members  # by class
    int count


cdef struct Distances:  # from one object
    vector[uint8_t] point
    vector[uint16_t] by_place  # and after those, each block's least


cdef class Precedents(Adviser):
    cdef Kept kept
    cdef int vacated  # the place of the row that was last removed, or NONE


cdef int measure_distances(
    const Kept* kept, const State* state, Values values, Distances* distances
) except -1 nogil
