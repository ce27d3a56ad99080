from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from hedgerow.core.inputs.structs cimport Values
from hedgerow.core.model.state cimport Model, State
from hedgerow.core.support.bits cimport NONE, has
from hedgerow.core.support.pages cimport Pages
from hedgerow.core.trees.structs cimport Node, Path, Tree


cdef inline bint goes_left(
    const Node* node, const Pages[uint64_t]* subsets, int index, double value
) noexcept nogil:
    if value != value:
        return node.missing_left
    if node.nominal:
        return <int>value < 64 * subsets.width() and has(subsets.row(index), <int>value)
    return value <= node.threshold


cdef inline int child(const Tree* tree, int index, Values values) noexcept nogil:
    cdef const Node* node = &tree.nodes[index]
    return node.left + 1 - goes_left(node, &tree.subsets, index, values[node.feature])


cdef inline int trace(const Tree* tree, Values values, Path* path) noexcept nogil:
    """Fill the path from the root down, and return the row's leaf."""
    cdef int index = 0, depth = 0
    path.nodes[0] = 0
    while tree.nodes[index].left != NONE:
        index = child(tree, index, values)
        depth += 1
        path.nodes[depth] = index
    path.depth = depth
    return index


cdef inline int side(const Node* node, bint mirrored) noexcept nogil:
    """1 where the node is in its class's concept, and -1 where it is not.

    A tree that serves two classes also has ties, 0, which are in neither concept.
    """
    cdef int lead = 2 * node.members - node.rows
    if lead > 0:
        return 1
    return 0 if mirrored and lead == 0 else -1


cdef inline bint in_concept(const State* state, const Tree* tree, int leaf) noexcept nogil:
    """Whether a leaf is an l-complex, and so has reference sets."""
    cdef int its_side = side(&tree.nodes[leaf], state.mirrored)
    return not tree.extra and (its_side > 0 or (state.mirrored and its_side < 0))


cdef inline int minority(const Node* node) noexcept nogil:
    return min(node.members, node.rows - node.members)


cdef int list_subtree(const Tree* tree, int root, vector[int]* found) except -1 nogil

cdef int add_empty_tree(Model* model) except -1 nogil
cdef int clear_tree(Model* model, int number) except -1 nogil
cdef int add_mirrored_tree(Model* model, int source) except -1 nogil
cdef int fit_columns(Model* model) except -1 nogil
cdef int take_pair(Model* model, int tree) except -1 nogil
cdef int free_pair(Model* model, int tree, int pair) except -1 nogil
cdef int promote_sibling(Model* model, int tree, int parent, int leaf) except -1 nogil
cdef int count_row(Model* model, int tree, int slot) except -1 nogil
cdef int unlist_row(Model* model, int tree, int slot) except -1 nogil
cdef int count_window(Model* model, int tree) except -1 nogil

cdef bint widen_references(Model* model, int tree, int leaf, Values values) except -1 nogil
cdef int refresh_references(Model* model, int tree, int leaf) except -1 nogil
cdef bint bounds_depend_on_row(Model* model, int tree, int leaf, Values values) except -1 nogil
