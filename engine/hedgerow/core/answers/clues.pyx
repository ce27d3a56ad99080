"""Weigh an object's values and words against its final score, whichever voice they work through.

A value's weight is how far the log-odds of the best class fall, on average, when it is replaced by
typical values from the window. A word's is how far they fall when it is deleted.
"""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t
from libc.string cimport memset
from libcpp.algorithm cimport sort
from libcpp.string cimport string
from libcpp.vector cimport vector

from hedgerow.core.answers.predict cimport take_in_hand, trace_all
from hedgerow.core.answers.structs cimport KNOWN, Prediction
from hedgerow.core.constants cimport Role
from hedgerow.core.features.derivation cimport derive
from hedgerow.core.inputs.rows cimport Rows, to_bytes
from hedgerow.core.inputs.schema cimport codes_used
from hedgerow.core.inputs.structs cimport Kind, Values
from hedgerow.core.inputs.texts cimport put_text, text_of
from hedgerow.core.inputs.words cimport Shape, Term, find_terms
from hedgerow.core.model.frozen cimport Frozen
from hedgerow.core.model.row cimport Row
from hedgerow.core.model.state cimport State, Window
from hedgerow.core.model.window cimport is_alive
from hedgerow.core.support.bits cimport NONE
from hedgerow.core.support.elementary cimport exp, ln
from hedgerow.core.trees.estimates cimport score
from hedgerow.core.trees.structs cimport nodes_on
from hedgerow.core.voices.adviser cimport ask_advisers
from hedgerow.core.voices.mixer cimport mix_logits
from hedgerow.core.voices.moments cimport informs

cdef const int SAMPLE_ROWS = 45  # of the window, among which typical values are found
cdef const int WORDS_MAX = 16
cdef const int LEAST_SCORINGS = 4  # however long each takes
cdef const double WORK_MAX = 250000  # for all others, in the units of `_work`
# A served score stops short of 0 and 1. Clues look past that, or a sure answer would have none.
cdef const float FLOOR = 1e-7


cdef class _Subject:
    """One object, scored again and again with a part of it changed."""

    cdef const State* state
    cdef Row given, changed
    cdef vector[Prediction] predictions
    cdef vector[float] logits
    cdef vector[Values] sample
    cdef vector[vector[Term]] terms  # by feature, once they are needed
    cdef int best
    cdef int scorings  # that are left
    cdef double log_odds  # as it was given

    cdef double score_changed(self) except? -1 nogil:
        """The log-odds of the best class. Parts of times, and ids' records, stay as they are."""
        cdef const State* state = self.state
        cdef Row* row = &self.changed
        cdef Prediction* its = self.predictions.data()
        cdef int label, classes = state.classes.size()
        self.scorings -= 1
        row.text_chances.clear()
        ask_advisers(state, row, False)
        derive(state, row, True)
        trace_all(state, row)
        for label in range(classes):
            its[label].flags = KNOWN
            if state.mirrored and label == 1:
                its[1].score = 1 - its[0].score
            else:
                score(state, label, row.paths.data(), &its[label])
        mix_logits(state, row, its, FLOOR, self.logits.data())
        return _log_odds(state, self.logits.data(), self.best)

    cdef int start_change(self) except -1 nogil:
        self.changed.values, self.changed.texts = self.given.values, self.given.texts
        return 0

    cdef double weigh_value(self, int feature, int replacements) except? -1 nogil:
        """The replacements are quantiles, so that a value which nearly all rows have weighs 0."""
        cdef double value, fall = 0, total = 0, last = -INFINITY
        cdef vector[double] column
        cdef Values values
        cdef size_t place
        for values in self.sample:
            column.push_back(_sort_key(values[feature]))
        sort(column.begin(), column.end())
        for place in range(<size_t>replacements):
            value = column[(2 * place + 1) * column.size() // (2 * replacements)]
            if value != last:
                fall, last = self.fall_with(feature, value), value
            total += fall
        return total / replacements

    cdef double fall_with(self, int feature, double key) except? -1 nogil:
        cdef size_t place
        cdef bint same = key == _sort_key(self.given.values[feature])
        self.start_change()
        for place in range(self.given.texts.size()):
            if self.given.texts[place].feature == feature:  # It is an id that has no code.
                self.changed.texts.erase(self.changed.texts.begin() + place)
                same = False
        self.changed.values[feature] = NAN if key == INFINITY else key
        return 0 if same else self.log_odds - self.score_changed()

    cdef double weigh_word(self, int feature, const string& word) except? -1 nogil:
        cdef const State* state = self.state
        cdef string text = text_of(state, self.given.values.data(), &self.given.texts, feature)[0]
        cdef vector[Term] sought
        cdef Term term, other
        cdef size_t place
        if self.terms[feature].empty():
            find_terms(text, feature, state.options.mail, text.size(), &self.terms[feature])
        find_terms(word, feature, state.options.mail, word.size(), &sought)
        for term in sought:
            if term.shape == Shape.ONE_WORD:
                for other in self.terms[feature]:
                    if other.key == term.key:
                        memset(&text[other.start], c" ", other.end - other.start)
        self.start_change()
        for place in range(self.given.texts.size()):
            if self.given.texts[place].feature == feature:
                self.changed.texts.erase(self.changed.texts.begin() + place)
        put_text(&self.changed.texts, feature, text)
        return self.log_odds - self.score_changed()


def weigh_clues(Frozen model not None, Rows rows not None, int row, int best, list likely):
    """The weight of each word, by feature and word, and of each value, by feature and None.

    A wide object or a long text has too many to weigh. So the values that the class's rule tests
    come first, then the `likely` ones in their order, and the rest only while time allows.
    """
    cdef const State* state = &model.state
    cdef _Subject subject = _Subject()
    cdef int feature, replacements, extra, words = 0
    cdef double weight
    cdef string spelling
    if not 0 <= row < rows.count or not 0 <= best < <int>state.classes.size():
        raise IndexError(row, best)
    _sample_rows(state, &subject.sample)
    if state.classes.size() == 1 and not state.options.multilabel or subject.sample.empty():
        return {}
    subject.state, subject.best = state, best
    subject.predictions.resize(state.classes.size())
    subject.logits.resize(state.classes.size())
    subject.terms.resize(state.schema.kinds.size())
    take_in_hand(state, rows, row, &subject.given)
    subject.start_change()
    subject.log_odds = subject.score_changed()
    subject.scorings = LEAST_SCORINGS + <int>(WORK_MAX / _work(state, &subject.given))
    replacements = 1 if subject.scorings < 15 else 3
    if subject.scorings >= 15 + 4 * <int>subject.given.values.size():
        replacements = 5

    cdef int own_tree = 0 if state.mirrored else best * state.options.trees_per_class
    found, in_rule = {}, _tested(state, &subject.changed, own_tree)
    for key in in_rule + likely + _other_candidates(state, &subject.changed):
        feature, word = key
        if subject.scorings <= 0:
            break
        if key in found or (word is not None) != _is_message(state, &subject.given, feature):
            continue
        if word is None:
            # The median alone may pass the rule's test too, and so hide what decided the answer.
            extra = 2 if replacements == 1 and key in in_rule else 0
            subject.scorings += extra
            with nogil:
                weight = subject.weigh_value(feature, replacements + extra)
            found[key] = weight
        elif words < WORDS_MAX:
            spelling, words = to_bytes(word), words + 1
            with nogil:
                weight = subject.weigh_word(feature, spelling)
            found[key] = weight
    return found


cdef list _other_candidates(const State* state, const Row* row):
    """A value counts only if an adviser takes it, or a test on one of the object's paths."""
    cdef size_t tree, feature
    others = []
    for tree in range(state.trees.size()):
        others += _tested(state, row, tree)
    for feature in range(state.schema.kinds.size()):
        if informs(&state.schema.kinds[feature]) and not state.advisers.empty():
            others.append((feature, None))
    return others


cdef list _tested(const State* state, const Row* row, int tree):
    """What a text suggests is left out, since its words are weighed one by one."""
    cdef const Kind* kind
    cdef int index
    tested = []
    for index in nodes_on(&row.paths[tree])[:row.paths[tree].depth]:
        kind = &state.schema.kinds[state.trees[tree].nodes[index].feature]
        if kind.role != Role.DERIVED or kind.source != NONE:
            tested.append((state.trees[tree].nodes[index].feature, None))
    return tested


cdef bint _is_message(const State* state, const Row* row, int feature) except -1:
    """Whether the object's value is weighed word by word, and not as a whole."""
    cdef const Kind* kind = &state.schema.kinds[feature]
    if not kind.worded or text_of(state, row.values.const_data(), &row.texts, feature) == NULL:
        return False
    cdef bint seldom_repeated = (
        2 * codes_used(&state.schema, feature) > state.ranges[feature].present
    )
    return kind.role == Role.TEXT or kind.many or seldom_repeated


cdef int _sample_rows(const State* state, vector[Values]* sample) except -1 nogil:
    """Take the first live row of each of some equal parts of the window."""
    cdef const Window* window = &state.window
    cdef int64_t part, span = window.end - window.oldest
    cdef int slot, end = window.oldest
    for part in range(1, SAMPLE_ROWS + 1):
        slot, end = end, window.oldest + part * span // SAMPLE_ROWS
        while slot < end and not is_alive(window, slot):
            slot += 1
        if slot < end:
            sample.push_back(window.values.row(slot))
    return 0


cdef double _work(const State* state, const Row* row) noexcept nogil:
    """Roughly the nanoseconds of one scoring. A clock would make answers differ between runs."""
    cdef double classes = state.classes.size(), work = 500 + 80 * row.values.size()
    cdef size_t place
    for place in range(row.texts.size()):
        if not state.schema.kinds[row.texts[place].feature].banned:
            work += row.texts[place].text.size() * (30 + classes / 2)
    return work + classes * (50 + 50 * state.options.trees_per_class)


cdef inline double _sort_key(double value) noexcept nogil:
    return value if value == value else INFINITY


cdef double _log_odds(const State* state, float* logits, int best) noexcept nogil:
    if state.options.multilabel:
        return logits[best]
    cdef int label, classes = state.classes.size()
    cdef double most = -INFINITY, others = 0
    for label in range(classes):
        if label != best:
            most = max(most, logits[label])
    for label in range(classes):
        if label != best:
            others += state.classes[label].weight * exp(logits[label] - most)
    return logits[best] - most - ln(others)
