"""Finds a model's suspects as a slow read, for the RPC and for the page."""

import functools

from hedgerow.reports import Suspect
from hedgerow.suspects import suspects
from hedgerow_service.errors import InputError
from hedgerow_service.host import Host
from hedgerow_service.host.results import Current
from hedgerow_service.limits import PAGE_SIZE_MAX

SUSPECTS_DEFAULT = 20
_QUEUE = "a search for suspects"  # All models share it, since each search holds one more in memory.


async def find_suspects(host: Host, name: str, current: Current, limit: int) -> list[Suspect]:
    if limit > PAGE_SIZE_MAX:
        raise InputError(f"at most {PAGE_SIZE_MAX:,} suspects can be listed, not {limit:,}")
    work = functools.partial(suspects, current.view, limit)
    return await host.reads.run(_QUEUE, (name, current.revision, limit), work)
