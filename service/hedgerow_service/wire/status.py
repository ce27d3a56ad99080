"""Errors to and from gRPC statuses: the only place that pairs them."""

from grpc import StatusCode

from hedgerow_service import errors

# Several errors share a code, so this trailer says which one it was.
TRAILER = "hedgerow-error"

# gRPC drops trailers past 8 KiB, and sends a byte outside ASCII as three.
_MESSAGE_BYTES_MAX = 2000

_ERRORS: dict[str, tuple[type[errors.HedgerowError], StatusCode]] = {
    "input": (errors.InputError, StatusCode.INVALID_ARGUMENT),
    "limit": (errors.LimitError, StatusCode.INVALID_ARGUMENT),
    "snapshot": (errors.SnapshotError, StatusCode.INVALID_ARGUMENT),
    "request-reused": (errors.RequestReusedError, StatusCode.INVALID_ARGUMENT),
    "not-found": (errors.NotFoundError, StatusCode.NOT_FOUND),
    "already-exists": (errors.AlreadyExistsError, StatusCode.ALREADY_EXISTS),
    "revision-lost": (errors.RevisionLostError, StatusCode.FAILED_PRECONDITION),
    "version": (errors.VersionError, StatusCode.FAILED_PRECONDITION),
    "unavailable": (errors.UnavailableError, StatusCode.UNAVAILABLE),
    "busy": (errors.BusyError, StatusCode.RESOURCE_EXHAUSTED),
    "store-full": (errors.StoreFullError, StatusCode.RESOURCE_EXHAUSTED),
    "quarantined": (errors.QuarantinedError, StatusCode.INTERNAL),
    "damaged": (errors.DamagedError, StatusCode.DATA_LOSS),
    "unauthenticated": (errors.UnauthenticatedError, StatusCode.UNAUTHENTICATED),
    "permission-denied": (errors.PermissionDeniedError, StatusCode.PERMISSION_DENIED),
    "internal": (errors.HedgerowError, StatusCode.INTERNAL),
}
_NAMES: dict[type, str] = {kind: name for name, (kind, _) in _ERRORS.items()}


def write_error(error: errors.HedgerowError) -> tuple[StatusCode, str, str]:
    """The status code, the message and the trailer's value."""
    name = next(_NAMES[kind] for kind in type(error).__mro__ if kind in _NAMES)
    message = str(error).encode(errors="replace")[:_MESSAGE_BYTES_MAX].decode(errors="ignore")
    return _ERRORS[name][1], message, name


def read_error(name: str, message: str) -> errors.HedgerowError:
    kind, _ = _ERRORS.get(name, _ERRORS["internal"])  # a newer server may know more
    return kind(message)
