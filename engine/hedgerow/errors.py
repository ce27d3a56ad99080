"""The errors that Hedgerow raises on purpose."""


class HedgerowError(Exception):
    """The base of every error that Hedgerow raises on purpose."""


class InputError(HedgerowError, ValueError):
    """An object, setting or argument is not valid. Nothing was changed."""


class LimitError(InputError):
    """Input is past a documented limit, which the message names."""


class SnapshotError(HedgerowError, ValueError):
    """A saved model is damaged, or comes from a newer Hedgerow."""
