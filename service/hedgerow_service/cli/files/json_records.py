"""Reads JSON Lines and JSON arrays as tables of text.

pyarrow's own JSON reader fixes each key's type, and so refuses a file where `1` and `"1"` both
appear, or where a key first appears late.
"""

import functools
import itertools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from hedgerow.errors import InputError, LimitError
from hedgerow.names import tidy
from hedgerow_service.cli.files import cells
from hedgerow_service.cli.files.options import LABEL_SEPARATOR

_BLOCK_ROWS = 512
_BLOCK_CHARS = 1 << 20
_NESTING_MAX = 8
# Numbers stay as written, so that a long id loses no digits.
_DECODER = json.JSONDecoder(
    parse_float=str, parse_int=str, parse_constant=lambda word: None if word == "NaN" else word
)
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")
_STARTS_DOCUMENT = re.compile(r"\[|\{\s*$")
_tidy_name = functools.lru_cache(cells.COLUMNS_MAX)(tidy)


def tables(text: cells.Text, skip_rows: int, stalled: Callable[[], bool]) -> Iterator[pa.Table]:
    for row in itertools.count(1):
        # An array may be one line of any length, so the first line is not held to the limit.
        line = text.readline(cells.LINE_CHARS_MAX)
        if not line:
            return
        if row > skip_rows and (first := line.lstrip("\ufeff").lstrip()):
            break
    is_document = _STARTS_DOCUMENT.match(first) or len(line) >= cells.LINE_CHARS_MAX
    for block in _values(first, text) if is_document else _lines(first, row, text, stalled):
        yield cells.table_of_records(block, fields_of)


def _lines(
    line: str, row: int, text: cells.Text, stalled: Callable[[], bool]
) -> Iterator[dict[int, str]]:
    """Give blocks of lines by their numbers. A broken line then costs only itself."""
    block: dict[int, str] = {}
    chars = 0
    while line:
        if line := line.lstrip("\ufeff").strip():
            block[row] = line
            chars += len(line)
        if len(block) == _BLOCK_ROWS or chars > _BLOCK_CHARS or stalled():
            yield block
            block, chars = {}, 0
        row += 1
        line = cells.next_line(text, row)
    yield block


def _values(unread: str, text: cells.Text) -> Iterator[dict[int, str]]:
    """Give blocks of an array's items, or of objects that span lines, numbered from 1."""
    block: dict[int, str] = {}
    at, item, in_array = 0, 1, False
    while True:
        between = _BETWEEN_VALUES.match(unread, at)
        at = between.end() if between else at
        if unread.startswith("]" if in_array else "[", at):
            at, in_array = at + 1, not in_array
            continue
        try:
            _, end = _DECODER.raw_decode(unread, at)
        except RecursionError:
            raise LimitError(f"item {item} nests deeper than {_NESTING_MAX} levels") from None
        except json.JSONDecodeError as error:
            # The item may only be incomplete, so it is broken only if more text does not help.
            problem = f"item {item} is not JSON ({error.msg})"
            if len(unread) - at > cells.LINE_CHARS_MAX:
                raise LimitError(
                    f"{problem}, or has over {cells.LINE_CHARS_MAX} characters"
                ) from None
            yield block
            more = text.read(_BLOCK_CHARS)
            if not more and at == len(unread) and not in_array:
                return
            if not more:
                raise InputError(problem if unread[at:] else "its array is never closed") from None
            block, unread, at = {}, unread[at:] + more, 0
            continue
        block[item] = unread[at:end]
        at, item = end, item + 1
        if len(block) == _BLOCK_ROWS:
            yield block
            block = {}


def fields_of(line: str) -> cells.Fields:
    try:
        record = _DECODER.decode(line)
        if not isinstance(record, dict):
            raise InputError("is not a JSON object")
        fields = list(_flattened(record, "", 1))
        if "\\u" in line:
            json.dumps(fields, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise InputError(f"is not JSON: {error.msg} at character {error.colno}") from None
    except UnicodeEncodeError:
        raise InputError("holds half of a surrogate pair, which is not text") from None
    except RecursionError:
        raise InputError(f"nests deeper than {_NESTING_MAX} levels") from None
    return fields


def _flattened(record: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, str | None]]:
    if depth > _NESTING_MAX:
        raise InputError(f"nests deeper than {_NESTING_MAX} levels")
    for key, value in record.items():
        name = prefix + _tidy_name(key)
        if isinstance(value, str):
            yield name, value
        elif isinstance(value, dict):
            yield from _flattened(value, f"{name}.", depth + 1)
        elif isinstance(value, list):
            yield name, LABEL_SEPARATOR.join(filter(None, map(_text, value)))
        else:
            yield name, _text(value)


def _text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)
