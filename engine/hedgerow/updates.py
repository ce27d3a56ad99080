"""Check a change to a live model, and put it as steps that cannot fail."""

import dataclasses
import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hedgerow.core import Frozen
from hedgerow.core.inputs.spelling import number_in
from hedgerow.errors import InputError
from hedgerow.explain.features import own_features
from hedgerow.kinds import KINDS
from hedgerow.lists import MEANING
from hedgerow.names import canonical, members, name_fault
from hedgerow.overrides.changes import plan_overrides, with_renamed_features
from hedgerow.overrides.override import Override
from hedgerow.reports import Update
from hedgerow.settings import Settings, split_encoder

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
# A change to one of these gives the window's rows other values, so they are all learned again.
_READING = ("words", "hours", "timezone", "entity", "entity_time")
# These leave the scores as they were, so the record of served answers still holds.
_NOT_SCORING = (
    "alpha",
    "strategy",
    "class_weights",
    "window",
    "window_bytes",
    "seed",
    "label_delay",
)


@dataclass
class Steps:
    settings: Settings
    before: Settings
    kinds: dict[str, str | None] = field(default_factory=dict)  # None drops a feature
    renamed: list[tuple[str, str]] = field(default_factory=list)
    removed: list[tuple[str, str | None]] = field(default_factory=list)  # each with its heir
    banned: list[tuple[int, bool]] = field(default_factory=list)  # by feature
    overrides: tuple[Override, ...] = ()  # Their features are named as before the update.

    @property
    def overrides_after(self) -> tuple[Override, ...]:
        return with_renamed_features(self.overrides, dict(self.renamed))

    @property
    def _changed(self) -> set[str]:
        return {
            name for name, old in vars(self.before).items() if old != getattr(self.settings, name)
        }

    @property
    def relearned(self) -> bool:
        """The whole window is learned again, after the other steps."""
        return bool(self.kinds or self._changed & {*_READING})

    @property
    def settings_in_place(self) -> Settings:
        """Those for the other steps, which leave the window as it was read."""
        return dataclasses.replace(self.settings, **{n: getattr(self.before, n) for n in _READING})

    @property
    def reshaped(self) -> bool:
        return bool(self._changed & {*_SHAPING})

    @property
    def rescored(self) -> bool:
        return bool(self.removed or self.banned or self._changed - {*_NOT_SCORING})


def update_from(
    settings: Mapping[str, Any] | None,
    rename: Mapping[Any, Any] | None,
    drop: object,
    ban: object,
    allow: object,
    kinds: Mapping[Any, str] | None,
    drop_features: object,
    overrides: Mapping[str, str] | None,
    drop_overrides: object,
) -> Update:
    """Read the arguments of `update` and `trial`, in process and in the client."""
    mappings = {"settings": settings, "rename": rename, "kinds": kinds, "overrides": overrides}
    for what, pairs in mappings.items():
        if not isinstance(pairs, Mapping | None):
            raise InputError(f"{what} must be a mapping, not a {type(pairs).__name__}")
    return Update(
        {name: _setting_text(name, value) for name, value in (settings or {}).items()},
        {canonical(old): canonical(new) for old, new in (rename or {}).items()},
        tuple(map(canonical, _names(drop))),
        tuple(map(str, _names(ban))),
        tuple(map(str, _names(allow))),
        {str(name): str(kind) for name, kind in (kinds or {}).items()},
        tuple(map(str, _names(drop_features))),
        {str(name): str(text) for name, text in (overrides or {}).items()},
        tuple(map(str, _names(drop_overrides))),
    )


def _names(given: object) -> Iterable[object]:
    return () if given is None else members(given)


def _setting_text(name: str, value: object) -> str:
    return value if isinstance(value, str) else Settings.parse({name: value}).as_text()[name]


def plan(model: Frozen, settings: Settings, overrides: Sequence[Override], update: Update) -> Steps:
    if update == Update():
        raise InputError("the update changes nothing: give a setting, a class or a feature")
    new = Settings.parse(vars(settings) | dict(update.settings))
    if new.multilabel != settings.multilabel:
        raise InputError("multilabel cannot be changed, since it decides what each label meant")
    if new.encoder != settings.encoder and not _same_weights(new.encoder, settings.encoder):
        raise InputError("encoder cannot be changed, since the window's vectors come from it")
    steps = Steps(new, settings)
    _plan_classes(model, update, steps)
    _plan_features(model, update, steps)
    if new.encoder:
        _check_meaning(model, update)
    steps.overrides = plan_overrides(model, overrides, update, settings, new)
    return steps


def _same_weights(first: str, second: str) -> bool:
    return split_encoder(first)[1] == split_encoder(second)[1] != ""


def _check_meaning(model: Frozen, update: Update) -> None:
    """An encoder's vectors hold what all of an object's texts said."""
    codes, kinds = own_features(model), model.kinds
    if MEANING in (*update.kinds, *update.drop_features):
        raise InputError(f"feature {MEANING!r} is the encoder's, so it can only be banned")
    is_banned = MEANING in update.ban or kinds["banned"][codes[MEANING]]
    for name in *update.ban, *update.drop_features:
        if kinds["worded"][codes[name]] and not is_banned:
            raise InputError(f"{MEANING!r} holds what {name!r} said, so it must be banned too")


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
    for name in sorted({*steps.settings.entities} - {*steps.before.entities}):
        if model.learned:
            _require_known("feature", name, list(codes))
    for name in sorted({*update.kinds, *update.drop_features}):
        _require_known("feature", name, list(codes))
        if name in steps.settings.entities:
            raise InputError(f"feature {name!r} is an entity; take it out of the setting entity")
        kind = update.kinds.get(name)
        if name in update.kinds and name in update.drop_features:
            raise InputError(f"feature {name!r} cannot both change its kind and be dropped")
        if name in update.kinds and kind not in KINDS:
            raise InputError(f"feature {name!r} must be one of {', '.join(KINDS)}: {kind!r:.80}")
        if kind in ("numeric", "time"):
            _require_readable(model, codes[name], kind)
        if kind and (kind == "vector") != (model.role_of(codes[name]) == "vector"):
            raise InputError(f"feature {name!r} cannot become a vector, or cease to be one")
        steps.kinds[name] = kind


def _require_readable(model: Frozen, feature: int, kind: str) -> None:
    """Refuse a kind under which most of a feature's values would be lost."""
    (values, texts), name = model.column(feature), model.feature_names[feature]
    lost = [text for text in texts if number_in(text) is None]
    nominal = model.categories(feature) is not None
    if 2 * len(lost) > len(texts) + (0 if nominal else (values == values).sum()):
        raise InputError(
            f"feature {name!r} cannot be {kind}: it has values such as {lost[0]!r:.40}"
        )


def _require_known(what: str, name: str, known: Sequence[str]) -> None:
    if name not in known:
        close = difflib.get_close_matches(str(name)[:80], known, n=1)
        some = ", ".join(map(repr, known[:20])) or "none yet"
        hint = f"; did you mean {close[0]!r}?" if close else f"; it has: {some}"
        raise InputError(f"the model has no {what} {name!r:.80}{hint}")
