"""How features are derived, so that rules can speak of times, ids and text.

A derivation works out a family of features. Each kind of feature in it is a *part*, and has a row
of traits in `features/table.py`.
"""

from hedgerow.core.constants cimport DERIVED_FEATURES_MAX, FEATURES_MAX
from hedgerow.core.inputs.schema cimport add_name
from hedgerow.core.inputs.structs cimport keeps_texts, new_kind
from hedgerow.core.support.bits cimport NONE


cdef class Derivation(Component):
    def __init__(self, str name, tuple traits, int first):
        """`first` is the place of its first traits in the whole table."""
        cdef Kind kind
        self.name, self.traits = name, traits
        for part, its in enumerate(traits):
            kind = new_kind(bool(its.categories), Role.DERIVED)
            kind.traits, kind.part, kind.informs = first + part, part, its.informs
            kind.from_past, kind.both_classes = its.from_past, its.both_classes
            kind.for_class = its.for_class
            self.kinds.push_back(kind)
            self.categories.push_back([category.encode() for category in its.categories])

    @staticmethod
    def most_features(extent):
        """How many features it may add to a model of some `hedgerow.traits.Extent`."""
        raise NotImplementedError

    @staticmethod
    def most_bytes(extent):
        return 0

    cdef int configure(self, settings) except -1:
        return 0

    cdef int extend(self, State* state) except -1 nogil:
        """`provide` the features that the schema now calls for."""
        return 0

    cdef bint is_active(self, const State* state) noexcept nogil:
        """Whether tests may use its features. One whose source is banned is idle in any case."""
        return True

    cdef int recall(self, const State* state, Row* row, const string& id) except -1 nogil:
        """Before `fill`, set the values that go by which object this is. Its id may be empty."""
        return 0

    cdef int observe(self, const State* state, const Row* row, const string& id) except -1 nogil:
        """Take note of an object that has an id, and no label yet."""
        return 0

    cdef bint forget(self, const State* state, const string& id) except -1 nogil:
        """Undo `observe`, and say whether there was anything to undo."""
        return False

    cdef int fill(self, const State* state, Row* row) except -1 nogil:
        """Set its features' values. This changes nothing else, since views call it too."""
        return 0

    cdef bint refill_to_store(self, const State* state, Row* row) except -1 nogil:
        """Change the values that a row must not be stored with, and say whether there were any."""
        return False

    cdef int add(self, Schema* schema, int part, int source, int label) except -1 nogil:
        """The feature has no name of its own, so no value that a user sends can be taken for it."""
        cdef int feature = schema.kinds.size()
        cdef size_t code
        schema.kinds.push_back(self.kinds[part])
        schema.kinds.back().source, schema.kinds.back().label = source, label
        schema.derived.push_back(feature)
        schema.features.edit(0).texts.push_back(string())
        for code in range(self.categories[part].size()):
            add_name(schema.categories.edit(feature), self.categories[part][code])
        return 0

    cdef int provide(self, Schema* schema, int part, int source, int classes) except -1 nogil:
        """See that a source has a part, as far as there is room.

        A part that is for a class is given to the first `classes` classes.
        """
        cdef bint for_class = self.kinds[part].for_class
        cdef int feature, label, found = 0
        cdef const Kind* kind
        for feature in schema.derived:
            kind = &schema.kinds[feature]
            if kind.traits == self.kinds[part].traits and kind.source == source:
                found += not for_class or kind.label != NONE
        for label in range(found, classes if for_class else 1):
            if schema.derived.size() < DERIVED_FEATURES_MAX and schema.kinds.size() < FEATURES_MAX:
                self.add(schema, part, source, label if for_class else NONE)
        return 0

    cdef Derivation blank(self):
        """Another of its type, with no state yet. `copy` starts from this."""
        cdef Derivation other = type(self).__new__(type(self))
        other.name, other.traits, other.kinds = self.name, self.traits, self.kinds
        return other


cdef int extend_derived(State* state) except -1 nogil:
    cdef void* derivation
    for derivation in state.derivations:
        (<Derivation>derivation).extend(state)
    return settle_kinds(state)


cdef int settle_kinds(State* state) except -1 nogil:
    """Work out which features no test may use."""
    cdef Schema* schema = &state.schema
    cdef void* derivation
    cdef Kind* kind
    cdef int feature
    cdef bint active
    schema.has_texts = False
    for feature in range(<int>schema.kinds.size()):
        kind = &schema.kinds[feature]
        kind.idle = kind.banned or keeps_texts(kind)
        if kind.for_class and kind.label == NONE:
            kind.idle = True
        schema.has_texts |= kind.role == Role.VECTOR
        schema.has_texts |= kind.worded | kind.tracked | (kind.role == Role.TIME)
    for derivation in state.derivations:
        active = (<Derivation>derivation).is_active(state)
        for feature in schema.derived:
            kind = &schema.kinds[feature]
            if not owns((<Derivation>derivation).kinds, kind):
                continue
            if not active or kind.source != NONE and _is_useless(&schema.kinds[kind.source]):
                kind.idle = True
            if not kind.for_class and kind.label != NONE and schema.kinds[kind.label].idle:
                kind.idle = True
    return 0


cdef inline bint _is_useless(const Kind* source) noexcept nogil:
    return source.banned if is_entity(source) else source.idle


cdef int recall_derived(const State* state, Rows rows, int index, Row* row) except -1 nogil:
    cdef string none
    cdef const string* id = &none if rows.ids.empty() else &rows.ids[index]
    cdef size_t place
    for place in range(state.derivations.size()):
        (<Derivation>state.derivations[place]).recall(state, row, id[0])
    return 0


cdef int derive(const State* state, Row* row, bint after_advisers) except -1 nogil:
    cdef size_t place
    if state.schema.derived.empty():
        return 0
    for place in range(state.derivations.size()):
        if (<Derivation>state.derivations[place]).after_advisers == after_advisers:
            (<Derivation>state.derivations[place]).fill(state, row)
    return 0


cdef bint derive_to_store(const State* state, Row* row) except -1 nogil:
    cdef bint changed = False
    cdef size_t place
    if state.schema.derived.empty():
        return False
    for place in range(state.derivations.size()):
        changed |= (<Derivation>state.derivations[place]).refill_to_store(state, row)
    return changed
