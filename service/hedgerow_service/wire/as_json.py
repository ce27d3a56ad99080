"""Messages to and from the JSON that grpcurl takes and prints."""

import json
import math
import re
from collections import Counter
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import Message

from hedgerow.errors import InputError
from hedgerow_service import limits
from hedgerow_service.wire.objects import note_integers


def read_json(data: bytes, kind: Any) -> Any:
    """An empty body is an empty message."""
    try:
        fields = json.loads(data or b"{}", object_pairs_hook=_without_repeats, parse_int=_integer)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"the request is not JSON: {error}") from None
    if not isinstance(fields, dict):
        raise InputError(f"a {kind.__name__} is a JSON object, in braces")
    for name, value in fields.items():
        if isinstance(value, list):  # before the slow part
            limits.check("batch_rows_max", len(value), f"entries in {name!r:.80}")
    if isinstance(objects := fields.get("objects"), list):
        for one in objects:
            note_integers(one)
    try:
        return json_format.ParseDict(fields, kind())
    except Exception as error:  # protobuf lets several kinds through besides its ParseError
        cause = re.sub(r"\s+", " ", str(error)).rstrip(".")
        raise InputError(f"the JSON is not a {kind.__name__}: {cause}") from None


def write_json(message: Message) -> bytes:
    """Defaults are written too, so that a program need not know them."""
    fields = json_format.MessageToDict(message, always_print_fields_with_no_presence=True)
    return json.dumps(fields, ensure_ascii=False).encode() + b"\n"


def _integer(digits: str) -> int | float:
    """One too long for a float is infinite, which rejects its row and not the request."""
    number = float(digits)
    return number if math.isinf(number) else int(digits)


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise InputError(f"the key {name!r:.80} is given twice")
    return fields
