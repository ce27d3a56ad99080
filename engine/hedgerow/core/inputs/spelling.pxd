from libcpp.string cimport string


cdef enum Form:  # what a text spells
    WORD
    BLANK  # such as "?", which is a missing value in any feature
    GAP  # such as NA, which is a missing value wherever a number or a time belongs
    CODE  # such as EU12345, which has digits but is no number
    NUMBER
    PADDED  # a number with a leading zero, or with more digits than a double holds
    LONG_INTEGER  # sent as a number, with more digits than a double is sure to hold
    BOOLEAN
    PACKED_VECTOR
    INSTANT
    LOCAL_TIME  # it states no offset, so its number is as if it were in UTC


cdef enum:  # as in `hedgerow.lists`
    VECTOR_START = 8  # the bytes of the prefix
    VECTOR_ZERO = 80


cdef struct Meaning:
    Form form
    double number  # or NaN; an instant's is in Unix seconds
    int offset  # from UTC, in seconds, as an instant states it


cdef inline bint is_time(Form form) noexcept nogil:
    return form == Form.INSTANT or form == Form.LOCAL_TIME


cdef Meaning meaning_of(const string& category) except *
cdef int dimensions_in(const string& text) noexcept nogil
cdef bint is_surely_tidy(const string& text) noexcept nogil
cdef double unix_seconds(double number) noexcept nogil
cdef int write_numeral(double number, string* text) except -1 nogil
cpdef object plain_value(value)
