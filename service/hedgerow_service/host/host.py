"""Puts one server's parts together. All are used on the event loop that started the host."""

from collections.abc import Callable, Sequence

from hedgerow.encoder import Encoder
from hedgerow_service import limits
from hedgerow_service.host.encoders import Encoders
from hedgerow_service.host.log import pending
from hedgerow_service.host.operations.classifying import Classifying
from hedgerow_service.host.operations.concepts import Concepts
from hedgerow_service.host.operations.forgetting import Forgetting
from hedgerow_service.host.operations.labels import Labelling
from hedgerow_service.host.operations.learning import Learning
from hedgerow_service.host.operations.models import Models
from hedgerow_service.host.operations.repair import Repairs
from hedgerow_service.host.operations.review import Review
from hedgerow_service.host.operations.steering import Steering
from hedgerow_service.host.operations.watch import Events
from hedgerow_service.host.reads import Reads
from hedgerow_service.host.replica import memory
from hedgerow_service.host.replica.registry import Registry
from hedgerow_service.host.runtime import Runtime
from hedgerow_service.store import Store
from hedgerow_service.store.timed import timed


class Host:
    """Named models, each the fold of its log in a store that other hosts may share.

    Any call may raise `InputError`, `NotFoundError`, `UnavailableError`, `VersionError` or
    `DamagedError`. A read with `min_revision` may raise `RevisionLostError`. A write may raise
    `BusyError`, `StoreFullError`, `RequestReusedError` or `QuarantinedError`, and is not undone by
    cancelling its call. Where a model is only read, its name may be MODEL@VERSION. `by` is the
    name or role of the caller's token.
    """

    def __init__(
        self,
        store: Store,
        *,
        memory_budget: int = limits.MEMORY_BUDGET_DEFAULT,
        pending_ttl_seconds: float = limits.PENDING_TTL_SECONDS_DEFAULT,
        encoders: Sequence[Encoder] = (),
        on_store_call: Callable[[str, float, bool], None] | None = None,
        runtime: Callable[[Store], Runtime] = Runtime,
    ) -> None:
        """`on_store_call` gets each store call's name, its seconds, and whether it succeeded."""
        self.runtime = shared = runtime(timed(store, on_store_call) if on_store_call else store)
        shared.model_bytes_max = memory.bound(memory_budget)
        self.registry = registry = Registry(shared, memory_budget)
        self.reads = reads = Reads(shared)
        area = pending.PendingArea(shared, pending_ttl_seconds)
        self.encoders = Encoders(shared, encoders)
        self.steering = Steering(shared, registry, reads)
        self.models = Models(shared, registry, reads, self.steering)
        self.learning = Learning(shared, registry, area, self.encoders)
        self.forgetting = Forgetting(shared, registry, area)
        self.classifying = Classifying(shared, registry, reads, area)
        self.review = Review(shared, registry, reads)
        self.labelling = Labelling(shared, registry, area, self.review)
        self.concepts = Concepts(shared, registry, reads)
        self.events = Events(shared, registry)
        self.repairs = Repairs(shared, registry, self.steering)

    async def start(self) -> list[str]:
        """Open the store, and return warnings about settings of it that could lose data."""
        warnings = await self.runtime.store.open()
        self.registry.start()
        return warnings

    async def close(self) -> None:
        """Finish the writes already accepted, save checkpoints, and close the store."""
        if not self.runtime.closing:
            await self.registry.close()
            await self.runtime.close()
