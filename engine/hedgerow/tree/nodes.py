"""Walking trees, and the lists through which leaves know their rows."""

from hedgerow.bits import has
from hedgerow.jit import entry, inline, kernel
from hedgerow.layout import NEXT, NONE, PREVIOUS, Bits, Floats, Indexes, Record, Records


@inline
def goes_left(test: Record, subsets: Bits, index: int, value: float) -> bool:
    if value != value:
        return bool(test.missing_left)
    if test.nominal:
        return int(value) < 64 * subsets.shape[1] and has(subsets, index, int(value))
    return bool(value <= test.threshold)


@inline
def child(nodes: Records, subsets: Bits, index: int, row: Floats) -> int:
    node = nodes[index]
    return int(node.left + 1 - goes_left(node, subsets, index, row[node.feature]))


@inline
def trace(nodes: Records, subsets: Bits, root: int, row: Floats, path: Indexes) -> int:
    """Fill `path` from the root to the row's leaf, and return the leaf's depth."""
    depth = 0
    path[0] = root
    while nodes[path[depth]].left != NONE:
        path[depth + 1] = child(nodes, subsets, path[depth], row)
        depth += 1
    return depth


@entry
def route(nodes: Records, subsets: Bits, root: int, values: Floats, leaves: Indexes) -> None:
    """Find the leaf of each row of `values`, as far as `leaves` has room."""
    for row in range(len(leaves)):
        index = root
        while nodes[index].left != NONE:
            index = child(nodes, subsets, index, values[row])
        leaves[row] = index


@kernel
def collect(nodes: Records, root: int, found: Indexes) -> int:
    """List a subtree's nodes breadth first, and return how many there are."""
    found[0] = root
    visited, count = 0, 1
    while visited < count:
        left = nodes[found[visited]].left
        visited += 1
        if left != NONE:
            found[count], found[count + 1] = left, left + 1
            count += 2
    return count


@inline
def side(node: Record, mirrored: bool) -> int:
    """1 where the node is in its class's concept, and -1 where it is not.

    A tree that serves two classes also has ties, 0, which are in neither concept.
    """
    lead = 2 * node.members - node.rows
    if lead > 0:
        return 1
    return 0 if mirrored and lead == 0 else -1


@inline
def minority(node: Record) -> int:
    return int(min(node.members, node.rows - node.members))


@inline
def link(links: Indexes, tree: int, leaf: Record, slot: int) -> None:
    links[tree, slot, NEXT], links[tree, slot, PREVIOUS] = leaf.first_row, NONE
    if leaf.first_row != NONE:
        links[tree, leaf.first_row, PREVIOUS] = slot
    leaf.first_row = slot


@inline
def unlink(links: Indexes, tree: int, leaf: Record, slot: int) -> None:
    following, preceding = links[tree, slot, NEXT], links[tree, slot, PREVIOUS]
    if preceding == NONE:
        leaf.first_row = following
    else:
        links[tree, preceding, NEXT] = following
    if following != NONE:
        links[tree, following, PREVIOUS] = preceding


@inline
def take_pair(head: Record, nodes: Records) -> int:
    pair = head.free_pair
    head.free_pair = nodes[pair].left
    head.free_nodes -= 2
    return int(pair)


@inline
def free_pair(head: Record, nodes: Records, pair: int) -> None:
    nodes[pair].left = head.free_pair
    head.free_pair = pair
    head.free_nodes += 2
