"""One model on this server: one task moves its fold, and readers take the view last published."""

import asyncio
import contextlib
from collections.abc import Sequence

from hedgerow import snapshot
from hedgerow_service.errors import HedgerowError, RevisionLostError, UnavailableError
from hedgerow_service.host.fold import Fold, Published
from hedgerow_service.host.follower import Follower
from hedgerow_service.host.results import Exported, Reading, Written
from hedgerow_service.host.runtime import Count, Runtime, log
from hedgerow_service.host.writes import Write, anew
from hedgerow_service.revision import Revision
from hedgerow_service.store.base import Head, Record

_Waiter = asyncio.Future[HedgerowError | None]


class Replica:
    def __init__(self, runtime: Runtime, name: str) -> None:
        self.published: Published | None = None
        self._runtime = runtime
        self._name = name
        self._follower = Follower(runtime, name, self._publish)
        self._writes: list[Write] = []  # appended by this server, and not yet answered
        self._syncs: list[_Waiter] = []
        self._exports: list[asyncio.Future[Exported | None]] = []
        self._changed = asyncio.Event()
        self._watchers = 0
        self._running = False
        self._must_ask = False  # the store may hold more than this server's own writes
        self._unreachable = False

    @property
    def head(self) -> Head | None:
        return self._follower.head

    @property
    def stale(self) -> bool:
        return self._unreachable or self._runtime.store_is_silent

    @property
    def working(self) -> bool:
        return self._running or self._follower.checkpointer.busy

    @property
    def watched(self) -> bool:
        return self._watchers > 0

    async def read(self, min_revision: str, latest: bool) -> Reading:
        published, stale = await self.reach(min_revision, latest)
        return Reading(published.view, str(published.revision), stale)

    async def reach(self, min_revision: str, latest: bool) -> tuple[Published, bool]:
        """What is published once it includes a revision, and whether that may be stale."""
        wanted = Revision.parse(min_revision) if min_revision else None
        known = self.published
        if known and (wanted is None or known.includes(wanted)):
            if not latest or self._runtime.store_is_silent:
                return known, self.stale
            try:
                async with asyncio.timeout(self._runtime.pace.patience_seconds):
                    known = await self.sync()
            except (TimeoutError, UnavailableError):
                return known, True
        else:
            known = await self.sync()
        if wanted and not known.includes(wanted):
            same = wanted.incarnation == known.revision.incarnation
            cause = "the store lost it, as in a failover" if same else "it is of another history"
            raise RevisionLostError(
                f"model {self._name!r} does not have revision {wanted}: {cause}."
                f" It is now at {known.revision}"
            )
        return known, False

    async def sync(self) -> Published:
        """Apply everything that the store holds now."""
        while True:
            waiter: _Waiter = asyncio.get_running_loop().create_future()
            self._syncs.append(waiter)
            self._wake(ask=True)
            if error := await waiter:
                raise anew(error)
            if self.published:
                return self.published

    async def export(self) -> Exported:
        """Needs no store, so that a model can be rescued from memory."""
        while True:
            waiter = asyncio.get_running_loop().create_future()
            self._exports.append(waiter)
            self._wake(ask=False)
            exported: Exported | None = await waiter
            if exported:
                return exported
            await self.sync()

    async def change(self, seen: Published) -> None:
        """Wait until something else is published."""
        self._watchers += 1
        try:
            while self.published is seen:
                await self._changed.wait()
        finally:
            self._watchers -= 1

    def appended(self, before: Head, writes: Sequence[Write]) -> None:
        """Take over writes that the store has put after this head."""
        revision = before.revision
        for write in writes:
            write.revision = revision = revision.after(write.key)
            write.saw_pending = before.pending > 0
        self._writes += writes
        surprise = self._is_news(before)
        self._follower.head = before._replace(revision=revision)
        self._unreachable = False
        self._wake(ask=surprise)

    def created(self, fold: Fold) -> None:
        self._follower.begin_from(fold)

    def heard(self, head: Head | None) -> None:
        """Take a poll's answer as a hint only: it may be older than an append made since."""
        self._unreachable = False
        if self._must_ask or self._is_news(head):
            self._wake(ask=True)
        elif head:
            self._follower.head = head
            self.save_if_due()

    def release(self) -> None:
        """Free the model now. This object is in a cycle, so it lasts until a full collection."""
        self._follower.fold = self.published = None

    def heard_nothing(self) -> None:
        self._unreachable = True

    def save_if_due(self) -> None:
        if self._follower.fold and self._follower.checkpointer.due:
            self._wake(ask=False)

    def _is_news(self, head: Head | None) -> bool:
        return not (head and self.head) or head._replace(pending=self.head.pending) != self.head

    def _wake(self, ask: bool) -> None:
        self._must_ask |= ask
        if not self._running:
            self._running = True
            self._runtime.spawn(self._run())

    async def _run(self) -> None:
        try:
            while True:
                done = await self._round()
                if not (self._syncs or self._writes or self._exports or (done and self._must_ask)):
                    return
        finally:
            self._running = False
            self._answer(self._syncs, UnavailableError("this server is shutting down"))
            self._fail(self._writes, UnavailableError("this server stopped during the write"))
            for waiter in self._exports:
                waiter.cancel()

    async def _round(self) -> bool:
        """Do what callers are waiting for now. False if it failed, and so they did."""
        syncs = self._syncs[:]
        failure: HedgerowError | None = None
        try:
            try:
                await self._advance()
            except UnavailableError as error:
                failure = error
                self._unreachable = self._must_ask = True
            await self._serve_exports()
        except HedgerowError as error:
            failure = self._unload(error)
        except Exception as error:
            log.exception("model %s: unloaded after a failure", self._name)
            failure = self._unload(UnavailableError(f"this server failed: {type(error).__name__}"))
        self._answer(syncs, failure)
        if failure:
            self._fail(self._writes, failure)
        return failure is None

    async def _advance(self) -> None:
        follower, writes = self._follower, self._writes[:]
        own = {write.key: write.payload for write in writes}
        if self._must_ask or follower.fold is None:
            self._must_ask = False
            await follower.catch_up(own)
            self._unreachable = False
            assert follower.fold is not None
            assert follower.head is not None
            self._settle(follower.fold)
            self._fail(writes, UnavailableError("the store lost the write, as in a failover"))
            self._must_ask |= follower.head.revision != follower.fold.revision
        elif records := self._next_own(follower.fold):
            await follower.apply_own(records, own)
        elif writes:
            self._must_ask = True
        if follower.fold and follower.checkpointer.due:
            await follower.checkpointer.begin(follower.fold)

    def _next_own(self, fold: Fold) -> list[Record]:
        """This server's writes that follow the fold directly, with no other between."""
        revision, records = fold.revision, []
        for write in self._writes[: self._runtime.pace.group_entries]:
            revision = revision.after(write.key)
            if revision != write.revision:
                break
            records.append(Record(revision.sequence, revision.digest, write.key, write.size, False))
        return records

    async def _serve_exports(self) -> None:
        waiters, fold, exported = self._exports[:], self._follower.fold, None
        if waiters and fold and self.published and fold.revision == self.published.revision:
            data = await self._runtime.apply(lambda: snapshot.dumps(fold.model))
            exported = Exported(data, str(fold.revision))
        del self._exports[: len(waiters)]
        for waiter in waiters:
            with contextlib.suppress(asyncio.InvalidStateError):  # its caller has left
                waiter.set_result(exported)

    def _publish(self, fold: Fold, published: Published) -> None:
        self._show(published)
        self._settle(fold)

    def _show(self, published: Published | None) -> None:
        self.published = published
        self._changed.set()
        self._changed.clear()

    def _settle(self, fold: Fold) -> None:
        for write in self._writes:
            if outcome := fold.outcome(write.revision):
                write.finish(outcome)
                if isinstance(outcome, Written) and outcome.replayed:
                    self._runtime.counts[Count.REPLAYS] += 1
        self._writes = [write for write in self._writes if write.outcome is None]

    def _fail(self, writes: Sequence[Write], error: HedgerowError) -> None:
        for write in writes:
            if write.outcome is None:
                write.finish(error)
        self._writes = [write for write in self._writes if write.outcome is None]

    def _answer(self, syncs: Sequence[_Waiter], failure: HedgerowError | None) -> None:
        for waiter in syncs:
            with contextlib.suppress(asyncio.InvalidStateError):  # its caller has left
                waiter.set_result(failure)
        del self._syncs[: len(syncs)]

    def _unload(self, cause: HedgerowError) -> HedgerowError:
        self._follower.fold = None
        self._show(None)
        for waiter in self._exports:
            if not waiter.done():
                waiter.set_exception(anew(cause))
        self._exports.clear()
        return cause
