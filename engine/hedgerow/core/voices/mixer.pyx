"""Make one score of several voices: the trees, and each adviser.

The mix is log-linear. Its weights are learned from the answers that were served, so they also
calibrate the score, and they fall for an adviser that drift or late labels have made stale.
"""

from libc.math cimport sqrt
from libc.string cimport memset

from hedgerow.core.answers.structs cimport KNOWN
from hedgerow.core.constants cimport CLASSES_MAX, VOICES_MAX
from hedgerow.core.inputs.structs cimport Kind
from hedgerow.core.model.runs cimport is_sorted
from hedgerow.core.model.state cimport VoiceWeight
from hedgerow.core.support.bits cimport NONE, first_member, has
from hedgerow.core.support.simd cimport Quad, quad, quad_at, quad_ln, quad_put
from hedgerow.core.trees.structs cimport Node
from hedgerow.core.voices.adviser cimport Adviser, Reply, ask_advisers, to_chances

cdef const double TREES_START_WEIGHT = 0.4
cdef const double IGNORED_WEIGHT = 0.05  # of an adviser that cannot see what the trees go by
cdef const int CHECK_ROWS = 256  # of a sort, between two checks for that
cdef const double RATE = 0.1
cdef const double FADING = 0.999  # of the sums of squares, so that the weights can always move
cdef const double LEAST_WEIGHT = 0.02  # with none at all, a score would rank nothing
cdef const double SQUARES_START = 1.0
cdef const float SURE = 0.95  # when the trees are, a slow adviser is not worth its time
cdef const float FLOOR = 0.0001  # of a chance, so that no voice has a veto
cdef const double RELAXATION = 0.005  # for each row that is withdrawn


cdef double _start_weight(const State* state, size_t voice) noexcept nogil:
    cdef double own = TREES_START_WEIGHT, total = TREES_START_WEIGHT
    cdef size_t place
    for place in range(state.advisers.size()):
        total += (<Adviser>state.advisers[place]).start_weight
    if voice:
        own = (<Adviser>state.advisers[voice - 1]).start_weight
    return own / total


cdef int init_weights(State* state) except -1 nogil:
    cdef size_t voice
    state.weights.resize(0 if state.advisers.empty() else 1 + state.advisers.size())
    for voice in range(state.weights.size()):
        state.weights[voice].now = state.weights[voice].before_run = _start_weight(state, voice)
        state.weights[voice].squares = 0
    return 0


cdef void relax_weights(State* state) noexcept nogil:
    """Move the weights a little toward their start, since a label that they learned was wrong."""
    cdef VoiceWeight* weight
    cdef size_t voice
    for voice in range(state.weights.size()):
        weight = &state.weights[voice]
        weight.now += RELAXATION * (_start_weight(state, voice) - weight.now)


cdef int mix_voices(const State* state, Row* row, Prediction* its) except -1 nogil:
    """Ask the remaining advisers, and replace the trees' scores with the mix."""
    cdef size_t label
    cdef float chances[CLASSES_MAX]
    mix_logits(state, row, its, FLOOR, chances)
    to_chances(state, chances, chances)
    for label in range(state.classes.size()):
        its[label].score = chances[label]
    return 0


cdef int mix_logits(
    const State* state, Row* row, Prediction* its, float floor, float* logits
) except -1 nogil:
    """Ask the remaining advisers, and give each class's logit. `floor` is added to each chance."""
    cdef size_t label
    row.trees_are_sure = _normalise(state, its)
    ask_advisers(state, row, True)
    for label in range(state.classes.size()):
        _note_voices(state, row, label, floor, &its[label])
    _add_voices(state, its, logits)
    return 0


cdef inline bint _normalise(const State* state, Prediction* its) noexcept nogil:
    """Make exclusive classes' scores sum to 1, and say whether the trees are sure."""
    cdef int label, classes = state.classes.size()
    cdef bint sure = state.options.multilabel
    cdef float total = 0
    for label in range(classes):
        total += its[label].score
    for label in range(classes):
        if state.options.multilabel:
            sure &= not 1 - SURE < its[label].score < SURE
        else:
            its[label].score = (its[label].score + <float>1e-12) / (total + <float>1e-12 * classes)
            sure |= its[label].score > SURE
    return sure


cdef inline void _note_voices(
    const State* state, const Row* row, int label, float floor, Prediction* its
) noexcept nogil:
    cdef int voice, first, voices = 1 + state.advisers.size()
    cdef Quad logarithms, ones = quad(1, 1, 1, 1)
    cdef float said[VOICES_MAX + 3]
    memset(said, 0, sizeof(said))
    said[0], its.voice_count = its.score, voices
    for voice in range(1, voices):
        if row.replies[voice - 1] == Reply.ANSWERED:
            said[voice] = row.chances[(voice - 1) * state.classes.size() + label]
        else:
            said[voice] = said[voice - 1 if row.replies[voice - 1] == Reply.NO_INPUTS else 0]
    for first in range(0, voices, 4):
        logarithms = quad_ln(quad_at(said + first) + floor)
        if state.options.multilabel:
            logarithms = logarithms - quad_ln(ones - quad_at(said + first) + floor)
        quad_put(said + first, logarithms)
    for voice in range(voices):
        its.voices[voice] = said[voice]


cdef inline void _add_voices(
    const State* state, const Prediction* its, float* logits
) noexcept nogil:
    cdef size_t label, voice
    cdef float logit
    for label in range(state.classes.size()):
        logit = 0 if its[label].flags & KNOWN else -1e3
        for voice in range(state.weights.size()):
            logit += state.weights[voice].now * its[label].voices[voice]
        logits[label] = its[label].voices[0] if state.weights.empty() else logit


cdef void train_weights(
    State* state, const Prediction* served, const uint64_t* labels
) noexcept nogil:
    """Take one step of AdaGrad on the log-loss of an answer."""
    cdef int label = first_member(labels, state.window.labels.width())
    cdef float chances[CLASSES_MAX]
    cdef VoiceWeight* weight
    cdef size_t voice
    cdef double step
    if state.counters.run_rows == 0:
        for voice in range(state.weights.size()):
            state.weights[voice].before_run = state.weights[voice].now
    if is_sorted(&state.counters):
        _hold_weights(state)
        return
    if state.classes.empty() or served.voice_count != state.weights.size():
        return
    if not state.options.multilabel and not served[label].flags & KNOWN:
        return
    _add_voices(state, served, chances)
    to_chances(state, chances, chances)
    for voice in range(state.weights.size()):
        step, weight = 0, &state.weights[voice]
        for label in range(<int>state.classes.size()):
            step += (has(labels, label) - chances[label]) * served[label].voices[voice]
        weight.squares = FADING * weight.squares + step * step
        step *= RATE / sqrt(SQUARES_START + weight.squares)
        weight.now = max(LEAST_WEIGHT, weight.now + step)


cdef void _hold_weights(State* state) noexcept nogil:
    """Undo what a sorted run has taught the mixer, as no real query is answered in such a run."""
    cdef size_t voice
    if state.counters.learned % CHECK_ROWS == 0 and _trees_rest_on_past(state):
        for voice in range(state.weights.size()):
            state.weights[voice].before_run = IGNORED_WEIGHT
        state.weights[0].before_run = 1 - IGNORED_WEIGHT * state.advisers.size()
    for voice in range(state.weights.size()):
        state.weights[voice].now = state.weights[voice].before_run


cdef bint _trees_rest_on_past(const State* state) noexcept nogil:
    """Whether no feature has words, and a tree's first tests use what no adviser sees.

    The mixer would find this out by itself, but it does not learn during a sort.
    """
    cdef const Node* root
    cdef size_t index
    for index in range(state.schema.kinds.size()):
        if state.schema.kinds[index].worded and not state.schema.kinds[index].banned:
            return False
    for index in range(state.trees.size()):
        root = &state.trees[index].nodes[0]
        if root.left != NONE and (
            _is_unseen(state, root)
            or _is_unseen(state, root + root.left)
            or _is_unseen(state, root + root.left + 1)
        ):
            return True
    return False


cdef inline bint _is_unseen(const State* state, const Node* node) noexcept nogil:
    if node.left == NONE:
        return False
    cdef const Kind* kind = &state.schema.kinds[node.feature]
    return kind.from_past and not kind.informs
