"""Run a stream through a model with each label arriving a fixed number of rows late."""

from libcpp.deque cimport deque
from libcpp.vector cimport vector

from hedgerow.core.answers.predict cimport predict_in_hand
from hedgerow.core.answers.structs cimport Prediction
from hedgerow.core.inputs.categories cimport Notices
from hedgerow.core.inputs.rows cimport Rows
from hedgerow.core.inputs.schema cimport (
    FAULT, NEW_CLASS, NEW_FEATURE, add_features_and_classes, class_count, encode, encode_labelled
)
from hedgerow.core.inputs.structs cimport Schema
from hedgerow.core.model.learn cimport learn_row
from hedgerow.core.model.learner cimport Learner
from hedgerow.core.model.state cimport Model
from hedgerow.core.support.arrays cimport as_array
from hedgerow.core.support.bits cimport has

import collections

import numpy as np

from hedgerow.core.model.dtypes import DTYPES


cdef struct Waiting:
    int row
    bint last  # of its batch
    vector[Prediction] served


cdef class Delay:
    """Each call returns the rows that it learned: their classes, answers and outcomes."""

    cdef Learner learner
    cdef size_t rows
    cdef Schema ahead  # with the waiting rows' names too, so that a fault is found on arrival
    cdef deque[Waiting] waiting
    cdef object batches  # of the waiting rows
    cdef vector[unsigned char] truth  # these two are by learned row and class
    cdef vector[Prediction] served
    cdef vector[unsigned char] outcomes

    def __cinit__(self, Learner learner not None, size_t rows):
        self.learner, self.rows, self.ahead = learner, rows, learner.model.schema
        self.batches = collections.deque()

    @property
    def classes(self):
        return class_count(&self.ahead)

    def feed(self, Rows rows not None):
        """Answer each row, unless it comes with an answer, and learn those whose time has come."""
        cdef vector[int] accepted = self._screen(rows)
        cdef size_t place = 0
        cdef bint more = True
        cdef Rows oldest
        if not accepted.empty():
            self.batches.append(rows)
        self.learner.begin_change()
        while place < accepted.size():
            oldest, more = self.batches[0], True
            with nogil:
                while more and place < accepted.size():
                    self._answer(rows, accepted[place], place + 1 == accepted.size())
                    place += 1
                    more = self.waiting.size() <= self.rows or self._learn(oldest)
            if not more:
                self.batches.popleft()
        self.learner.end_change()
        return self._take_learned()

    def finish(self):
        cdef Rows oldest
        self.learner.begin_change()
        while self.batches:
            oldest = self.batches.popleft()
            with nogil:
                while self._learn(oldest):
                    pass
        self.learner.end_change()
        return self._take_learned()

    cdef vector[int] _screen(self, Rows rows) except *:
        cdef vector[double] values
        cdef vector[int] accepted
        cdef bint multilabel = self.learner.model.options.multilabel
        cdef int row, found
        for row in range(rows.count):
            values.resize(self.ahead.kinds.size())
            found = encode_labelled(&self.ahead, multilabel, rows, row, values.data())
            if found & (NEW_FEATURE | NEW_CLASS):
                add_features_and_classes(&self.ahead, rows, row)
            if not found & FAULT:
                accepted.push_back(row)
        return accepted

    cdef int _answer(self, Rows rows, int row, bint last) except -1 nogil:
        cdef Model* model = &self.learner.model
        self.waiting.resize(self.waiting.size() + 1)
        cdef Waiting* its = &self.waiting.back()
        its.row, its.last = row, last
        if not rows.served.empty():
            its.served = rows.served[row]
            return 0
        encode(&model.schema, rows, row, model.row.values.data())
        predict_in_hand(model, rows, row)
        its.served = model.row.predictions
        return 0

    cdef bint _learn(self, Rows oldest) except -1 nogil:
        """Learn the row that has waited longest, and say whether its batch has more."""
        cdef Model* model = &self.learner.model
        cdef Waiting* its = &self.waiting.front()
        cdef int label, classes = class_count(&self.ahead)
        cdef bint member, more = not its.last
        cdef Notices notices
        notices.replaced = 0
        self.outcomes.push_back(learn_row(model, oldest, its.row, &its.served, &notices))
        its.served.resize(classes)
        self.served.insert(self.served.end(), its.served.begin(), its.served.end())
        for label in range(classes):
            member = label < <int>model.classes.size() and has(model.row.labels.data(), label)
            self.truth.push_back(member)
        self.waiting.pop_front()
        return more

    cdef tuple _take_learned(self):
        shape = self.outcomes.size(), class_count(&self.ahead)
        served = as_array(self.served.data(), self.served.size(), DTYPES["prediction"])
        learned = (
            as_array(self.truth.data(), self.truth.size(), np.bool_).reshape(shape),
            served.reshape(shape),
            as_array(self.outcomes.data(), self.outcomes.size(), np.uint8),
        )
        self.truth.clear()
        self.served.clear()
        self.outcomes.clear()
        return learned
