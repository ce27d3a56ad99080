"""What each recurring id's latest rows were, as a feature that a rule can name.

A row is stored with the record as it was before the run of one class in which it came. So no row
sees its own label, nor those of a batch of its kind, which no object to be classified would see.
"""

from libc.math cimport rint
from libc.stdint cimport int64_t
from libcpp.string cimport string

from hedgerow.core.layout cimport (
    NONE, RECORD_CLASSES, Kind, Record, Role, first_member, next_member
)
from hedgerow.core.texts cimport text_of
from hedgerow.core.words cimport hash_text

cdef const float FADING = 0.85  # with each later row of the same id
cdef const float PRIOR_ROWS = 0.5  # of no class, so that one row proves little
cdef const int FADED_ROWS = 64
cdef Record VACANT  # all zero


cdef int clear_records(State* state) except -1 nogil:
    state.records.reset(RECORD_WAYS, VACANT, 4096)
    return 0


cdef inline uint64_t _key(
    const State* state, Values values, const vector[Text]* texts, int feature
) noexcept nogil:
    cdef const string* id = text_of(state, values, texts, feature)
    return 0 if id == NULL else hash_text(id[0], feature) | 1ULL << 63


cdef inline int _way(const Record* records, uint64_t key) noexcept nogil:
    """The id's own or, failing that, the one with the fewest rows."""
    cdef int way, least = 0
    for way in range(RECORD_WAYS):
        if records[way].key == key:
            return way
        least = way if _rows(&records[way]) < _rows(&records[least]) else least
    return least


cdef inline float _rows(const Record* record) noexcept nogil:
    return record.rows + record.run_rows


cdef inline int64_t _run(const State* state) noexcept nogil:
    return state.counters.learned - 1 - state.counters.run_rows


cdef bint recall(
    const State* state, double* values, const vector[Text]* texts, bint before_run
) noexcept nogil:
    """Fill in each RECORD feature, and say whether one was other than it had been."""
    cdef const Kind* kind
    cdef const Record* records
    cdef Record record = VACANT
    cdef int feature, entry, source = NONE
    cdef bint changed = False
    cdef double share
    cdef uint64_t key
    for feature in state.schema.derived.const_data()[:state.schema.derived.size()]:
        kind = &state.schema.kinds[feature]
        if kind.role != Role.RECORD:
            continue
        if kind.source != source:
            source, key = kind.source, _key(state, values, texts, kind.source)
            records = state.records.row(key % RECORD_SETS)
            record = records[_way(records, key)]
            if key == 0 or record.key != key:
                record = VACANT
            if not before_run or record.run != _run(state):
                _settle(&record)
        share = 0
        for entry in range(RECORD_CLASSES):
            share += record.members[entry] * (record.labels[entry] == kind.label)
        share = rint(100 * share / (record.rows + PRIOR_ROWS)) / 100
        changed |= values[feature] != share
        values[feature] = share
    return changed


cdef void _settle(Record* record) noexcept nogil:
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


cdef inline uint64_t _key_at(const State* state, int slot, int feature) noexcept nogil:
    """0 unless the feature has records, and the row has an id in it."""
    if not state.schema.kinds[feature].tracked or not state.options.advised:
        return 0
    return _key(state, state.window.values.row(slot), state.window.texts.row(slot), feature)


cdef Record* _record_of(State* state, uint64_t key) except NULL nogil:
    """The one that an id has, or is now given."""
    cdef Record* record = state.records.edit(key % RECORD_SETS)
    record += _way(record, key)
    if record.key != key:
        record[0] = VACANT
        record.key = key
    return record


cdef int enter_row(State* state, int slot) except -1 nogil:
    """Add the newest row to the records of its ids."""
    cdef const uint64_t* labels = state.window.labels.row(slot)
    cdef Record* record
    cdef uint64_t key
    cdef int feature
    for feature in range(<int>state.schema.kinds.size()):
        key = _key_at(state, slot, feature)
        if not key:
            continue
        record = _record_of(state, key)
        if record.run != _run(state):
            _settle(record)
        if state.options.multilabel:
            _fade(record)
            _add_classes(state, record, labels, 1)
        else:
            record.run, record.run_rows = _run(state), min(record.run_rows + 1, FADED_ROWS)
            record.run_label = first_member(labels, state.window.labels.width())
    return 0


cdef int amend_row(State* state, int slot, int change) except -1 nogil:
    """Take a row out of its ids' records (-1), or put it back (1), as if it were their latest."""
    cdef Record* record
    cdef uint64_t key
    cdef int feature
    for feature in range(<int>state.schema.kinds.size() if state.schema.has_texts else 0):
        key = _key_at(state, slot, feature)
        if key:
            record = _record_of(state, key)
            _settle(record)
            record.rows = max(0, record.rows + change)
            _add_classes(state, record, state.window.labels.row(slot), change)
            if record.rows == 0:
                record[0] = VACANT
    return 0


cdef void _add_classes(
    const State* state, Record* record, const uint64_t* labels, float rows
) noexcept nogil:
    cdef int words = state.window.labels.width(), label = first_member(labels, words)
    while label != NONE:
        _add(record, label, rows)
        label = next_member(labels, words, label)


cdef int renumber_records(State* state, int removed, int heir) except -1 nogil:
    """A class goes, and those above it move down. Its heir has its new code, or is NONE."""
    cdef int index, entry, label
    cdef Record* record
    cdef Record old
    for index in range(0 if state.records.is_blank() else RECORD_SETS * RECORD_WAYS):
        if state.records.row(index // RECORD_WAYS)[index % RECORD_WAYS].key == 0:
            continue
        record = state.records.edit(index // RECORD_WAYS) + index % RECORD_WAYS
        old, record[0] = record[0], VACANT
        _settle(&old)
        record.key, record.rows = old.key, old.rows
        for entry in range(RECORD_CLASSES):
            label = old.labels[entry]
            label = heir if label == removed else label - (label > removed)
            if label != NONE:
                _add(record, label, old.members[entry])
    return 0
