from libc.stdint cimport uint8_t, uint64_t
from libcpp.string cimport string
from libcpp.vector cimport vector


cdef enum Shape:  # of a term. A word's runs of letters come before it, and its pair after it.
    RUN_OF_LETTERS, ONE_WORD, TWO_WORDS


cdef struct Term:
    uint64_t key
    int start  # these two are the bytes of its word or words
    int end
    uint8_t shape
    uint8_t quoted  # it is from an earlier message, which this one answers
    uint8_t repeated  # the scorecard has found it earlier in the same text


cdef uint64_t hash_text(const string& text, uint64_t seed) noexcept nogil
cdef int take_message(const string& text, bint mail, string* message) except -1 nogil
cdef int count_words(const string& text) except -1 nogil
cdef int find_terms(
    const string& text, uint64_t seed, bint mail, size_t until, vector[Term]* terms
) except -1 nogil
