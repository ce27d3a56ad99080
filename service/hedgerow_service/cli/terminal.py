"""Printing for people. Results go to standard output, and everything else to standard error."""

import contextlib
import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hedgerow.errors import InputError
from hedgerow.explain.render import class_text, printable

MARK_STYLES = {"yes": "bold green", "no": "dim", "unknown": "yellow"}

_PIPE_WIDTH = 120
_NAMES_SHOWN = 12
# These are Unicode's blocks for Hebrew, Arabic and the other scripts that run from right to left.
_RTL = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff"
_RTL_PHRASE = re.compile(rf"[{_RTL}](?:[{_RTL}\d_]|[ -](?=[{_RTL}]))*")
_LEFT_TO_RIGHT_MARK = "\u200e"


def _console(stderr: bool) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    return console


out = _console(stderr=False)
err = _console(stderr=True)


def plain(text: object) -> str:
    """Users' text, with anything that a terminal would act on spelt out."""
    return isolate_right_to_left(printable(str(text)))


def isolate_right_to_left(text: str) -> str:
    """Put direction marks around each such phrase, or a terminal reverses the numbers beside it.

    A pipe gets no marks, so that a program that reads it finds names unchanged.
    """
    if not out.is_terminal:
        return text
    return _RTL_PHRASE.sub(rf"{_LEFT_TO_RIGHT_MARK}\g<0>{_LEFT_TO_RIGHT_MARK}", text)


def say(text: str = "", style: str = "") -> None:
    out.print(Text(plain(text), style), soft_wrap=True)


def note(text: str) -> None:
    err.print(Text(plain(text), "dim"), soft_wrap=True)


def warn(text: str) -> None:
    err.print(Text.assemble(("warning: ", "yellow"), plain(text)), soft_wrap=True)


def print_error(text: str) -> None:
    err.print(Text.assemble(("error: ", "bold red"), plain(text)), soft_wrap=True)


def confirm(question: str, risk: str) -> None:
    """Go on only if a person agrees. A script must pass --yes instead."""
    if not sys.stdin.isatty():
        raise InputError(f"{risk}; add --yes to go ahead")
    typer.confirm(plain(question), abort=True, err=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2 if out.is_terminal else None))


def table(*headers: str) -> Table:
    """A table whose headers that start with `>` are over right-aligned figures."""
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(headers))
    for header in headers:
        if header.startswith(">"):
            made.add_column(header[1:], justify="right", no_wrap=True)
        else:
            made.add_column(header, overflow="fold")
    return made


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def some(names: Sequence[str]) -> str:
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")


def class_list(names: Sequence[str]) -> str:
    return ", ".join(map(class_text, names))


def local_time(unix_ms: int) -> str:
    return datetime.fromtimestamp(unix_ms / 1000).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")


def p_value(value: float) -> str:
    return f"{value:.2g}" if value >= 1e-99 else "<1e-99"


def sparkline(values: Sequence[float]) -> str:
    """One character for each value, scaled from zero to the largest."""
    levels = "_.:-=+*#" if out.options.ascii_only else "▁▂▃▄▅▆▇█"
    top = max(values, default=0) or 1
    return "".join(levels[round(value / top * (len(levels) - 1))] for value in values)


def bar(share: float, width: int = 30) -> Text:
    return Text(("#" if out.options.ascii_only else "█") * round(share * width), "cyan")


@contextlib.contextmanager
def progress(doing: str, shown: bool = True) -> Iterator[Callable[[int, float | None], None]]:
    """A bar on terminals. Tell it the rows just done, and the share of the whole if known."""
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn(doing), BarColumn(), TextColumn("{task.fields[rows]:,} rows")
    hidden = not (shown and err.is_terminal)
    with Progress(
        *columns,
        TimeElapsedColumn(),
        console=err,
        transient=True,
        disable=hidden,
        redirect_stdout=False,
    ) as display:
        task = display.add_task("", total=None, rows=0)
        done = 0

        def advance(rows: int, share: float | None) -> None:
            nonlocal done
            done += rows
            display.update(task, total=share and 1, completed=share, rows=done)

        yield advance
