"""What an object's words alone say for each class, as a feature that a rule can name."""

from libc.math cimport NAN, floor
from libcpp.vector cimport vector

from hedgerow.core.constants cimport Role
from hedgerow.core.features.derivation cimport Derivation, owns
from hedgerow.core.inputs.schema cimport class_count
from hedgerow.core.inputs.structs cimport Kind, Text
from hedgerow.core.model.row cimport Row
from hedgerow.core.model.state cimport State
from hedgerow.core.model.window cimport is_alive
from hedgerow.core.support.bits cimport NONE

# A sorted file inflates its rows' scores. Rules that see only the high ones, and those in tenths,
# come out much the same in any order.
cdef const double LEAST_SUGGESTION = 0.5
cdef const int LATEST_ROWS = 64  # that show whether text is usual
cdef const double USUAL_SHARE = 0.9


cdef class Suggestions(Derivation):
    def __cinit__(self):
        self.after_advisers = True

    @staticmethod
    def most_features(extent):
        return extent.classes * extent.worded

    cdef int extend(self, State* state) except -1 nogil:
        cdef size_t feature
        for feature in range(state.schema.kinds.size()):
            if _is_message(&state.schema.kinds[feature]) and state.reads_text:
                return self.provide(&state.schema, 0, NONE, class_count(&state.schema))
        return 0

    cdef bint is_active(self, const State* state) noexcept nogil:
        cdef const Kind* kinds = state.schema.kinds.data()
        cdef size_t feature
        for feature in range(state.schema.kinds.size()):
            if _is_message(&kinds[feature]) and not kinds[feature].banned:
                return state.reads_text
        return False

    cdef int fill(self, const State* state, Row* row) except -1 nogil:
        cdef const Kind* kind
        cdef bint checked = False
        cdef int feature
        for feature in state.schema.derived.const_data()[:state.schema.derived.size()]:
            kind = &state.schema.kinds[feature]
            if not owns(self.kinds, kind):
                continue
            row.values[feature] = 0
            if kind.idle:
                continue
            if not row.text_chances.empty():
                if row.text_chances[kind.label] >= LEAST_SUGGESTION:
                    row.values[feature] = min(9.0, floor(10 * row.text_chances[kind.label])) / 10
                continue
            if not checked:
                row.lacks_text, checked = _text_is_usual(state), True
            if row.lacks_text:
                row.values[feature] = NAN
        return 0


cdef inline bint _is_message(const Kind* kind) noexcept nogil:
    return kind.role == Role.TEXT and kind.worded


cdef bint _text_is_usual(const State* state) noexcept nogil:
    cdef const vector[Text]* texts
    cdef int slot = state.window.end, rows = 0, with_text = 0
    cdef size_t place
    while slot > state.window.oldest and rows < LATEST_ROWS:
        slot -= 1
        rows += is_alive(&state.window, slot)
        texts = state.window.texts.row(slot)
        for place in range(texts.size()):
            if _is_message(&state.schema.kinds[texts[0][place].feature]):
                with_text += 1
                break
    return with_text > USUAL_SHARE * rows
