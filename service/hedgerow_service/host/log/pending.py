"""Objects that were classified with an id, kept outside the fold until their labels come."""

import asyncio
import functools
import itertools
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from hedgerow.explain.answers import Answers
from hedgerow.limits import NAME_LENGTH_MAX
from hedgerow.reports import Action
from hedgerow_service import limits
from hedgerow_service.errors import HedgerowError, InputError, LimitError, UnavailableError, copy_of
from hedgerow_service.host.log import entries, migrate, records
from hedgerow_service.host.runtime import Runtime
from hedgerow_service.results import Pending
from hedgerow_service.store.base import Held

Item = TypeVar("Item")

IDS_IN_CALL = 500  # Redis serves nobody else while a script runs


class _Piece(NamedTuple):
    """Objects on their way to the store."""

    objects: Sequence[Held]
    most: int  # the ids that the model may have with them
    outcome: asyncio.Future[bool | HedgerowError]


class PendingArea:
    def __init__(self, runtime: Runtime, ttl_seconds: float) -> None:
        if not ttl_seconds > 0:
            raise InputError(f"pending objects must be kept for over 0 seconds, not {ttl_seconds}")
        self._runtime = runtime
        self._queues: dict[str, deque[_Piece]] = {}  # by model
        self.ttl_ms = int(min(ttl_seconds, 1e12) * 1000)

    async def hold(self, name: str, ids: Sequence[str], answers: Answers, values: int) -> None:
        """`values` counts the objects' cells and marks."""
        now = self._runtime.unix_ms()
        objects = await self._runtime.run(lambda: self._encode(ids, answers, now), values)
        to_come = len(objects)
        for piece in _pieces(objects):
            to_come -= len(piece)  # leave room for them, so that a refusal comes before any write
            if not await self._keep(name, piece, limits.PENDING_IDS_MAX - to_come):
                raise LimitError(
                    f"a model keeps at most {limits.PENDING_IDS_MAX} objects waiting for a label"
                    " (pending_ids_max); label or forget some, or classify without ids"
                )

    async def find(self, name: str, ids: Sequence[str]) -> list[bytes | None]:
        now = self._runtime.unix_ms()
        found: list[bytes | None] = []
        size = 0
        for piece in _pieces(ids):
            held = await self._runtime.store.held(name, piece, now)
            size += sum(len(data) for data in held if data)
            entries.check_size(size)
            found += held
        return found

    async def release(self, name: str, ids: Sequence[str]) -> None:
        for piece in _pieces(ids):
            await self._runtime.store.release(name, piece)

    async def _keep(self, name: str, objects: Sequence[Held], most: int) -> bool:
        piece = _Piece(objects, most, asyncio.get_running_loop().create_future())
        if name not in self._queues:
            self._queues[name] = deque()
            self._runtime.spawn(self._send_all(name))
        self._queues[name].append(piece)
        outcome = await asyncio.shield(piece.outcome)
        if isinstance(outcome, HedgerowError):
            raise copy_of(outcome)
        return outcome

    async def _send_all(self, name: str) -> None:
        """Objects that arrive during one call to the store share the next."""
        queue = self._queues[name]
        failure: HedgerowError = UnavailableError("this server failed or stopped before the write")
        try:
            while queue:
                sizes = itertools.accumulate(len(piece.objects) for piece in queue)
                group = [one for one, size in zip(queue, sizes, strict=True) if size <= IDS_IN_CALL]
                together = len(group) > 1 and await self._send(name, group)
                for piece in group:  # Near the limit, some may fit though all do not.
                    piece.outcome.set_result(together or await self._send(name, [piece]))
                    queue.popleft()
        except HedgerowError as error:
            failure = error  # The pieces behind fail too, and do not each wait for a timeout.
        finally:
            for piece in self._queues.pop(name):
                piece.outcome.set_result(failure)

    async def _send(self, name: str, group: Sequence[_Piece]) -> bool:
        latest = {held.id: held for piece in group for held in piece.objects}
        most, runtime = min(piece.most for piece in group), self._runtime
        with runtime.noting_full_store(name):
            return await runtime.store.hold(name, list(latest.values()), runtime.unix_ms(), most)

    def _encode(self, ids: Sequence[str], answers: Answers, now: int) -> list[Held]:
        rejected = {rejection.row for rejection in answers.rejections}
        latest = {each: r for r, each in enumerate(ids) if each and r not in rejected}
        objects, checksum = [], _class_checksum(answers.classes)
        for each, row in latest.items():
            if len(each) > NAME_LENGTH_MAX:
                raise LimitError(
                    f"row {row}: an id may have {NAME_LENGTH_MAX} characters (name_length_max)"
                )
            chosen = np.flatnonzero(answers.chosen[row])
            ranked = chosen[np.argsort(-answers.scores[row, chosen], kind="stable")]
            classes = [answers.classes[index] for index in ranked]
            best = answers.classes[answers.best[row]] if answers.best[row] >= 0 else None
            doubt = float(answers.doubt[row])
            served = (classes, best, doubt, now, answers.receipt(row), checksum)
            data = records.seal(each, answers.features(row), *served)
            limits.check("pending_object_bytes_max", len(data), f"bytes in row {row}")
            objects.append(Held(each, data, doubt, now + self.ttl_ms))
        return objects


def decode(data: bytes) -> Pending:
    its_id, features, classes, best, doubt, unix_ms, *_ = migrate.pending(data)
    return Pending(its_id, features, tuple(classes), best, doubt, unix_ms)


def reader(
    classes: Sequence[str], actions: Sequence[Action]
) -> Callable[[bytes], tuple[Mapping[str, object], bytes]]:
    """Reads a pending object's features, and its receipt if that fits a model with these classes.

    A receipt lists classes by code, and an update, a rollback or an import may change the codes.
    """
    checksum_of = functools.cache(lambda count: _class_checksum(classes[:count]))

    def read(data: bytes) -> tuple[Mapping[str, object], bytes]:
        _, features, _, _, _, _, receipt, checksum = migrate.pending(data)
        fits = (
            checksum == checksum_of(checksum[0])
            if checksum
            else migrate.keeps_first_class_codes(actions)
        )
        return features, receipt if fits else b""

    return read


def _class_checksum(classes: Sequence[str]) -> list[int]:
    return [len(classes), zlib.crc32(records.pack(classes))]


def _pieces(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[start : start + IDS_IN_CALL] for start in range(0, len(items), IDS_IN_CALL))
