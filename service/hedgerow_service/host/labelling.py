"""Joins late labels to their objects, which are pending or already in the window."""

from collections.abc import Iterator, Mapping, Sequence

from hedgerow import limits
from hedgerow.batch import Batch
from hedgerow.model import Model
from hedgerow.reports import Moment
from hedgerow.results import Learned, Outcome, Rejection
from hedgerow_service.host import pending

_UNKNOWN = (
    "unknown or expired id: no object with it is waiting for a label or is in the window;"
    " classify the object with this id first, or learn it with its features"
)
_CELLS_MAX = 1 << 20


def learn_labels(
    model: Model,
    ids: Sequence[str],
    labels: Sequence[Sequence[str]],
    held: Sequence[bytes | None],
    at: Moment,
) -> Learned:
    objects: dict[int, Mapping[str, object]] = {}
    receipts: dict[int, bytes] = {}
    for row, data in enumerate(held):
        if data:
            waiting, receipts[row] = pending.decode(data)
            objects[row] = waiting.features
    others = [row for row in range(len(ids)) if row not in objects]
    for row, features in zip(others, model.features_of([ids[r] for r in others]), strict=True):
        if features is not None:
            objects[row] = features

    outcomes = bytearray([Outcome.REJECTED]) * len(ids)
    rejections = [Rejection(row, "id", _UNKNOWN) for row in others if row not in objects]
    replaced = 0
    notices: list[str] = []
    for rows in _batches(objects):
        batch = Batch.from_objects(
            [objects[row] for row in rows],
            [labels[row] for row in rows],
            [ids[row] for row in rows],
            [receipts.get(row, b"") for row in rows],
        )
        learned = model.learn(batch, at)
        for row, outcome in zip(rows, learned.outcomes, strict=True):
            outcomes[row] = outcome
        rejections += [each.moved(rows[each.row] - each.row) for each in learned.rejections]
        replaced += learned.replaced
        notices += learned.notices
    rejections.sort(key=lambda rejection: rejection.row)
    return Learned(bytes(outcomes), rejections, replaced, notices)


def _batches(objects: Mapping[int, Mapping[str, object]]) -> Iterator[list[int]]:
    """Rows in order, split so that objects classified apart cannot pass a batch's limits."""
    rows: list[int] = []
    names: set[str] = set()
    for row in sorted(objects):
        width = len(names) + len(objects[row].keys() - names)
        if rows and (width > limits.FEATURES_MAX or width * len(rows) > _CELLS_MAX):
            yield rows
            rows, names = [], set()
        rows.append(row)
        names.update(objects[row])
    if rows:
        yield rows
