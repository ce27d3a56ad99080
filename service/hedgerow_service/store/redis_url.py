"""Reads the address of a Redis, a Sentinel group or a Redis Cluster."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from hedgerow_service.errors import InputError

_SCHEME = re.compile(r"redis(?P<tls>s?)(?:\+(?P<kind>sentinel|cluster))?")
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_FORMS = (
    "redis://HOST:PORT/DB, redis+sentinel://HOST:PORT,HOST:PORT/GROUP or"
    " redis+cluster://HOST:PORT,HOST:PORT, with rediss in place of redis for TLS"
)
_TIMEOUT_SECONDS_DEFAULT = 5.0
_SLOWEST_BYTES_PER_SECOND = 8 << 20


@dataclass(frozen=True)
class RedisAddress:
    kind: str  # "single", "sentinel" or "cluster"
    nodes: list[tuple[str, int]]
    group: str
    db: int
    tls: dict[str, Any] | None
    timeout: float
    description: str
    username: str | None
    password: str | None = field(repr=False)
    sentinel_username: str | None
    sentinel_password: str | None = field(repr=False)
    role: str = "the store"  # how errors speak of it

    def seconds_for(self, size: int) -> float:
        """How long a call that carries so many bytes may take."""
        return self.timeout + size / _SLOWEST_BYTES_PER_SECOND


def parse(url: str, password: str | None, sentinel_password: str | None) -> RedisAddress:
    """No message here repeats any of the URL, which may hold a password."""
    try:
        return _parse(url, password, sentinel_password)
    except InputError:
        raise
    except ValueError:
        raise InputError(f"a Redis URL has the form {_FORMS}") from None


def _parse(url: str, password: str | None, sentinel_password: str | None) -> RedisAddress:
    scheme, _, rest = url.partition("://")
    form = _SCHEME.fullmatch(scheme)
    parts = re.fullmatch(r"(?:([^/?#]*)@)?([^/?#@]+)([^?#@]*)(?:\?([^#]*))?", rest)
    if not form or not parts:
        raise ValueError
    login, hosts, path, query = parts.groups("")
    kind = form["kind"] or "single"
    nodes = [_node(host, 26379 if kind == "sentinel" else 6379) for host in hosts.split(",")]
    steps = [unquote(step) for step in path.split("/") if step]
    if kind == "sentinel" and not steps:
        raise InputError("a Sentinel URL needs its group: redis+sentinel://HOST:PORT/GROUP")
    group = steps.pop(0) if kind == "sentinel" else ""
    [db] = [int(step) for step in steps] or [0]
    if db < 0 or (kind == "single" and len(nodes) > 1) or (kind == "cluster" and db):
        raise ValueError

    options = dict(parse_qsl(query, strict_parsing=bool(query)))
    timeout = float(options.pop("timeout", _TIMEOUT_SECONDS_DEFAULT))
    if not 0 < timeout < math.inf:
        raise InputError("a Redis URL's timeout must be a number of seconds above 0")
    sentinel_username = options.pop("sentinel_username", None)
    if sentinel_username and kind != "sentinel":
        raise InputError("sentinel_username needs a URL that starts with redis+sentinel")
    _check_tls_files(options, bool(form["tls"]))
    username, _, own_password = login.partition(":")
    return RedisAddress(
        kind,
        nodes,
        group,
        db,
        options if form["tls"] else None,
        timeout,
        f"{scheme}://{hosts}{path}",
        unquote(username) or None,
        password or unquote(own_password) or None,
        sentinel_username,
        sentinel_password,
    )


def _node(text: str, default_port: int) -> tuple[str, int]:
    parts = urlsplit(f"//{text}")
    if not parts.hostname:
        raise ValueError
    return parts.hostname, parts.port or default_port


def _check_tls_files(options: dict[str, str], tls: bool) -> None:
    if not options.keys() <= set(_TLS_FILES):
        known = ", ".join(["timeout", "sentinel_username", *_TLS_FILES])
        raise InputError(f"a Redis URL takes only these options: {known}")
    for option, file in options.items():
        if not tls:
            raise InputError(f"{option} needs a URL that starts with rediss")
        if not Path(file).is_file():
            raise InputError(f"the Redis URL's {option} is not a file")
