"""Two advisers that go by the cosine between vectors: each class's mean, and the nearest rows.

A mean knows a class from its first few rows, and the neighbours follow a class of any shape. Both
are worked out from the window in whole numbers, so they forget exactly, and order does not matter.
"""

from libc.math cimport rint, sqrt
from libc.stdint cimport int8_t, uint64_t
from libc.string cimport memset
from libcpp.algorithm cimport partial_sort, sort
from libcpp.string cimport string
from libcpp.utility cimport pair

from hedgerow.core.constants cimport Role
from hedgerow.core.inputs.schema cimport dimensions_of
from hedgerow.core.inputs.spelling cimport VECTOR_START, VECTOR_ZERO, dimensions_in
from hedgerow.core.inputs.texts cimport text_of
from hedgerow.core.model.component cimport Component
from hedgerow.core.model.row cimport Row
from hedgerow.core.model.state cimport Model
from hedgerow.core.model.window cimport is_alive, is_obsolete, list_live_slots, serial_at
from hedgerow.core.support.arrays cimport as_array
from hedgerow.core.support.bits cimport NONE, first_member, mix, next_member
from hedgerow.core.support.elementary cimport exp
from hedgerow.core.voices.adviser cimport Reply, to_chances

import numpy as np

from hedgerow.packing import pack, require, unpack, within


cdef extern from "simd.h" nogil:
    """
    FOR_EACH_PROCESSOR static int dot_bytes(const int16_t *steps, const char *bytes, int count) {
        int sum = 0;
        for (int at = 0; at < count; at++) sum += steps[at] * (int16_t)(uint8_t)bytes[at];
        return sum;
    }

    // Every term is a whole number that a double holds, so the order of the sum cannot matter.
    FOR_EACH_PROCESSOR static double dot_whole(const int16_t *steps, const double *sums, int size) {
        double sum = 0;
    #pragma omp simd reduction(+ : sum)
        for (int at = 0; at < size; at++) sum += steps[at] * sums[at];
        return sum;
    }

    FOR_EACH_PROCESSOR static int squared_distance(const int8_t *a, const int8_t *b, int count) {
        int sum = 0;
        for (int at = 0; at < count; at++) {
            int16_t difference = a[at] - b[at];
            sum += difference * difference;
        }
        return sum;
    }
    """
    int squared_distance(const int8_t* a, const int8_t* b, int count)
    int dot_bytes(const int16_t* steps, const char* bytes, int count)
    double dot_whole(const int16_t* steps, const double* sums, int count)

cdef enum:
    VOTERS = 10
    YOUNG_ROWS = 10
    SKETCH = 128  # bytes
    SHORTLIST = 64
    SEARCHED = 16384  # of the newest rows, and as many of the others, so that the time is bounded
    PAGE_BYTES = 4096

cdef const double UNIT = 4096  # the length that a vector has in a sum
cdef const float MEAN_SHARPNESS = 25  # logits for a cosine of 1
cdef const float HEAD_START = 7  # in logits; half of it is left at YOUNG_ROWS
cdef const float VOTE_SHARPNESS = 15
cdef const float PRIOR_VOTES = 0.2  # spread over the classes, where the nearest row has 1


cdef struct Search:  # the work on one object
    vector[Direction] directions
    vector[pair[int, int]] shortlist  # a distance between sketches, and a slot negated
    vector[pair[float, int]] found  # a cosine and a slot, both negated
    # Weighing an object's clues scores it many times, with the same vectors. These show that.
    vector[int16_t] searched_steps
    int64_t searched_version


cdef class VectorAdviser(Adviser):
    """What the two share: which rows count, and the lengths of their vectors."""

    def __cinit__(self):
        self.after_trees = True  # No derived feature needs it, so it is not asked while relearning.

    @staticmethod
    def most_bytes(extent):
        return 4 * len(extent.dimensions) * extent.rows

    cdef Component copy(self):
        cdef VectorAdviser other = type(self)(self.name, self.place)
        other.features, other.scales, other.version = self.features, self.scales, self.version
        return other

    cdef size_t nbytes(self) noexcept:
        return self.scales.nbytes()

    cdef dict dump(self, const State* state):
        """Only the ranks of the rows that do not count are stored."""
        cdef vector[int] live, ranks
        cdef size_t rank
        list_live_slots(&state.window, &live)
        for rank in range(live.size()):
            if not _is_counted(&self.scales, live[rank]):
                ranks.push_back(rank)
        return {"left_out": pack(as_array(ranks.data(), ranks.size(), np.int32), "i4")}

    cdef int load(self, const State* state, stored) except -1:
        left_out = unpack(stored["left_out"], "i4", -1)
        require(within(left_out, 0, state.window.end - 1), "a vector's row is not in the window")
        self.reset(state)
        for slot in np.setdiff1d(np.arange(state.window.end), left_out).tolist():
            self.count(state, slot, 1)
        return 0

    cdef int reset(self, const State* state) except -1 nogil:
        self.version += 1
        self.features.clear()
        self.scales.reset(0, 0, PAGE_BYTES)
        return self.fit(state)

    cdef int fit(self, const State* state) except -1 nogil:
        cdef int feature, first = 0 if self.features.empty() else self.features.back() + 1
        for feature in range(first, <int>state.schema.kinds.size()):
            if state.schema.kinds[feature].role == Role.VECTOR:
                self.features.push_back(feature)
        self.scales.widen(self.features.size())
        return 0

    cdef int learn(self, const Model* model, Row* row, int slot, int rows) except -1 nogil:
        return 0 if is_obsolete(model, slot) else self.count(model, slot, 1)

    cdef int replace(self, const Model* model, Row* row, int slot) except -1 nogil:
        return self.count(model, slot, 1)

    cdef int remove(self, const State* state, int slot, bint withdrawn) except -1 nogil:
        return self.count(state, slot, -1)

    cdef int drop_obsolete(self, const State* state) except -1 nogil:
        cdef int slot
        for slot in range(state.window.oldest, state.window.end):
            if is_alive(&state.window, slot) and is_obsolete(state, slot):
                self.count(state, slot, -1)
        return 0

    cdef int compact(self, const vector[int]& kept, const vector[int]& moved) except -1 nogil:
        self.version += 1
        self.scales.keep(kept)
        return 0

    cdef int count(self, const State* state, int slot, int sign) except -1 nogil:
        """Add a row of the window or, if the sign is -1, take it away."""
        cdef vector[Direction] directions
        cdef size_t place
        self.version += 1
        if sign > 0:
            self.list_directions(state, state.window.texts.row(slot), &directions)
            for place in range(directions.size()):
                self.scales.edit(slot)[directions[place].place] = directions[place].scale
        for place in range(self.features.size()):
            if self.scales.row(slot)[place]:
                self.tally(state, slot, place, sign)
                self.scales.edit(slot)[place] *= sign > 0
        return 0

    cdef int tally(self, const State* state, int slot, int place, int sign) except -1 nogil:
        return 0

    cdef int list_directions(
        self, const State* state, const vector[Text]* texts, vector[Direction]* directions
    ) except -1 nogil:
        """Leave out the vectors that are missing, banned or all zero."""
        cdef const char* cells
        cdef Direction* its
        cdef int place, at, feature, squares
        directions.clear()
        for place in range(<int>self.features.size()):
            feature = self.features[place]
            cells = _cells(state, texts, feature)
            if cells == NULL or state.schema.kinds[feature].banned:
                continue
            directions.resize(directions.size() + 1)
            its, squares = &directions.back(), 0
            its.feature, its.place, its.total = feature, place, 0
            its.steps.resize(dimensions_of(&state.schema, feature))
            for at in range(<int>its.steps.size()):
                its.steps[at] = cells[at] - VECTOR_ZERO
                its.total += its.steps[at]
                squares += its.steps[at] * its.steps[at]
            if squares:
                its.scale = 1 / sqrt(squares)
            else:
                directions.pop_back()
        return 0

    cdef float likeness(
        self, const State* state, const vector[Direction]* directions, int slot
    ) noexcept nogil:
        """The mean cosine with a row's vectors, where one that does not count has 0."""
        cdef const Direction* its
        cdef const char* cells
        cdef float scale, total = 0
        cdef size_t place
        cdef int product
        for place in range(directions.size()):
            its = &directions[0][place]
            scale = self.scales.row(slot)[its.place]
            if scale:
                cells = _bytes_of(state.window.texts.row(slot), its.feature)
                product = dot_bytes(its.steps.const_data(), cells, its.steps.size())
                total += (product - VECTOR_ZERO * its.total) * its.scale * scale
        return total / directions.size()


cdef class ClassMeans(VectorAdviser):
    # By place, a row for each class: the length of its sum of vectors, and then that sum.
    cdef vector[Pages[double]] sums

    def __cinit__(self):
        self.start_weight = 0.7

    @staticmethod
    def most_bytes(extent):
        return VectorAdviser.most_bytes(extent) + 10 * sum(extent.dimensions) * extent.classes

    cdef Component copy(self):
        cdef ClassMeans other = VectorAdviser.copy(self)
        other.sums = self.sums
        return other

    cdef size_t nbytes(self) noexcept:
        cdef size_t place, total = self.scales.nbytes()
        for place in range(self.sums.size()):
            total += self.sums[place].nbytes()
        return total

    cdef int reset(self, const State* state) except -1 nogil:
        self.sums.clear()
        return VectorAdviser.reset(self, state)

    cdef int tally(self, const State* state, int slot, int place, int sign) except -1 nogil:
        cdef const uint64_t* labels = state.window.labels.row(slot)
        cdef const char* cells = _bytes_of(state.window.texts.row(slot), self.features[place])
        cdef int at, dimensions = dimensions_of(&state.schema, self.features[place])
        cdef int words = state.window.labels.width(), label = first_member(labels, words)
        cdef double squares, scale = sign * UNIT * self.scales.row(slot)[place]
        cdef double* sums
        self.sums.resize(self.features.size())
        self.sums[place].widen(1 + dimensions)
        while label != NONE:
            sums, squares = self.sums[place].edit(label), 0  # Its length comes first.
            for at in range(dimensions):
                sums[1 + at] += rint(scale * (cells[at] - VECTOR_ZERO))
                squares += sums[1 + at] * sums[1 + at]
            sums[0], label = sqrt(squares), next_member(labels, words, label)
        return 0

    cdef int predict(self, const State* state, Row* row, float* chances) except -1 nogil:
        """With several classes a row, no class is another's rival, so this says nothing."""
        cdef vector[Direction]* directions = &row.scratch[self.place].get[Search]().directions
        cdef const Direction* its
        cdef const double* sums
        cdef double cosines
        cdef size_t label, place
        self.list_directions(state, &row.texts, directions)
        if directions.empty() or self.sums.empty() or state.options.multilabel:
            return Reply.NO_INPUTS
        for label in range(state.classes.size()):
            cosines = 0
            for place in range(directions.size()):
                its = &directions[0][place]
                sums = self.sums[its.place].row(label)
                if sums[0]:
                    cosines += (
                        dot_whole(its.steps.const_data(), sums + 1, its.steps.size())
                        * its.scale / sums[0]
                    )
            chances[label] = MEAN_SHARPNESS * cosines / directions.size()
            chances[label] += _head_start(state, label)
        to_chances(state, chances, chances)
        return Reply.ANSWERED


cdef class Neighbours(VectorAdviser):
    """The window's vectors are scattered in memory, so it first compares short sketches of them.

    A sketch adds up the dimensions with random signs, as Charikar, Chen and Farach-Colton's does.
    """

    cdef Pages[int8_t] sketches  # by slot

    def __cinit__(self):
        self.start_weight = 0.6

    @staticmethod
    def most_bytes(extent):
        return VectorAdviser.most_bytes(extent) + SKETCH * extent.rows

    cdef Component copy(self):
        cdef Neighbours other = VectorAdviser.copy(self)
        other.sketches = self.sketches
        return other

    cdef size_t nbytes(self) noexcept:
        return self.scales.nbytes() + self.sketches.nbytes()

    cdef int reset(self, const State* state) except -1 nogil:
        self.sketches.reset(SKETCH, 0, 4 * PAGE_BYTES)
        return VectorAdviser.reset(self, state)

    cdef int compact(self, const vector[int]& kept, const vector[int]& moved) except -1 nogil:
        self.sketches.keep(kept)
        return VectorAdviser.compact(self, kept, moved)

    cdef int tally(self, const State* state, int slot, int place, int sign) except -1 nogil:
        cdef vector[Direction] directions
        if sign > 0:
            self.list_directions(state, state.window.texts.row(slot), &directions)
        _sketch(&directions, self.sketches.edit(slot))
        return 0

    cdef int predict(self, const State* state, Row* row, float* chances) except -1 nogil:
        cdef Search* search = row.scratch[self.place].get[Search]()
        cdef int label, words = state.window.labels.width(), classes = state.classes.size()
        cdef float vote, total = PRIOR_VOTES
        cdef const uint64_t* labels
        cdef pair[float, int] voter
        self.list_directions(state, &row.texts, &search.directions)
        if search.directions.empty() or not self.find_nearest(state, search):
            return Reply.NO_INPUTS
        for label in range(classes):
            chances[label] = PRIOR_VOTES / (2 if state.options.multilabel else classes)
        for voter in search.found:
            labels = state.window.labels.row(-voter.second)
            label = first_member(labels, words)
            vote = VOTE_SHARPNESS * (search.found[0].first - voter.first)
            vote = exp(vote if state.options.multilabel else vote + _head_start(state, label))
            total += vote
            while label != NONE:
                chances[label] += vote
                label = next_member(labels, words, label)
        for label in range(classes):
            chances[label] /= total
        return Reply.ANSWERED

    cdef int find_nearest(self, const State* state, Search* search) except -1 nogil:
        cdef pair[int, int] near
        cdef float cosine
        cdef vector[int16_t] steps
        cdef Direction its
        for its in search.directions:
            steps.push_back(its.place)
            steps.insert(steps.end(), its.steps.begin(), its.steps.end())
        if search.searched_version == self.version and search.searched_steps == steps:
            return search.found.size()
        search.searched_steps, search.searched_version = steps, self.version
        self.make_shortlist(state, search)
        search.found.clear()
        for near in search.shortlist:
            cosine = self.likeness(state, &search.directions, -near.second)
            search.found.push_back(pair[float, int](-cosine, near.second))
        sort(search.found.begin(), search.found.end())
        search.found.resize(min(<int>VOTERS, <int>search.found.size()))
        return search.found.size()

    cdef int make_shortlist(self, const State* state, Search* search) except -1 nogil:
        cdef vector[pair[int, int]]* rows = &search.shortlist
        cdef uint64_t one_in = 1 + max(0, state.window.rows - SEARCHED - 1) // SEARCHED
        cdef int slot, distance, passed = 0
        cdef int8_t sketch[SKETCH]
        _sketch(&search.directions, sketch)
        rows.clear()
        for slot in range(state.window.end - 1, state.window.oldest - 1, -1):
            if not _is_counted(&self.scales, slot):
                continue
            passed += 1
            if passed <= SEARCHED or mix(0, serial_at(&state.window, slot)) % one_in == 0:
                distance = squared_distance(sketch, self.sketches.row(slot), SKETCH)
                rows.push_back(pair[int, int](distance, -slot))
        cdef int count = min(<int>SHORTLIST, <int>rows.size())
        partial_sort(rows.begin(), rows.begin() + count, rows.end())
        rows.resize(count)
        return 0


cdef inline float _head_start(const State* state, int label) noexcept nogil:
    """Logits for a class of few rows, which the other voices have yet to learn and would veto."""
    cdef float rows = state.classes[label].rows / <float>YOUNG_ROWS
    return HEAD_START / (1 + rows * rows) if rows else 0


cdef void _sketch(const vector[Direction]* directions, int8_t* sketch) noexcept nogil:
    cdef const Direction* its
    cdef float sums[SKETCH]
    cdef size_t place, at
    memset(sums, 0, sizeof(sums))
    for place in range(directions.size()):
        its = &directions[0][place]
        for at in range(its.steps.size()):
            sums[(at + SKETCH // 3 * its.place) % SKETCH] += (
                its.steps[at] * (its.scale if mix(its.place, at) & 1 else -its.scale)
            )
    for at in range(<size_t>SKETCH):
        sketch[at] = <int8_t>max(-127.0, min(127.0, rint(127 * sums[at])))


cdef inline bint _is_counted(const Pages[float]* scales, int slot) noexcept nogil:
    cdef int place
    for place in range(scales.width()):
        if scales.row(slot)[place]:
            return True
    return False


cdef const char* _cells(const State* state, const vector[Text]* texts, int feature) noexcept nogil:
    """A vector's bytes, unless it is missing or, as in a damaged snapshot, of another size."""
    cdef const string* text = text_of(state, NULL, texts, feature)
    cdef int dimensions = dimensions_of(&state.schema, feature)
    if text == NULL or not dimensions or dimensions_in(text[0]) != dimensions:
        return NULL
    return text.data() + VECTOR_START


cdef inline const char* _bytes_of(const vector[Text]* texts, int feature) noexcept nogil:
    """Those of a vector that is counted, and so is known to be there."""
    cdef const Text* text = texts.const_data()
    while text.feature != feature:
        text += 1
    return text.text.data() + VECTOR_START
