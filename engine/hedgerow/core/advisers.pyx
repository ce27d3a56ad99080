"""Teach the advisers a new row, make them unlearn one, or teach them the whole window anew."""

from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from hedgerow.core.derived cimport suggest
from hedgerow.core.layout cimport Counsel
from hedgerow.core.mixer cimport loosen_trust, start_trust
from hedgerow.core.moments cimport survey_moments
from hedgerow.core.precedents cimport appoint, clear_precedents, survey
from hedgerow.core.runs cimport is_sorted
from hedgerow.core.scorecard cimport (
    clear_scorecard, consult_scorecard, count_terms, descend, rehearse
)
from hedgerow.core.track_records cimport enter_row
from hedgerow.core.window cimport is_obsolete, list_live_slots

cdef const int REHEARSALS = 1  # for each new row
cdef const int SORTED_REHEARSALS = 8  # for each row of a sorted file, or withdrawn
cdef const int SURVEY_ROWS = 2048  # between two surveys of a large window
cdef const int RETEACH_SHARE = 16  # once one row in so many was withdrawn, which bounds the cost


cdef int teach_advisers(Model* model, int slot) except -1 nogil:
    """The newest row, about which the scorecard was last consulted."""
    cdef int64_t learned = model.counters.learned
    cdef int times = SORTED_REHEARSALS if is_sorted(&model.counters) else REHEARSALS
    if model.options.scorecard:
        descend(model, &model.counsel, model.window.labels.row(slot))
        count_terms(model, &model.counsel)
    if learned >= model.counters.next_survey:
        survey_moments(model)
        survey(model)
        model.counters.next_survey = learned + min(SURVEY_ROWS, 1 + model.window.rows // 4)
    if model.options.scorecard:
        rehearse(model, model.window.rows, learned, times)
    if model.options.precedents:
        appoint(model, slot, model.window.rows)
    return enter_row(model, slot) if model.schema.has_texts else 0


cdef int unlearn(Model* model, int rows) except -1 nogil:
    """After rows were forgotten or corrected. Weights cannot give a row back, only outgrow it."""
    if not model.options.advised or not rows:
        return 0
    model.counters.withdrawn += rows
    if model.counters.withdrawn * RETEACH_SHARE >= model.window.rows:
        start_trust(&model.counters)
        return reteach_advisers(model, False)
    for _ in range(rows):
        loosen_trust(&model.counters)
    if model.options.scorecard:
        rehearse(model, model.window.rows, -model.counters.withdrawn, rows * SORTED_REHEARSALS)
    return 0


cdef int reteach_advisers(Model* model, bint suggesting) except -1 nogil:
    """If `suggesting`, each row also gets what its text suggests before it is learned."""
    cdef Counsel* counsel = &model.counsel
    cdef vector[int] slots
    cdef int rank, slot
    list_live_slots(&model.window, &slots)
    model.counters.withdrawn = 0
    survey_moments(model)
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
