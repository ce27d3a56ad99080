"""Late labels: those that people give, and those that objects get by waiting undisputed."""

import contextlib
import functools
import math
from collections.abc import Sequence

from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.results import Learned, Outcome
from hedgerow.sizing import Shape
from hedgerow_service import limits
from hedgerow_service.errors import InputError, NotFoundError
from hedgerow_service.host.log import entries, pending
from hedgerow_service.host.log.entries import Kind
from hedgerow_service.host.log.fold import FORGOTTEN, LABELLED
from hedgerow_service.host.operations.review import Review
from hedgerow_service.host.replica.registry import Registry
from hedgerow_service.host.replica.writes import Conditions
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
        forgotten = 0
        with contextlib.suppress(NotFoundError):  # The write reports it, and says if it was lost.
            forgotten = (await self._registry.get(name).sync()).forgotten.total
        held = await self._pending.find(name, ids)
        kind = Kind.LABEL_PENDING if only_if_pending else Kind.LABEL
        return await self._label(
            name, ids, labels, held, forgotten, Conditions.of(request_id, known), kind
        )

    async def by_age(self, name: str, seconds: float, classes: Sequence[str]) -> Settled:
        """Label the objects that have waited so long, oldest first. It is safe to repeat."""
        limits.check_model_name(name)
        runtime, replica = self._runtime, self._registry.get(name)
        current = await replica.sync()
        if not 0 <= seconds < math.inf:
            raise InputError(f"an age must be 0 seconds or more, not {seconds}")
        # Servers may keep objects for different times.
        stored_wait_ms = replica.head.longest_wait_ms if replica.head else 0
        wait_ms = max(self._pending.ttl_ms, stored_wait_ms)
        if seconds * 1000 >= wait_ms:
            raise InputError(
                f"no object can be {_duration(seconds)} old, since one waits for a label for at"
                f" most {_duration(wait_ms / 1000)}; give a lower age, or raise the server's"
                " --pending-ttl-seconds"
            )
        example = Batch.from_objects([{}], [classes])
        if refused := Model(current.view.settings).learn(example).rejections:
            raise InputError(f"objects cannot be labelled so: {refused[0].cause}")
        settled = Settled(0, 0, False, str(current.revision))
        forgotten = current.forgotten.total
        cutoff, began = runtime.unix_ms() - seconds * 1000, runtime.now()

        def old_enough(piece: Sequence[Held]) -> list[Held]:
            return [h for h in piece if pending.decode(h.data).classified_unix_ms <= cutoff]

        expiring_by = cutoff + wait_ms if stored_wait_ms else math.inf
        async for piece in self._review.oldest_first(name, expiring_by):
            old = await runtime.compute(functools.partial(old_enough, piece))
            if (
                old
                and settled.learned
                and runtime.now() - began > runtime.pace.label_by_age_seconds
            ):
                return settled._replace(more=True)
            for start in range(0, len(old), _LABELS_IN_ENTRY):
                ids, held, *_ = zip(*old[start : start + _LABELS_IN_ENTRY], strict=True)
                labels, kind = [classes] * len(ids), Kind.LABEL_UNDISPUTED
                written = await self._label(name, ids, labels, held, forgotten, Conditions(), kind)
                learned = settled.learned + written.result.learned
                causes = [each.cause for each in written.result.rejections]
                rejected = sum(cause not in (LABELLED, FORGOTTEN) for cause in causes)
                settled = Settled(learned, settled.rejected + rejected, False, written.revision)
        return settled

    async def _label(
        self,
        name: str,
        ids: Sequence[str],
        labels: Sequence[Sequence[str]],
        held: Sequence[bytes | None],
        forgotten: int,
        conditions: Conditions,
        kind: Kind,
    ) -> Written[Learned]:
        """`forgotten` is the model's total of forgotten ids from before `held` was read."""
        now = self._runtime.unix_ms()

        def encode() -> tuple[bytes, Shape]:
            objects = [pending.decode(data).features if data else {} for data in held]
            shape = Shape.of_batch(Batch.from_objects(objects, labels, ids))
            return entries.label(
                ids, labels, held, forgotten, conditions.request_id, now, kind
            ), shape

        values = len(ids) + sum(len(data) for data in held if data) // _BYTES_PER_VALUE
        entry, shape = await self._runtime.run(encode, values)
        write = self._registry.submit(name, entry, conditions._replace(shape=shape))
        written: Written[Learned] = await write.reply()
        kept = [each if data else "" for each, data in zip(ids, held, strict=True)]
        labelled = [ids[each.row] for each in written.result.rejections if each.cause == LABELLED]
        await self._pending.release(name, learned_ids(kept, written.result) + labelled)
        return written


def _duration(seconds: float) -> str:
    for unit, size in ("d", 86_400), ("h", 3600), ("m", 60):
        if seconds >= size:
            return f"{seconds / size:g}{unit}"
    return f"{seconds:g}s"


def learned_ids(ids: Sequence[str], learned: Learned) -> list[str]:
    outcomes = zip(ids, learned.outcomes, strict=True)
    return [each for each, outcome in outcomes if each and outcome != Outcome.REJECTED]
