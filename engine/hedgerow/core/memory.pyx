"""What the advisers and the track records remember, as arrays, and back into a new model.

Nothing here checks an index: `snapshot.advisers` has done that.
"""

from libc.stdint cimport uint32_t
from libcpp.vector cimport vector

from hedgerow.core.frozen cimport Frozen
from hedgerow.core.layout cimport NONE, Model, Pages, Record, Scorecard
from hedgerow.core.learner cimport Learner
from hedgerow.core.precedents cimport plot_all, seat
from hedgerow.core.records cimport RECORD, as_array, copy_from
from hedgerow.core.scorecard cimport DOCUMENT_ROWS, table_rows
from hedgerow.core.track_records cimport RECORD_SETS, RECORD_WAYS

import numpy as np

from hedgerow.core.precedents import PRECEDENTS_MAX

ctypedef fused Number:
    float
    uint32_t

RECORDS_MAX = RECORD_SETS * RECORD_WAYS
__all__ = ["PRECEDENTS_MAX", "RECORDS_MAX"]


def moments(Frozen model not None):
    """Each feature's mean, and then its scale."""
    return as_array(model.state.moments.data(), 2 * model.state.moments.size(), np.float64)


def scorecard(Frozen model not None):
    """The rows with text, whether it is crowded, and five tables' cells that are not zero."""
    cdef const Scorecard* its = &model.state.scorecard
    cdef int table, rows
    tables = []
    for table in range(2):
        rows = table_rows(&model.state, table)
        tables.append(_cells_of[float](&its.tables[table].weights, rows, np.float32))
        tables.append(_cells_of[float](&its.tables[table].squares, rows, np.float32))
    tables.append(_cells_of[uint32_t](&its.documents, DOCUMENT_ROWS, np.uint32))
    return its.rows, its.crowded, tables


def precedents(Frozen model not None):
    """Their slots, and the features that they are plotted by."""
    return model.state.precedents.slots, model.state.precedents.features


def records(Frozen model not None):
    """The places of those in use, and the records."""
    cdef vector[int] places
    cdef vector[Record] found
    cdef const Record* record
    cdef int place
    for place in range(0 if model.state.records.is_blank() else RECORD_SETS * RECORD_WAYS):
        record = model.state.records.row(place // RECORD_WAYS) + place % RECORD_WAYS
        if record.key:
            places.push_back(place)
            found.push_back(record[0])
    return (
        as_array(places.data(), places.size(), np.int32),
        as_array(found.data(), found.size(), RECORD),
    )


def put_moments(Learner learner not None, moments):
    copy_from(moments, learner.model.moments.data(), 2 * learner.model.moments.size(), np.float64)


def put_scorecard(Learner learner not None, rows, crowded, tables):
    """Raises IndexError for a cell that is outside its table."""
    cdef Scorecard* its = &learner.model.scorecard
    cdef int table, size
    its.rows, its.crowded = rows, its.crowded or crowded
    for table in range(2):
        size = table_rows(&learner.model, table)
        _put_cells[float](&its.tables[table].weights, size, tables[2 * table], np.float32)
        _put_cells[float](&its.tables[table].squares, size, tables[2 * table + 1], np.float32)
    _put_cells[uint32_t](&its.documents, DOCUMENT_ROWS, tables[4], np.uint32)


def put_precedents(Learner learner not None, slots, features):
    cdef Model* model = &learner.model
    model.precedents.features = features
    plot_all(model)
    model.precedents.slots.resize(len(slots), NONE)
    for place, slot in enumerate(slots):
        if slot != NONE:
            seat(model, slot, place)


def put_records(Learner learner not None, vector[int] places, records):
    cdef vector[Record] found = vector[Record](places.size())
    cdef size_t index
    copy_from(records, found.data(), places.size(), RECORD)
    for index in range(places.size()):
        row = places[index] // RECORD_WAYS
        learner.model.records.edit(row)[places[index] % RECORD_WAYS] = found[index]


cdef tuple _cells_of(const Pages[Number]* table, int rows, dtype):
    cdef vector[int] places
    cdef vector[Number] cells
    cdef const Number* numbers
    cdef int row, column, width = table.width()
    with nogil:
        for row in range(0 if table.is_blank() else rows):
            numbers = table.row(row)
            for column in range(width):
                if numbers[column]:
                    places.push_back(row * width + column)
                    cells.push_back(numbers[column])
    return (
        as_array(places.data(), places.size(), np.int32),
        as_array(cells.data(), cells.size(), dtype),
    )


cdef int _put_cells(Pages[Number]* table, int rows, stored, dtype) except -1:
    cdef vector[int] places = vector[int](len(stored[0]))
    cdef vector[Number] cells = vector[Number](places.size())
    cdef int width = table.width()
    cdef size_t index
    copy_from(stored[0], places.data(), places.size(), np.int32)
    copy_from(stored[1], cells.data(), places.size(), dtype)
    for index in range(places.size()):
        if not 0 <= places[index] < rows * width:
            raise IndexError(places[index])
        table.edit(places[index] // width)[places[index] % width] = cells[index]
    return 0
