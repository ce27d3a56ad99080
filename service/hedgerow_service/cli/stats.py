"""`hedgerow stats`."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table
from rich.text import Text

from hedgerow.explain.render import class_text, counted
from hedgerow.reports import Action, ClassStats, OverrideStats, Period, Stats
from hedgerow_service.cli import terminal
from hedgerow_service.cli.flags import AsJson, ModelOrVersion, Remote, option
from hedgerow_service.cli.quality import area, automation_table, confusions_table, with_promises
from hedgerow_service.cli.terminal import percent, plain
from hedgerow_service.cli.watch import action_text, look, watch

if TYPE_CHECKING:
    from hedgerow_service import Model

_OUTCOMES = {
    "covered": "fitted a concept already",
    "widened": "stretched a concept; no test changed",
    "exception": "contradicted a concept; noted",
    "rebuilt": "changed part of a tree",
}
_QUALITY = {
    "rebuild_rate": "rebuild frequency",
    "accuracy": "accuracy of the best class",
    "yes_rate": "answers with a yes",
    "yes_precision": "yes was right",
    "missed_rate": "true class was a no",
    "unknown_share": "marks that were unknown",
    "coverage": "set held the true class",
}
_SPARKLINE_STEPS = 50
_ACTIONS_SHOWN = 10


def stats(
    name: ModelOrVersion,
    *,
    live: Annotated[bool, option("--watch", "Keep the view live until Ctrl-C.")] = False,
    as_json: AsJson = False,
    remote: Remote,
) -> None:
    if live and as_json:
        raise typer.BadParameter("--watch is for people; poll --json instead")
    with remote.model(name) as model:
        show(model, live, as_json)


def show(model: "Model", live: bool, as_json: bool) -> None:
    if live:
        watch(model, terminal.out)
        return
    screen = look(model)
    stats, stability = screen.stats, screen.stability
    if as_json:
        summary = {
            "learned": stats.learned,
            "revision": stats.revision,
            "digest": stats.digest,
            "outcomes": stats.outcomes,
            "shares": stats.totals.shares,
            "missed_rate": stats.totals.shares["missed_rate"],
            "state": stability.state,
            "summary": stability.summary,
            "actions": [vars(one) | {"at": one.at._asdict()} for one in screen.actions],
        }
        terminal.print_json(summary | dataclasses.asdict(stats))
        return
    terminal.say(
        f"{model.name}: {stats.learned:,} learned, {stats.window_rows:,} in the window,"
        f" {counted(stats.features, 'feature')}",
        "bold",
    )
    terminal.say(f"revision {stats.revision}", "dim")
    if stats.pending or stats.expired:
        terminal.say(f"Awaiting a label: {stats.pending:,}; expired without one: {stats.expired:,}")
    if stats.stale:
        terminal.warn("the service could not reach its store, so these figures may be stale")
    verdict = Text.assemble(screen.badge(), " ", plain(stability.summary))
    terminal.out.print("", verdict, *screen.rules(), sep="\n")
    if stats.learned:
        overall = (
            outcomes_table(stats.outcomes),
            _quality(stats),
            automation_table(stats.automation),
        )
        by_class = _class_quality(stats.classes), confusions_table(stats.confusions)
        for part in *overall, *by_class, _classes(stats.classes):
            if part.rows:
                terminal.out.print("", part)
        if stats.overrides:
            terminal.out.print("", _overrides(stats.overrides))
            terminal.say(
                f"Hits are among the latest {counted(stats.overrides[0].rows, 'row')}."
                " All other figures are of the model without its overrides.",
                "dim",
            )
        _show_rebuilds(stats)
    if screen.actions:
        terminal.out.print("", actions_table(screen.actions[-_ACTIONS_SHOWN:]))


def outcomes_table(counts: Mapping[str, int]) -> Table:
    table = terminal.table("outcome", ">rows", ">share", "")
    total = sum(counts.values())
    for name, meaning in _OUTCOMES.items():
        table.add_row(name, f"{counts[name]:,}", percent(counts[name] / total), meaning)
    return table


def _quality(stats: Stats) -> Table:
    table = terminal.table("", ">all rows", f">last {stats.recent.learned:,}")
    shares = stats.totals.shares, stats.recent.shares
    for key, name in with_promises(_QUALITY, stats.promised_alpha).items():
        table.add_row(name, *(percent(of[key]) for of in shares))
    table.add_row("mean set size", *(f"{of['mean_set_size'] or 0:.2f}" for of in shares))
    promise = f"conformal coverage, promised {1 - stats.conformal_alpha:.0%}"
    table.add_row(promise, *(percent(of["conformal_coverage"]) for of in shares))
    return table


def _class_quality(classes: Sequence[ClassStats]) -> Table:
    table = terminal.table(
        "class", ">latest", ">precision", ">recall", ">long-run average precision"
    )
    for one in classes:
        its = one.quality
        figures = percent(its.precision), percent(its.recall), area(its.average_precision)
        table.add_row(plain(class_text(one.name)), f"{its.members:,}", *figures)
    return table


def _overrides(overrides: Sequence[OverrideStats]) -> Table:
    table = terminal.table("override", "class", ">hits", ">right", "condition")
    for one in overrides:
        names = plain(one.name), plain(class_text(one.class_name))
        table.add_row(*names, f"{one.hits:,}", f"{one.right:,}", plain(one.condition))
    return table


def _classes(classes: Sequence[ClassStats]) -> Table:
    table = terminal.table(
        "class", ">learned", ">rules", ">exceptions", ">depth", ">rebuilds", ">drifts"
    )
    for one in classes:
        rebuilds = sum(by_cause.count for by_cause in one.rebuilds.values())
        figures = one.learned, one.complexes, one.exceptions, one.depth, rebuilds, one.drift_alarms
        table.add_row(plain(class_text(one.name)), *(f"{figure:,}" for figure in figures))
    return table


def actions_table(actions: Sequence[Action]) -> Table:
    table = terminal.table("when", ">learned", "action", "")
    for one in actions:
        when = terminal.local_time(one.at.unix_ms)
        table.add_row(when, f"{one.learned:,}", one.kind, plain(action_text(one)))
    return table


def _show_rebuilds(stats: Stats) -> None:
    causes = ("growth", "review", "drift", "eviction", "forget")
    terminal.say()
    show_causes({cause: getattr(stats.totals, cause) for cause in causes})
    periods = stats.by_objects[min(stats.by_objects)]
    if len(rates := rebuild_rates(periods, _SPARKLINE_STEPS)) > 1:
        span = f"rows {periods[0].start:,} to {stats.totals.learned:,}"
        terminal.say(f"Rebuild frequency, {span} (peak {percent(max(rates.values()))}):")
        terminal.say(terminal.sparkline(list(rates.values())), "cyan")


def show_causes(rebuilds: Mapping[str, int]) -> None:
    terminal.say("Rebuilds by cause: " + ", ".join(f"{c} {n:,}" for c, n in rebuilds.items()))


def rebuild_rates(periods: Sequence[Period], steps: int) -> dict[range, float]:
    """The share of rows that rebuilt something, over at most `steps` stretches of rows."""
    periods = [period for period in periods if period.tally.learned]
    size = -(-len(periods) // steps) or 1
    groups = [periods[first : first + size] for first in range(0, len(periods), size)]
    if len(groups) > 1 and 2 * _rows(groups[-1]) < _rows(groups[-2]):
        groups[-2:] = [groups[-2] + groups[-1]]  # A few rows alone would look like a spike.
    rates = {}
    for group in groups:
        rows = range(group[0].start, group[0].start + _rows(group))
        rates[rows] = sum(p.tally.rebuilt for p in group) / len(rows)
    return rates


def _rows(periods: Sequence[Period]) -> int:
    return sum(period.tally.learned for period in periods)
