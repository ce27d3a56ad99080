"""Notice that a node's error rate has risen, and drop the rows that the change made obsolete."""

from libc.math cimport fabsf
from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from hedgerow.core.elementary cimport ln
from hedgerow.core.layout cimport COUNTED, Draft, Sample, Window, nodes_on
from hedgerow.core.tree cimport enrol
from hedgerow.core.window cimport is_alive, serial_at

cdef const double ALARM = 14.0  # nats
cdef const double SUSPICION = 11.0  # from here on, marks below the node are unknown
cdef const double STIRRING = 2.0  # from here on, the sum outlives a rebuild
cdef const int WARM_UP_ROWS = 30
cdef const double HOPELESS_ERROR = 0.45  # a node that already errs this often cannot get much worse


cdef void watch(Tree* tree, const Path* path, bint wrong, int64_t serial) noexcept nogil:
    """Advance Page's CUSUM, which weighs each node's error rate so far against a doubled one."""
    cdef Node* node
    cdef float cusum
    cdef int index
    for index in nodes_on(path)[:path.depth + 1]:
        node = &tree.nodes[index]
        if not wrong:
            cusum = node.cusum + node.cusum_relief
            node.cusum = <float>0.5 * (cusum + fabsf(cusum))  # at least 0, without a branch
        elif node.seen >= WARM_UP_ROWS:
            _add_error(node, serial)
        node.seen += 1
        node.errors += wrong


cdef inline void _add_error(Node* node, int64_t serial) noexcept nogil:
    cdef double usual = (node.errors + 1.0) / (node.seen + 2.0)
    cdef double raised = min(0.95, max(2 * usual, usual + 0.05))
    if usual < HOPELESS_ERROR:
        if node.cusum == 0:
            node.change_began = serial
        node.cusum = node.cusum + ln(raised / usual)
        node.cusum_relief = ln((1 - raised) / (1 - usual))


cdef bint is_alarmed(const Node* node) noexcept nogil:
    return node.cusum >= ALARM


cdef bint is_suspect(const Tree* tree, const Path* path) noexcept nogil:
    cdef bint suspect = False
    cdef int index
    for index in nodes_on(path)[:path.depth + 1]:
        suspect |= tree.nodes[index].cusum >= SUSPICION
    return suspect


cdef void carry_watch(const Node* old, Node* new) noexcept nogil:
    """Keep a rising sum through a rebuild, which would otherwise hide the change."""
    if old.cusum >= STIRRING:
        new.seen, new.errors, new.change_began = old.seen, old.errors, old.change_began
        new.cusum, new.cusum_relief = old.cusum, old.cusum_relief


cdef int set_aside_obsolete(Model* model, int64_t began) except -1 nogil:
    """Move obsolete rows from the draft's root to the end of its `order`; return their number.

    Only classes that have arrived since the change began lose their older rows. Otherwise a burst
    of one class, or a file sorted by class, would wipe out all the others. As `began` is often
    too early, only the later half of the time since then counts for arrivals.
    """
    cdef const Window* window = &model.window
    cdef Draft* draft = &model.draft
    cdef int word, label, kept = 0, start = 0, words = window.labels.width()
    cdef vector[uint64_t] arrived = vector[uint64_t](words)
    cdef vector[Sample] obsolete
    cdef bint is_obsolete, classless_arrived = False
    cdef Sample row
    for row in draft.order:
        if 2 * serial_at(window, row.slot) >= began + model.counters.learned - 1:
            for word in range(words):
                arrived[word] |= window.labels.row(row.slot)[word]
            classless_arrived |= _is_classless(window, row.slot)
    for label in range(2):
        for row in draft.order.data()[start:draft.bounds[label + 1]]:
            is_obsolete = serial_at(window, row.slot) < began
            is_obsolete &= classless_arrived or not _is_classless(window, row.slot)
            for word in range(words):
                is_obsolete &= window.labels.row(row.slot)[word] & ~arrived[word] == 0
            if is_obsolete:
                obsolete.push_back(row)
            else:
                draft.order[kept] = row
                kept += 1
        start, draft.bounds[label + 1] = draft.bounds[label + 1], kept
    draft.order.resize(kept)
    draft.order.insert(draft.order.end(), obsolete.begin(), obsolete.end())
    return obsolete.size()


cdef bint _is_classless(const Window* window, int slot) noexcept nogil:
    cdef uint64_t word, union_ = 0
    for word in window.labels.row(slot)[:window.labels.width()]:
        union_ |= word
    return union_ == 0


cdef int drop(Model* model, int tree, int alarm_slot, int depth, int dropped) except -1 nogil:
    """Take the rows that were set aside out of a tree, remembering whose alarm it was."""
    cdef Tree* its = &model.trees[tree]
    cdef const int* path = model.paths[tree].nodes
    cdef const Node* kept = &model.draft.nodes[0]
    cdef Sample row
    cdef int index, lost_members = its.nodes[path[depth]].members - kept.members
    for row in model.draft.order.data()[kept.rows:kept.rows + dropped]:
        its.dropped.edit(row.slot)[0] = serial_at(&model.window, alarm_slot)
    model.window.arrivals.edit(alarm_slot).raised_alarm = True
    for index in path[:depth]:
        its.nodes[index].rows -= dropped
        its.nodes[index].members -= lost_members
    return 0


cdef bint restore_dropped(Model* model, int tree, int alarm_slot) except -1 nogil:
    """Bring back the rows that were dropped on this row's alarm, which was a false one."""
    cdef Tree* its = &model.trees[tree]
    cdef int64_t alarm = serial_at(&model.window, alarm_slot)
    cdef bint restored = False
    cdef int slot
    for slot in range(alarm_slot if model.window.arrivals.row(alarm_slot).raised_alarm else 0):
        if its.dropped.row(slot)[0] == alarm and is_alive(&model.window, slot):
            its.dropped.edit(slot)[0] = COUNTED
            enrol(model, tree, slot)
            restored = True
    return restored
