"""Keeps one fold in step with its log, and loads it anew whenever the two disagree."""

from collections.abc import Callable, Mapping, Sequence

from hedgerow_service.host import checkpoints, naming
from hedgerow_service.host.checkpointer import Checkpointer
from hedgerow_service.host.fold import EntryFailedError, Fold, Published
from hedgerow_service.host.runtime import Count, Runtime, log
from hedgerow_service.store.base import Head, Record


class _ReloadError(Exception):
    """The fold cannot go on from where it is."""

    def __init__(self, cause: str, count: Count | None = None) -> None:
        super().__init__(cause)
        self.count = count  # None if it is nothing out of the ordinary


class Follower:
    """Driven by one task at a time."""

    def __init__(
        self, runtime: Runtime, name: str, publish: Callable[[Fold, Published], None]
    ) -> None:
        self.fold: Fold | None = None
        self.head: Head | None = None  # the store's, when last heard of
        self.checkpointer = Checkpointer(runtime, name)
        self._runtime = runtime
        self._name = name
        self._publish = publish
        self._begun: Fold | None = None
        self._agreed = -1  # the checkpoint whose state is known to be the fold's own
        self._unpublished = False  # since the fold was loaded; the store may fail in between

    def begin_from(self, fold: Fold) -> None:
        """Spare the next load from reading back a fold that this server has just stored."""
        if self.fold is None:
            self._begun = fold

    async def apply_own(self, records: Sequence[Record], own: Mapping[str, bytes]) -> None:
        """Apply entries known to come next, without asking the store."""
        assert self.fold is not None
        try:
            await self._apply(self.fold, records, own, publish_from=0)
        except _ReloadError:
            self.fold = None
            await self.catch_up(own)

    async def catch_up(self, own: Mapping[str, bytes]) -> None:
        """Reach the head that the store has now. `own` holds payloads that need no fetching."""
        failures: set[tuple[object, ...]] = set()
        while True:
            fold = self.fold or await self._load()
            start = fold.revision
            try:
                await self._follow(fold, own)
                return
            except _ReloadError as cause:
                self.fold = None
                if cause.count:
                    self._runtime.report(cause.count, self._name, f"{cause}; loading it again")
                failure = (start, fold.revision, str(cause), self.head)
                if failure in failures:
                    raise checkpoints.damaged(self._name, str(cause)) from None
                failures.add(failure)

    async def _load(self) -> Fold:
        self.fold = fold = self._begun or await checkpoints.load(self._runtime, self._name)
        self._begun = None
        self._runtime.counts[Count.LOADS] += 1
        self._agreed, self._unpublished = fold.revision.sequence, True
        self.checkpointer.loaded()
        return fold

    def _show(self, fold: Fold, published: Published) -> None:
        self._unpublished = False
        self._publish(fold, published)

    async def _follow(self, fold: Fold, own: Mapping[str, bytes]) -> None:
        head, records = await self._read_log(fold)
        goal = head.revision.sequence  # fixed, or a busy writer would keep callers waiting for ever
        # Readers keep the old view during a replay, so that they are not sent back in time.
        publish_from = goal if self._unpublished else 0
        await self._compare_state(fold, head)
        if self._unpublished and not records:
            self._show(fold, await self._runtime.apply(fold.publish))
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
            raise naming.not_found(self._name)
        head, records = found
        self.head = head
        self.checkpointer.saved(head.checkpoint)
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
        if head.checkpoint == fold.revision.sequence != self._agreed:
            if await self._runtime.apply(lambda: fold.model.view().digest) != head.state_digest:
                cause = f"the checkpoint at {head.checkpoint} differs from this server's state"
                raise _ReloadError(cause, Count.DIGEST_MISMATCHES)
            self._agreed = head.checkpoint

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

        try:
            published, seconds = await runtime.apply(work)
        except EntryFailedError as failure:
            self.fold = None
            await self._quarantine(failure)
            raise _ReloadError(f"entry {failure.revision.sequence} cannot be applied") from None
        self.checkpointer.applied(fold.revision.sequence, seconds, size)
        if published:
            self._show(fold, published)
        if self.checkpointer.due:
            await self.checkpointer.begin(fold)

    async def _quarantine(self, failure: EntryFailedError) -> None:
        # The store ignores this if the entry was merely trimmed or lost while it was being read.
        store, sequence = self._runtime.store, failure.revision.sequence
        await store.quarantine(self._name, failure.revision)
        found = await store.log(self._name, sequence - 1, 1)
        if found and any(r.sequence == sequence and r.quarantined for r in found[1]):
            self._runtime.counts[Count.QUARANTINES] += 1
            message = "model %s: entry %d is quarantined"
            log.error(message, self._name, sequence, exc_info=failure.__cause__)
