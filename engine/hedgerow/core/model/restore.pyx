"""Fill a new model from stored arrays, in the order of these functions.

`snapshot.read` has checked what the values mean. Each size and index that a write relies on is
checked here, beside it. Counts are worked out again from the rows, for the reader to compare.
"""

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libcpp.string cimport string
from libcpp.vector cimport vector

from hedgerow.core.answers.events cimport begin_period, next_event
from hedgerow.core.answers.record cimport record_row
from hedgerow.core.answers.structs cimport Change, Event, Period, Series, Step
from hedgerow.core.constants cimport CATEGORIES_MAX, FEATURES_MAX, Role
from hedgerow.core.features.derivation cimport Derivation, settle_kinds
from hedgerow.core.inputs.rows cimport to_bytes
from hedgerow.core.inputs.schema cimport add_feature, add_name, note_change
from hedgerow.core.inputs.structs cimport Kind, Names, Schema, Text
from hedgerow.core.inputs.texts cimport put_text
from hedgerow.core.model.component cimport Component
from hedgerow.core.model.learn cimport add_class, fit_schema, trees_for
from hedgerow.core.model.learner cimport Learner
from hedgerow.core.model.state cimport Arrival, Model
from hedgerow.core.model.window cimport append_row, fit_hashes, serial_at
from hedgerow.core.support.arrays cimport address, copy_from
from hedgerow.core.support.bits cimport NONE
from hedgerow.core.support.cells cimport load_cells
from hedgerow.core.support.pages cimport Pages
from hedgerow.core.trees.structs cimport Tree
from hedgerow.core.trees.tree cimport add_empty_tree, count_window

import numpy as np

from hedgerow.core.model.dtypes import DTYPES
from hedgerow.packing import require, within
from hedgerow.traits import ROLE_NAMES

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
    empty.has_texts, empty.zone = False, model.schema.zone
    model.schema = empty
    model.held_words.clear()
    parts = {
        traits.key: (derivation, part)
        for derivation in learner.derivations
        for part, traits in enumerate(derivation.traits)
    }
    for feature, (name, role, its) in enumerate(zip(stored.features, stored.roles, stored.kinds)):
        if role in parts:
            derivation, part = parts[role]
            (<Derivation>derivation).add(&model.schema, part, its["source"], its["label"])
            continue
        nominal = feature in stored.categories
        add_feature(&model.schema, to_bytes(name), nominal, ROLE_NAMES.index(role))
        kind = &model.schema.kinds.back()
        kind.undeclared, kind.worded = its["undeclared"], its["worded"]
        kind.tracked, kind.banned, kind.pooled = its["tracked"], its["banned"], its["pooled"]
        kind.inferred, kind.lenient = its["inferred"], its["lenient"]
        kind.whole, kind.local = its["whole"], its["local"]
        for name in stored.categories.get(feature, ()):
            add_name(model.schema.categories.edit(feature), to_bytes(name))
        _add_aliases(model.schema.categories.edit(feature), stored.aliases.get(feature, {}))
    for name in stored.classes:
        add_name(model.schema.classes.edit(0), to_bytes(name))
        add_class(model)
    _add_aliases(model.schema.classes.edit(0), stored.former_names)
    settle_kinds(model)
    fit_schema(model)
    model.row.predictions.resize(len(stored.classes))
    return model.window.row_limit, trees_for(model, len(stored.classes))


def categories(Learner learner not None, str name, texts, aliases):
    """Give a feature categories ahead of the rows that have them, as far as there is room.

    A new feature is nominal, or numeric if `texts` is None. Each alias maps to its category.
    """
    cdef Model* model = _model_of(learner)
    cdef Schema* schema = &model.schema
    cdef string key = to_bytes(name)
    if not schema.features.edit(0).codes.count(key):
        if schema.kinds.size() == FEATURES_MAX:
            return
        add_feature(schema, key, texts is not None, Role.PLAIN)
    cdef int feature = schema.features.edit(0).codes[key]
    cdef Names* names = schema.categories.edit(feature)
    if schema.kinds[feature].nominal:
        for text in texts or ():
            if names.texts.size() < CATEGORIES_MAX and _code_of(names, text) == NONE:
                names.codes.erase(to_bytes(text))
                add_name(names, to_bytes(text))
        for alias, text in aliases.items():
            if not names.codes.count(to_bytes(alias)) and _code_of(names, text) != NONE:
                _add_aliases(names, {alias: _code_of(names, text)})
    model.last.valid = False
    settle_kinds(model)
    fit_schema(model)


cdef int _code_of(Names* names, str text) except -2:
    """NONE unless the text is a name itself, and not an alias."""
    cdef string key = to_bytes(text)
    cdef int code = names.codes[key] if names.codes.count(key) else NONE
    return code if code != NONE and names.texts[code] == key else NONE


cdef int _add_aliases(Names* names, aliases) except -1:
    for alias, code in aliases.items():
        valid = 0 <= code < <int>names.texts.size() and not names.codes.count(to_bytes(alias))
        valid = valid and alias and not names.texts[code].empty()
        require(valid, "an alias leads nowhere, or is a name itself")
        names.codes[to_bytes(alias)] = code
    note_change(names)
    return 0


def rows(Learner learner not None, arrivals, values, texts, labels, ids, answers):
    cdef Model* model = _model_of(learner)
    cdef int row, features = model.window.values.width(), words = model.window.labels.width()
    values = _table(values, len(arrivals), features, np.float64)
    labels = _table(labels, len(arrivals), words, np.uint64)
    cdef const double* values_at = <double*>address(values)
    cdef const uint64_t* labels_at = <uint64_t*>address(labels)
    cdef vector[vector[Text]] by_row = vector[vector[Text]](len(arrivals))
    for row, feature, text in texts:
        require(0 <= feature < features, "a row has text in an unknown feature")
        put_text(&by_row.at(row), feature, text)
    cdef Arrival* arrival
    for row, (serial, best, group) in enumerate(arrivals):
        id = to_bytes(ids[row] if ids else "")
        append_row(
            model, serial, values_at + row * features, &by_row[row], labels_at + row * words, id
        )
        require(NONE <= best < <int>model.classes.size(), "an answer has an unknown class")
        arrival = model.window.arrivals.edit(model.window.end - 1)
        arrival.best, arrival.group = best, group
    if answers is not None:
        slots = range(model.window.end - len(arrivals), model.window.end)
        _write[uint8_t](&model.window.answers, slots, answers, np.uint8)


def tree(Learner learner not None, nodes, subsets, dropped, alarms):
    """The next tree, from nodes whose counts of rows are zero, and its nominal tests' subsets."""
    cdef Model* model = _model_of(learner)
    cdef int slot, alarm, number = add_empty_tree(model)
    cdef Tree* its = &model.trees[number]
    inner = np.flatnonzero(nodes["left"] != NONE)
    lefts, last_feature = nodes["left"][inner], model.window.values.width() - 1
    require(len(nodes) and within(lefts, inner + 1, len(nodes) - 2), "a node has no children")
    require(within(nodes["feature"][inner], 0, last_feature), "a test has no feature")
    valid = within(dropped, 0, model.window.end - 1) and within(alarms, NONE, model.window.end - 1)
    require(valid, "a tree has dropped rows that are not in the window")
    its.nodes.resize(len(nodes))
    model.tree_indexes[number].leaf_rows.resize(len(nodes))
    copy_from(nodes, its.nodes.data(), len(nodes), DTYPES["node"])
    _write[uint64_t](&its.subsets, np.flatnonzero(nodes["nominal"]), subsets, np.uint64)
    for slot, alarm in zip(dropped.tolist(), alarms.tolist()):
        its.dropped.edit(slot)[0] = NONE if alarm == NONE else serial_at(&model.window, alarm)
        if alarm != NONE:
            model.window.arrivals.edit(alarm).raised_alarm = True
    with nogil:
        count_window(model, number)


def references(Learner learner not None, int tree, leaves, spans, held):
    cdef Tree* its = &_model_of(learner).trees.at(tree)
    _write[double](&its.lows, leaves, spans[:, 0], np.float64)
    _write[double](&its.highs, leaves, spans[:, 1], np.float64)
    _write[uint64_t](&its.held, leaves, held, np.uint64)


def counts(Learner learner not None, counters, totals, ranges, classes):
    cdef Model* model = _model_of(learner)
    copy_from(counters, &model.counters, 1, DTYPES["counters"])
    copy_from(totals, &model.totals, 1, DTYPES["tally"])
    copy_from(ranges, model.ranges.data(), model.ranges.size(), DTYPES["range"])
    copy_from(classes, model.classes.data(), model.classes.size(), DTYPES["class"])
    fit_hashes(model)


def voices(Learner learner not None, moments, weights, record, components):
    cdef Model* model = _model_of(learner)
    copy_from(moments, model.moments.data(), 2 * model.moments.size(), np.float64)
    copy_from(weights, model.weights.data(), 3 * model.weights.size(), np.float64)
    load_cells[float](&model.record, record_row(model.classes.size(), 0), record, -1e9, 1e9)
    for component in learner.advisers + learner.derivations:
        (<Component>component).load(model, components(component.name))


def events(Learner learner not None, int64_t last_event, changes, steps, subsets):
    cdef Model* model = _model_of(learner)
    cdef vector[Change] all_changes = vector[Change](len(changes))
    cdef vector[Step] all_steps = vector[Step](len(steps))
    cdef vector[uint64_t] words = subsets.ravel().tolist()
    cdef size_t step = 0, word = 0
    cdef Change change
    cdef Event* event
    copy_from(changes, all_changes.data(), len(changes), DTYPES["change"])
    copy_from(steps, all_steps.data(), len(steps), DTYPES["step"])
    require(1 <= subsets.shape[1] <= model.subset_words, "an event names unknown categories")
    require(len(changes) <= last_event, "it miscounts events")
    model.timeline.last_event = last_event - len(changes)
    for change in all_changes:
        event = next_event(&model.timeline)
        event.change, event.subset_words = change, subsets.shape[1]
        for _ in range(change.steps[0] + change.steps[1]):
            event.steps.push_back(all_steps.at(step))
            for _ in range(event.subset_words * all_steps[step].nominal):
                event.subsets.push_back(words.at(word))
                word += 1
            step += 1
        model.timeline.last_event += 1


def series(Learner learner not None, bint by_time, tables):
    cdef Model* model = _model_of(learner)
    cdef Series* both = model.timeline.series[by_time]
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
