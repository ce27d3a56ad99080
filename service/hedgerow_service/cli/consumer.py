"""Learns a Redis Stream's messages exactly once.

A batch's name in the stream is its request id, and it is acknowledged only after it is learned. So
after any crash it is sent again, and the model knows whether it has had it. For the same reason
two consumers may safely work on one batch, and need no lock.
"""

import asyncio
import contextlib
import functools
import json
import signal
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from hedgerow.data.batch import Batch
from hedgerow.explain.render import counted
from hedgerow.settings import Settings
from hedgerow_service import Model, limits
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
from hedgerow_service.store.redis_stream import DELETED, Delivery, Letter, Message, Stream, size_of

_T = TypeVar("_T")

_ABANDONED_SECONDS = 30  # Another consumer's batch is taken over after this long.
_REPORT_SECONDS = 10
_RETRY_SECONDS = 0.5
_WARNINGS_MAX = 20  # No more are shown between two reports.


class _Schema(NamedTuple):
    """The parts of the model that decide how a message is read."""

    kinds: Mapping[str, str] | None
    settings: Settings


class _Job(NamedTuple):
    delivery: Delivery
    schema: _Schema  # The messages were read with this one.
    batch: Batch | InputError


class _Outcome(NamedTuple):
    causes: Mapping[int, str]  # Why each message was not learned, by its place in the batch.
    repeated: bool = False  # An earlier try had been learned.


class Consumer:
    def __init__(
        self, model: Model, stream: Stream, training: Training, dialect: Dialect, as_json: bool
    ) -> None:
        self._model, self._stream = model, stream
        self._roles, self._dialect, self._as_json = training.roles(), dialect, as_json
        self._destination = Destination(model, training)
        self._schema = _Schema(self._destination.kinds, self._destination.settings)
        self._batch_rows = BATCH_ROWS_MAX
        self._adopted: deque[str] = deque()
        self._looked_at = 0.0  # When we last looked for unfinished batches.
        self._must_recover = (
            True  # A crash or a failed call may have left our own batch unfinished.
        )
        self._counts: Counter[str] = Counter()
        self._warned: set[str] = set()
        self._reader(self._schema)  # This refuses options that the model contradicts.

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
            learning = asyncio.create_task(self._process(job))
            try:
                ahead = await self._retrying(lambda: self._next(wait=not once))
                await learning
            finally:
                learning.cancel()
            if once and not (job or ahead or self._must_recover):
                return
            job = ahead

    async def _next(self, wait: bool) -> _Job | None:
        if self._must_recover or time.monotonic() - self._looked_at > _ABANDONED_SECONDS / 2:
            idle = 0 if self._must_recover else _ABANDONED_SECONDS
            self._must_recover, self._looked_at = False, time.monotonic()
            found = await self._stream.unfinished(idle)
            self._adopted = deque(dict.fromkeys([*found, *self._adopted]))
        delivery = None
        while self._adopted and not delivery:
            delivery = await self._stream.again(self._adopted.popleft())
        trimmed = self._stream.trimmed
        delivery = delivery or await self._stream.take(self._batch_rows, wait)
        if lost := self._stream.trimmed - trimmed:
            self._warn(f"{counted(lost, 'message')} left the stream unread; trim it less")
        return delivery and self._read(delivery)

    def _reader(self, schema: _Schema) -> MessageReader:
        """A new one for each batch, so that no kind is kept from a message that was rejected."""
        return MessageReader(
            self._roles,
            self._dialect,
            self._warn,
            known=schema.kinds,
            multilabel=schema.settings.multilabel,
            advisers=schema.settings.advisers,
        )

    def _read(self, delivery: Delivery) -> _Job:
        schema, rows = self._schema, len(delivery.ids)
        too_large = _Job(delivery, schema, InputError("the batch is too large"))
        if not delivery.messages:
            return too_large
        reader = self._reader(schema)
        try:
            limits.check("message_bytes_max", size_of(delivery.messages[0]), "bytes")
            batch = reader.read(delivery.messages)
        except InputError as error:
            return _Job(delivery, schema, error)
        # The client would send a larger batch as several requests, which could fail apart.
        load = rows * (len(batch.columns) + 1) / BATCH_CELLS_MAX
        self._batch_rows = min(BATCH_ROWS_MAX, 1 + int(0.8 * rows / load))
        return too_large if load > 1 and rows > 1 else _Job(delivery, schema, batch)

    async def _process(self, job: _Job | None) -> None:
        if job is None:
            return
        name = job.delivery.name
        outcome = await self._retrying(lambda: asyncio.to_thread(self._learn, job))
        if outcome is not None:
            await self._finish(job.delivery, outcome)
            return
        halves, letters = await self._retrying(lambda: self._stream.split(name))
        self._count_rejected(letters)
        for half in halves:
            delivery = await self._retrying(functools.partial(self._stream.again, half))
            await self._process(delivery and self._read(delivery))

    def _learn(self, job: _Job) -> _Outcome | None:
        """None if the batch is refused as a whole, and must be split to find what is at fault."""
        with contextlib.suppress(NotFoundError):
            info = self._model.info()
            self._schema = _Schema(feature_kinds(info), info.settings)
        delivery, _, batch = job if job.schema == self._schema else self._read(job.delivery)
        try:
            if isinstance(batch, InputError):
                raise batch
            reply = self._model.learn_many(batch, request_id=delivery.name)
        except (InputError, QuarantinedError, AlreadyExistsError) as error:
            id_used = isinstance(error, RequestReusedError | AlreadyExistsError)
            if len(delivery.ids) == 1 and not id_used:
                return _Outcome({0: str(error)})
            if len(delivery.ids) > 1 and self._retire_request_id(delivery.name):
                return None
            # An earlier try was learned, though read otherwise, and its reply is not to be had.
            faults = () if isinstance(batch, InputError) else batch.unreadable
            return _Outcome({f.row: self._cause(f.field, f.cause) for f in faults}, repeated=True)
        for notice in reply.notices:
            self._warn(notice)
        causes = {one.row: self._cause(one.field, one.cause) for one in reply.rejections}
        return _Outcome(causes, reply.duplicate)

    def _retire_request_id(self, request_id: str) -> bool:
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
        causes = outcome.causes
        letters = [
            Letter(delivery.ids[place], causes[place] if message else DELETED, _as_json(message))
            for place, message in enumerate(delivery.messages)
            if place in causes or not message
        ]
        if await self._retrying(lambda: self._stream.finish(delivery.name, letters)):
            fate = "skipped" if outcome.repeated else "learned"
            self._counts[fate] += len(delivery.ids) - len(letters)
            self._count_rejected(letters)

    def _count_rejected(self, letters: Sequence[Letter]) -> None:
        self._counts["rejected"] += len(letters)
        for letter in letters[:_WARNINGS_MAX]:
            self._warn(f"message {letter.id} is in {self._stream.dead_letters}: {letter.cause}")

    async def _retrying(self, call: Callable[[], Awaitable[_T]]) -> _T:
        while True:
            try:
                return await call()
            except (UnavailableError, BusyError, StoreFullError) as error:
                self._warn(f"trying again, as {error}")
                self._must_recover = True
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
        return {**counts, "trimmed": self._stream.trimmed, "lag": lag}

    def _show(self, state: Mapping[str, int | None]) -> None:
        if self._as_json:
            print(json.dumps(state), flush=True)
            return
        counts, lag = self._counts, state["lag"]
        line = f"{self._model.name} learned {counted(counts['learned'], 'message')}"
        line += f"; {counts['skipped']:,} had been learned before" * bool(counts["skipped"])
        line += f"; {counts['rejected']:,} rejected" * bool(counts["rejected"])
        line += f"; {state['trimmed']:,} trimmed before delivery" * bool(state["trimmed"])
        terminal.say(f"{line}; lag {'unknown' if lag is None else format(lag, ',')}.")


def _as_json(message: Message) -> str:
    """Bytes that are not UTF-8 become escapes. A message past the size limit is not copied."""
    if size_of(message) > limits.MESSAGE_BYTES_MAX:
        return "{}"
    texts = [[part.decode(errors="surrogateescape") for part in pair] for pair in message.items()]
    return json.dumps(dict(texts))
