"""Make one score of three voices: the trees, the scorecard and the precedents.

The mix is log-linear. Its weights are learned from the answers that were served, so they also
calibrate the score, and they turn from an adviser that drift or late labels have made stale.
"""

from libc.math cimport sqrt

from hedgerow.core.lanes cimport Quad, quad, quad_ln
from hedgerow.core.layout cimport KNOWN, NONE, VOICES, Node, Role, first_member, has
from hedgerow.core.precedents cimport consult_precedents
from hedgerow.core.runs cimport is_sorted
from hedgerow.core.scorecard cimport to_chances

cdef double[3] TRUST_START = [0.4, 0.35, 0.25]
cdef double[3] TRUST_IN_TREES = [0.9, 0.05, 0.05]
cdef const int LOOK_ROWS = 256  # of a sort, between two looks at the trees
cdef const double RATE = 0.1
cdef const double FADING = 0.999  # of the sums of squares, so that the weights never set hard
cdef const double LEAST_TRUST = 0.02  # with none at all, a score would rank nothing
cdef const double SQUARES_START = 1.0
cdef const float SURE = 0.95  # when the trees are, the precedents are not worth their time
cdef const float FLOOR = 0.0001  # of a chance, so that no voice has a veto
cdef const double LOOSENING = 0.005  # for each row that is withdrawn


cdef void start_trust(Counters* counters) noexcept nogil:
    cdef int voice
    for voice in range(VOICES):
        counters.trust[voice] = counters.trust_before[voice] = TRUST_START[voice]
        counters.trust_squares[voice] = 0


cdef void loosen_trust(Counters* counters) noexcept nogil:
    """A little way back to the start, for a label that it learned from and that was wrong."""
    cdef int voice
    for voice in range(VOICES):
        counters.trust[voice] += LOOSENING * (TRUST_START[voice] - counters.trust[voice])


cdef int mix_voices(
    const State* state, Values values, const float* chances, Counsel* counsel, Prediction* its
) except -1 nogil:
    """Replace the trees' scores with the mix. `chances` are the scorecard's.

    An adviser that is off, or was not asked, repeats the trees. If text is all there is to go by,
    the precedents repeat the scorecard.
    """
    cdef int label, voice, classes = state.classes.size()
    cdef bint multilabel = state.options.multilabel, sure = multilabel, voted = False
    cdef float own, total = 0
    cdef Quad said, ones = quad(1, 1, 1, 1), logarithms
    for label in range(classes):
        total += its[label].score
    for label in range(classes):
        if multilabel:
            sure &= not 1 - SURE < its[label].score < SURE
        else:
            its[label].score = (its[label].score + <float>1e-12) / (total + <float>1e-12 * classes)
            sure |= its[label].score > SURE
    if state.options.precedents and not sure:
        voted = consult_precedents(state, values, counsel)
    for label in range(classes):
        own = its[label].score
        said = quad(own, chances[label] if state.options.scorecard else own, own, 0)
        if voted or state.precedents.features.empty():
            said[2] = counsel.votes[label] if voted else said[1]
        logarithms = quad_ln(said + FLOOR)
        if multilabel:
            logarithms = logarithms - quad_ln(ones - said + FLOOR)
        for voice in range(VOICES):
            its[label].voices[voice] = logarithms[voice]
    counsel.votes.resize(classes)
    _mix(state, its, counsel.votes.data())
    for label in range(classes):
        its[label].score = counsel.votes[label]
    return 0


cdef inline void _mix(const State* state, const Prediction* its, float* chances) noexcept nogil:
    cdef int label, voice
    for label in range(<int>state.classes.size()):
        chances[label] = 0 if its[label].flags & KNOWN else -1e3
        for voice in range(VOICES):
            chances[label] += state.counters.trust[voice] * its[label].voices[voice]
    to_chances(state, chances, chances)


cdef void train_trust(
    State* state, const Prediction* served, const uint64_t* labels, Counsel* counsel
) noexcept nogil:
    """One step of AdaGrad on the log-loss. `counsel.votes` must have room for each class."""
    cdef int label = first_member(labels, state.window.labels.width()), voice
    cdef Counters* counters = &state.counters
    if counters.run_rows == 0:
        counters.trust_before = counters.trust
    if is_sorted(counters):  # nobody asked for these answers, nor for those since the run began
        if counters.learned % LOOK_ROWS == 0 and _rests_on_records(state):
            counters.trust_before = TRUST_IN_TREES
        counters.trust = counters.trust_before
        return
    if not state.options.multilabel and not served[label].flags & KNOWN:
        return
    cdef float* chances = counsel.votes.data()
    cdef double step
    _mix(state, served, chances)
    for voice in range(VOICES):
        step = 0
        for label in range(<int>state.classes.size()):
            step += (has(labels, label) - chances[label]) * served[label].voices[voice]
        counters.trust_squares[voice] = FADING * counters.trust_squares[voice] + step * step
        step *= RATE / sqrt(SQUARES_START + counters.trust_squares[voice])
        counters.trust[voice] = max(LEAST_TRUST, counters.trust[voice] + step)


cdef bint _rests_on_records(const State* state) noexcept nogil:
    """Whether a tree's first tests go by ids' records, which no adviser sees, and no row has text.

    While a sort keeps the mixer from finding this out, it has to be told.
    """
    cdef const Node* nodes
    cdef const Node* node
    cdef size_t tree
    cdef int place
    for tree in range(0 if state.scorecard.rows else state.trees.size()):
        nodes = &state.trees[tree].nodes[0]
        for place in range(0 if nodes.left == NONE else 3):
            node = nodes + (nodes.left + place - 1 if place else 0)
            if node.left != NONE and state.schema.kinds[node.feature].role == Role.RECORD:
                return True
    return False
