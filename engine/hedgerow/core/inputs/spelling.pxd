from libcpp.string cimport string


cdef enum Form:  # what a text spells
    WORD
    BLANK  # such as "?", which is a missing value in any feature
    GAP  # such as NA, which is a missing value wherever a number or a time belongs
    NUMBER
    LONG_INTEGER  # sent as a number, with more digits than a double is sure to hold
    BOOLEAN
    INSTANT


cdef struct Meaning:
    Form form
    double number  # or NaN; an instant's is in Unix seconds


cdef Meaning meaning_of(const string& category) except *
cdef bint is_surely_tidy(const string& text) noexcept nogil
cdef bint is_in_calendar(double seconds) noexcept nogil
cdef int write_numeral(double number, string* text) except -1 nogil
cpdef object plain_value(value)
