"""Check a change to a live model, and put it as steps that cannot fail."""

import dataclasses
import difflib
from collections.abc import Sequence
from dataclasses import dataclass, field

from hedgerow.core import Frozen
from hedgerow.errors import InputError
from hedgerow.explain.features import own_features
from hedgerow.names import canonical, name_fault
from hedgerow.reports import Update
from hedgerow.settings import Settings

# A change to one of these grows every tree again.
_SHAPING = (
    "criterion",
    "stop",
    "preset",
    "max_depth",
    "max_leaves",
    "min_rows",
    "min_gain",
    "listbb_p",
)


@dataclass
class Steps:
    settings: Settings
    reshaped: bool
    renamed: list[tuple[str, str]] = field(default_factory=list)
    removed: list[tuple[str, str | None]] = field(default_factory=list)  # each with its heir
    banned: list[tuple[int, bool]] = field(default_factory=list)  # by feature


def plan(model: Frozen, settings: Settings, update: Update) -> Steps:
    if update == Update():
        raise InputError("the update changes nothing: give a setting, a class or a feature")
    new = Settings.parse(vars(settings) | dict(update.settings))
    if new.multilabel != settings.multilabel:
        raise InputError("multilabel cannot be changed, since it decides what each label meant")
    steps = Steps(new, any(getattr(new, name) != getattr(settings, name) for name in _SHAPING))
    _plan_classes(model, update, steps)
    _plan_features(model, update, steps)
    return steps


def _plan_classes(model: Frozen, update: Update, steps: Steps) -> None:
    moves = sorted((canonical(old), canonical(new)) for old, new in update.rename.items())
    dropped = sorted({canonical(name) for name in update.drop})
    going, classes = [old for old, _ in moves] + dropped, set(model.class_names)
    weights, former_names = dict(steps.settings.class_weights), model.former_names
    for name in going:
        _require_known("class", name, model.class_names)
        if going.count(name) > 1:
            raise InputError(f"class {name!r} can be renamed once or dropped, but not both")
    for old, new in moves:
        if fault := name_fault(new):
            raise InputError(f"class {new!r:.80}: {fault}")
        if new in going:
            raise InputError(f"class {new!r} cannot both go and take another's rows in one update")
        if new in former_names and model.class_names[former_names[new]] != old:
            now = model.class_names[former_names[new]]
            raise InputError(f"{new!r} is a former name of class {now!r}: use that name")
        weight = weights.pop(old, None)
        if weight is not None and new not in classes:
            weights.setdefault(new, weight)
        (steps.removed if new in classes else steps.renamed).append((old, new))
        classes.add(new)
    if dropped and classes <= set(going):
        raise InputError("a model's last class cannot be dropped: delete the model instead")
    steps.removed += [(name, None) for name in dropped]
    kept = {name: weight for name, weight in weights.items() if name not in dropped}
    steps.settings = dataclasses.replace(steps.settings, class_weights=kept)


def _plan_features(model: Frozen, update: Update, steps: Steps) -> None:
    codes, banned = own_features(model), model.kinds["banned"]
    for name in sorted({*update.ban, *update.allow}):
        _require_known("feature", name, list(codes))
        if name in update.ban and name in update.allow:
            raise InputError(f"feature {name!r} cannot be both banned and allowed")
        if banned[codes[name]] != (name in update.ban):
            steps.banned.append((codes[name], name in update.ban))


def _require_known(what: str, name: str, known: Sequence[str]) -> None:
    if name not in known:
        close = difflib.get_close_matches(str(name)[:80], known, n=1)
        some = ", ".join(map(repr, known[:20])) or "none yet"
        hint = f"; did you mean {close[0]!r}?" if close else f"; it has: {some}"
        raise InputError(f"the model has no {what} {name!r:.80}{hint}")
