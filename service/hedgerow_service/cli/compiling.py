"""The wait for the engine's one-time compilation."""

from hedgerow.warmup import is_compiled, warm_up
from hedgerow_service.cli import terminal


def compile_engine() -> None:
    if not is_compiled():
        terminal.note("Compiling the engine for this machine: about a minute, and only this once.")
    with terminal.err.status("Starting the engine"):
        warm_up()
