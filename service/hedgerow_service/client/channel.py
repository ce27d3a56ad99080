"""Where a client connects, how it proves who it is, and what a failed call means."""

import re
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import grpc

from hedgerow_service import limits
from hedgerow_service.errors import HedgerowError, InputError, LimitError, UnavailableError
from hedgerow_service.wire import status

WRITE_FAILED = "Internal error from Core"  # grpc.aio says this when a stream has already ended.
_LOOPBACK = ("localhost:", "127.", "[::1]:")
_TIMEOUT_SECONDS_MAX = 10**7
_OPTIONS = {
    "grpc.max_receive_message_length": -1,
    # gRPC would wait up to two minutes to reconnect, long after a restarted server is back.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,
    # A watch has no deadline, so pings are how it notices a server that has vanished.
    "grpc.keepalive_time_ms": 60_000,
    "grpc.http2.max_pings_without_data": 0,
    # Each client has its own connection, so that clients spread over a server's workers.
    "grpc.use_local_subchannel_pool": 1,
    "grpc.lb_policy_name": "round_robin",
    "grpc.enable_retries": 0,  # The session retries; gRPC's retries would copy each message.
}


@dataclass(frozen=True, kw_only=True)
class Tls:
    """PEM files. Without `ca_file`, the public authorities are trusted."""

    ca_file: str | PathLike[str] | None = None
    cert_file: str | PathLike[str] | None = None  # Mutual TLS needs this and `key_file`.
    key_file: str | PathLike[str] | None = None


@dataclass(frozen=True)
class Target:
    address: str
    token: str | None = field(repr=False)
    tls: Tls | None
    timeout: float
    retry_seconds: float

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[^\s/]+:\d{1,5}", self.address):
            raise InputError(f"a server's address is HOST:PORT, not {self.address!r:.80}")
        if self.token is not None and not re.fullmatch(r"[!-~]+", self.token):
            raise InputError("a token is one word of printable ASCII")
        if not 0 < self.timeout <= _TIMEOUT_SECONDS_MAX:
            raise InputError(f"timeout must be above 0 and at most {_TIMEOUT_SECONDS_MAX} seconds")
        if not self.retry_seconds >= 0:
            raise InputError(f"retry_seconds must be 0 or more, not {self.retry_seconds}")

    @property
    def metadata(self) -> tuple[tuple[str, str], ...] | None:
        return (("authorization", f"Bearer {self.token}"),) if self.token else None

    def open(self, api: Any) -> Any:
        """Make a channel of `grpc` or of `grpc.aio`. It connects at the first call."""
        proxied = not self.address.startswith(_LOOPBACK)
        options = [*_OPTIONS.items(), ("grpc.enable_http_proxy", int(proxied))]
        if self.tls is None:
            return api.insecure_channel(self.address, options)
        if (self.tls.cert_file is None) != (self.tls.key_file is None):
            raise InputError("a client's certificate and its key go together")
        pems = map(_read_pem, (self.tls.ca_file, self.tls.key_file, self.tls.cert_file))
        return api.secure_channel(self.address, grpc.ssl_channel_credentials(*pems), options)

    def timed_out(self) -> UnavailableError:
        return UnavailableError(f"{self.address} did not answer within {self.timeout:g} s")

    def translate(self, error: Any) -> HedgerowError:
        """Turn gRPC's error into ours. One without our trailer did not come from a handler."""
        code, details = error.code(), error.details() or ""
        for key, name in error.trailing_metadata() or ():
            if key == status.TRAILER:
                return status.read_error(name, details)
        match code:
            case grpc.StatusCode.DEADLINE_EXCEEDED:
                return self.timed_out()
            case grpc.StatusCode.UNAVAILABLE | grpc.StatusCode.CANCELLED:
                return UnavailableError(
                    f"cannot reach {self.address}: {self._likely_cause(details)}"
                )
            case grpc.StatusCode.INTERNAL if details == WRITE_FAILED:
                return UnavailableError(f"{self.address} ended the stream")
            case grpc.StatusCode.RESOURCE_EXHAUSTED if "larger than max" in details:
                limit = limits.MESSAGE_BYTES_MAX
                return LimitError(f"a message may have at most {limit} bytes (message_bytes_max)")
            case grpc.StatusCode.UNIMPLEMENTED:
                return HedgerowError(f"{self.address} is not a Hedgerow server that has this call")
        return HedgerowError(f"{self.address} answered {code.name}: {details}")

    def _likely_cause(self, details: str) -> str:
        details = details.lower()
        if "refused" in details:
            return "nothing listens there; start `hedgerow serve`, or check the address"
        if "resolv" in details or "lookup" in details:
            return "the host's name was not found"
        if "verif" in details:
            return "its certificate is not trusted, or is for another name; check the CA file"
        if self.tls:
            return "the connection failed; does it use TLS, or want a client certificate?"
        return "the connection failed; has it stopped, or does it use TLS?"


def _read_pem(file: str | PathLike[str] | None) -> bytes | None:
    if file is None:
        return None
    try:
        pem = Path(file).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    if b"-----BEGIN " not in pem:
        raise InputError(f"{file} is not a PEM file")
    return pem
