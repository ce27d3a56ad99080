"""Cut text into terms: words, pairs of words, and runs of four letters.

Scripts are told apart by fixed ranges, so that no version of Unicode gives other terms.
"""

from libc.stdint cimport uint8_t, uint32_t

from hedgerow.core.constants cimport MESSAGE_LENGTH_MAX
from hedgerow.core.support.bits cimport mix


cdef extern from "Python.h" nogil:
    uint32_t lower_case "Py_UNICODE_TOLOWER" (uint32_t character)  # only reads a table

cdef enum:  # what a character is
    SEPARATOR, LETTER, SIGN  # a sign is a word by itself, as a Chinese character or an emoji is

cdef const uint64_t FNV_PRIME = 0x100000001B3
cdef const uint64_t EDGE = 32  # stands before and after a word's letters
cdef const int UNSPACED_LETTERS = 5  # in a word of Thai and its like, roughly


cdef uint64_t hash_text(const string& text, uint64_t seed) noexcept nogil:
    cdef uint64_t hashed = mix(seed, text.size())
    cdef size_t place
    for place in range(text.size()):
        hashed = (hashed ^ <uint8_t>text[place]) * FNV_PRIME
    return mix(hashed, 0)


cdef int take_message(const string& text, bint mail, string* message) except -1 nogil:
    """The part of a text that is read, and that its row keeps."""
    message.assign(text, 0, _bytes_read(text))
    return 0


cdef size_t _bytes_read(const string& text) noexcept nogil:
    """Those of the characters that are within the limit."""
    cdef size_t place = 0
    if text.size() <= <size_t>MESSAGE_LENGTH_MAX:
        return text.size()
    for _ in range(MESSAGE_LENGTH_MAX):
        if place < text.size():
            _next_character(text, &place)
    return place


cdef int count_words(const string& text) noexcept nogil:
    """Roughly, and by spaces where the script has them, so that a code with dashes is one word."""
    cdef size_t place = 0, end = _bytes_read(text)
    cdef uint32_t character, last = 32
    cdef int words = 0, unspaced = 0
    while place < end:
        character = _next_character(text, &place)
        words += character > 32 and last <= 32
        unspaced += 0x0E00 <= character < 0x10A0 or 0x1780 <= character < 0x1800
        unspaced += 2 * (character >= 0x3040 and _what_is(character) == SIGN)
        last = character
    return words + unspaced // UNSPACED_LETTERS


cdef int find_terms(const string& text, uint64_t seed, vector[Term]* terms) except -1 nogil:
    """Add to the list."""
    cdef size_t place = 0, start
    cdef uint32_t character
    cdef Term word, last = Term(0, 0, 0)
    cdef int kind
    seed = mix(seed, 1)
    while place < text.size():
        start = place
        character = _next_character(text, &place)
        kind = _what_is(character)
        if kind == SEPARATOR:
            continue
        if kind == SIGN:
            word = Term(mix(seed, character), start, place)
        else:
            _read_word(text, start, seed, terms, &word)
            place = word.end
        terms.push_back(word)
        if last.end:
            terms.push_back(Term(mix(last.key * FNV_PRIME, word.key), last.start, word.end))
        last = word
    return 0


cdef inline int _read_word(
    const string& text, size_t start, uint64_t seed, vector[Term]* terms, Term* word
) except -1 nogil:
    """Add its runs of four letters to the list, and fill in the word itself."""
    cdef size_t term, first = terms.size(), end = start, place = start
    cdef uint64_t hashed = seed, latest = EDGE  # 16 bits for each of four letters
    cdef uint32_t character
    while place < text.size():
        character = _next_character(text, &place)
        if _what_is(character) != LETTER:
            break
        character, end = _lower(character), place
        hashed, latest = (hashed ^ character) * FNV_PRIME, latest << 16 | character & 0xFFFF
        if latest >> 48:
            terms.push_back(Term(mix(seed, latest), start, 0))
    if terms.size() > first:
        terms.push_back(Term(mix(seed, latest << 16 | EDGE), start, 0))
    for term in range(first, terms.size()):
        terms[0][term].end = end
    word[0] = Term(mix(hashed, 2), start, end)
    return 0


cdef inline uint32_t _next_character(const string& text, size_t* place) noexcept nogil:
    cdef uint32_t character = <uint8_t>text[place[0]]
    place[0] += 1
    if character < 0x80:
        return character
    character &= 0x1F if character < 0xE0 else 0x0F if character < 0xF0 else 0x07
    while place[0] < text.size() and <uint8_t>text[place[0]] & 0xC0 == 0x80:
        character = character << 6 | <uint8_t>text[place[0]] & 0x3F
        place[0] += 1
    return character


cdef inline int _what_is(uint32_t c) noexcept nogil:
    if c < 0x80:
        if 97 <= c | 32 <= 122 or 48 <= c <= 57:
            return LETTER
        return SIGN if c == 33 or c == 36 or c == 37 or c == 63 else SEPARATOR  # ! $ % ?
    if c < 0xC0:
        return SIGN if 0xA2 <= c <= 0xA5 else SEPARATOR  # currencies
    if c == 0x060C or c == 0x061B or c == 0x061F or c == 0x0964 or c == 0x0F0B:
        return SEPARATOR  # the commas and stops of Arabic, Indic scripts and Tibetan
    if 0x2000 <= c < 0x2070 or 0x3000 <= c < 0x3005 or 0x3008 <= c < 0x3020:
        return SEPARATOR  # general and East Asian punctuation
    if 0xFE00 <= c < 0xFE70 or 0xFEFF <= c < 0xFF10 or 0xFF1A <= c < 0xFF21:
        return SEPARATOR  # variation selectors and wide punctuation
    if 0x20A0 <= c < 0x2C00 or 0x3040 <= c < 0xA000 or 0xF900 <= c < 0xFB00 or c >= 0x1F000:
        return SIGN  # symbols, kana, ideographs and emoji
    return LETTER


cdef inline uint32_t _lower(uint32_t c) noexcept nogil:
    """For Latin, Greek, Cyrillic and Armenian, whose cases were settled long ago."""
    if c < 0x80:
        return c | 32
    if c < 0x0180 or 0x01A0 <= c < 0x01B0 or 0x0386 <= c < 0x0560 or 0x1E00 <= c < 0x2000:
        return lower_case(c)
    return c
