"""Late labels: those that people give, and those that objects get by waiting undisputed."""

import functools
import math
from collections.abc import Sequence

from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.results import Learned, Outcome
from hedgerow.sizing import Shape
from hedgerow_service import limits
from hedgerow_service.errors import InputError
from hedgerow_service.host.log import entries, pending
from hedgerow_service.host.log.entries import Kind
from hedgerow_service.host.log.fold import LABELLED
from hedgerow_service.host.operations.review import Review
from hedgerow_service.host.replica.registry import Registry
from hedgerow_service.host.replica.writes import Terms
from hedgerow_service.host.results import Settled, Written
from hedgerow_service.host.runtime import Runtime
from hedgerow_service.store.base import Held

_LABELS_IN_ENTRY = 100  # of the largest objects, so many fit in an entry
_BYTES_PER_VALUE = 16


class Labelling:
    def __init__(
        self, runtime: Runtime, registry: Registry, area: pending.PendingArea, review: Review
    ) -> None:
        self._runtime, self._registry = runtime, registry
        self._pending, self._review = area, review

    async def by_id(
        self,
        name: str,
        ids: Sequence[str],
        labels: Sequence[Sequence[str]],
        request_id: str = "",
        known: str | None = None,
        *,
        only_if_pending: bool = False,
    ) -> Written[Learned]:
        """Learn the classes of objects that are pending or in the window. Others are rejections."""
        limits.check("batch_rows_max", len(ids), "labels")
        if len(ids) != len(labels):
            raise InputError(f"there are {len(labels)} labels for {len(ids)} ids")
        limits.check_model_name(name)
        held = await self._pending.find(name, ids)
        kind = Kind.LABEL_PENDING if only_if_pending else Kind.LABEL
        return await self._label(name, ids, labels, held, Terms.of(request_id, known), kind)

    async def by_age(self, name: str, seconds: float, classes: Sequence[str]) -> Settled:
        """Label the objects that have waited so long, oldest first. It is safe to repeat."""
        limits.check_model_name(name)
        current = await self._registry.read(name)
        if not 0 <= seconds < math.inf:
            raise InputError(f"an age must be 0 seconds or more, not {seconds}")
        runtime = self._runtime
        example = Batch.from_objects([{}], [classes])
        if refused := Model(current.view.settings).learn(example).rejections:
            raise InputError(f"objects cannot be labelled so: {refused[0].cause}")
        settled = Settled(0, 0, False, current.revision)
        cutoff, began = runtime.unix_ms() - seconds * 1000, runtime.now()

        def old_enough(piece: Sequence[Held]) -> list[Held]:
            return [h for h in piece if pending.decode(h.data).classified_unix_ms <= cutoff]

        # To the end, since the store orders by expiry, and servers may have kept objects for
        # different times.
        async for piece in self._review.oldest_first(name):
            old = await runtime.compute(functools.partial(old_enough, piece))
            if old and settled.learned and runtime.now() - began > runtime.pace.settle_seconds:
                return settled._replace(more=True)
            for start in range(0, len(old), _LABELS_IN_ENTRY):
                ids, held, *_ = zip(*old[start : start + _LABELS_IN_ENTRY], strict=True)
                labels, kind = [classes] * len(ids), Kind.LABEL_UNDISPUTED
                written = await self._label(name, ids, labels, held, Terms(), kind)
                learned = settled.learned + written.result.learned
                rejected = sum(each.cause != LABELLED for each in written.result.rejections)
                settled = Settled(learned, settled.rejected + rejected, False, written.revision)
        return settled

    async def _label(
        self,
        name: str,
        ids: Sequence[str],
        labels: Sequence[Sequence[str]],
        held: Sequence[bytes | None],
        terms: Terms,
        kind: Kind,
    ) -> Written[Learned]:
        now = self._runtime.unix_ms()

        def encode() -> tuple[bytes, Shape]:
            objects = [pending.decode(data).features if data else {} for data in held]
            shape = Shape.of_batch(Batch.from_objects(objects, labels, ids))
            return entries.label(ids, labels, held, terms.request_id, now, kind), shape

        values = len(ids) + sum(len(data) for data in held if data) // _BYTES_PER_VALUE
        entry, shape = await self._runtime.run(encode, values)
        write = self._registry.submit(name, entry, terms._replace(shape=shape))
        written: Written[Learned] = await write.reply()
        kept = [each if data else "" for each, data in zip(ids, held, strict=True)]
        labelled = [ids[each.row] for each in written.result.rejections if each.cause == LABELLED]
        await self._pending.release(name, learned_ids(kept, written.result) + labelled)
        return written


def learned_ids(ids: Sequence[str], learned: Learned) -> list[str]:
    outcomes = zip(ids, learned.outcomes, strict=True)
    return [each for each, outcome in outcomes if each and outcome != Outcome.REJECTED]
