"""How a server is set up. This module stays light, because `hedgerow --help` imports it."""

import contextlib
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hedgerow.errors import InputError
from hedgerow_service import limits

_WORKERS_MAX = 256
_SECONDS_MAX = 10**9


@dataclass(frozen=True, kw_only=True)
class ServerConfig:
    """The flags of `hedgerow serve`. Secrets are named by file, or left to the environment."""

    listen: str = "127.0.0.1:50051"
    http: str | None = None
    health: str | None = None
    store: str | None = field(default=None, repr=False)  # A URL may hold a password.
    store_password_file: Path | None = None
    wait_replicas: int = 0
    workers: int = 1
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None
    tokens_file: Path | None = None
    allow_unauthenticated: bool = False
    encoder: Sequence[str] | None = None
    memory_budget_mb: int = limits.MEMORY_BUDGET_DEFAULT >> 20
    pending_ttl_seconds: float = limits.PENDING_TTL_SECONDS_DEFAULT
    drain_seconds: float = 20
    log_format: str = "text"
    log_level: str = "info"

    def __post_init__(self) -> None:
        split_address(self.listen, "--listen")
        if self.http is not None:
            split_address(self.http, "--http")
        if self.health is not None and not split_address(self.health, "--health")[1]:
            raise InputError("--health needs a fixed port, for probes to find")
        _check_range("--workers", self.workers, 1, _WORKERS_MAX)
        _check_range("--wait-replicas", self.wait_replicas, 0, 1000)
        _check_range("--memory-budget-mb", self.memory_budget_mb, 1, 1 << 30)
        _check_range("--pending-ttl-seconds", self.pending_ttl_seconds, 0.001, _SECONDS_MAX)
        _check_range("--drain-seconds", self.drain_seconds, 0, _SECONDS_MAX)
        _check_choice("--log-format", self.log_format, "text", "json")
        _check_choice("--log-level", self.log_level, "debug", "info", "warning", "error")
        if (self.tls_cert is None) != (self.tls_key is None):
            raise InputError("--tls-cert and --tls-key go together")
        if self.tls_client_ca and not self.tls_cert:
            raise InputError("--tls-client-ca needs --tls-cert and --tls-key")


def usable_cpus(root: Path = Path("/")) -> int:
    """The processors that this process may use, by its affinity and its container's quota."""
    affinity = getattr(os, "sched_getaffinity", None)
    counts = [len(affinity(0)) if affinity else os.cpu_count() or 1]
    own = root / "proc/self/cgroup"
    for line in own.read_text().splitlines() if own.exists() else ():
        _, controllers, path = line.split(":", 2)
        # Version 1 of cgroups names its controllers, and version 2 does not.
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        group = Path(path.lstrip("/"))
        for level in group, *group.parents:  # A parent's quota binds its children too.
            folder = root / "sys/fs/cgroup" / controllers / level
            with contextlib.suppress(OSError, ValueError):  # No quota is "max", or -1.
                quota, period = " ".join((folder / file).read_text() for file in files).split()
                if int(quota) > 0:
                    counts.append(math.ceil(int(quota) / int(period)))
    return min(counts)


def split_address(address: str, flag: str) -> tuple[str, int]:
    """Read HOST:PORT, where an IPv6 host stands in brackets."""
    host, _, port = address.rpartition(":")
    if not host or not (port.isdecimal() and len(port) <= 5 and int(port) < 1 << 16):
        raise InputError(f"{flag} takes HOST:PORT, such as 127.0.0.1:50051, not {address!r:.80}")
    return host.removeprefix("[").removesuffix("]"), int(port)


def _check_range(flag: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"{flag} must be from {low} to {high}, not {value}")


def _check_choice(flag: str, value: str, *choices: str) -> None:
    if value not in choices:
        raise InputError(f"{flag} must be one of {', '.join(choices)}, not {value!r:.80}")
