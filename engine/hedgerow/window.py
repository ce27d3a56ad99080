"""The window's own bookkeeping: its totals, and which row goes next."""

import numpy as np

from hedgerow.bits import lowest, mix
from hedgerow.jit import entry, inline, kernel
from hedgerow.layout import NEXT, PREVIOUS, Counts, Forest, Indexes, Window

PROTECTED_ROWS = 100  # eviction leaves a class this many, so that a rare one keeps its concept


@kernel
def count_row(forest: Forest, window: Window, slot: int, change: int) -> None:
    """Add a row to the totals of the window and of its classes (1), or take it away (-1)."""
    head = forest.head[0]
    digest = np.uint64(window.rows[slot].serial)
    for feature in range(head.features):
        value = window.values[slot, feature]
        if value == value:  # so that a feature which appears later changes no row's hash
            digest += mix(np.float64(value).view(np.uint64), feature)
    for word in range(window.labels.shape[1]):
        remaining = window.labels[slot, word]
        while remaining:
            label = 64 * word + lowest(remaining)
            remaining &= remaining - np.uint64(1)
            digest = mix(digest, label)
            about = forest.classes[label]
            about.rows += change
            about.learned += change > 0
            if change > 0 and about.rows == PROTECTED_ROWS + 1:
                head.evictable = head.oldest
    head.rows += change
    head.rows_hash += digest * np.uint64(np.int64(change))


@inline
def next_to_evict(forest: Forest, window: Window) -> int:
    """The oldest row whose classes can all spare it; failing that, the oldest."""
    head = forest.head[0]
    while not window.rows[head.oldest].alive:
        head.oldest += 1
    head.evictable = max(head.evictable, head.oldest)
    while head.evictable < head.end and not _can_spare(forest, window, head.evictable):
        head.evictable += 1
    return int(head.evictable if head.evictable < head.end else head.oldest)


@inline
def _can_spare(forest: Forest, window: Window, slot: int) -> bool:
    spare = bool(window.rows[slot].alive)
    for word in range(window.labels.shape[1]):
        remaining = window.labels[slot, word]
        while spare and remaining:
            spare = forest.classes[64 * word + lowest(remaining)].rows > PROTECTED_ROWS
            remaining &= remaining - np.uint64(1)
    return spare


@entry
def move_links(old: Indexes, live: Counts, moved: Indexes, new: Indexes) -> None:
    """Copy the live rows' links to the front of `new`, renumbered by `moved`."""
    for tree in range(len(old)):
        for place, slot in enumerate(live):
            new[tree, place, NEXT] = moved[old[tree, slot, NEXT]]
            new[tree, place, PREVIOUS] = moved[old[tree, slot, PREVIOUS]]


@entry
def count_window(forest: Forest, window: Window) -> None:
    for slot in range(forest.head[0].end):
        count_row(forest, window, slot, 1)
