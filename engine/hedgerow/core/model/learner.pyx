"""The owner of a model's memory, which Python calls once for a batch."""

from libc.stdint cimport int64_t
from libcpp.string cimport string
from libcpp.vector cimport vector

from hedgerow.core.answers.events cimport init_timeline, set_moment
from hedgerow.core.answers.grounds cimport lacking
from hedgerow.core.answers.predict cimport predict_in_hand
from hedgerow.core.answers.record cimport clear_record
from hedgerow.core.answers.sets cimport init_thresholds, read_query
from hedgerow.core.answers.structs cimport CHOSEN, ObjectGroup, Prediction, Step
from hedgerow.core.constants cimport EVENTS_KEPT, Outcome, Role
from hedgerow.core.features.derivation cimport Derivation, extend_derived
from hedgerow.core.inputs.rows cimport to_bytes
from hedgerow.core.inputs.schema cimport FAULT, add_feature, encode, texts_of
from hedgerow.core.inputs.texts cimport decode
from hedgerow.core.model.component cimport Component, attach
from hedgerow.core.model.frozen cimport Frozen
from hedgerow.core.model.learn cimport fit_schema, forget_row, learn_row, observe_row
from hedgerow.core.model.state cimport State
from hedgerow.core.model.window cimport init_window, slot_of
from hedgerow.core.support.bits cimport NONE
from hedgerow.core.trees.estimates cimport init_estimate_weights
from hedgerow.core.trees.grow cimport read_options
from hedgerow.core.trees.structs cimport Node, Sample, Tree
from hedgerow.core.voices.adviser cimport Adviser
from hedgerow.core.voices.mixer cimport init_weights
from hedgerow.core.voices.teach cimport unlearn

from hedgerow.core.features.table import DERIVATIONS, TRAITS
from hedgerow.core.inputs.rows import raise_first
from hedgerow.core.voices.table import ADVISER_TYPES, advisers_for
from hedgerow.times import zone_table
from hedgerow.traits import ROLE_NAMES

cdef const size_t NAME_BYTES_KEPT = 1048576  # between calls about one object
cdef const size_t BYTES_AROUND_NAME = 96  # in a table, and in the map that finds it
cdef object NO_LABEL = object()


cdef class Learner:
    """The same rows in the same order always give the same state, however they are batched."""

    def __init__(self, settings, declared):
        cdef Model* model = &self.model
        self.advisers, self._has_vectors = (), "vector" in declared.values()
        self.derivations = tuple([
            kind(name, tuple(traits), TRAITS.index(traits[0]))
            for name, (kind, *traits) in DERIVATIONS.items()
        ])
        self.configure(settings)
        model.mirrored, model.subset_words = not settings.multilabel, 1
        init_window(&model.window)
        clear_record(model)
        init_timeline(&model.timeline)
        init_estimate_weights(&model.counters)
        init_thresholds(model.counters.thresholds)
        model.scratch.draft.subsets.reset(1, 0, 4096)
        for name in settings.entities:
            add_feature(&model.schema, to_bytes(name), True, Role.TEXT)
            model.schema.kinds.back().worded, model.schema.kinds.back().tracked = False, True
        for name, kind in sorted(declared.items()):
            role = ROLE_NAMES.index(kind) if kind in ROLE_NAMES else Role.PLAIN
            add_feature(&model.schema, to_bytes(name), kind not in ("numeric", "time"), role)
        for derivation in self.derivations:
            (<Component>derivation).reset(model)
        extend_derived(model)
        fit_schema(model)
        self._one = Rows()

    def learn_rows(self, Rows rows not None, int64_t sequence, int64_t unix_ms):
        """Return each row's outcome, and how many replaced a row."""
        cdef string outcomes = string(rows.count, <char>0)
        cdef const vector[Prediction]* served
        cdef int row
        self.begin_change()
        self.notices.replaced = 0
        with nogil:
            set_moment(&self.model, sequence, unix_ms)
            for row in range(rows.count):
                served = NULL
                if not rows.served.empty() and not rows.served[row].empty():
                    served = &rows.served[row]
                outcomes[row] = learn_row(&self.model, rows, row, served, &self.notices)
                self.follow_up()
        self.end_change()
        return outcomes, self.notices.replaced

    def observe_rows(self, Rows rows not None):
        cdef int row
        self.begin_change()
        with nogil:
            for row in range(rows.count):
                observe_row(&self.model, rows, row)
        self.end_change()

    def learn_one(self, features, label, id=None):
        """Learn a batch of one, or raise its rejection. Returns the number of classes."""
        self._hold(features, label, id)
        self.begin_change()
        # This keeps the GIL, which could take longer to win back than the row takes to learn.
        cdef int outcome = learn_row(&self.model, self._one, 0, NULL, &self.notices)
        self.follow_up()
        self.end_change()
        if outcome == Outcome.REJECTED:
            raise_first(self._one.rejections())
        if not self._one.cut.empty():
            self._note_cuts(self._one)
        return self.model.classes.size()

    cdef int follow_up(self) except -1 nogil:
        """After a row, let the subclass do what is rare and takes the whole window."""
        cdef Model* model = &self.model
        if model.kinds_in_doubt.empty() and not model.record_is_stale:
            if self.notices.pooled.empty() and not self.notices.window_shrank:
                return 0
        with gil:
            names = texts_of(model.schema.features.row(0))
            pooled = [(names[at], model.schema.kinds[at].tracked) for at in self.notices.pooled]
            row_limit = model.window.row_limit if self.notices.window_shrank else None
            doubted, stale = sorted(set(model.kinds_in_doubt)), model.record_is_stale
            model.kinds_in_doubt.clear()
            self.notices.pooled.clear()
            model.record_is_stale = self.notices.window_shrank = False
            self.end_change()
            self._follow_up(pooled, row_limit, doubted, stale)
            self.begin_change()
        return 0

    def _note_cuts(self, rows):
        pass

    def _follow_up(self, pooled, row_limit, doubted, record_is_stale):
        pass

    def predict_one(self, features):
        """An object's best class by the present state, or -1. It takes no view."""
        cdef Model* model = &self.model
        self._hold(features, NO_LABEL, None)
        cdef int found = encode(&model.schema, self._one, 0, model.row.values.data())
        if found & FAULT:
            raise_first(self._one.rejections())
        cdef int best = predict_in_hand(model, self._one, 0, found)
        self.absent = ()
        if model.row.group >= ObjectGroup.PARTIAL:
            names = texts_of(model.schema.features.row(0))
            self.absent = tuple([names[at] for at in lacking(model, &model.row, True)])
        return best

    def score_one(self, features):
        self.predict_one(features)
        return [prediction.score for prediction in self.model.row.predictions]

    def choose_one(self, features):
        """For each class, whether it is in the object's set."""
        self.predict_one(features)
        return [prediction.flags & CHOSEN != 0 for prediction in self.model.row.predictions]

    def forget_ids(self, ids, int64_t sequence, int64_t unix_ms):
        """Return those of the ids whose rows were in the window."""
        self._check_free()
        slots = {id: slot_of(&self.model, to_bytes(id)) for id in map(str, ids)}
        # Newest first retraces the model's steps, so each repair has the least to undo.
        found = sorted([id for id in slots if slots[id] != NONE], key=slots.get, reverse=True)
        cdef vector[string] texts = [to_bytes(id) for id in found]
        cdef vector[string] others = [to_bytes(id) for id in slots if slots[id] == NONE]
        cdef size_t place
        self.begin_change()
        with nogil:
            set_moment(&self.model, sequence, unix_ms)
            for place in reversed(range(others.size())):  # They may have been observed.
                forget_row(&self.model, others[place])
            for place in range(texts.size()):
                self.model.counters.forgotten += forget_row(&self.model, texts[place])
            unlearn(&self.model, texts.size())
        self.end_change()
        return found

    def features_of(self, ids):
        """For each id, an object that reads as its row; None if that is not in the window."""
        self._check_free()
        slots = [slot_of(&self.model, to_bytes(str(id))) for id in ids]
        return [None if slot == NONE else decode(&self.model, slot) for slot in slots]

    def freeze(self):
        self._check_free()
        cdef Frozen frozen = Frozen()
        _copy(&self.model, &frozen.state)
        frozen.advisers, frozen.derivations = _copies(self.advisers), _copies(self.derivations)
        attach(&frozen.state, frozen.advisers, frozen.derivations)
        return frozen

    @property
    def class_names(self):
        self._check_free()
        return texts_of(self.model.schema.classes.row(0))

    @property
    def nbytes(self):
        self._check_free()
        return _nbytes(&self.model)

    cdef int configure(self, settings) except -1:
        """Take on settings. If they name other advisers, all of those start from nothing."""
        cdef Model* model = &self.model
        cdef Adviser adviser
        alpha, strategy = settings.query(None, None)
        model.options, model.query = read_options(settings), read_query(alpha, strategy)
        model.class_weights = {to_bytes(name): its for name, its in settings.class_weights.items()}
        for label, name in enumerate(texts_of(model.schema.classes.row(0))):
            model.classes[label].weight = settings.class_weights.get(name, 1)
        model.schema.zone.starts, model.schema.zone.offsets = zone_table(settings.timezone)
        for derivation in self.derivations:
            (<Derivation>derivation).configure(settings)
        names = advisers_for(settings, self._has_vectors)
        changed = names != tuple([adviser.name for adviser in self.advisers])
        if changed:
            self.advisers = tuple([ADVISER_TYPES[name](name, at) for at, name in enumerate(names)])
        attach(model, self.advisers, self.derivations)
        if changed:
            model.row.scratch.clear()
            model.reads_text = False
            for adviser in self.advisers:
                adviser.reset(model)
                model.reads_text |= adviser.reads_text
            init_weights(model)
        return 0

    cdef int begin_change(self) except -1:
        """A change that raises is never ended, so nothing reads the state that it left."""
        self._check_free()
        self._changing, self._view = True, None
        return 0

    cdef void end_change(self) noexcept:
        self._changing = False

    cdef int _check_free(self) except -1:
        if self._changing:
            raise RuntimeError("the model is learning in another thread, or failed while it was")
        return 0

    cdef int _hold(self, features, label, id) except -1:
        self._check_free()
        self._changing = True  # reading a value may run Python code, and so let another thread in
        try:
            if self._one.name_bytes > NAME_BYTES_KEPT:
                self._one = Rows()
            self._one.hold_object(features)
            if label is not NO_LABEL:
                self._one.hold_label(label, id)
        finally:
            self._changing = False
        return 0


cdef extern from * nogil:
    """
    template <class Source, class Target>
    static void assign(const Source *source, Target *target) { *target = *source; }
    """
    void _copy "assign" (const Model* source, State* target) except +


cdef tuple _copies(tuple components):
    return tuple([(<Component>component).copy() for component in components])


cdef size_t _nbytes(const Model* model) noexcept:
    cdef size_t tree, index, total = sizeof(Model) + model.window.id_bytes * 2
    cdef const Tree* its
    total += model.window.values.nbytes() + model.window.labels.nbytes()
    total += model.window.arrivals.nbytes() + model.window.ids.nbytes()
    total += model.window.answers.nbytes() + model.window.texts.nbytes() + model.window.text_bytes
    total += model.window.hashes.nbytes() + model.record.nbytes()
    total += model.holes.capacity() * sizeof(int)
    for index in range(model.components.size()):
        total += (<Component>model.components[index]).nbytes()
    total += BYTES_AROUND_NAME * (model.slots_by_id.size() + model.ranges.size())
    for index in range(model.ranges.size()):
        total += BYTES_AROUND_NAME * model.schema.categories.row(index).texts.size()
    for tree in range(model.trees.size()):
        its = &model.trees[tree]
        total += sizeof(Tree) + its.nodes.capacity() * (sizeof(Node) + sizeof(vector[int]))
        total += its.subsets.nbytes() + its.held.nbytes() + its.dropped.nbytes()
        total += its.lows.nbytes() + its.highs.nbytes()
        for index in range(its.nodes.size()):
            total += model.tree_indexes[tree].leaf_rows[index].capacity() * sizeof(int)
    total += model.timeline.events.nbytes()
    for index in range(<size_t>min(model.timeline.last_event, EVENTS_KEPT)):
        total += model.timeline.events.row(index).steps.capacity() * sizeof(Step)
        total += model.timeline.events.row(index).subsets.capacity() * 8
    for index in range(4):
        total += model.timeline.series[index // 2][index % 2].periods.nbytes()
    total += model.scratch.draft.nodes.capacity() * sizeof(Node)
    total += 2 * model.scratch.draft.order.capacity() * sizeof(Sample)  # with `spill`
    return total + model.scratch.draft.column.capacity() * sizeof(double)
