"""One server process's life: open the store, serve, then drain."""

import asyncio
import contextlib
import gc
import logging
import socket
import sys
from collections.abc import AsyncIterator, Callable

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from hedgerow.encoder import Encoder
from hedgerow_service import limits
from hedgerow_service.config import usable_cpus
from hedgerow_service.errors import InputError
from hedgerow_service.host import Host
from hedgerow_service.server import ports
from hedgerow_service.server.calls import Calls
from hedgerow_service.server.credentials import read_file, tls_context
from hedgerow_service.server.handlers import Handlers
from hedgerow_service.server.health import Health
from hedgerow_service.server.site import Site, stop_signal
from hedgerow_service.store import open_store
from hedgerow_service.wire.methods import METHODS, SERVICE

_log = logging.getLogger(__name__)

_UNLIMITED = 2**31 - 1
_OPTIONS = {
    "grpc.max_receive_message_length": limits.MESSAGE_BYTES_MAX,
    # Pings find the streams of callers that have vanished, which would count to streams_max.
    "grpc.keepalive_time_ms": 120_000,
    "grpc.http2.min_ping_interval_without_data_ms": 10_000,
    "grpc.keepalive_permit_without_calls": 1,
    # By default gRPC cancels calls once 1,000 wait for us, or one has waited 30 s, and a client
    # cannot tell that from its own cancelling. Our limits refuse with RESOURCE_EXHAUSTED instead.
    "grpc.server.max_pending_requests": _UNLIMITED,
    "grpc.server.max_pending_requests_hard_limit": _UNLIMITED,
    "grpc.server_max_unrequested_time_in_server": 24 * 3600,
}
_SWITCH_SECONDS = 0.0002
# A full garbage collection stalls every call while it walks a large reply, so it is made rare.
_YOUNG_COLLECTIONS_PER_FULL = 500
_PROBE_DRAIN_SECONDS = 1


@contextlib.asynccontextmanager
async def serving(site: Site) -> AsyncIterator[None]:
    config, credentials = site.config, site.credentials
    threads = max(1, usable_cpus() // config.workers)
    encoders = [Encoder(source, threads) for source in config.encoder or ()]
    store = open_store(
        config.store,
        password=credentials.store_password,
        sentinel_password=credentials.sentinel_password,
        wait_replicas=config.wait_replicas,
    )
    metrics = None
    if config.http:
        from hedgerow_service.monitoring.metrics import Metrics

        metrics = Metrics()
    host = Host(
        store,
        encoders=encoders,
        memory_budget=(config.memory_budget_mb << 20) // config.workers,
        pending_ttl_seconds=config.pending_ttl_seconds,
        on_store_call=metrics.observe_store if metrics else None,
    )
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(host.close)
        warnings = await host.start()
        if not site.worker:
            _log.info("models are kept in %s", host.runtime.store.description)
            for warning in warnings:
                _log.warning("%s", warning)
        drains = []
        if metrics:
            from hedgerow_service.monitoring.scrape import Worker
            from hedgerow_service.server import http

            folder = site.folder
            worker = Worker(site.worker, config.workers, folder) if folder else None
            ports.share(site.http, socket.SO_REUSEADDR)
            access, tls = credentials.access, tls_context(config)
            listener = http.serving(host, metrics, access, site.http, tls, worker, site.address)
            drains.append(await stack.enter_async_context(listener))
        calls = Calls(credentials.access, metrics.observe_rpc if metrics else None)
        checker = Health(host)
        if config.health:
            await stack.enter_async_context(_probe_server(site, config.health, checker))
        server = await _start_grpc(site, host, calls, checker)
        try:
            yield
        finally:
            checker.drain()
            calls.drain()
            await asyncio.gather(*(drain(config.drain_seconds) for drain in [*drains, server.stop]))


@contextlib.asynccontextmanager
async def _probe_server(site: Site, address: str, checker: Health) -> AsyncIterator[None]:
    """Health alone, without TLS, which Kubernetes's probes cannot speak."""
    server = _new_server(site)
    health_pb2_grpc.add_HealthServicer_to_server(checker, server)
    try:
        server.add_insecure_port(address)
    except RuntimeError:
        raise InputError(f"cannot listen on {address}; free it, or change --health") from None
    await server.start()
    try:
        yield
    finally:
        await server.stop(_PROBE_DRAIN_SECONDS)


def _new_server(site: Site) -> grpc.aio.Server:
    shared = site.config.workers > 1  # By default gRPC would share a taken port in silence.
    return grpc.aio.server(options=[*_OPTIONS.items(), ("grpc.so_reuseport", int(shared))])


async def _start_grpc(site: Site, host: Host, calls: Calls, checker: Health) -> grpc.aio.Server:
    server = _new_server(site)
    handlers = Handlers(host).by_method()
    wrapped = {name: calls.wrap(method, handlers[name]) for name, method in METHODS.items()}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE, wrapped)])
    health_pb2_grpc.add_HealthServicer_to_server(checker, server)
    reflection.enable_server_reflection(
        [SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    _listen(server, site)
    await server.start()
    return server


def _listen(server: grpc.aio.Server, site: Site) -> None:
    config, tls = site.config, None
    if config.tls_cert and config.tls_key:
        pair = read_file(config.tls_key), read_file(config.tls_cert)
        authority = read_file(config.tls_client_ca) if config.tls_client_ca else None
        tls = grpc.ssl_server_credentials([pair], authority, authority is not None)
    for bound in site.grpc:
        address = ports.address_of(bound)
        bound.close()  # gRPC makes its own socket. The workers' parent keeps the port bound.
        try:
            server.add_secure_port(address, tls) if tls else server.add_insecure_port(address)
        except RuntimeError:
            raise ports.taken(address, "--listen") from None


async def serve_until_stopped(site: Site, ready: Callable[[], None], parent: int | None) -> None:
    """Serve as this process's only job, until a signal or the end of the pipe `parent`."""
    async with serving(site):
        stop = stop_signal()
        if parent is not None:
            asyncio.get_running_loop().add_reader(parent, stop.set)
        # While a learning thread holds the interpreter, a call waits this long at each step.
        sys.setswitchinterval(_SWITCH_SECONDS)
        gc.freeze()  # Otherwise each full collection would walk every module.
        gc.set_threshold(*gc.get_threshold()[:2], _YOUNG_COLLECTIONS_PER_FULL)
        ready()
        await stop.wait()
        if parent is None:
            _log.info("draining")
        else:
            asyncio.get_running_loop().remove_reader(parent)
