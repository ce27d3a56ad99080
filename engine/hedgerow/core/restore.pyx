"""Fill a new model from stored arrays, in the order of these functions.

Nothing here checks an index: `snapshot.read` has done that. Counts are worked out again from the
rows, so that the reader can compare them with the stored ones.
"""

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libcpp.vector cimport vector

from hedgerow.core.derived cimport add_derived, settle_kinds
from hedgerow.core.events cimport begin_period, next_event
from hedgerow.core.layout cimport (
    NONE, Change, Event, Kind, Model, Pages, Period, Role, Schema, Series, Step, Text, Tree
)
from hedgerow.core.learn cimport add_class, fit_schema, trees_for
from hedgerow.core.learner cimport Learner
from hedgerow.core.records cimport (
    CHANGE, CLASS, COUNTERS, NODE, RANGE, STEP, TALLY, address, copy_from
)
from hedgerow.core.rows cimport to_bytes
from hedgerow.core.schema cimport add_feature, add_name
from hedgerow.core.texts cimport put_text
from hedgerow.core.tree cimport enrol_window, plant
from hedgerow.core.window cimport append_row, serial_at

import numpy as np

ctypedef fused Cell:
    double
    uint8_t
    uint64_t


def schema(Learner learner not None, stored):
    """Returns the window's limit, and the number of trees."""
    cdef Model* model = _model_of(learner)
    cdef Schema empty
    cdef Kind* kind
    if <size_t>len(stored.features) < model.schema.kinds.size():
        raise ValueError("a declared feature is missing")
    empty.has_texts = False
    model.schema = empty
    model.held_words.clear()
    for feature, (name, its) in enumerate(zip(stored.features, stored.kinds)):
        if its["role"] > Role.TEXT:
            add_derived(&model.schema, its["role"], its["source"], its["label"])
            continue
        add_feature(&model.schema, to_bytes(name), feature in stored.categories, its["role"])
        kind = &model.schema.kinds.back()
        kind.undeclared, kind.worded = its["undeclared"], its["worded"]
        kind.tracked, kind.banned = its["tracked"], its["banned"]
        kind.pooled = feature in stored.pooled
        for name in stored.categories.get(feature, ()):
            add_name(model.schema.categories.edit(feature), to_bytes(name))
        if feature in stored.rounded:
            model.schema.categories.edit(feature).rounded = True
    for name in stored.classes:
        add_name(model.schema.classes.edit(0), to_bytes(name))
        add_class(model)
    for name, label in stored.former_names.items():
        model.schema.classes.edit(0).codes[to_bytes(name)] = label
    settle_kinds(model)
    fit_schema(model)
    model.predictions.resize(len(stored.classes))
    return model.window.row_limit, trees_for(model, len(stored.classes))


def rows(Learner learner not None, serials, values, texts, labels, ids, answers):
    cdef Model* model = _model_of(learner)
    cdef int row, features = model.window.values.width(), words = model.window.labels.width()
    values = _table(values, len(serials), features, np.float64)
    labels = _table(labels, len(serials), words, np.uint64)
    cdef const double* values_at = <double*>address(values)
    cdef const uint64_t* labels_at = <uint64_t*>address(labels)
    cdef vector[vector[Text]] by_row = vector[vector[Text]](len(serials))
    for row, feature, text in texts:
        put_text(&by_row.at(row), feature, text)
    for row, serial in enumerate(serials):
        id = to_bytes(ids[row] if ids else "")
        append_row(
            model, serial, values_at + row * features, &by_row[row], labels_at + row * words, id
        )
    if answers is not None:
        slots = range(model.window.end - len(serials), model.window.end)
        _write[uint8_t](&model.window.answers, slots, answers, np.uint8)


def tree(Learner learner not None, nodes, subsets, dropped, alarms):
    """The next tree, from nodes whose counts of rows are zero, and its nominal tests' subsets."""
    cdef Model* model = _model_of(learner)
    cdef int slot, alarm, number = plant(model)
    cdef Tree* its = &model.trees[number]
    its.nodes.resize(len(nodes))
    model.upkeep[number].leaf_rows.resize(len(nodes))
    copy_from(nodes, its.nodes.data(), len(nodes), NODE)
    _write[uint64_t](&its.subsets, np.flatnonzero(nodes["nominal"]), subsets, np.uint64)
    for slot, alarm in zip(dropped, alarms):
        its.dropped.edit(slot)[0] = NONE if alarm == NONE else serial_at(&model.window, alarm)
        if alarm != NONE:
            model.window.arrivals.edit(alarm).raised_alarm = True
    with nogil:
        enrol_window(model, number)


def references(Learner learner not None, int tree, leaves, spans, held):
    cdef Tree* its = &_model_of(learner).trees.at(tree)
    _write[double](&its.lows, leaves, spans[:, 0], np.float64)
    _write[double](&its.highs, leaves, spans[:, 1], np.float64)
    _write[uint64_t](&its.held, leaves, held, np.uint64)


def counts(Learner learner not None, counters, totals, ranges, classes):
    cdef Model* model = _model_of(learner)
    copy_from(counters, &model.counters, 1, COUNTERS)
    copy_from(totals, &model.totals, 1, TALLY)
    copy_from(ranges, model.ranges.data(), model.ranges.size(), RANGE)
    copy_from(classes, model.classes.data(), model.classes.size(), CLASS)


def events(Learner learner not None, int64_t last_event, changes, steps, subsets):
    cdef Model* model = _model_of(learner)
    cdef vector[Change] all_changes = vector[Change](len(changes))
    cdef vector[Step] all_steps = vector[Step](len(steps))
    cdef vector[uint64_t] words = subsets.ravel().tolist()
    cdef size_t step = 0, word = 0
    cdef Change change
    cdef Event* event
    copy_from(changes, all_changes.data(), len(changes), CHANGE)
    copy_from(steps, all_steps.data(), len(steps), STEP)
    model.history.last_event = last_event - len(changes)
    for change in all_changes:
        event = next_event(&model.history)
        event.change, event.subset_words = change, subsets.shape[1]
        for _ in range(change.steps[0] + change.steps[1]):
            event.steps.push_back(all_steps.at(step))
            for _ in range(event.subset_words * all_steps[step].nominal):
                event.subsets.push_back(words.at(word))
                word += 1
            step += 1
        model.history.last_event += 1


def series(Learner learner not None, bint by_time, tables):
    cdef Model* model = _model_of(learner)
    cdef Series* both = model.history.series[by_time]
    cdef Period period
    cdef int scale
    for scale in range(2):
        both[scale].count = 0
        for row in tables[scale]:
            copy_from(row, &period, sizeof(Period) // sizeof(int64_t), np.int64)
            begin_period(&both[scale], period.start, &period.totals)


cdef Model* _model_of(Learner learner) except NULL:
    learner.begin_change()
    learner.end_change()
    return &learner.model


cdef object _table(cells, size_t rows, size_t columns, dtype):
    return np.ascontiguousarray(cells, dtype).reshape(rows, columns)


cdef int _write(Pages[Cell]* table, vector[int] rows, cells, dtype) except -1:
    cells = _table(cells, rows.size(), table.width(), dtype)
    table.write(rows, <Cell*>address(cells))
    return 0
