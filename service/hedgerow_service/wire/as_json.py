"""Messages to and from the JSON that grpcurl takes and prints."""

import json
import math
import re
from collections import Counter
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import Message

from hedgerow.errors import InputError
from hedgerow.limits import DIMENSIONS_MAX
from hedgerow.lists import list_text
from hedgerow.names import canonical
from hedgerow_service.wire.objects import is_long_integer

# These fields hold ids or classes. JSON may name a field in either spelling.
_NAMES = {
    *("id", "ids", "classes", "names", "toward", "drop"),
    *("by_class", "byClass", "class_name", "className", "class_tree", "classTree"),
}
_HOLDERS_OF_NAMES = {"objects", "labels", "packed", "update"}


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
    if isinstance(objects := fields.get("objects"), list):
        for one in objects:
            if isinstance(one, dict) and isinstance(features := one.get("features"), dict):
                _prepare_features(one, features)
    try:
        _spell_names(fields)
        return json_format.ParseDict(fields, kind())
    except Exception as error:  # protobuf raises other types besides its ParseError.
        cause = re.sub(r"\s+", " ", str(error)).rstrip(".")
        raise InputError(f"the JSON is not a {kind.__name__}: {cause}") from None


def write_json(message: Message) -> bytes:
    """Defaults are written too, so that a program need not know them."""
    fields = json_format.MessageToDict(message, always_print_fields_with_no_presence=True)
    return json.dumps(fields, ensure_ascii=False).encode() + b"\n"


def _prepare_features(fields: dict[str, object], features: dict[str, object]) -> None:
    # Parsing into a message rounds numbers, so long integers are also given as digits.
    if long := {name: str(value) for name, value in features.items() if is_long_integer(value)}:
        fields.setdefault("integers", long)
    features |= {name: _flat(one) for name, one in features.items() if type(one) in (list, dict)}


def _flat(nested: object) -> object:
    """A list becomes its text here, at far less cost. What only rejects its row is left empty."""
    if not isinstance(nested, list):
        return {}
    try:
        return list_text(nested)
    except TypeError:
        return [{} if type(one) in (list, dict) else one for one in nested[: DIMENSIONS_MAX + 1]]


def _spell_names(fields: object) -> None:
    """Write numeric and boolean ids and classes as text, as the Python client does."""
    if not isinstance(fields, dict):
        return
    for key, value in fields.items():
        if key in _NAMES:
            fields[key] = list(map(_spelt, value)) if isinstance(value, list) else _spelt(value)
        elif key == "rename" and isinstance(value, dict):
            fields[key] = {old: _spelt(new) for old, new in value.items()}
        elif key in _HOLDERS_OF_NAMES:
            for one in value if isinstance(value, list) else [value]:
                _spell_names(one)


def _spelt(name: object) -> object:
    is_finite = isinstance(name, int | float) and math.isfinite(name)
    return canonical(name) if is_finite else name


def _integer(digits: str) -> int | float:
    """An integer too long for a float becomes infinity, which rejects its row, not the request."""
    number = float(digits)
    return number if math.isinf(number) else int(digits)


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise InputError(f"the key {name!r:.80} is given twice")
    return fields
