"""The two calls that last: a pipeline of writes, and a watch on a model's events."""

import asyncio
import functools
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable

from hedgerow.results import Learned
from hedgerow_service.errors import InputError
from hedgerow_service.host.fold import Published
from hedgerow_service.host.registry import Registry
from hedgerow_service.host.results import Changes, Lesson, Written
from hedgerow_service.host.runtime import Runtime
from hedgerow_service.host.writes import Write
from hedgerow_service.revision import Revision

_AHEAD_REQUESTS = 256
_AHEAD_BYTES = 4 << 20  # a read that waits for the newest write waits for no more than this


async def pipeline(
    lessons: AsyncIterable[Lesson],
    begin: Callable[[Lesson, Write | None], Awaitable[Write]],
    finish: Callable[[Lesson, Write], Awaitable[Written[Learned]]],
) -> AsyncGenerator[Written[Learned], None]:
    begun: asyncio.Queue[tuple[Lesson, Write] | Exception | None] = asyncio.Queue()
    answered = asyncio.Event()
    ahead_bytes = 0

    async def feed() -> None:
        nonlocal ahead_bytes
        write = None
        try:
            async for lesson in lessons:
                if write and write.name != lesson.name:
                    await write.finished.wait()  # two logs have no order between them
                write = await begin(lesson, write)
                ahead_bytes += write.size
                begun.put_nowait((lesson, write))
                while ahead_bytes - write.size > _AHEAD_BYTES or begun.qsize() >= _AHEAD_REQUESTS:
                    answered.clear()
                    await answered.wait()
        except Exception as error:
            begun.put_nowait(error)
        finally:
            begun.put_nowait(None)

    feeder = asyncio.create_task(feed())
    try:
        while item := await begun.get():
            if isinstance(item, Exception):
                raise item
            yield await finish(*item)
            ahead_bytes -= item[1].size
            answered.set()
        await feeder  # raises if `lessons` ended by cancellation
    finally:
        feeder.cancel()


async def watch(
    runtime: Runtime, registry: Registry, name: str, after_event: int | None, after_revision: str
) -> AsyncGenerator[Changes, None]:
    published, _ = await registry.get(name).replica.reach(after_revision, latest=True)
    sent = await runtime.compute(lambda: _start(published, after_event, after_revision))
    first = True
    while True:
        view, revision = published.view, str(published.revision)
        if first or view.last_event > sent:
            events = await runtime.compute(functools.partial(view.events, sent))
            yield Changes(events, revision, view.last_event - sent - len(events))
            sent, first = view.last_event, False
        await asyncio.sleep(runtime.pace.poll_seconds)  # gathers events, which is cheaper for all
        await registry.get(name).replica.change(published)
        published, _ = await registry.get(name).replica.reach(revision, latest=False)


def _start(published: Published, after_event: int | None, after_revision: str) -> int:
    """The number of the last event that the watcher has had."""
    view = published.view
    if after_event is not None:
        if not 0 <= after_event <= view.last_event:
            raise InputError(f"there is no event {after_event}; the latest is {view.last_event}")
        return after_event
    if not after_revision:
        return view.last_event
    sequence = Revision.parse(after_revision).sequence
    own = view.events(published.inherited_events)
    earlier = [event.number for event in own if event.at.sequence <= sequence]
    return max(earlier, default=published.inherited_events)
