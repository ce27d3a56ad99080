"""An override as plain data, its limits, and its stored form.

A condition is stored as it was understood, since the same words could mean something else once the
model has more features or categories.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from hedgerow.core import NONE, TRAITS, Frozen
from hedgerow.errors import SnapshotError
from hedgerow.packing import require
from hedgerow.snapshot.format import unseal
from hedgerow.traits import Role

OVERRIDES_MAX = 64
OVERRIDE_LENGTH_MAX = 8000
OVERRIDE_TESTS_MAX = 64
OVERRIDE_DEPTH_MAX = 16

JOINS = ("and", "or")
_OPERANDS = {"within": float, "in": str, "not in": str, "contains": str}
_OPERATORS = (*JOINS, *_OPERANDS, "missing", "present", "always")


class FeatureKey(NamedTuple):
    """Finds a feature whatever its column, which changes when the window is learned again."""

    source: str = ""  # the feature itself, or the one that it is derived from
    traits: str = ""  # the key of its traits, if it is derived
    class_name: str = ""  # if each class has one
    number: str = ""  # if each numeric feature has one


class Step(NamedTuple):
    """A test of one feature, or a join of the two results before it."""

    operator: str
    feature: FeatureKey = FeatureKey()
    operands: tuple[Any, ...] = ()  # closed bounds, categories, or a word


class Override(NamedTuple):
    name: str
    condition: str  # as it was written
    class_name: str
    steps: tuple[Step, ...]  # in postfix order


def feature_keys(model: Frozen) -> list[FeatureKey]:
    """By column."""
    names, keys = model.feature_names, []
    about = model.kinds[["role", "traits", "source", "label"]].tolist()
    for name, (role, traits, source, label) in zip(names, about, strict=True):
        if role != Role.DERIVED:
            keys.append(FeatureKey(name))
            continue
        key = FeatureKey("" if source == NONE else names[source], TRAITS[traits].key)
        if label != NONE and TRAITS[traits].for_class:
            key = key._replace(class_name=model.class_names[label])
        elif label != NONE:
            key = key._replace(number=names[label])
        keys.append(key)
    return keys


def read_overrides(parts: Mapping[str, bytes], classes: Sequence[str]) -> tuple[Override, ...]:
    """From a snapshot's optional part, which is not trusted."""
    if "overrides" not in parts:
        return ()
    try:
        overrides = tuple(
            Override(name, condition, class_name, tuple(_step(*step) for step in steps))
            for name, condition, class_name, steps in unseal(parts["overrides"])
        )
    except (TypeError, ValueError) as error:
        raise SnapshotError("the model is damaged: its overrides are malformed") from error
    require(len(overrides) <= OVERRIDES_MAX, "it has too many overrides")
    for one in overrides:
        require(one.class_name in classes and _is_sound(one), "an override is malformed")
    return overrides


def _step(operator: str, feature: Sequence[str], operands: Sequence[Any]) -> Step:
    return Step(operator, FeatureKey(*feature), tuple(operands))


def _is_sound(override: Override) -> bool:
    results, texts = 0, [override.name, override.condition]
    for operator, feature, operands in override.steps:
        results += -1 if operator in JOINS else 1
        if results < 1 or operator not in _OPERATORS:
            return False
        if len(operands) != {"within": 2, "contains": 1}.get(operator, len(operands)):
            return False
        if not all(type(one) is _OPERANDS.get(operator) and one != "" for one in operands):
            return False
        texts += feature
    # A test with "or missing", or of hours around midnight, takes several steps.
    short = len(override.steps) <= 6 * OVERRIDE_TESTS_MAX
    return results == 1 and short and all(type(text) is str for text in texts)
