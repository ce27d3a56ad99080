"""A stored model's features, categories and classes, read and checked."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from hedgerow import limits
from hedgerow.core import NONE, TRAITS
from hedgerow.packing import Array, require
from hedgerow.snapshot.format import unpack_records
from hedgerow.traits import ROLE_NAMES

_TRAITS = {traits.key: traits for traits in TRAITS}


class Schema(NamedTuple):
    features: Sequence[str]  # A derived one has no name.
    roles: Sequence[str]
    kinds: Array
    categories: Mapping[int, Sequence[str]]  # of the nominal features
    aliases: Mapping[int, Mapping[str, int]]  # of their categories
    classes: Sequence[str]
    former_names: Mapping[str, int]

    @property
    def words(self) -> list[int]:
        """For each nominal feature, the words that a set of its categories takes."""
        most, pooled = limits.CATEGORIES_MAX + 1, self.kinds["pooled"]
        return [words_for(most if pooled[f] else len(c)) for f, c in self.categories.items()]


def words_for(members: int) -> int:
    return max(1, -(-members // 64))


def read_schema(head: Mapping[str, Any]) -> Schema:
    features, roles = list(head["features"]), list(head["roles"])
    own = [name for name, role in zip(features, roles, strict=True) if role in ROLE_NAMES]
    _names(own, limits.FEATURES_MAX - (len(features) - len(own)), limits.NAME_LENGTH_MAX)
    categories = {feature: _categories(names) for feature, names in head["categories"]}
    known = all(type(code) is int and 0 <= code < len(features) for code in categories)
    require(known, "an unknown feature has categories")
    schema = Schema(
        features,
        roles,
        unpack_records("kind", head["kinds"], len(features)),
        dict(sorted(categories.items())),
        dict(head["aliases"]),
        _names(head["classes"], limits.CLASSES_MAX, limits.NAME_LENGTH_MAX),
        dict(head["former_names"]),
    )
    require(all(_is_valid(schema, code) for code in range(len(roles))), "a feature is malformed")
    for name, kind in dict(head["declared"] or {}).items():
        nominal = name in own and features.index(name) in categories
        require(name in own and nominal == (kind not in ("numeric", "time")), "a kind has changed")
    return schema


def _is_valid(schema: Schema, code: int) -> bool:
    kind, role, categories = schema.kinds[code], schema.roles[code], schema.categories.get(code)
    if role in ROLE_NAMES:
        if role == "vector":  # Its one category is its number of dimensions.
            sizes = [[], *([str(n)] for n in range(2, limits.DIMENSIONS_MAX + 1))]
            return categories in sizes and not (kind["worded"] or kind["tracked"])
        if categories is not None:
            return role != "time"
        return role != "text" and not (kind["worded"] or kind["tracked"] or kind["pooled"])
    traits, source, label = _TRAITS[role], int(kind["source"]), int(kind["label"])
    if tuple(categories or ()) != traits.categories or categories == [] or kind["pooled"]:
        return False
    if traits.for_number:
        if not 0 <= label < code or schema.roles[label] != "plain" or label in schema.categories:
            return False
    elif not (NONE <= label < len(schema.classes) if traits.for_class else label == NONE):
        return False
    if traits.source is None:
        return source == NONE
    return 0 <= source < code and (
        source in schema.categories if traits.source != "time" else schema.roles[source] == "time"
    )


def _categories(names: Sequence[str]) -> list[str]:
    """An empty name stands for a vacant code."""
    room = limits.CATEGORIES_MAX - names.count("")
    _names([name for name in names if name != ""], room, limits.TEXT_LENGTH_MAX)
    return list(names)


def _names(names: Sequence[str], most: int, longest: int) -> list[str]:
    valid = type(names) is list and all(type(n) is str and 0 < len(n) <= longest for n in names)
    require(valid and len(set(names)) == len(names) <= most, "names repeat, or are past a limit")
    return list(names)
