from libcpp.string cimport string


cdef bint is_quoted(const string& text, size_t line) noexcept nogil
cdef bint starts_earlier_message(const string& text, size_t line) noexcept nogil
