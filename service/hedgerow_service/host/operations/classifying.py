"""Answering from memory, and keeping the objects that will get a label."""

import functools

from hedgerow.data.batch import Batch
from hedgerow_service import limits
from hedgerow_service.errors import UnavailableError
from hedgerow_service.host.log import entries, pending
from hedgerow_service.host.reads import Reads
from hedgerow_service.host.replica.registry import Registry
from hedgerow_service.host.replica.writes import Conditions
from hedgerow_service.host.results import Classified, Current
from hedgerow_service.host.runtime import Runtime, batch_size


class Classifying:
    def __init__(
        self, runtime: Runtime, registry: Registry, reads: Reads, area: pending.PendingArea
    ) -> None:
        self._runtime, self._registry = runtime, registry
        self._reads, self._pending = reads, area

    async def classify(
        self,
        name: str,
        batch: Batch,
        alpha: float | None = None,
        strategy: str | None = None,
        min_revision: str = "",
        *,
        current: Current | None = None,
    ) -> Classified:
        """Answer from `current`, or else `peek`. Rows with an id are kept, with their answers.

        On a model with entities, such rows first go through the log, which gives them their order.
        """
        limits.check("batch_rows_max", batch.rows, "rows")
        view, revision, stale, _ = current or await self._registry.peek(name, min_revision)
        model, version = limits.split_version(name)
        keep = batch.ids is not None and any(batch.ids)
        if keep and view.settings.entity and not version:
            view.settings.query(alpha, strategy)  # A question that is refused must leave no trace.
            try:
                view, revision, stale, _ = await self._observe(name, batch)
            except UnavailableError:
                keep, stale = False, True
        work = functools.partial(view.classify, batch, alpha, strategy)
        (values, cells), marks = batch_size(batch), batch.rows * len(view.classes)
        if (strategy or view.settings.strategy) == "adt":
            # It may have a concept tree to build first, which all of these callers then share.
            build = functools.partial(view.classify, Batch(0, {}), alpha, strategy)
            await self._reads.run(f"{name}'s concept tree", revision, lambda _: build())
            answers = await self._runtime.compute(work)
        else:
            answers = await self._runtime.run(work, values, cells + marks)
        if keep and batch.ids:
            try:
                await self._pending.hold(model, batch.ids, answers, values + cells + marks)
            except UnavailableError:
                stale = True
        return Classified(answers, revision, stale, view)

    async def _observe(self, name: str, batch: Batch) -> Current:
        write = functools.partial(entries.observe, batch, self._runtime.unix_ms())
        entry = await self._runtime.run(write, *batch_size(batch))
        written = await self._registry.submit(name, entry, Conditions(observes=True)).reply()
        return await self._registry.peek(name, written.revision)
