from libc.stdint cimport uint64_t
from libcpp.string cimport string
from libcpp.vector cimport vector

from hedgerow.core.layout cimport Term


cdef uint64_t hash_text(const string& text, uint64_t seed) noexcept nogil
cdef size_t bytes_read(const string& text) noexcept nogil
cdef int count_words(const string& text) noexcept nogil
cdef int find_terms(const string& text, uint64_t seed, vector[Term]* terms) except -1 nogil
