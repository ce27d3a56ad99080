"""Lists and counts the objects that wait for a label."""

import asyncio
import contextlib
import dataclasses
import functools
import heapq
import math
from collections.abc import AsyncIterator, Sequence
from typing import Literal

from hedgerow.data.batch import Batch
from hedgerow.names import known_class
from hedgerow.view import View
from hedgerow_service import limits
from hedgerow_service.errors import InputError, UnavailableError
from hedgerow_service.host.log import pending
from hedgerow_service.host.reads import PageCache, Proceed, Reads
from hedgerow_service.host.replica.registry import Registry
from hedgerow_service.host.results import Current, Queue
from hedgerow_service.host.runtime import Runtime
from hedgerow_service.results import Pending
from hedgerow_service.store.base import Held

_Place = tuple[float, str]  # what an object is ranked by, and its id

_RANKED_AHEAD = 10_000  # objects, so that most later pages need no new pass


class Review:
    def __init__(self, runtime: Runtime, registry: Registry, reads: Reads) -> None:
        self._runtime, self._registry, self._reads = runtime, registry, reads
        self._rankings: PageCache[tuple[list[_Place], bool]] = PageCache(runtime)

    async def queue(
        self,
        name: str,
        limit: int = 20,
        *,
        by: str = "doubt",
        class_name: str = "",
        page_token: str = "",
    ) -> Queue:
        """The objects that wait for a label: least sure, oldest, or by a class's present score."""
        limits.check_page_size(limit)
        view = (await self._registry.read(name)).view
        if class_name:
            return await self._by_score(name, view, class_name, limit, page_token)
        if by not in ("doubt", "age"):
            raise InputError(f"a review queue is by doubt, by age or by a class, not by {by!r:.80}")
        model, _ = limits.split_version(name)
        return await self._in_order(model, "age" if by == "age" else "doubt", limit, page_token)

    async def _in_order(
        self, name: str, order: Literal["doubt", "age"], limit: int, token: str
    ) -> Queue:
        runtime, after = self._runtime, _place(order, token)
        found = await runtime.store.waiting(name, order, after, limit + 1, runtime.unix_ms())
        page = found[:limit]
        objects = await runtime.compute(lambda: [pending.decode(held.data) for held in page])
        if len(found) <= limit:
            return Queue(objects, "")
        last = page[-1]
        return Queue(
            objects, _token(order, (last.doubt if order == "doubt" else last.expires_ms, last.id))
        )

    async def _by_score(
        self, name: str, view: View, class_name: str, limit: int, token: str
    ) -> Queue:
        """Highest first, by the score that the view gives now.

        The store has no index by class, which would cost every `Classify` a write for each class.
        So the first page scores all that wait, and the next ones go on from that ranking.
        """
        model, _ = limits.split_version(name)
        class_name = known_class(class_name, view.classes)
        kept = self._rankings.get((name, class_name, token))
        self._rankings.drop((name, class_name, token))
        if kept and (kept[1] or len(kept[0]) > limit):
            ranked, whole = kept
        else:
            label = view.classes.index(class_name)
            ranked = await self._rank(model, view, label, _place("score", token))
            whole = len(ranked) < _RANKED_AHEAD
        page, rest = ranked[:limit], ranked[limit:]
        runtime, ids = self._runtime, [its_id for _, its_id in page]
        found = await runtime.store.held(model, ids, runtime.unix_ms()) if ids else []

        def decode() -> list[Pending]:
            return [
                dataclasses.replace(pending.decode(data), score=score)
                for (score, _), data in zip(page, found, strict=True)
                if data
            ]

        following = _token("score", page[-1]) if rest else ""
        if following:
            self._rankings.put((name, class_name, following), (rest, whole))
        return Queue(await runtime.compute(decode), following)

    async def counts(self, name: str, current: Current) -> tuple[int, int]:
        """How many objects wait, and how many have expired, of a model that was just read."""
        replica = self._registry.loaded(name)
        head = replica.head if replica else None
        if head and head.pending and not current.stale:
            with contextlib.suppress(TimeoutError, UnavailableError):
                async with asyncio.timeout(self._runtime.pace.store_timeout_seconds):
                    head = await self._registry.expire(name)
        return (head.pending, head.expired) if head else (0, 0)

    async def oldest_first(
        self, name: str, expiring_by: float = math.inf
    ) -> AsyncIterator[Sequence[Held]]:
        """The objects that wait, in pieces. It reads no more of them than waited at the start."""
        runtime = self._runtime
        head = (await runtime.store.heads([name])).get(name)
        left = head.pending if head else limits.PENDING_IDS_MAX
        first = await runtime.store.waiting(name, "age", None, 1, runtime.unix_ms())
        after, expiry = None, first[0].expires_ms if first else None
        while left > 0 and expiry is not None and expiry <= expiring_by:
            now = runtime.unix_ms()
            piece = await runtime.store.waiting(name, "age", after, pending.IDS_IN_CALL, now)
            if not piece:
                return
            yield piece
            expiry, left = piece[-1].expires_ms, left - len(piece)
            after = (expiry, piece[-1].id)

    async def _rank(self, name: str, view: View, label: int, after: _Place | None) -> list[_Place]:
        best: list[_Place] = []  # a heap

        def score(piece: Sequence[Held], _: Proceed) -> None:
            objects = [pending.decode(held.data).features for held in piece]
            scores = view.classify(Batch.from_objects(objects), strategy="b").scores[:, label]
            for place in zip(scores.tolist(), (held.id for held in piece), strict=True):
                if after is None or place < after:
                    (heapq.heappush if len(best) < _RANKED_AHEAD else heapq.heappushpop)(
                        best, place
                    )

        async for piece in self.oldest_first(name):
            await self._reads.run(name, None, functools.partial(score, piece))
        return await self._runtime.compute(lambda: sorted(best, reverse=True))


def _token(order: str, place: _Place) -> str:
    return f"{order}:{place[0]!r}:{place[1]}"


def _place(order: str, token: str) -> _Place | None:
    if not token:
        return None
    try:
        its_order, rank, its_id = token.split(":", 2)
        if its_order == order and math.isfinite(float(rank)):
            return float(rank), its_id
    except ValueError:
        pass
    raise InputError(f"{token!r:.80} is not a page token of the queue by {order}")
