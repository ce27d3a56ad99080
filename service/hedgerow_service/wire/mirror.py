"""Converts the results and reports whose messages mirror them field for field.

An enum value stands for its name in lower case, and a message with the single field `values` for
a tuple. A `Value` stands for a number or a text.
The few messages on the hot path are converted by hand, in `objects` and `answers`.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, TypeVar

from google.protobuf.message import Message
from google.protobuf.struct_pb2 import Value

from hedgerow import reports, results

_M = TypeVar("_M", bound=Message)
_T = TypeVar("_T")

_TUPLES: dict[str, Callable[..., object]] = {
    "Categories": lambda values: values,
    "Periods": lambda values: values,
    "Interval": lambda low, high: (low, high),
    "Moment": reports.Moment,
}


def encode(value: object, kind: type[_M]) -> _M:
    return kind(**_arguments(value, kind.DESCRIPTOR))


def decode(message: Message, kind: type[_T], **extra: object) -> _T:
    """Build the dataclass `kind`, with `extra` for fields that the message does not mirror."""
    fields = message.DESCRIPTOR.fields_by_name
    names = [field.name for field in dataclasses.fields(kind)]  # type: ignore[arg-type]
    read = {name: _read(message, fields[name]) for name in names if name not in extra}
    return kind(**read, **extra)


@functools.cache
def enum_names(enum: Any) -> dict[int, str]:
    """An enum descriptor's numbers with their names, in lower case and without the prefix."""
    prefix = enum.values[0].name.removesuffix("UNSPECIFIED")
    return {v.number: v.name.removeprefix(prefix).lower() if v.number else "" for v in enum.values}


@functools.cache
def enum_numbers(enum: Any) -> dict[str, Any]:
    return {name: number for number, name in enum_names(enum).items()}


@functools.cache
def _map_values(field: Any) -> Any:
    """The field that describes a map's values, or None if `field` is not a map."""
    entry = field.message_type
    return entry.fields_by_name["value"] if entry and entry.GetOptions().map_entry else None


def _arguments(value: Any, descriptor: Any) -> dict[str, Any]:
    fields = descriptor.fields
    if descriptor.name in _TUPLES:
        parts = [value] if len(fields) == 1 else value
    else:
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


def _read(message: Message, field: Any) -> object:
    value = getattr(message, field.name)
    if not field.is_repeated:
        absent = field.has_presence and not message.HasField(field.name)
        return None if absent else _read_one(value, field)
    if values := _map_values(field):
        return {key: _read_one(value[key], values) for key in sorted(value)}
    return tuple(_read_one(one, field) for one in value)


def _read_one(value: Any, field: Any) -> object:
    if field.enum_type:
        return enum_names(field.enum_type).get(value, "")  # a newer server may know more
    if not field.message_type:
        return value
    if field.message_type is Value.DESCRIPTOR:
        return value.string_value if value.HasField("string_value") else value.number_value
    name = field.message_type.name
    if name in _TUPLES:
        return _TUPLES[name](*(_read(value, part) for part in field.message_type.fields))
    return decode(value, getattr(reports, name, None) or getattr(results, name))
