"""JSON Lines as tables of text.

pyarrow's own JSON reader fixes each key's type, and so refuses a file where `1` and `"1"` both
appear, or where a key first appears late.
"""

import functools
import itertools
import json
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from hedgerow.errors import InputError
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
_tidy_name = functools.lru_cache(cells.COLUMNS_MAX)(tidy)


def tables(text: cells.Text, skip_rows: int, stalled: Callable[[], bool]) -> Iterator[pa.Table]:
    lines = enumerate(iter(lambda: text.readline(cells.LINE_CHARS_MAX), ""), start=1)
    block: dict[int, str] = {}
    chars = 0
    for row, line in itertools.islice(lines, skip_rows, None):
        if line := cells.check_line(line, row).lstrip("\ufeff").strip():
            if not chars and line[0] == "[":
                raise InputError(
                    "this is a JSON array, but JSON Lines has one object a line;"
                    " `jq -c '.[]' FILE` converts it"
                )
            block[row] = line
            chars += len(line)
        if len(block) == _BLOCK_ROWS or chars > _BLOCK_CHARS or stalled():
            yield cells.table_of_records(block, fields_of)
            block, chars = {}, min(chars, 1)
    if block:
        yield cells.table_of_records(block, fields_of)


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
        if isinstance(value, dict):
            yield from _flattened(value, f"{name}.", depth + 1)
        elif isinstance(value, list):
            yield name, LABEL_SEPARATOR.join(filter(None, map(_text, value)))
        else:
            yield name, _text(value)


def _text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)
