"""`hedgerow evaluate`."""

import dataclasses
import itertools
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import fmean

from rich.table import Table

from hedgerow.data.batch import Batch
from hedgerow.errors import InputError
from hedgerow.evaluate import Backtest, Report
from hedgerow.explain.render import class_text, counted
from hedgerow.results import Rejection
from hedgerow.settings import Settings
from hedgerow_service.cli import plot, terminal
from hedgerow_service.cli.files.options import STDIN, Dialect, Roles
from hedgerow_service.cli.files.reader import Piece, Reader
from hedgerow_service.cli.files.source import Source
from hedgerow_service.cli.flags import Query, Training, pairs
from hedgerow_service.cli.intake import Rejections, compare_columns, show_kinds
from hedgerow_service.cli.stats import outcomes_table, show_causes
from hedgerow_service.cli.terminal import percent, plain

_SPARKLINE_STEPS = 50


@dataclasses.dataclass(frozen=True)
class Plan:
    delay: int
    test: str | None
    plot: Path | None


def evaluate(
    file: str, dialect: Dialect, training: Training, query: Query, plan: Plan, as_json: bool
) -> None:
    roles, settings = training.roles(), Settings.parse(pairs(training.settings, "--set"))
    alpha, strategy = settings.query(query.alpha, query.strategy)
    if plan.plot:
        plot.check(plan.plot)
    test = Source(plan.test, dialect) if plan.test else None
    if plan.test == file == STDIN:
        raise InputError("only one of the two files can be standard input")
    if plan.test and plan.test != STDIN:
        Path(plan.test).stat()  # a slip in its name should not cost a whole backtest
    reader = Reader(
        Source(file, dialect),
        roles,
        terminal.warn,
        multilabel=settings.multilabel,
        advisers=settings.advisers,
    )
    pieces = iter(reader)
    first = next(pieces)
    show_kinds(reader.kinds)
    backtest = Backtest(
        settings, plan.delay, query.alpha, query.strategy, roles.declared, clock=time.perf_counter
    )
    pieces = itertools.chain([first], pieces)
    rejections = _feed("Backtesting", backtest.feed, pieces, reader.source, roles)
    about_files = {"kinds": reader.kinds} | rejections.as_json()
    if test:
        tests = Reader(
            test, roles, terminal.warn, known=reader.kinds, multilabel=settings.multilabel
        )
        rejections = _feed("Testing", backtest.test, tests, test, roles)
        compare_columns(reader.kinds, tests.kinds)
        about_files |= {f"test_{key}": value for key, value in rejections.as_json().items()}
    report = backtest.finish()
    if as_json:
        figures = dataclasses.asdict(dataclasses.replace(report, curves={}))
        del figures["curves"]  # hundreds of points a class, which only the plot needs
        terminal.print_json(figures | about_files)
    else:
        terminal.say(_title(report, plan.delay), "bold")
        _show(report, settings.multilabel, f"alpha {alpha:g}, strategy {strategy.name.lower()}")
    if plan.plot:
        plot.draw(report, _baselines(report), plan.plot)
        terminal.note(f"Drew {plan.plot}.")


def _feed(
    doing: str,
    take: Callable[[Batch], Sequence[Rejection]],
    pieces: Iterable[Piece],
    source: Source,
    roles: Roles,
) -> Rejections:
    rejections, rows = Rejections(roles), 0
    with terminal.progress(doing) as advance:
        for piece in pieces:
            rejections.add(take(piece.batch), piece.rows)
            rows += piece.batch.rows
            advance(piece.batch.rows, source.share_read)
    rejections.conclude(rows, may_retype=True, file=source.name)
    return rejections


def _title(report: Report, delay: int) -> str:
    if report.tested:
        return f"{counted(report.rows, 'test row')}, classified after learning {report.learned:,}"
    lateness = f"learned {counted(delay, 'row')} later" if delay else "then learned"
    return f"{counted(report.rows, 'row')}, each classified and {lateness}"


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
        "log-loss": f"{report.log_loss:.3f}",
        "calibration error": f"{report.calibration_error:.3f}",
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
    previous = {} if report.tested else {"the previous label": report.previous_label_accuracy}
    return {"the majority class": report.majority_accuracy} | previous


def _by_class(report: Report) -> Table:
    table = terminal.table(
        "class", ">rows", ">precision", ">recall", ">average precision", ">ROC AUC"
    )
    for name, rows in sorted(report.support.items(), key=lambda item: -item[1]):
        shares = report.precision.get(name), report.recall.get(name)
        areas = report.average_precision.get(name), report.roc_auc.get(name)
        table.add_row(
            plain(class_text(name)),
            f"{rows:,}",
            *map(percent, shares),
            *("-" if area is None else f"{area:.3f}" for area in areas),
        )
    return table
