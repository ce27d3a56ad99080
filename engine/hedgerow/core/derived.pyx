"""Features that a model works out for itself, so that rules can speak of times, ids and text."""

from libc.math cimport NAN, fabs, floor
from libc.stdint cimport int64_t
from libcpp.string cimport string
from libcpp.vector cimport vector

from hedgerow.core.layout cimport NONE, Kind, Role, Text, new_kind
from hedgerow.core.schema cimport add_name, class_count
from hedgerow.core.scorecard cimport consult_scorecard, to_chances
from hedgerow.core.track_records cimport recall
from hedgerow.core.window cimport is_alive

from hedgerow import limits

cdef int FEATURES_MAX = limits.FEATURES_MAX
cdef int DERIVED_MAX = limits.DERIVED_FEATURES_MAX
cdef const int TRACKED_CATEGORIES = 256  # a feature with more holds ids
# A sorted file inflates its rows' scores. Rules that see only the high ones, and those in tenths,
# come out much the same in any order.
cdef const double LEAST_SUGGESTION = 0.5
cdef const int LATEST_ROWS = 64  # that show whether text is usual
cdef const double USUAL_SHARE = 0.9
cdef const double LAST_SECOND = 100000000000000.0  # of any calendar worth reading
cdef vector[string] WEEKDAYS = b"Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()
cdef vector[string] MONTHS = b"""January February March April May June July August September October
November December""".split()


cdef int add_derived(Schema* schema, int role, int source, int label) except -1 nogil:
    """It has no name of its own, so no value that a user sends can be taken for it."""
    cdef int feature = schema.kinds.size()
    cdef Kind kind = new_kind(role == Role.WEEKDAY or role == Role.MONTH, role)
    cdef const vector[string]* names = &WEEKDAYS if role == Role.WEEKDAY else &MONTHS
    cdef size_t code
    kind.source, kind.label = source, label
    schema.kinds.push_back(kind)
    schema.derived.push_back(feature)
    schema.features.edit(0).texts.push_back(string())
    for code in range(names.size() if kind.nominal else 0):
        add_name(schema.categories.edit(feature), names[0][code])
    return 0


cdef int extend_derived(State* state) except -1 nogil:
    """Add those that the schema's features and classes now call for."""
    cdef Schema* schema = &state.schema
    cdef int feature, role, features = schema.kinds.size(), suggestions = 0
    cdef vector[int] counts = vector[int](features)
    cdef bint has_text = False
    cdef Kind kind
    for feature in schema.derived:
        kind = schema.kinds[feature]
        if kind.role == Role.SUGGESTION:
            suggestions += kind.label != NONE
        else:
            counts[kind.source] += kind.role != Role.RECORD or kind.label != NONE
    for feature in range(features):
        kind = schema.kinds[feature]
        has_text |= kind.role == Role.TEXT
        if kind.role == Role.TIME:
            for role in range(Role.HOUR + counts[feature], Role.MONTH + 1):
                _add_if_room(schema, role, feature, NONE)
        elif kind.role == Role.PLAIN and kind.nominal and state.options.advised:
            if <int>schema.categories.row(feature).texts.size() > TRACKED_CATEGORIES:
                schema.kinds[feature].tracked = True
                _add_for_classes(schema, Role.RECORD, feature, counts[feature])
    if has_text and state.options.scorecard:
        _add_for_classes(schema, Role.SUGGESTION, NONE, suggestions)
    return settle_kinds(state)


cdef int _add_for_classes(Schema* schema, int role, int source, int first) except -1 nogil:
    cdef int label
    for label in range(first, class_count(schema)):
        _add_if_room(schema, role, source, label)
    return 0


cdef int _add_if_room(Schema* schema, int role, int source, int label) except -1 nogil:
    if <int>schema.derived.size() < DERIVED_MAX and <int>schema.kinds.size() < FEATURES_MAX:
        add_derived(schema, role, source, label)
    return 0


cdef int settle_kinds(State* state) except -1 nogil:
    """Work out which features no test may use."""
    cdef Schema* schema = &state.schema
    cdef bint reads_text = False
    cdef Kind* kind
    cdef size_t feature
    schema.has_texts = False
    for feature in range(schema.kinds.size()):
        kind = &schema.kinds[feature]
        kind.idle = kind.banned or kind.role == Role.TEXT
        reads_text |= kind.role == Role.TEXT and not kind.banned and state.options.scorecard
        schema.has_texts |= kind.worded or kind.tracked
    for feature in schema.derived:
        kind = &schema.kinds[feature]
        if kind.role == Role.SUGGESTION:
            kind.idle = kind.label == NONE or not reads_text
        else:
            kind.idle = schema.kinds[kind.source].idle
        if kind.role == Role.RECORD and (kind.label == NONE or not state.options.advised):
            kind.idle = True
    return 0


cdef int complete(const State* state, double* values, Counsel* counsel) except -1 nogil:
    """Fill in an object's derived values, consulting the scorecard on the way."""
    cdef const Kind* kind
    cdef int feature
    for feature in state.schema.derived.const_data()[:state.schema.derived.size()]:
        kind = &state.schema.kinds[feature]
        values[feature] = _part_of(values[kind.source], kind.role) if kind.role < Role.RECORD else 0
    if state.schema.has_texts:
        recall(state, values, &counsel.texts, False)
    if state.options.scorecard:
        consult_scorecard(state, values, &counsel.texts, counsel)
        suggest(state, values, counsel)
    return 0


cdef void suggest(const State* state, double* values, Counsel* counsel) noexcept nogil:
    """From the text of the object that was last consulted. It uses up the text's logits."""
    cdef float* chances = counsel.text_logits.data()
    cdef bint has_terms = not counsel.terms.empty()
    cdef const Kind* kind
    cdef int feature
    cdef double blank = 0
    if has_terms:
        to_chances(state, chances, chances)
    elif state.scorecard.rows and _text_is_usual(state):
        blank = NAN  # which `lacks_usual_text` finds
    for feature in state.schema.derived.const_data()[:state.schema.derived.size()]:
        kind = &state.schema.kinds[feature]
        if kind.role == Role.SUGGESTION:
            values[feature] = 0 if kind.idle else blank
            if has_terms and not kind.idle and chances[kind.label] >= LEAST_SUGGESTION:
                values[feature] = min(9.0, floor(10 * chances[kind.label])) / 10


cdef bint _text_is_usual(const State* state) noexcept nogil:
    cdef const vector[Text]* texts
    cdef int slot = state.window.end, rows = 0, with_text = 0
    cdef size_t place
    while slot > state.window.oldest and rows < LATEST_ROWS:
        slot -= 1
        rows += is_alive(&state.window, slot)
        texts = state.window.texts.row(slot)
        for place in range(texts.size()):
            if state.schema.kinds[texts[0][place].feature].role == Role.TEXT:
                with_text += 1
                break
    return with_text > USUAL_SHARE * rows


cdef bint lacks_usual_text(const State* state, Values values) noexcept nogil:
    """Whether an object has no text, though nearly all those that the rules count had."""
    cdef int feature
    for feature in state.schema.derived.const_data()[:state.schema.derived.size()]:
        if values[feature] != values[feature]:
            if state.schema.kinds[feature].role == Role.SUGGESTION:
                return True
    return False


cdef double _part_of(double seconds, int role) noexcept nogil:
    """In UTC. The month is found as in Hinnant, "chrono-compatible low-level date algorithms"."""
    if not fabs(seconds) < LAST_SECOND:
        return NAN
    cdef int64_t day = <int64_t>floor(seconds / 86400)
    if role == Role.HOUR:
        return min(23.0, floor((seconds - 86400.0 * day) / 3600))
    if role == Role.WEEKDAY:
        return (day % 7 + 10) % 7  # the first day of 1970 was a Thursday
    day = ((day + 719468) % 146097 + 146097) % 146097  # of 400 years from a first of March
    cdef int64_t year = (day - day // 1460 + day // 36524 - day // 146096) // 365
    return ((5 * (day - 365 * year - year // 4 + year // 100) + 2) // 153 + 2) % 12
