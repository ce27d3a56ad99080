"""The window of recent rows: their coming and going, their ids, and the totals over them."""

from cython.operator cimport dereference, preincrement
from libc.math cimport NAN
from libc.stdint cimport uint16_t
from libc.string cimport memcpy
from libcpp.algorithm cimport lower_bound
from libcpp.unordered_map cimport unordered_map
from libcpp.utility cimport pair

from hedgerow.core.answers.structs cimport ObjectGroup
from hedgerow.core.inputs.schema cimport UNNAMED
from hedgerow.core.inputs.texts cimport hash_row
from hedgerow.core.model.component cimport Component
from hedgerow.core.model.state cimport Arrival
from hedgerow.core.support.bits cimport NONE, bit, first_member, mix, next_member
from hedgerow.core.trees.structs cimport COUNTED, HeldWords

cdef const int PROTECTED_ROWS = 100  # of each class, so that a rare one keeps its rules
cdef const int HASH_ROW_CELLS = 1024
cdef const int HASH_CELLS_PER_ROW = 16  # under 1% of fresh rows then pass for repeats
cdef const size_t VALUES_PAGE_BYTES = 32 << 10
cdef const size_t PAGE_BYTES = 8 << 10


cdef int init_window(Window* window) except -1 nogil:
    window.values.reset(0, NAN, VALUES_PAGE_BYTES)
    window.labels.reset(1, 0, PAGE_BYTES)
    window.arrivals.reset(1, Arrival(0, 0, NONE, ObjectGroup.PARTIAL, False), PAGE_BYTES)
    window.ids.reset(1, string(), PAGE_BYTES)
    window.texts.reset(1, vector[Text](), PAGE_BYTES // 8)
    window.answers.reset(0, 0, PAGE_BYTES)
    window.hashes.reset(HASH_ROW_CELLS, 0, PAGE_BYTES)
    window.hash_cells = HASH_ROW_CELLS
    window.alive.reset(1, 0, PAGE_BYTES // 8)
    return 0


cdef int list_live_slots(const Window* window, vector[int]* slots) except -1 nogil:
    cdef int slot
    slots.clear()
    slots.reserve(window.rows)
    for slot in range(window.oldest, window.end):
        if is_alive(window, slot):
            slots.push_back(slot)
    return 0


cdef int slot_by_rank(const Model* model, int rank) noexcept nogil:
    """The slot of the live row that has so many live ones before it."""
    cdef int middle, low = 0, high = model.holes.size()
    if not high or model.holes[high - 1] < rank + high:
        return rank + high
    while low < high:  # for the number of holes before it
        middle = (low + high) // 2
        if model.holes[middle] - middle <= rank:
            low = middle + 1
        else:
            high = middle
    return rank + low


cdef bint is_obsolete(const State* state, int slot) noexcept nogil:
    """Whether drift has dropped a row from the tree of its class."""
    if not state.totals.drift_alarms or state.trees.empty():
        return False
    cdef int label = first_member(state.window.labels.row(slot), state.window.labels.width())
    cdef int tree = 0 if state.mirrored else max(0, label) * state.options.trees_per_class
    return state.trees[tree].dropped.row(slot)[0] != COUNTED


cdef int read_row(const State* state, int slot, Row* row) except -1 nogil:
    """Take a row of the window in hand."""
    cdef Values values = state.window.values.row(slot)
    cdef const uint64_t* labels = state.window.labels.row(slot)
    row.values.assign(<double*>values, <double*>values + state.window.values.width())
    row.labels.assign(<uint64_t*>labels, <uint64_t*>labels + state.window.labels.width())
    row.texts = state.window.texts.row(slot)[0]
    return 0


cdef int slot_of(Model* model, const string& id) noexcept nogil:
    """NONE unless a row in the window has this id."""
    if id.empty():
        return NONE
    cdef unordered_map[string, int].iterator found = model.slots_by_id.find(id)
    return NONE if found == model.slots_by_id.end() else dereference(found).second


cdef int append_row(
    Model* model,
    int64_t serial,
    Values values,
    const vector[Text]* texts,
    const uint64_t* labels,
    const string& id,
) except -1 nogil:
    """Return the row's slot."""
    cdef Window* window = &model.window
    window.arrivals.edit(window.end).serial = serial
    window.end += 1
    fill_slot(model, window.end - 1, values, texts, labels, id)
    return window.end - 1


cdef int fill_slot(
    Model* model,
    int slot,
    Values values,
    const vector[Text]* texts,
    const uint64_t* labels,
    const string& id,
) except -1 nogil:
    """Put a row into an empty slot, whose serial it takes."""
    cdef Window* window = &model.window
    if window.values.width():  # or `values` may be NULL, which memcpy must never be given
        memcpy(window.values.edit(slot), values, window.values.width() * sizeof(double))
    memcpy(window.labels.edit(slot), labels, window.labels.width() * sizeof(uint64_t))
    window.alive.edit(slot >> 6)[0] |= bit(slot)
    window.evictable = min(window.evictable, slot)
    if not model.holes.empty() and slot <= model.holes.back():
        model.holes.erase(lower_bound(model.holes.begin(), model.holes.end(), slot))
    if not texts.empty():
        set_texts(window, slot, texts)
    if not id.empty():
        window.ids.edit(slot).assign(id)
        model.slots_by_id.insert(pair[string, int](id, slot))
        window.id_bytes += id.size()
    window.arrivals.edit(slot).hash = hash_row(model, values, texts)
    return _count(model, slot, 1)


cdef int set_texts(Window* window, int slot, const vector[Text]* texts) except -1 nogil:
    cdef vector[Text] copy = texts[0]
    window.text_bytes += _bytes_of(texts) - _bytes_of(window.texts.row(slot))
    window.texts.edit(slot).swap(copy)
    return 0


cdef int64_t _bytes_of(const vector[Text]* texts) noexcept nogil:
    cdef int64_t total = 0
    cdef size_t place
    for place in range(texts.size()):
        total += sizeof(Text) + texts[0][place].text.size()
    return total


cdef int remove_row(Model* model, int slot) except -1 nogil:
    """The row's values and labels can still be read, for the repairs that follow."""
    cdef Window* window = &model.window
    cdef vector[Text] none
    _count(model, slot, -1)
    if model.holes.empty() or slot > model.holes.back():
        model.holes.push_back(slot)
    else:
        model.holes.insert(lower_bound(model.holes.begin(), model.holes.end(), slot), slot)
    if not window.texts.row(slot).empty():
        set_texts(window, slot, &none)
    window.alive.edit(slot >> 6)[0] &= ~bit(slot)
    if not window.ids.row(slot).empty():
        window.id_bytes -= window.ids.row(slot).size()
        model.slots_by_id.erase(window.ids.row(slot)[0])
    return 0


cdef int recount(Model* model) except -1 nogil:
    """Work out the totals and the hashes again, after a change to what they rest on."""
    cdef size_t label, feature, code
    cdef int slot
    model.window.rows, model.window.evictable, model.counters.rows_hash = 0, 0, 0
    _clear_hashes(model)
    for label in range(model.classes.size()):
        model.classes[label].rows = 0
    for feature in range(model.category_rows.size()):
        model.categories_in_use[feature] = 0
        for code in range(model.category_rows[feature].size()):
            model.category_rows[feature][code] = 0
    for slot in range(model.window.end):
        if is_alive(&model.window, slot):
            model.window.arrivals.edit(slot).hash = hash_row(
                model, model.window.values.row(slot), model.window.texts.row(slot)
            )
            _count(model, slot, 1)
    return 0


cdef int fit_hashes(Model* model) except -1 nogil:
    """The filter's size follows from stored counts alone, so a loaded model has the same one."""
    cdef int slot
    if model.window.hash_cells != _hash_cells(model):
        _clear_hashes(model)
        for slot in range(model.window.end):
            if is_alive(&model.window, slot):
                _count_hash(&model.window, slot, 1)
    return 0


cdef int _clear_hashes(Model* model) except -1 nogil:
    model.window.hashes.reset(HASH_ROW_CELLS, 0, PAGE_BYTES)
    model.window.hash_cells = _hash_cells(model)
    return 0


cdef inline int _count_hash(Window* window, int slot, int change) except -1 nogil:
    cdef uint64_t hashed = window.arrivals.row(slot).hash
    cdef uint16_t* cells = window.hashes.edit(_hash_row_of(window, hashed))
    cdef int turn
    for turn in range(3):
        cells[_hash_cell(hashed, turn)] += change
    return 0


cdef inline int _hash_cells(const Model* model) noexcept nogil:
    cdef int64_t rows = min(model.counters.learned, model.window.row_limit)
    cdef int cells = HASH_ROW_CELLS
    while cells < HASH_CELLS_PER_ROW * rows:
        cells *= 2
    return cells


cdef inline size_t _hash_row_of(const Window* window, uint64_t hashed) noexcept nogil:
    return (hashed >> 32 & (window.hash_cells - 1)) // HASH_ROW_CELLS


cdef inline size_t _hash_cell(uint64_t hashed, int turn) noexcept nogil:
    """A hash has three cells in one run of 32, which is one load from memory."""
    return (hashed & (HASH_ROW_CELLS - 32)) + (hashed >> 10 + 5 * turn & 31)


cdef bint holds_hash(const Window* window, uint64_t hashed) noexcept nogil:
    cdef const uint16_t* cells = window.hashes.row(_hash_row_of(window, hashed))
    cdef int turn
    for turn in range(3):
        if not cells[_hash_cell(hashed, turn)]:
            return False
    return True


cdef int _count(Model* model, int slot, int change) except -1 nogil:
    """Add a row to the totals of the window, its classes and categories (1), or take it away."""
    cdef Window* window = &model.window
    cdef Values values = window.values.row(slot)
    cdef const uint64_t* labels = window.labels.row(slot)
    cdef uint64_t digest = serial_at(window, slot), value_bits
    cdef int feature, label = first_member(labels, window.labels.width())
    cdef HeldWords nominal
    cdef int* rows
    _count_hash(window, slot, change)
    for feature in range(window.values.width()):
        # So that no feature which appears later changes a row's hash.
        if values[feature] == values[feature] and not model.schema.kinds[feature].from_past:
            memcpy(&value_bits, &values[feature], sizeof(double))
            digest += mix(value_bits, feature)
    for nominal in model.held_words:
        if values[nominal.feature] < UNNAMED:
            rows = &model.category_rows[nominal.feature][<int>values[nominal.feature]]
            model.categories_in_use[nominal.feature] += (rows[0] + change > 0) - (rows[0] > 0)
            rows[0] += change
            if not rows[0]:
                model.emptied.push_back(
                    pair[int, int](nominal.feature, <int>values[nominal.feature])
                )
    while label != NONE:
        digest = mix(digest, label)
        model.classes[label].rows += change
        if change > 0 and model.classes[label].rows == PROTECTED_ROWS + 1:
            window.evictable = window.oldest
        label = next_member(labels, window.labels.width(), label)
    window.rows += change
    model.counters.rows_hash += digest * <uint64_t><int64_t>change
    return 0


cdef int next_to_evict(Model* model) noexcept nogil:
    """The oldest row whose classes can all spare it; failing that, the oldest."""
    cdef Window* window = &model.window
    while not is_alive(window, window.oldest):
        window.oldest += 1
    window.evictable = max(window.evictable, window.oldest)
    while window.evictable < window.end and not _can_spare(model, window.evictable):
        window.evictable += 1
    return window.evictable if window.evictable < window.end else window.oldest


cdef bint _can_spare(const Model* model, int slot) noexcept nogil:
    cdef const uint64_t* labels = model.window.labels.row(slot)
    cdef int words = model.window.labels.width(), label = first_member(labels, words)
    while label != NONE and model.classes[label].rows > PROTECTED_ROWS:
        label = next_member(labels, words, label)
    return label == NONE and is_alive(&model.window, slot)


cdef int compact_if_sparse(Model* model) except -1 nogil:
    """Move the live rows to the front, once a fifth of the slots are spent. No result changes."""
    cdef Window* window = &model.window
    if window.end - window.rows <= window.rows // 4 + 64:
        return 0
    cdef vector[int] live, moved
    cdef int slot
    cdef size_t tree, leaf
    cdef void* component
    list_live_slots(window, &live)
    moved.assign(window.end, NONE)
    window.values.keep(live)
    window.labels.keep(live)
    window.arrivals.keep(live)
    window.ids.keep(live)
    window.texts.keep(live)
    window.answers.keep(live)
    model.holes.clear()
    window.alive.keep(vector[int]())
    for slot in range(window.rows):
        moved[live[slot]] = slot
        window.alive.edit(slot >> 6)[0] |= bit(slot)
    for component in model.components:
        (<Component>component).compact(live, moved)
    window.oldest, window.evictable, window.end = 0, 0, window.rows
    for tree in range(model.trees.size()):
        model.trees[tree].dropped.keep(live)
        for leaf in range(model.tree_indexes[tree].leaf_rows.size()):
            _renumber(&model.tree_indexes[tree].leaf_rows[leaf], moved)
    cdef unordered_map[string, int].iterator named = model.slots_by_id.begin()
    while named != model.slots_by_id.end():
        dereference(named).second = moved[dereference(named).second]
        preincrement(named)
    return 0


cdef int _renumber(vector[int]* leaf_rows, const vector[int]& moved) except -1 nogil:
    cdef int entry, kept = 0
    for entry in leaf_rows[0]:
        leaf_rows[0][kept] = 2 * moved[entry >> 1] + (entry & 1)
        kept += moved[entry >> 1] != NONE
    leaf_rows.resize(kept)
    if leaf_rows.capacity() > 2 * leaf_rows.size():
        leaf_rows.shrink_to_fit()
    return 0
