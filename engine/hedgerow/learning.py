"""The compiled loop: answer, judge, pass the gate, repair, evict."""

import math

from hedgerow.answers.quality import judge
from hedgerow.answers.reading import answer
from hedgerow.gate import admit
from hedgerow.jit import entry, inline
from hedgerow.journal import has_room
from hedgerow.layout import NONE, TICK_ROWS, Lessons, Record
from hedgerow.removal import remove
from hedgerow.results import Cause, Outcome
from hedgerow.state import State
from hedgerow.tree.grow import NO_ROOM
from hedgerow.tree.nodes import trace
from hedgerow.tree.repair import CHANGED, begin_event, finish_event, repair
from hedgerow.window import next_to_evict

TRIM = -2


@entry
def advance(state: State, lessons: Lessons, start: int, stop: int, lag: int, job: int) -> int:
    """Learn rows from `start`, answering `lag` rows ahead; or do a `job` as if it were one row.

    A job is a slot to forget, or TRIM to evict only. They share this entry so that the repair code
    is compiled once. Returns the row that it reached. If that is short of `stop`, some array is
    full: make room and call again from there.
    """
    forest, window, journal = state.forest, state.window, state.journal
    head, learning = forest.head[0], job == NONE
    log_alpha = math.log(head.alpha)
    for index in range(start, stop):
        if head.outcome == NONE:
            if (learning and head.end == len(window.rows)) or not has_room(head, journal):
                return index
            if learning:
                _begin(state, lessons, index, lag, log_alpha)
            elif job == TRIM:
                head.outcome = Outcome.COVERED.value
            else:
                remove(state, job, Cause.FORGET.value)
                head.outcome = Outcome.EXCEPTION.value
        uncovered = head.outcome >= Outcome.EXCEPTION
        if uncovered and not _mend(state, head.end - 1 if learning else job, not learning):
            return index
        while head.rows > head.row_limit:
            remove(state, next_to_evict(forest, window), Cause.EVICTION.value)
            if head.rows > head.row_limit and not has_room(head, journal):
                return index
        if learning:
            lessons.outcomes[index] = head.outcome
            _count(head, state)
        head.outcome = NONE
    return stop


@inline
def _begin(state: State, lessons: Lessons, index: int, lag: int, log_alpha: float) -> None:
    forest, row, readings = state.forest, state.workshop.row, lessons.readings
    head, trails, ahead = forest.head[0], state.workshop.trails, index + lag
    answering = ahead < len(lessons.served) and not lessons.served[ahead]
    if answering:
        _take_in_hand(state, lessons, ahead)
        its, no_memory = readings[ahead % len(readings)], readings[0, :0]
        answer(forest, row, log_alpha, head.strategy, head.level, its, no_memory, trails)
    if lag or not answering:  # otherwise the answer has left this very row's trails
        _take_in_hand(state, lessons, index)
        for tree in range(head.trees):
            root, trail = forest.trees[tree].root, trails[tree]
            trail.depth = trace(forest.nodes, forest.subsets, root, row, trail.path)
    judge(forest, state.journal.totals[0], readings[index % len(readings)], lessons.labels, index)
    head.outcome = admit(state, lessons.labels, index)


@inline
def _take_in_hand(state: State, lessons: Lessons, index: int) -> None:
    for feature in range(state.forest.head[0].features):
        state.workshop.row[feature] = lessons.values[feature, index]


@inline
def _mend(state: State, slot: int, forgetting: bool) -> bool:
    """Repair every tree that is due, and say whether there was room for it."""
    forest, workshop = state.forest, state.workshop
    head = forest.head[0]
    for tree in range(head.trees):
        about = forest.trees[tree]
        if not about.due:
            continue
        result = repair(state, tree, slot, forgetting)
        if result == NO_ROOM:
            return False
        if about.flipped:  # and no rebuild has reported it
            depth = trace(forest.nodes, forest.subsets, about.root, workshop.row, workshop.path)
            begin_event(state, tree, slot, depth, Cause.GROWTH.value)
            finish_event(state, tree)
        if not about.extra and (result == CHANGED or about.flipped):
            head.outcome = Outcome.REBUILT.value
        about.due = about.flipped = about.restored = False
    return True


@inline
def _count(head: Record, state: State) -> None:
    totals = state.journal.totals[0]
    totals.learned += 1
    totals.covered += head.outcome == Outcome.COVERED
    totals.widened += head.outcome == Outcome.WIDENED
    totals.exception += head.outcome == Outcome.EXCEPTION
    totals.rebuilt += head.outcome == Outcome.REBUILT
    if totals.learned % TICK_ROWS == 0:
        state.journal.ticks[head.ticks] = totals
        head.ticks += 1
