"""Inspecting and repairing a stuck model."""

import contextlib

from hedgerow_service import limits
from hedgerow_service.errors import DamagedError, InputError, VersionError, not_found
from hedgerow_service.host.log import entries
from hedgerow_service.host.log.entries import Kind
from hedgerow_service.host.operations.steering import Steering
from hedgerow_service.host.replica.failures import StuckError
from hedgerow_service.host.replica.registry import Registry
from hedgerow_service.host.runtime import Count, Runtime, log
from hedgerow_service.results import Inspection, LogEntry
from hedgerow_service.revision import Revision
from hedgerow_service.store.base import Record

_ENTRIES_LISTED = 100


class Repairs:
    def __init__(self, runtime: Runtime, registry: Registry, steering: Steering) -> None:
        self._runtime, self._registry, self._steering = runtime, registry, steering

    async def inspect(self, name: str) -> Inspection:
        """A model's log and checkpoints, and this server's trouble with it. It loads nothing."""
        limits.check_model_name(name)
        runtime, replica = self._runtime, self._registry.loaded(name)
        stored = await runtime.store.checkpoints(name)
        stuck_at = replica.load_failure.entry if replica else 0
        found = stored and await runtime.store.log(
            name, stuck_at - 1 if stuck_at else stored[0].checkpoint, _ENTRIES_LISTED
        )
        if not (stored and found):
            raise not_found(name)
        head, records = found
        trouble = runtime.troubles.get(name)
        return Inspection(
            revision=str(head.revision),
            checkpoints=tuple(checkpoint.sequence for checkpoint in stored[1]),
            pending=head.pending,
            quarantined=head.quarantined,
            loaded=bool(replica and replica.published),
            memory_bytes=replica.nbytes if replica else 0,
            trouble=trouble.cause if trouble else "",
            stuck_at=stuck_at,
            entries=tuple([await _describe(runtime, name, record) for record in records]),
        )

    async def repair(self, name: str, skip: int = 0, by: str = "") -> Inspection:
        """Skip the entry `skip` for good, if it is not 0; then load the model and checkpoint it."""
        limits.check_model_name(name)
        if skip:
            await self._skip(name, skip)
        with contextlib.suppress(StuckError, DamagedError, VersionError):  # The reply reports it.
            await self._registry.get(name).repair()
        if skip:
            await self._steering.record(name, "repair", by, f"skipped entry {skip}")
        return await self.inspect(name)

    async def _skip(self, name: str, sequence: int) -> None:
        """Quarantine an entry, even though it may have been acknowledged."""
        runtime, replica = self._runtime, self._registry.loaded(name)
        found = await runtime.store.log(name, max(0, sequence - 1), 1)
        if not found:
            raise not_found(name)
        head, records = found
        if not head.checkpoint < sequence <= head.revision.sequence or not records:
            raise InputError(
                f"entry {sequence} cannot be skipped: the log ends at {head.revision.sequence}, and"
                f" the checkpoint includes all up to {head.checkpoint}"
            )
        if records[0].quarantined:
            return
        revision = Revision(head.revision.incarnation, sequence, records[0].digest)
        if replica and replica.published and replica.published.includes(revision):
            raise InputError(
                f"this server has applied entry {sequence}, so it need not be lost: repair the"
                " model here without skipping, and the other servers go on from its checkpoint"
            )
        await runtime.store.quarantine(name, revision)
        runtime.counts[Count.QUARANTINES] += 1
        log.error("model %s: entry %d is quarantined by an operator", name, sequence)


async def _describe(runtime: Runtime, name: str, record: Record) -> LogEntry:
    [payload] = await runtime.store.blobs(name, [record.key])
    try:
        entry = await runtime.run(lambda: entries.decode(payload or b""), cells=record.size // 8)
        kind = Kind(entry.kind).name.lower().partition("_")[0]
        about = kind, entry.unix_ms, record.size, entry.request_id
    except Exception:  # Whatever fails in applying it may fail here too.
        about = "unreadable", 0, record.size, ""
    return LogEntry(record.sequence, *about, record.quarantined)
