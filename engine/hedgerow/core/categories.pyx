"""Give codes to new categories. When a feature has none left, one whose rows have gone is reused."""

from libc.stdint cimport uint64_t

from hedgerow.core.events cimport strike_category
from hedgerow.core.layout cimport NONE, HeldWords, Pages, Schema, Tree, bit, has
from hedgerow.core.rows cimport Cell, Name
from hedgerow.core.schema cimport UNNAMED, add_name, code_of, is_present, rename


cdef bint add_categories(Model* model, Rows rows, int row, vector[int]* pooled) except -1 nogil:
    """Say whether the schema changed. `pooled` gets each feature that first learns UNNAMED."""
    cdef Schema* schema = &model.schema
    cdef const Cell* cells
    cdef Cell cell
    cdef Name* name
    cdef int count, feature
    cdef bint changed = False
    cells, count = rows.cells_of(row)
    for cell in cells[:count]:
        feature = code_of(schema.features.row(0), &rows.names[cell.column])
        if not is_present(&cell) or not schema.kinds[feature].nominal:
            continue
        name = rows.category(&cell)
        if code_of(schema.categories.row(feature), name) != NONE:
            continue
        if name.sound and _name_category(model, feature, name):
            changed = True
        elif not schema.kinds[feature].pooled:
            schema.kinds[feature].pooled = changed = True
            pooled.push_back(feature)
    return changed


cdef bint _name_category(Model* model, int feature, const Name* name) except -1 nogil:
    if <int>model.schema.categories.row(feature).texts.size() < UNNAMED:
        add_name(model.schema.categories.edit(feature), name.text)
        return True
    cdef int code = 0
    if model.categories_in_use[feature] == UNNAMED:
        return False
    while model.category_rows[feature][code]:
        code += 1
    rename(model.schema.categories.edit(feature), code, name.text)
    _strike_from_trees(model, feature, code)
    strike_category(&model.history, feature, code)
    return True


cdef int _strike_from_trees(Model* model, int feature, int code) except -1 nogil:
    """Or the new category would be taken for the old one. No row has it, so none moves."""
    cdef HeldWords words
    cdef Tree* tree
    cdef size_t number, index
    cdef int first = 0
    for words in model.held_words:
        first = words.first if words.feature == feature else first
    for number in range(model.trees.size()):
        tree = &model.trees[number]
        for index in range(tree.nodes.size()):
            if tree.nodes[index].nominal and tree.nodes[index].feature == feature:
                _strike(&tree.subsets, index, code)
            _strike(&tree.held, index, 64 * first + code)
    return 0


cdef inline int _strike(Pages[uint64_t]* sets, int index, int member) except -1 nogil:
    if has(sets.row(index), member):
        sets.edit(index)[member >> 6] &= ~bit(member)
    return 0
