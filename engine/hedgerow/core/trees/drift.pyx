"""Notice that a node's errors have risen, verify that its concept changed, and drop old rows.

Errors also rise when the same world is sampled unevenly, as when a week's frauds come together or a
file is sorted by class. So an alarm alone drops nothing.
"""

from libc.math cimport INFINITY, fabs, fabsf
from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from hedgerow.core.constants cimport Criterion, Stop
from hedgerow.core.inputs.structs cimport Values
from hedgerow.core.model.options cimport Options
from hedgerow.core.model.state cimport Window
from hedgerow.core.model.window cimport is_alive, serial_at
from hedgerow.core.support.bits cimport NONE, has
from hedgerow.core.support.elementary cimport exp, ln
from hedgerow.core.trees.estimates cimport smoothed_share
from hedgerow.core.trees.grow cimport Task, gather_rows, grow, init_draft
from hedgerow.core.trees.structs cimport COUNTED, Draft, NewRow, Sample, SortKey, nodes_on
from hedgerow.core.trees.tree cimport child, count_row, goes_left, trace

# These four are in nats.
cdef const double CUSUM_KEEP_THRESHOLD = 2.0  # A CUSUM this high is kept through a rebuild.
cdef const double ALARM = 11.0  # A CUSUM this high is verified.
cdef const double SUSPECT_THRESHOLD = 4.0  # With this much evidence, the marks below are unknown.
cdef const double DROP_THRESHOLD = 8.0  # With this much, the older rows are dropped.

cdef const double OFFSET_SLACK = 1.0  # An offset may pass the change in the mix by these log-odds.
cdef const int WARM_UP_ROWS = 30
cdef const double WATCHED_ERROR_MAX = 0.45  # A node that errs this often cannot get much worse.
# An alarm is verified again after this share more rows, so that the total cost stays linear.
cdef const double RECHECK_SHARE = 0.2
cdef const int OTHER_NEW_ROWS = 256  # So many rows from outside the node suffice to fit an offset.
# Older rows are sampled down to the larger of a fixed number and a number for each new row.
cdef const int OLD_ROWS = 1024
cdef const int OLD_PER_NEW = 8
cdef const int NEW_ROWS_MAX = 4096  # An alarm that so many rows have not confirmed is forgotten.


cdef void update_cusums(Tree* tree, const Path* path, bint wrong, int64_t serial) noexcept nogil:
    """Advance Page's CUSUM, which weighs each node's error rate so far against a doubled one."""
    cdef Node* node
    cdef float cusum
    cdef int index
    for index in nodes_on(path)[:path.depth + 1]:
        node = &tree.nodes[index]
        if not wrong:
            cusum = node.cusum + node.cusum_relief
            node.cusum = <float>0.5 * (cusum + fabsf(cusum))  # This is max(0, cusum).
        elif node.seen >= WARM_UP_ROWS:
            _add_error(node, serial)
        node.seen += 1
        node.errors += wrong


cdef inline void _add_error(Node* node, int64_t serial) noexcept nogil:
    cdef double usual = (node.errors + 1.0) / (node.seen + 2.0)
    cdef double raised = min(0.95, max(2 * usual, usual + 0.05))
    cdef bint waiting
    if usual < WATCHED_ERROR_MAX:
        if node.cusum == 0:
            node.change_began = serial
        waiting = node.cusum < ALARM and node.seen < node.recheck
        node.cusum = node.cusum + ln(raised / usual)
        if waiting:  # Only verification may leave the sum above ALARM.
            node.cusum = min(node.cusum, ALARM - 0.01)
        node.cusum_relief = ln((1 - raised) / (1 - usual))


cdef bint is_alarmed(const Node* node) noexcept nogil:
    return node.cusum >= ALARM and node.seen > node.recheck


cdef bint is_suspect(const Tree* tree, const Path* path) noexcept nogil:
    cdef bint suspect = False
    cdef int index
    for index in nodes_on(path)[:path.depth + 1]:
        suspect |= tree.nodes[index].cusum >= ALARM
    return suspect


cdef void carry_cusum(const Node* old, Node* new) noexcept nogil:
    """Keep a rising sum through a rebuild, which would otherwise hide the change."""
    if old.cusum >= CUSUM_KEEP_THRESHOLD:
        new.seen, new.errors, new.change_began = old.seen, old.errors, old.change_began
        new.cusum, new.cusum_relief, new.recheck = old.cusum, old.cusum_relief, old.recheck


cdef bint verify_alarm(Model* model, int tree, int depth) except -1 nogil:
    """Whether the concept has changed at the alarmed node on the path in hand.

    It has if the node's new rows have a far lower log-loss under a tree of their own than under a
    tree of all its rows, even when that one is corrected for a changed mix and order of classes.
    """
    cdef int root = model.scratch.path.nodes[depth]
    cdef Node* node = &model.trees[tree].nodes[root]
    cdef Task task = Task(depth, False, 0, -INFINITY, 0, 0, 0, SortKey(NONE, 0), 0)
    # Whatever the settings, these trees are grown by entropy, so that costs are code lengths.
    cdef Options plain = model.options
    plain.criterion, plain.stop, plain.max_leaves = Criterion.ENTROPY, Stop.PENALTY, 0
    if not _list_new_rows(model, tree, depth, node.change_began):
        node.cusum = 0  # Any change is in one of its children.
        return False
    cdef int stride, count, inside = _draft_new_rows(model, tree, &plain)
    cdef double usual = _odds(_share_at(&model.trees[tree], &model.scratch.path, 1))
    cdef double alone, evidence = _loss_with_offsets(model.scratch.new_rows, usual)
    if evidence > SUSPECT_THRESHOLD:
        grow(&model.scratch.draft, &task)
        alone = model.scratch.draft.notes[0].cost
        evidence -= alone
    if evidence > SUSPECT_THRESHOLD:  # Otherwise the standing tree fits the new rows well enough.
        gather_rows(model, tree, root)
        stride = 1 + node.rows // max(OLD_ROWS, OLD_PER_NEW * inside)
        _sample_old_rows(model, node.change_began, stride)
        model.scratch.draft.options = &plain
        count = grow(&model.scratch.draft, &task)
        _set_odds_from_draft(
            model, count, stride, _share_at(&model.trees[tree], &model.scratch.path, depth)
        )
        evidence = min(evidence, _loss_with_offsets(model.scratch.new_rows, usual) - alone)
    node.recheck = node.seen + <int>(RECHECK_SHARE * inside)
    if evidence <= SUSPECT_THRESHOLD:
        node.cusum = ALARM / 2 if inside < NEW_ROWS_MAX else 0
    return evidence > DROP_THRESHOLD


cdef bint _list_new_rows(Model* model, int tree, int depth, int64_t began) except -1 nogil:
    """List the alarmed node's rows since `began`, and a sample of the tree's others.

    Says whether the node is the lowest that holds them all.
    """
    cdef const Window* window = &model.window
    cdef const Tree* its = &model.trees[tree]
    cdef const Path* alarmed = &model.scratch.path
    cdef int slot, shared, first = window.end, since = 0, others = 0, lowest = alarmed.depth
    cdef bint member, follows = False
    cdef NewRow new_row
    cdef Values values
    cdef Path path
    model.scratch.new_rows.clear()
    for slot in reversed(range(window.oldest, window.end)):
        if not is_alive(window, slot):
            continue
        if serial_at(window, slot) < began:
            follows = has(window.labels.row(slot), its.owner)
            break
        first, since = slot, since + 1
    cdef int stride = 1 + since // OTHER_NEW_ROWS
    for slot in range(first, window.end):
        if not is_alive(window, slot):
            continue
        member, values = has(window.labels.row(slot), its.owner), window.values.row(slot)
        if its.dropped.row(slot)[0] == COUNTED:
            shared = 0
            while shared < lowest:
                if child(its, alarmed.nodes[shared], values) != alarmed.nodes[shared + 1]:
                    break
                shared += 1
            new_row.inside = shared >= depth
            lowest = shared if new_row.inside else lowest
            others += not new_row.inside
            if new_row.inside or others % stride == 0:
                trace(its, values, &path)
                new_row.row, new_row.follows = Sample(values, slot, member), follows
                new_row.weight = 1 if new_row.inside else stride
                new_row.odds = _odds(_share_at(its, &path, path.depth + 1))
                model.scratch.new_rows.push_back(new_row)
        follows = member
    return lowest == depth


cdef inline double _share_at(const Tree* tree, const Path* path, int nodes) noexcept nogil:
    cdef double share = 0.5
    cdef int index
    for index in nodes_on(path)[:nodes]:
        share = smoothed_share(&tree.nodes[index], share)
    return share


cdef int _sample_old_rows(Model* model, int64_t began, int stride) except -1 nogil:
    """Leave in the draft's root its rows since `began`, and one in `stride` of the others."""
    cdef Draft* draft = &model.scratch.draft
    cdef int label, place, kept = 0, start = 0
    cdef Sample row
    for label in range(2):
        for place in range(start, draft.bounds[label + 1]):
            row = draft.order[kept] = draft.order[place]
            kept += place % stride == 0 or serial_at(&model.window, row.slot) >= began
        start, draft.bounds[label + 1] = draft.bounds[label + 1], kept
    draft.order.resize(kept)
    return 0


cdef inline double _odds(double share) noexcept nogil:
    return (share + 1e-6) / (1 - share + 1e-6)


cdef int _draft_new_rows(Model* model, int tree, const Options* options) except -1 nogil:
    """Make the new rows inside the alarmed node the draft's root, and return their number."""
    cdef Draft* draft = &model.scratch.draft
    cdef NewRow new_row
    cdef int member
    init_draft(model, tree)
    draft.options = options
    draft.order.clear()
    for member in range(2):
        for new_row in model.scratch.new_rows:
            if new_row.inside and new_row.row.member == member:
                draft.order.push_back(new_row.row)
        draft.bounds[member + 1] = draft.order.size()
    return draft.order.size()


cdef void _set_odds_from_draft(
    Model* model, int count, int stride, double share_above
) noexcept nogil:
    """Set the new rows' odds from a draft in which each older row counts `stride` times."""
    cdef Draft* draft = &model.scratch.draft
    cdef Node* node
    cdef NewRow* new_row
    cdef double share
    cdef size_t place
    cdef int index, counting
    for index in range(count):
        draft.nodes[index].rows *= stride
        draft.nodes[index].members *= stride
    for counting in reversed(range(2)):  # The first pass makes each new row count once.
        for place in range(model.scratch.new_rows.size()):
            new_row, index, share = &model.scratch.new_rows[place], 0, share_above
            while new_row.inside:
                node = &draft.nodes[index]
                node.rows -= counting * (stride - 1)
                node.members -= counting * (stride - 1) * new_row.row.member
                share = smoothed_share(node, share)
                if node.left == NONE:
                    new_row.odds = _odds(share)
                    break
                index = node.left + 1 - goes_left(
                    node, &draft.subsets, index, new_row.row.values[node.feature]
                )


cdef double _loss_with_offsets(const vector[NewRow]& new_rows, double usual) noexcept nogil:
    """The log-loss of the new rows inside the node, with their odds multiplied by a factor.

    The factor stands for "only the mix of classes has changed". That would show all over the tree,
    so it is fitted on all new rows: one for those that follow a member, and one for the rest.
    """
    cdef double factors[2]
    cdef double odds, loss = 0
    cdef const NewRow* new_row
    cdef size_t place
    for place in range(2):
        factors[place] = _fit_factor(new_rows, place, usual)
    if factors[1] < factors[0]:  # A sort brings members together, and never keeps them apart.
        factors[0] = factors[1] = _fit_factor(new_rows, NONE, usual)
    for place in range(new_rows.size()):
        new_row = &new_rows[place]
        if new_row.inside:
            odds = new_row.odds * factors[new_row.follows]
            loss += ln(1 + (1 / odds if new_row.row.member else odds))
    return loss


cdef double _fit_factor(
    const vector[NewRow]& new_rows, int follows, double usual
) noexcept nogil:
    """Fit the factor by Newton's method on its logarithm, which a slight pull to 0 keeps finite.

    The factor may be only a little larger than the real change in the mix. Where the other leaves
    are pure, a larger one would explain away a leaf whose majority has changed.
    """
    cdef double factor = 1, offset = 0, rows = 0, members = 0, expected = 0, chance, slope, curve
    cdef double step, seen, least, most
    cdef const NewRow* new_row
    cdef size_t place
    for place in range(new_rows.size()):
        new_row = &new_rows[place]
        if follows == NONE or new_row.follows == follows:
            rows, members = rows + new_row.weight, members + new_row.weight * new_row.row.member
            expected += new_row.weight * (1 - 1 / (1 + new_row.odds))
    if rows == 0:
        return 1
    seen, expected = _odds(members / rows), _odds(expected / rows)
    least = ln(seen / max(seen, usual, expected)) - OFFSET_SLACK
    most = ln(seen / min(seen, usual, expected)) + OFFSET_SLACK
    for _ in range(20):
        slope, curve = -0.01 * offset, 0.01
        for place in range(new_rows.size()):
            new_row = &new_rows[place]
            if follows == NONE or new_row.follows == follows:
                chance = 1 - 1 / (1 + new_row.odds * factor)
                slope += new_row.weight * (new_row.row.member - chance)
                curve += new_row.weight * chance * (1 - chance)
        step = max(-2.0, least - offset, min(2.0, most - offset, slope / curve))
        offset += step
        factor = exp(offset)
        if fabs(step * slope) < 0.05:  # So few nats are left to gain.
            break
    return factor


cdef int set_aside_obsolete(Model* model, int64_t began) except -1 nogil:
    """Move obsolete rows from the draft's root to the end of its `order`; return their number.

    A class that has not arrived since the change began keeps its older rows, as nothing shows that
    it has changed.
    """
    cdef const Window* window = &model.window
    cdef Draft* draft = &model.scratch.draft
    cdef int word, label, kept = 0, start = 0, words = window.labels.width()
    cdef vector[uint64_t] arrived = vector[uint64_t](words)
    cdef vector[Sample] obsolete
    cdef bint is_obsolete, classless_arrived = False
    cdef Sample row
    cdef int slot
    for slot in reversed(range(window.oldest, window.end)):
        if serial_at(window, slot) < began:
            break
        if is_alive(window, slot):
            for word in range(words):
                arrived[word] |= window.labels.row(slot)[word]
            classless_arrived |= _is_classless(window, slot)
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


cdef int drop_rows(Model* model, int tree, int alarm_slot, int depth, int dropped) except -1 nogil:
    """Take the rows that were set aside out of a tree, remembering whose alarm it was."""
    cdef Tree* its = &model.trees[tree]
    cdef const int* path = model.scratch.path.nodes
    cdef const Node* kept = &model.scratch.draft.nodes[0]
    cdef Sample row
    cdef int index, lost_members = its.nodes[path[depth]].members - kept.members
    for row in model.scratch.draft.order.data()[kept.rows:kept.rows + dropped]:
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
    if not model.window.arrivals.row(alarm_slot).raised_alarm:
        return False
    for slot in range(alarm_slot):
        if its.dropped.row(slot)[0] == alarm and is_alive(&model.window, slot):
            its.dropped.edit(slot)[0] = COUNTED
            count_row(model, tree, slot)
            restored = True
    return restored
