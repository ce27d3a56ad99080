"""Objects on the wire: readable maps, and packed columns."""

import functools
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ParamSpec

import numpy as np
from google.protobuf.struct_pb2 import ListValue
from numpy.typing import NDArray

from hedgerow.core.inputs.spelling import EXACT_INTEGER_MAX, plain_value
from hedgerow.data.batch import NO_TEXT, Batch, Column, Labels
from hedgerow.errors import InputError, LimitError
from hedgerow.limits import DIMENSIONS_MAX, FEATURES_MAX
from hedgerow.names import class_names
from hedgerow.results import Rejection
from hedgerow_service.v1 import objects_pb2 as pb
from hedgerow_service.v1.service_pb2 import ClassifyRequest, LearnRequest
from hedgerow_service.wire import mirror

_P = ParamSpec("_P")
_DIGITS = re.compile(r"-?[0-9]{1,309}")
_PLAIN = ("number_value", "string_value", "bool_value")
_ON_WIRE: dict[type[np.generic], np.dtype[Any]] = {
    np.dtype(name).type: np.dtype(name) for name in ("?", "u1", "<i4", "<i8", "<f4", "<f8")
}


def _refusing_surrogates(write: Callable[_P, None]) -> Callable[_P, None]:
    @functools.wraps(write)
    def checked(*args: _P.args, **kwargs: _P.kwargs) -> None:
        try:
            write(*args, **kwargs)
        except UnicodeEncodeError as error:
            raise InputError(f"the text {error.object!a:.80} is not valid Unicode") from None

    return checked


@_refusing_surrogates
def write_object(
    message: pb.Object, features: Mapping[Any, object], id: str = "", label: object = None
) -> None:
    """Fill `message` in place, since protobuf copies a message that is handed to another."""
    _write_features(message, features)
    message.id = id
    if label is not None:
        message.classes.extend(class_names(label))


def _write_features(message: pb.Object, features: Mapping[Any, object]) -> None:
    fields = message.features.fields
    for key, given in features.items():
        if type(given) is float:
            fields[str(key)].number_value = given
            continue
        name = str(key)
        try:
            value = plain_value(given)
        except TypeError as error:
            raise InputError(f"field {name!r}: {error}") from None
        if isinstance(value, str):
            fields[name].string_value = value
        elif isinstance(value, bool):
            fields[name].bool_value = value
        elif value is not None:
            fields[name].number_value = _as_float(value)
            if is_long_integer(value):
                message.integers[name] = str(value)


def _as_float(value: float) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.inf


def is_long_integer(value: object) -> bool:
    return type(value) is int and EXACT_INTEGER_MAX < abs(_as_float(value)) < math.inf


def read_features(message: pb.Object) -> dict[str, object]:
    """A nested map, or a list that cannot be read, is passed on for the engine to reject."""
    features: dict[str, object] = {}
    fields = message.features.fields
    _check_width(len(fields))
    for name in fields:
        value = fields[name]
        # Asking for the kind costs more than these tests, which most values pass.
        if (number := value.number_value) or value.HasField("number_value"):
            features[name] = number
        elif text := value.string_value:
            features[name] = text
        elif (kind := value.WhichOneof("kind")) == "bool_value":
            features[name] = value.bool_value
        elif kind == "list_value":
            features[name] = _read_list(value.list_value)
        elif kind == "struct_value":
            features[name] = {}
    if message.integers:
        for name, digits in message.integers.items():
            if not _DIGITS.fullmatch(digits) or features.get(name) != float(digits):
                raise InputError(f"integers[{name!r:.80}] is not the digits of that feature")
            features[name] = int(digits)
    return features


def _read_list(message: ListValue) -> object:
    items: list[object] = []
    for item in message.values[: DIMENSIONS_MAX + 1]:
        kind = item.WhichOneof("kind") or "null_value"
        items.append(
            getattr(item, kind) if kind in _PLAIN else None if kind == "null_value" else {}
        )
    try:
        return plain_value(items)
    except TypeError:
        return items


def _check_width(features: int) -> None:
    if features > FEATURES_MAX:
        raise LimitError(f"{features} features is past the limit of {FEATURES_MAX} (features_max)")


def read_objects(messages: Sequence[pb.Object], *, labelled: bool) -> Batch:
    ids = [message.id for message in messages]
    return Batch.from_objects(
        [read_features(message) for message in messages],
        [list(message.classes) for message in messages] if labelled else None,
        ids if any(ids) else None,
    )


@_refusing_surrogates
def write_batch(request: LearnRequest | ClassifyRequest, batch: Batch) -> None:
    """Columns go packed, and objects as maps, which hold only the cells that they have."""
    request.ClearField("packed")
    request.ClearField("objects")
    if not batch.objects:
        write_packed(request.packed, batch)
        return
    labels = batch.labels.by_row() if batch.labels else [[]] * batch.rows
    ids = batch.ids or [""] * batch.rows
    for features, classes, id in zip(batch.objects, labels, ids, strict=True):
        _write_features(request.objects.add(id=id, classes=classes), features)


@_refusing_surrogates
def write_packed(message: pb.PackedObjects, batch: Batch) -> None:
    message.rows, batch = batch.rows, batch.in_columns()
    for name, column in batch.columns.items():
        packed = message.columns.add(name=name)
        if column.codes is not None:
            codes, texts = _used(column.codes, column.texts)
            packed.codes = pack(codes, np.int32)
            packed.texts.extend(texts)
        cells = column.numbers
        if cells is not None and (column.codes is None or not np.isnan(cells).all()):
            packed.numbers = pack(cells, np.float64)
    if batch.labels is not None:
        codes, names = _used(batch.labels.codes, batch.labels.names)
        message.labels.names.extend(names)
        message.labels.codes = pack(codes, np.int32)
        if (np.diff(batch.labels.starts) != 1).any():
            message.labels.starts = pack(batch.labels.starts, np.int64)
    message.ids.extend(batch.ids if batch.ids is not None else ())
    message.unreadable.extend(write_rejections(batch.unreadable))


def _used(codes: NDArray[np.int32], texts: Sequence[str]) -> tuple[NDArray[Any], Sequence[str]]:
    """Leave out unused texts: a slice of a batch still has those of the whole."""
    present = codes != NO_TEXT
    used, renumbered = np.unique(codes[present], return_inverse=True)
    if len(used) == len(texts):
        return codes, texts
    codes = codes.copy()
    codes[present] = renumbered
    return codes, [texts[code] for code in used.tolist()]


def read_packed(message: pb.PackedObjects, *, labelled: bool) -> Batch:
    """The caller has bounded `message.rows`; `Batch` checks every length and index."""
    _check_width(len(message.columns))
    columns = {}
    for column in message.columns:
        name, cells, codes = column.name, column.numbers, column.codes
        what = f"column {name!r:.80}"
        if name in columns:
            raise InputError(f"{what} is given twice")
        columns[name] = Column(
            unpack(cells, np.float64, what) if cells else None,
            unpack(codes, np.int32, what) if codes else None,
            column.texts[:] if codes else (),
        )
    unreadable = read_rejections(message.unreadable)
    if any(fault.row >= message.rows for fault in unreadable):
        raise InputError(f"unreadable names a row outside the {message.rows} rows")
    labels = _read_labels(message) if labelled else None
    return Batch(message.rows, columns, labels, list(message.ids) or None, None, unreadable)


def _read_labels(message: pb.PackedObjects) -> Labels:
    if message.rows and not message.HasField("labels"):
        raise InputError("packed objects need labels to be learned")
    codes = unpack(message.labels.codes, np.int32, "labels")
    starts = unpack(message.labels.starts, np.int64, "labels")
    if not len(starts):
        starts = np.arange(len(codes) + 1, dtype=np.int64)
    return Labels(list(message.labels.names), codes, starts)


def write_rejections(rejections: Iterable[Rejection]) -> list[pb.Rejection]:
    return [mirror.encode(rejection, pb.Rejection) for rejection in rejections]


def read_rejections(messages: Iterable[pb.Rejection]) -> list[Rejection]:
    return [mirror.decode(message, Rejection) for message in messages]


def pack(array: NDArray[Any], kind: type[np.generic]) -> bytes:
    return array.astype(_ON_WIRE[kind], copy=False).tobytes()


def unpack(data: bytes, kind: type[np.generic], what: str) -> NDArray[Any]:
    """The result is read-only."""
    stored = _ON_WIRE[kind]
    if len(data) % stored.itemsize:
        raise InputError(f"{what} has {len(data)} bytes, which is no whole number of {stored.name}")
    return np.frombuffer(data, stored).astype(kind, copy=False)
