"""Learns a Redis Stream's messages exactly once.

A batch's name in the stream is its request id, and it is acknowledged only after it is learned. So
after any crash it is sent again, and the model knows whether it has had it. For the same reason
two consumers may safely work on one batch, and need no lock.
"""

import asyncio
import contextlib
import json
import signal
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple, TypeVar

from hedgerow.data.batch import Batch
from hedgerow.explain.render import counted
from hedgerow.settings import Settings
from hedgerow_service import Model
from hedgerow_service.cli import terminal
from hedgerow_service.cli.files.messages import MessageReader
from hedgerow_service.cli.files.options import Dialect
from hedgerow_service.cli.files.source import BATCH_CELLS_MAX, BATCH_ROWS_MAX
from hedgerow_service.cli.flags import Training
from hedgerow_service.cli.learning import Destination
from hedgerow_service.cli.models import feature_kinds
from hedgerow_service.errors import (
    AlreadyExistsError,
    BusyError,
    InputError,
    NotFoundError,
    QuarantinedError,
    RequestReusedError,
    StoreFullError,
    UnavailableError,
)
from hedgerow_service.store.redis_stream import Delivery, Letter, Stream

_T = TypeVar("_T")

_BATCH_BYTES_MAX = 4 << 20
_ABANDONED_SECONDS = 30  # after which another consumer's batch is taken over
_REPORT_SECONDS = 10
_RETRY_SECONDS = 0.5
_WARNINGS_MAX = 20  # between two reports
_DELETED = "it was deleted from the stream before it was known to be learned"


class _Known(NamedTuple):
    """What of the model decides how a message is read."""

    kinds: Mapping[str, str] | None
    settings: Settings


class _Job(NamedTuple):
    delivery: Delivery
    known: _Known  # when the messages were read
    batch: Batch | InputError


class _Outcome(NamedTuple):
    causes: Mapping[int, str]  # of the messages that were not learned, by their place
    repeated: bool = False  # an earlier try had been learned


class Consumer:
    def __init__(
        self, model: Model, stream: Stream, training: Training, dialect: Dialect, as_json: bool
    ) -> None:
        self._model, self._stream = model, stream
        self._roles, self._dialect, self._as_json = training.roles(), dialect, as_json
        self._destination = Destination(model, training)
        self._known = _Known(self._destination.kinds, self._destination.settings)
        self._batch_rows = BATCH_ROWS_MAX
        self._adopted: deque[str] = deque()
        self._looked_at = 0.0  # for unfinished batches
        self._unsure = True  # a crash or a failed call may have left a batch of our own unfinished
        self._counts: Counter[str] = Counter()
        self._warned: set[str] = set()
        self._reader(self._known)  # refuses options that the model contradicts

    def run(self, once: bool) -> None:
        """Until SIGTERM or Ctrl-C, or with `once` until no message is left."""
        asyncio.run(self._run(once))

    async def _run(self, once: bool) -> None:
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(self._stream.close)
            if not await self._stream.open():
                terminal.warn("the stream did not exist, so it starts empty")
            self._destination.create()
            work = asyncio.create_task(self._consume(once))
            loop = asyncio.get_running_loop()
            for number in signal.SIGTERM, signal.SIGINT:
                before = signal.signal(number, lambda *_: loop.call_soon_threadsafe(work.cancel))
                stack.callback(signal.signal, number, before)
            shown = None
            while not (await asyncio.wait([work], timeout=_REPORT_SECONDS))[0]:
                if (state := await self._state()) != shown or state["lag"]:
                    self._show(shown := state)
                    self._warned.clear()
            if not work.cancelled():
                work.result()
            self._show(await self._state())

    async def _consume(self, once: bool) -> None:
        """Each batch is read while the one before it is being learned."""
        job = None
        while True:
            learning = asyncio.create_task(self._settle(job))
            try:
                ahead = await self._patiently(lambda: self._next(wait=not once))
                await learning
            finally:
                learning.cancel()
            if once and not (job or ahead or self._unsure):
                return
            job = ahead

    async def _next(self, wait: bool) -> _Job | None:
        if self._unsure or time.monotonic() - self._looked_at > _ABANDONED_SECONDS / 2:
            idle = 0 if self._unsure else _ABANDONED_SECONDS
            self._unsure, self._looked_at = False, time.monotonic()
            found = await self._stream.unfinished(idle)
            self._adopted = deque(dict.fromkeys([*found, *self._adopted]))
        delivery = None
        while self._adopted and not delivery:
            delivery = await self._stream.again(self._adopted.popleft())
        delivery = delivery or await self._stream.take(self._batch_rows, wait)
        return delivery and self._read(delivery)

    def _reader(self, known: _Known) -> MessageReader:
        """A new one for each batch, so that no kind is kept from a message that was rejected."""
        return MessageReader(
            self._roles,
            self._dialect,
            self._warn,
            known=known.kinds,
            multilabel=known.settings.multilabel,
            advisers=known.settings.advisers,
        )

    def _read(self, delivery: Delivery) -> _Job:
        known, rows = self._known, len(delivery.ids)
        reader = self._reader(known)
        try:
            batch = reader.read(delivery.messages)
        except InputError as error:
            return _Job(delivery, known, error)
        # The client would send a larger batch as several requests, which could fail apart.
        size = sum(sum(map(len, message.values())) for message in delivery.messages)
        load = max(size / _BATCH_BYTES_MAX, rows * (len(batch.columns) + 1) / BATCH_CELLS_MAX)
        self._batch_rows = min(BATCH_ROWS_MAX, 1 + int(0.8 * rows / load))
        too_large = load > 1 and rows > 1
        return _Job(delivery, known, InputError("the batch is too large") if too_large else batch)

    async def _settle(self, job: _Job | None) -> None:
        if job is None:
            return
        name = job.delivery.name
        outcome = await self._patiently(lambda: asyncio.to_thread(self._learn, job))
        if outcome is not None:
            await self._finish(job.delivery, outcome)
            return
        for half in await self._patiently(lambda: self._stream.split(name)):
            delivery = await self._again(half)
            await self._settle(delivery and self._read(delivery))
        if deleted := await self._again(name):
            await self._finish(deleted, _Outcome({}))

    def _learn(self, job: _Job) -> _Outcome | None:
        """None if the batch is refused as a whole, and must be split to find what is at fault."""
        with contextlib.suppress(NotFoundError):
            info = self._model.info()
            self._known = _Known(feature_kinds(info), info.settings)
        delivery, _, batch = job if job.known == self._known else self._read(job.delivery)
        try:
            if isinstance(batch, InputError):
                raise batch
            reply = self._model.learn_many(batch, request_id=delivery.name)
        except (InputError, QuarantinedError, AlreadyExistsError) as error:
            id_used = isinstance(error, RequestReusedError | AlreadyExistsError)
            if len(delivery.ids) == 1 and not id_used:
                return _Outcome({0: str(error)})
            if len(delivery.ids) > 1 and self._give_up_id(delivery.name):
                return None
            # An earlier try was learned, though read otherwise, and its reply is not to be had.
            faults = () if isinstance(batch, InputError) else batch.unreadable
            return _Outcome({f.row: self._cause(f.field, f.cause) for f in faults}, repeated=True)
        for notice in reply.notices:
            self._warn(notice)
        causes = {one.row: self._cause(one.field, one.cause) for one in reply.rejections}
        return _Outcome(causes, reply.duplicate)

    def _give_up_id(self, request_id: str) -> bool:
        """Spend a request id on a write that changes nothing. False if it had learned a batch.

        After this, no late or repeated try can learn the whole batch beside its halves.
        """
        try:
            self._model.forget(request_id, request_id=request_id)
        except RequestReusedError:
            return False
        except (NotFoundError, AlreadyExistsError):
            pass
        return True

    def _cause(self, field: str, cause: str) -> str:
        column = {"label": self._roles.target, "id": self._roles.id}.get(field) or field
        return f"field {column!r}: {cause}" if column else cause

    async def _finish(self, delivery: Delivery, outcome: _Outcome) -> None:
        letters = [
            Letter(its_id, outcome.causes[place] if message else _DELETED, _as_json(message))
            for place, (its_id, message) in enumerate(zip(*delivery[1:], strict=True))
            if place in outcome.causes or not message
        ]
        if await self._patiently(lambda: self._stream.finish(delivery.name, letters)):
            fate = "skipped" if outcome.repeated else "learned"
            self._counts.update({fate: len(delivery.ids) - len(letters), "rejected": len(letters)})
            for letter in letters[:_WARNINGS_MAX]:
                self._warn(f"message {letter.id} is in {self._stream.dead_letters}: {letter.cause}")

    async def _again(self, name: str) -> Delivery | None:
        return await self._patiently(lambda: self._stream.again(name))

    async def _patiently(self, call: Callable[[], Awaitable[_T]]) -> _T:
        while True:
            try:
                return await call()
            except (UnavailableError, BusyError, StoreFullError) as error:
                self._warn(f"trying again, as {error}")
                self._unsure = True
            await asyncio.sleep(_RETRY_SECONDS)

    def _warn(self, text: str) -> None:
        if text not in self._warned and len(self._warned) < _WARNINGS_MAX:
            self._warned.add(text)
            terminal.warn(text)

    async def _state(self) -> dict[str, int | None]:
        lag = None
        with contextlib.suppress(UnavailableError):
            lag = await self._stream.lag()
        counts = {fate: self._counts[fate] for fate in ("learned", "skipped", "rejected")}
        return {**counts, "lag": lag}

    def _show(self, state: Mapping[str, int | None]) -> None:
        if self._as_json:
            print(json.dumps(state), flush=True)
            return
        counts, lag = self._counts, state["lag"]
        line = f"{self._model.name} learned {counted(counts['learned'], 'message')}"
        line += f"; {counts['skipped']:,} had been learned before" * bool(counts["skipped"])
        line += f"; {counts['rejected']:,} rejected" * bool(counts["rejected"])
        terminal.say(f"{line}; lag {'unknown' if lag is None else format(lag, ',')}.")


def _as_json(message: Mapping[bytes, bytes]) -> str:
    """Bytes that are not UTF-8 become escapes, so that nothing of the message is lost."""
    texts = [[part.decode(errors="surrogateescape") for part in pair] for pair in message.items()]
    return json.dumps(dict(texts))
