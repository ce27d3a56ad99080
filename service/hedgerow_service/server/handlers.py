"""A handler for each RPC: decode, ask the host, encode."""

import contextlib
import functools
import re
from collections.abc import AsyncIterator, Callable
from typing import TypeVar

from hedgerow.data.batch import Batch
from hedgerow.names import known_class
from hedgerow.reports import Update
from hedgerow.settings import Settings
from hedgerow.view import View
from hedgerow_service import limits
from hedgerow_service.errors import InputError
from hedgerow_service.host import Host
from hedgerow_service.host.reads import Proceed
from hedgerow_service.host.results import ConceptsPage, Current, LearnRequest
from hedgerow_service.server import replies
from hedgerow_service.server.access import Role
from hedgerow_service.server.calls import Call, Handler, Stream
from hedgerow_service.server.suspects import SUSPECTS_DEFAULT, find_suspects
from hedgerow_service.v1 import service_pb2 as pb
from hedgerow_service.v1.changes_pb2 import Action, Version
from hedgerow_service.v1.concepts_pb2 import FeatureKind
from hedgerow_service.v1.inspection_pb2 import Inspection
from hedgerow_service.wire import mirror
from hedgerow_service.wire.methods import FILE_PIECE_BYTES, METHODS
from hedgerow_service.wire.objects import read_objects, read_packed

_T = TypeVar("_T")

_BYTES_PER_VALUE = 16  # a name and a value in a map, or a short id
_BYTES_PER_CELL = 8
_HINT_WEIGHT = 10
_EXPLAINED_MARK_WEIGHT = 10
_TOWARD_MARK_WEIGHT = 100
_MARKS_COUNTED = (
    f"marks (rows times classes, times {_EXPLAINED_MARK_WEIGHT} with explain"
    f" or {_TOWARD_MARK_WEIGHT} with toward)"
)
_REVIEW_QUEUE_DEFAULT = 20


class Handlers:
    def __init__(self, host: Host) -> None:
        self._host = host

    def by_method(self) -> dict[str, Handler]:
        """Each RPC's handler behind its role. GetModel is served by `get_model`, and so on."""
        return {
            name: _authorized(name, getattr(self, re.sub(r"\B([A-Z])", r"_\1", name).lower()))
            for name in METHODS
        }

    async def create_model(self, call: Call, ask: pb.CreateModelRequest) -> pb.CreateModelResponse:
        kinds = mirror.enum_names(FeatureKind.DESCRIPTOR)
        declared = {name: kinds.get(kind, "") for name, kind in sorted(ask.declared.items())}
        settings = self._host.encoders.pinned(Settings.parse(ask.settings))
        current = await self._host.models.create(ask.model, settings, declared)
        return pb.CreateModelResponse(
            model=await self._in_thread(replies.model, ask.model, current)
        )

    async def get_model(self, call: Call, ask: pb.GetModelRequest) -> pb.GetModelResponse:
        # An old list of batches would have a file's rows learned twice.
        read = self._host.registry.confirm if ask.file_batches else self._host.registry.read
        current = await read(ask.model, ask.min_revision)
        return pb.GetModelResponse(
            model=await self._in_thread(replies.model, ask.model, current),
            file_batches=current.view.file_batches if ask.file_batches else (),
        )

    async def list_models(self, call: Call, ask: pb.ListModelsRequest) -> pb.ListModelsResponse:
        limits.check("page_size_max", ask.page_size, "models in a page")
        size, after = ask.page_size or limits.PAGE_SIZE_MAX, ask.page_token
        names: list[str] = []
        # The next page's token is a name, so it must be one that the caller may see.
        while len(names) <= size and (page := await self._host.models.names(after)):
            names += filter(call.grant.covers, page)
            after = page[-1]
        token = names[size - 1] if len(names) > size else ""
        return pb.ListModelsResponse(models=names[:size], next_page_token=token)

    async def delete_model(self, call: Call, ask: pb.DeleteModelRequest) -> pb.DeleteModelResponse:
        await self._host.models.delete(ask.model)
        return pb.DeleteModelResponse()

    async def learn(self, call: Call, ask: pb.LearnRequest) -> pb.LearnResponse:
        written = await self._host.learning.learn(*await self._learn_request(call, ask))
        return pb.LearnResponse(acknowledgement=replies.acknowledgement(written))

    async def learn_stream(self, call: Stream) -> None:
        async def requests() -> AsyncIterator[LearnRequest]:
            async for message in call.requests():
                yield await self._learn_request(call, message.request)

        async with contextlib.aclosing(self._host.learning.learn_stream(requests())) as stream:
            async for written in stream:
                acknowledgement = replies.acknowledgement(written)
                await call.reply(pb.LearnStreamResponse(acknowledgement=acknowledgement))

    async def classify(self, call: Call, ask: pb.ClassifyRequest) -> pb.ClassifyResponse:
        host, name = self._host, ask.model
        current = await host.registry.peek(name, ask.min_revision)
        marks = _check_question(ask, _count_rows(ask), current.view)
        batch = await self._batch(call, ask, labelled=False)
        if batch.ids is not None and any(batch.ids):
            call.grant.require(Role.WRITE, name)
        batch = await host.encoders.encoded(current.view, batch)
        alpha, strategy = ask.alpha if ask.HasField("alpha") else None, ask.strategy or None
        classified = await host.classifying.classify(name, batch, alpha, strategy, current=current)
        write = functools.partial(replies.answers, classified, ask)
        values = len(classified.answers.rejections)
        if flagged := len(classified.answers.flagged):
            # Each of their cells may earn a flag, whose hint is sought among all the model's names.
            values += call.request_bytes // _BYTES_PER_CELL * flagged // batch.rows
            values += len(current.view.frozen.feature_names) * _HINT_WEIGHT
        if ask.packed_answers:
            return await host.runtime.run(write, values, marks)
        reply = await host.runtime.run(write, values + marks)
        if ask.explain:
            await host.reads.in_steps(name, replies.add_answers(reply, classified, ask))
        if ask.toward:
            add = functools.partial(replies.add_toward, reply, classified.view, classified, ask)
            await host.reads.run(name, None, add)
        return reply

    async def classify_stream(self, call: Stream) -> None:
        async for message in call.requests():
            response = await self.classify(call, message.request)
            await call.reply(pb.ClassifyStreamResponse(response=response))

    async def label(self, call: Call, ask: pb.LabelRequest) -> pb.LabelResponse:
        limits.check("batch_rows_max", len(ask.labels), "labels")
        ids, labels = [one.id for one in ask.labels], [list(one.classes) for one in ask.labels]
        written = await self._host.labelling.by_id(
            ask.model,
            ids,
            labels,
            ask.request_id,
            known=_known(ask),
            only_if_pending=ask.only_if_pending,
        )
        return pb.LabelResponse(acknowledgement=replies.acknowledgement(written))

    async def label_older(self, call: Call, ask: pb.LabelOlderRequest) -> pb.LabelOlderResponse:
        if not ask.HasField("older_than_seconds"):
            raise InputError("give older_than_seconds; with 0, every waiting object is labelled")
        settled = await self._host.labelling.by_age(
            ask.model, ask.older_than_seconds, list(ask.classes)
        )
        return mirror.encode(settled, pb.LabelOlderResponse)

    async def forget(self, call: Call, ask: pb.ForgetRequest) -> pb.ForgetResponse:
        limits.check("batch_rows_max", len(ask.ids), "ids")
        erased = await self._host.forgetting.forget(
            ask.model, list(ask.ids), ask.request_id, known=_known(ask)
        )
        return mirror.encode(erased, pb.ForgetResponse)

    async def get_review_queue(
        self, call: Call, ask: pb.GetReviewQueueRequest
    ) -> pb.GetReviewQueueResponse:
        orders = mirror.enum_names(pb.ReviewOrder.DESCRIPTOR)
        if ask.order not in orders:
            raise InputError(f"this server knows no review order {ask.order}")
        queue = await self._host.review.queue(
            ask.model,
            ask.limit or _REVIEW_QUEUE_DEFAULT,
            by=orders[ask.order] or "doubt",
            class_name=ask.by_class,
            page_token=ask.page_token,
        )
        return await self._in_thread(replies.review_queue, queue)

    async def get_concepts(self, call: Call, ask: pb.GetConceptsRequest) -> pb.GetConceptsResponse:
        if ask.concept_tree or ask.HasField("class_tree"):
            if ask.class_name or ask.page_size or ask.page_token:
                raise InputError("class_name and paging are for concepts, not for a tree")
            current = await self._host.registry.read(ask.model, ask.min_revision)
            return await self._shared(ask, current, functools.partial(replies.tree, current, ask))
        if ask.format:
            raise InputError("format is for a tree; ask for class_tree or concept_tree too")
        page = await self._host.concepts.page(
            ask.model,
            ask.min_revision,
            class_name=ask.class_name,
            page_size=ask.page_size,
            page_token=ask.page_token,
        )
        return await self._shared(ask, page, functools.partial(replies.concepts, page, ask))

    async def get_stats(self, call: Call, ask: pb.GetStatsRequest) -> pb.GetStatsResponse:
        current = await self._host.registry.read(ask.model, ask.min_revision)
        counts = await self._host.review.counts(ask.model, current)
        return await self._shared(
            ask, current, lambda _: replies.stats(current, ask.history, *counts), counts
        )

    async def watch_events(self, call: Stream, ask: pb.WatchEventsRequest) -> None:
        await self._host.registry.read(ask.model, ask.min_revision)
        after = ask.after_event if ask.HasField("after_event") else None
        watching = self._host.events.watch(
            ask.model, after_event=after, after_revision=ask.after_revision
        )
        async with contextlib.aclosing(watching):
            while changes := await call.unless_draining(lambda: anext(watching, None)):
                await call.reply(
                    await self._in_thread(mirror.encode, changes, pb.WatchEventsResponse)
                )
                if ask.once:
                    return

    async def update_model(self, call: Call, ask: pb.UpdateModelRequest) -> pb.UpdateModelResponse:
        update = await self._in_thread(mirror.decode, ask.update, Update)
        written = await self._host.steering.update(
            ask.model, update, call.grant.name, ask.request_id
        )
        current = await self._host.registry.peek(ask.model, written.revision)
        return pb.UpdateModelResponse(
            model=await self._in_thread(replies.model, ask.model, current),
            action=mirror.encode(written.result, Action),
            duplicate=written.replayed,
        )

    async def get_suspects(self, call: Call, ask: pb.GetSuspectsRequest) -> pb.GetSuspectsResponse:
        current = await self._host.registry.read(ask.model, ask.min_revision)
        found = await find_suspects(self._host, ask.model, current, ask.limit or SUSPECTS_DEFAULT)
        return pb.GetSuspectsResponse(
            suspects=[mirror.encode(one, pb.Suspect) for one in found],
            revision=current.revision,
            stale=current.stale,
        )

    async def trial_update(self, call: Call, ask: pb.TrialUpdateRequest) -> pb.TrialUpdateResponse:
        update = await self._in_thread(mirror.decode, ask.update, Update)
        tried = await self._host.steering.trial(ask.model, update, ask.min_revision)
        return mirror.encode(tried, pb.TrialUpdateResponse)

    async def save_version(self, call: Call, ask: pb.SaveVersionRequest) -> pb.SaveVersionResponse:
        version = await self._host.steering.save(
            ask.model, ask.version, call.grant.name, ask.request_id
        )
        return pb.SaveVersionResponse(version=mirror.encode(version, Version))

    async def list_versions(
        self, call: Call, ask: pb.ListVersionsRequest
    ) -> pb.ListVersionsResponse:
        current = await self._host.registry.read(ask.model)
        versions = await self._host.steering.versions(limits.split_version(ask.model)[0])
        return await self._in_thread(replies.versions, versions, current)

    async def delete_version(
        self, call: Call, ask: pb.DeleteVersionRequest
    ) -> pb.DeleteVersionResponse:
        await self._host.steering.delete_version(ask.model, ask.version, call.grant.name)
        return pb.DeleteVersionResponse()

    async def rollback_model(
        self, call: Call, ask: pb.RollbackModelRequest
    ) -> pb.RollbackModelResponse:
        written = await self._host.steering.rollback(
            ask.model, ask.version, call.grant.name, ask.request_id
        )
        return pb.RollbackModelResponse(
            saved_as=written.result, revision=written.revision, duplicate=written.replayed
        )

    async def inspect_model(
        self, call: Call, ask: pb.InspectModelRequest
    ) -> pb.InspectModelResponse:
        found = await self._host.repairs.inspect(ask.model)
        return pb.InspectModelResponse(
            inspection=await self._in_thread(mirror.encode, found, Inspection)
        )

    async def repair_model(self, call: Call, ask: pb.RepairModelRequest) -> pb.RepairModelResponse:
        found = await self._host.repairs.repair(ask.model, ask.skip, call.grant.name)
        return pb.RepairModelResponse(
            inspection=await self._in_thread(mirror.encode, found, Inspection)
        )

    async def export_model(self, call: Stream, ask: pb.ExportModelRequest) -> None:
        data, revision = await self._host.models.export_model(
            ask.model, ask.min_revision, allow_stale=ask.allow_stale
        )
        for start in range(0, len(data), FILE_PIECE_BYTES):
            piece = data[start : start + FILE_PIECE_BYTES]
            await call.reply(pb.ExportModelResponse(data=piece, revision=revision))

    async def import_model(self, call: Stream) -> pb.ImportModelResponse:
        pieces = call.requests()
        first = await anext(pieces, None)
        if first is None:
            raise InputError("the import has no message, and so names no model")
        data = bytearray(first.data)
        async for piece in pieces:
            limits.check("import_bytes_max", len(data) + len(piece.data), "bytes")
            data += piece.data
        current = await self._host.models.import_model(
            first.model, bytes(data), replace=first.replace, by=call.grant.name
        )
        return pb.ImportModelResponse(
            model=await self._in_thread(replies.model, first.model, current)
        )

    async def _learn_request(self, call: Call, ask: pb.LearnRequest) -> LearnRequest:
        _count_rows(ask)
        batch = await self._batch(call, ask, labelled=True)
        return LearnRequest(ask.model, batch, ask.request_id, _known(ask))

    async def _batch(
        self, call: Call, ask: pb.LearnRequest | pb.ClassifyRequest, *, labelled: bool
    ) -> Batch:
        """Of a request whose rows have been counted."""
        if ask.HasField("packed"):
            read = functools.partial(read_packed, ask.packed, labelled=labelled)
            cells = call.request_bytes // _BYTES_PER_CELL
            return await self._host.runtime.run(
                read, len(ask.packed.ids) + len(ask.packed.columns), cells
            )
        read = functools.partial(read_objects, ask.objects, labelled=labelled)
        return await self._host.runtime.run(
            read, len(ask.objects) + call.request_bytes // _BYTES_PER_VALUE
        )

    async def _shared(
        self,
        ask: pb.GetConceptsRequest | pb.GetStatsRequest,
        source: Current | ConceptsPage,
        work: Callable[[Proceed], _T],
        also: object = None,
    ) -> _T:
        """Build a heavy reply in the model's turn, once for all who ask the same just now."""
        ask.ClearField("min_revision")
        key = ask.DESCRIPTOR.name, ask.SerializeToString(), source.revision, source.stale, also
        return await self._host.reads.run(ask.model, key, work)

    async def _in_thread(self, work: Callable[..., _T], *arguments: object) -> _T:
        return await self._host.runtime.compute(functools.partial(work, *arguments))


def _authorized(method: str, handler: Handler) -> Handler:
    async def serve(call: Call, *requests: object) -> object:
        for request in requests:  # With a stream of them, `Stream.requests` authorizes each.
            call.grant.authorize(method, request)
        return await handler(call, *requests)

    return serve


def _count_rows(ask: pb.LearnRequest | pb.ClassifyRequest) -> int:
    if ask.objects and ask.HasField("packed"):
        raise InputError("give objects or packed, not both")
    rows = len(ask.objects) or ask.packed.rows
    limits.check("batch_rows_max", rows, "rows")
    return rows


def _check_question(ask: pb.ClassifyRequest, rows: int, view: View) -> int:
    """Count the marks that are asked for, and refuse a reply far larger than its request."""
    marks = rows * max(1, len(view.classes))
    if ask.fixed and not ask.toward:
        raise InputError("fixed names the features that toward must not change; give toward too")
    if ask.packed_answers:
        if ask.explain or ask.toward:
            raise InputError("packed_answers has no room for explanations; leave out one of them")
        limits.check("packed_marks_max", marks, "marks (rows times classes)")
        return marks
    if ask.toward:
        known_class(ask.toward, view.classes)  # before any id is kept
        if unknown := sorted({*ask.fixed} - {one.name for one in view.features}):
            raise InputError(f"the model has no feature {unknown[0]!r:.80} to keep fixed")
    marks *= _TOWARD_MARK_WEIGHT if ask.toward else _EXPLAINED_MARK_WEIGHT if ask.explain else 1
    limits.check("marks_max", marks, _MARKS_COUNTED)
    return marks


def _known(ask: pb.LearnRequest | pb.LabelRequest | pb.ForgetRequest) -> str | None:
    return ask.known_revision if ask.HasField("known_revision") else None
