"""A class's tree: its nodes, the rows of its leaves, and their reference sets."""

from libc.math cimport INFINITY
from libc.string cimport memset

from hedgerow.core.constants cimport Role
from hedgerow.core.inputs.schema cimport codes_used
from hedgerow.core.model.window cimport is_alive, serial_at
from hedgerow.core.support.bits cimport bit, words_for
from hedgerow.core.support.simd cimport any_outside, find_ranges
from hedgerow.core.trees.structs cimport COUNTED, HeldWords, TreeIndex, nodes_on

cdef const size_t PAGE_BYTES = 2048  # Pages are small, since a model may have thousands of trees.
cdef const int MANY_CATEGORIES = 48
cdef const size_t SPARE_ROWS = 64  # An unused node keeps room for so many rows.


cdef int list_subtree(const Tree* tree, int root, vector[int]* found) except -1 nogil:
    """List a subtree's nodes breadth first, and return how many there are."""
    cdef size_t visited = 0
    cdef int left
    found.assign(1, root)
    while visited < found.size():
        left = tree.nodes[found[0][visited]].left
        visited += 1
        if left != NONE:
            found.push_back(left)
            found.push_back(left + 1)
    return found.size()


cdef int add_empty_tree(Model* model) except -1 nogil:
    """Add the next tree, as one leaf with no rows, and return its number."""
    cdef int number = _add_tree(model)
    model.trees[number].dropped.reset(1, COUNTED, PAGE_BYTES)
    clear_tree(model, number)
    return number


cdef int clear_tree(Model* model, int number) except -1 nogil:
    """Leave a tree one leaf with no rows. It still knows which rows drift has dropped."""
    cdef Tree* tree = &model.trees[number]
    # An extra tree has no concept, and so no reference sets.
    cdef int features = 0 if tree.extra else model.window.values.width()
    tree.nodes.clear()
    tree.nodes.resize(1)
    tree.nodes[0].left = NONE
    tree.free_pairs.clear()
    tree.subsets.reset(model.subset_words, 0, PAGE_BYTES)
    tree.lows.reset(features, INFINITY, PAGE_BYTES)
    tree.highs.reset(features, -INFINITY, PAGE_BYTES)
    tree.held.reset(0 if tree.extra else _held_width(model), 0, PAGE_BYTES)
    model.tree_indexes[number].leaf_rows.clear()
    model.tree_indexes[number].leaf_rows.resize(1)
    return 0


cdef int add_mirrored_tree(Model* model, int source) except -1 nogil:
    """Give the second class a copy of a tree that it shared with the first."""
    cdef int number = _add_tree(model)
    cdef Tree* tree = &model.trees[number]
    cdef TreeIndex* tree_index = &model.tree_indexes[number]
    cdef Node* node
    cdef size_t index, place
    tree[0], tree_index[0] = model.trees[source], model.tree_indexes[source]
    tree.owner = 1
    for index in range(tree.nodes.size()):
        node = &tree.nodes[index]
        node.members = node.rows - node.members
        node.fresh_members = node.fresh_rows - node.fresh_members
        node.recent_members = max(0, node.recent_rows - node.recent_members)
        node.latest_members = max(0, node.latest_rows - node.latest_members)
        for place in range(tree_index.leaf_rows[index].size()):
            tree_index.leaf_rows[index][place] ^= 1
    return number


cdef int _add_tree(Model* model) except -1 nogil:
    cdef int number = model.trees.size()
    model.trees.resize(number + 1)
    model.tree_indexes.resize(number + 1)
    model.trees[number].owner = number // model.options.trees_per_class
    model.trees[number].extra = number % model.options.trees_per_class > 0
    return number


cdef int _held_width(const State* state) noexcept nogil:
    if state.held_words.empty():
        return 0
    return state.held_words.back().first + state.held_words.back().count


cdef int fit_columns(Model* model) except -1 nogil:
    """Make room in every tree for the features and categories that the schema now has."""
    cdef int feature, more, nominal = 0, word = 0, features = model.schema.kinds.size()
    cdef size_t tree
    cdef HeldWords* words
    model.category_rows.resize(features)
    model.categories_in_use.resize(features)
    for feature in range(features):
        if not model.schema.kinds[feature].nominal:
            continue
        if nominal == <int>model.held_words.size():
            model.held_words.push_back(HeldWords(feature, word, 0))
        words = &model.held_words[nominal]
        more = words_for(codes_used(&model.schema, feature)) - words.count
        if more:
            for tree in range(model.trees.size()):
                if not model.trees[tree].extra:
                    model.trees[tree].held.insert_columns(word + words.count, more)
        model.schema.kinds[feature].many = codes_used(&model.schema, feature) > MANY_CATEGORIES
        model.category_rows[feature].resize(codes_used(&model.schema, feature))
        words.first, words.count = word, words.count + more
        model.subset_words = max(model.subset_words, words.count)
        nominal, word = nominal + 1, word + words.count
    for tree in range(model.trees.size()):
        model.trees[tree].subsets.widen(model.subset_words)
        model.trees[tree].lows.widen(0 if model.trees[tree].extra else features)
        model.trees[tree].highs.widen(0 if model.trees[tree].extra else features)
    return 0


cdef int take_pair(Model* model, int tree) except -1 nogil:
    """Reserve two adjacent nodes for a pair of siblings, and return the left one."""
    cdef Tree* its = &model.trees[tree]
    cdef int pair = its.nodes.size()
    if its.free_pairs.empty():
        its.nodes.resize(pair + 2)
        model.tree_indexes[tree].leaf_rows.resize(pair + 2)
    else:
        pair = its.free_pairs.back()
        its.free_pairs.pop_back()
    return pair


cdef int free_pair(Model* model, int tree, int pair) except -1 nogil:
    cdef int node
    for node in range(pair, pair + 2):
        model.tree_indexes[tree].leaf_rows[node].clear()
        if model.tree_indexes[tree].leaf_rows[node].capacity() > SPARE_ROWS:
            model.tree_indexes[tree].leaf_rows[node].shrink_to_fit()
    model.trees[tree].free_pairs.push_back(pair)
    return 0


cdef int promote_sibling(Model* model, int tree, int parent, int leaf) except -1 nogil:
    """Remove an empty leaf and its parent's test, or trees would outgrow their window."""
    cdef Tree* its = &model.trees[tree]
    cdef int pair = its.nodes[parent].left
    cdef int sibling = 2 * pair + 1 - leaf
    its.nodes[parent] = its.nodes[sibling]
    model.tree_indexes[tree].leaf_rows[parent].swap(model.tree_indexes[tree].leaf_rows[sibling])
    if its.nodes[parent].nominal:
        its.subsets.copy_row(sibling, parent)
    if its.nodes[parent].left == NONE and in_concept(model, its, parent):
        its.lows.copy_row(sibling, parent)
        its.highs.copy_row(sibling, parent)
        its.held.copy_row(sibling, parent)
    return free_pair(model, tree, pair)


cdef int count_row(Model* model, int tree, int slot) except -1 nogil:
    """Count a row that is already in the window into a tree that lacks it."""
    cdef Tree* its = &model.trees[tree]
    cdef Path path
    cdef int index, leaf = trace(its, model.window.values.row(slot), &path)
    cdef bint member = has(model.window.labels.row(slot), its.owner)
    for index in nodes_on(&path)[:path.depth + 1]:
        its.nodes[index].rows += 1
        its.nodes[index].members += member
    if serial_at(&model.window, slot) >= its.nodes[leaf].born:
        its.nodes[leaf].fresh_rows += 1
        its.nodes[leaf].fresh_members += member
    model.tree_indexes[tree].leaf_rows[leaf].push_back(2 * slot + member)
    return 0


cdef int unlist_row(Model* model, int tree, int slot) except -1 nogil:
    """Clear away what a tree still has of a row that left the window, so its slot can be filled."""
    cdef Tree* its = &model.trees[tree]
    cdef Path path
    cdef int place, leaf = trace(its, model.window.values.row(slot), &path)
    cdef vector[int]* entries = &model.tree_indexes[tree].leaf_rows[leaf]
    if its.dropped.row(slot)[0] != COUNTED:
        its.dropped.edit(slot)[0] = COUNTED
    for place in reversed(range(<int>entries.size())):
        if entries[0][place] >> 1 == slot:
            entries.erase(entries.begin() + place)
            break
    return 0


cdef int count_window(Model* model, int tree) except -1 nogil:
    """Count every row into a tree that has none yet, except those marked as dropped from it."""
    cdef int slot
    for slot in range(model.window.end):
        if is_alive(&model.window, slot) and model.trees[tree].dropped.row(slot)[0] == COUNTED:
            count_row(model, tree, slot)
    return 0


cdef bint widen_references(Model* model, int tree, int leaf, Values values) except -1 nogil:
    """Make a leaf's reference sets hold a row, and say whether any had to change.

    A time that has moved on does not count, nor does a number that the model derived.
    """
    cdef Tree* its = &model.trees[tree]
    cdef int feature, features = its.lows.width()
    cdef bint widened = _add_categories(model, its, leaf, values)
    if not any_outside(values, its.lows.row(leaf), its.highs.row(leaf), features):
        return widened
    for feature in range(features):
        if values[feature] < its.lows.row(leaf)[feature]:
            its.lows.edit(leaf)[feature] = values[feature]
            widened |= model.schema.kinds[feature].role == Role.PLAIN
        if values[feature] > its.highs.row(leaf)[feature]:
            its.highs.edit(leaf)[feature] = values[feature]
            widened |= model.schema.kinds[feature].role == Role.PLAIN
    return widened


cdef inline bint _add_categories(
    const State* state, Tree* tree, int leaf, Values values
) except -1 nogil:
    if state.held_words.empty():
        return False
    cdef const uint64_t* held = tree.held.row(leaf)
    cdef const HeldWords* words
    cdef bint widened = False
    cdef size_t nominal
    cdef int member
    for nominal in range(state.held_words.size()):
        words = &state.held_words[nominal]
        if values[words.feature] == values[words.feature]:
            member = 64 * words.first + <int>values[words.feature]
            if not has(held, member):
                tree.held.edit(leaf)[member >> 6] |= bit(member)
                held, widened = tree.held.row(leaf), True
    return widened


cdef int refresh_references(Model* model, int tree, int leaf) except -1 nogil:
    """Work out a leaf's reference sets from the rows that it has now."""
    cdef Tree* its = &model.trees[tree]
    if not in_concept(model, its, leaf):
        return 0
    cdef vector[Values]* rows = _majority_rows(model, tree, leaf)
    cdef vector[double]* sums = &model.scratch.draft.search.sums
    cdef int features = its.lows.width()
    cdef Values values
    sums.resize(max(sums.size(), <size_t>features))
    cdef double* lows = its.lows.edit(leaf)
    find_ranges(rows.data(), rows.size(), 0, features, lows, its.highs.edit(leaf), sums.data())
    if its.held.width():
        memset(its.held.edit(leaf), 0, its.held.width() * sizeof(uint64_t))
        for values in rows[0]:
            _add_categories(model, its, leaf, values)
    return 0


cdef bint bounds_depend_on_row(Model* model, int tree, int leaf, Values values) except -1 nogil:
    """Whether a reference set holds a value of this departed row that no remaining one has."""
    cdef Tree* its = &model.trees[tree]
    cdef vector[Values]* rows = NULL
    cdef Values others
    cdef double value
    cdef int feature
    for feature in range(its.lows.width()):
        value = values[feature]
        if value == value and (
            model.schema.kinds[feature].nominal
            or value == its.lows.row(leaf)[feature]
            or value == its.highs.row(leaf)[feature]
        ):
            if rows == NULL:
                rows = _majority_rows(model, tree, leaf)
            for others in rows[0]:
                if others[feature] == value:
                    break
            else:
                return True
    return False


cdef vector[Values]* _majority_rows(Model* model, int tree, int leaf) except NULL nogil:
    """List the leaf's rows that are on its majority's side, in scratch space."""
    cdef const Node* node = &model.trees[tree].nodes[leaf]
    cdef vector[Values]* rows = &model.scratch.draft.search.sample
    cdef int entry, majority = 2 * node.members > node.rows
    rows.clear()
    for entry in model.tree_indexes[tree].leaf_rows[leaf]:
        if entry & 1 == majority and is_alive(&model.window, entry >> 1):
            rows.push_back(model.window.values.row(entry >> 1))
    return rows
