"""Learning labelled rows."""

import contextlib
import functools
from collections.abc import AsyncGenerator, AsyncIterable

from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.results import Learned
from hedgerow.settings import Settings
from hedgerow.sizing import Shape
from hedgerow_service import limits
from hedgerow_service.errors import NotFoundError
from hedgerow_service.host.encoders import Encoders
from hedgerow_service.host.log import entries, pending
from hedgerow_service.host.operations.labels import learned_ids
from hedgerow_service.host.replica.registry import Registry
from hedgerow_service.host.replica.writes import Conditions, Write, pipeline
from hedgerow_service.host.results import (
    LearnRequest,
    Written,
)
from hedgerow_service.host.runtime import Runtime, batch_size


class Learning:
    def __init__(
        self, runtime: Runtime, registry: Registry, area: pending.PendingArea, encoders: Encoders
    ) -> None:
        self._encoders = encoders
        self._runtime, self._registry, self._pending = runtime, registry, area

    async def learn(
        self, name: str, batch: Batch, request_id: str = "", known: str | None = None
    ) -> Written[Learned]:
        """Learn rows in order, creating the model with defaults if there is none.

        If the store has lost the history of the caller's `known` revision, this raises
        `RevisionLostError`. An empty one means that the caller has been told; with None, a server
        that knew the lost model raises once.
        """
        request = LearnRequest(name, batch, request_id, known)
        return await self._finish_learning(request, await self._begin_learning(request, None))

    def learn_stream(
        self, requests: AsyncIterable[LearnRequest]
    ) -> AsyncGenerator[Written[Learned], None]:
        """`learn` for each request in order, writing the next ones while the last is applied.

        An error, even one that `requests` raises, comes after the replies to the requests before it
        and ends the stream. Close the generator when done, as `contextlib.aclosing` does.
        """
        return pipeline(requests, self._begin_learning, self._finish_learning)

    async def _begin_learning(self, request: LearnRequest, follows: Write | None) -> Write:
        name, batch, request_id, known = request
        limits.check("batch_rows_max", batch.rows, "rows")
        sent, encoder = batch, ""
        if self._encoders.offered:
            with contextlib.suppress(NotFoundError):  # The write makes a model with no encoder.
                view = (await self._registry.peek(name)).view
                batch, encoder = await self._encoders.encoded(view, sent), view.settings.encoder
        now, size = self._runtime.unix_ms(), batch_size(batch)
        entry, shape = await self._runtime.run(
            lambda: (entries.learn(batch, request_id, now, sent), Shape.of_batch(batch)), *size
        )
        reply_if_all_rejected = functools.partial(
            self._runtime.run, lambda: _all_rejected(batch), *size
        )
        conditions = Conditions.of(request_id, known)._replace(
            shape=shape,
            reply_if_all_rejected=reply_if_all_rejected,
            check_settings=functools.partial(self._encoders.check, encoder),
        )
        return self._registry.submit(name, entry, conditions, follows)

    async def _finish_learning(self, request: LearnRequest, write: Write) -> Written[Learned]:
        written: Written[Learned] = await write.reply()
        if request.batch.ids is not None and write.saw_pending:
            await self._pending.release(
                request.name, learned_ids(request.batch.ids, written.result)
            )
        return written


def _all_rejected(batch: Batch) -> Learned | None:
    """The reply of a new model, if it would reject every row."""
    # A rejected row changes nothing, so ever longer beginnings find the first sound row cheaply.
    rows = 1
    while batch.rows:
        learned = Model(Settings(max_depth=1)).learn(batch.take(0, rows))
        if learned.learned:
            break
        if rows >= batch.rows:
            return learned
        rows *= 8
    return None
