# The row in hand: one object, and all that is worked out about it. Nothing here is stored.

from libc.stdint cimport uint8_t, uint64_t
from libcpp.vector cimport vector

from hedgerow.core.answers.structs cimport Prediction
from hedgerow.core.constants cimport VOICES_MAX
from hedgerow.core.inputs.structs cimport Text
from hedgerow.core.trees.structs cimport Path


cdef extern from "scratch.h" nogil:
    cdef cppclass Scratch:
        T* get[T]() except +


cdef struct Row:
    vector[double] values  # by feature
    vector[Text] texts  # in the order of their features
    vector[uint64_t] labels  # the set of its classes, if it is being learned
    vector[Path] paths  # by tree
    vector[Prediction] predictions  # by class
    int best
    int group
    vector[uint8_t] answer  # as in `Window.answers`
    vector[float] chances  # by adviser and class
    uint8_t replies[VOICES_MAX]  # by adviser: what its `predict` returned
    vector[float] text_chances  # by class, from its words alone; empty if none were read
    float unseen_share  # of its terms, those that no learned row had
    bint lacks_text  # it has none, though nearly all rows had
    bint trees_are_sure
    vector[Scratch] scratch  # by adviser
