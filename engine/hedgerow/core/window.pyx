"""The window of recent rows: their coming and going, their ids, and the totals over them."""

from cython.operator cimport dereference, preincrement
from libc.math cimport NAN
from libc.string cimport memcpy
from libcpp.unordered_map cimport unordered_map
from libcpp.utility cimport pair

from hedgerow.core.layout cimport NONE, Arrival, Class, bit, lowest_bit, mix

cdef const int PROTECTED_ROWS = 100  # of each class, so that a rare one keeps its rules
cdef const size_t VALUES_PAGE_BYTES = 32 << 10
cdef const size_t PAGE_BYTES = 8 << 10


cdef int open_window(Window* window) except -1 nogil:
    window.values.reset(0, NAN, VALUES_PAGE_BYTES)
    window.labels.reset(1, 0, PAGE_BYTES)
    window.arrivals.reset(1, Arrival(0, False), PAGE_BYTES)
    window.ids.reset(1, string(), PAGE_BYTES)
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


cdef int slot_of(Model* model, const string& id) noexcept nogil:
    """NONE unless a row in the window has this id."""
    cdef unordered_map[string, int].iterator found = model.slots_by_id.find(id)
    return NONE if found == model.slots_by_id.end() else dereference(found).second


cdef int append_row(
    Model* model, int64_t serial, Values values, const uint64_t* labels, const string& id
) except -1 nogil:
    """Return the row's slot."""
    cdef Window* window = &model.window
    cdef int slot = window.end
    memcpy(window.values.edit(slot), values, window.values.width() * sizeof(double))
    memcpy(window.labels.edit(slot), labels, window.labels.width() * sizeof(uint64_t))
    window.arrivals.edit(slot).serial = serial
    window.alive.edit(slot >> 6)[0] |= bit(slot)
    if not id.empty():
        window.ids.edit(slot).assign(id)
        model.slots_by_id.insert(pair[string, int](id, slot))
        window.id_bytes += id.size()
    window.end += 1
    _count(model, slot, 1)
    return slot


cdef int remove_row(Model* model, int slot) except -1 nogil:
    """The row's values and labels can still be read, for the repairs that follow."""
    cdef Window* window = &model.window
    _count(model, slot, -1)
    window.alive.edit(slot >> 6)[0] &= ~bit(slot)
    if not window.ids.row(slot).empty():
        window.id_bytes -= window.ids.row(slot).size()
        model.slots_by_id.erase(window.ids.row(slot)[0])
    return 0


cdef void _count(Model* model, int slot, int change) noexcept nogil:
    """Add a row to the totals of the window and of its classes (1), or take it away (-1)."""
    cdef Window* window = &model.window
    cdef Values values = window.values.row(slot)
    cdef uint64_t digest = serial_at(window, slot), remaining, value_bits
    cdef int feature, word, label
    cdef Class* about
    for feature in range(window.values.width()):
        if values[feature] == values[feature]:  # so a feature that appears later changes no hash
            memcpy(&value_bits, &values[feature], sizeof(double))
            digest += mix(value_bits, feature)
    for word in range(window.labels.width()):
        remaining = window.labels.row(slot)[word]
        while remaining:
            label = 64 * word + lowest_bit(remaining)
            remaining &= remaining - 1
            digest = mix(digest, label)
            about = &model.classes[label]
            about.rows += change
            about.learned += change > 0
            if change > 0 and about.rows == PROTECTED_ROWS + 1:
                window.evictable = window.oldest
    window.rows += change
    model.counters.rows_hash += digest * <uint64_t><int64_t>change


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
    cdef bint spare = is_alive(&model.window, slot)
    cdef uint64_t remaining
    cdef int word
    for word in range(model.window.labels.width()):
        remaining = model.window.labels.row(slot)[word]
        while spare and remaining:
            spare = model.classes[64 * word + lowest_bit(remaining)].rows > PROTECTED_ROWS
            remaining &= remaining - 1
    return spare


cdef int compact_if_sparse(Model* model) except -1 nogil:
    """Move the live rows to the front, once a fifth of the slots are spent. No result changes."""
    cdef Window* window = &model.window
    if window.end - window.rows <= window.rows // 4 + 64:
        return 0
    cdef vector[int] live, moved
    cdef int slot
    cdef size_t tree, leaf
    list_live_slots(window, &live)
    moved.assign(window.end, NONE)
    window.values.keep(live)
    window.labels.keep(live)
    window.arrivals.keep(live)
    window.ids.keep(live)
    window.alive.keep(vector[int]())
    for slot in range(window.rows):
        moved[live[slot]] = slot
        window.alive.edit(slot >> 6)[0] |= bit(slot)
    window.oldest, window.evictable, window.end = 0, 0, window.rows
    for tree in range(model.trees.size()):
        model.trees[tree].dropped.keep(live)
        for leaf in range(model.upkeep[tree].leaf_rows.size()):
            _renumber(&model.upkeep[tree].leaf_rows[leaf], moved)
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
