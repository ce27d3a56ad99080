"""Claims a server's ports before any slow work, so that a taken one fails at once."""

import contextlib
import errno
import socket
from collections.abc import Sequence
from ipaddress import ip_address
from typing import Any

from hedgerow_service.config import split_address
from hedgerow_service.errors import InputError

# `localhost` names ::1 even on a machine without IPv6.
_ABSENT = (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)


def is_loopback(address: str, flag: str) -> bool:
    return all(ip_address(place[0]).is_loopback for _, place in _resolve(address, flag))


def _resolve(address: str, flag: str) -> list[tuple[socket.AddressFamily, Any]]:
    host, port = split_address(address, flag)
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise InputError(f"{flag}: the host {host!r:.80} was not found") from None
    return list(dict.fromkeys((family, place) for family, _, _, _, place in found))


def claim(address: str, flag: str, stack: contextlib.ExitStack) -> list[socket.socket]:
    """Bind, without listening, each address that the host's name stands for, all on one port."""
    claimed: list[socket.socket] = []
    for family, (host, port, *scope) in _resolve(address, flag):
        try:
            bound = stack.enter_context(socket.socket(family))
            # Set while binding, this overlooks a last run's closed connections. Left set, it
            # would let another server claim the port too.
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            bound.bind((host, claimed[0].getsockname()[1] if claimed else port, *scope))
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)
            claimed.append(bound)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise taken(address, flag) from None
            if error.errno not in _ABSENT:
                raise InputError(f"cannot listen on {address}: {error.strerror}") from None
    if not claimed:
        raise InputError(f"cannot listen on {address}: it is not an address of this machine")
    return claimed


def taken(address: str, flag: str) -> InputError:
    return InputError(f"{address} is already in use; stop what is there, or change {flag}")


def share(sockets: Sequence[socket.socket], option: int) -> None:
    """Let the sockets that have `option` listen on a claimed port."""
    for bound in sockets:
        bound.setsockopt(socket.SOL_SOCKET, option, 1)


def address_of(bound: socket.socket) -> str:
    host, port, *_ = bound.getsockname()
    return f"[{host}]:{port}" if bound.family == socket.AF_INET6 else f"{host}:{port}"
