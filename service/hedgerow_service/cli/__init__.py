"""The `hedgerow` command.

Each subcommand is a function whose parameters are its options. So that help is quick, only the
chosen command's module is imported, and it imports numpy, Arrow and gRPC only when it runs.
"""

import importlib
import inspect
import io
import os
import sys
from collections.abc import Collection, Sequence
from typing import Annotated

import typer

from hedgerow.errors import HedgerowError

# Each command has the module and the function that run it, and a summary for the help.
COMMANDS = {
    "demo": ("demo.demo", "See it all work, on a temporary service and made-up data."),
    "serve": ("serving.serve", "Run the service."),
    "learn": ("learning.learn", "Stream a labelled file into a model, creating it if need be."),
    "consume": ("consuming.consume", "Learn from a Redis Stream, each message exactly once."),
    "classify": ("classifying.classify", "Classify one object, or every row of a file."),
    "concepts": ("concepts.concepts", "Show what each class means, as rules or trees."),
    "stats": ("stats.stats", "Show how often a model rebuilds, and how well it answers."),
    "evaluate": ("evaluation.evaluate", "Backtest on a labelled file. Needs no server."),
    "label": ("feedback.label", "Give the true class of a classified object, or correct a label."),
    "forget": ("feedback.forget", "Remove learned rows by id."),
    "review": ("feedback.review", "List the objects that await a label."),
    "suspects": ("feedback.suspects", "List the learned labels that are probably wrong."),
    "update": ("steering.update", "Change a live model's settings, classes or features."),
    "trial": ("steering.trial", "Backtest an update on the model's window, changing nothing."),
    "save": ("steering.save", "Keep the model as it is now, to be read as MODEL@VERSION."),
    "versions": ("steering.versions", "List a model's saved versions, and who changed it when."),
    "rollback": ("steering.rollback", "Save the present state, and go back to a saved version."),
    "create": ("models.create", "Create an empty model, with settings and declared features."),
    "list": ("models.list_models", "List the models' names."),
    "describe": ("models.describe", "Show a model's settings, classes and features."),
    "delete": ("models.delete", "Delete a model with its versions, or only MODEL@VERSION."),
    "export": ("models.export", "Write a model to a file."),
    "import": ("models.import_model", "Load a model from an exported file."),
    "inspect": ("repairing.inspect", "Show what is stored of a model, and why it will not load."),
    "repair": ("repairing.repair", "Load a stuck model again, skipping an entry if need be."),
}


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # gRPC's failures also arrive as exceptions.
    try:
        chosen = [word for word in arguments if not word.startswith("-")][:1]
        application(chosen)(arguments, prog_name="hedgerow")
    except Exception as error:
        if os.environ.get("HEDGEROW_DEBUG"):
            raise
        from hedgerow_service.cli.terminal import print_error

        print_error(_message(error))
        sys.exit(1)


def application(loaded: Collection[str]) -> typer.Typer:
    """Commands that are not among the `loaded` are only listed in the help."""
    app = typer.Typer(
        callback=_hedgerow,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # Importing Rich would double the time that --help takes.
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        epilog="Most options have a variable too: --skip-rows is HEDGEROW_SKIP_ROWS."
        " Those that change a live model, or confirm a change, have none.",
    )
    for name, (path, summary) in COMMANDS.items():
        if name in loaded:
            from hedgerow_service.cli.flags import with_groups

            module, function = path.split(".")
            command = getattr(importlib.import_module(f"{__name__}.{module}"), function)
            details = inspect.getdoc(command) or ""
            app.command(name, help=f"{summary}\n\n{details}")(with_groups(command))
        else:
            app.command(name, help=summary)(lambda: None)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("hedgerow", version("hedgerow"))
        raise typer.Exit


def _hedgerow(
    _version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """A classifier that keeps learning, and answers yes, no or unknown with a reason.

    New here? Run `hedgerow demo`.
    """


def _message(error: Exception) -> str:
    if isinstance(error, HedgerowError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"unexpected {error!r:.300}; HEDGEROW_DEBUG=1 shows where it arose"
