"""The features, categories and classes that a model knows, and the codes it gave them."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from hedgerow import limits
from hedgerow.errors import InputError, LimitError

UNNAMED = limits.CATEGORIES_MAX  # the code of every category that has none of its own


@dataclass(frozen=True)
class Schema:
    """Never changed in place, so views share it. Codes follow the order of first appearance."""

    features: Mapping[str, int] = field(default_factory=dict)
    categories: Mapping[int, Mapping[str, int]] = field(default_factory=dict)  # of nominal features
    pooled: frozenset[int] = frozenset()  # features that have learned UNNAMED
    classes: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def declare(cls, kinds: Mapping[str, str]) -> Self:
        if len(kinds) > limits.FEATURES_MAX:
            raise LimitError(too_many("features"))
        for name, kind in kinds.items():
            if fault := name_fault(name):
                raise InputError(f"feature {name!r:.80}: {fault}")
            if kind not in ("numeric", "nominal"):
                raise InputError(f"feature {name!r} must be numeric or nominal, not {kind!r:.80}")
        features = {name: code for code, name in enumerate(sorted(kinds))}
        return cls(features, {features[name]: {} for name in features if kinds[name] == "nominal"})

    @functools.cached_property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(self.features)

    @functools.cached_property
    def class_names(self) -> tuple[str, ...]:
        return tuple(self.classes)

    @functools.cached_property
    def numeric(self) -> Mapping[str, int]:
        return {name: code for name, code in self.features.items() if code not in self.categories}

    def codes_used(self, feature: int) -> int:
        """One more than the highest category code that the feature has learned."""
        return UNNAMED + 1 if feature in self.pooled else len(self.categories.get(feature, ()))


def name_fault(name: str) -> str:
    """Why this cannot name a feature, a class or a row; empty if it can."""
    if not name:
        return "a name cannot be empty"
    if len(name) > limits.NAME_LENGTH_MAX:
        return f"a name may have at most {limits.NAME_LENGTH_MAX} characters (name_length_max)"
    return "" if is_unicode(name) else "a name must be valid Unicode"


def is_unicode(text: str) -> bool:
    """False for a lone surrogate, which a snapshot could not hold."""
    return text.isascii() or not any("\ud800" <= character <= "\udfff" for character in text)


def too_many(what: str) -> str:
    most = getattr(limits, f"{what.upper()}_MAX")
    return f"a model may have at most {most} {what} ({what}_max)"
