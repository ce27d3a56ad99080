"""`hedgerow evaluate`."""

import dataclasses
import importlib.util
import itertools
import time
from pathlib import Path
from statistics import fmean

from rich.table import Table

from hedgerow.errors import InputError
from hedgerow.evaluate import Backtest, Report
from hedgerow.explain.render import counted
from hedgerow.settings import Settings
from hedgerow_service.cli import terminal
from hedgerow_service.cli.files.options import Dialect
from hedgerow_service.cli.files.reader import Reader
from hedgerow_service.cli.files.source import Source
from hedgerow_service.cli.files.writer import check_writable, replacing
from hedgerow_service.cli.flags import Query, Training, pairs
from hedgerow_service.cli.intake import Rejections, show_kinds
from hedgerow_service.cli.stats import outcomes_table, show_causes
from hedgerow_service.cli.terminal import percent, plain

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_SPARKLINE_STEPS = 50


def evaluate(
    file: str,
    dialect: Dialect,
    training: Training,
    query: Query,
    delay: int,
    plot: Path | None,
    as_json: bool,
) -> None:
    roles, settings = training.roles(), Settings.parse(pairs(training.settings, "--set"))
    alpha, strategy = settings.query(query.alpha, query.strategy)
    if plot:
        _check_plot(plot)
    reader = Reader(Source(file, dialect), roles, terminal.warn, multilabel=settings.multilabel)
    pieces = iter(reader)
    first = next(pieces)
    show_kinds(reader.kinds)
    backtest = Backtest(
        settings, delay, query.alpha, query.strategy, roles.declared, clock=time.perf_counter
    )
    rejections, rows = Rejections(roles), 0
    with terminal.progress("Backtesting") as advance:
        for piece in itertools.chain([first], pieces):
            rejections.add(backtest.feed(piece.batch), piece.rows)
            rows += piece.batch.rows
            advance(piece.batch.rows, reader.source.share_read)
    rejections.conclude(rows, may_retype=True)
    report = backtest.finish()
    if as_json:
        about_file = {"kinds": reader.kinds} | rejections.as_json()
        terminal.print_json(dataclasses.asdict(report) | about_file)
    else:
        lateness = f"learned {counted(delay, 'row')} later" if delay else "then learned"
        terminal.say(f"{counted(report.rows, 'row')}, each classified and {lateness}", "bold")
        _show(report, settings.multilabel, f"alpha {alpha:g}, strategy {strategy.name.lower()}")
    if plot:
        with replacing(plot) as draft:
            _draw(report, draft)
        terminal.note(f"Drew {plot}.")


def _show(report: Report, multilabel: bool, level: str) -> None:
    accuracy = terminal.table("", ">accuracy", "")
    for name, share in {"Hedgerow": report.accuracy, **_baselines(report)}.items():
        accuracy.add_row(name, percent(share), terminal.bar(share or 0))
    answers = terminal.table(f"answers at {level}", ">")
    for name, figure in {
        "rows with a yes": percent(report.yes_rate),
        "yes was right": percent(report.yes_precision),
        "marks that were unknown": percent(report.unknown_share),
        "set held the true class": percent(report.coverage),
        "sets of several classes": percent(report.several_share),
        "mean set size": f"{report.mean_set_size:.2f}",
        "accuracy weighted by set size": percent(report.weighted_accuracy),
        "macro F1": f"{report.macro_f1:.3f}",
        **({"micro F1": f"{report.micro_f1:.3f}"} if multilabel else {}),
    }.items():
        answers.add_row(name, figure)
    for part in accuracy, _by_class(report), answers, outcomes_table(report.outcomes):
        terminal.out.print("", part)
    terminal.say()
    show_causes(report.rebuilds)
    if len(report.history) > 1:
        size = -(-len(report.history) // _SPARKLINE_STEPS)
        rates = [step.rebuild_rate for step in report.history]
        means = [fmean(rates[first : first + size]) for first in range(0, len(rates), size)]
        terminal.say(f"Rebuild frequency over the file (peak {percent(max(means))}):")
        terminal.say(terminal.sparkline(means), "cyan")
    terminal.say(f"Engine speed: {report.rows_per_second or 0:,.0f} rows/s", "dim")


def _baselines(report: Report) -> dict[str, float]:
    return {
        "the majority class": report.majority_accuracy,
        "the previous label": report.previous_label_accuracy,
    }


def _by_class(report: Report) -> Table:
    table = terminal.table("class", ">rows", ">precision", ">recall")
    for name, rows in sorted(report.support.items(), key=lambda item: -item[1]):
        shares = report.precision.get(name), report.recall.get(name)
        table.add_row(plain(name), f"{rows:,}", *map(percent, shares))
    return table


def _check_plot(path: Path) -> None:
    if path.suffix.lower() not in _PLOT_SUFFIXES:
        raise InputError(f"--plot takes a file that ends in {', '.join(_PLOT_SUFFIXES)}")
    if not importlib.util.find_spec("matplotlib"):
        raise InputError("--plot needs matplotlib: pip install matplotlib")
    check_writable(path)


def _draw(report: Report, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    figure = Figure(figsize=(9, 5.5), layout="constrained")
    quality, rebuilds = figure.subplots(2, sharex=True, height_ratios=[3, 2])
    rows = [step.rows for step in report.history]
    quality.plot(rows, [step.accuracy for step in report.history], "#2f7d4f", label="Hedgerow")
    for (name, share), dashes in zip(_baselines(report).items(), ("--", ":"), strict=True):
        quality.axhline(share, color="grey", linestyle=dashes, label=f"{name}, whole file")
    quality.set(
        ylabel="accuracy", title=f"{percent(report.accuracy)} of {report.rows:,} rows right"
    )
    quality.legend(frameon=False)
    rebuilds.fill_between(rows, [step.rebuild_rate for step in report.history], color="#d08a2e")
    rebuilds.set(xlabel="rows", ylabel="rebuild frequency", ylim=(0, None))
    for axes in quality, rebuilds:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)
