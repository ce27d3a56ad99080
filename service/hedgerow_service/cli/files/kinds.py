"""Whether a column holds numbers or categories, and what looks wrong with it."""

import re
import shlex
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hedgerow.errors import InputError
from hedgerow_service.cli.files import cells
from hedgerow_service.cli.files.options import NOMINAL, NUMERIC, Dialect

_DIRTY_SHARE_MAX = 0.05  # of a column with few distinct numbers; more words make it a scale
_MANY_VALUES = 20
_DISTINCT_SHARE_OF_IDS = 0.9
_NUMBER_MARKS = [(",", ""), (".", ","), (",", "."), (",", " "), (".", " "), (".", "'"), (".", "")]
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key|index))$|[a-z]I[dD]$")
_LOOKALIKES = {
    "dates": re.compile(r"\d{1,4}[-/. ](\d{1,2}|[A-Za-z]{3})[-/. ]\d{1,4}([T ]\d.*)?"),
    "numbers with a unit": re.compile(r"-?[$€£¥]\s?-?[\d.,]+|-?\d[\d.,]*(\s?[%€°]\w?|\s\w{1,5})"),
}


def infer(name: str, column: pa.Array, dialect: Dialect) -> str | None:
    """The kind that the cells suggest, or None if they are all missing."""
    numbers = cells.numbers(column, dialect.decimal, dialect.thousands)
    dirty, count = len(numbers.dirty), numbers.clean
    if not dirty:
        return NUMERIC if count else None
    check_number_marks(name, column, numbers)
    few_dirty = dirty <= max(1, _DIRTY_SHARE_MAX * (dirty + count))
    many_numbers = len(np.unique(numbers.values)) > _MANY_VALUES
    return NUMERIC if count >= dirty and (few_dirty or many_numbers) else NOMINAL


def check_number_marks(name: str, column: pa.Array, numbers: cells.Numbers) -> None:
    """Stop if the cells are numbers written another way. 1,234 is ambiguous, so never guess."""
    if not len(numbers.dirty):
        return
    needed = max(numbers.clean + 1, (numbers.clean + len(numbers.dirty)) / 2)
    counts = {marks: cells.numbers(column, *marks).clean for marks in _NUMBER_MARKS}
    if (best := max(counts.values())) < needed:
        return
    fitting = [marks for marks, count in counts.items() if count == best]
    simplest = dict(reversed(fitting))
    flags = " or ".join(
        f"--decimal {decimal}" + (f" --thousands {shlex.quote(thousands)}" if thousands else "")
        for decimal, thousands in sorted(simplest.items())
    )
    example = column[numbers.dirty[0]].as_py()
    raise InputError(
        f"column {name!r} has numbers written like {example!r:.40}; add {flags}"
        f" (or --nominal {shlex.quote(name)} if they are categories)"
    )


def advice_on_numbers(name: str, values: NDArray[np.float64]) -> Iterator[str]:
    values = values[np.isfinite(values)]
    if len(values) < _MANY_VALUES or (values != np.round(values)).any():
        return
    all_differ = len(np.unique(values)) == len(values)
    if all_differ and (_ID_NAME.search(name) or (np.diff(values) == 1).all()):
        yield _looks_like_id(name)


def advice_on_categories(
    name: str, column: pa.Array, rows: Sequence[int], dialect: Dialect
) -> Iterator[str]:
    _, texts = cells.categories(column)
    filled = len(column) - column.null_count
    flag = shlex.quote(name)
    numbers = cells.numbers(column, dialect.decimal, dialect.thousands)
    for what, pattern in _LOOKALIKES.items():
        if all(pattern.fullmatch(text[:80]) for text in texts):
            yield (
                f"column {name!r} holds {what}, such as {texts[0]!r:.40}, so each value is a"
                f" category of its own; write plain numbers, or add --ignore {flag}"
            )
            return
    if numbers.clean >= len(numbers.dirty) > 0:
        first = numbers.dirty[0]
        yield (
            f"column {name!r} mixes numbers and text ({column[first].as_py()!r:.40} on row"
            f" {rows[first]}), so it is read as categories; --nominal {flag} confirms that,"
            f" and --numeric {flag} rejects the rows with text"
        )
    elif filled >= _MANY_VALUES and len(texts) >= _DISTINCT_SHARE_OF_IDS * filled:
        if sum(" " in text for text in texts) > len(texts) / 2:
            yield f"column {name!r} looks like free text, which rules cannot use: --ignore {flag}"
        else:
            yield _looks_like_id(name)
    else:
        yield from advice_on_spellings(name, texts)


def advice_on_spellings(name: str, texts: Iterable[str]) -> Iterator[str]:
    spellings: dict[str, str] = {}
    for text in texts:
        first = spellings.setdefault(
            unicodedata.normalize("NFKC", text).casefold().rstrip("."), text
        )
        if first != text and len(text) > 1:
            yield f"column {name!r} has both {first!r:.40} and {text!r:.40}, which are kept apart"
            return


def _looks_like_id(name: str) -> str:
    flag = shlex.quote(name)
    return f"column {name!r} looks like an id, not a feature: add --id {flag} or --ignore {flag}"
