"""One `/metrics` for a server, however many workers it has.

The first worker holds the HTTP port, and asks the others over sockets in a private folder.
"""

import asyncio
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import aiohttp
from prometheus_client import Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.parser import text_string_to_metric_families

_log = logging.getLogger(__name__)
_TIMEOUT = aiohttp.ClientTimeout(total=5)


class Worker(NamedTuple):
    """One of a server's processes."""

    number: int  # from 0
    of: int
    folder: Path  # shared by the workers, and closed to other users

    def socket(self, number: int) -> str:
        return str(self.folder / f"{number}.sock")


class Exposition(NamedTuple):
    families: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families

    def text(self) -> bytes:
        return generate_latest(self)


async def with_other_workers(own: bytes, worker: Worker) -> bytes:
    """Every worker's metrics, told apart by a `worker` label."""
    others = await asyncio.gather(*(_fetch(worker, number) for number in range(1, worker.of)))
    return await asyncio.to_thread(_merge, dict(enumerate([own, *others])))


async def _fetch(worker: Worker, number: int) -> bytes | None:
    connector = aiohttp.UnixConnector(worker.socket(number))
    try:
        async with (
            aiohttp.ClientSession(connector=connector, timeout=_TIMEOUT) as session,
            session.get("http://worker/metrics", raise_for_status=True) as response,
        ):
            return await response.read()
    except (aiohttp.ClientError, TimeoutError) as error:
        _log.warning("worker %d gave no metrics: %r", number, error, extra={"worker": number})
        return None


def _merge(texts: Mapping[int, bytes | None]) -> bytes:
    up = GaugeMetricFamily("hedgerow_worker_up", "1 if the worker answered.", labels=["worker"])
    merged: dict[str, Metric] = {up.name: up}
    for number, text in texts.items():
        up.add_metric([str(number)], text is not None)
        for family in text_string_to_metric_families((text or b"").decode()):
            empty = Metric(family.name, family.documentation, family.type)
            merged.setdefault(family.name, empty).samples.extend(
                sample._replace(labels=sample.labels | {"worker": str(number)})
                for sample in family.samples
            )
    return Exposition(merged.values()).text()
