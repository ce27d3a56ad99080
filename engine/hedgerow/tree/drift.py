"""Notice that a node's error rate has risen, and find the rows that the change made obsolete."""

import math

import numpy as np

from hedgerow.jit import inline, kernel
from hedgerow.layout import Bits, Record, Window
from hedgerow.tree.workshop import Draft

ALARM = 14.0  # nats
SUSPICION = 11.0  # from here on, marks below the node are unknown
STIRRING = 2.0  # from here on, the sum outlives a rebuild, which would otherwise hide a change
_WARM_UP_ROWS = 30
_HOPELESS_ERROR = 0.45  # a node that already errs this often cannot get much worse


@inline
def watch(node: Record, wrong: bool, serial: int) -> None:
    """Advance Page's CUSUM, which weighs the node's error rate so far against a doubled one."""
    if not wrong:
        node.cusum = max(0.0, node.cusum + node.cusum_relief)
    elif node.seen >= _WARM_UP_ROWS:
        usual = (node.errors + 1) / (node.seen + 2)
        if usual < _HOPELESS_ERROR:
            raised = min(0.95, max(2 * usual, usual + 0.05))
            if node.cusum == 0:
                node.change_began = serial
            node.cusum += math.log(raised / usual)
            node.cusum_relief = math.log((1 - raised) / (1 - usual))
    node.seen += 1
    node.errors += wrong


@kernel
def set_aside_obsolete(window: Window, draft: Draft, arrived: Bits, began: int, now: int) -> int:
    """Move obsolete rows from the draft's root to the end of `draft.order`; return their number.

    Only classes that have arrived since the change began lose their older rows. Otherwise a burst
    of one class, or a file sorted by class, would wipe out all the others. As `began` is often
    too early, only the later half of the time since then counts for arrivals.
    """
    bounds, order, words = draft.bounds[0], draft.order, window.labels.shape[1]
    for word in range(words):
        arrived[0, word] = 0
    classless_arrived = False
    for slot in order[: bounds[2]]:
        if 2 * window.rows[slot].serial >= began + now - 1:
            for word in range(words):
                arrived[0, word] |= window.labels[slot, word]
            classless_arrived |= _is_classless(window.labels, slot)

    kept, dropped, start = 0, 0, 0
    for label in range(2):
        for slot in order[start : bounds[label + 1]]:
            obsolete = window.rows[slot].serial < began
            obsolete &= classless_arrived or not _is_classless(window.labels, slot)
            for word in range(words):
                obsolete &= window.labels[slot, word] & ~arrived[0, word] == np.uint64(0)
            order[kept], draft.spill[dropped] = slot, slot
            kept += 1 - obsolete
            dropped += obsolete
        start, bounds[label + 1] = bounds[label + 1], kept
    for position in range(dropped):
        order[kept + position] = draft.spill[position]
    return dropped


@inline
def _is_classless(labels: Bits, slot: int) -> bool:
    union = np.uint64(0)
    for word in range(labels.shape[1]):
        union |= labels[slot, word]
    return not union
