"""Teach the advisers a new row, make them unlearn some, or teach them the whole window anew."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from hedgerow.core.features.derivation cimport derive
from hedgerow.core.model.row cimport Row
from hedgerow.core.model.runs cimport is_sorted
from hedgerow.core.model.window cimport list_live_slots, read_row
from hedgerow.core.voices.adviser cimport Adviser, ask_advisers
from hedgerow.core.voices.mixer cimport init_weights, relax_weights
from hedgerow.core.voices.moments cimport measure_moments

cdef const int REHEARSALS = 1  # for each new row
cdef const int SORTED_REHEARSALS = 8  # for each row of a sorted file, or withdrawn
cdef const int RESCALE_ROWS = 2048  # between two measurements of a large window's moments
cdef const int RETEACH_SHARE = 16  # once one row in so many was withdrawn, which bounds the cost


cdef int teach_advisers(Model* model, int slot, bint drifted) except -1 nogil:
    """Teach them the row in hand, which is the window's newest."""
    cdef int64_t learned = model.counters.learned
    cdef int times = SORTED_REHEARSALS if is_sorted(&model.counters) else REHEARSALS
    cdef void* adviser
    for adviser in model.advisers:
        if drifted:
            (<Adviser>adviser).drop_obsolete(model)
        (<Adviser>adviser).learn(model, &model.row, slot, model.window.rows)
    if learned >= model.counters.next_rescale:
        measure_moments(model)
        for adviser in model.advisers:
            (<Adviser>adviser).rescale(model)
        model.counters.next_rescale = learned + min(RESCALE_ROWS, 1 + model.window.rows // 4)
    return _rehearse(model, model.window.rows, learned, times)


cdef int _rehearse(Model* model, int rows, int64_t seed, int times) except -1 nogil:
    cdef void* adviser
    for adviser in model.advisers:
        (<Adviser>adviser).rehearse(model, rows, seed, times)
    return 0


cdef int unlearn(Model* model, int rows) except -1 nogil:
    """Follow rows that were forgotten or corrected.

    A weight cannot give back what one row added, so other rows are rehearsed to outweigh it.
    """
    if model.advisers.empty() or not rows:
        return 0
    model.counters.withdrawn += rows
    if model.counters.withdrawn * RETEACH_SHARE >= model.window.rows:
        init_weights(model)
        return reteach_advisers(model, False)
    for _ in range(rows):
        relax_weights(model)
    return _rehearse(model, model.window.rows, -model.counters.withdrawn, rows * SORTED_REHEARSALS)


cdef int reteach_advisers(Model* model, bint suggesting) except -1 nogil:
    """If `suggesting`, the features that come from the advisers are also worked out again."""
    cdef vector[int] slots
    cdef void* adviser
    cdef int rank, slot
    cdef Row row
    list_live_slots(&model.window, &slots)
    model.counters.withdrawn = 0
    measure_moments(model)
    for adviser in model.advisers:
        (<Adviser>adviser).reset(model)
    for rank in range(<int>slots.size()):
        slot = slots[rank]
        read_row(model, slot, &row)
        row.text_chances.clear()
        ask_advisers(model, &row, False)
        if suggesting:
            derive(model, &row, True)
            memcpy(model.window.values.edit(slot), row.values.data(), 8 * row.values.size())
        for adviser in model.advisers:
            (<Adviser>adviser).learn(model, &row, slot, rank + 1)
        _rehearse(model, rank + 1 if suggesting else slots.size(), rank, REHEARSALS)
    return 0
