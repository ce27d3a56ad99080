"""`hedgerow stats --watch`: a model's stability, live in the terminal."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from rich.console import Console, ConsoleOptions, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from hedgerow.explain.render import class_text, counted
from hedgerow.limits import EVENTS_KEPT
from hedgerow.reports import Action, Complex, Event, Rule, Stats
from hedgerow_service.cli import terminal
from hedgerow_service.cli.terminal import percent, plain
from hedgerow_service.errors import BusyError, UnavailableError
from hedgerow_service.monitoring.stability import PRESENT_RULES, Stability, assess

if TYPE_CHECKING:
    from hedgerow_service import Model
    from hedgerow_service.client.results import ModelStats

_PAUSE_SECONDS_MIN = 0.5
_PAUSE_SECONDS_MAX = 10
_PAUSE_FACTOR = 20  # Statistics that are costly to compute are requested less often.
_CHART_LINES = 4
_AXIS_WIDTH = 7
_CHANGES_SHOWN = 5
_STATE_STYLES = {
    "stable": "green",
    "degraded": "red",
    "promise broken": "red",
    "unsettled": "yellow",
    "drifting": "magenta",
}
_QUALITY = {
    "accuracy": "accuracy",
    "yes_precision": "yes right",
    "missed_rate": "missed",
    "unknown_share": "unknown",
    "conformal_coverage": "coverage",
}


def watch(model: "Model", console: Console) -> None:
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


def screens(model: "Model") -> Iterator["Screen"]:
    """Poll without end. After the first reply, an outage shows as a warning and is no error."""
    screen = None
    while True:
        began = time.monotonic()
        try:
            screen = look(model, screen)
            pause = _PAUSE_FACTOR * (time.monotonic() - began)
        except (UnavailableError, BusyError) as error:
            if screen is None:
                raise
            screen, pause = replace(screen, trouble=f"{error}; trying again"), 0
        yield screen
        time.sleep(min(max(pause, _PAUSE_SECONDS_MIN), _PAUSE_SECONDS_MAX))


def look(model: "Model", last: "Screen | None" = None) -> "Screen":
    """The model now. Events that the `last` look has are not asked for again."""
    stats, actions = model.stats(), model.actions()
    events = list(last.events) if last and last.has_same_history(stats, actions) else []
    if stats.events > (after := events[-1].number if events else 0):
        events += [event for event in model.events(after) if event.number <= stats.events]
    stability = assess(stats, events)
    present: Sequence[Complex] = ()
    if stability.event and any(one.name == stability.event.class_name for one in stats.classes):
        present = model.concepts(stability.event.class_name, limit=PRESENT_RULES)[0].complexes
    trouble = "the service is behind its store, so this may be stale" * stats.stale
    return Screen(model.name, stats, events[-EVENTS_KEPT:], actions, stability, present, trouble)


@dataclass(frozen=True)
class Screen:
    name: str
    stats: "ModelStats"
    events: Sequence[Event]
    actions: Sequence[Action]
    stability: Stability
    present: Sequence[Complex]  # These are the largest rules of the class that the verdict names.
    trouble: str

    def has_same_history(self, stats: "ModelStats", actions: Sequence[Action]) -> bool:
        """Whether its events are still valid. A new history or a rollback renumbers them."""
        ours, theirs = (its.revision.partition(".")[0] for its in (self.stats, stats))
        return ours == theirs and self.stats.events <= stats.events and self.actions == actions

    def line(self) -> str:
        line = f"{self._title()}, {self.stability.state}. {self.stability.summary}"
        return plain(f"{line} Warning: {self.trouble}." if self.trouble else line)

    def badge(self) -> Text:
        state = self.stability.state
        return Text(f" {state.upper()} ", f"bold reverse {_STATE_STYLES.get(state, '')}")

    def rules(self) -> Iterator[Text]:
        """The rule before the change that the verdict names, and its class's rules now."""
        if not (event := self.stability.event):
            return
        name = event.class_name
        now = [f"{one.rule} -> {class_text(name)}" for one in self.present]
        rest = sum(one.complexes for one in self.stats.classes if one.name == name) - len(now)
        if rest > 0:
            now.append(f"and {counted(rest, 'smaller rule')}")
        yield Text.assemble(("  was: ", "dim"), _conclusion(event.before, name))
        for place, text in enumerate(now or [f"{class_text(name)} is nowhere the majority"]):
            yield Text.assemble(("       " if place else "  now: ", "dim"), plain(text))

    def _title(self) -> str:
        return f"{self.name}: {self.stats.totals.learned:,} learned"

    def __rich_console__(self, _: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        yield Text.assemble(self.badge(), " ", (self._title(), "bold"), ("   Ctrl-C stops", "dim"))
        if self.trouble:
            yield Text(plain(f"Warning: {self.trouble}."), "bold red")
        yield Text(plain(self.stability.summary))
        yield from self.rules()
        if self.stats.recent.learned:
            yield from _chart(self.stats, options)
            yield from _figures(self.stats)
        if self.events or self.actions:
            yield _changes([*self.events, *self.actions])


def _conclusion(rule: Rule, name: str) -> str:
    return plain(f"{rule.text} -> {'' if rule.holds else 'not '}{class_text(name)}")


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


def _changes(changes: Sequence[Event | Action]) -> Table:
    table = terminal.table(">object", "cause", ">rows", "what it left")
    for one in reversed(sorted(changes, key=lambda one: one.at.unix_ms)[-_CHANGES_SHOWN:]):
        if isinstance(one, Action):
            table.add_row(f"{one.learned:,}", Text(one.kind, "blue"), "", plain(action_text(one)))
        else:
            cause = Text(one.cause, "magenta" if one.cause == "drift" else "")
            rule = _conclusion(one.after, one.class_name)
            table.add_row(f"{one.learned:,}", cause, f"{one.rows_touched:,}", Text(rule))
    return table


def action_text(action: Action) -> str:
    return f"{action.text}, by {action.by}" if action.by else action.text
