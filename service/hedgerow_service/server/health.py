"""The standard gRPC health service, answering from the server's state at that moment."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any

import grpc
from grpc_health.v1 import health_pb2_grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from hedgerow_service.host import Host
from hedgerow_service.wire.methods import SERVICE

STORE = "hedgerow.store"
MODELS = "hedgerow.models"

_WATCH_SECONDS = 0.25


class Health(health_pb2_grpc.HealthServicer):
    """Trouble with the store or one model has a name of its own, which probes do not ask for.

    It strikes every server at once, and restarting them all would stop the other models' answers.
    """

    def __init__(self, host: Host) -> None:
        self._host = host
        self._draining = asyncio.Event()

    def drain(self) -> None:
        """Report NOT_SERVING, and end each `Watch`, which would hold up the shutdown."""
        self._draining.set()

    async def Check(self, request: HealthCheckRequest, context: Any) -> HealthCheckResponse:  # noqa: N802
        reply = self._status(request.service)
        if reply.status == HealthCheckResponse.SERVICE_UNKNOWN:
            await context.abort(grpc.StatusCode.NOT_FOUND, "there is no service of that name")
        return reply

    async def Watch(  # noqa: N802
        self, request: HealthCheckRequest, context: Any
    ) -> AsyncIterator[HealthCheckResponse]:
        sent = None
        while True:
            last = self._draining.is_set()
            if (reply := self._status(request.service)) != sent:
                yield (sent := reply)
            if last:
                return
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._draining.wait(), _WATCH_SECONDS)

    def _status(self, service: str) -> HealthCheckResponse:
        state = self._host.registry.health()
        well = {
            "": state.polling,
            SERVICE: state.polling,
            STORE: state.store_up and not state.store_full,
            MODELS: not state.troubles,
        }
        if service not in well:
            return HealthCheckResponse(status="SERVICE_UNKNOWN")
        serving = well[service] and not self._draining.is_set()
        return HealthCheckResponse(status="SERVING" if serving else "NOT_SERVING")
