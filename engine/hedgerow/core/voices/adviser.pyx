"""What a voice beside the trees must do. `voices/table.py` lists those that exist."""

from libc.stdint cimport uint64_t

from hedgerow.core.model.window cimport is_obsolete, slot_by_rank
from hedgerow.core.support.bits cimport NONE, mix
from hedgerow.core.support.elementary cimport exp


cdef class Adviser(Component):
    """Many threads ask a view's advisers at once. So `predict` changes nothing in the adviser, and
    works in `row.scratch[self.place]`, where `learn` later finds what it left.
    """

    def __init__(self, str name, int place):
        self.name, self.place = name, place

    @staticmethod
    def most_bytes(extent):
        """Its memory at worst, in a model of some `hedgerow.traits.Extent`."""
        raise NotImplementedError

    cdef int predict(self, const State* state, Row* row, float* chances) except -1 nogil:
        """Fill in a chance for each class, and return a `Reply`."""
        return Reply.NO_INPUTS

    cdef int rehearse(self, const Model* model, int rows, int64_t seed, int times) except -1 nogil:
        """Learn again some of the window's first `rows` rows, which `draw_slot` chooses."""
        return 0

    cdef int rescale(self, const State* state) except -1 nogil:
        """The features' moments have been measured again."""
        return 0

    cdef int drop_obsolete(self, const State* state) except -1 nogil:
        """A drift has made some rows obsolete."""
        return 0


cdef int ask_advisers(const State* state, Row* row, bint after_trees) except -1 nogil:
    cdef size_t place, classes = state.classes.size()
    cdef float* chances
    row.chances.resize(state.advisers.size() * classes)
    row.scratch.resize(state.advisers.size())
    for place in range(state.advisers.size()):
        if (<Adviser>state.advisers[place]).after_trees == after_trees:
            chances = row.chances.data() + place * classes
            row.replies[place] = (<Adviser>state.advisers[place]).predict(state, row, chances)
    return 0


cdef void to_chances(const State* state, const float* logits, float* chances) noexcept nogil:
    cdef int label, classes = state.classes.size()
    cdef float most = -1e30, total = 0
    if state.options.multilabel:
        for label in range(classes):
            chances[label] = 1 / (1 + exp(-max(-30.0, min(30.0, logits[label]))))
        return
    for label in range(classes):
        most = max(most, logits[label])
    for label in range(classes):
        chances[label] = 1 if logits[label] == most else exp(max(-30.0, logits[label] - most))
        total += chances[label]
    for label in range(classes):
        chances[label] /= total


cdef int draw_slot(const Model* model, int rows, int64_t seed, int turn) noexcept nogil:
    """A row to rehearse, at random among the window's first `rows`; NONE if it is obsolete."""
    cdef uint64_t drawn = mix(mix(model.options.seed, seed), turn) >> 32
    cdef int slot = slot_by_rank(model, drawn * rows >> 32)
    return NONE if is_obsolete(model, slot) else slot
