"""The figures of quality: each answer that was served, held against the label that came."""

from libc.stdint cimport int64_t, uint8_t

from hedgerow.core.answers.events cimport amend_periods
from hedgerow.core.answers.record cimport faded_weight, record_answer
from hedgerow.core.answers.sets cimport yes_levels
from hedgerow.core.answers.structs cimport (
    ANSWER_BYTES, BAND_BYTE, BEST, CHOSEN, KNOWN, SETS_BYTE, SORTED, TOP, WAS_BEST, WAS_CHOSEN,
    WAS_KNOWN, WAS_NO, WAS_TOP, WAS_YES, YES_BYTE, ObjectGroup, Prediction,
)
from hedgerow.core.constants cimport LEVELS, Tally, Verdict
from hedgerow.core.model.row cimport Row
from hedgerow.core.model.runs cimport is_sorted
from hedgerow.core.model.state cimport Counters, Window
from hedgerow.core.model.window cimport serial_at
from hedgerow.core.support.bits cimport NONE, first_member, next_member

cdef const double UNRECORDED_MAX = 0.4  # For two classes, it is about a doubling of the later one.
cdef const double PRIOR_ROWS = 20  # so that a class's first few rows do not count for too much


cdef int count_answer(Model* model) except -1 nogil:
    """Count the answer to the row in hand, and leave in the row what a correction would need."""
    cdef Tally* totals = &model.totals
    cdef Counters* counters = &model.counters
    cdef Row* row = &model.row
    cdef bint chosen, yes, best, any_yes = False
    cdef int label, level, levels, any_levels = 0
    cdef const Prediction* its
    cdef uint8_t* answer
    row.answer.assign(ANSWER_BYTES * model.classes.size(), 0)
    row.best = NONE
    for label in range(<int>model.classes.size()):
        its, answer = &row.predictions[label], &row.answer[ANSWER_BYTES * label]
        if not its.flags & KNOWN:
            continue
        chosen, best = its.flags & CHOSEN != 0, its.flags & BEST != 0
        yes, levels = its.verdict == Verdict.YES, yes_levels(its)
        answer[SETS_BYTE] = its.level_sets | WAS_YES * yes | WAS_CHOSEN * chosen | WAS_BEST * best
        answer[BAND_BYTE] = its.band | WAS_NO * (its.verdict == Verdict.NO)
        answer[YES_BYTE] = levels | WAS_TOP * (its.flags & TOP != 0) | WAS_KNOWN
        row.best = label if best else row.best
        any_yes, any_levels = any_yes | yes, any_levels | levels
        totals.marks += 1
        totals.yes_marks += yes
        totals.unknown_marks += its.verdict > Verdict.NO
        totals.set_classes += chosen
        model.classes[label].best += best
        if its.level_sets or levels:
            for level in range(LEVELS):
                counters.conformal_sizes[level] += its.level_sets >> level & 1
                counters.level_yes_marks[level] += levels >> level & 1
    totals.with_yes += any_yes
    counters.level_answers += 1
    for level in range(LEVELS):
        counters.level_with_yes[level] += any_levels >> level & 1
    _credit(model, row.answer.data(), row.labels.data(), 1)
    return _record(model)


cdef int _record(Model* model) except -1 nogil:
    """A sort makes its rows' answers too good, so those are left to a shuffled replay."""
    cdef Row* row = &model.row
    cdef int label = first_member(row.labels.data(), row.labels.size())
    row.group = ObjectGroup.PARTIAL  # which is not recorded
    if model.classes.size() < 2 - model.options.multilabel or not row.predictions[0].flags & KNOWN:
        return 0
    cdef double rows = model.window.rows if label == NONE else model.classes[label].rows
    cdef double share = 1 / ((rows + PRIOR_ROWS) * model.classes.size())
    if not is_sorted(&model.counters) or not row.predictions[0].flags & SORTED:
        model.counters.unrecorded = max(0.0, model.counters.unrecorded - share)
        row.group = row.predictions[0].group
        return record_answer(model, row.answer.data(), row.labels.data(), row.group, 1)
    model.counters.unrecorded += share
    if model.counters.unrecorded > UNRECORDED_MAX:
        model.counters.unrecorded, model.record_is_stale = 0, model.options.served
    return 0


cdef int recount_answer(Model* model, int slot, const uint64_t* labels) except -1 nogil:
    """Make the figures and the record what they would be if a row had come with these labels."""
    cdef const uint8_t* answer = model.window.answers.row(slot)
    cdef Tally before = model.totals
    _credit(model, answer, model.window.labels.row(slot), -1)
    _credit(model, answer, labels, 1)
    unrecord_answer(model, slot)
    record_answer(
        model, answer, labels, model.window.arrivals.row(slot).group, _weight(model, slot)
    )
    return amend_periods(model, serial_at(&model.window, slot), &before)


cdef int unrecord_answer(Model* model, int slot) except -1 nogil:
    cdef const Window* window = &model.window
    cdef int group = window.arrivals.row(slot).group
    return record_answer(
        model, window.answers.row(slot), window.labels.row(slot), group, -_weight(model, slot)
    )


cdef inline float _weight(const Model* model, int slot) noexcept nogil:
    return faded_weight(model.counters.learned - serial_at(&model.window, slot))


cdef inline void _credit(
    Model* model, const uint8_t* answers, const uint64_t* labels, int64_t sign
) noexcept nogil:
    """Add the counts that depend on a row's labels (1), or take them away (-1)."""
    cdef int level, words = model.row.labels.size(), label = first_member(labels, words)
    cdef Tally* totals = &model.totals
    cdef const uint8_t* answer
    cdef uint8_t in_all = 0xFF
    while label != NONE:
        answer = answers + ANSWER_BYTES * label
        in_all &= answer[SETS_BYTE]
        _add(&model.classes[label].learned, sign, True)
        _add(&model.classes[label].best_right, sign, answer[SETS_BYTE] & WAS_BEST)
        _add(&totals.right, sign, answer[SETS_BYTE] & WAS_BEST)
        _add(&totals.yes_right, sign, answer[SETS_BYTE] & WAS_YES)
        _add(&totals.true_marks, sign, answer[YES_BYTE] & WAS_KNOWN)
        _add(&totals.missed, sign, answer[BAND_BYTE] & WAS_NO)
        for level in range(LEVELS):
            _add(&model.counters.level_yes_right[level], sign, answer[YES_BYTE] >> level & 1)
        label = next_member(labels, words, label)
    _add(&totals.set_hits, sign, in_all & WAS_CHOSEN)
    _add(&totals.conformal_hits, sign, in_all >> model.query.level & 1)
    for level in range(LEVELS):
        _add(&model.counters.conformal_hits[level], sign, in_all >> level & 1)


cdef inline void _add(int64_t* count, int64_t sign, int holds) noexcept nogil:
    """After a change of alpha, a row may be debited at another level than it was credited at."""
    count[0] = max(0, count[0] + sign * (holds != 0))
