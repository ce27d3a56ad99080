"""The record of served answers, and the marks that rest on it.

For each class and band of its score, it counts the answers that were given before their labels
came. A yes needs that at most α of the answers that scored as high or higher were wrong. A no needs
that at most α of the class's members scored as low or lower. The classes are also pooled, so that a
small one can earn a mark, which its own record may then refuse or grant.
"""

from libc.math cimport floor

from hedgerow.core.answers.structs cimport (
    ANSWER_BYTES, BAND_BYTE, BEST, FOR, TOP, WAS_NO, WAS_TOP, YES_BYTE, ObjectGroup
)
from hedgerow.core.constants cimport Verdict
from hedgerow.core.support.bits cimport has
from hedgerow.core.support.elementary cimport exp, ln
from hedgerow.core.support.simd cimport (
    Quad, quad, quad_above, quad_at, quad_max, quad_min, quad_put, quad_sqrt
)

from hedgerow.settings import CONFORMAL_ALPHAS

# Each bound is one-sided, and these are the normal quantiles of their levels.
cdef const double Z_BOUND = 0.674  # 0.25; a stricter level gives up many yeses for few errors
cdef const double Z_LATEST = 1.645  # 0.05, at which the latest answers overrule the rest
cdef const double POOLED_ANSWERS = 5000  # Over so many, the counts fade by a factor of e.
cdef const double CLASS_ANSWERS = 1000
cdef const double LATEST_ANSWERS = 300
# A yes also needs a score of 1 - 6α, or easy answers would carry guesses along.
cdef const double FLOOR_SLOPE = 6
cdef const double POOLED_NO_SCORE = 0.01  # Below it, other classes' members may speak for a class.
cdef const double LOG_ODDS_MAX = 9
cdef const double WAIT_MAX = 32
cdef const float LEAST_COUNT = 1e-3  # A count that has faded this far is dropped.

# Where errors come in bursts and labels late, the bands of a calm time promise too much. So the
# pooled row also counts the wrong yeses in excess of α, and each of them raises the p-values.
cdef int EXCESS = OTHERS  # This cell belongs to no band.
cdef double WATCHED_ALPHA = 0.05
cdef int WATCHED_LEVEL = CONFORMAL_ALPHAS.index(WATCHED_ALPHA)
cdef const double EXCESS_ANSWERS = 50000  # Over so many, the excess fades by a factor of e.
cdef const double CREDIT_MAX = 5  # wrong yeses that right ones may pay for in advance
cdef const double CAUTION_RATE = 0.2
cdef const double CAUTION_MAX = 10


cdef int clear_record(State* state) except -1 nogil:
    state.record.reset(RECORD_WIDTH, 0, 4096)
    return 0


cdef int band_of(double score) noexcept nogil:
    if not 1e-4 < score < 1 - 1e-4:
        return BANDS - 1 if score > 0.5 else 1
    cdef double log_odds = max(-LOG_ODDS_MAX, min(LOG_ODDS_MAX, ln(score / (1 - score))))
    return 1 + <int>(4 * (log_odds + LOG_ODDS_MAX))


cdef inline double _least_score(int band) noexcept nogil:
    return 1 / (1 + exp(LOG_ODDS_MAX - (band - 1) / 4.0))


cdef int POOLED_NO_BAND = band_of(POOLED_NO_SCORE)
cdef float UPPER_OF_NONE = _upper(quad(0, 0, 0, 0), Z_BOUND)[0]
cdef double FLOORS[BANDS]
FLOORS = [(1 - _least_score(band)) / FLOOR_SLOPE for band in range(BANDS)]


cdef void mark_by_record(
    const State* state, const Query* query, int label, Prediction* its
) noexcept nogil:
    """The p-value is the least α at which the class would get the mark that its score suggests."""
    cdef int group = ObjectGroup.REPEAT if its.group == ObjectGroup.REPEAT else ObjectGroup.FRESH
    cdef bint best = its.flags & BEST, top = its.flags & TOP
    cdef double p = 1, if_fresh
    its.flags &= ~FOR
    if top and its.verdict == Verdict.DRIFT_SUSPECTED:
        its.log_p = 0
        return
    if not top and not best or top and (best or state.options.multilabel):
        p = _p_value(state, label, group, its.band, top)
        its.flags |= FOR if top else 0
        if group == ObjectGroup.REPEAT:  # A repeat is no harder, unless their own record says so.
            if_fresh = _p_value(state, label, ObjectGroup.FRESH, its.band, top)
            p = min(p, max(if_fresh, _sure_errors(state, POOLED, group, its.band, top)))
    its.log_p = ln(max(p, 1e-9))
    if its.log_p <= query.log_alpha:
        its.verdict = Verdict.YES if top else Verdict.NO
    elif _are_too_few(query, state.record.row(record_row(POOLED if top else label, group)), top):
        its.verdict = Verdict.TOO_FEW_EXAMPLES
    else:
        its.verdict = Verdict.MIXED_EVIDENCE


cdef inline double _p_value(
    const State* state, int label, int group, int band, bint yes
) noexcept nogil:
    cdef int cell = (SURE_RIGHT if yes else SURE_KEPT) + band
    cdef double p = 1 - state.record.row(record_row(label, group))[cell], pooled
    if yes or band < POOLED_NO_BAND:
        pooled = 1 - state.record.row(record_row(POOLED, group))[cell]
        p = min(p, max(pooled, _sure_errors(state, label, group, band, yes)))
    p = max(p, _sure_errors(state, LATEST, group, band, yes))
    if not yes:
        return p
    cdef double excess = max(0, state.record.row(record_row(POOLED, group))[EXCESS])
    return max(min(1.0, p * min(CAUTION_MAX, 1 + CAUTION_RATE * excess)), FLOORS[band])


cdef inline double _sure_errors(
    const State* state, int label, int group, int band, bint yes
) noexcept nogil:
    return state.record.row(record_row(label, group))[(SURE_WRONG if yes else SURE_MISSED) + band]


cdef inline bint _are_too_few(const Query* query, const float* row, bint top) noexcept nogil:
    """Whether the record could not give the mark even if it had no error in it."""
    return row[TOPS if top else MEMBERS] * query.alpha < UPPER_OF_NONE


cdef float faded_weight(int64_t age) noexcept nogil:
    """About what an answer still counts for, so many labels after its own."""
    return exp(-age / POOLED_ANSWERS)


cdef int record_answer(
    State* state, const uint8_t* answer, const uint64_t* labels, int group, float weight
) except -1 nogil:
    """Add an answer, as `Window.answers` has it, or with a negative weight take it back."""
    cdef int label, band
    cdef bint member, top, was_yes
    if group > ObjectGroup.REPEAT:
        return 0
    for label in range(<int>state.classes.size()):
        band = answer[ANSWER_BYTES * label + BAND_BYTE] & ~WAS_NO
        top = answer[ANSWER_BYTES * label + YES_BYTE] & WAS_TOP != 0
        member = has(labels, label)
        if not 0 < band < BANDS or band == 1 and not member and not top:
            continue
        _add(state.record.edit(record_row(label, group)), label, band, top, member, weight)
        if top:
            was_yes = answer[ANSWER_BYTES * label + YES_BYTE] >> WATCHED_LEVEL & 1
            _note_excess(state.record.edit(record_row(POOLED, group)), was_yes, member, weight)
        if member or top:
            _add(state.record.edit(record_row(POOLED, group)), POOLED, band, top, member, weight)
            _add(state.record.edit(record_row(LATEST, group)), LATEST, band, top, member, weight)
    return 0


cdef inline void _note_excess(float* pooled, bint was_yes, bint right, float weight) noexcept nogil:
    cdef double excess = pooled[EXCESS] * (1 - 1 / EXCESS_ANSWERS)
    excess += weight * ((not right) - WATCHED_ALPHA) if was_yes else 0
    pooled[EXCESS] = max(-CREDIT_MAX, excess)


cdef inline void _add(
    float* row, int label, int band, bint top, bint member, float weight
) noexcept nogil:
    if weight < 1 and label == LATEST:
        return
    row[(MEMBERS if member else OTHERS) + band] += weight
    if not top and not member:
        return
    row[TOPS + band] += weight * top
    row[WRONG + band] += weight * (top and not member)
    row[NEW_TOPS] += top and weight == 1
    row[NEW_MEMBERS] += member and weight == 1
    row[WAIT] -= 1
    if row[WAIT] <= 0:
        _refresh(row, label)


cdef void _refresh(float* row, int label) noexcept nogil:
    """Fade the counts, and work out each band's bounds.

    Of the answers at a band or above, at least SURE_RIGHT are right and at least SURE_WRONG are
    wrong. Of the members, at least SURE_KEPT score above the band, and at least SURE_MISSED do not.
    The first cells of TOPS and MEMBERS get their totals.
    """
    cdef double horizon = CLASS_ANSWERS, z = Z_LATEST if label == LATEST else Z_BOUND
    if label < 0:
        horizon = POOLED_ANSWERS if label == POOLED else LATEST_ANSWERS
    cdef float tops_kept = exp(-row[NEW_TOPS] / horizon)
    cdef float members_kept = exp(-row[NEW_MEMBERS] / horizon)
    cdef float tops = 0, wrong = 0, members = 0, right = 0, excess = row[EXCESS]
    cdef int band, first
    _fade(row + <int>TOPS, tops_kept)
    _fade(row + <int>MEMBERS, members_kept)
    # These sums run over each band and those above it or, for the members, below it.
    cdef float[BANDS] tops_from, wrong_from, members_to
    tops_from[0] = wrong_from[0] = members_to[0] = 0
    for band in range(1, BANDS):
        members = members_to[band] = members + row[MEMBERS + band]
        tops = tops_from[BANDS - band] = tops + row[TOPS + BANDS - band]
        wrong = wrong_from[BANDS - band] = wrong + row[WRONG + BANDS - band]
    cdef Quad errors, total, ones = quad(1, 1, 1, 1)
    for band in range(0, BANDS, 4):
        first = min(band, BANDS - 4)
        errors, total = quad_at(wrong_from + first), quad_max(quad_at(tops_from + first), 1)
        quad_put(row + SURE_RIGHT + first, quad_max(ones - _upper(errors, Z_BOUND) / total, 0))
        quad_put(row + SURE_WRONG + first, quad_min(_lower(errors, z) / total, 1))
        errors, total = quad_at(members_to + first), quad_max(ones * members, 1)
        quad_put(row + SURE_KEPT + first, quad_max(ones - _upper(errors, Z_BOUND) / total, 0))
        quad_put(row + SURE_MISSED + first, quad_min(_lower(errors, z) / total, 1))
    row[<int>SURE_RIGHT] = row[<int>SURE_KEPT] = 0  # An unknown score earns no mark.
    for band in range(1, BANDS):  # A higher score is no worse than a lower one that passes.
        right = row[SURE_RIGHT + band] = max(right, row[SURE_RIGHT + band])
    row[TOPS], row[MEMBERS], row[EXCESS] = tops, members, excess
    row[NEW_TOPS] = row[NEW_MEMBERS] = 0
    row[WAIT] = min(WAIT_MAX, floor(members / 16))


cdef inline void _fade(float* tables, float kept) noexcept nogil:
    """Fade two tables that lie side by side."""
    cdef int cell
    for cell in range(0, 2 * BANDS, 4):
        quad_put(tables + cell, quad_above(quad_at(tables + cell), LEAST_COUNT) * kept)


cdef inline Quad _upper(Quad errors, float z) noexcept nogil:
    """The most errors to expect, by Wilson and Hilferty's form of the exact Poisson bound."""
    return _cubed_bound(errors + <float>1, z)


cdef inline Quad _lower(Quad errors, float z) noexcept nogil:
    return _cubed_bound(quad_above(errors, 0.5), -z)


cdef inline Quad _cubed_bound(Quad count, float z) noexcept nogil:
    cdef Quad root = quad(1, 1, 1, 1) / quad_sqrt(quad_max(count, 0.5))
    cdef Quad factor = quad_max(root * (root * <float>(-1 / 9.0) + <float>(z / 3)) + <float>1, 0)
    return count * factor * factor * factor
