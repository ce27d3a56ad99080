"""The host's whole interface. Every method is called on the event loop that started it."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Hashable, Mapping, Sequence
from typing import TypeVar

from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.reports import Action, Moment, Update, Version
from hedgerow.results import Learned
from hedgerow.settings import Settings
from hedgerow.sizing import Shape
from hedgerow_service import limits
from hedgerow_service.errors import (
    AlreadyExistsError,
    InputError,
    RevisionLostError,
    UnavailableError,
    not_found,
)
from hedgerow_service.host import checkpoints, concepts, entries, memory, pending, repair
from hedgerow_service.host.fold import Fold
from hedgerow_service.host.labels import Labeller, learned_ids
from hedgerow_service.host.reads import Kept, Proceed, Reads
from hedgerow_service.host.registry import Registry
from hedgerow_service.host.results import (
    Changes,
    Classified,
    ConceptsPage,
    Current,
    Exported,
    Figures,
    Health,
    Inspection,
    LearnRequest,
    Queue,
    Settled,
    Tried,
    Written,
)
from hedgerow_service.host.review import Review
from hedgerow_service.host.runtime import Runtime
from hedgerow_service.host.steering import Steering
from hedgerow_service.host.versions import Versions
from hedgerow_service.host.watch import Cursor
from hedgerow_service.host.writes import Terms, Write, pipeline
from hedgerow_service.revision import Revision
from hedgerow_service.store import Store
from hedgerow_service.store.timed import timed

Result = TypeVar("Result")


class Host:
    """Named models, each the fold of its log in a store that other hosts may share.

    Any call may raise `InputError`, `NotFoundError`, `UnavailableError`, `VersionError` or
    `DamagedError`. A read with `min_revision` may raise `RevisionLostError`. A write may raise
    `BusyError`, `StoreFullError`, `RequestReusedError` or `QuarantinedError`, and is not undone by
    cancelling its call. Where a model is only read, its name may be MODEL@VERSION. `by` is the
    name or role of the caller's token.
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
        self._reads = Reads(self._runtime)
        self._review = Review(self._runtime, self._reads)
        self._labeller = Labeller(self._runtime, self._registry, self._pending, self._review)
        self._steering = Steering(self._runtime, self._registry, self._reads)
        self._paged: Kept[Current] = Kept(self._runtime)
        self._runtime.model_bytes_max = memory.bound(memory_budget)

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
        fold = await self._first_fold(lambda: Model(settings, declared), small=True)
        return await self._install(name, fold, replace=False)

    async def import_model(
        self, name: str, data: bytes, *, replace: bool = False, by: str = ""
    ) -> Current:
        """Start a new history from an exported file. A damaged one raises `SnapshotError`.

        A model that it replaces is saved first, and hands on its versions and pending objects.
        """
        limits.check_model_name(name)
        limits.check("import_bytes_max", len(data), "bytes")
        fold = await self._first_fold(lambda: Model.from_bytes(data), small=False)
        memory.check(self._runtime, name, fold.model.nbytes)
        text = await self._steering.save_before_import(name, fold, by) if replace else ""
        fold.record(Moment(0, self._runtime.unix_ms()), "import", by, f"from a file{text}")
        return await self._install(name, fold, replace)

    async def export_model(self, name: str, min_revision: str = "") -> Exported:
        """The model as a file that `import_model` and the in-process classifier read."""
        view, revision, *_ = await self.read(name, min_revision)
        data = await self.consult(name, ("export", revision), lambda _: view.to_bytes())
        return Exported(data, revision)

    async def delete(self, name: str) -> None:
        limits.check_model_name(name)
        deleted = await self._runtime.store.delete(name)
        await self._registry.refresh(name)
        self._registry.losses.dismiss(name)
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

        It does not wait, unless the model must be loaded, has not reached `min_revision`, or has
        been idle and so not polled.
        """
        return await self._reach(name, min_revision, latest=False)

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
        """Answer from `current`, or else `peek`. Rows with an id are kept, with their answers."""
        limits.check("batch_rows_max", batch.rows, "rows")
        view, revision, stale, _ = current or await self.peek(name, min_revision)
        work = functools.partial(view.classify, batch, alpha, strategy)
        (values, cells), marks = _size(batch), batch.rows * len(view.classes)
        if (strategy or view.settings.strategy) == "adt":
            # It may have a concept tree to build first, which all of these callers then share.
            build = functools.partial(view.classify, Batch(0, {}), alpha, strategy)
            await self.consult(f"{name}'s concept tree", revision, lambda _: build())
            answers = await self.compute(work)
        else:
            answers = await self.run(work, values, cells + marks)
        if batch.ids is not None and any(batch.ids):
            model, _ = limits.split_version(name)
            try:
                await self._pending.hold(model, batch.ids, answers, values + cells + marks)
            except UnavailableError:
                stale = True
        return Classified(answers, revision, stale)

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

    async def label(
        self,
        name: str,
        ids: Sequence[str],
        labels: Sequence[Sequence[str]],
        request_id: str = "",
        known: str | None = None,
    ) -> Written[Learned]:
        """Learn the classes of objects that are pending or in the window. Others are rejections."""
        limits.check("batch_rows_max", len(ids), "labels")
        if len(ids) != len(labels):
            raise InputError(f"there are {len(labels)} labels for {len(ids)} ids")
        limits.check_model_name(name)
        return await self._labeller.by_id(name, ids, labels, _terms(request_id, known))

    async def label_older(self, name: str, seconds: float, classes: Sequence[str]) -> Settled:
        """Label the objects that have waited so long, oldest first. It is safe to repeat."""
        limits.check_model_name(name)
        return await self._labeller.by_age(name, await self.read(name), seconds, classes)

    async def forget(
        self, name: str, ids: Sequence[str], request_id: str = "", known: str | None = None
    ) -> Written[list[bool]]:
        """Remove objects from the window and the pending area; say which the window held."""
        limits.check("batch_rows_max", len(ids), "ids")
        entry = entries.forget(ids, request_id, self._runtime.unix_ms())
        written: Written[list[bool]] = await self._registry.submit(
            name, entry, _terms(request_id, known)
        ).reply()
        await self._pending.release(name, ids)
        return written

    async def update(
        self, name: str, update: Update, by: str, request_id: str = ""
    ) -> Written[Action]:
        """Change a live model, whole or not at all. A refusal is an `InputError`."""
        return await self._steering.update(name, update, by, request_id)

    async def trial(self, name: str, update: Update, min_revision: str = "") -> Tried:
        """Backtest an update on the model's own window. It changes nothing."""
        return await self._steering.trial(name, update, min_revision)

    async def save(self, name: str, version: str, by: str, request_id: str = "") -> Version:
        """Keep the present state under a name, or raise `AlreadyExistsError`."""
        return await self._steering.save(name, version, by, request_id)

    async def versions(self, name: str) -> list[Version]:
        """Oldest first."""
        return await Versions(self._runtime, name).all()

    async def delete_version(self, name: str, version: str, by: str) -> None:
        await self._steering.delete_version(name, version, by)

    async def rollback(
        self, name: str, version: str, by: str, request_id: str = ""
    ) -> Written[str]:
        """Go back to a version. The result is the name under which the present state is saved.

        It is one more entry of the same history, so revisions, retries and pending objects hold.
        """
        return await self._steering.rollback(name, version, by, request_id)

    async def inspect(self, name: str) -> Inspection:
        """A model's log and checkpoints, and this server's trouble with it. It loads nothing."""
        limits.check_model_name(name)
        return await repair.inspect(self._runtime, name, self._registry.loaded(name))

    async def repair(self, name: str, skip: int = 0, by: str = "") -> Inspection:
        """Skip the entry `skip` for good, if it is not 0; then load the model and checkpoint it."""
        await self._steering.repair(name, skip, by)
        return await self.inspect(name)

    async def review_queue(
        self,
        name: str,
        limit: int = 20,
        *,
        by: str = "doubt",
        class_name: str = "",
        page_token: str = "",
    ) -> Queue:
        """The objects that wait for a label: least sure, oldest, or by a class's present score."""
        _check_page(limit)
        view = (await self.read(name)).view
        if class_name:
            return await self._review.by_score(name, view, class_name, limit, page_token)
        if by not in ("doubt", "age"):
            raise InputError(f"a review queue is by doubt, by age or by a class, not by {by!r:.80}")
        model, _ = limits.split_version(name)
        return await self._review.in_order(
            model, "age" if by == "age" else "doubt", limit, page_token
        )

    async def concepts(
        self,
        name: str,
        min_revision: str = "",
        *,
        class_name: str = "",
        page_size: int = 0,
        page_token: str = "",
    ) -> ConceptsPage:
        """At most `page_size` complexes, or all for 0. All pages are of the same revision."""
        if page_size:
            _check_page(page_size)
        place = concepts.Place.parse(page_token) if page_token else None
        kept = self._paged.get((name, place.revision)) if place else None
        current = kept or await self.read(name, min_revision)
        place = place or concepts.Place(current.revision)
        if place.revision != current.revision:
            raise RevisionLostError(
                f"model {name!r} has changed since the first page of its concepts; start again"
            )
        work = functools.partial(concepts.page, current.view, class_name, place, page_size)
        found, token = await self.consult(name, (class_name, place, page_size), work)
        if token:
            self._paged.put((name, current.revision), current)
        return ConceptsPage(found, token, current.revision, current.stale)

    async def watch(
        self, name: str, *, after_event: int | None = None, after_revision: str = ""
    ) -> AsyncGenerator[Changes, None]:
        """The model's events, by default from now. The first item comes at once, even if empty.

        It ends with `NotFoundError` if the model is deleted, and with `RevisionLostError` if the
        history that it followed is gone. Close the generator when done.
        """
        published, _ = await self._registry.readable(name).reach(after_revision, latest=True)
        start = functools.partial(Cursor.start, published, after_event, after_revision)
        cursor, first = await self.compute(start), True
        while True:
            if first or cursor.is_behind(published):
                yield await self.compute(functools.partial(cursor.advance, published, first))
                first = False
            if limits.split_version(name)[1]:
                return  # a saved version never changes
            await asyncio.sleep(self._runtime.pace.poll_seconds)  # lets events gather
            await self._registry.get(name).change(published)
            published, _ = await self._registry.get(name).reach(str(published.revision), False)

    async def consult(self, name: str, key: Hashable, work: Callable[[Proceed], Result]) -> Result:
        """Run reading that grows with a model: one at a time, in threads that queries do not use.

        Callers with an equal key, other than None, share one run. `work` gets a function to call
        between small steps, which raises once they have all gone. It may raise `BusyError`.
        """
        return await self._reads.run(name, key, work)

    async def compute(self, work: Callable[[], Result]) -> Result:
        """Run work that the size of one request bounds, in a thread."""
        return await self._runtime.compute(work)

    async def run(self, work: Callable[[], Result], values: int = 0, cells: int = 0) -> Result:
        """As `compute`, unless the work has so few values and cells that it is done at once."""
        return await self._runtime.run(work, values, cells)

    def figures(self) -> Figures:
        """This server's state now. It neither waits nor asks the store."""
        return self._registry.figures()

    def health(self) -> Health:
        """As `figures().health`, at a cost that does not grow with the models."""
        return self._registry.health()

    async def _reach(self, name: str, min_revision: str, latest: bool) -> Current:
        published, stale = await self._registry.readable(name).reach(min_revision, latest)
        return Current(published.view, str(published.revision), stale, published.actions)

    async def _first_fold(self, make: Callable[[], Model], small: bool) -> Fold:
        runtime = self._runtime
        return await runtime.apply(lambda: checkpoints.first_fold(runtime, make()), small=small)

    async def _install(self, name: str, fold: Fold, replace: bool) -> Current:
        if not await checkpoints.begin_history(self._runtime, name, fold, replace):
            raise AlreadyExistsError(f"a model named {name!r} exists already")
        with contextlib.suppress(UnavailableError):
            await self._registry.losses.found(name, fold.revision.incarnation)
        await self._registry.refresh(name)
        return Current(fold.model.view(), str(fold.revision), False, fold.actions)

    async def _begin_learning(self, request: LearnRequest, follows: Write | None) -> Write:
        name, batch, request_id, known = request
        limits.check("batch_rows_max", batch.rows, "rows")
        now, size = self._runtime.unix_ms(), _size(batch)
        entry, shape = await self.run(
            lambda: (entries.learn(batch, request_id, now), Shape.of_batch(batch)), *size
        )
        in_vain = functools.partial(self.run, lambda: _all_rejected(batch), *size)
        terms = _terms(request_id, known)._replace(shape=shape, in_vain=in_vain)
        return self._registry.submit(name, entry, terms, follows)

    async def _finish_learning(self, request: LearnRequest, write: Write) -> Written[Learned]:
        written: Written[Learned] = await write.reply()
        if request.batch.ids is not None and write.saw_pending:
            await self._pending.release(
                request.name, learned_ids(request.batch.ids, written.result)
            )
        return written


def _terms(request_id: str, known: str | None) -> Terms:
    return Terms(request_id, known and Revision.parse(known).incarnation)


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


def _size(batch: Batch) -> tuple[int, int]:
    """Its values that are Python objects, and its cells in arrays."""
    texts = sum(len(column.texts) for column in batch.columns.values())
    values = len(batch.objects) + sum(map(len, batch.objects)) + len(batch.columns) + texts
    return values, batch.rows * len(batch.columns)


def _check_page(limit: int) -> None:
    if limit < 1:
        raise InputError(f"a page must hold at least one item, not {limit}")
    limits.check("page_size_max", limit, "items in a page")
