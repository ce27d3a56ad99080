# What a model knows of its features, categories and classes.
#
# A value is a double. It is NaN if it is missing, and a category's code if its feature is nominal.

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset
from libcpp.string cimport string
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from hedgerow.core.constants cimport Role
from hedgerow.core.support.bits cimport NONE
from hedgerow.core.support.pages cimport Pages

ctypedef const double* Values  # one row's, by feature


cdef struct Names:  # of the features, of the classes, or of one feature's categories
    vector[string] texts  # by code
    unordered_map[string, int] codes  # by text, and by any alias, such as a class's former name
    int vacant  # codes that have no text at present
    int64_t version  # differs after any change, and from any other table's


cdef struct Kind:  # of one feature
    uint8_t role
    uint8_t nominal
    uint8_t pooled  # it has learned the unnamed category
    uint8_t many  # it has more categories than a sample of rows could tell about
    uint8_t undeclared  # a nominal feature that may yet prove to be text
    uint8_t inferred  # its kind came from its values, and may change with them
    uint8_t lenient  # a text that spells no number or time is learned as a missing value
    uint8_t whole  # its first values were whole numbers, so a code among them is such a text
    uint8_t local  # a time that has come without an offset
    uint8_t worded  # its values are read as words
    uint8_t tracked  # its categories are ids with track records
    uint8_t banned
    uint8_t idle  # no test may use it
    # The rest describes a derived feature. Its flags are those of `Traits`.
    uint8_t traits  # its row in the table of traits
    uint8_t part  # its place among the traits of the same derivation
    uint8_t for_class
    uint8_t informs
    uint8_t from_past
    uint8_t both_classes
    int source  # the feature that it comes from, or NONE
    int label  # the class that it speaks for, or else the number that it describes, or NONE


cdef struct Zone:  # the model's time zone
    vector[double] starts  # in Unix seconds, rising
    vector[int] offsets  # before the first start, and then from each


cdef struct Schema:
    Pages[Names] features  # these two have one row
    Pages[Names] classes
    Pages[Names] categories  # by feature
    vector[Kind] kinds
    vector[int] derived  # the features whose role is DERIVED
    bint has_texts  # some feature is worded, tracked, a vector or a time
    Zone zone


cdef struct Text:  # a row's message, id, stated offset, or text in place of a number
    int feature
    string text


cdef struct Range:  # of one feature, over all that was ever learned
    double low
    double high
    int64_t present  # objects that had a value
    int64_t next_doubt  # the rows learned before which its kind is not judged again


cdef inline bint keeps_texts(const Kind* kind) noexcept nogil:
    """Whether each row keeps the feature's value as a text, for which no code ever stands."""
    return kind.role == Role.TEXT or kind.role == Role.VECTOR


cdef inline Kind new_kind(bint nominal, int role) noexcept nogil:
    cdef Kind kind
    memset(&kind, 0, sizeof(Kind))
    kind.role, kind.nominal, kind.source, kind.label = role, nominal, NONE, NONE
    kind.worded, kind.idle = role == Role.TEXT, keeps_texts(&kind)
    kind.informs = role == Role.PLAIN  # A time never recurs, though its hour does.
    return kind
