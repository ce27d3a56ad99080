"""Converts between result types and the messages that have the same fields.

A field that only one of the two has is a `TypeError`, so that no value is dropped in silence.
An enum value stands for its name in lower case, and a `Value` for a number or a text.
The few messages on the hot path are converted by hand, in `objects` and `answers`.
"""

import dataclasses
import functools
import typing
from collections.abc import Collection
from typing import Any, TypeVar

from google.protobuf.message import Message
from google.protobuf.struct_pb2 import Value

_M = TypeVar("_M", bound=Message)
_T = TypeVar("_T")

# These messages stand for plain tuples: of their one repeated field, or else of their fields.
_TUPLES = {"Categories", "Periods", "Interval"}
# A client works these out from other fields, or merges them into one.
_ONLY_ON_WIRE = {"hedgerow.v1.Concept.factored", "hedgerow.v1.Model.newer_settings"}


def encode(value: object, message: type[_M]) -> _M:
    return message(**_arguments(value, message.DESCRIPTOR))


def decode(message: Message, kind: type[_T], **given: object) -> _T:
    """Build a `kind`. The caller has `given` the fields that the message does not mirror."""
    fields = _matched_fields(kind, message.DESCRIPTOR, tuple(given))  # type: ignore[arg-type]
    read = {field.name: _read(message, field, inner) for field, inner in fields}
    return kind(**read, **given)


@functools.cache
def enum_names(enum: Any) -> dict[int, str]:
    """An enum descriptor's numbers with their names, in lower case and without the prefix."""
    prefix = enum.values[0].name.removesuffix("UNSPECIFIED")
    return {v.number: v.name.removeprefix(prefix).lower() if v.number else "" for v in enum.values}


@functools.cache
def enum_numbers(enum: Any) -> dict[str, Any]:
    return {name: number for number, name in enum_names(enum).items()}


@functools.cache
def _matched_fields(kind: type, message: Any, given: Collection[str] = ()) -> list[tuple[Any, Any]]:
    """The message's field for each of `kind`'s, with the result type that it holds, if any."""
    hints = {name: hint for name, hint in typing.get_type_hints(kind).items() if name not in given}
    on_wire = {
        field.name
        for field in message.fields
        if field.name not in given
        and field.full_name not in _ONLY_ON_WIRE
        and not isinstance(getattr(kind, field.name, None), property)
    }
    if unmatched := ", ".join(sorted(on_wire ^ hints.keys())):
        raise TypeError(f"only one of {kind.__name__} and {message.full_name} has: {unmatched}")
    return [(message.fields_by_name[name], _result_type(hint)) for name, hint in hints.items()]


def _result_type(hint: Any) -> Any:
    if dataclasses.is_dataclass(hint) or hasattr(hint, "_fields"):
        return hint
    return next(filter(None, map(_result_type, typing.get_args(hint))), None)


@functools.cache
def _map_values(field: Any) -> Any:
    """The field that describes a map's values, or None if `field` is not a map."""
    entry = field.message_type
    return entry.fields_by_name["value"] if entry and entry.GetOptions().map_entry else None


def _arguments(value: Any, message: Any) -> dict[str, Any]:
    fields = message.fields
    if message.name in _TUPLES:
        parts = [value] if len(fields) == 1 else value
    else:
        _matched_fields(type(value), message)  # type: ignore[arg-type]
        parts = [getattr(value, field.name, None) for field in fields]
    pairs = zip(fields, parts, strict=True)
    return {field.name: _write(part, field) for field, part in pairs if part is not None}


def _write(value: Any, field: Any) -> object:
    if not field.is_repeated:
        return _write_one(value, field)
    if values := _map_values(field):
        return {key: _write_one(one, values) for key, one in value.items()}
    return [_write_one(one, field) for one in value]


def _write_one(value: Any, field: Any) -> object:
    if field.message_type is Value.DESCRIPTOR:
        return Value(string_value=value) if isinstance(value, str) else Value(number_value=value)
    if field.message_type:
        return _arguments(value, field.message_type)
    return enum_numbers(field.enum_type)[value] if field.enum_type else value


def _read(message: Message, field: Any, kind: Any) -> object:
    value = getattr(message, field.name)
    if not field.is_repeated:
        absent = field.has_presence and not message.HasField(field.name)
        return None if absent else _read_one(value, field, kind)
    if values := _map_values(field):
        return {key: _read_one(value[key], values, kind) for key in sorted(value)}
    return tuple(_read_one(one, field, kind) for one in value)


def _read_one(value: Any, field: Any, kind: Any) -> object:
    if field.enum_type:
        return enum_names(field.enum_type).get(value, "")  # A newer server may know more.
    if not field.message_type:
        return value
    if field.message_type is Value.DESCRIPTOR:
        return value.string_value if value.HasField("string_value") else value.number_value
    if field.message_type.name not in _TUPLES:
        return decode(value, kind)
    parts = tuple(_read(value, part, kind) for part in field.message_type.fields)
    return parts[0] if len(parts) == 1 else parts
