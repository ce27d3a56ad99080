"""One model on this server: one task moves its fold, and readers take the view last published."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping, Sequence

from hedgerow.model import Model
from hedgerow.results import Learned
from hedgerow.settings import Settings
from hedgerow_service.errors import (
    DamagedError,
    HedgerowError,
    NotFoundError,
    RevisionLostError,
    UnavailableError,
    VersionError,
    copy_of,
)
from hedgerow_service.host.log import checkpoints
from hedgerow_service.host.log.fold import EntryFailedError, Fold, Published
from hedgerow_service.host.log.versions import Versions
from hedgerow_service.host.replica import memory
from hedgerow_service.host.replica.failures import LoadFailure, StuckError, stuck
from hedgerow_service.host.replica.losses import Losses
from hedgerow_service.host.replica.writes import Appender, Conditions, Write
from hedgerow_service.host.results import Written
from hedgerow_service.host.runtime import Count, Runtime, log
from hedgerow_service.revision import Revision
from hedgerow_service.store.base import Head, Record

_Waiter = asyncio.Future[HedgerowError | None]
_QUARANTINE_POLL_SECONDS = 0.1


class _ReloadError(Exception):
    """The fold cannot go on from where it is."""

    def __init__(self, cause: str, count: Count | None = None) -> None:
        super().__init__(cause)
        self.count = count  # None if it is nothing out of the ordinary


class Replica:
    """Keeps a fold in step with its log, and loads it anew whenever the two disagree."""

    def __init__(self, runtime: Runtime, name: str, losses: Losses) -> None:
        self.published: Published | None = None
        self.head: Head | None = None  # the store's, at the last call
        self.appender = Appender(runtime, name, self)
        self.used_at = runtime.now()
        self.polled_at = runtime.now()  # when the store was last asked about the model
        self.load_failure = LoadFailure(runtime, name)
        self._losses = losses
        self._runtime = runtime
        self._name = name
        self._fold: Fold | None = None
        self._created: Fold | None = None  # This server just stored it, so it needs no loading.
        self._verified_checkpoint = -1  # the checkpoint whose state is known to be the fold's own
        self._unpublished = False  # since the fold was loaded; the store may fail in between
        self._checkpointer = checkpoints.Checkpointer(runtime, name)
        self._writes: list[Write] = []  # appended by this server, and not yet answered
        self._syncs: list[_Waiter] = []
        self._changed = asyncio.Event()
        self._watchers = 0
        self._running = False
        self._must_read_store = False  # It may hold other servers' writes.
        self._unreachable = False
        self._amend_error: HedgerowError | None = None
        self._amend_at = 0.0  # when to try again after that error

    @property
    def stale(self) -> bool:
        return self._unreachable or self._runtime.poll_timed_out

    @property
    def working(self) -> bool:
        return self._running or self._checkpointer.busy or self.appender.backlog.requests > 0

    @property
    def watched(self) -> bool:
        return self._watchers > 0

    @property
    def needed(self) -> bool:
        """Whether it must stay in memory: to work, to erase, or to report a failure and retry."""
        erasing = self._fold is not None and self._checkpointer.erasing
        return self.working or self.watched or erasing or self.load_failure.error is not None

    @property
    def nbytes(self) -> int:
        return self.published.nbytes if self.published else 0

    async def reach(self, min_revision: str, latest: bool) -> tuple[Published, bool]:
        """What is published once it includes a revision, and whether that may be stale."""
        wanted = Revision.parse(min_revision) if min_revision else None
        known = self.published
        if known and (wanted is None or known.includes(wanted)):
            pace = self._runtime.pace
            polled = self._runtime.now() - self.polled_at < pace.idle_seconds
            if (polled and not latest) or self._runtime.poll_timed_out:
                return known, self.stale
            timeout = pace.store_timeout_seconds if latest else pace.peek_timeout_seconds
            try:
                async with asyncio.timeout(timeout):
                    known = await self.sync()
            except StuckError:
                raise
            except (TimeoutError, UnavailableError):
                return known, True
        else:
            known = await self.sync()
        return self._including(wanted, known), False

    async def confirm(self, min_revision: str) -> Published:
        """As `reach`, but never stale: it waits to catch up, and raises without the store."""
        wanted = Revision.parse(min_revision) if min_revision else None
        return self._including(wanted, await self.sync())

    async def sync(self) -> Published:
        """Apply everything that the store holds now."""
        while True:
            waiter: _Waiter = asyncio.get_running_loop().create_future()
            self._syncs.append(waiter)
            self._wake(ask=True)
            if error := await waiter:
                raise copy_of(error)
            if self.published:
                return self.published

    async def sync_versions(self) -> Published:
        """As `sync`, but it also raises unless every automatic version has its final state."""
        self._amend_at = 0.0
        published = await self.sync()
        if self._amend_error:
            raise copy_of(self._amend_error)
        return published

    async def change(self, seen: Published) -> None:
        """Wait until something else is published."""
        self._watchers += 1
        try:
            while self.published is seen:
                await self._changed.wait()
        finally:
            self._watchers -= 1

    def note_head(self, head: Head | None) -> None:
        """Take a poll's answer as a hint only: it may be older than an append made since."""
        self._unreachable, self.polled_at = False, self._runtime.now()
        if self._must_read_store or self._differs(head):
            self._wake(ask=True)
        elif head:
            self.head = head
            self.start_due_work()

    def release(self) -> None:
        """Free the model now. This object is in a cycle, so it lasts until a full collection."""
        self._fold = self.published = None

    def note_no_answer(self) -> None:
        self._unreachable, self.polled_at = True, self._runtime.now()

    def start_due_work(self) -> None:
        """Start what has come due with time: a checkpoint, or another try at loading."""
        if self._fold and self._checkpointer.due and not self.stale:
            self._wake(ask=not self._runtime.closing)  # another server may have saved one
        elif self.load_failure.due or (self._fold and self._fold.replaced):
            self._wake(ask=True)

    async def repair(self) -> None:
        """Load the model now, and save a checkpoint from which stuck servers can go on."""
        self.load_failure.retry_at = 0
        await self.sync()
        await self._checkpointer.finished()
        self._checkpointer.wanted = True
        try:
            await self.sync()
            await self._checkpointer.finished()
        finally:
            self._checkpointer.wanted = False

    async def find_history(self, conditions: Conditions, recheck: bool) -> str | Learned:
        """The incarnation to append to, which a `Learn` begins if there is none.

        If a new model would learn nothing of that write, this makes none and returns the reply.
        """
        if self.published and not recheck:
            incarnation = self.published.revision.incarnation
            if conditions.known in (None, "", incarnation):
                return incarnation
        while True:
            try:
                incarnation = (await self.sync()).revision.incarnation
            except NotFoundError:
                await self._losses.refuse_unaware_writer(self._name, conditions.known, None)
                if conditions.reply_if_all_rejected is None:
                    raise
            else:
                await self._losses.refuse_unaware_writer(self._name, conditions.known, incarnation)
                if self.published:
                    return incarnation
                continue
            fold = checkpoints.first_fold(self._runtime, Model())
            memory.Check(self._runtime, self._name, fold.publish(), ())(conditions)
            if reply := await conditions.reply_if_all_rejected():
                return reply
            begun = await checkpoints.begin_history(self._runtime, self._name, fold, False)
            self._created = fold if begun and not self._fold else None

    def present_settings(self) -> Settings:
        assert self.published
        return self.published.view.settings

    def memory_check(self) -> Callable[[Conditions], None]:
        """Checks the next writes in turn, each on top of all that are not yet applied."""
        assert self.published
        ahead = (write.conditions for write in self._writes)
        return memory.Check(self._runtime, self._name, self.published, ahead)

    def appended(self, before: Head, writes: Sequence[Write]) -> None:
        """Take over writes that the store has put after this head."""
        revision = before.revision
        for write in writes:
            write.revision = revision = revision.after(write.key)
            write.saw_pending = before.pending > 0
        self._writes += writes
        others_wrote = self._differs(before)
        self.head = before._replace(revision=revision)
        self._unreachable, self.polled_at = False, self._runtime.now()
        self._wake(ask=others_wrote)

    def _including(self, wanted: Revision | None, known: Published) -> Published:
        if wanted and not known.includes(wanted):
            same = wanted.incarnation == known.revision.incarnation
            cause = "the store lost it, as in a failover" if same else "it is of another history"
            raise RevisionLostError(
                f"model {self._name!r} does not have revision {wanted}: {cause}."
                f" It is now at {known.revision}"
            )
        return known

    def _differs(self, head: Head | None) -> bool:
        return not (head and self.head and head.has_log_of(self.head))

    def _wake(self, ask: bool) -> None:
        self._must_read_store |= ask
        if not self._running:
            self._running = True
            self._runtime.spawn(self._run())

    async def _run(self) -> None:
        try:
            while True:
                done = await self._round()
                if not (self._syncs or self._writes or (done and self._must_read_store)):
                    return
        finally:
            self._running = False
            self._answer(self._syncs, UnavailableError("this server is shutting down"))
            self._fail(self._writes, UnavailableError("this server stopped during the write"))

    async def _round(self) -> bool:
        """Serve the syncs and writes that wait now. Returns False if they were failed."""
        syncs = self._syncs[:]
        failure: HedgerowError | None = None
        try:
            failure = await self._unexpired_failure()
            if not failure:
                await self._advance()
                self.load_failure.end()
        except (StuckError, DamagedError, VersionError) as error:
            failure = self._unload(self.load_failure.begin(error, self.head))
        except UnavailableError as error:
            failure = error
            self._unreachable = self._must_read_store = True
        except HedgerowError as error:
            failure = self._unload(error)
            self.load_failure.end()
        except Exception as error:
            failure = self._unload(
                self.load_failure.begin(stuck(self._name, "load it", error), self.head)
            )
        self._answer(syncs, failure)
        if failure:
            self._fail(self._writes, failure)
        return failure is None

    async def _unexpired_failure(self) -> HedgerowError | None:
        if not self.load_failure.error:
            return None
        self.head = (await self._runtime.store.heads([self._name])).get(self._name, self.head)
        return self.load_failure.error if self.load_failure.applies_at(self.head) else None

    async def _advance(self) -> None:
        writes = self._writes[:]
        own = {write.key: write.payload for write in writes}
        if self._must_read_store or self._fold is None:
            self._must_read_store = False
            fold = await self._catch_up(own)
            self._unreachable = False
            self._reply_to_applied(fold)
            self._fail(writes, UnavailableError("the store lost the write, as in a failover"))
            self._must_read_store |= self.head is None or self.head.revision != fold.revision
        elif records := self._next_own(self._fold):
            try:
                await self._apply(self._fold, records, own, publish_from=0)
            except _ReloadError:
                self._fold = None
                await self._catch_up(own)
        elif writes:
            self._must_read_store = True
        if self._fold:
            await self._amend_versions(self._fold)
            await self._checkpoint_if_due(self._fold)

    async def _amend_versions(self, fold: Fold) -> None:
        """Store the states that entries have replaced. Until then only the log has their rows."""
        if fold.replaced and self._runtime.now() < self._amend_at:
            return
        try:
            for version, state in list(fold.replaced.items()):
                await Versions(self._runtime, self._name).amend(version, state)
                del fold.replaced[version]
        except HedgerowError as error:
            if not self._amend_error:
                log.warning(
                    "model %s: %s lacks its last rows for now: %s", self._name, version, error
                )
            self._amend_error = copy_of(error)
            self._amend_at = self._runtime.now() + self._runtime.pace.checkpoint_retry_seconds
        else:
            self._amend_error = None

    async def _checkpoint_if_due(self, fold: Fold) -> None:
        if self._checkpointer.due and not fold.replaced:
            await self._checkpointer.begin(fold)

    def _next_own(self, fold: Fold) -> list[Record]:
        """This server's writes that follow the fold directly, with no other between."""
        revision, records = fold.revision, []
        for write in self._writes[: self._runtime.pace.group_entries]:
            revision = revision.after(write.key)
            if revision != write.revision:
                break
            records.append(Record(revision.sequence, revision.digest, write.key, write.size, False))
        return records

    async def _catch_up(self, own: Mapping[str, bytes]) -> Fold:
        """Reach the head that the store has now. `own` holds payloads that need no fetching."""
        failures: set[tuple[object, ...]] = set()
        while True:
            fold = self._fold or await self._load()
            start = fold.revision
            try:
                await self._follow(fold, own)
                return fold
            except _ReloadError as cause:
                self._fold = None
                if cause.count:
                    self._runtime.report(cause.count, self._name, f"{cause}; loading it again")
                failure = (start, fold.revision, str(cause), self.head)
                if self.head and failure in failures:
                    raise checkpoints.damaged(self._name, str(cause)) from None
                failures.add(failure)

    async def _load(self) -> Fold:
        begun, self._created = self._created, None
        try:
            fold = begun or await checkpoints.load(self._runtime, self._name)
        except NotFoundError:
            raise await self._losses.missing(self._name) from None
        await self._losses.found(self._name, fold.revision.incarnation)
        self._fold, self._created = fold, None  # One created meanwhile would be stale.
        self._runtime.counts[Count.LOADS] += 1
        self._verified_checkpoint, self._unpublished = fold.revision.sequence, True
        self._checkpointer.loaded()
        return fold

    async def _follow(self, fold: Fold, own: Mapping[str, bytes]) -> None:
        head, records = await self._read_log(fold)
        goal = head.revision.sequence  # fixed, or a busy writer would keep callers waiting for ever
        # Readers keep the old view during a replay, so that they are not sent back in time.
        publish_from = goal if self._unpublished else 0
        await self._compare_state(fold, head)
        if self._unpublished and not records:
            self._publish(fold, await self._runtime.apply(fold.publish, small=True))
        while fold.revision.sequence < goal:
            if not records:
                head, records = await self._read_log(fold)
                if head.revision.sequence < goal:
                    raise _ReloadError("its log has shrunk", Count.FOREIGN_HISTORIES)
            ahead = head.checkpoint - fold.revision.sequence
            await self._apply(fold, records[:ahead] if ahead > 0 else records, own, publish_from)
            await self._compare_state(fold, head)
            records = [record for record in records if record.sequence > fold.revision.sequence]

    async def _read_log(self, fold: Fold) -> tuple[Head, list[Record]]:
        """The head, and records that are checked to continue the fold's history."""
        ours, most = fold.revision, self._runtime.pace.group_entries
        found = await self._runtime.store.log(self._name, ours.sequence, most)
        if found is None:
            self.head = None
            raise _ReloadError("it is gone")
        head, records = found
        self.head, self.polled_at = head, self._runtime.now()
        self._checkpointer.saved(head.checkpoint)
        if head.revision.incarnation != ours.incarnation:
            raise _ReloadError("it was replaced")
        expected = range(ours.sequence + 1, min(head.revision.sequence, ours.sequence + most) + 1)
        if [record.sequence for record in records] != list(expected):
            raise _ReloadError(f"its log has a gap after entry {ours.sequence}", Count.GAPS)
        for record in records:
            ours = ours.after(record.key)
        theirs = records[-1].digest if records else head.revision.digest
        if ours.digest != theirs:
            cause = f"its log has another history than this server's {fold.revision}"
            raise _ReloadError(cause, Count.FOREIGN_HISTORIES)
        flagged = fold.quarantined + sum(record.quarantined for record in records)
        if ours == head.revision and flagged != head.quarantined:
            raise _ReloadError("its quarantined entries are not those that this server skipped")
        return found

    async def _compare_state(self, fold: Fold, head: Head) -> None:
        if head.checkpoint == fold.revision.sequence != self._verified_checkpoint:
            digest = await self._runtime.apply(lambda: fold.model.view().digest, small=True)
            if digest != head.state_digest:
                cause = f"the checkpoint at {head.checkpoint} differs from this server's state"
                raise _ReloadError(cause, Count.DIGEST_MISMATCHES)
            self._verified_checkpoint = head.checkpoint

    async def _apply(
        self, fold: Fold, records: Sequence[Record], own: Mapping[str, bytes], publish_from: int
    ) -> None:
        """Apply the first records: at least one, and no more than keeps the view recent."""
        runtime = self._runtime
        taken, size = [], 0
        for record in records:
            taken.append(record)
            size += record.size
            if size >= runtime.pace.apply_bytes:
                break
        payloads: dict[str, bytes | None] = {r.key: own[r.key] for r in taken if r.key in own}
        if missing := [r.key for r in taken if r.key not in payloads and not r.quarantined]:
            payloads.update(
                zip(missing, await runtime.store.blobs(self._name, missing), strict=True)
            )

        def work() -> tuple[Published | None, float]:
            began = runtime.now()
            fold.apply([(record, payloads.get(record.key)) for record in taken])
            seconds = runtime.now() - began
            return fold.publish() if fold.revision.sequence >= publish_from else None, seconds

        small = size <= runtime.pace.small_bytes
        observations = {write.key for write in self._writes if write.conditions.observes}
        try:
            if small and observations.issuperset(record.key for record in taken):
                published, seconds = work()  # A thread would cost more, and a caller waits.
            else:
                published, seconds = await runtime.apply(work, small=small)
        except EntryFailedError as failure:
            self._fold = None
            await self._quarantine_or_wait(failure)
            raise _ReloadError(f"entry {failure.revision.sequence} cannot be applied") from None
        await self._amend_versions(fold)
        self._checkpointer.applied(fold, seconds, size)
        if published:
            self._publish(fold, published)
        await self._checkpoint_if_due(fold)

    async def _quarantine_or_wait(self, failure: EntryFailedError) -> None:
        """Return once the entry need not be applied, or raise `StuckError`.

        The fault may be this server's alone, and another may have acknowledged the entry. So only
        the server that appended it may quarantine it, and only before it has replied.
        """
        runtime, revision = self._runtime, failure.revision
        # The first time, the server that appended it gets a moment to find the same fault.
        deadline = runtime.now() + (
            0 if self.load_failure.error else runtime.pace.store_timeout_seconds
        )
        while True:
            own = any(write.revision == revision for write in self._writes)
            if own:
                await runtime.store.quarantine(self._name, revision)
            found = await runtime.store.log(self._name, revision.sequence - 1, 1)
            if not found or found[0].revision.incarnation != revision.incarnation:
                return
            self.head, records = found
            if self.head.checkpoint >= revision.sequence:
                return
            if not records or records[0].digest != revision.digest:
                return
            if records[0].quarantined:
                if own:
                    runtime.counts[Count.QUARANTINES] += 1
                    message = "model %s: entry %d is quarantined"
                    log.error(message, self._name, revision.sequence, exc_info=failure.__cause__)
                return
            if runtime.now() >= deadline:
                self.load_failure.entry = revision.sequence
                raise stuck(self._name, f"apply entry {revision.sequence}", failure.__cause__)
            await asyncio.sleep(_QUARANTINE_POLL_SECONDS)

    def _publish(self, fold: Fold, published: Published) -> None:
        self._unpublished = False
        self._set_published(published)
        self._reply_to_applied(fold)

    def _set_published(self, published: Published | None) -> None:
        self.published = published
        self._changed.set()
        self._changed.clear()

    def _reply_to_applied(self, fold: Fold) -> None:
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
        self._fold = None
        self._set_published(None)
        return cause
