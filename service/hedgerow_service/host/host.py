"""The host's whole interface. Every method is called on the event loop that started it."""

import asyncio
import functools
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Mapping, Sequence
from typing import TypeVar

from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.results import Learned, Outcome
from hedgerow.settings import Settings
from hedgerow_service import limits
from hedgerow_service.errors import AlreadyExistsError, InputError, UnavailableError, not_found
from hedgerow_service.host import checkpoints, entries, pending
from hedgerow_service.host.fold import Published
from hedgerow_service.host.registry import Registry
from hedgerow_service.host.results import (
    Changes,
    Classified,
    Current,
    Exported,
    Figures,
    LearnRequest,
    Pending,
    Written,
)
from hedgerow_service.host.runtime import Runtime
from hedgerow_service.host.writes import Write, pipeline
from hedgerow_service.revision import Revision
from hedgerow_service.store import Store
from hedgerow_service.store.timed import timed

Result = TypeVar("Result")


class Host:
    """Named models, each the fold of its log in a store that other hosts may share.

    Any call may raise `InputError`, `NotFoundError`, `UnavailableError`, `VersionError` or
    `DamagedError`. A read with `min_revision` may raise `RevisionLostError`. A write may raise
    `BusyError`, `StoreFullError`, `RequestReusedError` or `QuarantinedError`, and is not undone by
    cancelling its call.
    """

    def __init__(
        self,
        store: Store,
        *,
        memory_budget: int = limits.MEMORY_BUDGET_DEFAULT,
        pending_ttl_seconds: float = limits.PENDING_TTL_SECONDS_DEFAULT,
        on_store_call: Callable[[str, float, bool], None] | None = None,
        runtime: Callable[[Store], Runtime] = Runtime,
    ) -> None:
        """`on_store_call` gets each store call's name, its seconds, and whether it succeeded."""
        self.store_description = store.description
        self._runtime = runtime(timed(store, on_store_call) if on_store_call else store)
        self._registry = Registry(self._runtime, memory_budget)
        self._pending = pending.PendingArea(self._runtime, pending_ttl_seconds)

    async def start(self) -> list[str]:
        """Open the store, and return warnings about settings of it that could lose data."""
        warnings = await self._runtime.store.open()
        self._registry.start()
        return warnings

    async def close(self) -> None:
        """Finish the writes already accepted, save checkpoints, and close the store."""
        if not self._runtime.closing:
            await self._registry.close()
            await self._runtime.close()

    async def create(
        self, name: str, settings: Settings | None = None, declared: Mapping[str, str] | None = None
    ) -> Current:
        """Make an empty model, or raise `AlreadyExistsError`."""
        limits.check_model_name(name)
        return await self._install(name, lambda: Model(settings, declared))

    async def import_model(self, name: str, data: bytes, *, replace: bool = False) -> Current:
        """Start a new history from an exported file. A damaged one raises `SnapshotError`."""
        limits.check_model_name(name)
        limits.check("import_bytes_max", len(data), "bytes")
        return await self._install(name, lambda: Model.from_bytes(data), replace)

    async def export_model(self, name: str, min_revision: str = "") -> Exported:
        """The model as a file that `import_model` and the in-process classifier read."""
        view, revision, _ = await self.read(name, min_revision)
        return Exported(await self.compute(view.to_bytes), revision)

    async def delete(self, name: str) -> None:
        limits.check_model_name(name)
        deleted = await self._runtime.store.delete(name)
        await self._registry.refresh(name)
        if not deleted:
            raise not_found(name)

    async def names(self, after: str = "", limit: int = limits.PAGE_SIZE_MAX) -> list[str]:
        """Models in order of name, past `after`. Fewer than `limit` are the last."""
        _check_page(limit)
        store = self._runtime.store
        found: list[str] = []
        while len(found) < limit and (page := await store.names(after, limit - len(found))):
            heads = await store.heads(page)
            found += [name for name in page if heads.get(name, True)]
            after = page[-1]
        return found

    async def read(self, name: str, min_revision: str = "") -> Current:
        """The model with every write acknowledged so far, at the cost of asking the store.

        If the store is out of reach, or catching up takes over a few seconds, it is marked stale.
        """
        return await self._reach(name, min_revision, latest=True)

    async def peek(self, name: str, min_revision: str = "") -> Current:
        """The model as this server has it, which may be a moment behind other servers' writes.

        It does not wait, unless the model must be loaded or has not reached `min_revision`.
        """
        return await self._reach(name, min_revision, latest=False)

    async def classify(
        self,
        name: str,
        batch: Batch,
        alpha: float | None = None,
        strategy: str | None = None,
        min_revision: str = "",
    ) -> Classified:
        """Answer from `peek`. Rows with an id are kept in the store, with their answers."""
        limits.check("batch_rows_max", batch.rows, "rows")
        view, revision, stale = await self.peek(name, min_revision)
        work = functools.partial(view.classify, batch, alpha, strategy)
        (values, cells), marks = _size(batch), batch.rows * len(view.classes)
        if (strategy or view.settings.strategy) == "adt":  # which may have a tree to build first
            answers = await self.compute(work)
        else:
            answers = await self.run(work, values, cells + marks)
        if batch.ids is not None and any(batch.ids):
            try:
                await self._pending.hold(name, batch.ids, answers, values + cells + marks)
            except UnavailableError:
                stale = True
        return Classified(answers, revision, stale)

    async def learn(self, name: str, batch: Batch, request_id: str = "") -> Written[Learned]:
        """Learn rows in order, creating the model with defaults if there is none."""
        request = LearnRequest(name, batch, request_id)
        return await self._finish_learning(request, await self._begin_learning(request, None))

    def learn_stream(
        self, requests: AsyncIterable[LearnRequest]
    ) -> AsyncGenerator[Written[Learned], None]:
        """`learn` for each request in order, writing the next ones while the last is applied.

        An error, even one that `requests` raises, comes after the replies to the requests before it
        and ends the stream. Close the generator when done, as `contextlib.aclosing` does.
        """
        return pipeline(requests, self._begin_learning, self._finish_learning)

    async def label(
        self, name: str, ids: Sequence[str], labels: Sequence[Sequence[str]], request_id: str = ""
    ) -> Written[Learned]:
        """Learn the classes of objects that are pending or in the window. Others are rejections."""
        limits.check("batch_rows_max", len(ids), "labels")
        if len(ids) != len(labels):
            raise InputError(f"there are {len(labels)} labels for {len(ids)} ids")
        limits.check_model_name(name)
        held = await self._pending.find(name, ids)
        entry = entries.label(ids, labels, held, request_id, self._runtime.unix_ms())
        written: Written[Learned] = await self._submit(name, entry).reply()
        kept = [each if data else "" for each, data in zip(ids, held, strict=True)]
        await self._pending.release(name, _learned_ids(kept, written.result))
        return written

    async def forget(
        self, name: str, ids: Sequence[str], request_id: str = ""
    ) -> Written[list[bool]]:
        """Remove objects from the window and the pending area; say which the window held."""
        limits.check("batch_rows_max", len(ids), "ids")
        entry = entries.forget(ids, request_id, self._runtime.unix_ms())
        written: Written[list[bool]] = await self._submit(name, entry).reply()
        await self._pending.release(name, ids)
        return written

    async def review_queue(self, name: str, limit: int = 20) -> list[Pending]:
        """The objects that wait for a label, least sure answer first."""
        _check_page(limit)
        await self.read(name)
        return await self._pending.least_sure(name, limit)

    async def watch(
        self, name: str, *, after_event: int | None = None, after_revision: str = ""
    ) -> AsyncGenerator[Changes, None]:
        """The model's events, by default from now. The first item comes at once, even if empty.

        It ends with `NotFoundError` if the model is deleted, and with `RevisionLostError` if the
        history that it followed is gone. Close the generator when done.
        """
        published, _ = await self._registry.get(name).reach(after_revision, latest=True)
        sent = await self.compute(lambda: _last_event_had(published, after_event, after_revision))
        first = True
        while True:
            view, revision = published.view, str(published.revision)
            if first or view.last_event > sent:
                events = await self.compute(functools.partial(view.events, sent))
                yield Changes(events, revision, view.last_event - sent - len(events))
                sent, first = view.last_event, False
            await asyncio.sleep(self._runtime.pace.poll_seconds)  # lets events gather
            await self._registry.get(name).change(published)
            published, _ = await self._registry.get(name).reach(revision, latest=False)

    async def compute(self, work: Callable[[], Result]) -> Result:
        """Run slow reading, such as `view.concepts`, in a thread that learning does not use."""
        return await self._runtime.compute(work)

    async def run(self, work: Callable[[], Result], values: int = 0, cells: int = 0) -> Result:
        """As `compute`, unless the work has so few values and cells that it is done at once."""
        return await self._runtime.run(work, values, cells)

    def figures(self) -> Figures:
        """This server's state now. It neither waits nor asks the store."""
        return self._registry.figures()

    async def _reach(self, name: str, min_revision: str, latest: bool) -> Current:
        published, stale = await self._registry.get(name).reach(min_revision, latest)
        return Current(published.view, str(published.revision), stale)

    async def _install(
        self, name: str, make: Callable[[], Model], replace: bool = False
    ) -> Current:
        fold = await checkpoints.begin_history(self._runtime, name, make, replace)
        if fold is None:
            raise AlreadyExistsError(f"a model named {name!r} exists already")
        await self._registry.refresh(name)
        return Current(fold.model.view(), str(fold.revision), False)

    def _submit(self, name: str, entry: bytes) -> Write:
        return self._registry.get(name).appender.submit(entry)

    async def _begin_learning(self, request: LearnRequest, follows: Write | None) -> Write:
        name, batch, request_id = request
        limits.check("batch_rows_max", batch.rows, "rows")
        now = self._runtime.unix_ms()
        entry = await self.run(lambda: entries.learn(batch, request_id, now), *_size(batch))
        return self._registry.get(name).appender.submit(entry, creates=True, follows=follows)

    async def _finish_learning(self, request: LearnRequest, write: Write) -> Written[Learned]:
        written: Written[Learned] = await write.reply()
        if request.batch.ids is not None and write.saw_pending:
            await self._pending.release(
                request.name, _learned_ids(request.batch.ids, written.result)
            )
        return written


def _last_event_had(published: Published, after_event: int | None, after_revision: str) -> int:
    """The number of the last event that the watcher has had."""
    view = published.view
    if after_event is not None:
        if not 0 <= after_event <= view.last_event:
            raise InputError(f"there is no event {after_event}; the latest is {view.last_event}")
        return after_event
    if not after_revision:
        return view.last_event
    sequence = Revision.parse(after_revision).sequence
    own = view.events(published.inherited_events)
    earlier = [event.number for event in own if event.at.sequence <= sequence]
    return max(earlier, default=published.inherited_events)


def _size(batch: Batch) -> tuple[int, int]:
    """Its values that are Python objects, and its cells in arrays."""
    texts = sum(len(column.texts) for column in batch.columns.values())
    values = len(batch.objects) + sum(map(len, batch.objects)) + len(batch.columns) + texts
    return values, batch.rows * len(batch.columns)


def _check_page(limit: int) -> None:
    if limit < 1:
        raise InputError(f"a page must hold at least one item, not {limit}")
    limits.check("page_size_max", limit, "items in a page")


def _learned_ids(ids: Sequence[str], learned: Learned) -> list[str]:
    outcomes = zip(ids, learned.outcomes, strict=True)
    return [each for each, outcome in outcomes if each and outcome != Outcome.REJECTED]
