"""`hedgerow update`, `trial`, `save`, `versions` and `rollback`."""

import dataclasses
import re
from dataclasses import dataclass
from typing import Annotated, Any

import typer
from rich.text import Text

from hedgerow.explain.render import counted
from hedgerow.reports import Difference
from hedgerow_service.cli import models, terminal
from hedgerow_service.cli.flags import (
    AsJson,
    ModelName,
    ModelOrVersion,
    Remote,
    Yes,
    explicit_option,
    new_settings,
    pairs,
)
from hedgerow_service.cli.stats import actions_table
from hedgerow_service.cli.terminal import local_time, plain
from hedgerow_service.errors import InputError, NotFoundError

VersionName = Annotated[str, typer.Argument(metavar="VERSION", help="The version's name.")]

_ACTIONS_SHOWN = 20
# Each of a trial's figures has a name, a format, and words for a rise and for a fall.
_FIGURES = {
    "accuracy": ("accuracy", ".1%", "better", "worse"),
    "log_loss": ("log-loss", ".3f", "worse", "better"),
    "yes_rate": ("rows with a yes", ".1%", "more", "fewer"),
    "yes_precision": ("yes was right", ".1%", "better", "worse"),
    "rebuild_rate": ("rows that rebuilt", ".1%", "more", "fewer"),
}


@dataclass
class Change:
    """What `update` does and `trial` tries. Each option is repeatable."""

    settings: Annotated[
        list[str] | None,
        explicit_option("--set", "Change a setting, such as window=10000.", "KEY=VALUE"),
    ] = None
    rename: Annotated[
        list[str] | None,
        explicit_option("--rename-class", "Rename a class; if NEW exists, merge them.", "OLD=NEW"),
    ] = None
    drop: Annotated[
        list[str] | None, explicit_option("--drop-class", "Remove a class.", "CLASS")
    ] = None
    ban: Annotated[list[str] | None, explicit_option("--ban", "Stop using a feature.", "COL")] = (
        None
    )
    allow: Annotated[
        list[str] | None, explicit_option("--allow", "Lift a feature's ban.", "COL")
    ] = None
    kinds: Annotated[
        list[str] | None,
        explicit_option("--kind", "Read a feature as numeric, nominal, text or time.", "COL=KIND"),
    ] = None
    drop_features: Annotated[
        list[str] | None, explicit_option("--drop-feature", "Erase a feature's values.", "COL")
    ] = None
    overrides: Annotated[
        list[str] | None,
        explicit_option(
            "--override", "Answer by your own rule: 'NAME: CONDITION => CLASS'.", "RULE"
        ),
    ] = None
    drop_overrides: Annotated[
        list[str] | None, explicit_option("--drop-override", "Remove an override.", "NAME")
    ] = None

    entity: Annotated[
        list[str] | None,
        explicit_option("--entity", "Name all the features that are to be entities.", "COL"),
    ] = None

    def arguments(self) -> dict[str, Any]:
        if not any(dataclasses.astuple(self)):
            raise typer.BadParameter(
                "give --set, --rename-class, --drop-class, --ban, --allow, --kind,"
                " --drop-feature, --entity, --override or --drop-override"
            )
        renames = pairs(self.rename, "--rename-class")
        return {
            "settings": new_settings(self.settings, self.entity),
            "rename": {old: new.strip() for old, new in renames.items()},
            "drop": self.drop or (),
            "ban": self.ban or (),
            "allow": self.allow or (),
            "kinds": {name: kind.strip() for name, kind in pairs(self.kinds, "--kind").items()},
            "drop_features": self.drop_features or (),
            "overrides": _named_overrides(self.overrides or []),
            "drop_overrides": self.drop_overrides or (),
        }


def _named_overrides(texts: list[str]) -> dict[str, str]:
    found = {}
    for text in texts:
        # A colon between digits or after a quote is part of a condition that has no name.
        named = re.fullmatch(r'([^:"]+):(?!(?<=\d:)\d\d)(.*)', text, re.DOTALL)
        if not named or not (name := named[1].strip()):
            raise InputError(f"--override takes 'NAME: CONDITION => CLASS', not {text!r:.80}")
        if name in found:
            raise InputError(f"--override was given {name!r:.80} twice")
        found[name] = named[2].strip()
    return found


def update(name: ModelName, *, change: Change, as_json: AsJson = False, remote: Remote) -> None:
    """Each of those options is repeatable, and all apply at once or not at all."""
    with remote.model(name) as model:
        info = model.update(**change.arguments())
    if not as_json:
        saved = f" Its last state is {name}@{info.saved_as}." if info.saved_as else ""
        terminal.say(f"Updated {name}.{saved}")
    models.show_info(info, as_json)


def trial(name: ModelOrVersion, *, change: Change, as_json: AsJson = False, remote: Remote) -> None:
    with remote.model(name) as model, terminal.err.status("Backtesting both ways"):
        tried = model.trial(**change.arguments())
    if as_json:
        terminal.print_json(dataclasses.asdict(tried))
        return
    terminal.say(f"Backtested on the {counted(tried.rows, 'row')} in {name}'s window", "bold")
    table = terminal.table("", ">present", ">proposed", ">difference", ">95% margin", "")
    for key, (title, *wording) in _FIGURES.items():
        if difference := getattr(tried, key):
            table.add_row(title, *_compared(difference, *wording))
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


def save(name: ModelName, version: VersionName, *, as_json: AsJson = False, remote: Remote) -> None:
    with remote.model(name) as model:
        saved = model.save(version)
    if as_json:
        terminal.print_json(dataclasses.asdict(saved))
    else:
        learned = counted(saved.learned, "row")
        terminal.say(f"Saved {name}@{saved.name}, with {learned} learned.")


def versions(name: ModelName, *, as_json: AsJson = False, remote: Remote) -> None:
    with remote.model(name) as model:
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
        terminal.say(f"No versions yet; `hedgerow save {name} VERSION` makes one.")
    if actions:
        terminal.out.print("", actions_table(actions[-_ACTIONS_SHOWN:]))
    if len(actions) > _ACTIONS_SHOWN:
        terminal.note(f"These are the last {_ACTIONS_SHOWN} changes; --json has {len(actions):,}.")


def rollback(
    name: ModelName,
    version: VersionName,
    *,
    yes: Yes = False,
    as_json: AsJson = False,
    remote: Remote,
) -> None:
    with remote.model(name) as model:
        if not yes:
            saved = {one.name: one for one in model.versions()}
            if version not in saved:
                advice = f"`hedgerow versions {name}` lists them"
                raise NotFoundError(f"{name} has no version {version!r}; {advice}")
            terminal.confirm(
                f"Take {name} back to {version}, of {local_time(saved[version].unix_ms)}?",
                f"a rollback changes {name}'s answers at once",
            )
        before = model.rollback(version)
    if as_json:
        terminal.print_json({"version": version, "saved_as": before, "revision": model.revision})
    else:
        terminal.say(f"{name} is back at {version}. Its last state is {name}@{before}.")
