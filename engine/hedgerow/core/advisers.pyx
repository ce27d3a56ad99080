"""Teach the advisers: the row in hand, or the whole window anew."""

from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from hedgerow.core.derived cimport suggest
from hedgerow.core.layout cimport Counsel, Moments
from hedgerow.core.moments cimport note_moments
from hedgerow.core.precedents cimport appoint, clear_precedents, survey
from hedgerow.core.runs cimport is_sorted
from hedgerow.core.scorecard cimport (
    clear_scorecard, consult_scorecard, count_terms, descend, rehearse
)
from hedgerow.core.track_records cimport enter_row
from hedgerow.core.window cimport is_obsolete, list_live_slots

cdef const int REHEARSALS = 2  # for each new row
cdef const int SORTED_REHEARSALS = 8
cdef const int SURVEY_ROWS = 2048  # between two surveys of the precedents, but for the first few


cdef int teach_advisers(Model* model, int slot) except -1 nogil:
    """The newest row, about which the scorecard was last consulted."""
    cdef int64_t learned = model.counters.learned
    cdef bint in_sort = is_sorted(&model.counters)
    if model.options.scorecard:
        descend(model, &model.counsel, model.window.labels.row(slot))
        count_terms(model, &model.counsel)
    note_moments(model, model.window.values.row(slot), learned % 16 == 0)
    if model.options.scorecard:
        rehearse(model, model.window.rows, learned, SORTED_REHEARSALS if in_sort else REHEARSALS)
    if model.options.precedents:
        appoint(model, slot, model.window.rows)
        if learned % SURVEY_ROWS == 0 or learned & (learned - 1) == 0:
            survey(model)
    return enter_row(model, slot) if model.schema.has_texts else 0


cdef int reteach_advisers(Model* model, bint suggesting) except -1 nogil:
    """If `suggesting`, each row also gets what its text suggests before it is learned."""
    cdef Counsel* counsel = &model.counsel
    cdef vector[int] slots
    cdef int rank, slot
    list_live_slots(&model.window, &slots)
    model.moments.assign(model.schema.kinds.size(), Moments(0, 0, 0, 0))
    for slot in slots:
        if model.options.advised:
            note_moments(model, model.window.values.row(slot), True)
    clear_scorecard(model)
    clear_precedents(model)
    for rank in range(<int>slots.size()):
        slot = slots[rank]
        if model.options.scorecard:
            consult_scorecard(
                model, model.window.values.row(slot), model.window.texts.row(slot), counsel
            )
            if suggesting:
                suggest(model, model.window.values.edit(slot), counsel)
            if not is_obsolete(model, slot):
                descend(model, counsel, model.window.labels.row(slot))
            count_terms(model, counsel)
            rehearse(model, rank + 1 if suggesting else slots.size(), rank, REHEARSALS)
        if model.options.precedents and not is_obsolete(model, slot):
            appoint(model, slot, rank + 1)
    return 0
