from libc.stdint cimport uint64_t
from libcpp.string cimport string

from hedgerow.core.constants cimport CATEGORIES_MAX
from hedgerow.core.inputs.rows cimport Name, Rows
from hedgerow.core.inputs.structs cimport Names, Schema


cdef enum:
    UNNAMED = CATEGORIES_MAX  # the code of every category that has none of its own

cdef enum:  # what a row may hold
    NEW_FEATURE = 1
    NEW_CATEGORY = 2
    NEW_CLASS = 4
    FAULT = 8
    MISFIT = 16  # a text where a number or a time belongs, in a feature that allows it


cdef inline int class_count(const Schema* schema) noexcept nogil:
    return schema.classes.row(0).texts.size()


cdef inline int codes_used(const Schema* schema, int feature) noexcept nogil:
    """One more than the highest category code that the feature has learned."""
    if schema.kinds[feature].pooled:
        return UNNAMED + 1
    return schema.categories.row(feature).texts.size()


cdef void look_up(const Names* names, Name* name) noexcept nogil


cdef inline int code_of(const Names* names, Name* name) noexcept nogil:
    if name.as_of != names.version:
        look_up(names, name)
    return name.code


cdef void note_change(Names* names) noexcept nogil
cdef int add_name(Names* names, const string& text) except -1 nogil
cdef int rename(Names* names, int code, const string& text) except -1 nogil
cdef int add_feature(Schema* schema, const string& name, bint nominal, int role) except -1 nogil

cdef int dimensions_of(const Schema* schema, int feature) noexcept nogil

cdef int encode(const Schema* schema, Rows rows, int row, double* values) except -1 nogil
cdef int encode_labelled(
    const Schema* schema, bint multilabel, int room, Rows rows, int row, double* values
) except -1 nogil
cdef void encode_labels(const Schema* schema, Rows rows, int row, uint64_t* labels) noexcept nogil
cdef int add_features_and_classes(Schema* schema, Rows rows, int row) except -1 nogil
cdef dict aliases_of(const Names* names)
cdef tuple texts_of(const Names* names)
cdef list unknown_features(const Schema* schema, Rows rows, int row)
cdef str category_in(const Schema* schema, Rows rows, int row, int feature)
