"""The figures of quality: each answer that was served, held against the label that came."""

from libc.stdint cimport int64_t, uint8_t

from hedgerow.core.answers.events cimport amend_periods
from hedgerow.core.answers.structs cimport BEST, CHOSEN, KNOWN
from hedgerow.core.constants cimport LEVELS, Tally, Verdict
from hedgerow.core.model.window cimport serial_at
from hedgerow.core.support.bits cimport NONE, first_member, next_member


cdef enum:  # what is kept of an answer, in a byte for each class, above its conformal sets
    WAS_YES = 32
    WAS_CHOSEN = 64
    WAS_BEST = 128


cdef void count_answer(
    Model* model, const Prediction* served, const uint64_t* labels
) noexcept nogil:
    """Count an answer, and leave in the row in hand what a correction would need of it."""
    cdef Tally* totals = &model.totals
    cdef bint chosen, yes, best, any_yes = False
    cdef const Prediction* its
    cdef int label, level
    for label in range(<int>model.classes.size()):
        its, model.row.answer[label] = &served[label], 0
        if not its.flags & KNOWN:
            continue
        chosen, best = its.flags & CHOSEN != 0, its.flags & BEST != 0
        yes = its.verdict == Verdict.YES
        model.row.answer[label] = its.level_sets | WAS_YES * yes
        model.row.answer[label] |= WAS_CHOSEN * chosen | WAS_BEST * best
        any_yes |= yes
        totals.marks += 1
        totals.yes_marks += yes
        totals.unknown_marks += its.verdict > Verdict.NO
        totals.set_classes += chosen
        model.classes[label].best += best
        for level in range(LEVELS if its.level_sets else 0):
            model.counters.conformal_sizes[level] += its.level_sets >> level & 1
    totals.with_yes += any_yes
    _credit(model, model.row.answer.data(), labels, 1)


cdef int recount_answer(Model* model, int slot, const uint64_t* labels) except -1 nogil:
    """Make the figures what they would be if a row had come with these labels."""
    cdef Tally before = model.totals
    _credit(model, model.window.answers.row(slot), model.window.labels.row(slot), -1)
    _credit(model, model.window.answers.row(slot), labels, 1)
    return amend_periods(model, serial_at(&model.window, slot), &before)


cdef inline void _credit(
    Model* model, const uint8_t* answer, const uint64_t* labels, int64_t sign
) noexcept nogil:
    """Add the counts that depend on a row's labels (1), or take them away (-1)."""
    cdef int level, words = model.row.labels.size(), label = first_member(labels, words)
    cdef uint8_t in_all = 0xFF
    while label != NONE:
        in_all &= answer[label]
        model.classes[label].learned += sign
        model.classes[label].best_right += sign * (answer[label] & WAS_BEST != 0)
        model.totals.right += sign * (answer[label] & WAS_BEST != 0)
        model.totals.yes_right += sign * (answer[label] & WAS_YES != 0)
        label = next_member(labels, words, label)
    model.totals.set_hits += sign * (in_all & WAS_CHOSEN != 0)
    model.totals.conformal_hits += sign * (in_all >> model.query.level & 1)
    for level in range(LEVELS):
        model.counters.conformal_hits[level] += sign * (in_all >> level & 1)
