"""Cut text into terms: words, pairs of words, and runs of four letters."""

from libc.stdint cimport uint32_t

from hedgerow.core.constants cimport MESSAGE_LENGTH_MAX
from hedgerow.core.inputs.quotes cimport is_quoted, starts_earlier_message
from hedgerow.core.support.bits cimport mix

from hedgerow.core.inputs.characters import describe, describe_plainly
from hedgerow.mail import MARKUP_LENGTH_MAX, is_html, visible_text


cdef extern from * nogil:
    """
    #define load_acquired(from) __atomic_load_n(from, __ATOMIC_ACQUIRE)
    #define store_released(to, value) __atomic_store_n(to, value, __ATOMIC_RELEASE)
    """
    void* load_acquired(void** source)
    void store_released(void** target, void* value)

cdef enum:  # as in `characters.Kind`
    SEPARATOR, SIGN, LETTER, UNSPACED, INVISIBLE

cdef enum:
    FOLDED_MAX = 3
    PAGE = 128  # characters, which are described together when one of them is first met
    PAGES = 0x2200  # of those, in all of Unicode
    DIGITS_MAX = 12
    RUNS_MAX = 200  # A long text has words enough, and more runs of letters would only blur them.


cdef struct Character:
    uint32_t kind
    uint32_t folded[FOLDED_MAX]  # with zeros after the last


cdef struct Reader:
    const uint8_t* text
    size_t size
    size_t place
    bint mail
    const Character* ascii


cdef const uint64_t FNV_PRIME = 0x100000001B3
cdef const uint64_t EDGE = 32  # stands before and after a word's letters
cdef const int UNSPACED_LETTERS = 5  # in a word of Thai and its like, roughly
cdef void* pages[2][PAGES]  # by `Options.mail`
cdef list page_owners = []


cdef uint64_t hash_text(const string& text, uint64_t seed) noexcept nogil:
    cdef uint64_t hashed = mix(seed, text.size())
    cdef size_t place
    for place in range(text.size()):
        hashed = (hashed ^ <uint8_t>text[place]) * FNV_PRIME
    return mix(hashed, 0)


cdef int take_message(const string& text, bint mail, string* message) except -1 nogil:
    """Find the part of a text that is read, and that its row keeps. Return whether it was cut."""
    cdef const string* seen = &text
    cdef string visible
    cdef bint cut = False
    if mail and text.find(<char>c"<") < text.size():
        with gil:
            written = text.decode("utf-8", "surrogatepass")
            if is_html(written):
                visible, cut = visible_text(written).encode(), len(written) > MARKUP_LENGTH_MAX
                seen = &visible
    message.assign(seen[0], 0, _bytes_read(seen[0]))
    return cut or message.size() < seen.size()


cdef size_t _bytes_read(const string& text) noexcept nogil:
    """Those of the characters that are within the limit."""
    cdef size_t place, characters = 0
    if text.size() > <size_t>MESSAGE_LENGTH_MAX:
        for place in range(text.size()):
            characters += <uint8_t>text[place] & 0xC0 != 0x80
            if characters > <size_t>MESSAGE_LENGTH_MAX:
                return place
    return text.size()


cdef int count_words(const string& text) except -1 nogil:
    """Roughly, and by spaces where the script has them, so that a code with dashes is one word."""
    cdef Reader reader = _reader(text, False)
    cdef uint32_t code, last = 32
    cdef int words = 0, unspaced = 0
    reader.size = _bytes_read(text)
    while reader.place < reader.size:
        code = _next_code(&reader)
        words += code > 32 and last <= 32
        unspaced += 0x0E00 <= code < 0x10A0 or 0x1780 <= code < 0x1800
        unspaced += 2 * (code >= 0x3040 and _page(False, code // PAGE)[code % PAGE].kind == SIGN)
        last = code
    return words + unspaced // UNSPACED_LETTERS


def word_count(str text):
    return count_words(text.encode("utf-8", "surrogatepass"))


def reply_in(str text):
    """A message without its markup and, unless it has nothing else, without what it quotes."""
    cdef string message, reply
    cdef size_t line = 0, end
    take_message(text.encode("utf-8", "surrogatepass"), True, &message)
    while line < message.size() and (reply.empty() or not starts_earlier_message(message, line)):
        end = min(message.size(), message.find(<char>c"\n", line)) + 1
        if not is_quoted(message, line):
            reply.append(message, line, end - line)
        line = end
    own, whole = reply.decode("utf-8", "replace"), message.decode("utf-8", "replace")
    return own.strip() or whole.strip()


cdef int find_terms(
    const string& text, uint64_t seed, bint mail, size_t until, vector[Term]* terms
) except -1 nogil:
    """Add to the list the terms of the words that start within the first `until` bytes."""
    cdef Reader reader = _reader(text, mail)
    cdef const Character* character
    cdef Term word, last = Term(0, 0, 0, Shape.ONE_WORD, False, False)
    cdef bint earlier = False, quoted = mail and is_quoted(text, 0)
    cdef int runs[2]  # that the reply, and what it quotes, may still have
    cdef size_t start
    runs[0] = runs[1] = RUNS_MAX if mail else 1 << 30
    seed, until = mix(seed, 1), min(until, text.size())
    while reader.place < until:
        start = reader.place
        character = _next(&reader)
        if character.kind == SEPARATOR or character.kind == INVISIBLE:
            if mail and reader.text[start] == c"\n" and not earlier:
                earlier = last.end and starts_earlier_message(text, reader.place)
                quoted = earlier or is_quoted(text, reader.place)
            continue
        word = Term(0, start, reader.place, Shape.ONE_WORD, quoted, False)
        if character.kind == SIGN:
            word.key = mix(seed, character.folded[0])
        else:
            runs[quoted] -= _read_word(&reader, character, seed, runs[quoted] > 0, terms, &word)
        terms.push_back(word)
        if last.end and last.quoted == quoted:
            last.key, last.end = mix(last.key * FNV_PRIME, word.key), word.end
            last.shape = Shape.TWO_WORDS
            terms.push_back(last)
        last = word
    return 0


cdef inline int _read_word(
    Reader* reader, const Character* character, uint64_t seed, bint with_runs,
    vector[Term]* terms, Term* word,
) except -1 nogil:
    """Read on from a word's first character. List its runs of letters, and return their number."""
    cdef size_t term, first = terms.size()
    cdef uint64_t hashed = seed, latest = EDGE  # 16 bits for each of four letters
    cdef Term run = word[0]
    cdef uint32_t letter
    cdef int rank, digits = 0
    run.shape = Shape.RUN_OF_LETTERS
    while character.kind >= LETTER:
        with_runs |= character.kind == UNSPACED  # Its words can be found in no other way.
        for rank in range(FOLDED_MAX):
            letter = character.folded[rank]
            if not letter:
                break
            hashed, latest = (hashed ^ letter) * FNV_PRIME, latest << 16 | letter & 0xFFFF
            digits += c"0" <= letter <= c"9"
            if with_runs and latest >> 48:
                run.key = mix(seed, latest)
                terms.push_back(run)
        word.end = reader.place
        if reader.place == reader.size:
            break
        character = _next(reader)
    if terms.size() > first:
        run.key = mix(seed, latest << 16 | EDGE)
        terms.push_back(run)
    if digits and reader.mail:  # A phone number is like another, though they share no digits.
        run.key = mix(mix(seed, min(digits, DIGITS_MAX)), word.end - word.start == digits)
        terms.push_back(run)
    for term in range(first, terms.size()):
        terms[0][term].end = word.end
    word.key, reader.place = mix(hashed, 2), word.end
    return terms.size() - first


cdef inline Reader _reader(const string& text, bint mail) noexcept nogil:
    return Reader(<const uint8_t*>text.data(), text.size(), 0, mail, <Character*>pages[mail][0])


cdef inline const Character* _next(Reader* reader) except NULL nogil:
    cdef uint32_t code = _next_code(reader)
    if code < PAGE:
        return reader.ascii + code
    return _page(reader.mail, code // PAGE) + code % PAGE


cdef inline uint32_t _next_code(Reader* reader) noexcept nogil:
    cdef uint32_t code = reader.text[reader.place]
    reader.place += 1
    if code < 0x80:
        return code
    code &= 0x1F if code < 0xE0 else 0x0F if code < 0xF0 else 0x07
    while reader.place < reader.size and reader.text[reader.place] & 0xC0 == 0x80:
        code = code << 6 | reader.text[reader.place] & 0x3F
        reader.place += 1
    return min(code, <uint32_t>PAGES * PAGE - 1)


cdef inline const Character* _page(bint mail, int number) except NULL nogil:
    cdef void* page = load_acquired(&pages[mail][number])
    return <Character*>page if page != NULL else _describe_page(mail, number)


cdef Character* _describe_page(bint mail, int number) except NULL with gil:
    owner = bytearray(PAGE * sizeof(Character))
    cdef Character* page = <Character*><char*>owner
    for place in range(PAGE):
        kind, folded = (describe if mail else describe_plainly)(chr(number * PAGE + place))
        page[place].kind = kind
        for rank, letter in enumerate(folded[:FOLDED_MAX]):
            page[place].folded[rank] = ord(letter)
    page_owners.append(owner)
    store_released(&pages[mail][number], page)
    return page


_describe_page(False, 0)
_describe_page(True, 0)
