"""The Hedgerow service: its server, client and command line.

The names in `__all__` are public. Submodules are not, and may change in any release.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hedgerow_service.client.asynchronous import AsyncClient, connect_async
    from hedgerow_service.client.blocking import Client, Model, connect
    from hedgerow_service.client.channel import Tls
    from hedgerow_service.client.model import AsyncModel
    from hedgerow_service.errors import (
        AlreadyExistsError,
        BusyError,
        DamagedError,
        HedgerowError,
        InputError,
        LimitError,
        NotFoundError,
        PermissionDeniedError,
        QuarantinedError,
        RequestReusedError,
        RevisionLostError,
        SnapshotError,
        StoreFullError,
        UnauthenticatedError,
        UnavailableError,
        VersionError,
    )

__all__ = [
    "AlreadyExistsError",
    "AsyncClient",
    "AsyncModel",
    "BusyError",
    "Client",
    "DamagedError",
    "HedgerowError",
    "InputError",
    "LimitError",
    "Model",
    "NotFoundError",
    "PermissionDeniedError",
    "QuarantinedError",
    "RequestReusedError",
    "RevisionLostError",
    "SnapshotError",
    "StoreFullError",
    "Tls",
    "UnauthenticatedError",
    "UnavailableError",
    "VersionError",
    "connect",
    "connect_async",
]

# These are imported on first use, so that `hedgerow --help` loads neither gRPC nor numpy.
_MODULES = ("errors", "client.channel", "client.asynchronous", "client.blocking")


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'hedgerow_service' has no attribute {name!r}")
    modules = (importlib.import_module(f"{__name__}.{module}") for module in _MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))
