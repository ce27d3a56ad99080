"""`hedgerow serve`."""

from pathlib import Path
from typing import Annotated

from hedgerow_service.cli.flags import option
from hedgerow_service.config import ServerConfig


def serve(
    listen: Annotated[
        str, option("--listen", "Where to serve gRPC.", "HOST:PORT")
    ] = ServerConfig.listen,
    http: Annotated[
        str | None, option("--http", "Where to serve the page, /metrics and JSON.", "HOST:PORT")
    ] = ServerConfig.http,
    health: Annotated[
        str | None, option("--health", "Also serve gRPC health here, without TLS.", "HOST:PORT")
    ] = ServerConfig.health,
    store: Annotated[
        str | None,
        option("--store", "A Redis URL or a folder; by default your data folder.", "URL|DIR"),
    ] = ServerConfig.store,
    store_password_file: Annotated[
        Path | None,
        option("--store-password-file", "Or set HEDGEROW_STORE_PASSWORD.", "FILE"),
    ] = None,
    wait_replicas: Annotated[
        int, option("--wait-replicas", "Redis replicas that must hold each write.", "N")
    ] = ServerConfig.wait_replicas,
    workers: Annotated[int, option("--workers", "Server processes.", "N")] = ServerConfig.workers,
    tls_cert: Annotated[Path | None, option("--tls-cert", "Serve over TLS.", "FILE")] = None,
    tls_key: Annotated[Path | None, option("--tls-key", "The certificate's key.", "FILE")] = None,
    tls_client_ca: Annotated[
        Path | None, option("--tls-client-ca", "Admit only clients that it signed.", "FILE")
    ] = None,
    tokens_file: Annotated[
        Path | None,
        option("--tokens-file", "Lines of ROLE TOKEN [MODEL...]; or set HEDGEROW_TOKENS.", "FILE"),
    ] = None,
    allow_unauthenticated: Annotated[
        bool, option("--allow-unauthenticated", "Listen beyond loopback, open to anyone.")
    ] = False,
    encoder: Annotated[
        list[str] | None,
        option("--encoder", "Offer models this sentence encoder. Repeatable.", "ID|DIR"),
    ] = None,
    memory_budget_mb: Annotated[
        int, option("--memory-budget-mb", "Idle models are unloaded above this.", "N")
    ] = ServerConfig.memory_budget_mb,
    pending_ttl_seconds: Annotated[
        float, option("--pending-ttl-seconds", "How long an object awaits its label.", "N")
    ] = ServerConfig.pending_ttl_seconds,
    drain_seconds: Annotated[
        float, option("--drain-seconds", "How long calls may finish after SIGTERM.", "N")
    ] = ServerConfig.drain_seconds,
    log_format: Annotated[
        str, option("--log-format", "The form of log lines.", "text|json")
    ] = ServerConfig.log_format,
    log_level: Annotated[
        str, option("--log-level", "debug, info, warning or error.", "LEVEL")
    ] = ServerConfig.log_level,
) -> None:
    config = ServerConfig(**locals())  # The parameters are exactly its fields.
    from hedgerow_service.server.run import run_server

    run_server(config)
