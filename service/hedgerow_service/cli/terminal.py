"""Printing for people. Results go to standard output, and everything else to standard error."""

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hedgerow.explain.render import printable

MARK_STYLES = {"yes": "bold green", "no": "dim", "unknown": "yellow"}

_PIPE_WIDTH = 120
_NAMES_SHOWN = 12


def _console(stderr: bool) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    return console


out = _console(stderr=False)
err = _console(stderr=True)


def plain(text: object) -> str:
    """Users' text, with anything that a terminal would act on spelt out."""
    return printable(str(text))


def say(text: str = "", style: str = "") -> None:
    out.print(Text(plain(text), style), soft_wrap=True)


def note(text: str) -> None:
    err.print(Text(plain(text), "dim"), soft_wrap=True)


def warn(text: str) -> None:
    err.print(Text.assemble(("warning: ", "yellow"), plain(text)), soft_wrap=True)


def complain(text: str) -> None:
    err.print(Text.assemble(("error: ", "bold red"), plain(text)), soft_wrap=True)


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
