"""Grow a draft from its root's rows, for any number of classes, until a stopping rule says no."""

import math
from typing import NamedTuple

import numpy as np

from hedgerow.bits import mix
from hedgerow.jit import inline, kernel
from hedgerow.layout import NONE, Counts, Floats, Record, Records
from hedgerow.settings import Stop
from hedgerow.tree.bounds import hypothesis_bits, size_cost
from hedgerow.tree.candidates import subset_cost
from hedgerow.tree.recency import replay
from hedgerow.tree.sample import SAMPLE_ROWS, draw_sample, sample_size
from hedgerow.tree.split import best_offer, partition, write_subset
from hedgerow.tree.workshop import Draft, Search

NO_ROOM = -1
UNBEATEN = 0

_EXTRA_FEATURE_SHARE = 0.4
_PENALTY_SHARE = 0.8  # of the description length, which overstates what a test costs in accuracy
_ENSEMBLE_PENALTY_SHARE = 0.6  # averaging removes variance, so each tree can afford more detail


class Task(NamedTuple):
    """Where a draft will stand."""

    depth: int
    extra: bool
    luck: np.uint64
    gain_to_beat: float  # the first split must gain more than this, in nats; or it is -inf
    other_leaves: int  # these three describe the rest of the tree
    other_errors: int
    other_rows: int


@inline
def penalty(head: Record, rows: int) -> float:
    """What it costs, in nats, to name a feature and a cut."""
    if head.stop != Stop.PENALTY:
        return 0.0
    share = _ENSEMBLE_PENALTY_SHARE if head.trees_per_class > 1 else _PENALTY_SHARE
    return share * (math.log(max(1, head.features)) + 0.5 * math.log(rows + 1.0))


@inline
def sizes_matter(head: Record) -> bool:
    """Whether a rule looks at the whole tree, so that the worst leaf must be split first."""
    return bool(head.max_leaves > 0 or head.stop >= Stop.MDL)


@kernel
def grow(
    head: Record, search: Search, draft: Draft, values: Floats, features: Records, task: Task
) -> int:
    """Grow from `draft.bounds[0]`. Return the nodes used, pruned ones too; UNBEATEN; or NO_ROOM."""
    classes = len(search.groups)
    _open(head, draft, 0, task.depth)
    rows, errors = draft.nodes[0].rows + task.other_rows, _errors(draft, 0) + task.other_errors
    count, index, best_count, best_cost = 1, 0, 1, np.inf
    while True:
        leaves = task.other_leaves + (count + 1) // 2
        if head.stop in (Stop.MDL, Stop.RISK):
            bits = hypothesis_bits(head.features, leaves, classes)
            cost = size_cost(head.stop, bits, errors, rows, classes)
            if cost < best_cost:
                best_count, best_cost = count, cost
        else:
            best_count = count
        index = _next_open(head, draft, index, count)
        if index == NONE or _is_full(head, leaves, rows, classes):
            break
        if count + 2 > len(draft.nodes):
            return NO_ROOM
        if _split(head, search, draft, values, features, task, index, count):
            errors += _errors(draft, count) + _errors(draft, count + 1) - _errors(draft, index)
            count += 2
        if index == 0 and task.gain_to_beat > (_gain(search, draft) if count > 1 else 0.0):
            return UNBEATEN
    _prune(head, search, draft, best_count)
    return best_count


@inline
def _is_full(head: Record, leaves: int, rows: int, classes: int) -> bool:
    if (
        head.stop == Stop.PLUS_FIVE
        and hypothesis_bits(head.features, leaves + 1, classes) > rows - 5
    ):
        return True
    return bool(0 < head.max_leaves <= leaves)


@inline
def _next_open(head: Record, draft: Draft, last: int, count: int) -> int:
    chosen = NONE
    for index in range(0 if sizes_matter(head) else last, count):
        if draft.notes[index].open:
            if not sizes_matter(head):
                return index
            if chosen == NONE or _errors(draft, index) > _errors(draft, chosen):
                chosen = index
    return chosen


@kernel
def _open(head: Record, draft: Draft, index: int, depth: int) -> None:
    """Make a leaf of the rows in `draft.bounds[index]`."""
    node, note, bounds = draft.nodes[index], draft.notes[index], draft.bounds[index]
    classes = len(bounds) - 1
    node.left, node.rows = NONE, bounds[classes] - bounds[0]
    node.members = bounds[classes] - bounds[classes - 1]
    note.depth, note.node = depth, NONE
    note.open = depth < head.max_depth and node.rows >= head.min_rows and _errors(draft, index) > 0
    if classes == 2:  # only now are the node's rows still in order
        replay(node, draft.order[bounds[0] : bounds[1]], draft.order[bounds[1] : bounds[2]])


@kernel
def _split(
    head: Record,
    search: Search,
    draft: Draft,
    values: Floats,
    features: Records,
    task: Task,
    index: int,
    left: int,
) -> bool:
    """Split a leaf into the nodes at `left`, if a test is worth it."""
    node, note = draft.nodes[index], draft.notes[index]
    note.open, note.penalty = False, penalty(head, node.rows)
    if _entropy(search, draft, index) <= note.penalty:
        return False
    luck = mix(task.luck, index)
    share, most = _EXTRA_FEATURE_SHARE if task.extra else 1.0, SAMPLE_ROWS
    while True:
        draw_sample(search, draft, index, most)
        winner = best_offer(head, search, values, features, share, luck)
        thorough = share == 1.0 and sample_size(search) == node.rows
        if winner != NONE or thorough or head.stop == Stop.PENALTY:
            break
        share, most = 1.0, node.rows  # purity is owed even where the sample shows no difference
    if winner == NONE:
        return False
    offer = search.offers[winner]
    gain = _table_gain(search, search.tables[winner])
    if head.stop == Stop.PENALTY:
        note.penalty += subset_cost(offer.log_subsets)
    if head.stop in (Stop.PENALTY, Stop.GAIN) and gain <= note.penalty + 1e-9:
        return False
    if index == 0 and gain < task.gain_to_beat:
        return False

    node.feature, node.threshold = offer.feature, offer.cut
    node.nominal, node.missing_left = False, offer.missing_left
    for word in range(draft.subsets.shape[1]):
        draft.subsets[index, word] = 0
    log_tests = math.log(min(node.rows, 32))
    if features[offer.feature].nominal:
        write_subset(head, search, values, winner, draft, index)
        log_tests = max(math.log(8), offer.log_subsets)
    node.log_choices = math.log(2 * head.features) + log_tests
    partition(values, draft, index, left)
    node.left = left
    _open(head, draft, left, note.depth + 1)
    _open(head, draft, left + 1, note.depth + 1)
    return True


@inline
def _prune(head: Record, search: Search, draft: Draft, count: int) -> None:
    """Cut back to `count` nodes, and to the subtrees that pay on all their rows.

    The second is needed because a sample makes gains look larger than they are.
    """
    for index in range(count - 1, -1, -1):
        node, note = draft.nodes[index], draft.notes[index]
        note.cost = _entropy(search, draft, index)
        if node.left >= count:
            node.left = NONE
        if node.left != NONE and head.stop == Stop.PENALTY:
            divided = note.penalty + draft.notes[node.left].cost + draft.notes[node.left + 1].cost
            if divided < note.cost:
                note.cost = divided
            else:
                node.left = NONE


@inline
def _errors(draft: Draft, index: int) -> int:
    bounds, largest = draft.bounds[index], 0
    for label in range(len(bounds) - 1):
        largest = max(largest, bounds[label + 1] - bounds[label])
    return int(draft.nodes[index].rows - largest)


@inline
def _entropy(search: Search, draft: Draft, index: int) -> float:
    """Of all the node's rows together, in nats."""
    bounds, total = draft.bounds[index], search.n_log_n[draft.nodes[index].rows]
    for label in range(len(bounds) - 1):
        total -= search.n_log_n[bounds[label + 1] - bounds[label]]
    return float(total)


@inline
def _gain(search: Search, draft: Draft) -> float:
    return _entropy(search, draft, 0) - _entropy(search, draft, 1) - _entropy(search, draft, 2)


@inline
def _table_gain(search: Search, table: Counts) -> float:
    n_log_n, gain, left, right = search.n_log_n, 0.0, 0, 0
    for label in range(table.shape[1]):
        a, b = table[0, label], table[1, label]
        gain += n_log_n[a] + n_log_n[b] - n_log_n[a + b]
        left += a
        right += b
    return float(gain + n_log_n[left + right] - n_log_n[left] - n_log_n[right])
