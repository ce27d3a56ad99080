"""Reads a server's tokens, passwords and certificates, and refuses an unguarded network."""

import logging
import os
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, Self

from hedgerow_service.config import ServerConfig
from hedgerow_service.errors import InputError
from hedgerow_service.server import ports
from hedgerow_service.server.access import Access

_log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Credentials:
    access: Access
    store_password: str | None
    sentinel_password: str | None

    @classmethod
    def read(cls, config: ServerConfig) -> Self:
        tokens = _secret(config.tokens_file, "HEDGEROW_TOKENS")
        access = Access() if tokens is None else Access.parse(tokens)
        tls_context(config)
        _check_exposure(config, access)
        return cls(
            access,
            _secret(config.store_password_file, "HEDGEROW_STORE_PASSWORD") or None,
            _secret(None, "HEDGEROW_SENTINEL_PASSWORD") or None,
        )


def _secret(file: Path | None, variable: str) -> str | None:
    """Without the line end that a secret has if it was made from a file, however it reaches us."""
    if file is None:
        text = os.environ.get(variable)
        return text and text.rstrip("\r\n")
    try:
        return read_file(file).decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text") from None


def read_file(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None


def _check_exposure(config: ServerConfig, access: Access) -> None:
    for flag, address in ("--listen", config.listen), ("--http", config.http):
        if address is None or ports.is_loopback(address, flag):
            continue
        if access.open and not config.tls_client_ca:
            if not config.allow_unauthenticated:
                raise InputError(
                    f"{flag} {address} would let anyone on the network use every model;"
                    " add --tokens-file or --tls-client-ca, or else --allow-unauthenticated"
                )
            _log.warning("%s is open to anyone who can reach it", address)
        elif not config.tls_cert:
            _log.warning("%s takes tokens without TLS, so the network can read them", address)


def tls_context(config: ServerConfig) -> ssl.SSLContext | None:
    """For HTTP. Making it checks the files for gRPC too, whose own errors name no cause."""
    if not (config.tls_cert and config.tls_key):
        return None
    for file in filter(None, (config.tls_cert, config.tls_key, config.tls_client_ca)):
        if b"-----BEGIN " not in read_file(file):
            raise InputError(f"{file} is not a PEM file")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(config.tls_cert, config.tls_key, _refuse_passphrase)
    except ssl.SSLError:
        raise InputError("--tls-cert and --tls-key are not a certificate and its key") from None
    if config.tls_client_ca:
        context.verify_mode = ssl.CERT_REQUIRED
        try:
            context.load_verify_locations(config.tls_client_ca)
        except ssl.SSLError:
            raise InputError("--tls-client-ca holds no certificate") from None
    return context


def _refuse_passphrase() -> NoReturn:
    raise InputError("--tls-key has a passphrase, which gRPC cannot take; decrypt the key first")
