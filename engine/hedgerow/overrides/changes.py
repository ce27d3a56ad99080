"""What an update does to a model's overrides, and what it may not do while they stand."""

import re
from collections.abc import Mapping, Sequence

from hedgerow.core import TRAITS, Frozen
from hedgerow.errors import InputError, LimitError
from hedgerow.names import canonical, name_fault
from hedgerow.overrides.override import OVERRIDES_MAX, FeatureKey, Override, Step
from hedgerow.overrides.parser import Vocabulary, parse
from hedgerow.reports import Update
from hedgerow.settings import Settings

_TRAITS = {traits.key: traits for traits in TRAITS}


def plan_overrides(
    model: Frozen, present: Sequence[Override], update: Update, before: Settings, after: Settings
) -> tuple[Override, ...]:
    """In order of name. Classes have their new names, and features still have their old ones."""
    overrides = {one.name: one for one in present}
    for name in sorted(set(update.drop_overrides)):
        if name in update.overrides:
            raise InputError(f"override {name!r:.80} cannot be both given and dropped")
        if overrides.pop(name, None) is None:
            some = ", ".join(repr(one.name) for one in present[:20]) or "none"
            raise InputError(f"the model has no override {name!r:.80}; it has: {some}")
    if len(overrides.keys() | update.overrides.keys()) > OVERRIDES_MAX:
        raise LimitError(f"a model may have at most {OVERRIDES_MAX} overrides (overrides_max)")
    renames = {canonical(old): canonical(new) for old, new in sorted(update.rename.items())}
    if update.overrides:
        vocabulary, classes = Vocabulary(model), [*model.class_names, *renames.values()]
        for name, text in sorted(update.overrides.items()):
            if fault := name_fault(name):
                raise InputError(f"override {name!r:.80}: {fault}")
            overrides[name] = parse(name, text, vocabulary, classes)
    dropped, heirs = set(map(canonical, update.drop)), [*model.class_names, *renames.values()]
    gone = dropped | {old for old, new in renames.items() if heirs.count(new) > 1}
    for name, one in overrides.items():
        needs = [f"class {one.class_name!r}"] * (one.class_name in dropped)
        needs += filter(
            None, (_lost(model, its.feature, update, gone, before, after) for its in one.steps)
        )
        if needs:
            raise InputError(
                f"override {name!r} needs {needs[0]} as it is; drop or change the override first"
            )
    return tuple(
        one._replace(class_name=renames.get(one.class_name, one.class_name))
        for _, one in sorted(overrides.items())
    )


def _lost(
    model: Frozen,
    key: FeatureKey,
    update: Update,
    gone: set[str],
    before: Settings,
    after: Settings,
) -> str:
    """What the update would take from under a feature; empty if nothing."""
    changed = {*update.drop_features, *update.kinds, *(update.ban if key.traits else ())}
    for name in key.source, key.number:
        if name in changed:
            return f"feature {name!r}"
    if (key.source in before.entities) != (key.source in after.entities) and key.traits:
        return "the setting entity"
    if key.number in after.entities:
        return f"feature {key.number!r}"
    if key.traits and key.source in before.entities:
        clocks = [before.entity_time] if before.entity_time else _with_role(model, "time")[:1]
        if changed & {*clocks}:
            return f"feature {clocks[0]!r}"
    if key.class_name in gone:
        return f"class {key.class_name!r}"
    if key.traits and not key.source:  # It is derived from all the texts together.
        texts = [name for name in _with_role(model, "text") if name not in before.entities]
        if texts and changed >= {*texts}:
            return f"feature {texts[0]!r}"
        if {*before.consulted} - {*after.consulted}:
            return "the setting advisers"
        if before.words != after.words:
            return "the setting words"
    return ""


def _with_role(model: Frozen, role: str) -> list[str]:
    return [name for at, name in enumerate(model.feature_names) if model.role_of(at) == role]


def with_renamed_features(
    overrides: Sequence[Override], renames: Mapping[str, str]
) -> tuple[Override, ...]:
    """A feature that is derived for a class takes that class's new name."""
    found = []
    for override in overrides:
        condition, steps = override.condition, list[Step]()
        for step in override.steps:
            key = step.feature
            if key.class_name in renames and key.traits in _TRAITS:
                old, new = (
                    _TRAITS[key.traits].name.format(source=key.source, label=label)
                    for label in (key.class_name, renames[key.class_name])
                )
                condition = new.join(re.split(rf'{re.escape(old)}(?="|\s*[<>]|\s+is\b)', condition))
                key = key._replace(class_name=renames[key.class_name])
            steps.append(step._replace(feature=key))
        found.append(override._replace(condition=condition, steps=tuple(steps)))
    return tuple(found)
