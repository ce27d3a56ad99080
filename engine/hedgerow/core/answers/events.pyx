"""A bounded record of the past: the latest changes to concepts, and the totals at regular steps."""

from libc.stdint cimport uint64_t

from hedgerow.core.answers.structs cimport AFTER, BEFORE, BY_OBJECTS, BY_TIME, Period, Step
from hedgerow.core.constants cimport EVENTS_KEPT, Cause, Outcome
from hedgerow.core.model.state cimport Class
from hedgerow.core.support.bits cimport bit, has
from hedgerow.core.trees.structs cimport Node, Path, Tree
from hedgerow.core.trees.tree cimport trace

PERIODS_KEPT = 361  # the last is unfinished
cdef const size_t PAGE_BYTES = 4096


cdef int init_timeline(Timeline* timeline) except -1 nogil:
    cdef Series* by_objects = timeline.series[<int>BY_OBJECTS]
    cdef Series* by_time = timeline.series[<int>BY_TIME]
    cdef Period first = by_objects.periods.row(0)[0]  # all zero
    cdef int scale
    timeline.events.reset(1, timeline.events.row(0)[0], PAGE_BYTES)
    by_objects[0].step, by_objects[1].step = 100, 10_000
    by_time[0].step, by_time[1].step = 10_000, 3_600_000
    for scale in range(2):
        by_objects[scale].periods.reset(1, first, PAGE_BYTES)
        by_time[scale].periods.reset(1, first, PAGE_BYTES)
        begin_period(&by_objects[scale], 0, &first.totals)
    return 0


cdef Event* next_event(Timeline* timeline) except NULL nogil:
    """The place of the event after the last, which until now held the oldest."""
    return timeline.events.edit(timeline.last_event % EVENTS_KEPT)


cdef int begin_period(Series* series, int64_t start, const Tally* totals) except -1 nogil:
    cdef Period* period = series.periods.edit(series.count % PERIODS_KEPT)
    period.start, period.totals = start, totals[0]
    series.count, series.due = series.count + 1, start + series.step
    return 0


cdef int set_moment(Model* model, int64_t sequence, int64_t unix_ms) except -1 nogil:
    """DraftNote when the coming changes happen, and begin new periods if the time has moved on."""
    cdef Series* series
    cdef int scale
    model.sequence, model.unix_ms = sequence, unix_ms
    for scale in range(2 if unix_ms > 0 else 0):
        series = &model.timeline.series[<int>BY_TIME][scale]
        if unix_ms >= series.due:
            begin_period(series, unix_ms - unix_ms % series.step, &model.totals)
    return 0


cdef int count_outcome(Model* model, int outcome) except -1 nogil:
    cdef Tally* totals = &model.totals
    cdef Series* series = model.timeline.series[<int>BY_OBJECTS]
    cdef int scale
    totals.learned += 1
    totals.covered += outcome == Outcome.COVERED
    totals.widened += outcome == Outcome.WIDENED
    totals.exception += outcome == Outcome.EXCEPTION
    totals.rebuilt += outcome == Outcome.REBUILT
    for scale in range(2):
        if totals.learned == series[scale].due:
            begin_period(&series[scale], totals.learned, totals)
    return 0


cdef int amend_periods(Model* model, int64_t serial, const Tally* before) except -1 nogil:
    """Move what the totals have gained since `before` back to the periods in which a row came.

    No period's count goes below 0, even if the row was credited under another alpha.
    """
    cdef const int64_t* old = <const int64_t*>before
    cdef int64_t* now = <int64_t*>&model.totals
    cdef int64_t number, first, change
    cdef Series* series
    cdef size_t place
    cdef int which
    for place in range(sizeof(Tally) // sizeof(int64_t)):
        change = now[place] - old[place]
        if change < 0:
            for which in range(4):
                series = &model.timeline.series[which // 2][which % 2]
                first = _first_period_after(series, serial)
                change = max(change, -_gain_before(series, first, place, old[place]))
            now[place] = old[place] + change
        if not change:
            continue
        for which in range(4):
            series = &model.timeline.series[which // 2][which % 2]
            for number in range(_first_period_after(series, serial), series.count):
                (<int64_t*>&series.periods.edit(number % PERIODS_KEPT).totals)[place] += change
    return 0


cdef int64_t _first_period_after(const Series* series, int64_t serial) noexcept nogil:
    cdef int64_t number = series.count
    while number > max(0, series.count - PERIODS_KEPT):
        if series.periods.row((number - 1) % PERIODS_KEPT).totals.learned <= serial:
            break
        number -= 1
    return number


cdef int64_t _gain_before(
    const Series* series, int64_t number, size_t place, int64_t total
) noexcept nogil:
    """What one count gained in the period before a given one, which may not have begun."""
    if number < series.count:
        total = (<const int64_t*>&series.periods.row(number % PERIODS_KEPT).totals)[place]
    if number > max(0, series.count - PERIODS_KEPT):
        total -= (<const int64_t*>&series.periods.row((number - 1) % PERIODS_KEPT).totals)[place]
    return total


cdef int erase_rules(Timeline* timeline) except -1 nogil:
    """Leave the events without their rules, whose features' codes no longer hold."""
    cdef Event* event
    cdef int number
    for number in range(min(timeline.last_event, EVENTS_KEPT)):
        event = timeline.events.edit(number)
        event.steps.clear()
        event.subsets.clear()
        event.change.steps[0], event.change.steps[1], event.change.erased = 0, 0, True
    return 0


cdef int remove_from_events(Timeline* timeline, int feature, int code) except -1 nogil:
    """Take a category out of the events' rules, as its last row has gone."""
    cdef const Event* event
    cdef size_t step, word
    cdef int number
    for number in range(min(timeline.last_event, EVENTS_KEPT)):
        event, word = timeline.events.row(number), code >> 6
        for step in range(event.steps.size() if code < 64 * event.subset_words else 0):
            if not event.steps[step].nominal:
                continue
            if event.steps[step].feature == feature and event.subsets[word] & bit(code):
                timeline.events.edit(number).subsets[word] ^= bit(code)
                timeline.events.edit(number).steps[step].had_more = True
                event = timeline.events.row(number)
            word += event.subset_words
    return 0


cdef int renumber_events(Timeline* timeline, int removed, int heir) except -1 nogil:
    """A class goes, and those above it move down. Its heir has its new code, or is NONE."""
    cdef int number, owner
    for number in range(min(timeline.last_event, EVENTS_KEPT)):
        owner = timeline.events.row(number).change.owner
        if owner >= removed:
            timeline.events.edit(number).change.owner = heir if owner == removed else owner - 1
    return 0


cdef int reported_class(const Model* model, int tree, int slot) noexcept nogil:
    """The class that a change is reported under: in a shared tree, the row's own."""
    cdef int owner = model.trees[tree].owner
    return 1 if model.mirrored and not has(model.window.labels.row(slot), owner) else owner


cdef Change* begin_event(Model* model, int tree, int slot, int depth, int cause) except NULL nogil:
    """Start an event with the rule that holds a row, as it was before the row came.

    The event is about one leaf, unless the caller says in the result that it is about more.
    """
    cdef Event* event = next_event(&model.timeline)
    cdef Change* change = &event.change
    change.sequence, change.unix_ms = model.sequence, model.unix_ms
    change.learned = change.began = model.counters.learned
    change.owner, change.cause, change.depth = reported_class(model, tree, slot), cause, depth
    change.changed, change.rows_touched, change.rows_dropped = True, 0, 0
    change.erased = False
    change.leaves[<int>BEFORE] = change.leaves[<int>AFTER] = 1
    event.steps.clear()
    event.subsets.clear()
    event.subset_words = model.subset_words
    _add_rule(model, event, tree, slot, BEFORE)
    if cause <= Cause.DRIFT:  # the row is already counted
        change.rows[<int>BEFORE] -= 1
        change.members[<int>BEFORE] -= has(model.window.labels.row(slot), change.owner)
    return change


cdef int finish_event(Model* model, int tree, int slot) except -1 nogil:
    """Add the rule that holds the row now, keep the event, and count it."""
    cdef Event* event = next_event(&model.timeline)
    cdef const Change* change = &event.change
    cdef Class* owner = &model.classes[change.owner]
    cdef Tally* totals = &model.totals
    _add_rule(model, event, tree, slot, AFTER)
    model.timeline.last_event += 1
    totals.drift_alarms += change.cause == Cause.DRIFT
    owner.drift_alarms += change.cause == Cause.DRIFT
    if not change.changed:
        count_idle(model, change.owner, change.rows_touched)
        return 0
    owner.rebuilds[change.cause][0] += 1
    owner.rebuilds[change.cause][1] += change.depth
    owner.rebuilds[change.cause][2] += change.rows_touched
    totals.rows_touched += change.rows_touched
    totals.growth += change.cause == Cause.GROWTH
    totals.review += change.cause == Cause.REVIEW
    totals.drift += change.cause == Cause.DRIFT
    totals.eviction += change.cause == Cause.EVICTION
    totals.forget += change.cause == Cause.FORGET
    return 0


cdef void count_idle(Model* model, int owner, int rows) noexcept nogil:
    """Count a search that changed nothing."""
    model.classes[owner].idle_attempts += 1
    model.totals.idle_attempts += 1
    model.totals.rows_touched += rows


cdef int _add_rule(const Model* model, Event* event, int tree, int slot, int when) except -1 nogil:
    cdef const Tree* its = &model.trees[tree]
    cdef const Node* node
    cdef Path path
    cdef int depth, leaf = trace(its, model.window.values.row(slot), &path)
    cdef uint64_t word
    for depth in range(path.depth):
        node = &its.nodes[path.nodes[depth]]
        event.steps.push_back(
            Step(
                node.threshold,
                node.feature,
                node.nominal,
                node.missing_left,
                path.nodes[depth + 1] == node.left,
                False,
            )
        )
        if node.nominal:
            for word in its.subsets.row(path.nodes[depth])[:event.subset_words]:
                event.subsets.push_back(word)
    node = &its.nodes[leaf]
    event.change.steps[when], event.change.rows[when] = path.depth, node.rows
    event.change.members[when] = (
        node.members if event.change.owner == its.owner else node.rows - node.members
    )
    return 0
