"""What may name a feature, a class or a row, and one spelling for each class and category."""

import numbers
import re
from collections.abc import Iterable, Mapping, Sequence

import unicodedata2

from hedgerow import limits
from hedgerow.errors import InputError

FILE_BATCH_PREFIX = "file:"  # A model keeps the request ids that begin with this.

_WHOLE_WITH_POINT = re.compile(r"(-?\d+)\.0+")
_WITH_EXPONENT = re.compile(r"-?[1-9](\.[0-9]+)?e[+-][0-9]{1,2}")  # as programs print a float
_SURROGATE = re.compile("[\ud800-\udfff]")
_PADDING = "\0\ufeff" + "".join(
    character
    for character in map(chr, range(0x3001))
    if unicodedata2.bidirectional(character) in ("WS", "B", "S")
    or unicodedata2.category(character) == "Zs"
)


def canonical(value: object) -> str:
    """Name a class or category, so that `1`, `1.0`, `"1"` and `"1.0"` are the same one."""
    if isinstance(value, str):
        whole = _WHOLE_WITH_POINT.fullmatch(value)
        return whole[1] if whole else str(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, numbers.Real):
        number = float(value)
        return str(int(number)) if number.is_integer() else repr(number)
    if hasattr(value, "item"):  # numpy's booleans belong to none of the types above
        return canonical(value.item())
    return canonical(str(value))


def tidy(text: str) -> str:
    """Drop the differences that nobody can see: padding, and how accents are stored.

    Python's own tables differ between its versions, and servers must agree.
    """
    text = text.strip(_PADDING)
    return text if text.isascii() else unicodedata2.normalize("NFC", text)


def category_name(text: str) -> str:
    """The one spelling of a feature's text; empty if the text says that the value is missing."""
    text = tidy(text)
    if len(text) <= len("false") and text.lower() in ("true", "false"):
        return text.lower()
    if _WITH_EXPONENT.fullmatch(text):
        return canonical(float(text))
    return "" if text == "?" else canonical(text)


def class_names(label: object) -> list[str]:
    """Read one row's label. A mapping, as in river, gives each class with whether it holds."""
    if type(label) is str and label:  # the usual case, which the checks below would slow
        return [canonical(label)]
    if isinstance(label, Mapping):
        label = [name for name, holds in label.items() if not is_missing(holds) and holds]
    return [canonical(one) for one in members(label) if not is_missing(one)]


def members(value: object) -> Iterable[object]:
    """A collection itself; any other value, text included, as a collection of one."""
    return value if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]


def is_missing(value: object) -> bool:
    """None, empty text, and all that is unequal to itself: NaN, and pandas' NA and NaT."""
    if isinstance(value, str):
        return not value
    return value is None or str(value == value) != "True"  # NA == NA is neither true nor false


def id_name(id: object) -> str:
    """Empty if there is none."""
    return id if isinstance(id, str) else "" if is_missing(id) else canonical(id)


def name_fault(name: str) -> str:
    """Why this cannot name a feature, a class or a row; empty if it can."""
    if not name:
        return "a name cannot be empty"
    if len(name) > limits.NAME_LENGTH_MAX:
        return f"a name may have at most {limits.NAME_LENGTH_MAX} characters (name_length_max)"
    return "" if is_unicode(name) else "a name must be valid Unicode"


def is_unicode(text: str) -> bool:
    """False for a lone surrogate, which a snapshot could not hold."""
    return text.isascii() or not _SURROGATE.search(text)


def too_many(what: str) -> str:
    most = getattr(limits, f"{what.upper()}_MAX")
    return f"a model may have at most {most} {what} ({what}_max)"


def known_class(name: str, classes: Sequence[str]) -> str:
    """The name as the model spells it. Raises InputError if it has no such class."""
    if canonical(name) not in classes:
        some = ", ".join(map(repr, classes[:20])) or "none yet"
        raise InputError(f"the model has no class {name!r:.80}; its classes include: {some}")
    return canonical(name)
