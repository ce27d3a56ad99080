"""The `hedgerow` command."""

import io
import os
import sys
from collections.abc import Sequence

from hedgerow.errors import HedgerowError


def main(arguments: Sequence[str] | None = None) -> None:
    from hedgerow_service.cli.commands import app

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its failures reach us as errors anyway
    try:
        app(arguments, prog_name="hedgerow")
    except Exception as error:
        if os.environ.get("HEDGEROW_DEBUG"):
            raise
        from hedgerow_service.cli.terminal import complain

        complain(_advice(error))
        sys.exit(1)


def _advice(error: Exception) -> str:
    if isinstance(error, HedgerowError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"unexpected {error!r:.300}; HEDGEROW_DEBUG=1 shows where it arose"
