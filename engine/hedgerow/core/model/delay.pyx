"""Run a stream through a model with each label arriving some rows or seconds late."""

from libc.math cimport INFINITY
from libc.stdint cimport uint8_t, uint64_t
from libcpp.deque cimport deque
from libcpp.vector cimport vector

from hedgerow.core.answers.predict cimport predict_in_hand
from hedgerow.core.answers.structs cimport Prediction
from hedgerow.core.constants cimport Outcome
from hedgerow.core.inputs.rows cimport Rows
from hedgerow.core.inputs.schema cimport (
    FAULT, NEW_CLASS, NEW_FEATURE, add_features_and_classes, class_count, encode_labelled
)
from hedgerow.core.inputs.structs cimport Schema
from hedgerow.core.model.learn cimport learn_row, observe_row, room_for_features
from hedgerow.core.model.learner cimport Learner
from hedgerow.core.model.state cimport Model
from hedgerow.core.support.arrays cimport address
from hedgerow.core.support.bits cimport NONE, first_member, has

import collections

import numpy as np

from hedgerow.core.model.dtypes import DTYPES


cdef struct Waiting:
    int row
    bint last  # of its batch
    bint has_new_names
    double due  # by the stream's clock
    int previous  # the first class of the latest row that had been learned
    vector[Prediction] served


cdef struct Judged:  # a row that has been learned
    vector[Prediction] served
    vector[uint64_t] labels
    uint8_t outcome
    int previous


cdef class Delay:
    """Each call returns the rows that it learned: their classes, answers and outcomes, and the
    latest label that had come when each was answered. Rows with ids are observed while they wait.
    """

    cdef Learner learner
    cdef size_t rows
    cdef double seconds
    cdef readonly int latest_label
    cdef Schema ahead  # with the waiting rows' new names, so that a fault is found on arrival
    cdef int rows_ahead  # the waiting rows that have such names
    cdef deque[Waiting] waiting
    cdef object batches  # of the waiting rows
    cdef vector[Judged] judged

    def __cinit__(self, Learner learner not None, size_t rows, double seconds=INFINITY):
        self.learner, self.rows, self.seconds, self.latest_label = learner, rows, seconds, NONE
        self.batches = collections.deque()

    @property
    def classes(self):
        return max(class_count(&self.ahead), class_count(&self.learner.model.schema))

    def feed(self, Rows rows not None, clock=None):
        """Answer each row, unless it comes with an answer, and learn those whose time has come.

        `clock` has the stream's time at each row, in seconds.
        """
        cdef vector[double] times = [0] * rows.count if clock is None else clock
        if times.size() != <size_t>rows.count:
            raise ValueError("the clock needs a time for each row")
        cdef int row = 0
        cdef bint more
        cdef Rows oldest
        self.batches.append(rows)
        self.learner.begin_change()
        while row < rows.count:
            oldest, more = self.batches[0], True
            with nogil:
                while more and row < rows.count:
                    if not self.waiting.empty() and self.waiting.front().due <= times[row]:
                        more = self._learn(oldest)
                        continue
                    self._answer(rows, row, times[row])
                    row += 1
                    more = self.waiting.size() <= self.rows or self._learn(oldest)
            if not more:
                self.batches.popleft()
        if self.waiting.empty() or self.waiting.back().last:
            if self.batches and self.batches[len(self.batches) - 1] is rows:
                self.batches.pop()
        else:
            self.waiting.back().last = True
        self.learner.end_change()
        return self._take_judged()

    def finish(self):
        cdef Rows oldest
        self.learner.begin_change()
        while self.batches:
            oldest = self.batches.popleft()
            with nogil:
                while self._learn(oldest):
                    pass
        self.learner.end_change()
        return self._take_judged()

    cdef int _answer(self, Rows rows, int row, double time) except -1 nogil:
        """A row that is at fault does not wait."""
        cdef Model* model = &self.learner.model
        cdef bint multilabel = model.options.multilabel
        cdef int room = room_for_features(model)
        cdef int found = encode_labelled(
            &model.schema, multilabel, room, rows, row, model.row.values.data()
        )
        cdef bint has_new_names = self.rows > 0 and found & (NEW_FEATURE | NEW_CLASS) != 0
        if found & FAULT or has_new_names and not self._add_names(rows, row, room):
            return 0
        self.waiting.resize(self.waiting.size() + 1)
        cdef Waiting* its = &self.waiting.back()
        its.row, its.last, its.has_new_names = row, False, has_new_names
        its.due, its.previous = time + self.seconds, self.latest_label
        if rows.served.empty():
            predict_in_hand(model, rows, row, found)
        its.served = model.row.predictions if rows.served.empty() else rows.served[row]
        return observe_row(model, rows, row)

    cdef bint _add_names(self, Rows rows, int row, int room) except -1 nogil:
        """Say whether the row suits the names that the waiting rows will bring."""
        cdef bint multilabel = self.learner.model.options.multilabel
        if not self.rows_ahead:
            self.ahead = self.learner.model.schema
        cdef vector[double] values = vector[double](self.ahead.kinds.size())
        if encode_labelled(&self.ahead, multilabel, room, rows, row, values.data()) & FAULT:
            return False
        add_features_and_classes(&self.ahead, rows, row)
        self.rows_ahead += 1
        return True

    cdef bint _learn(self, Rows oldest) except -1 nogil:
        """Learn the row that has waited longest, and say whether its batch has more."""
        cdef Model* model = &self.learner.model
        cdef Waiting* its = &self.waiting.front()
        cdef bint more = not its.last
        self.judged.resize(self.judged.size() + 1)
        cdef Judged* judged = &self.judged.back()
        judged.outcome = learn_row(model, oldest, its.row, &its.served, &self.learner.notices)
        judged.served.swap(its.served)
        judged.labels, judged.previous = model.row.labels, its.previous
        if judged.outcome != Outcome.REJECTED:
            self.latest_label = first_member(judged.labels.data(), judged.labels.size())
        self.rows_ahead -= its.has_new_names
        self.waiting.pop_front()
        self.learner.follow_up()
        return more

    cdef tuple _take_judged(self):
        cdef size_t row, label, rows = self.judged.size(), classes = self.classes
        truth, outcomes = np.zeros((rows, classes), np.bool_), np.zeros(rows, np.uint8)
        served = np.zeros((rows, classes), DTYPES["prediction"])
        cdef uint8_t* truth_at = <uint8_t*>address(truth)
        cdef uint8_t* outcomes_at = <uint8_t*>address(outcomes)
        cdef Prediction* served_at = <Prediction*>address(served)
        cdef const Judged* its
        for row in range(rows):
            its, outcomes_at[row] = &self.judged[row], self.judged[row].outcome
            for label in range(min(classes, 64 * its.labels.size())):
                truth_at[row * classes + label] = has(its.labels.const_data(), label)
            for label in range(min(classes, its.served.size())):
                served_at[row * classes + label] = its.served[label]
        previous = np.array([self.judged[row].previous for row in range(rows)], np.intp)
        self.judged.clear()
        return truth, served, outcomes, previous
