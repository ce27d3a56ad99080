"""A fold in the store: immutable parts, and a manifest that names and checks them.

A checkpoint reuses unchanged parts of the one before last, never of the last. So the two that
are kept share nothing, and one damaged part cannot spoil both. The first checkpoint after
a `Forget` is written twice and replaces both, which lets the store drop everything earlier.
"""

import asyncio
import contextlib
import hashlib
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from hedgerow.model import Model
from hedgerow_service import limits
from hedgerow_service.errors import DamagedError, SnapshotError, not_found
from hedgerow_service.host.log import migrate, records
from hedgerow_service.host.log.fold import Fold, Published
from hedgerow_service.host.log.forgotten import Forgotten
from hedgerow_service.host.log.ledger import Ledger, action_fields, action_of
from hedgerow_service.host.runtime import Count, Runtime
from hedgerow_service.revision import Revision
from hedgerow_service.store.base import Checkpoint

_LEDGER = "requests/"
_FORGOTTEN, _LABELLED = "forgotten_ids", "labelled_objects"
_BLOBS_IN_CALL = 64
_WORK_PER_SAVE = 10  # so that a large model spends at most a tenth of its time on checkpoints


class FoldState(NamedTuple):
    """A fold at one moment, which can be saved while the fold goes on."""

    published: Published
    quarantined: int
    erase_through: int
    parts: Mapping[str, bytes]  # of the state that is not the model's


class _Manifest(NamedTuple):
    revision: Sequence[object]
    inherited_events: int
    quarantined: int
    parts: Mapping[str, tuple[str, bytes]]  # each part's blob key and SHA-256
    actions: Sequence[Sequence[Any]]
    forgotten_dropped: int
    erase_through: int


def capture(fold: Fold) -> FoldState:
    parts = {f"{_LEDGER}{index}": chunk for index, chunk in fold.ledger.chunks().items()}
    parts |= {_FORGOTTEN: fold.forgotten.hashes, _LABELLED: fold.labelled}
    filled = {part: data for part, data in parts.items() if data}
    return FoldState(fold.publish(), fold.quarantined, fold.erase_through, filled)


class _Step(NamedTuple):
    """Entries up to a sequence, with the totals from before they were applied."""

    sequence: int
    at: float
    seconds_before: float
    bytes_before: int


class Checkpointer:
    """Decides when one model needs a checkpoint, and saves it while learning goes on."""

    def __init__(self, runtime: Runtime, name: str) -> None:
        self.wanted = False  # by an operator, whether or not one is due
        self._runtime = runtime
        self._name = name
        self._unsaved: deque[_Step] = deque()
        self._erasures: deque[_Step] = deque()  # those of the steps that forgot rows
        self._seconds = 0.0
        self._bytes = 0
        self._saved = 0
        self._save_seconds = 0.0
        self._refused_at: float | None = None
        self._saving: asyncio.Task[None] | None = None

    @property
    def busy(self) -> bool:
        return self._saving is not None and not self._saving.done()

    @property
    def erasing(self) -> bool:
        return bool(self._erasures)

    @property
    def due(self) -> bool:
        if self.busy or not self._unsaved:
            return False
        pace, now, first = self._runtime.pace, self._runtime.now(), self._unsaved[0]
        if self._refused_at is not None and now - self._refused_at < pace.checkpoint_retry_seconds:
            return False
        work = max(pace.checkpoint_work_seconds, _WORK_PER_SAVE * self._save_seconds)
        erase_after = max(pace.erase_seconds, _WORK_PER_SAVE * self._save_seconds)
        return (
            self._runtime.closing
            or (self.erasing and now - self._erasures[0].at >= erase_after)
            or self.wanted
            or self._seconds - first.seconds_before >= work
            or self._bytes - first.bytes_before >= pace.checkpoint_bytes
            or self._unsaved[-1].sequence - self._saved >= pace.checkpoint_entries
            or now - first.at >= pace.checkpoint_age_seconds
        )

    def loaded(self) -> None:
        self._unsaved.clear()
        self._erasures.clear()

    def applied(self, fold: Fold, seconds: float, size: int) -> None:
        step = _Step(fold.revision.sequence, self._runtime.now(), self._seconds, self._bytes)
        if step.sequence > self._saved:
            self._unsaved.append(step)
        if fold.erase_through > (self._erasures[-1].sequence if self._erasures else self._saved):
            self._erasures.append(step._replace(sequence=fold.erase_through))
        self._seconds += seconds
        self._bytes += size

    def saved(self, sequence: int) -> None:
        """Note the store's current checkpoint, whichever server made it."""
        self._saved = sequence
        for steps in self._unsaved, self._erasures:
            while steps and steps[0].sequence <= sequence:
                steps.popleft()

    async def begin(self, fold: Fold) -> None:
        """The fold must be left alone until this returns."""
        self.wanted = False
        image = await self._runtime.apply(lambda: capture(fold), small=True)
        self._saving = self._runtime.spawn(self._save(image))

    async def finished(self) -> None:
        if self._saving:
            await asyncio.wait([self._saving])

    async def _save(self, image: FoldState) -> None:
        runtime = self._runtime
        # A refusal may mean that a part to be reused is gone, so the next try sends them all.
        reuse, began = self._refused_at is None, runtime.now()
        try:
            taken = await save(runtime, self._name, image, reuse)
        except Exception as error:
            taken = False
            runtime.report(Count.CHECKPOINT_FAILURES, self._name, f"no checkpoint saved: {error!r}")
        self._refused_at = None if taken else runtime.now()
        if taken:
            self._save_seconds = runtime.now() - began
            runtime.counts[Count.CHECKPOINTS] += 1
            self.saved(image.published.revision.sequence)


def first_fold(runtime: Runtime, model: Model) -> Fold:
    """A model at the start of a new incarnation."""
    return Fold(model, Revision(runtime.token()), model.view().last_event)


async def begin_history(runtime: Runtime, name: str, fold: Fold, replace: bool | Revision) -> bool:
    """Store a first fold. False if the name is taken, and `replace` does not allow for that."""
    store, revision = runtime.store, fold.revision
    models = await store.count()
    if models >= limits.MODELS_MAX and not (await store.heads([name])).get(name):
        limits.check("models_max", models + 1, "models")
    checkpoint, blobs = await runtime.apply(
        lambda: _encode(capture(fold), revision.incarnation, None),
        small=not fold.model.view().learned,
    )
    with runtime.noting_full_store(name):
        return await store.create(name, revision, checkpoint, blobs, replace)


async def save(runtime: Runtime, name: str, image: FoldState, reuse: bool) -> bool:
    """Make an image the current checkpoint. False if the store has moved on and refuses it."""
    revision = image.published.revision
    found = await runtime.store.checkpoints(name)
    if found is None or found[0].checkpoint >= revision.sequence:
        return False
    head, (current, *older) = found
    token = runtime.token()
    base = older[0] if older and reuse else None
    checkpoint, blobs = await runtime.apply(lambda: _encode(image, token, base))
    spare = None
    if image.erase_through > head.checkpoint:
        spare, more = await runtime.apply(
            lambda: _encode(image, f"{token}-spare", current if reuse else None)
        )
        blobs |= more
    seen = head._replace(quarantined=image.quarantined)
    return await runtime.store.commit(name, revision, seen, checkpoint, blobs, spare)


async def load(runtime: Runtime, name: str) -> Fold:
    """The fold at the newest checkpoint that is whole."""
    while True:
        found = await runtime.store.checkpoints(name)
        if found is None:
            raise not_found(name)
        head, kept = found
        try:
            return await _load(runtime, name, kept[0])
        except SnapshotError as error:
            damage = f"the checkpoint at {head.checkpoint} is damaged: {error}"
        again = await runtime.store.checkpoints(name)
        if again is None or again[1][0] != kept[0]:
            continue  # it was not damaged, but replaced while it was being read
        runtime.report(Count.DAMAGED_CHECKPOINTS, name, damage)
        # The fault may be this server's, so nothing is discarded until the older one has loaded.
        with contextlib.suppress(SnapshotError):
            if len(kept) > 1:
                await _load(runtime, name, kept[1])
                await runtime.store.discard(name, head.revision.incarnation, head.checkpoint)
                continue
        again = await runtime.store.checkpoints(name)
        if again and again[1] == kept:
            raise damaged(name, damage)


def damaged(name: str, cause: str) -> DamagedError:
    return DamagedError(f"model {name!r} cannot be loaded, as {cause}; import a backup over it")


async def _load(runtime: Runtime, name: str, checkpoint: Checkpoint) -> Fold:
    manifest = _Manifest(*migrate.manifest(checkpoint.manifest))
    keys = [key for key, _ in manifest.parts.values()]
    blobs: list[bytes | None] = []
    for start in range(0, len(keys), _BLOBS_IN_CALL):
        blobs += await runtime.store.blobs(name, keys[start : start + _BLOBS_IN_CALL])
    small = sum(len(data) for data in blobs if data) <= runtime.pace.apply_bytes
    return await runtime.apply(lambda: _restore(manifest, blobs), small=small)


def _restore(manifest: _Manifest, blobs: Sequence[bytes | None]) -> Fold:
    parts = {}
    for (part, (_, checksum)), data in zip(manifest.parts.items(), blobs, strict=True):
        if data is None or hashlib.sha256(data).digest() != checksum:
            raise SnapshotError(f"its part {part} is missing or fails its checksum")
        parts[part] = data
    ledger = Ledger([parts.pop(part) for part in manifest.parts if part.startswith(_LEDGER)])
    forgotten = Forgotten(manifest.forgotten_dropped, parts.pop(_FORGOTTEN, b""))
    labelled = parts.pop(_LABELLED, b"")
    return Fold(
        Model.from_parts(parts),
        Revision._make(manifest.revision),
        manifest.inherited_events,
        manifest.quarantined,
        ledger,
        tuple(map(action_of, manifest.actions)),
        forgotten,
        manifest.erase_through,
        labelled,
    )


def _encode(
    image: FoldState, token: str, base: Checkpoint | None
) -> tuple[Checkpoint, dict[str, bytes]]:
    stored = _keys_by_checksum(base) if base else {}
    view, revision, _, inherited_events, _, actions, forgotten = image.published
    parts, blobs = {}, {}
    for part, data in (view.to_parts() | dict(image.parts)).items():
        checksum = hashlib.sha256(data).digest()
        if (key := stored.get(checksum)) is None:
            key = f"{part}@{token}"
            blobs[key] = data
        parts[part] = (key, checksum)
    manifest = _Manifest(
        revision,
        inherited_events,
        image.quarantined,
        parts,
        list(map(action_fields, actions)),
        forgotten.dropped,
        image.erase_through,
    )
    keys = tuple(key for key, _ in parts.values())
    return Checkpoint(revision.sequence, view.digest, records.seal(*manifest), keys), blobs


def _keys_by_checksum(checkpoint: Checkpoint) -> dict[bytes, str]:
    try:
        manifest = _Manifest(*migrate.manifest(checkpoint.manifest))
    except SnapshotError:
        return {}
    return {checksum: key for key, checksum in manifest.parts.values()}
