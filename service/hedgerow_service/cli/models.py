"""`hedgerow create`, `list`, `describe`, `delete`, `export` and `import`."""

import dataclasses
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from hedgerow.errors import InputError
from hedgerow.explain.render import counted
from hedgerow.explain.times import time_text
from hedgerow.reports import Feature
from hedgerow.settings import Settings
from hedgerow_service import Client, Model
from hedgerow_service.cli import terminal
from hedgerow_service.cli.files.options import STDIN, TIME
from hedgerow_service.cli.files.writer import replacing
from hedgerow_service.cli.flags import pairs
from hedgerow_service.cli.terminal import class_list, plain, some
from hedgerow_service.client.results import ModelInfo
from hedgerow_service.errors import AlreadyExistsError


def feature_kinds(info: ModelInfo) -> dict[str, str]:
    return dict(info.declared) | {feature.name: feature.kind for feature in info.features}


def banned_features(info: ModelInfo) -> set[str]:
    return {feature.name for feature in info.features if feature.banned}


def create(
    model: Model, settings: Sequence[str] | None, declared: Mapping[str, str], as_json: bool
) -> None:
    info = model.create(Settings.parse(pairs(settings, "--set")), declared)
    if as_json:
        describe(info, as_json)
    else:
        terminal.say(f"Created {model.name}.")


def show_names(names: Sequence[str], as_json: bool) -> None:
    if as_json:
        terminal.print_json({"models": names})
        return
    for name in names:
        terminal.say(name)
    if not names:
        terminal.note("No models yet; `hedgerow learn MODEL FILE --target COL` makes one.")


def describe(info: ModelInfo, as_json: bool) -> None:
    if as_json:
        terminal.print_json(dataclasses.asdict(info))
        return
    defaults = Settings().as_text()
    changed = [f"{k}={v}" for k, v in info.settings.as_text().items() if v != defaults[k]]
    terminal.say(f"{info.name}: {counted(info.learned, 'row')} learned", "bold")
    terminal.say(f"revision: {info.revision}")
    terminal.say(f"settings: {' '.join(changed) or 'the defaults'}")
    terminal.say(f"classes:  {class_list(info.classes) or 'none yet'}")
    seen = {feature.name: _values_seen(feature) for feature in info.features}
    table = terminal.table("feature", "kind", "seen")
    for name, kind in feature_kinds(info).items():
        declared = ", declared" * (name in info.declared)
        banned = ", banned" * (name in banned_features(info))
        table.add_row(plain(name), kind + declared + banned, plain(seen.get(name, "")))
    if table.rows:
        terminal.out.print("", table)


def _values_seen(feature: Feature) -> str:
    if feature.low is None:
        return some([category[:40] for category in feature.categories])
    if feature.kind == TIME and feature.high is not None:
        return f"{time_text(feature.low)} to {time_text(feature.high)}"
    return f"{feature.low:g} to {feature.high:g}"


def delete(client: Client, name: str, confirmed: bool, as_json: bool) -> None:
    base, at, version = name.partition("@")
    if not confirmed:
        what = f"the saved version {name}" if at else f"{name}, its versions and all it has learned"
        terminal.confirm(f"Delete {what}?", f"deleting {name} cannot be undone")
    if at:
        client.model(base).delete_version(version)
    else:
        client.model(name).delete()
    if as_json:
        terminal.print_json({"deleted": name})
    else:
        terminal.say(f"Deleted {name}.")


def export(model: Model, file: Path, as_json: bool) -> None:
    if str(file) == STDIN:
        if sys.stdout.isatty():
            raise InputError("a model file is binary; name a file, or pipe it somewhere")
        model.export_to(sys.stdout.buffer)
        return
    with replacing(file) as draft, draft.open("wb") as out:
        revision = model.export_to(out)
    if as_json:
        terminal.print_json({"file": str(file), "revision": revision})
    else:
        terminal.say(f"Wrote {model.name} at revision {revision} to {file}.")


def import_file(model: Model, file: Path, replace: bool, as_json: bool) -> None:
    try:
        with sys.stdin.buffer if str(file) == STDIN else file.open("rb") as source:
            info = model.import_from(source, replace=replace)
    except AlreadyExistsError:
        raise InputError(f"{model.name} exists; use another name, or add --replace") from None
    if as_json:
        describe(info, as_json)
    else:
        terminal.say(f"Imported {model.name}, with {counted(info.learned, 'row')} learned.")
    if replace:
        terminal.note(f"`hedgerow versions {model.name}` lists any state that it replaced.")
