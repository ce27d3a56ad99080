"""The bound on one model's memory, which a write must meet before it is appended."""

import functools
import mmap
from collections.abc import Iterable

from hedgerow import sizing
from hedgerow.settings import Settings
from hedgerow.sizing import Shape
from hedgerow_service import limits
from hedgerow_service.errors import LimitError
from hedgerow_service.host.log.fold import Published
from hedgerow_service.host.replica.writes import Conditions
from hedgerow_service.host.runtime import Count, Runtime

_COPIES = 3  # the model, its views, and a checkpoint or an export that is being written
_RESERVED_FROM = 4 << 20  # bytes of growth


def bound(memory_budget: int) -> int:
    return max(limits.MODEL_BYTES_MAX, memory_budget // _COPIES)


def check(runtime: Runtime, name: str, nbytes: int) -> None:
    if nbytes > runtime.model_bytes_max:
        runtime.counts[Count.MEMORY_REFUSALS] += 1
        raise LimitError(
            f"model {name!r} could come to {nbytes >> 20} MiB of memory, past the limit of"
            f" {runtime.model_bytes_max >> 20} MiB (model_bytes_max); send fewer rows at once,"
            " lower its window or trees_per_class, or give each worker a --memory-budget-mb of"
            f" {_COPIES * ((nbytes >> 20) + 1)}"
        )


def _check_process(runtime: Runtime, name: str, nbytes: int) -> None:
    """Reserve the memory for a moment, as the system may grant less than the budget promises."""
    try:
        mmap.mmap(-1, nbytes).close()
    except OSError:
        runtime.counts[Count.MEMORY_REFUSALS] += 1
        raise LimitError(
            f"model {name!r} could need {nbytes >> 20} MiB more memory, which the system"
            " will not give this server (model_bytes_max); send fewer rows at once, lower its"
            " window or trees_per_class, or give the server more memory"
        ) from None


class Check:
    """Takes writes in the order of the log, and refuses one that could pass the bound."""

    def __init__(
        self, runtime: Runtime, name: str, published: Published, ahead: Iterable[Conditions]
    ) -> None:
        self._runtime, self._name, self._published = runtime, name, published
        self._added = Shape()
        self._settings: Settings | None = None
        for conditions in ahead:
            self._added, self._settings = self._with(conditions)

    def __call__(self, conditions: Conditions) -> None:
        published = self._published
        if not (conditions.shape or conditions.settings) or published.ledger.knows(
            conditions.request_id
        ):
            return
        added, settings = self._with(conditions)
        more = sizing.growth(self._held, published.view.settings, added, settings)
        if self._held.unlisted and 2 * (published.nbytes + more) > self._runtime.model_bytes_max:
            self._held = Shape.of_view(published.view)  # Near the bound, the exact count matters.
            more = sizing.growth(self._held, published.view.settings, added, settings)
        if more:  # An update that adds nothing must pass, or no model could shrink.
            check(self._runtime, self._name, published.nbytes + more)
        if more >= _RESERVED_FROM:
            _check_process(self._runtime, self._name, more + published.nbytes)  # with a copy
        self._added, self._settings = added, settings

    @functools.cached_property
    def _held(self) -> Shape:
        return Shape.of_view(self._published.view, listed=False)

    def _with(self, conditions: Conditions) -> tuple[Shape, Settings | None]:
        added = self._added + conditions.shape if conditions.shape else self._added
        return added, conditions.settings or self._settings
