"""The arrays that a model is made of, grouped by role. Python allocates them; kernels fill them."""

import dataclasses
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hedgerow.limits import DEPTH_MAX
from hedgerow.reports import Tally
from hedgerow.results import Cause
from hedgerow.settings import CONFORMAL_ALPHAS

Record: TypeAlias = Any  # one element of a structured array; kernels change it in place
Records: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Indexes: TypeAlias = NDArray[np.int32]
Counts: TypeAlias = NDArray[np.int64]
Bits: TypeAlias = NDArray[np.uint64]  # sets, 64 members to a word along the last axis

NONE = -1
DROPPED = -2  # in place of a row's previous link: drift removed the row from this tree
NEXT, PREVIOUS = 0, 1
LEVELS = len(CONFORMAL_ALPHAS)
ESTIMATES = 3  # of a class's share at a leaf: over the window, of late, and just now
TICK_ROWS = 100  # the totals are copied into the history this often


def _record(**fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


HEAD = _record(
    # Settings, as kernels read them.
    criterion="i8",
    stop="i8",
    exact="?",
    honest="?",
    multilabel="?",
    trees_per_class="i8",
    max_depth="i8",
    max_leaves="i8",
    min_rows="i8",
    listbb_p="i8",
    seed="i8",
    alpha="f8",
    strategy="i8",
    level="i8",  # the conformal level nearest to alpha
    # What has been learned.
    learned="i8",
    forgotten="i8",
    features="i8",
    classes="i8",
    rows="i8",  # alive in the window
    rows_hash="u8",  # the sum of their hashes
    mixer=("f8", (ESTIMATES,)),
    run_class="i8",  # the latest row's class, and how many rows before it had the same
    run_rows="i8",
    thresholds=("f8", (LEVELS,)),
    conformal_hits=("i8", (LEVELS,)),
    conformal_sizes=("i8", (LEVELS,)),
    # Bookkeeping, which a snapshot leaves out.
    row_limit="i8",
    trees="i8",
    mirrored="?",  # up to two exclusive classes share the first one's trees
    oldest="i8",  # no row before this slot is alive
    evictable="i8",  # no row before this slot may be evicted yet
    end="i8",  # the next row's slot
    free_pair="i8",  # the first of a list of unused sibling pairs, linked through `left`
    free_nodes="i8",
    outcome="i8",  # of the row that is being learned; NONE between rows
    events="i8",  # these three count what the journal holds
    steps="i8",
    ticks="i8",
    sequence="i8",  # these two are the Moment that events are stamped with
    unix_ms="i8",
)

# A value goes left if it is in the node's subset (nominal) or at most the threshold. An infinite
# threshold, with missing values going right, asks "is present" of either kind of feature.
_TEST = {"threshold": "f8", "feature": "i4", "nominal": "?", "missing_left": "?"}

NODE = _record(
    **_TEST,
    left="i4",  # NONE at a leaf; the right child is the next node
    rows="i4",
    members="i4",  # the rows that have the tree's class
    contradictions="i4",  # since the last build or search
    recent_rows="f4",  # these four are counts that fade as rows pass, slowly and fast
    recent_members="f4",
    latest_rows="f4",
    latest_members="f4",
    seen="i8",  # rows that passed since the build, and the errors among them
    errors="i8",
    cusum="f4",
    cusum_relief="f4",  # what a correctly placed row adds to it; below 0
    log_choices="f4",  # ln of the number of tests that could have been chosen
    first_row="i4",  # the head of a leaf's list of slots
    change_began="i8",  # the serial at which the CUSUM last left 0
    born="i8",  # rows from this serial on did not shape the node: they are fresh
    fresh_rows="i4",
    fresh_members="i4",
    searched_rows="i4",  # rows at the last build or review
    patience="i4",  # contradictions that a leaf waits for before it tries to grow
)

TREE = _record(
    root="i4",
    owner="i4",  # the class
    extra="?",  # a randomised tree, which only helps the score
    due="?",  # the row in hand calls for repair here
    flipped="?",  # it changed its leaf's side
    restored="?",  # forgetting it brought back rows that drift had dropped
)

CLASS = _record(
    learned="i8",
    rows="i8",
    weight="f8",
    best="i8",
    best_right="i8",
    idle_attempts="i8",
    drift_alarms="i8",
    rebuilds=("i8", (len(Cause), 3)),  # count, depth sum and rows touched, by cause
    thresholds=("f8", (LEVELS,)),
)

FEATURE = _record(
    low="f8",
    high="f8",
    present="i8",  # objects learned that had a value
    nominal="?",
    word="i4",  # where its categories start in `References.held`
)

ROW = _record(serial="i8", alive="?", raised_alarm="?")

READING = _record(  # what one class's trees say of one object
    log_p="f8",
    score="f4",
    estimates=("f4", (ESTIMATES,)),  # the mixer's inputs, as log-odds
    leaf="i4",
    verdict="u1",
    flags="u1",
    level_sets="u1",  # a bit for each conformal level whose set holds the class
    class_sets="u1",  # the same, by the class's own thresholds
)
KNOWN, CHOSEN, BEST = 1, 2, 4  # READING flags

TRAIL = _record(depth="i4", path=("i4", (DEPTH_MAX + 1,)))  # one object's way down one tree

STEP = _record(**_TEST, went_left="?")

EVENT = _record(
    sequence="i8",
    unix_ms="i8",
    learned="i8",
    began="i8",
    owner="i4",
    cause="u1",
    changed="?",
    depth="i4",
    rows_touched="i4",
    rows_dropped="i4",
    leaves=("i4", (2,)),  # these four are pairs: before and after
    steps=("i4", (2,)),  # the lengths of the object's paths, which follow each other in the steps
    rows=("i4", (2,)),
    members=("i4", (2,)),
)

TALLY = _record(**{field.name: "i8" for field in dataclasses.fields(Tally)})


class Forest(NamedTuple):
    """All that answering needs."""

    head: Records  # HEAD[1]
    trees: Records  # TREE; class c's are from c * trees_per_class on
    nodes: Records  # NODE
    subsets: Bits  # [node, word]
    classes: Records  # CLASS
    features: Records  # FEATURE
    log_factorials: Floats


class Window(NamedTuple):
    """Labelled rows in slots, oldest first. Slots are not reused, so views can share the arrays."""

    values: Floats  # [slot, feature]; NaN is missing, and a category is its code
    labels: Bits  # [slot, word]
    rows: Records  # ROW
    links: Indexes  # [tree, slot, NEXT or PREVIOUS]; a dropped row's NEXT is its alarm's slot


class References(NamedTuple):
    """Reference sets, which are kept for the leaves that belong to a concept."""

    spans: Floats  # [node, 0 for lowest or 1 for highest, feature]
    held: Bits  # [node, word]


class Journal(NamedTuple):
    """What happened lately, until the history collects it."""

    totals: Records  # TALLY[1]
    ticks: Records  # TALLY
    events: Records  # EVENT
    steps: Records  # STEP
    subsets: Bits  # [step, word]


class Lessons(NamedTuple):
    """Accepted rows, in the model's own codes."""

    values: Floats  # [feature, row]
    labels: Bits  # [row, word]
    served: NDArray[np.bool_]  # the row's answer is already in `readings`
    readings: Records  # READING[row modulo its length, class]
    outcomes: NDArray[np.uint8]


def words_for(count: int) -> int:
    return max(1, -(-count // 64))
