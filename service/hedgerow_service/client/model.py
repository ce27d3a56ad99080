"""Everything that a client can ask of one model."""

import contextlib
import itertools
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterable, Mapping
from typing import IO, Any, TypeVar

from hedgerow.data.batch import Batch
from hedgerow.names import canonical
from hedgerow.reports import Concept, Event, TreeNode
from hedgerow.results import Answer
from hedgerow.settings import Settings
from hedgerow_service.client import requests, transfers
from hedgerow_service.client.requests import Features, Id, Objects
from hedgerow_service.client.results import (
    Acknowledgement,
    AnswerArrays,
    AnswerList,
    Changes,
    ModelInfo,
    ModelStats,
    Pending,
)
from hedgerow_service.client.session import Session
from hedgerow_service.errors import (
    AlreadyExistsError,
    InputError,
    LimitError,
)
from hedgerow_service.v1 import service_pb2 as pb
from hedgerow_service.wire import mirror
from hedgerow_service.wire.answers import read_answer
from hedgerow_service.wire.methods import METHODS
from hedgerow_service.wire.objects import write_packed

_T = TypeVar("_T")
_R = TypeVar("_R", Acknowledgement, pb.ClassifyResponse)
_LEARN_AHEAD = 4  # requests in flight: enough to keep the store and the engine both busy


class AsyncModel:
    """A handle on a named model. A write that is repeated with its `request_id` applies once."""

    def __init__(self, session: Session, name: str) -> None:
        self.name = name
        self._session = session

    @property
    def revision(self) -> str:
        """Of this client's furthest write to the model; empty if it has made none."""
        return self._session.revision(self.name)

    async def create(
        self,
        settings: Settings | Mapping[str, Any] | None = None,
        declared: Mapping[str, str] | None = None,
        *,
        exist_ok: bool = False,
    ) -> ModelInfo:
        """Make the model. `declared` maps features to "numeric" or "nominal"."""
        try:
            request = requests.creating(self.name, settings, declared or {})
            return self._made(await self._session.call("CreateModel", request))
        except AlreadyExistsError:
            if not exist_ok:
                raise
        return await self.info()

    async def info(self) -> ModelInfo:
        """The model's settings, classes and features."""
        return ModelInfo._read((await self._read("GetModel")).model)

    async def delete(self) -> None:
        """Remove the model and all that it has learned."""
        await self._session.call("DeleteModel", pb.DeleteModelRequest(model=self.name))
        self._session.drop(self.name)

    async def learn(
        self, x: Features, label: object, *, id: Id | None = None, request_id: str | None = None
    ) -> Acknowledgement:
        """Learn one object, or raise `InputError`. A known `id` replaces its row."""
        request = pb.LearnRequest(
            model=self.name, request_id=next(requests.request_ids(request_id))
        )
        requests.add_object(request, x, id, label)
        return _accepted(Acknowledgement._join([await self._write("Learn", request)]))

    async def learn_many(
        self,
        objects: Objects,
        labels: Iterable[object] | None = None,
        ids: Iterable[Id | None] | None = None,
        *,
        request_id: str | None = None,
    ) -> Acknowledgement:
        """Learn mappings or a frame, in order. Bad rows are listed in `rejections`."""
        parts = requests.learning(self.name, objects, labels, ids, request_id)
        head = list(itertools.islice(parts, 2))
        if len(head) == 1:
            return Acknowledgement._join([await self._write("Learn", head[0].request)])
        replies = self._learn_parts(_each(itertools.chain(head, parts)))
        return Acknowledgement._join([reply async for reply in replies])

    async def learn_stream(
        self, batches: Iterable[tuple[Any, ...]] | AsyncIterable[tuple[Any, ...]]
    ) -> AsyncGenerator[Acknowledgement, None]:
        """Learn `(objects, labels)` or `(objects, labels, ids)` batches as you iterate."""
        sizes: deque[int] = deque()

        async def parts() -> AsyncIterator[pb.LearnStreamRequest]:
            async for batch in _each(batches):
                messages = list(requests.learning(self.name, *requests.learning_arguments(*batch)))
                sizes.append(len(messages))
                for message in messages:
                    yield message

        gathered = []
        async with contextlib.aclosing(self._learn_parts(parts())) as replies:
            async for reply in replies:
                gathered.append(reply)
                if len(gathered) == sizes[0]:
                    sizes.popleft()
                    yield Acknowledgement._join(gathered)
                    gathered = []

    async def classify(
        self,
        x: Features,
        *,
        id: Id | None = None,
        alpha: float | None = None,
        strategy: str | None = None,
        explain: bool = False,
        all_marks: bool = False,
    ) -> Answer:
        """Answer for one object. With an `id`, it waits for `label`."""
        request = self._asking(alpha, strategy, explain=explain, all_marks=all_marks)
        requests.add_object(request, x, id)
        return _only_answer(await self._session.call("Classify", request))

    async def classify_many(
        self,
        objects: Objects,
        ids: Iterable[Id | None] | None = None,
        *,
        alpha: float | None = None,
        strategy: str | None = None,
        explain: bool = False,
        all_marks: bool = False,
    ) -> AnswerList:
        """Answer for mappings or a frame. Bad rows are listed in the list's `rejections`."""
        answers = AnswerList()
        asking = self._asking(alpha, strategy, explain=explain, all_marks=all_marks)
        for batch in requests.batches(objects, None, ids):
            for reply in await self._classify_part(batch, asking):
                answers._add(reply)
        return answers

    async def classify_arrays(
        self,
        objects: Objects,
        ids: Iterable[Id | None] | None = None,
        *,
        alpha: float | None = None,
        strategy: str | None = None,
    ) -> AnswerArrays:
        """As `classify_many`, but far faster: numpy arrays, with every mark and no rules."""
        asking = self._asking(alpha, strategy, packed_answers=True)
        replies = []
        for batch in requests.batches(objects, None, ids):
            replies += await self._classify_part(batch, asking)
        return AnswerArrays._join(replies)

    async def classify_stream(
        self,
        objects: Iterable[Any] | AsyncIterable[Any],
        *,
        alpha: float | None = None,
        strategy: str | None = None,
        explain: bool = False,
        all_marks: bool = False,
    ) -> AsyncGenerator[Answer, None]:
        """Answer each object, or `(object, id)` pair, before taking the next, on one stream."""

        async def messages() -> AsyncIterator[pb.ClassifyStreamRequest]:
            async for one in _each(objects):
                request = self._asking(alpha, strategy, explain=explain, all_marks=all_marks)
                requests.add_object(request, *(one if isinstance(one, tuple) else (one, None)))
                yield pb.ClassifyStreamRequest(request=request)

        exchange = self._session.exchange("ClassifyStream", self.name, messages(), ahead=1)
        async with contextlib.aclosing(exchange) as replies:
            async for reply in replies:
                yield _only_answer(reply.response)

    async def label(
        self, id: Id, label: object, *, request_id: str | None = None
    ) -> Acknowledgement:
        """Give the true class of an object classified with `id`, or raise `InputError`."""
        return _accepted(await self.label_many({id: label}, request_id=request_id))

    async def label_many(
        self, labels: Mapping[Any, object], *, request_id: str | None = None
    ) -> Acknowledgement:
        """Label by id. Unknown and expired ids are listed in `rejections`."""
        parts = requests.labelling(self.name, labels, request_id)
        return Acknowledgement._join([await self._write("Label", part) for part in parts])

    async def forget(self, id: Id, *, request_id: str | None = None) -> bool:
        """Remove a learned row, and say whether the window held it."""
        return (await self.forget_many([id], request_id=request_id))[0]

    async def forget_many(self, ids: Iterable[Id], *, request_id: str | None = None) -> list[bool]:
        """Remove learned rows, and say of each whether the window held it."""
        found: list[bool] = []
        for part in requests.forgetting(self.name, ids, request_id):
            reply = await self._session.call("Forget", part)
            self._session.wrote(self.name, reply.revision)
            found += reply.found
        return found

    async def review_queue(self, limit: int = 20) -> list[Pending]:
        """The objects that wait for a label, least sure answer first."""
        reply = await self._session.call("GetReviewQueue", requests.reviewing(self.name, limit))
        return list(map(Pending._read, reply.pending))

    async def concepts(self) -> list[Concept]:
        """Each class as rules, with their support, exceptions and reference sets."""
        reply = await self._read("GetConcepts", reference_sets=True)
        return [mirror.decode(concept, Concept) for concept in reply.concepts]

    async def class_tree(self, name: object) -> TreeNode:
        """The tree that sets one class apart from the rest."""
        reply = await self._read("GetConcepts", class_tree=canonical(name))
        return mirror.decode(reply.tree, TreeNode)

    async def concept_tree(self) -> TreeNode:
        """The decision tree that is built from the concepts."""
        return mirror.decode((await self._read("GetConcepts", concept_tree=True)).tree, TreeNode)

    async def stats(self, *, history: bool = True) -> ModelStats:
        """Outcomes, rebuilds and answer quality."""
        reply = await self._read("GetStats", history=history)
        beside = {name: getattr(reply, name) for name in ("revision", "digest", "stale")}
        return mirror.decode(reply.stats, ModelStats, **beside)

    async def events(self, after: int = 0) -> list[Event]:
        """The rebuilds and drift alarms that are still kept, after the one numbered `after`."""
        request = self._watching(after, once=True)
        return [
            e async for changes in transfers.watch(self._session, request) for e in changes.events
        ]

    def watch(self, after: int | str | None = None) -> AsyncGenerator[Changes, None]:
        """Follow events from now, or after an event's number or a revision, across restarts."""
        return transfers.watch(self._session, self._watching(after))

    async def export_to(self, file: IO[bytes]) -> str:
        """Write the model to a binary file, and return its revision."""
        return await transfers.download(self._session, self._request("ExportModel"), file)

    async def import_from(self, file: IO[bytes], *, replace: bool = False) -> ModelInfo:
        """Make the model from an exported file."""
        return self._made(await transfers.upload(self._session, self.name, file, replace))

    def _made(self, reply: pb.CreateModelResponse | pb.ImportModelResponse) -> ModelInfo:
        self._session.wrote(self.name, reply.model.revision)
        return ModelInfo._read(reply.model)

    def _request(self, method: str, **fields: object) -> Any:
        """A read that sees this client's writes."""
        min_revision = self._session.min_revision(self.name)
        try:
            return METHODS[method].request(model=self.name, min_revision=min_revision, **fields)
        except (TypeError, ValueError) as error:
            raise InputError(f"an argument has the wrong type or range: {error}") from None

    async def _read(self, method: str, **fields: object) -> Any:
        return await self._session.call(method, self._request(method, **fields))

    def _watching(self, after: int | str | None, once: bool = False) -> Any:
        start = "after_revision" if isinstance(after, str) else "after_event"
        return self._request("WatchEvents", once=once, **{start: after})

    async def _write(self, method: str, request: pb.LearnRequest | pb.LabelRequest) -> Any:
        acknowledgement = (await self._session.call(method, request)).acknowledgement
        self._session.wrote(self.name, acknowledgement.revision)
        return acknowledgement

    async def _learn_parts(self, parts: AsyncIterator[Any]) -> AsyncGenerator[Any, None]:
        exchange = self._session.exchange("LearnStream", self.name, parts, _LEARN_AHEAD)
        async with contextlib.aclosing(exchange) as replies:
            async for reply in replies:
                self._session.wrote(self.name, reply.acknowledgement.revision)
                yield reply.acknowledgement

    def _asking(self, alpha: float | None, strategy: str | None, **more: bool) -> Any:
        return self._request("Classify", alpha=alpha, strategy=strategy, **more)

    async def _classify_part(self, batch: Batch, asking: pb.ClassifyRequest) -> list[Any]:
        """Only the server knows how many classes there are, and so how many rows fit a reply."""
        asking.ClearField("packed")
        write_packed(asking.packed, batch)
        try:
            return [await self._session.call("Classify", asking)]
        except LimitError:
            if batch.rows < 2:
                raise
        first, second = requests.halves(batch)
        return await self._classify_part(first, asking) + await self._classify_part(second, asking)


async def _each(items: Iterable[_T] | AsyncIterable[_T]) -> AsyncIterator[_T]:
    if isinstance(items, AsyncIterable):
        async for item in items:
            yield item
    else:
        for item in items:
            yield item


def _accepted(reply: _R) -> _R:
    for rejection in reply.rejections:
        raise InputError(f"field {rejection.field!r}: {rejection.cause}")
    return reply


def _only_answer(reply: pb.ClassifyResponse) -> Answer:
    return read_answer(_accepted(reply).answers[0], reply.revision, reply.stale)
