"""The tables of quality that `evaluate` and `stats` share."""

from collections.abc import Sequence

from rich.table import Table

from hedgerow.explain.render import class_text
from hedgerow.reports import Automation, Confusion
from hedgerow_service.cli import terminal
from hedgerow_service.cli.terminal import percent, plain


def with_promises(names: dict[str, str], alpha: float | None) -> dict[str, str]:
    """Shares' names by their keys, with what the marks promise of them, if anything."""
    if alpha is None:
        return names
    return names | {
        "yes_precision": f"{names['yes_precision']}, promised at least {100 * (1 - alpha):.10g}%",
        "missed_rate": f"{names['missed_rate']}, promised at most {100 * alpha:.10g}%",
    }


def automation_table(levels: Sequence[Automation]) -> Table:
    table = terminal.table("at alpha", ">would get a yes", ">which was right")
    for one in levels:
        table.add_row(f"{one.alpha:g}", percent(one.yes_rate), percent(one.yes_precision))
    return table


def confusions_table(confusions: Sequence[Confusion]) -> Table:
    table = terminal.table("class", "was taken for", ">rows", ">of the class", "such as")
    for one in confusions:
        names = (plain(class_text(name)) for name in (one.label, one.answered))
        table.add_row(*names, f"{one.rows:,}", percent(one.share), plain(", ".join(one.ids)))
    return table


def area(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
