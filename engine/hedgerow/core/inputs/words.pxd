from libc.stdint cimport uint64_t
from libcpp.string cimport string
from libcpp.vector cimport vector


cdef struct Term:  # a word, two words or four letters
    uint64_t key
    int start  # these two are the bytes of its word or words
    int end


cdef uint64_t hash_text(const string& text, uint64_t seed) noexcept nogil
cdef int take_message(const string& text, bint mail, string* message) except -1 nogil
cdef int count_words(const string& text) noexcept nogil
cdef int find_terms(const string& text, uint64_t seed, vector[Term]* terms) except -1 nogil
