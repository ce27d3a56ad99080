"""A handler for each RPC: check the role, decode, ask the host, encode."""

import contextlib
import functools
from collections.abc import AsyncIterator, Callable
from typing import TypeVar

from hedgerow.data.batch import Batch
from hedgerow.settings import Settings
from hedgerow_service import limits
from hedgerow_service.errors import InputError
from hedgerow_service.host import Host
from hedgerow_service.host.results import LearnRequest
from hedgerow_service.server import replies
from hedgerow_service.server.access import Role
from hedgerow_service.server.calls import Call, Handler, Stream
from hedgerow_service.v1 import service_pb2 as pb
from hedgerow_service.v1.concepts_pb2 import FeatureKind
from hedgerow_service.wire import mirror
from hedgerow_service.wire.methods import FILE_PIECE_BYTES
from hedgerow_service.wire.objects import read_objects, read_packed

_T = TypeVar("_T")

_BYTES_PER_VALUE = 16  # a name and a value in a map, or a short id
_BYTES_PER_CELL = 8
_EXPLAINED_MARK_WEIGHT = 10
_REVIEW_QUEUE_DEFAULT = 20


class Handlers:
    def __init__(self, host: Host) -> None:
        self._host = host

    def by_method(self) -> dict[str, Handler]:
        return {
            "CreateModel": self.create_model,
            "GetModel": self.get_model,
            "ListModels": self.list_models,
            "DeleteModel": self.delete_model,
            "Learn": self.learn,
            "LearnStream": self.learn_stream,
            "Classify": self.classify,
            "ClassifyStream": self.classify_stream,
            "Label": self.label,
            "Forget": self.forget,
            "GetReviewQueue": self.get_review_queue,
            "GetConcepts": self.get_concepts,
            "GetStats": self.get_stats,
            "WatchEvents": self.watch_events,
            "ExportModel": self.export_model,
            "ImportModel": self.import_model,
        }

    async def create_model(self, call: Call, ask: pb.CreateModelRequest) -> pb.CreateModelResponse:
        call.grant.require(Role.WRITE, ask.model)
        kinds = mirror.enum_names(FeatureKind.DESCRIPTOR)
        declared = {name: kinds.get(kind, "") for name, kind in sorted(ask.declared.items())}
        current = await self._host.create(ask.model, Settings.parse(ask.settings), declared)
        return pb.CreateModelResponse(model=await self._slowly(replies.model, ask.model, current))

    async def get_model(self, call: Call, ask: pb.GetModelRequest) -> pb.GetModelResponse:
        call.grant.require(Role.READ, ask.model)
        current = await self._host.read(ask.model, ask.min_revision)
        return pb.GetModelResponse(model=await self._slowly(replies.model, ask.model, current))

    async def list_models(self, call: Call, ask: pb.ListModelsRequest) -> pb.ListModelsResponse:
        limits.check("page_size_max", ask.page_size, "models in a page")
        size, after = ask.page_size or limits.PAGE_SIZE_MAX, ask.page_token
        names: list[str] = []
        # The next page's token is a name, so it must be one that the caller may see.
        while len(names) <= size and (page := await self._host.names(after)):
            names += filter(call.grant.covers, page)
            after = page[-1]
        token = names[size - 1] if len(names) > size else ""
        return pb.ListModelsResponse(models=names[:size], next_page_token=token)

    async def delete_model(self, call: Call, ask: pb.DeleteModelRequest) -> pb.DeleteModelResponse:
        call.grant.require(Role.ADMIN, ask.model)
        await self._host.delete(ask.model)
        return pb.DeleteModelResponse()

    async def learn(self, call: Call, ask: pb.LearnRequest) -> pb.LearnResponse:
        written = await self._host.learn(*await self._learn_request(call, ask))
        return pb.LearnResponse(acknowledgement=replies.acknowledgement(written))

    async def learn_stream(self, call: Stream) -> None:
        async def requests() -> AsyncIterator[LearnRequest]:
            async for message in call.requests():
                yield await self._learn_request(call, message.request)

        async with contextlib.aclosing(self._host.learn_stream(requests())) as stream:
            async for written in stream:
                acknowledgement = replies.acknowledgement(written)
                await call.reply(pb.LearnStreamResponse(acknowledgement=acknowledgement))

    async def classify(self, call: Call, ask: pb.ClassifyRequest) -> pb.ClassifyResponse:
        name, min_revision = ask.model, ask.min_revision
        call.grant.require(Role.READ, name)
        if ask.explain and ask.packed_answers:
            raise InputError("packed_answers has no room for explanations; leave out one of them")
        alpha, strategy = ask.alpha if ask.HasField("alpha") else None, ask.strategy or None
        view = (await self._host.peek(name, min_revision)).view
        marks = _count_marks(ask, len(view.classes))
        batch = await self._batch(call, ask, labelled=False)
        if batch.ids is not None and any(batch.ids):
            call.grant.require(Role.WRITE, name)
        classified = await self._host.classify(name, batch, alpha, strategy, min_revision)
        write = functools.partial(replies.answers, classified, ask)
        if ask.packed_answers:
            return await self._host.run(write, len(classified.answers.flagged), marks)
        return await self._host.run(write, marks)

    async def classify_stream(self, call: Stream) -> None:
        async for message in call.requests():
            response = await self.classify(call, message.request)
            await call.reply(pb.ClassifyStreamResponse(response=response))

    async def label(self, call: Call, ask: pb.LabelRequest) -> pb.LabelResponse:
        call.grant.require(Role.WRITE, ask.model)
        limits.check("batch_rows_max", len(ask.labels), "labels")
        ids, labels = [one.id for one in ask.labels], [list(one.classes) for one in ask.labels]
        written = await self._host.label(ask.model, ids, labels, ask.request_id)
        return pb.LabelResponse(acknowledgement=replies.acknowledgement(written))

    async def forget(self, call: Call, ask: pb.ForgetRequest) -> pb.ForgetResponse:
        call.grant.require(Role.WRITE, ask.model)
        limits.check("batch_rows_max", len(ask.ids), "ids")
        written = await self._host.forget(ask.model, list(ask.ids), ask.request_id)
        return pb.ForgetResponse(found=written.result, revision=written.revision)

    async def get_review_queue(
        self, call: Call, ask: pb.GetReviewQueueRequest
    ) -> pb.GetReviewQueueResponse:
        call.grant.require(Role.READ, ask.model)
        queue = await self._host.review_queue(ask.model, ask.limit or _REVIEW_QUEUE_DEFAULT)
        return await self._slowly(replies.review_queue, queue)

    async def get_concepts(self, call: Call, ask: pb.GetConceptsRequest) -> pb.GetConceptsResponse:
        call.grant.require(Role.READ, ask.model)
        current = await self._host.read(ask.model, ask.min_revision)
        return await self._slowly(replies.concepts, current, ask)

    async def get_stats(self, call: Call, ask: pb.GetStatsRequest) -> pb.GetStatsResponse:
        call.grant.require(Role.READ, ask.model)
        current = await self._host.read(ask.model, ask.min_revision)
        return await self._slowly(replies.stats, current, ask.history)

    async def watch_events(self, call: Stream, ask: pb.WatchEventsRequest) -> None:
        call.grant.require(Role.READ, ask.model)
        await self._host.read(ask.model, ask.min_revision)
        after = ask.after_event if ask.HasField("after_event") else None
        watching = self._host.watch(ask.model, after_event=after, after_revision=ask.after_revision)
        async with contextlib.aclosing(watching):
            while changes := await call.unless_draining(lambda: anext(watching, None)):
                await call.reply(await self._slowly(mirror.encode, changes, pb.WatchEventsResponse))
                if ask.once:
                    return

    async def export_model(self, call: Stream, ask: pb.ExportModelRequest) -> None:
        call.grant.require(Role.ADMIN, ask.model)
        data, revision = await self._host.export_model(ask.model, ask.min_revision)
        for start in range(0, len(data), FILE_PIECE_BYTES):
            piece = data[start : start + FILE_PIECE_BYTES]
            await call.reply(pb.ExportModelResponse(data=piece, revision=revision))

    async def import_model(self, call: Stream) -> pb.ImportModelResponse:
        pieces = call.requests()
        first = await anext(pieces, pb.ImportModelRequest())
        call.grant.require(Role.ADMIN, first.model)
        data = bytearray(first.data)
        async for piece in pieces:
            limits.check("import_bytes_max", len(data) + len(piece.data), "bytes")
            data += piece.data
        current = await self._host.import_model(first.model, bytes(data), replace=first.replace)
        return pb.ImportModelResponse(model=await self._slowly(replies.model, first.model, current))

    async def _learn_request(self, call: Call, ask: pb.LearnRequest) -> LearnRequest:
        call.grant.require(Role.WRITE, ask.model)
        return LearnRequest(ask.model, await self._batch(call, ask, labelled=True), ask.request_id)

    async def _batch(
        self, call: Call, ask: pb.LearnRequest | pb.ClassifyRequest, *, labelled: bool
    ) -> Batch:
        _count_rows(ask)
        if ask.HasField("packed"):
            read = functools.partial(read_packed, ask.packed, labelled=labelled)
            cells = call.request_bytes // _BYTES_PER_CELL
            return await self._host.run(read, len(ask.packed.ids) + len(ask.packed.columns), cells)
        read = functools.partial(read_objects, ask.objects, labelled=labelled)
        return await self._host.run(read, len(ask.objects) + call.request_bytes // _BYTES_PER_VALUE)

    async def _slowly(self, work: Callable[..., _T], *arguments: object) -> _T:
        return await self._host.compute(functools.partial(work, *arguments))


def _count_rows(ask: pb.LearnRequest | pb.ClassifyRequest) -> int:
    if ask.objects and ask.HasField("packed"):
        raise InputError("give objects or packed, not both")
    rows = len(ask.objects) or ask.packed.rows
    limits.check("batch_rows_max", rows, "rows")
    return rows


def _count_marks(ask: pb.ClassifyRequest, classes: int) -> int:
    """Refuse a request whose reply would be far larger than itself."""
    marks = _count_rows(ask) * max(1, classes)
    if ask.packed_answers:
        limits.check("packed_marks_max", marks, "marks (rows times classes)")
        return marks
    marks *= _EXPLAINED_MARK_WEIGHT if ask.explain else 1
    limits.check("marks_max", marks, "marks (rows times classes; an explained one counts as ten)")
    return marks
