"""The precedents: the labelled rows nearest to an object vote on its classes.

They are the newest rows, which follow a changing stream, and an even sample of the rest of the
window, which a sorted file cannot crowd out. Each value is kept as one byte, so that a distance
takes a few vector instructions and is the same on every processor.
"""

from libc.stdint cimport uint64_t

from hedgerow.core.inputs.schema cimport UNNAMED, class_count
from hedgerow.core.inputs.structs cimport Kind
from hedgerow.core.model.component cimport Component
from hedgerow.core.model.row cimport Row
from hedgerow.core.model.state cimport Model
from hedgerow.core.model.window cimport is_obsolete, list_live_slots, serial_at
from hedgerow.core.support.arrays cimport as_array
from hedgerow.core.support.bits cimport NONE, first_member, mix, next_member
from hedgerow.core.support.simd cimport BLOCK, DISTANCE_MAX, measure_block
from hedgerow.core.voices.adviser cimport Reply
from hedgerow.core.voices.moments cimport informs, standard_score

import numpy as np

from hedgerow.packing import pack, require, unpack, within

cdef enum:
    VOTERS = 10
    VACANT = 255
    NAMED = 253  # codes that fit in a byte, beside the next two and one for a missing value
    KEPT_UNNAMED = 253
    ASKED_UNNAMED = 254  # An unnamed category is like no other, not even another unnamed one.
    PLACES = 2048
    NEWEST = 512  # of those places

cdef const float PRIOR_VOTES = 0.2  # spread over the classes


cdef class Precedents(Adviser):
    def __cinit__(self):
        self.start_weight, self.after_trees = 0.25, True

    @staticmethod
    def most_bytes(extent):
        return PLACES * (extent.features + len(extent.categories) + 1) + 3 * extent.rows

    cdef Component copy(self):
        cdef Precedents other = Precedents(self.name, self.place)
        other.kept = self.kept
        return other

    cdef size_t nbytes(self) noexcept:
        return self.kept.points.nbytes() + self.kept.places.nbytes()

    cdef dict dump(self, const State* state):
        """A row is stored by its rank in the window, which is its slot once it is loaded."""
        cdef vector[int] live
        list_live_slots(&state.window, &live)
        slots = as_array(self.kept.slots.data(), self.kept.slots.size(), np.int32)
        ranks = np.searchsorted(as_array(live.data(), live.size(), np.int32), slots)
        return {
            "rows": pack(np.where(slots == NONE, NONE, ranks), "i4"),
            "features": pack(np.array(self.kept.features), "i4"),
        }

    cdef int load(self, const State* state, stored) except -1:
        slots, features = unpack(stored["rows"], "i4", -1), unpack(stored["features"], "i4", -1)
        rows = slots[slots != NONE].tolist()
        valid = len(slots) <= PLACES and within(slots, NONE, state.window.end - 1)
        require(valid and len(set(rows)) == len(rows), "a precedent is not in the window")
        valid = len(features) <= <int>state.ranges.size()
        require(valid and within(features, 0, <int>state.ranges.size() - 1), "a feature is unknown")
        self.kept.features = features.tolist()
        _write_points(&self.kept, state)
        self.kept.slots.resize(len(slots), NONE)
        for place, slot in enumerate(slots.tolist()):
            if slot != NONE:
                _insert_at(&self.kept, state, slot, place)
        return 0

    cdef int reset(self, const State* state) except -1 nogil:
        self.kept.slots.clear()
        self.kept.places.reset(1, NONE, 4096)
        self.kept.count = 0
        self.kept.members.assign(class_count(&state.schema), 0)
        return self.rescale(state)

    cdef int fit(self, const State* state) except -1 nogil:
        self.kept.members.resize(class_count(&state.schema))
        return self.rescale(state) if _count_wide(&self.kept, state) != self.kept.wide else 0

    cdef int rescale(self, const State* state) except -1 nogil:
        cdef const Kind* kinds = state.schema.kinds.data()
        cdef int feature
        self.kept.features.clear()
        for feature in range(<int>state.moments.size()):
            if informs(&kinds[feature]):
                self.kept.features.push_back(feature)
        return _write_points(&self.kept, state)

    cdef int learn(self, const Model* model, Row* row, int slot, int rows) except -1 nogil:
        """The row joins the newest. The one that it displaces there may join the sample."""
        if is_obsolete(model, slot):
            return 0
        cdef Kept* kept = &self.kept
        cdef uint64_t serial = serial_at(&model.window, slot)
        cdef int place = serial % NEWEST
        cdef int displaced = kept.slots[place] if place < <int>kept.slots.size() else NONE
        _insert_at(kept, model, slot, place)
        if displaced == NONE:
            return 0
        place = NEWEST + mix(model.options.seed, serial) % max(1, rows - NEWEST)
        cdef int vacant = _first_vacancy(kept)
        if vacant < PLACES or place < PLACES:
            _insert_at(kept, model, displaced, vacant if vacant < PLACES else place)
        return 0

    cdef int remove(self, const State* state, int slot, bint withdrawn) except -1 nogil:
        self.vacated = self.kept.places.row(slot)[0]
        return _remove(&self.kept, state, slot)

    cdef int replace(self, const Model* model, Row* row, int slot) except -1 nogil:
        return 0 if self.vacated == NONE else _insert_at(&self.kept, model, slot, self.vacated)

    cdef int drop_obsolete(self, const State* state) except -1 nogil:
        cdef int slot
        for slot in self.kept.slots:
            if slot != NONE and is_obsolete(state, slot):
                _remove(&self.kept, state, slot)
        return 0

    cdef int compact(self, const vector[int]& kept, const vector[int]& moved) except -1 nogil:
        cdef size_t place
        self.kept.places.keep(kept)
        for place in range(self.kept.slots.size()):
            if self.kept.slots[place] != NONE:
                self.kept.slots[place] = moved[self.kept.slots[place]]
        return 0

    cdef int predict(self, const State* state, Row* row, float* chances) except -1 nogil:
        if self.kept.features.empty():
            return Reply.NO_INPUTS
        if row.trees_are_sure or not self.kept.count:
            return Reply.NOT_NEEDED
        cdef Distances* distances = row.scratch[self.place].get[Distances]()
        cdef int nearest[VOTERS + 1]
        cdef int blocks = measure_distances(&self.kept, state, row.values.data(), distances)
        cdef int count = _find_nearest(distances.by_place.data(), blocks, nearest)
        _vote(&self.kept, state, nearest, count, chances)
        return Reply.ANSWERED


cdef inline bint _is_wide(const State* state, int feature) noexcept nogil:
    return state.schema.categories.row(feature).texts.size() > NAMED


cdef int _count_wide(const Kept* kept, const State* state) noexcept nogil:
    cdef size_t place
    cdef int count = 0
    for place in range(kept.features.size()):
        count += _is_wide(state, kept.features[place])
    return count


cdef int _write_points(Kept* kept, const State* state) except -1 nogil:
    """The numbers come first, then the categories of one byte, and then those of two."""
    cdef vector[int] features
    cdef int place, feature, section
    features.swap(kept.features)
    for section in range(3):
        for feature in features:
            if state.schema.kinds[feature].nominal + _is_wide(state, feature) == section:
                kept.features.push_back(feature)
    kept.wide = _count_wide(kept, state)
    kept.points.reset(BLOCK * (1 + kept.features.size() + kept.wide), VACANT, 4096)
    for place in range(<int>kept.slots.size()):
        if kept.slots[place] != NONE:
            _write_point(kept, state, place)
    return 0


cdef int _write_point(Kept* kept, const State* state, int place) except -1 nogil:
    cdef uint8_t* cells = kept.points.edit(place // BLOCK) + place % BLOCK
    cells[0] = 0
    _to_bytes(kept, state, state.window.values.row(kept.slots[place]), cells + BLOCK, BLOCK)
    return 0


cdef int _to_bytes(
    const Kept* kept, const State* state, Values values, uint8_t* cells, int step
) noexcept nogil:
    """Write a kept row's bytes or, with a step of 1, an object's. Return how many are numbers."""
    cdef int place, feature, code, numbers = 0, narrow = kept.features.size() - kept.wide
    cdef int unnamed = ASKED_UNNAMED if step == 1 else KEPT_UNNAMED
    cdef double value
    for place in range(<int>kept.features.size()):
        feature = kept.features[place]
        value = values[feature]
        if state.schema.kinds[feature].nominal:
            code = 255 if value != value else unnamed if value == UNNAMED else <int>value % NAMED
            cells[0], cells = code, cells + step
            if place >= narrow:
                cells[0], cells = <int>value // NAMED if value == value else 0, cells + step
            continue
        value = standard_score(&state.moments[feature], value) if value == value else 0
        cells[0] = <int>max(0.0, min(255.0, DEVIATION_STEPS * value + 128.5))
        cells, numbers = cells + step, numbers + 1
    return numbers


cdef inline int _first_vacancy(const Kept* kept) noexcept nogil:
    cdef int place = NEWEST if kept.count < PLACES else PLACES
    while place < <int>kept.slots.size() and kept.slots[place] != NONE:
        place += 1
    return place


cdef int _insert_at(Kept* kept, const State* state, int slot, int place) except -1 nogil:
    kept.slots.resize(max(<int>kept.slots.size(), place + 1), NONE)
    if kept.slots[place] != NONE:
        _remove(kept, state, kept.slots[place])
    kept.slots[place], kept.places.edit(slot)[0] = slot, place
    _count(kept, state, slot, 1)
    return _write_point(kept, state, place)


cdef int _remove(Kept* kept, const State* state, int slot) except -1 nogil:
    """The row need not be a precedent."""
    cdef int place = kept.places.row(slot)[0]
    if place != NONE:
        kept.places.edit(slot)[0] = kept.slots[place] = NONE
        kept.points.edit(place // BLOCK)[place % BLOCK] = VACANT
        _count(kept, state, slot, -1)
    return 0


cdef inline void _count(Kept* kept, const State* state, int slot, int change) noexcept nogil:
    cdef const uint64_t* labels = state.window.labels.row(slot)
    cdef int words = state.window.labels.width(), label = first_member(labels, words)
    kept.count += change
    while label != NONE:
        kept.members[label] += change
        label = next_member(labels, words, label)


cdef int measure_distances(
    const Kept* kept, const State* state, Values values, Distances* distances
) except -1 nogil:
    """Return the number of blocks."""
    cdef int block, narrow = kept.features.size() - kept.wide
    cdef int blocks = (kept.slots.size() + BLOCK - 1) // BLOCK
    distances.point.resize(narrow + 2 * kept.wide)
    distances.by_place.resize(blocks * (BLOCK + 1))
    cdef uint8_t* point = distances.point.data()
    cdef int numbers = _to_bytes(kept, state, values, point, 1)
    cdef uint16_t* by_place = distances.by_place.data()
    for block in range(blocks):
        by_place[blocks * BLOCK + block] = measure_block(
            kept.points.row(block), point, numbers, narrow, kept.wide, &by_place[block * BLOCK]
        )
    return blocks


cdef void _vote(
    const Kept* kept, const State* state, const int* nearest, int count, float* shares
) noexcept nogil:
    cdef int rank, label, words = state.window.labels.width(), classes = state.classes.size()
    cdef float vote, total = PRIOR_VOTES
    cdef const uint64_t* labels
    for label in range(classes):
        shares[label] = PRIOR_VOTES / (2 if state.options.multilabel else classes)
    for rank in range(count):
        labels = state.window.labels.row(kept.slots[nearest[rank]])
        label, vote = first_member(labels, words), <float>1 / (1 + rank)
        if not state.options.multilabel:  # Otherwise a class would gain by having come last.
            vote *= <float>state.classes[label].rows / kept.members[label]
            vote *= <float>kept.count / state.window.rows
        total += vote
        while label != NONE:
            shares[label] += vote
            label = next_member(labels, words, label)
    for label in range(classes):
        shares[label] /= total


cdef inline int _find_nearest(const uint16_t* distances, int blocks, int* nearest) noexcept nogil:
    """List the voters' places, nearest first. A key holds a distance above a place or a block."""
    cdef int nearest_blocks[VOTERS + 1]
    cdef int block, rank, place, searched = 0, count = 0, bound = DISTANCE_MAX - 1
    for block in range(blocks):
        searched = _rank(nearest_blocks, searched, distances[blocks * BLOCK + block] << 15 | block)
    if searched == VOTERS:
        bound = min(bound, nearest_blocks[VOTERS - 1] >> 15)
    for rank in range(searched):
        if nearest_blocks[rank] >> 15 > bound:
            break
        block = nearest_blocks[rank] & 0x7FFF
        for place in range(block * BLOCK, (block + 1) * BLOCK):
            if distances[place] <= bound:
                count = _rank(nearest, count, distances[place] << 15 | place)
                bound = min(bound, (nearest[VOTERS - 1] >> 15) - 1) if count == VOTERS else bound
    for rank in range(count):
        nearest[rank] &= 0x7FFF
    return count


cdef inline int _rank(int* least, int count, int key) noexcept nogil:
    """Put a key among the least so far, which are in order, and return their number."""
    cdef int place = count
    while place and least[place - 1] > key:
        least[place], place = least[place - 1], place - 1
    least[place] = key
    return min(count + 1, VOTERS)
