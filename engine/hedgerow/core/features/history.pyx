"""What each entity, such as a customer, did before an object: as sums that fade by its time.

An object is *observed* once: when it is classified with an id, or else when it is learned. The
values that it had then wait under its id, so that its label teaches just what was served. The label
itself counts toward the entity's shares once the stream's clock is `label_delay` past its object.
Entities and objects are known here by hashes alone.
"""

from libc.math cimport INFINITY, NAN, fabs, rint
from libc.stdint cimport uint64_t
from libcpp.string cimport string
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from hedgerow.core.constants cimport CLASSES_MAX, DERIVED_FEATURES_MAX, FEATURES_MAX, Role
from hedgerow.core.features.clock cimport CLOCK_TIMES, SLACK, YEAR, Clock, note_time, read_clock
from hedgerow.core.features.derivation cimport Derivation, is_entity, owns
from hedgerow.core.features.keyed cimport (
    BYTES_AROUND_CELLS, KEYED_BYTES_MAX, Head, Keyed, add_key, clear_keyed, drop_key, dump_keyed,
    find_key, keyed_bytes, load_keyed,
)
from hedgerow.core.features.label_queue cimport (
    Label, LabelQueue, clear_labels, pop_label, push_label
)
from hedgerow.core.inputs.rows cimport to_bytes
from hedgerow.core.inputs.schema cimport class_count
from hedgerow.core.inputs.structs cimport Kind, Schema, Text, Values
from hedgerow.core.inputs.texts cimport text_of
from hedgerow.core.inputs.words cimport hash_text
from hedgerow.core.model.component cimport Component
from hedgerow.core.model.row cimport Row
from hedgerow.core.model.state cimport Model, State
from hedgerow.core.support.arrays cimport address, as_array
from hedgerow.core.support.bits cimport NONE, first_member, next_member
from hedgerow.core.support.elementary cimport exp

import numpy as np

from hedgerow.packing import pack, require, unpack, within
from hedgerow.times import seconds_in

cdef enum:  # the parts, as in `features/table.py`
    HOUR_COUNT, DAY_COUNT, MONTH_COUNT, SINCE, USUAL, RATIO, LATELY, RECENT_SHARE, SHARE

cdef enum:  # how fast a sum fades
    HOUR, DAY, DAYS, WEEKS, MONTH, NEVER, SPANS

cdef enum:  # the first cells of an entity's sums
    OBJECTS
    LAG  # from its last object to the time of its sums
    RECENT_LABELS, LABELS  # the labelled objects, for each of the two shares
    FIRST_CELLS

cdef enum:
    NUMBERS_MAX = 16
    SHARES_MAX = 16
    LABELS_MAX = 1 << 21

cdef double[SPANS] SPAN_SECONDS = [3600, 86400, 3 * 86400, 20 * 86400, 30 * 86400, INFINITY]
cdef int[9] PART_SPANS = [HOUR, DAY, MONTH, NEVER, MONTH, NEVER, DAY, DAYS, WEEKS]
cdef int[9] PART_CELLS = [1, 1, 1, 0, 2, 0, 2, 1, 1]  # a weight, and perhaps a weighted sum
cdef const double PRIOR_ROWS = 0.1  # of no class, so that a share fades without new labels
cdef const double LARGEST = 1e30  # so that sums fit in floats


cdef struct Part:  # one derived feature
    int feature
    int part
    int other  # its number or its class, as in `Kind.label`
    int sum  # its first cell in `Entity.sums`
    int kept  # its cell in `Entity.waiting`; after a usual value comes the object's own number


LABEL = np.dtype([("time", "f8"), ("key", "u8"), ("label", "i4"), ("change", "i4")])
assert LABEL.itemsize == sizeof(Label)


cdef struct Entity:  # one column of ids
    int feature
    vector[Part] parts
    vector[int] spans  # by cell of the sums
    Keyed sums  # by entity
    Keyed waiting  # by object; the time is -INFINITY if it was not counted
    LabelQueue labels  # that do not count yet
    bint replayed  # its values come from another model's window


cdef class History(Derivation):
    cdef vector[Entity] entities
    cdef Clock clock
    cdef int time  # the feature, or NONE
    cdef string time_name  # empty for the first one
    cdef double delay
    # While another model's window is learned again: its values, by row and feature.
    cdef vector[double] replay
    cdef size_t replay_start

    @staticmethod
    def most_features(extent):
        numbers, classes = min(extent.features, NUMBERS_MAX), min(extent.classes, SHARES_MAX)
        return extent.entities * (USUAL + 3 * numbers + 2 * classes)

    @staticmethod
    def most_bytes(extent):
        row = BYTES_AROUND_CELLS + 8 * History.most_features(extent._replace(entities=1))
        tables = 2 * min(KEYED_BYTES_MAX, extent.objects * row)
        labels = min(LABELS_MAX, 2 * extent.objects) * sizeof(Label)
        return extent.entities * (tables + labels + (128 << 10))

    cdef int configure(self, settings) except -1:
        self.time_name = to_bytes(settings.entity_time)
        self.delay = seconds_in(settings.label_delay)
        return 0

    cdef Component copy(self):
        cdef History other = self.blank()
        other.entities, other.clock = self.entities, self.clock
        other.time, other.delay = self.time, self.delay
        return other

    cdef size_t nbytes(self) noexcept:
        cdef size_t place, total = 0
        for place in range(self.entities.size()):
            total += keyed_bytes(&self.entities[place].sums)
            total += self.entities[place].labels.heap.nbytes()
            total += keyed_bytes(&self.entities[place].waiting)
        return total

    cdef dict dump(self, const State* state):
        cdef Entity* entity
        cdef size_t place
        cdef vector[Label] found
        stored = []
        for place in range(self.entities.size()):
            entity = &self.entities[place]
            _list_labels(entity, &found)
            labels = as_array(found.data(), found.size(), LABEL)
            stored.append({
                "sums": dump_keyed(&entity.sums),
                "waiting": dump_keyed(&entity.waiting),
                "labels": {name: pack(labels[name], LABEL[name].str[1:]) for name in LABEL.names},
            })
        clock = np.append(self.clock.latest, self.clock.times)
        return {"entities": stored, "clock": pack(clock, "f8")} if stored else {}

    cdef int load(self, const State* state, stored) except -1:
        cdef Entity* entity
        cdef const Label* found
        cdef int index
        self.reset(state)
        self.fit(state)
        if self.entities.empty():
            return 0
        require(<size_t>len(stored["entities"]) == self.entities.size(), "a history is missing")
        for place, its in enumerate(stored["entities"]):
            entity = &self.entities[place]
            load_keyed(&entity.sums, its["sums"])
            load_keyed(&entity.waiting, its["waiting"])
            labels = np.empty(len(its["labels"]["key"]) // 8, LABEL)
            for name in LABEL.names:
                labels[name] = unpack(its["labels"][name], LABEL[name].str[1:], len(labels))
            valid = np.isfinite(labels["time"]).all() and within(labels["change"], -1, 1)
            require(valid and within(labels["label"], NONE, CLASSES_MAX), "a label is wild")
            found, entity.labels.count = <Label*>address(labels), len(labels)
            for index in range(entity.labels.count):
                entity.labels.heap.edit(index)[0] = found[index]
        times = unpack(stored["clock"], "f8", -1).tolist()
        latest = times.pop(0)
        valid = latest < INFINITY and len(times) <= CLOCK_TIMES and np.isfinite(times).all()
        require(valid, "the clock is wild")
        self.clock.latest, self.clock.times = latest, times
        return read_clock(&self.clock)

    cdef int reset(self, const State* state) except -1 nogil:
        self.entities.clear()
        self.clock.times.clear()
        self.clock.latest = -INFINITY
        return read_clock(&self.clock)

    cdef int _find_time(self, const Schema* schema) noexcept nogil:
        cdef int feature
        for feature in range(<int>schema.kinds.size()):
            if schema.kinds[feature].role != Role.TIME:
                continue
            if self.time_name.empty() or self.time_name == schema.features.row(0).texts[feature]:
                return feature
        return NONE

    cdef int extend(self, State* state) except -1 nogil:
        cdef Schema* schema = &state.schema
        cdef int entity, part, feature, numbers, features = schema.kinds.size()
        cdef int classes = min(<int>SHARES_MAX, class_count(schema))
        for entity in range(features):
            if not is_entity(&schema.kinds[entity]) or self._find_time(schema) == NONE:
                continue
            for part in range(<int>USUAL):
                self.provide(schema, part, entity, 0)
            numbers = 0
            for feature in range(features):
                if schema.kinds[feature].role == Role.PLAIN and not schema.kinds[feature].nominal:
                    numbers += 1
                    if numbers <= NUMBERS_MAX:
                        self._provide_for_number(schema, entity, feature)
            self.provide(schema, RECENT_SHARE, entity, classes)
            self.provide(schema, SHARE, entity, classes)
        return 0

    cdef int _provide_for_number(self, Schema* schema, int entity, int number) except -1 nogil:
        """The three parts lie side by side, and come together or not at all."""
        cdef int feature, part
        for feature in schema.derived:
            if schema.kinds[feature].traits == self.kinds[<int>USUAL].traits:
                if schema.kinds[feature].source == entity and schema.kinds[feature].label == number:
                    return 0
        if schema.derived.size() + 3 > DERIVED_FEATURES_MAX:
            return 0
        if schema.kinds.size() + 3 <= FEATURES_MAX:
            for part in range(<int>USUAL, LATELY + 1):
                self.add(schema, part, entity, number)
        return 0

    cdef int fit(self, const State* state) except -1 nogil:
        cdef int feature
        cdef size_t place = 0
        cdef Entity* entity
        self.time = self._find_time(&state.schema)
        for feature in range(<int>state.schema.kinds.size() if self.time != NONE else 0):
            if not is_entity(&state.schema.kinds[feature]):
                continue
            if place == self.entities.size():
                self.entities.resize(place + 1)
                _clear(&self.entities[place])
            entity, place = &self.entities[place], place + 1
            entity.feature = feature
            self._lay_out(state, entity)
        return 0

    cdef int _lay_out(self, const State* state, Entity* entity) except -1 nogil:
        """Features are only ever added, so the earlier ones keep their cells."""
        cdef const Kind* kind
        cdef int feature, kept = 0
        entity.parts.clear()
        entity.spans.assign(<size_t>FIRST_CELLS, <int>NEVER)
        entity.spans[<int>RECENT_LABELS], entity.spans[<int>LABELS] = DAYS, WEEKS
        for feature in state.schema.derived.const_data()[:state.schema.derived.size()]:
            kind = &state.schema.kinds[feature]
            if not owns(self.kinds, kind) or kind.source != entity.feature:
                continue
            entity.parts.push_back(Part(feature, kind.part, kind.label, entity.spans.size(), kept))
            entity.spans.resize(entity.spans.size() + PART_CELLS[kind.part], PART_SPANS[kind.part])
            kept += 1 + (kind.part == USUAL)
        entity.sums.cells.widen(entity.spans.size())
        entity.waiting.cells.widen(kept)
        return 0

    cdef int recall(self, const State* state, Row* row, const string& id) except -1 nogil:
        cdef const Entity* entity
        cdef const Part* part
        cdef double* values = row.values.data()
        cdef const float* kept
        cdef size_t place, index
        cdef uint64_t key
        cdef int found
        for place in range(self.entities.size()):
            entity = &self.entities[place]
            key = _key(state, values, &row.texts, entity.feature)
            found = _find_waiting(entity, id)
            if entity.replayed:
                for index in range(entity.parts.size()):
                    part = &entity.parts[index]
                    values[part.feature] = self.replay[self.replay_start + part.feature]
            elif found != NONE and entity.waiting.heads.row(found).owner == key:
                kept = entity.waiting.cells.row(found)
                for index in range(entity.parts.size()):
                    values[entity.parts[index].feature] = kept[entity.parts[index].kept]
            elif key:
                self._read_sums(entity, key, values)
            for index in range(entity.parts.size()):
                part = &entity.parts[index]
                if part.part >= RECENT_SHARE and values[part.feature] != values[part.feature]:
                    values[part.feature] = 0  # Nothing speaks for the class.
        return 0

    cdef void _read_sums(self, const Entity* entity, uint64_t key, double* values) noexcept nogil:
        """Counts are missing for an object that has no time, or is far behind its entity's last."""
        cdef int found = find_key(&entity.sums, key)
        cdef const float* sums = entity.sums.cells.row(entity.sums.rows if found == NONE else found)
        cdef double time = values[self.time], value, usual = NAN
        cdef double age = time - (time if found == NONE else entity.sums.heads.row(found).time)
        cdef bint timely = age + sums[<int>LAG] > -SLACK
        cdef double fades[SPANS]
        cdef const Part* part
        cdef const float* its
        cdef size_t index
        cdef int span
        _find_fades(age, fades)
        for index in range(entity.parts.size()):
            part = &entity.parts[index]
            its, span, value = sums + part.sum, PART_SPANS[part.part], NAN
            if part.part < SINCE and timely:
                value = its[0] * fades[span]
            elif part.part == SINCE and timely and found != NONE:
                value = fabs(age + sums[<int>LAG]) / 3600
            elif part.part == USUAL:
                usual = value = its[1] / its[0] if its[0] > 0 else NAN
            elif part.part == LATELY and usual > 0:  # With nothing lately, it tends to 1.
                value = its[1] * fades[span] / usual + PRIOR_ROWS
                value /= its[0] * fades[span] + PRIOR_ROWS
            elif part.part >= RECENT_SHARE:
                value = sums[RECENT_LABELS + part.part - RECENT_SHARE] * fades[span]
                value += PRIOR_ROWS * _fade(self.delay, span)
                value = min(1.0, its[0] * fades[span] / value) if value > 0 else 0
            values[part.feature] = _rounded(value, part.part)

    cdef int fill(self, const State* state, Row* row) except -1 nogil:
        """A ratio follows the object's own number, even when an explanation tries others."""
        cdef double* values = row.values.data()
        cdef const Part* part
        cdef size_t place, index
        cdef double usual
        for place in range(self.entities.size()):
            for index in range(1, self.entities[place].parts.size()):
                part = &self.entities[place].parts[index]
                if part.part == RATIO:
                    usual = values[part.feature - 1]
                    values[part.feature] = (
                        _rounded(values[part.other] / usual, RATIO) if usual > 0 else NAN
                    )
        return 0

    cdef int observe(self, const State* state, const Row* row, const string& id) except -1 nogil:
        cdef Values values = row.values.const_data()
        cdef Entity* entity
        cdef const Part* part
        cdef float* kept
        cdef size_t place, index
        cdef uint64_t key
        cdef double time
        cdef int found
        if self.entities.empty() or self._is_waiting(id):
            return 0
        self._tick(values[self.time])
        time = values[self.time] if values[self.time] <= self.clock.horizon else -INFINITY
        for place in range(self.entities.size()):
            entity = &self.entities[place]
            key = _key(state, values, &row.texts, entity.feature)
            if not key:
                continue
            self._count(entity, key, time, values, 1)
            found = add_key(&entity.waiting, Head(hash_text(id, 0), key, time))
            kept = entity.waiting.cells.edit(found)
            for index in range(entity.parts.size()):
                part = &entity.parts[index]
                kept[part.kept] = values[part.feature]
                if part.part == USUAL:
                    kept[part.kept + 1] = _rounded(values[part.other], USUAL)
        return 0

    cdef bint _is_waiting(self, const string& id) noexcept nogil:
        cdef size_t place
        for place in range(self.entities.size()):
            if _find_waiting(&self.entities[place], id) != NONE:
                return True
        return False

    cdef bint forget(self, const State* state, const string& id) except -1 nogil:
        cdef bint found = False
        cdef size_t place
        for place in range(self.entities.size()):
            found |= self._take_back(state, &self.entities[place], id)
        return found

    cdef bint _take_back(
        self, const State* state, Entity* entity, const string& id
    ) except -1 nogil:
        """Undo an object that waits, and say whether there was one."""
        cdef int found = _find_waiting(entity, id)
        if found == NONE:
            return False
        cdef Head head = entity.waiting.heads.row(found)[0]
        cdef const float* kept = entity.waiting.cells.row(found)
        cdef vector[double] values = vector[double](state.schema.kinds.size())
        cdef Part part
        for part in entity.parts:
            values[part.feature] = kept[part.kept]
            if part.part == USUAL:
                values[part.other] = kept[part.kept + 1]
        self._count(entity, head.owner, head.time, values.data(), -1)
        drop_key(&entity.waiting, found)
        return True

    cdef int learn(self, const Model* model, Row* row, int slot, int rows) except -1 nogil:
        if self.entities.empty():
            return 0
        cdef Values values = model.window.values.row(slot)
        cdef const string* id = model.window.ids.row(slot)
        cdef double time = values[self.time]
        cdef Entity* entity
        cdef size_t place
        cdef uint64_t key
        cdef int found
        if not self._is_waiting(id[0]):
            self._tick(time)
        time = time if time <= self.clock.horizon else -INFINITY
        self.replay_start += 0 if self.replay.empty() else row.values.size()
        for place in range(self.entities.size()):
            entity = &self.entities[place]
            if entity.replayed:
                continue
            key = _key(model, values, &row.texts, entity.feature)
            found = _find_waiting(entity, id[0])
            if found != NONE and _was_counted_as(entity, found, key, time, values):
                drop_key(&entity.waiting, found)
            else:
                self._take_back(model, entity, id[0])
                self._count(entity, key, time, values, 1)
            self._note_labels(model, entity, key, time, slot, 1)
        return 0

    cdef int remove(self, const State* state, int slot, bint withdrawn) except -1 nogil:
        return self._amend(state, slot, -1) if withdrawn else 0

    cdef int replace(self, const Model* model, Row* row, int slot) except -1 nogil:
        return self._amend(model, slot, 1)

    cdef int _amend(self, const State* state, int slot, int change) except -1 nogil:
        """Take a row of the window out of its entities' sums (-1), or put it in (1)."""
        cdef Values values = state.window.values.row(slot)
        cdef Entity* entity
        cdef size_t place
        cdef uint64_t key
        for place in range(self.entities.size()):
            entity = &self.entities[place]
            key = _key(state, values, state.window.texts.row(slot), entity.feature)
            if values[self.time] <= self.clock.horizon:
                self._count(entity, key, values[self.time], values, change)
                self._note_labels(state, entity, key, values[self.time], slot, change)
        return 0

    cdef int _tick(self, double time) except -1 nogil:
        """Move the clock by an object's time, and count the labels that are then due."""
        cdef size_t place
        if time != time:
            return 0
        note_time(&self.clock, time)
        for place in range(self.entities.size()):
            self._count_due_labels(&self.entities[place])
        return 0

    cdef int _count(
        self, Entity* entity, uint64_t key, double time, Values values, int change
    ) except -1 nogil:
        """Add an object to its entity's sums (1), or take it away (-1)."""
        if not key or time == -INFINITY:
            return 0
        cdef int found = find_key(&entity.sums, key)
        if found != NONE and change > 0 and time > self.clock.now - SLACK:
            if entity.sums.heads.row(found).time > max(time, self.clock.now) + YEAR:
                drop_key(&entity.sums, found)  # A wild time got past the clock.
                found = NONE
        if change < 0 and (found == NONE or time > entity.sums.heads.row(found).time):
            return 0
        if found == NONE:
            found = add_key(&entity.sums, Head(key, 0, time))
        cdef Head* head = entity.sums.heads.edit(found)
        cdef float* sums = entity.sums.cells.edit(found)
        cdef double fades[SPANS]
        cdef double number, weight
        cdef size_t cell
        cdef Part part
        if time > head.time:
            _find_fades(time - head.time, fades)
            for cell in range(entity.spans.size()):
                sums[cell] *= fades[entity.spans[cell]] if fabs(sums[cell]) > 1 / LARGEST else 0
            head.time = time
        _find_fades(head.time - time, fades)
        sums[<int>OBJECTS] += change
        if change > 0:
            sums[<int>LAG] = min(<double>sums[<int>LAG], head.time - time)
        for part in entity.parts:
            weight = change * fades[PART_SPANS[part.part]]
            if part.part < SINCE:
                sums[part.sum] = max(0.0, sums[part.sum] + weight)
            elif part.part == SINCE and change < 0 and values[part.feature] > 0:
                if head.time - time < 1 + 1.001 * sums[<int>LAG]:  # It was the last.
                    sums[<int>LAG] += 3600 * values[part.feature]
            elif part.part in (USUAL, LATELY) and values[part.other] == values[part.other]:
                number = _rounded(values[part.other], USUAL)
                if sums[part.sum] + weight <= 1e-5 * sums[part.sum]:  # Only rounding is left.
                    sums[part.sum] = sums[part.sum + 1] = 0
                else:
                    sums[part.sum] += weight
                    sums[part.sum + 1] += weight * number
        return drop_key(&entity.sums, found) if sums[<int>OBJECTS] <= 0 else 0

    cdef int _note_labels(
        self, const State* state, Entity* entity, uint64_t key, double time, int slot, int change
    ) except -1 nogil:
        cdef const uint64_t* labels = state.window.labels.row(slot)
        cdef int words = state.window.labels.width(), label = first_member(labels, words)
        if not key or time == -INFINITY:
            return 0
        push_label(&entity.labels, Label(time, key, NONE, change))
        while label != NONE:
            push_label(&entity.labels, Label(time, key, label, change))
            label = next_member(labels, words, label)
        return self._count_due_labels(entity)

    cdef int _count_due_labels(self, Entity* entity) except -1 nogil:
        cdef double due = self.clock.now - self.delay if self.delay else INFINITY
        while entity.labels.count and (
            entity.labels.heap.row(0).time <= due or entity.labels.count > LABELS_MAX
        ):
            _count_label(entity, pop_label(&entity.labels))
        return 0

    cdef int renumber(self, int removed, int heir) except -1 nogil:
        """The parts still have the old codes, until `fit` reads the new ones."""
        cdef Entity* entity
        cdef Part* part
        cdef Label* waiting
        cdef size_t place, index
        cdef int row
        for place in range(self.entities.size()):
            entity = &self.entities[place]
            for row in range(entity.labels.count):
                waiting = entity.labels.heap.edit(row)
                waiting.change *= waiting.label != removed or heir != NONE
                waiting.label = heir if waiting.label == removed else _moved(waiting.label, removed)
            for index in range(entity.parts.size()):
                part = &entity.parts[index]
                if part.part >= RECENT_SHARE and part.other == removed and heir != NONE:
                    _merge_share(entity, part, heir + (heir >= removed))
            for index in range(entity.parts.size()):
                part = &entity.parts[index]
                if part.part >= RECENT_SHARE:
                    part.other = NONE if part.other == removed else _moved(part.other, removed)
        return 0

    def begin_replay(self, values, sources):
        """Give the next rows the values that they have in another model, by row and feature.

        `sources` has each feature's place there, or NONE. A new entity is worked out afresh.
        """
        cdef size_t place
        padded = np.pad(values, ((0, 0), (0, 1)), constant_values=NAN)  # NONE finds the last.
        table = np.ascontiguousarray(padded[:, sources])
        cdef double* start = <double*>address(table)
        self.replay.assign(start, start + <size_t>table.size)
        for place in range(self.entities.size()):
            if not self.entities[place].parts.empty():
                first = self.entities[place].parts[0].feature
                self.entities[place].replayed = sources[first] != NONE

    def end_replay(self, History old not None, sources):
        """Take over that model's history, which holds more than its window does."""
        cdef vector[int] places = sources
        cdef vector[double] none
        cdef size_t place, other
        cdef Entity* entity
        self.replay.swap(none)
        self.replay_start = 0
        for place in range(self.entities.size()):
            entity = &self.entities[place]
            for other in range(old.entities.size() if entity.replayed else 0):
                if old.entities[other].feature == places[entity.feature]:
                    _take_over(entity, &old.entities[other], places)
                    self.clock = old.clock
            entity.replayed = False


cdef int _clear(Entity* entity) except -1 nogil:
    clear_keyed(&entity.sums, 0, 0)
    clear_keyed(&entity.waiting, 0, NAN)
    entity.replayed = False
    return clear_labels(&entity.labels)


cdef inline uint64_t _key(
    const State* state, Values values, const vector[Text]* texts, int feature
) noexcept nogil:
    cdef const string* id = text_of(state, values, texts, feature)
    return 0 if id == NULL else hash_text(id[0], 0) | 1


cdef inline int _find_waiting(const Entity* entity, const string& id) noexcept nogil:
    return NONE if id.empty() else find_key(&entity.waiting, hash_text(id, 0))


cdef bint _was_counted_as(
    const Entity* entity, int found, uint64_t key, double time, Values values
) noexcept nogil:
    """Whether an object is learned with the entity, time and numbers that it was observed with."""
    cdef const Head* head = entity.waiting.heads.row(found)
    cdef const Part* part
    cdef double before, now
    cdef size_t index
    for index in range(entity.parts.size()):
        part = &entity.parts[index]
        if part.part == USUAL:
            before = entity.waiting.cells.row(found)[part.kept + 1]
            now = _rounded(values[part.other], USUAL)
            if before != now and (before == before or now == now):
                return False
    return head.owner == key and head.time == time


cdef inline double _fade(double seconds, int span) noexcept nogil:
    """An age that is missing or below 0 fades nothing."""
    cdef double spans = seconds / SPAN_SECONDS[span]
    return 1 if not spans > 0 else exp(-spans) if spans < 60 else 0


cdef inline void _find_fades(double seconds, double* fades) noexcept nogil:
    cdef int span
    for span in range(<int>SPANS):
        fades[span] = _fade(seconds, span)


cdef inline double _rounded(double value, int part) noexcept nogil:
    """As a float holds it. Counts, ratios and shares go by hundredths, for rules' sake."""
    if value != value:
        return NAN
    if part != USUAL and part != SINCE:
        value = rint(100 * value) / 100
    return <float>max(-LARGEST, min(LARGEST, value)) + 0.0


cdef inline int _moved(int label, int removed) noexcept nogil:
    return label - (label > removed)


cdef int _count_label(Entity* entity, Label label) except -1 nogil:
    cdef int cell, found = find_key(&entity.sums, label.key)
    if found == NONE or label.time > entity.sums.heads.row(found).time:
        return 0
    cdef double age = entity.sums.heads.row(found).time - label.time
    cdef float* sums = entity.sums.cells.edit(found)
    cdef Part part
    if label.label == NONE:
        for cell in range(<int>RECENT_LABELS, LABELS + 1):
            sums[cell] = max(0.0, sums[cell] + label.change * _fade(age, entity.spans[cell]))
        return 0
    for part in entity.parts:
        if part.part >= RECENT_SHARE and label.label == part.other:
            cell = part.sum
            sums[cell] = max(0.0, sums[cell] + label.change * _fade(age, entity.spans[cell]))
    return 0


cdef int _list_labels(const Entity* entity, vector[Label]* labels) except -1 nogil:
    cdef int place
    labels.clear()
    for place in range(entity.labels.count):
        labels.push_back(entity.labels.heap.row(place)[0])
    return 0


cdef int _merge_share(Entity* entity, const Part* gone, int heir) except -1 nogil:
    cdef float* cells
    cdef Part part
    cdef int row
    for part in entity.parts:
        if part.part != gone.part or part.other != heir:
            continue
        for row in range(entity.sums.rows):
            cells = entity.sums.cells.edit(row)
            cells[part.sum] += cells[gone.sum]
        for row in range(entity.waiting.rows):
            cells = entity.waiting.cells.edit(row)
            if cells[gone.kept] > 0:
                cells[part.kept] = cells[part.kept] if cells[part.kept] > 0 else 0
                cells[part.kept] += cells[gone.kept]
    return 0


cdef int _take_over(Entity* entity, const Entity* old, const vector[int]& sources) except -1 nogil:
    cdef vector[pair[int, int]] sums, kept  # each cell here, and where it was
    cdef const Part* was
    cdef size_t index
    cdef Part part
    cdef int cell
    for cell in range(<int>FIRST_CELLS):
        sums.push_back(pair[int, int](cell, cell))
    for part in entity.parts:
        for index in range(old.parts.size()):
            was = &old.parts[index]
            if was.feature != sources[part.feature]:
                continue
            for cell in range(PART_CELLS[part.part]):
                sums.push_back(pair[int, int](part.sum + cell, was.sum + cell))
            for cell in range(1 + (part.part == USUAL)):
                kept.push_back(pair[int, int](part.kept + cell, was.kept + cell))
    entity.labels = old.labels
    _copy_rows(&entity.sums, &old.sums, sums)
    return _copy_rows(&entity.waiting, &old.waiting, kept)


cdef int _copy_rows(
    Keyed* target, const Keyed* source, vector[pair[int, int]]& cells
) except -1 nogil:
    cdef pair[int, int] cell
    cdef float* copied
    cdef int row
    for row in range(source.rows):
        copied = target.cells.edit(add_key(target, source.heads.row(row)[0]))
        for cell in cells:
            copied[cell.first] = source.cells.row(row)[cell.second]
    return 0
