"""Slow reads: they take turns, equal ones share a run, and one that nobody waits for stops."""

import asyncio
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from hedgerow_service import limits
from hedgerow_service.errors import BusyError, UnavailableError
from hedgerow_service.host.runtime import Count, Runtime

Result = TypeVar("Result")
Proceed = Callable[[], None]

_PAGED_REPLIES_KEPT = 16


@dataclass
class _Run:
    task: asyncio.Task[None] = field(init=False)
    callers: int = 0
    begun: bool = False
    abandoned: bool = False
    result: Any = None
    error: Exception | None = None


@dataclass
class _Queue:
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    runs: dict[Hashable, _Run] = field(default_factory=dict)  # those that somebody waits for
    tasks: int = 0


class Reads:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._queues: dict[str, _Queue] = {}
        self._step_turns = WeakValueDictionary[str, asyncio.Lock]()

    async def run(self, name: str, key: Hashable, work: Callable[[Proceed], Result]) -> Result:
        """Run reading that grows with a model, when the runs before it under `name` have ended.

        Callers with an equal key, other than None, share one run. `work` gets a function to call
        between small steps, which raises once they have all gone. It may raise `BusyError`.
        """
        queue = self._queues.setdefault(name, _Queue())
        key = object() if key is None else key
        run = queue.runs.get(key) or self._start(name, queue, key, work)
        run.callers += 1
        try:
            await asyncio.wait([run.task])
        finally:
            run.callers -= 1
            if not run.callers:
                del queue.runs[key]
                self._abandon(run)
        if run.task.cancelled():
            raise UnavailableError("this server is shutting down")
        if run.error:
            raise run.error
        result: Result = run.result
        return result

    async def in_steps(self, name: str, steps: Iterator[object]) -> None:
        """Exhaust an iterator in a thread, a little at a time, and stop if the caller has gone.

        The callers under one name take turns, so a long run does not hold up a short one.
        """
        runtime, turn = self._runtime, self._step_turns.setdefault(name, asyncio.Lock())

        def advance() -> bool:
            deadline = runtime.now() + runtime.pace.step_seconds
            for _ in steps:
                runtime.yield_interpreter()
                if runtime.now() >= deadline:
                    return True
            return False

        try:
            more = True
            while more:
                async with turn:
                    more = await runtime.read(advance)
        except asyncio.CancelledError:
            runtime.counts[Count.CANCELLED_READS] += 1
            raise

    def _start(
        self, name: str, queue: _Queue, key: Hashable, work: Callable[[Proceed], Any]
    ) -> _Run:
        if len(queue.runs) >= limits.READS_MAX:
            raise BusyError(
                f"{limits.READS_MAX} slow reads are waiting for {name!r}, which is the limit"
                " (reads_max); try again shortly"
            )
        run = queue.runs[key] = _Run()

        def proceed() -> None:
            if run.abandoned or self._runtime.closing:
                raise UnavailableError("this server is shutting down")
            self._runtime.yield_interpreter()

        async def take_turn() -> None:
            async with queue.turn:
                run.begun = True
                try:
                    run.result = await self._runtime.read(lambda: work(proceed))
                except Exception as error:
                    run.error = error

        def leave(_: object) -> None:
            queue.tasks -= 1
            if not queue.tasks and self._queues.get(name) is queue:
                del self._queues[name]

        queue.tasks += 1
        run.task = self._runtime.spawn(take_turn())
        run.task.add_done_callback(leave)
        return run

    def _abandon(self, run: _Run) -> None:
        if not run.task.done():
            run.abandoned = True
            self._runtime.counts[Count.CANCELLED_READS] += 1
            if not run.begun:  # otherwise it keeps its turn until its thread has stopped
                run.task.cancel()


class PageCache(Generic[Result]):
    """Keeps the source of a few recent paged replies, for their next pages."""

    def __init__(self, runtime: Runtime) -> None:
        self._seconds = runtime.pace.paging_seconds
        self._items: dict[Hashable, tuple[Result, asyncio.TimerHandle]] = {}

    def get(self, key: Hashable) -> Result | None:
        return self._items[key][0] if key in self._items else None

    def put(self, key: Hashable, item: Result) -> None:
        self.drop(key)
        if len(self._items) == _PAGED_REPLIES_KEPT:
            self.drop(next(iter(self._items)))
        timer = asyncio.get_running_loop().call_later(self._seconds, self.drop, key)
        self._items[key] = (item, timer)

    def drop(self, key: Hashable) -> None:
        if found := self._items.pop(key, None):
            found[1].cancel()
