"""What each recurring id's latest rows were, as a feature that a rule can name.

A row is stored with the record as it was before the run of one class in which it came. So no row
sees its own label, nor those of a batch of its kind, which no object to be classified would see.
"""

from libc.math cimport rint
from libc.stdint cimport int16_t, int64_t, uint64_t
from libcpp.string cimport string
from libcpp.vector cimport vector

from hedgerow.core.constants cimport CLASSES_MAX, Role
from hedgerow.core.features.derivation cimport Derivation, is_entity, owns
from hedgerow.core.inputs.schema cimport class_count
from hedgerow.core.inputs.structs cimport Kind, Schema, Text, Values
from hedgerow.core.inputs.texts cimport text_of
from hedgerow.core.inputs.words cimport hash_text
from hedgerow.core.model.component cimport Component
from hedgerow.core.model.row cimport Row
from hedgerow.core.model.state cimport Model, State, Window
from hedgerow.core.support.arrays cimport address, as_array
from hedgerow.core.support.bits cimport NONE, first_member, next_member
from hedgerow.core.support.pages cimport Pages

import numpy as np

from hedgerow.packing import pack, require, unpack, within

cdef enum:
    RECORD_CLASSES = 3
    SETS = 1 << 15
    WAYS = 4  # ids that share a set
    TRACKED_CATEGORIES = 256  # a feature with more holds ids


cdef struct Record:  # of one id: fading counts of its rows, and of their commonest classes
    uint64_t key  # 0 if it is vacant
    int64_t run  # the serial at which the run of its latest rows began
    float rows
    float members[RECORD_CLASSES]
    int16_t labels[RECORD_CLASSES]
    int16_t run_label  # those latest rows are counted apart
    int run_rows


RECORD = np.dtype(
    [
        ("key", "u8"),
        ("run", "i8"),
        ("rows", "f4"),
        ("members", "f4", RECORD_CLASSES),
        ("labels", "i2", RECORD_CLASSES),
        ("run_label", "i2"),
        ("run_rows", "i4"),
    ],
    align=True,
)
assert RECORD.itemsize == sizeof(Record)

cdef const float FADING = 0.85  # with each later row of the same id
cdef const float PRIOR_ROWS = 0.5  # of no class, so that one row proves little
cdef const int FADED_ROWS = 64
cdef Record VACANT  # all zero


cdef class TrackRecords(Derivation):
    cdef Pages[Record] records  # by set

    @staticmethod
    def most_features(extent):
        tracked = sum([count > TRACKED_CATEGORIES for count in extent.categories])
        return extent.classes * tracked * extent.advised

    @staticmethod
    def most_bytes(extent):
        used = extent.advised and extent.most_categories > TRACKED_CATEGORIES
        return SETS * (WAYS + 1) * sizeof(Record) if used else 0

    cdef Component copy(self):
        cdef TrackRecords other = self.blank()
        other.records = self.records
        return other

    cdef size_t nbytes(self) noexcept:
        return self.records.nbytes()

    cdef dict dump(self, const State* state):
        cdef vector[int] places
        cdef vector[Record] found
        cdef int place
        self._list_places(&places)
        for place in places:
            found.push_back(self.records.row(place // WAYS)[place % WAYS])
        records = as_array(found.data(), found.size(), RECORD)
        stored = {name: pack(records[name], RECORD[name].base.str[1:]) for name in RECORD.names}
        return stored | {"places": pack(as_array(places.data(), places.size(), np.int32), "i4")}

    cdef int load(self, const State* state, stored) except -1:
        places = unpack(stored["places"], "i4", -1)
        records = np.zeros(len(places), RECORD)
        for name in RECORD.names:
            records[name] = unpack(stored[name], RECORD[name].base.str[1:], *records[name].shape)
        counts = np.concatenate([records["rows"], records["members"].ravel(), records["run_rows"]])
        labels = np.append(records["labels"], records["run_label"])
        valid = within(places, 0, SETS * WAYS - 1) and within(labels, NONE, CLASSES_MAX)
        require(valid and within(counts, 0, 1e9), "a track record is out of range")
        cdef const Record* found = <Record*>address(records)
        cdef int index, place
        for index, place in enumerate(places.tolist()):
            self.records.edit(place // WAYS)[place % WAYS] = found[index]
        return 0

    cdef int reset(self, const State* state) except -1 nogil:
        self.records.reset(WAYS, VACANT, 4096)
        return 0

    cdef int extend(self, State* state) except -1 nogil:
        cdef Schema* schema = &state.schema
        cdef int feature
        if state.advisers.empty():
            return self.reset(state)
        for feature in range(<int>schema.kinds.size()):
            if schema.kinds[feature].role == Role.PLAIN and schema.kinds[feature].nominal:
                if schema.categories.row(feature).texts.size() > TRACKED_CATEGORIES:
                    schema.kinds[feature].tracked = True
                if schema.kinds[feature].tracked:
                    self.provide(schema, 0, feature, class_count(schema))
        return 0

    cdef bint is_active(self, const State* state) noexcept nogil:
        return not state.advisers.empty()

    cdef int fill(self, const State* state, Row* row) except -1 nogil:
        return self._fill_shares(state, row, False)

    cdef bint refill_to_store(self, const State* state, Row* row) except -1 nogil:
        return self._fill_shares(state, row, True)

    cdef bint _fill_shares(self, const State* state, Row* row, bint before_run) noexcept nogil:
        """Say whether a value was other than it had been."""
        cdef const Kind* kind
        cdef const Record* records
        cdef Record record = VACANT
        cdef int feature, entry, source = NONE
        cdef bint changed = False
        cdef double share
        cdef uint64_t key
        for feature in state.schema.derived.const_data()[:state.schema.derived.size()]:
            kind = &state.schema.kinds[feature]
            if not owns(self.kinds, kind):
                continue
            if kind.source != source:
                source, key = kind.source, _key(state, row.values.data(), &row.texts, kind.source)
                records = self.records.row(key % SETS)
                record = records[_way(records, key)]
                if key == 0 or record.key != key:
                    record = VACANT
                if not before_run or record.run != _run(state):
                    _end_run(&record)
            share = 0
            for entry in range(RECORD_CLASSES):
                share += record.members[entry] * (record.labels[entry] == kind.label)
            share = rint(100 * share / (record.rows + PRIOR_ROWS)) / 100
            changed |= row.values[feature] != share
            row.values[feature] = share
        return changed

    cdef int learn(self, const Model* model, Row* row, int slot, int rows) except -1 nogil:
        cdef const uint64_t* labels = model.window.labels.row(slot)
        cdef Record* record
        cdef int feature
        if not model.schema.has_texts:
            return 0
        for feature in range(<int>model.schema.kinds.size()):
            record = self._record_at(model, slot, feature)
            if not record.key:
                continue
            if record.run != _run(model):
                _end_run(record)
            if model.options.multilabel:
                _fade(record)
                _add_classes(model, record, labels, 1)
            else:
                record.run, record.run_rows = _run(model), min(record.run_rows + 1, FADED_ROWS)
                record.run_label = first_member(labels, model.window.labels.width())
        return 0

    cdef int remove(self, const State* state, int slot, bint withdrawn) except -1 nogil:
        return self._amend(state, slot, -1) if withdrawn else 0

    cdef int replace(self, const Model* model, Row* row, int slot) except -1 nogil:
        return self._amend(model, slot, 1)

    cdef int _amend(self, const State* state, int slot, int change) except -1 nogil:
        """Take a row out of its ids' records (-1), or put it back (1), as if it came last."""
        cdef Record* record
        cdef int feature
        for feature in range(state.window.values.width()):
            record = self._record_at(state, slot, feature)
            if record.key:
                _end_run(record)
                record.rows = max(0, record.rows + change)
                _add_classes(state, record, state.window.labels.row(slot), change)
                if record.rows == 0:
                    record[0] = VACANT
        return 0

    cdef int renumber(self, int removed, int heir) except -1 nogil:
        cdef vector[int] places
        cdef int place, entry, label
        cdef Record* record
        cdef Record old
        self._list_places(&places)
        for place in places:
            record = self.records.edit(place // WAYS) + place % WAYS
            old, record[0] = record[0], VACANT
            _end_run(&old)
            record.key, record.rows = old.key, old.rows
            for entry in range(RECORD_CLASSES):
                label = old.labels[entry]
                label = heir if label == removed else label - (label > removed)
                if label != NONE:
                    _add(record, label, old.members[entry])
        return 0

    cdef Record* _record_at(self, const State* state, int slot, int feature) except NULL nogil:
        """The record of a row's id, which is made if need be. Without an id it is `VACANT`."""
        cdef const Kind* kind = &state.schema.kinds[feature]
        if not kind.tracked or is_entity(kind) or state.advisers.empty():
            return &VACANT
        cdef const Window* window = &state.window
        cdef uint64_t key = _key(state, window.values.row(slot), window.texts.row(slot), feature)
        if not key:
            return &VACANT
        cdef Record* record = self.records.edit(key % SETS)
        record += _way(record, key)
        if record.key != key:
            record[0] = VACANT
            record.key = key
        return record

    cdef int _list_places(self, vector[int]* places) except -1 nogil:
        """List those that are in use."""
        cdef int place
        if not self.records.is_blank():
            for place in range(SETS * WAYS):
                if self.records.row(place // WAYS)[place % WAYS].key:
                    places.push_back(place)
        return 0


cdef inline uint64_t _key(
    const State* state, Values values, const vector[Text]* texts, int feature
) noexcept nogil:
    cdef const string* id = text_of(state, values, texts, feature)
    return 0 if id == NULL else hash_text(id[0], feature) | 1ULL << 63


cdef inline int _way(const Record* records, uint64_t key) noexcept nogil:
    """The id's place in its set or, failing that, the place with the fewest rows."""
    cdef int way, least = 0
    for way in range(WAYS):
        if records[way].key == key:
            return way
        least = way if _rows(&records[way]) < _rows(&records[least]) else least
    return least


cdef inline float _rows(const Record* record) noexcept nogil:
    return record.rows + record.run_rows


cdef inline int64_t _run(const State* state) noexcept nogil:
    return state.counters.learned - 1 - state.counters.run_rows


cdef void _end_run(Record* record) noexcept nogil:
    for _ in range(min(record.run_rows, FADED_ROWS)):
        _fade(record)
        _add(record, record.run_label, 1)
    record.run_rows = 0


cdef inline void _fade(Record* record) noexcept nogil:
    cdef int entry
    record.rows = FADING * record.rows + 1
    for entry in range(RECORD_CLASSES):
        record.members[entry] *= FADING if record.members[entry] > 1e-3 else 0


cdef inline void _add(Record* record, int label, float rows) noexcept nogil:
    """A class that is not listed takes the place of the rarest."""
    cdef int entry, least = 0
    for entry in range(RECORD_CLASSES):
        if record.labels[entry] == label:
            record.members[entry] = max(0, min(record.rows, record.members[entry] + rows))
            return
        least = entry if record.members[entry] < record.members[least] else least
    if rows > 0:
        record.labels[least], record.members[least] = label, min(record.rows, rows)


cdef void _add_classes(
    const State* state, Record* record, const uint64_t* labels, float rows
) noexcept nogil:
    cdef int words = state.window.labels.width(), label = first_member(labels, words)
    while label != NONE:
        _add(record, label, rows)
        label = next_member(labels, words, label)
