"""`hedgerow update`, `trial`, `save`, `versions` and `rollback`."""

import dataclasses

from rich.text import Text

from hedgerow.explain.render import counted
from hedgerow.reports import Difference
from hedgerow_service import Model
from hedgerow_service.cli import models, terminal
from hedgerow_service.cli.flags import Change
from hedgerow_service.cli.stats import actions_table
from hedgerow_service.cli.terminal import local_time, plain
from hedgerow_service.errors import NotFoundError

_ACTIONS_SHOWN = 20
# For each of a trial's figures: its name, its format, and what a rise and a fall are called.
_FIGURES = {
    "accuracy": ("accuracy", ".1%", "better", "worse"),
    "log_loss": ("log-loss", ".3f", "worse", "better"),
    "yes_rate": ("rows with a yes", ".1%", "more", "fewer"),
    "yes_precision": ("yes was right", ".1%", "better", "worse"),
    "rebuild_rate": ("rows that rebuilt", ".1%", "more", "fewer"),
}


def update(model: Model, change: Change, as_json: bool) -> None:
    info = model.update(**change.arguments())
    if not as_json:
        terminal.say(f"Updated {model.name}.")
    models.describe(info, as_json)


def trial(model: Model, change: Change, as_json: bool) -> None:
    with terminal.err.status("Backtesting both ways"):
        tried = model.trial(**change.arguments())
    if as_json:
        terminal.print_json(dataclasses.asdict(tried))
        return
    terminal.say(f"Backtested on the {counted(tried.rows, 'row')} in {model.name}'s window", "bold")
    table = terminal.table("", ">present", ">proposed", ">difference", ">95% margin", "")
    for key, (name, *manner) in _FIGURES.items():
        if difference := getattr(tried, key):
            table.add_row(name, *_compared(difference, *manner))
    terminal.out.print(table)
    terminal.note("Nothing was changed. `hedgerow update` takes the same options.")


def _compared(figure: Difference, form: str, rise: str, fall: str) -> list[str | Text]:
    change = figure.proposed - figure.present
    verdict = "no clear change" if abs(change) <= figure.margin else rise if change > 0 else fall
    return [
        f"{figure.present:{form}}",
        f"{figure.proposed:{form}}",
        f"{change:+z{form}}",
        f"{figure.margin:{form}}",
        Text(verdict, {"better": "green", "worse": "red"}.get(verdict, "")),
    ]


def save(model: Model, version: str, as_json: bool) -> None:
    saved = model.save(version)
    if as_json:
        terminal.print_json(dataclasses.asdict(saved))
    else:
        learned = counted(saved.learned, "row")
        terminal.say(f"Saved {model.name}@{saved.name}, with {learned} learned.")


def versions(model: Model, as_json: bool) -> None:
    saved, actions = model.versions(), model.actions()
    if as_json:
        terminal.print_json(
            {
                "versions": [dataclasses.asdict(version) for version in saved],
                "actions": [dataclasses.asdict(a) | {"at": a.at._asdict()} for a in actions],
            }
        )
        return
    table = terminal.table("version", "saved", ">learned", "by")
    for one in saved:
        table.add_row(plain(one.name), local_time(one.unix_ms), f"{one.learned:,}", plain(one.by))
    if saved:
        terminal.out.print(table)
    else:
        terminal.say(f"No versions yet; `hedgerow save {model.name} VERSION` makes one.")
    if actions:
        terminal.out.print("", actions_table(actions[-_ACTIONS_SHOWN:]))
    if len(actions) > _ACTIONS_SHOWN:
        terminal.note(f"These are the last {_ACTIONS_SHOWN} changes; --json has {len(actions):,}.")


def rollback(model: Model, version: str, confirmed: bool, as_json: bool) -> None:
    if not confirmed:
        saved = {one.name: one for one in model.versions()}
        if version not in saved:
            advice = f"`hedgerow versions {model.name}` lists them"
            raise NotFoundError(f"{model.name} has no version {version!r}; {advice}")
        terminal.confirm(
            f"Take {model.name} back to {version}, of {local_time(saved[version].unix_ms)}?",
            f"a rollback changes {model.name}'s answers at once",
        )
    before = model.rollback(version)
    if as_json:
        terminal.print_json({"version": version, "saved_as": before, "revision": model.revision})
    else:
        terminal.say(f"{model.name} is back at {version}. Its last state is {model.name}@{before}.")
