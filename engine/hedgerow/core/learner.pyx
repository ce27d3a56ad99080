"""The owner of a model's memory, which Python calls once for a batch."""

from libc.stdint cimport int64_t
from libcpp.string cimport string
from libcpp.vector cimport vector

from hedgerow.core.advisers cimport unlearn
from hedgerow.core.categories cimport Remarks
from hedgerow.core.derived cimport extend_derived
from hedgerow.core.events cimport EVENTS_KEPT, open_history, stamp
from hedgerow.core.frozen cimport Frozen
from hedgerow.core.grow cimport read_options
from hedgerow.core.layout cimport (
    CHOSEN, NONE, PATH_NODES, Names, Node, Outcome, Prediction, Role, Sample, State, Step, Tree
)
from hedgerow.core.learn cimport fit_schema, forget_row, learn_row
from hedgerow.core.marks cimport read_query, start_thresholds
from hedgerow.core.mixer cimport start_trust
from hedgerow.core.precedents cimport clear_precedents
from hedgerow.core.predict cimport predict_in_hand
from hedgerow.core.rows cimport to_bytes, to_text
from hedgerow.core.schema cimport FAULT, add_feature, encode, texts_of
from hedgerow.core.score cimport start_mixer
from hedgerow.core.scorecard cimport clear_scorecard
from hedgerow.core.texts cimport decode
from hedgerow.core.track_records cimport clear_records
from hedgerow.core.window cimport open_window, slot_of

from hedgerow import limits
from hedgerow.core.rows import raise_first

assert limits.DEPTH_MAX < PATH_NODES

cdef const size_t NAME_BYTES_KEPT = 1048576  # between calls about one object
cdef const size_t BYTES_AROUND_NAME = 96  # in a table, and in the map that finds it
cdef object NO_LABEL = object()


cdef class Learner:
    """The same rows in the same order always give the same state, however they are batched."""

    def __init__(self, settings, declared):
        cdef Model* model = &self.model
        configure(model, settings)
        model.mirrored, model.subset_words = not settings.multilabel, 1
        open_window(&model.window)
        open_history(&model.history)
        start_mixer(&model.counters)
        start_thresholds(model.counters.thresholds)
        model.draft.subsets.reset(1, 0, 4096)
        for name, kind in sorted(declared.items()):
            role = {"time": Role.TIME, "text": Role.TEXT}.get(kind, Role.PLAIN)
            add_feature(&model.schema, to_bytes(name), kind in ("nominal", "text"), role)
        if model.options.advised:
            start_trust(&model.counters)
        clear_scorecard(model)
        clear_precedents(model)
        clear_records(model)
        extend_derived(model)
        fit_schema(model)
        self._one = Rows()

    def learn_rows(self, Rows rows not None, int64_t sequence, int64_t unix_ms):
        """Return each row's outcome, how many replaced a row, and the newly pooled features.

        Each of those comes with whether it has track records.
        """
        cdef string outcomes = string(rows.count, <char>0)
        cdef const vector[Prediction]* served
        cdef Remarks remarks
        cdef int row
        remarks.replaced = 0
        self.begin_change()
        with nogil:
            stamp(&self.model, sequence, unix_ms)
            for row in range(rows.count):
                served = NULL
                if not rows.served.empty() and not rows.served[row].empty():
                    served = &rows.served[row]
                outcomes[row] = learn_row(&self.model, rows, row, served, &remarks)
        self.end_change()
        cdef const Names* features = self.model.schema.features.row(0)
        pooled = [
            (to_text(features.texts[feature]), self.model.schema.kinds[feature].tracked)
            for feature in remarks.pooled
        ]
        return outcomes, remarks.replaced, pooled

    def learn_one(self, features, label, id=None):
        """Learn a batch of one, or raise its rejection. Returns the number of classes."""
        cdef Remarks remarks
        remarks.replaced = 0
        self._hold(features, label, id)
        self.begin_change()
        # With the GIL, which could take longer to win back than the row takes to learn.
        cdef int outcome = learn_row(&self.model, self._one, 0, NULL, &remarks)
        self.end_change()
        if outcome == Outcome.REJECTED:
            raise_first(self._one.rejections())
        return self.model.classes.size()

    def predict_one(self, features):
        """An object's best class by the present state, or -1. It takes no view."""
        cdef Model* model = &self.model
        self._hold(features, NO_LABEL, None)
        if encode(&model.schema, self._one, 0, model.values.data()) & FAULT:
            raise_first(self._one.rejections())
        return predict_in_hand(model, self._one, 0)

    def score_one(self, features):
        self.predict_one(features)
        return [prediction.score for prediction in self.model.predictions]

    def choose_one(self, features):
        """For each class, whether it is in the object's set."""
        self.predict_one(features)
        return [prediction.flags & CHOSEN != 0 for prediction in self.model.predictions]

    def forget_ids(self, ids, int64_t sequence, int64_t unix_ms):
        """Return those of the ids whose rows were in the window."""
        self._check_free()
        slots = {id: slot_of(&self.model, to_bytes(id)) for id in map(str, ids)}
        # Newest first retraces the model's steps, so each repair has the least to undo.
        found = sorted([id for id in slots if slots[id] != NONE], key=slots.get, reverse=True)
        cdef vector[string] texts = [to_bytes(id) for id in found]
        cdef size_t place
        self.begin_change()
        with nogil:
            stamp(&self.model, sequence, unix_ms)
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
        return frozen

    @property
    def class_names(self):
        self._check_free()
        return texts_of(self.model.schema.classes.row(0))

    @property
    def nbytes(self):
        self._check_free()
        return _nbytes(&self.model)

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


cdef int configure(Model* model, settings) except -1:
    alpha, strategy = settings.query(None, None)
    model.options, model.query = read_options(settings), read_query(alpha, strategy)
    model.class_weights = {to_bytes(name): its for name, its in settings.class_weights.items()}
    for label, name in enumerate(texts_of(model.schema.classes.row(0))):
        model.classes[label].weight = settings.class_weights.get(name, 1)
    return 0


cdef size_t _nbytes(const Model* model) noexcept:
    cdef size_t tree, index, total = sizeof(Model) + model.window.id_bytes * 2
    cdef const Tree* its
    total += model.window.values.nbytes() + model.window.labels.nbytes()
    total += model.window.arrivals.nbytes() + model.window.ids.nbytes()
    total += model.window.answers.nbytes() + model.window.texts.nbytes() + model.window.text_bytes
    total += model.scorecard.documents.nbytes() + model.precedents.points.nbytes()
    total += model.records.nbytes() + model.holes.capacity() * sizeof(int)
    for index in range(2):
        total += model.scorecard.tables[index].weights.nbytes()
        total += model.scorecard.tables[index].squares.nbytes()
    total += BYTES_AROUND_NAME * (model.slots_by_id.size() + model.ranges.size())
    for index in range(model.ranges.size()):
        total += BYTES_AROUND_NAME * model.schema.categories.row(index).texts.size()
    for tree in range(model.trees.size()):
        its = &model.trees[tree]
        total += sizeof(Tree) + its.nodes.capacity() * (sizeof(Node) + sizeof(vector[int]))
        total += its.subsets.nbytes() + its.held.nbytes() + its.dropped.nbytes()
        total += its.lows.nbytes() + its.highs.nbytes()
        for index in range(its.nodes.size()):
            total += model.upkeep[tree].leaf_rows[index].capacity() * sizeof(int)
    total += model.history.events.nbytes()
    for index in range(<size_t>min(model.history.last_event, EVENTS_KEPT)):
        total += model.history.events.row(index).steps.capacity() * sizeof(Step)
        total += model.history.events.row(index).subsets.capacity() * 8
    for index in range(4):
        total += model.history.series[index // 2][index % 2].periods.nbytes()
    total += model.draft.nodes.capacity() * sizeof(Node)
    total += (model.draft.order.capacity() + model.draft.spill.capacity()) * sizeof(Sample)
    return total + model.draft.column.capacity() * sizeof(double)
