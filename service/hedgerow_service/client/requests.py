"""Builds requests from what callers have, in parts of a size that any server takes."""

import hashlib
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from typing import Any, TypeAlias

from numpy.typing import NDArray

from hedgerow.core import Rows
from hedgerow.core.inputs.spelling import as_mapping
from hedgerow.data.batch import Batch
from hedgerow.names import canonical, class_names, id_name
from hedgerow_service import limits
from hedgerow_service.errors import InputError
from hedgerow_service.v1 import service_pb2 as pb
from hedgerow_service.v1.concepts_pb2 import FeatureKind
from hedgerow_service.wire import mirror
from hedgerow_service.wire.methods import METHODS
from hedgerow_service.wire.objects import write_batch, write_object

Features: TypeAlias = Mapping[Any, object] | NDArray[Any]
Objects: TypeAlias = Any  # Mappings, a pandas or polars frame, an array, or a Batch.
Id: TypeAlias = str | int
Names: TypeAlias = str | int | Iterable[object] | None  # One name, or several.

# A retry after a restart is recognised only if it is split alike, so these must not change.
_PART_ROWS = 10_000
_PART_CELLS = 400_000
_PART_BYTES = limits.MESSAGE_BYTES_MAX // 2


def request_ids(given: str | None) -> Iterator[str]:
    """An id for each part of a write; the same ones whenever the caller gives the same."""
    first = given or secrets.token_hex(16)
    yield first
    while True:
        yield (first := hashlib.sha256(first.encode()).hexdigest()[:32])


def add_object(
    request: pb.LearnRequest | pb.ClassifyRequest, x: Features, id: Id | None, label: object = None
) -> None:
    write_object(request.objects.add(), as_mapping(x), id_name(id), label)


def batches(objects: Objects, labels: Any = None, ids: Any = None) -> Iterator[Batch]:
    """At least one batch. Lengths are compared first, so that a mismatch sends nothing."""
    if isinstance(objects, Batch):
        yield from _split(objects)
        return
    if isinstance(objects, Mapping | str):
        raise InputError("many objects are a list of mappings or a frame; this is only one")
    labels, ids = _listed(labels, "labels"), _listed(ids, "ids")
    ids = ids and list(map(id_name, ids))
    pack: Callable[..., Batch] = Batch.from_objects
    if hasattr(objects, "shape"):
        from hedgerow.data import frames

        if not frames.is_table(objects):
            raise InputError(
                f"objects are mappings, a frame or an array, not a {type(objects).__name__}"
            )
        pack = frames.batch_from_frame
    else:
        objects = list(map(as_mapping, objects))
    for what, cells in ("labels", labels), ("ids", ids):
        if cells is not None and len(cells) != len(objects):
            raise InputError(f"there are {len(cells)} {what} for {len(objects)} objects")
    by_position: Any = getattr(objects, "iloc", objects)
    for rows in _slices(objects):
        yield from _split(pack(by_position[rows], labels and labels[rows], ids and ids[rows]))


def _listed(cells: Any, what: str) -> Any:
    if isinstance(cells, str):
        raise InputError(f"{what} must have an entry for each object, and not be one text")
    if hasattr(cells, "shape"):  # A series has its own kinds of null.
        from hedgerow.data import frames

        return frames.cells(cells)
    return None if cells is None else list(cells)


def _split(batch: Batch) -> Iterator[Batch]:
    batch = batch.compact()
    step = min(_PART_ROWS, _PART_CELLS // max(1, batch.widest))
    if batch.rows <= step:
        yield from _sendable(batch)
        return
    for start in range(0, batch.rows, step):
        yield from _sendable(batch.take(start, start + step))


def _sendable(batch: Batch) -> Iterator[Batch]:
    """Halve sparse objects until unreadable rows are in columns, which can carry the cause."""
    if batch.objects and Rows(batch).rejections():
        for half in halves(batch):
            yield from _sendable(half.compact())
    else:
        yield batch


def halves(batch: Batch) -> tuple[Batch, Batch]:
    return batch.take(0, batch.rows // 2), batch.take(batch.rows // 2, batch.rows)


def learning_arguments(
    objects: Objects, labels: Any = None, ids: Any = None
) -> tuple[Any, Any, Any, Any]:
    """Arguments for `learning`. A file's Batch holds its labels, and comes with a request id."""
    return (
        (objects, None, None, labels)
        if isinstance(objects, Batch)
        else (objects, labels, ids, None)
    )


def learning(
    model: str, objects: Objects, labels: Any, ids: Any, request_id: str | None
) -> Iterator[pb.LearnStreamRequest]:
    part_ids = request_ids(request_id)
    for part in batches(objects, labels, ids):
        if part.labels is None:
            raise InputError("objects need labels to be learned")
        for message in _packed(part):
            message.request.model = model
            message.request.request_id = next(part_ids)
            yield message


def _packed(batch: Batch) -> Iterator[pb.LearnStreamRequest]:
    message = pb.LearnStreamRequest()
    write_batch(message.request, batch)
    # Measuring a message encodes it, so that is done only if its text could make it too long.
    if batch.rows > 1 and 4 * batch.text_length > _PART_BYTES < message.ByteSize():
        for half in halves(batch):
            yield from _packed(half)
    else:
        yield message


def labelling(
    model: str, labels: Mapping[Any, object], only_if_pending: bool, request_id: str | None
) -> Iterator[pb.LabelRequest]:
    pairs = [pb.Label(id=id_name(id), classes=class_names(one)) for id, one in labels.items()]
    for rows, id in zip(_slices(pairs), request_ids(request_id), strict=False):
        yield pb.LabelRequest(
            model=model, labels=pairs[rows], request_id=id, only_if_pending=only_if_pending
        )


def forgetting(model: str, ids: Iterable[Id], request_id: str | None) -> Iterator[pb.ForgetRequest]:
    if isinstance(ids, str):
        raise InputError("forget_many takes many ids; forget takes one")
    texts = list(map(id_name, ids))
    for rows, id in zip(_slices(texts), request_ids(request_id), strict=False):
        yield pb.ForgetRequest(model=model, ids=texts[rows], request_id=id)


def build(method: str, **fields: object) -> Any:
    try:
        return METHODS[method].request(**fields)
    except (TypeError, ValueError) as error:
        raise InputError(f"an argument has the wrong type or range: {error}") from None


def creating(model: str, settings: Mapping[str, str], declared: Mapping[str, str]) -> Any:
    numbers = mirror.enum_numbers(FeatureKind.DESCRIPTOR)
    for name, kind in declared.items():
        if not isinstance(kind, str) or not numbers.get(kind):
            raise InputError(
                f"feature {name!r} must be declared numeric, nominal, time or text, not {kind!r}"
            )
    kinds = {str(name): numbers[kind] for name, kind in declared.items()}
    return build("CreateModel", model=model, settings=settings, declared=kinds)


def reviewing(model: str, by: object, class_name: object) -> Any:
    order = mirror.enum_numbers(pb.ReviewOrder.DESCRIPTOR).get(canonical(by))
    if class_name is None and order:
        return build("GetReviewQueue", model=model, order=order)
    if not (name := canonical(by if class_name is None else class_name)):
        raise InputError("a review queue is ranked by doubt, by age or by a class's name")
    return build("GetReviewQueue", model=model, by_class=name)


def _slices(cells: Sized) -> Iterator[slice]:
    return (slice(start, start + _PART_ROWS) for start in range(0, len(cells) or 1, _PART_ROWS))
