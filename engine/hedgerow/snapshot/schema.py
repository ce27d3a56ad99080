"""A stored model's features, categories and classes, read and checked."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hedgerow import limits
from hedgerow.core import DTYPES, NONE
from hedgerow.settings import Role
from hedgerow.snapshot.format import Array, require, unpack_records

_CATEGORIES = {Role.WEEKDAY: 7, Role.MONTH: 12}  # of the derived features that have any


class Schema(NamedTuple):
    features: Sequence[str]  # a derived one has no name
    kinds: Array
    categories: Mapping[int, Sequence[str]]  # of the nominal features
    pooled: frozenset[int]
    rounded: frozenset[int]
    classes: Sequence[str]
    former_names: Mapping[str, int]

    @property
    def words(self) -> list[int]:
        """For each nominal feature, those that a set of its categories takes."""
        most = limits.CATEGORIES_MAX + 1
        return [words_for(most if f in self.pooled else len(c)) for f, c in self.categories.items()]


def words_for(members: int) -> int:
    return max(1, -(-members // 64))


def read_schema(head: Mapping[str, Any]) -> Schema:
    features, former_names = list(head["features"]), dict(head.get("former_names", {}))
    classes = _names(head["classes"], limits.CLASSES_MAX, limits.NAME_LENGTH_MAX)
    categories = {
        feature: _names(names, limits.CATEGORIES_MAX, limits.TEXT_LENGTH_MAX)
        for feature, names in head["categories"]
    }
    kinds = np.zeros(len(features), DTYPES["kind"])
    kinds["source"] = kinds["label"] = NONE
    if "kinds" in head:
        kinds = unpack_records("kind", head["kinds"], len(features))
    own = [name for name, role in zip(features, kinds["role"], strict=True) if role <= Role.TEXT]
    _names(own, limits.FEATURES_MAX - (len(features) - len(own)), limits.NAME_LENGTH_MAX)
    rounded = head.get("rounded")
    if rounded is None:
        rounded = [feature for feature, names in categories.items() if any(map(_is_rounded, names))]
    pooled = frozenset(head["pooled"])
    schema = Schema(features, kinds, categories, pooled, frozenset(rounded), classes, former_names)
    known = all(type(code) is int and 0 <= code < len(features) for code in categories)
    require(known and pooled <= categories.keys(), "an unknown feature has categories")
    require(all(_is_sound(schema, code) for code in range(len(kinds))), "a feature is malformed")
    for name, label in former_names.items():
        require(name not in classes and 0 <= label < len(classes), "a former name leads nowhere")
    for code, (name, kind) in enumerate(sorted(dict(head["declared"] or {}).items())):
        same_kind = (code in categories) == (kind in ("nominal", "text"))
        require(features[code] == name and same_kind, "a declared feature has changed")
    return schema


def _is_sound(schema: Schema, code: int) -> bool:
    kind, categories = schema.kinds[code], schema.categories.get(code)
    role, source, label = Role(kind["role"]), int(kind["source"]), int(kind["label"])
    if role <= Role.TEXT:
        wordy = role == Role.TEXT or kind["undeclared"] or kind["worded"] or kind["tracked"]
        return role != Role.TIME if categories is not None else not wordy
    if code in schema.pooled or _CATEGORIES.get(role) != (categories and len(categories)):
        return False
    if role == Role.SUGGESTION:
        return source == NONE <= label < len(schema.classes)
    if role == Role.RECORD:
        return source in schema.categories and source < code and NONE <= label < len(schema.classes)
    return label == NONE and 0 <= source < code and schema.kinds["role"][source] == Role.TIME


def _is_rounded(category: str) -> bool:
    """The first release named a category after its integer as a double had it."""
    return (
        category.isascii()
        and category.removeprefix("-").isdigit()
        and abs(float(category)) >= 2**53
    )


def _names(names: Sequence[str], most: int, longest: int) -> list[str]:
    sound = all(isinstance(name, str) and 0 < len(name) <= longest for name in names)
    require(sound and len(set(names)) == len(names) <= most, "names repeat, or are past a limit")
    return list(names)
