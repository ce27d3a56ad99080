"""Write down each change to a concept, with the rule that held the object before and after."""

from hedgerow.bits import copy_set, has
from hedgerow.jit import inline, kernel
from hedgerow.layout import NONE, Bits, Floats, Forest, Journal, Record
from hedgerow.results import Cause
from hedgerow.tree.nodes import child

BEFORE, AFTER = 0, 1
EVENTS_PER_CLASS = 2  # one row can cause a rebuild and an eviction in each class's tree


@inline
def has_room(head: Record, journal: Journal) -> bool:
    """Whether all that one more row could cause would fit."""
    events = EVENTS_PER_CLASS * head.classes
    return bool(
        head.ticks < len(journal.ticks)
        and head.events + events <= len(journal.events)
        and head.steps + 2 * head.max_depth * events <= len(journal.steps)
    )


@inline
def subject(forest: Forest, labels: Bits, tree: int, slot: int) -> int:
    """The class that a change is reported under: in a shared tree, the row's own."""
    owner = forest.trees[tree].owner
    return 1 if forest.head[0].mirrored and not has(labels, slot, owner) else int(owner)


@kernel
def begin(forest: Forest, journal: Journal, owner: int, cause: int, depth: int) -> None:
    """Start an event about one leaf; the caller may say that it was about more."""
    head = forest.head[0]
    event = journal.events[head.events]
    event.sequence, event.unix_ms = head.sequence, head.unix_ms
    event.learned = event.began = head.learned
    event.owner, event.cause, event.changed, event.depth = owner, cause, True, depth
    event.rows_touched = event.rows_dropped = 0
    event.leaves[BEFORE] = event.leaves[AFTER] = 1


@kernel
def write_rule(forest: Forest, journal: Journal, tree: int, row: Floats, when: int) -> None:
    """Copy the row's path into the event in hand."""
    head, nodes = forest.head[0], forest.nodes
    event, first_step = journal.events[head.events], head.steps
    index = int(forest.trees[tree].root)
    while nodes[index].left != NONE:
        node, step = nodes[index], journal.steps[head.steps]
        step.feature, step.threshold = node.feature, node.threshold
        step.nominal, step.missing_left = node.nominal, node.missing_left
        copy_set(forest.subsets, index, journal.subsets, head.steps)
        index = child(nodes, forest.subsets, index, row)
        step.went_left = index == node.left
        head.steps += 1
    leaf, own = nodes[index], event.owner == forest.trees[tree].owner
    event.steps[when], event.rows[when] = head.steps - first_step, leaf.rows
    event.members[when] = leaf.members if own else leaf.rows - leaf.members


@kernel
def finish(forest: Forest, journal: Journal) -> None:
    """Keep the event in hand, and count it."""
    head, totals = forest.head[0], journal.totals[0]
    event = journal.events[head.events]
    owner = forest.classes[event.owner]
    head.events += 1
    totals.drift_alarms += event.cause == Cause.DRIFT
    owner.drift_alarms += event.cause == Cause.DRIFT
    if not event.changed:
        count_idle(forest, journal, event.owner, event.rows_touched)
        return
    owner.rebuilds[event.cause, 0] += 1
    owner.rebuilds[event.cause, 1] += event.depth
    owner.rebuilds[event.cause, 2] += event.rows_touched
    totals.rows_touched += event.rows_touched
    totals.growth += event.cause == Cause.GROWTH
    totals.review += event.cause == Cause.REVIEW
    totals.drift += event.cause == Cause.DRIFT
    totals.eviction += event.cause == Cause.EVICTION
    totals.forget += event.cause == Cause.FORGET


@inline
def count_idle(forest: Forest, journal: Journal, owner: int, rows: int) -> None:
    forest.classes[owner].idle_attempts += 1
    journal.totals[0].idle_attempts += 1
    journal.totals[0].rows_touched += rows
