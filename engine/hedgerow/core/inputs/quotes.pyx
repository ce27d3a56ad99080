"""Tell a reply's own lines from those that it quotes. A line is given by its first byte."""

from libc.string cimport memchr, memcmp, strlen


cdef enum:
    LINE_MAX = 200  # bytes in a line that introduces a quotation
    FIELD_MAX = 24  # bytes in the name of a header
    SENDER_FIELDS = 12

cdef const char* senders[SENDER_FIELDS]
senders[:] = [
    b"From:", b"Von:", b"De:", b"De :", b"De\xc2\xa0:", b"Da:", b"Van:", b"Od:", b"Fra:",
    b"Fr\xc3\xa5n:", b"Kimden:", b"\xd0\x9e\xd1\x82:",
]


cdef bint is_quoted(const string& text, size_t line) noexcept nogil:
    """It begins with `>`, or says who wrote the lines below that do, and when."""
    cdef const char* at = text.c_str()
    cdef size_t place, end, last
    while at[line] == c" ":
        line += 1
    if at[line] == c">":
        return True
    end = last = _end_of_line(text, line)
    while last > line and (at[last - 1] == c" " or at[last - 1] == c"\r"):
        last -= 1
    if not 6 <= last - line <= LINE_MAX or at[last - 1] != c":":
        return False
    while at[end] == c" " or at[end] == c"\r" or at[end] == c"\n":
        end += 1
    if at[end] != c">":
        return False
    for place in range(line, last - 1):
        if at[place] == c"@" or at[place] == c":":  # as in an address, or a time of day
            return True
    return memcmp(at + last - 6, b"wrote:", 6) == 0


cdef bint starts_earlier_message(const string& text, size_t line) noexcept nogil:
    """Some mail programs mark no line. They repeat the sender's header, with two more below it."""
    cdef const char* sender
    for sender in senders[:SENDER_FIELDS]:
        if text.c_str()[line] == sender[0] and text.compare(line, strlen(sender), sender) == 0:
            line = _end_of_line(text, line) + 1
            return _is_header(text, line) and _is_header(text, _end_of_line(text, line) + 1)
    return False


cdef bint _is_header(const string& text, size_t line) noexcept nogil:
    if line >= text.size():
        return False
    cdef size_t size = min(<size_t>FIELD_MAX, _end_of_line(text, line) - line)
    return memchr(text.data() + line, c":", size) != NULL


cdef size_t _end_of_line(const string& text, size_t line) noexcept nogil:
    return min(text.size(), text.find(<char>c"\n", line))
