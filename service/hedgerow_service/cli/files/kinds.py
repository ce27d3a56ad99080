"""Whether a column holds numbers, times, categories or text, and what looks wrong with it."""

import dataclasses
import itertools
import re
import shlex
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hedgerow.core import Learner, Rows
from hedgerow.core.spelling import EXACT_INTEGER_MAX, time_in
from hedgerow.data.batch import Batch
from hedgerow.explain.features import describe_features
from hedgerow.settings import Settings
from hedgerow_service.cli.files import cells
from hedgerow_service.cli.files.options import NOMINAL, NUMERIC, TEXT, TIME, Dialect

_DIRTY_SHARE_MAX = 0.05  # of a column with few distinct numbers; more words make it a scale
_MANY_VALUES = 20
_SAMPLE_CELLS = 200
_DISTINCT_SHARE_OF_IDS = 0.9
_CODE_DIGITS_MIN = 5  # with fewer, a leading zero may only pad an hour, a month or a time of day
_RECENT_SECONDS_MIN = 1e8  # in 1973
_NUMBER_MARKS = [(",", ""), (".", ","), (",", "."), (",", " "), (".", " "), (".", "'"), (".", "")]
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key|index))$|[a-z]I[dD]$")
_CODE_NAME = re.compile(
    r"(?i)(^|[\W_])(id|zip|sku|(zip|post|postal)?code)$|(?-i:[a-z](I[dD]|Code))$"
)
_DATE = re.compile(
    r"(\d{1,4}[-/. ](\d{1,2}|[A-Za-z]{3,9})[-/. ]|[A-Za-z]{3,9} \d{1,2},? )\d{1,4}(,?[T ]\d.*)?"
)
_DAY_FORMATS = [
    *(mark.join(order) for mark in "/.-" for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"))),
    *("%Y/%m/%d", "%Y-%m-%d", "%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%Y", "%d-%b-%y"),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%Y%m%d"),
]
_CLOCK_FORMATS = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_DURATION = re.compile(r"-?\d+ days?,? \+?\d+:\d\d:[\d.]+|-?P(?=T?\d)(\d+D)?(T[\d.HMS]+)|P\d+D")
_SIGNS = "$€£¥₹₩₽₺₪"
_WITH_UNIT = re.compile(
    rf"\(?-?(?P<before>[A-Z]{{0,2}}[{_SIGNS}]|[A-Z]{{3}}(?=\s))\s?-?\d[\d.,'\s]*\)?"
    rf"|-?\d[\d.,'\s]*?\s?(?P<after>[{_SIGNS}%°]\w?|(?<=\s)[^\W\d]{{1,5}})"
)


def infer(column: pa.Array, dialect: Dialect) -> str | None:
    """The kind that the cells suggest, or None if they are all missing."""
    sample = _sample(column)
    if not sample:
        return None
    if _are_times(sample, dialect):
        return TIME
    numbers = cells.numbers(column, dialect)
    dirty, count = len(numbers.dirty), numbers.clean
    if not dirty:
        return NOMINAL if len(_padded_number(column)) >= _CODE_DIGITS_MIN else NUMERIC
    few_dirty = dirty <= max(1, _DIRTY_SHARE_MAX * (dirty + count))
    many_numbers = len(np.unique(numbers.values)) > _MANY_VALUES
    return NUMERIC if count >= dirty and (few_dirty or many_numbers) else NOMINAL


def is_text(column: pa.Array, advisers: str) -> bool:
    """Whether a model would take these categories for text. One is asked, as it has the rule."""
    objects = [{"x": text} for text in _sample(column)]
    model = Learner(Settings(advisers=advisers), {})
    model.learn_rows(Rows(Batch.from_objects(objects, "a" * len(objects)), labelled=True), 0, 0)
    return any(feature.kind == TEXT for feature in describe_features(model.freeze()))


def problem(name: str, given: str | None, kind: str, column: pa.Array, dialect: Dialect) -> str:
    """The option without which a column would be misread, if there is one."""
    if kind == TIME:
        return _problem_with_times(name, _sample(column), dialect)
    if given not in (None, NUMERIC):
        return ""
    numbers = cells.numbers(column, dialect)
    if given and len(numbers.dirty) > numbers.clean and not dialect.currency:
        sample = _sample(column.take(numbers.dirty))
        if unit := _shared_unit(sample):
            return f"column {name!r} has amounts such as {sample[0]!r:.40}; {_add_currency(unit)}"
    return _problem_with_marks(name, column, numbers, dialect)


def advice(
    name: str, kind: str, column: pa.Array, rows: Sequence[int], dialect: Dialect
) -> Iterator[str]:
    """On a column whose kind nobody declared, or on one of times."""
    if kind in (NOMINAL, TEXT):
        sample = _sample(column)
        what, remedy = _lookalike(sample)
        if what:
            yield (
                f"column {name!r} holds {what}, such as {sample[0]!r:.40}, so it is read as"
                f" {'words' if kind == TEXT else 'categories'}; {remedy}"
            )
        elif kind == NOMINAL:
            yield from _advice_on_categories(name, column, rows, dialect)
        return
    values = cells.numbers(column, dialect).values
    values = values[np.isfinite(values)]
    if kind == NUMERIC:
        yield from _advice_on_numbers(name, column, values)
    elif len(values) and not dialect.date_format and np.abs(values).max() < _RECENT_SECONDS_MIN:
        yield (
            f"column {name!r} holds numbers such as {values[0]:.10g}, which are read as seconds"
            " since 1970; if they count days, save them as dates"
        )


def advice_on_spellings(name: str, texts: Iterable[str]) -> Iterator[str]:
    spellings: dict[str, str] = {}
    for text in texts:
        first = spellings.setdefault(
            unicodedata.normalize("NFKC", text).casefold().rstrip("."), text
        )
        if first != text and len(text) > 1:
            yield f"column {name!r} has both {first!r:.40} and {text!r:.40}, which are kept apart"
            return


def _sample(column: pa.Array) -> list[str]:
    """The first cells that are neither empty nor a word for a missing number."""
    filled = column.drop_null()
    filled = filled.filter(pc.invert(cells.is_gap(filled)))
    return list(filled[:_SAMPLE_CELLS].to_pylist())


def _are_times(sample: list[str], dialect: Dialect) -> bool:
    """A model goes by the first value, so the file must too. A dirty one will never reach it."""
    if time_in(sample[0]) is not None:
        return True
    if cells.is_number(sample[0]) and not cells.iso_time(sample[0], dialect):
        return False
    others = (text for text in sample if not cells.iso_time(text, dialect))
    allowed = min(len(sample) - 1, max(1, int(_DIRTY_SHARE_MAX * len(sample))))
    return next(itertools.islice(others, allowed, None), None) is None


def _problem_with_times(name: str, sample: list[str], dialect: Dialect) -> str:
    others = [text for text in sample if not cells.iso_time(text, dialect)]
    if not others or (len(others) < len(sample) and not dialect.date_format):
        return ""
    formats = _date_formats(sample)
    if not formats and (len(others) < len(sample) or any(map(cells.is_number, others))):
        return ""
    return f"column {name!r} has times written like {others[0]!r:.40}; {_add_date_format(formats)}"


def _date_formats(texts: list[str]) -> list[str]:
    """The usual formats that fit. 01/02/2024 has two, so this only ever suggests."""
    formats = map("".join, itertools.product(_DAY_FORMATS, _CLOCK_FORMATS))
    return [one for one in formats if all(cells.formatted_time(text, one) for text in texts)]


def _add_date_format(formats: list[str]) -> str:
    flags = " or ".join(f"--date-format {shlex.quote(one)}" for one in formats[:2])
    return f"add {flags or '--date-format with their pattern, such as %d/%m/%Y'}"


def _problem_with_marks(
    name: str, column: pa.Array, numbers: cells.Numbers, dialect: Dialect
) -> str:
    """The cells may be numbers written another way. 1,234 is ambiguous, so never guess."""
    if not len(numbers.dirty):
        return ""
    needed = max(numbers.clean + 1, (numbers.clean + len(numbers.dirty)) / 2)
    counts = {}
    for decimal, thousands in _NUMBER_MARKS:
        other = dataclasses.replace(dialect, decimal=decimal, thousands=thousands)
        counts[decimal, thousands] = cells.numbers(column, other).clean
    if (best := max(counts.values())) < needed:
        return ""
    fitting = [marks for marks, count in counts.items() if count == best]
    simplest = dict(reversed(fitting))
    flags = " or ".join(
        f"--decimal {decimal}" + (f" --thousands {shlex.quote(thousands)}" if thousands else "")
        for decimal, thousands in sorted(simplest.items())
    )
    example = column[numbers.dirty[0]].as_py()
    return (
        f"column {name!r} has numbers written like {example!r:.40}; add {flags}"
        f" (or --nominal {shlex.quote(name)} if they are categories)"
    )


def _shared_unit(texts: list[str]) -> str:
    matches = (_WITH_UNIT.fullmatch(text[:80]) for text in texts)
    units = {match["before"] or match["after"] if match else "" for match in matches}
    return units.pop() if len(units) == 1 else ""


def _add_currency(unit: str) -> str:
    return f"add --currency {shlex.quote(unit)} to read them as numbers"


def _padded_number(column: pa.Array) -> str:
    """A cell with a leading zero, if all the cells are plain digits."""
    if not pc.all(pc.or_(pc.ascii_is_decimal(column), cells.is_gap(column))).as_py():
        return ""
    padded = column.filter(pc.match_substring_regex(column, r"^0\d"))
    return padded[0].as_py() if len(padded) else ""


def _advice_on_numbers(name: str, column: pa.Array, values: NDArray[np.float64]) -> Iterator[str]:
    if not len(values) or (values != np.round(values)).any():
        return
    distinct = np.unique(values)
    all_differ = len(distinct) == len(values) >= _MANY_VALUES
    if all_differ and (_ID_NAME.search(name) or (np.diff(values) == 1).all()):
        yield _looks_like_id(name)
        return
    if _padded_number(column) or _CODE_NAME.search(name) or _are_codes(distinct, len(values)):
        yield (
            f"column {name!r} is read as quantities, but it looks like codes; if it is, start with"
            f" --nominal {shlex.quote(name)}"
        )


def _are_codes(distinct: NDArray[np.float64], count: int) -> bool:
    """Too long for a double, or else long, equally long, not round, and recurring."""
    low, high = distinct[0], distinct[-1]
    if low > EXACT_INTEGER_MAX and high < 1e20:
        return True
    alike = low >= 10 ** (_CODE_DIGITS_MIN - 1) and len(f"{low:.0f}") == len(f"{high:.0f}")
    recur = count >= max(_MANY_VALUES, 2 * len(distinct))
    return bool(alike and recur and (distinct % 10 != 0).mean() > 0.5)


def _advice_on_categories(
    name: str, column: pa.Array, rows: Sequence[int], dialect: Dialect
) -> Iterator[str]:
    _, texts = cells.categories(column)
    filled = len(column) - column.null_count
    flag, sample = shlex.quote(name), _sample(column)
    numbers = cells.numbers(column, dialect)
    if numbers.clean >= len(numbers.dirty) > 0:
        first = numbers.dirty[0]
        yield (
            f"column {name!r} mixes numbers and text ({column[first].as_py()!r:.40} on row"
            f" {rows[first]}), so it is read as categories; --nominal {flag} confirms that,"
            f" and --numeric {flag} rejects the rows with text"
        )
    elif filled >= _MANY_VALUES and len(texts) >= _DISTINCT_SHARE_OF_IDS * filled:
        if all(text.isascii() and " " not in text for text in sample):
            yield _looks_like_id(name)
        else:
            yield (
                f"column {name!r} is read as categories, but few of its values recur; to learn"
                f" from their words, start with --text {flag}"
            )
    elif not len(numbers.dirty):
        yield (
            f"column {name!r} has leading zeros, as in {_padded_number(column):.40}, so it is read"
            f" as categories; --nominal {flag} confirms that, and --numeric {flag} reads quantities"
        )
    else:
        yield from advice_on_spellings(name, texts)


def _lookalike(sample: list[str]) -> tuple[str, str]:
    """What the cells hold that would be better read as numbers, and how."""
    if all(_DATE.fullmatch(text[:80]) for text in sample):
        return "dates", _add_date_format(_date_formats(sample))
    if all(_DURATION.fullmatch(text[:80]) for text in sample):
        return "durations", "write them as seconds"
    if unit := _shared_unit(sample):
        return "numbers with a unit", _add_currency(unit)
    if all(_WITH_UNIT.fullmatch(text[:80]) for text in sample):
        return "numbers with several units", "write plain numbers in one unit"
    return "", ""


def _looks_like_id(name: str) -> str:
    flag = shlex.quote(name)
    return (
        f"column {name!r} looks like an id, not a feature: add --id {flag} or --ignore {flag},"
        f" or --nominal {flag} if its values recur"
    )
