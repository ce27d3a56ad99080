"""Errors to and from gRPC and HTTP statuses: the only place that pairs them."""

from grpc import StatusCode

from hedgerow_service import errors

# Several errors share a code, so this trailer says which one it was.
TRAILER = "hedgerow-error"

# gRPC drops trailers past 8 KiB, and sends a byte outside ASCII as three.
_MESSAGE_BYTES_MAX = 2000

_ERRORS: dict[str, tuple[type[errors.HedgerowError], StatusCode, int]] = {
    "input": (errors.InputError, StatusCode.INVALID_ARGUMENT, 400),
    "limit": (errors.LimitError, StatusCode.INVALID_ARGUMENT, 400),
    "snapshot": (errors.SnapshotError, StatusCode.INVALID_ARGUMENT, 400),
    "request-reused": (errors.RequestReusedError, StatusCode.INVALID_ARGUMENT, 409),
    "not-found": (errors.NotFoundError, StatusCode.NOT_FOUND, 404),
    "already-exists": (errors.AlreadyExistsError, StatusCode.ALREADY_EXISTS, 409),
    "revision-lost": (errors.RevisionLostError, StatusCode.FAILED_PRECONDITION, 409),
    "version": (errors.VersionError, StatusCode.FAILED_PRECONDITION, 409),
    "unavailable": (errors.UnavailableError, StatusCode.UNAVAILABLE, 503),
    "busy": (errors.BusyError, StatusCode.RESOURCE_EXHAUSTED, 503),
    "store-full": (errors.StoreFullError, StatusCode.RESOURCE_EXHAUSTED, 507),
    "quarantined": (errors.QuarantinedError, StatusCode.INTERNAL, 500),
    "damaged": (errors.DamagedError, StatusCode.DATA_LOSS, 500),
    "unauthenticated": (errors.UnauthenticatedError, StatusCode.UNAUTHENTICATED, 401),
    "permission-denied": (errors.PermissionDeniedError, StatusCode.PERMISSION_DENIED, 403),
    "internal": (errors.HedgerowError, StatusCode.INTERNAL, 500),
}
_NAMES: dict[type, str] = {kind: name for name, (kind, _, _) in _ERRORS.items()}


def write_error(error: errors.HedgerowError) -> tuple[StatusCode, str, str]:
    """The status code, the message and the trailer's value."""
    name = next(_NAMES[kind] for kind in type(error).__mro__ if kind in _NAMES)
    message = str(error).encode(errors="replace")[:_MESSAGE_BYTES_MAX].decode(errors="ignore")
    return _ERRORS[name][1], message, name


def for_http(name: str) -> int:
    return _ERRORS[name][2]


def read_error(name: str, message: str) -> errors.HedgerowError:
    kind, _, _ = _ERRORS.get(name, _ERRORS["internal"])  # A newer server may know more.
    return kind(message)
