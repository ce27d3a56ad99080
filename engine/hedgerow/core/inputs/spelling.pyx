"""What a value means, by whichever way it came. `category_name` gives a text its one spelling.

Every value is first made a number, a text or a boolean. A feature's kind then decides how a text is
taken: as a category, or as the number or the time that it spells.
"""

from libc.math cimport NAN, fabs, floor
from libc.stdint cimport int64_t
from libc.string cimport memcmp, strchr
from libcpp.string cimport to_string

from hedgerow.core.constants cimport DIMENSIONS_MAX

import numbers
from decimal import Decimal

import numpy as np

from hedgerow.errors import InputError
from hedgerow.lists import VECTOR_PREFIX, list_text
from hedgerow.names import canonical, category_name, is_missing

EXACT_INTEGER_MAX = 2.0**53 - 1  # past it, a double stands for more than one integer
GAPS = ("na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none")  # in any case

cdef const int EXACT_DIGITS = 15
cdef const size_t CODE_LENGTH_MAX = 40
cdef const double FIRST = -62135596800  # of the years 1 to 9999
cdef const double LAST = 253402300799.999
FIRST_SECOND, LAST_SECOND = FIRST, LAST

cdef dict WORDS = {
    word.encode(): meaning
    for words, meaning in (
        (GAPS, (Form.GAP, NAN)),
        (["true"], (Form.BOOLEAN, 1)),
        (["false"], (Form.BOOLEAN, 0)),
        (["inf", "infinity"], (Form.NUMBER, float("inf"))),
    )
    for word in words
}
cdef string PREFIX = VECTOR_PREFIX.encode()
cdef object LISTS = (list, tuple, set, frozenset, np.ndarray)
cdef bytes MINUS_SIGN = "\N{MINUS SIGN}".encode()
cdef object FLOATS = (float, np.floating)
cdef object INTEGERS = (int, np.integer, numbers.Integral)
cdef object DURATION = np.timedelta64


cdef string _bytes(str text) except *:
    return text.encode("utf-8", "surrogatepass")


cpdef object plain_value(value):
    """A float, int, str or bool, or None if it is missing. TypeError if it can be none of those.

    A time becomes ISO 8601 text, a duration seconds, and a list the text of `hedgerow.lists`.
    """
    if value is None or isinstance(value, (str, bool)):
        return value
    if isinstance(value, FLOATS):
        return float(value)
    if isinstance(value, DURATION):  # which passes for an integer
        return None if np.isnat(value) else int(value.astype("m8[us]").astype(np.int64)) / 10**6
    if isinstance(value, INTEGERS):
        return int(value)
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, (numbers.Real, Decimal)):
        return _exact(value)
    if isinstance(value, np.datetime64):
        if not np.isnat(value) and np.datetime_data(value.dtype)[0] in ("ns", "ps", "fs", "as"):
            value = value.astype("M8[us]")  # or its item would be an integer
        return plain_value(value.item())
    if isinstance(value, LISTS):
        return list_text(value)
    if not hasattr(value, "__len__") and is_missing(value):
        return None
    if hasattr(value, "isoformat") and not hasattr(value, "microseconds"):
        return value.isoformat()
    if hasattr(value, "total_seconds"):  # pandas rounds that in its own way
        return ((value.days * 86400 + value.seconds) * 10**6 + value.microseconds) / 10**6
    raise TypeError(f"a {type(value).__name__} is not a number, text, a boolean, a time or a list")


cdef object _exact(value):
    try:
        number = float(value)
    except OverflowError:
        return float("inf")
    is_long = EXACT_INTEGER_MAX < abs(number) < float("inf") and value == int(value)
    return int(value) if is_long else number


def as_mapping(features):
    """An object as it is; a row of an array with its features named by their places."""
    if hasattr(features, "items"):
        return features
    if isinstance(features, np.ndarray) and features.ndim == 1:
        return {str(place): value for place, value in enumerate(features)}
    kind = type(features).__name__
    raise InputError(f"an object maps feature names to values, and is not a {kind}")


def number_in(str text):
    """What a numeric feature takes a text for: NaN if that is missing, None if it is refused."""
    name = category_name(text)
    cdef Meaning meaning = meaning_of(_bytes(name))
    return None if name and meaning.form in (Form.WORD, Form.CODE) else meaning.number


def time_in(str text):
    """The Unix seconds of ISO 8601 text, which is in UTC unless it has an offset; or else None."""
    cdef double seconds = _time(_bytes(text)).number
    return seconds if seconds == seconds else None


def offset_in(str text):
    """The offset from UTC, in seconds, that ISO 8601 text states; otherwise 0."""
    return _time(_bytes(text)).offset


def kind_in(str category):
    """The kind of feature that a category speaks for; None if it may mean a missing value.

    A number that only a code would be written as gives "padded".
    """
    cdef Form form = meaning_of(_bytes(category)).form
    if form == Form.GAP or form == Form.PADDED:
        return "padded" if form == Form.PADDED else None
    return "numeric" if form == Form.NUMBER else "time" if is_time(form) else "nominal"


cdef Meaning meaning_of(const string& category) except *:
    cdef Meaning time = _time(category)
    if time.number == time.number:
        return time
    if dimensions_in(category):
        return Meaning(Form.PACKED_VECTOR, NAN, 0)
    cdef bytes text = category
    if text.startswith(MINUS_SIGN):
        text = b"-" + text[len(MINUS_SIGN):]
    if _is_number(text):
        padded = text.isdigit() and (len(text) > EXACT_DIGITS or len(text) > 1 and text[:1] == b"0")
        return Meaning(Form.PADDED if padded else Form.NUMBER, float(text), 0)
    if len(text) < 10:
        text = text.lower()
        found = WORDS.get(text[1:] if text[1:4] == b"inf" and text[:1] in b"+-" else text)
        if found is not None:
            return Meaning(found[0], found[1], 0)
    return Meaning(Form.CODE if _is_code(category) else Form.WORD, NAN, 0)


cdef bint _is_code(const string& text) noexcept nogil:
    """Whether a text begins with a letter or #, has two digits or more, and has no spaces."""
    cdef const char* at = text.c_str()
    cdef int digits = 0
    if text.size() > CODE_LENGTH_MAX or not (c"a" <= at[0] | 32 <= c"z" or at[0] == c"#"):
        return False
    while c"a" <= at[0] | 32 <= c"z" or c"0" <= at[0] <= c"9" or at[0] and strchr(b"#-_/", at[0]):
        digits += c"0" <= at[0] <= c"9"
        at += 1
    return digits > 1 and at == text.c_str() + text.size()


cdef int dimensions_in(const string& text) noexcept nogil:
    """0 unless it is a vector as `hedgerow.lists` packs one."""
    cdef int place, dimensions = <int>min(text.size(), <size_t>1 << 30) - VECTOR_START
    if not 1 < dimensions <= DIMENSIONS_MAX or memcmp(text.data(), PREFIX.data(), VECTOR_START):
        return 0
    for place in range(VECTOR_START, VECTOR_START + dimensions):
        if not c" " < text[place] <= c"~":
            return 0
    return dimensions


cdef bint is_surely_tidy(const string& text) noexcept nogil:
    """True only of text that `category_name` would not change. It is far quicker than that."""
    cdef const unsigned char* at = <const unsigned char*>text.c_str()
    cdef size_t place, size = text.size()
    if size == 0 or at[0] <= c" " or at[size - 1] <= c" " or at[0] == c"?":
        return False
    cdef bint may_be_boolean = 4 <= size <= 5 and (at[0] | 32 == c"t" or at[0] | 32 == c"f")
    for place in range(size):
        if at[place] > 127 or may_be_boolean and c"A" <= at[place] <= c"Z":
            return False
    return not _is_number(text) or not (strchr(text.c_str(), c".") or strchr(text.c_str(), c"e"))


cdef double unix_seconds(double number) noexcept nogil:
    """A number that is too large for seconds is milliseconds. NaN if it is neither."""
    number = number / 1000 if number > LAST else number
    return number if FIRST <= number <= LAST else NAN


cdef int write_numeral(double number, string* text) except -1 nogil:
    """A number as a category."""
    if number == floor(number) and fabs(number) < 1e18:
        text[0] = to_string(<long long>number)
    else:
        with gil:
            text[0] = _bytes(canonical(number))
    return 0


cdef bint _is_number(const string& text) noexcept nogil:
    cdef const char* at = text.c_str()
    _take(&at, b"+-")
    cdef int digits = _skip_digits(&at)
    if _take(&at, b"."):
        digits += _skip_digits(&at)
    if digits and _take(&at, b"eE"):
        _take(&at, b"+-")
        digits = _skip_digits(&at)
    return digits and at == text.c_str() + text.size()


cdef Meaning _time(const string& text) noexcept nogil:
    """Its number is NaN unless the text is YYYY-MM-DD, perhaps with a clock and then an offset."""
    cdef Meaning time = Meaning(Form.LOCAL_TIME, NAN, 0)
    cdef const char* at = text.c_str()
    cdef int year = _field(&at, 4, 9999)
    cdef int month = _field(&at, 2, 12) if _take(&at, b"-") else 0
    cdef int day = _field(&at, 2, 31) if _take(&at, b"-") else 0
    if year < 1 or month < 1 or day < 1:
        return time
    cdef int64_t days = _first_day(year, month) + day - 1
    if days >= _first_day(year + month // 12, month % 12 + 1):
        return time
    cdef int64_t clock = 0, offset = 0
    cdef int sign = 1
    if _take(&at, b"Tt "):
        clock = _clock(&at, False)
        _take(&at, b" ")
        time.form = Form.INSTANT if at[0] else Form.LOCAL_TIME
        sign = -1 if at[0] == c"-" else 1
        if _take(&at, b"+-"):
            offset = _clock(&at, True)
        elif at[0] == c"U" and at[1] == c"T" and at[2] == c"C":
            at += 3
        else:
            _take(&at, b"Zz")
    if clock < 0 or offset < 0 or at != text.c_str() + text.size():
        return time
    cdef double seconds = <double>(days * 86400 * 1000000 + clock - sign * offset) / 1e6
    if FIRST <= seconds < LAST + 1:
        time.number, time.offset = min(seconds, LAST), sign * offset // 1000000
    return time


cdef int64_t _clock(const char** at, bint is_offset) noexcept nogil:
    """HH:MM[:SS[.fff]] in microseconds, or -1. An offset may also be HH or HHMM."""
    cdef int hours = _field(at, 2, 23), minutes = 0, seconds = 0
    cdef int64_t fraction = 0, weight = 100000
    if _take(at, b":") or is_offset and at[0][0]:
        minutes = _field(at, 2, 59)
    elif not is_offset:
        return -1
    if _take(at, b":"):
        seconds = _field(at, 2, 60)  # a leap second is the one after it, as in Unix time
        if _take(at, b".,"):
            while c"0" <= at[0][0] <= c"9":
                fraction += weight * (at[0][0] - c"0")
                weight //= 10
                at[0] += 1
    if hours < 0 or minutes < 0 or seconds < 0:
        return -1
    return <int64_t>(3600 * hours + 60 * minutes + seconds) * 1000000 + fraction


cdef int64_t _first_day(int year, int month) noexcept nogil:
    """Counted from 1970. Years begin in March here, so that a leap day comes last."""
    year -= month < 3
    cdef int in_year = (153 * ((month + 9) % 12) + 2) // 5
    return 365 * year + year // 4 - year // 100 + year // 400 + in_year - 719468


cdef int _field(const char** at, int width, int most) noexcept nogil:
    """Read so many digits; -1 if there are fewer, or if they make more than `most`."""
    cdef int value = 0
    for _ in range(width):
        if not c"0" <= at[0][0] <= c"9":
            return -1
        value = 10 * value + at[0][0] - c"0"
        at[0] += 1
    return value if value <= most else -1


cdef inline bint _take(const char** at, const char* choices) noexcept nogil:
    """Step over the next character if it is one of these."""
    cdef bint found = at[0][0] != 0 and strchr(choices, at[0][0]) != NULL
    at[0] += found
    return found


cdef inline int _skip_digits(const char** at) noexcept nogil:
    cdef const char* start = at[0]
    while c"0" <= at[0][0] <= c"9":
        at[0] += 1
    return at[0] - start
