"""Streams a model's events and actions."""

import asyncio
import functools
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Self

from hedgerow_service import limits
from hedgerow_service.errors import (
    InputError,
)
from hedgerow_service.host.log.fold import Published
from hedgerow_service.host.replica.registry import Registry
from hedgerow_service.host.runtime import Runtime
from hedgerow_service.results import Changes
from hedgerow_service.revision import Revision


class Events:
    def __init__(self, runtime: Runtime, registry: Registry) -> None:
        self._runtime, self._registry = runtime, registry

    async def watch(
        self, name: str, *, after_event: int | None = None, after_revision: str = ""
    ) -> AsyncGenerator[Changes, None]:
        """The model's events, by default from now. The first item comes at once, even if empty.

        It ends with `NotFoundError` if the model is deleted, and with `RevisionLostError` if the
        history that it followed is gone. Close the generator when done.
        """
        published, _ = await self._registry.readable(name).reach(after_revision, latest=True)
        start = functools.partial(Cursor.start, published, after_event, after_revision)
        cursor, first = await self._runtime.compute(start), True
        while True:
            if first or cursor.is_behind(published):
                yield await self._runtime.compute(
                    functools.partial(cursor.advance, published, first)
                )
                first = False
            if limits.split_version(name)[1]:
                return  # a saved version never changes
            await asyncio.sleep(self._runtime.pace.poll_seconds)  # Events go out in groups.
            await self._registry.get(name).change(published)
            published, _ = await self._registry.get(name).reach(str(published.revision), False)


@dataclass
class Cursor:
    event: int  # the number of the last one sent
    sequence: int  # of the log, up to which actions were sent

    @classmethod
    def start(cls, published: Published, after_event: int | None, after_revision: str) -> Self:
        view, sequence = published.view, published.revision.sequence
        if after_revision:
            sequence = Revision.parse(after_revision).sequence
        own = functools.partial(view.events, published.inherited_events)
        if after_event is None:
            if not after_revision:
                return cls(view.last_event, sequence)
            earlier = [event.number for event in own() if event.at.sequence <= sequence]
            return cls(max(earlier, default=published.inherited_events), sequence)
        if _restored(published, sequence):
            return cls(published.inherited_events, sequence)
        if not 0 <= after_event <= view.last_event:
            raise InputError(f"there is no event {after_event}; the latest is {view.last_event}")
        if after_revision:
            return cls(after_event, sequence)
        had = [event.at.sequence for event in own() if event.number <= after_event]
        return cls(after_event, max(had, default=-1))

    def advance(self, published: Published, first: bool) -> Changes:
        view = published.view
        if not first and _restored(published, self.sequence):
            self.event = published.inherited_events  # the numbers went back with the model
        events = view.events(self.event)
        actions = [action for action in published.actions if action.at.sequence > self.sequence]
        missed = view.last_event - self.event - len(events)
        self.event, self.sequence = view.last_event, published.revision.sequence
        return Changes(events, str(published.revision), missed, actions)

    def is_behind(self, published: Published) -> bool:
        acted = any(action.at.sequence > self.sequence for action in published.actions[-1:])
        return acted or published.view.last_event > self.event


def _restored(published: Published, since: int) -> bool:
    return any(
        a.kind in ("rollback", "import") and a.at.sequence > since for a in published.actions
    )
