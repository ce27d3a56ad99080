"""The precedents: the labelled rows nearest to an object vote on its classes.

They are the newest rows, which follow a changing stream, and an even sample of the rest of the
window, which a sorted file cannot crowd out. Each value is kept as one byte, so that a distance
takes a few vector instructions and is the same on every processor.
"""

from libc.stdint cimport uint8_t, uint16_t, uint64_t

from hedgerow.core.lanes cimport BLOCK, DISTANCE_MAX, measure_block
from hedgerow.core.layout cimport NONE, Precedents, first_member, mix, next_member
from hedgerow.core.moments cimport informs, standard_score
from hedgerow.core.window cimport is_obsolete, serial_at

cdef enum:
    VOTERS = 10
    VACANT = 255

cdef const int PLACES = 2048
cdef const int NEWEST = 512  # of those places
cdef const float PRIOR_VOTES = 0.2  # spread over the classes
PRECEDENTS_MAX = PLACES


cdef int clear_precedents(State* state) except -1 nogil:
    cdef int slot
    for slot in state.precedents.slots:
        if slot != NONE:
            state.window.arrivals.edit(slot).precedent = NONE
    state.precedents.slots.clear()
    state.precedents.seated = 0
    state.precedents.members.assign(state.classes.size(), 0)
    return survey(state)


cdef int survey(State* state) except -1 nogil:
    """Take up the features, means and deviations as they are now."""
    cdef Precedents* its = &state.precedents
    cdef int nominal, feature
    its.features.clear()
    for nominal in range(2):
        for feature in range(<int>state.moments.size()):
            if state.schema.kinds[feature].nominal == nominal:
                if informs(&state.schema.kinds[feature]):
                    its.features.push_back(feature)
    return plot_all(state)


cdef int plot_all(State* state) except -1 nogil:
    cdef int place
    state.precedents.points.reset(BLOCK * (1 + state.precedents.features.size()), VACANT, 4096)
    for place in range(<int>state.precedents.slots.size()):
        if state.precedents.slots[place] != NONE:
            _plot(state, place)
    return 0


cdef int _plot(State* state, int place) except -1 nogil:
    cdef uint8_t* cells = state.precedents.points.edit(place // BLOCK) + place % BLOCK
    cells[0] = 0
    _coarsen(state, state.window.values.row(state.precedents.slots[place]), cells + BLOCK, BLOCK)
    return 0


cdef int _coarsen(const State* state, Values values, uint8_t* cells, int step) noexcept nogil:
    """Write each feature's byte, and return how many of them are numbers."""
    cdef const Precedents* its = &state.precedents
    cdef int place, feature, numbers = 0
    cdef double value
    for place in range(<int>its.features.size()):
        feature = its.features[place]
        value = values[feature]
        if state.schema.kinds[feature].nominal:
            cells[place * step] = <int>value % 255 if value == value else 255
            continue
        value = standard_score(&state.moments[feature], value) if value == value else 0
        cells[place * step] = <int>max(0.0, min(255.0, DEVIATION_STEPS * value + 128.5))
        numbers += 1
    return numbers


cdef int appoint(State* state, int slot, int rows) except -1 nogil:
    """Make the newest of the window's `rows` a precedent. The one it displaces may be sampled."""
    cdef Precedents* its = &state.precedents
    cdef uint64_t serial = serial_at(&state.window, slot)
    cdef int place = serial % NEWEST
    cdef int displaced = its.slots[place] if place < <int>its.slots.size() else NONE
    seat(state, slot, place)
    if displaced == NONE:
        return 0
    place = NEWEST + mix(state.options.seed, serial) % max(1, rows - NEWEST)
    cdef int vacant = _first_vacancy(its)
    if vacant < PLACES or place < PLACES:
        seat(state, displaced, vacant if vacant < PLACES else place)
    return 0


cdef inline int _first_vacancy(const Precedents* its) noexcept nogil:
    cdef int place = NEWEST if its.seated < PLACES else PLACES
    while place < <int>its.slots.size() and its.slots[place] != NONE:
        place += 1
    return place


cdef int seat(State* state, int slot, int place) except -1 nogil:
    cdef Precedents* its = &state.precedents
    its.slots.resize(max(<int>its.slots.size(), place + 1), NONE)
    if its.slots[place] != NONE:
        dismiss(state, its.slots[place])
    its.slots[place] = slot
    state.window.arrivals.edit(slot).precedent = place
    _count(state, slot, 1)
    return _plot(state, place)


cdef int dismiss(State* state, int slot) except -1 nogil:
    """Whether the row is a precedent or not."""
    cdef int place = state.window.arrivals.row(slot).precedent
    if place != NONE:
        state.window.arrivals.edit(slot).precedent = state.precedents.slots[place] = NONE
        state.precedents.points.edit(place // BLOCK)[place % BLOCK] = VACANT
        _count(state, slot, -1)
    return 0


cdef int dismiss_obsolete(State* state) except -1 nogil:
    cdef int slot
    for slot in state.precedents.slots:
        if slot != NONE and is_obsolete(state, slot):
            dismiss(state, slot)
    return 0


cdef inline void _count(State* state, int slot, int change) noexcept nogil:
    cdef const uint64_t* labels = state.window.labels.row(slot)
    cdef int words = state.window.labels.width(), label = first_member(labels, words)
    state.precedents.seated += change
    while label != NONE:
        state.precedents.members[label] += change
        label = next_member(labels, words, label)


cdef int measure(const State* state, Values values, Counsel* counsel) except -1 nogil:
    """Fill in the distances, and after them each block's least. Returns the number of blocks."""
    cdef const Precedents* its = &state.precedents
    cdef int block, features = its.features.size(), blocks = (its.slots.size() + BLOCK - 1) // BLOCK
    counsel.point.resize(features)
    counsel.distances.resize(blocks * (BLOCK + 1))
    cdef uint8_t* point = counsel.point.data()
    cdef int numbers = _coarsen(state, values, point, 1)
    cdef uint16_t* distances = counsel.distances.data()
    for block in range(blocks):
        distances[blocks * BLOCK + block] = measure_block(
            its.points.row(block), point, numbers, features, &distances[block * BLOCK]
        )
    return blocks


cdef bint consult_precedents(const State* state, Values values, Counsel* counsel) except -1 nogil:
    """Fill in each class's share of the votes, unless there is nothing to go by."""
    cdef const Precedents* its = &state.precedents
    if its.features.empty() or not its.seated:
        return False
    cdef int nearest[VOTERS + 1]
    cdef int blocks = measure(state, values, counsel)
    cdef int rank, label, count = _find_nearest(counsel.distances.data(), blocks, nearest)
    cdef int words = state.window.labels.width(), classes = state.classes.size()
    cdef float prior = PRIOR_VOTES / (2 if state.options.multilabel else classes)
    cdef float vote, total = PRIOR_VOTES
    cdef const uint64_t* labels
    counsel.votes.assign(classes, prior)
    for rank in range(count):
        labels = state.window.labels.row(its.slots[nearest[rank]])
        label, vote = first_member(labels, words), <float>1 / (1 + rank)
        if not state.options.multilabel:  # or a class would gain by having come last
            vote *= <float>state.classes[label].rows / its.members[label]
            vote *= <float>its.seated / state.window.rows
        total += vote
        while label != NONE:
            counsel.votes[label] += vote
            label = next_member(labels, words, label)
    for label in range(classes):
        counsel.votes[label] /= total
    return True


cdef inline int _find_nearest(const uint16_t* distances, int blocks, int* nearest) noexcept nogil:
    """Their places, in order. A key has a distance above a place, and near blocks come first."""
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
