# Sets, as runs of 64-bit words, and hashing.

from libc.stdint cimport uint64_t


cdef extern from * nogil:
    int lowest_bit "__builtin_ctzll" (uint64_t word)


cdef enum:
    NONE = -1  # in place of any index


cdef inline int words_for(int members) noexcept nogil:
    return max(1, (members + 63) >> 6)


cdef inline uint64_t bit(int member) noexcept nogil:
    return <uint64_t>1 << (member & 63)


cdef inline bint has(const uint64_t* words, int member) noexcept nogil:
    return words[member >> 6] >> (member & 63) & 1


cdef inline int first_member(const uint64_t* words, int count) noexcept nogil:
    return next_member(words, count, -1)


cdef inline int next_member(const uint64_t* words, int count, int after) noexcept nogil:
    """NONE after the last."""
    cdef int word = (after + 1) >> 6
    cdef uint64_t remaining = words[word] & -bit(after + 1) if word < count else 0
    while not remaining and word + 1 < count:
        word += 1
        remaining = words[word]
    return 64 * word + lowest_bit(remaining) if remaining else NONE


cdef inline uint64_t mix(uint64_t state, uint64_t value) noexcept nogil:
    """Fold a value into a hash, with the finaliser of Steele, Lea and Flood's SplitMix64."""
    cdef uint64_t mixed = (state ^ value) + 0x9E3779B97F4A7C15ULL
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9ULL
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EBULL
    return mixed ^ (mixed >> 31)
