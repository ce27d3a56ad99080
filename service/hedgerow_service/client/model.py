"""Everything that a client can ask of one model."""

import contextlib
import dataclasses
import itertools
import numbers
import re
import sys
import warnings
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterable, Mapping
from datetime import timedelta
from typing import Any, TypeVar

from hedgerow.data.batch import Batch
from hedgerow.names import canonical, class_names, members
from hedgerow.reports import Action, Concept, Event, Suspect, TreeNode, Trial, Version
from hedgerow.results import Answer
from hedgerow.settings import Settings
from hedgerow.updates import update_from
from hedgerow_service import limits
from hedgerow_service.client import requests, transfers
from hedgerow_service.client.requests import Features, Id, Names, Objects
from hedgerow_service.client.results import (
    Acknowledgement,
    AnswerArrays,
    AnswerList,
    Forgotten,
    ModelInfo,
    ModelStats,
    Settled,
    Updated,
    read_pending,
)
from hedgerow_service.client.session import Session
from hedgerow_service.errors import AlreadyExistsError, InputError, LimitError
from hedgerow_service.results import Changes, Inspection, Pending
from hedgerow_service.v1 import service_pb2 as pb
from hedgerow_service.v1.changes_pb2 import Update
from hedgerow_service.wire import mirror
from hedgerow_service.wire.answers import read_answer
from hedgerow_service.wire.objects import write_batch

_T = TypeVar("_T")
_R = TypeVar("_R", Acknowledgement, pb.ClassifyResponse)
_LEARN_AHEAD = 4  # This many requests in flight keep both the store and the engine busy.
_SAVED_AS = re.compile(r"; the state before it is saved as (\S+)$")  # It ends an action's text.


class AsyncModel:
    """A handle on a named model. A write that is repeated with its `request_id` applies once."""

    def __init__(self, session: Session, name: str) -> None:
        self.name = name
        self._session = session

    @property
    def revision(self) -> str:
        """The revision of this client's latest write to the model; empty if it has made none."""
        return self._session.revision(self.name)

    async def create(
        self,
        settings: Settings | Mapping[str, Any] | None = None,
        declared: Mapping[str, str] | None = None,
        *,
        exist_ok: bool = False,
    ) -> ModelInfo:
        """Make the model. `declared` maps features to "numeric", "nominal", "time" or "text".

        With `exist_ok`, a model that exists is left as it is, with a warning if it differs.
        """
        parsed = settings if isinstance(settings, Settings) else Settings.parse(settings or {})
        asked = parsed.as_text()
        if not isinstance(settings, Settings):
            asked = {name: asked[name] for name in settings or {}}
        try:
            request = requests.creating(self.name, asked, declared or {})
            return self._changed(await self._session.call("CreateModel", request))
        except AlreadyExistsError:
            if not exist_ok:
                raise
        info = await self.info()
        if differences := info._differences(asked, declared or {}):
            message = f"model {self.name!r} exists already, and keeps {', '.join(differences)}"
            warnings.warn(message, stacklevel=self._session.transport.caller_depth)
        return info

    async def info(self) -> ModelInfo:
        """The model's settings, classes and features."""
        return ModelInfo._read((await self._read("GetModel")).model)

    async def file_batches(self) -> list[str]:
        """The request ids by which `hedgerow learn` knows the rows that the model has."""
        return list((await self._read("GetModel", file_batches=True)).file_batches)

    async def delete(self) -> None:
        """Remove the model and all that it has learned."""
        await self._call("DeleteModel")
        self._session.clear_revision(self.name)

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
        """Learn mappings, a frame or an array, in order. Bad rows are listed in `rejections`."""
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
        toward: object = None,
        fixed: Names = (),
    ) -> Answer:
        """Answer for one object. With an `id`, it waits for `label`.

        With a class as `toward`, the answer has the smallest change that would earn it a yes,
        and that leaves the `fixed` features as they are.
        """
        request = self._classify_request(
            alpha, strategy, toward, fixed, explain=explain, all_marks=all_marks
        )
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
        toward: object = None,
        fixed: Names = (),
    ) -> AnswerList:
        """Answer for mappings, a frame or an array. Bad rows are in the list's `rejections`."""
        answers = AnswerList()
        request = self._classify_request(
            alpha, strategy, toward, fixed, explain=explain, all_marks=all_marks
        )
        for batch in requests.batches(objects, None, ids):
            for reply in await self._classify_part(batch, request):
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
        request = self._classify_request(alpha, strategy, None, packed_answers=True)
        replies = []
        for batch in requests.batches(objects, None, ids):
            replies += await self._classify_part(batch, request)
        return AnswerArrays._join(replies)

    async def classify_stream(
        self,
        objects: Iterable[Any] | AsyncIterable[Any],
        *,
        alpha: float | None = None,
        strategy: str | None = None,
        explain: bool = False,
        all_marks: bool = False,
        toward: object = None,
        fixed: Names = (),
    ) -> AsyncGenerator[Answer, None]:
        """Answer each object, or `(object, id)` pair, before taking the next, on one stream."""

        async def messages() -> AsyncIterator[pb.ClassifyStreamRequest]:
            async for one in _each(objects):
                request = self._classify_request(
                    alpha, strategy, toward, fixed, explain=explain, all_marks=all_marks
                )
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
        self,
        labels: Mapping[Any, object],
        *,
        only_if_pending: bool = False,
        request_id: str | None = None,
    ) -> Acknowledgement:
        """Label by id. Unknown and expired ids are listed in `rejections`.

        With `only_if_pending`, so are ids that have a label already.
        """
        parts = requests.labelling(self.name, labels, only_if_pending, request_id)
        return Acknowledgement._join([await self._write("Label", part) for part in parts])

    async def label_older(self, age: float | timedelta, label: object) -> Settled:
        """Label every object that has waited for at least `age`, in seconds if it is a number."""
        seconds = age.total_seconds() if isinstance(age, timedelta) else age
        learned = rejected = 0
        while True:
            reply = await self._call(
                "LabelOlder", older_than_seconds=seconds, classes=class_names(label)
            )
            self._session.note_revision(self.name, reply.revision)
            learned, rejected = learned + reply.learned, rejected + reply.rejected
            if not reply.more:
                return Settled(learned, rejected)

    async def forget(self, id: Id, *, request_id: str | None = None) -> bool:
        """Remove a learned row, and say whether the window held it."""
        return (await self.forget_many([id], request_id=request_id))[0]

    async def forget_many(self, ids: Iterable[Id], *, request_id: str | None = None) -> Forgotten:
        """Remove learned rows, and say of each whether the window held it."""
        found = Forgotten()
        for part in requests.forgetting(self.name, ids, request_id):
            self._session.attach_known_revision(part)
            reply = await self._session.call("Forget", part)
            self._session.note_revision(self.name, reply.revision)
            found.extend(reply.found)
            found.versions = tuple(dict.fromkeys([*found.versions, *reply.versions]))
        return found

    async def review_queue(
        self, limit: int = 20, *, by: object = "doubt", class_name: object = None
    ) -> list[Pending]:
        """The objects that wait for a label: by "doubt", by "age", or by a class's score.

        `class_name` is for a class that has one of those two words as its name.
        """
        _check_limit(limit, "object")
        request, queue = requests.reviewing(self.name, by, class_name), dict[str, Pending]()
        while len(queue) < limit:
            request.limit = min(limit - len(queue), limits.PAGE_SIZE_MAX)
            reply = await self._session.call("GetReviewQueue", request)
            queue |= {one.object.id: read_pending(one) for one in reply.pending}
            if not reply.next_page_token:
                break
            request.page_token = reply.next_page_token
        return list(queue.values())

    async def concepts(self, name: object = None, *, limit: int | None = None) -> list[Concept]:
        """Each class, or one, as rules with their support, exceptions and reference sets.

        `limit` bounds the rules in all. A class's largest come first.
        """
        if limit is not None:
            _check_limit(limit, "rule")
        request = self._request("GetConcepts", reference_sets=True, class_name=_class(name))
        concepts: dict[str, Concept] = {}
        left = sys.maxsize if limit is None else limit
        while left > 0:
            request.page_size = min(left, limits.PAGE_SIZE_MAX)
            reply = await self._session.call("GetConcepts", request)
            for message in reply.concepts:
                part = mirror.decode(message, Concept)
                left -= len(part.complexes)
                earlier = concepts[part.name].complexes if part.name in concepts else ()
                concepts[part.name] = dataclasses.replace(part, complexes=earlier + part.complexes)
            if not reply.next_page_token:
                break
            request.page_token = reply.next_page_token
        return list(concepts.values())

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
        names = "revision", "digest", "stale", "pending", "expired"
        beside = {name: getattr(reply, name) for name in names}
        return mirror.decode(reply.stats, ModelStats, **beside)

    async def events(self, after: int = 0) -> list[Event]:
        """The rebuilds and drift alarms that are still kept, after the one numbered `after`."""
        request = self._watch_request(after, once=True)
        return [
            e async for changes in transfers.watch(self._session, request) for e in changes.events
        ]

    def watch(self, after: int | str | None = None) -> AsyncGenerator[Changes, None]:
        """Follow events from now, or after an event's number or a revision, across restarts."""
        return transfers.watch(self._session, self._watch_request(after))

    async def update(
        self,
        settings: Mapping[str, Any] | None = None,
        *,
        rename: Mapping[Any, object] | None = None,
        drop: Names = (),
        ban: Names = (),
        allow: Names = (),
        kinds: Mapping[str, str] | None = None,
        drop_features: Names = (),
        overrides: Mapping[str, str] | None = None,
        drop_overrides: Names = (),
        request_id: str | None = None,
    ) -> Updated:
        """Change settings, classes, features or overrides, each "CONDITION => CLASS" by name."""
        update = update_from(
            settings, rename, drop, ban, allow, kinds, drop_features, overrides, drop_overrides
        )
        reply = await self._call_with_id(
            "UpdateModel", request_id, update=mirror.encode(update, Update)
        )
        self._session.note_revision(self.name, reply.model.revision)
        saved = _SAVED_AS.search(reply.action.text)
        return Updated._read(reply.model, saved_as=saved[1] if saved else "")

    async def trial(
        self,
        settings: Mapping[str, Any] | None = None,
        *,
        rename: Mapping[Any, object] | None = None,
        drop: Names = (),
        ban: Names = (),
        allow: Names = (),
        kinds: Mapping[str, str] | None = None,
        drop_features: Names = (),
        overrides: Mapping[str, str] | None = None,
        drop_overrides: Names = (),
    ) -> Trial:
        """Backtest an update on the model's own window, and change nothing."""
        update = update_from(
            settings, rename, drop, ban, allow, kinds, drop_features, overrides, drop_overrides
        )
        return mirror.decode(
            (await self._read("TrialUpdate", update=mirror.encode(update, Update))).trial, Trial
        )

    async def suspects(self, limit: int = 20) -> list[Suspect]:
        """The window's labels that are probably wrong, likeliest first. `label` corrects one."""
        if limit < 1:
            raise InputError(f"the limit on suspects must be at least 1, not {limit}")
        reply = await self._read("GetSuspects", limit=limit)
        return [mirror.decode(one, Suspect) for one in reply.suspects]

    async def save(self, version: str, *, request_id: str | None = None) -> Version:
        """Keep the present state, to be read as MODEL@VERSION or rolled back to."""
        reply = await self._call_with_id("SaveVersion", request_id, version=version)
        return mirror.decode(reply.version, Version)

    async def versions(self) -> list[Version]:
        """The saved versions, oldest first."""
        return [mirror.decode(one, Version) for one in (await self._call("ListVersions")).versions]

    async def delete_version(self, version: str) -> None:
        """Remove a saved version, and with it the rows that only it held."""
        await self._call("DeleteVersion", version=version)

    async def rollback(self, version: str, *, request_id: str | None = None) -> str:
        """Go back to a saved version. Returns the version that keeps the state from before."""
        reply: pb.RollbackModelResponse = await self._call_with_id(
            "RollbackModel", request_id, version=version
        )
        self._session.note_revision(self.name, reply.revision)
        return reply.saved_as

    async def actions(self) -> list[Action]:
        """The latest updates, saves, rollbacks and imports, with who made them, oldest first."""
        return [mirror.decode(one, Action) for one in (await self._call("ListVersions")).actions]

    async def inspect(self) -> Inspection:
        """The model's log and checkpoints, and why it cannot be loaded if it is stuck."""
        return mirror.decode((await self._call("InspectModel")).inspection, Inspection)

    async def repair(self, skip: int = 0) -> Inspection:
        """Load a stuck model again. The log's entry numbered `skip` is left out for good."""
        return mirror.decode((await self._call("RepairModel", skip=skip)).inspection, Inspection)

    async def export_to(self, file: transfers.File, *, allow_stale: bool = False) -> str:
        """Write the model to a path or a binary file, and return its revision.

        With `allow_stale`, a server that cannot reach its store gives what it has in memory.
        """
        request = self._request("ExportModel", allow_stale=allow_stale)
        with transfers.writing(file) as opened:
            return await transfers.download(self._session, request, opened)

    async def import_from(self, file: transfers.File, *, replace: bool = False) -> ModelInfo:
        """Make the model from an exported file, given as a path or opened."""
        with transfers.reading(file) as opened:
            return self._changed(await transfers.upload(self._session, self.name, opened, replace))

    def _changed(self, reply: Any) -> ModelInfo:
        self._session.note_revision(self.name, reply.model.revision)
        return ModelInfo._read(reply.model)

    def _request(self, method: str, **fields: object) -> Any:
        """A read that sees this client's writes."""
        min_revision = self._session.min_revision(self.name)
        return requests.build(method, model=self.name, min_revision=min_revision, **fields)

    async def _call(self, method: str, **fields: object) -> Any:
        return await self._session.call(method, requests.build(method, model=self.name, **fields))

    async def _call_with_id(self, method: str, request_id: str | None, **fields: object) -> Any:
        return await self._call(method, request_id=next(requests.request_ids(request_id)), **fields)

    async def _read(self, method: str, **fields: object) -> Any:
        return await self._session.call(method, self._request(method, **fields))

    def _watch_request(self, after: int | str | None, once: bool = False) -> Any:
        start = "after_revision" if isinstance(after, str) else "after_event"
        return self._request("WatchEvents", once=once, **{start: after})

    async def _write(self, method: str, request: pb.LearnRequest | pb.LabelRequest) -> Any:
        self._session.attach_known_revision(request)
        acknowledgement = (await self._session.call(method, request)).acknowledgement
        self._session.note_revision(self.name, acknowledgement.revision)
        return acknowledgement

    async def _learn_parts(self, parts: AsyncIterator[Any]) -> AsyncGenerator[Any, None]:
        async def messages() -> AsyncIterator[Any]:
            async for part in parts:
                self._session.attach_known_revision(part.request)
                yield part

        exchange = self._session.exchange("LearnStream", self.name, messages(), _LEARN_AHEAD)
        async with contextlib.aclosing(exchange) as replies:
            async for reply in replies:
                self._session.note_revision(self.name, reply.acknowledgement.revision)
                yield reply.acknowledgement

    def _classify_request(
        self,
        alpha: float | None,
        strategy: str | None,
        toward: object,
        fixed: Names = (),
        **more: bool,
    ) -> Any:
        return self._request(
            "Classify",
            alpha=alpha,
            strategy=strategy,
            toward=_class(toward),
            fixed=list(map(canonical, members(fixed or ()))),
            **more,
        )

    async def _classify_part(self, batch: Batch, request: pb.ClassifyRequest) -> list[Any]:
        """Only the server knows how many classes there are, and so how many rows fit a reply."""
        write_batch(request, batch)
        try:
            return [await self._session.call("Classify", request)]
        except LimitError:
            if batch.rows < 2:
                raise
        first, second = requests.halves(batch)
        return await self._classify_part(first, request) + await self._classify_part(
            second, request
        )


async def _each(items: Iterable[_T] | AsyncIterable[_T]) -> AsyncIterator[_T]:
    if isinstance(items, AsyncIterable):
        async for item in items:
            yield item
    else:
        for item in items:
            yield item


def _class(name: object) -> str | None:
    return None if name is None else canonical(name)


def _check_limit(limit: int, what: str) -> None:
    if not isinstance(limit, numbers.Integral) or limit < 1:
        raise InputError(f"limit must be a whole number, for at least one {what}, not {limit!r}")


def _accepted(reply: _R) -> _R:
    for rejection in reply.rejections:
        raise InputError(f"field {rejection.field!r}: {rejection.cause}")
    return reply


def _only_answer(reply: pb.ClassifyResponse) -> Answer:
    return read_answer(_accepted(reply).answers[0], reply.revision, reply.stale)
