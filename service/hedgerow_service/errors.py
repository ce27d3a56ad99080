"""The errors that the service reports, and that the client raises again on its side.

Bad input is `InputError`, `LimitError` or `SnapshotError`, as in the engine.
"""

from hedgerow.errors import HedgerowError, InputError, LimitError, SnapshotError

__all__ = [
    "AlreadyExistsError",
    "BusyError",
    "DamagedError",
    "HedgerowError",
    "InputError",
    "LimitError",
    "NotFoundError",
    "PermissionDeniedError",
    "QuarantinedError",
    "RequestReusedError",
    "RevisionLostError",
    "SnapshotError",
    "StoreFullError",
    "UnauthenticatedError",
    "UnavailableError",
    "VersionError",
]


class NotFoundError(HedgerowError):
    """There is no model, or no saved version, of that name."""


class AlreadyExistsError(HedgerowError):
    """A model, or a saved version, of that name exists already."""


class RequestReusedError(InputError):
    """The request id was used before with other content. Nothing was changed."""


class RevisionLostError(HedgerowError):
    """The revision is not in the model's history: the store lost it, or the model was replaced."""


class VersionError(HedgerowError):
    """A newer Hedgerow wrote the model, and this server cannot read it."""


class UnavailableError(HedgerowError):
    """The server or its store cannot be reached.

    A write may or may not have landed; sending it again with the same request id is safe.
    """


class BusyError(HedgerowError):
    """A backlog, or a count of streams or reads, is at its limit. Nothing was changed."""


class StoreFullError(HedgerowError):
    """The store has no room. Nothing was changed."""


class QuarantinedError(HedgerowError):
    """Applying the request failed, so every server skips it. The model goes on without it."""


class DamagedError(HedgerowError):
    """The store holds no readable state of the model. Import a backup, or delete the model."""


class UnauthenticatedError(HedgerowError):
    """The server needs a token, and was given none that it accepts."""


class PermissionDeniedError(HedgerowError):
    """The token lacks the role, or does not cover the model."""


def not_found(name: str) -> NotFoundError:
    return NotFoundError(f"there is no model named {name!r}")


def copy_of(error: HedgerowError) -> HedgerowError:
    """A copy for one caller, since raising an error adds to its traceback."""
    return type(error)(*error.args)
