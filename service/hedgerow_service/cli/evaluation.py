"""`hedgerow evaluate`."""

import dataclasses
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any

from rich.table import Table

from hedgerow.errors import InputError
from hedgerow.explain.render import class_text, counted
from hedgerow.reports import Confusion
from hedgerow.results import Rejection
from hedgerow.settings import Settings
from hedgerow_service.cli import terminal
from hedgerow_service.cli.files.options import STDIN, Roles
from hedgerow_service.cli.flags import AsJson, DataFile, Layout, Query, Training, option
from hedgerow_service.cli.quality import area, automation_table, confusions_table, with_promises
from hedgerow_service.cli.stats import outcomes_table, show_causes
from hedgerow_service.cli.terminal import percent, plain

if TYPE_CHECKING:
    from hedgerow.data.batch import Batch
    from hedgerow.evaluate import Answered, Report
    from hedgerow_service.cli.confusions import FileConfusions
    from hedgerow_service.cli.files.reader import Piece
    from hedgerow_service.cli.files.source import Source
    from hedgerow_service.cli.leakage import LeakageFinder

_SPARKLINE_STEPS = 50
_MARKS = {
    "yes_rate": "rows with a yes",
    "yes_precision": "yes was right",
    "missed_rate": "true class was a no",
}


def evaluate(
    file: DataFile,
    *,
    training: Training,
    lateness: Annotated[
        str, option("--delay", "Labels come N rows late, or a time such as 7d.", "N")
    ] = "0",
    query: Query,
    test_file: Annotated[
        str | None, option("--test", "After learning, score this labelled file instead.", "FILE")
    ] = None,
    picture: Annotated[Path | None, option("--plot", "Draw a .png, .svg or .pdf.", "FILE")] = None,
    as_json: AsJson = False,
    layout: Layout,
) -> None:
    """Each row is classified before it is learned."""
    from hedgerow.encoder import encoded, pinned
    from hedgerow.evaluate import Backtest
    from hedgerow.explain.why import marks_by_record
    from hedgerow_service.cli import plot
    from hedgerow_service.cli.confusions import FileConfusions
    from hedgerow_service.cli.intake import (
        advise_on_history,
        compare_columns,
        open_file,
        show_kinds,
    )
    from hedgerow_service.cli.leakage import LeakageFinder

    roles, settings = training.roles(), Settings.parse(training.asked())
    delay = int(lateness) if lateness.isdecimal() else lateness
    alpha, strategy = settings.query(query.alpha, query.strategy)
    if picture:
        plot.check(picture)
    if test_file == file == STDIN:
        raise InputError("only one of the two files can be standard input")
    if test_file and test_file != STDIN:
        Path(test_file).stat()  # A mistyped name should fail before the backtest.
    reader, pieces = open_file(file, layout.dialect(), roles, settings)
    show_kinds(reader.kinds)
    pieces = advise_on_history(pieces, reader.kinds, settings, by_time=isinstance(delay, str))
    finder, mistakes = LeakageFinder(), FileConfusions()

    def watch(answered: "Answered", rebuilt: Any) -> None:
        finder.add_answers(answered, rebuilt)
        mistakes.add_answers(answered)

    backtest = Backtest(
        pinned(settings),
        delay,
        query.alpha,
        query.strategy,
        roles.declared,
        time.perf_counter,
        watch,
    )

    def with_vectors(batch: "Batch") -> "Batch":
        return encoded(backtest.model.view(), batch) if settings.encoder else batch

    def feed(batch: "Batch") -> Sequence[Rejection]:
        return backtest.feed(with_vectors(batch))

    def test(batch: "Batch") -> Sequence[Rejection]:
        return backtest.test(with_vectors(batch))

    rejections = _feed("Backtesting", feed, pieces, reader.source, roles, finder, mistakes)
    about_files = {"kinds": reader.kinds} | rejections
    if test_file:
        mistakes.begin_test()
        tests, pieces = open_file(test_file, layout.dialect(), roles, settings, reader.kinds)
        rejections = _feed("Testing", test, pieces, tests.source, roles, finder, mistakes)
        compare_columns(reader.kinds, tests.kinds)
        about_files |= {f"test_{key}": value for key, value in rejections.items()}
    report = backtest.finish()
    if report.unscored and not report.scored:
        raise InputError(f"no row could be scored: the file spans less than --delay {delay}")
    leakage = finder.finish(report)
    confusions = mistakes.commonest(report.support)
    if as_json:
        figures = dataclasses.asdict(dataclasses.replace(report, curves={}))
        del figures["curves"]  # They have hundreds of points, which only the plot needs.
        figures["confusions"] = list(map(dataclasses.asdict, confusions))
        terminal.print_json(figures | about_files | dataclasses.asdict(leakage))
    else:
        terminal.say(_title(report, delay), "bold")
        level = f"alpha {alpha:g}, strategy {strategy.name.lower()}"
        _show(report, confusions, settings.multilabel, level, marks_by_record(settings))
    for warning in *report.notices, *leakage.warnings(report.scored, report.tested, roles.id):
        terminal.warn(warning)
    if picture:
        plot.draw(report, _baselines(report), picture)
        terminal.note(f"Drew {picture}.")


def _feed(
    doing: str,
    take: Callable[["Batch"], Sequence[Rejection]],
    pieces: Iterable["Piece"],
    source: "Source",
    roles: Roles,
    finder: "LeakageFinder",
    mistakes: "FileConfusions",
) -> dict[str, Any]:
    """Pass every batch to `take`, and return its rejections as JSON."""
    from hedgerow_service.cli.intake import Rejections

    rejections, rows = Rejections(roles), 0
    with terminal.progress(doing) as advance:
        for piece in pieces:
            rejected = take(piece.batch)
            rejections.add(rejected, piece.rows)
            finder.add(piece.batch, rejected)
            mistakes.add_rows(piece, rejected)
            rows += piece.batch.rows
            advance(piece.batch.rows, source.share_read)
    rejections.summarise(rows, may_retype=True, file=source.name)
    return rejections.as_json()


def _title(report: "Report", delay: int | str) -> str:
    if report.tested:
        return f"{counted(report.rows, 'test row')}, classified after learning {report.learned:,}"
    wait = delay if isinstance(delay, str) else counted(delay, "row")
    lateness = f"learned {wait} later" if delay else "then learned"
    unscored = f"; the first {report.unscored:,} came before any label, and are not scored"
    title = f"{counted(report.rows, 'row')}, each classified and {lateness}"
    return title + unscored if report.unscored else title


def _show(
    report: "Report", confusions: Sequence[Confusion], multilabel: bool, level: str, promised: bool
) -> None:
    accuracy = terminal.table("", ">accuracy", "")
    for name, share in {"Hedgerow": report.accuracy, **_baselines(report)}.items():
        accuracy.add_row(name, percent(share), terminal.bar(share or 0))
    answers = terminal.table(f"answers at {level}", ">")
    for key, name in with_promises(_MARKS, report.alpha if promised else None).items():
        answers.add_row(name, percent(getattr(report, key)))
    for name, figure in {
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
    by_class = accuracy, _by_class(report), confusions_table(confusions)
    overall = answers, automation_table(report.automation), outcomes_table(report.outcomes)
    for part in *by_class, *overall:
        if part.rows:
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


def _baselines(report: "Report") -> dict[str, float]:
    previous = {} if report.tested else {"the previous label": report.previous_label_accuracy}
    return {"the majority class": report.majority_accuracy} | previous


def _by_class(report: "Report") -> Table:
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
            *map(area, areas),
        )
    return table
