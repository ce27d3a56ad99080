"""`hedgerow stats --watch`: a model's stability, live in the terminal."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rich.console import Console, ConsoleOptions, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from hedgerow.limits import EVENTS_KEPT
from hedgerow.reports import Event, Rule, Stats
from hedgerow_service import Model
from hedgerow_service.cli import terminal
from hedgerow_service.cli.terminal import percent, plain
from hedgerow_service.errors import BusyError, UnavailableError
from hedgerow_service.monitoring.stability import assess

_REST_SECONDS_MIN = 0.5
_REST_SECONDS_MAX = 10
_REST_FACTOR = 20  # statistics that are costly to make are asked for less often
_CHART_LINES = 4
_AXIS_WIDTH = 7
_CHANGES_SHOWN = 5
_STATE_STYLES = {"stable": "green", "unsettled": "yellow", "drifting": "magenta"}
_QUALITY = {
    "accuracy": "accuracy",
    "yes_precision": "yes right",
    "unknown_share": "unknown",
    "conformal_coverage": "coverage",
}


def watch(model: Model, console: Console) -> None:
    """Show the model until Ctrl-C. Into a pipe or a file, write a line whenever it has changed."""
    with contextlib.suppress(KeyboardInterrupt):
        if console.is_terminal and not console.is_dumb_terminal:
            with Live(console=console, auto_refresh=False, vertical_overflow="crop") as live:
                for screen in screens(model):
                    live.update(screen, refresh=True)
        else:
            last = ""
            for screen in screens(model):
                if (line := screen.line()) != last:
                    console.print(Text(last := line), soft_wrap=True)


def screens(model: Model) -> Iterator["Screen"]:
    """Ask for ever. Once the service has answered, an outage is shown and waited out."""
    screen, history = None, ""
    while True:
        began = time.monotonic()
        try:
            stats = model.stats()
            incarnation = stats.revision.partition(".")[0]
            same = screen and incarnation == history and stats.events >= screen.stats.events
            events: list[Event] = list(screen.events) if screen and same else []
            if stats.events > (after := events[-1].number if events else 0):
                events += [event for event in model.events(after) if event.number <= stats.events]
            trouble = "the service is behind its store, so this may be stale" * stats.stale
            screen, history = Screen(model.name, stats, events[-EVENTS_KEPT:], trouble), incarnation
            rest = _REST_FACTOR * (time.monotonic() - began)
        except (UnavailableError, BusyError) as error:
            if screen is None:
                raise
            screen, rest = replace(screen, trouble=f"{error}; trying again"), 0
        yield screen
        time.sleep(min(max(rest, _REST_SECONDS_MIN), _REST_SECONDS_MAX))


@dataclass(frozen=True)
class Screen:
    name: str
    stats: Stats
    events: Sequence[Event]
    trouble: str = ""

    def line(self) -> str:
        stability = assess(self.stats, self.events)
        line = f"{self._title()}, {stability.state}. {stability.summary}"
        return plain(f"{line} Warning: {self.trouble}." if self.trouble else line)

    def _title(self) -> str:
        return f"{self.name}: {self.stats.totals.learned:,} learned"

    def __rich_console__(self, _: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        stability = assess(self.stats, self.events)
        style = f"bold reverse {_STATE_STYLES.get(stability.state, '')}"
        state = Text(f" {stability.state.upper()} ", style)
        yield Text.assemble(state, " ", (self._title(), "bold"), ("   Ctrl-C stops", "dim"))
        if self.trouble:
            yield Text(plain(f"Warning: {self.trouble}."), "bold red")
        yield Text(plain(stability.summary))
        if event := stability.event:
            yield _rule("was", event.before, event.class_name)
            yield _rule("now", event.after, event.class_name)
        if self.stats.recent.learned:
            yield from _chart(self.stats, options)
            yield from _figures(self.stats)
        if self.events:
            yield _changes(self.events[-_CHANGES_SHOWN:])


def _conclusion(rule: Rule, name: str) -> str:
    return plain(f"{rule.text} -> {'' if rule.holds else 'not '}{name}")


def _rule(when: str, rule: Rule, name: str) -> Text:
    return Text.assemble((f"  {when}: ", "dim"), _conclusion(rule, name))


def _chart(stats: Stats, options: ConsoleOptions) -> Iterator[Text]:
    """A column for each of the latest periods that fit."""
    step, columns = min(stats.by_objects), max(1, options.max_width - _AXIS_WIDTH)
    periods = [period for period in stats.by_objects[step] if period.tally.learned][-columns:]
    # Dividing by the full step keeps the first few objects of a period from looking like a spike.
    rates = [period.tally.rebuilt / step for period in periods]
    top = max(0.02, *rates)
    levels = " ...::###" if options.ascii_only else " ▁▂▃▄▅▆▇█"
    span = f"objects {periods[0].start + 1:,} to {stats.totals.learned:,}; ^ is a drift alarm"
    yield Text.assemble(("\nRebuild frequency", "bold"), (f", {span}", "dim"))
    for line in reversed(range(_CHART_LINES)):
        label = {_CHART_LINES - 1: f"{top:.0%} ", 0: "0% "}.get(line, "")
        eighths = (round(8 * (rate / top * _CHART_LINES - line)) for rate in rates)
        bars = "".join(levels[min(max(height, 0), 8)] for height in eighths)
        yield Text.assemble((label.rjust(_AXIS_WIDTH), "dim"), (bars, "cyan"))
    marks = "".join("^" if period.tally.drift_alarms else " " for period in periods)
    yield Text(" " * _AXIS_WIDTH + marks, "bold magenta")


def _figures(stats: Stats) -> Iterator[Text]:
    recent = stats.recent
    outcomes = (f"{name} {percent(n / recent.learned)}" for name, n in recent.outcomes.items())
    quality = (f"{name} {percent(recent.shares[key])}" for key, name in _QUALITY.items())
    promise = f" of {1 - stats.conformal_alpha:.0%}"
    yield Text.assemble(("Outcomes ", "bold"), ", ".join(outcomes))
    yield Text.assemble(("Quality  ", "bold"), ", ".join(quality), promise, "\n")


def _changes(events: Sequence[Event]) -> Table:
    table = terminal.table(">object", "cause", ">rows", "the rule now")
    for event in reversed(events):
        rule = Text(_conclusion(event.after, event.class_name))
        cause = Text(event.cause, "magenta" if event.cause == "drift" else "")
        table.add_row(f"{event.learned:,}", cause, f"{event.rows_touched:,}", rule)
    return table
