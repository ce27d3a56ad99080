"""`hedgerow create`, `list`, `describe`, `delete`, `export` and `import`."""

import dataclasses
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hedgerow.errors import InputError
from hedgerow.explain.render import counted
from hedgerow.reports import Feature
from hedgerow.settings import Settings
from hedgerow_service.cli import terminal
from hedgerow_service.cli.files.options import STDIN, TIME, Roles
from hedgerow_service.cli.flags import (
    AsJson,
    Entities,
    ModelName,
    ModelOrVersion,
    Nominal,
    Numeric,
    Remote,
    Set,
    Texts,
    Times,
    Vectors,
    Yes,
    explicit_option,
    new_settings,
)
from hedgerow_service.cli.terminal import class_list, plain, some
from hedgerow_service.errors import AlreadyExistsError

if TYPE_CHECKING:
    from hedgerow_service.client.results import ModelInfo

ModelFile = Annotated[Path, typer.Argument(metavar="FILE", help="A model file; - is a pipe.")]


def feature_kinds(info: "ModelInfo") -> dict[str, str]:
    return dict(info.declared) | {feature.name: feature.kind for feature in info.features}


def banned_features(info: "ModelInfo") -> set[str]:
    return {feature.name for feature in info.features if feature.banned}


def create(
    name: ModelName,
    *,
    nominal: Nominal = None,
    numeric: Numeric = None,
    text: Texts = None,
    time: Times = None,
    entity: Entities = None,
    vector: Vectors = None,
    settings: Set = None,
    as_json: AsJson = False,
    remote: Remote,
) -> None:
    roles = Roles(
        nominal=nominal or (),
        numeric=numeric or (),
        text=text or (),
        time=time or (),
        vector=vector or (),
    )
    with remote.model(name) as model:
        info = model.create(new_settings(settings, entity), roles.declared)
    if as_json:
        show_info(info, as_json)
    else:
        terminal.say(f"Created {name}.")


def list_models(*, as_json: AsJson = False, remote: Remote) -> None:
    with remote.connect() as client:
        names = client.list_models()
    if as_json:
        terminal.print_json({"models": names})
        return
    for name in names:
        terminal.say(name)
    if not names:
        terminal.note("No models yet; `hedgerow learn MODEL FILE --target COL` makes one.")


def describe(name: ModelOrVersion, *, as_json: AsJson = False, remote: Remote) -> None:
    with remote.model(name) as model:
        show_info(model.info(), as_json)


def show_info(info: "ModelInfo", as_json: bool) -> None:
    if as_json:
        terminal.print_json(dataclasses.asdict(info))
        return
    defaults = Settings().as_text()
    changed = [f"{k}={v}" for k, v in info.settings.as_text().items() if v != defaults[k]]
    terminal.say(f"{info.name}: {counted(info.learned, 'row')} learned", "bold")
    terminal.say(f"revision: {info.revision}")
    terminal.say(f"settings: {' '.join(changed) or 'the defaults'}")
    terminal.say(f"classes:  {class_list(info.classes) or 'none yet'}")
    for name, text in sorted(info.overrides.items()):
        terminal.say(f"override: {name}: {text}")
    seen = {feature.name: _values_seen(feature) for feature in info.features}
    table = terminal.table("feature", "kind", "seen")
    for name, kind in feature_kinds(info).items():
        declared = ", declared" * (name in info.declared)
        banned = ", banned" * (name in banned_features(info))
        kind = "entity" if name in info.settings.entities else kind
        table.add_row(plain(name), kind + declared + banned, plain(seen.get(name, "")))
    if table.rows:
        terminal.out.print("", table)


def _values_seen(feature: Feature) -> str:
    from hedgerow.explain.times import time_text

    if feature.low is None:
        return some([category[:40] for category in feature.categories])
    if feature.kind == TIME and feature.high is not None:
        return f"{time_text(feature.low)} to {time_text(feature.high)}"
    return f"{feature.low:g} to {feature.high:g}"


def delete(
    name: ModelOrVersion, *, yes: Yes = False, as_json: AsJson = False, remote: Remote
) -> None:
    base, at, version = name.partition("@")
    if not yes:
        what = f"the saved version {name}" if at else f"{name}, its versions and all it has learned"
        terminal.confirm(f"Delete {what}?", f"deleting {name} cannot be undone")
    with remote.model(base) as model:
        if at:
            model.delete_version(version)
        else:
            model.delete()
    if as_json:
        terminal.print_json({"deleted": name})
    else:
        terminal.say(f"Deleted {name}.")


def export(
    name: ModelOrVersion,
    file: ModelFile,
    *,
    allow_stale: Annotated[
        bool, explicit_option("--allow-stale", "Without the store, take the server's own copy.")
    ] = False,
    as_json: AsJson = False,
    remote: Remote,
) -> None:
    from hedgerow_service.cli.files.writer import replacing

    if str(file) == STDIN:
        if sys.stdout.isatty():
            raise InputError("a model file is binary; name a file, or pipe it somewhere")
        with remote.model(name) as model:
            model.export_to(sys.stdout.buffer, allow_stale=allow_stale)
        return
    with remote.model(name) as model, replacing(file) as draft, draft.open("wb") as out:
        revision = model.export_to(out, allow_stale=allow_stale)
    if as_json:
        terminal.print_json({"file": str(file), "revision": revision})
    else:
        terminal.say(f"Wrote {name} at revision {revision} to {file}.")


def import_model(
    name: ModelName,
    file: ModelFile,
    *,
    replace: Annotated[bool, explicit_option("--replace", "Replace a model of that name.")] = False,
    as_json: AsJson = False,
    remote: Remote,
) -> None:
    try:
        with remote.model(name) as model:
            info = model.import_from(
                sys.stdin.buffer if str(file) == STDIN else file, replace=replace
            )
    except AlreadyExistsError:
        raise InputError(f"{name} exists; use another name, or add --replace") from None
    if as_json:
        show_info(info, as_json)
    else:
        terminal.say(f"Imported {name}, with {counted(info.learned, 'row')} learned.")
    if replace:
        terminal.note(f"`hedgerow versions {name}` lists any state that it replaced.")
