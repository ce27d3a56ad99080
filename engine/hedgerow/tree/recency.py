"""A node's fading counts, which let the score follow a stream faster than the rules do."""

from hedgerow.jit import inline
from hedgerow.layout import Indexes, Record

_RECENT_DECAY = 0.9
_LATEST_DECAY = 0.5
FULL_COUNTS = (1 / (1 - _RECENT_DECAY), 1 / (1 - _LATEST_DECAY))  # after very many rows
_REPLAYED_ROWS = 32  # older rows have faded to about 3%


@inline
def note(node: Record, member: bool) -> None:
    node.recent_rows = _RECENT_DECAY * node.recent_rows + 1.0
    node.latest_rows = _LATEST_DECAY * node.latest_rows + 1.0
    # Adding and removing 1 rounds a vanishing count to 0 before it turns into a slow subnormal.
    node.recent_members = _RECENT_DECAY * node.recent_members + member + 1.0 - 1.0
    node.latest_members = _LATEST_DECAY * node.latest_members + member + 1.0 - 1.0


@inline
def replay(node: Record, others: Indexes, members: Indexes) -> None:
    """Set the counts from the slots of a node's two classes, each oldest first."""
    other, member = len(others) - 1, len(members) - 1
    recent_weight, latest_weight, recent, latest = 1.0, 1.0, 0.0, 0.0
    for _ in range(min(_REPLAYED_ROWS, len(others) + len(members))):
        is_member = other < 0 or (member >= 0 and members[member] > others[other])
        member -= is_member
        other -= 1 - is_member
        recent += recent_weight * is_member
        latest += latest_weight * is_member
        recent_weight *= _RECENT_DECAY
        latest_weight *= _LATEST_DECAY
    node.recent_members, node.recent_rows = recent, (1 - recent_weight) / (1 - _RECENT_DECAY)
    node.latest_members, node.latest_rows = latest, (1 - latest_weight) / (1 - _LATEST_DECAY)


@inline
def level(node: Record) -> None:
    """Fall back on the window's share, which leaves no trace of any one row."""
    share = node.members / max(1, node.rows)
    node.recent_members, node.latest_members = share * node.recent_rows, share * node.latest_rows
