"""The picture of `hedgerow evaluate --plot`. matplotlib is optional, so it is imported late."""

import importlib.util
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from hedgerow.errors import InputError
from hedgerow.evaluate import Report
from hedgerow.explain.render import class_text, printable
from hedgerow_service.cli.files.writer import check_writable, replacing
from hedgerow_service.cli.terminal import percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SUFFIXES = (".png", ".svg", ".pdf")
_CLASSES_DRAWN = 10  # matplotlib has this many colours.
_GREEN, _AMBER = "#2f7d4f", "#d08a2e"


def check(path: Path) -> None:
    """Fail before the backtest, not after it."""
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"--plot takes a file that ends in {', '.join(_SUFFIXES)}")
    if not importlib.util.find_spec("matplotlib"):
        raise InputError("--plot needs matplotlib: pip install matplotlib")
    check_writable(path)


def draw(report: Report, baselines: Mapping[str, float], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    figure = Figure(figsize=(12, 8.5), layout="constrained")
    panels = figure.subplot_mosaic("aaa;rrr;cpo", height_ratios=[2, 1, 3.2])
    rows = "test rows" if report.tested else "rows"
    figure.suptitle(f"{percent(report.accuracy)} of {report.scored:,} {rows} right")
    panels["a"].sharex(panels["r"])
    _history(report, {} if report.tested else baselines, panels["a"], panels["r"])
    _calibration(report, panels["c"])
    _curves(report, panels["p"], panels["o"])
    for key, axes in panels.items():
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.spines[["top", "right"]].set_visible(False)
        if key in "cpo":
            axes.xaxis.set_major_formatter(PercentFormatter(1))
            axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    with replacing(path) as draft:
        figure.savefig(draft, dpi=110)


def _history(
    report: Report, baselines: Mapping[str, float], quality: "Axes", rebuilds: "Axes"
) -> None:
    rows = [step.rows for step in report.history]
    quality.plot(rows, [step.accuracy for step in report.history], _GREEN, label="Hedgerow")
    for (name, share), dashes in zip(baselines.items(), ("--", ":"), strict=False):
        quality.axhline(share, color="grey", linestyle=dashes, label=f"{name}, whole file")
    quality.set(ylabel="accuracy while learning")
    quality.legend(frameon=False)
    rebuilds.fill_between(rows, [step.rebuild_rate for step in report.history], color=_AMBER)
    rebuilds.set(xlabel="rows learned", ylabel="rebuilds", ylim=(0, None))


def _calibration(report: Report, axes: "Axes") -> None:
    bins = report.calibration
    scores, shares = [one.score for one in bins], [one.share for one in bins]
    most = max((one.rows for one in bins), default=1)
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
    axes.plot(scores, shares, _GREEN)
    axes.scatter(scores, shares, [10 + 200 * one.rows / most for one in bins], _GREEN)
    title = f"calibration error {report.calibration_error:.3f}, log-loss {report.log_loss:.3f}"
    axes.set(title=title, xlabel="score (larger dots hold more rows)", ylabel="share right")


def _curves(report: Report, precision: "Axes", roc: "Axes") -> None:
    names = sorted(report.curves, key=lambda name: -report.support[name])[:_CLASSES_DRAWN]
    for number, name in enumerate(names):
        curve, colour = report.curves[name], f"C{number}"
        # A dollar sign would start a formula.
        label = printable(class_text(name))[:24].replace("$", r"\$")
        if (area := report.average_precision.get(name)) is not None:
            x, y = [0, *curve.recall], [curve.precision[0], *curve.precision]
            precision.step(x, y, colour, label=f"{area:.3f} {label}")
        if (area := report.roc_auc.get(name)) is not None:
            x, y = [0, *curve.false_alarms], [0, *curve.recall]
            roc.plot(x, y, colour, label=f"{area:.3f} {label}")
    which = f", {len(names)} largest classes" * (len(names) < len(report.curves))
    precision.set(title=f"average precision{which}", xlabel="recall", ylabel="precision")
    roc.set(title=f"ROC AUC{which}", xlabel="false alarms", ylabel="recall")
    for axes in precision, roc:
        if axes.lines:
            axes.legend(frameon=False, fontsize="small", loc="lower center")
