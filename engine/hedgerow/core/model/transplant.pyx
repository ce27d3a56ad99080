"""Pass parts of a model to another that learns its window again, and take that one's place."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from hedgerow.core.answers.events cimport erase_rules
from hedgerow.core.answers.structs cimport ObjectGroup
from hedgerow.core.constants cimport LEVELS, Role
from hedgerow.core.features.derivation cimport extend_derived, is_entity
from hedgerow.core.inputs.rows cimport to_bytes
from hedgerow.core.inputs.schema cimport add_feature, texts_of
from hedgerow.core.inputs.structs cimport Kind
from hedgerow.core.model.learn cimport add_new_classes, fit_schema
from hedgerow.core.model.learner cimport Learner
from hedgerow.core.model.state cimport Counters, Model
from hedgerow.core.model.window cimport fit_hashes, is_alive, serial_at, slot_by_rank

from hedgerow.traits import ROLE_NAMES


def copy_names(Learner source not None, Learner target not None, kinds, int64_t rows):
    """Give an empty model another's classes and features, ready to learn its last `rows` rows.

    `kinds` maps some features to a new role and whether they are nominal, or to None to drop them.
    """
    cdef Model* old = &source.model
    cdef Model* new = &target.model
    cdef Kind kind
    cdef Kind* its
    cdef int feature
    for feature, name in enumerate(texts_of(old.schema.features.row(0))):
        kind = old.schema.kinds[feature]
        if kind.role == Role.DERIVED or kinds.get(name, True) is None:
            continue
        role = "plain" if is_entity(&kind) else ROLE_NAMES[kind.role]  # unless it stays one
        role, nominal = kinds.get(name, (role, kind.nominal))
        declared = new.schema.features.edit(0).codes.count(to_bytes(name))
        if not declared:
            add_feature(&new.schema, to_bytes(name), nominal, ROLE_NAMES.index(role))
        its = &new.schema.kinds[new.schema.features.edit(0).codes[to_bytes(name)]]
        its.banned, its.local = kind.banned, kind.local
        if not declared:
            its.inferred, its.whole = kind.inferred, kind.whole and not its.nominal
            its.undeclared = its.nominal and its.role == Role.PLAIN and new.reads_text
            its.lenient = not its.nominal and (kind.lenient or name in kinds)
        elif not its.nominal:
            its.lenient = True  # The window's words become missing values. `take_place` ends this.
    new.schema.classes.edit(0)[0] = old.schema.classes.row(0)[0]
    new.counters.learned = old.counters.learned - rows
    extend_derived(new)
    fit_schema(new)
    add_new_classes(new)
    for feature in range(<int>new.ranges.size()):
        new.ranges[feature].next_doubt = old.counters.learned


def take_record(Learner learner not None, Learner replay not None, bint weights):
    """Take the record of served answers and, if asked, the mixer's weights."""
    learner.begin_change()
    learner.model.record, learner.model.last.valid = replay.model.record, False
    learner.model.counters.unrecorded = 0
    if weights:
        learner.model.weights = replay.model.weights
    learner.end_change()


def take_place(Learner learner not None, Learner relearned not None):
    """Become a model that has learned the window again, keeping the figures of what was served."""
    cdef Model* old = &learner.model
    cdef Model* new = &relearned.model
    cdef int64_t first = old.counters.learned - old.window.rows
    cdef size_t feature, label
    learner.begin_change()
    _keep_answers(old, new, first)
    for feature in range(new.ranges.size()):
        new.ranges[feature].present *= old.counters.learned
        new.ranges[feature].present //= max(1, old.window.rows)
        new.ranges[feature].next_doubt = old.counters.learned + old.window.rows // 4
        new.schema.kinds[feature].lenient &= new.schema.kinds[feature].inferred
    for label in range(new.classes.size()):
        old.classes[label].rows = new.classes[label].rows
        old.classes[label].weight = new.classes[label].weight
    new.classes, new.totals, new.timeline = old.classes, old.totals, old.timeline
    new.sequence, new.unix_ms = old.sequence, old.unix_ms
    _keep_counts(&old.counters, &new.counters)
    erase_rules(&new.timeline)
    learner.model = relearned.model
    learner.advisers, learner.derivations = relearned.advisers, relearned.derivations
    learner._has_vectors = relearned._has_vectors
    learner.model.last.valid = False
    fit_hashes(&learner.model)
    learner.end_change()


cdef int _keep_answers(const Model* old, Model* new, int64_t first) except -1:
    """The window's rows were learned again in order, from the serial `first` on."""
    cdef int slot, source, width = new.window.answers.width()
    for slot in range(new.window.end):
        if not is_alive(&new.window, slot):
            continue
        source = slot_by_rank(old, serial_at(&new.window, slot) - first)
        new.window.arrivals.edit(slot).best = old.window.arrivals.row(source).best
        new.window.arrivals.edit(slot).group = ObjectGroup.PARTIAL  # The record has other answers.
        if not new.window.ids.row(slot).empty():
            memcpy(new.window.answers.edit(slot), old.window.answers.row(source), width)
    return 0


cdef void _keep_counts(const Counters* old, Counters* new) noexcept:
    cdef int level
    new.learned, new.forgotten, new.numbering = old.learned, old.forgotten, old.numbering
    new.level_answers = old.level_answers
    for level in range(LEVELS):
        new.conformal_hits[level] = old.conformal_hits[level]
        new.conformal_sizes[level] = old.conformal_sizes[level]
        new.level_with_yes[level] = old.level_with_yes[level]
        new.level_yes_marks[level] = old.level_yes_marks[level]
        new.level_yes_right[level] = old.level_yes_right[level]
